//! One child of the host, spawned or forked. Dropping it kills it at once, and leaves a task to reap it.
//! Nothing waits for that, because taking a process down costs more than an empty run.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tokio::runtime::Handle;
use tokio::sync::watch;

#[cfg(target_os = "linux")]
pub use self::forked::Forked;
use crate::system::system_value;

/// No process is started while this many have been killed and are not yet gone.
const MOST_DYING: usize = 16;

/// How a worker shares the machine.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Priority {
    Normal,
    /// It takes no spare worker and, on Linux, only the processor time that nothing else wants.
    Idle,
}

/// Waits for killed processes, so that no run has to.
#[derive(Clone)]
pub struct Reaper {
    runtime: Handle,
    dying: watch::Sender<usize>,
}

impl Reaper {
    pub fn new(runtime: Handle) -> Self {
        Self { runtime, dying: watch::Sender::new(0) }
    }

    pub async fn has_room(&self) {
        self.dying.subscribe().wait_for(|dying| *dying < MOST_DYING).await.ok();
    }

    pub async fn is_done(&self) {
        self.dying.subscribe().wait_for(|dying| *dying == 0).await.ok();
    }

    fn reap(&self, mut child: Child) {
        let dying = self.dying.clone();
        dying.send_modify(|dying| *dying += 1);
        self.runtime.spawn(async move {
            child.wait().await;
            dying.send_modify(|dying| *dying -= 1);
        });
    }
}

pub enum Child {
    Spawned(tokio::process::Child),
    #[cfg(target_os = "linux")]
    Forked(Forked),
}

impl Child {
    /// Nothing once it has been reaped, when the number could be another process's.
    fn id(&self) -> Option<u32> {
        match self {
            Self::Spawned(child) => child.id(),
            #[cfg(target_os = "linux")]
            Self::Forked(child) => child.id(),
        }
    }

    fn signal(&self, signal: Signal) {
        match self {
            Self::Spawned(child) => {
                if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
                    kill_process(pid, signal).ok();
                }
            }
            #[cfg(target_os = "linux")]
            Self::Forked(child) => child.signal(signal),
        }
    }

    fn is_alive(&mut self) -> bool {
        match self {
            Self::Spawned(child) => matches!(child.try_wait(), Ok(None)),
            #[cfg(target_os = "linux")]
            Self::Forked(child) => child.is_alive(),
        }
    }

    /// Its exit status, unless a signal ended it.
    async fn wait(&mut self) -> Option<i32> {
        match self {
            Self::Spawned(child) => child.wait().await.ok()?.code(),
            #[cfg(target_os = "linux")]
            Self::Forked(child) => child.wait().await,
        }
    }
}

pub struct Process {
    /// Taken only by `drop`.
    child: Option<Child>,
    reaper: Reaper,
}

impl Process {
    pub fn new(child: Child, reaper: Reaper) -> Self {
        Self { child: Some(child), reaper }
    }

    pub fn signal(&self, signal: Signal) {
        self.child.iter().for_each(|child| child.signal(signal));
    }

    /// If the system refuses, it runs as any other does.
    pub fn make_idle(&self) {
        #[cfg(target_os = "linux")]
        if let Some(pid) = self.child.as_ref().and_then(Child::id) {
            // SAFETY: the pointer is to one value that outlives the call, and all zeros is a valid one. The child has
            // not been reaped, so the number is still its own.
            unsafe { libc::sched_setscheduler(pid.cast_signed(), libc::SCHED_IDLE, &std::mem::zeroed()) };
        }
    }

    pub fn is_alive(&mut self) -> bool {
        self.child.as_mut().is_some_and(Child::is_alive)
    }

    /// Kills it and waits until it is gone. Gives its exit status, if it was exiting already.
    pub async fn end(&mut self) -> Option<i32> {
        self.signal(Signal::KILL);
        self.child.as_mut()?.wait().await
    }

    pub fn cpu_time(&self) -> Option<Duration> {
        // The name in brackets may hold spaces; user and system time are the 12th and 13th fields after it.
        let stat = self.proc_file("stat")?;
        let ticks: u64 = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2).flat_map(str::parse::<u64>).sum();
        Some(Duration::from_millis(ticks * 1000 / system_value(libc::_SC_CLK_TCK)))
    }

    pub fn private_bytes(&self) -> Option<u64> {
        private_bytes(&self.proc_file("status")?)
    }

    fn proc_file(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(format!("/proc/{}/{name}", self.child.as_ref()?.id()?)).ok()
    }
}

