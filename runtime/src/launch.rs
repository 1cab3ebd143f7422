//! How a program is started as a worker, and how it knows that it was.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

use crate::probe::Probe;

const FLAG: &str = "--sluicegate-worker";

/// Host and worker speak frames of one release only.
const RELEASE: &str = env!("CARGO_PKG_VERSION");

static ENTERED: AtomicBool = AtomicBool::new(false);

/// If this process was started as a worker, serves one run and exits. Otherwise returns at once.
///
/// Make it the first line of `main`, so that the host can start this same program as its workers.
pub fn worker_entry() {
    let mut args = std::env::args_os().skip(1);
    if args.next().is_none_or(|first| first != FLAG) {
        ENTERED.store(true, Ordering::Relaxed);
        return;
    }
    let same_release = args.next().is_some_and(|release| release == RELEASE);
    match args.next().and_then(|job| serde_json::from_str(job.to_str()?).ok()).filter(|_| same_release) {
        Some(Job::Run(settings)) => crate::worker::serve(&settings),
        Some(Job::Probe(probe)) => probe.serve(),
        Some(Job::Query(settings)) => crate::query::serve(&settings),
        Some(Job::Python { settings, interpreter, hash_seed }) => {
            crate::python::serve(&settings, &interpreter, hash_seed)
        }
        None => std::process::exit(2),
    }
}

/// What a worker must know before it has a script.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub memory_mb: usize,
    pub jit: bool,
    #[cfg(feature = "weakened")]
    without: Option<Guard>,
}

impl Settings {
    pub fn new(memory_mb: usize, jit: bool) -> Self {
        Self {
            memory_mb,
            jit,
            #[cfg(feature = "weakened")]
            without: WEAKENED.get().copied(),
        }
    }

    #[cfg(feature = "weakened")]
    pub(crate) fn keeps(&self, guard: Guard) -> bool {
        self.without != Some(guard)
    }

    #[cfg(not(feature = "weakened"))]
    pub(crate) fn keeps(&self, _: Guard) -> bool {
        true
    }
}

/// A guard that a test-only build can take away.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Guard {
    /// Removing `Deno` and the other ambient globals.
    Seal,
    /// Refusing to make code from strings.
    CodeGeneration,
}

#[cfg(feature = "weakened")]
static WEAKENED: std::sync::OnceLock<Guard> = std::sync::OnceLock::new();

/// Starts every later worker of this process without `guard`.
#[cfg(feature = "weakened")]
pub fn weaken(guard: Guard) {
    WEAKENED.get_or_init(|| guard);
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Job {
    Run(Settings),
    Probe(Probe),
    Query(Settings),
    Python { settings: Settings, interpreter: crate::python::Interpreter, hash_seed: u32 },
}

/// A program that calls [`worker_entry`].
#[derive(Clone, Debug)]
pub struct Program(PathBuf);

impl Program {
    /// This very program, if it has called [`worker_entry`]. Starting one that hasn't would run its `main` again.
    pub fn current() -> Option<Self> {
        // On Linux this keeps naming the running file after an upgrade has replaced it.
        let path = if cfg!(target_os = "linux") { Some("/proc/self/exe".into()) } else { std::env::current_exe().ok() };
        path.filter(|_| ENTERED.load(Ordering::Relaxed)).map(Self)
    }

    pub fn at(path: PathBuf) -> Self {
        // Workers start in `/`, where a relative path would mean something else.
        Self(std::path::absolute(&path).unwrap_or(path))
    }

    /// Starts it with nothing but a socket as its standard input.
    pub(crate) fn spawn(&self, job: &Job) -> io::Result<(tokio::process::Child, tokio::net::UnixStream)> {
        self.spawn_with(job, Stdio::null())
    }

    /// The same, with one file to read in the place of its standard output.
    pub(crate) fn spawn_with(
        &self,
        job: &Job,
        file: Stdio,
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
            .stdout(file)
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", self.0.display())))?;
        ours.set_nonblocking(true)?;
        Ok((child, tokio::net::UnixStream::from_std(ours)?))
    }
}
