//! The tools' names that a worker is started with. Each costs it a few microseconds, so of a large catalogue it gets only
//! those that its script can mean. Any other name still reaches the host, which looks it up itself.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

/// A catalogue of up to this many names is always sent whole.
const FEW: usize = 64;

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
        let words = script.split(|letter| !is_in_a_name(letter));
        let named: BTreeSet<_> = words.filter_map(|word| self.by_name.get(word)).flatten().collect();
        let named: Vec<_> = named.into_iter().map(|index| &self.entries[*index]).collect();
        to_raw_value(&named).expect("names are JSON").into()
    }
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
        for script in ["Object.keys(tools)", "tools[name]()", "const {t1} = tools;", "tools?.t1", "tools.__dir__()"] {
            assert_eq!(roster.for_script(script).get(), roster.whole.get(), "{script}");
        }
    }
}
