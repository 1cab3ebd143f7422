//! Parsing JSON whose depth a stranger chose.

use serde::de::{DeserializeOwned, Error};

/// Deeper than any input that an operator can allow, with the message around it.
pub const MAX_DEPTH: usize = 256;

/// Parses `text`, unless it nests deeper than `max_depth`.
pub fn parse<T: DeserializeOwned>(text: &str, max_depth: usize) -> serde_json::Result<T> {
    if depth(text) > max_depth {
        return Err(Error::custom(format_args!("it is nested more than {max_depth} levels deep")));
    }
    let mut parser = serde_json::Deserializer::from_str(text);
    // Its own limit is fixed at 127 levels, and the depth is known by now.
    parser.disable_recursion_limit();
    let value = T::deserialize(&mut parser)?;
    parser.end().map(|()| value)
}

/// As `to_string`, without its slow way through a formatter.
pub fn text(value: &serde_json::Value) -> String {
    serde_json::to_string(value).expect("a value is always JSON")
}

/// Why an input of `size` bytes is refused.
pub fn too_large(size: usize, limit: usize) -> String {
    format!("it is {} KB, and the limit is {} KB; send it in parts", size.div_ceil(1024), limit / 1024)
}

/// How deep the brackets of a JSON text go.
pub fn depth(text: &str) -> usize {
    let (mut now, mut deepest) = (0usize, 0);
    let mut rest = text.as_bytes();
    while let Some((byte, after)) = rest.split_first() {
        rest = after;
        match byte {
            b'"' => rest = after_string(rest),
            b'[' | b'{' => {
                now += 1;
                deepest = deepest.max(now);
            }
            b']' | b'}' => now = now.saturating_sub(1),
            _ => {}
        }
    }
    deepest
}

/// What follows the string that `rest` is inside.
fn after_string(mut rest: &[u8]) -> &[u8] {
    while let Some(at) = memchr::memchr2(b'"', b'\\', rest) {
        if rest[at] == b'"' {
            return &rest[at + 1..];
        }
        rest = rest.get(at + 2..).unwrap_or_default();
    }
    &[]
}

/// Replaces each escaped half of a surrogate pair that lacks its other half with U+FFFD.
///
/// JavaScript and Python both write these, as when `slice` cuts an emoji in two, and Rust's strings can't hold them.
pub fn mend_surrogates(text: &mut String) {
    let unit = |text: &str, at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut at = 0;
    while let Some(found) = text.as_bytes().get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += found;
        match unit(text, at) {
            Some(0xD800..=0xDBFF) if matches!(unit(text, at + 6), Some(0xDC00..=0xDFFF)) => at += 12,
            Some(0xD800..=0xDFFF) => text.replace_range(at..at + 6, "\\ufffd"),
            _ => at += 2,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::Value;

    #[test]
    fn the_depth_limit_is_exact_and_ignores_strings() {
        let nested = |levels| format!("{}\"[[\\\"[\"{}", "[".repeat(levels), "]".repeat(levels));
        assert!(parse::<Value>(&nested(128), 128).is_ok());
        assert!(parse::<Value>(&nested(129), 128).is_err());
    }

    #[test]
    fn only_lone_surrogates_are_replaced() {
        let mut text = r#""\ud83d\ude00 \ud83d \\ud83d \uDE00""#.to_owned();
        mend_surrogates(&mut text);
        assert_eq!(parse::<String>(&text, 1).unwrap(), "😀 \u{fffd} \\ud83d \u{fffd}");
    }
}
