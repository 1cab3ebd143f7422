//! What the operator and the backend have settled for one conversation.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{Capability, Hold, Mode};

use crate::{Rules, places};

/// The settings that a call is judged by.
#[derive(Clone, Debug)]
pub struct Policy {
    pub rules: Arc<Rules>,
    pub mode: Mode,
    /// Whether a person can answer questions.
    pub attended: bool,
    /// Whether a row that would ask is deferred.
    pub defers: bool,
    pub user_id: Option<String>,
    pub tenant: Option<String>,
    /// Whether a risky command asks.
    pub risk: bool,
    pub capabilities: Vec<Capability>,
    pub hold: Option<Hold>,
    /// The conversation's own, on top of the operator's.
    pub trusted_destinations: Vec<String>,
    /// Canonical.
    pub workspace: Option<PathBuf>,
    pub home: Option<PathBuf>,
    /// The host's configuration files and data folder, canonical.
    pub own_files: Vec<PathBuf>,
    /// Knows the operator's secrets, which no question shows and no message takes out unasked.
    pub redactor: Arc<Redactor>,
}

impl Policy {
    /// Why this absolute path may not be read, or changed, as a clause: "it holds credentials".
    pub fn protection(&self, path: &Path, changing: bool) -> Option<String> {
        places::protection(self, path, changing).map(str::to_owned)
    }

    /// Whether this absolute path lies in a folder that the operator marked untrusted.
    pub fn is_untrusted(&self, path: &Path) -> bool {
        let Some(workspace) = &self.workspace else { return false };
        self.rules.untrusted_folders.iter().any(|it| places::fold(path).starts_with(places::fold(&workspace.join(it))))
    }
}
