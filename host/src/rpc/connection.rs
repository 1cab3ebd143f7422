//! One caller's messages: served concurrently, begun in the order sent, and answered after their events.

use std::collections::HashMap;
use std::future::{poll_fn, ready};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use serde_json::Value;
use sluicegate_protocol::{ConversationId, Method};
use sluicegate_scripts::{Conversation, ToolFailure};
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::message::{self, Message, Unreadable};
use super::methods::Request;
use super::{Caller, Fault, Peer, Service};
use crate::{Error, ErrorKind};

/// Requests that one connection may have waiting for their responses.
const MAX_OPEN: usize = 4096;
const MAX_OPEN_FOR_A_PERSON: usize = 32;
/// More room, kept for answering and stopping, which are how a full connection empties.
const RESERVE: usize = 32;

/// The response to a message, if it gets one. The work goes on even when this is dropped.
type Response = BoxFuture<'static, Option<String>>;

pub struct Connection {
    service: Arc<Service>,
    caller: Caller,
    /// Absent over POST, where only a response can go back.
    peer: Option<Arc<Peer>>,
    /// For each conversation, the signal that its newest request has begun.
    newest: Mutex<HashMap<ConversationId, CancellationToken>>,
    /// For each conversation whose events the peer gets, the `seq` of the last one sent.
    feeds: Mutex<HashMap<ConversationId, watch::Receiver<u64>>>,
    room: Arc<Semaphore>,
    /// Everything that may yet write to the peer.
    writers: TaskTracker,
}

/// A request's place among its conversation's.
struct Place {
    after: Option<CancellationToken>,
    /// Dropping it lets the next request begin.
    begun: DropGuard,
}

impl Connection {
    pub fn new(service: Arc<Service>, caller: Caller, peer: Option<Arc<Peer>>) -> Arc<Self> {
        let most = if matches!(caller, Caller::Backend) { MAX_OPEN } else { MAX_OPEN_FOR_A_PERSON };
        let (room, writers) = (Arc::new(Semaphore::new(most + RESERVE)), TaskTracker::new());
        Arc::new(Self { service, caller, peer, newest: Mutex::default(), feeds: Mutex::default(), room, writers })
    }

    /// Starts on a message, and sends the peer its response in due course.
    pub async fn receive(self: &Arc<Self>, bytes: Vec<u8>) {
        let mut response = self.respond(bytes);
        let Some(peer) = self.peer.clone() else { return };
        match (&mut response).now_or_never() {
            // Waiting here slows a caller that floods the host with mistakes and never reads.
            Some(Some(response)) => drop(peer.send(response).await),
            Some(None) => {}
            None => {
                let room = self.room.clone();
                self.writers.spawn(async move {
                    let response = response.await?;
                    // A response that is never read still takes up room, or they could pile up without end.
                    let _room = room.try_acquire();
                    Some(peer.send(response).await)
                });
            }
        }
    }

    /// Starts on a message or a batch of them.
    pub fn respond(self: &Arc<Self>, bytes: Vec<u8>) -> Response {
        match message::parse(bytes, self.service.max_message_bytes) {
            Ok(Value::Array(batch)) if batch.is_empty() || batch.len() > MAX_OPEN => {
                let fault = Fault::request(format!("A batch holds from 1 to {MAX_OPEN} messages."));
                ready(Some(fault.into_response())).boxed()
            }
            Ok(Value::Array(batch)) => join_all(batch.into_iter().map(|message| self.accept(message.try_into())))
                .map(|responses| responses.into_iter().flatten().collect::<Vec<_>>())
                .map(|responses| (!responses.is_empty()).then(|| format!("[{}]", responses.join(","))))
                .boxed(),
            parsed => self.accept(parsed.and_then(Message::try_from)),
        }
    }

    /// Resolves when every request received so far has begun.
    pub async fn begun(&self) {
        let newest: Vec<_> = self.newest.lock().values().cloned().collect();
        join_all(newest.iter().map(CancellationToken::cancelled)).await;
    }

    /// After the engine has shut down, resolves when the peer has been sent the last events and responses.
    pub async fn finished(&self) {
        self.writers.close();
        self.writers.wait().await;
    }

