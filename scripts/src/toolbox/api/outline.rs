//! A catalogue in less room than its types take: short signatures, and then bare names.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};
use sluicegate_protocol::text;

use super::types::declare;
use crate::tool::Declared;
use crate::toolbox::names::{identifier, script_names};

/// How much of a signature is shown.
#[derive(Clone, Copy)]
struct Detail {
    /// The levels of fields in its input, and in its answer.
    input: usize,
    answer: usize,
    optional_fields: bool,
}

/// Most first.
const DETAILS: [Detail; 5] = [
    Detail { input: 3, answer: 2, optional_fields: true },
    Detail { input: 2, answer: 1, optional_fields: true },
    Detail { input: 1, answer: 1, optional_fields: true },
    Detail { input: 1, answer: 0, optional_fields: true },
    Detail { input: 1, answer: 0, optional_fields: false },
];

/// By what a script writes before their names.
type Groups<'a> = BTreeMap<String, Vec<(String, &'a Arc<Declared>)>>;

/// As much of `tools` as fits in `budget` bytes.
pub fn outline(tools: &[Arc<Declared>], budget: usize) -> String {
    declare(tools, |_| true, budget).or_else(|| signatures(tools, budget)).unwrap_or_else(|| names(tools, budget))
}

/// Every tool with the names of its fields, or nothing if even the shortest form would pass `budget` bytes.
pub fn signatures(tools: &[Arc<Declared>], budget: usize) -> Option<String> {
    let groups = groups(tools);
    if groups.values().flatten().map(|(name, _)| name.len()).sum::<usize>() > budget {
        return None;
    }
    let written = |detail| {
        let line = |(group, tools): (&String, &Vec<(String, &Arc<Declared>)>)| {
            let each: Vec<_> = tools.iter().map(|(name, tool)| signature(name, tool.whole(), detail)).collect();
            format!("{group}: {}", each.join("; "))
        };
        groups.iter().map(line).collect::<Vec<_>>().join("\n")
    };
    DETAILS.into_iter().map(written).find(|all| all.len() <= budget)
}

/// Each group is cut to the same number of names, so that a large server can't crowd out the others.
fn names(tools: &[Arc<Declared>], budget: usize) -> String {
    let groups = groups(tools);
    let written = |most: &usize| {
        let line = |(group, tools): (&String, &Vec<(String, &Arc<Declared>)>)| match most {
            0 => format!("{group}: {}", text::count(tools.len(), "tool")),
            _ => format!("{group}: {}", text::list(tools.iter().map(|(name, _)| name), *most)),
        };
        groups.iter().map(line).collect::<Vec<_>>().join("\n")
    };
    let counts: Vec<_> = (1..=groups.values().map(Vec::len).max().unwrap_or(0)).collect();
    text::clip(&written(&counts.partition_point(|most| written(most).len() <= budget)), budget)
}

/// Each tool once, under the spelling that is easiest to write.
fn groups(tools: &[Arc<Declared>]) -> Groups<'_> {
    let is_plain = |name: &str| identifier(name) == name;
    let mut spellings = script_names(tools);
    spellings.sort_by_key(|(group, name, ..)| (group.as_deref().is_none_or(is_plain), is_plain(name)));
    let easiest: BTreeMap<_, _> = spellings.into_iter().map(|(group, name, whole, _)| (whole, (group, name))).collect();
    let mut groups = Groups::new();
    for tool in tools {
        let Some((group, name)) = easiest.get(tool.spec().name.as_str()) else { continue };
        let group = match group {
            Some(group) if is_plain(group) => format!("tools.{group}"),
            Some(group) => format!("tools[{}]", json!(group)),
            None => "tools".into(),
        };
        let name = if is_plain(name) { name.clone() } else { format!("[{}]", json!(name)) };
        groups.entry(group).or_default().push((name, tool));
    }
    groups
}

fn signature(name: &str, tool: &Declared, detail: Detail) -> String {
    let shape = |schema: &Option<Value>, depth| shape(schema.as_ref()?, depth, detail.optional_fields);
    let answer = shape(&tool.spec().output_schema, detail.answer).map(|answer| format!(": {answer}"));
    format!(
        "{name}({}){}",
        shape(&tool.spec().input_schema, detail.input).unwrap_or_default(),
        answer.unwrap_or_default()
    )
}

/// Such as `{path, edits: [{oldText, newText}], dryRun?}`. Nothing for a value that has no fields.
fn shape(schema: &Value, depth: usize, optional_fields: bool) -> Option<String> {
    let deeper = depth.checked_sub(1)?;
    if schema["type"] == "array" {
        let item = Some(&schema["items"]).filter(|item| item["type"] != "array");
        return Some(format!("[{}]", item.and_then(|item| shape(item, depth, optional_fields)).unwrap_or_default()));
    }
    let is_required = |name: &str| schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
    let field = |(name, field): (&String, &Value)| {
        let inner = shape(field, deeper, optional_fields).map(|inner| format!(": {inner}")).unwrap_or_default();
        format!("{}{}{inner}", super::schema::key(name), if is_required(name) { "" } else { "?" })
    };
    let all = schema["properties"].as_object().filter(|all| !all.is_empty())?;
    let mut fields: Vec<_> = all.iter().filter(|(name, _)| optional_fields || is_required(name)).map(field).collect();
    fields.extend((fields.len() < all.len()).then(|| "…".to_owned()));
    Some(format!("{{{}}}", fields.join(", ")))
}

/// What servers say about using them, each with an equal share of `budget` characters.
pub fn instructions(said: &[(String, String)], budget: usize) -> String {
    let share = (budget / said.len().max(1)).saturating_sub(2);
    let paragraph = |(server, said): &(String, String)| {
        let whole = format!("The server {server} says: {said}");
        let pointer = format!(" (for the rest, return describe({}) from a script)", json!(server));
        match whole.chars().count() <= share {
            true => format!("\n\n{whole}"),
            false => format!("\n\n{}{pointer}", text::clip(&whole, share.saturating_sub(pointer.len()))),
        }
    };
    text::clip(&said.iter().map(paragraph).collect::<String>(), budget)
}
