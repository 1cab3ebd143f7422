//! The servers that a conversation names, and the values of their variables.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The host's servers that a conversation may use, by name.
pub type Servers = BTreeMap<String, Variables>;

/// The values of one server's variables, by name. Its `Debug` form has only the names.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Variables(pub BTreeMap<String, String>);

impl Variables {
    /// The same names with empty values, which is all that may be stored.
    #[doc(hidden)]
    pub fn without_values(&self) -> Self {
        Self(self.0.keys().map(|name| (name.clone(), String::new())).collect())
    }
}

impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