    fn accept(self: &Arc<Self>, message: Result<Message, Unreadable>) -> Response {
        let settle = |id: &Value, outcome| self.peer.as_ref().map(|peer| peer.settle(id, outcome));
        let response = match message {
            Ok(Message::Request { id, method, params }) => match self.start(&method, params) {
                Ok(outcome) => return outcome.map(|outcome| Some(message::response(&id?, outcome))).boxed(),
                Err(fault) => id.map(|id| message::response(&id, Err(fault))),
            },
            Ok(Message::Reply { id, outcome }) => {
                settle(&id, outcome.map_err(ToolFailure::Failed));
                None
            }
            Err(Unreadable { id, is_reply: true, fault }) => {
                settle(&id, Err(ToolFailure::Transport(format!("its answer could not be read. {}", fault.message))));
                Some(fault.into_response())
            }
            Err(Unreadable { id, fault, .. }) => Some(message::response(&id, Err(fault))),
        };
        ready(response).boxed()
    }

    fn start(
        self: &Arc<Self>,
        method: &str,
        params: Value,
    ) -> Result<BoxFuture<'static, Result<String, Fault>>, Fault> {
        let request = Request::new(method, params)?;
        self.caller.may(request.method, &request.conversation)?;
        let frees_room = matches!(request.method, Method::Respond | Method::Stop | Method::TurnEnd);
        let room = self.room.clone().try_acquire_owned().ok();
        let room = room.filter(|_| frees_room || self.room.available_permits() >= RESERVE).ok_or_else(|| {
            Error::new(ErrorKind::Busy, "The host is busy with this connection's requests. Wait for some to end.")
        })?;
        let begun = CancellationToken::new();
        let after = match request.method {
            // These name something that has begun already, and a person is waiting on them.
            Method::Respond | Method::Stop => None,
            _ => self.newest.lock().insert(request.conversation.clone(), begun.clone()),
        };
        let task = tokio::spawn(self.clone().serve(request, Place { after, begun: begun.drop_guard() }));
        Ok(Box::pin(async move {
            let _room = room;
            task.await.map_err(Fault::internal)?
        }))
    }

    async fn serve(self: Arc<Self>, request: Request, place: Place) -> Result<String, Fault> {
        if let Some(earlier) = place.after {
            earlier.cancelled().await;
        }
        let (id, method) = (request.conversation.clone(), request.method);
        let mut found = None;
        let outcome = {
            let mut serving = pin!(self.service.serve(request, self.peer.as_ref(), |conversation| {
                found = self.follow(conversation).map(|sent| (conversation.clone(), sent));
            }));
            // These wait on scripts, tools and people. They take effect when first polled, so they needn't end first.
            let first = match method {
                Method::RunScript | Method::CallTool => {
                    poll_fn(|context| Poll::Ready(serving.as_mut().poll(context))).await
                }
                _ => Poll::Ready(serving.as_mut().await),
            };
            drop(place.begun);
            self.forget_if_idle(&id);
            match first {
                Poll::Ready(outcome) => outcome,
                Poll::Pending => serving.await,
            }
        };
        if let Some((conversation, mut sent)) = found {
            let last = conversation.last_seq();
            sent.wait_for(|seq| *seq >= last).await.ok();
        }
        outcome
    }

    fn forget_if_idle(&self, id: &ConversationId) {
        let mut newest = self.newest.lock();
        if newest.get(id).is_some_and(CancellationToken::is_cancelled) {
            newest.remove(id);
        }
    }

    /// Sends the peer this conversation's events from now on. Gives the `seq` of the last one sent.
    fn follow(&self, conversation: &Conversation) -> Option<watch::Receiver<u64>> {
        let peer = self.peer.clone()?;
        let mut feeds = self.feeds.lock();
        if let Some(feed) = feeds.get(conversation.id()).filter(|feed| feed.has_changed().is_ok()) {
            return Some(feed.clone());
        }
        let last = conversation.last_seq();
        let ((sent, feed), mut events) = (watch::channel(last), conversation.subscribe(last));
        self.writers.spawn(async move {
            let forward = async {
                while let Some(event) = events.next_stored().await
                    && peer.send(message::notification("event", &event.json)).await
                {
                    sent.send_replace(event.seq);
                }
            };
            tokio::select! {
                () = forward => {}
                () = peer.closed() => {}
            }
        });
        feeds.insert(conversation.id().clone(), feed.clone());
        Some(feed)
    }
}
