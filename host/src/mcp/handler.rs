//! Answers an MCP client: lists `run_script` and `search_tools`, and sees a call through to its result.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ClientResult, ContentBlock, ElicitRequest, ElicitResult,
    Implementation, InputRequest, InputRequiredResult, ListToolsResult, PaginatedRequestParams, ServerCapabilities,
    ServerConfig, ServerRequest, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, PeerRequestOptions, RequestContext, RequestHandle, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use sluicegate_protocol::{CallTool, RunResult, RunScript, text};
use sluicegate_scripts::{RUN_SCRIPT, SEARCH_TOOLS, take_images};

use super::progress::Reporter;
use super::run::{McpRun, Question};
use super::{Front, elicit};
use crate::Error;
use crate::mistake;

const HEARTBEAT: Duration = Duration::from_secs(10);
/// The key of the one input that a retry is asked for.
const INPUT: &str = "question";

const ONLY_IN_SCRIPTS: &str = "The tools below can be reached only from a script, so use one even for a single call. \
    Return an image that a tool gives you, and you will see it.";
const CANNOT_ASK: &str = "A call needed the person's yes, and this MCP client can't ask them: it has no elicitation. \
    Don't retry. Tell the person to restart `sluicegate mcp` with --listen and answer in the console, or to let such \
    calls through with --trust SERVER (for a server's reads), --mode or --grant. While mcp.assume_tainted is on, as it \
    is by default, only reads and reversible writes can be let through.";

#[derive(Clone)]
pub struct Handler(pub Arc<Front>);

/// A question that an older client is showing, by its number.
type Shown = Option<(u64, RequestHandle<RoleServer>)>;

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build())
            .with_server_info(Implementation::new("sluicegate", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let definitions = async { self.0.conversation().await?.definitions() }.await;
        let mut run = definitions.map_err(|error| ErrorData::internal_error(error.to_string(), None))?.remove(0);
        // A client that checks arguments itself must let `code` stand in for `script`.
        run.input_schema["properties"]["code"] = json!({ "type": "string", "description": "Another name for script." });
        run.input_schema["required"] = json!(["title"]);
        let tools = json!([
            {
                "name": RUN_SCRIPT,
                "description": format!("{ONLY_IN_SCRIPTS}\n\n{}", run.description),
                "inputSchema": run.input_schema,
            },
            {
                "name": SEARCH_TOOLS,
                "description": "Find the tools that a script can call. Gives the best matches with their TypeScript types.",
                "inputSchema": {
                    "type": "object",
                    "properties": { "query": { "type": "string", "description": "What the tool should do, in a few words." } },
                    "required": ["query"],
                },
                "annotations": { "readOnlyHint": true, "openWorldHint": false },
            },
        ]);
        Ok(ListToolsResult::with_all_items(serde_json::from_value(tools).expect("a list of tools")))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = Value::from(request.arguments.unwrap_or_default());
        let outcome = match (&*request.name, request.request_state.as_deref()) {
            (SEARCH_TOOLS, _) => self.search(&arguments).await,
            (RUN_SCRIPT, None) => self.run(arguments, &context).await,
            (RUN_SCRIPT, state) => {
                let gone = "This requestState is wrong, used, expired, or for other arguments. Nothing was run again.";
                let mut run = self.0.rejoin(&arguments, state).ok_or(ErrorData::invalid_params(gone, None))?;
                // Without a readable answer, the question is put again.
                let answer = request.input_responses.and_then(|mut answers| answers.remove(INPUT));
                if let Some(answer) = answer.and_then(|answer| serde_json::from_value(answer).ok()) {
                    run.answer(Some(answer)).await;
                }
                self.follow(run, arguments, &context).await
            }
            (other, _) => {
                let name = text::clip(other, 100);
                let why = format!("There is no tool {name:?} here. Call other tools from a script, with {RUN_SCRIPT}.");
                return Err(ErrorData::invalid_params(why, None));
            }
        };
        Ok(outcome.unwrap_or_else(|error| CallToolResult::error(vec![ContentBlock::text(error.to_string())]).into()))
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let mut versions = self.versions().await;
        while !context.peer.is_transport_closed() {
            match tokio::time::timeout(HEARTBEAT, versions.changed()).await {
                Ok(Ok(())) => drop(context.peer.notify_tool_list_changed().await),
                Ok(Err(_)) => return,
                Err(_) => {}
            }
        }
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut versions = self.versions().await;
        while let Some(Ok(())) = context.request_context().ct.run_until_cancelled(versions.changed()).await {
            context.sink().notify_tool_list_changed().await.ok();
        }
        Ok(())
    }
}

impl Handler {
    /// Changes to the tools, which `run_script`'s description lists, from after the first list.
    async fn versions(&self) -> tokio::sync::watch::Receiver<u64> {
        self.0.conversation().await.ok();
        self.0.settings.upstreams.versions()
    }

    async fn search(&self, arguments: &Value) -> Result<CallToolResponse, Error> {
        let words = arguments["query"].as_str().or(arguments["words"].as_str());
        let words = words.ok_or_else(|| Error::invalid("Give \"query\": what the tool should do, in a few words."))?;
        let request = CallTool::new(SEARCH_TOOLS, json!({ "words": words }));
        let result = self.0.conversation().await?.call_tool(request).await?;
        let found = result.value.ok_or_else(|| Error::invalid(result.error.unwrap_or_default().message))?;
        let types: Vec<_> = found.as_array().into_iter().flatten().filter_map(|tool| tool["types"].as_str()).collect();
        let none = "No tool matches. Try other words, or list them all in a script: return describe()";
        let text = if types.is_empty() { none.into() } else { types.join("\n\n") };
        Ok(CallToolResult::success(vec![ContentBlock::text(text)]).into())
    }

