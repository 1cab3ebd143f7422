//! The engine: what all conversations share, and which of them are in memory.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use sluicegate_gate::Rules;
use sluicegate_protocol::{CallId, ConversationId, Limits, Open, RunId, RunState};
use sluicegate_runtime::{Pool, Program, Querier, Settings};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::admission::Admission;
use crate::conversation::Conversation;
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Journal, Retention};
use crate::redact::Redactor;
use crate::run::Repairer;
use crate::setup::{self, Setup};
use crate::tool::{Catalogue, Declared};
use crate::workspace::Workspace;

const EXPIRE_EVERY: Duration = Duration::from_secs(10 * 60);

pub struct Options {
    pub program: Program,
    /// Without one, the journal is kept in memory.
    pub data_dir: Option<PathBuf>,
    pub limits: Limits,
    pub rules: Rules,
    pub runtime: RuntimeOptions,
    pub retention: Retention,
    pub secrets: Vec<String>,
    /// Configuration files, which no tool may touch. The data directory is added to them.
    pub own_files: Vec<PathBuf>,
    pub catalogue: Arc<dyn Catalogue>,
    /// For runs that bring none of their own.
    pub repairer: Option<Repairer>,
}

/// How workers are run.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RuntimeOptions {
    /// With `false`, V8 runs without executable memory: slower, and harder to exploit.
    pub jit: bool,
    /// Refuse to run scripts when a layer of the jail is unavailable.
    pub require_jail: bool,
    /// Workers kept started ahead of their scripts.
    #[schemars(range(max = 256))]
    pub warm_workers: usize,
    /// The CPython, 3.9 or later, that runs Python scripts: a path, or a name to find on `PATH`.
    pub python: PathBuf,
}

