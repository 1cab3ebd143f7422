//! TypeScript declarations of `tools`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;
use sluicegate_protocol::Output;

use super::schema::{Aliases, comment, key};
use crate::tool::Declared;
use crate::toolbox::names::script_names;

/// A whole `.d.ts` file: every tool, and the other globals that a script has.
pub fn declaration_file(tools: &[Arc<Declared>]) -> String {
    let whole = write(tools, |_| true, usize::MAX, true).unwrap_or_default();
    format!("{whole}\n\n{}", include_str!("globals.d.ts"))
}

/// The `wanted` ones among `tools`, or nothing if that would pass `budget` bytes.
pub fn declare(tools: &[Arc<Declared>], wanted: impl Fn(&str) -> bool, budget: usize) -> Option<String> {
    write(tools, wanted, budget, false)
}

/// The model is told of `{ ref: true }` once, in words. A compiler needs it for each tool.
fn write(tools: &[Arc<Declared>], wanted: impl Fn(&str) -> bool, budget: usize, with_refs: bool) -> Option<String> {
    let by_name: BTreeMap<_, _> = tools.iter().map(|tool| (tool.spec().name.as_str(), tool)).collect();
    let mut aliases = Aliases::default();
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut signatures = BTreeMap::new();
    let mut first_groups = BTreeMap::new();
    let mut size = 0;
    for (group, name, whole, is_alias) in script_names(tools).into_iter().filter(|(_, _, whole, _)| wanted(whole)) {
        // Where room is short, a server is shown under one name only.
        if *first_groups.entry(whole).or_insert(group.clone()) != group && budget < usize::MAX {
            continue;
        }
        let tool = by_name.get(whole)?.whole();
        let signature = signatures.entry(whole).or_insert_with(|| signature(tool, &mut aliases));
        let about =
            if is_alias { String::new() } else { comment(tool.spec().description.as_deref().unwrap_or_default()) };
        let name = key(&name);
        let by_ref = if with_refs {
            format!(" {name}(input: {}, options: {{ ref: true }}): Promise<ResultRef>;", signature.0)
        } else {
            String::new()
        };
        let member = format!("{about}{name}{};{by_ref}", signature.1);
        size += member.len();
        if size > budget {
            return None;
        }
        groups.entry(group).or_default().push(member);
    }
    let mut lines = aliases.declarations;
    lines.push("declare const tools: {".into());
    for (group, members) in groups {
        let indent = if group.is_some() { "    " } else { "  " };
        lines.extend(group.as_ref().map(|group| format!("  {}: {{", key(group))));
        lines.extend(members.iter().map(|member| format!("{indent}{member}")));
        lines.extend(group.map(|_| "  };".into()));
    }
    lines.push("};".into());
    Some(lines.join("\n")).filter(|whole| whole.len() <= budget)
}

/// Its input's type, and its whole signature.
fn signature(tool: &Declared, aliases: &mut Aliases) -> (String, String) {
    let spec = tool.spec();
    let input = spec.input_schema.as_ref().map_or_else(|| "any".into(), |schema| aliases.type_of(schema, &spec.name));
    let output = match &spec.output_schema {
        Some(schema) => aliases.type_of(schema, &spec.name),
        None if spec.output == Some(Output::Text) => "string".into(),
        None => "any".into(),
    };
    let signature =
        format!("(input{}: {input}): Promise<{output}>", if tool.check(&json!({})).is_ok() { "?" } else { "" });
    (input, signature)
}
