//! A quarantined run is judged as strictly as any other, but what it reads taints only itself. In return, nothing leaves
//! it unless it is known to be *clean*: a small number, or text from the script's source, the person or a trusted answer.
//!
//! `screen` has what the model is told. This file has the other ways out: a backend's records, and stored values.
//!
//! What is clean is kept in the gate's history, so that it outlasts a crash and a look-ahead has it too.

mod screen;
mod source;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluicegate_protocol::{RunId, Source, SourceKind};

pub use self::screen::{HANDLE, Screen, handle, handles_in};
use crate::call::Case;
use crate::history::Reading;
use crate::key::Key;
use crate::{Call, Fact, History, Origin, free_text, pointer, trust};

pub const STORE_TOOL: &str = "sluicegate:store";
pub const LOAD_TOOL: &str = "sluicegate:load";

/// Past these, what a trusted answer holds is taken for a stranger's.
const MOST_CLEAN_AT_ONCE: usize = 10_000;
const MOST_CLEAN: usize = 100_000;
/// An answer is searched for each token that its input took from a stranger.
const MOST_TOKENS: usize = 100;

/// One run's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Quarantine {
    pub clean: HashSet<Key>,
    pub reading: Reading,
}

impl Fact {
    /// A run is quarantined, or is given another text, and the model wrote this script.
    pub fn quarantined(run: &RunId, script: &str) -> Self {
        Self::Quarantined { run: run.clone(), clean: source::keys(script).into_iter().collect() }
    }

    /// A quarantined run is given these words of the host's or the person's.
    pub fn clean_words(run: &RunId, words: &str) -> Self {
        Self::Quarantined { run: run.clone(), clean: vec![whole(words)] }
    }
}

/// What a permitted call of a quarantined run would leave where a later one could read it.
pub(crate) fn carried_out(Case { history, call, .. }: &Case) -> Option<Fact> {
    let run = call.run_id()?;
    let screen = Screen::of(history, run)?;
    let escapes = match call.tool.origin {
        // The names of stored values are listed when the store is full.
        Origin::Host if call.tool.name == STORE_TOOL => {
            let key = call.input["key"].as_str()?;
            if screen.passes(key) {
                return (!screen.passes_value(&call.input["value"]))
                    .then(|| Fact::StoredUntrusted { key: stored(key) });
            }
            true
        }
        // A file has a mark of its own.
        Origin::Host | Origin::Builtin => false,
        Origin::Backend | Origin::Upstream => call.is_change() && !unclean(&screen, call).into_iter().all(is_token),
    };
    let source = history.quarantines[run].reading.sources().first()?.source.clone();
    (escapes && !history.has_read(&source)).then_some(Fact::Escaped { source })
}

/// The source of what a script loads, if a quarantined run kept that.
pub(crate) fn loaded(history: &History, call: &Call) -> Option<Source> {
    let key = call.input.get("key").filter(|_| call.tool.name == LOAD_TOOL)?.as_str()?;
    (key.starts_with(HANDLE) || history.untrusted_values.contains(&stored(key)))
        .then(|| Source { kind: SourceKind::App, label: "a stranger's words that were kept earlier".into() })
}

/// What an answer to a quarantined run shows to be clean. `is_doubted` if it may hold a stranger's words.
pub(crate) fn cleared(history: &History, call: &Call, answer: &Value, is_doubted: bool) -> Option<Fact> {
    let run = call.run_id()?;
    let known = &history.quarantines.get(run)?.clean;
    let strangers =
        if is_doubted { pointer::identities(&trust::untrusted_parts(call, answer)?) } else { HashSet::new() };
    // A tool may say back what it was given, and the host's own say nothing else.
    let given: Vec<_> = match Screen::of(history, run) {
        Some(_) if call.tool.origin == Origin::Host => return None,
        Some(screen) => unclean(&screen, call),
        None => Vec::new(),
    };
    if given.len() > MOST_TOKENS || !given.iter().copied().all(is_token) {
        return None;
    }
    let given: Vec<_> = given.into_iter().map(str::to_lowercase).collect();
    let is_echo = |text: &str| given.iter().any(|token| text.to_lowercase().contains(token));
    let room = MOST_CLEAN.saturating_sub(known.len()).min(MOST_CLEAN_AT_ONCE);
    let mut clean = HashSet::new();
    let mut left = vec![answer];
    while let Some(value) = left.pop().filter(|_| clean.len() < room) {
        let mut add = |text: &str| clean.extend(Some(whole(text)).filter(|key| !known.contains(key) && !is_echo(text)));
        match value {
            _ if strangers.contains(&std::ptr::from_ref(value)) => {}
            Value::String(text) => add(text),
            Value::Number(number) => add(&number.to_string()),
            Value::Array(items) => left.extend(items.iter().rev()),
            Value::Object(fields) => {
                // Beside a part that is a stranger's, a field's name may be theirs too.
                fields.keys().filter(|name| !is_doubted || !free_text::is_free(name)).for_each(|name| add(name));
                left.extend(fields.values());
            }
            Value::Null | Value::Bool(_) => {}
        }
    }
    (!clean.is_empty()).then(|| Fact::Quarantined { run: run.clone(), clean: clean.into_iter().collect() })
}

fn unclean<'a>(screen: &Screen, call: &'a Call) -> Vec<&'a str> {
    pointer::strings(&call.input, &[]).into_iter().filter(|text| !screen.passes(text)).collect()
}

/// An id or an address. A plain word isn't one, since many calls could spell a sentence with those.
fn is_token(text: &str) -> bool {
    let is_marked = text.contains(|letter: char| letter.is_ascii_digit() || "@_-".contains(letter));
    is_marked && !text.contains(char::is_whitespace) && !free_text::is_free(text)
}

fn whole(text: &str) -> Key {
    Key::of("clean", text.trim())
}

fn stored(key: &str) -> Key {
    Key::of("stored", key)
}
