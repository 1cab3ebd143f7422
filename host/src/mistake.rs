//! Words for a mistake in a request, a flag or the configuration.

use serde::de::DeserializeOwned;
use sluicegate_protocol::text;

/// Reads one of an enum's names, as a flag gives it.
pub(crate) fn named<T: DeserializeOwned>(name: &str) -> Result<T, String> {
    serde_json::from_value(name.trim().into()).map_err(|error| reworded(&error.to_string()))
}

/// Serde's message without Rust's type names and, for an unknown field or variant, with the nearest valid name.
pub(crate) fn reworded(message: &str) -> String {
    let unknown = ["unknown field `", "unknown variant `"].iter().find_map(|start| message.strip_prefix(start));
    let Some((given, expected)) = unknown.and_then(|rest| rest.rsplit_once("`, expected ")) else {
        let in_words = |(what, rust): (&str, &str)| match rust {
            "u32" | "u64" | "usize" => Some(format!("{what}, expected a whole number")),
            "a nonzero u32" | "a nonzero u64" => Some(format!("{what}, expected a whole number above 0")),
            _ if rust.starts_with("struct ") => Some(format!("{what}, expected keys and values")),
            _ => None,
        };
        return text::clip(message.rsplit_once(", expected ").and_then(in_words).as_deref().unwrap_or(message), 500);
    };
    let known: Vec<_> = expected.split('`').skip(1).step_by(2).collect();
    let guess = did_you_mean(given, known.iter().copied());
    format!("`{}` is not known.{guess} The choices are {}", text::clip(given, 100), known.join(", "))
}

/// " Did you mean `x`?", or nothing when no name is near.
pub(crate) fn did_you_mean<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    text::nearest(given, known).first().map(|near| format!(" Did you mean `{near}`?")).unwrap_or_default()
}
