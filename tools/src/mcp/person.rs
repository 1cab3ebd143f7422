//! Takes a server's own question to the person whose run made the call.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction};
use sluicegate_protocol::{ConversationId, RunId};
use tokio::sync::{mpsc, oneshot, watch};

/// A front learns of a run from its first event, which a quick script's first call can just overtake.
const FRONT_DELAY: Duration = Duration::from_millis(500);
const QUEUED_QUESTIONS: usize = 16;

/// A server's question. Dropping it says that nobody could be asked.
pub struct ServerQuestion {
    pub server: String,
    pub request: ElicitRequestParams,
    pub answer: oneshot::Sender<ElicitResult>,
}

/// The runs that have a front which can ask.
#[derive(Clone, Default)]
pub struct Fronts(watch::Sender<HashMap<RunId, mpsc::Sender<ServerQuestion>>>);

/// One call in progress.
pub struct Asker {
    pub server: String,
    pub fronts: Fronts,
    pub conversation: ConversationId,
    pub run: Option<RunId>,
    /// A question of this call was declined without reaching anyone.
    pub unasked: AtomicBool,
}

/// A server's calls in progress.
#[derive(Default)]
pub struct Calls(Mutex<Vec<Weak<Asker>>>);

impl Fronts {
    pub fn attend(&self, run: RunId) -> mpsc::Receiver<ServerQuestion> {
        let (sender, questions) = mpsc::channel(QUEUED_QUESTIONS);
        self.0.send_modify(|fronts| {
            fronts.retain(|_, front| !front.is_closed());
            fronts.insert(run, sender);
        });
        questions
    }

    async fn of(&self, run: &RunId) -> Option<mpsc::Sender<ServerQuestion>> {
        let mut fronts = self.0.subscribe();
        let known = tokio::time::timeout(FRONT_DELAY, fronts.wait_for(|fronts| fronts.contains_key(run))).await;
        known.ok()?.ok()?.get(run).cloned()
    }
}

impl Asker {
    pub async fn ask(&self, request: ElicitRequestParams) -> ElicitResult {
        let (answer, answered) = oneshot::channel();
        let asked = async {
            let question = ServerQuestion { server: self.server.clone(), request, answer };
            self.fronts.of(self.run.as_ref()?).await?.try_send(question).ok()?;
            answered.await.ok()
        };
        asked.await.unwrap_or_else(|| decline([self]))
    }
}

impl Calls {
    pub fn add(&self, call: &Arc<Asker>) {
        let mut calls = self.0.lock();
        calls.retain(|call| call.strong_count() > 0);
        calls.push(Arc::downgrade(call));
    }

    /// An older server's question doesn't say which call it belongs to. So it is put to someone only when every
    /// call in progress is from one conversation.
    pub async fn ask(&self, request: ElicitRequestParams) -> ElicitResult {
        let mut calls: Vec<_> = self.0.lock().iter().filter_map(Weak::upgrade).collect();
        if calls.is_empty() || calls.iter().any(|call| call.conversation != calls[0].conversation) {
            return decline(calls.iter().map(|call| &**call));
        }
        let newest = calls.pop().expect("there is one");
        drop(calls);
        newest.ask(request).await
    }
}

fn decline<'a>(calls: impl IntoIterator<Item = &'a Asker>) -> ElicitResult {
    calls.into_iter().for_each(|call| call.unasked.store(true, Ordering::Relaxed));
    ElicitResult::new(ElicitationAction::Decline)
}
