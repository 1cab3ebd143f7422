//! A run between its client's requests. One request at a time follows it, and a task does so in between.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::CallToolResult;
use serde_json::Value;
use sluicegate_scripts::Conversation;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::app::Access;
use super::run::McpRun;

pub struct KeptRun {
    /// What `wait` and the task methods name it by.
    pub id: String,
    /// Of the call that started it.
    pub arguments: Value,
    pub started: jiff::Timestamp,
    /// Its client has been given its id, and so can come for it after a restart.
    pub is_announced: AtomicBool,
    pub run: tokio::sync::Mutex<McpRun>,
    /// What its client was last given to retry the call with.
    pub request_state: Mutex<Option<String>>,
    /// Its result as the client got it, for a client that asks again.
    pub delivered: Mutex<Option<CallToolResult>>,
    pub app: Access,
    pub conversation: Conversation,
    state: watch::Sender<State>,
}

#[derive(Default)]
struct State {
    /// The cancellation of each request that follows it.
    requests: Vec<CancellationToken>,
    is_cancelled: bool,
    is_over: bool,
    /// Nobody has come for it in a long time.
    is_abandoned: bool,
}

/// A request's hold on a run. Dropping it cancels the run, unless it has been made [`Self::passive`].
pub struct Claim {
    pub kept: Arc<KeptRun>,
    request: CancellationToken,
    is_passive: bool,
}

impl KeptRun {
    /// Unless it is detached, it is stopped if no request comes for it within `patience`.
    pub fn start(id: String, arguments: Value, run: McpRun, patience: Duration) -> Arc<Self> {
        let (request_state, delivered, state) = Default::default();
        let (started, conversation, run) = (jiff::Timestamp::now(), run.conversation.clone(), run.into());
        let is_announced = false.into();
        let app = Access::new();
        let kept = Arc::new(Self {
            id,
            arguments,
            started,
            is_announced,
            app,
            conversation,
            run,
            request_state,
            delivered,
            state,
        });
        tokio::spawn(kept.clone().tend(patience));
        kept
    }

    /// `request` says whether its client has cancelled it.
    pub fn claim(self: &Arc<Self>, request: CancellationToken) -> Claim {
        self.state.send_modify(|state| state.requests.push(request.clone()));
        Claim { kept: self.clone(), request, is_passive: false }
    }

    pub fn cancel(&self) {
        self.state.send_modify(|state| state.is_cancelled = true);
    }

    /// A cancelled request counts at once, since the client's next one may be handled before it notices.
    pub fn is_cancelled(&self) -> bool {
        let state = self.state.borrow();
        state.is_cancelled || state.requests.iter().any(CancellationToken::is_cancelled)
    }

    pub fn is_followed(&self) -> bool {
        !self.state.borrow().requests.is_empty()
    }

    pub fn is_over(&self) -> bool {
        self.state.borrow().is_over
    }

    pub fn is_abandoned(&self) -> bool {
        self.state.borrow().is_abandoned
    }

    /// The model is about to get its result, so no later turn has to tell of it.
    pub async fn told(&self) {
        self.conversation.mark_told(&self.id).await.ok();
    }

    pub async fn over(&self) {
        self.state.subscribe().wait_for(|state| state.is_over).await.ok();
    }

    /// Keeps up with the run while no request does, so that an answer or a cancellation takes effect at once.
    async fn tend(self: Arc<Self>, patience: Duration) {
        let mut states = self.state.subscribe();
        while !self.is_over() {
            states.wait_for(|state| state.requests.is_empty() || state.is_cancelled).await.ok();
            let mut run = self.run.lock().await;
            let mut expiry = std::pin::pin!(tokio::time::sleep(patience));
            while run.outcome.is_none() {
                let is_wanted =
                    async { states.wait_for(|it| it.is_cancelled || !it.requests.is_empty()).await.is_ok() };
                tokio::select! {
                    _ = is_wanted => break,
                    () = &mut expiry => match self.conversation.is_detached(&self.id).await {
                        Ok(false) => self.state.send_modify(|it| (it.is_cancelled, it.is_abandoned) = (true, true)),
                        Ok(true) | Err(_) => expiry.set(tokio::time::sleep(patience)),
                    },
                    reply = run.advance() => if let Some(reply) = reply { run.take(reply).await },
                }
                if self.is_abandoned() {
                    break;
                }
            }
            if self.state.borrow().is_cancelled {
                run.stop().await;
            }
            self.state.send_modify(|state| state.is_over = run.outcome.is_some());
        }
    }
}

impl Claim {
    /// The run is to go on without the request.
    pub fn passive(mut self) -> Self {
        self.is_passive = true;
        self
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.kept.state.send_modify(|state| {
            state.requests.retain(|request| *request != self.request);
            state.is_cancelled |= !self.is_passive;
        });
    }
}
