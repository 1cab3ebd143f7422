//! A conversation's methods. The handle is light: its state is loaded on use, and unloaded when nothing runs.
//!
//! A method that needs that state sends a command (`commands`), which `routing` takes to the one task that owns the
//! conversation (`owner`). That task keeps the table of its jobs (`life_cycle`).

mod advice;
mod commands;
mod detaching;
mod events;
mod explain;
mod following;
mod life_cycle;
mod loading;
mod owner;
mod profiles;
mod routing;
mod services;
mod setup;
mod undo;
mod undo_call;

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use sluicegate_gate::quarantine::handles_in;
use sluicegate_journal::{Feed, Job, JobId, JobKey, Page, Store};
use sluicegate_protocol::*;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use self::events::{EventSource, Events};
use self::following::Followers;
pub use self::following::Started;
use self::owner::Mailbox;
pub use self::profiles::{ProfileSettings, Profiles};
pub use self::services::SharedServices;
pub use self::setup::{Defaults, Setup, Update, host_time_zone};
use crate::error::{Error, Result};
use crate::job::{JobRequest, JobResult};
use crate::job_state::{CallState, JobState};
use crate::run::{Repairer, as_text};
use crate::tool::{Declared, RUN_SCRIPT, Tool};
use crate::toolbox::{self, Backend, Offer, Proven, ToolSource};

const USUAL_ROWS: u32 = 500;
const ROW_PAGE_BYTES: usize = 4 << 20;
const MOST_REVEALED_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub struct Conversation(Arc<Handle>);

struct Handle {
    host: Arc<SharedServices>,
    feed: Arc<Feed>,
    tools: Arc<ToolSource>,
    mailbox: Mailbox,
    is_loaded: watch::Sender<bool>,
    followers: Followers,
    /// As of when it was last opened.
    proven: Mutex<Vec<Proven>>,
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.tools.let_go_of_servers();
    }
}

/// What the engine keeps of a conversation: the parts that outlast its handle, for its readers and its backend.
pub struct Known {
    handle: Weak<Handle>,
    pub feed: Arc<Feed>,
    tools: Arc<ToolSource>,
}

impl Known {
    pub fn new(host: &SharedServices, id: ConversationId, last_seq: u64) -> Self {
        let tools = Arc::new(ToolSource::new(host.toolboxes.clone()));
        Self { handle: Weak::new(), feed: Feed::new(id, last_seq), tools }
    }

    /// Its handle, if anyone has that: a caller, or its owner's task.
    pub fn held(&self) -> Option<Conversation> {
        self.handle.upgrade().map(Conversation)
    }

    pub fn handle(&mut self, host: &Arc<SharedServices>) -> Conversation {
        let conversation = self.held().unwrap_or_else(|| {
            Conversation(Arc::new(Handle {
                host: host.clone(),
                feed: self.feed.clone(),
                tools: self.tools.clone(),
                mailbox: Mailbox::default(),
                is_loaded: watch::Sender::new(false),
                followers: Followers::default(),
                proven: Mutex::default(),
            }))
        });
        self.handle = Arc::downgrade(&conversation.0);
        conversation
    }

    pub fn is_loaded(&self) -> bool {
        self.held().is_some_and(|conversation| conversation.is_loaded())
    }

    /// Whether forgetting it would lose anything.
    pub fn is_needed(&self) -> bool {
        self.held().is_some() || self.feed.has_readers() || self.tools.has_live_backend()
    }
}

impl Conversation {
    pub fn id(&self) -> &ConversationId {
        &self.0.feed.id
    }

    /// What to give the model, `run_script` first.
    pub fn definitions(&self) -> Result<Vec<ToolDefinition>> {
        let has_scripts = self.0.tools.has_scripts();
        let mut definitions = toolbox::definitions(&*self.0.tools.toolbox()?, &self.limits(), has_scripts);
        if let Some(script) = definitions.first_mut().filter(|it| it.name == RUN_SCRIPT) {
            script.description.extend(toolbox::advice(&self.0.proven.lock(), &*self.0.tools.toolbox()?));
        }
        Ok(definitions)
    }

    /// How to write a script here.
    pub fn manual(&self) -> Result<String> {
        Ok(toolbox::manual(&*self.0.tools.toolbox()?, &self.limits()))
    }

    /// Some may be [summaries](Declared::summary).
    pub fn tools(&self) -> Result<Vec<Arc<Declared>>> {
        Ok(self.0.tools.toolbox()?.offered.clone())
    }

    /// The result of `conversation.open`.
    pub async fn opened(&self) -> Result<Opened> {
        let mut opened = self.send(commands::Describe).await?;
        if !self.is_loaded() && self.0.tools.has_live_backend() {
            opened.tools = self.definitions()?;
        }
        Ok(opened)
    }

    /// Its runs that aren't over, and its open questions.
    pub async fn unfinished(&self) -> Result<(Vec<ScriptRun>, Vec<PermissionRequested>)> {
        self.send(commands::Describe).await.map(|opened| (opened.runs, opened.questions))
    }

