//! Getting a command to the conversation's owner, in this host or another that shares the journal.
//!
//! A backend's tools can be called only at the host that it is connected to. So a command that needs them asks for the
//! conversation, and any other is forwarded.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluicegate_journal::{Delivery, JournalError};
use sluicegate_protocol::json;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use super::Conversation;
use super::commands::*;
use super::detaching::Detach;
use super::loading::{Delete, HandOver};
use super::owner::{Loaded, Message};
use crate::error::{Cause, Error, ErrorKind, Result};

const DEADLINE: Duration = Duration::from_secs(60);
/// Between tries, while a conversation is on the move.
const PAUSE: Duration = Duration::from_millis(25);

/// A command in this host's mailbox.
struct Posted<C: Command> {
    command: C,
    begun: CancellationToken,
    reply: oneshot::Sender<Result<C::Reply>>,
}

#[derive(Serialize, Deserialize)]
struct ForwardedRequest {
    from: String,
    name: String,
    command: Value,
}

#[derive(Serialize, Deserialize)]
enum ForwardedReply {
    /// With the `seq` that its events are at or before.
    Done(Value, u64),
    Failed(#[serde(with = "ErrorKindOnTheWire")] ErrorKind, String),
    /// It was begun, but the conversation left.
    Moved,
    NotHere,
    CannotMove,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ErrorKind")]
enum ErrorKindOnTheWire {
    Invalid,
    NotFound,
    Busy,
    Forbidden,
    InUse,
    Journal,
    Unavailable,
}

/// A command that can go to another host. Hosts of two releases may exchange these during a deploy, so one is never
/// changed, only added.
pub trait Forwardable: Command {
    const NAME: &str;
}

macro_rules! forwardable {
    ($($command:ident),*) => {
        $(impl Forwardable for $command {
            const NAME: &str = stringify!($command);
        })*

        async fn serve(conversation: &Conversation, request: ForwardedRequest) -> Result<Value> {
            match &*request.name {
                $($command::NAME => conversation.serve_forwarded::<$command>(request).boxed().await,)*
                _ => Err(Cause::OtherRelease.error()),
            }
        }
    };
}

forwardable! {
    Open, Describe, Check, StartTurn, EndTurn, Taint, Start, Attend, Respond, LeaveUnanswered, ListGrants, WithdrawGrant,
    Stop, Undo, Outcome, Delete, HandOver, Detach
}

impl Conversation {
    pub(super) async fn send<C: Forwardable>(&self, command: C) -> Result<C::Reply> {
        self.send_and_signal(command, &CancellationToken::new()).boxed().await
    }

    /// Fires `begun` once later commands can't overtake this one.
    pub(super) async fn send_and_signal<C: Forwardable>(
        &self,
        command: C,
        begun: &CancellationToken,
    ) -> Result<C::Reply> {
        let began = Instant::now();
        let late = || Cause::Late(DEADLINE.as_secs()).error();
        let mut failing_since = None;
        loop {
            let attempt = self.attempt(&command, begun);
            let error = match C::KIND {
                Kind::Long => attempt.await,
                _ => timeout_at(began + DEADLINE, attempt).await.map_err(|_| late())?,
            };
            let error = match error {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            let failing = failing_since.get_or_insert_with(Instant::now).elapsed();
            match error.cause() {
                Cause::CannotMove if self.store().hosts().is_some_and(|hosts| failing < hosts.lease()) => {}
                _ if !error.has_moved() => return Err(error),
                _ if self.host().is_draining() => return Err(Cause::Parked.error()),
                _ if failing > DEADLINE => return Err(late()),
                Cause::NotHere => {}
                _ if command.can_repeat() => failing_since = None,
                _ => return Err(Cause::Moved.error()),
            }
            sleep(PAUSE).await;
        }
    }

    /// Gives it to this host's owner, and never to another's.
    pub(super) async fn send_here<C: Command>(&self, command: C, begun: &CancellationToken) -> Result<C::Reply> {
        let (reply, replied) = oneshot::channel();
        self.0.mailbox.post(self, Box::new(Posted { command, begun: begun.clone(), reply }));
        replied.await.unwrap_or_else(|_| Err(Cause::Panicked.error()))
    }

    /// The reply to another host's request. `found` is its conversation.
    pub(crate) async fn reply(found: Result<Self>, request: String) -> String {
        let done = async {
            let conversation = found?;
            let value = serve(&conversation, parse(&request)?).await?;
            Ok::<_, Error>(ForwardedReply::Done(value, conversation.last_seq()))
        };
        let reply = done.await.unwrap_or_else(|error| match error.cause() {
            Cause::NotHere | Cause::Parked | Cause::Journal(JournalError::InUse { .. }) => ForwardedReply::NotHere,
            Cause::CannotMove => ForwardedReply::CannotMove,
            _ if error.has_moved() => ForwardedReply::Moved,
            _ => ForwardedReply::Failed(error.kind(), error.to_string()),
        });
        serde_json::to_string(&reply).expect("a reply has only string keys")
    }

    async fn attempt<C: Forwardable>(&self, command: &C, begun: &CancellationToken) -> Result<C::Reply> {
        let outcome = self.send_here(command.clone(), begun).await;
        let owner = match outcome.as_ref().map_err(Error::cause) {
            Err(Cause::Journal(JournalError::InUse { process, .. })) if self.store().hosts().is_some() => {
                process.clone()
            }
            _ => return outcome,
        };
        if let Some(force) = command.fetches(self.0.tools.has_live_backend()) {
            if self.host().is_draining() {
                return Err(Cause::Parked.error());
            }
            let asked =
                self.forward(&owner, &HandOver { to: self.store().name(), force }, &CancellationToken::new()).await;
            // The command itself hasn't been sent, whatever became of this.
            asked.map_err(|error| if error.has_moved() { Cause::NotHere.error() } else { error })?;
        }
        self.forward(&owner, command, begun).await
    }

    async fn forward<C: Forwardable>(&self, to: &str, command: &C, begun: &CancellationToken) -> Result<C::Reply> {
        let hosts = self.store().hosts().expect("only a shared journal has other hosts");
        let command = serde_json::to_value(command).map_err(|error| Error::invalid(error.to_string()))?;
        let request = ForwardedRequest { from: self.store().name(), name: C::NAME.into(), command };
        let delivery = hosts.forward(to, self.id(), serde_json::json!(request).to_string()).await?;
        begun.cancel();
        let reply = match delivery.await {
            Delivery::Unread => ForwardedReply::NotHere,
            Delivery::Unanswered => ForwardedReply::Moved,
            Delivery::Answered(reply) => parse(&reply)?,
        };
        match reply {
            ForwardedReply::Done(value, last_seq) => {
                self.0.feed.catch_up(last_seq);
                serde_json::from_value(value).map_err(|_| Cause::OtherRelease.error())
            }
            ForwardedReply::Failed(kind, message) => Err(Error::new(kind, message)),
            ForwardedReply::Moved => Err(Cause::Moved.error()),
            ForwardedReply::NotHere => Err(Cause::NotHere.error()),
            ForwardedReply::CannotMove => Err(Cause::CannotMove.error()),
        }
    }

    async fn serve_forwarded<C: Command>(&self, request: ForwardedRequest) -> Result<Value> {
        let command: C = serde_json::from_value(request.command).map_err(|_| Cause::OtherRelease.error())?;
        let begun = CancellationToken::new();
        // A host that is draining keeps only the conversations whose work can't move.
        if self.host().is_draining() && !(C::KIND == Kind::Urgent && self.is_loaded()) {
            self.send_here(HandOver { to: request.from, force: true }, &begun).await?;
        }
        Ok(serde_json::json!(self.send_here(command, &begun).await?))
    }
}

impl<C: Command> Message for Posted<C> {
    fn serve_unloaded(
        self: Box<Self>,
        conversation: &Conversation,
    ) -> Result<BoxFuture<'static, ()>, Box<dyn Message>> {
        match self.command.unloaded(conversation) {
            Some(work) => Ok(work.map(|outcome| drop(self.reply.send(outcome))).boxed()),
            None => Err(self),
        }
    }

    fn begin(self: Box<Self>, loaded: &mut Loaded) -> BoxFuture<'static, ()> {
        let Self { command, begun, reply } = *self;
        if C::KIND != Kind::Housekeeping {
            loaded.idle_at = Instant::now() + loaded.conversation.host().idle_time;
            loaded.keeps_jobs = true;
        }
        let has_left =
            loaded.context.log.ownership.has_ended() || loaded.departure.is_some() && C::KIND != Kind::Urgent;
        let work =
            if has_left { Err(Cause::NotHere.error()) } else { command.begin(loaded).inspect(|_| begun.cancel()) };
        async move { drop(reply.send(async { work?.await }.await)) }.boxed()
    }

    fn fail(self: Box<Self>, error: Error) {
        // It wasn't begun, so it can be sent again whatever it is.
        self.reply.send(Err(if error.has_moved() { Cause::NotHere.error() } else { error })).ok();
    }
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    json::parse(text, json::MAX_DEPTH + 16).map_err(|_| Cause::OtherRelease.error())
}
