//! The rows that no yes to a plan can cover, because too much of them is unknown.

use serde_json::Value;
use sluicegate_protocol::{Effect, Phrase, ReasonKind, Wording, phrase};

use super::gap::Gap;
use super::stand_in;
use crate::call::Case;
use crate::profile::Amount;
use crate::rules::Concern;

pub(super) const MOST_GAPS: usize = 5;

/// What is known of where a row's unknown parts come from.
pub(super) struct Origins<'a> {
    /// Whether a row's answer is trusted, as far as its tool says. Nothing for a row that isn't in any plan.
    pub is_trusted: &'a dyn Fn(u32) -> Option<bool>,
    pub uses_strangers_answer: bool,
    pub has_read_secrets: bool,
}

pub(super) fn why(case: &Case, template: Option<&Value>, concerns: &[Concern], origins: &Origins) -> Option<Phrase> {
    if concerns.iter().any(|concern| concern.reason.kind == ReasonKind::Catastrophe) {
        return Some(phrase!(AskedAlone));
    }
    let Case { call, tool, destinations, .. } = case;
    let input = template?;
    let gaps = stand_in::gaps(input);
    let is_new_and_trusted = |text: &str| stand_in::whole(text).and_then(|(row, _)| (origins.is_trusted)(row));
    let is_unknown = |text: String| stand_in::is_in_text(&text) && is_new_and_trusted(&text) != Some(true);
    // Its backend can't say what it will do until its input is known.
    let is_uninspected = tool.inspects && call.inspected.is_none();
    // A log with a time on each line goes nowhere, can be undone, and would never have asked by itself.
    let is_plain = call.is_reversible()
        && destinations.is_empty()
        && concerns.iter().all(|concern| concern.reason.kind == ReasonKind::Plan);
    let mut sums = tool.amount_values(input).into_iter().chain(tool.unit.currency_values(input));

    let why = if destinations.iter().map(ToString::to_string).any(is_unknown)
        || is_uninspected && tool.effect == Effect::Send && destinations.is_empty()
    {
        Wording::DestinationUnknown
    } else if sums.any(stand_in::is_in)
        || is_uninspected && tool.effect == Effect::Pay && matches!(call.amount(), Amount::Undeclared)
    {
        Wording::AmountUnknown
    } else if tool.commands(input).iter().flatten().any(|command| stand_in::is_in_text(command)) {
        Wording::CommandUnknown
    } else if tool.paths(input).iter().any(|path| stand_in::is_in_text(path)) {
        Wording::PathUnknown
    } else if tool.effect == Effect::Delete && gaps.iter().any(|gap| !matches!(gap, Gap::Time(_))) {
        Wording::DeletionUnknown
    } else if matches!(tool.effect, Effect::Pay | Effect::Delete) && origins.uses_strangers_answer {
        Wording::UsesStrangersAnswer
    } else if stand_in::places(input).iter().any(|(row, _)| (origins.is_trusted)(*row).is_none()) {
        Wording::UsesUnknownAnswer
    } else if gaps.iter().filter(|gap| !(is_plain && matches!(gap, Gap::Time(_)))).count() > MOST_GAPS {
        Wording::TooMuchUnknown
    } else if !gaps.is_empty() && origins.has_read_secrets {
        Wording::UnknownCouldBeSecret
    } else {
        return None;
    };
    Some(why.with([]))
}
