//! A conversation's tools: the one table that calls are dispatched on, and the names that a script sees.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde_json::value::{RawValue, to_raw_value};
use sluicegate_gate::{Origin, Rules};

use crate::error::{Error, Result};
use crate::tool::{Catalogue, Declared};
use crate::{api, call};

pub struct Toolbox {
    /// In the order that they were declared, without those that the operator turned off.
    pub offered: Vec<Arc<Declared>>,
    /// The script's names, in the form of `frame::Start::tools`.
    pub names: Box<RawValue>,
    /// Knows why some tools are missing.
    pub catalogue: Arc<dyn Catalogue>,
    by_name: HashMap<String, Arc<Declared>>,
    /// Each way that a script can write a tool after `tools.`, with that tool's name.
    spellings: HashMap<String, String>,
}

impl Toolbox {
    pub fn new(mut tools: Vec<Arc<Declared>>, rules: &Rules, catalogue: Arc<dyn Catalogue>) -> Result<Self> {
        // An MCP server can list any name at any time, so its tool gives way instead of failing the conversation.
        let local = tools.iter().filter(|tool| tool.origin() != Origin::Upstream);
        let local: HashSet<_> = local.map(|tool| tool.spec().name.clone()).collect();
        tools.retain(|tool| tool.origin() != Origin::Upstream || !local.contains(&tool.spec().name));
        let mut by_name = HashMap::new();
        for tool in &tools {
            if by_name.insert(tool.spec().name.clone(), tool.clone()).is_some() {
                let name = &tool.spec().name;
                return Err(Error::invalid(format!(
                    "Two tools are named {name:?}. Rename one, or leave its set out of builtins."
                )));
            }
        }
        let offered: Vec<_> = tools.into_iter().filter(|tool| !rules.is_off(&tool.spec().name)).collect();
        let lookups = api::lookups(offered.iter().filter(|tool| is_scriptable(tool)).cloned().collect());
        for lookup in lookups.into_iter().chain([call::query_tool()]) {
            by_name.entry(lookup.spec().name.clone()).or_insert(lookup);
        }
        for tool in offered.iter().filter(|tool| tool.origin() == Origin::Upstream) {
            by_name.entry(for_providers(&tool.spec().name)).or_insert_with(|| tool.clone());
        }
        let names = script_names(&offered);
        let spelling = |(group, name, whole, _): &(Option<_>, String, &str, bool)| {
            (group.as_ref().map_or_else(|| name.clone(), |group| format!("{group}.{name}")), whole.to_string())
        };
        let spellings = names.iter().map(spelling).collect();
        let names = to_raw_value(&names).expect("a list of strings");
        Ok(Self { offered, names, catalogue, by_name, spellings })
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Declared>> {
        self.by_name.get(name)
    }

    /// What the model calls it outside a script. One odd name would make a provider refuse the whole request, so an
    /// MCP server's tool that has no usable name is left to scripts.
    pub fn direct_name(&self, tool: &Arc<Declared>) -> Option<String> {
        if tool.origin() != Origin::Upstream {
            return Some(tool.spec().name.clone());
        }
        let name = for_providers(&tool.spec().name);
        (name.len() <= 64 && self.get(&name).is_some_and(|found| Arc::ptr_eq(found, tool))).then_some(name)
    }

    /// The tool that a script means by `tools.{written}`, if a script may call it.
    pub fn written_as(&self, written: &str) -> Option<&Arc<Declared>> {
        self.get(self.spellings.get(written).map_or(written, String::as_str)).filter(|tool| is_scriptable(tool))
    }

    pub fn scriptable(&self) -> impl Iterator<Item = &Arc<Declared>> {
        self.offered.iter().filter(|tool| is_scriptable(tool))
    }
}

pub fn is_scriptable(tool: &Declared) -> bool {
    tool.spec().scriptable != Some(false)
}

/// Each as its group, its name there, the tool that it calls, and whether the name is only an alias.
pub fn script_names(tools: &[Arc<Declared>]) -> Vec<(Option<String>, String, &str, bool)> {
    let mut members: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for tool in tools.iter().filter(|tool| is_scriptable(tool)) {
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

/// `SERVER.TOOL` in the characters that model providers accept.
fn for_providers(name: &str) -> String {
    name.replacen('.', "__", 1).replace(|char: char| !char.is_ascii_alphanumeric() && char != '-', "_")
}

/// `name` as it can be written after a dot.
pub fn identifier(name: &str) -> String {
    let cleaned = name.replace(|char: char| !char.is_alphanumeric() && char != '_' && char != '$', "_");
    if cleaned.starts_with(char::is_numeric) { format!("_{cleaned}") } else { cleaned }
}
