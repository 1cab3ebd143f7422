//! The one table that a conversation's calls are dispatched on.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use serde_json::value::RawValue;
use sluicegate_gate::{Origin, Rules};
use sluicegate_protocol::{Language, text};

use super::names::{field_names, for_providers, script_names, with_hash};
use super::roster::Roster;
use super::{INFER_TOOL, api, query_tool, value_tools};
use crate::error::{Error, Result};
use crate::tool::{Catalogue, Declared, RUN_SCRIPT};

pub struct Toolbox {
    /// In the order that they were declared, without those that the operator turned off. Some may be summaries.
    pub offered: Vec<Arc<Declared>>,
    /// Whether any of them can take a call back.
    pub has_undo: bool,
    names: Roster,
    /// The same with each tool's fields, which Python may pass by position.
    python_names: OnceLock<Roster>,
    /// What trusted MCP servers say about using them, by server.
    pub instructions: Vec<(String, String)>,
    /// Knows why some tools are missing.
    catalogue: Arc<dyn Catalogue>,
    by_name: HashMap<String, Arc<Declared>>,
    /// What model providers know each MCP server's tool by.
    direct_names: HashMap<String, String>,
    /// Each way that a script can write a tool after `tools.`, with that tool's name.
    spellings: HashMap<String, String>,
}

impl Toolbox {
    pub fn new(
        mut tools: Vec<Arc<Declared>>,
        infer: Option<Arc<Declared>>,
        rules: &Rules,
        catalogue: Arc<dyn Catalogue>,
    ) -> Result<Self> {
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
        let mut instructions = catalogue.instructions();
        instructions
            .retain(|(server, _)| offered.iter().any(|tool| tool.spec().name.starts_with(&format!("{server}."))));
        let scriptable = offered.iter().filter(|tool| tool.is_scriptable()).cloned().collect();
        let lookups = api::lookups(scriptable, instructions.clone());
        for lookup in lookups.into_iter().chain([query_tool::declare()]).chain(value_tools::declare()).chain(infer) {
            by_name.entry(lookup.spec().name.clone()).or_insert(lookup);
        }
        let mut direct_names = HashMap::new();
        for tool in offered.iter().filter(|tool| tool.origin() == Origin::Upstream) {
            let whole = &tool.spec().name;
            for name in [for_providers(whole), with_hash(whole)] {
                let is_its_own = Arc::ptr_eq(by_name.entry(name.clone()).or_insert_with(|| tool.clone()), tool);
                if is_its_own && name.len() <= 64 {
                    direct_names.insert(whole.clone(), name);
                    break;
                }
            }
        }
        let names = script_names(&offered);
        let spelling = |(group, name, whole, _): &(Option<_>, String, &str, bool)| {
            (group.as_ref().map_or_else(|| name.clone(), |group| format!("{group}.{name}")), whole.to_string())
        };
        let spellings = names.iter().map(spelling).collect();
        let names = Roster::new(&names, |(group, name, ..)| group.iter().chain([name]).cloned().collect());
        Ok(Self {
            has_undo: offered.iter().any(|tool| tool.spec().undo == Some(true)),
            offered,
            names,
            python_names: OnceLock::new(),
            instructions,
            catalogue,
            by_name,
            direct_names,
            spellings,
        })
    }

    /// The names that a script's worker starts with, in the form of `frame::Start::tools`.
    pub fn names_for(&self, script: &str, language: Option<Language>) -> Arc<RawValue> {
        let with_fields = || {
            let names = script_names(&self.offered).into_iter().map(|(group, name, whole, is_alias)| {
                let (fields, required) = field_names(self.by_name[whole].spec().input_schema.as_ref());
                (group, name, whole, is_alias, fields, required)
            });
            Roster::new(&names.collect::<Vec<_>>(), |(group, name, ..)| group.iter().chain([name]).cloned().collect())
        };
        let roster =
            if language == Some(Language::Py) { self.python_names.get_or_init(with_fields) } else { &self.names };
        roster.for_script(script)
    }

    /// Gives only a whole declaration, so that no call is judged by a summary.
    pub fn get(&self, name: &str) -> Option<&Arc<Declared>> {
        self.by_name.get(name).map(Declared::whole)
    }

    /// What the model calls it outside a script. One odd name would make a provider refuse the whole request, so an
    /// MCP server's tool gets one that fits, and that no other tool has.
    pub fn direct_name(&self, tool: &Arc<Declared>) -> Option<String> {
        if tool.origin() != Origin::Upstream {
            return Some(tool.spec().name.clone());
        }
        self.direct_names.get(&tool.spec().name).cloned()
    }

    /// The tool that a script means by `tools.{written}`, if a script may call it.
    pub fn written_as(&self, written: &str) -> Option<&Arc<Declared>> {
        self.get(self.spellings.get(written).map_or(written, String::as_str)).filter(|tool| tool.is_scriptable())
    }

    pub fn scriptable(&self) -> impl Iterator<Item = &Arc<Declared>> {
        self.offered.iter().filter(|tool| tool.is_scriptable())
    }

    /// If no tool has exactly this name, a sentence about the nearest that one has. An MCP server that hasn't listed its
    /// tools yet may have any.
    pub fn hint_if_missing(&self, name: &str) -> Option<String> {
        let known = self.get(name).map(|tool| tool.spec().name.as_str());
        if known == Some(name) || name == INFER_TOOL || self.catalogue.may_list_later(name) {
            return None;
        }
        let names = self.offered.iter().map(|tool| tool.spec().name.as_str());
        let nearest = known.or_else(|| text::nearest(name, names).first().copied());
        Some(nearest.map(|near| format!(" Did you mean {near:?}?")).unwrap_or_default())
    }

    /// For the model: why `name` can't be called, and what to do instead.
    pub fn why_unknown(&self, name: &str, in_script: bool) -> String {
        if name == RUN_SCRIPT {
            let advice = if in_script { " inside a script. Write the code in this one" } else { "" };
            return format!("{RUN_SCRIPT} can't be called as a tool{advice}.");
        }
        if name == INFER_TOOL {
            return "There is no model here for infer to ask. Do without it, or return the text and judge it yourself."
                .into();
        }
        if self.get(name).is_some() {
            return format!("{name} can't be used in a script. Call it directly.");
        }
        if let Some(why) = self.catalogue.why_missing(name) {
            return why;
        }
        let names = || {
            self.offered.iter().filter(|tool| !in_script || tool.is_scriptable()).map(|tool| tool.spec().name.as_str())
        };
        match text::nearest(name, names()) {
            near if !near.is_empty() => format!("There is no tool {name:?}. Did you mean {}?", near.join(" or ")),
            _ if names().next().is_none() => format!("There is no tool {name:?}. This conversation has none."),
            _ => format!("There is no tool {name:?}. The tools are {}.", text::list(names(), 12)),
        }
    }
}
