//! Getting each request to the conversation's owner, when several hosts share the journal.
//!
//! A backend's tools can be called only at the host that it is connected to. So a request that brings tools moves the
//! conversation there, and any other goes to the owner as a letter.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use serde::de::DeserializeOwned;
use sluicegate_journal::{JobKey, JournalError};
use sluicegate_protocol::{CallResult, CallTool, ConversationId, RunResult, RunScript};
use tokio::time::sleep;

use super::errand::Errand;
use super::jobs::Outcome;
use super::leaving::{self, HANDOVER};
use super::loaded::LoadedConversation;
use super::{Conversation, Update};
use crate::error::{Cause, Error, Result};
use crate::run::Repairer;
use crate::toolbox::{Backend, Offer};

/// Between tries, while a conversation is on the move.
const PAUSE: Duration = Duration::from_millis(100);
/// Between looks at a job that has moved to a host with another backend.
const WATCHING: Duration = Duration::from_secs(1);

pub enum Place {
    Here(Arc<LoadedConversation>),
    /// Another host, by name.
    At(String),
}

#[derive(Clone)]
pub struct Script {
    pub request: RunScript,
    pub repairer: Option<Repairer>,
}

/// A run or a direct call.
pub trait Work: Clone + Send + Sync + 'static {
    type Result: DeserializeOwned + Send + 'static;

    fn start(self, loaded: &Arc<LoadedConversation>) -> Result<Outcome<Self::Result>>;

    /// Nothing if it calls back to this host.
    fn errand(&self) -> Option<Errand>;

    /// Nothing without a `toolUseId`.
    fn key(&self, conversation: ConversationId) -> Option<JobKey>;
}

impl Conversation {
    /// Loads it, unless another live host has it.
    pub(super) async fn place(&self) -> Result<Place> {
        self.place_for(false).await
    }

    /// Only what is urgent is given a conversation that is on its way out.
    pub(super) async fn place_for(&self, is_urgent: bool) -> Result<Place> {
        loop {
            match self.loaded().await {
                loaded if self.hosts().is_none() => return loaded.map(Place::Here),
                Ok(loaded) if loaded.context.log.tenure.has_ended() => {
                    leaving::leave(&self.0.residence, loaded, Duration::ZERO).await;
                    self.0.host.accepts_work()?;
                }
                Ok(loaded) if loaded.is_leaving() && !is_urgent => {
                    leaving::leave(&self.0.residence, loaded, HANDOVER).await
                }
                Ok(loaded) => return Ok(Place::Here(loaded)),
                Err(error) => match error.cause() {
                    Cause::Journal(JournalError::InUse { process, .. }) => return Ok(Place::At(process.clone())),
                    _ if self.should_follow(&error) => sleep(PAUSE).await,
                    _ => return Err(error),
                },
            }
        }
    }

