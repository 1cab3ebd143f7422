//! `call_tool`: one call of the model's own, on a line of its own and the same path as a script's.

use std::sync::Arc;

use futures_util::FutureExt;
use parking_lot::Mutex;
use serde_json::value::to_raw_value;
use sluicegate_journal::{Commit, Write};
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{CallError, CallId, CallResult, CallTool, ErrorCode, ErrorName, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::line::Output;
use super::{CallScope, Delivered, Line, LineEvent, Request, Settled, perform, reopen};
use crate::clock::Clock;
use crate::error::{Cause, Result};
use crate::for_model;
use crate::job_state::JobState;
use crate::signals::{SETTLING, Signals};
use crate::tasks::{Tasks, task};
use crate::telemetry::CallEnd;

/// A conversation's direct calls share one order and one set of slots, as a run's calls do.
pub struct DirectQueue {
    last: Mutex<oneshot::Receiver<()>>,
    slots: Arc<Semaphore>,
}

/// A call's place among them.
pub struct Place {
    earlier: oneshot::Receiver<()>,
    /// Dropping it lets the next call be judged.
    next: oneshot::Sender<()>,
    slots: Arc<Semaphore>,
}

enum Signal {
    Turn(Option<OwnedSemaphorePermit>),
    Stop,
    Suspend,
    OutOfTime,
}

impl DirectQueue {
    pub fn new(slots: usize) -> Self {
        Self { last: Mutex::new(oneshot::channel().1), slots: Arc::new(Semaphore::new(slots)) }
    }

    pub fn join(&self) -> Place {
        let (next, last) = oneshot::channel();
        Place { earlier: std::mem::replace(&mut self.last.lock(), last), next, slots: self.slots.clone() }
    }
}

/// Sees a call through whose job has begun. `earlier` is what the last host had done of it.
pub fn see_through(
    scope: CallScope,
    call: CallTool,
    place: Place,
    signals: Signals,
    earlier: JobState,
) -> impl Future<Output = Result<CallResult>> {
    let (scope, mut clock) = (Arc::new(scope), Clock::new());
    let mut line = Line::new(scope.context.limits.clone(), scope.context.redactor.clone());
    let mut events = Tasks::<LineEvent>::new();
    earlier.calls.values().for_each(|state| line.restore_call(state, true));
    // Before anything is awaited, so that the question is open by the time that its conversation has loaded.
    for asked in earlier.pending.into_values().filter_map(|pending| line.restore_question(pending)) {
        events.start(reopen(&scope, asked));
    }
    async move {
        let Place { earlier, next, slots } = place;
        let (mut next, mut _slot, mut is_suspended) = (Some(next), None, false);
        let mut outside = listen(&signals, scope.durable, earlier, slots);
        // After a restart, this may be the first thing to need the tool's server.
        if scope.context.tools.toolbox().is_ok_and(|toolbox| toolbox.get(&call.tool).is_none()) {
            scope.context.tools.catalogue().prepare(&call.tool).await;
        }
        let input = to_raw_value(&call.input.unwrap_or_else(|| serde_json::json!({})));
        line.hold(true, clock.now());
        line.push(
            Request::new(1, call.tool.clone(), input.map(Into::into).map_err(|it| it.to_string()), false),
            clock.now(),
        );
        loop {
            while let Some(output) = line.next_output() {
                match output {
                    Output::Do(command) => {
                        perform(&scope, command, &mut None).into_iter().for_each(|it| events.start(it))
                    }
                    Output::WantsToAsk { .. } => line.ask(),
                    Output::Started(_) => drop(next.take()),
                    Output::Checkpoint => {}
                    Output::Settled { settled, duration_ms, was_asked, .. } => {
                        scope.observer.call_ended(CallEnd::new(&settled.call, &settled.outcome, was_asked));
                        let writes = settled.writes(&scope.job, duration_ms);
                        return Ok(finish(&scope, result(*settled, &scope.context.redactor), writes).await);
                    }
                }
            }
            if line.is_finished() {
                let error =
                    CallError::new(ErrorName::ToolError, Some(ErrorCode::Failed), for_model::cancelled(&call.tool));
                return Ok(finish(&scope, failure(scope.call_id(1), error), Vec::new()).await);
            }
            if is_suspended && line.is_quiet() {
                return Err(Cause::Parked.error());
            }
            tokio::select! {
                biased;
                signal = outside.next() => match signal {
                    Signal::Turn(slot) => {
                        _slot = slot;
                        line.hold(is_suspended, clock.now());
                    }
                    Signal::Stop => {
                        is_suspended = false;
                        scope.cancel.cancel();
                        line.close(clock.now());
                    }
                    Signal::Suspend => {
                        is_suspended = !scope.cancel.is_cancelled();
                        line.hold(true, clock.now());
                    }
                    Signal::OutOfTime => return Err(Cause::Parked.error()),
                },
                event = events.next() => line.handle(event, clock.now()),
                () = clock.reach(line.deadline()) => line.tick(clock.now()),
            }
        }
    }
}

fn listen(signals: &Signals, durable: bool, earlier: oneshot::Receiver<()>, slots: Arc<Semaphore>) -> Tasks<Signal> {
    let (Signals { stop, suspend, shutdown }, mut tasks) = (signals.clone(), Tasks::new());
    tasks.start(task(async move { stop.cancelled().map(|()| Signal::Stop).await }));
    if durable {
        let begun = suspend.clone();
        tasks.start(task(async move { begun.cancelled().map(|()| Signal::Suspend).await }));
        tasks.start(task(async move {
            suspend.cancelled().await;
            tokio::join!(tokio::time::sleep(SETTLING), shutdown.cancelled());
            Signal::OutOfTime
        }));
    } else {
        tasks.start(task(async move { shutdown.cancelled().map(|()| Signal::Stop).await }));
    }
    tasks.start(task(async move {
        earlier.await.ok();
        Signal::Turn(slots.acquire_owned().await.ok())
    }));
    tasks
}

fn result(Settled { call, result, .. }: Settled, redactor: &Redactor) -> CallResult {
    match result {
        Ok(Delivered::Value(value) | Delivered::Ref(value, _)) => {
            let value = json::parse(value.get(), usize::MAX).ok().map(|value| redactor.json(value));
            CallResult::new(call.id, true, value, None)
        }
        Ok(Delivered::StandIn(_)) => unreachable!("only a script is given stand-ins"),
        Err(error) => failure(call.id, error),
    }
}

pub fn failure(call: CallId, error: CallError) -> CallResult {
    CallResult::new(call, false, None, Some(error))
}

async fn finish(scope: &CallScope, result: CallResult, mut writes: Vec<Write>) -> CallResult {
    let stored = scope.tool_use_id.as_ref().and_then(|_| scope.fingerprint.stored_with(&result));
    writes.push(Write::JobEnded { job: scope.job.clone(), failure: None, result: stored });
    scope.observer.direct_call_ended();
    // It has happened, so the caller hears of it even if the journal has to try again.
    scope.context.log.commit(writes, Commit::RETRY).await.ok();
    result
}
