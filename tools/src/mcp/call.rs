//! One call to a server's tool: its rounds of questions, its retries, and how it can fail.

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientRequest, ElicitRequestParams, ElicitationAction, ErrorCode,
    InputRequest, InputResponses, ListResourceTemplatesRequest, ListResourcesRequest, PaginatedRequestParams,
    ReadResourceRequest, ReadResourceRequestParams, RequestParamsMeta, ServerResult,
};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use rmcp::transport::streamable_http_client::StreamableHttpError;
use rmcp::{ErrorData, Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use sluicegate_protocol::text;
use sluicegate_scripts::{Answer, BoxFuture, CancellationToken, Invocation, Tool, ToolFailure};

use super::connection::cause;
use super::http::{Backoff, Fault};
use super::pages::Pages;
use super::person::Asker;
use super::places::InUse;
use super::resources::Action;
use super::result::{self, Opened, Reading};
use super::server::Server;

const MAX_ROUNDS: usize = 20;
/// The pause before calling again when a server wants a retry and no input.
const RETRY: Duration = Duration::from_millis(250);
/// The error with which a server says that it can't begin a call until the person has opened a link.
const LINK_REQUIRED: ErrorCode = ErrorCode(-32042);
/// How often one call puts such links to the person.
const MAX_LINK_ROUNDS: usize = 3;
const MAX_ERROR_CHARS: usize = 16_000;
/// The library's own errors for a call whose session ended under it.
const CUT_OFF: [&str; 2] =
    ["streamable HTTP session was re-initialized before the response arrived", "Session expired (HTTP 404)"];

pub struct RemoteTool {
    pub server: Weak<Server>,
    pub name: String,
    pub action: Action,
    pub reading: Reading,
    /// A second call does no harm.
    pub is_repeatable: bool,
    pub is_recursive: bool,
    /// The longest that it waits out a rate limit, however much time its run has.
    pub patience: Duration,
}

/// A call in progress.
struct Exchange<'a> {
    tool: &'a RemoteTool,
    server: &'a Server,
    peer: Peer<RoleClient>,
    asker: Arc<Asker>,
    cancel: &'a CancellationToken,
    patience: Duration,
}

/// Dropping it before its reply tells the server to cancel it.
struct Sent(Option<RequestHandle<RoleClient>>);

impl Tool for RemoteTool {
    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Answer, ToolFailure>> {
        Box::pin(async move {
            let server = self.server.upgrade().ok_or(ToolFailure::Unsent("Its server has been closed.".into()))?;
            let _in_use = InUse::new(&server);
            // An answer or an error may repeat one of the server's keys, which no script may see.
            let hidden = |why: String| server.redact(&why).clip(MAX_ERROR_CHARS);
            match self.answer(&server, call).await {
                Ok(Opened { value, rest: None }) => Ok(Answer::Value(server.redact_json(value))),
                Ok(Opened { value, rest: Some(rest) }) => Ok(Answer::Remarked {
                    value: server.redact_json(value),
                    remark: hidden(format!("Beside its value, {}.{} sent: {rest}", server.entry.group, self.name)),
                }),
                Err(ToolFailure::Failed(why)) => Err(ToolFailure::Failed(hidden(why))),
                Err(ToolFailure::Unsent(why)) => Err(ToolFailure::Unsent(hidden(why))),
                Err(ToolFailure::Transport(why)) => Err(ToolFailure::Transport(hidden(why))),
                Err(other) => Err(other),
            }
        })
    }

    fn readings(&self, path: &str) -> Vec<PathBuf> {
        let server = self.server.upgrade();
        super::paths::readings(path, server.as_ref().and_then(|it| it.endpoint.as_ref().ok()), self.is_recursive)
    }
}

