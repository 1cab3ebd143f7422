//! The contract's methods, for a Rust backend.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use sluicegate_protocol::{
    CallResult, CallTool, ConversationId, Event, Infer, Inspection, Invoke, LastingGrant, ListRows, Open,
    PermissionRequested, RepairRequest, Report, ReportTaint, Respond, Responded, RowList, RunId, RunResult, RunScript,
    ScriptRun, ToolCheck, ToolDefinition, TurnStarted, Undo, UndoResult,
};
use sluicegate_scripts::{self as scripts, Backend, Engine};

use crate::Error;
use crate::tool::{inspector, model};

/// One chat: its tools, its history at the gate, and its story. Clones share one conversation.
///
/// Dropping a method's future doesn't end the run or call that it began. [`stop`](Self::stop) and
/// [`end_turn`](Self::end_turn) do.
#[derive(Clone)]
pub struct Conversation {
    engine: Engine,
    inner: scripts::Conversation,
}

/// A conversation's events, in order and with no gaps. Reading them slowly holds nothing up.
pub struct Events(scripts::Events);

impl Conversation {
    pub(crate) fn new(engine: Engine, inner: scripts::Conversation) -> Self {
        Self { engine, inner }
    }

    /// Its id.
    pub fn id(&self) -> &ConversationId {
        self.inner.id()
    }

    /// The tool definitions to give the model, `run_script` first.
    pub fn definitions(&self) -> Result<Vec<ToolDefinition>, Error> {
        self.inner.definitions()
    }

    /// Changes the settings that are given, and keeps the tools.
    pub async fn update(&self, settings: Open) -> Result<(), Error> {
        self.engine.open(self.id().clone(), without_tools(settings)?, None).await?;
        Ok(())
    }

    /// Shows every change to `function` before it is judged, those of built-in and MCP tools too. A tool that has
    /// its own [`inspect`](crate::Tool::inspect) goes there instead. Give it again after a restart: until then, a
    /// change asks the person, or in a durable run waits.
    pub async fn inspect_changes<F, Answering>(&self, function: F) -> Result<(), Error>
    where
        F: Fn(Invoke) -> Answering + Send + Sync + 'static,
        Answering: Future<Output = Result<Inspection, Box<dyn std::error::Error + Send + Sync>>> + Send + 'static,
    {
        let (mut settings, backend) =
            (Open::default(), Backend { inspector: Some(inspector(function)), ..Backend::default() });
        settings.inspect = Some(true);
        self.engine.open(self.id().clone(), settings, Some(backend)).await.map(drop)
    }

    /// Lets scripts ask `function` with `infer`. It should ask a model that has no tools. Give it again after a restart.
    pub async fn use_model<F, Answering>(&self, function: F) -> Result<(), Error>
    where
        F: Fn(Infer) -> Answering + Send + Sync + 'static,
        Answering: Future<Output = Result<Value, Box<dyn std::error::Error + Send + Sync>>> + Send + 'static,
    {
        let mut settings = Open::default();
        settings.model = Some(true);
        let backend = Backend { model: Some(model(function)), ..Backend::default() };
        self.engine.open(self.id().clone(), settings, Some(backend)).await.map(drop)
    }

    /// Fills in the handles of a model's reply, for the person. Never give the result to the model.
    pub async fn reveal(&self, text: &str) -> Result<String, Error> {
        self.inner.reveal(text).await
    }

    /// Starts a turn with the person's own words, without pasted or attached text. They vouch for the destinations
    /// that they name. Give the model the result's `updates`.
    pub async fn start_turn(&self, message: &str) -> Result<TurnStarted, Error> {
        self.inner.start_turn(message).await
    }

    /// Ends the turn, and stops the runs and calls that began in it and aren't detached.
    pub async fn end_turn(&self) -> Result<(), Error> {
        self.inner.end_turn().await
    }

    /// Reports something untrusted that the model read without this host.
    pub async fn taint(&self, read: ReportTaint) -> Result<(), Error> {
        self.inner.taint(read).await
    }

    /// Runs a script to its end. Its questions arrive as events, so watch [`subscribe`](Self::subscribe) meanwhile
    /// unless the conversation is unattended.
    pub async fn run_script(&self, script: RunScript) -> Result<RunResult, Error> {
        if script.repair {
            return Err(Error::invalid("Leave RunScript::repair unset, and call run_script_with_repair."));
        }
        self.inner.run_script(script).await
    }

