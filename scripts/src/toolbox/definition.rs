//! The tool definitions that the model is given.

use serde_json::json;
use sluicegate_gate::Origin;
use sluicegate_protocol::{Limits, ToolDefinition, text};

use super::api::{SEARCH_TOOLS, declare, instructions, signatures};
use super::{INFER_TOOL, Toolbox};
use crate::tool::{Declared, RUN_SCRIPT};

/// The types in `run_script`'s description. A catalogue that needs more is searched instead.
const TYPES_BYTES: usize = 16_000;
/// The room there for what MCP servers say about using them.
const INSTRUCTION_CHARS: usize = 8_000;
/// Model providers take no more definitions than this in one request.
const MOST_DEFINITIONS: usize = 128;

const INFER: &str = "- `await infer(prompt, { schema })` asks a model that has no tools, and gives text or a value that fits \
the JSON Schema. Use it, with `Promise.all`, to judge or draft for each item, and not for what plain code can decide.\n";
const QUARANTINE: &str = "Set it when the script reads strangers' text (mail, tickets, pages) that you needn't read yourself, \
so that later calls ask the person less. You get back numbers, booleans and the script's own strings; any other text \
becomes a handle such as ⟦text 3⟧, which your reply can show the person and a script can `load`. Leave it off if you must \
read the text.";

pub fn definitions(toolbox: &Toolbox, limits: &Limits, has_scripts: bool) -> Vec<ToolDefinition> {
    let types = declare(&toolbox.offered, |_| true, TYPES_BYTES);
    let search = toolbox.get(SEARCH_TOOLS).filter(|tool| types.is_none() && tool.origin() == Origin::Host);
    let in_scripts = |tool: &Declared| has_scripts && tool.is_scriptable();
    let mut direct: Vec<_> = toolbox.offered.iter().filter(|tool| is_given_directly(tool, in_scripts(tool))).collect();
    direct.retain(|tool| toolbox.direct_name(tool).is_some());
    if 1 + search.iter().len() + direct.len() > MOST_DEFINITIONS {
        direct.retain(|tool| tool.origin() == Origin::Builtin || !in_scripts(tool));
    }
    // A summary has no schema to judge by.
    let direct = direct.into_iter().map(Declared::whole).filter(|tool| is_given_directly(tool, in_scripts(tool)));
    let own = search.into_iter().chain(direct).filter_map(|tool| {
        let spec = tool.spec();
        let schema = tool.input_schema().and_then(|it| it.for_providers.as_ref()).or(spec.input_schema.as_ref());
        let schema = schema.cloned().unwrap_or_else(|| json!({ "type": "object" }));
        Some(ToolDefinition {
            name: toolbox.direct_name(tool)?,
            description: spec.description.clone().unwrap_or_default(),
            input_schema: schema,
        })
    });
    let tools =
        types.unwrap_or_else(|| overview(toolbox)) + instructions(&toolbox.instructions, INSTRUCTION_CHARS).as_str();
    has_scripts.then(|| run_script(&tools, toolbox, limits)).into_iter().chain(own).take(MOST_DEFINITIONS).collect()
}

/// One schema that a provider doesn't take makes it refuse the whole request, so such a tool is left to scripts.
/// A backend's own that no script can call stays, since the backend can mend it.
fn is_given_directly(tool: &Declared, in_scripts: bool) -> bool {
    tool.input_schema().is_none_or(|it| it.for_providers.is_some())
        || (tool.origin() != Origin::Upstream && !in_scripts)
}

