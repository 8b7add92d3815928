//! Ctrl-C and SIGTERM in a command. They end it at once, unless it has asked for time to finish what is in flight.

use std::cell::Cell;
use std::sync::{Arc, OnceLock};

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::Exit;

const BY_SIGINT: u8 = 130;
const BY_SIGTERM: u8 = 143;

tokio::task_local! {
    static IS_DEFERRED: Cell<bool>;
}

/// Runs `command`, and drops it at Ctrl-C unless it has called [`Interrupt::defer`].
pub async fn interruptible(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let run = async {
        tokio::pin!(command);
        tokio::select! {
            result = &mut command => result,
            _ = tokio::signal::ctrl_c() => {
                if IS_DEFERRED.with(Cell::get) { command.await } else { Err(Exit(BY_SIGINT).into()) }
            }
        }
    };
    IS_DEFERRED.scope(Cell::new(false), run).await
}

#[derive(Clone, Default)]
pub struct Interrupt {
    /// Cancelled by the first signal.
    pub stop: CancellationToken,
    code: Arc<OnceLock<u8>>,
}

impl Interrupt {
    /// From now on the first signal only cancels `stop`, and the second ends the process. They are answered on a
    /// thread of their own, because this one may be busy with a file or a full pipe.
    pub fn defer() -> std::io::Result<Self> {
        let interrupt = Self::default();
        // A command that runs inside another program leaves the signals to that.
        if IS_DEFERRED.try_with(|is_deferred| is_deferred.set(true)).is_err() {
            return Ok(interrupt);
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let entered = runtime.enter();
        let mut sigint = signal(SignalKind::interrupt())?;
        let mut sigterm = signal(SignalKind::terminate())?;
        drop(entered);
        let caught = interrupt.clone();
        let listen = async move {
            loop {
                let code = tokio::select! {
                    _ = sigint.recv() => BY_SIGINT,
                    _ = sigterm.recv() => BY_SIGTERM,
                };
                if caught.code.set(code).is_err() {
                    std::process::exit(code.into());
                }
                caught.stop.cancel();
            }
        };
        std::thread::Builder::new().spawn(move || runtime.block_on(listen))?;
        Ok(interrupt)
    }

    /// The error to end with, if a signal has come.
    pub(super) fn exit(&self) -> Option<Exit> {
        self.code.get().map(|code| Exit(*code))
    }
}
