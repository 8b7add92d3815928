//! Ends a sandbox's processes and removes its files, however this process ends.
//!
//! ```text
//! this process ──pipe──▶ killer ──pipe──▶ cleaner
//! ```
//!
//! Nothing is ever written to the pipes. The kernel closes the first when this process ends, even by SIGKILL. The
//! killer leads the process group that every server joins, and kills it, itself included. That closes the second pipe,
//! and the cleaner removes the directories. Neither is in the terminal's group, so Ctrl-C does not reach them.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::Context;

/// The kernel sends SIGHUP to a group that loses its parent while one member is stopped.
const KILLER: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";
/// A dying server can still add a file, which fails the first attempt.
const CLEANER: &str = r#"trap '' HUP INT TERM; read -r _; rm -rf -- "$@" || { sleep 1; rm -rf -- "$@"; }"#;

pub struct Reaper {
    killer: Child,
    cleaner: Child,
}

impl Reaper {
    pub fn start(directories: &[&Path]) -> anyhow::Result<Self> {
        let shell = |script, input: Stdio, output: Stdio| {
            let mut command = Command::new("/bin/sh");
            command.args(["-c", script, "tether-sandbox"]).args(directories).process_group(0);
            command.stdin(input).stdout(output).stderr(Stdio::null()).spawn().context("cannot start /bin/sh")
        };
        let (reader, writer) = std::io::pipe()?;
        let killer = shell(KILLER, Stdio::piped(), writer.into())?;
        Ok(Self { killer, cleaner: shell(CLEANER, reader.into(), Stdio::null())? })
    }

    /// Makes the process that `command` starts end with the sandbox.
    pub fn adopt(&self, command: &mut Command) {
        command.process_group(self.killer.id().cast_signed());
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        // Waiting closes the child's standard input first.
        let _ = self.killer.wait();
        let _ = self.cleaner.wait();
    }
}
