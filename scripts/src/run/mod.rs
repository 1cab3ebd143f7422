//! `run_script`: one script's life, from its first event to its last.

mod drive;
mod logs;
mod story;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use sluicegate_gate::Fact;
use sluicegate_protocol::frame::{Failure, Start};
use sluicegate_protocol::{
    CallId, FailureClass, Language, Limits, RunId, RunResult, RunScript, RunState, ScriptRun, Stop, build,
};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

pub use self::logs::Logs;
use self::story::Story;
use crate::admission::Ticket;
use crate::call::{Lane, Ledger, RunInfo};
use crate::error::Result;
use crate::for_model::{self, Account};
use crate::journal::{Commit, JobKind, Record};
use crate::live::Live;
use crate::redact::Redactor;
use crate::tool::BoxFuture;

/// How a run ended.
pub enum Ending {
    Returned {
        value: Option<Value>,
        dropped_timers: u32,
    },
    Threw(Failure),
    /// It never started, for this reason.
    Refused(FailureClass, String),
    WorkTime(Duration),
    WallTime,
    Calls(u32),
    Memory,
    Output,
    Stopped,
    WorkerCrashed,
    /// The worker broke the protocol, which no script can make it do.
    WorkerMisbehaved,
    HostCrashed,
}

/// What a run may use.
#[derive(Clone, Copy)]
struct Bounds {
    work: Duration,
    calls: u32,
}

pub fn start(live: &Arc<Live>, request: RunScript) -> Result<BoxFuture<'static, Result<RunResult>>> {
    live.join_or_start(&live.runs, JobKind::Run, request.tool_use_id.clone(), |id, stop| {
        let tickets = [live.admission.ticket()?, live.services.admission.ticket()?];
        let span = tracing::debug_span!("run", id);
        Ok(run(live.clone(), id.into(), request, stop, tickets).instrument(span))
    })
}

/// A script's calls are named after their run, so that either can be found from the other.
pub fn call_id(run: &RunId, step: u32) -> CallId {
    format!("call_{}_{step}", run.as_str().trim_start_matches("run_")).into()
}

/// The id of the run or direct call that made `call`.
pub fn job_id(call: &CallId) -> String {
    let of_run = call.as_str().strip_prefix("call_").and_then(|rest| rest.split_once('_'));
    of_run.map_or_else(|| call.to_string(), |(run, _)| format!("run_{run}"))
}

async fn run(
    live: Arc<Live>,
    id: RunId,
    request: RunScript,
    stop: CancellationToken,
    mut tickets: [Ticket; 2],
) -> Result<RunResult> {
    let services = &live.services;
    let mut story = Story::new(&live, &id, &request);
    let began = Record::Began { id: id.to_string(), kind: JobKind::Run, tool_use_id: request.tool_use_id.clone() };
    let recorded = live.commit(vec![began, story.first()], Commit::INTENDED);
    let info = RunInfo { id: id.clone(), title: story.run.title.clone(), capabilities: request.capabilities.clone() };
    let lane = Lane::new(Some(info), stop.child_token(), Arc::default());
    let mut logs = Logs::new(&services.limits);

    let launch = async {
        let bounds = bounds(&services.limits, &request)?;
        for ticket in &mut tickets {
            ticket.wait_for_turn().await;
        }
        let unavailable = |why: String| Ending::Refused(FailureClass::Crash, for_model::not_started(&why));
        let tools = live.toolbox().map_err(|why| unavailable(why.to_string()))?.names.clone();
        let (worker, _) = services.pool.take().await.map_err(|why| unavailable(why.to_string()))?;
        Ok((bounds, tools, worker))
    };
    let (recorded, launched) = tokio::join!(recorded, stop.run_until_cancelled(launch));
    recorded?;
    let ending = match launched.unwrap_or(Err(Ending::Stopped)) {
        Err(ending) => ending,
        Ok((bounds, tools, mut worker)) => {
            let (script, time_zone) = (request.script, live.setup().time_zone.clone());
            worker.start(Start {
                script,
                language: request.language,
                tools,
                time_zone,
                limits: services.limits.clone(),
            });
            drive::drive(&live, &lane, worker, bounds, &mut story, &mut logs).await
        }
    };
    drop(tickets);

    story.run.duration_ms.get_or_insert(0);
    let cancelled = lane.queue.lock().iter().len();
    let (result, records) = conclude(
        &services.redactor,
        &services.limits,
        story.into_last(),
        ending,
        &lane.ledger.lock(),
        &logs,
        cancelled,
    );
    if let Some((_, count)) =
        services.stats.lock().runs_finished.iter_mut().find(|(state, _)| *state == result.run.state)
    {
        *count += 1;
    }
    let committed = {
        let mut state = live.state.lock();
        live.commit(state.learn([Fact::run_ended(&id)]).into_iter().chain(records).collect(), Commit::HAPPENED)
    };
    // It has happened, so the model hears of it even if the journal has to try again.
    committed.await.ok();
    Ok(result)
}

