//! Runs a command line inside another program, against an API server in the same process.

use std::cell::RefCell;
use std::sync::Arc;

use clap::Parser;

use super::terminal::CAPTURED;
use super::{Cli, report};
use crate::cluster::Server;

pub struct Outcome {
    pub code: u8,
    pub stdout: String,
    pub stderr: String,
}

/// Runs `tether` with these arguments. To drop the future is to kill the command.
pub async fn tether(arguments: &[&str], server: Arc<dyn Server>) -> Outcome {
    let Cli { command, mut global } = match Cli::try_parse_from(["tether"].iter().chain(arguments)) {
        Ok(parsed) => parsed,
        Err(error) => return Outcome { code: 2, stdout: String::new(), stderr: error.to_string() },
    };
    global.server = Some(server);
    let run = async {
        let code = match Box::pin(command.run(&global)).await {
            Ok(()) => 0,
            Err(error) => report(&error),
        };
        let captured = CAPTURED.with(RefCell::take);
        let stdout = String::from_utf8_lossy(&captured.stdout).into_owned();
        let stderr = String::from_utf8_lossy(&captured.stderr).into_owned();
        Outcome { code, stdout, stderr }
    };
    CAPTURED.scope(RefCell::default(), run).await
}
