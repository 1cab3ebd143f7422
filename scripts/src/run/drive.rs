//! The loop between a worker and its calls. Every bound is kept here, and no frame is believed.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, Instant, SystemTime};

use serde_json::value::{RawValue, to_raw_value};
use sluicegate_protocol::frame::{Alarm, FromWorker, ToWorker};
use sluicegate_protocol::{Limits, json};
use sluicegate_runtime::{Death, Worker};

use super::slots::Slots;
use super::{Bounds, Ending, Logs, Story, call_id, preflight};
use crate::admission::Ticket;
use crate::call::{self, Lane, Request};
use crate::journal::Commit;
use crate::live::Live;

const TICK: Duration = Duration::from_millis(50);
/// What a worker needs beside the script's own memory: the engine, the parser, and frames on their way.
const MEMORY_SLACK: u64 = 64 << 20;

struct Driver<'a> {
    live: &'a Live,
    lane: &'a Lane,
    limits: &'a Limits,
    bounds: Bounds,
    began: Instant,
    cpu: Duration,
    /// Calls that the worker has made, and how many of them it has been answered.
    steps: u32,
    answered: u32,
    /// Calls that a slot has been opened for.
    claimed: u32,
    /// `Sync` frames that the worker has yet to answer.
    syncs: u32,
    alarm: Option<Alarm>,
}

/// When this returns, the worker is gone and every call is settled.
pub async fn drive(
    live: &Live,
    lane: &Lane,
    mut worker: Worker,
    bounds: Bounds,
    ticket: &mut Ticket,
    story: &mut Story<'_>,
    logs: &mut Logs,
) -> Ending {
    let limits = &live.services.limits;
    let made = lane.ledger.lock().calls();
    let mut driver = Driver {
        live,
        lane,
        limits,
        bounds,
        began: Instant::now(),
        cpu: Duration::ZERO,
        steps: made,
        answered: made,
        claimed: made,
        syncs: 0,
        alarm: None,
    };
    let mut slots = Slots::new();
    let mut ticks = tokio::time::interval_at(tokio::time::Instant::now() + TICK, TICK);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let mut cancelled = std::pin::pin!(lane.cancel.cancelled());
    lane.clock.lock().start();

    let ending = loop {
        // A script that doesn't take its answers gets no more calls, so they can't pile up here.
        while slots.taken() < limits.parallel_calls
            && driver.claimed < driver.steps.min(bounds.calls)
            && worker.backlog() < limits.queued_bytes
        {
            driver.claimed += 1;
            slots.add(next_call(live, lane));
        }
        // The calls within the limit are seen through first, so that the model knows where to take up.
        if driver.steps > bounds.calls && driver.answered == bounds.calls {
            break Ending::Calls(bounds.calls);
        }
        let listening = lane.queue.lock().bytes() < limits.queued_bytes;
        let flow = tokio::select! {
            biased;
            () = &mut cancelled => Break(Ending::Stopped),
            _ = ticks.tick() => {
                story.publish_if_due(&lane.ledger.lock());
                ticket.set_working(!lane.clock.lock().is_paused());
                driver.check_bounds(&worker)
            }
            Some(answer) = slots.next() => {
                driver.answered += 1;
                worker.send(&answer);
                if driver.answered == driver.steps {
                    worker.linger();
                }
                Continue(())
            }
            key = ring(driver.alarm), if worker.backlog() < limits.queued_bytes => {
                driver.alarm = None;
                worker.send(&ToWorker::Fire(key));
                Continue(())
            }
            () = lane.wants_sync.notified() => {
                driver.syncs += 1;
                worker.send(&ToWorker::Sync);
                Continue(())
            }
            frame = exchange(&mut worker, listening) => match frame {
                Ok(Some(frame)) => driver.hear(frame, story, logs),
                Ok(None) => Continue(()),
                Err(Death::OutOfMemory) => Break(Ending::Memory),
                Err(Death::Oversized) => Break(Ending::Output),
                Err(Death::Malformed) => Break(Ending::WorkerMisbehaved),
                Err(Death::Crashed) => Break(Ending::WorkerCrashed),
            },
        };
        if let Break(ending) = flow {
            break ending;
        }
    };
    lane.cancel.cancel();
    let worked = lane.clock.lock().spent();
    // The journal writes the run's calls while the kernel takes the worker down.
    if driver.steps > made {
        drop(live.commit(Vec::new(), Commit::HAPPENED));
    }
    tokio::join!(worker.end(), slots.finish());
    lane.clock.lock().stop_at(worked);
    ending
}

