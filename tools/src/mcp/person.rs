//! Takes a server's own question to the person whose run made the call.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction};
use serde_json::{Map, Value, json};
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
    pub person: Arc<sluicegate_scripts::Asker>,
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
    /// An MCP client gets the whole form. Any other front gets it as a yes or a no, if that can answer it.
    pub async fn ask(&self, request: ElicitRequestParams) -> ElicitResult {
        let asked = async {
            self.person.is_attended().then_some(())?;
            let _wait = self.person.wait();
            let Some(front) = async { self.fronts.of(self.run.as_ref()?).await }.await else {
                return self.ask_yes_or_no(&json!(request)).await;
            };
            let (answer, answered) = oneshot::channel();
            front.try_send(ServerQuestion { server: self.server.clone(), request, answer }).ok()?;
            answered.await.ok()
        };
        asked.await.unwrap_or_else(|| decline([self]))
    }

    async fn ask_yes_or_no(&self, request: &Value) -> Option<ElicitResult> {
        let (message, content) = (request["message"].as_str()?, content_of_a_yes(&request["requestedSchema"])?);
        let mut text = format!("The server {} asks: {message}", self.server);
        text.extend(request["url"].as_str().map(|url| format!(" It wants you to open {url}")));
        text.extend((!content.is_empty()).then(|| format!(" A yes answers {}.", json!(content))));
        let mut result = ElicitResult::new(ElicitationAction::Decline);
        if self.person.ask(&text).await? {
            result = ElicitResult::new(ElicitationAction::Accept);
            result.content = request["url"].is_null().then(|| content.into());
        }
        Some(result)
    }
}

/// A form's one tick box ticked, and the other fields at their defaults. Nothing if it needs more than that.
fn content_of_a_yes(schema: &Value) -> Option<Map<String, Value>> {
    let fields = || schema["properties"].as_object().into_iter().flatten();
    let is_required = |name: &String| schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
    let mut boxes =
        fields().filter(|(name, field)| field["type"] == "boolean" && (is_required(name) || fields().count() == 1));
    let ticked = boxes.next().filter(|_| boxes.next().is_none()).map(|(name, _)| name);
    let mut content = Map::new();
    for (name, field) in fields() {
        match field.get("default") {
            _ if ticked == Some(name) => content.insert(name.clone(), true.into()),
            Some(default) => content.insert(name.clone(), default.clone()),
            None if is_required(name) || ticked.is_none() => return None,
            None => None,
        };
    }
    Some(content)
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
