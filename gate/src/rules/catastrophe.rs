//! The circuit breaker's catastrophe half: a command that would wipe the workspace, a home, the root or a disk.

use sluicegate_protocol::ReasonKind;

use super::Concern;
use crate::call::Case;

pub(crate) fn check(Case { call, tool, .. }: &Case) -> Vec<Concern> {
    let unchecked = |_| Concern::new(ReasonKind::Catastrophe, "This command couldn't be checked.".to_owned());
    tool.commands(&call.input).iter().map(unchecked).collect()
}
