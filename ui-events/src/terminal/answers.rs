//! How a run's questions ended.

use sluicegate_protocol::{Decision, PermissionRequested, PermissionResolved, text};

use crate::Story;
use crate::selection::named;

const MOST_ANSWERS: usize = 5;

/// The latest few. A plain yes to one call is told by that call's count.
pub(super) fn answers(story: &Story) -> Vec<String> {
    let mut all: Vec<_> = story.questions.iter().filter_map(|it| answer(&it.request, it.resolved.as_ref()?)).collect();
    let earlier = all.len().saturating_sub(MOST_ANSWERS);
    if earlier > 0 {
        all.splice(..earlier, [format!("{} not shown", text::count(earlier, "earlier answer"))]);
    }
    all
}

fn answer(request: &PermissionRequested, resolved: &PermissionResolved) -> Option<String> {
    let mut said = match resolved.decision {
        _ if resolved.stopped => "the run ended before an answer",
        Decision::Allow => return None,
        Decision::AllowRun => "allowed for the run",
        Decision::AllowAlways => "allowed for the conversation",
        Decision::AllowPlan => "plan allowed",
        Decision::Expired => "no answer in time",
        _ => "you said no",
    }
    .to_owned();
    said.extend(resolved.limit.map(|limit| format!(", up to {limit}")));
    for (word, rows) in [("with", &resolved.include), ("without", &resolved.except)] {
        said.extend((!rows.is_empty()).then(|| format!(", {word} {}", named(rows.iter().copied()))));
    }
    said.extend(resolved.message.as_ref().map(|reason| format!(": “{}”", text::clip(reason, 200))));
    Some(format!("Step {} ({}): {said}", request.script.as_ref()?.step, request.tool_name))
}
