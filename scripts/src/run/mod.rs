//! `run_script`: one script's life, from its first record to its last.
//!
//! `machine` decides everything that happens while the script runs, `pump` carries its frames, and `effects` does the
//! rest of its I/O. This file has what comes before and after: its turn, its worker and its result.
//!
//! A parked run keeps its future for days, so the steps before and after the wait are boxed.

mod account;
mod bounds;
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
mod shapes;
mod story;
mod workers;

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use sluicegate_journal::replay::{Attempt, Header, RECORD_VERSION, Request};
use sluicegate_journal::{Commit, Record, Write, now};
use sluicegate_protocol::{Limits, RunResult, RunScript};
use sluicegate_runtime::Worker;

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
use crate::call::planning::Planning;
use crate::call::{self, CallScope};
use crate::error::{Cause, Result};
use crate::signals::{SETTLING, Signals};
use crate::tasks::task;

/// How long a script may run before anything keeps its bounds.
const HEAD_START: Duration = Duration::from_millis(10);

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
    pub async fn start(&mut self, story: Box<Story>, tickets: [Ticket; 2]) -> Result<RunResult> {
        self.scope.begin(&mut self.request.traceparent);
        let (job, durable) = (self.scope.job.clone(), self.scope.durable);
        let mut writes = vec![
            Write::JobBegan { job: job.clone(), tool_use_id: self.request.tool_use_id.clone(), durable },
            self.scope.write(Record::RunUpdated(Box::new(story.whole()))),
        ];
        writes.extend(durable.then(|| Write::ReplayBegan(job, self.header(None))));
        let mut recorded = self.scope.context.log.commit(writes, Commit::DROP);
        let mut launched = Box::pin(self.launch_first(tickets)).await;
        match &mut launched {
            // The script begins while its start is written. Nothing that it says is heard until then.
            Ok((Launched { script, worker, .. }, _)) => {
                worker.start(|| script.start(Vec::new(), false));
                worker.flush();
                if let Ok(recorded) = tokio::time::timeout(HEAD_START, &mut recorded).await {
                    recorded?;
                } else {
                    worker.freeze();
                    recorded.await?;
                }
            }
            Err(_) => recorded.await?,
        }
        self.go_on(story, launched).await
    }

    /// For a run that was still queued when the last host left it.
    pub async fn start_again(self, story: Box<Story>) -> Result<RunResult> {
        let admitted = async {
            self.backend().await;
            [self.admission.readmit().await, self.workers.admission.readmit().await]
        };
        let launched = match self.unless_interrupted(admitted).await {
            Ok(tickets) => Box::pin(self.launch_first(tickets)).await,
            Err(exit) => Err(exit),
        };
        self.go_on(story, launched).await
    }

    /// Its question, if it has one, is open again when this returns.
    pub fn resume(self, story: Box<Story>, resumed: Resumed) -> impl Future<Output = Result<RunResult>> {
        let Resumed { attempt, recording, alarm, in_flight, questions } = resumed;
        let (script, bounds, mut work) =
            (self.script(attempt), bounds::asked(self.limits(), &self.request), Work::new());
        let mut machine = self.machine(bounds, story, recording);
        machine.leave_dormant(alarm);
        for call in &in_flight {
            // After an earlier crash the script may have made another call at this step.
            let is_recorded = call.call.hash.is_some() && call.call.hash == machine.recording.hash_at(call.call.step());
            machine.line.restore_call(call, is_recorded);
        }
        for question in questions {
            if let Some(asked) = machine.line.restore_question(question) {
                work.calls.start(call::reopen(&self.scope, asked));
            }
        }
        work.give(self.backend().map(|()| Input::Resume));
        async move {
            let held = Arc::new(Mutex::new(Held::Parked(None)));
            let exit = self.drive(&mut machine, script, bounds, work, &held).await;
            self.finish(machine.story, exit, held).await
        }
    }

    async fn go_on(&self, mut story: Box<Story>, launched: Result<(Launched, Holding), Exit>) -> Result<RunResult> {
        let (launched, held) = match launched {
            Ok(launched) => launched,
            Err(exit) => return Box::pin(self.conclude(story, exit)).await,
        };
        if self.request.dry_run {
            return Box::pin(self.dry_run(story, launched)).await;
        }
        let exit;
        (story, exit) = self.attempt(story, launched, &held).await;
        self.finish(story, exit, held).await
    }

    async fn finish(&self, mut story: Box<Story>, mut exit: Exit, held: Holding) -> Result<RunResult> {
        if let (Exit::Ended(ending), Some(repairer)) = (&exit, &self.repairer)
            && story.run.repair.is_none()
            && repair::is_worth_trying(ending, &story.calls)
        {
            (story, exit) = Box::pin(self.repair(repairer, story, ending.clone(), &held)).await;
        }
        drop(held);
        Box::pin(self.conclude(story, exit)).await
    }

    async fn launch_first(&self, mut tickets: [Ticket; 2]) -> Result<(Launched, Holding), Exit> {
        let launched = self.launch(self.request.script.clone(), 0, &mut tickets).await?;
        Ok((launched, Arc::new(Mutex::new(Held::Tickets(tickets)))))
    }

    /// Waits for its turn, and for a worker. `steps` is how many calls an earlier attempt made.
    async fn launch(&self, script: String, steps: u32, tickets: &mut [Ticket]) -> Result<Launched, Exit> {
        let launch = async {
            let (tools, bounds) = (&self.scope.context.tools, bounds::checked(self.limits(), &self.request, &script)?);
            tools.catalogue().prepare(&script).await;
            for ticket in tickets {
                ticket.wait_for_turn().await;
            }
            let tools = self.scope.toolbox().map_err(not_started)?.names_for(&script, self.request.language);
            let time_zone = self.time_zone.clone();
            let seed = seed().map_err(not_started)?;
            let (worker, seed) = self.workers.take_first(self.request.language, seed).await.map_err(not_started)?;
            let script =
                self.script(Attempt { script, tools, time_zone, seed, steps, version: RECORD_VERSION, at: now() });
            Ok(Launched { worker, script, bounds })
        };
        self.unless_interrupted(launch).await?.map_err(Exit::Ended)
    }

    async fn attempt(
        &self,
        story: Box<Story>,
        Launched { script, bounds, worker }: Launched,
        held: &Holding,
    ) -> (Box<Story>, Exit) {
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
        let mut scope = self.scope.with_new_cancel();
        if let Some(run) = scope.run.as_mut().filter(|_| self.plans) {
            run.planning = Some(Arc::new(Planning::new(script.attempt.clone(), machine.recording.look_aheads() > 0)));
        }
        let effects = Arc::new(Effects {
            scope: Arc::new(scope),
            script: script.clone(),
            bounds,
            workers: self.workers.clone(),
            admission: self.admission.clone(),
            held: held.clone(),
            draft: Mutex::default(),
        });
        let _cancels_what_is_left = effects.scope.cancel.clone().drop_guard();
        let mut exit = pump(machine, &script, work, |effect, work| effects.carry_out(effect, work)).await;
        if let Exit::Ended(Ending::Threw(failure)) = &mut exit {
            preflight::suggest_tools(&self.scope, &script.attempt.script, failure);
        }
        exit
    }

    async fn conclude(&self, story: Box<Story>, exit: Exit) -> Result<RunResult> {
        let Exit::Ended(ending) = exit else { return Err(Cause::Parked.error()) };
        Ok(self.close(Conclusion::of(&story, ending, &self.scope.context)).await)
    }

    async fn close(&self, mut conclusion: Conclusion) -> RunResult {
        if !conclusion.cut.is_empty() {
            self.scope.values.keep_cut(std::mem::take(&mut conclusion.cut)).await.ok();
        }
        let (context, run) = (&self.scope.context, &conclusion.result.run);
        self.scope.observer.run_ended(run, conclusion.failure);
        // It has happened, so the model hears of it even if the journal has to try again.
        context.gate.end_run(&run.run_id, run.state, conclusion.writes(self.scope.fingerprint)).await.ok();
        conclusion.result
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

    fn machine(&self, bounds: Bounds, story: Box<Story>, recording: Recording) -> RunMachine {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn size_of_future<'a, F: Future>(_: fn(&'a mut Run, Box<Story>, [Ticket; 2]) -> F) -> usize {
        size_of::<F>()
    }

    /// If this fails, box whatever is awaited before or after `attempt`.
    #[test]
    fn a_waiting_run_is_small() {
        let bytes = size_of_future(Run::start);
        assert!(bytes <= 4608, "{bytes} bytes");
    }
}