    /// As [`run_script`](Self::run_script), with one second chance: if the script fails before it has changed
    /// anything, `repair` may give a new text, which runs with the same capabilities and what is left of the bounds.
    pub async fn run_script_with_repair<F>(
        &self,
        script: RunScript,
        repair: impl Fn(RepairRequest) -> F + Send + Sync + 'static,
    ) -> Result<RunResult, Error>
    where
        F: Future<Output = Option<String>> + Send + 'static,
    {
        self.inner.start_script(script, Some(Arc::new(move |request| Box::pin(repair(request))))).await?.result().await
    }

    /// Makes one of the model's direct calls, through the same gate.
    pub async fn call_tool(&self, call: CallTool) -> Result<CallResult, Error> {
        self.inner.call_tool(call).await
    }

    /// Gives the person's answer to a question, and says whether that was still open.
    ///
    /// ```standalone_crate
    #[doc = include_str!("../examples/ask.rs")]
    /// ```
    pub async fn respond(&self, answer: Respond) -> Result<Responded, Error> {
        self.inner.respond(answer).await
    }

    /// The rows of a question's plan, a page at a time.
    pub async fn plan(&self, rows: ListRows) -> Result<RowList, Error> {
        self.inner.plan(rows).await
    }

    /// The runs that aren't over, and the questions that wait for an answer. After a restart, these are what a durable
    /// conversation has been left with.
    pub async fn unfinished(&self) -> Result<(Vec<ScriptRun>, Vec<PermissionRequested>), Error> {
        self.inner.unfinished().await
    }

    /// Probable mistakes in its tools' declarations, and what a hijacked model could do with each. It calls no tool.
    pub async fn check(&self) -> Result<ToolCheck, Error> {
        self.inner.check().await
    }

    /// The grants that still stand: the person's lasting answers, and those given ahead.
    pub async fn grants(&self) -> Result<Vec<LastingGrant>, Error> {
        Ok(self.inner.grants().await?.grants)
    }

    /// Takes one of them back, so that its calls ask again.
    pub async fn withdraw_grant(&self, grant_id: &str) -> Result<(), Error> {
        self.inner.withdraw_grant(grant_id).await
    }

    /// Stops a run.
    pub async fn stop(&self, run: &RunId) -> Result<(), Error> {
        self.inner.stop(run).await
    }

    /// Undoes or redoes the changes of a run or a call.
    pub async fn undo(&self, request: Undo) -> Result<UndoResult, Error> {
        self.inner.undo(request).await
    }

    /// Says whether a run did what the person wanted. What keeps succeeding becomes advice in that user's
    /// [`definitions`](Self::definitions).
    pub async fn outcome(&self, run: &RunId, success: bool) -> Result<(), Error> {
        self.inner.outcome(run, success).await
    }

    /// A run's report, which holds no content.
    pub async fn explain(&self, run: &RunId) -> Result<Report, Error> {
        self.inner.explain(run).await
    }

    /// Unless it has work under way, frees it and its tools from memory, and leaves it free for other processes.
    pub async fn release(self) -> Result<(), Error> {
        let (engine, id) = (self.engine.clone(), self.id().clone());
        drop(self);
        engine.release(&id, |_| true).await
    }

    /// The events so far whose `seq` is greater than `after`.
    pub async fn events(&self, after: u64) -> Result<Vec<Event>, Error> {
        self.inner.events(after).await
    }

    /// The `seq` of the latest event, or 0.
    pub fn last_seq(&self) -> u64 {
        self.inner.last_seq()
    }

    /// The events whose `seq` is greater than `after`: those so far, then each as it happens.
    pub fn subscribe(&self, after: u64) -> Events {
        Events(self.inner.subscribe(after))
    }
}

impl Events {
    /// The next event, or `None` once the host has shut down. Dropping the future loses none.
    pub async fn next(&mut self) -> Option<Event> {
        self.0.next().await
    }
}

/// On the wire `tools` declares the backend's tools. Here it would declare tools with nothing to run.
pub(crate) fn without_tools(settings: Open) -> Result<Open, Error> {
    match settings.tools {
        Some(_) => Err(Error::invalid("Leave Open::tools unset, and give each tool to Host::open as a Tool.")),
        None => Ok(settings),
    }
}

impl fmt::Debug for Conversation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Conversation").field("id", self.id()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").finish_non_exhaustive()
    }
}
