//! A command that has a terminal to ask on.

use std::fs::File;

use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use super::*;

impl Client {
    /// Starts `tether` with a terminal as its input, and returns the keyboard too.
    pub fn spawn_at_a_terminal(&self, args: impl Words) -> (Process, File) {
        let keyboard = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let mut command = self.command(TETHER, args);
        command.stdin(rustix::fs::open(ptsname(&keyboard, Vec::new()).unwrap(), flags, Mode::empty()).unwrap());
        (Process::start(command, self.file("tether.log", "")), keyboard.into())
    }
}
