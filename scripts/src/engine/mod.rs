//! The engine: starts what all conversations share, and knows which of them are in memory.

mod durable_runs;
mod journal_options;
mod operations;
mod options;
mod other_hosts;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::StreamExt;
use parking_lot::Mutex;
use sluicegate_journal::{JobId, JobKey, Journal, Store, Token};
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{CallId, ConversationId, Open, RunId};
use sluicegate_runtime::{Pool, PoolOptions, Settings};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::durable_runs::{DurableRun, Lack};
pub use self::journal_options::JournalOptions;
pub use self::options::{Options, RuntimeOptions};
use crate::admission::Admission;
use crate::conversation::{Conversation, Defaults, Facilities, Profiles, Setup, Update, host_time_zone};
use crate::error::{Cause, Error, ErrorKind, Result};
use crate::ids::check_name;
use crate::run::{TRIALS_AT_ONCE, Workers};
use crate::telemetry::Metrics;
use crate::toolbox::{Backend, Toolboxes};

const EXPIRE_EVERY: Duration = Duration::from_secs(10 * 60);
const UNLOADS_AT_ONCE: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct Stats {
    pub running: u64,
    pub queued: u64,
    pub parked: u64,
    /// Those in memory.
    pub conversations: u64,
    pub metrics: Metrics,
}

#[derive(Clone)]
pub struct Engine(Arc<Inner>);

struct Inner {
    host: Arc<Facilities>,
    journal_options: JournalOptions,
    conversations: Mutex<HashMap<ConversationId, Conversation>>,
    /// Fires when what a crash left open has been closed, and what is due has expired.
    ready: CancellationToken,
}

impl Engine {
    /// Opens the journal and starts the workers. Closing the runs that a crash left open goes on in the background.
    pub fn start(options: Options) -> Result<Self> {
        let Options {
            program,
            data_dir,
            limits,
            rules,
            profiles,
            runtime,
            journal: journal_options,
            secrets,
            own_files,
            catalogue,
            repairer,
        } = options;
        rules.check().map_err(Error::invalid)?;
        let redactor = Redactor::new(&secrets)
            .map_err(|why| Error::invalid(format!("The secrets to redact can't be used: {why}.")))?;
        let unstarted = |what| move |source| Cause::Start { what, source: Arc::new(source) }.error();
        let journal = Journal::new(journal_options.open(data_dir.as_deref())?).map_err(unstarted("The journal"))?;
        let settings = Settings::new(limits.memory_mb, runtime.jit);
        let RuntimeOptions { warm_workers: warm, require_jail, fork, .. } = runtime;
        let pool =
            Pool::new(program, settings, PoolOptions { warm, require_jail, fork }).map_err(unstarted("Workers"))?;
        let workers = Workers {
            querier: pool.querier(&limits),
            pool,
            python: runtime.python,
            scratch: Arc::new(data_dir.clone().unwrap_or_else(std::env::temp_dir)),
            admission: Admission::new("The host", limits.runs, limits.queued_runs),
            trials: Semaphore::new(TRIALS_AT_ONCE),
            parking_places: Arc::new(Semaphore::new(limits.parked_runs)),
        };
        let (rules, real) = (Arc::new(rules), |path: PathBuf| path.canonicalize().unwrap_or(path));
        let defaults = Defaults {
            rules: rules.clone(),
            profiles: Profiles::new(profiles),
            own_files: own_files.into_iter().chain(data_dir).map(real).collect(),
            home: std::env::home_dir().map(real),
            time_zone: host_time_zone(),
            redactor: Arc::new(redactor),
        };
        let host = Facilities {
            journal,
            limits: Arc::new(limits),
            defaults,
            image_bytes: journal_options.image_bytes(),
            toolboxes: Arc::new(Toolboxes::new(catalogue, rules)),
            workers: Arc::new(workers),
            metrics: Arc::default(),
            repairer,
            jobs: TaskTracker::new(),
            suspend: CancellationToken::new(),
            shutdown: CancellationToken::new(),
            closed: CancellationToken::new(),
        };
        let engine = Self(Arc::new(Inner {
            host: Arc::new(host),
            journal_options,
            conversations: Mutex::default(),
            ready: CancellationToken::new(),
        }));
        tokio::spawn(engine.clone().tidy_up());
        tokio::spawn(other_hosts::listen(Arc::downgrade(&engine.0), engine.0.host.journal.store.clone()));
        tokio::spawn(sweep(Arc::downgrade(&engine.0)));
        Ok(engine)
    }

