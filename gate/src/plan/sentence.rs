//! A plan in one sentence, from its tools' names and its totals.

use sluicegate_protocol::{Effect, text};

use super::stand_in;
use super::totals::Batch;
use crate::call::Case;
use crate::destination::Destination;
use crate::profile::Amount;
use crate::{Origin, money};

/// A name that starts with one of these, as `send_email` does, reads as a verb and its object.
const VERBS: &str = "add archive assign book cancel charge close copy create delete edit forward invite label mark move \
    notify pay post publish refund remove rename save schedule send set share tag transfer trash update upload write";
const MOST_TOOLS: usize = 4;

pub(super) fn of(batches: &[Batch]) -> String {
    let is_grave = |batch: &Batch| !matches!(batch.rows[0].tool.effect, Effect::Read | Effect::Write);
    let (told, folded): (Vec<_>, Vec<_>) =
        batches.iter().enumerate().partition(|(index, batch)| *index < MOST_TOOLS || is_grave(batch));
    let clauses: Vec<_> = told.into_iter().map(|(_, it)| [deed(it), recipients(it), sum(it)].concat()).collect();
    let mut sentence = clauses.join("; ");
    match folded.into_iter().map(|(_, batch)| batch.total.calls).sum::<u32>() {
        0 if batches.is_empty() => return "No changes".into(),
        0 => {}
        more => sentence += &format!("; and {}", text::count(more, "other call")),
    }
    let mut letters = sentence.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// " to 40 people".
fn recipients(batch: &Batch) -> String {
    let first = batch.rows[0];
    let to = if first.tool.effect == Effect::Write { "with" } else { "to" };
    let destinations = batch.destinations();
    let is_unknown = |case: &&Case| {
        case.destinations.is_empty() || case.destinations.iter().any(|it| stand_in::is_in_text(&it.to_string()))
    };
    let known = match (batch.total.recipients, &destinations[..]) {
        (0, _) => return String::new(),
        (1, [only]) => first.policy.redactor.redact(&only.to_string()).clip(80),
        (count, all) if all.iter().all(|it| matches!(it, Destination::Address(_))) => format!("{count} people"),
        (count, _) => text::count(count, "destination"),
    };
    match batch.rows.iter().any(is_unknown) {
        true => format!(", some {to} {known}"),
        false => format!(" {to} {known}"),
    }
}

/// ", 294.00 USD in all".
fn sum(Batch { total, rows }: &Batch) -> String {
    let is_unknown = |case: &&&Case| match case.call.amount() {
        Amount::Unreadable => true,
        Amount::Undeclared => total.amount.is_some(),
        Amount::Sum(_) => false,
    };
    let known = total.amount.map(|amount| money::written(amount, total.currency.as_deref()));
    match (known, rows.iter().filter(is_unknown).count()) {
        (None, 0) => String::new(),
        (Some(amount), 0) => format!(", {amount} in all"),
        (None, unknown) => format!(", {}", text::count(unknown, "unknown amount")),
        (Some(amount), unknown) => format!(", {amount} and {}", text::count(unknown, "unknown amount")),
    }
}

/// "send 40 emails", "6 refunds", "3 calls of sync".
fn deed(Batch { total, rows }: &Batch) -> String {
    let tool = rows[0].tool;
    let effect = tool.effect;
    let words = words(total.tool.rsplit('.').next().unwrap_or_default());
    let is_verb = |word: &str| VERBS.split_whitespace().any(|verb| verb == word);
    let things = if effect == Effect::Delete || tool.declares_items() { total.items } else { total.calls.into() };
    // One call of `delete_emails` may be a query that finds any number of them.
    let is_listed = |case: &&Case| match tool.declares_items() {
        true => case.items > 1 || !stand_in::is_in(&case.call.input),
        false => effect == Effect::Delete && case.items > 1,
    };
    let is_countable = |object: &str| object != "money" && (!is_plural(object) || rows.iter().all(is_listed));
    match (&words[..], effect) {
        ([only], Effect::Pay) => counted(total.calls.into(), if only == "pay" { "payment" } else { only }),
        ([verb], Effect::Send) if is_verb(verb) => format!("{verb} {}", counted(things, "message")),
        ([verb], Effect::Write) if is_verb(verb) && tool.origin == Origin::Builtin => {
            format!("{verb} {}", counted(total.calls.into(), "file"))
        }
        ([verb], _) if is_verb(verb) => format!("{verb} {}", counted(total.items, "item")),
        ([verb, object], _) if is_verb(verb) && is_countable(object) => format!("{verb} {}", counted(things, object)),
        _ => format!("{} of {}", text::count(total.calls, "call"), total.tool),
    }
}

fn is_plural(noun: &str) -> bool {
    noun.ends_with('s') && noun != "sms" && !noun.ends_with("ss") && !noun.ends_with("us")
}

fn counted(count: u64, noun: &str) -> String {
    let ends = |endings: &[&str]| endings.iter().any(|ending| noun.ends_with(ending));
    let is_plural = is_plural(noun);
    match noun.strip_suffix('y') {
        _ if count == 1 && is_plural => format!("1 of the {noun}"),
        _ if count == 1 || is_plural || noun == "sms" => format!("{count} {noun}"),
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{count} {stem}ies"),
        _ if ends(&["s", "x", "ch", "sh"]) => format!("{count} {noun}es"),
        _ => format!("{count} {noun}s"),
    }
}

fn words(name: &str) -> Vec<String> {
    crate::profile::spaced(name)
        .split(|it: char| !it.is_alphanumeric())
        .filter(|it| !it.is_empty())
        .map(str::to_owned)
        .collect()
}
