//! `call_tool`: a job of one call, which takes the same queue and the same path as a script's.

use std::sync::Arc;

use futures_util::FutureExt;
use serde_json::value::to_raw_value;
use sluicegate_journal::{Record, Wait, Write};
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{CallError, CallId, CallResult, CallTool, ErrorCode, ErrorName, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::queue::{Output, PARK_AFTER};
use super::{CallEvent, CallQueue, CallScope, Delivered, PriorCalls, Request, Settled, perform};
use crate::clock::Clock;
use crate::error::Result;
use crate::for_model;
use crate::job::{JobResult, Progress};
use crate::signals::Signals;
use crate::tasks::{Tasks, task};
use crate::telemetry::CallEnd;

/// The direct calls of one turn are judged in order, as a run's calls are. All of a conversation's share some slots.
#[derive(Clone)]
pub struct Turn {
    /// Fires when the call before this one has started, or is over.
    pub earlier: Option<CancellationToken>,
    pub started: CancellationToken,
    pub slots: Arc<Semaphore>,
}

enum Signal {
    Turn(Option<OwnedSemaphorePermit>),
    Stop,
    Suspend,
    OutOfTime,
}

pub async fn run_direct_call(
    scope: CallScope,
    call: CallTool,
    turn: Turn,
    signals: Signals,
    prior: PriorCalls,
) -> Result<Progress> {
    let scope = Arc::new(scope);
    let mut clock = Clock::new();
    let mut queue = CallQueue::new(scope.context.limits.clone(), scope.context.redactor.clone());
    queue.restore(prior);
    let mut events = Tasks::<CallEvent>::new();
    let mut outside = listen(signals, scope.durable, &turn);
    // After a restart, this may be the first thing to need the tool's server.
    if scope.context.tools.toolbox().is_ok_and(|toolbox| toolbox.get(&call.tool).is_none()) {
        scope.context.tools.catalogue().prepare(&call.tool).await;
    }
    let input = to_raw_value(&call.input.unwrap_or_else(|| serde_json::json!({})));
    queue.hold(true, clock.now());
    queue.push(
        Request::new(1, call.tool.clone(), input.map(Into::into).map_err(|it| it.to_string()), false),
        clock.now(),
    );
    let mut _slot;
    let mut is_suspended = false;
    let mut parks_at = None;
    loop {
        while let Some(output) = queue.next_output() {
            match output {
                Output::Do(command) => perform(&scope, command, &mut None).into_iter().for_each(|it| events.start(it)),
                Output::WantsToAsk { .. } => queue.ask(),
                Output::Started(_) => turn.started.cancel(),
                Output::PutOff(call) => drop(scope.context.log.commit(vec![scope.write(Record::CallStarted(call))])),
                Output::Checkpoint | Output::Heard(_) => {}
                Output::Settled { settled, duration_ms, was_asked, .. } => {
                    scope.observer.call_ended(CallEnd::new(&settled.call, &settled.outcome, was_asked));
                    let writes = settled.writes(&scope.job, duration_ms);
                    return finish(&scope, result(*settled, &scope.context.redactor), writes).await;
                }
            }
        }
        if queue.is_finished() {
            let error = CallError {
                name: ErrorName::ToolError,
                code: Some(ErrorCode::Failed),
                message: for_model::cancelled(&call.tool),
            };
            return finish(&scope, failure(scope.call_id(1), error), Vec::new()).await;
        }
        let wait = queue.wait().filter(|_| queue.is_quiet() && !scope.cancel.is_cancelled());
        parks_at = wait.and(parks_at.or(Some(clock.now() + PARK_AFTER)));
        if is_suspended && queue.is_quiet() || parks_at.is_some_and(|at| at <= clock.now()) {
            return Ok(Progress::Waiting(wait.filter(|_| !is_suspended).unwrap_or(Wait::FOR_A_HOST)));
        }
        tokio::select! {
            biased;
            signal = outside.next() => match signal {
                Signal::Turn(slot) => {
                    _slot = slot;
                    queue.hold(is_suspended, clock.now());
                }
                Signal::Stop => {
                    is_suspended = false;
                    scope.cancel.cancel();
                    queue.close(clock.now());
                }
                Signal::Suspend => {
                    is_suspended = !scope.cancel.is_cancelled();
                    queue.hold(true, clock.now());
                }
                Signal::OutOfTime => return Ok(Progress::Waiting(Wait::FOR_A_HOST)),
            },
            event = events.next() => queue.handle(event, clock.now()),
            () = clock.reach(queue.deadline().into_iter().chain(parks_at).min()) => queue.tick(clock.now()),
        }
    }
}

fn listen(signals: Signals, durable: bool, turn: &Turn) -> Tasks<Signal> {
    let mut tasks = Tasks::new();
    tasks.start(task(signals.stop.clone().cancelled_owned().map(|()| Signal::Stop)));
    if durable {
        tasks.start(task(signals.suspend.clone().cancelled_owned().map(|()| Signal::Suspend)));
        tasks.start(task(signals.out_of_time().map(|()| Signal::OutOfTime)));
    } else {
        tasks.start(task(signals.shutdown.cancelled_owned().map(|()| Signal::Stop)));
    }
    let Turn { earlier, slots, .. } = turn.clone();
    tasks.start(task(async move {
        if let Some(earlier) = earlier {
            earlier.cancelled().await;
        }
        Signal::Turn(slots.acquire_owned().await.ok())
    }));
    tasks
}

fn result(Settled { call, result, .. }: Settled, redactor: &Redactor) -> CallResult {
    let text = call.edited.then(|| for_model::corrected(&call));
    match result {
        Ok(Delivered::Value(value) | Delivered::Ref(value, _)) => {
            let value = json::parse(value.get(), usize::MAX).ok().map(|value| redactor.json(value));
            CallResult { call_id: call.id, ok: true, value, text, ..Default::default() }
        }
        Ok(Delivered::StandIn(_)) => unreachable!("only a script is given stand-ins"),
        Err(error) => CallResult { text, ..failure(call.id, error) },
    }
}

pub fn failure(call: CallId, error: CallError) -> CallResult {
    CallResult { call_id: call, error: Some(error), ..Default::default() }
}

async fn finish(scope: &CallScope, result: CallResult, mut writes: Vec<Write>) -> Result<Progress> {
    let stored = scope.keeps_its_result().then(|| serde_json::to_string(&result).ok()).flatten();
    writes.push(Write::JobEnded { job: scope.job.clone(), failure: None, result: stored });
    scope.observer.direct_call_ended();
    scope.context.log.commit(writes).await?;
    Ok(Progress::Done(JobResult::Call(result)))
}
