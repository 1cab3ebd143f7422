//! What only a conversation's owner can do. It is the same whether this host asks for it, or another.
//!
//! A command begins in the owner's task, in its turn. What it then waits for holds up no other.

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all, ready};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sluicegate_journal::replay::Request;
use sluicegate_journal::{JobId, JobKey, Write};
use sluicegate_protocol as wire;
use sluicegate_protocol::{PermissionId, RunId, Waiting};
use tokio::sync::oneshot;

use super::life_cycle::Job;
use super::owner::Loaded;
use super::undo::{Undoing, undo};
use super::{Conversation, Update, advice, detaching};
use crate::call::edits::checked_answer;
use crate::error::{Cause, Error, Result};
use crate::job::{JobRequest, JobResult, Progress};
use crate::job_state::JobState;
use crate::questions::{Unanswered, accept};
use crate::run::Repairer;
use crate::toolbox::{Backend, Offer, ServerValues};

/// The rest of a command that has begun.
pub type Work<T> = BoxFuture<'static, Result<T>>;

pub trait Command: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {
    type Reply: Serialize + DeserializeOwned + Send + 'static;
    const KIND: Kind = Kind::Ordinary;

    fn begin(self, loaded: &mut Loaded) -> Result<Work<Self::Reply>>;

    /// Its work if it needs no conversation in memory, when there is none.
    fn unloaded(&self, _: &Conversation) -> Option<Work<Self::Reply>> {
        None
    }

    /// Whether it does no harm twice.
    fn can_repeat(&self) -> bool {
        true
    }

    /// Whether to ask another host for the conversation before forwarding this there, and whether to force that.
    fn fetches(&self, _has_backend: bool) -> Option<bool> {
        None
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Ordinary,
    /// It bears on calls in flight, so it is served even while the conversation is leaving.
    Urgent,
    /// Its reply has no deadline.
    Long,
    /// The host's own, which doesn't count as a use of the conversation.
    Housekeeping,
}

/// `conversation.open`. Tools stay with the host that their backend is connected to.
#[derive(Clone, Serialize, Deserialize)]
pub struct Open {
    /// With no tools, or an empty list of them, and with no value of a server's variable.
    pub settings: Box<wire::Open>,
    #[serde(skip)]
    pub local: Option<(Update, Backend)>,
}

impl Command for Open {
    /// If it was forwarded: what the sender has to offer its own tools with.
    type Reply = Option<Offer>;

    fn begin(mut self, loaded: &mut Loaded) -> Result<Work<Self::Reply>> {
        loaded.has_its_folders()?;
        let (conversation, context) = (loaded.conversation.clone(), loaded.context.clone());
        let is_forwarded = self.local.is_none();
        let (mut update, backend) = match self.local {
            Some(local) => local,
            None => {
                let backend = Backend { tools: self.settings.tools.take().map(|_| Vec::new()), ..Backend::default() };
                (Update::checked(*self.settings, conversation.host())?, backend)
            }
        };
        // Nothing changes unless all of it is valid.
        let grants = update.open.grants.take();
        let values = update.values.take();
        let setup = loaded.setup.updated(&conversation.host().defaults, update)?;
        let tools = context.tools.prepare(setup.offer.clone(), backend, values)?;
        context.tools.check_names(&tools, grants.as_deref().unwrap_or_default())?;
        let changed = (setup.given != loaded.setup.given).then(|| Write::Setup(Box::new(setup.given.clone())));
        let committed = context.gate.reconfigure(setup.policy.clone(), grants.as_deref(), changed);
        context.tools.declare(tools);
        let user = setup.advisee();
        loaded.setup = setup;
        loaded.was_opened = true;
        later(async move {
            let catalogue = context.tools.catalogue();
            context.gate.note_descriptions(catalogue.untrusted_servers()).await?;
            catalogue.prepare("").await;
            committed.await?;
            conversation.read_advice(user).await?;
            Ok(is_forwarded.then(|| context.tools.offer()))
        })
    }

    fn fetches(&self, _: bool) -> Option<bool> {
        let has_tools = self.local.iter().flat_map(|(_, backend)| &backend.tools).any(|tools| !tools.is_empty());
        let has_values = self.local.iter().flat_map(|(update, _)| &update.values).any(ServerValues::has_any);
        (has_tools || has_values || self.settings.inspect == Some(true) || self.settings.model == Some(true))
            .then_some(true)
    }
}

/// What `conversation.open` answers with.
#[derive(Clone, Serialize, Deserialize)]
pub struct Describe;

impl Command for Describe {
    type Reply = wire::Opened;

