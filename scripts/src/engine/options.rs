//! What an engine is started with.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use sluicegate_gate::Rules;
use sluicegate_protocol::Limits;
use sluicegate_runtime::Program;

use super::journal_options::JournalOptions;
use crate::conversation::ProfileSettings;
use crate::run::Repairer;
use crate::tool::{Catalogue, Tool};

pub struct Options {
    pub program: Program,
    /// Without one or a URL, the journal is kept in memory.
    pub data_dir: Option<PathBuf>,
    pub limits: Limits,
    pub rules: Rules,
    pub profiles: BTreeMap<String, ProfileSettings>,
    pub runtime: RuntimeOptions,
    pub journal: JournalOptions,
    pub secrets: Vec<String>,
    /// Configuration files, which no tool may touch. The data directory is added to them.
    pub own_files: Vec<PathBuf>,
    pub catalogue: Arc<dyn Catalogue>,
    /// For runs that bring none of their own.
    pub repairer: Option<Repairer>,
    /// Answers `infer` where the backend doesn't.
    pub model: Option<Arc<dyn Tool>>,
    pub webhooks: Vec<super::webhooks::Receiver>,
}

/// How workers are run.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RuntimeOptions {
    /// With `false`, V8 runs without executable memory: slower, and harder to exploit.
    pub jit: bool,
    /// Refuse to run scripts when a layer of the jail is unavailable.
    pub require_jail: bool,
    /// Fork each worker from a warm template. With `false`, each is a new program with its own address layout: slower.
    pub fork: bool,
    /// Workers kept started ahead of their scripts.
    #[schemars(range(max = 256))]
    pub warm_workers: usize,
    /// The CPython, 3.9 or later, that runs Python scripts: a path, or a name to find on `PATH`.
    pub python: PathBuf,
}

impl Default for RuntimeOptions {
    fn default() -> Self {
        Self { jit: true, require_jail: false, fork: true, warm_workers: 2, python: "python3".into() }
    }
}
