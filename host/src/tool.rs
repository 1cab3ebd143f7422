//! A Rust backend's own tools.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;
use sluicegate_protocol::{CallId, ConversationId, ToolSpec};
use sluicegate_scripts::{self as scripts, Answer, ToolFailure};
use tokio_util::sync::CancellationToken;

/// A tool's declaration, and the function that runs it.
#[derive(Clone)]
pub struct Tool {
    spec: ToolSpec,
    function: Arc<dyn scripts::Tool>,
}

/// One call that the gate has let through.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Invocation {
    /// The input that the gate judged.
    pub input: Value,
    /// The call. It serves as an idempotency key.
    pub call_id: CallId,
    /// Where the call was made.
    pub conversation_id: ConversationId,
    cancel: CancellationToken,
}

impl Tool {
    /// A tool whose calls go to `function`. An error that it returns reaches the script as a `ToolError`.
    pub fn new<F, Answering>(spec: ToolSpec, function: F) -> Self
    where
        F: Fn(Invocation) -> Answering + Send + Sync + 'static,
        Answering: Future<Output = Result<Value, Box<dyn std::error::Error + Send + Sync>>> + Send + 'static,
    {
        Self { spec, function: Arc::new(Function(function)) }
    }

    pub(crate) fn into_parts(self) -> (ToolSpec, Arc<dyn scripts::Tool>) {
        (self.spec, self.function)
    }
}

impl Invocation {
    /// Resolves on Stop or a timeout. Two seconds later the tool's future is dropped, and a change that has not
    /// answered by then is recorded as uncertain.
    pub async fn cancelled(&self) {
        self.cancel.cancelled().await;
    }
}

struct Function<F>(F);

impl<F, Answering> scripts::Tool for Function<F>
where
    F: Fn(Invocation) -> Answering + Send + Sync + 'static,
    Answering: Future<Output = Result<Value, Box<dyn std::error::Error + Send + Sync>>> + Send + 'static,
{
    fn call<'a>(&'a self, call: scripts::Invocation<'a>) -> BoxFuture<'a, Result<Answer, ToolFailure>> {
        let invocation = Invocation {
            input: call.input().clone(),
            call_id: call.call_id.clone(),
            conversation_id: call.conversation_id.clone(),
            cancel: call.cancel.clone(),
        };
        AssertUnwindSafe(async move { (self.0)(invocation).await })
            .catch_unwind()
            .map(|outcome| match outcome {
                Ok(Ok(value)) => Ok(Answer::Value(value)),
                Ok(Err(error)) => Err(ToolFailure::Failed(error.to_string())),
                // How far it got is unknown, as when a backend's connection drops.
                Err(_) => Err(ToolFailure::Transport("the tool panicked".to_owned())),
            })
            .boxed()
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tool").field("spec", &self.spec).finish_non_exhaustive()
    }
}
