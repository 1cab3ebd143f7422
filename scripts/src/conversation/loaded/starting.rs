//! Starting a conversation's runs and direct calls, or taking them up from an earlier host.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures_util::FutureExt;
use serde::de::DeserializeOwned;
use sluicegate_journal::replay::{Header, Request};
use sluicegate_journal::{Commit, Job, JobId, JobKey, JournalError, Write, now};
use sluicegate_protocol::{CallResult, CallTool, RunId, RunResult, RunScript, json};
use sluicegate_workspace::Workspace;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::LoadedConversation;
use crate::call::{CallScope, RunInfo, direct};
use crate::conversation::jobs::{Found, Jobs, Outcome};
use crate::conversation::recovery::{self, Left};
use crate::error::{Cause, Error, Result};
use crate::fingerprint::Fingerprint;
use crate::ids::new_id;
use crate::job_state::JobState;
use crate::refs::Refs;
use crate::run::{Ending, Repairer, Run, Story};
use crate::signals::Signals;
use crate::telemetry::{Observer, traceparent};

const RETRY: Duration = Duration::from_secs(1);

/// What a job keeps of the settings that it began under.
struct Beginning {
    workspace: Option<Arc<Workspace>>,
    durable: bool,
    has_backend: bool,
    fingerprint: Fingerprint,
}

impl LoadedConversation {
    pub fn start_run(
        self: &Arc<Self>,
        mut request: RunScript,
        repairer: Option<Repairer>,
    ) -> Result<Outcome<RunResult>> {
        request.traceparent = traceparent::of_caller(request.traceparent.as_deref());
        let is_fenced_as_python = request.script.trim_start().starts_with("```py");
        request.language = request.language.or(is_fenced_as_python.then_some(sluicegate_protocol::Language::Py));
        let (id, tool_use_id) = (new_id::<RunId>("run"), checked(request.tool_use_id.clone())?);
        let key = |tool_use_id| JobKey::RunFor { conversation: self.context.conversation().clone(), tool_use_id };
        let (key, this) = (tool_use_id.clone().map(key), self.clone());
        // A dry run changes nothing, so it is simply asked for again.
        let fingerprint = self.fingerprint_of(&request);
        let beginning = Beginning { durable: self.is_durable() && !request.dry_run, ..self.beginning(fingerprint) };
        Ok(self.spawn(
            |it| &it.runs,
            JobId::Run(id.clone()),
            (tool_use_id, fingerprint),
            beginning.durable,
            |stop| {
                let admitted = self
                    .accepts_work()
                    .and_then(|()| self.accepts_scripts())
                    .and_then(|()| Ok([self.admission.ticket()?, self.host.workers.admission.ticket()?]));
                let settings = self.setup.lock().kept_by_a_run();
                let story = Story::new(id, &request, settings, now(), &self.context.redactor, &self.context.limits);
                let mut run = self.run(&story, request, beginning, stop, repairer);
                async move {
                    match this.stored_result(key, fingerprint).await? {
                        Some(result) => Ok(result),
                        None => run.start(story, admitted?).await,
                    }
                }
            },
        ))
    }

    pub fn start_call(self: &Arc<Self>, mut request: CallTool) -> Result<Outcome<CallResult>> {
        request.traceparent = traceparent::of_caller(request.traceparent.as_deref());
        let (job, tool_use_id) = (JobId::Call(new_id("call")), checked(request.tool_use_id.clone())?);
        let key = |tool_use_id| JobKey::CallFor { conversation: self.context.conversation().clone(), tool_use_id };
        let (key, this) = (tool_use_id.clone().map(key), self.clone());
        let fingerprint = Fingerprint::of_call(&request);
        let beginning = self.beginning(fingerprint);
        Ok(self.spawn(
            |it| &it.calls,
            job.clone(),
            (tool_use_id.clone(), fingerprint),
            beginning.durable,
            |stop| {
                // Its place is taken now, so that calls are judged in the order in which they came.
                let (admitted, place, signals) = (self.accepts_work(), self.direct_queue.join(), self.signals(stop));
                let mut scope = self.scope(job.clone(), None, tool_use_id.clone(), beginning);
                async move {
                    if let Some(result) = this.stored_result(key, fingerprint).await? {
                        return Ok(result);
                    }
                    admitted?;
                    scope.begin(&mut request.traceparent);
                    let mut writes = vec![Write::JobBegan { job: job.clone(), tool_use_id, durable: scope.durable }];
                    writes.extend(scope.durable.then(|| {
                        let (request, workspace) = (Request::Call(request.clone()), scope.folder().map(Into::into));
                        Write::ReplayBegan(
                            job,
                            Box::new(Header { request, workspace, has_backend: scope.has_backend, attempt: None }),
                        )
                    }));
                    this.context.log.commit(writes, Commit::DROP).await?;
                    direct::see_through(scope, request, place, signals, JobState::default()).await
                }
            },
        ))
    }