/// From a process's `status` file. Page tables count: merely reading a vast mapping grows them.
fn private_bytes(status: &str) -> Option<u64> {
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok());
    // gVisor gives only the whole resident size.
    let resident: u64 = field("RssAnon:").or_else(|| field("VmRSS:"))?;
    Some((resident + field("VmPTE:").unwrap_or(0)) << 10)
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(child) = self.child.take().filter(|child| child.id().is_some()) {
            child.signal(Signal::KILL);
            self.reaper.reap(child);
        }
    }
}

#[cfg(target_os = "linux")]
mod forked {
    use std::io;
    use std::os::fd::{AsFd, OwnedFd};

    use rustix::process::{Pid, PidfdFlags, Signal, WaitId, WaitIdOptions, pidfd_open, pidfd_send_signal, waitid};
    use tokio::io::Interest;
    use tokio::io::unix::AsyncFd;

    /// A child that a template made for the host. It is signalled and reaped through a pidfd, never by its number.
    pub struct Forked {
        pid: Pid,
        pidfd: AsyncFd<OwnedFd>,
        is_reaped: bool,
        status: Option<i32>,
    }

    impl Forked {
        /// Fails unless `pid` is a child of this process.
        pub fn adopt(pid: Pid) -> io::Result<Self> {
            let pidfd = pidfd_open(pid, PidfdFlags::empty())?;
            let only_look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
            waitid(WaitId::PidFd(pidfd.as_fd()), only_look)?;
            // SAFETY: it owns the descriptor, which so stays open for as long as it is registered.
            let pidfd = unsafe { AsyncFd::register_with_interest(pidfd, Interest::READABLE) }?;
            Ok(Self { pid, pidfd, is_reaped: false, status: None })
        }

        pub fn id(&self) -> Option<u32> {
            (!self.is_reaped).then(|| self.pid.as_raw_nonzero().get().cast_unsigned())
        }

        pub fn signal(&self, signal: Signal) {
            pidfd_send_signal(&self.pidfd, signal).ok();
        }

        pub fn is_alive(&mut self) -> bool {
            self.reap(WaitIdOptions::NOHANG);
            !self.is_reaped
        }

        pub async fn wait(&mut self) -> Option<i32> {
            while self.is_alive() {
                self.pidfd.readable().await.ok()?.clear_ready();
            }
            self.status
        }

        fn reap(&mut self, options: WaitIdOptions) {
            if self.is_reaped {
                return;
            }
            let wait = || waitid(WaitId::PidFd(self.pidfd.as_fd()), WaitIdOptions::EXITED | options);
            match rustix::io::retry_on_intr(wait) {
                Ok(None) => {}
                Ok(Some(status)) => (self.is_reaped, self.status) = (true, status.exit_status()),
                // The program that embeds the host has reaped it.
                Err(_) => self.is_reaped = true,
            }
        }
    }

    impl Drop for Forked {
        /// It is still there only if the runtime shut down before the reaper's task had finished.
        fn drop(&mut self) {
            if !self.is_reaped {
                self.signal(Signal::KILL);
                self.reap(WaitIdOptions::empty());
            }
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_process_that_is_not_a_child_is_never_adopted() {
        assert!(Forked::adopt(rustix::process::getpid()).is_err());
    }

    #[tokio::test]
    async fn there_is_no_room_until_the_killed_are_reaped() {
        let reaper = Reaper::new(Handle::current());
        for _ in 0..MOST_DYING {
            assert!(reaper.has_room().now_or_never().is_some());
            let child = tokio::process::Command::new("sleep").arg("60").spawn().unwrap();
            drop(Process::new(Child::Spawned(child), reaper.clone()));
        }
        // This runtime has one thread, so no task has run yet.
        assert!(reaper.has_room().now_or_never().is_none());
        reaper.is_done().await;
        assert!(reaper.has_room().now_or_never().is_some());
    }

    #[test]
    fn memory_is_read_from_linuxs_status_and_from_gvisors() {
        assert_eq!(private_bytes("VmRSS:\t  900 kB\nRssAnon:\t  100 kB\nVmPTE:\t  8 kB\n"), Some(108 << 10));
        assert_eq!(private_bytes("VmSize:\t5000 kB\nVmRSS:\t900 kB\nVmData:\t40 kB\n"), Some(900 << 10));
    }
}