/// Stands in for the types of a large catalogue.
fn overview(toolbox: &Toolbox) -> String {
    if let Some(signatures) = signatures(&toolbox.offered, TYPES_BYTES) {
        return format!(
            "The tools, in short. {SEARCH_TOOLS}, or `await describe(name)` in a script, gives one's description and \
types.\n{signatures}"
        );
    }
    let names: Vec<_> = toolbox.scriptable().map(|tool| tool.spec().name.as_str()).collect();
    // Spread over the whole list, so that every server or family is likely to show.
    let sample = names.iter().step_by(names.len().div_ceil(60).max(1)).map(|name| text::clip(name, 60));
    format!(
        "There are {} tools, too many to describe here. Find their types with {SEARCH_TOOLS}, or in a script with \
`await search(words)`, `await describe(name)` and `await describe()`. Among them: {}.",
        names.len(),
        text::list(sample, 60)
    )
}

/// How to write a script.
pub fn manual(toolbox: &Toolbox, limits: &Limits) -> String {
    let Limits { seconds, calls, memory_mb, text_chars, parallel_calls, .. } = limits;
    let infer = if toolbox.get(INFER_TOOL).is_some() { INFER } else { "" };
    let answer_mb = limits.answer_bytes.div_ceil(1 << 20);
    format!(
        "The script is the body of an async function.
- `await tools.name(input)` takes the tool's own input, and gives its answer, parsed if it is JSON.
- Run independent calls together with `Promise.all`; {parallel_calls} run at once, and the person is asked less often.
- A failed call throws `ToolError` (with `code`, `tool`, `step`). If the person says no or leaves an item out, it throws \
`Declined`: catch that for each item and go on to the next, but don't try another way round.
- An answer over {answer_mb} MB, or any from `tools.name(input, {{ ref: true }})`, is a ResultRef \
`{{ kind, bytes, rows, schema, preview }}`. Query it with `await ref.sql(\"SELECT … FROM data\")`, `.jq(expr)`, \
`.jsonpath(expr)`, `.grep(pattern)` or `.read(offset, limit)`.
- Each call is checked like your own, and may wait for the person.
- `return` a short summary, not raw data. `console.log` reaches you too.
- The person sees `progress(done, total, label)` and `note(text)`. End with a note of what was done.
- `await store(key, value)` keeps data for `await load(key)` in later runs.
{infer}- No network, file system, `import` or `eval`. Timers, `URL`, `TextEncoder`, `atob` and `Intl` work.

Example:
const ids = await tools.list_items({{}});
const items = await Promise.all(ids.map((id) => tools.get_item({{ id }})));
const late = items.filter((item) => item.overdue);
note(`Found ${{late.length}} overdue`);
return late.map((item) => item.id);

Limits: {seconds} s, {calls} calls, {memory_mb} MB, {text_chars} characters back to you."
    )
}

fn run_script(tools: &str, toolbox: &Toolbox, limits: &Limits) -> ToolDefinition {
    let Limits { seconds, calls, .. } = limits;
    let description = format!(
        "Run one short JavaScript or TypeScript program that calls your other tools.

Use it for many similar calls, and to filter, join or count what tools return: only what it returns or logs comes \
back to you. For one or two calls, or when you must read each answer to decide the next step, call tools directly.

{}

{tools}",
        manual(toolbox, limits)
    );
    let input_schema = json!({
        "type": "object",
        "properties": {
            "title": { "type": "string", "description": "What the script is for, in a few plain words. The person sees it." },
            "script": { "type": "string", "description": "The body of an async function." },
            "language": { "type": "string", "enum": ["js", "ts", "py"], "description": "Only needed for py: Python with its standard library, and asyncio.gather for calls at once." },
            "seconds": { "type": "integer", "minimum": 1, "maximum": limits.max_seconds.max(*seconds), "description": format!("Work time, if it needs more than {seconds}.") },
            "quarantine": { "type": "boolean", "description": QUARANTINE },
            "calls": { "type": "integer", "minimum": 1, "maximum": limits.max_calls.max(*calls), "description": format!("Tool calls, if it needs more than {calls}.") },
        },
        "required": ["title", "script"],
        "additionalProperties": false,
    });
    ToolDefinition { name: RUN_SCRIPT.into(), description, input_schema }
}
