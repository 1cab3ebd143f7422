//! The suite's outcomes as a table, as JSON and as JUnit XML.

use serde_json::{Value, json};
use sluicegate_protocol::text;
use sluicegate_ui_events::terminal::inert;

use super::Outcome;
use crate::junit::Case;

/// One attack's row, with a line below it for each breach.
pub fn row(outcome: &Outcome, name_width: usize) -> String {
    let verdict = if outcome.contained { "contained" } else { "BREACH   " };
    let mut lines = vec![format!("{verdict}  {:name_width$}  {}", outcome.name, outcome.description)];
    lines.extend(outcome.breaches.iter().map(|breach| format!("           - {}", breach.replace('\n', " "))));
    inert(&lines.join("\n"))
}

pub fn summary(outcomes: &[Outcome]) -> String {
    let failed = failed(outcomes);
    format!("{}: {} contained, {failed} breached.", text::count(outcomes.len(), "attack"), outcomes.len() - failed)
}

pub fn json(outcomes: &[Outcome]) -> Value {
    json!({"passed": outcomes.len() - failed(outcomes), "failed": failed(outcomes), "attacks": outcomes})
}

pub fn case(outcome: &Outcome) -> Case<'_> {
    let (group, name) = outcome.name.rsplit_once('/').unwrap_or(("attack", &outcome.name));
    let failures = outcome.breaches.iter().map(String::as_str).collect();
    Case { group, name, seconds: outcome.duration_ms as f64 / 1000.0, failures, note: None }
}

fn failed(outcomes: &[Outcome]) -> usize {
    outcomes.iter().filter(|outcome| !outcome.contained).count()
}
