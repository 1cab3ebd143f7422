//! Calls that add up to something large. Only permitted calls are counted, so after a no the next one asks again.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use sluicegate_protocol::{Effect, Mode, Phrase, ReasonKind, Wording, phrase, plain};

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
    let sum = if let Amount::Sum(sum) = case.call.amount() { sum as u64 } else { 0 };
    // Each has a name and, if it is about one call's size, that size.
    let found = [
        ("recipients", case.recipients, recipients(case)),
        ("sends", 0, sends(case)),
        ("audience", 0, audience(case)),
        ("batch", case.items, batch(case)),
        ("deletes", 0, deletes(case)),
        ("writes", 0, writes(case)),
        ("amount", sum, amount(case)),
        ("unreadable amount", 0, unreadable_amount(case)),
        ("payments", 0, payments(case)),
        ("repeats", 0, repeats(case)),
    ];
    let concern = |name, size, why| Concern { shown: shown(name, size), ..Concern::new(ReasonKind::Pattern, why) };
    found.into_iter().filter_map(|(name, size, why)| Some(concern(name, size, why?))).collect()
}

/// A pattern's name, and each power of two that the call's size reaches. So a yes covers no other pattern, and no call
/// that is twice as large.
fn shown(name: &str, size: u64) -> Vec<Key> {
    let powers = size.checked_ilog2().into_iter().flat_map(|highest| 0..=highest);
    let sizes = powers.map(|power| Key::of("pattern", &format!("{name} {power}")));
    std::iter::once(Key::of("pattern", name)).chain(sizes).collect()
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
pub(crate) fn counted(case: &Case) -> Option<Fact> {
    let Case { call, tool, items, .. } = case;
    call.is_change().then(|| {
        let (reached, people) = newly_reached(case);
        Fact::Changed(Change {
            same: Key::of_input(&tool.name, &call.input),
            sent: (tool.effect == Effect::Send).then_some(call.at),
            paid: (tool.effect == Effect::Pay).then_some(call.at),
            deleted: (tool.effect == Effect::Delete).then_some(*items),
            written: Some(lasting_writes(case)).filter(|items| *items > 0),
            people: Some(people).filter(|people| *people > 0),
            reached,
        })
    })
}

fn recipients(case: &Case) -> Option<Phrase> {
    let limits = &case.policy.rules.patterns;
    (case.recipients >= by_mode(case, limits.recipients, limits.bypass_recipients))
        .then(|| phrase!(ManyRecipients, n = case.recipients))
}

fn sends(case: &Case) -> Option<Phrase> {
    let (limits, counts) = (&case.policy.rules.patterns, &case.history.counts);
    let (done, every, wording) = match case.policy.mode {
        Mode::BypassPermissions => (counts.sends.count(case.call.at), limits.bypass_sends, Wording::NthSendToday),
        _ => (counts.turn.sends, limits.sends, Wording::NthSend),
    };
    (case.tool.effect == Effect::Send && (done + 1) % every == 0).then(|| nth(wording, done + 1))
}

/// Many recipients over many calls.
fn audience(case: &Case) -> Option<Phrase> {
    let limits = &case.policy.rules.patterns;
    let before = case.history.counts.turn.people;
    let after = before + newly_reached(case).1;
    let passes = passes_a_mark(before, after, by_mode(case, limits.people, limits.bypass_people));
    (passes && recipients(case).is_none()).then(|| phrase!(RecipientsSoFar, n = after))
}

/// The call's destinations that are new in this turn, and how many recipients they stand for.
fn newly_reached(case: &Case) -> (Vec<Key>, u64) {
    let is_send = case.tool.effect == Effect::Send;
    // Messages to one person each are the `sends` pattern's.
    if is_send && case.units <= 1 {
        return (Vec::new(), 0);
    }
    if is_send && case.destinations.is_empty() {
        return (Vec::new(), case.items);
    }
    let mut new = BTreeMap::new();
    for destination in &case.destinations {
        let key = destination.grant_key().unwrap_or_else(|| Key::of("unreadable", &destination.to_string()));
        if !case.history.counts.turn.reached.contains(&key) {
            new.insert(key, destination.recipients());
        }
    }
    (new.keys().copied().collect(), new.values().sum())
}

/// One call that acts on many things for good.
fn batch(case: &Case) -> Option<Phrase> {
    let limits = &case.policy.rules.patterns;
    let items = case.items;
    if case.tool.effect == Effect::Delete {
        return (items >= limits.deletes_at_once.get()).then(|| phrase!(DeletesMany, n = items));
    }
    let is_large = lasting_writes(case) >= by_mode(case, limits.writes, limits.bypass_writes);
    (is_large && recipients(case).is_none()).then(|| phrase!(ChangesMany, n = items))
}

fn deletes(case: &Case) -> Option<Phrase> {
    let limits = &case.policy.rules.patterns;
    let items = case.items;
    let done = case.history.counts.turn.deleted;
    let every = by_mode(case, limits.deletes, limits.bypass_deletes);
    // A turn's first batch has a threshold of its own, which the running total would otherwise always undercut.
    let passes = passes_a_mark(done, done + items, every) && (done > 0 || items == 1);
    match items {
        _ if case.tool.effect != Effect::Delete || !passes || batch(case).is_some() => None,
        1 => Some(nth(Wording::NthDelete, done + 1)),
        _ => Some(phrase!(DeletesSoFar, n = done + items)),
    }
}

fn writes(case: &Case) -> Option<Phrase> {
    let limits = &case.policy.rules.patterns;
    let before = case.history.counts.turn.written;
    let after = before + lasting_writes(case);
    let passes = passes_a_mark(before, after, by_mode(case, limits.writes, limits.bypass_writes));
    (passes && batch(case).or_else(|| recipients(case)).is_none()).then(|| phrase!(ChangesSoFar, n = after))
}

/// How many items the call changes, if it is an irreversible write.
fn lasting_writes(case: &Case) -> u64 {
    if case.tool.effect == Effect::Write && !case.call.is_reversible() { case.items } else { 0 }
}

fn passes_a_mark(before: u64, after: u64, every: u64) -> bool {
    after / every > before / every
}

fn amount(Case { policy, call, .. }: &Case) -> Option<Phrase> {
    let Amount::Sum(sum) = call.amount() else { return None };
    (sum >= policy.rules.patterns.amount.get() as f64)
        .then(|| phrase!(LargeSum, amount = plain::money(sum, call.currency().as_deref())))
}

fn unreadable_amount(Case { call, .. }: &Case) -> Option<Phrase> {
    matches!(call.amount(), Amount::Unreadable).then(|| phrase!(SumUnreadable))
}

fn payments(Case { policy, history, call, tool, .. }: &Case) -> Option<Phrase> {
    let count = history.counts.payments.count(call.at) + 1;
    (tool.effect == Effect::Pay && count % policy.rules.patterns.payments == 0).then(|| nth(Wording::NthPayment, count))
}

fn repeats(case: &Case) -> Option<Phrase> {
    let limits = &case.policy.rules.patterns;
    let count = case.history.counts.turn.same.get(&Key::of_input(&case.tool.name, &case.call.input)).unwrap_or(&0) + 1;
    count.is_multiple_of(by_mode(case, limits.repeats, limits.bypass_repeats)).then(|| nth(Wording::NthRepeat, count))
}

fn nth(wording: Wording, number: u64) -> Phrase {
    wording.with([("nth", ordinal(number).into()), ("n", number.into())])
}

fn by_mode(case: &Case, usual: NonZeroU64, bypass: NonZeroU64) -> u64 {
    if case.policy.mode == Mode::BypassPermissions { bypass.get() } else { usual.get() }
}