    pub(super) fn take_up(self: &Arc<Self>, job: Job, header: Header, left: Left) {
        let workspace =
            header.workspace.map(|root| Workspace::at(root, self.context.store.clone(), self.host.image_bytes));
        let fingerprint = match &left {
            Left::Call(request, _) => Fingerprint::of_call(request),
            Left::Run(request, ..) => self.fingerprint_of(request),
        };
        let beginning = Beginning { workspace, durable: true, has_backend: header.has_backend, fingerprint };
        let Job { id, tool_use_id, .. } = job;
        match left {
            Left::Call(mut request, state) => drop(self.spawn(
                |it| &it.calls,
                id.clone(),
                (tool_use_id.clone(), fingerprint),
                true,
                |stop| {
                    let mut scope = self.scope(id, None, tool_use_id, beginning);
                    scope.begin(&mut request.traceparent).resumed(None);
                    direct::see_through(scope, request, self.direct_queue.join(), self.signals(stop), *state)
                },
            )),
            Left::Run(request, story, resumed) => drop(self.spawn(
                |it| &it.runs,
                id,
                (tool_use_id, fingerprint),
                true,
                |stop| {
                    let mut run = self.run(&story, request, beginning, stop, None);
                    run.scope.begin(&mut run.request.traceparent).resumed(Some(story.run.started_at));
                    match resumed {
                        Some(resumed) => run.resume(story, *resumed).boxed(),
                        None => run.start_again(story).boxed(),
                    }
                },
            )),
        }
    }

    fn accepts_work(&self) -> Result<()> {
        self.host.accepts_work().map_err(|error| if self.is_durable() { Cause::Parked.error() } else { error })?;
        if self.is_leaving() { Err(Cause::Moved.error()) } else { Ok(()) }
    }

    fn accepts_scripts(&self) -> Result<()> {
        let why =
            "This conversation's profile has no run_script. Call its tools directly, or open it with another profile.";
        if self.context.tools.has_scripts() { Ok(()) } else { Err(Error::invalid(why)) }
    }

