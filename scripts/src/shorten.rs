//! A call's input and output, short enough for an event.
#![expect(clippy::disallowed_methods, reason = "both entries take only what is redacted")]

use std::borrow::Cow;

use serde_json::Value;
use sluicegate_protocol::redact::Redacted;
use sluicegate_protocol::{json, text};

const INPUT_CHARS: usize = 2_000;
const OUTPUT_CHARS: usize = 800;

/// Valid JSON, whatever was left out. Long strings go first, so that a list of recipients stays readable.
pub fn input(value: &Redacted<Cow<Value>>) -> String {
    let whole = json::text(value);
    let fits = |json: &String| text::cut(json, INPUT_CHARS).1 == 0;
    if fits(&whole) {
        return whole;
    }
    let attempts = [(160, 100, 16), (60, 40, 6), (40, 10, 3), (20, 5, 1)];
    let mut shorter = attempts.into_iter().map(|(chars, items, depth)| prune(value, chars, items, depth).to_string());
    shorter.find(fits).unwrap_or_else(|| Value::from(text::clip(&whole, 200)).to_string())
}

pub fn output(text: &Redacted) -> String {
    within(text, OUTPUT_CHARS)
}

/// At most `max` characters, saying how many are left out.
fn within(text: &str, max: usize) -> String {
    if text::cut(text, max).1 == 0 {
        return text.to_owned();
    }
    let (kept, more) = text::cut(text, max.saturating_sub(20).max(20));
    format!("{kept}… (+{more} more)")
}

fn prune(value: &Value, chars: usize, items: usize, depth: usize) -> Value {
    let inner = |item| prune(item, chars, items, depth - 1);
    let more = |count: usize| {
        count.checked_sub(items).filter(|more| *more > 0).map(|more| Value::from(format!("(+{more} more)")))
    };
    match value {
        Value::String(text) => within(text, chars).into(),
        Value::Array(_) | Value::Object(_) if depth == 0 => "…".into(),
        Value::Array(list) => list.iter().take(items).map(inner).chain(more(list.len())).collect(),
        Value::Object(fields) => {
            let kept = fields.iter().take(items).map(|(key, item)| (text::clip(key, chars), inner(item)));
            kept.chain(more(fields.len()).map(|more| ("…".into(), more))).collect()
        }
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;
    use sluicegate_protocol::redact::Redactor;

    fn input(value: &Value) -> String {
        super::input(&Redactor::default().redact_json(value))
    }

    #[test]
    fn a_long_body_gives_way_to_the_recipients() {
        let to: Vec<_> = (0..40).map(|n| format!("person{n}@example.test")).collect();
        let shown: Value = serde_json::from_str(&input(&json!({ "body": "é".repeat(9000), "to": to }))).unwrap();
        assert_eq!(shown["to"], json!(to));
        assert_eq!(shown["body"], format!("{}… (+8860 more)", "é".repeat(140)));
    }

    #[test]
    fn any_shape_stays_json_within_the_limit() {
        let wide: Value =
            (0..500).map(|n| (format!("{}{n}", "\u{1}".repeat(90)), json!(vec!["\u{1}".repeat(300); 50]))).collect();
        let shown = input(&wide);
        assert!(shown.chars().count() <= INPUT_CHARS);
        assert!(serde_json::from_str::<Value>(&shown).is_ok());
    }
}
