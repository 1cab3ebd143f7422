//! `run_script`: one script's life, from its first record to its last.
//!
//! `machine` decides everything that happens while the script runs, `pump` carries its frames, and `effects` does the
//! rest of its I/O. This file has what comes before and after: its turn, its worker, a repair, and its result.

mod account;
mod calls;
mod conclusion;
mod dry_run;
mod effects;
mod ending;
mod logs;
mod look_ahead;
mod machine;
mod preflight;
mod pump;
mod recording;
mod repair;
pub mod resume;
mod story;
mod workers;

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use sluicegate_journal::replay::{Attempt, Header, Request};
use sluicegate_journal::{Commit, Page, Record, Write, now};
use sluicegate_protocol::{Decision, FailureClass, Limits, Repair, RepairRequest, RunResult, RunScript, RunState};
use sluicegate_runtime::{RUNTIME_VERSION, Worker};

pub use self::conclusion::Conclusion;
use self::effects::{Effects, Held, not_started};
pub use self::ending::Ending;
use self::machine::{Bounds, Exit, Input, Machine, Mode};
use self::pump::{Arrival, RunMachine, Script, Work, pump};
use self::recording::Recording;
pub use self::repair::Repairer;
use self::resume::Resumed;
pub use self::story::Story;
pub use self::workers::{TRIALS_AT_ONCE, Workers};
use crate::admission::{Admission, Ticket};
use crate::call::{self, CallScope};
use crate::error::{Cause, Result};
use crate::for_model;
use crate::job_state::Pending;
use crate::signals::{SETTLING, Signals};
use crate::tasks::task;

/// All that a run is given.
pub struct Run {
    pub scope: CallScope,
    pub request: RunScript,
    pub time_zone: String,
    pub plans: bool,
    pub signals: Signals,
    pub workers: Arc<Workers>,
    /// Its conversation's.
    pub admission: Admission,
    pub repairer: Option<Repairer>,
}

/// A script that has its worker.
struct Launched {
    script: Script,
    bounds: Bounds,
    worker: Box<Worker>,
}

type Holding = Arc<Mutex<Held>>;

impl Run {
    pub async fn start(self, story: Story, tickets: [Ticket; 2]) -> Result<RunResult> {
        let (job, durable) = (self.scope.job.clone(), self.scope.durable);
        let mut writes = vec![
            Write::JobBegan { job: job.clone(), tool_use_id: self.request.tool_use_id.clone(), durable },
            self.scope.write(Record::RunUpdated(Box::new(story.whole()))),
        ];
        writes.extend(durable.then(|| Write::ReplayBegan(job, self.header(None))));
        let recorded = self.scope.context.log.commit(writes, Commit::DROP);
        let (recorded, launched) = tokio::join!(recorded, self.launch_first(tickets));
        recorded?;
        self.go_on(story, launched).await
    }

    /// For a run that was still queued when the last host left it.
    pub async fn start_again(self, story: Story) -> Result<RunResult> {
        let admitted = async {
            self.backend().await;
            [self.admission.readmit().await, self.workers.admission.readmit().await]
        };
        let launched = match self.unless_interrupted(admitted).await {
            Ok(tickets) => self.launch_first(tickets).await,
            Err(exit) => Err(exit),
        };
        self.go_on(story, launched).await
    }

    /// Its question, if it has one, is open again when this returns.
    pub fn resume(self, story: Story, resumed: Resumed) -> impl Future<Output = Result<RunResult>> {
        let Resumed { attempt, recording, alarm, in_flight, question } = resumed;
        let (script, bounds, mut work) =
            (self.script(attempt), asked_bounds(self.limits(), &self.request), Work::new());
        let mut machine = self.machine(bounds, story, recording);
        machine.leave_dormant(alarm);
        for call in &in_flight {
            machine.line.restore_call(call, call.call.step() <= machine.recording.last_step());
        }
        if matches!(&question, Some(Pending::Answered(reply)) if reply.answer.decision == Decision::AllowPlan) {
            machine.follow_plan(true);
        }
        if let Some(asked) = question.and_then(|question| machine.line.restore_question(question)) {
            work.calls.start(call::reopen(&self.scope, asked));
        }
        work.give(self.backend().map(|()| Input::Resume));
        async move {
            let held = Arc::new(Mutex::new(Held::Parked(None)));
            let exit = self.drive(&mut machine, script, bounds, work, &held).await;
            self.finish(machine.story, exit, held).await
        }
    }