    /// Joins the job that `tool_use_id` names, or runs the one that `begin` makes to its end.
    fn spawn<T, F>(
        self: &Arc<Self>,
        jobs: fn(&Self) -> &Jobs<T>,
        id: JobId,
        (tool_use_id, fingerprint): (Option<String>, Fingerprint),
        durable: bool,
        begin: impl FnOnce(CancellationToken) -> F,
    ) -> Outcome<T>
    where
        T: Clone + Send + Sync + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let (this, span) = (self.clone(), tracing::debug_span!("job", id = id.as_str()));
        let found = jobs(self).join_or_add(id.clone(), tool_use_id, fingerprint, |stop| {
            self.moving.lock().fixed_jobs += usize::from(!durable);
            let work = AssertUnwindSafe(Box::pin(begin(stop))).catch_unwind();
            let job = async move {
                let mut outcome = work.await;
                if durable && matches!(outcome, Ok(Ok(_))) && !Box::pin(this.end_is_recorded()).await {
                    outcome = Ok(Err(Cause::Parked.error()));
                }
                this.has_parked_jobs.fetch_or(matches!(&outcome, Ok(Err(error)) if error.is_parked()), SeqCst);
                this.context.questions.forget(&id);
                if outcome.is_err() {
                    Box::pin(recovery::close_after_panic(&this.context, id.clone(), Ending::HostCrashed)).await;
                }
                jobs(&this).remove(&id);
                this.moving.lock().fixed_jobs -= usize::from(!durable);
                let outcome = outcome.unwrap_or_else(|_| Err(Cause::Panicked.error()));
                outcome.map_err(|error| if error.is_parked() { this.parked() } else { error })
            };
            self.host.spawn(job.instrument(span))
        });
        match found {
            Found::Started(outcome) => outcome,
            Found::Joined(outcome) => {
                self.context.tools.announce();
                outcome
            }
        }
    }

    /// Waits until a durable job's end is recorded. If it never is, a later host goes on with the job, and so the
    /// caller must not be told that it ended.
    async fn end_is_recorded(&self) -> bool {
        loop {
            match self.context.log.flush().await {
                Err(JournalError::Away(_) | JournalError::Backend(_)) if !self.shutdown.is_cancelled() => {}
                Err(JournalError::Away(_) | JournalError::Backend(_) | JournalError::Lost(_)) => return false,
                _ => return true,
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    /// The result of the job that a `toolUseId` has already named, if there is one.
    async fn stored_result<T: DeserializeOwned>(&self, key: Option<JobKey>, given: Fingerprint) -> Result<Option<T>> {
        let Some(key) = key else { return Ok(None) };
        let Some(job) = self.context.store.job(key).await? else { return Ok(None) };
        let stored = self.context.store.result(&job.id).await?;
        given.check(stored.as_deref().map(Fingerprint::stored_in).unwrap_or_default())?;
        match stored.and_then(|result| json::parse(&result, json::MAX_DEPTH + 8).ok()) {
            Some(result) => Ok(Some(result)),
            None if job.durable && job.last_seq.is_none() && self.suspend.is_cancelled() => Err(Cause::Parked.error()),
            None if self.context.log.tenure.has_ended() => Err(Cause::Moved.error()),
            None => Err(Cause::ResultMissing.error()),
        }
    }

    fn run(
        &self,
        story: &Story,
        request: RunScript,
        beginning: Beginning,
        stop: CancellationToken,
        repairer: Option<Repairer>,
    ) -> Run {
        let (id, workers, setup) = (story.run.run_id.clone(), self.host.workers.clone(), self.setup.lock().clone());
        let refs = Arc::new(Refs::new(workers.querier.for_run(), workers.scratch.clone(), self.context.limits.clone()));
        let info = RunInfo {
            id: id.clone(),
            title: story.run.title.clone(),
            capabilities: request.capabilities.clone(),
            withheld: request.withheld.clone(),
            settings: story.run.settings.clone(),
            refs,
            seconds: request.seconds,
            is_dry_run: request.dry_run,
            planning: None,
        };
        Run {
            scope: self.scope(JobId::Run(id), Some(info), request.tool_use_id.clone(), beginning),
            request,
            time_zone: setup.time_zone.clone(),
            plans: setup.plans,
            signals: self.signals(stop),
            workers,
            admission: self.admission.clone(),
            repairer: repairer.or_else(|| self.host.repairer.clone()),
        }
    }

    fn scope(&self, job: JobId, run: Option<RunInfo>, tool_use_id: Option<String>, beginning: Beginning) -> CallScope {
        let (Beginning { workspace, durable, has_backend, fingerprint }, cancel) =
            (beginning, CancellationToken::new());
        CallScope {
            context: self.context.clone(),
            values: self.values.clone(),
            job,
            run,
            tool_use_id,
            workspace,
            durable,
            has_backend,
            fingerprint,
            cancel,
            observer: Arc::new(Observer::new(self.host.metrics.clone())),
        }
    }

    /// A client may join a run with the script that its events show, which a repair replaces.
    fn fingerprint_of(&self, request: &RunScript) -> Fingerprint {
        if request.tool_use_id.is_none() || request.repair || self.host.repairer.is_some() {
            return Fingerprint::default();
        }
        let shown = self.context.redactor.redact(&request.script).clip(self.context.limits.script_chars);
        Fingerprint::of(&(shown, request.dry_run))
    }

    fn beginning(&self, fingerprint: Fingerprint) -> Beginning {
        let (setup, has_backend) = (self.setup.lock(), self.context.tools.needs_backend());
        Beginning { workspace: setup.workspace.clone(), durable: setup.durable, has_backend, fingerprint }
    }

    fn signals(&self, stop: CancellationToken) -> Signals {
        Signals { stop, suspend: self.suspend.clone(), shutdown: self.shutdown.clone() }
    }
}

fn checked(tool_use_id: Option<String>) -> Result<Option<String>> {
    match tool_use_id {
        // Some providers put a signature of a thousand characters in it. PostgreSQL can index 2,700 bytes.
        Some(id) if id.is_empty() || id.len() > 2000 => Err(Error::invalid("A toolUseId has 1 to 2000 bytes.")),
        id => Ok(id),
    }
}
