//! One caller's conversation, and the runs whose results it has yet to collect.
//!
//! A front belongs to a stdio process or a token. Nothing in a request can choose another.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::CallToolResult;
use serde_json::Value;
use sluicegate_protocol::{
    Builtin, ConversationId, Effect, EventBody, Limits, Open, ReportTaint, RunResult, RunScript,
};
use sluicegate_scripts::{Conversation, Engine, Options, ProfileSettings, Profiles};
use sluicegate_tools::{McpOptions, Upstreams};
use tokio::sync::OnceCell;

use super::kept::KeptRun;
use super::run::{Attendance, McpRun};
use super::wording;
use crate::{Error, ErrorKind};

/// Starts the id of a conversation that is made up for one process.
const PREFIX: &str = "mcp-";

/// How many finished runs a caller can ask about again, and how many wait to be collected.
const DELIVERED_RUNS: usize = 8;
const UNCOLLECTED_RUNS: usize = 256;
/// How long a result waits for a cancelled run to end. One that takes longer is told of with a later result.
const STOP_TIME: Duration = Duration::from_secs(5);

/// What every caller of one host shares.
#[derive(Clone)]
pub struct Settings {
    pub engine: Engine,
    pub upstreams: Arc<Upstreams>,
    pub open: Open,
    pub limits: Limits,
    pub assume_tainted: bool,
    /// The person can answer in the console.
    pub console: bool,
    /// A client that draws apps is offered the app.
    pub app: bool,
    /// The profile says that nobody is there to ask.
    pub is_unattended: bool,
    /// A conversation outlasts this process.
    pub is_kept: bool,
    /// How long a request is left unanswered at most.
    pub answer_time: Option<Duration>,
    pub description_chars: usize,
}

pub struct Front {
    pub settings: Settings,
    id: ConversationId,
    conversation: OnceCell<Conversation>,
    attended: tokio::sync::Mutex<Option<bool>>,
    /// Oldest first.
    runs: Mutex<Vec<Arc<KeptRun>>>,
    /// How detached runs have ended, until a result has told of it.
    updates: Mutex<Vec<String>>,
}

impl Settings {
    /// Starts the engine, once the section is known to be usable.
    pub fn start(
        options: Options,
        upstreams: Arc<Upstreams>,
        section: &McpOptions,
        console: bool,
    ) -> Result<Self, Error> {
        if let Some(folder) = section.workspace.as_ref().filter(|folder| !folder.is_dir()) {
            return Err(Error::invalid(format!("The workspace {} is not an existing folder.", folder.display())));
        }
        let profile = profile(&options.profiles, section.profile.as_deref())?;
        // A conversation may be an old one, and must not keep the mode or the file tools of an earlier configuration.
        let mode = section.mode.or(profile.mode).unwrap_or_default();
        let mut open =
            Open::default().mode(mode).plans(profile.plans != Some(false)).durable(profile.durable != Some(false));
        open.builtins = Some(section.workspace.iter().map(|_| Builtin::Files).collect());
        (open.workspace, open.profile) = (section.workspace.clone(), section.profile.clone());
        Ok(Self {
            limits: options.limits.clone(),
            engine: Engine::start(options)?,
            upstreams,
            open,
            assume_tainted: section.assume_tainted,
            console,
            app: true,
            is_unattended: profile.attended == Some(false),
            is_kept: true,
            answer_time: section.answer_seconds.map(Duration::from_secs),
            description_chars: section.description_chars,
        })
    }

    /// Whether a call can be answered before its run is over.
    pub fn offers_wait(&self, draws_app: bool) -> bool {
        draws_app || self.answer_time.is_some()
    }

    /// How long a run waits for its client to come back to it.
    pub fn patience(&self) -> Duration {
        Duration::from_secs(self.limits.question_seconds.max(self.limits.max_seconds))
    }
}

fn profile(configured: &BTreeMap<String, ProfileSettings>, name: Option<&str>) -> Result<ProfileSettings, Error> {
    let Some(name) = name else { return Ok(ProfileSettings::default()) };
    let profile = Profiles::new(configured.clone()).get(name)?.clone();
    if profile.scripts == Some(false) {
        return Err(Error::invalid(format!(
            "The profile {name} has no run_script, and an MCP client gets nothing else."
        )));
    }
    Ok(profile)
}

