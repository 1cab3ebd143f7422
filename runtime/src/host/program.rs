//! Starts a program as a worker.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::job::{FLAG, Job, RELEASE};

/// Whether this program has called `worker_entry`.
static ENTERED: AtomicBool = AtomicBool::new(false);

/// A program that calls [`worker_entry`](crate::worker_entry).
#[derive(Clone, Debug)]
pub struct Program(PathBuf);

impl Program {
    /// This very program, if it has called [`worker_entry`](crate::worker_entry). Starting one that hasn't would run its `main` again.
    pub fn current() -> Option<Self> {
        // On Linux this keeps naming the running file after an upgrade has replaced it.
        let path = if cfg!(target_os = "linux") { Some("/proc/self/exe".into()) } else { std::env::current_exe().ok() };
        path.filter(|_| ENTERED.load(Ordering::Relaxed)).map(Self)
    }

    pub(crate) fn allow_current() {
        ENTERED.store(true, Ordering::Relaxed);
    }

    pub fn at(path: PathBuf) -> Self {
        // Workers start in `/`, where a relative path would mean something else.
        Self(std::path::absolute(&path).unwrap_or(path))
    }

    /// Starts it with a socket as its standard input, and nothing else but `output`, which may be a file to read.
    pub(crate) fn spawn(
        &self,
        job: &Job,
        output: Stdio,
    ) -> io::Result<(tokio::process::Child, tokio::net::UnixStream)> {
        let (ours, theirs) = UnixStream::pair()?;
        let child = tokio::process::Command::new(&self.0)
            .arg0("sluicegate-worker")
            .args([FLAG, RELEASE, &serde_json::to_string(job)?])
            .env_clear()
            .current_dir("/")
            // Out of the terminal's group, so that Ctrl-C reaches only the host.
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .stdout(output)
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", self.0.display())))?;
        ours.set_nonblocking(true)?;
        Ok((child, tokio::net::UnixStream::from_std(ours)?))
    }
}
