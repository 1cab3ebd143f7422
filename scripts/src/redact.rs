//! Keeps the operator's secrets out of what people and the model are shown.
//!
//! Text is redacted before it is shortened, so that a cut can't leave half of a secret.

use std::borrow::Cow;

use aho_corasick::AhoCorasick;
use serde_json::Value;
use sluicegate_protocol::{FileChange, text};

use crate::error::{Error, Result};

const MARK: &str = "[redacted]";

pub struct Redactor(Option<AhoCorasick>);

impl Redactor {
    pub fn new(secrets: &[String]) -> Result<Self> {
        let forms: Vec<String> =
            secrets.iter().filter(|secret| !secret.is_empty()).flat_map(|secret| forms(secret)).collect();
        let finder = (!forms.is_empty()).then(|| AhoCorasick::new(forms)).transpose();
        finder.map(Self).map_err(|error| Error::invalid(format!("The secrets to redact can't be used: {error}.")))
    }

    pub fn text(&self, text: &str) -> String {
        let Some(finder) = &self.0 else { return text.to_owned() };
        // Secrets may overlap, and none of either may show.
        let mut found: Vec<_> = finder.find_overlapping_iter(text).map(|found| found.range()).collect();
        found.sort_by_key(|range| range.start);
        let (mut shown, mut end) = (String::new(), 0);
        for range in found {
            if range.start >= end {
                shown.extend([&text[end..range.start], MARK]);
            }
            end = end.max(range.end);
        }
        shown + &text[end..]
    }

    /// Redacted, in at most `max` characters.
    pub fn clip(&self, text: &str, max: usize) -> String {
        if self.0.is_some() { text::clip(&self.text(text), max) } else { text::clip(text, max) }
    }

    /// For a text that was cut before it came here: drops an ending that is the start of a secret.
    pub fn without_cut_secret<'a>(&self, text: &'a str) -> &'a str {
        let longest = self.0.as_ref().map_or(0, AhoCorasick::max_pattern_len);
        let mut end = (0..=text.len().saturating_sub(longest)).rfind(|end| text.is_char_boundary(*end)).unwrap_or(0);
        // Nor may this cut fall inside a whole one.
        let found = self.0.iter().flat_map(|finder| finder.find_overlapping_iter(text));
        for range in found.map(|found| found.range()).collect::<Vec<_>>().into_iter().rev() {
            if range.start < end && end < range.end {
                end = range.start;
            }
        }
        &text[..end]
    }

    /// As [`Self::json`], without a copy when there are no secrets.
    pub fn shown<'a>(&self, value: &'a Value) -> Cow<'a, Value> {
        if self.0.is_some() { Cow::Owned(self.json(value.clone())) } else { Cow::Borrowed(value) }
    }

    pub fn files(&self, mut files: Vec<FileChange>) -> Vec<FileChange> {
        for path in files.iter_mut().flat_map(|file| file.from.iter_mut().chain([&mut file.path])) {
            *path = self.text(path);
        }
        files
    }

    /// Still JSON, whether a secret was in a string, a key or a number.
    pub fn json(&self, value: Value) -> Value {
        let Some(finder) = &self.0 else { return value };
        match value {
            Value::String(text) => self.text(&text).into(),
            Value::Number(number) if finder.is_match(&number.to_string()) => MARK.into(),
            Value::Array(items) => items.into_iter().map(|item| self.json(item)).collect(),
            Value::Object(fields) => fields.into_iter().map(|(key, item)| (self.text(&key), self.json(item))).collect(),
            other => other,
        }
    }
}

/// A secret as it is, inside JSON text, and inside a URL.
fn forms(secret: &str) -> [String; 4] {
    let quoted = Value::from(secret).to_string();
    let encoded = |plain: &[u8]| {
        let each = |byte: u8| {
            if byte.is_ascii_alphanumeric() || plain.contains(&byte) {
                char::from(byte).into()
            } else {
                format!("%{byte:02X}")
            }
        };
        secret.bytes().map(each).collect::<String>()
    };
    [
        secret.to_owned(),
        quoted[1..quoted.len() - 1].to_owned(),
        encoded(b"-_.!~*'()"),
        encoded(b"-_.*").replace("%20", "+"),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn redactor(secrets: &[&str]) -> Redactor {
        Redactor::new(&secrets.iter().map(|secret| secret.to_string()).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn overlapping_escaped_and_encoded_secrets_are_all_hidden() {
        let redactor = redactor(&["abcdef", "defghi", "p\"w d/"]);
        assert_eq!(redactor.text(r#"abcdefghi p\"w d/ p%22w%20d%2F p%22w+d%2F"#), [MARK; 4].join(" "));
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
            assert!(!redactor.text(redactor.without_cut_secret(&whole[..end])).contains('S'), "cut at {end}");
            assert!(!redactor.clip(whole, end).contains('S'), "clipped to {end}");
        }
    }
}
