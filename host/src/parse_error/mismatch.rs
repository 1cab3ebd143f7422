//! How a value differs from its type. Serde reports each kind through a method of its own, with the names involved.

use std::fmt::{self, Display};

use serde::de::{self, Expected, Unexpected};
use sluicegate_protocol::text;

use super::did_you_mean;

#[derive(Debug)]
pub(crate) enum Mismatch {
    UnknownName { given: String, known: &'static [&'static str] },
    WrongType { found: String, expected: String },
    WrongValue { found: String, expected: String },
    WrongLength { found: usize, expected: String },
    Other(String),
}

impl Mismatch {
    /// Puts `words` in the place of serde's name for what was expected, such as `u32`.
    pub(super) fn expecting(mut self, words: &str) -> Self {
        if let Self::WrongType { expected, .. } | Self::WrongValue { expected, .. } = &mut self {
            words.clone_into(expected);
        }
        self
    }
}

impl de::Error for Mismatch {
    fn custom<T: Display>(message: T) -> Self {
        Self::Other(text::clip(&message.to_string(), 500))
    }

    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::WrongType { found: describe(found), expected: expected.to_string() }
    }

    fn invalid_value(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::WrongValue { found: describe(found), expected: expected.to_string() }
    }

    fn invalid_length(found: usize, expected: &dyn Expected) -> Self {
        Self::WrongLength { found, expected: expected.to_string() }
    }

    fn unknown_variant(given: &str, known: &'static [&'static str]) -> Self {
        Self::UnknownName { given: text::clip(given, 100), known }
    }

    fn unknown_field(given: &str, known: &'static [&'static str]) -> Self {
        Self::unknown_variant(given, known)
    }
}

fn describe(found: Unexpected) -> String {
    match found {
        Unexpected::Unit => "null".into(),
        Unexpected::Seq => "a list".into(),
        Unexpected::Map => "keys and values".into(),
        Unexpected::Float(number) => format!("number `{number:?}`"),
        Unexpected::Str(given) => Unexpected::Str(&text::clip(given, 100)).to_string(),
        other => other.to_string(),
    }
}

impl Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownName { given, known: [] } => write!(f, "`{given}` is not known. Leave it out"),
            Self::UnknownName { given, known } => {
                let guess = did_you_mean(given, known.iter().copied());
                write!(f, "`{given}` is not known.{guess} The choices are {}", known.join(", "))
            }
            Self::WrongType { found, expected } => write!(f, "invalid type: {found}, expected {expected}"),
            Self::WrongValue { found, expected } => write!(f, "invalid value: {found}, expected {expected}"),
            Self::WrongLength { found, expected } => write!(f, "invalid length {found}, expected {expected}"),
            Self::Other(message) => f.write_str(message),
        }
    }
}

impl std::error::Error for Mismatch {}
