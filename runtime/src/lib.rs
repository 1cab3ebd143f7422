//! The sealed worker: one jailed process and one V8 isolate for each run.
//!
//! [`Pool`] and [`Worker`] are the host's side. Everything under `worker`, `source` and `jail` runs in the
//! worker's own process. Nothing here knows of tools or policy.
//!
//! This crate is a part of `sluicegate`, and has no stable interface of its own.
#![expect(unsafe_code, reason = "V8's callbacks and the jail's system calls")]

mod jail;
mod launch;
mod pages;
mod pool;
mod probe;
mod process;
mod python;
mod query;
mod source;
mod spin;
mod worker;

#[cfg(feature = "weakened")]
pub use launch::{Guard, weaken};
pub use launch::{Program, Settings, worker_entry};
pub use pages::shed_pages;
pub use pool::{Pool, StartError};
pub use probe::{Attempt, Probe};
pub use process::{Death, Worker};
pub use query::{Querier, Query};

/// Changes whenever a run's record might replay differently: with the release, V8, or the code in `js/` and `python/`.
pub const RUNTIME_VERSION: &str = env!("RUNTIME_VERSION");
