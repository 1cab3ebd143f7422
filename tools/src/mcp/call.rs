//! One call to a server's tool, and the value that its result comes to.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult, InputRequest, InputResponses};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use sluicegate_protocol::text;
use sluicegate_scripts::{Answer, BoxFuture, Invocation, Tool, ToolFailure};

use super::connection::cause;
use super::person::Asker;
use super::server::Server;

const MAX_ROUNDS: usize = 20;
/// The pause before calling again when a server wants a retry and no input.
const RETRY: Duration = Duration::from_millis(250);

pub struct RemoteTool {
    pub server: Weak<Server>,
    pub name: String,
    pub keeps_text: bool,
}

impl Tool for RemoteTool {
    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Answer, ToolFailure>> {
        Box::pin(async move {
            let server = self.server.upgrade().ok_or(ToolFailure::Failed("The host is shutting down.".into()))?;
            // An answer or an error may repeat one of the server's keys, which no script may see.
            let hidden = |why: String| server.shared.redactor.redact(&why).clip(4_000);
            match self.answer(&server, call).await {
                Ok(value) => Ok(Answer::Value(server.shared.redactor.json(value))),
                Err(ToolFailure::Failed(why)) => Err(ToolFailure::Failed(hidden(why))),
                Err(ToolFailure::Transport(why)) => Err(ToolFailure::Transport(hidden(why))),
                Err(other) => Err(other),
            }
        })
    }
}

impl RemoteTool {
    async fn answer(&self, server: &Arc<Server>, call: Invocation<'_>) -> Result<Value, ToolFailure> {
        let not_an_object = || ToolFailure::InvalidInput(format!("The input of {} must be an object.", self.name));
        let input = call.input().as_object().ok_or_else(not_an_object)?;
        let peer = call.cancel.run_until_cancelled(server.peer()).await;
        let peer =
            peer.unwrap_or_else(|| Err("It was cancelled before it was sent.".into())).map_err(ToolFailure::Failed)?;
        let asker = Arc::new(Asker {
            server: server.name.clone(),
            fronts: server.shared.fronts.clone(),
            conversation: call.conversation_id.clone(),
            run: call.permit.call().run.as_ref().map(|run| run.id.clone()),
            person: call.asker.clone(),
            unasked: false.into(),
        });
        server.client.calls.add(&asker);

        // Dropping a request tells its server to cancel it.
        let request = CallToolRequestParams::new(self.name.clone()).with_arguments(input.clone());
        let result = call.cancel.run_until_cancelled(rounds(&peer, request, &asker)).await;
        let result = result.ok_or_else(|| ToolFailure::Transport("it was cancelled".into()))??;
        let failed = result.is_error == Some(true);
        if asker.unasked.load(Ordering::Relaxed) {
            let then = if failed { "failed" } else { "went on, and may have made changes" };
            return Err(ToolFailure::Failed(format!(
                "The server {} had a question for the person, and there is no way to ask it here, so it was \
                 declined. That takes an MCP client with elicitation. The tool then {then}: {}",
                server.name,
                text::clip(&server.shared.redactor.text(&words(&result)), 500)
            )));
        }
        if failed { Err(ToolFailure::Failed(words(&result))) } else { Ok(value(result, self.keeps_text)) }
    }
}

/// Calls, and calls again with the person's answers for as long as the server asks for them.
async fn rounds(
    peer: &Peer<RoleClient>,
    mut request: CallToolRequestParams,
    asker: &Asker,
) -> Result<CallToolResult, ToolFailure> {
    let unsupported = |what| ToolFailure::Failed(format!("The server wants {what}, which this host doesn't offer."));
    for _ in 0..MAX_ROUNDS {
        let needed = match peer.call_tool_once(request.clone()).await.map_err(failure)? {
            CallToolResponse::Complete(result) => return Ok(result),
            CallToolResponse::InputRequired(needed) => needed,
            _ => return Err(unsupported("to run the call as a task")),
        };
        if asker.unasked.load(Ordering::Relaxed) {
            return Ok(CallToolResult::error(Vec::new()));
        }
        let mut answers = InputResponses::new();
        for (key, wanted) in needed.input_requests.into_iter().flatten() {
            let InputRequest::Elicitation(question) = wanted else { return Err(unsupported("sampling or roots")) };
            answers.insert(key, json!(asker.ask(question.params).await));
        }
        if answers.is_empty() {
            tokio::time::sleep(RETRY).await;
        }
        request.input_responses = Some(answers).filter(|answers| !answers.is_empty());
        request.request_state = needed.request_state;
    }
    Err(ToolFailure::Failed(format!("The server still wanted more input after {MAX_ROUNDS} rounds.")))
}

fn failure(error: ServiceError) -> ToolFailure {
    match error {
        ServiceError::McpError(error) => ToolFailure::Failed(error.message.into_owned()),
        ServiceError::ResponseTooLarge { .. } => {
            ToolFailure::Failed("The tool ran, but its answer is too large. Ask for less at a time.".into())
        }
        ServiceError::TransportClosed => ToolFailure::Transport("its server exited or closed the connection".into()),
        ServiceError::UnexpectedResponse => ToolFailure::Transport("its server's reply is not a tool's result".into()),
        other => ToolFailure::Transport(cause(&other)),
    }
}

fn words(result: &CallToolResult) -> String {
    let texts: Vec<_> = result.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect();
    match &result.structured_content {
        _ if !texts.is_empty() => texts.join("\n"),
        Some(structured) => structured.to_string(),
        None => "The server gave no reason.".into(),
    }
}

/// The result without its envelope. One text is left for the call path to parse, as for any other tool.
fn value(result: CallToolResult, keeps_text: bool) -> Value {
    let text = |block: &Value| block["text"].as_str().filter(|_| block["type"] == "text").map(str::to_owned);
    let mut blocks: Vec<_> = result.content.iter().map(|block| json!(block)).collect();
    if let Some(structured) = result.structured_content {
        blocks.retain(|block| block["type"] == "image" && !holds(&structured, &block["data"]));
        return match structured {
            structured if blocks.is_empty() => structured,
            Value::Object(mut fields) if !fields.contains_key("images") => {
                fields.insert("images".into(), blocks.into());
                fields.into()
            }
            structured => json!({ "value": structured, "images": blocks }),
        };
    }
    let parsed = |text: &String| {
        serde_json::from_str(text).ok().filter(|value: &Value| !keeps_text && (value.is_object() || value.is_array()))
    };
    match blocks.iter().map(text).collect::<Option<Vec<_>>>() {
        _ if blocks.is_empty() => Value::Null,
        Some(mut texts) if texts.len() == 1 => texts.remove(0).into(),
        // Some servers send a list as one block of JSON for each item.
        Some(texts) => texts.iter().map(parsed).collect::<Option<Value>>().unwrap_or_else(|| texts.join("\n").into()),
        None if blocks.len() == 1 => blocks.remove(0),
        None => {
            let item = |block| text(&block).map_or(block, |text| parsed(&text).unwrap_or(text.into()));
            blocks.into_iter().map(item).collect()
        }
    }
}

fn holds(value: &Value, part: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| holds(item, part)),
        Value::Object(fields) => fields.values().any(|item| holds(item, part)),
        leaf => leaf == part,
    }
}
