//! The tool behind a `ResultRef`'s methods.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use sluicegate_gate::Origin;
use sluicegate_protocol::{Effect, Output, ToolSpec};
use sluicegate_runtime::Query;

use crate::tool::{Answer, BoxFuture, Declared, Invocation, Tool, ToolFailure};

pub const QUERY_TOOL: &str = "sluicegate:ref";

struct QueryRef;

#[derive(Deserialize)]
struct Asked {
    #[serde(rename = "ref")]
    id: String,
    #[serde(flatten)]
    query: Query,
}

pub fn declare() -> Arc<Declared> {
    let schema = json!({ "type": "object", "properties": { "decimal": { "enum": [".", ","] } } });
    let mut spec = ToolSpec::new(QUERY_TOOL, Effect::Read).input_schema(schema);
    spec.output = Some(Output::Text);
    Declared::new(spec, Origin::Host, Arc::new(QueryRef)).expect("the host's own declarations are valid")
}

impl Tool for QueryRef {
    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Answer, ToolFailure>> {
        Box::pin(async move {
            let Asked { id, query } = Asked::deserialize(call.input())
                .map_err(|why| ToolFailure::InvalidInput(format!("The query is invalid: {why}.")))?;
            let gone = || {
                ToolFailure::InvalidInput(format!(
                    "There is no {id:?} in this run. A ResultRef lasts only as long as the run that made it."
                ))
            };
            let found = call.refs.ok_or_else(gone)?.query(&id, query, call.cancel).await.ok_or_else(gone)?;
            found.map(Answer::Value).map_err(ToolFailure::Failed)
        })
    }
}
