//! A conversation while it is in memory: the gate's history, its open questions and its jobs.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, join_all};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use sluicegate_gate::{Fact, History};
use sluicegate_protocol::{CallResult, Open, PermissionId, RunResult};
use tokio::sync::{Semaphore, oneshot};
use tokio_util::sync::CancellationToken;

use crate::admission::Admission;
use crate::call::Waiting;
use crate::engine::Services;
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Commit, Feed, JobKind, Record};
use crate::recovery;
use crate::setup::Setup;
use crate::tool::Declared;
use crate::toolbox::Toolbox;

pub struct Live {
    pub services: Arc<Services>,
    pub feed: Arc<Feed>,
    pub state: Mutex<State>,
    pub admission: Admission,
    pub runs: Jobs<RunResult>,
    pub calls: Jobs<CallResult>,
    /// Direct calls share one order and one set of slots, as a run's calls do.
    pub direct_order: Arc<tokio::sync::Mutex<()>>,
    pub direct_slots: Semaphore,
    last_direct: Mutex<oneshot::Receiver<()>>,
    tools: Mutex<Tools>,
}

pub struct State {
    pub setup: Arc<Setup>,
    pub history: History,
    pub questions: HashMap<PermissionId, Waiting>,
    /// Taint marks that are in the history but not yet known to be on disk.
    pub unsynced_marks: u64,
}

struct Tools {
    own: Vec<Arc<Declared>>,
    /// With the catalogue's version when it was built.
    built: Option<(u64, Arc<Toolbox>)>,
}

/// The runs, or the direct calls, that aren't over.
pub type Jobs<T> = Arc<Mutex<HashMap<String, Job<T>>>>;

pub struct Job<T> {
    tool_use_id: Option<String>,
    cancel: CancellationToken,
    result: Shared<BoxFuture<'static, Result<T>>>,
}

impl State {
    /// Folds facts into the history. Queue the records before the lock is released, so that both have one order.
    pub fn learn(&mut self, facts: impl IntoIterator<Item = Fact>) -> Vec<Record> {
        facts.into_iter().inspect(|fact| self.history.apply(fact)).map(Record::Fact).collect()
    }
}

impl Live {
    pub fn load(services: Arc<Services>, feed: Arc<Feed>, own_tools: Vec<Arc<Declared>>) -> Result<Arc<Self>> {
        let (journal, limits) = (&services.journal, &services.limits);
        journal.claim(&feed.id)?;
        // Another process may have written since this one last did.
        feed.seq.send_replace(journal.last_seq(&feed.id)?);
        recovery::close_unfinished(&services, &feed)?;
        let given = journal.setup(&feed.id)?.ok_or_else(|| Error::not_found("conversation", &feed.id))?;
        let state = State {
            setup: Arc::new(Setup::stored(&services, given)),
            history: journal.history(&feed.id)?,
            questions: HashMap::new(),
            unsynced_marks: 0,
        };
        Ok(Arc::new(Self {
            state: Mutex::new(state),
            admission: Admission::new("The conversation", limits.conversation_runs, limits.conversation_queued_runs),
            runs: Jobs::default(),
            calls: Jobs::default(),
            direct_order: Arc::default(),
            direct_slots: Semaphore::new(limits.parallel_calls),
            last_direct: Mutex::new(oneshot::channel().1),
            tools: Mutex::new(Tools { own: own_tools, built: None }),
            services,
            feed,
        }))
    }

    pub fn update(&self, mut open: Open, own: Vec<Arc<Declared>>) -> Result<impl Future<Output = Result<()>> + use<>> {
        let grants = open.grants.take();
        let mut tools = self.tools.lock();
        let setup = Arc::new(Setup::updated(&self.services, &self.setup().given, open)?);
        *tools = Tools { built: Some(self.build_toolbox(&setup, &own)?), own };
        let mut state = self.state.lock();
        let mut records = state.learn(grants.as_deref().map(Fact::grants_given));
        if setup.given != state.setup.given {
            records.push(Record::Setup(Box::new(setup.given.clone())));
        }
        state.setup = setup;
        Ok(self.commit(records, Commit::HAPPENED_DURABLY))
    }

    pub fn setup(&self) -> Arc<Setup> {
        self.state.lock().setup.clone()
    }

    pub fn toolbox(&self) -> Result<Arc<Toolbox>> {
        let mut tools = self.tools.lock();
        let built = match tools.built.take().filter(|(version, _)| *version == self.services.catalogue.version()) {
            Some(built) => built,
            None => self.build_toolbox(&self.setup(), &tools.own)?,
        };
        Ok(tools.built.insert(built).1.clone())
    }

