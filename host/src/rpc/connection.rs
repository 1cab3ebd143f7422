//! One caller's messages: served concurrently, begun in the order sent, and answered after their events.

use std::collections::HashMap;
use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use serde_json::Value;
use sluicegate_protocol::{AskPerson, Leave, Method, PersonSaid};
use sluicegate_scripts::ToolFailure;
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::allowance::Count;
use super::feeds::Feeds;
use super::message::{self, Message, Unreadable};
use super::methods::{Lane, Request, Served, read};
use super::outgoing::{Outbox, Outgoing, Pieces};
use super::{Bearer, Fault, Peer, Service};
use crate::{Error, ErrorKind};

/// The response to a message, if it gets one. The work goes on even when this is dropped.
type Response = BoxFuture<'static, Option<Outgoing>>;

pub struct Connection {
    service: Arc<Service>,
    bearer: Bearer,
    /// Absent over POST, where only a response can go back.
    peer: Option<Arc<Peer>>,
    /// Long responses for the peer.
    long: Option<mpsc::Sender<Pieces>>,
    /// For each lane, the signal that its newest request has begun.
    newest: Mutex<HashMap<Lane, CancellationToken>>,
    feeds: Feeds,
    open: Count,
    /// Everything that may yet write to the peer.
    writers: TaskTracker,
    /// Fires when no response can be delivered any more.
    pub closed: CancellationToken,
}

/// A request's place among its conversation's.
struct Place {
    after: Option<CancellationToken>,
    /// Dropping it lets the next request begin.
    begun: DropGuard,
}

impl Connection {
    /// Requests that one connection may have waiting for their responses.
    pub const MAX_OPEN: usize = 16_384;

    pub fn one_way(service: Arc<Service>, bearer: Bearer) -> Arc<Self> {
        Arc::new(Self::new(service, bearer))
    }

    /// The connection, its other end, and what its transport must write.
    pub fn two_way(service: Arc<Service>, bearer: Bearer) -> (Arc<Self>, Arc<Peer>, Outbox) {
        let ((peer, messages), (long, responses)) = (Peer::new(), mpsc::channel(1));
        let connection = Self { peer: Some(peer.clone()), long: Some(long), ..Self::new(service, bearer) };
        (Arc::new(connection), peer, Outbox::new(messages, responses))
    }

    fn new(service: Arc<Service>, bearer: Bearer) -> Self {
        let (newest, feeds, open, writers) = Default::default();
        Self { service, bearer, peer: None, long: None, newest, feeds, open, writers, closed: CancellationToken::new() }
    }

    /// Starts on a message, and sends the peer its response in due course.
    pub async fn receive(self: &Arc<Self>, bytes: Vec<u8>) {
        let mut response = self.respond(bytes);
        match (&mut response).now_or_never() {
            // Waiting here slows a caller that floods the host with mistakes and never reads.
            Some(Some(response)) => self.send(response).await,
            Some(None) => {}
            None => {
                let connection = self.clone();
                self.writers.spawn(async move {
                    if let Some(response) = response.await {
                        connection.send(response).await;
                    }
                });
            }
        }
    }