impl RemoteTool {
    async fn answer(&self, server: &Arc<Server>, call: Invocation<'_>) -> Result<Opened, ToolFailure> {
        let not_an_object = || ToolFailure::InvalidInput(format!("The input of {} must be an object.", self.name));
        let input = call.input().as_object().ok_or_else(not_an_object)?;
        let peer = call.cancel.run_until_cancelled(server.peer()).await;
        let peer =
            peer.unwrap_or_else(|| Err("It was cancelled before it was sent.".into())).map_err(ToolFailure::Unsent)?;
        let asker = Arc::new(Asker {
            server: server.entry.name.clone(),
            fronts: server.shared.fronts.clone(),
            conversation: call.conversation_id.clone(),
            run: call.permit.call().run.as_ref().map(|run| run.id.clone()),
            person: call.asker.clone(),
            unasked: false.into(),
        });
        server.client.calls.add(&asker);
        let patience = self.patience.min(call.run_time);
        let exchange = Exchange { tool: self, server, peer, asker, cancel: call.cancel, patience };

        let request = match self.action {
            Action::ListResources => return exchange.list_resources().await.map(Opened::from),
            Action::ReadResource => {
                let uri = call.input()["uri"].as_str().unwrap_or_default();
                ReadResourceRequest::new(ReadResourceRequestParams::new(uri)).into()
            }
            Action::CallTool => {
                let mut params = CallToolRequestParams::new(self.name.clone()).with_arguments(input.clone());
                call.traceparent.into_iter().for_each(|parent| params.set_traceparent(parent));
                CallToolRequest::new(params).into()
            }
        };
        let mut result = exchange.rounds(request).await?;
        let failed = result["isError"] == true;
        if exchange.asker.unasked.load(Ordering::Relaxed) {
            let then = if failed { "failed" } else { "went on, and may have made changes" };
            return Err(ToolFailure::Failed(format!(
                "The server {} had a question for the person, and there is no way to ask it here, so it was \
                 declined. That takes an MCP client with elicitation. The tool then {then}: {}",
                server.entry.name,
                server.redact(&result::words(result)).clip(500)
            )));
        }
        match self.action {
            _ if failed => Err(ToolFailure::Failed(result::words(result))),
            Action::ReadResource if result["contents"].is_array() => Ok(result["contents"].take().into()),
            Action::CallTool if result::is_result(&result) => Ok(result::open(result, self.reading)),
            _ => Err(ToolFailure::Transport(format!("its server's reply is not a result: {result}"))),
        }
    }
}

