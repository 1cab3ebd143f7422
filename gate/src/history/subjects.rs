//! The subjects that the rest of a turn has to ask about, so that a second script can't quietly do what a first
//! wasn't allowed to, or do again what it did.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::Call;
use crate::key::Key;
use crate::plan::subject::{Subject, Traits};

/// What became of an earlier change with some subject, the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Earlier {
    /// A run made it, and then failed or was stopped.
    Made,
    LeftOut,
    /// It waits for a yes in a run of its own.
    Deferred,
    /// Its plan got a no, or was stopped before it.
    Refused,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Subjects(HashMap<Key, Vec<(Subject, Earlier)>>);

impl Subjects {
    pub fn add(&mut self, subject: &Subject, earlier: Earlier) {
        let Some(first) = subject.first() else { return };
        self.0.entry(first).or_default().push((subject.clone(), earlier));
    }

    pub fn find(&self, call: &Call) -> Option<Earlier> {
        if self.0.is_empty() {
            return None;
        }
        let traits = Traits::of(call);
        let filed = traits.keys().filter_map(|key| self.0.get(key)).flatten();
        filed.filter(|(subject, _)| traits.include(subject)).map(|(_, earlier)| *earlier).min()
    }

    pub fn forget_refused(&mut self) {
        self.0.values_mut().for_each(|filed| filed.retain(|(_, earlier)| *earlier != Earlier::Refused));
        self.0.retain(|_, filed| !filed.is_empty());
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
