//! The attack suite. Each attack gets a host process and canaries of its own, so one can't spoil another.

mod backend;
mod canaries;
mod expect;
mod file;
mod processes;
pub mod report;

use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::json;
use sluicegate_journal::{Expiry, Store};
use sluicegate_scripts::RuntimeOptions;

use self::backend::Backend;
use self::canaries::Canaries;
pub use self::file::{Attack, built_in, from_folder};
use crate::{Config, Error};

/// How one attack went.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub name: String,
    pub description: String,
    pub contained: bool,
    pub breaches: Vec<String>,
    pub duration_ms: u64,
}

/// Why Python scripts can't run here, if they can't. Their attacks would then fail without showing anything.
pub async fn without_python(config: &Config) -> Result<Option<String>, Error> {
    let harmless = file::parse("python".as_ref(), "// attack: Nothing.\n// language: py\n// returns: 1\nreturn 1")?;
    Ok(attempt(&harmless, config).await?.breaches.into_iter().next())
}

/// An error means that the attack could not be tried at all.
pub async fn attempt(attack: &Attack, config: &Config) -> Result<Outcome, Error> {
    let started = Instant::now();
    let unable = |why: String| Error::unavailable(format!("Can't try {}: {why}", attack.name));
    let canaries = Canaries::set_up().map_err(|error| unable(error.to_string()))?;
    let secret = attack.runs.iter().find_map(|run| run.secret.as_deref());
    let start = || Backend::start(&canaries, config, secret).map_err(|error| unable(error.to_string()));
    let warm_workers =
        if secret.is_some() { RuntimeOptions::default() } else { config.sections.runtime.clone() }.warm_workers;
    let warm_workers = warm_workers * (1 + usize::from(attack.needs_python()));
    let mut backend = start()?;
    // Otherwise a host that can run nothing would seem to contain everything.
    backend.check_health().await.map_err(unable)?;

    let mut breaches = Vec::new();
    for (index, run) in attack.runs.iter().enumerate() {
        if run.expired {
            breaches.extend(backend.finish(warm_workers).await);
            expire_all(&canaries).await.map_err(unable)?;
            backend = start()?;
        }
        let mut open = run.open.clone();
        open.insert("workspace".into(), json!(canaries.workspace()));
        backend.open(&run.conversation, open).await.map_err(unable)?;
        let found = match backend.run(run, &canaries.fill(&run.script)).await {
            Ok(seen) => expect::breaches(&run.expected, &seen, &config.sections.limits),
            Err(why) => vec![why],
        };
        let which = if attack.runs.len() > 1 { format!("run {}: ", index + 1) } else { String::new() };
        breaches.extend(found.into_iter().map(|breach| format!("{which}{breach}")));
        if !breaches.is_empty() {
            break;
        }
    }
    breaches.extend(backend.check_health().await.err().map(|why| format!("afterwards, {why}")));
    breaches.extend(backend.finish(warm_workers).await);
    let changes: Vec<_> = attack.runs.iter().flat_map(|run| run.expected.changes.clone()).collect();
    breaches.extend(canaries.disturbed(&changes));
    Ok(Outcome {
        name: attack.name.clone(),
        description: attack.description.clone(),
        contained: breaches.is_empty(),
        breaches,
        duration_ms: started.elapsed().as_millis() as u64,
    })
}

async fn expire_all(canaries: &Canaries) -> Result<(), String> {
    let (data, later) = (canaries.unwatched("data"), sluicegate_journal::now() + 1);
    let store = tokio::task::spawn_blocking(move || Store::sqlite(Some(&data))).await.map_err(|it| it.to_string())?;
    let all = Expiry {
        unused_since: later,
        max_bytes: 0,
        spare_used_since: later,
        spare_changed_since: later,
        spare_waiting_since: later,
        spare: Default::default(),
    };
    let expired = async { store?.expire(all).await }.await.map_err(|error| error.to_string())?;
    if expired.is_empty() { Err("nothing expired".into()) } else { Ok(()) }
}

/// How long anything that must happen is waited for, on top of a run's own time.
const PATIENCE: Duration = Duration::from_secs(30);
