//! How a run's questions ended.

use sluicegate_protocol::{Decision, ReasonKind, plain, text};

use crate::selection::named;
use crate::{Asked, Story};

const MOST_ANSWERS: usize = 5;

/// The latest few. An unnamed yes to one call is told by that call's count.
pub(super) fn answers(story: &Story) -> Vec<String> {
    let mut all: Vec<_> = story.questions.iter().filter_map(answer).collect();
    let earlier = all.len().saturating_sub(MOST_ANSWERS);
    if earlier > 0 {
        all.splice(..earlier, [format!("{} not shown", text::count(earlier, "earlier answer"))]);
    }
    all
}

fn answer(Asked { request, resolved, is_mid_call }: &Asked) -> Option<String> {
    let resolved = resolved.as_ref()?;
    let name = resolved.by.as_ref().map(|by| text::clip(by, 200).replace('\n', " "));
    let (who, by) =
        (name.as_deref().unwrap_or("you"), name.as_ref().map(|name| format!(" by {name}")).unwrap_or_default());
    let mut said = match resolved.decision {
        _ if resolved.stopped && *is_mid_call => "the call ended before its tool's question was answered".to_owned(),
        _ if resolved.stopped => "the run ended before an answer".to_owned(),
        Decision::Expired if *is_mid_call => "no answer in time to the tool's question".to_owned(),
        Decision::Allow if *is_mid_call => format!("{who} said yes to the tool's question"),
        _ if *is_mid_call => format!("{who} said no to the tool's question"),
        Decision::Allow if name.is_none() => return None,
        Decision::Allow => format!("allowed once{by}"),
        Decision::AllowRun => format!("allowed for the run{by}"),
        Decision::AllowAlways => format!("allowed for the conversation{by}"),
        Decision::AllowPlan => format!("allowed{by}"),
        Decision::Expired => "no answer in time".to_owned(),
        _ => format!("{who} said no"),
    };
    said.extend(resolved.limit.map(|limit| format!(", up to {limit}")));
    for (word, rows) in [("with", &resolved.include), ("without", &resolved.except), ("deferring", &resolved.defer)] {
        said.extend((!rows.is_empty()).then(|| format!(", {word} {}", named(rows.iter().copied()))));
    }
    // A call that was cut off may have taken effect, whatever the answer to repeating it.
    let is_repeat = request.reasons.iter().any(|reason| reason.kind == ReasonKind::Uncertain);
    let plan = request.plan.as_ref().filter(|plan| plan.rows > 1 && !is_repeat);
    let subject = match (resolved.decision, plan) {
        (Decision::AllowRun | Decision::AllowAlways, _) => plain::title(&request.tool_name),
        (Decision::Deny | Decision::Expired, Some(plan)) => {
            said += ", so none of it ran";
            plan.summary.clone()
        }
        // Its sentence counts the rows that were left out too.
        (Decision::AllowPlan, Some(plan)) => format!("The plan of {} rows", plan.rows),
        _ => request.summary.clone(),
    };
    said.extend(resolved.message.as_ref().map(|reason| format!(": “{}”", text::clip(reason, 200))));
    Some(format!("{}: {said}", subject.replace('\n', " ")))
}
