//! The names that a script and a model provider know tools by.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::Value;
use sluicegate_gate::Origin;
use sluicegate_journal::changes::hash;

use crate::tool::Declared;

/// Each as its group, its name there, the tool that it calls, and whether the name is only an alias.
pub fn script_names(tools: &[Arc<Declared>]) -> Vec<(Option<String>, String, &str, bool)> {
    let mut members: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for tool in tools.iter().filter(|tool| tool.is_scriptable()) {
        let whole = tool.spec().name.as_str();
        match whole.split_once('.').filter(|_| tool.origin() == Origin::Upstream) {
            Some((server, name)) => members.entry(Some(server)).or_default().push((name, whole)),
            None => members.entry(None).or_default().push((whole, whole)),
        }
    }
    let own = members.remove(&None).map(|tools| with_aliases(&tools)).unwrap_or_default();
    let taken: HashSet<_> = own.iter().map(|(name, ..)| name.clone()).collect();
    let mut names: Vec<_> = own.into_iter().map(|(name, whole, is_alias)| (None, name, whole, is_alias)).collect();

    let servers: Vec<_> = members.keys().flatten().map(|server| (*server, *server)).collect();
    let groups = with_aliases(&servers);
    for (mut group, server, group_is_alias) in groups.iter().cloned() {
        if group_is_alias && taken.contains(&group) {
            continue;
        }
        // A server that is named like a tool steps aside.
        while taken.contains(&group) || groups.iter().any(|(name, other, _)| *name == group && *other != server) {
            group.push('_');
        }
        for (name, whole, is_alias) in with_aliases(&members[&Some(server)]) {
            names.push((Some(group.clone()), name, whole, is_alias || group_is_alias));
        }
    }
    names
}

/// Each name with what it stands for, and then each identifier alias that only one of them would have.
fn with_aliases<'a>(named: &[(&str, &'a str)]) -> Vec<(String, &'a str, bool)> {
    let mut spellings: BTreeMap<_, Vec<_>> = BTreeMap::new();
    named.iter().for_each(|it| spellings.entry(identifier(it.0)).or_default().push(*it));
    let aliases = spellings.into_iter().filter_map(|(alias, named)| match named[..] {
        [(name, target)] if name != alias => Some((alias, target, true)),
        _ => None,
    });
    named.iter().map(|&(name, target)| (name.to_owned(), target, false)).chain(aliases).collect()
}

/// The fields of an input in the schema's order, and those that are required.
pub fn field_names(schema: Option<&Value>) -> (Vec<&str>, Vec<&str>) {
    let Some(root) = schema else { return Default::default() };
    let referred = root["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
    let schema = referred.unwrap_or(root);
    let fields = schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str());
    (fields.collect(), schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect())
}

/// `SERVER.TOOL` in the characters that model providers accept.
pub fn for_providers(name: &str) -> String {
    name.replacen('.', "__", 1).replace(|char: char| !char.is_ascii_alphanumeric() && char != '-', "_")
}

/// For a tool whose name for providers is too long, or is another's too.
pub fn with_hash(name: &str) -> String {
    let hash: String = hash(name.as_bytes())[..4].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{:.55}_{hash}", for_providers(name))
}

/// `name` as it can be written after a dot.
pub fn identifier(name: &str) -> String {
    let cleaned = name.replace(|char: char| !char.is_alphanumeric() && char != '_' && char != '$', "_");
    if cleaned.starts_with(char::is_numeric) { format!("_{cleaned}") } else { cleaned }
}
