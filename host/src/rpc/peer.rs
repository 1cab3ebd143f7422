//! The other end of a two-way connection, and the tools that it runs for the host.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Value, json};
use sluicegate_protocol::{CallId, CallUndone, Cancel, Infer, Inferred, Inspection, Invoke, Repaired, UndoCall};
use sluicegate_scripts::{Answer, Asker, Invocation, Repairer, Tool, ToolFailure};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::message;
use super::methods::read;
use crate::Error;

/// Messages that wait for a slow reader. Past this its events wait in the journal instead.
const BACKLOG: usize = 64;
/// At shutdown, how long the last messages may wait for a peer that has stopped reading.
pub const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Peer {
    outbox: mpsc::Sender<String>,
    invoked: AtomicU64,
    /// By the id of their request.
    waiting: Mutex<HashMap<String, Unanswered>>,
    /// It has said that it will begin no more requests.
    has_left: AtomicBool,
    hung_up: CancellationToken,
}

struct Unanswered {
    reply: oneshot::Sender<Result<Value, ToolFailure>>,
    /// For `tool.invoke`: the call, and the way to its person.
    call: Option<(CallId, Arc<Asker>)>,
}

/// Forgets a call when the engine gives up on it.
struct Waiting<'a>(&'a Peer, &'a str);

impl Peer {
    /// The peer, and the messages that its transport must write to it.
    pub fn new() -> (Arc<Self>, mpsc::Receiver<String>) {
        let (outbox, messages) = mpsc::channel(BACKLOG);
        let (invoked, waiting, has_left, hung_up) = Default::default();
        (Arc::new(Self { outbox, invoked, waiting, has_left, hung_up }), messages)
    }

    /// Nothing more will be read from it, so its calls will never be answered.
    pub fn hang_up(&self) {
        self.hung_up.cancel();
    }

    /// Of the requests that wait, it has begun only these.
    pub(super) fn leave(&self, begun: &[String]) {
        let begun: HashSet<_> = begun.iter().collect();
        let mut waiting = self.waiting.lock();
        self.has_left.store(true, Ordering::SeqCst);
        for (_, request) in waiting.extract_if(|id, _| !begun.contains(id)) {
            request.reply.send(Err(unsent())).ok();
        }
    }

    /// False once nothing more can be written to it.
    pub(super) async fn send(&self, message: String) -> bool {
        self.outbox.send(message).await.is_ok()
    }

    pub(super) async fn closed(&self) {
        self.outbox.closed().await;
    }

    /// A reply that nothing waits for is late or repeated, and is dropped.
    pub(super) fn settle(&self, id: &Value, outcome: Result<Value, ToolFailure>) {
        if let Some(waiting) = id.as_str().and_then(|id| self.waiting.lock().remove(id)) {
            waiting.reply.send(outcome).ok();
        }
    }

    /// A peer can ask only about a call that it is running.
    pub(super) fn asker(&self, id: &CallId) -> Option<Arc<Asker>> {
        let waiting = self.waiting.lock();
        waiting.values().filter_map(|it| it.call.as_ref()).find(|(call, _)| call == id).map(|(_, asker)| asker.clone())
    }

    pub(super) fn repairer(self: &Arc<Self>) -> Repairer {
        let peer = self.clone();
        Arc::new(move |failure| {
            let peer = peer.clone();
            Box::pin(async move {
                let reply = peer.request("script.repair", failure, None, std::future::pending()).await.ok()?;
                serde_json::from_value::<Repaired>(reply).ok()?.script
            })
        })
    }

    async fn invoke(&self, call: Invocation<'_>) -> Result<Value, ToolFailure> {
        let tool = call.permit.call().tool.name.clone();
        let mut params = Invoke {
            conversation_id: call.conversation_id.clone(),
            call_id: call.call_id.clone(),
            tool,
            input: call.input().clone(),
            ..Default::default()
        };
        params.run_id = call.permit.call().run.as_ref().map(|run| run.id.clone());
        params.tool_use_id = call.tool_use_id.map(Into::into);
        params.traceparent = call.traceparent.map(Into::into);
        // The reply is still wanted after a cancel: only it can say whether the change happened.
        let pass_on_cancel = async {
            call.cancel.cancelled().await;
            let cancel = json!(Cancel { call_id: call.call_id.clone() });
            self.send(message::notification("tool.cancel", &cancel.to_string())).await;
            std::future::pending().await
        };
        self.request("tool.invoke", params, Some((call.call_id.clone(), call.asker.clone())), pass_on_cancel).await
    }

    /// `meanwhile` runs from when the request is sent until its reply comes.
    async fn request(
        &self,
        method: &str,
        params: impl serde::Serialize,
        call: Option<(CallId, Arc<Asker>)>,
        meanwhile: impl Future<Output = Infallible>,
    ) -> Result<Value, ToolFailure> {
        let id = message::invocation_id(self.invoked.fetch_add(1, Ordering::Relaxed) + 1);
        let (settle, reply) = oneshot::channel();
        self.waiting.lock().insert(id.clone(), Unanswered { reply: settle, call });
        let _waiting = Waiting(self, &id);
        if self.is_gone() || !self.send(message::request(&id, method, &params)).await {
            return Err(unsent());
        }

        let dropped = || Err(ToolFailure::Transport("the backend's connection closed before it answered".to_owned()));
        tokio::select! {
            biased;
            reply = reply => reply.unwrap_or_else(|_| dropped()),
            () = self.hung_up.cancelled() => dropped(),
            never = meanwhile => match never {},
        }
    }
}

fn unsent() -> ToolFailure {
    ToolFailure::Unsent("the backend that runs this tool is no longer connected".to_owned())
}

/// It runs every tool that it has declared.
impl Tool for Peer {
    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Answer, ToolFailure>> {
        Box::pin(async move { self.invoke(call).await.map(Answer::Value) })
    }

    fn inspect(&self, call: Invoke) -> BoxFuture<'_, Result<Inspection, ToolFailure>> {
        Box::pin(async move {
            let reply = self.request("tool.inspect", call, None, std::future::pending()).await?;
            let unreadable = |why: Error| ToolFailure::Failed(format!("the backend's reply is wrong. {why}"));
            Ok(read::<Option<Inspection>>(reply).map_err(unreadable)?.unwrap_or_default())
        })
    }

    fn undo(&self, call: UndoCall) -> BoxFuture<'_, Result<CallUndone, ToolFailure>> {
        Box::pin(async move {
            // Any result means that it was done.
            let reply = self.request("tool.undo", call, None, std::future::pending()).await?;
            Ok(reply.is_object().then(|| read(reply).ok()).flatten().unwrap_or_default())
        })
    }

    fn infer(&self, request: Infer) -> BoxFuture<'_, Result<Value, ToolFailure>> {
        Box::pin(async move {
            let reply = self.request("model.infer", request, None, std::future::pending()).await?;
            let unreadable =
                |why: Error| ToolFailure::Failed(format!("The backend's reply to model.infer is wrong. {why}"));
            Ok(read::<Inferred>(reply).map_err(unreadable)?.value)
        })
    }

    fn is_gone(&self) -> bool {
        self.has_left.load(Ordering::SeqCst) || self.hung_up.is_cancelled() || self.outbox.is_closed()
    }

    fn is_connection(&self) -> bool {
        true
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.waiting.lock().remove(self.1);
    }
}