    /// Nothing changes unless all of it is valid.
    pub async fn open(&self, id: ConversationId, open: Open, backend: Option<Backend>) -> Result<Conversation> {
        check_name("conversationId", Some(id.as_str()))?;
        let host = &self.0.host;
        host.toolboxes.catalogue.prepare("").await;
        let update = Update::checked(open, host.journal.store.clone(), host.image_bytes).await?;
        let known = async { self.conversation(&id).await?.recover().await };
        if let Err(error) = known.await {
            if error.kind() != ErrorKind::NotFound {
                return Err(error);
            }
            Setup::new(&host.defaults, Open::default(), None).updated(&host.defaults, update.clone())?;
            // Another process may have expired it while this one kept its handle.
            self.forget(&id, |conversation| !conversation.is_loaded() && conversation.last_seq() > 0);
            self.store().create(&id).await?;
        }
        let conversation = self.conversation(&id).await?;
        conversation.update(update, backend.unwrap_or_default()).await?;
        Ok(conversation)
    }

    /// A conversation that was opened before, perhaps by another process.
    pub async fn conversation(&self, id: &ConversationId) -> Result<Conversation> {
        self.0.ready.cancelled().await;
        self.handle(id).await
    }

    /// Newest first.
    pub async fn recent_runs(&self, limit: usize) -> Result<Vec<(ConversationId, RunId)>> {
        self.0.ready.cancelled().await;
        let runs = self.store().recent_runs(limit).await?.into_iter();
        Ok(runs
            .filter_map(|job| if let JobId::Run(run) = job.id { Some((job.conversation, run)) } else { None })
            .collect())
    }

    pub async fn find_run(&self, id: &RunId) -> Result<ConversationId> {
        let job = self.store().job(JobKey::Id(JobId::Run(id.clone()))).await?;
        job.map(|job| job.conversation).ok_or_else(|| Error::not_found("run", id))
    }

    pub async fn find_call(&self, id: &CallId) -> Result<ConversationId> {
        let job = self.store().job(JobKey::Made(id.clone())).await?;
        job.map(|job| job.conversation).ok_or_else(|| Error::not_found("call", id))
    }

    pub async fn add_token(&self, hash: [u8; 32], token: Token) -> Result<()> {
        check_name("name in `by`", token.by.as_deref())?;
        Ok(self.store().add_token(hash, token).await?)
    }

    /// A person's token that is still good.
    pub async fn token(&self, hash: [u8; 32]) -> Result<Option<Token>> {
        Ok(self.store().token(hash).await?)
    }

    pub fn stats(&self) -> Stats {
        let Facilities { workers, metrics, limits, .. } = &*self.0.host;
        let (running, queued) = workers.admission.load();
        Stats {
            running,
            queued,
            parked: (limits.parked_runs - workers.parking_places.available_permits()) as u64,
            conversations: self.0.conversations.lock().values().filter(|conversation| conversation.is_loaded()).count()
                as u64,
            metrics: metrics.lock().clone(),
        }
    }

    /// Refuses new work, parks durable jobs, gives the rest `grace` to finish, stops what is left, and ends the workers.
    pub async fn shutdown(&self, grace: Duration) {
        let host = &self.0.host;
        host.suspend.cancel();
        self.0.ready.cancelled().await;
        host.jobs.close();
        tokio::time::timeout(grace, host.jobs.wait()).await.ok();
        host.shutdown.cancel();
        host.jobs.wait().await;
        tokio::join!(host.workers.pool.close(), host.toolboxes.catalogue.close());
        self.unload(Duration::ZERO).await;
        if let Err(error) = self.store().close().await {
            tracing::warn!("the journal could not be closed: {error}");
        }
        host.closed.cancel();
    }