impl Default for RuntimeOptions {
    fn default() -> Self {
        Self { jit: true, require_jail: false, warm_workers: 2, python: "python3".into() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Stats {
    pub running: u64,
    pub queued: u64,
    /// Those in memory.
    pub conversations: u64,
    pub runs_finished: [(RunState, u64); 3],
    pub calls: u64,
    pub questions: u64,
}

pub(crate) struct Services {
    pub limits: Limits,
    pub rules: Arc<Rules>,
    pub retention: Retention,
    pub own_files: Vec<PathBuf>,
    pub home: Option<PathBuf>,
    pub time_zone: String,
    pub catalogue: Arc<dyn Catalogue>,
    pub repairer: Option<Repairer>,
    pub redactor: Redactor,
    pub journal: Journal,
    pub pool: Pool,
    pub python: PathBuf,
    pub querier: Querier,
    /// Where large results are kept while their run lasts.
    pub scratch: PathBuf,
    pub admission: Admission,
    pub stats: Mutex<Stats>,
    /// Every run, direct call and undo. Once it is closed, no new one starts.
    pub jobs: TaskTracker,
    /// The parent of every job's token.
    pub stop_all: CancellationToken,
    /// Fires when the last event has been committed.
    pub closed: CancellationToken,
}

#[derive(Clone)]
pub struct Engine(Arc<Inner>);

struct Inner {
    services: Arc<Services>,
    conversations: Mutex<HashMap<ConversationId, Conversation>>,
}

impl Engine {
    /// Opens the journal, closes the runs that a crash left open, and starts the workers.
    pub fn start(options: Options) -> Result<Self> {
        let Options { program, data_dir, limits, rules, runtime, retention, secrets, own_files, catalogue, repairer } =
            options;
        rules.check().map_err(Error::invalid)?;
        let journal = Journal::open(data_dir.as_deref())?;
        let querier = Querier::new(program.clone(), &limits, runtime.require_jail);
        let pool = Pool::new(
            program,
            Settings::new(limits.memory_mb, runtime.jit),
            runtime.warm_workers,
            runtime.require_jail,
        );
        let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
        let runs_finished = [RunState::Done, RunState::Failed, RunState::Stopped].map(|state| (state, 0));
        let services = Services {
            rules: Arc::new(rules),
            python: runtime.python,
            querier,
            scratch: data_dir.clone().unwrap_or_else(std::env::temp_dir),
            retention,
            own_files: own_files.into_iter().chain(data_dir).map(real).collect(),
            home: std::env::home_dir().map(real),
            time_zone: setup::host_time_zone(),
            catalogue,
            repairer,
            redactor: Redactor::new(&secrets)?,
            journal,
            pool: pool.map_err(|why| Error::unavailable(format!("Workers can't be started: {why}.")))?,
            admission: Admission::new("The host", limits.runs, limits.queued_runs),
            limits,
            stats: Mutex::new(Stats { runs_finished, ..Stats::default() }),
            jobs: TaskTracker::new(),
            stop_all: CancellationToken::new(),
            closed: CancellationToken::new(),
        };
        let engine = Self(Arc::new(Inner { services: Arc::new(services), conversations: Mutex::default() }));
        for job in engine.0.services.journal.all_unfinished()? {
            // One that a live process owns is in use, and stays as it is.
            if let Ok(conversation) = engine.conversation(&job.conversation) {
                conversation.live().map(drop).ok();
                conversation.unload_if_idle(Duration::ZERO);
            }
        }
        engine.expire();
        tokio::spawn(sweep(Arc::downgrade(&engine.0)));
        Ok(engine)
    }

    /// `tools`, if given, replace the backend's tools. Nothing changes unless all of it is valid.
    pub async fn open(
        &self,
        id: ConversationId,
        open: Open,
        tools: Option<Vec<Arc<Declared>>>,
    ) -> Result<Conversation> {
        if id.as_str().is_empty() || id.as_str().len() > 200 || id.as_str().contains(char::is_control) {
            return Err(Error::invalid("A conversationId has 1 to 200 bytes, and no control characters."));
        }
        self.0.services.catalogue.prepare("").await;
        let conversation = match self.conversation(&id) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Setup::updated(&self.0.services, &Open::default(), open.clone())?;
                self.0.services.journal.create(&id)?;
                self.conversation(&id)?
            }
            other => other?,
        };
        conversation.update(open, tools).await?;
        Ok(conversation)
    }

    /// A conversation that was opened before, perhaps by another process.
    pub fn conversation(&self, id: &ConversationId) -> Result<Conversation> {
        let mut conversations = self.0.conversations.lock();
        if let Some(conversation) = conversations.get(id) {
            return Ok(conversation.clone());
        }
        if self.0.services.journal.setup(id)?.is_none() {
            let message = format!("{} Call conversation.open first.", Error::not_found("conversation", id));
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        let conversation = Conversation::new(self.0.services.clone(), id.clone())?;
        conversations.insert(id.clone(), conversation.clone());
        Ok(conversation)
    }

    /// Newest first.
    pub fn recent_runs(&self, limit: usize) -> Result<Vec<(ConversationId, RunId)>> {
        Ok(self
            .0
            .services
            .journal
            .recent_runs(limit)?
            .into_iter()
            .map(|run| (run.conversation, run.id.into()))
            .collect())
    }

    pub fn find_run(&self, id: &RunId) -> Result<ConversationId> {
        self.0.services.journal.run(id)?.map(|run| run.conversation).ok_or_else(|| Error::not_found("run", id))
    }

    pub fn find_call(&self, id: &CallId) -> Result<ConversationId> {
        self.0.services.journal.conversation_of(id)?.ok_or_else(|| Error::not_found("call", id))
    }

    pub fn stats(&self) -> Stats {
        let (running, queued) = self.0.services.admission.load();
        let conversations = self.0.conversations.lock().len() as u64;
        Stats { running, queued, conversations, ..self.0.services.stats.lock().clone() }
    }

    /// Refuses new work, gives the rest `grace` to finish, stops what is left, and ends the workers.
    pub async fn shutdown(&self, grace: Duration) {
        let services = &self.0.services;
        services.jobs.close();
        tokio::time::timeout(grace, services.jobs.wait()).await.ok();
        services.stop_all.cancel();
        services.jobs.wait().await;
        tokio::join!(services.pool.close(), services.catalogue.close());
        let engine = self.clone();
        tokio::task::spawn_blocking(move || engine.unload(Duration::ZERO)).await.ok();
        services.closed.cancel();
    }

    fn unload(&self, idle: Duration) {
        let conversations: Vec<_> = self.0.conversations.lock().values().cloned().collect();
        conversations.into_iter().for_each(|conversation| conversation.unload_if_idle(idle));
        self.0.conversations.lock().retain(|_, conversation| conversation.is_needed());
    }

    fn expire(&self) {
        let Inner { services, conversations } = &*self.0;
        if let Err(error) = services.journal.expire(&services.retention, |id| conversations.lock().contains_key(id)) {
            tracing::warn!("old conversations could not be expired: {error}");
        }
    }
}

impl Services {
    pub fn workspace(&self, folder: &Path) -> io::Result<Arc<Workspace>> {
        Workspace::open(folder, self.journal.store.clone(), self.retention.image_bytes())
    }

    pub fn workspace_at(&self, root: PathBuf) -> Arc<Workspace> {
        Workspace::at(root, self.journal.store.clone(), self.retention.image_bytes())
    }
}

async fn sweep(engine: Weak<Inner>) {
    let mut expired = tokio::time::Instant::now();
    while let Some(idle) = engine.upgrade().map(|inner| Duration::from_secs(inner.services.retention.idle_seconds)) {
        tokio::time::sleep((idle / 4).min(Duration::from_secs(30))).await;
        let Some(engine) = engine.upgrade().map(Engine) else { return };
        let due = expired.elapsed() >= EXPIRE_EVERY;
        if due {
            expired = tokio::time::Instant::now();
        }
        let sweep = move || {
            engine.unload(idle);
            if due {
                engine.expire();
            }
        };
        tokio::task::spawn_blocking(sweep).await.ok();
    }
}
