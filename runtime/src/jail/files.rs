//! Landlock: a ruleset that handles every kind of access and grants none.

use std::io;

use landlock::{
    ABI, Access, AccessFs, AccessNet, RestrictSelfAttr, RestrictionStatus, Ruleset, RulesetAttr, RulesetError,
    RulesetStatus, Scope,
};

use crate::launch::Settings;

pub fn deny_files(_: &Settings) -> io::Result<()> {
    let threads = std::fs::read_dir("/proc/self/task").map_or(1, Iterator::count);
    let status = restrict().map_err(io::Error::other)?;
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
fn restrict() -> Result<RestrictionStatus, RulesetError> {
    Ruleset::default()
        .handle_access(AccessFs::from_all(ABI::V8))?
        .handle_access(AccessNet::from_all(ABI::V8))?
        .scope(Scope::from_all(ABI::V8))?
        .create()?
        .all_threads(true)?
        .restrict_self()
}
