//! Answers an MCP client's requests, and sees a call through to its result.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CancelTaskParams, ContentBlock, CreateTaskResult,
    ElicitRequest, ElicitRequestParams, GetTaskParams, GetTaskResult, Implementation, InputRequest,
    InputRequiredResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams, ReadResourceRequestParams,
    ReadResourceResponse, ServerCapabilities, ServerConfig, SubscriptionFilter, TaskStatus, UpdateTaskParams,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use sluicegate_protocol::{CallTool, RunScript, text};
use sluicegate_scripts::{RUN_SCRIPT, SEARCH_TOOLS};
use tokio::time::Instant;

use super::app::{self, AppQuestion};
use super::elicit::Abilities;
use super::front::script_of;
use super::kept::KeptRun;
use super::offer::{self, WAIT};
use super::progress::Reporter;
use super::run::{Asking, Attendance};
use super::{Front, tasks, wording};
use crate::{Error, parse_error, rpc};

const HEARTBEAT: Duration = Duration::from_secs(10);
/// The key of the one input that a retry is asked for.
const INPUT: &str = "question";

#[derive(Clone)]
pub struct Handler(pub Arc<Front>);

/// One `tools/call`.
struct Call {
    context: RequestContext<RoleServer>,
    client: Abilities,
    /// When it is answered at the latest.
    deadline: Option<Instant>,
    is_wait: bool,
}

