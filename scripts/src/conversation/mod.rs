//! A conversation's methods. The handle is light: its state is loaded on use, and unloaded when idle.

mod advice;
mod check;
mod errand;
mod events;
mod explain;
mod facilities;
mod jobs;
mod leaving;
mod letter;
mod loaded;
mod profiles;
mod recovery;
mod residence;
mod routing;
mod setup;
mod undo;
mod undo_call;

use std::sync::Arc;
use std::time::Duration;

use futures_util::TryFutureExt;
use parking_lot::Mutex;
use sluicegate_journal::{Feed, Job, JobId, JobKey, Page};
use sluicegate_protocol::*;

use self::errand::Errand;
pub use self::events::{EventSource, Events};
pub use self::facilities::Facilities;
use self::loaded::LoadedConversation;
pub use self::profiles::{ProfileSettings, Profiles};
use self::residence::Residence;
pub use self::setup::{Defaults, Setup, Update, host_time_zone};
use crate::error::{Error, Result};
use crate::job_state::{CallState, JobState};
use crate::run::Repairer;
use crate::tool::{BoxFuture, Declared, RUN_SCRIPT, Tool};
use crate::toolbox::{self, Proven, ToolSource};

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
    /// Cloned by each request that is bringing the conversation to this host for a backend.
    wanted: Arc<()>,
}

impl Conversation {
    pub fn id(&self) -> &ConversationId {
        &self.0.feed.id
    }

    /// What to give the model, `run_script` first.
    pub fn definitions(&self) -> Result<Vec<ToolDefinition>> {
        let has_scripts = self.0.tools.has_scripts();
        let mut definitions = toolbox::definitions(&*self.0.tools.toolbox()?, &self.0.host.limits, has_scripts);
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
        let mut opened: Opened = self.send(Errand::Opened).await?;
        if !self.is_loaded() && self.0.tools.has_live_backend() {
            opened.tools = self.definitions()?;
        }
        Ok(opened)
    }

    /// Its runs that aren't over, and its open questions.
    pub async fn unfinished(&self) -> Result<(Vec<ScriptRun>, Vec<PermissionRequested>)> {
        self.send(Errand::Unfinished).await
    }

    pub async fn start_turn(&self, message: &str) -> Result<()> {
        self.send(Errand::StartTurn(message.into())).await
    }

    /// Stops its runs and direct calls, and waits until they are over.
    pub async fn end_turn(&self) -> Result<()> {
        self.send(Errand::EndTurn).await
    }

    pub async fn taint(&self, report: ReportTaint) -> Result<()> {
        let (kind, label) = match report.source {
            NamedSource::Label(label) => (SourceKind::default(), label),
            NamedSource::Source(source) => (source.kind, source.label),
        };
        if label.trim().is_empty() {
            return Err(Error::invalid("source: say what was read, in words that the person will know."));
        }
        self.send(Errand::Taint(Source::new(kind, label.trim().into()), report.links)).await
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
        self.start(routing::Script { request, repairer }).await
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
        self.start(request).await
    }

    /// Gives the person's answer to the call that waits for it. A repeated answer changes nothing.
    pub async fn respond(&self, answer: Respond) -> Result<Responded> {
        self.send(Errand::Respond(answer)).await
    }

    /// Closes a question that can't be put to the person, as if its time had run out.
    pub async fn leave_unanswered(&self, id: &PermissionId) -> Result<()> {
        self.send(Errand::LeaveUnanswered(id.clone())).await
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
        self.send(Errand::Grants).await
    }

    pub async fn withdraw_grant(&self, id: &str) -> Result<()> {
        self.send(Errand::WithdrawGrant(id.into())).await
    }

    /// Waits until the run is over. Stopping one that is over changes nothing.
    pub async fn stop(&self, id: &RunId) -> Result<()> {
        self.send(Errand::Stop(id.clone())).await
    }

    pub async fn undo(&self, request: Undo) -> Result<UndoResult> {
        self.send(Errand::Undo(request)).await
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
        self.send(Errand::Outcome(id.clone(), success)).await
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
            wanted: Arc::default(),
        }))
    }

    /// Closes what a dead host left open.
    pub(crate) async fn recover(&self) -> Result<()> {
        self.place().await.map(drop)
    }

    /// Says that a durable run waits for a host, unless a live one has it.
    pub(crate) async fn note_host_gone(&self, job: Job) -> Result<()> {
        let (host, feed) = (self.0.host.clone(), self.0.feed.clone());
        let note = async move { recovery::note_host_gone(&host.journal, feed, &job).await };
        self.0.residence.while_away(note).await.map(drop)
    }

    /// Another host has committed up to this `seq`.
    pub(crate) fn catch_up(&self, seq: u64) {
        self.0.feed.catch_up(seq);
    }

    pub(crate) fn has_readers(&self) -> bool {
        self.0.feed.has_readers()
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
        self.is_held() || self.is_loaded() || Arc::strong_count(feed) > 1 || tools.has_live_backend()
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
        let load = || {
            let shared = host.hosts().map(|_| residence.clone());
            LoadedConversation::load(host.clone(), feed.clone(), tools.clone()).inspect_ok(|loaded| {
                shared.into_iter().for_each(|residence| leaving::leave_when_lost(residence, loaded))
            })
        };
        residence.get(load).await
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
