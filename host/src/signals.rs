//! The signals that ask a command to stop.

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::Error;

pub(crate) struct StopSignals(Vec<Signal>);

impl StopSignals {
    /// From now on, Ctrl-C and SIGTERM no longer end the process by themselves. SIGHUP is left as it is, since
    /// handling it would undo `nohup`.
    pub fn listen() -> Result<Self, Error> {
        Ok(Self(vec![listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?]))
    }

    /// SIGHUP too, for a command that has a terminal.
    pub fn with_hangup(mut self) -> Result<Self, Error> {
        self.0.push(listen(SignalKind::hangup())?);
        Ok(self)
    }

    pub async fn next(&mut self) {
        futures_util::future::select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }
}

fn listen(kind: SignalKind) -> Result<Signal, Error> {
    signal(kind).map_err(|error| Error::unavailable(format!("Can't handle signals: {error}.")))
}
