//! The texts that a script's source holds, in any of its languages.
//!
//! Only whole literals and names count. With any stretch of the source, a stranger could spell anything.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::whole;
use crate::key::Key;

pub(super) static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\d+(?:[.,]\d+)*").expect("it is valid"));

pub(super) fn keys(script: &str) -> HashSet<Key> {
    let names = script.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let mut keys: HashSet<_> = names.map(whole).collect();
    // Splitting at each kind of quote by itself keeps the others inside their literals.
    for quoted in ['"', '\'', '`'].into_iter().flat_map(|quote| script.split(quote)) {
        keys.insert(whole(quoted));
        for literal in quoted.split("${").flat_map(|it| it.split("\\n")).flat_map(|it| it.split(['{', '}', '\n'])) {
            keys.insert(whole(literal));
            keys.extend(NUMBER.split(literal).map(piece));
        }
    }
    keys
}

/// Stands for a literal, or for a part of one between numbers.
pub(super) fn piece(text: &str) -> Key {
    Key::of("piece", text.trim())
}
