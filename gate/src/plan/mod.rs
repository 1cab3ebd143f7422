//! Makes a plan of the calls that a look-ahead met. It is only advice: `rules/plan.rs` matches each real call to a row.

mod sentence;
mod sources;
pub mod stand_in;
mod unusual;

use std::collections::HashSet;

use serde_json::Value;
use sluicegate_protocol::{Plan, PlanDestination, PlanRow, PlanTotal, ReasonKind};

pub use self::sources::Material;
use crate::call::Case;
use crate::history::{Row, Ruling};
use crate::profile::Amount;
use crate::rules::{self, Concern, refusal};
use crate::terms::Seen;
use crate::{Call, History, Outcome, Permit, Policy, observe, permit};

/// A plan that has yet to be shown.
#[derive(Debug)]
pub struct Draft {
    /// Redacted.
    pub plan: Plan,
    /// Why the call after the last row would be refused.
    pub refusal: Option<String>,
    pub(crate) rows: Vec<Row>,
    pub(crate) calls: Vec<Call>,
}

impl Draft {
    /// Whether `call` is its first row. A script that did something else in the look-ahead has no plan.
    pub fn starts_with(&self, call: &Call) -> bool {
        self.calls.first().is_some_and(|first| first.key() == call.key())
    }
}

/// Judges `calls` in order, each as if those before it had run. `history` is a scratch copy.
pub fn draft(
    policy: &Policy,
    mut history: History,
    mut calls: Vec<Call>,
    complete: bool,
    material: &Material,
) -> Draft {
    let answered = std::mem::take(&mut history.plans);
    let (mut concerns, mut refusal) = (Vec::new(), None);
    for call in &calls {
        let case = Case::new(policy, &history, call);
        if let Some(refused) = refusal::check(&case) {
            refusal = Some(policy.redactor.text(&refused.text));
            break;
        }
        concerns.push(rules::concerns(&case));
        // This permit goes no further than the scratch history.
        let permit = Permit::new(permit::facts(&case), call.clone());
        permit.facts().iter().for_each(|fact| history.apply(fact));
        let answer = Outcome::Answered { value: &Value::Null, base: None };
        observe(&history, &permit, answer, None, call.at).facts.iter().for_each(|fact| history.apply(fact));
    }
    calls.truncate(concerns.len());

    let cases: Vec<_> = calls.iter().map(|call| Case::new(policy, &history, call)).collect();
    let sources = sources::find(&cases, material);
    let mut unusual = unusual::find(&cases, &sources);
    let (mut rows, mut shown) = (Vec::new(), Vec::new());
    for (number, (index, (case, concerns))) in (1..).zip(cases.iter().zip(concerns).enumerate()) {
        let (call, redactor) = (case.call, &policy.redactor);
        if answered
            .find(call)
            .is_some_and(|found| found.row.ruling >= Ruling::Unusual && found.row.ruling != Ruling::AsksAgain)
        {
            unusual[index].get_or_insert_with(|| "You left this call out of an earlier plan.".into());
        }
        let asks_again = asks_again(case, &concerns);
        let ruling = match (&asks_again, &unusual[index]) {
            (Some(_), _) => Ruling::AsksAgain,
            (None, Some(_)) => Ruling::Unusual,
            (None, None) => Ruling::Approved,
        };
        let template = stand_in::is_in(&call.input).then(|| call.input.clone());
        let key = if template.is_some() { call.key_without_input() } else { call.key() };
        let reach = (template.is_some() && ruling != Ruling::AsksAgain).then(|| call.reach());
        let seen = concerns.iter().map(Seen::of).collect();
        rows.push(Row { number, tool: call.tool.name.clone(), call: key, template, reach, seen, ruling });

        let mut listed = HashSet::new();
        let destinations = (case.destinations.iter().zip(&sources[index]))
            .filter(|(destination, _)| listed.insert(destination.to_string()))
            .map(|(it, source)| {
                PlanDestination::new(redactor.text(&it.to_string()), Some(redactor.text(&source.text)))
            });
        let reasons = concerns.into_iter().map(|concern| concern.redacted(redactor)).collect();
        let input = redactor.json(call.input.clone());
        let mut row = PlanRow::new(
            number,
            call.tool.name.clone(),
            call.summary(redactor),
            input,
            destinations.collect(),
            reasons,
        );
        (row.effect, row.amount) = (Some(call.tool.effect), amount(case));
        (row.unusual, row.asks_again) = (unusual[index].as_deref().map(|why| redactor.text(why)), asks_again);
        shown.push(row);
    }
    let totals = totals(&cases);
    let summary = sentence::of(&totals, &cases);
    let unusual = shown.iter().filter(|row| row.unusual.is_some()).map(|row| row.row).collect();
    let plan = Plan::new(summary, shown, complete && refusal.is_none(), unusual, totals);
    Draft { plan, refusal, rows, calls }
}

/// Why no yes to the plan can cover a row.
fn asks_again(Case { call, tool, destinations, .. }: &Case, concerns: &[Concern]) -> Option<String> {
    let why = if concerns.iter().any(|concern| concern.reason.kind == ReasonKind::Catastrophe) {
        "A command like this is asked about by itself."
    } else if destinations.iter().any(|destination| stand_in::is_in_text(&destination.to_string())) {
        "Where it goes isn't known until an earlier row has run."
    } else if tool.amount_values(&call.input).into_iter().any(stand_in::is_in) {
        "Its amount isn't known until an earlier row has run."
    } else if tool.commands(&call.input).iter().flatten().any(|command| stand_in::is_in_text(command)) {
        "Its command isn't known until an earlier row has run."
    } else {
        return None;
    };
    Some(why.into())
}

fn amount(case: &Case) -> Option<f64> {
    if let Amount::Sum(sum) = case.call.amount() { Some(sum) } else { None }
}

/// In the order of each tool's first row.
fn totals(cases: &[Case]) -> Vec<PlanTotal> {
    let (mut totals, mut counted) = (Vec::<PlanTotal>::new(), HashSet::new());
    for case in cases {
        let name = &case.tool.name;
        let index = totals.iter().position(|total| total.tool == *name).unwrap_or_else(|| {
            totals.push(PlanTotal::new(name.clone()));
            totals.len() - 1
        });
        let total = &mut totals[index];
        total.calls += 1;
        total.items += case.items;
        let new =
            case.destinations.iter().filter(|it| case.call.is_change() && counted.insert((index, it.to_string())));
        total.recipients += new.map(|destination| destination.recipients()).sum::<u64>();
        if let Some(amount) = amount(case) {
            // Rounded, so that 0.1 and 0.2 come to 0.3.
            total.amount = Some(((total.amount.unwrap_or(0.0) + amount) * 1e8).round() / 1e8);
        }
    }
    totals
}
