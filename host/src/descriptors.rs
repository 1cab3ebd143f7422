//! The process's limit on open files, which sockets, workers and workspaces all count against.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Children inherit the limit, and some programs close every descriptor up to it when they start. That takes minutes
/// at the billion that a container may allow. macOS may refuse more than its `OPEN_MAX`, which would leave its 256.
const ENOUGH: u64 = if cfg!(target_os = "macos") { 10_240 } else { 65_536 };

/// Raises the soft limit toward the hard one, and gives the limit that then holds.
pub(crate) fn raise_limit() -> u64 {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.unwrap_or(u64::MAX);
    let wanted = maximum.unwrap_or(u64::MAX).min(ENOUGH).max(current);
    setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).map_or(current, |()| wanted)
}
