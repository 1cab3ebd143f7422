//! Waiting for a job's result. The job may lose its task meanwhile, leave memory, and end at another host.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use parking_lot::Mutex;
use sluicegate_journal::{JobId, JobKey};
use sluicegate_protocol::Waiting;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Conversation;
use super::commands::{Attend, Start, Work};
use crate::error::{Cause, Result};
use crate::job::{JobRequest, JobResult};
use crate::run::Repairer;

/// Between looks at a job that this host doesn't own.
const POLL: Duration = Duration::from_secs(1);

/// A job that has begun. It goes on whether or not its result is awaited.
pub struct Started<T> {
    conversation: Conversation,
    /// Gives the job, and its result unless it waits.
    first_task: Work<(JobId, Option<JobResult>)>,
    /// Absent if its caller only joined it by its id, and so can't be detached.
    request: Option<JobRequest>,
    pick: fn(JobResult) -> T,
}

/// What the callers of a conversation's jobs have in this host.
#[derive(Default)]
pub struct Followers(Mutex<HashMap<JobId, Followed>>);

#[derive(Default)]
struct Followed {
    result: watch::Sender<Option<Result<JobResult>>>,
    repairer: Option<Repairer>,
}

/// How a job stands in the journal.
enum Sighting {
    Over(JobResult),
    /// This host owns its conversation, and so will see it end.
    Here,
    Elsewhere,
}

impl<T: Send + 'static> Started<T> {
    pub fn result(self) -> Work<T> {
        self.result_unless(CancellationToken::new())
    }

    /// Gives up once `caller_gone` has fired and the job is only a row, so that nothing of it stays in memory.
    pub fn result_unless(self, caller_gone: CancellationToken) -> Work<T> {
        let Self { conversation, first_task, request, pick } = self;
        Box::pin(async move {
            let ended = async {
                match first_task.await? {
                    (_, Some(result)) => Ok(result),
                    (job, None) => {
                        let followed = caller_gone.run_until_cancelled(conversation.follow(job)).await;
                        followed.unwrap_or_else(|| Err(Cause::Moved.error()))
                    }
                }
            };
            let detached = OptionFuture::from(request.map(|request| conversation.detached(request).boxed()));
            let result = tokio::select! {
                biased;
                ended = ended => ended?,
                Some(detached) = detached => detached,
            };
            if let JobResult::Run(result) = &result
                && let Some(deferred) = &result.run.deferred_to
            {
                conversation.until_asked(deferred).boxed().await;
            }
            Ok(pick(result))
        })
    }
}

impl Followers {
    pub fn set_repairer(&self, job: &JobId, repairer: Option<Repairer>) {
        if repairer.is_some() {
            self.0.lock().entry(job.clone()).or_default().repairer = repairer;
        }
    }

    pub fn repairer(&self, job: &JobId) -> Option<Repairer> {
        self.0.lock().get(job)?.repairer.clone()
    }

    pub fn tell(&self, job: &JobId, result: Result<JobResult>) {
        if let Some(followed) = self.0.lock().remove(job) {
            followed.result.send_replace(Some(result));
        }
    }
}

impl Conversation {
    /// Returns once the job has begun, or been joined.
    pub(super) async fn start<T>(
        &self,
        request: JobRequest,
        repairer: Option<Repairer>,
        pick: fn(JobResult) -> T,
    ) -> Started<T> {
        let is_tied = repairer.is_some() || self.0.tools.has_live_backend();
        let start = Start { request: request.clone(), is_tied, is_local: true, repairer };
        let begun = CancellationToken::new();
        let (this, signal) = (self.clone(), begun.clone());
        let mut first_task = async move { this.send_and_signal(start, &signal).await }.boxed();
        if let Some(outcome) = begun.run_until_cancelled(&mut first_task).await {
            first_task = std::future::ready(outcome).boxed();
        }
        Started { conversation: self.clone(), first_task, request: Some(request), pick }
    }

    pub(super) fn joined<T>(&self, job: JobId, pick: fn(JobResult) -> T) -> Started<T> {
        let first_task = std::future::ready(Ok((job, None))).boxed();
        Started { conversation: self.clone(), first_task, request: None, pick }
    }

    async fn follow(&self, job: JobId) -> Result<JobResult> {
        let host = self.host();
        let mut told = self.0.followers.0.lock().entry(job.clone()).or_default().result.subscribe();
        let mut is_loaded = self.0.is_loaded.subscribe();
        let mut events = self.0.feed.watch();
        loop {
            let was_loaded = *is_loaded.borrow_and_update();
            let was_draining = host.is_draining();
            events.mark_unchanged();
            let sighting = self.look_for(&job).boxed().await;
            if let Some(result) = told.borrow().clone() {
                return result;
            }
            let is_here = match sighting {
                Ok(Sighting::Over(result)) => {
                    return Ok(result).inspect(|it| self.0.followers.tell(&job, Ok(it.clone())));
                }
                Ok(sighting) => matches!(sighting, Sighting::Here),
                Err(error) if error.may_pass() && !was_draining => false,
                Err(error) if error.may_pass() => return Err(Cause::Parked.error()),
                Err(error) => return Err(error),
            };
            tokio::select! {
                _ = told.changed() => {}
                _ = is_loaded.changed() => {}
                _ = events.changed(), if !was_loaded && is_here => {}
                () = host.suspend.cancelled(), if !was_draining => {}
                () = host.closed.cancelled(), if was_loaded => {
                    return told.borrow().clone().unwrap_or_else(|| Err(Cause::Parked.error()));
                }
                () = tokio::time::sleep(POLL), if !is_here => {}
            }
        }
    }

    async fn look_for(&self, id: &JobId) -> Result<Sighting> {
        let job = self.job(JobKey::Id(id.clone())).await?.ok_or_else(|| Cause::Moved.error())?;
        if let Some(last_seq) = job.last_seq {
            self.0.feed.catch_up(last_seq);
            return JobResult::stored(self.store(), id).await.map(Sighting::Over);
        }
        let owner = self.store().owner(self.id()).await?;
        let is_here = owner == Some(self.store().name());
        if self.host().is_draining() && (!is_here || !self.is_loaded() || job.durable && job.wait.is_some()) {
            return Err(Cause::Parked.error());
        }
        let lacks_backend =
            job.wait.is_some_and(|wait| wait.reason != Waiting::Person) && self.0.tools.has_live_backend();
        if owner.is_none() || !is_here && lacks_backend {
            // If this fails, there is another look soon.
            self.send(Attend).await.ok();
        }
        Ok(if is_here { Sighting::Here } else { Sighting::Elsewhere })
    }
}
