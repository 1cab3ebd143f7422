//! What the gate takes a server's tool to do: the operator's word, then a trusted annotation, then the worst.

use serde_json::Value;
use sluicegate_protocol::{Effect, Output, ToolSpec};
use sluicegate_scripts::{Origin, Profile, check_pointers};

use super::{McpServer, McpTool, result};

/// `listed` is the tool as its server lists it.
pub fn spec(group: &str, name: &str, listed: &Value, server: &McpServer, trusted: bool) -> ToolSpec {
    as_declared(group, name, listed, server, server.tools.get(name).cloned().unwrap_or_default(), trusted)
}

/// The same, with `declared` in the place of what the operator says of the tool.
pub fn as_declared(
    group: &str,
    name: &str,
    listed: &Value,
    server: &McpServer,
    declared: McpTool,
    trusted: bool,
) -> ToolSpec {
    let hint = |hint: &str| listed["annotations"][hint].as_bool().filter(|_| trusted);
    let annotated = if hint("readOnlyHint") == Some(true) { Effect::Read } else { Profile::unknown(name).effect };
    let effect = declared.effect.unwrap_or(annotated);
    let open_world = declared.open_world.or(hint("openWorldHint")).unwrap_or(declared.effect.is_none());
    let only_adds = declared.effect.is_none() && hint("destructiveHint") == Some(false);
    let schema = |key: &str| Some(listed[key].clone()).filter(Value::is_object);
    let mut spec = ToolSpec::new(format!("{group}.{name}"), effect);
    spec.description = listed["description"].as_str().or(listed["title"].as_str()).map(str::to_owned);
    spec.input_schema = schema("inputSchema");
    if declared.envelope != Some(true) {
        let inner = result::inner_schema(&listed["outputSchema"]).filter(|_| !server.keep_wrappers);
        spec.output_schema = inner.or_else(|| schema("outputSchema"));
        // Text that a schema promises stays text, even when it reads as JSON.
        let is_text = spec.output_schema.as_ref().is_some_and(|schema| schema["type"] == "string");
        spec.output = declared.output.or(is_text.then_some(Output::Text));
    }
    spec.scriptable = declared.scriptable;
    spec.timeout_ms = declared.timeout_ms.or(server.timeout_ms);
    spec.untrusted = Some(declared.untrusted.unwrap_or(server.untrusted.unwrap_or(true).into()));
    spec.reversible = declared.reversible.or((effect == Effect::Write && only_adds && !open_world).then_some(true));
    spec.destinations = declared.destinations;
    spec.open_world = Some(open_world);
    spec.items = declared.items;
    spec.amount = declared.amount;
    spec.command = declared.command;
    spec.paths = declared.paths;
    spec.capability = declared.capability;
    spec.links = declared.links;
    spec.idempotent = declared.idempotent;
    spec.consumes = declared.consumes;
    spec.vouches = declared.vouches;
    spec.sensitive = declared.sensitive;
    spec.private_when_empty = declared.private_when_empty;
    spec.label = declared.label;
    spec.checked = declared.checked;
    if declared.effect.is_none() && hint("readOnlyHint").is_none() && hint("destructiveHint").is_none() {
        spec.effect = None;
    }
    if let Err(why) = check_pointers(&spec) {
        tracing::warn!("The declaration of {} doesn't fit the tool, so its calls ask: {why}", spec.name);
        forget_effect(&mut spec);
    }
    spec
}

/// Has it judged as a tool that declares no effect. It still needs the same capability.
fn forget_effect(spec: &mut ToolSpec) {
    spec.capability = Profile::of(spec, Origin::Upstream).ok().map(|profile| profile.capability);
    spec.effect = None;
    spec.open_world = Some(true);
    spec.private_when_empty = None;
}

/// Whether a tool is only for the buttons of an app that the server draws.
pub fn is_for_an_app(listed: &Value) -> bool {
    let seen_by = listed["_meta"]["ui"]["visibility"].as_array();
    seen_by.is_some_and(|all| all.iter().all(|it| it != "model")) || listed["_meta"]["openai/visibility"] == "private"
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn annotations_count_only_when_trusted_and_the_operator_overrides_them() {
        let server = json!({ "tools": { "mail": { "effect": "send" } } });
        let server: McpServer = serde_json::from_value(server).unwrap();
        let judged = |name, annotations: &Value, trusted| {
            let spec = spec("money", name, &json!({ "annotations": annotations }), &server, trusted);
            assert_eq!(spec.untrusted, Some(true.into()));
            (
                Profile::of(&spec, Origin::Upstream).unwrap().effect,
                spec.open_world.unwrap(),
                spec.reversible == Some(true),
            )
        };
        let reads = json!({ "readOnlyHint": true, "openWorldHint": false });
        let adds = json!({ "destructiveHint": false, "openWorldHint": false });
        assert_eq!(judged("get", &reads, false), (Effect::Write, true, false));
        assert_eq!(judged("add", &adds, false), (Effect::Write, true, false));
        assert_eq!(judged("get", &reads, true), (Effect::Read, false, false));
        assert_eq!(judged("get", &json!({ "readOnlyHint": true }), true), (Effect::Read, true, false));
        assert_eq!(judged("get", &json!(null), true), (Effect::Write, true, false));
        assert_eq!(judged("add", &adds, true), (Effect::Write, false, true));
        assert_eq!(judged("delete_row", &adds, true), (Effect::Delete, false, false));
        assert_eq!(judged("mail", &reads, true), (Effect::Send, false, false));
    }
}
