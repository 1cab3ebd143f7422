//! Keeps a few workers started ahead of their scripts. Each is handed out once.

use std::collections::VecDeque;
use std::io;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use sluicegate_protocol::frame::{FromWorker, Layer};
use tokio::sync::oneshot;

use super::process::Worker;
use super::program::Program;
use super::python::find_interpreter;
use crate::job::{Interpreter, Job};
use crate::settings::Settings;

/// While a spare is left, a replacement waits for the run to end, but no longer than this: its start-up would slow it.
const REFILL_DELAY: Duration = Duration::from_secs(1);
/// Time for a run that has just ended to be recorded and answered.
const SETTLING: Duration = Duration::from_millis(2);
const START_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("a worker could not be started: {0}")]
    Spawn(#[from] io::Error),
    #[error("a worker ended or hung before it was ready; its program must call worker_entry() and be of this release")]
    NotReady,
    #[error("require_jail is set, and this machine lacks a part of the jail: {0}")]
    NoJail(String),
    #[error("Python can't run here: {0}")]
    NoPython(String),
}

enum Request {
    Start(Job, oneshot::Sender<io::Result<Worker>>),
    Take(oneshot::Sender<io::Result<Worker>>),
    Ended,
    Close(oneshot::Sender<VecDeque<Worker>>),
}

/// Tells the pool, by being dropped, that a worker's run is over.
struct Loan(mpsc::Sender<Request>);

impl Drop for Loan {
    fn drop(&mut self) {
        self.0.send(Request::Ended).ok();
    }
}

pub struct Pool {
    requests: mpsc::Sender<Request>,
    warm: usize,
    require_jail: bool,
    warned: std::sync::Once,
    settings: Settings,
    python: tokio::sync::OnceCell<Interpreter>,
}

impl Pool {
    /// Must be called inside a Tokio runtime.
    pub fn new(program: Program, settings: Settings, warm: usize, require_jail: bool) -> io::Result<Self> {
        let (requests, received) = mpsc::channel();
        let runtime = tokio::runtime::Handle::try_current().map_err(io::Error::other)?;
        let job = Job::Run(settings.clone());
        // The kernel ends a worker when the *thread* that started it ends, so one lasting thread starts them all.
        std::thread::Builder::new().name("sluicegate-pool".into()).spawn(move || {
            let _entered = runtime.enter();
            supply(&received, warm, &job, |job| program.spawn(job).map(|(child, channel)| Worker::new(child, channel)));
        })?;
        Ok(Self {
            requests,
            warm,
            require_jail,
            warned: std::sync::Once::new(),
            settings,
            python: tokio::sync::OnceCell::new(),
        })
    }

    /// A worker that has seen no script, with the jail that it reports.
    pub async fn take(&self) -> Result<(Worker, Vec<Layer>), StartError> {
        // Any of the idle ones may have been killed while it waited.
        for _ in 0..=self.warm {
            let mut worker = self.ask(Request::Take).await?;
            match tokio::time::timeout(START_TIMEOUT, worker.next()).await {
                Ok(Ok(FromWorker::Ready(layers))) if worker.is_alive() => {
                    self.check(&layers)?;
                    worker.loan = Some(Box::new(Loan(self.requests.clone())));
                    return Ok((worker, layers));
                }
                Ok(_) => worker.end().await,
                Err(_) => break,
            }
        }
        Err(StartError::NotReady)
    }

    /// A new Python worker. Its jail is its only wall, so it is refused unless that is whole.
    ///
    /// `seed` is the one that its `Start` will hold. Python needs its hash seed before it starts.
    pub async fn take_python(&self, command: &Path, seed: [u32; 8]) -> Result<Worker, StartError> {
        let interpreter =
            self.python.get_or_try_init(|| find_interpreter(command)).await.map_err(StartError::NoPython)?;
        let job = Job::Python { settings: self.settings.clone(), interpreter: interpreter.clone(), hash_seed: seed[0] };
        let mut worker = self.ask(|reply| Request::Start(job, reply)).await?;
        match tokio::time::timeout(START_TIMEOUT, worker.next()).await {
            Ok(Ok(FromWorker::Ready(layers))) => match missing(&layers) {
                missing if missing.is_empty() => Ok(worker),
                missing => Err(StartError::NoPython(format!(
                    "it never runs without the whole jail, and this machine lacks {missing}"
                ))),
            },
            _ => Err(StartError::NotReady),
        }
    }

    /// Ends the idle workers and starts no more.
    pub async fn close(&self) {
        let (reply, replied) = oneshot::channel();
        self.requests.send(Request::Close(reply)).ok();
        for mut worker in replied.await.unwrap_or_default() {
            worker.end().await;
        }
    }

    async fn ask(&self, request: impl FnOnce(oneshot::Sender<io::Result<Worker>>) -> Request) -> io::Result<Worker> {
        let (reply, replied) = oneshot::channel();
        self.requests.send(request(reply)).ok();
        replied.await.map_err(|_| io::Error::other("the host is shutting down"))?
    }

    fn check(&self, layers: &[Layer]) -> Result<(), StartError> {
        let missing = missing(layers);
        if missing.is_empty() {
            return Ok(());
        }
        if self.require_jail {
            return Err(StartError::NoJail(missing));
        }
        self.warned.call_once(|| tracing::warn!("scripts run without a part of the jail: {missing}"));
        Ok(())
    }
}

fn missing(layers: &[Layer]) -> String {
    let missing = layers.iter().filter_map(|layer| Some(format!("{} ({})", layer.name, layer.missing.as_ref()?)));
    missing.collect::<Vec<_>>().join(", ")
}

fn supply(requests: &mpsc::Receiver<Request>, mut warm: usize, run: &Job, start: impl Fn(&Job) -> io::Result<Worker>) {
    let mut idle = VecDeque::new();
    let mut failing = false;
    let mut delay = SETTLING;
    loop {
        let wait = match idle.len() {
            spare if spare >= warm || failing => Duration::MAX,
            0 => Duration::ZERO,
            _ => delay,
        };
        match requests.recv_timeout(wait) {
            Ok(Request::Take(reply)) => {
                (failing, delay) = (false, REFILL_DELAY);
                reply.send(idle.pop_front().map_or_else(|| start(run), Ok)).ok();
            }
            Ok(Request::Start(job, reply)) => drop(reply.send(start(&job))),
            Ok(Request::Ended) => delay = SETTLING,
            Ok(Request::Close(reply)) => {
                warm = 0;
                reply.send(std::mem::take(&mut idle)).ok();
            }
            Err(mpsc::RecvTimeoutError::Timeout) => match start(run) {
                Ok(worker) => idle.push_back(worker),
                // The next run starts its own, and so gets to report the error.
                Err(_) => failing = true,
            },
            Err(mpsc::RecvTimeoutError::Disconnected) => return,
        }
    }
}
