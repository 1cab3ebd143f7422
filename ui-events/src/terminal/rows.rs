//! One row of a plan in words: in brief for its group's line, or whole.

use std::collections::BTreeMap;

use serde_json::Value;
use sluicegate_protocol::{Phrase, PlanDestination, PlanRow, Reason, ReasonKind, Wording, plain};

use super::input::{self, Field, WHOLE};
use super::layout::wrap;

pub(super) type Schemas = BTreeMap<String, Value>;

/// One row with nothing left out.
pub(super) fn opened(row: &PlanRow, schemas: &Schemas, width: usize) -> Vec<String> {
    let mut lines = wrap("  ", "    ", &format!("Row {}: {}", row.row, row.summary).replace('\n', " "), width);
    let notes = row.unusual.iter().chain(&row.asks_again).cloned().chain(row.reasons.iter().map(reason));
    lines.extend(notes.flat_map(|note| wrap("    ! ", "      ", &note, width)));
    let mut fields = input::fields(&row.input, schemas.get(&row.tool));
    for field in &mut fields {
        field.text = plain::unknowns(&field.text);
    }
    lines.extend(input::lines("    ", &fields, WHOLE, width));
    lines.extend(money(row).iter().flat_map(|money| wrap("    Amount: ", "      ", money, width)));
    lines.extend(row.destinations.iter().flat_map(|it| wrap("    Goes to: ", "      ", &destination(it), width)));
    lines.extend(row.diff.iter().flat_map(|diff| input::diff("    ", diff, width)));
    lines
}

/// The fields for a row's line, which gives its amount as money instead.
pub(super) fn brief_fields<'a>(row: &'a PlanRow, group: &[&PlanRow], schemas: &Schemas) -> Vec<Field<'a>> {
    let mut fields = input::fields(&row.input, schemas.get(&row.tool));
    let is_amount = |field: &Field| row.amount.is_some() && field.value.as_f64() == row.amount;
    if fields.iter().filter(|field| is_amount(field)).count() == 1 {
        fields.retain(|field| !is_amount(field));
    }
    // Named by its title, a row of the same group reads the same in every group.
    let is_only = |used: &&&PlanRow| group.iter().filter(|other| other.tool == used.tool).count() == 1;
    for field in fields.iter_mut().filter(|field| field.text.contains('⟦')) {
        field.text = plain::unknowns(&field.text);
        for used in group.iter().filter(|it| row.uses.contains(&it.row)).filter(is_only) {
            field.text =
                field.text.replace(&format!(" row {}⟩", used.row), &format!(" “{}”⟩", plain::title(&used.tool)));
        }
    }
    fields
}

/// A row's summary, if it has a word that its title, amount, input and destinations don't. Then it is its tool's own.
pub(super) fn own_words(row: &PlanRow) -> Option<&str> {
    let mut known = vec![plain::title(&row.tool), "to and more items".to_owned()];
    known.extend(row.amount.map(|amount| plain::money(amount, row.currency.as_deref())));
    known.extend(row.items.map(|items| items.to_string()));
    known.extend(input::fields(&row.input, None).iter().map(Field::line));
    known.extend(row.destinations.iter().map(|it| it.text.clone()));
    let known = plain::unknowns(&known.join(" ")).to_lowercase();
    let summary = row.summary.to_lowercase();
    summary.split(|it: char| !it.is_alphanumeric()).any(|word| !known.contains(word)).then_some(&row.summary)
}

/// In whole units, which the input may not be in.
pub(super) fn money(row: &PlanRow) -> Option<String> {
    match row.amount {
        Some(amount) => Some(plain::money(amount, row.currency.as_deref())),
        None => row.amount_unknown.then(|| "⟨an amount that isn't known⟩".to_owned()),
    }
}

pub(super) fn destination(destination: &PlanDestination) -> String {
    let origin = destination.origin.as_ref().map(|origin| format!(", from {}", origin.text));
    format!("{}{}", plain::unknowns(&destination.text), origin.unwrap_or_default())
}

pub(super) fn reason(reason: &Reason) -> String {
    match &reason.role {
        Some(role) => format!("{} (for the role {role})", reason.text),
        None => reason.text.clone(),
    }
}

/// The sentences of a reason that are about its own call. The others are summed up in the plan's reasons.
pub(super) fn warnings(reason: &Reason) -> impl Iterator<Item = String> {
    use Wording::*;
    let is_routine = matches!(reason.kind, ReasonKind::Mode | ReasonKind::Pattern | ReasonKind::Taint);
    let is_warning = move |phrase: &Phrase| match phrase.wording() {
        Some(HoldsSecret | SumUnreadable | ReadSecrets | DestinationUnreadable | ChangesCode) => true,
        Some(LaterRowAsks | NeedsRole | OneCallAllowed | WasDeferred) => false,
        _ => !is_routine,
    };
    reason.phrases().into_iter().filter(is_warning).map(|phrase| phrase.text)
}
