//! `run_script`: one script's life, from its first event to its last.

mod drive;
mod ending;
mod logs;
mod preflight;
mod repair;
mod slots;
mod story;

use std::sync::Arc;
use std::time::Duration;

use sluicegate_gate::Fact;
use sluicegate_protocol::frame::Start;
use sluicegate_protocol::{
    CallId, EventBody, FailureClass, Language, Limits, Repair, RepairRequest, RunId, RunResult, RunScript, build,
};
use sluicegate_runtime::Worker;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

pub use self::ending::{Ending, conclude};
pub use self::logs::Logs;
pub use self::repair::Repairer;
use self::story::Story;
use crate::admission::Ticket;
use crate::call::{Lane, Refs, RunInfo};
use crate::engine::Services;
use crate::error::Result;
use crate::for_model;
use crate::journal::{Commit, JobKind, Record};
use crate::live::Live;
use crate::tool::BoxFuture;

/// What a run may use.
#[derive(Clone, Copy)]
struct Bounds {
    work: Duration,
    calls: u32,
}

pub fn start(
    live: &Arc<Live>,
    request: RunScript,
    repairer: Option<Repairer>,
) -> Result<BoxFuture<'static, Result<RunResult>>> {
    live.join_or_start(&live.runs, JobKind::Run, request.tool_use_id.clone(), |id, stop| {
        let tickets = [live.admission.ticket()?, live.services.admission.ticket()?];
        let (live, span) = (live.clone(), tracing::debug_span!("run", id));
        Ok(async move { Run::new(&live, id.into(), request, stop).see_through(tickets, repairer).await }
            .instrument(span))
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

struct Run<'a> {
    live: &'a Live,
    request: RunScript,
    stop: CancellationToken,
    lane: Lane,
    story: Story<'a>,
    logs: Logs,
}

impl<'a> Run<'a> {
    fn new(live: &'a Live, id: RunId, request: RunScript, stop: CancellationToken) -> Self {
        let story = Story::new(live, &id, &request);
        let info = RunInfo { id, title: story.run.title.clone(), capabilities: request.capabilities.clone() };
        let Services { querier, scratch, limits, .. } = &*live.services;
        let refs = Some(Refs::new(querier.clone(), scratch.clone(), limits.clone()));
        let lane = Lane { refs, ..Lane::new(Some(info), stop.child_token(), Arc::default()) };
        Self { live, request, stop, lane, story, logs: Logs::new(&live.services.limits) }
    }

    async fn see_through(mut self, mut tickets: [Ticket; 2], repairer: Option<Repairer>) -> Result<RunResult> {
        let (live, id) = (self.live, self.story.run.run_id.clone());
        let began =
            Record::Began { id: id.to_string(), kind: JobKind::Run, tool_use_id: self.request.tool_use_id.clone() };
        let recorded = live.commit(vec![began, EventBody::ScriptRun(self.story.whole()).into()], Commit::INTENDED);
        let (recorded, launched) = tokio::join!(recorded, self.launch(&mut tickets));
        recorded?;
        let mut ending = self.attempt(launched, &mut tickets[1]).await;
        if let Some(repairer) = repairer.filter(|_| repair::is_worth_trying(&ending, &self.lane.ledger.lock())) {
            (self, ending) = self.repair(&repairer, ending, &mut tickets[1]).await;
        }
        drop(tickets);

        let (result, records) = self.conclude(ending);
        if let Some((_, count)) =
            live.services.stats.lock().runs_finished.iter_mut().find(|(state, _)| *state == result.run.state)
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

    /// Waits for its turn, and for a worker.
    async fn launch(&self, tickets: &mut [Ticket]) -> Result<(Bounds, Worker, Start), Ending> {
        let services = &self.live.services;
        let launch = async {
            let bounds = bounds(&services.limits, &self.request)?;
            services.catalogue.prepare(&self.request.script).await;
            for ticket in tickets {
                ticket.wait_for_turn().await;
            }
            let unavailable = |why: String| Ending::Refused(FailureClass::Crash, for_model::not_started(&why));
            let start = Start {
                script: self.request.script.clone(),
                language: self.request.language,
                tools: self.live.toolbox().map_err(|why| unavailable(why.to_string()))?.names.clone(),
                time_zone: self.live.setup().time_zone.clone(),
                steps: self.lane.ledger.lock().calls(),
                limits: services.limits.clone(),
                // The first 32 bits of a UUID are all random.
                seed: std::array::from_fn(|_| uuid::Uuid::new_v4().as_fields().0),
                clock: Vec::new(),
                then: None,
            };
            let worker = match start.language {
                Some(Language::Py) => services.pool.take_python(&services.python, start.seed).await,
                _ => services.pool.take().await.map(|(worker, _)| worker),
            };
            let worker = worker.map_err(|why| unavailable(why.to_string()))?;
            Ok((bounds, worker, start))
        };
        self.stop.run_until_cancelled(launch).await.unwrap_or(Err(Ending::Stopped))
    }

    async fn attempt(&mut self, launched: Result<(Bounds, Worker, Start), Ending>, host_turn: &mut Ticket) -> Ending {
        match launched {
            Err(ending) => ending,
            Ok((bounds, mut worker, start)) => {
                worker.start(start);
                drive::drive(self.live, &self.lane, worker, bounds, host_turn, &mut self.story, &mut self.logs).await
            }
        }
    }

    /// Runs the backend's new text, with the same capabilities and what is left of the bounds.
    async fn repair(mut self, repairer: &Repairer, first: Ending, host_turn: &mut Ticket) -> (Self, Ending) {
        let (RunResult { text, run, .. }, _) = self.conclude(first.clone());
        let request = build!(RepairRequest {
            conversation_id: self.live.feed.id.clone(),
            run_id: run.run_id,
            title: run.title,
            script: run.script.unwrap_or_default(),
            error: text,
        });
        self.request.script = match self.stop.run_until_cancelled(repair::ask(repairer, request)).await {
            Some(Some(script)) => script,
            Some(None) => return (self, first),
            None => return (self, Ending::Stopped),
        };
        let failed = build!(Repair { error: run.error.unwrap_or_default(), line: run.line, calls: run.calls });
        self.story.repair(failed, &self.request.script, &self.lane.ledger.lock());
        self.lane = self.lane.again(self.stop.child_token());
        let first_logs = std::mem::replace(&mut self.logs, Logs::new(&self.live.services.limits));

        let launched = self.launch(&mut []).await;
        let second = self.attempt(launched, host_turn).await;
        // The model must hear of a no or a stop, or it would send the script again.
        if matches!(second, Ending::Returned { .. } | Ending::Stopped) || self.lane.ledger.lock().heard_no {
            return (self, second);
        }
        let second_error = self.conclude(second).0.run.error;
        if let Some(repair) = &mut self.story.run.repair {
            repair.second_error = second_error;
        }
        self.logs = first_logs;
        (self, first)
    }

    fn conclude(&self, ending: Ending) -> (RunResult, Vec<Record>) {
        let Services { redactor, limits, .. } = &*self.live.services;
        let mut run = self.story.whole();
        run.duration_ms = Some(self.lane.clock.lock().spent().as_millis() as u64);
        let cancelled = self.lane.queue.lock().iter().len();
        conclude(redactor, limits, run, ending, &self.lane.ledger.lock(), &self.logs, cancelled)
    }
}

/// What the model asked for is its own to mend, so a request past a limit is a failed run, not an error.
fn bounds(limits: &Limits, request: &RunScript) -> Result<Bounds, Ending> {
    let refuse = |why| Err(Ending::Refused(FailureClass::InvalidInput, why));
    let (most_seconds, most_calls) = (limits.max_seconds.max(limits.seconds), limits.max_calls.max(limits.calls));
    let (seconds, calls) = (request.seconds.unwrap_or(limits.seconds), request.calls.unwrap_or(limits.calls));
    match request.script.chars().count() {
        chars if chars > limits.script_chars => refuse(for_model::script_too_long(chars, limits.script_chars)),
        _ if request.script.trim().is_empty() => refuse(for_model::EMPTY_SCRIPT.into()),
        _ if !(1..=most_seconds).contains(&seconds) => {
            refuse(for_model::out_of_range("seconds", seconds, most_seconds))
        }
        _ if !(1..=most_calls).contains(&calls) => {
            refuse(for_model::out_of_range("calls", calls.into(), most_calls.into()))
        }
        _ => Ok(Bounds { work: Duration::from_secs(seconds), calls }),
    }
}
