//! Keeps the operator's secrets out of what people and the model are shown.
//!
//! Text has to be redacted before it is cut, or the cut could leave half of a secret. So the methods that cut belong to
//! [`Redacted`], which only a [`Redactor`] makes, and `clippy.toml` forbids `text::clip` and `text::cut` in the crates
//! that handle a call's content.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Deref, Range};
use std::sync::{Arc, PoisonError, RwLock};

use aho_corasick::{AhoCorasick, BuildError};
use serde_json::Value;

use crate::{FileChange, text};

/// Stands for a secret in what people and the model are shown.
pub const MARK: &str = "[redacted]";
/// Stands for a secret in an answer that a script gets. It differs from anything that a document or a script would say
/// by itself, so that a change which would save it can be refused.
pub const WITHHELD: &str = "[redacted by Sluicegate]";
/// A worker holds no secrets, so it can't redact. It ends what it cuts with this.
const ELLIPSIS: char = '…';
/// Before an ellipsis, fewer bytes than this are more likely an ordinary word than the start of a secret.
const SHORTEST_PART: usize = 4;

/// Finds secrets in any ASCII letter case, as they are, inside JSON text, and percent-encoded.
#[derive(Default)]
pub struct Redactor(RwLock<Arc<Secrets>>);

#[derive(Default)]
struct Secrets {
    forms: Vec<String>,
    finder: Option<AhoCorasick>,
}

/// Text or JSON with no secret in it, which is therefore safe to cut.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Redacted<T = String>(T);

impl Redactor {
    pub fn new(secrets: &[String]) -> Result<Self, BuildError> {
        let redactor = Self::default();
        redactor.set(&Self::default(), secrets).map(|()| redactor)
    }

    /// One with the same secrets, which can be [`set`](Self::set) apart from this one.
    pub fn fork(&self) -> Self {
        Self(RwLock::new(self.secrets()))
    }

    /// From now on it finds the secrets of `base`, and `more`.
    pub fn set(&self, base: &Self, more: &[String]) -> Result<(), BuildError> {
        let mut secrets = base.secrets();
        let mut forms: Vec<_> = more.iter().filter(|secret| !secret.is_empty()).flat_map(|it| forms(it)).collect();
        if !forms.is_empty() {
            forms.extend_from_slice(&secrets.forms);
            forms.sort();
            forms.dedup();
            let finder = AhoCorasick::builder().ascii_case_insensitive(true).build(&forms)?;
            secrets = Arc::new(Secrets { forms, finder: Some(finder) });
        }
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = secrets;
        Ok(())
    }

    fn secrets(&self) -> Arc<Secrets> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn is_empty(&self) -> bool {
        self.secrets().finder.is_none()
    }

    pub fn redact(&self, text: &str) -> Redacted {
        Redacted(hide(text, self.find(text), MARK))
    }

    /// For the start of a longer text, whose end may be the start of a secret.
    pub fn redact_head(&self, head: &str) -> Redacted {
        let mut found = self.find(head);
        found.extend(self.unfinished(head, 1));
        Redacted(hide(head, found, MARK))
    }

    /// For the end of a longer text, whose start may be the end of a secret.
    pub fn redact_tail(&self, tail: &str) -> Redacted {
        let overlap = |form: &String| {
            let is_its_end = |length: &usize| {
                tail.as_bytes()[..*length].eq_ignore_ascii_case(&form.as_bytes()[form.len() - length..])
            };
            (1..=form.len().min(tail.len())).rev().find(is_its_end)
        };
        let mut found = self.find(tail);
        found.extend(self.secrets().forms.iter().filter_map(overlap).max().map(|length| 0..length));
        Redacted(hide(tail, found, MARK))
    }

