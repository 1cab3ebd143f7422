//! The host's end of one worker: its channel, what it uses, and its death.

use std::io::ErrorKind;
use std::time::Duration;

use rustix::process::Signal;
use sluicegate_protocol::FailureClass;
use sluicegate_protocol::frame::{self, Decoder, Failure, FrameError, FromWorker, ToWorker};
use tokio::io::Interest;
use tokio::net::UnixStream;
use tokio::sync::oneshot;

use super::origin::Origin;
use super::process::Process;
use crate::job::{NESTED_TOO_DEEPLY, OUT_OF_MEMORY};
use crate::spin::Spin;

/// Why no more frames will come.
#[derive(Debug, PartialEq)]
pub enum Death {
    OutOfMemory,
    Oversized,
    Malformed,
    /// It ended by itself, or something killed it.
    Crashed,
}

/// Dropping it kills the process and closes its channel.
pub struct Worker {
    process: Process,
    channel: UnixStream,
    origin: Origin,
    decoder: Decoder,
    chunk: Box<[u8]>,
    unsent: Vec<u8>,
    sent: usize,
    spin: Spin,
    has_script: bool,
    frozen: bool,
    /// Tells the spares of a crash or, by being dropped, that the run is over.
    pub(super) crashed: Option<oneshot::Sender<()>>,
}

impl Worker {
    pub(super) fn new(process: Process, channel: UnixStream, origin: Origin) -> Self {
        Self {
            process,
            channel,
            origin,
            decoder: Decoder::new(4096),
            chunk: vec![0; 32 << 10].into(),
            unsent: Vec::new(),
            sent: 0,
            spin: Spin::default(),
            has_script: false,
            frozen: false,
            crashed: None,
        }
    }

    /// What the order of a Python `set` follows.
    pub fn hash_seed(&self) -> u32 {
        self.origin.hash_seed
    }

    /// Gives it its one script, unless it has that already.
    pub fn start(&mut self, start: impl FnOnce() -> frame::Start) {
        if !std::mem::replace(&mut self.has_script, true) {
            let mut start = start();
            start.script = sluicegate_protocol::decode::unmarked(&start.script).into();
            self.decoder = Decoder::new(start.limits.frame_bytes);
            self.queue(&ToWorker::Start(Box::new(start)));
        }
    }

    /// It goes out with the next [`Self::flush`].
    pub fn queue(&mut self, frame: &ToWorker) {
        frame::encode(frame, &mut self.unsent);
    }

    /// Never waits: what the socket won't take now goes out during [`Self::next`].
    pub fn flush(&mut self) {
        self.write();
        if std::mem::take(&mut self.frozen) {
            self.process.signal(Signal::CONT);
        }
    }

    /// Stops the process until the next [`Self::flush`], so that a worker that says it is idle needs no watching.
    pub fn freeze(&mut self) {
        self.frozen = true;
        self.process.signal(Signal::STOP);
    }

    /// Bytes that the worker has not taken yet.
    pub fn backlog(&self) -> usize {
        self.unsent.len() - self.sent
    }

    /// The next frame. Cancelling this loses nothing.
    pub async fn next(&mut self) -> Result<FromWorker, Death> {
        loop {
            // A worker that never stops talking must not keep the thread.
            tokio::task::coop::consume_budget().await;
            match self.decoder.frame() {
                Ok(Some(frame)) => return Ok(frame),
                Ok(None) => {}
                Err(error) => {
                    self.report_crash();
                    return Err(match error {
                        FrameError::Oversized(_) => Death::Oversized,
                        FrameError::Malformed(_) => Death::Malformed,
                    });
                }
            }
            let interest =
                if self.backlog() > 0 { Interest::READABLE | Interest::WRITABLE } else { Interest::READABLE };
            self.channel.ready(interest).await.map_err(|_| Death::Crashed)?;
            self.write();
            match self.channel.try_read(&mut self.chunk) {
                Ok(read @ 1..) => self.decoder.feed(&self.chunk[..read]),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Ok(0) | Err(_) => return self.last_word().await,
            }
        }
    }

    /// Keeps the thread for a moment, in case the script's next frame follows its last answer at once.
    pub fn linger(&mut self) {
        if !self.decoder.is_empty() || self.backlog() > 0 {
            return;
        }
        // Tokio wouldn't try the socket until its poller had seen it readable. An error is met again in `next`.
        self.spin.briefly(|| match rustix::io::read(&self.channel, &mut self.chunk[..]) {
            Ok(read) => {
                self.decoder.feed(&self.chunk[..read]);
                true
            }
            Err(error) => error != rustix::io::Errno::AGAIN,
        });
    }

    /// Sends without listening, which makes a talkative script wait. Returns once some of the backlog has gone.
    pub async fn send_backlog(&mut self) {
        if self.backlog() == 0 || self.channel.writable().await.is_err() {
            return std::future::pending().await;
        }
        self.write();
    }

    /// The processor time that it has used, where the system tells.
    pub fn cpu_time(&self) -> Option<Duration> {
        self.process.cpu_time()
    }

    /// The memory that it holds apart from files, where the system tells.
    pub fn private_bytes(&self) -> Option<u64> {
        self.process.private_bytes()
    }

    pub(super) fn is_usable(&mut self) -> bool {
        !self.origin.is_retired() && self.process.is_alive()
    }

    fn write(&mut self) {
        while self.backlog() > 0 {
            match self.channel.try_write(&self.unsent[self.sent..]) {
                Ok(written) => self.sent += written,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                // It is dead, which the next read reports.
                Err(_) => self.sent = self.unsent.len(),
            }
        }
        if self.sent >= self.backlog() {
            self.unsent.drain(..std::mem::take(&mut self.sent));
        }
    }

    fn report_crash(&mut self) {
        self.origin.retire();
        self.crashed.take().map(|crashed| crashed.send(()));
    }

    /// What the exit status says of a worker whose channel closed before its run had ended.
    async fn last_word(&mut self) -> Result<FromWorker, Death> {
        self.report_crash();
        match self.process.end().await {
            Some(OUT_OF_MEMORY) => Err(Death::OutOfMemory),
            Some(NESTED_TOO_DEEPLY) => Ok(FromWorker::Threw(Failure {
                class: FailureClass::Syntax,
                message: "SyntaxError: The script is nested too deeply to be parsed.".into(),
                line: None,
                advice: Some("Nothing ran.".into()),
                undefined: None,
            })),
            _ => Err(Death::Crashed),
        }
    }
}
