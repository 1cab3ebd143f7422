//! The commands that bring a conversation into memory, take it out, hand it to another host or delete it.

use std::future::ready;
use std::time::Duration;

use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::Conversation;
use super::commands::{Command, Kind, Work, all_over, later};
use super::life_cycle::Job;
use super::owner::Loaded;
use crate::error::{Cause, Result};

/// How long calls in flight have to settle before their conversation moves.
const HANDOVER: Duration = Duration::from_secs(20);

/// Stops its jobs and has it unloaded. When it is sent again, it erases it, and says whether it was there.
#[derive(Clone, Serialize, Deserialize)]
pub struct Delete;

impl Command for Delete {
    type Reply = bool;
    const KIND: Kind = Kind::Urgent;

    fn begin(self, loaded: &mut Loaded) -> Result<Work<bool>> {
        let over = loaded.jobs.stop(|_| true);
        loaded.leave(None, HANDOVER);
        later(all_over(over).map(|_| Err(Cause::NotHere.error())))
    }

    fn unloaded(&self, conversation: &Conversation) -> Option<Work<bool>> {
        let (store, feed) = (conversation.host().journal.store.clone(), conversation.0.feed.clone());
        // The id may name a new conversation by now.
        Some(async move { Ok(!feed.has_ended() && store.delete(&feed.id).await.inspect(|_| feed.end())?) }.boxed())
    }
}

/// Asks for the conversation. A reply means that it stays: it has a job that can't move or, unless this is forced, a
/// backend here.
#[derive(Clone, Serialize, Deserialize)]
pub struct HandOver {
    pub to: String,
    pub force: bool,
}

impl Command for HandOver {
    type Reply = ();
    const KIND: Kind = Kind::Housekeeping;

    fn begin(self, loaded: &mut Loaded) -> Result<Work<()>> {
        if loaded.jobs.iter().any(|job| !job.durable) || !self.force && loaded.context.tools.has_live_backend() {
            loaded.keeps_jobs = true;
            return later(ready(Ok(())));
        }
        loaded.leave(Some(self.to), HANDOVER);
        Err(Cause::NotHere.error())
    }
}

/// Loading a conversation closes the jobs that can't go on, and wakes those whose time has come.
#[derive(Clone, Serialize, Deserialize)]
pub struct Load {
    pub keeps_jobs: bool,
}

impl Command for Load {
    type Reply = ();
    const KIND: Kind = Kind::Housekeeping;

    fn begin(self, loaded: &mut Loaded) -> Result<Work<()>> {
        loaded.keeps_jobs |= self.keeps_jobs;
        later(ready(Ok(())))
    }
}

/// Has it unloaded as soon as nothing runs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Unload;

impl Command for Unload {
    type Reply = ();
    const KIND: Kind = Kind::Housekeeping;

    fn begin(self, loaded: &mut Loaded) -> Result<Work<()>> {
        loaded.idle_at = Instant::now();
        later(ready(Ok(())))
    }

    fn unloaded(&self, _: &Conversation) -> Option<Work<()>> {
        Some(ready(Ok(())).boxed())
    }
}

/// Whether any job is at work, and not just waiting. If the conversation is being unloaded, the reply follows that.
#[derive(Clone, Serialize, Deserialize)]
pub struct IsAtWork;

impl Command for IsAtWork {
    type Reply = bool;
    const KIND: Kind = Kind::Housekeeping;

    fn begin(self, loaded: &mut Loaded) -> Result<Work<bool>> {
        let is_at_work =
            |job: &Job| !job.durable || job.wait.is_none() && loaded.context.questions.of(&job.id).is_none();
        later(ready(Ok(loaded.jobs.iter().any(is_at_work))))
    }

    fn unloaded(&self, _: &Conversation) -> Option<Work<bool>> {
        Some(ready(Ok(false)).boxed())
    }
}