    /// The gate's opinion of its tools.
    pub async fn check(&self) -> Result<ToolCheck> {
        self.send(commands::Check).await
    }

    pub async fn start_turn(&self, message: &str) -> Result<TurnStarted> {
        self.send(commands::StartTurn(message.into())).await
    }

    /// Stops the runs and direct calls that began in this turn, and waits until they are over.
    pub async fn end_turn(&self) -> Result<()> {
        self.send(commands::EndTurn).await
    }

    pub async fn taint(&self, report: ReportTaint) -> Result<()> {
        let (kind, label) = match report.source {
            NamedSource::Label(label) => (SourceKind::default(), label),
            NamedSource::Source(source) => (source.kind, source.label),
        };
        if label.trim().is_empty() {
            return Err(Error::invalid("source: say what was read, in words that the person will know."));
        }
        self.send(commands::Taint(Source { kind, label: label.trim().into() }, report.links)).await
    }

    pub async fn run_script(&self, request: RunScript) -> Result<RunResult> {
        self.start_script(request, None).await?.result().await
    }

    /// Starts a run, or joins the one that it repeats.
    ///
    /// With a `repairer`, a script that fails before it has changed anything gets one second chance.
    pub async fn start_script(&self, request: RunScript, repairer: Option<Repairer>) -> Result<Started<RunResult>> {
        let request = JobRequest::run(request, &self.0.tools.redactor, &self.host().limits)?;
        Ok(self.start(request, repairer, JobResult::into_run).await)
    }

    /// Joins a run that has waited, or that has a `toolUseId`, without waking it.
    pub async fn join(&self, id: &RunId) -> Result<Started<RunResult>> {
        self.unfinished().await?;
        Ok(self.joined(self.run(id).await?.id, JobResult::into_run))
    }

    /// The latest run with this `toolUseId`, and the `seq` of the event before its first.
    pub async fn run_named(&self, tool_use_id: &str) -> Result<Option<(RunId, u64)>> {
        let run = |job: Job| if let JobId::Run(run) = job.id { Some((run, job.first_seq - 1)) } else { None };
        Ok(self.store().jobs_named(self.id(), tool_use_id).await?.into_iter().find_map(run))
    }

    pub async fn call_tool(&self, request: CallTool) -> Result<CallResult> {
        self.start_call(request).await?.result().await
    }

    /// As [`Self::start_script`], for a direct call.
    pub async fn start_call(&self, request: CallTool) -> Result<Started<CallResult>> {
        Ok(self.start(JobRequest::call(request)?, None, JobResult::into_call).await)
    }

    /// Gives the person's answer to the call that waits for it. A repeated answer changes nothing.
    pub async fn respond(&self, answer: Respond) -> Result<Responded> {
        self.send(commands::Respond(answer)).await
    }

    /// Closes a question that can't be put to the person, as if its time had run out.
    pub async fn leave_unanswered(&self, id: &PermissionId) -> Result<()> {
        self.send(commands::LeaveUnanswered(id.clone())).await
    }

    pub async fn plan(&self, ListRows { permission_id, after, limit, .. }: ListRows) -> Result<RowList> {
        if limit == Some(0) {
            return Err(Error::invalid("limit: it is at least 1."));
        }
        let page = Page { count: limit.unwrap_or(USUAL_ROWS) as usize, bytes: ROW_PAGE_BYTES };
        let rows = self.store().plan_rows(self.id(), &permission_id, after, page).await?;
        if rows.rows.is_empty() {
            self.asker(&permission_id).await?;
        }
        Ok(rows)
    }

    pub async fn grants(&self) -> Result<GrantList> {
        self.send(commands::ListGrants).await
    }

    pub async fn withdraw_grant(&self, id: &str) -> Result<()> {
        self.send(commands::WithdrawGrant(id.into())).await
    }

    /// Waits until the run is over. Stopping one that is over changes nothing.
    pub async fn stop(&self, id: &RunId) -> Result<()> {
        self.send(commands::Stop::Run(id.clone())).await
    }

    /// As [`Self::stop`], for the unfinished run or direct call with this `toolUseId`.
    pub async fn stop_tool_use(&self, id: String) -> Result<()> {
        self.send(commands::Stop::ToolUse(id)).await
    }

    pub async fn undo(&self, request: Undo) -> Result<UndoResult> {
        self.send(commands::Undo(request)).await
    }

    /// Whether any of a run's changes took effect, or may have.
    pub async fn has_changed_anything(&self, id: &RunId) -> Result<bool> {
        let state = JobState::read(self.store(), &self.run(id).await?).await?;
        let outside = |it: &CallState| it.took_effect() && !it.call.declared.is_some_and(|declared| declared.builtin);
        Ok(!state.changed_files.is_empty() || state.calls.values().any(outside))
    }

    pub async fn explain(&self, id: &RunId) -> Result<Report> {
        let (job, store) = (self.run(id).await?, self.store());
        let state = JobState::read(store, &job).await?;
        let is_check = state.run.as_ref().is_some_and(|run| run.wake.is_some());
        let mut report = explain::report(&job, state).ok_or_else(|| Error::not_found("run", id))?;
        if is_check {
            let (total, skipped) = store.checks(self.id()).await?;
            report.checks = Some(Checks { total, skipped, share_skipped: skipped as f64 / total.max(1) as f64 });
        }
        Ok(report)
    }

