//! The mode's question, and the operator's word on one tool.

use sluicegate_protocol::{Effect, Mode, Phrase, ReasonKind, phrase, plain};

use super::Concern;
use crate::call::Case;
use crate::config::ToolRule;

pub(crate) fn check(case: &Case) -> Vec<Concern> {
    let Case { policy, call, tool, .. } = case;
    let asks = match policy.mode {
        Mode::BypassPermissions => false,
        Mode::Auto => tool.effect == Effect::Pay || tool.effect_is_guessed,
        Mode::AcceptEdits => call.is_change() && !call.is_reversible(),
        _ => call.is_change(),
    };
    let why = match policy.rules.tools.get(&tool.name) {
        Some(ToolRule::Ask) => phrase!(AlwaysAsks, title = plain::title(&tool.name)),
        None if asks && tool.effect_is_guessed => phrase!(EffectUndeclared),
        None if asks => deed(case),
        _ => return Vec::new(),
    };
    vec![Concern::new(ReasonKind::Mode, why)]
}

/// What a change does.
pub(super) fn deed(Case { call, tool, .. }: &Case) -> Phrase {
    match tool.effect {
        Effect::Delete => phrase!(Deletes),
        Effect::Send => phrase!(Sends),
        Effect::Pay => phrase!(Pays),
        Effect::Exec => phrase!(RunsCommand),
        _ if call.is_reversible() => phrase!(Changes),
        _ if tool.undoes => phrase!(OnlyAppCanUndo),
        _ => phrase!(CannotBeUndone),
    }
}
