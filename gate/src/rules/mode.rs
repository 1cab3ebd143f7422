//! The mode's question, and the operator's word on one tool.

use sluicegate_protocol::{Effect, Mode, ReasonKind};

use super::Concern;
use crate::call::Case;
use crate::config::ToolRule;

pub(crate) fn check(Case { policy, call, tool, .. }: &Case) -> Vec<Concern> {
    let asks = match policy.mode {
        Mode::BypassPermissions => false,
        Mode::Auto => tool.effect == Effect::Pay || tool.effect_is_guessed,
        Mode::AcceptEdits => call.is_change() && !call.is_reversible(),
        _ => call.is_change(),
    };
    let deed = match tool.effect {
        _ if tool.effect_is_guessed => "using a tool that doesn't say what it does",
        Effect::Delete => "deleting",
        Effect::Send => "sending",
        Effect::Pay => "paying",
        Effect::Exec => "running a command",
        _ if call.is_reversible() => "making a change",
        _ if tool.undoes => "a change that only its own tool can take back",
        _ => "a change that can't be undone",
    };
    let text = match policy.rules.tools.get(&tool.name) {
        Some(ToolRule::Ask) => format!("The operator has set {} to ask first.", tool.name),
        None if asks => format!("The {} mode asks before {deed}.", policy.mode),
        _ => return Vec::new(),
    };
    vec![Concern::new(ReasonKind::Mode, text)]
}