    async fn run(&self, arguments: Value, context: &RequestContext<RoleServer>) -> Result<CallToolResponse, Error> {
        let run = match self.0.rejoin(&arguments, None) {
            Some(run) => run,
            None => self.0.launch(script(arguments.clone())?, can_ask(context)).await?,
        };
        self.follow(run, arguments, context).await
    }

    /// Until the run ends, the request is cancelled, or the client has to call again with an answer.
    async fn follow(
        &self,
        mut run: McpRun,
        arguments: Value,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, Error> {
        let console = self.0.settings.console;
        let elicits = context.client_capabilities().and_then(|client| client.elicitation);
        let retries = context.protocol_version().is_some_and(|version| !version.has_initialize());
        let mut reporter = Reporter::new(context.peer.clone(), context.meta.get_progress_token());
        let mut heartbeat = tokio::time::interval_at(tokio::time::Instant::now() + HEARTBEAT, HEARTBEAT);
        // The question that is left to the console, because the client can't show it or has failed to.
        let (mut shown, mut in_console, mut failed): (Shown, _, _) = (None, None, None);
        let outcome = loop {
            if let Some((_, request)) = shown.take_if(|(number, _)| run.waiting() != Some(*number)) {
                request.cancel(Some("The question is over.".into())).await.ok();
            }
            if let Err(error) = run.load_plan().await {
                break Err(error);
            }
            let number = run.waiting();
            if let Some(question) = run.question().filter(|_| shown.is_none() && in_console != number) {
                match elicit::elicitation(question, elicits.as_ref())
                    .filter(|_| failed != number)
                    .map(ElicitRequest::new)
                {
                    Some(request) if retries => {
                        let inputs = [(INPUT.to_owned(), InputRequest::Elicitation(request))].into();
                        return Ok(InputRequiredResult::new(Some(inputs), Some(self.0.park(arguments, run))).into());
                    }
                    Some(request) => {
                        let request = ServerRequest::ElicitRequest(request);
                        let sent = context.peer.send_cancellable_request(request, PeerRequestOptions::no_options());
                        shown = number.zip(sent.await.ok());
                        failed = number.filter(|_| shown.is_none());
                    }
                    None if console && matches!(question, Question::Gate(_)) => in_console = number,
                    None => run.answer(None).await,
                }
                continue;
            }
            let place =
                if shown.is_some() { "Waiting for your answer" } else { "Waiting for you in Sluicegate's console" };
            let waiting = (shown.is_some() || (number.is_some() && in_console == number)).then_some(place);
            reporter.report(&run.latest, waiting, false).await;
            tokio::select! {
                () = context.ct.cancelled() => break Err(Error::unavailable("The request was cancelled.")),
                ended = run.advance() => if let Some(ended) = ended { break ended },
                reply = reply(&mut shown) => match reply {
                    Some(reply) => run.answer(Some(reply)).await,
                    None => failed = number,
                },
                _ = heartbeat.tick() => reporter.report(&run.latest, waiting, true).await,
            }
        };
        if let Some((_, request)) = shown {
            request.cancel(Some("The run is over.".into())).await.ok();
        }
        let unasked = run.was_declined && !console && (failed.is_some() || !can_ask(context));
        Ok(result(outcome?, unasked).into())
    }
}

fn can_ask(context: &RequestContext<RoleServer>) -> bool {
    context.client_capabilities().and_then(|client| client.elicitation).is_some_and(|it| it.supports_form())
}

/// Nothing if the client answered with an error.
async fn reply(shown: &mut Shown) -> Option<ElicitResult> {
    let Some((_, request)) = shown else { return std::future::pending().await };
    let reply = (&mut request.rx).await;
    *shown = None;
    match reply {
        Ok(Ok(ClientResult::ElicitResult(reply))) => Some(reply),
        _ => None,
    }
}

fn script(mut arguments: Value) -> Result<RunScript, Error> {
    if let Some(fields) = arguments.as_object_mut() {
        // Models that must fill in every property leave the ones they don't need null or empty.
        fields.retain(|_, value| !value.is_null() && value != "");
        if let Some(code) = fields.remove("code") {
            fields.entry("script").or_insert(code);
        }
        fields.entry("script").or_insert("".into());
        fields.entry("title").or_insert("Script".into());
    }
    mistake::read(arguments)
        .map_err(|error| Error::invalid(format!("Nothing ran. {}: {}", error.path(), error.inner())))
}

/// The value is in the text. As `structuredContent` it would pass the limit on the model's text, and some clients
/// would then drop the logs and the images.
fn result(run: RunResult, unasked: bool) -> CallToolResult {
    let text = if unasked { format!("{}\n\n{CANNOT_ASK}", run.text) } else { run.text };
    let images = take_images(&mut run.value.unwrap_or_default());
    let images = images.into_iter().map(|image| ContentBlock::image(image.data, image.mime_type));
    let content = [ContentBlock::text(text)].into_iter().chain(images).collect();
    if run.ok { CallToolResult::success(content) } else { CallToolResult::error(content) }
}
