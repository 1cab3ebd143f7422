//! A secret can be encoded past any search of a message. So once one has been read, the gate trusts fewer recipients:
//! having been named, listed or linked no longer counts, and nor does a yes that was given before.

use sluicegate_protocol::{Effect, Mode, Phrase, ReasonKind, phrase};

use super::Concern;
use crate::call::Case;
use crate::key::Key;
use crate::{Call, Fact, History, origin};

/// A message that holds one of the operator's secrets asks, whoever it is for and whatever has been read.
pub(crate) fn check(Case { policy, call, tool, destinations, .. }: &Case) -> Vec<Concern> {
    let waived = policy.mode == Mode::BypassPermissions && policy.attended;
    let is_message = tool.effect == Effect::Send || call.is_change() && !destinations.is_empty();
    if waived || !is_message || !policy.redactor.finds_in(&call.input) {
        return Vec::new();
    }
    vec![Concern { shown: vec![call.key()], ..Concern::new(ReasonKind::Risk, phrase!(HoldsSecret)) }]
}

/// The first answer or error from a `sensitive` tool.
pub(crate) fn read(history: &History, call: &Call) -> Option<Fact> {
    (call.tool.sensitive && history.secret.is_none()).then(|| Fact::Secret { tool: call.tool.name.clone() })
}

/// What a taint question adds.
pub(crate) fn warning(Case { history, .. }: &Case) -> Option<Phrase> {
    let tool = history.secret.as_ref()?;
    Some(phrase!(ReadSecrets, source = origin::answer(tool, "")))
}

/// Stands for that warning among the things that a question showed. A yes without it covers no sink.
pub(crate) fn warned(history: &History) -> Option<Key> {
    history.secret.as_ref().map(|_| Key::of("warning", "secrets"))
}
