//! The signals that ask a command to stop.

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::Error;

pub(crate) struct StopSignals([Signal; 2]);

impl StopSignals {
    /// From now on, Ctrl-C and SIGTERM no longer end the process by themselves. SIGHUP is left as it is, since
    /// handling it would undo `nohup`.
    pub fn listen() -> Result<Self, Error> {
        let listen = |kind| signal(kind).map_err(|error| Error::unavailable(format!("Can't handle signals: {error}.")));
        Ok(Self([listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?]))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}