    /// Starts on a message or a batch of them.
    pub fn respond(self: &Arc<Self>, bytes: Vec<u8>) -> Response {
        match message::parse(bytes, self.service.max_message_bytes) {
            Ok(Value::Array(batch)) if batch.is_empty() || batch.len() > Self::MAX_OPEN => {
                let fault = Fault::request(format!("A batch holds from 1 to {} messages.", Self::MAX_OPEN));
                ready(Some(fault.into_response().into())).boxed()
            }
            Ok(Value::Array(batch)) => join_all(batch.into_iter().map(|message| self.accept(message.try_into())))
                .map(|responses| Outgoing::array(responses.into_iter().flatten()))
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

    async fn send(&self, response: Outgoing) {
        let (Some(peer), Some(long)) = (&self.peer, &self.long) else { return };
        match response.short() {
            // It keeps its slots until the peer's queue has room, or responses that are never read could pile up.
            Some(text) => drop(peer.send(text).await),
            None => drop(long.send(response.pieces()).await),
        }
    }

    fn accept(self: &Arc<Self>, message: Result<Message, Unreadable>) -> Response {
        let settle = |id: &Value, outcome| self.peer.as_ref().map(|peer| peer.settle(id, outcome));
        let response = match message {
            Ok(Message::Request { id, method, params }) => match self.start(id.clone(), &method, params) {
                Ok(response) => return response,
                Err(fault) => id.map(|id| message::response(&id, Err(fault))),
            },
            Ok(Message::Reply { id, outcome }) => {
                settle(&id, outcome);
                None
            }
            Err(Unreadable { id, is_reply: true, fault }) => {
                settle(&id, Err(ToolFailure::Transport(format!("its answer could not be read. {}", fault.message))));
                Some(fault.into_response().into())
            }
            Err(Unreadable { id, fault, .. }) => Some(message::response(&id, Err(fault))),
        };
        ready(response).boxed()
    }

    fn start(self: &Arc<Self>, id: Option<Value>, method: &str, params: Value) -> Result<Response, Fault> {
        if method == "tool.ask" {
            return Ok(self.ask(id, read(params)?)?);
        }
        if let Some(peer) = self.peer.as_ref().filter(|_| method == "backend.leave") {
            peer.leave(&read::<Leave>(params)?.unanswered);
            return Ok(ready(id.map(|id| message::response(&id, Ok("{}".to_owned().into())))).boxed());
        }
        let request = Request::new(method, params)?;
        self.bearer.caller.may(request.method, &request.conversation)?;
        let own = self.open.take_for(request.method, Self::MAX_OPEN).ok_or_else(|| {
            Error::new(ErrorKind::Busy, "The host is busy with this connection's requests. Wait for some to end.")
        })?;
        let slots = [own, self.bearer.allowance.request(request.method)?];
        let begun = CancellationToken::new();
        let after = request.lane().map(|lane| self.newest.lock().insert(lane, begun.clone()));
        let caller_gone = self.closed.child_token();
        let place = Place { after: after.flatten(), begun: begun.drop_guard() };
        let serving = self.clone().serve(request, place, caller_gone.clone());
        // The task holds the slots, so a caller can't free them by hanging up while the work goes on.
        let task = tokio::spawn(serving.map(|outcome| (outcome, slots)));
        let awaited = caller_gone.drop_guard();
        Ok(Box::pin(async move {
            let _awaited = awaited;
            Some(match task.await {
                Ok((outcome, slots)) => message::response(&id?, outcome).holding(slots),
                Err(failure) => message::response(&id?, Err(Fault::internal(failure))),
            })
        }))
    }

    /// It belongs to a call that has begun, so it takes no place among its conversation's requests.
    fn ask(&self, id: Option<Value>, AskPerson { call_id, text, .. }: AskPerson) -> Result<Response, Error> {
        if text.trim().is_empty() {
            return Err(Error::invalid("text: say what the person is asked."));
        }
        let asker = self.peer.as_ref().and_then(|peer| peer.asker(&call_id)).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, "callId: this connection isn't running that call, or no longer is.")
        })?;
        let asking = tokio::spawn(async move { asker.ask(&text).await });
        Ok(Box::pin(async move {
            let said = PersonSaid { allowed: asking.await.ok().flatten() == Some(true) };
            Some(message::response(&id?, Ok(serde_json::json!(said).to_string().into())))
        }))
    }

    async fn serve(
        self: Arc<Self>,
        request: Request,
        place: Place,
        caller_gone: CancellationToken,
    ) -> Result<Outgoing, Fault> {
        if let Some(earlier) = place.after {
            earlier.cancelled().await;
        }
        let (id, method, lane) = (request.conversation.clone(), request.method, request.lane());
        let queued = self.bearer.allowance.queue(method).await;
        let (call_events, after) = (request.call_events(), request.after());
        let mut feed = None;
        let follow = |conversation: &_| {
            let follow = |peer| self.feeds.follow(conversation, after, call_events != Some(false), peer, &self.writers);
            feed = self.peer.as_ref().map(follow)
        };
        if method == Method::Release || after.is_some() {
            self.feeds.unfollow(&id).await;
        }
        let outcome = Box::pin(self.service.serve(request, &self.bearer.caller, self.peer.as_ref(), follow)).await;
        if let (Some(feed), Some(are_wanted), Ok(_)) = (&feed, call_events, &outcome) {
            feed.sends_calls.store(are_wanted, Ordering::Relaxed);
        }
        drop(place.begun);
        lane.iter().for_each(|lane| self.forget_if_idle(lane));
        let outcome = match outcome {
            Ok(Served::Json(result)) => Ok(result.into()),
            Ok(Served::Job(result)) => result(caller_gone).await.map(Outgoing::from),
            Ok(Served::Events(wanted)) => wanted.result().await.map_err(Fault::from),
            Err(fault) => Err(fault),
        };
        drop(queued);
        if let Some(feed) = feed {
            feed.caught_up().await;
        }
        outcome
    }

    fn forget_if_idle(&self, lane: &Lane) {
        let mut newest = self.newest.lock();
        if newest.get(lane).is_some_and(CancellationToken::is_cancelled) {
            newest.remove(lane);
        }
    }
}
