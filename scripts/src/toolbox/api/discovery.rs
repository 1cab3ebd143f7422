//! Finding tools in a large catalogue: `describe` and `search` in a script, and `search_tools` for the model.

use std::sync::Arc;

use serde_json::{Value, json};
use sluicegate_gate::Origin;
use sluicegate_protocol::{Effect, Output, ToolSpec, text};

use super::outline::instructions;
use super::types::declare;
use crate::tool::{Answer, BoxFuture, Declared, HOSTS_OWN, Invocation, Tool, ToolFailure};
use crate::toolbox::names::identifier;
use crate::toolbox::search::search;

pub const SEARCH_TOOLS: &str = "search_tools";
const MATCHES: usize = 8;
/// One tool's types in a search result. A larger one is had with `describe`.
const MATCH_BYTES: usize = 4_000;

/// One of the lookups, over the tools that a script can call.
struct Lookup {
    known: Arc<Known>,
    answer: fn(&Known, &Value) -> Result<Value, ToolFailure>,
}

struct Known {
    tools: Vec<Arc<Declared>>,
    /// By server.
    instructions: Vec<(String, String)>,
}

/// They are reads like any other, so they pass the gate and count as calls.
pub fn lookups(tools: Vec<Arc<Declared>>, instructions: Vec<(String, String)>) -> Vec<Arc<Declared>> {
    let known = Arc::new(Known { tools, instructions });
    let input = |field: &str, about: &str, required: &[&str]| json!({ "type": "object", "properties": { field: { "type": "string", "description": about } }, "required": required });
    let words = input("words", "What the tool should do, in a few words.", &["words"]);
    let about = "Find the tools that a run_script script can call. Gives the best matches with their TypeScript types.";
    let mut describing = ToolSpec::new(format!("{HOSTS_OWN}describe"), Effect::Read).input_schema(input(
        "name",
        "A tool or a server.",
        &[],
    ));
    describing.output = Some(Output::Text);
    let lookups = [
        (describing, describe as fn(&_, &_) -> _),
        (ToolSpec::new(format!("{HOSTS_OWN}search"), Effect::Read).input_schema(words.clone()), find),
        (ToolSpec::new(SEARCH_TOOLS, Effect::Read).description(about).input_schema(words), find),
    ];
    let declared =
        |(spec, answer)| Declared::new(spec, Origin::Host, Arc::new(Lookup { known: known.clone(), answer }));
    lookups.into_iter().map(|lookup| declared(lookup).expect("the host's own declarations are valid")).collect()
}

impl Tool for Lookup {
    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Answer, ToolFailure>> {
        let (known, answer, input) = (self.known.clone(), self.answer, call.input().clone());
        // Thousands of tools take a while, and the run's clock must go on ticking.
        let answer = tokio::task::spawn_blocking(move || answer(&known, &input).map(Answer::Value));
        Box::pin(async { answer.await.unwrap_or_else(|why| Err(ToolFailure::Failed(why.to_string()))) })
    }
}

fn describe(known: &Known, input: &Value) -> Result<Value, ToolFailure> {
    let tools = &known.tools;
    let names = || tools.iter().map(|tool| tool.spec().name.as_str());
    let Some(name) = input["name"].as_str().map(|name| name.trim().trim_start_matches("tools.")) else {
        let line =
            |tool: &Arc<Declared>| match tool.spec().description.as_deref().and_then(|about| about.lines().next()) {
                Some(about) => format!("{}: {}", tool.spec().name, text::clip(about, 80)),
                None => tool.spec().name.clone(),
            };
        return Ok(tools.iter().map(line).collect::<Vec<_>>().join("\n").into());
    };
    let spelt = identifier(name);
    let same = |other: &str| identifier(other) == spelt;
    let wanted = |tool: &str| same(tool) || tool.split_once('.').is_some_and(|(server, _)| same(server));
    if !names().any(wanted) {
        let near = text::nearest(name, names());
        let hint =
            if near.is_empty() { "Try search(words).".into() } else { format!("Did you mean {}?", near.join(" or ")) };
        return Err(ToolFailure::InvalidInput(format!("There is no tool {name:?} to describe. {hint}")));
    }
    let said: Vec<_> = known.instructions.iter().filter(|(server, _)| same(server)).cloned().collect();
    Ok(declare(tools, wanted, usize::MAX).map(|types| types + instructions(&said, usize::MAX).as_str()).into())
}

fn find(Known { tools, .. }: &Known, input: &Value) -> Result<Value, ToolFailure> {
    let found = search(tools, input["words"].as_str().unwrap_or_default(), MATCHES).into_iter().map(|tool| {
        let spec = tool.spec();
        let types = declare(tools, |name| name == spec.name, MATCH_BYTES);
        let types = types.unwrap_or_else(|| format!("// Too long to show here. In a script: return describe({})", json!(spec.name)));
        json!({ "name": spec.name, "description": text::clip(spec.description.as_deref().unwrap_or_default(), 160), "types": types })
    });
    Ok(found.collect())
}