/// One slot: takes the oldest queued call when its turn comes, and sees it through.
async fn next_call(live: &Live, lane: &Lane) -> Option<ToWorker> {
    let turn = lane.order.lock().await;
    if lane.cancel.is_cancelled() {
        return None;
    }
    let request = lane.queue.lock().pop()?;
    let step = request.step?;
    Some(match call::perform(live, lane, turn, request).await {
        Ok(answer) => ToWorker::Answer {
            step,
            value: to_raw_value(&answer.value).expect("a value is always JSON"),
            is_ref: answer.is_ref,
        },
        Err(error) => ToWorker::Error { step, error },
    })
}

/// The alarm's key, once it is due.
async fn ring(alarm: Option<Alarm>) -> u64 {
    let Some(Alarm { key, at }) = alarm else { return std::future::pending().await };
    if let Some(left) = Duration::from_millis(at).checked_sub(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()) {
        tokio::time::sleep(left).await;
    }
    key
}

/// The worker's next frame. While the queue is full it is not read, which makes the script wait.
async fn exchange(worker: &mut Worker, listening: bool) -> Result<Option<FromWorker>, Death> {
    if listening {
        return worker.next().await.map(Some);
    }
    worker.send_backlog().await;
    Ok(None)
}

impl Driver<'_> {
    fn hear(&mut self, frame: FromWorker, story: &mut Story, logs: &mut Logs) -> ControlFlow<Ending> {
        match frame {
            FromWorker::Call { step, tool, input, by_ref } => return self.queue(step, tool, Ok(input), by_ref),
            FromWorker::BadCall { step, tool, why } => return self.queue(step, tool, Err(why), false),
            FromWorker::Needs(needs) => {
                return preflight::check(self.live, self.lane, &needs)
                    .map_or(Continue(()), |failure| Break(Ending::Threw(failure)));
            }
            FromWorker::Progress(progress) => story.progress(progress),
            FromWorker::Note(note) => story.note(&note),
            FromWorker::Log { text, cut } => logs.add(&self.live.services.redactor, &text, cut as usize),
            FromWorker::Unlogged(lines) => logs.omit(lines as usize),
            FromWorker::Clock(_) => {}
            FromWorker::Alarm(alarm) => self.alarm = alarm,
            FromWorker::Idle if self.syncs > 0 => {
                self.syncs -= 1;
                if self.syncs == 0 {
                    self.lane.idle.notify_waiters();
                }
            }
            FromWorker::Threw(failure) => return Break(Ending::Threw(failure)),
            FromWorker::Returned { value, dropped_timers } if self.answered == self.steps => {
                let value = value.map(|value| json::parse(value.json.get(), 120)).transpose();
                return Break(
                    value.map_or(Ending::WorkerMisbehaved, |value| Ending::Returned { value, dropped_timers }),
                );
            }
            FromWorker::Returned { .. } | FromWorker::Idle | FromWorker::Ready(_) => {
                return Break(Ending::WorkerMisbehaved);
            }
        }
        Continue(())
    }

    fn queue(
        &mut self,
        step: u32,
        tool: String,
        input: Result<Box<RawValue>, String>,
        by_ref: bool,
    ) -> ControlFlow<Ending> {
        if self.steps.checked_add(1) != Some(step) {
            return Break(Ending::WorkerMisbehaved);
        }
        self.steps = step;
        if let Some(run) = self.lane.run.as_ref().filter(|_| step <= self.bounds.calls) {
            self.lane.queue.lock().push(Request {
                id: call_id(&run.id, step),
                step: Some(step),
                tool_use_id: None,
                by_ref,
                tool,
                input,
            });
        }
        Continue(())
    }

    fn check_bounds(&mut self, worker: &Worker) -> ControlFlow<Ending> {
        let cpu = worker.cpu_time().unwrap_or(self.cpu);
        // The first reading includes the worker's start-up, which is not the script's doing.
        let burned = if self.cpu.is_zero() { Duration::ZERO } else { cpu.saturating_sub(self.cpu) };
        self.cpu = cpu;
        let mut clock = self.lane.clock.lock();
        clock.charge_if_paused(burned);
        let memory = (self.limits.memory_mb as u64) << 20;
        if clock.spent() > self.bounds.work {
            let running = self.lane.ledger.lock().tally().into_iter().filter(|tally| tally.running > 0);
            Break(Ending::WorkTime(self.bounds.work, running.map(|tally| tally.tool).collect()))
        } else if self.began.elapsed().as_secs() >= self.limits.wall_seconds {
            Break(Ending::WallTime)
        } else if worker.private_bytes().is_some_and(|bytes| bytes > memory + memory / 4 + MEMORY_SLACK) {
            // The worker counts its heap and buffers. This catches the rest, such as the parser's and ICU's memory.
            Break(Ending::Memory)
        } else {
            Continue(())
        }
    }
}
