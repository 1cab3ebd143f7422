//! A conversation's tools: the one table that calls are dispatched on, and the names that a script sees.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::value::{RawValue, to_raw_value};
use sluicegate_gate::{Origin, Rules};

use crate::error::{Result, invalid};
use crate::tool::Declared;
use crate::{api, call};

pub struct Toolbox {
    /// In the order that they were declared, without those that the operator turned off.
    pub offered: Vec<Arc<Declared>>,
    /// The script's names, in the form of `frame::Start::tools`.
    pub names: Box<RawValue>,
    by_name: HashMap<String, Arc<Declared>>,
    /// Each way that a script can write a tool after `tools.`, with that tool's name.
    spellings: HashMap<String, String>,
}

impl Toolbox {
    pub fn new(tools: Vec<Arc<Declared>>, rules: &Rules) -> Result<Self> {
        let mut by_name = HashMap::new();
        for tool in &tools {
            if by_name.insert(tool.spec().name.clone(), tool.clone()).is_some() {
                let name = &tool.spec().name;
                return Err(invalid(format!(
                    "Two tools are named {name:?}. Rename one, or leave its set out of builtins."
                )));
            }
        }
        let offered: Vec<_> = tools.into_iter().filter(|tool| !rules.is_off(&tool.spec().name)).collect();
        let lookups = api::lookups(offered.iter().filter(|tool| is_scriptable(tool)).cloned().collect());
        for lookup in lookups.into_iter().chain([call::query_tool()]) {
            by_name.entry(lookup.spec().name.clone()).or_insert(lookup);
        }
        let names = script_names(&offered);
        let spelling = |(group, name, whole, _): &(Option<_>, String, &str, bool)| {
            (group.as_ref().map_or_else(|| name.clone(), |group| format!("{group}.{name}")), whole.to_string())
        };
        let spellings = names.iter().map(spelling).collect();
        let names = to_raw_value(&names).expect("a list of strings");
        Ok(Self { offered, names, by_name, spellings })
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Declared>> {
        self.by_name.get(name)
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
pub fn script_names(tools: &[Arc<Declared>]) -> Vec<(Option<&str>, String, &str, bool)> {
    let mut names = Vec::new();
    let mut spellings: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for tool in tools.iter().filter(|tool| is_scriptable(tool)) {
        let whole = tool.spec().name.as_str();
        let (group, name) = match whole.split_once('.').filter(|_| tool.origin() == Origin::Upstream) {
            Some((server, name)) => (Some(server), name),
            None => (None, whole),
        };
        names.push((group, name.to_owned(), whole, false));
        spellings.entry((group, identifier(name))).or_default().push((name, whole));
    }
    for ((group, alias), tools) in spellings {
        if let [(name, whole)] = tools[..]
            && name != alias
        {
            names.push((group, alias, whole, true));
        }
    }
    names
}

/// `name` as it can be written after a dot.
pub fn identifier(name: &str) -> String {
    let cleaned = name.replace(|char: char| !char.is_alphanumeric() && char != '_' && char != '$', "_");
    if cleaned.starts_with(char::is_numeric) { format!("_{cleaned}") } else { cleaned }
}
