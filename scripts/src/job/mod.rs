//! A job, which is a run or a direct call, while it has a task: from its start or a wake, to its end or its next wait.
//!
//! Its conversation's owner decides when that is. Nothing comes out of here before it is stored.

mod recovery;
mod request;

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use sluicegate_journal::replay::{Header, Request};
use sluicegate_journal::{Durability, JobId, JobKey, Store, Wait, Write, now};
use sluicegate_protocol::{CallResult, CallTool, RunId, RunResult, RunScript, RunSettings, json};
use sluicegate_workspace::Workspace;
use tokio_util::sync::CancellationToken;

use self::recovery::Prior;
pub use self::recovery::{Recovered, recover};
pub use self::request::JobRequest;
use crate::admission::Admission;
use crate::call::direct::{Turn, run_direct_call};
use crate::call::{CallContext, CallScope, PriorCalls, RunInfo};
use crate::error::{Cause, Error, Result};
use crate::refs::Refs;
use crate::run::{Ending, Repairer, Run, Story, Workers};
use crate::signals::{Detachment, Signals};
use crate::telemetry::{Observer, SharedMetrics};
use crate::values::Values;

/// Where a job's task left it.
#[derive(Clone, Debug)]
pub enum Progress {
    Done(JobResult),
    Waiting(Wait),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum JobResult {
    Run(Box<RunResult>),
    Call(CallResult),
}

/// All that a job's task is given.
pub struct JobTask {
    pub id: JobId,
    pub tool_use_id: Option<String>,
    pub durable: bool,
    pub signals: Signals,
    pub detachment: Arc<Detachment>,
    /// Set once the run of its deferred rows is stored.
    pub deferred_to: Arc<OnceLock<RunId>>,
    /// For a direct call.
    pub turn: Turn,
    pub repairer: Option<Repairer>,
    pub context: Arc<CallContext>,
    pub values: Arc<Values>,
    /// The conversation's limit on concurrent runs.
    pub admission: Admission,
    pub workers: Arc<Workers>,
    pub metrics: SharedMetrics,
    pub settings: JobSettings,
}

/// The conversation's settings as they are when the task starts. A job that wakes has its own folder and backend.
#[derive(Clone)]
pub struct JobSettings {
    pub workspace: Option<Arc<Workspace>>,
    /// The largest file whose content Undo keeps.
    pub image_bytes: u64,
    pub has_backend: bool,
    pub plans: bool,
    pub time_zone: String,
    pub kept_by_a_run: Option<Box<RunSettings>>,
    /// For a deferred run: the group of each of its calls.
    pub groups: Arc<[u32]>,
}

impl JobTask {
    /// Starts a job, unless the request repeats one that ended in this `turn`. `accepted` says whether new work may start.
    pub fn start(self, request: JobRequest, turn: u64, accepted: Result<()>) -> impl Future<Output = Result<Progress>> {
        // A run takes its places in the queues now, so that runs start in the order in which they came.
        let tickets = accepted.and_then(|()| match request.work {
            Request::Run(_) => Ok(Some([
                self.admission.ticket(Default::default())?,
                self.workers.admission.ticket(self.context.gate.owner())?,
            ])),
            Request::Call(_) => Ok(None),
        });
        async move {
            if let Some(result) = request.earlier_result(&self.context, turn).await? {
                return Ok(Progress::Done(result));
            }
            let tickets = tickets?;
            let context = &self.context;
            context.gate.note_descriptions(context.tools.catalogue().untrusted_servers()).await?;
            let began = Write::JobBegan {
                job: self.id.clone(),
                tool_use_id: self.tool_use_id.clone(),
                fingerprint: request.fingerprint,
                durable: self.durable,
            };
            let work = async {
                match (request.work, tickets) {
                    (Request::Run(request), Some(tickets)) => {
                        let id = RunId::from(self.id.as_str());
                        let kept = self.settings.kept_by_a_run.clone();
                        let story = Story::new(id, &request, kept, now(), &context.redactor, &context.limits);
                        self.run(&story, request, &self.settings, false).start(began, story, tickets).await
                    }
                    (Request::Call(call), _) => self.start_call(began, call).await,
                    (Request::Run(_), None) => unreachable!("a run has tickets"),
                }
            };
            self.finish(work.boxed()).await
        }
    }

    /// Goes on with a job from what is stored of it. `wait` is what it was waiting for.
    pub async fn wake(self, wait: Wait) -> Result<Progress> {
        let woken = self.finish(self.go_on(wait).boxed()).await;
        match woken {
            Err(error) if error.may_pass() => {
                tracing::warn!(job = self.id.as_str(), "a waiting job could not be woken, and is tried again: {error}");
                Ok(Progress::Waiting(Wait::to_retry()))
            }
            woken => woken,
        }
    }

    async fn start_call(&self, began: Write, mut call: CallTool) -> Result<Progress> {
        let mut scope = self.scope(None, &self.settings, false);
        scope.begin(&mut call.traceparent);
        let header = Write::ReplayBegan(self.id.clone(), scope.header(Request::Call(call.clone()), None));
        self.context.log.try_commit(vec![began, header], Durability::ProcessDeath).await?;
        run_direct_call(scope, call, self.turn.clone(), self.signals.clone(), PriorCalls::default()).await
    }

