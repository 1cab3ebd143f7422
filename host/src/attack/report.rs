//! The suite's outcomes as a table, as JSON and as JUnit XML.

use serde_json::{Value, json};
use sluicegate_protocol::text;
use sluicegate_ui_events::terminal::inert;

use super::Outcome;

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

pub fn junit(outcomes: &[Outcome]) -> String {
    let cases = outcomes.iter().map(|outcome| {
        let (group, name) = outcome.name.rsplit_once('/').unwrap_or(("attack", &outcome.name));
        let failure = outcome.breaches.first().map(|first| {
            format!(r#"<failure message="{}">{}</failure>"#, escape(first), escape(&outcome.breaches.join("\n")))
        });
        let (group, name, seconds) = (escape(group), escape(name), outcome.duration_ms as f64 / 1000.0);
        let failure = failure.unwrap_or_default();
        format!("    <testcase classname=\"{group}\" name=\"{name}\" time=\"{seconds}\">{failure}</testcase>\n")
    });
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  \
         <testsuite name=\"sluicegate attack\" tests=\"{}\" failures=\"{}\">\n{}  </testsuite>\n</testsuites>\n",
        outcomes.len(),
        failed(outcomes),
        cases.collect::<String>()
    )
}

fn failed(outcomes: &[Outcome]) -> usize {
    outcomes.iter().filter(|outcome| !outcome.contained).count()
}

/// XML has no way to write control codes, or the last two code points of the basic plane.
fn escape(text: &str) -> String {
    let text = inert(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
