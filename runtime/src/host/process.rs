//! The host's end of one worker: its channel, what it uses, and its death.

use std::io::ErrorKind;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use sluicegate_protocol::frame::{self, Decoder, FrameError, FromWorker, ToWorker};
use tokio::io::Interest;
use tokio::net::UnixStream;
use tokio::process::Child;

use crate::job::OUT_OF_MEMORY;
use crate::spin::Spin;
use crate::system::system_value;

/// Why no more frames will come.
#[derive(Debug, PartialEq)]
pub enum Death {
    OutOfMemory,
    Oversized,
    Malformed,
    /// It ended by itself, or something killed it.
    Crashed,
}

pub struct Worker {
    child: Child,
    channel: UnixStream,
    decoder: Decoder,
    chunk: Box<[u8]>,
    unsent: Vec<u8>,
    sent: usize,
    spin: Spin,
    frozen: bool,
    /// Dropped with the worker, which tells the pool that its run is over.
    pub(super) loan: Option<Box<dyn Send + Sync>>,
}

impl Worker {
    pub(crate) fn new(child: Child, channel: UnixStream) -> Self {
        Self {
            child,
            channel,
            decoder: Decoder::new(4096),
            chunk: vec![0; 32 << 10].into(),
            unsent: Vec::new(),
            sent: 0,
            spin: Spin::default(),
            frozen: false,
            loan: None,
        }
    }

    /// Gives it its one script.
    pub fn start(&mut self, start: frame::Start) {
        self.decoder = Decoder::new(start.limits.frame_bytes);
        self.send(&ToWorker::Start(Box::new(start)));
    }

    /// Never waits: what the socket won't take now goes out during [`Self::next`].
    pub fn send(&mut self, frame: &ToWorker) {
        frame::encode(frame, &mut self.unsent);
        self.write();
        if std::mem::take(&mut self.frozen) {
            self.signal(Signal::CONT);
        }
    }

    /// Stops the process until the next [`Self::send`], so that a worker that says it is idle needs no watching.
    pub fn freeze(&mut self) {
        self.frozen = true;
        self.signal(Signal::STOP);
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
                Err(FrameError::Oversized(_)) => return Err(Death::Oversized),
                Err(FrameError::Malformed(_)) => return Err(Death::Malformed),
            }
            let interest =
                if self.backlog() > 0 { Interest::READABLE | Interest::WRITABLE } else { Interest::READABLE };
            self.channel.ready(interest).await.map_err(|_| Death::Crashed)?;
            self.write();
            match self.channel.try_read(&mut self.chunk) {
                Ok(read @ 1..) => self.decoder.feed(&self.chunk[..read]),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Ok(0) | Err(_) => return Err(self.cause_of_death().await),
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

    /// Kills it and waits until it is gone.
    pub async fn end(&mut self) {
        self.child.kill().await.ok();
    }

    /// The processor time that it has used, where the system tells.
    pub fn cpu_time(&self) -> Option<Duration> {
        // The name in brackets may hold spaces; user and system time are the 12th and 13th fields after it.
        let stat = self.proc_file("stat")?;
        let ticks: u64 = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2).flat_map(str::parse::<u64>).sum();
        Some(Duration::from_millis(ticks * 1000 / system_value(libc::_SC_CLK_TCK)))
    }

    /// The memory that is its alone, where the system tells. Page tables count: merely reading a vast mapping grows them.
    pub fn private_bytes(&self) -> Option<u64> {
        let status = self.proc_file("status")?;
        let sizes =
            status.lines().filter_map(|line| line.strip_prefix("RssAnon:").or_else(|| line.strip_prefix("VmPTE:")));
        Some(sizes.flat_map(|size| size.trim_end_matches("kB").trim().parse::<u64>()).sum::<u64>() << 10)
    }

    pub(crate) fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    fn signal(&self, signal: Signal) {
        // A child has no id once it has been waited for, so this never reaches another process.
        if let Some(pid) = self.child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            kill_process(pid, signal).ok();
        }
    }

    fn proc_file(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(format!("/proc/{}/{name}", self.child.id()?)).ok()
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

    async fn cause_of_death(&mut self) -> Death {
        // One that is exiting has its status already; one that only closed its channel has none of its own.
        self.child.start_kill().ok();
        match self.child.wait().await.ok().and_then(|status| status.code()) {
            Some(OUT_OF_MEMORY) => Death::OutOfMemory,
            _ => Death::Crashed,
        }
    }
}
