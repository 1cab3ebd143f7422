//! Calls that add up to something large. Only permitted calls are counted, so after a no the next one asks again.

use std::num::NonZeroU64;

use sluicegate_protocol::{Effect, Mode, ReasonKind};

use super::{Concern, ordinal};
use crate::Fact;
use crate::call::Case;
use crate::history::Change;
use crate::key::Key;
use crate::profile::Amount;

pub(crate) fn check(case: &Case) -> Vec<Concern> {
    if !case.call.is_change() {
        return Vec::new();
    }
    let found = [
        ("recipients", recipients(case)),
        ("sends", sends(case)),
        (
            if case.items >= case.policy.rules.patterns.deletes_at_once.get() { "batch" } else { "deletes" },
            deletes(case),
        ),
        ("amount", amount(case)),
        ("payments", payments(case)),
        ("repeats", repeats(case)),
    ];
    // Each is named, so that a yes to one isn't taken for a yes to another.
    let concern =
        |name, text| Concern { shown: vec![Key::of("pattern", name)], ..Concern::new(ReasonKind::Pattern, text) };
    found.into_iter().filter_map(|(name, text)| Some(concern(name, text?))).collect()
}

/// The levels at which a pattern refuses.
pub(crate) fn stop(case: &Case) -> Option<String> {
    let limits = &case.policy.rules.patterns;
    if case.recipients >= limits.refuse_recipients.get() {
        return Some(format!(
            "This call has {} recipients, and {} or more are refused. Tell the person; don't split it up.",
            case.recipients, limits.refuse_recipients
        ));
    }
    let nth = case.history.counts.sends.count(case.call.at) + 1;
    (case.tool.effect == Effect::Send && case.call.retry.is_none() && nth >= limits.refuse_sends.get()).then(|| {
        format!(
            "This would be the {} send in 24 hours, which is refused. Tell the person what is unsent.",
            ordinal(nth)
        )
    })
}

/// What a permitted call adds to the counts.
pub(crate) fn counted(Case { call, tool, items, .. }: &Case) -> Option<Fact> {
    call.is_change().then(|| {
        Fact::Changed(Change {
            same: Key::of_input(&tool.name, &call.input),
            sent: (tool.effect == Effect::Send).then_some(call.at),
            paid: (tool.effect == Effect::Pay).then_some(call.at),
            deleted: (tool.effect == Effect::Delete).then_some(*items),
        })
    })
}

fn recipients(case: &Case) -> Option<String> {
    let limits = &case.policy.rules.patterns;
    (case.recipients >= by_mode(case, limits.recipients, limits.bypass_recipients))
        .then(|| format!("This one call goes to {} recipients.", case.recipients))
}

fn sends(case: &Case) -> Option<String> {
    let (limits, counts) = (&case.policy.rules.patterns, &case.history.counts);
    let (done, every, span) = match case.policy.mode {
        Mode::BypassPermissions => (counts.sends.count(case.call.at), limits.bypass_sends, "24 hours"),
        _ => (counts.turn.sends, limits.sends, "this turn"),
    };
    (case.tool.effect == Effect::Send && (done + 1) % every == 0)
        .then(|| format!("This is the {} send in {span}; {done} have gone.", ordinal(done + 1)))
}

fn deletes(case: &Case) -> Option<String> {
    let (limits, items, done) = (&case.policy.rules.patterns, case.items, case.history.counts.turn.deleted);
    let every = by_mode(case, limits.deletes, limits.bypass_deletes);
    // A turn's first batch has a threshold of its own, which the running total would otherwise always undercut.
    let passes_a_mark = (done + items) / every > done / every && (done > 0 || items == 1);
    match items {
        _ if case.tool.effect != Effect::Delete => None,
        _ if items >= limits.deletes_at_once.get() => Some(format!("This one call deletes {items} items.")),
        _ if !passes_a_mark => None,
        1 => Some(format!("This is the {} delete in this turn; {done} are done.", ordinal(done + 1))),
        _ => Some(format!("This call deletes {items} more items, after {done} in this turn.")),
    }
}

fn amount(Case { policy, call, .. }: &Case) -> Option<String> {
    match call.amount() {
        Amount::Sum(sum) if sum >= policy.rules.patterns.amount.get() as f64 => {
            Some(format!("This one call moves {sum}."))
        }
        Amount::Unreadable => Some("The sum of money in this call is missing or can't be read.".to_owned()),
        Amount::Sum(_) | Amount::Undeclared => None,
    }
}

fn payments(Case { policy, history, call, tool, .. }: &Case) -> Option<String> {
    let nth = history.counts.payments.count(call.at) + 1;
    (tool.effect == Effect::Pay && nth % policy.rules.patterns.payments == 0)
        .then(|| format!("This is the {} payment in 24 hours.", ordinal(nth)))
}

fn repeats(case: &Case) -> Option<String> {
    let limits = &case.policy.rules.patterns;
    let nth = case.history.counts.turn.same.get(&Key::of_input(&case.tool.name, &case.call.input)).unwrap_or(&0) + 1;
    nth.is_multiple_of(by_mode(case, limits.repeats, limits.bypass_repeats))
        .then(|| format!("This is the {} time in this turn that exactly this call is made.", ordinal(nth)))
}

fn by_mode(case: &Case, usual: NonZeroU64, bypass: NonZeroU64) -> u64 {
    if case.policy.mode == Mode::BypassPermissions { bypass.get() } else { usual.get() }
}