/// What the model asked for is its own to mend, so a request past a limit is a failed run, not an error.
fn bounds(limits: &Limits, request: &RunScript) -> Result<Bounds, Ending> {
    let refuse = |why| Err(Ending::Refused(FailureClass::InvalidInput, why));
    let (most_seconds, most_calls) = (limits.max_seconds.max(limits.seconds), limits.max_calls.max(limits.calls));
    let (seconds, calls) = (request.seconds.unwrap_or(limits.seconds), request.calls.unwrap_or(limits.calls));
    match request.script.chars().count() {
        chars if chars > limits.script_chars => refuse(for_model::script_too_long(chars, limits.script_chars)),
        _ if request.script.trim().is_empty() => refuse(for_model::EMPTY_SCRIPT.into()),
        _ if request.language == Some(Language::Py) => refuse(for_model::NO_PYTHON.into()),
        _ if !(1..=most_seconds).contains(&seconds) => {
            refuse(for_model::out_of_range("seconds", seconds, most_seconds))
        }
        _ if !(1..=most_calls).contains(&calls) => {
            refuse(for_model::out_of_range("calls", calls.into(), most_calls.into()))
        }
        _ => Ok(Bounds { work: Duration::from_secs(seconds), calls }),
    }
}

/// A run's result, and the records that close it.
pub fn conclude(
    redactor: &Redactor,
    limits: &Limits,
    mut run: ScriptRun,
    mut ending: Ending,
    ledger: &Ledger,
    logs: &Logs,
    cancelled: usize,
) -> (RunResult, Vec<Record>) {
    let (failure, stop) = ending.classes();
    let mut value = None;
    match &mut ending {
        Ending::Returned { value: returned, .. } => {
            *returned = returned.take().map(|returned| redactor.json(returned));
            value = returned.clone();
        }
        Ending::Threw(failure) => {
            failure.message = redactor.clip(&failure.message, 1_500);
            failure.advice = failure.advice.as_deref().map(|advice| redactor.clip(advice, 400));
            run.line = failure.line;
        }
        _ => {}
    }
    let account = Account { ending: &ending, run: &run, ledger, logs, cancelled, limits };
    let (text, error) = (account.text(), account.error());
    run.state = match stop {
        Some(Stop::You) => RunState::Stopped,
        _ if failure.is_some() => RunState::Failed,
        _ => RunState::Done,
    };
    (run.calls, run.tally, run.stop, run.error, run.result) =
        (ledger.calls(), ledger.tally(), stop, error, Some(text.clone()));
    let result = build!(RunResult { ok: failure.is_none(), text, value, run: run.clone() });
    let stored = run.tool_use_id.as_ref().and_then(|_| serde_json::to_string(&result).ok());
    let ended = Record::Ended { id: run.run_id.to_string(), failure, result: stored };
    (result, vec![sluicegate_protocol::EventBody::ScriptRun(run).into(), ended])
}

impl Ending {
    fn classes(&self) -> (Option<FailureClass>, Option<Stop>) {
        let (failure, stop) = match self {
            Self::Returned { .. } => return (None, None),
            Self::Threw(failure) => (failure.class, None),
            Self::Refused(class, _) => (*class, (*class == FailureClass::Crash).then_some(Stop::Crash)),
            Self::WorkTime(_) | Self::WallTime => (FailureClass::TimeLimit, Some(Stop::Time)),
            Self::Calls(_) => (FailureClass::CallLimit, Some(Stop::Calls)),
            Self::Memory => (FailureClass::MemoryLimit, Some(Stop::Memory)),
            Self::Output => (FailureClass::OutputLimit, Some(Stop::Output)),
            Self::Stopped => (FailureClass::Stopped, Some(Stop::You)),
            Self::WorkerCrashed | Self::WorkerMisbehaved | Self::HostCrashed => {
                (FailureClass::Crash, Some(Stop::Crash))
            }
        };
        (Some(failure), stop)
    }
}
