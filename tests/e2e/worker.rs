//! A real worker with the test as its host, speaking frames.

use std::path::Path;
use std::time::Duration;

use serde_json::value::to_raw_value;
use serde_json::{Value, json};
use sluicegate_protocol::frame::{FromWorker, Reading, Start, ToWorker};
use sluicegate_protocol::{Language, Limits};
use sluicegate_runtime::{Death, Pool, PoolOptions, Priority, Program, Settings, Worker};

use crate::scratch::binary;

pub struct Hosted {
    pub worker: Worker,
    /// A worker dies with the pool's thread.
    _pool: Pool,
}

pub fn js(script: &str) -> Start {
    Start {
        script: script.into(),
        language: None,
        tools: to_raw_value(&json!([[null, "echo", "echo", false]])).unwrap(),
        time_zone: "UTC".into(),
        steps: 0,
        limits: Limits::default(),
        seed: [1, 2, 3, 4, 5, 6, 7, 8],
        clock: Vec::new(),
        then: None,
    }
}

pub fn py(script: &str) -> Start {
    Start { language: Some(Language::Py), ..js(script) }
}

pub fn answer(step: u32, value: &Value) -> ToWorker {
    ToWorker::Answer { step, value: to_raw_value(value).unwrap(), is_ref: false }
}

pub fn readings(runs: &[(u64, u32)]) -> Vec<Reading> {
    runs.iter().map(|&(at, times)| Reading { at, times }).collect()
}

impl Hosted {
    pub async fn start(start: Start) -> Self {
        let options = PoolOptions { warm: 0, require_jail: false, fork: true };
        let pool = Pool::new(Program::at(binary()), Settings::new(256, true), options).unwrap();
        let mut worker = match start.language {
            Some(Language::Py) => {
                pool.take_python(Path::new("python3"), Some(start.seed[0]), Priority::Normal).await.unwrap()
            }
            _ => pool.take(Priority::Normal).await.unwrap().0,
        };
        worker.start(|| start);
        worker.flush();
        Self { worker, _pool: pool }
    }

    pub fn send(&mut self, frames: impl IntoIterator<Item = ToWorker>) {
        frames.into_iter().for_each(|frame| self.worker.queue(&frame));
        self.worker.flush();
    }

    /// The next frame other than `Needs`. A script that throws fails the test.
    pub async fn try_next(&mut self) -> Result<FromWorker, Death> {
        loop {
            match tokio::time::timeout(Duration::from_secs(60), self.worker.next()).await.expect("the worker hung")? {
                FromWorker::Needs(_) => {}
                FromWorker::Threw(failure) => panic!("{failure:?}"),
                frame => return Ok(frame),
            }
        }
    }

    /// The next frame, as JSON.
    pub async fn next(&mut self) -> Value {
        json!(self.try_next().await.unwrap())
    }

    /// Sends `frames`, and gives what the worker says until it is idle or has returned.
    pub async fn exchange(&mut self, frames: impl IntoIterator<Item = ToWorker>) -> Vec<Value> {
        self.send(frames.into_iter().chain([ToWorker::Sync]));
        let mut heard = Vec::new();
        while heard.last().is_none_or(|last: &Value| last.get("returned").is_none()) {
            match self.next().await {
                frame if frame == "idle" => break,
                frame => heard.push(frame),
            }
        }
        heard
    }

    /// Sends `frames`, and gives the value that the script then returns.
    pub async fn value(&mut self, frames: impl IntoIterator<Item = ToWorker>) -> Value {
        self.exchange(frames).await.pop().unwrap()["returned"]["value"]["json"].take()
    }
}
