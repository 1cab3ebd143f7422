//! The tools that an MCP client is offered, and the instructions that come with them.
//!
//! Clients cut a description short, and may show only a tool's name until the model looks for it. So the instructions
//! name the servers, and `run_script`'s description is given over to the tools. How to write a script is told in its
//! `script` field.

use rmcp::model::Tool;
use serde_json::json;
use sluicegate_protocol::{Builtin, text};
use sluicegate_scripts::{Catalogue, Conversation, RUN_SCRIPT, SEARCH_TOOLS};

use super::Settings;
use crate::Error;

pub const WAIT: &str = "wait";

const RUNS: &str = "Runs a script that calls the tools below, which can be reached no other way. search_tools gives any \
    tool's description and full types. A script is the body of an async function, such as \
    `return await tools.SERVER.TOOL({…})`.\n\n";
const SEARCHES: &str = "Find the tools that a script can call. Gives the best matches with their TypeScript types.";

/// Written from the configuration, since the handshake doesn't wait for servers to start.
pub fn instructions(settings: &Settings) -> String {
    let builtins = settings.open.builtins.iter().flatten().map(|set| match set {
        Builtin::Files => "the workspace's files".to_owned(),
        set => format!("the {set}"),
    });
    let sources: Vec<_> = settings.upstreams.names().into_iter().map(str::to_owned).chain(builtins).collect();
    let waits =
        settings.answer_time.map(|_| format!(" If a script is still running, call {WAIT}; never run it again."));
    let written = |most| {
        format!(
            "{RUN_SCRIPT} is the only way to the tools of: {}. Use it whenever a task needs one of them, even for a \
             single call. Find a tool and its types with {SEARCH_TOOLS}. Then write one JavaScript script for the whole \
             job, calling `await tools.SERVER.TOOL({{…}})`, and return a short summary. The person is asked where a call \
             needs their yes.{}",
            if sources.is_empty() { "nothing yet".into() } else { text::list(&sources, most) },
            waits.as_deref().unwrap_or_default()
        )
    };
    (1..=sources.len()).rev().map(written).find(|it| it.len() <= settings.description_chars).unwrap_or(written(1))
}

pub fn tools(conversation: &Conversation, settings: &Settings) -> Result<Vec<Tool>, Error> {
    let budget = settings.description_chars;
    let run = conversation.definitions()?.into_iter().find(|tool| tool.name == RUN_SCRIPT);
    let mut input = run.ok_or_else(|| Error::invalid("This conversation's profile has no run_script."))?.input_schema;
    let manual = conversation.manual()?;
    input["properties"]["script"]["description"] =
        format!("{manual}\n\nReturn an image that a tool gives you, and you will see it.").into();
    // A client that checks arguments itself must let `code` stand in for `script`.
    input["properties"]["code"] = json!({ "type": "string", "description": "Another name for script." });
    input["required"] = json!(["title"]);
    // The client shows its model's reply itself, so nothing would fill in the handles.
    input["properties"].as_object_mut().map(|properties| properties.shift_remove("quarantine"));

    let outline = sluicegate_scripts::outline(&conversation.tools()?, budget - RUNS.len());
    let servers_say = sluicegate_scripts::instructions(&settings.upstreams.instructions(), budget - SEARCHES.len());
    let read = |name: &str, description: String, field: &str, about: &str| {
        let properties = json!({ field: { "type": "string", "description": about } });
        json!({
            "name": name,
            "description": description,
            "inputSchema": { "type": "object", "properties": properties, "required": [field] },
            "annotations": { "readOnlyHint": true, "openWorldHint": false },
        })
    };
    let mut tools = vec![
        json!({ "name": RUN_SCRIPT, "description": format!("{RUNS}{outline}"), "inputSchema": input }),
        read(SEARCH_TOOLS, format!("{SEARCHES}{servers_say}"), "query", "What the tool should do, in a few words."),
    ];
    if settings.answer_time.is_some() {
        let about = "Rejoin a script that is still running. Gives its result, or says again that it is still running.";
        tools.push(read(WAIT, about.into(), "run", "The name that run_script gave for it."));
    }
    Ok(serde_json::from_value(tools.into()).expect("a list of tools"))
}
