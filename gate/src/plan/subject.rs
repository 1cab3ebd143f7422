//! What a change is about, whatever its timestamp, key or wording: its tool, ids, destinations, paths and amount.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{gap, stand_in};
use crate::key::Key;
use crate::profile::{Amount, spaced};
use crate::{Call, pointer};

/// A field with one of these words in its name, and a long value, is made anew for each attempt.
const PER_ATTEMPT: [&str; 7] = ["key", "nonce", "token", "request", "idempotency", "trace", "correlation"];
const SHORTEST_RANDOM_VALUE: usize = 10;
const MOST_PARTS: usize = 100;

/// Its parts, the most telling first. There is always one. This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subject(Vec<Key>);

/// All that a call holds which a subject could be made of.
pub(crate) struct Traits(HashSet<Key>);

/// The known parts of a call.
struct Parts {
    /// Ids, destinations, paths and commands.
    named: Vec<Key>,
    /// Any other number or single word, such as the 7 of `{order: 7}`.
    unnamed: Vec<Key>,
    /// Its amount, and its tool.
    general: Vec<Key>,
}

impl Subject {
    pub(crate) fn of(call: &Call) -> Self {
        let Parts { named, unnamed, general } = Parts::of(call);
        let telling = if named.is_empty() { unnamed } else { named };
        Self(telling.into_iter().take(MOST_PARTS).chain(general).collect())
    }

    /// What to file it under. Any call that has this subject has this among its traits.
    pub(crate) fn first(&self) -> Option<Key> {
        self.0.first().copied()
    }
}

impl Traits {
    pub fn of(call: &Call) -> Self {
        let Parts { named, unnamed, general } = Parts::of(call);
        Self(named.into_iter().chain(unnamed).chain(general).collect())
    }

    pub fn include(&self, subject: &Subject) -> bool {
        subject.0.iter().all(|part| self.0.contains(part))
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.0.iter()
    }
}

impl Parts {
    fn of(call: &Call) -> Self {
        let Call { tool, input, .. } = call;
        let key = |kind: &str, text: &str| Key::of("subject", &format!("{}\0{kind}\0{text}", tool.name));
        let mut named = Vec::new();
        let mut unnamed = Vec::new();
        pointer::visit(input, &mut String::new(), &mut |text, field| {
            let name = spaced(field.trim_end_matches("/*").rsplit('/').next().unwrap_or_default());
            let words: Vec<_> = name.split(|it: char| !it.is_alphanumeric()).collect();
            let is_per_attempt = text.len() >= SHORTEST_RANDOM_VALUE && words.iter().any(|it| PER_ATTEMPT.contains(it));
            if is_per_attempt || text.contains(char::is_whitespace) {
                return;
            }
            if matches!(words.last(), Some(&("id" | "ids"))) {
                named.push(key(field, text));
            } else if !gap::is_time(text) {
                unnamed.push(key(field, text));
            }
        });
        let destinations = call.destinations().iter().map(ToString::to_string).collect();
        let paths = call.places.iter().map(|place| place.to_string_lossy().into_owned()).collect();
        let commands = tool.commands(input).into_iter().flatten().collect();
        let lists: [(_, Vec<String>); 3] = [("to", destinations), ("path", paths), ("command", commands)];
        for (kind, texts) in lists {
            named.extend(texts.iter().filter(|text| !stand_in::is_in_text(text)).map(|text| key(kind, text)));
        }
        let amount = if let Amount::Sum(sum) = call.amount() { Some(key("amount", &sum.to_string())) } else { None };
        Self { named, unnamed, general: amount.into_iter().chain([key("tool", "")]).collect() }
    }
}
