//! How a run ended, and the result and last event that follow from it.

use std::time::Duration;

use serde_json::Value;
use sluicegate_protocol::frame::Failure;
use sluicegate_protocol::{EventBody, FailureClass, Limits, RunResult, RunState, ScriptRun, Stop, build};

use super::Logs;
use crate::call::Ledger;
use crate::for_model::Account;
use crate::journal::Record;
use crate::redact::Redactor;

#[derive(Clone)]
pub enum Ending {
    Returned {
        value: Option<Value>,
        dropped_timers: u32,
    },
    Threw(Failure),
    /// It never started, for this reason.
    Refused(FailureClass, String),
    /// With the tools whose calls had not answered.
    WorkTime(Duration, Vec<String>),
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
            returned.as_mut().map(crate::take_images);
        }
        Ending::Threw(failure) => {
            failure.message = redactor.clip(&failure.message, 1_500);
            failure.advice = failure.advice.as_deref().map(|advice| redactor.clip(advice, 400));
            // After a repair that failed too, the line is the first script's, and stands in `repair`.
            run.line = failure.line.filter(|_| run.repair.as_ref().is_none_or(|repair| repair.second_error.is_none()));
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
    (result, vec![EventBody::ScriptRun(run).into(), ended])
}

impl Ending {
    fn classes(&self) -> (Option<FailureClass>, Option<Stop>) {
        let (failure, stop) = match self {
            Self::Returned { .. } => return (None, None),
            Self::Threw(failure) => (failure.class, None),
            Self::Refused(class, _) => (*class, (*class == FailureClass::Crash).then_some(Stop::Crash)),
            Self::WorkTime(..) | Self::WallTime => (FailureClass::TimeLimit, Some(Stop::Time)),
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
