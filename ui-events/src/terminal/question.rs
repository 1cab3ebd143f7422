//! A question, with all that the person needs to answer it.

use sluicegate_protocol::{Decision, PermissionRequested, PlanOverview, PlanRow, ReasonKind, text};

use super::input::{self, FIELD_END_CHARS, both_ends, own_words, plain, quote};
use super::layout::wrap;
use super::rows::{self, Listing};
use crate::Story;
use crate::selection::named;

const INCOMPLETE: &str =
    "This plan is incomplete: the host couldn't see to the script's end. More calls and questions may follow.";

/// A question with no plan, or with a plan of one row: the call that waits, why it asks, its real input, where it goes
/// and what is queued behind it.
pub fn question(request: &PermissionRequested, rows: &[PlanRow], width: usize) -> Vec<String> {
    let tool = &request.tool_name;
    // The call may have started already, so it can't be said to want to.
    let is_the_tools = !request.reasons.is_empty() && request.reasons.iter().all(|it| it.kind == ReasonKind::Tool);
    let heading = match &request.script {
        Some(script) if is_the_tools => {
            format!("Step {} of “{}” has a question about {tool}", script.step, script.title)
        }
        Some(script) => format!("Step {} of “{}” wants to call {tool}", script.step, script.title),
        None => format!("A call to {tool} waits for you"),
    };
    let mut lines = wrap("? ", "  ", &heading.replace('\n', " "), width);
    lines.extend(call(request, width));
    lines.extend(difference(request, width));
    if let Some(diff) = rows.first().and_then(|row| row.diff.as_ref()) {
        lines.extend(rows::diff("  ", &both_ends(diff, FIELD_END_CHARS, "\n"), width));
    }
    lines.extend(queued(request, width));
    lines.extend(incomplete(request, width));
    lines
}

/// A question about a whole plan, round some of its `Listing`: one sentence, the rows, and the call that waits.
pub fn plan_question(request: &PermissionRequested, listing: &Listing, width: usize) -> Vec<String> {
    let (summary, script) = (request.plan.as_ref().map_or("", |plan| &plan.summary), request.script.clone());
    let script = script.unwrap_or_default();
    let mut lines = wrap("? ", "  ", &format!("{summary}: the plan of “{}”", script.title).replace('\n', " "), width);
    lines.extend(incomplete(request, width));
    let rows = listing.lines();
    let has_unknown_parts = rows.iter().any(|line| line.contains('⟦'));
    lines.extend(rows);
    if has_unknown_parts {
        lines.extend(wrap("  ", "    ", "What stands between ⟦ and ⟧ isn't known yet.", width));
    }
    let waiting = request.plan.as_ref().map_or(1, |plan| plan.asked);
    let first = format!("Row {waiting} waits now: step {} wants to call {}", script.step, request.tool_name);
    lines.extend(wrap("  ", "    ", &first.replace('\n', " "), width));
    match &listing.first_row {
        Some(listed) => {
            let new = request.reasons.iter().filter(|reason| !listed.contains(reason));
            lines.extend(new.flat_map(|reason| wrap("  ! ", "    ", &reason.text, width)));
        }
        None => lines.extend(call(request, width)),
    }
    lines.extend(difference(request, width));
    // A lasting yes covers the planned destinations, so those of rows that aren't listed have to be shown.
    let upcoming = &request.upcoming;
    let lasts = request.choices.contains(&Decision::AllowRun) && !upcoming.destinations.is_empty();
    if lasts && (!listing.is_whole() || upcoming.unlisted > 0) {
        lines.extend(queued(request, width));
    }
    lines
}

/// A plan in one line, for where its first lines may have scrolled away.
pub fn recap(plan: &PlanOverview, width: usize) -> Vec<String> {
    let mut recap = format!("{}.", plan.summary);
    recap.extend(
        (!plan.unusual.is_empty()).then(|| format!(" Unusual, and shown first: {}.", named(plan.unusual.clone()))),
    );
    recap.extend((!plan.complete).then_some(" The plan is incomplete."));
    wrap("? ", "  ", &recap.replace('\n', " "), width)
}

/// A warning for a question about a tool that the person has already said no to in this run.
pub fn earlier_noes(story: &Story, tool: &str, width: usize) -> Vec<String> {
    let answers = story.gate_questions().filter(|it| it.request.tool_name == tool).flat_map(|it| &it.resolved);
    let noes = answers.filter(|answer| answer.decision == Decision::Deny && !answer.stopped).count();
    if noes == 0 {
        return Vec::new();
    }
    let warning = format!(
        "You have said no to {tool} {} in this run. After a few, its later calls get a no without a question.",
        text::count(noes, "time")
    );
    wrap("  ", "    ", &warning, width)
}

/// For a plan that nobody is asked about.
pub fn incomplete_plan(width: usize) -> Vec<String> {
    wrap("  ! ", "    ", INCOMPLETE, width)
}

fn incomplete(request: &PermissionRequested, width: usize) -> Vec<String> {
    request.plan.iter().filter(|plan| !plan.complete).flat_map(|_| incomplete_plan(width)).collect()
}

fn call(request: &PermissionRequested, width: usize) -> Vec<String> {
    let deed = own_words(&request.summary, &request.tool_name);
    let mut lines = deed.map(|deed| quote("  ", deed, width)).unwrap_or_default();
    lines.extend(request.reasons.iter().flat_map(|it| wrap("  ! ", "    ", &it.text, width)));
    lines.extend(input::lines("  ", &request.input, FIELD_END_CHARS, width));
    // A lasting yes covers exactly the destinations shown, so none is left out.
    if !request.destinations.is_empty() {
        lines.extend(wrap("  Goes to: ", "    ", &request.destinations.join(", "), width));
    }
    lines
}

fn difference(request: &PermissionRequested, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(difference) = &request.differs {
        lines.extend(wrap("  ", "    ", &format!("How it differs from approved row {}:", difference.row), width));
        for field in &difference.fields {
            let name = field.strip_prefix('/').unwrap_or("the input");
            for (when, input) in [("was", &difference.planned), ("is now", &request.input)] {
                let value = input.pointer(field).map_or("(absent)".into(), plain);
                lines.extend(quote(
                    "    ",
                    &both_ends(&format!("{name} {when}: {value}"), FIELD_END_CHARS, "\n"),
                    width,
                ));
            }
        }
    }
    lines
}

fn queued(request: &PermissionRequested, width: usize) -> Vec<String> {
    let upcoming = &request.upcoming;
    if upcoming.calls == 0 {
        return Vec::new();
    }
    let mut queued = format!("{} to {}", text::count(upcoming.calls, "more call"), request.tool_name);
    if !upcoming.destinations.is_empty() {
        queued += &format!(", going to {}", upcoming.destinations.join(", "));
    }
    if upcoming.unlisted > 0 {
        let more = text::count(upcoming.unlisted, "more destination");
        queued += &format!(". Not listed, and so not covered by a yes for the run: {more}");
    }
    wrap("  Queued: ", "    ", &queued, width)
}
