//! The tool behind a script's `infer`: a question for a model that has no tools.

use std::sync::Arc;

use serde_json::{Value, json};
use sluicegate_gate::Origin;
use sluicegate_protocol::{Effect, Infer, ToolSpec, json};

use super::InputSchema;
use crate::tool::{Answer, BoxFuture, Declared, Invocation, Tool, ToolFailure};

pub const INFER_TOOL: &str = "sluicegate:infer";

const SCHEMA_BYTES: usize = 16 << 10;
const ANSWER_DEPTH: usize = 64;

struct AskModel(Arc<dyn Tool>);

/// The script's schema, round a field of its own so that it can be of any type.
struct Wanted(InputSchema);

/// It is `pure`, so a run is given what its look-ahead paid for.
pub fn declare(model: Arc<dyn Tool>, at_once: u16) -> Arc<Declared> {
    let properties = json!({ "prompt": { "type": "string", "minLength": 1 }, "schema": { "type": "object" } });
    let mut spec = ToolSpec::new(INFER_TOOL, Effect::Read)
        .input_schema(json!({ "type": "object", "properties": properties, "required": ["prompt"] }))
        .label("Asked a model", "Asked a model {n} times")
        .pure();
    spec.concurrency = Some(at_once);
    Declared::new(spec, Origin::Host, Arc::new(AskModel(model))).expect("the host's own declarations are valid")
}

impl Tool for AskModel {
    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Answer, ToolFailure>> {
        // In an object, so that a text which looks like JSON stays text.
        Box::pin(async move { Ok(Answer::Value(json!({ "value": self.ask(call).await? }))) })
    }

    fn is_gone(&self) -> bool {
        self.0.is_gone()
    }
}

impl AskModel {
    async fn ask(&self, call: Invocation<'_>) -> Result<Value, ToolFailure> {
        let mut request = Infer {
            conversation_id: call.conversation_id.clone(),
            call_id: call.call_id.clone(),
            prompt: call.redactor.text(call.input()["prompt"].as_str().unwrap_or_default()),
            schema: call.input().get("schema").map(|schema| call.redactor.json(schema.clone())),
            tool_use_id: call.tool_use_id.map(Into::into),
        };
        let Some(wanted) = request.schema.as_ref().map(Wanted::new).transpose()? else {
            let answer = self.0.infer(request).await?;
            return Ok(if answer.is_string() { answer } else { json::text(&answer).into() });
        };
        let why = match wanted.read(self.0.infer(request.clone()).await?) {
            Ok(value) => return Ok(value),
            Err(why) => why,
        };
        request.prompt += &format!("\n\nYour last answer didn't fit the schema: {why}. Answer with JSON that does.");
        let unfit = |why| ToolFailure::Failed(format!("The model's answer didn't fit the schema, twice: {why}."));
        wanted.read(self.0.infer(request).await?).map_err(unfit)
    }
}

impl Wanted {
    fn new(schema: &Value) -> Result<Self, ToolFailure> {
        let wrong = |why: &str| ToolFailure::InvalidInput(format!("The schema of infer can't be used: {why}."));
        let written = json::text(schema);
        if written.len() > SCHEMA_BYTES {
            return Err(wrong("it is over 16 KB"));
        }
        // References can make checking endless, and this runs in the host.
        if ["\"$ref\":", "\"$dynamicRef\":", "\"$recursiveRef\":"].iter().any(|keyword| written.contains(keyword)) {
            return Err(wrong("write it out, with no $ref"));
        }
        let whole = json!({ "type": "object", "properties": { "answer": schema }, "required": ["answer"] });
        InputSchema::new(&whole, Origin::Backend).map(Self).map_err(|why| wrong(&why.to_string()))
    }

    /// Models often give JSON as text, and in a code block.
    fn read(&self, answer: Value) -> Result<Value, String> {
        let written = answer.as_str().map(|text| text.trim().trim_start_matches("```json").trim_matches('`'));
        let parsed = written.and_then(|text| json::parse::<Value>(text, ANSWER_DEPTH).ok());
        let fitting = |answer: Value| {
            let mut whole = json!({ "answer": answer });
            self.0.check(&whole).map(|()| whole["answer"].take())
        };
        match parsed {
            Some(parsed) => fitting(parsed).or_else(|why| fitting(answer).map_err(|_| why)),
            None => fitting(answer),
        }
    }
}
