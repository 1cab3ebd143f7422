//! The engine: starts what all conversations share, and knows which of them are in memory.

mod durable_runs;
mod housekeeping;
mod journal_options;
mod operations;
mod options;
mod other_hosts;
#[cfg(test)]
mod tests;
pub mod webhooks;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use sluicegate_journal::{JobId, JobKey, Journal, Store, Token, now};
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{CallId, ConversationId, Open, RunId, Servers};
use sluicegate_runtime::{Pool, PoolOptions, Settings};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::durable_runs::{DurableRun, MissingDependency};
pub use self::journal_options::JournalOptions;
pub use self::options::{Options, RuntimeOptions};
use crate::admission::Admission;
use crate::conversation::{Conversation, Defaults, Known, Profiles, Setup, SharedServices, Update, host_time_zone};
use crate::error::{Cause, Error, ErrorKind, Result};
use crate::ids::{check_name, check_roles};
use crate::run::{TRIALS_AT_ONCE, Workers};
use crate::telemetry::Metrics;
use crate::tool::Tool;
use crate::toolbox::{Backend, ServerValues, Toolboxes};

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
    host: Arc<SharedServices>,
    journal_options: JournalOptions,
    conversations: Mutex<HashMap<ConversationId, Known>>,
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
            model,
            webhooks,
        } = options;
        rules.check().map_err(Error::invalid)?;
        let redactor = Redactor::new(&secrets)
            .map_err(|why| Error::invalid(format!("The secrets to redact can't be used: {why}.")))?;
        let unstarted = |what| move |source| Cause::Start { what, source: Arc::new(source) }.error();
        let receivers = webhooks.iter().map(|receiver| receiver.name.clone()).collect();
        let journal = Journal::new(journal_options.open(data_dir.as_deref())?.with_webhooks(receivers));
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
            parked: 0.into(),
        };
        let (rules, real) = (Arc::new(rules), |path: PathBuf| path.canonicalize().unwrap_or(path));
        let redactor = Arc::new(redactor);
        let defaults = Defaults {
            rules: rules.clone(),
            limits: limits.clone(),
            profiles: Profiles::new(profiles),
            own_files: own_files.into_iter().chain(data_dir).map(real).collect(),
            home: std::env::home_dir().map(real),
            time_zone: host_time_zone(),
            redactor: redactor.clone(),
        };
        let host = SharedServices {
            journal,
            toolboxes: Arc::new(Toolboxes::new(catalogue, rules, redactor, model, &limits)),
            limits: Arc::new(limits),
            defaults,
            image_bytes: journal_options.image_bytes(),
            workers: Arc::new(workers),
            metrics: Arc::default(),
            repairer,
            idle_time: Duration::from_secs(journal_options.idle_seconds),
            started_at: now(),
            owners: TaskTracker::new(),
            timer: Arc::default(),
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
        engine.start_housekeeping();
        for receiver in webhooks {
            tokio::spawn(webhooks::deliver(Arc::downgrade(&engine.0), receiver));
        }
        tokio::spawn(other_hosts::listen(Arc::downgrade(&engine.0), engine.0.host.journal.store.clone()));
        Ok(engine)
    }

    /// Nothing changes unless all of it is valid.
    pub async fn open(&self, id: ConversationId, open: Open, backend: Option<Backend>) -> Result<Conversation> {
        self.open_from(None, id, open, backend).await
    }

    /// The same for a backend's `connection`, whose servers' values another connection's release leaves alone.
    pub async fn open_from(
        &self,
        connection: Option<Arc<dyn Tool>>,
        id: ConversationId,
        mut open: Open,
        backend: Option<Backend>,
    ) -> Result<Conversation> {
        check_name("conversationId", Some(id.as_str()))?;
        let host = &self.0.host;
        let secrets = open.servers.as_ref().map(|servers| host.toolboxes.catalogue.check_servers(servers));
        let secrets = secrets.transpose().map_err(Error::invalid)?.unwrap_or_default();
        let values = open.servers.clone().map(|servers| ServerValues::new(servers, secrets, connection.as_ref()));
        for variables in open.servers.iter_mut().flat_map(Servers::values_mut) {
            *variables = variables.without_values();
        }
        if open.tenant.is_none() && open.user_id.is_none() && open.servers.is_none() {
            // So that its grants can be checked against the servers' tools.
            host.toolboxes.catalogue.prepare("").await;
        }
        let services = host.clone();
        let update = tokio::task::spawn_blocking(move || Update::checked(open, &services));
        let mut update = update.await.unwrap_or_else(|_| Err(Cause::Panicked.error()))?;
        update.values = values;
        let backend = backend.unwrap_or_default();
        let open = async || {
            let conversation = self.conversation(&id).await?;
            conversation.update(update.clone(), backend.clone()).await.map(|()| conversation)
        };
        match open().await {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            opened => return opened,
        }
        Setup::new(&host.defaults, Open::default(), None, host.defaults.redactor.clone())
            .updated(&host.defaults, update.clone())?;
        // Another process may have expired it while this one kept its handle.
        self.forget(&id, |known| !known.is_loaded() && known.feed.last_seq() > 0);
        self.store().create(&id).await?;
        open().await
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
        check_roles(&token.roles)?;
        Ok(self.store().add_token(hash, token).await?)
    }

    /// A person's token that is still good.
    pub async fn token(&self, hash: [u8; 32]) -> Result<Option<Token>> {
        Ok(self.store().token(hash).await?)
    }

    pub fn stats(&self) -> Stats {
        let SharedServices { workers, metrics, .. } = &*self.0.host;
        let (running, queued) = workers.admission.load();
        Stats {
            running,
            queued,
            parked: workers.parked.load(Relaxed),
            conversations: self.0.conversations.lock().values().filter(|known| known.is_loaded()).count() as u64,
            metrics: metrics.lock().clone(),
        }
    }

    /// From now on it takes answers, but starts no work and wakes no job.
    pub fn leave_jobs_waiting(&self) {
        self.0.host.suspend.cancel();
    }

    /// Refuses new work, parks durable jobs, gives the rest `grace` to finish, stops what is left, and ends the workers.
    pub async fn shutdown(&self, grace: Duration) {
        let host = &self.0.host;
        host.suspend.cancel();
        self.0.ready.cancelled().await;
        host.owners.close();
        tokio::time::timeout(grace, host.owners.wait()).await.ok();
        host.shutdown.cancel();
        host.owners.wait().await;
        tokio::join!(host.workers.pool.close(), host.toolboxes.catalogue.close());
        if let Err(error) = self.store().close().await {
            tracing::warn!("the journal could not be closed: {error}");
        }
        host.closed.cancel();
    }

    /// Whether it refuses new work. It still takes answers and tools' replies.
    pub fn is_draining(&self) -> bool {
        self.0.host.is_draining()
    }

    /// Whether it can record a change.
    pub fn has_journal(&self) -> bool {
        self.store().is_healthy()
    }

    async fn handle(&self, id: &ConversationId) -> Result<Conversation> {
        let host = &self.0.host;
        let is_away = self.0.conversations.lock().get(id).is_some_and(|known| !known.is_loaded());
        if is_away {
            self.refresh(std::slice::from_ref(id)).await?;
        }
        self.forget(id, |known| known.feed.has_ended());
        if let Some(known) = self.0.conversations.lock().get_mut(id) {
            return Ok(known.handle(host));
        }
        let last_seq = self.store().last_seq(id).await?.ok_or_else(|| Cause::NotOpened(id.to_string()).error())?;
        let new = || Known::new(host, id.clone(), last_seq);
        Ok(self.0.conversations.lock().entry(id.clone()).or_insert_with(new).handle(host))
    }

    /// Forgets a conversation whose records have gone, if `is_stale` says that it is known from before that. Its
    /// subscriptions end.
    fn forget(&self, id: &ConversationId, is_stale: impl Fn(&Known) -> bool) {
        let mut conversations = self.0.conversations.lock();
        if conversations.get(id).is_some_and(is_stale) {
            conversations.remove(id).inspect(|known| known.feed.end());
        }
    }

    fn store(&self) -> &Store {
        &self.0.host.journal.store
    }
}