    async fn go_on(self, mut story: Story, launched: Result<(Launched, Holding), Exit>) -> Result<RunResult> {
        let (launched, held) = match launched {
            Ok(launched) => launched,
            Err(exit) => return self.conclude(story, exit).await,
        };
        if self.request.dry_run {
            return Box::pin(self.dry_run(story, launched)).await;
        }
        let exit;
        (story, exit) = self.attempt(story, launched, &held).await;
        self.finish(story, exit, held).await
    }

    async fn finish(self, mut story: Story, mut exit: Exit, held: Holding) -> Result<RunResult> {
        if let (Exit::Ended(ending), Some(repairer)) = (&exit, &self.repairer)
            && story.run.repair.is_none()
            && repair::is_worth_trying(ending, &story.calls)
        {
            (story, exit) = Box::pin(self.repair(repairer, story, ending.clone(), &held)).await;
        }
        drop(held);
        self.conclude(story, exit).await
    }

    async fn launch_first(&self, mut tickets: [Ticket; 2]) -> Result<(Launched, Holding), Exit> {
        let launched = self.launch(self.request.script.clone(), 0, &mut tickets).await?;
        Ok((launched, Arc::new(Mutex::new(Held::Tickets(tickets)))))
    }

    /// Waits for its turn, and for a worker. `steps` is how many calls an earlier attempt made.
    async fn launch(&self, script: String, steps: u32, tickets: &mut [Ticket]) -> Result<Launched, Exit> {
        let launch = async {
            let (tools, bounds) = (&self.scope.context.tools, checked_bounds(self.limits(), &self.request, &script)?);
            tools.catalogue().prepare(&script).await;
            for ticket in tickets {
                ticket.wait_for_turn().await;
            }
            let (tools, time_zone) = (tools.toolbox().map_err(not_started)?.names.clone(), self.time_zone.clone());
            let (seed, runtime) = (seed().map_err(not_started)?, RUNTIME_VERSION.into());
            let script = self.script(Attempt { script, tools, time_zone, seed, steps, runtime, at: now() });
            Ok(Launched { worker: self.workers.take(&script).await.map_err(not_started)?, script, bounds })
        };
        self.unless_interrupted(launch).await?.map_err(Exit::Ended)
    }

    async fn attempt(
        &self,
        story: Story,
        Launched { script, bounds, worker }: Launched,
        held: &Holding,
    ) -> (Story, Exit) {
        let mut header = Some(self.header(Some(Attempt::clone(&script.attempt))));
        if let Some(header) = header.take_if(|_| self.scope.durable) {
            self.scope.context.log.append(vec![Write::ReplayBegan(self.scope.job.clone(), header)]);
        }
        let mut machine =
            self.machine(bounds, story, Recording::new(header, script.attempt.steps, self.limits().record_mb));
        let mut work = Work::new();
        work.others.start(task(async { Arrival::Worker(worker, Vec::new()) }));
        let exit = self.drive(&mut machine, script, bounds, work, held).await;
        (machine.story, exit)
    }

    async fn drive(
        &self,
        machine: &mut RunMachine,
        script: Script,
        bounds: Bounds,
        mut work: Work,
        held: &Holding,
    ) -> Exit {
        let Signals { stop, suspend, shutdown } = self.signals.clone();
        work.give(stop.cancelled_owned().map(|()| Input::End(Ending::Stopped)));
        work.give(shutdown.clone().cancelled_owned().map(|()| Input::Shutdown));
        if self.scope.durable {
            work.give(suspend.clone().cancelled_owned().map(|()| Input::Suspend));
            work.give(async move {
                suspend.cancelled().await;
                tokio::join!(tokio::time::sleep(SETTLING), shutdown.cancelled());
                Input::OutOfTime
            });
        }
        let effects = Arc::new(Effects {
            scope: Arc::new(self.scope.with_new_cancel()),
            script: script.clone(),
            bounds,
            workers: self.workers.clone(),
            admission: self.admission.clone(),
            held: held.clone(),
            draft: Mutex::default(),
        });
        let _cancels_what_is_left = effects.scope.cancel.clone().drop_guard();
        pump(machine, &script, work, |effect, work| effects.carry_out(effect, work)).await
    }

