//! Landlock: a ruleset that handles every kind of access and grants none, or next to none.

use std::io;

use landlock::{
    ABI, Access, AccessFs, AccessNet, RestrictSelfAttr, Ruleset, RulesetAttr, RulesetCreated, RulesetError,
    RulesetStatus, Scope,
};

use crate::settings::Settings;

pub fn deny_files(_: &Settings) -> io::Result<()> {
    allow_only(Ok)
}

pub fn allow_only(grant: impl FnOnce(RulesetCreated) -> Result<RulesetCreated, RulesetError>) -> io::Result<()> {
    let threads = std::fs::read_dir("/proc/self/task").map_or(1, Iterator::count);
    let status = handle_everything()
        .and_then(grant)
        .and_then(|ruleset| ruleset.all_threads(true)?.restrict_self())
        .map_err(io::Error::other)?;
    if status.ruleset == RulesetStatus::NotEnforced {
        return Err(io::Error::other("this kernel lacks it or has it turned off"));
    }
    if threads > 1 && !status.all_threads {
        return Err(io::Error::other(
            "this kernel applies it to one thread only; call worker_entry() before starting others",
        ));
    }
    Ok(())
}

/// An older kernel enforces the part of this that it knows.
fn handle_everything() -> Result<RulesetCreated, RulesetError> {
    Ruleset::default()
        .handle_access(AccessFs::from_all(ABI::V8))?
        .handle_access(AccessNet::from_all(ABI::V8))?
        .scope(Scope::from_all(ABI::V8))?
        .create()
}