/// Why a request stops following its run.
enum Parting {
    Finished(CallToolResult),
    StillGoing(CallToolResult),
    /// The client has to call again with the answer.
    Asks(Box<ElicitRequestParams>),
    /// A client draws the app only once the call has a result.
    AsksInApp(AppQuestion),
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder()
                .enable_resources()
                .enable_tools()
                .enable_tool_list_changed()
                .enable_tasks()
                .build(),
        )
        .with_server_info(Implementation::new("sluicegate", env!("CARGO_PKG_VERSION")))
        .with_instructions(offer::instructions(&self.0.settings))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let draws_app = self.abilities(&context).draws_app;
        let tools = async { offer::tools(self.0.conversation().await?, &self.0.settings, draws_app) }.await;
        tools.map(ListToolsResult::with_all_items).map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let resources = Vec::from_iter(self.abilities(&context).draws_app.then(app::resource));
        Ok(ListResourcesResult::with_all_items(resources))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        app::read(&request.uri).await.map(Into::into)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = Value::from(request.arguments.unwrap_or_default());
        let deadline = self.0.settings.answer_time.map(|time| Instant::now() + time);
        let call = Call { client: self.abilities(&context), context, deadline, is_wait: request.name == WAIT };
        let outcome = match (&*request.name, request.request_state) {
            (tool @ (app::READ | app::ACT), _) => Ok(app::call(&self.0, tool, arguments).await.into()),
            (SEARCH_TOOLS, _) => self.search(&arguments).await,
            (RUN_SCRIPT, None) => self.run(arguments, &call).await,
            (WAIT, None) => self.wait(&arguments, &call).await,
            (RUN_SCRIPT | WAIT, Some(state)) => {
                let is_named =
                    |run: &KeptRun| if call.is_wait { arguments["run"] == run.id } else { run.arguments == arguments };
                let kept = self.0.find(|run| {
                    is_named(run)
                        && !run.is_cancelled()
                        && run.request_state.lock().take_if(|it| *it == state).is_some()
                });
                let gone = "This requestState is wrong, used, expired, or for other arguments. Nothing was run again.";
                let kept = kept.ok_or(ErrorData::invalid_params(gone, None))?;
                self.follow(kept, request.input_responses.and_then(|mut answers| answers.remove(INPUT)), &call).await
            }
            (other, _) => {
                let name = text::clip(other, 100);
                let why = format!("There is no tool {name:?} here. Call other tools from a script, with {RUN_SCRIPT}.");
                return Err(ErrorData::invalid_params(why, None));
            }
        };
        match outcome {
            Ok(response) => Ok(response),
            // Nobody reads this one, so it must not use up the news.
            Err(error) if call.context.ct.is_cancelled() => Ok(wording::failure(error.to_string()).into()),
            Err(error) => Ok(self.0.with_news(wording::failure(error.to_string())).await.into()),
        }
    }

    async fn get_task(
        &self,
        request: GetTaskParams,
        context: RequestContext<RoleServer>,
    ) -> Result<GetTaskResult, ErrorData> {
        let kept = tasks::find(&self.0, &request.task_id).await?;
        tasks::get(&self.0, &kept, self.abilities(&context).elicitation).await.map(GetTaskResult::new)
    }

    async fn update_task(&self, request: UpdateTaskParams, _: RequestContext<RoleServer>) -> Result<(), ErrorData> {
        let kept = tasks::find(&self.0, &request.task_id).await?;
        tasks::update(&kept, request.input_responses).await;
        Ok(())
    }

    async fn cancel_task(&self, request: CancelTaskParams, _: RequestContext<RoleServer>) -> Result<(), ErrorData> {
        let kept = tasks::find(&self.0, &request.task_id).await?;
        if kept.delivered.lock().is_none() {
            kept.cancel();
        }
        Ok(())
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
    fn abilities(&self, context: &RequestContext<RoleServer>) -> Abilities {
        let Some(client) = context.client_capabilities() else { return Abilities::default() };
        Abilities { draws_app: self.0.settings.app && app::is_drawn_by(&client), elicitation: client.elicitation }
    }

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
        Ok(self.0.with_news(CallToolResult::success(vec![ContentBlock::text(text)])).await.into())
    }

    async fn run(&self, arguments: Value, call: &Call) -> Result<CallToolResponse, Error> {
        let has_tasks = call.context.client_capabilities().is_some_and(|client| client.supports_tasks());
        self.0.conversation().await?;
        // Of a run from before a restart, only the script is known.
        let is_same =
            |run: &KeptRun| run.arguments == arguments || run.arguments == json!({ "script": script_of(&arguments) });
        // A call that is sent afresh, while its run waits to be rejoined, must not start the script again.
        let awaits_it = |run: &KeptRun| !run.is_followed() && !run.is_cancelled() && run.delivered.lock().is_none();
        let kept = match self.0.find(|run| is_same(run) && awaits_it(run)) {
            Some(kept) => kept,
            None if self.0.would_repeat_changes(&arguments).await? => {
                return Err(Error::invalid(wording::NOT_REPEATED));
            }
            None if call.context.ct.is_cancelled() => return Err(cancelled()),
            None => {
                let client = Attendance { shows_forms: call.client.shows_forms(), draws_app: call.client.draws_app };
                let mut request = script(arguments.clone())?;
                // One among the arguments would be the model's own text, on its way to the tools unjudged.
                request.traceparent = call.context.meta.get_traceparent().map(Into::into);
                self.0.launch(request, arguments, client).await?
            }
        };
        if has_tasks && !call.client.draws_app {
            kept.is_announced.store(true, Relaxed);
            return Ok(CallToolResponse::Task(CreateTaskResult::new(tasks::task(&kept, TaskStatus::Working))));
        }
        self.follow(kept, None, call).await
    }

    async fn wait(&self, arguments: &Value, call: &Call) -> Result<CallToolResponse, Error> {
        let unknown = "There is no such run here. Check the id, and what the script did, before you run it again.";
        let kept = self.0.named(arguments["run"].as_str().unwrap_or_default()).await?;
        let kept = kept.ok_or_else(|| Error::invalid(unknown))?;
        if kept.is_cancelled() {
            let result =
                self.0.with_news(wording::failure("That script was cancelled, so there is no more to wait for."));
            return Ok(result.await.into());
        }
        self.follow(kept, None, call).await
    }

    /// `answer` is the client's to the question that it was last given.
    async fn follow(&self, kept: Arc<KeptRun>, answer: Option<Value>, call: &Call) -> Result<CallToolResponse, Error> {
        let claim = kept.claim(call.context.ct.clone());
        kept.app.model_is_back();
        let parting = call.until_parting(&kept, answer).await?;
        if call.context.ct.is_cancelled() {
            return Err(cancelled());
        }
        drop(claim.passive());
        // The app that was drawn for the first call goes on following the run, so `wait` needs one only for a question.
        let shown = |result| match call.client.draws_app && !call.is_wait {
            true => app::with_meta(result, kept.app.grant(&kept.id, None)),
            false => result,
        };
        Ok(match parting {
            Parting::Finished(result) => shown(self.0.deliver(&kept, result).await).into(),
            Parting::StillGoing(result) => {
                kept.is_announced.store(true, Relaxed);
                shown(self.0.with_news(result).await).into()
            }
            Parting::AsksInApp(question) => {
                kept.is_announced.store(true, Relaxed);
                // Before anyone can answer, or a quick yes would end a run that no later turn tells of.
                kept.conversation.detach(&kept.id).await.ok();
                let result = self.0.with_news(wording::asked_in_app(&kept.id, question.needs_console)).await;
                app::with_meta(result, kept.app.grant(&kept.id, Some(question))).into()
            }
            Parting::Asks(form) => {
                let state = kept.request_state.lock().insert(rpc::new_token()).clone();
                let inputs = [(INPUT.to_owned(), InputRequest::Elicitation(ElicitRequest::new(*form)))].into();
                InputRequiredResult::new(Some(inputs), Some(state)).into()
            }
        })
    }
}