    /// Runs the backend's new text, with the same capabilities and what is left of the bounds.
    async fn repair(&self, repairer: &Repairer, mut story: Story, first: Ending, held: &Holding) -> (Story, Exit) {
        let context = &self.scope.context;
        let told =
            |story: &Story, ending| Conclusion::of(story, ending, &[], &context.redactor, &context.limits).result;
        let RunResult { text, run, .. } = told(&story, first.clone());
        let request = RepairRequest::new(
            context.conversation().clone(),
            run.run_id,
            run.title,
            run.script.unwrap_or_default(),
            text,
        );
        let script = match self.unless_interrupted(repair::ask(repairer, request)).await {
            Ok(Some(script)) => script,
            Ok(None) => return (story, Exit::Ended(first)),
            Err(exit) => return (story, exit),
        };
        let launched = match self.launch(script.clone(), story.calls.last_step(), &mut []).await {
            // The record is still the first attempt's.
            Err(Exit::Suspended) => return (story, Exit::Suspended),
            launched => launched,
        };
        story.repair(
            Repair::new(run.error.unwrap_or_default(), run.line, run.calls),
            &script,
            &context.redactor,
            &context.limits,
        );
        context.log.append(vec![self.scope.write(Record::RunUpdated(Box::new(story.whole())))]);
        let first_logs = std::mem::replace(&mut story.logs, logs::Logs::new(&context.limits));
        let (mut story, exit) = match launched {
            Ok(launched) => self.attempt(story, launched, held).await,
            Err(exit) => (story, exit),
        };
        let is_final = |ending: &Ending| matches!(ending, Ending::Returned { .. } | Ending::Stopped | Ending::Shutdown);
        match exit {
            // The model must hear of a no or a stop, or it would send the script again.
            Exit::Ended(second) if !is_final(&second) && !story.calls.heard_no() => {
                let second_error = told(&story, second).run.error;
                story.run.repair.iter_mut().for_each(|repair| repair.second_error.clone_from(&second_error));
                story.logs = first_logs;
                (story, Exit::Ended(first))
            }
            exit => (story, exit),
        }
    }

    async fn dry_run(self, mut story: Story, Launched { script, bounds, worker }: Launched) -> Result<RunResult> {
        let (context, began) = (&self.scope.context, std::time::Instant::now());
        let mut look = std::pin::pin!(look_ahead::look(&self.scope, &script, bounds, worker, Vec::new(), 0));
        let outlook = match self.unless_interrupted(&mut look).await {
            Ok(Some(outlook)) => outlook,
            Ok(None) => return self.conclude(story, Exit::Ended(Ending::WorkerCrashed)).await,
            Err(exit) => {
                self.scope.cancel.cancel();
                look.await;
                return self.conclude(story, exit).await;
            }
        };
        story.work.add(began.elapsed());
        let (plan, limits) = (outlook.draft.plan, &context.limits);
        story.note(&format!("Dry run: {}", plan.summary), &context.redactor);
        let ending = match outlook.ending {
            Ending::Returned { .. } => Ending::Returned { value: None, dropped_timers: 0 },
            Ending::WallTime => Ending::WorkTime(Duration::from_secs(limits.look_ahead_seconds), Vec::new()),
            other => other,
        };
        let mut conclusion = Conclusion::of(&story, ending, &[], &context.redactor, limits);
        let result = &mut conclusion.result;
        let failure =
            result.run.error.as_ref().map(|error| format!("\n\nThe plan is incomplete. {error}")).unwrap_or_default();
        result.text =
            dry_run::describe(&plan, limits.text_chars.saturating_sub(failure.len() + 500)) + failure.as_str();
        (result.run.result, result.plan) = (Some(result.text.clone()), Some(plan));
        Ok(self.close(conclusion).await)
    }

    async fn conclude(&self, story: Story, exit: Exit) -> Result<RunResult> {
        let context = &self.scope.context;
        let Exit::Ended(ending) = exit else { return Err(Cause::Parked.error()) };
        let rows_left = if matches!(ending, Ending::Returned { .. } | Ending::Stopped) {
            Vec::new()
        } else {
            self.rows_left(&story).await
        };
        Ok(self.close(Conclusion::of(&story, ending, &rows_left, &context.redactor, &context.limits)).await)
    }

    async fn close(&self, conclusion: Conclusion) -> RunResult {
        let (context, run) = (&self.scope.context, &conclusion.result.run);
        context.counters.calls.add(run.calls.into());
        match run.state {
            RunState::Done => context.counters.runs_done.add(1),
            RunState::Stopped => context.counters.runs_stopped.add(1),
            _ => context.counters.runs_failed.add(1),
        }
        // It has happened, so the model hears of it even if the journal has to try again.
        context.gate.end_run(&run.run_id, conclusion.writes()).await.ok();
        conclusion.result
    }