    pub(super) async fn send<T: DeserializeOwned + 'static>(&self, errand: Errand) -> Result<T> {
        loop {
            let outcome = match self.place_for(errand.is_urgent()).await? {
                Place::Here(loaded) => (Box::pin(self.perform(loaded, errand.clone())).await)
                    .map(|value| serde_json::from_value(value).expect("each errand has one type of result")),
                Place::At(host) => self.post(&host, errand.clone()).await?.await,
            };
            let can_repeat = |error: &Error| errand.can_repeat() || matches!(error.cause(), Cause::NotHere);
            match outcome {
                Err(error) if self.should_follow(&error) && can_repeat(&error) => sleep(PAUSE).await,
                outcome => return outcome,
            }
        }
    }

    pub(crate) async fn update(&self, update: Update, backend: Backend) -> Result<()> {
        if self.hosts().is_none() {
            return self.update_here(&*self.loaded().await?, update, backend).await;
        }
        let brings_tools = backend.tools.as_ref().is_some_and(|tools| !tools.is_empty()) || update.asks_to_inspect();
        let _wanted = brings_tools.then(|| self.0.wanted.clone());
        loop {
            let outcome = match self.place().await? {
                Place::Here(loaded) => self.update_here(&loaded, update.clone(), backend.clone()).await,
                Place::At(host) if brings_tools && self.fetch(&host, true).await? => continue,
                Place::At(host) => self.update_at(&host, &update, &backend).await,
            };
            match outcome {
                Err(error) if self.should_follow(&error) => sleep(PAUSE).await,
                outcome => return outcome,
            }
        }
    }

    /// The owner takes the settings. The tools stay here, for when the conversation comes.
    async fn update_at(&self, host: &str, update: &Update, backend: &Backend) -> Result<()> {
        let tools = &self.0.tools;
        tools.prepare(Offer::default(), backend.clone())?;
        let mut open = update.given();
        open.tools = backend.tools.as_ref().filter(|tools| tools.is_empty()).map(|_| Vec::new());
        let offer = self.post(host, Errand::Open(Box::new(open))).await?.await?;
        tools.declare(tools.prepare(offer, backend.clone())?);
        Ok(())
    }

    /// Starts a job, or joins it. One with a `toolUseId` is followed from host to host until it is over.
    pub(super) async fn start<W: Work>(&self, work: W) -> Result<Outcome<W::Result>> {
        if self.hosts().is_none() {
            return work.start(&self.loaded().await?);
        }
        let (mut attempt, this) = (self.start_at_owner(&work, true).await?, self.clone());
        let follow = async move {
            loop {
                let error = match attempt.await {
                    Err(error) if error.has_moved() => error,
                    outcome => return outcome,
                };
                if work.key(this.id().clone()).is_none() && !matches!(error.cause(), Cause::NotHere) {
                    return Err(error);
                }
                if this.0.host.is_draining() {
                    return Err(Cause::Parked.error());
                }
                sleep(PAUSE).await;
                attempt = this.start_at_owner(&work, false).await?;
            }
        };
        Ok(follow.boxed())
    }

    /// Only a request that is new takes the conversation from a host where it has a backend, or two would fight for it.
    async fn start_at_owner<W: Work>(&self, work: &W, is_new: bool) -> Result<Outcome<W::Result>> {
        let (began, has_tools) = (Instant::now(), self.0.tools.has_live_backend());
        let _wanted = has_tools.then(|| self.0.wanted.clone());
        loop {
            let host = match self.place().await? {
                Place::Here(loaded) => return work.clone().start(&loaded),
                Place::At(host) => host,
            };
            let job = match work.key(self.id().clone()) {
                Some(key) => self.job(key).await?,
                None => None,
            };
            let stays_there = job.as_ref().is_some_and(|job| job.last_seq.is_some() || !job.durable);
            if let Some(errand) = work.errand().filter(|_| stays_there || !has_tools) {
                return self.post(&host, errand).await;
            }
            if self.fetch(&host, is_new || job.is_none() || stays_there).await? {
                continue;
            }
            if job.is_some() {
                return Ok(sleep(WATCHING).map(|()| Err(Cause::Moved.error())).boxed());
            }
            if self.hosts().is_some_and(|hosts| began.elapsed() > hosts.lease()) {
                return Err(Cause::CannotMove.error());
            }
            sleep(PAUSE).await;
        }
    }

    /// Asks a host for the conversation. Says whether to look again where it is.
    async fn fetch(&self, from: &str, insists: bool) -> Result<bool> {
        self.0.host.accepts_work()?;
        let to = self.hosts().expect("only a shared journal has other hosts").name();
        match self.post(from, Errand::HandOver { to, insists }).await?.await {
            Err(error) if error.has_moved() => Ok(true),
            outcome => outcome,
        }
    }

    pub(super) fn should_follow(&self, error: &Error) -> bool {
        error.has_moved() && self.hosts().is_some() && !self.0.host.is_draining()
    }
}

impl Work for Script {
    type Result = RunResult;

    fn start(self, loaded: &Arc<LoadedConversation>) -> Result<Outcome<RunResult>> {
        loaded.start_run(self.request, self.repairer)
    }

    fn errand(&self) -> Option<Errand> {
        self.repairer.is_none().then(|| Errand::Run(Box::new(self.request.clone())))
    }

    fn key(&self, conversation: ConversationId) -> Option<JobKey> {
        self.request.tool_use_id.clone().map(|tool_use_id| JobKey::RunFor { conversation, tool_use_id })
    }
}

impl Work for CallTool {
    type Result = CallResult;

    fn start(self, loaded: &Arc<LoadedConversation>) -> Result<Outcome<CallResult>> {
        loaded.start_call(self)
    }

    fn errand(&self) -> Option<Errand> {
        Some(Errand::Call(Box::new(self.clone())))
    }

    fn key(&self, conversation: ConversationId) -> Option<JobKey> {
        self.tool_use_id.clone().map(|tool_use_id| JobKey::CallFor { conversation, tool_use_id })
    }
}
