//! Spawns templates and workers. The kernel ends each, and each fork of a template, when the *thread* that spawned it
//! ends, so one lasting thread spawns them all.

use std::io;
use std::process::Stdio;
use std::sync::mpsc;

use tokio::net::UnixStream;
use tokio::sync::oneshot;

use super::process::{Child, Process, Reaper};
use super::program::Program;
use crate::job::Job;

type Request = (Job, Stdio, oneshot::Sender<io::Result<(Process, UnixStream)>>);

/// Whatever was started through it dies when its last clone is dropped.
#[derive(Clone)]
pub struct Launcher {
    requests: mpsc::Sender<Request>,
    pub reaper: Reaper,
}

impl Launcher {
    /// Must be called inside a Tokio runtime.
    pub fn new(program: Program) -> io::Result<Self> {
        let (requests, received) = mpsc::channel::<Request>();
        let runtime = tokio::runtime::Handle::try_current().map_err(io::Error::other)?;
        let launcher = Self { requests, reaper: Reaper::new(runtime.clone()) };
        let reaper = launcher.reaper.clone();
        std::thread::Builder::new().name("sluicegate-pool".into()).spawn(move || {
            let _entered = runtime.enter();
            for (job, output, reply) in received {
                let spawned = program.spawn(&job, output);
                reply
                    .send(
                        spawned.map(|(child, channel)| (Process::new(Child::Spawned(child), reaper.clone()), channel)),
                    )
                    .ok();
            }
        })?;
        Ok(launcher)
    }

    /// The socket is the process's standard input, and `output` takes the place of its standard output.
    pub async fn spawn(&self, job: Job, output: Stdio) -> io::Result<(Process, UnixStream)> {
        let (reply, replied) = oneshot::channel();
        self.requests.send((job, output, reply)).ok();
        replied.await.map_err(|_| io::Error::other("the host is shutting down"))?
    }
}
