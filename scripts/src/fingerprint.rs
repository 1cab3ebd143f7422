//! What a job was asked to do, so that a `toolUseId` which comes again with other work isn't taken for a retry.

use serde::{Deserialize, Serialize};
use sluicegate_journal::changes::hash;
use sluicegate_protocol::CallTool;

use crate::error::{Error, Result};

/// The default is unknown, and agrees with any other. This is a stored format.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Fingerprint {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    request: Option<[u8; 8]>,
}

#[derive(Serialize)]
struct Stored<'a, T> {
    #[serde(flatten)]
    result: &'a T,
    #[serde(flatten)]
    fingerprint: Fingerprint,
}

impl Fingerprint {
    pub fn of(request: &impl Serialize) -> Self {
        Self { request: serde_json::to_vec(request).ok().and_then(|json| hash(&json).first_chunk().copied()) }
    }

    pub fn of_call(request: &CallTool) -> Self {
        if request.tool_use_id.is_none() {
            return Self::default();
        }
        // A backend that has stored the input may send its keys in another order.
        let mut request = serde_json::json!([request.tool, request.input]);
        request.sort_all_objects();
        Self::of(&request)
    }

    /// A job's result as the journal keeps it.
    pub fn stored_with(self, result: &impl Serialize) -> Option<String> {
        serde_json::to_string(&Stored { result, fingerprint: self }).ok()
    }

    pub fn stored_in(result: &str) -> Self {
        serde_json::from_str(result).unwrap_or_default()
    }

    pub fn check(self, earlier: Self) -> Result<()> {
        let why = "toolUseId: this id was used for another request, so this one didn't run. Give each its own.";
        match self.request.zip(earlier.request) {
            Some((given, earlier)) if given != earlier => Err(Error::invalid(why)),
            _ => Ok(()),
        }
    }
}