    /// Still JSON, whether a secret was in a string, a key or a number. Copies nothing when there are no secrets.
    pub fn redact_json<'a>(&self, value: &'a Value) -> Redacted<Cow<'a, Value>> {
        Redacted(if self.is_empty() { Cow::Borrowed(value) } else { Cow::Owned(self.json(value.clone())) })
    }

    /// Whether any string, key or number in `value` holds a secret.
    pub fn finds_in(&self, value: &Value) -> bool {
        match value {
            _ if self.is_empty() => false,
            Value::String(text) => self.finds_in_text(text),
            Value::Number(number) => self.finds_in_text(&number.to_string()),
            Value::Array(items) => items.iter().any(|item| self.finds_in(item)),
            Value::Object(fields) => fields.iter().any(|(key, item)| self.finds_in_text(key) || self.finds_in(item)),
            Value::Null | Value::Bool(_) => false,
        }
    }

    pub fn finds_in_text(&self, text: &str) -> bool {
        !self.find(text).is_empty()
    }

    /// For text that is shown whole.
    pub fn text(&self, text: &str) -> String {
        self.redact(text).0
    }

    /// For JSON that is shown whole.
    pub fn json(&self, value: Value) -> Value {
        self.hide_in_json(value, MARK)
    }

    /// For an answer that a script gets. See [`WITHHELD`].
    pub fn withhold(&self, value: Value) -> Value {
        self.hide_in_json(value, WITHHELD)
    }

    /// How many secrets `text` holds.
    pub fn count(&self, text: &str) -> usize {
        self.secrets().finder.as_ref().map_or(0, |finder| finder.find_iter(text).count())
    }

    fn hide_in_json(&self, value: Value, mark: &str) -> Value {
        let secrets = self.secrets();
        let Some(finder) = &secrets.finder else { return value };
        let text = |text: String| hide(&text, self.find(&text), mark);
        let inner = |item| self.hide_in_json(item, mark);
        match value {
            Value::String(string) => text(string).into(),
            Value::Number(number) if finder.is_match(&number.to_string()) => mark.into(),
            Value::Array(items) => items.into_iter().map(inner).collect(),
            Value::Object(fields) => fields.into_iter().map(|(key, item)| (text(key), inner(item))).collect(),
            other => other,
        }
    }

    pub fn files(&self, mut files: Vec<FileChange>) -> Vec<FileChange> {
        for path in files.iter_mut().flat_map(|file| file.from.iter_mut().chain([&mut file.path])) {
            *path = self.text(path);
        }
        files
    }

    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let secrets = self.secrets();
        let Some(finder) = &secrets.finder else { return Vec::new() };
        let mut found: Vec<_> = finder.find_overlapping_iter(text).map(|found| found.range()).collect();
        // Each part of a URL escapes different characters, so the text is decoded instead of the secret encoded.
        if text.contains('%') {
            let (decoded, offsets) = percent_decoded(text);
            found.extend(finder.find_overlapping_iter(&decoded).map(|it| offsets[it.start()]..offsets[it.end()]));
        }
        found.extend(text.match_indices(ELLIPSIS).filter_map(|(at, _)| self.unfinished(&text[..at], SHORTEST_PART)));
        found
    }

    /// The longest end of `text`, of at least `shortest` bytes, that a secret starts with.
    fn unfinished(&self, text: &str, shortest: usize) -> Option<Range<usize>> {
        let overlap = |form: &String| {
            (shortest..=form.len().min(text.len()))
                .rev()
                .find(|length| text.as_bytes()[text.len() - length..].eq_ignore_ascii_case(&form.as_bytes()[..*length]))
        };
        self.secrets().forms.iter().filter_map(overlap).max().map(|length| text.len() - length..text.len())
    }
}

impl Redacted {
    /// In at most `max` characters, ending in an ellipsis if it was longer.
    pub fn clip(&self, max: usize) -> String {
        text::clip(&self.0, max)
    }

    /// Its first `max` characters, and how many were left.
    pub fn cut(&self, max: usize) -> (&str, usize) {
        text::cut(&self.0, max)
    }

    pub fn lines(&self) -> impl Iterator<Item = Self> {
        self.0.split('\n').map(|line| Self(line.to_owned()))
    }
}

impl<T> Deref for Redacted<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

/// Secrets may overlap, and none of either may show.
fn hide(text: &str, mut found: Vec<Range<usize>>, mark: &str) -> String {
    found.sort_by_key(|range| range.start);
    let (mut shown, mut end) = (String::new(), 0);
    for range in found {
        if range.start >= end {
            shown.extend([&text[end..range.start], mark]);
        }
        end = end.max(range.end);
    }
    shown + &text[end..]
}

/// A secret as it is, inside JSON text, and in a form's query.
fn forms(secret: &str) -> [String; 3] {
    let quoted = Value::from(secret).to_string();
    [secret.to_owned(), quoted[1..quoted.len() - 1].to_owned(), secret.replace(' ', "+")]
}

/// The decoded bytes, and where each of them, and their end, lies in `text`.
fn percent_decoded(text: &str) -> (Vec<u8>, Vec<usize>) {
    let (mut decoded, mut offsets, mut at) = (Vec::new(), Vec::new(), 0);
    while let Some(&byte) = text.as_bytes().get(at) {
        let digits = text.get(at + 1..at + 3).filter(|it| byte == b'%' && it.bytes().all(|it| it.is_ascii_hexdigit()));
        let escaped = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok());
        decoded.push(escaped.unwrap_or(byte));
        offsets.push(at);
        at += if escaped.is_some() { 3 } else { 1 };
    }
    offsets.push(at);
    (decoded, offsets)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn redactor(secrets: &[&str]) -> Redactor {
        Redactor::new(&secrets.iter().map(|secret| secret.to_string()).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn overlapping_escaped_encoded_and_lower_cased_secrets_are_all_hidden() {
        let redactor = redactor(&["abcDEF", "DEFghi", "p\"w d/é"]);
        let spellings = r#"abcdefghi p\"w d/é p%22w%20d%2F%C3%A9 p%22w+d%2f%c3%a9 p%22w%20d/é"#;
        assert_eq!(redactor.text(spellings), [MARK; 5].join(" "));
    }

    #[test]
    fn keys_and_numbers_are_hidden_too() {
        let value = redactor(&["123456"]).json(json!({ "k123456": [123456, "a123456", 7] }));
        assert_eq!(value, json!({ "k[redacted]": [MARK, "a[redacted]", 7] }));
    }

    #[test]
    fn no_cut_leaves_part_of_a_secret() {
        let (redactor, whole) = (redactor(&["SECRET"]), "one SECRET, SECRET two");
        for end in 0..=whole.len() {
            assert!(!redactor.redact_head(&whole[..end]).contains('S'), "cut at {end}");
            assert!(!redactor.redact_tail(&whole[end..]).contains('T'), "cut before {end}");
            assert!(!redactor.redact(whole).clip(end).contains('S'), "clipped to {end}");
            assert!(!redactor.text(&text::clip(whole, end)).contains("SECR"), "clipped by a worker to {end}");
        }
    }
}
