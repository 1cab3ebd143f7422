//! The tools behind a script's `store` and `load`.

use std::sync::Arc;

use serde_json::{Value, json};
use sluicegate_gate::Origin;
use sluicegate_gate::quarantine::{HANDLE, LOAD_TOOL, STORE_TOOL};
use sluicegate_protocol::{Effect, ToolSpec};

use crate::tool::{Answer, BoxFuture, Declared, Invocation, Tool, ToolFailure};
use crate::values::{CUT, ValueError};

struct StoreValue;
struct LoadValue;

/// To the gate both are reads, since nothing leaves the conversation.
pub fn declare() -> [Arc<Declared>; 2] {
    let key = json!({ "type": "string", "minLength": 1, "maxLength": 200, "pattern": "^[^\\x00]*$" });
    let spec = |name| {
        ToolSpec::new(name, Effect::Read)
            .input_schema(json!({ "type": "object", "properties": { "key": key }, "required": ["key"] }))
    };
    // A durable run saves its record first, so that a crash can't have it load what it went on to store.
    let mut storing = spec(STORE_TOOL).label("Stored a value", "Stored {n} values");
    (storing.consumes, storing.idempotent) = (Some(true), Some(true));
    let loading = spec(LOAD_TOOL).label("Loaded a value", "Loaded {n} values");
    [(storing, Arc::new(StoreValue) as Arc<dyn Tool>), (loading, Arc::new(LoadValue))]
        .map(|(spec, tool)| Declared::new(spec, Origin::Host, tool).expect("the host's own declarations are valid"))
}

impl Tool for StoreValue {
    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Answer, ToolFailure>> {
        Box::pin(async move {
            let (key, value) = (key(&call), call.input().get("value"));
            if key.starts_with(CUT) && value.is_some() {
                return Err(ToolFailure::InvalidInput(format!(
                    "Keys that start with {CUT:?} are for output that was cut. Use another."
                )));
            }
            if key.starts_with(HANDLE) {
                return Err(ToolFailure::InvalidInput("A handle can only be loaded. Use another key.".into()));
            }
            call.values.set(key, value).await?;
            Ok(Answer::Value(Value::Null))
        })
    }
}

impl Tool for LoadValue {
    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Answer, ToolFailure>> {
        Box::pin(async move {
            // In an object, so that a text which looks like JSON stays text, and null differs from nothing.
            let found = call.values.get(key(&call)).await?;
            Ok(Answer::Value(found.map_or_else(|| json!({}), |value| json!({ "value": value }))))
        })
    }
}

fn key<'a>(call: &Invocation<'a>) -> &'a str {
    call.input()["key"].as_str().unwrap_or_default()
}

impl From<ValueError> for ToolFailure {
    fn from(error: ValueError) -> Self {
        Self::Failed(error.to_string())
    }
}
