//! The loop round a [`Machine`]: it carries frames and commands between that, a worker and the rest of the host.

use std::sync::Arc;

use futures_util::FutureExt;
use sluicegate_journal::replay::{Attempt, Entry};
use sluicegate_protocol::frame::{FromWorker, Start};
use sluicegate_protocol::{Language, Limits};
use sluicegate_runtime::{Death, Worker};

use super::machine::{Command, Effect, Exit, Input, Machine};
use crate::call::{CallEvent, Checked};
use crate::clock::Clock;
use crate::tasks::Tasks;

pub type RunMachine = Machine<Arc<Checked>>;
pub type RunInput = Input<Arc<Checked>>;
pub type RunEffect = Effect<Arc<Checked>>;

/// What a worker is started with.
#[derive(Clone)]
pub struct Script {
    pub attempt: Arc<Attempt>,
    pub language: Option<Language>,
    pub limits: Arc<Limits>,
}

/// What comes to a machine from outside its queue.
#[expect(clippy::large_enum_variant, reason = "an arrival is taken as soon as it is made")]
pub enum Arrival {
    Input(RunInput),
    /// With the entries to replay in it.
    Worker(Box<Worker>, Vec<Entry>),
}

/// The I/O that is under way for one machine.
pub struct Work {
    pub calls: Tasks<CallEvent>,
    pub others: Tasks<Arrival>,
}

impl Work {
    pub fn new() -> Self {
        Self { calls: Tasks::new(), others: Tasks::new() }
    }

    pub fn give(&mut self, input: impl Future<Output = RunInput> + Send + 'static) {
        self.others.start(crate::tasks::task(input.map(Arrival::Input)));
    }
}

/// When this returns, the worker has been killed and, unless the run waits, every call has settled.
pub async fn pump(
    machine: &mut RunMachine,
    script: &Script,
    mut work: Work,
    mut carry_out: impl FnMut(RunEffect, &mut Work),
) -> Exit {
    let (mut clock, mut worker, mut is_backlogged) = (Clock::new(), None::<Box<Worker>>, false);
    let mut input = Input::Tick;
    loop {
        machine.handle(input, clock.now());
        let (mut usage, mut has_sent) = (None, false);
        while let Some(command) = machine.next_command() {
            match (command, &mut worker) {
                (Command::Effect(effect), _) => carry_out(effect, &mut work),
                (Command::Start { clock, is_replay }, Some(worker)) => {
                    worker.start(|| script.start(clock, is_replay));
                    has_sent = true;
                }
                (Command::Send(frame), Some(worker)) => {
                    worker.queue(&frame);
                    has_sent = true;
                }
                (Command::Sample, Some(worker)) => {
                    usage = Some(Input::Usage { cpu: worker.cpu_time(), bytes: worker.private_bytes() })
                }
                (Command::Freeze, Some(worker)) => worker.freeze(),
                (Command::EndWorker, worker) => *worker = None,
                (_, None) => {}
            }
        }
        worker.iter_mut().filter(|_| has_sent).for_each(|worker| worker.flush());
        if let Some(exit) = machine.take_exit() {
            return exit;
        }
        // A script that doesn't take its answers gets no more calls, so they can't pile up here.
        let backlog = worker.as_ref().is_some_and(|worker| worker.backlog() >= script.limits.queued_bytes);
        if let Some(worker) = worker.as_mut().filter(|_| has_sent && machine.owes_nothing()) {
            worker.linger();
        }
        let (deadline, is_listening) = (machine.deadline(), machine.is_listening());
        input = match usage {
            Some(usage) => usage,
            None if std::mem::replace(&mut is_backlogged, backlog) != backlog => Input::Backlog(backlog),
            // In this order, so that neither Stop nor a bound waits for a worker that never stops talking.
            None => tokio::select! {
                biased;
                arrival = work.others.next() => match arrival {
                    Arrival::Input(input) => input,
                    Arrival::Worker(new, entries) => {
                        (worker, is_backlogged) = (Some(new), false);
                        Input::Worker(entries)
                    }
                },
                () = clock.reach(deadline) => Input::Tick,
                event = work.calls.next() => Input::Call(event),
                heard = exchange(&mut worker, is_listening) => match heard {
                    Ok(Some(FromWorker::Alarm(mut alarm))) => {
                        alarm.iter_mut().for_each(|alarm| alarm.at = clock.translate(alarm.at));
                        Input::Frame(FromWorker::Alarm(alarm))
                    }
                    Ok(Some(frame)) => Input::Frame(frame),
                    Ok(None) => Input::Tick,
                    Err(death) => Input::Died(death),
                },
            },
        };
    }
}

/// The worker's next frame, or nothing once some of the backlog has gone.
async fn exchange(worker: &mut Option<Box<Worker>>, is_listening: bool) -> Result<Option<FromWorker>, Death> {
    match worker {
        None => std::future::pending().await,
        Some(worker) if is_listening => worker.next().await.map(Some),
        Some(worker) => {
            worker.send_backlog().await;
            Ok(None)
        }
    }
}

impl Script {
    pub fn start(&self, clock: Vec<sluicegate_protocol::frame::Reading>, is_replay: bool) -> Start {
        let Attempt { script, tools, time_zone, seed, steps, at, .. } = &*self.attempt;
        Start {
            script: script.clone(),
            language: self.language,
            tools: (**tools).to_owned(),
            time_zone: time_zone.clone(),
            steps: *steps,
            limits: Limits::clone(&self.limits),
            seed: *seed,
            clock,
            then: is_replay.then_some(*at),
        }
    }
}
