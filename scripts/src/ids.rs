//! New ids. Nothing reads meaning out of their spelling.

use sluicegate_protocol::{CallId, RunId};

/// An id that can't be guessed, short enough to type.
pub fn new_id<T: From<String>>(prefix: &str) -> T {
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    format!("{prefix}_{:08x}{:012x}", high >> 32, low & 0xffff_ffff_ffff).into()
}

/// The same step of a run always has the same id, so that a tool can tell a repeat by it.
pub fn call_id(run: &RunId, step: u32) -> CallId {
    format!("call_{}_{step}", run.as_str().trim_start_matches("run_")).into()
}

pub fn check_roles(roles: &[String]) -> crate::error::Result<()> {
    if roles.len() > 100 {
        return Err(crate::Error::invalid("roles: give at most 100."));
    }
    roles.iter().try_for_each(|role| check_name("role", Some(role)))
}

/// For an id or a name that a backend chooses.
pub fn check_name(field: &str, name: Option<&str>) -> crate::error::Result<()> {
    match name.is_some_and(|name| name.is_empty() || name.len() > 200 || name.contains(char::is_control)) {
        true => Err(crate::Error::invalid(format!("A {field} has 1 to 200 bytes, and no control characters."))),
        false => Ok(()),
    }
}