impl Call {
    async fn until_parting(&self, kept: &KeptRun, answer: Option<Value>) -> Result<Parting, Error> {
        let Self { context, .. } = self;
        let mut run = tokio::select! {
            biased;
            run = kept.run.lock() => run,
            () = context.ct.cancelled() => return Err(cancelled()),
            () = self.time_up() => return Ok(Parting::StillGoing(wording::still_going(&kept.id, None))),
        };
        // Without a readable answer, or if the question that it is for is over, the open one is put again.
        if let Some(answer) = answer.filter(|_| run.offered().is_some()).and_then(|it| serde_json::from_value(it).ok())
        {
            run.answer(Some(answer)).await;
        }
        let retries = context.protocol_version().is_some_and(|it| !it.has_initialize());
        let mut reporter = Reporter::new(context.peer.clone(), context.meta.get_progress_token());
        let mut heartbeat = tokio::time::interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
        let mut is_heartbeat = false;
        loop {
            if let Some(result) = wording::finished(&run) {
                return Ok(Parting::Finished(result));
            }
            match run.asking(&self.client).await? {
                Some(Asking::App(question)) => return Ok(Parting::AsksInApp(question)),
                Some(Asking::Form(form)) if retries => return Ok(Parting::Asks(form)),
                Some(Asking::Form(form)) => {
                    run.show(*form, &context.peer).await;
                    continue;
                }
                None => {}
            }
            if let Some(latest) = &run.latest {
                reporter.report(latest, run.waiting(), std::mem::take(&mut is_heartbeat)).await;
            }
            tokio::select! {
                () = context.ct.cancelled() => return Err(cancelled()),
                () = self.time_up() => return Ok(Parting::StillGoing(wording::still_going(&kept.id, Some(&run)))),
                reply = run.advance() => if let Some(reply) = reply { run.take(reply).await },
                _ = heartbeat.tick() => is_heartbeat = true,
            }
        }
    }

    async fn time_up(&self) {
        match self.deadline {
            Some(deadline) => tokio::time::sleep_until(deadline).await,
            None => std::future::pending().await,
        }
    }
}

fn cancelled() -> Error {
    Error::unavailable("The request was cancelled.")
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
    parse_error::read(arguments)
        .map_err(|error| Error::invalid(format!("Nothing ran. {}: {}", error.path(), error.inner())))
}
