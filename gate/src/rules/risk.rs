//! A grave command asks even in a conversation that has read nothing untrusted.

use sluicegate_protocol::{Mode, ReasonKind, phrase};

use super::taint::command_key;
use super::{Concern, catastrophe};
use crate::call::Case;

pub(crate) fn check(Case { policy, call, tool, .. }: &Case) -> Vec<Concern> {
    if !policy.risk || policy.mode == Mode::BypassPermissions {
        return Vec::new();
    }
    let risks = catastrophe::checked(policy, call).risks;
    if risks.is_empty() {
        return Vec::new();
    }
    let shown = tool.commands(&call.input).iter().flatten().map(|command| command_key(command)).collect();
    vec![Concern { shown, ..Concern::new(ReasonKind::Risk, phrase!(GraveCommand, risks = risks)) }]
}