    async fn handle(&self, id: &ConversationId) -> Result<Conversation> {
        let known = self.0.conversations.lock().get(id).cloned();
        if let Some(conversation) = known {
            if !conversation.is_loaded() {
                self.refresh(std::slice::from_ref(&conversation)).await?;
            }
            if !conversation.has_ended() {
                return Ok(conversation);
            }
        }
        let last_seq = self.store().last_seq(id).await?.ok_or_else(|| Cause::NotOpened(id.to_string()).error())?;
        let new = || Conversation::new(self.0.host.clone(), id.clone(), last_seq);
        self.forget(id, Conversation::has_ended);
        Ok(self.0.conversations.lock().entry(id.clone()).or_insert_with(new).clone())
    }

    async fn tidy_up(self) {
        let _ready = self.0.ready.clone().drop_guard();
        self.close_what_was_left().await;
        // A shared journal may be large, and other hosts use it while it expires anyway.
        if self.0.host.hosts().is_some() {
            self.0.ready.cancel();
        }
        self.expire().await;
    }

    /// Closes the jobs of dead hosts that aren't durable, and says of their durable runs that they wait.
    async fn close_what_was_left(&self) {
        for id in
            self.store().with_jobs_to_close().await.inspect_err(|error| tracing::warn!("{error}")).unwrap_or_default()
        {
            // One that a live process owns is in use, and stays as it is.
            if let Ok(conversation) = self.handle(&id).await {
                conversation.recover().await.ok();
                conversation.unload_if_idle(Duration::ZERO).await;
            }
        }
        for job in self.store().runs_at_work().await.unwrap_or_default() {
            if let Ok(conversation) = self.handle(&job.conversation).await {
                conversation.note_host_gone(job).await.ok();
            }
        }
    }

    async fn unload(&self, idle: Duration) {
        let loaded: Vec<_> = self.0.conversations.lock().values().filter(|it| it.is_loaded()).cloned().collect();
        let unload = |conversation: Conversation| async move { conversation.unload_if_idle(idle).await };
        futures_util::stream::iter(loaded).for_each_concurrent(UNLOADS_AT_ONCE, unload).await;
        self.0.conversations.lock().retain(|_, conversation| conversation.is_needed());
        self.0.host.toolboxes.sweep();
    }

    async fn expire(&self) {
        let held =
            self.0.conversations.lock().iter().filter(|(_, it)| it.is_held()).map(|(id, _)| id.clone()).collect();
        match self.store().expire(self.0.journal_options.expiry(&self.0.host.limits, held)).await {
            Ok(expired) if expired.is_empty() => {}
            Ok(expired) => {
                tracing::warn!(
                    conversations = expired.len(),
                    "expired from the journal, by journal.days or journal.max_mb"
                );
                for id in expired {
                    tracing::info!(conversation = ?id.as_str(), "expired");
                    self.forget(&id, |conversation| !conversation.is_loaded());
                }
            }
            Err(error) => tracing::warn!("old conversations could not be expired: {error}"),
        }
    }

    /// Drops a handle whose conversation has expired, if `is_stale` says that it is from before that.
    fn forget(&self, id: &ConversationId, is_stale: impl Fn(&Conversation) -> bool) {
        let mut conversations = self.0.conversations.lock();
        if conversations.get(id).is_some_and(is_stale) {
            conversations.remove(id).inspect(Conversation::expire);
        }
    }

    fn store(&self) -> &dyn Store {
        &*self.0.host.journal.store
    }
}

async fn sweep(engine: Weak<Inner>) {
    let mut expired = tokio::time::Instant::now();
    while let Some(idle) = engine.upgrade().map(|inner| Duration::from_secs(inner.journal_options.idle_seconds)) {
        tokio::time::sleep((idle / 4).min(Duration::from_secs(30))).await;
        let Some(engine) = engine.upgrade().map(Engine) else { return };
        engine.unload(idle).await;
        if expired.elapsed() >= EXPIRE_EVERY {
            expired = tokio::time::Instant::now();
            engine.expire().await;
        }
    }
}