    /// A direct call's place in line: what to wait for, and what to drop to let the next one go.
    pub fn direct_line(&self) -> (oneshot::Receiver<()>, oneshot::Sender<()>) {
        let (next, last) = oneshot::channel();
        (std::mem::replace(&mut self.last_direct.lock(), last), next)
    }

    pub fn append(&self, records: Vec<Record>) {
        if !records.is_empty() {
            self.services.journal.writer.append(&self.feed, records);
        }
    }

    pub fn commit(&self, records: Vec<Record>, commit: Commit) -> impl Future<Output = Result<()>> + use<> {
        self.services.journal.writer.commit(&self.feed, records, commit)
    }

    pub fn accepts_work(&self) -> Result<()> {
        if self.services.jobs.is_closed() { Err(Error::unavailable("The host is shutting down.")) } else { Ok(()) }
    }

    /// Runs `work` to its end, whether or not anyone still waits for it.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> BoxFuture<'static, Result<T>> {
        let lost = |why| Err(Error::unavailable(format!("The host failed while it served this: {why}.")));
        self.services.jobs.spawn(work).map(move |joined| joined.unwrap_or_else(lost)).boxed()
    }

    /// Joins the job that `tool_use_id` names, or starts the one that `begin` makes from a new id and its token.
    pub fn join_or_start<T, F>(
        &self,
        jobs: &Jobs<T>,
        kind: JobKind,
        tool_use_id: Option<String>,
        begin: impl FnOnce(String, CancellationToken) -> Result<F>,
    ) -> Result<BoxFuture<'static, Result<T>>>
    where
        T: Clone + DeserializeOwned + Send + Sync + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let mut working = jobs.lock();
        if let Some(used) = &tool_use_id {
            if used.is_empty() || used.len() > 200 {
                return Err(Error::invalid("A toolUseId has 1 to 200 bytes."));
            }
            if let Some(job) = working.values().find(|job| job.tool_use_id == tool_use_id) {
                return Ok(job.result.clone().boxed());
            }
            if let Some(stored) = self.services.journal.result_of(&self.feed.id, kind, used)? {
                let lost = || {
                    Error::new(
                        ErrorKind::Journal,
                        "This toolUseId has run, but its result isn't in the journal yet. It is not run again.",
                    )
                };
                return Ok(std::future::ready(stored.ok_or_else(lost)).boxed());
            }
        }
        self.accepts_work()?;
        let (id, cancel) = (new_id(kind.name()), self.services.stop_all.child_token());
        let work = begin(id.clone(), cancel.clone())?;
        let (jobs, over) = (jobs.clone(), id.clone());
        let result = self.spawn(work.inspect(move |_| drop(jobs.lock().remove(&over)))).shared();
        working.insert(id, Job { tool_use_id, cancel, result: result.clone() });
        Ok(result.boxed())
    }

    /// Stops one run, or every job, and waits for the end. Says whether there was any.
    pub async fn stop(&self, only: Option<&str>) -> bool {
        fn cancel<T: Clone + Send + Sync + 'static>(jobs: &Jobs<T>, only: Option<&str>) -> Vec<BoxFuture<'static, ()>> {
            let jobs = jobs.lock();
            let chosen = jobs.iter().filter(|(id, _)| only.is_none_or(|only| only == *id)).map(|(_, job)| job);
            chosen.inspect(|job| job.cancel.cancel()).map(|job| job.result.clone().map(drop).boxed()).collect()
        }
        let mut ending = cancel(&self.runs, only);
        if only.is_none() {
            ending.extend(cancel(&self.calls, None));
        }
        !join_all(ending).await.is_empty()
    }

    fn build_toolbox(&self, setup: &Setup, own: &[Arc<Declared>]) -> Result<(u64, Arc<Toolbox>)> {
        let Services { catalogue, rules, .. } = &*self.services;
        let version = catalogue.version();
        let tools = catalogue.tools(&setup.builtins).into_iter().chain(own.iter().cloned()).collect();
        Ok((version, Arc::new(Toolbox::new(tools, rules, catalogue.clone())?)))
    }
}

/// An id that can't be guessed, short enough to type.
pub fn new_id(prefix: &str) -> String {
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    format!("{prefix}_{:08x}{:012x}", high >> 32, low & 0xffff_ffff_ffff)
}
