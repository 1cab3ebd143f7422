//! The sealed worker: one jailed process and one V8 isolate for each run.
//!
//! `host` runs in the host's process and `worker` in a worker's. Neither imports the other: what they share is in the
//! modules beside them. Nothing here knows of tools or policy.
//!
//! This crate is a part of `sluicegate`, and has no stable interface of its own.
#![expect(unsafe_code, reason = "V8's callbacks and the jail's system calls")]

mod host;
mod job;
mod settings;
mod spin;
mod system;
mod time_zones;
mod worker;

pub use host::{Death, Pool, PoolOptions, Priority, Program, Querier, StartError, Worker};
pub use job::{Attempt, Probe, TEMPLATE_NAME};
pub use settings::Settings;
#[cfg(feature = "weakened")]
pub use settings::{Guard, weaken};
pub use sluicegate_query::Query;
pub use system::shed_pages;
pub use time_zones::time_zone_data;

/// If this process was started as a worker, serves one run, or forks workers that do, and exits. Otherwise returns at once.
///
/// Make it the first line of `main`, so that the host can start this same program as its workers.
pub fn worker_entry() {
    let mut args = std::env::args_os().skip(1);
    if args.next().is_none_or(|first| first != job::FLAG) {
        return Program::allow_current();
    }
    let same_release = args.next().is_some_and(|release| release == job::RELEASE);
    match args.next().and_then(|job| serde_json::from_str(job.to_str()?).ok()).filter(|_| same_release) {
        Some(job) => worker::serve(job),
        None => std::process::exit(2),
    }
}