impl Front {
    pub fn new(settings: Settings, id: ConversationId) -> Arc<Self> {
        let (conversation, attended, runs, updates) = Default::default();
        Arc::new(Self { settings, id, conversation, attended, runs, updates })
    }

    pub fn id(&self) -> &ConversationId {
        &self.id
    }

    /// Opened on first use, since that waits for servers to start and the handshake shouldn't.
    pub async fn conversation(&self) -> Result<&Conversation, Error> {
        let Settings { engine, open, assume_tainted, .. } = &self.settings;
        let open = || async {
            let conversation = engine.open(self.id.clone(), open.clone(), None).await?;
            if *assume_tainted {
                conversation.taint(ReportTaint::new("the rest of this chat")).await?;
            }
            // Opening it has set going the runs that an earlier process left.
            for id in conversation.unfinished().await?.0.into_iter().filter_map(|run| run.tool_use_id) {
                self.adopt(&conversation, id).await?;
            }
            Ok(conversation)
        };
        self.conversation.get_or_try_init(open).await
    }

    /// Starts a run as a turn of its own.
    pub async fn launch(
        &self,
        mut request: RunScript,
        arguments: Value,
        client: Attendance,
    ) -> Result<Arc<KeptRun>, Error> {
        let (conversation, settings) = (self.conversation().await?, &self.settings);
        let mut attended = self.attended.lock().await;
        let wanted = (client.shows_forms || client.draws_app || settings.console) && !settings.is_unattended;
        if *attended != Some(wanted) {
            settings.engine.open(self.id.clone(), Open::default().attended(wanted), None).await?;
            *attended = Some(wanted);
        }
        drop(attended);
        // Every word of a request is the model's, so none vouches for a destination.
        let updates = conversation.start_turn("").await?.updates;
        self.updates.lock().extend(updates);

        let own = if settings.is_kept { "" } else { self.id.as_str().trim_start_matches(PREFIX) };
        let id = format!("mcp_{own}{}", uuid::Uuid::new_v4().simple());
        request.tool_use_id = Some(id.clone());
        // With the app, the model ends its turn at a question, and may never come back for the result.
        request.detach_after = if client.draws_app { Some(0) } else { settings.answer_time.map(|time| time.as_secs()) };
        let after = conversation.last_seq();
        let job = conversation.start_script(request, None).await?;
        let run = McpRun::new(settings.clone(), conversation.clone(), id.clone(), after, job, client);
        let kept = KeptRun::start(id, arguments, run, settings.patience());
        let mut runs = self.runs.lock();
        for (is_delivered, most) in [(true, DELIVERED_RUNS), (false, UNCOLLECTED_RUNS)] {
            let is_finished = |run: &KeptRun| run.is_over() && run.delivered.lock().is_some() == is_delivered;
            let extra = runs.iter().filter(|run| is_finished(run)).count().saturating_sub(most);
            runs.extract_if(.., |run| is_finished(run)).take(extra).for_each(drop);
        }
        runs.push(kept.clone());
        Ok(kept)
    }