    /// Takes the backend's verdict on a run. A second one replaces the first.
    pub async fn outcome(&self, id: &RunId, success: bool) -> Result<()> {
        self.send(commands::Outcome(id.clone(), success)).await
    }

    /// A text with what each of its handles stands for. One that this conversation doesn't have stays as it is.
    pub async fn reveal(&self, text: &str) -> Result<String> {
        let mut revealed = String::new();
        let mut end = 0;
        for (start, handle) in handles_in(text) {
            let stored = self.store().value(self.id(), handle).await?;
            let value = stored.and_then(|json| json::parse(&json, json::MAX_DEPTH).ok());
            revealed += &text[end..start];
            revealed += &value.as_ref().map_or_else(|| handle.to_owned(), as_text);
            end = start + handle.len();
            if revealed.len() > MOST_REVEALED_BYTES {
                return Err(Error::invalid("text: with its handles filled in, it is over 8 MB. Reveal it in parts."));
            }
        }
        Ok(revealed + &text[end..])
    }

    pub async fn events(&self, after: u64) -> Result<Vec<Event>> {
        events::all(self.store(), self.id(), after).await
    }

    /// The last committed event. When a method returns, all of its events are at or before it.
    pub fn last_seq(&self) -> u64 {
        self.0.feed.last_seq()
    }

    pub fn subscribe(&self, after: u64) -> Events {
        self.event_source().subscribe(after)
    }

    pub fn event_source(&self) -> EventSource {
        EventSource::new(self.0.host.clone(), self.0.feed.clone())
    }

    /// Whether it has expired or been deleted. If its id is opened again, that gets a new handle.
    pub fn has_ended(&self) -> bool {
        self.0.feed.has_ended()
    }

    pub(crate) async fn update(&self, update: Update, backend: Backend) -> Result<()> {
        let tools = &self.0.tools;
        let mut settings = Box::new(update.open.clone());
        settings.tools = backend.tools.as_ref().filter(|tools| tools.is_empty()).map(|_| Vec::new());
        if self.store().hosts().is_some() {
            tools.prepare(Offer::default(), backend.clone(), None)?;
        }
        let values = update.values.clone();
        // If another host has taken the settings, the tools stay here for when the conversation comes.
        if let Some(offer) = self.send(commands::Open { settings, local: Some((update, backend.clone())) }).await? {
            tools.declare(tools.prepare(offer, backend, values)?);
        }
        Ok(())
    }

    /// Loads it for a moment. With `keeps_jobs`, this process stays the owner of the jobs that wait.
    /// Another process on the same data directory may lack their tools, and must not wake them.
    pub(crate) async fn visit(&self, keeps_jobs: bool) -> Result<()> {
        let begun = CancellationToken::new();
        self.send_here(loading::Load { keeps_jobs }, &begun).await?;
        self.send_here(loading::IsAtWork, &begun).await.map(drop)
    }

    /// Has it unloaded as soon as nothing runs. Unless a job is at work, drops the tools that are the caller's own.
    pub(crate) async fn release(&self, is_own: impl Fn(&Arc<dyn Tool>) -> bool) {
        let begun = CancellationToken::new();
        if !self.send_here(loading::IsAtWork, &begun).await.unwrap_or(false) {
            self.0.tools.withdraw(is_own);
        }
        self.send_here(loading::Unload, &begun).await.ok();
        self.send_here(loading::IsAtWork, &begun).await.ok();
    }

    /// Stops its work and deletes it. Says whether it was there.
    pub(crate) async fn delete(&self) -> Result<bool> {
        self.send(loading::Delete).await.inspect(|_| self.0.feed.end())
    }

    fn limits(&self) -> Arc<Limits> {
        self.0.tools.profile_limits().unwrap_or_else(|| self.0.host.limits.clone())
    }

    fn is_loaded(&self) -> bool {
        *self.0.is_loaded.borrow()
    }

    fn host(&self) -> &Arc<SharedServices> {
        &self.0.host
    }

    fn store(&self) -> &Store {
        &self.0.host.journal.store
    }

    async fn read_advice(&self, user: Option<String>) -> Result<()> {
        if let Some(user) = user {
            *self.0.proven.lock() = advice::proven(&self.store().verdicts(&user, advice::VERDICTS).await?);
        }
        Ok(())
    }

    async fn job(&self, key: JobKey) -> Result<Option<Job>> {
        Ok(self.store().job(key).await?.filter(|job| job.conversation == *self.id()))
    }

    async fn run(&self, id: &RunId) -> Result<Job> {
        self.job(JobKey::Id(JobId::Run(id.clone()))).await?.ok_or_else(|| Error::not_found("run", id))
    }

    async fn asker(&self, id: &PermissionId) -> Result<Job> {
        self.job(JobKey::Asked(id.clone())).await?.ok_or_else(|| Error::not_found("question", id))
    }
}
