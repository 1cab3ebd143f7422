//! A server's resources, offered as two more of its tools so that they pass the gate like any other.

use serde_json::{Value, json};

/// What a call of a server's tool comes to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    CallTool,
    ListResources,
    ReadResource,
}

/// The two tools as a server would list them, under names that none of `listed` has.
pub fn tools(listed: &[Value]) -> [(Action, Value); 2] {
    let free = |name: &str| {
        let mut name = name.to_owned();
        while listed.iter().any(|tool| tool["name"] == name) {
            name.push('_');
        }
        name
    };
    let list_of = |required: &[&str], others: &[&str]| {
        let fields = required.iter().chain(others).map(|name| (*name, json!({ "type": "string" })));
        json!({ "type": "array", "items": { "type": "object", "properties": Value::from_iter(fields), "required": required } })
    };
    let list = json!({
        "name": free("list_resources"),
        "description": "Lists this server's resources, and the templates of those that it makes on request.",
        "inputSchema": { "type": "object", "properties": {} },
        "outputSchema": {
            "type": "object",
            "properties": {
                "resources": list_of(&["uri", "name"], &["description", "mimeType"]),
                "resourceTemplates": list_of(&["uriTemplate", "name"], &["description", "mimeType"]),
            },
            "required": ["resources", "resourceTemplates"],
        },
        "annotations": { "readOnlyHint": true, "openWorldHint": false },
    });
    // A server may fetch whatever a URI names, so this one is taken to reach outsiders.
    let read = json!({
        "name": free("read_resource"),
        "description": "Reads one of this server's resources, such as a resource_link. Each part has text, or a blob in base64.",
        "inputSchema": { "type": "object", "properties": { "uri": { "type": "string" } }, "required": ["uri"] },
        "outputSchema": list_of(&["uri"], &["mimeType", "text", "blob"]),
        "annotations": { "readOnlyHint": true, "openWorldHint": true },
    });
    [(Action::ListResources, list), (Action::ReadResource, read)]
}
