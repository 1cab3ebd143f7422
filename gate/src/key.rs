//! Short hashes, so that the history can recognise a word, an address or an input without keeping it.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::Value;
use sha2::{Digest, Sha256};
use sluicegate_protocol::ToolSpec;

/// The first 96 bits of a SHA-256, stored as hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key(u128);

impl Key {
    /// `kind` keeps equal texts of different meaning apart. Kinds are part of the stored format.
    pub(crate) fn of(kind: &str, text: &str) -> Self {
        Self::of_hash(&Sha256::new().chain_update(kind).chain_update([0]).chain_update(text).finalize())
    }

    fn of_hash(hash: &[u8]) -> Self {
        Self(hash[..12].iter().fold(0, |key, byte| key << 8 | u128::from(*byte)))
    }

    /// The same for equal inputs, whatever the order of their keys.
    pub(crate) fn of_input(tool: &str, input: &Value) -> Self {
        let mut input = input.clone();
        input.sort_all_objects();
        Self::of("input", &format!("{tool}\0{input}"))
    }

    /// Stands for all of a declaration but what has no bearing on a yes, so that a deploy may change that.
    pub(crate) fn of_declaration(spec: &ToolSpec) -> Self {
        let mut spec = spec.clone();
        spec.description = None;
        spec.checked = None;
        spec.redo = None;
        spec.concurrency = None;
        let mut spec = serde_json::json!(spec);
        spec.sort_all_objects();
        Self::of_hash(&Sha256::digest(spec.to_string()))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:024x}", self.0)
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        u128::from_str_radix(&String::deserialize(from)?, 16).map(Self).map_err(Error::custom)
    }
}
