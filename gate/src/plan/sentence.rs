//! A plan in one sentence, from its tools' names and its totals.

use sluicegate_protocol::{Effect, PlanTotal, text};

use super::stand_in;
use crate::call::Case;
use crate::destination::Destination;
use crate::profile::Amount;
use crate::{Origin, Profile};

/// A name that starts with one of these, as `send_email` does, reads as a verb and its object.
const VERBS: &str = "add archive assign book cancel charge close copy create delete edit forward invite label mark move \
    notify pay post publish refund remove rename save schedule send set share tag transfer trash update upload write";
const MOST_TOOLS: usize = 4;

pub(super) fn of(totals: &[PlanTotal], cases: &[Case]) -> String {
    let clause = |total: &PlanTotal| {
        let rows: Vec<_> = cases.iter().filter(|case| case.tool.name == total.tool).collect();
        let (tool, first) = (rows[0].tool, rows.iter().flat_map(|case| &case.destinations).next());
        let (mut clause, to) = (deed(total, tool), if tool.effect == Effect::Write { "with" } else { "to" });
        let are_people =
            rows.iter().flat_map(|case| &case.destinations).all(|it| matches!(it, Destination::Address(_)));
        match (total.recipients, first) {
            (0, _) => {}
            (1, Some(only)) if !stand_in::is_in_text(&only.to_string()) => {
                clause += &format!(" {to} {}", rows[0].policy.redactor.redact(&only.to_string()).clip(80))
            }
            (count, _) if are_people => clause += &format!(" {to} {count} people"),
            (count, _) => clause += &format!(" {to} {}", text::count(count, "destination")),
        }
        let unknown = rows.iter().filter(|case| matches!(case.call.amount(), Amount::Unreadable)).count();
        clause += &match (total.amount, unknown) {
            (None, 0) => String::new(),
            (Some(amount), 0) => format!(", {amount} in all"),
            (None, _) => format!(", {}", text::count(unknown, "unknown amount")),
            (Some(amount), _) => format!(", {amount} and {}", text::count(unknown, "unknown amount")),
        };
        clause
    };
    let is_grave = |total: &PlanTotal| {
        let effect = cases.iter().find(|case| case.tool.name == total.tool).map(|case| case.tool.effect);
        !matches!(effect, Some(Effect::Read | Effect::Write))
    };
    let (told, folded): (Vec<_>, Vec<_>) =
        totals.iter().enumerate().partition(|(index, it)| *index < MOST_TOOLS || is_grave(it));
    let mut sentence = told.into_iter().map(|(_, total)| clause(total)).collect::<Vec<_>>().join("; ");
    match folded.into_iter().map(|(_, total)| total.calls).sum::<u32>() {
        0 if totals.is_empty() => return "No changes".into(),
        0 => {}
        more => sentence += &format!("; and {}", text::count(more, "other call")),
    }
    let mut letters = sentence.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// "send 40 emails", "6 refunds", "3 calls of sync".
fn deed(total: &PlanTotal, tool: &Profile) -> String {
    let effect = tool.effect;
    let words = words(total.tool.rsplit('.').next().unwrap_or_default());
    let is_verb = |word: &str| VERBS.split_whitespace().any(|verb| verb == word);
    let things = if effect == Effect::Delete || tool.declares_items() { total.items } else { total.calls.into() };
    match (&words[..], effect) {
        ([only], Effect::Pay) => counted(total.calls.into(), if only == "pay" { "payment" } else { only }),
        ([verb], Effect::Send) if is_verb(verb) => format!("{verb} {}", counted(things, "message")),
        ([verb], Effect::Write) if is_verb(verb) && tool.origin == Origin::Builtin => {
            format!("{verb} {}", counted(total.calls.into(), "file"))
        }
        ([verb], _) if is_verb(verb) => format!("{verb} {}", counted(total.items, "item")),
        ([verb, object], _) if is_verb(verb) && object != "money" => format!("{verb} {}", counted(things, object)),
        _ => format!("{} of {}", text::count(total.calls, "call"), total.tool),
    }
}

fn counted(count: u64, noun: &str) -> String {
    let ends = |endings: &[&str]| endings.iter().any(|ending| noun.ends_with(ending));
    let is_plural = noun.ends_with('s') && !ends(&["ss", "us"]);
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
