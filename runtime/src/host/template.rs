//! The host's end of a template: a process that has never seen a script, and forks workers.
//!
//! A request is one byte with the new worker's descriptors. Nothing comes back from the template: the worker writes its
//! own pid first on its channel. It is the host's child, not the template's, so it needs the template no more.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

use rustix::process::{Pid, WaitOptions, waitpid};
use sendfd::SendWithFd;
use tokio::io::{AsyncReadExt, Interest};
use tokio::net::UnixStream;
use tokio::sync::Mutex;

use super::launcher::Launcher;
use super::origin::Origin;
use super::process::{Child, Forked, Process, Reaper};
use crate::job::{Job, Kind};

/// Its forks share its address layout, so it is replaced after this many of them, or at this age.
const MOST_FORKS: u32 = 500;
const LIFETIME: Duration = Duration::from_secs(600);
/// The first fork waits for the template to start.
const FORK_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_DELAY: Duration = Duration::from_secs(60);

struct Template {
    _process: Process,
    requests: UnixStream,
    reaper: Reaper,
    origin: Origin,
    started: Instant,
    asked: AtomicU32,
    has_forked: AtomicBool,
}

impl Template {
    async fn start(launcher: &Launcher, kind: Kind) -> io::Result<Self> {
        let origin = Origin::new(None);
        let job = Job::Template { kind, hash_seed: origin.hash_seed };
        let (_process, requests) = launcher.spawn(job, Stdio::null()).await?;
        let (reaper, started) = (launcher.reaper.clone(), Instant::now());
        Ok(Self {
            _process,
            requests,
            reaper,
            origin,
            started,
            asked: AtomicU32::new(0),
            has_forked: AtomicBool::new(false),
        })
    }

    /// Counts one more fork, unless it is time for another template.
    fn reserve(&self) -> bool {
        !self.origin.is_retired() && self.started.elapsed() < LIFETIME && self.asked.fetch_add(1, Relaxed) < MOST_FORKS
    }

    async fn fork(&self, file: Option<&File>) -> io::Result<(Process, UnixStream)> {
        let (mut channel, theirs) = UnixStream::pair()?;
        let theirs = theirs.into_std()?;
        theirs.set_nonblocking(false)?;
        let exchange = async {
            let descriptors: Vec<_> = [theirs.as_raw_fd()].into_iter().chain(file.map(File::as_raw_fd)).collect();
            self.requests.async_io(Interest::WRITABLE, || self.requests.send_with_fd(&[0], &descriptors)).await?;
            drop(theirs);
            channel.read_i32_le().await
        };
        let pid = tokio::time::timeout(FORK_TIMEOUT, exchange).await??;
        let pid = Pid::from_raw(pid.max(0)).ok_or(io::ErrorKind::InvalidData)?;
        let forked = Forked::adopt(pid).inspect_err(|_| {
            // It exits when it finds its channel closed.
            tokio::task::spawn_blocking(move || waitpid(Some(pid), WaitOptions::empty()));
        })?;
        self.has_forked.store(true, Relaxed);
        Ok((Process::new(Child::Forked(forked), self.reaper.clone()), channel))
    }
}

/// The template in use for one kind of worker.
pub struct Templates {
    launcher: Launcher,
    kind: Kind,
    state: Mutex<State>,
}

enum State {
    Absent,
    InUse(Arc<Template>),
    /// The last one never forked, and another would fail too.
    Failed(Instant),
    Closed,
}

impl Templates {
    pub fn new(launcher: Launcher, kind: Kind) -> Arc<Self> {
        Arc::new(Self { launcher, kind, state: Mutex::new(State::Absent) })
    }

    /// Nothing means that the worker has to be spawned: no template has that `hash_seed`, or forking failed.
    pub async fn fork(
        self: Arc<Self>,
        hash_seed: Option<u32>,
        file: Option<File>,
    ) -> Option<(Process, UnixStream, Origin)> {
        // In a task, so that it can't be cancelled between the fork and the adoption.
        let forking = tokio::spawn(async move {
            let template = self.reserve(hash_seed).await?;
            match template.fork(file.as_ref()).await {
                Ok((process, channel)) => Some((process, channel, template.origin.clone())),
                Err(error) => {
                    self.give_up(&template, &error).await;
                    None
                }
            }
        });
        forking.await.ok()?
    }

    pub async fn close(&self) {
        *self.state.lock().await = State::Closed;
    }

    async fn reserve(&self, hash_seed: Option<u32>) -> Option<Arc<Template>> {
        let mut state = self.state.lock().await;
        match &*state {
            State::InUse(it) if hash_seed.is_none_or(|seed| seed == it.origin.hash_seed) && it.reserve() => {
                return Some(it.clone());
            }
            State::Failed(at) if at.elapsed() < RETRY_DELAY => return None,
            State::Closed => return None,
            _ if hash_seed.is_some() => return None,
            _ => {}
        }
        let template = Arc::new(Template::start(&self.launcher, self.kind.clone()).await.ok()?);
        *state = State::InUse(template.clone());
        template.reserve().then_some(template)
    }

    async fn give_up(&self, template: &Arc<Template>, error: &io::Error) {
        let mut state = self.state.lock().await;
        if !matches!(&*state, State::InUse(current) if Arc::ptr_eq(current, template)) {
            return;
        }
        *state = if template.has_forked.load(Relaxed) {
            State::Absent
        } else {
            tracing::warn!("a template could not fork ({error}), so workers are started afresh, which is slower");
            State::Failed(Instant::now())
        };
    }
}
