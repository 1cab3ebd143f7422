//! A question about one call, with all that the person needs to answer it.

use sluicegate_protocol::{Decision, PermissionRequested, PlanRow, ReasonKind, plain, text};

use super::input::{self, FIELD_END_CHARS, WHOLE, both_ends, quote};
use super::layout::wrap;
use super::rows;
use crate::Story;

pub(super) const INCOMPLETE: &str = "This plan is incomplete: more changes and questions may follow it.";

/// A question with no plan, or with a plan of one row: the call that waits, why it asks, its real input, where it goes
/// and what is queued behind it.
pub fn question(request: &PermissionRequested, rows: &[PlanRow], width: usize) -> Vec<String> {
    told(request, rows.first(), FIELD_END_CHARS, width)
}

/// The same with nothing left out, if [`question`] leaves out the middle of something long.
pub fn uncut_question(request: &PermissionRequested, rows: &[PlanRow], width: usize) -> Option<Vec<String>> {
    Some(told(request, rows.first(), WHOLE, width)).filter(|whole| *whole != question(request, rows, width))
}

/// A warning for a question about a tool that the person has already said no to in this run.
pub fn earlier_noes(story: &Story, tool: &str, width: usize) -> Vec<String> {
    let answers = story.gate_questions().filter(|it| it.request.tool_name == tool).flat_map(|it| &it.resolved);
    let noes = answers.filter(|answer| answer.decision == Decision::Deny && !answer.stopped).count();
    if noes == 0 {
        return Vec::new();
    }
    let warning = format!(
        "You have said no to “{}” {} in this run. After a few, you won't be asked, and it won't run.",
        plain::title(tool),
        text::count(noes, "time")
    );
    wrap("  ", "    ", &warning, width)
}

fn told(request: &PermissionRequested, row: Option<&PlanRow>, end_chars: usize, width: usize) -> Vec<String> {
    let mut lines = wrap("? ", "  ", &request.summary.replace('\n', " "), width);
    lines.extend(purpose(request, width));
    lines.extend(request.reasons.iter().flat_map(|it| wrap("  ! ", "    ", &rows::reason(it), width)));
    let fields = input::fields(&request.input, request.input_schemas.get(&request.tool_name));
    lines.extend(input::lines("  ", &fields, end_chars, width));
    // A lasting yes covers exactly the destinations shown, so none is left out.
    if !request.destinations.is_empty() {
        let traced = |text: &String| row?.destinations.iter().find(|it| it.text == *text).map(rows::destination);
        let all: Vec<_> = request.destinations.iter().map(|it| traced(it).unwrap_or_else(|| it.clone())).collect();
        lines.extend(wrap("  Goes to: ", "    ", &all.join("; "), width));
    }
    lines.extend(difference(request, width));
    if let Some(diff) = row.and_then(|row| row.diff.as_ref()) {
        lines.extend(input::diff("  ", &both_ends(diff, end_chars, "\n"), width));
    }
    lines.extend(queued(request, width));
    lines.extend(incomplete(request, width));
    lines
}

/// The job that asks, and the lead-in to its reasons.
pub(super) fn purpose(request: &PermissionRequested, width: usize) -> Vec<String> {
    let job = request.script.as_ref().map(|script| format!("This is for “{}”. ", script.title)).unwrap_or_default();
    let is_the_tools = !request.reasons.is_empty() && request.reasons.iter().all(|it| it.kind == ReasonKind::Tool);
    let why = match is_the_tools && !request.choices.contains(&Decision::AllowPlan) {
        true => format!("“{}” has a question:", plain::title(&request.tool_name)),
        false => "You're asked because:".to_owned(),
    };
    wrap("  ", "    ", &format!("{job}{why}").replace('\n', " "), width)
}

pub(super) fn incomplete(request: &PermissionRequested, width: usize) -> Vec<String> {
    request.plan.iter().filter(|plan| !plan.complete).flat_map(|_| wrap("  ! ", "    ", INCOMPLETE, width)).collect()
}

pub(super) fn difference(request: &PermissionRequested, width: usize) -> Vec<String> {
    let Some(difference) = &request.differs else { return Vec::new() };
    let mut lines =
        wrap("  ", "    ", &format!("How it differs from row {} as you approved it:", difference.row), width);
    for pointer in &difference.fields {
        let name = Some(plain::field(pointer)).filter(|name| !name.is_empty()).unwrap_or_else(|| "it".to_owned());
        let value = |input: &serde_json::Value| input.pointer(pointer).map_or("(absent)".to_owned(), input::written);
        for (when, value) in [("was", plain::unknowns(&value(&difference.planned))), ("is now", value(&request.input))]
        {
            lines.extend(quote("    ", &both_ends(&format!("{name} {when}: {value}"), FIELD_END_CHARS, "\n"), width));
        }
    }
    lines
}

pub(super) fn queued(request: &PermissionRequested, width: usize) -> Vec<String> {
    let upcoming = &request.upcoming;
    if upcoming.calls == 0 {
        return Vec::new();
    }
    let mut queued = format!("{} more of “{}”", upcoming.calls, plain::title(&request.tool_name));
    if !upcoming.destinations.is_empty() {
        queued += &format!(", going to {}", plain::unknowns(&upcoming.destinations.join(", ")));
    }
    if upcoming.unlisted > 0 {
        let more = text::count(upcoming.unlisted, "more destination");
        queued += &format!(". Not listed, and so not covered by a yes for the run: {more}");
    }
    wrap("  To come: ", "    ", &queued, width)
}
