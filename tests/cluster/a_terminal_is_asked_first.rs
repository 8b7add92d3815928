//! A command that deletes shows its plan, and goes ahead only on a yes.

use std::fs::File;
use std::io::Write;

use crate::support::*;

/// Starts `tether sweep` with a terminal as its input, waits for its question, and returns the keyboard.
fn asking(w: &World) -> (Process, File) {
    let (sweep, keyboard) = w.spawn_at_a_terminal("sweep");
    sweep.wait_log("Delete 2 objects of 1 owner? [y/N]");
    (sweep, keyboard)
}

#[test]
fn and_anything_but_yes_changes_nothing() {
    let w = stage();
    let owner = &w.vanished(&w.owner_kind(json!({})), &[2])[0];
    // The last is Ctrl-D.
    for answer in ["n\n", "\n", "yeah, no\n", "\x04"] {
        let (mut sweep, mut keyboard) = asking(&w);
        keyboard.write_all(answer.as_bytes()).unwrap();
        assert_eq!((sweep.wait_exit(), w.remaining(owner)), (1, 2), "{answer:?}");
    }
    let (mut sweep, _keyboard) = asking(&w);
    sweep.signal(Signal::INT);
    assert_eq!((sweep.wait_exit(), w.remaining(owner)), (130, 2));

    let (mut sweep, mut keyboard) = asking(&w);
    keyboard.write_all(b"Y\n").unwrap();
    assert_eq!((sweep.wait_exit(), w.remaining(owner)), (0, 0));
}