    fn begin(self, loaded: &mut Loaded) -> Result<Work<Self::Reply>> {
        let (conversation, context, durable) =
            (loaded.conversation.clone(), loaded.context.clone(), loaded.setup.durable);
        let ids: Vec<_> =
            loaded.jobs.iter().map(|job| job.id.clone()).filter(|id| matches!(id, JobId::Run(_))).collect();
        let questions = context.questions.list();
        let tools = conversation.definitions()?;
        later(async move {
            if !ids.is_empty() {
                context.log.flush().await?;
            }
            let mut runs = Vec::new();
            for id in ids {
                let Some(job) = conversation.job(JobKey::Id(id)).await?.filter(|job| job.last_seq.is_none()) else {
                    continue;
                };
                let Some(mut run) = JobState::read(&context.store, &job).await?.run else { continue };
                // Its event may not have caught up with its question yet.
                let asks = questions.iter().filter_map(|it| it.script.as_ref()).any(|place| place.run_id == run.run_id);
                run.waiting =
                    if asks { Some(Waiting::Person) } else { run.waiting.filter(|it| *it != Waiting::Person) };
                runs.push(run);
            }
            Ok(wire::Opened {
                tools,
                runs,
                questions,
                durable,
                last_seq: conversation.last_seq(),
                ..Default::default()
            })
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Check;

impl Command for Check {
    type Reply = wire::ToolCheck;
    const KIND: Kind = Kind::Long;

    fn begin(self, loaded: &mut Loaded) -> Result<Work<Self::Reply>> {
        let (context, tools) = (loaded.context.clone(), loaded.conversation.tools()?);
        let checking = tokio::task::spawn_blocking(move || {
            context.gate.check(&Vec::from_iter(tools.iter().map(|tool| tool.whole().clone())))
        });
        later(checking.map(|check| check.map_err(|_| Cause::Panicked.error())))
    }

    fn fetches(&self, has_backend: bool) -> Option<bool> {
        has_backend.then_some(false)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StartTurn(pub String);

impl Command for StartTurn {
    type Reply = wire::TurnStarted;

    fn begin(self, loaded: &mut Loaded) -> Result<Work<Self::Reply>> {
        loaded.turn += 1;
        let (context, committed) = (loaded.context.clone(), loaded.context.gate.start_turn(&self.0));
        later(async move {
            committed.await?;
            Ok(wire::TurnStarted { updates: detaching::updates(&context).await? })
        })
    }
}

/// Stops the jobs that began in the present turn, but for those that are detached.
#[derive(Clone, Serialize, Deserialize)]
pub struct EndTurn;

impl Command for EndTurn {
    type Reply = ();
    const KIND: Kind = Kind::Urgent;

    fn begin(self, loaded: &mut Loaded) -> Result<Work<()>> {
        let (context, turn) = (loaded.context.clone(), loaded.turn);
        let over = loaded.jobs.stop(|job| job.is_of_turn(turn));
        later(async move {
            all_over(over).await?;
            Ok(context.gate.end_turn().await?)
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Taint(pub wire::Source, pub Vec<String>);

impl Command for Taint {
    type Reply = ();

    fn begin(self, loaded: &mut Loaded) -> Result<Work<()>> {
        stored(loaded.context.gate.taint(self.0, &self.1))
    }
}

/// Starts a job, or joins the one that its request repeats.
#[derive(Clone, Serialize, Deserialize)]
pub struct Start {
    pub request: JobRequest,
    /// Its tools or its repairer are at the host that was asked, so no other can start it.
    pub is_tied: bool,
    #[serde(skip)]
    pub is_local: bool,
    #[serde(skip)]
    pub repairer: Option<Repairer>,
}

impl Command for Start {
    /// The job, and its result unless it waits.
    type Reply = (JobId, Option<JobResult>);
    const KIND: Kind = Kind::Long;

    fn begin(self, loaded: &mut Loaded) -> Result<Work<Self::Reply>> {
        loaded.has_its_folders()?;
        let Self { request, repairer, .. } = self;
        let (caller, progress) = oneshot::channel();
        let id = if let Some(job) = loaded.jobs.repeated_by(&request) {
            loaded.was_opened = true;
            match job.wait {
                Some(wait) => drop(caller.send(Ok(Progress::Waiting(wait)))),
                None => job.callers.push(caller),
            }
            loaded.conversation.0.followers.set_repairer(&job.id, repairer);
            job.id.clone()
        } else {
            // A dry run changes nothing, so it is simply asked for again.
            let durable = loaded.setup.durable && !matches!(&request.work, Request::Run(run) if run.dry_run);
            let accepted = match &request.work {
                _ if loaded.conversation.host().is_draining() && loaded.setup.durable => Err(Cause::Parked.error()),
                _ if self.is_tied && !self.is_local => Err(Cause::CannotMove.error()),
                Request::Run(_) if !loaded.context.tools.has_scripts() => Err(Error::invalid(
                    "This conversation's profile has no run_script. Call its tools directly, or open it with another profile.",
                )),
                _ => loaded.conversation.host().accepts_work(),
            };
            let id = request.id.clone();
            let job = Job::new(id.clone(), request.tool_use_id.clone(), request.fingerprint, loaded.turn, durable);
            let job = Job { needs_backend: loaded.context.tools.needs_backend(), callers: vec![caller], ..job };
            loaded.conversation.0.followers.set_repairer(&id, repairer);
            loaded.spawn(id.clone(), loaded.task(&job).start(request, loaded.turn, accepted));
            loaded.jobs.add(job);
            id
        };
        later(progress.map(|progress| match progress.unwrap_or_else(|_| Err(Cause::Moved.error()))? {
            Progress::Done(result) => Ok((id, Some(result))),
            Progress::Waiting(_) => Ok((id, None)),
        }))
    }

    fn can_repeat(&self) -> bool {
        self.request.tool_use_id.is_some()
    }

    fn fetches(&self, _: bool) -> Option<bool> {
        self.is_tied.then_some(true)
    }
}

/// Someone waits for a job that no host is seeing to, or that waits for the backend which this host has.
#[derive(Clone, Serialize, Deserialize)]
pub struct Attend;

impl Command for Attend {
    type Reply = ();

    fn begin(self, loaded: &mut Loaded) -> Result<Work<()>> {
        loaded.was_opened = true;
        later(ready(loaded.has_its_folders()))
    }

    fn fetches(&self, has_backend: bool) -> Option<bool> {
        has_backend.then_some(false)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Respond(pub wire::Respond);

impl Command for Respond {
    type Reply = wire::Responded;
    const KIND: Kind = Kind::Urgent;

    fn begin(self, loaded: &mut Loaded) -> Result<Work<Self::Reply>> {
        let (conversation, context, respond) = (loaded.conversation.clone(), loaded.context.clone(), self.0);
        let asked = context.questions.get(&respond.permission_id);
        let has_edits = respond.input.is_some() || !respond.edits.is_empty();
        let job = loaded.jobs.iter().find(|job| has_edits && asked.as_ref().is_some_and(|it| it.job == job.id));
        let scope = job.map(|job| loaded.task(job)).map(|task| task.scope(None, &task.settings, false));
        later(async move {
            let id = &respond.permission_id;
            let answer = match (&asked, &scope) {
                (Some(asked), Some(scope)) => Some(checked_answer(scope, asked, respond.clone()).await?),
                (asked, _) => asked.as_ref().map(|asked| accept(asked, &respond, &[])).transpose()?,
            };
            let take = |answer| context.questions.respond(id, answer, respond.message.as_deref(), &context.redactor);
            let rows = answer.as_ref().map(|answer| (answer.defer.clone(), answer.outdated.clone()));
            let applied = answer.is_some_and(take);
            let (defer, outdated) = rows.filter(|_| applied).unwrap_or_default();
            context.log.flush().await?;
            if !applied {
                conversation.asker(id).await?;
            }
            Ok(wire::Responded { applied, defer, outdated })
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LeaveUnanswered(pub PermissionId);

impl Command for LeaveUnanswered {
    type Reply = ();

    fn begin(self, loaded: &mut Loaded) -> Result<Work<()>> {
        loaded.context.questions.close(&self.0, Unanswered::Expired);
        stored(loaded.context.log.flush())
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ListGrants;

impl Command for ListGrants {
    type Reply = wire::GrantList;

    fn begin(self, loaded: &mut Loaded) -> Result<Work<Self::Reply>> {
        later(ready(Ok(wire::GrantList { grants: loaded.context.gate.grants(), next: None })))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct WithdrawGrant(pub String);

impl Command for WithdrawGrant {
    type Reply = ();

    fn begin(self, loaded: &mut Loaded) -> Result<Work<()>> {
        stored(loaded.context.gate.withdraw_grant(&self.0).ok_or_else(|| Error::not_found("standing grant", &self.0))?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Stop {
    Run(RunId),
    ToolUse(String),
}

impl Command for Stop {
    type Reply = ();
    const KIND: Kind = Kind::Urgent;

    fn begin(self, loaded: &mut Loaded) -> Result<Work<()>> {
        let conversation = loaded.conversation.clone();
        if let Self::Run(run) = &self {
            loaded.undo_stops.lock().remove(&JobId::Run(run.clone())).inspect(|stop| stop.cancel());
        }
        let over = loaded.jobs.stop(|job| match &self {
            Self::Run(run) => matches!(&job.id, JobId::Run(own) if own == run),
            Self::ToolUse(id) => job.tool_use_id.as_ref() == Some(id),
        });
        later(async move {
            match self {
                Self::Run(run) if over.is_empty() => conversation.run(&run).await.map(drop),
                _ => all_over(over).await,
            }
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Undo(pub wire::Undo);

impl Command for Undo {
    type Reply = wire::UndoResult;
    const KIND: Kind = Kind::Long;

    fn begin(self, loaded: &mut Loaded) -> Result<Work<Self::Reply>> {
        let (conversation, request) = (loaded.conversation.clone(), self.0);
        conversation.host().accepts_work()?;
        let (host, context) = (conversation.host().clone(), loaded.context.clone());
        let (lock, stops) = (loaded.undoing.clone(), loaded.undo_stops.clone());
        later(async move {
            let job = match (&request.run_id, &request.call_id, request.call_ids.first()) {
                (Some(run), None, None) => conversation.run(run).await?,
                (None, Some(call), None) | (None, None, Some(call)) => {
                    conversation.job(JobKey::Made(call.clone())).await?.ok_or_else(|| Error::not_found("call", call))?
                }
                _ => return Err(Error::invalid("Give one of runId, callId and callIds.")),
            };
            let stop = stops.lock().entry(job.id.clone()).or_default().clone();
            let _turn = lock.lock().await;
            undo(&Undoing { host, context, stop }, &job, request).await
        })
    }

    fn can_repeat(&self) -> bool {
        self.0.preview
    }

    fn fetches(&self, has_backend: bool) -> Option<bool> {
        has_backend.then_some(false)
    }
}

/// The backend's verdict on a run: whether it succeeded.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outcome(pub RunId, pub bool);

impl Command for Outcome {
    type Reply = ();

    fn begin(self, loaded: &mut Loaded) -> Result<Work<()>> {
        let (conversation, context) = (loaded.conversation.clone(), loaded.context.clone());
        let user = loaded.setup.advisee();
        later(async move {
            let job = conversation.run(&self.0).await?;
            let nobody = || Error::invalid("Advice is kept for a user. Open the conversation with a userId first.");
            let user = user.ok_or_else(nobody)?;
            if job.last_seq.is_none() {
                return Err(Error::invalid("It is still running. Give its outcome once it is over."));
            }
            let state = JobState::read(&context.store, &job).await?;
            let verdict = advice::verdict(&job, state, self.1, context.gate.has_secrets());
            context.log.commit(Vec::from_iter(verdict.map(|it| Write::Verdict(job.id, user.clone(), it)))).await?;
            conversation.read_advice(Some(user)).await
        })
    }
}

impl Loaded {
    fn has_its_folders(&self) -> Result<()> {
        self.missing_folder.clone().map_or(Ok(()), |(_, folder)| Err(Cause::LacksWorkspace(folder).error()))
    }
}

pub fn later<T>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<Work<T>> {
    Ok(work.boxed())
}

fn stored(committed: sluicegate_journal::Committed) -> Result<Work<()>> {
    later(committed.map(|outcome| Ok(outcome?)))
}

/// A job that could not be stopped because it never began is over too.
pub async fn all_over(jobs: Vec<oneshot::Receiver<Result<()>>>) -> Result<()> {
    let over = join_all(jobs).await.into_iter().map(|over| over.unwrap_or_else(|_| Err(Cause::Moved.error())));
    over.filter_map(Result::err).find(Error::has_moved).map_or(Ok(()), Err)
}
