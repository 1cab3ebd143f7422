//! The app's two tools, which carry the components' requests. Their replies are in `_meta`, where no model reads them.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{CallToolResult, ContentBlock};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sluicegate_protocol::{ListRows, Respond, RunId, Undo};
use sluicegate_scripts::Conversation;
use tokio::time::Instant;

use crate::mcp::kept::KeptRun;
use crate::mcp::{Front, wording};
use crate::{Error, ErrorKind};

/// Two, since some clients ask the person before each call of a tool that isn't read-only.
pub const READ: &str = "app_read";
pub const ACT: &str = "app_act";

/// How long a request for events waits for one.
const POLL_TIME: Duration = Duration::from_secs(20);
const MOST_EVENTS: usize = 500;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    run: String,
    key: String,
    #[serde(default)]
    secret: String,
    method: String,
    /// JSON text, as the reply is, since a client's JavaScript would round a large integer.
    params: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ListEvents {
    after: u64,
    /// Whether to wait until there is one.
    wait: bool,
}

/// A run whose key has been shown.
struct OpenedRun {
    kept: Arc<KeptRun>,
    id: RunId,
    /// The `seq` of the event before its first.
    start: u64,
}

pub fn definitions() -> [Value; 2] {
    let text = json!({ "type": "string" });
    let properties = json!({ "run": text, "key": text, "secret": text, "method": text, "params": text });
    [READ, ACT].map(|name| {
        json!({
            "name": name,
            "description": "Only for the card that the person sees. It does nothing for a model.",
            "inputSchema": { "type": "object", "properties": properties, "required": ["run", "key", "method", "params"] },
            "annotations": { "readOnlyHint": name == READ, "openWorldHint": name == ACT },
            "_meta": { "ui": { "visibility": ["app"] } },
        })
    })
}

pub async fn call(front: &Front, tool: &str, arguments: Value) -> CallToolResult {
    let request: Option<Request> = serde_json::from_value(arguments).ok();
    let kept = request.as_ref().and_then(|it| front.find(|run| run.id == it.run && run.app.is_opened_by(&it.key)));
    let Some((request, kept)) = request.zip(kept) else { return wording::failure(wording::NOT_THE_APP) };
    let reply = match serve(front, kept, tool, &request).await {
        Ok(result) => json!({ "result": result.to_string() }),
        Err(error) => json!({ "error": error.to_string() }),
    };
    super::with_meta(CallToolResult::success(vec![ContentBlock::text("The reply is for the person's card.")]), reply)
}

async fn serve(front: &Front, kept: Arc<KeptRun>, tool: &str, request: &Request) -> Result<Value, Error> {
    let named = kept.conversation.run_named(&kept.id).await?;
    let (id, start) = named.ok_or_else(|| Error::new(ErrorKind::NotFound, "This run is no longer kept."))?;
    let run = OpenedRun { kept, id, start };
    match (tool, request.method.as_str()) {
        (READ, "conversation.events") => Ok(run.events(params(request)?).await),
        (READ, "permission.plan") => run.plan(params(request)?).await,
        (ACT, "permission.respond") => run.respond(params(request)?, &request.secret, front.settings.console).await,
        (ACT, "run.stop") => run.conversation().stop(&run.id).await.map(|()| json!({})),
        (ACT, "run.undo") => run.undo(params(request)?).await,
        _ => Err(Error::invalid("That can't be done here.")),
    }
}

fn params<T: DeserializeOwned>(request: &Request) -> Result<T, Error> {
    serde_json::from_str(&request.params)
        .map_err(|error| Error::invalid(format!("The request can't be read: {error}.")))
}

impl OpenedRun {
    fn conversation(&self) -> &Conversation {
        &self.kept.conversation
    }

    async fn events(&self, ListEvents { after, wait }: ListEvents) -> Value {
        let deadline = Instant::now() + POLL_TIME;
        let mut seen = after.max(self.start);
        let mut source = self.conversation().subscribe(seen);
        let mut events = Vec::new();
        while events.len() < MOST_EVENTS && (seen < self.conversation().last_seq() || wait && events.is_empty()) {
            let Ok(Some(event)) = tokio::time::timeout_at(deadline, source.next()).await else { break };
            seen = event.seq;
            if self.kept.app.admits(&self.id, &event) {
                events.push(event);
            }
        }
        let wakes = events.iter().any(|event| self.kept.app.wakes_model(event));
        json!({
            "runId": self.id,
            "events": events,
            "after": seen,
            "more": events.len() == MOST_EVENTS,
            "message": wakes.then(|| wording::question_over(&self.kept.id)),
        })
    }

    async fn plan(&self, list: ListRows) -> Result<Value, Error> {
        if !self.kept.app.has(list.permission_id.as_str()) {
            return Err(not_of_this_run());
        }
        Ok(json!(self.conversation().plan(list).await?))
    }

    async fn respond(&self, answer: Respond, secret: &str, has_console: bool) -> Result<Value, Error> {
        if answer.by.is_some() || !answer.roles.is_empty() {
            return Err(Error::new(ErrorKind::Forbidden, "An answer from here has no name and no role."));
        }
        if !answer.defer.is_empty() && !has_console {
            return Err(Error::invalid("There is no console in which to answer a deferred row. Leave it out instead."));
        }
        let ticket = self.kept.app.redeem(secret, &answer)?;
        let responded = self.conversation().respond(answer).await;
        if responded.is_err() {
            self.kept.app.give_back(ticket);
        }
        Ok(json!(responded?))
    }

    async fn undo(&self, undo: Undo) -> Result<Value, Error> {
        let are_our_calls = undo.call_id.iter().chain(&undo.call_ids).all(|call| self.kept.app.has(call.as_str()));
        if !are_our_calls || undo.run_id.as_ref().is_some_and(|run| *run != self.id) {
            return Err(not_of_this_run());
        }
        Ok(json!(self.conversation().undo(undo).await?))
    }
}

fn not_of_this_run() -> Error {
    Error::new(ErrorKind::Forbidden, "That doesn't belong to this run.")
}
