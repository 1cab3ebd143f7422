//! A host's workers of every kind, and the jail that each must have.

use std::io;
use std::path::Path;
use std::sync::{Arc, Once};

use sluicegate_protocol::Limits;
use sluicegate_protocol::frame::Layer;
use tokio::sync::OnceCell;

use super::launcher::Launcher;
use super::process::Priority;
use super::program::Program;
use super::python::find_interpreter;
use super::querier::Querier;
use super::source::Source;
use super::spares::{Spares, StartError};
use super::worker::Worker;
use crate::job::Kind;
use crate::settings::Settings;

#[derive(Clone, Copy, Debug)]
pub struct PoolOptions {
    /// Spares to keep for JavaScript, and for Python once a script has used it.
    pub warm: usize,
    pub require_jail: bool,
    /// Whether workers are forked from templates, where the system allows it.
    pub fork: bool,
}

/// Its workers die when it is dropped, and its [`Querier`]s too.
pub struct Pool {
    launcher: Launcher,
    settings: Settings,
    options: PoolOptions,
    javascript: Arc<Spares>,
    python: OnceCell<Arc<Spares>>,
    queries: Source,
    warned: Once,
}

impl Pool {
    /// Must be called inside a Tokio runtime.
    pub fn new(program: Program, settings: Settings, options: PoolOptions) -> io::Result<Self> {
        let launcher = Launcher::new(program)?;
        let source = |kind| Source::new(launcher.clone(), kind, options.fork);
        // The kernel's limit is set at twice what a script's heap may hold, and a query has no heap of that kind.
        let queries = source(Kind::Query(Settings::new(settings.memory_mb.saturating_sub(64) / 2, false)));
        let javascript = Spares::new(source(Kind::JavaScript(settings.clone())), options.warm);
        Ok(Self { launcher, settings, options, javascript, python: OnceCell::new(), queries, warned: Once::new() })
    }

    /// A worker that has seen no script, with the jail that it reports.
    pub async fn take(&self, priority: Priority) -> Result<(Worker, Vec<Layer>), StartError> {
        let (worker, layers) = self.javascript.take(priority).await?;
        match missing(&layers) {
            None => {}
            Some(missing) if self.options.require_jail => return Err(StartError::NoJail(missing)),
            Some(missing) => {
                self.warned.call_once(|| tracing::warn!("scripts run without a part of the jail: {missing}"));
            }
        }
        Ok((worker, layers))
    }

    /// A Python worker that has seen no script. Its jail is its only wall, so it is refused unless that is whole.
    ///
    /// A replay passes the [`Worker::hash_seed`] of the run's first worker.
    pub async fn take_python(
        &self,
        command: &Path,
        hash_seed: Option<u32>,
        priority: Priority,
    ) -> Result<Worker, StartError> {
        let spares = self.python.get_or_try_init(|| self.python_spares(command)).await?;
        let (worker, layers) = match hash_seed {
            Some(_) => spares.start_with(hash_seed, priority).await?,
            None => spares.take(priority).await?,
        };
        match missing(&layers) {
            None => Ok(worker),
            Some(missing) => Err(StartError::NoPython(format!(
                "it never runs without the whole jail, and this machine lacks {missing}"
            ))),
        }
    }

    pub fn querier(&self, limits: &Limits) -> Querier {
        Querier::new(self.queries.clone(), limits, self.options.require_jail)
    }

    /// Ends the idle workers and the templates, and waits until every process that has been killed is gone.
    pub async fn close(&self) {
        for spares in [&self.javascript].into_iter().chain(self.python.get()) {
            spares.close().await;
        }
        self.queries.close().await;
        self.launcher.reaper.is_done().await;
    }

    async fn python_spares(&self, command: &Path) -> Result<Arc<Spares>, StartError> {
        let interpreter = find_interpreter(command).await.map_err(StartError::NoPython)?;
        let kind = Kind::Python(self.settings.clone(), interpreter);
        Ok(Spares::new(Source::new(self.launcher.clone(), kind, self.options.fork), self.options.warm))
    }
}

fn missing(layers: &[Layer]) -> Option<String> {
    let missing = layers.iter().filter_map(|layer| Some(format!("{} ({})", layer.name, layer.missing.as_ref()?)));
    Some(missing.collect::<Vec<_>>().join(", ")).filter(|missing| !missing.is_empty())
}
