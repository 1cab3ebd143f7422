//! Landlock: a ruleset that handles every kind of access and grants none, or next to none.

use std::io;

use landlock::{
    ABI, Access, AccessFs, AccessNet, RestrictSelfAttr, Ruleset, RulesetAttr, RulesetCreated, RulesetError,
    RulesetStatus, Scope,
};

use crate::settings::Settings;

pub fn deny_files(_: &Settings) -> io::Result<()> {
    restrict(handle_everything().map_err(io::Error::other)?)
}

pub fn restrict(ruleset: RulesetCreated) -> io::Result<()> {
    let threads = std::fs::read_dir("/proc/self/task").map_or(1, Iterator::count);
    let status = ruleset.all_threads(true).and_then(RulesetCreated::restrict_self).map_err(io::Error::other)?;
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
pub fn handle_everything() -> Result<RulesetCreated, RulesetError> {
    Ruleset::default()
        .handle_access(AccessFs::from_all(ABI::V8))?
        .handle_access(AccessNet::from_all(ABI::V8))?
        .scope(Scope::from_all(ABI::V8))?
        .create()
}
