//! The values that a backend gave for its conversation's servers. They are only ever in this process's memory.
//!
//! So they count as a part of the backend, as its tools do: a job waits for them, and a request goes to their host.

use std::sync::{Arc, Weak};

use sluicegate_protocol::Servers;

use crate::tool::Tool;

#[derive(Clone)]
pub struct ServerValues {
    pub servers: Servers,
    /// What has to be redacted on their account.
    pub secrets: Vec<String>,
    /// The connections that gave them. A POST and the Rust library have none.
    givers: Vec<Weak<dyn Tool>>,
}

impl ServerValues {
    pub fn new(servers: Servers, secrets: Vec<String>, giver: Option<&Arc<dyn Tool>>) -> Self {
        Self { servers, secrets, givers: giver.map(Arc::downgrade).into_iter().collect() }
    }

    /// These in the place of `earlier`, whose givers still count on the conversation having values.
    pub fn replacing(mut self, earlier: Option<&Self>) -> Self {
        for giver in earlier.iter().flat_map(|earlier| &earlier.givers) {
            if giver.strong_count() > 0 && !self.givers.iter().any(|known| known.ptr_eq(giver)) {
                self.givers.push(giver.clone());
            }
        }
        self
    }

    /// A caller has released the conversation. Says whether another connection that gave values is still there.
    pub fn outlast_release(&mut self, is_own: impl Fn(&Arc<dyn Tool>) -> bool) -> bool {
        self.givers.retain(|giver| giver.upgrade().is_some_and(|giver| !giver.is_gone() && !is_own(&giver)));
        !self.givers.is_empty()
    }

    /// Whether any server was given a variable, and not just named.
    pub fn has_any(&self) -> bool {
        self.servers.values().any(|variables| !variables.0.is_empty())
    }
}
