//! A conversation's methods. The handle is light: its state is loaded on use, and unloaded when idle.

mod advice;
mod events;
mod explain;
mod facilities;
mod jobs;
mod leaving;
mod loaded;
mod profiles;
mod recovery;
mod residence;
mod setup;
mod undo;
mod undo_call;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sluicegate_journal::{Commit, Feed, Job, JobId, JobKey, Page, Write};
use sluicegate_protocol::*;

pub use self::events::{EventSource, Events};
pub use self::facilities::Facilities;
use self::loaded::LoadedConversation;
pub use self::profiles::{ProfileSettings, Profiles};
pub use self::recovery::note_host_gone;
use self::residence::Residence;
pub use self::setup::{Defaults, Setup, Update, host_time_zone};
use crate::error::{Error, Result};
use crate::job_state::{CallState, JobState};
use crate::run::Repairer;
use crate::tool::{BoxFuture, Declared, RUN_SCRIPT, Tool};
use crate::toolbox::{self, Backend, Proven, ToolSource};

const USUAL_ROWS: u32 = 500;
const ROW_PAGE_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub struct Conversation(Arc<Handle>);

struct Handle {
    host: Arc<Facilities>,
    feed: Arc<Feed>,
    tools: Arc<ToolSource>,
    residence: Arc<Residence>,
    /// As of when it was last opened.
    proven: Mutex<Vec<Proven>>,
}

impl Conversation {
    pub fn id(&self) -> &ConversationId {
        &self.0.feed.id
    }

    /// What to give the model, `run_script` first.
    pub fn definitions(&self) -> Result<Vec<ToolDefinition>> {
        let mut definitions = toolbox::definitions(&*self.0.tools.toolbox()?, &self.0.host.limits);
        definitions.retain(|it| it.name != RUN_SCRIPT || self.0.tools.has_scripts());
        if let Some(script) = definitions.first_mut().filter(|it| it.name == RUN_SCRIPT) {
            script.description.extend(toolbox::advice(&self.0.proven.lock(), &*self.0.tools.toolbox()?));
        }
        Ok(definitions)
    }

    pub fn tools(&self) -> Result<Vec<Arc<Declared>>> {
        Ok(self.0.tools.toolbox()?.offered.clone())
    }

    /// The result of `conversation.open`.
    pub async fn opened(&self) -> Result<Opened> {
        let (runs, questions) = self.unfinished().await?;
        let durable = self.loaded().await?.is_durable();
        Ok(Opened::new(self.definitions()?, runs, questions, durable, self.last_seq()))
    }

    /// Its runs that aren't over, and its open questions.
    pub async fn unfinished(&self) -> Result<(Vec<ScriptRun>, Vec<PermissionRequested>)> {
        let loaded = self.loaded().await?;
        let (ids, questions, mut runs) = (loaded.runs.ids(), loaded.context.questions.list(), Vec::new());
        loaded.has_all_its_jobs()?;
        if !ids.is_empty() {
            loaded.context.log.flush().await?;
        }
        for id in ids {
            let Some(job) = self.job(JobKey::Id(id)).await?.filter(|job| job.last_seq.is_none()) else { continue };
            runs.extend(JobState::read(&*self.0.host.journal.store, &job).await?.run.map(|mut run| {
                // Its event may not have caught up with its question yet.
                let asks =
                    questions.iter().any(|it| it.script.as_ref().is_some_and(|place| place.run_id == run.run_id));
                run.waiting =
                    if asks { Some(Waiting::Person) } else { run.waiting.filter(|it| *it != Waiting::Person) };
                run
            }));
        }
        runs.sort_by_key(|run| run.started_at);
        Ok((runs, questions))
    }

    pub async fn start_turn(&self, message: &str) -> Result<()> {
        Ok(self.loaded().await?.context.gate.start_turn(message).await?)
    }

    /// Stops its runs and direct calls, and waits until they are over.
    pub async fn end_turn(&self) -> Result<()> {
        let loaded = self.loaded().await?;
        tokio::join!(loaded.runs.stop(None), loaded.calls.stop(None));
        loaded.has_all_its_jobs()?;
        Ok(loaded.context.gate.end_turn().await?)
    }

    pub async fn taint(&self, report: ReportTaint) -> Result<()> {
        let (kind, label) = match report.source {
            NamedSource::Label(label) => (SourceKind::default(), label),
            NamedSource::Source(source) => (source.kind, source.label),
        };
        if label.trim().is_empty() {
            return Err(Error::invalid("source: say what was read, in words that the person will know."));
        }
        Ok(self.loaded().await?.context.gate.taint(Source::new(kind, label.trim().into()), &report.links).await?)
    }

    pub async fn run_script(&self, request: RunScript) -> Result<RunResult> {
        self.start_script(request, None).await?.await
    }