    /// The run with this id, which may be from before a restart.
    pub async fn named(&self, id: &str) -> Result<Option<Arc<KeptRun>>, Error> {
        let conversation = self.conversation().await?;
        if let Some(kept) = self.find(|run| run.id == id) {
            return Ok(Some(kept));
        }
        // A process with no conversation to keep makes one up, which its runs' ids name.
        let earlier = id
            .strip_prefix("mcp_")
            .filter(|rest| !self.settings.is_kept && rest.len() == 64)
            .and_then(|it| it.get(..32));
        let Some(earlier) =
            earlier.map(|own| ConversationId::from(format!("{PREFIX}{own}"))).filter(|it| *it != self.id)
        else {
            return self.adopt(conversation, id.into()).await;
        };
        let earlier = match self.settings.engine.conversation(&earlier).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            earlier => earlier?,
        };
        let Some(kept) = self.adopt(&earlier, id.into()).await? else { return Ok(None) };
        conversation.taint(ReportTaint::new("a script from before Sluicegate was restarted")).await?;
        self.settings.engine.open(earlier.id().clone(), Open::default(), None).await?;
        Ok(Some(kept))
    }

    /// Stops the runs that the client couldn't ask for again, as it quits.
    pub async fn stop_unannounced(&self) {
        let mut runs = self.runs.lock().clone();
        runs.retain(|run| !run.is_over() && !run.is_announced.load(Relaxed));
        runs.iter().for_each(|run| run.cancel());
        tokio::time::timeout(STOP_TIME, futures_util::future::join_all(runs.iter().map(|run| run.over()))).await.ok();
    }

    /// Follows a run that is in the journal.
    async fn adopt(&self, conversation: &Conversation, id: String) -> Result<Option<Arc<KeptRun>>, Error> {
        let Some((run_id, after)) = conversation.run_named(&id).await?.filter(|_| id.starts_with("mcp_")) else {
            return Ok(None);
        };
        let first = conversation.subscribe(after).next().await.map(|event| event.body);
        let script = if let Some(EventBody::ScriptRun(run)) = first { run.script } else { None };
        let job = conversation.join(&run_id).await?;
        let client = Attendance { shows_forms: true, draws_app: false };
        let run = McpRun::new(self.settings.clone(), conversation.clone(), id.clone(), after, job, client);
        let kept = KeptRun::start(id, serde_json::json!({ "script": script }), run, self.settings.patience());
        kept.is_announced.store(true, Relaxed);
        self.runs.lock().push(kept.clone());
        Ok(Some(kept))
    }

    pub fn find(&self, is_it: impl Fn(&KeptRun) -> bool) -> Option<Arc<KeptRun>> {
        self.runs.lock().iter().find(|run| is_it(run)).cloned()
    }

    /// A run's result, which is the same each time that it is asked for.
    pub async fn deliver(&self, kept: &KeptRun, result: CallToolResult) -> CallToolResult {
        if let Some(delivered) = kept.delivered.lock().clone() {
            return delivered;
        }
        kept.told().await;
        let result = self.with_news(result).await;
        kept.delivered.lock().get_or_insert(result).clone()
    }

    /// Whether this very call was cancelled after it may have made a change, and the model has yet to hear of that.
    pub async fn would_repeat_changes(&self, arguments: &Value) -> Result<bool, Error> {
        let tools = self.conversation().await?.tools()?;
        let is_read = |name: &str| tools.iter().any(|it| it.spec().name == name && it.profile().effect == Effect::Read);
        let changed =
            |result: &RunResult| result.run.tally.iter().any(|it| it.calls > it.declined && !is_read(&it.tool));
        for kept in self.untold().await {
            if script_of(&kept.arguments) == script_of(arguments)
                && kept.run.lock().await.outcome.iter().flatten().any(changed)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Puts before `result` what the runs did that were cancelled, or that ended detached, since the last result.
    pub async fn with_news(&self, result: CallToolResult) -> CallToolResult {
        let mut news = std::mem::take(&mut *self.updates.lock());
        for kept in self.untold().await {
            let account = wording::cancelled(&*kept.run.lock().await, kept.is_abandoned());
            if kept.delivered.lock().replace(wording::failure(account.clone())).is_none() {
                kept.told().await;
                news.push(account);
            }
        }
        wording::after(&news, result)
    }

    /// The cancelled runs that are over, and that no result has told of.
    async fn untold(&self) -> Vec<Arc<KeptRun>> {
        let mut runs = self.runs.lock().clone();
        runs.retain(|run| run.is_cancelled() && run.delivered.lock().is_none());
        tokio::time::timeout(STOP_TIME, futures_util::future::join_all(runs.iter().map(|run| run.over()))).await.ok();
        runs.retain(|run| run.is_over());
        runs
    }
}

pub fn script_of(arguments: &Value) -> Option<&str> {
    ["script", "code"].into_iter().filter_map(|key| arguments[key].as_str()).find(|script| !script.is_empty())
}
