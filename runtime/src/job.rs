//! What the host starts a worker to do. A worker's arguments are [`FLAG`], [`RELEASE`] and its [`Job`] as JSON.

use std::ffi::CStr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::settings::Settings;

pub const FLAG: &str = "--sluicegate-worker";

/// A host and its worker must be of the same release.
pub const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// The exit status by which a worker says that it ran out of memory.
pub const OUT_OF_MEMORY: i32 = 77;

/// The exit status by which a worker says that its script overflowed the parser's stack.
pub const NESTED_TOO_DEEPLY: i32 = 78;

/// What `ps` calls each process, on Linux. A fork's arguments are its template's.
pub const TEMPLATE_NAME: &CStr = c"sluice-template";
pub const WORKER_NAME: &CStr = c"sluice-worker";
pub const QUERY_NAME: &CStr = c"sluice-query";

/// Only Python uses `hash_seed`.
#[derive(Serialize, Deserialize)]
pub enum Job {
    Worker {
        kind: Kind,
        hash_seed: u32,
    },
    /// Forks workers of that kind.
    Template {
        kind: Kind,
        hash_seed: u32,
    },
    Probe(Probe),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Kind {
    JavaScript(Settings),
    Python(Settings, Interpreter),
    Query(Settings),
}

/// The files that one interpreter needs. They are all that its jail lets it read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Interpreter {
    pub executable: PathBuf,
    pub libraries: Vec<PathBuf>,
    /// Its standard library and its time zones.
    pub folders: Vec<PathBuf>,
}

/// The one message that the host sends a query's process.
#[derive(Serialize, Deserialize)]
pub struct QueryMessage {
    pub request: sluicegate_query::Request,
    pub require_jail: bool,
}

/// A test of the jail: native code tries what a script that had taken its worker over might. It never sees a script.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Probe {
    pub settings: Settings,
    /// The layers to apply, by name; all of them if absent.
    pub layers: Option<Vec<String>>,
    /// A file that exists.
    pub file: PathBuf,
    /// The port of a loopback listener.
    pub port: u16,
}

/// One thing that a worker must not be able to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub what: String,
    /// The layer whose job it is to stop this.
    pub layer: String,
    pub succeeded: bool,
}
