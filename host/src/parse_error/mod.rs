//! Words for a mistake in a request, a flag or the configuration.

mod deserializer;
mod mismatch;

use serde::de::DeserializeOwned;
use serde_json::Value;
use sluicegate_protocol::text;

use self::deserializer::Json;
use self::mismatch::Mismatch;

/// Reads `value` as a `T`. The error has the path to the first mistake, and plain words for it.
pub(crate) fn read<T: DeserializeOwned>(value: Value) -> Result<T, serde_path_to_error::Error<Mismatch>> {
    serde_path_to_error::deserialize(Json(value))
}

/// Reads one of an enum's names, as a flag gives it.
pub(crate) fn named<T: DeserializeOwned>(name: &str) -> Result<T, String> {
    T::deserialize(Json(name.trim().into())).map_err(|mismatch| mismatch.to_string())
}

/// " Did you mean `x`?", or nothing when no name is near.
pub(crate) fn did_you_mean<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    text::nearest(given, known).first().map(|near| format!(" Did you mean `{near}`?")).unwrap_or_default()
}

#[cfg(test)]
mod tests;
