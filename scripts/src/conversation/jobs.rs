//! A conversation's runs, or its direct calls, that aren't over.

use std::collections::HashMap;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, join_all};
use parking_lot::Mutex;
use sluicegate_journal::JobId;
use tokio_util::sync::CancellationToken;

use crate::error::Result;
use crate::fingerprint::Fingerprint;

pub type Outcome<T> = BoxFuture<'static, Result<T>>;

pub struct Jobs<T>(Mutex<HashMap<JobId, Entry<T>>>);

struct Entry<T> {
    tool_use_id: Option<String>,
    fingerprint: Fingerprint,
    stop: CancellationToken,
    outcome: Shared<Outcome<T>>,
}

/// Whether a job was there already.
pub enum Found<T> {
    Joined(Outcome<T>),
    Started(Outcome<T>),
}

impl<T: Clone + Send + Sync + 'static> Jobs<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// Joins the job that `tool_use_id` names, or adds the one that `spawn` starts with its token for Stop. That job
    /// must [`remove`](Self::remove) itself when it is over.
    pub fn join_or_add(
        &self,
        id: JobId,
        tool_use_id: Option<String>,
        fingerprint: Fingerprint,
        spawn: impl FnOnce(CancellationToken) -> Outcome<T>,
    ) -> Found<T> {
        let mut jobs = self.0.lock();
        if let Some(job) = jobs.values().find(|job| tool_use_id.is_some() && job.tool_use_id == tool_use_id) {
            return Found::Joined(match fingerprint.check(job.fingerprint) {
                Ok(()) => job.outcome.clone().boxed(),
                Err(error) => std::future::ready(Err(error)).boxed(),
            });
        }
        let stop = CancellationToken::new();
        let outcome = spawn(stop.clone()).shared();
        jobs.insert(id, Entry { tool_use_id, fingerprint, stop, outcome: outcome.clone() });
        Found::Started(outcome.boxed())
    }

    pub fn join(&self, id: &JobId) -> Option<Outcome<T>> {
        self.0.lock().get(id).map(|job| job.outcome.clone().boxed())
    }

    pub fn remove(&self, id: &JobId) {
        self.0.lock().remove(id);
    }

    pub fn ids(&self) -> Vec<JobId> {
        self.0.lock().keys().cloned().collect()
    }

    /// Waits for those that there are now.
    pub async fn ended(&self) {
        let outcomes: Vec<_> = self.0.lock().values().map(|job| job.outcome.clone()).collect();
        join_all(outcomes).await;
    }

    /// Stops one job, or all, and waits for the end. Says whether there was any.
    pub async fn stop(&self, only: Option<&JobId>) -> bool {
        let ending: Vec<_> = {
            let jobs = self.0.lock();
            let chosen = jobs.iter().filter(|(id, _)| only.is_none_or(|only| only == *id)).map(|(_, job)| job);
            chosen.inspect(|job| job.stop.cancel()).map(|job| job.outcome.clone()).collect()
        };
        !join_all(ending).await.is_empty()
    }
}