    async fn go_on(&self, wait: Wait) -> Result<Progress> {
        // This also stores the answer that woke it, which it is about to read.
        self.context.log.commit(vec![Write::JobWaits(self.id.clone(), None)]).await?;
        let job = self.context.store.job(JobKey::Id(self.id.clone())).await?;
        let job = job.ok_or_else(|| Error::not_found("job", self.id.as_str()))?;
        let (header, prior) = match recovery::read(&self.context, &job).await? {
            Ok(restored) => restored,
            Err((state, ending)) => {
                return recovery::close(&self.context, &job, *state, ending).await.map(Progress::Done);
            }
        };
        let Header { workspace, has_backend, groups, .. } = header;
        let at = |root| Workspace::at(root, self.context.store.clone(), self.settings.image_bytes);
        let settings =
            JobSettings { workspace: workspace.map(at), has_backend, groups: groups.into(), ..self.settings.clone() };
        match prior {
            Prior::Call(mut call, mut calls) => {
                calls.backend_until = wait.backend_until();
                let mut scope = self.scope(None, &settings, true);
                scope.begin(&mut call.traceparent).resumed(None, &calls.answers);
                run_direct_call(scope, call, self.turn.clone(), self.signals.clone(), calls).await
            }
            Prior::Run(request, story, mut attempt) => {
                attempt.iter_mut().for_each(|attempt| attempt.calls.backend_until = wait.backend_until());
                self.run(&story, request, &settings, true).resume(story, attempt).await
            }
        }
    }

    /// Stores that the job waits, if it does. A job that panics is closed.
    async fn finish(&self, work: crate::BoxFuture<'_, Result<Progress>>) -> Result<Progress> {
        let Ok(progress) = AssertUnwindSafe(work).catch_unwind().await else {
            self.context.questions.forget_job(&self.id);
            recovery::close_unread(&self.context, self.id.clone(), Ending::HostCrashed).await?;
            return Err(Cause::Panicked.error());
        };
        let Ok(Progress::Waiting(wait)) = progress else { return progress };
        let wait = self.context.questions.leave_open(&self.id).unwrap_or(wait);
        self.context.log.commit(vec![Write::JobWaits(self.id.clone(), Some(wait))]).await?;
        Ok(Progress::Waiting(wait))
    }

    fn run(&self, story: &Story, request: RunScript, settings: &JobSettings, has_waited: bool) -> Run {
        let refs = Refs::new(self.workers.querier.for_run(), self.workers.scratch.clone(), self.context.limits.clone());
        let info = RunInfo {
            id: story.run.run_id.clone(),
            title: story.run.title.clone(),
            capabilities: request.capabilities.clone(),
            withheld: request.withheld.clone(),
            settings: story.run.settings.clone(),
            refs: Arc::new(refs),
            seconds: request.seconds,
            is_dry_run: request.dry_run,
            deferred_from: story.run.deferred_from.clone(),
            groups: settings.groups.clone(),
            planning: None,
        };
        let is_deferred = info.deferred_from.is_some();
        Run {
            scope: self.scope(Some(info), settings, has_waited),
            request,
            limits: self.context.run_limits(),
            time_zone: settings.time_zone.clone(),
            plans: settings.plans || is_deferred,
            signals: self.signals.clone(),
            workers: self.workers.clone(),
            admission: self.admission.clone(),
            repairer: self.repairer.clone().filter(|_| !is_deferred),
            deferred_to: self.deferred_to.clone(),
        }
    }

    pub fn scope(&self, run: Option<RunInfo>, settings: &JobSettings, has_waited: bool) -> CallScope {
        CallScope {
            context: self.context.clone(),
            values: self.values.clone(),
            job: self.id.clone(),
            run,
            tool_use_id: self.tool_use_id.clone(),
            keeps_result: has_waited || self.tool_use_id.is_some(),
            workspace: settings.workspace.clone(),
            durable: self.durable,
            has_backend: settings.has_backend,
            detachment: self.detachment.clone(),
            start_order: Arc::default(),
            cancel: CancellationToken::new(),
            observer: Arc::new(Observer::new(self.metrics.clone())),
        }
    }
}

impl JobResult {
    pub fn into_run(self) -> RunResult {
        if let Self::Run(result) = self { *result } else { unreachable!("a run is joined only by a run") }
    }

    pub fn into_call(self) -> CallResult {
        if let Self::Call(result) = self { result } else { unreachable!("a call is joined only by a call") }
    }

    /// That of a job which is over.
    pub async fn stored(store: &Store, job: &JobId) -> Result<Self> {
        let text = store.result(job).await?.unwrap_or_default();
        let result = match job {
            JobId::Run(_) => json::parse(&text, json::MAX_DEPTH + 8).map(Self::Run),
            JobId::Call(_) => json::parse(&text, json::MAX_DEPTH + 8).map(Self::Call),
        };
        result.map_err(|_| Cause::ResultMissing.error())
    }
}