    /// Starts a run, or joins the one that its `toolUseId` names. It goes on whether or not its result is awaited.
    ///
    /// With a `repairer`, a script that fails before it has changed anything gets one second chance.
    pub async fn start_script(
        &self,
        request: RunScript,
        repairer: Option<Repairer>,
    ) -> Result<BoxFuture<'static, Result<RunResult>>> {
        self.loaded().await?.start_run(request, repairer)
    }

    /// Joins a run that isn't over.
    pub async fn join(&self, id: &RunId) -> Result<BoxFuture<'static, Result<RunResult>>> {
        let over = || Error::invalid(format!("The run {id} is over, or there is no such run."));
        self.loaded().await?.runs.join(&JobId::Run(id.clone())).ok_or_else(over)
    }

    pub async fn call_tool(&self, request: CallTool) -> Result<CallResult> {
        self.start_call(request).await?.await
    }

    /// As [`Self::start_script`], for a direct call.
    pub async fn start_call(&self, request: CallTool) -> Result<BoxFuture<'static, Result<CallResult>>> {
        self.loaded().await?.start_call(request)
    }

    /// Gives the person's answer to the call that waits for it. A repeated answer changes nothing.
    pub async fn respond(&self, answer: Respond) -> Result<Responded> {
        let loaded = self.loaded().await?;
        let context = &loaded.context;
        let applied = context.questions.respond(&answer, &context.redactor)?;
        context.log.commit(Vec::new(), Commit::RETRY).await?;
        if !applied {
            loaded.has_all_its_jobs()?;
            self.asker(&answer.permission_id).await?;
        }
        Ok(Responded::new(applied))
    }

    /// Closes a question that can't be put to the person, as if its time had run out.
    pub async fn leave_unanswered(&self, id: &PermissionId) -> Result<()> {
        self.loaded().await?.context.questions.close(id, crate::questions::Unanswered::Expired);
        Ok(())
    }

    pub async fn plan(&self, ListRows { permission_id, after, limit, .. }: ListRows) -> Result<RowList> {
        if limit == Some(0) {
            return Err(Error::invalid("limit: it is at least 1."));
        }
        let page = Page { count: limit.unwrap_or(USUAL_ROWS) as usize, bytes: ROW_PAGE_BYTES };
        let rows = self.0.host.journal.store.plan_rows(self.id(), &permission_id, after, page).await?;
        if rows.rows.is_empty() {
            self.asker(&permission_id).await?;
        }
        Ok(rows)
    }

    pub async fn grants(&self) -> Result<GrantList> {
        Ok(GrantList::new(self.loaded().await?.context.gate.grants()))
    }

    pub async fn withdraw_grant(&self, id: &str) -> Result<()> {
        let loaded = self.loaded().await?;
        Ok(loaded.context.gate.withdraw_grant(id).ok_or_else(|| Error::not_found("standing grant", id))?.await?)
    }

    /// Waits until the run is over. Stopping one that is over changes nothing.
    pub async fn stop(&self, id: &RunId) -> Result<()> {
        let loaded = self.loaded().await?;
        if !loaded.runs.stop(Some(&JobId::Run(id.clone()))).await {
            self.run(id).await?;
        }
        loaded.has_all_its_jobs()
    }

    pub async fn undo(&self, request: Undo) -> Result<UndoResult> {
        let loaded = self.loaded().await?;
        let job = match (&request.run_id, &request.call_id) {
            (Some(run), None) => self.run(run).await?,
            (None, Some(call)) => {
                self.job(JobKey::Made(call.clone())).await?.ok_or_else(|| Error::not_found("call", call))?
            }
            _ => return Err(Error::invalid("Give either runId or callId.")),
        };
        self.0.host.accepts_work()?;
        self.0.host.spawn(async move { undo::undo(&loaded, &job, request).await }).await
    }

    /// Whether any of a run's changes took effect, or may have.
    pub async fn has_changed_anything(&self, id: &RunId) -> Result<bool> {
        let state = JobState::read(&*self.0.host.journal.store, &self.run(id).await?).await?;
        let outside = |it: &CallState| it.took_effect() && !it.call.declared.is_some_and(|declared| declared.builtin);
        Ok(!state.changed_files.is_empty() || state.calls.values().any(outside))
    }

    pub async fn explain(&self, id: &RunId) -> Result<Report> {
        let (job, store) = (self.run(id).await?, &*self.0.host.journal.store);
        let state = JobState::read(store, &job).await?;
        let is_check = state.run.as_ref().is_some_and(|run| run.wake.is_some());
        let mut report = explain::report(&job, state).ok_or_else(|| Error::not_found("run", id))?;
        if is_check {
            let (total, skipped) = store.checks(self.id()).await?;
            report.checks = Some(Checks::new(total, skipped, skipped as f64 / total.max(1) as f64));
        }
        Ok(report)
    }

    /// Takes the backend's verdict on a run. A second one replaces the first.
    pub async fn outcome(&self, id: &RunId, success: bool) -> Result<()> {
        let (loaded, job) = (self.loaded().await?, self.run(id).await?);
        let nobody = || Error::invalid("Advice is kept for a user. Open the conversation with a userId first.");
        let user = loaded.user().ok_or_else(nobody)?;
        if job.last_seq.is_none() {
            return Err(Error::invalid("It is still running. Give its outcome once it is over."));
        }
        let verdict = advice::verdict(&job, JobState::read(&*loaded.context.store, &job).await?, success);
        let write = verdict.map(|verdict| Write::Verdict(job.id, user, verdict));
        loaded.context.log.commit(write.into_iter().collect(), Commit::DROP).await?;
        self.read_advice(&loaded).await
    }

    pub async fn events(&self, after: u64) -> Result<Vec<Event>> {
        events::all(&*self.0.host.journal.store, self.id(), after).await
    }

    /// The last committed event. When a method returns, all of its events are at or before it.
    pub fn last_seq(&self) -> u64 {
        self.0.feed.last_seq()
    }

    pub fn subscribe(&self, after: u64) -> Events {
        self.event_source().subscribe(after)
    }

    pub fn event_source(&self) -> EventSource {
        EventSource { host: self.0.host.clone(), feed: self.0.feed.clone() }
    }

    pub(crate) fn new(host: Arc<Facilities>, id: ConversationId, last_seq: u64) -> Self {
        let tools = Arc::new(ToolSource::new(host.toolboxes.clone()));
        Self(Arc::new(Handle {
            host,
            feed: Feed::new(id, last_seq),
            tools,
            residence: Arc::default(),
            proven: Mutex::default(),
        }))
    }

    pub(crate) async fn update(&self, update: Update, backend: Backend) -> Result<()> {
        let loaded = self.loaded().await?;
        loaded.update(update, backend)?.await?;
        self.read_advice(&loaded).await
    }

    async fn read_advice(&self, loaded: &LoadedConversation) -> Result<()> {
        if let Some(user) = loaded.user() {
            let verdicts = loaded.context.store.verdicts(&user, advice::VERDICTS).await?;
            *self.0.proven.lock() = advice::proven(&verdicts);
        }
        Ok(())
    }

    /// Closes what a dead host left open.
    pub(crate) async fn recover(&self) -> Result<()> {
        self.loaded().await.map(drop)
    }

    /// Once the journal has all of it, leaves it free for other processes.
    pub(crate) async fn unload_if_idle(&self, idle: Duration) {
        self.0.residence.unload_if_idle(idle).await;
    }

    /// Whether anyone but the engine has this handle.
    pub(crate) fn is_held(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    pub(crate) fn is_loaded(&self) -> bool {
        !self.0.residence.is_away()
    }

    /// Whether forgetting this handle would lose anything.
    pub(crate) fn is_needed(&self) -> bool {
        let Handle { feed, tools, .. } = &*self.0;
        self.is_held()
            || self.is_loaded()
            || Arc::strong_count(feed) > 1
            || tools.needs_backend() && tools.has_backend()
    }

    pub(crate) fn withdraw_tools(&self, is_own: impl Fn(&Arc<dyn Tool>) -> bool) {
        self.0.tools.withdraw(is_own);
    }

    /// Whether it has expired or been deleted. If its id is opened again, that gets a new handle.
    pub(crate) fn has_ended(&self) -> bool {
        self.0.feed.has_ended()
    }

    /// Its records have gone, so its subscriptions end.
    pub(crate) fn expire(&self) {
        self.0.feed.end();
    }

    /// Its state, loaded if need be. That makes this process its writer.
    async fn loaded(&self) -> Result<Arc<LoadedConversation>> {
        let Handle { host, feed, tools, residence, .. } = &*self.0;
        residence.get(|| LoadedConversation::load(host.clone(), feed.clone(), tools.clone())).await
    }

    async fn job(&self, key: JobKey) -> Result<Option<Job>> {
        Ok(self.0.host.journal.store.job(key).await?.filter(|job| job.conversation == *self.id()))
    }

    async fn run(&self, id: &RunId) -> Result<Job> {
        self.job(JobKey::Id(JobId::Run(id.clone()))).await?.ok_or_else(|| Error::not_found("run", id))
    }

    async fn asker(&self, id: &PermissionId) -> Result<Job> {
        self.job(JobKey::Asked(id.clone())).await?.ok_or_else(|| Error::not_found("question", id))
    }
}
