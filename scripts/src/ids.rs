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
