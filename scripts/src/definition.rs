//! The tool definitions that the model is given.

use serde_json::json;
use sluicegate_protocol::{Limits, ToolDefinition, build, text};

use crate::tool::RUN_SCRIPT;
use crate::toolbox::{Toolbox, identifier};

const LISTED_TOOLS: usize = 150;

pub fn all(toolbox: &Toolbox, limits: &Limits) -> Vec<ToolDefinition> {
    let own = toolbox.offered.iter().map(|tool| tool.spec()).map(|spec| {
        build!(ToolDefinition {
            name: spec.name.clone(),
            description: spec.description.clone().unwrap_or_default(),
            input_schema: spec.input_schema.clone().unwrap_or_else(|| json!({ "type": "object" })),
        })
    });
    [run_script(toolbox, limits)].into_iter().chain(own).collect()
}

fn run_script(toolbox: &Toolbox, limits: &Limits) -> ToolDefinition {
    let names = toolbox.scriptable().map(|tool| &tool.spec().name);
    let names =
        names.map(
            |name| if identifier(name) == *name { format!("tools.{name}") } else { format!("tools[{}]", json!(name)) },
        );
    let names =
        Some(text::list(names, LISTED_TOOLS)).filter(|names| !names.is_empty()).unwrap_or_else(|| "none".into());
    let Limits { seconds, calls, memory_mb, text_chars, parallel_calls, .. } = limits;
    let description = format!(
        "Run one short JavaScript or TypeScript program that calls your other tools.

Use it for many similar calls, for loops, and to filter, join or count what tools return: only what the script \
returns or logs comes back to you. Don't use it for one or two calls, or when you must read each answer to decide \
the next step; call those tools directly.

The script is the body of an async function.
- `await tools.name(input)` takes the same input as the tool itself, and gives its answer, parsed if it is JSON.
- Run independent calls together with `Promise.all`; {parallel_calls} run at once, and the person is asked less often.
- A failed call throws `ToolError` (with `code`, `tool`, `step`). If the person says no, it throws `Declined`: \
don't try another way round.
- Each call is checked as if you had made it yourself, so the script may wait for the person's answer.
- `return` a short summary, not raw data. `console.log` reaches you too.
- `progress(done, total, label)` and `note(text)` are shown to the person. End with a note that says what was done.
- There is no network, file system, `import` or `eval`, and nothing is kept between runs. Timers, `URL`, \
`TextEncoder`, `atob` and `Intl` work.

Example:
const ids = await tools.list_items({{}});
const items = await Promise.all(ids.map((id) => tools.get_item({{ id }})));
const late = items.filter((item) => item.overdue);
note(`Found ${{late.length}} overdue among ${{items.length}}`);
return late.map((item) => item.id);

Limits: {seconds} s, {calls} calls, {memory_mb} MB, {text_chars} characters back to you.
Tools: {names}."
    );
    let input_schema = json!({
        "type": "object",
        "properties": {
            "title": { "type": "string", "description": "What the script is for, in a few plain words. The person sees it." },
            "script": { "type": "string", "description": "The body of an async function." },
            "seconds": { "type": "integer", "minimum": 1, "maximum": limits.max_seconds.max(*seconds), "description": format!("Work time, if it needs more than {seconds}.") },
            "calls": { "type": "integer", "minimum": 1, "maximum": limits.max_calls.max(*calls), "description": format!("Tool calls, if it needs more than {calls}.") },
        },
        "required": ["title", "script"],
        "additionalProperties": false,
    });
    build!(ToolDefinition { name: RUN_SCRIPT.into(), description, input_schema })
}
