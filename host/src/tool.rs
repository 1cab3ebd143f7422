//! A Rust backend's own tools.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;
use sluicegate_protocol::{CallId, CallUndone, ConversationId, Infer, Inspection, Invoke, ToolSpec, UndoCall};
use sluicegate_scripts::{self as scripts, Answer, Asker, ToolFailure};
use tokio_util::sync::CancellationToken;

type BoxError = Box<dyn std::error::Error + Send + Sync>;
type Function<Given, Reply> = Arc<dyn Fn(Given) -> BoxFuture<'static, Result<Reply, BoxError>> + Send + Sync>;

/// A tool's declaration, and the function that runs it.
#[derive(Clone)]
pub struct Tool {
    spec: ToolSpec,
    functions: Arc<Functions>,
}

#[derive(Clone, Default)]
struct Functions {
    call: Option<Function<Invocation, Value>>,
    inspect: Option<Function<Invoke, Inspection>>,
    undo: Option<Function<UndoCall, CallUndone>>,
    infer: Option<Function<Infer, Value>>,
}

/// A tool's error that says that it did nothing. The host makes the same call again after this long, with no new question.
#[derive(Clone, Copy, Debug)]
pub struct RetryAfter(pub Duration);

/// One call that the gate has let through.
#[derive(Clone)]
#[non_exhaustive]
pub struct Invocation {
    /// The input that the gate judged.
    pub input: Value,
    /// The call. It serves as an idempotency key.
    pub call_id: CallId,
    /// Where the call was made.
    pub conversation_id: ConversationId,
    /// The parent for the tool's own spans, as a W3C `traceparent`. It is also OpenTelemetry's current span.
    pub traceparent: Option<String>,
    cancel: CancellationToken,
    asker: Arc<Asker>,
}

impl Tool {
    /// A tool whose calls go to `function`. An error that it returns reaches the script as a `ToolError`.
    pub fn new<F, Answering>(spec: ToolSpec, function: F) -> Self
    where
        F: Fn(Invocation) -> Answering + Send + Sync + 'static,
        Answering: Future<Output = Result<Value, Box<dyn std::error::Error + Send + Sync>>> + Send + 'static,
    {
        Self { spec, functions: Arc::new(Functions { call: Some(boxed(function)), ..Functions::default() }) }
    }

    /// Shows each call to `function` before it is judged. It must change nothing. If it fails, the person is asked.
    pub fn inspect<F, Answering>(mut self, function: F) -> Self
    where
        F: Fn(Invoke) -> Answering + Send + Sync + 'static,
        Answering: Future<Output = Result<Inspection, Box<dyn std::error::Error + Send + Sync>>> + Send + 'static,
    {
        (self.spec.inspect, Arc::make_mut(&mut self.functions).inspect) = (Some(true), Some(boxed(function)));
        self
    }

    /// Has Undo take a call back with `function`, or make it again, as the request's `direction` says.
    pub fn undo<F, Answering>(mut self, function: F) -> Self
    where
        F: Fn(UndoCall) -> Answering + Send + Sync + 'static,
        Answering: Future<Output = Result<CallUndone, Box<dyn std::error::Error + Send + Sync>>> + Send + 'static,
    {
        (self.spec.undo, Arc::make_mut(&mut self.functions).undo) = (Some(true), Some(boxed(function)));
        self
    }

    pub(crate) fn into_parts(self) -> (ToolSpec, Arc<dyn scripts::Tool>) {
        (self.spec, self.functions)
    }
}

impl Invocation {
    /// Resolves on Stop or a timeout. Two seconds later the tool's future is dropped, and a change that has not
    /// answered by then is recorded as uncertain.
    pub async fn cancelled(&self) {
        self.cancel.cancelled().await;
    }

    /// Puts a question of the tool's own to the person, and says whether they said yes. The wait is not work time.
    pub async fn ask(&self, text: &str) -> bool {
        self.asker.ask(text).await == Some(true)
    }
}

/// What inspects every change of a conversation.
pub(crate) fn inspector<F, Answering>(function: F) -> Arc<dyn scripts::Tool>
where
    F: Fn(Invoke) -> Answering + Send + Sync + 'static,
    Answering: Future<Output = Result<Inspection, BoxError>> + Send + 'static,
{
    Arc::new(Functions { inspect: Some(boxed(function)), ..Functions::default() })
}

pub(crate) fn model<F, Answering>(function: F) -> Arc<dyn scripts::Tool>
where
    F: Fn(Infer) -> Answering + Send + Sync + 'static,
    Answering: Future<Output = Result<Value, BoxError>> + Send + 'static,
{
    Arc::new(Functions { infer: Some(boxed(function)), ..Functions::default() })
}

fn boxed<Given, Reply, Answering>(
    function: impl Fn(Given) -> Answering + Send + Sync + 'static,
) -> Function<Given, Reply>
where
    Answering: Future<Output = Result<Reply, BoxError>> + Send + 'static,
{
    Arc::new(move |given| function(given).boxed())
}

async fn run<Given, Reply>(function: &Option<Function<Given, Reply>>, given: Given) -> Result<Reply, ToolFailure> {
    let function =
        function.as_ref().ok_or_else(|| ToolFailure::Unsent("its tool was given no function for that".into()))?;
    match AssertUnwindSafe(async { function(given).await }).catch_unwind().await {
        Ok(outcome) => outcome.map_err(|error| match error.downcast_ref() {
            Some(RetryAfter(wait)) => ToolFailure::RetryAfter(*wait, error.to_string()),
            None => ToolFailure::Failed(error.to_string()),
        }),
        // How far it got is unknown, as when a backend's connection drops.
        Err(_) => Err(ToolFailure::Transport("the tool panicked".to_owned())),
    }
}

impl scripts::Tool for Functions {
    fn call<'a>(&'a self, call: scripts::Invocation<'a>) -> BoxFuture<'a, Result<Answer, ToolFailure>> {
        let invocation = Invocation {
            input: call.input().clone(),
            call_id: call.call_id.clone(),
            conversation_id: call.conversation_id.clone(),
            traceparent: call.traceparent.map(Into::into),
            cancel: call.cancel.clone(),
            asker: call.asker.clone(),
        };
        run(&self.call, invocation).map(|outcome| outcome.map(Answer::Value)).boxed()
    }

    fn inspect(&self, call: Invoke) -> BoxFuture<'_, Result<Inspection, ToolFailure>> {
        run(&self.inspect, call).boxed()
    }

    fn undo(&self, call: UndoCall) -> BoxFuture<'_, Result<CallUndone, ToolFailure>> {
        run(&self.undo, call).boxed()
    }

    fn infer(&self, request: Infer) -> BoxFuture<'_, Result<Value, ToolFailure>> {
        run(&self.infer, request).boxed()
    }
}

impl fmt::Display for RetryAfter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("It is rate limited.")
    }
}

impl std::error::Error for RetryAfter {}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tool").field("spec", &self.spec).finish_non_exhaustive()
    }
}

impl fmt::Debug for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Invocation");
        shown
            .field("input", &self.input)
            .field("call_id", &self.call_id)
            .field("conversation_id", &self.conversation_id);
        shown.finish_non_exhaustive()
    }
}
