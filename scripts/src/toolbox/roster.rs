//! The tools' names that a worker is started with. Each costs it a few microseconds, so of a large catalogue it gets only
//! those that its script can mean. Any other name still reaches the host, which looks it up itself.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

/// A catalogue of up to this many names is always sent whole.
const FEW: usize = 64;
/// A longer word is data, and is not taken apart.
const NAME_BYTES: usize = 200;

pub struct Roster {
    /// In the form of `frame::Start::tools`.
    whole: Arc<RawValue>,
    entries: Vec<Box<RawValue>>,
    /// The entries by their own names and their servers'.
    by_name: HashMap<String, Vec<usize>>,
}

impl Roster {
    /// Each entry with the names by which a script can come to it.
    pub fn new<T: Serialize>(entries: &[T], names: impl Fn(&T) -> Vec<String>) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for (index, entry) in entries.iter().enumerate().filter(|_| entries.len() > FEW) {
            names(entry).into_iter().for_each(|name| by_name.entry(name).or_default().push(index));
        }
        let entries: Vec<_> = entries.iter().map(|entry| to_raw_value(entry).expect("names are JSON")).collect();
        Self { whole: to_raw_value(&entries).expect("names are JSON").into(), entries, by_name }
    }

    pub fn for_script(&self, script: &str) -> Arc<RawValue> {
        if self.entries.len() <= FEW || may_list_tools(script) {
            return self.whole.clone();
        }
        let words = script.split(|letter| !is_in_a_name(letter)).flat_map(with_endings);
        let named: BTreeSet<_> = words.filter_map(|word| self.by_name.get(word)).flatten().collect();
        let named: Vec<_> = named.into_iter().map(|index| &self.entries[*index]).collect();
        to_raw_value(&named).expect("names are JSON").into()
    }
}

/// The word and what follows each `_` in it, since `shop__refund` and `shop_refund` may mean `shop.refund`.
fn with_endings(word: &str) -> impl Iterator<Item = &str> {
    let joints = word.match_indices('_').filter(|_| word.len() <= NAME_BYTES);
    joints.map(|(at, _)| &word[at + 1..]).chain([word])
}

/// The MCP tools that a script's text names, among those that its worker was started with.
pub fn upstream_named(names: &RawValue, script: &str) -> BTreeSet<String> {
    let entries: Vec<Vec<Value>> = serde_json::from_str(names.get()).unwrap_or_default();
    let is_called_bare = |name: &str| {
        let starts_a_name = |at: usize| !script[..at].ends_with(|letter| letter == '.' || is_in_a_name(letter));
        script.match_indices(&format!("{name}(")).any(|(at, _)| starts_a_name(at))
    };
    let named = |entry: Vec<Value>| match &entry[..] {
        [Value::String(server), Value::String(name), Value::String(tool), _, fields @ ..] => {
            // Only Python's entries have fields, and only Python has bare names.
            let is_named =
                (script.contains(server) && script.contains(name)) || (!fields.is_empty() && is_called_bare(name));
            is_named.then(|| tool.clone())
        }
        _ => None,
    };
    entries.into_iter().filter_map(named).collect()
}

/// Whether it uses `tools` in any way but `tools.name`, or could come to it without naming it.
fn may_list_tools(script: &str) -> bool {
    let is_plain = |rest: &str| rest.strip_prefix('.').is_some_and(|name| name.starts_with(char::is_alphabetic));
    ["hasOwnProperty", "globalThis", "globals", "vars", "\\u"].iter().any(|word| script.contains(word))
        || !script.split("tools").skip(1).all(is_plain)
}

fn is_in_a_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_' || letter == '$'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_gets_the_names_that_it_can_mean() {
        let names: Vec<_> = (0..100).map(|n| format!("t{n}")).collect();
        let roster = Roster::new(&names, |name| vec![name.clone()]);
        assert_eq!(roster.for_script("await tools.t7({}); t70()").get(), r#"["t7","t70"]"#);
        assert_eq!(roster.for_script("mcp__shop__t3(); shop_t4()").get(), r#"["t3","t4"]"#);
        for script in ["Object.keys(tools)", "tools[name]()", "const {t1} = tools;", "tools?.t1", "tools.__dir__()"] {
            assert_eq!(roster.for_script(script).get(), roster.whole.get(), "{script}");
        }
    }
}
