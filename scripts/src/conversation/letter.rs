//! An errand on its way to another host, and the reply.

use futures_util::FutureExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluicegate_journal::{Delivery, Hosts};
use sluicegate_protocol::json;

use super::Conversation;
use super::errand::Errand;
use super::jobs::Outcome;
use super::routing::Place;
use crate::error::{Cause, Error, ErrorKind, Result};

#[derive(Serialize, Deserialize)]
struct Letter {
    from: String,
    errand: Errand,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Reply {
    /// Its events are at or before `last_seq`.
    Done {
        value: Value,
        last_seq: u64,
    },
    Failed(#[serde(with = "Kind")] ErrorKind, String),
    /// It was begun, but the conversation left.
    Moved,
    NotHere,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ErrorKind", rename_all = "camelCase")]
enum Kind {
    Invalid,
    NotFound,
    Busy,
    Forbidden,
    InUse,
    Journal,
    Unavailable,
}

impl Conversation {
    /// Returns once the letter is on its way.
    pub(super) async fn post<T: DeserializeOwned + 'static>(&self, to: &str, errand: Errand) -> Result<Outcome<T>> {
        let hosts = self.hosts().expect("only a shared journal has other hosts");
        let letter = serde_json::to_string(&Letter { from: hosts.name(), errand });
        let delivery = hosts.post(to, self.id(), letter.map_err(|error| Error::invalid(error.to_string()))?).await?;
        let feed = self.0.feed.clone();
        let read = move |delivery| match delivery {
            Delivery::Unread => Err(Cause::NotHere.error()),
            Delivery::Unanswered => Err(Cause::Moved.error()),
            Delivery::Answered(reply) => match parse(&reply)? {
                Reply::Done { value, last_seq } => {
                    feed.catch_up(last_seq);
                    serde_json::from_value(value).map_err(|_| Cause::OtherRelease.error())
                }
                Reply::Failed(kind, message) => Err(Error::new(kind, message)),
                Reply::Moved => Err(Cause::Moved.error()),
                Reply::NotHere => Err(Cause::NotHere.error()),
            },
        };
        Ok(delivery.map(read).boxed())
    }

    /// The reply to another host's letter. `found` is its conversation.
    pub(crate) async fn reply(found: Result<Self>, letter: String) -> String {
        let done = async {
            let conversation = found?;
            let value = conversation.serve(parse(&letter)?).await?;
            Ok::<_, Error>(Reply::Done { value, last_seq: conversation.last_seq() })
        };
        let reply = done.await.unwrap_or_else(|error| match error.cause() {
            Cause::NotHere => Reply::NotHere,
            _ if error.has_moved() => Reply::Moved,
            _ => Reply::Failed(error.kind(), error.to_string()),
        });
        serde_json::to_string(&reply).expect("a reply has only string keys")
    }

    async fn serve(&self, Letter { from, errand }: Letter) -> Result<Value> {
        let Place::Here(loaded) = self.place_for(errand.is_urgent()).await? else { return Err(Cause::NotHere.error()) };
        // A host that is draining keeps only the conversations whose work can't move.
        if self.0.host.is_draining() && !errand.is_urgent() && self.hand_over(loaded.clone(), from.clone(), true).await
        {
            return Err(Cause::NotHere.error());
        }
        match self.perform(loaded.clone(), errand).await {
            // What it was about has been parked, so the sender should have the conversation.
            Err(error) if error.is_parked() => {
                self.hand_over(loaded, from, true).await;
                Err(error)
            }
            outcome => outcome,
        }
    }

    pub(super) fn hosts(&self) -> Option<&dyn Hosts> {
        self.0.host.hosts()
    }
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    json::parse(text, json::MAX_DEPTH + 16).map_err(|_| Cause::OtherRelease.error())
}
