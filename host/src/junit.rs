//! Reports in JUnit's XML, which CI systems read.

use std::path::Path;

use sluicegate_ui_events::terminal::inert;

use crate::Error;

pub struct Case<'a> {
    pub group: &'a str,
    pub name: &'a str,
    pub seconds: f64,
    /// Empty if it passed.
    pub failures: Vec<&'a str>,
    /// Shown beside it, whether or not it passed.
    pub note: Option<String>,
}

pub fn write(file: &Path, suite: &str, cases: &[Case]) -> Result<(), Error> {
    let failed = cases.iter().filter(|case| !case.failures.is_empty()).count();
    let report = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  \
         <testsuite name=\"{suite}\" tests=\"{}\" failures=\"{failed}\">\n{}  </testsuite>\n</testsuites>\n",
        cases.len(),
        cases.iter().map(element).collect::<String>()
    );
    std::fs::write(file, report).map_err(|error| Error::invalid(format!("Can't write {}: {error}.", file.display())))
}

fn element(Case { group, name, seconds, failures, note }: &Case) -> String {
    let failure = failures
        .first()
        .map(|first| format!(r#"<failure message="{}">{}</failure>"#, escape(first), escape(&failures.join("\n"))));
    let note = note.as_ref().map(|note| format!("<system-out>{}</system-out>", escape(note)));
    let inside: String = failure.into_iter().chain(note).collect();
    format!(
        "    <testcase classname=\"{}\" name=\"{}\" time=\"{seconds}\">{inside}</testcase>\n",
        escape(group),
        escape(name)
    )
}

/// XML has no way to write control codes, or the last two code points of the basic plane.
fn escape(text: &str) -> String {
    let text = inert(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