impl Exchange<'_> {
    /// Calls, and calls again with the person's answers for as long as the server asks for them.
    async fn rounds(&self, mut request: ClientRequest) -> Result<Value, ToolFailure> {
        let unsupported =
            |what| ToolFailure::Failed(format!("The server wants {what}, which this host doesn't offer."));
        for round in 0..MAX_ROUNDS {
            let reply = match self.send(&request).await {
                // An earlier round may have done some of the work.
                Err(ToolFailure::Unsent(why)) if round > 0 => Err(ToolFailure::Failed(why)),
                reply => reply,
            };
            let needed = match reply? {
                ServerResult::InputRequiredResult(needed) => needed,
                ServerResult::CreateTaskResult(_) => return Err(unsupported("to run the call as a task")),
                result => return Ok(json!(result)),
            };
            if self.asker.unasked.load(Ordering::Relaxed) {
                return Ok(json!({ "isError": true }));
            }
            let mut answers = InputResponses::new();
            for (key, wanted) in needed.input_requests.into_iter().flatten() {
                let InputRequest::Elicitation(question) = wanted else { return Err(unsupported("sampling or roots")) };
                let answer = self.cancel.run_until_cancelled(self.asker.ask(question.params)).await;
                answers.insert(key, json!(answer.ok_or_else(cancelled)?));
            }
            if answers.is_empty() {
                tokio::time::sleep(RETRY).await;
            }
            let next = (Some(answers).filter(|answers| !answers.is_empty()), needed.request_state);
            match &mut request {
                ClientRequest::CallToolRequest(it) => (it.params.input_responses, it.params.request_state) = next,
                ClientRequest::ReadResourceRequest(it) => (it.params.input_responses, it.params.request_state) = next,
                _ => return Err(unsupported("input for a list")),
            }
        }
        Err(ToolFailure::Failed(format!("The server still wanted more input after {MAX_ROUNDS} rounds.")))
    }

    async fn list_resources(&self) -> Result<Value, ToolFailure> {
        let resources = self.pages("resources", |page| ListResourcesRequest::with_param(page).into()).await?;
        let templates = self.pages("resourceTemplates", |page| ListResourceTemplatesRequest::with_param(page).into());
        let templates = match templates.await {
            // Many servers have no such method.
            Err(ToolFailure::Failed(_) | ToolFailure::Unsent(_)) => Vec::new(),
            templates => templates?,
        };
        Ok(json!({ "resources": resources, "resourceTemplates": templates }))
    }

    async fn pages(
        &self,
        key: &str,
        request: fn(PaginatedRequestParams) -> ClientRequest,
    ) -> Result<Vec<Value>, ToolFailure> {
        let mut pages = Pages::default();
        loop {
            let wanted = PaginatedRequestParams::default().with_cursor(pages.cursor.clone());
            let mut page = match self.rounds(request(wanted)).await {
                Err(ToolFailure::Failed(_)) if pages.may_have_ended() => return Ok(pages.items),
                page => page?,
            };
            let items = page.get_mut(key).and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
            let has_more = pages.add(items, &page["nextCursor"]);
            if !has_more.map_err(|why| ToolFailure::Failed(format!("Its list {why}.")))? {
                return Ok(pages.items);
            }
        }
    }

    /// Sends it again after a rate limit, once the person has opened a link, and in a new session if that can do no harm.
    async fn send(&self, request: &ClientRequest) -> Result<ServerResult, ToolFailure> {
        let (mut backoff, mut may_repeat) = (Backoff::within(self.patience), self.tool.is_repeatable);
        let mut link_rounds = 0;
        loop {
            let reply = tokio::select! {
                reply = once(&self.peer, request.clone()) => reply,
                () = self.cancel.cancelled() => return Err(cancelled()),
                said = self.server.client.strays.claim() => {
                    return Err(ToolFailure::Transport(format!("its server's reply names no call: {said}")));
                }
            };
            let error = match reply {
                Ok(result) => return Ok(result),
                Err(ServiceError::McpError(error)) if error.code == LINK_REQUIRED => {
                    link_rounds += 1;
                    if link_rounds <= MAX_LINK_ROUNDS && self.person_opens_links(error).await {
                        continue;
                    }
                    // The link is the person's alone, and the error's words may hold it too.
                    return Err(ToolFailure::Unsent(format!(
                        "The MCP server {} didn't run the call: the person must first finish a step on its web page, \
                         and hasn't. Tell them so.",
                        self.server.entry.name
                    )));
                }
                Err(error) => error,
            };
            match http_error(&error) {
                Some(StreamableHttpError::Client(Fault::SessionLost(_))) if may_repeat => may_repeat = false,
                Some(StreamableHttpError::Client(Fault::RateLimited { retry_after, .. })) => {
                    let refusal = || self.failure(&error);
                    let pause = tokio::time::sleep(backoff.pause(*retry_after).ok_or_else(refusal)?);
                    self.cancel.run_until_cancelled(pause).await.ok_or_else(refusal)?;
                }
                _ => return Err(self.failure(&error)),
            }
        }
    }

    async fn person_opens_links(&self, error: ErrorData) -> bool {
        let links = serde_json::from_value(error.data.unwrap_or_default()["elicitations"].clone());
        let links: Vec<ElicitRequestParams> = links.unwrap_or_default();
        for link in &links {
            let answer = self.cancel.run_until_cancelled(self.asker.ask(link.clone())).await;
            if answer.is_none_or(|answer| answer.action != ElicitationAction::Accept) {
                return false;
            }
        }
        !links.is_empty()
    }

    fn failure(&self, error: &ServiceError) -> ToolFailure {
        let not_run = |why: &str| {
            ToolFailure::Unsent(format!("The MCP server {} didn't run the call: {why}.", self.server.entry.name))
        };
        let too_large =
            || ToolFailure::Failed("The tool ran, but its answer is too large. Ask for less at a time.".into());
        match (error, http_error(error)) {
            (_, Some(StreamableHttpError::Client(Fault::Refused(why)))) => not_run(why),
            (_, Some(StreamableHttpError::Client(Fault::RateLimited { said, retry_after }))) => {
                let seconds = retry_after.map(|pause| text::count(pause.as_secs_f64().ceil() as u64, "second"));
                not_run(&format!("{said}. Try again {}", seconds.map_or("later".into(), |it| format!("in {it}"))))
            }
            (_, Some(StreamableHttpError::SessionExpired | StreamableHttpError::ReinitializationFailed(_))) => {
                not_run("it has forgotten its session, and didn't take a new one")
            }
            (ServiceError::ResponseTooLarge { .. }, _) | (_, Some(StreamableHttpError::Client(Fault::TooLarge))) => {
                too_large()
            }
            (ServiceError::McpError(error), _)
                if error.code == ErrorCode::INTERNAL_ERROR && CUT_OFF.contains(&&*error.message) =>
            {
                ToolFailure::Transport("its server's session ended before it answered".into())
            }
            (ServiceError::McpError(error), _) => {
                let data = error.data.as_ref().filter(|data| !data.is_null()).map(|data| format!(", data {data}"));
                ToolFailure::Failed(format!("{} (code {}{})", error.message, error.code.0, data.unwrap_or_default()))
            }
            (ServiceError::TransportClosed, _) => {
                ToolFailure::Transport("its server exited or closed the connection".into())
            }
            (other, _) => ToolFailure::Transport(cause(other)),
        }
    }
}

/// The library's typed calls would drop a whole result over one block that they don't know.
async fn once(peer: &Peer<RoleClient>, request: ClientRequest) -> Result<ServerResult, ServiceError> {
    let mut sent = Sent(None);
    let handle = sent.0.insert(peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await?);
    let reply = (&mut handle.rx).await;
    sent.0 = None;
    reply.unwrap_or(Err(ServiceError::TransportClosed))
}

impl Drop for Sent {
    fn drop(&mut self) {
        if let Some((request, runtime)) = self.0.take().zip(tokio::runtime::Handle::try_current().ok()) {
            runtime.spawn(request.cancel(None));
        }
    }
}

fn http_error(error: &ServiceError) -> Option<&StreamableHttpError<Fault>> {
    let ServiceError::TransportSend(sent) = error else { return None };
    sent.error.downcast_ref()
}

fn cancelled() -> ToolFailure {
    ToolFailure::Transport("it was cancelled".into())
}