    /// The approved rows of its plan that never ran, each in a few words.
    async fn rows_left(&self, story: &Story) -> Vec<String> {
        let context = &self.scope.context;
        let Some((question, left)) = context.gate.rows_left_by(&story.run.run_id) else { return Vec::new() };
        let whole = Page { count: usize::MAX, bytes: usize::MAX };
        let rows =
            context.store.plan_rows(context.conversation(), &question, left[0] - 1, whole).await.map(|list| list.rows);
        let described = |row: sluicegate_protocol::PlanRow| match row.summary == row.tool {
            true => format!("{} {}", row.tool, context.redactor.redact(&row.input.to_string()).clip(100)),
            false => row.summary,
        };
        rows.into_iter().flatten().filter(|row| left.binary_search(&row.row).is_ok()).map(described).collect()
    }

    /// For the waits that come when there is no machine to tell.
    async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Result<T, Exit> {
        tokio::select! {
            biased;
            () = self.signals.stop.cancelled() => Err(Exit::Ended(Ending::Stopped)),
            () = self.signals.suspend.cancelled(), if self.scope.durable => Err(Exit::Suspended),
            () = self.signals.shutdown.cancelled() => Err(Exit::Ended(Ending::Shutdown)),
            done = work => Ok(done),
        }
    }

    /// Resolves when its conversation is next opened, with a backend's tools if the run had any.
    fn backend(&self) -> impl Future<Output = ()> + use<> {
        let (tools, needs_backend) = (self.scope.context.tools.clone(), self.scope.has_backend);
        let mut opened = tools.declarations();
        async move {
            let is_there = || needs_backend && tools.has_backend();
            while !is_there() && opened.changed().await.is_ok() && needs_backend {}
        }
    }

    fn machine(&self, bounds: Bounds, story: Story, recording: Recording) -> RunMachine {
        let mode = Mode::Real { durable: self.scope.durable, plans: self.plans };
        Machine::new(mode, bounds, story, recording, self.limits().clone(), self.scope.context.redactor.clone())
    }

    fn script(&self, attempt: Attempt) -> Script {
        Script { attempt: Arc::new(attempt), language: self.request.language, limits: self.limits().clone() }
    }

    fn header(&self, attempt: Option<Attempt>) -> Box<Header> {
        let (request, workspace) = (Request::Run(self.request.clone()), self.scope.folder().map(Into::into));
        Box::new(Header { request, workspace, has_backend: self.scope.has_backend, attempt })
    }

    fn limits(&self) -> &Arc<Limits> {
        &self.scope.context.limits
    }
}

fn seed() -> Result<[u32; 8], getrandom::Error> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)?;
    Ok(std::array::from_fn(|index| u32::from_le_bytes(bytes.as_chunks().0[index])))
}

fn asked_bounds(limits: &Limits, request: &RunScript) -> Bounds {
    let [work, wall] = [request.seconds.unwrap_or(limits.seconds), limits.wall_seconds].map(Duration::from_secs);
    Bounds { work, wall, calls: request.calls.unwrap_or(limits.calls) }
}

/// What the model asked for is its own to mend, so a request past a limit is a failed run, not an error.
fn checked_bounds(limits: &Limits, request: &RunScript, script: &str) -> Result<Bounds, Ending> {
    let refuse = |why| Err(Ending::Refused(FailureClass::InvalidInput, why));
    let (most_seconds, most_calls) = (limits.max_seconds.max(limits.seconds), limits.max_calls.max(limits.calls));
    let bounds = asked_bounds(limits, request);
    let (seconds, calls) = (bounds.work.as_secs(), bounds.calls);
    match script.chars().count() {
        chars if chars > limits.script_chars => refuse(for_model::script_too_long(chars, limits.script_chars)),
        _ if script.trim().is_empty() => refuse(for_model::EMPTY_SCRIPT.into()),
        _ if !(1..=most_seconds).contains(&seconds) => {
            refuse(for_model::out_of_range("seconds", seconds, most_seconds))
        }
        _ if !(1..=most_calls).contains(&calls) => {
            refuse(for_model::out_of_range("calls", calls.into(), most_calls.into()))
        }
        _ => Ok(bounds),
    }
}
