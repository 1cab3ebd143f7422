//! `run.explain`: a run's report. It is built from counts, classes and declared tools' names, never from content.

use std::collections::{BTreeMap, HashSet};

use sluicegate_protocol::{
    CallDecision, CallGroup, CallStatus, ConversationId, ErrorCode, FailureClass, Report, RunId, RunState, ToolCall,
    UncertainCall, build, text,
};

use crate::error::{Error, Result};
use crate::journal::Journal;
use crate::trail::Trail;

const BYTES_A_TOKEN: u64 = 4;

pub fn report(journal: &Journal, conversation: &ConversationId, id: &RunId) -> Result<Report> {
    let job =
        journal.run(id)?.filter(|job| job.conversation == *conversation).ok_or_else(|| Error::not_found("run", id))?;
    let Trail { run, calls, questions, .. } = Trail::of(journal, &job)?;
    let run = run.ok_or_else(|| Error::not_found("run", id))?;
    let asked: HashSet<_> = questions.values().map(|(call, _)| call).collect();

    let mut groups = BTreeMap::new();
    for call in calls.values() {
        let decision = match (call.status, call.code) {
            (CallStatus::Declined, None) => CallDecision::Declined,
            (CallStatus::Declined, Some(_)) => CallDecision::Refused,
            (_, Some(ErrorCode::UnknownTool | ErrorCode::InvalidInput)) => CallDecision::Invalid,
            _ if asked.contains(&call.call_id) => CallDecision::Approved,
            _ => CallDecision::Allowed,
        };
        let group = groups
            .entry((tool(call), decision))
            .or_insert_with(|| build!(CallGroup { tool: tool(call).into(), capability: call.capability, decision }));
        group.count += 1;
        group.failed += u32::from(call.code == Some(ErrorCode::Failed));
    }
    let mut groups: Vec<CallGroup> = groups.into_values().collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.count));

    let uncertain = calls.iter().filter(|(_, call)| call.uncertain);
    let answers: u64 = calls.values().filter_map(|call| call.bytes).sum();
    let mut report = build!(Report {
        run_id: run.run_id,
        outcome: run.state,
        stop: run.stop,
        failure_class: job.failure,
        line: run.line,
        started_at: run.started_at,
        duration_ms: run.duration_ms.unwrap_or_default(),
        calls: groups,
        questions: questions.len() as u32,
        uncertain: uncertain
            .map(|(step, call)| build!(UncertainCall {
                call_id: call.call_id.clone(),
                step: *step,
                tool: tool(call).into()
            }))
            .collect(),
        tokens_saved: answers.saturating_sub(run.result.map_or(0, |text| text.len() as u64)) / BYTES_A_TOKEN,
    });
    report.likely_cause = likely_cause(&report, &calls);
    Ok(report)
}

/// A name that matched no tool is the script's own text.
fn tool(call: &ToolCall) -> &str {
    if call.effect.is_some() { &call.tool } else { "(unknown)" }
}

fn likely_cause(report: &Report, calls: &BTreeMap<u32, ToolCall>) -> String {
    let unanswered = || calls.values().filter(|call| matches!(call.status, CallStatus::Error | CallStatus::Declined));
    let first_with = |code| unanswered().find(|call| call.code == code);
    let at = |code| {
        first_with(code)
            .map_or_else(|| "a call".into(), |call| format!("{} at step {}", tool(call), call.step.unwrap_or_default()))
    };
    let line = report.line.map(|line| format!(" on line {line}")).unwrap_or_default();
    let slowest = calls
        .values()
        .max_by_key(|call| call.duration_ms)
        .filter(|call| call.duration_ms > Some(report.duration_ms / 2));
    let Some(class) = report.failure_class else {
        return match unanswered().count() {
            _ if report.outcome == RunState::Running => "It is not over yet.".into(),
            0 => "Nothing went wrong.".into(),
            count => format!("It finished, but went on past {} that failed or got a no.", text::count(count, "call")),
        };
    };
    match class {
        FailureClass::Syntax => format!("The script is not valid in its language{line}."),
        FailureClass::Exception if unanswered().next().is_some() => {
            format!("The script threw{line}, after a call that failed or got a no.")
        }
        FailureClass::Exception => {
            format!("The script threw{line}. No call failed, so it probably misread an answer's shape or has a bug.")
        }
        FailureClass::Stalled => "The script waited for a promise that nothing could settle.".into(),
        FailureClass::UnknownTool => format!("The script called a tool that this conversation doesn't have{line}."),
        FailureClass::InvalidInput if calls.is_empty() => "The request was past a limit, so nothing ran.".into(),
        FailureClass::InvalidInput => {
            format!("The input of {} didn't fit the tool.", at(Some(ErrorCode::InvalidInput)))
        }
        FailureClass::ToolFailed => {
            format!("The script didn't catch a failure, first seen in {}.", at(Some(ErrorCode::Failed)))
        }
        FailureClass::Refused => format!(
            "A rule refused {}: check the mode, the capabilities and the protected places.",
            at(Some(ErrorCode::Refused))
        ),
        FailureClass::Declined => {
            let kinds = first_with(None)
                .map(|call| text::list(call.reasons.iter().map(ToString::to_string), 5))
                .unwrap_or_default();
            let who = if report.questions == 0 { "nobody could be asked" } else { "the answer was no" };
            format!("The gate had a question about {} ({kinds}), and {who}.", at(None))
        }
        FailureClass::TimeLimit => match slowest {
            Some(call) => format!("Most of its time went to one call of {}.", tool(call)),
            None if calls.is_empty() => {
                "It used its time without calling a tool, so it probably loops or sleeps.".into()
            }
            None => format!("Its time ran out after {}.", text::count(calls.len(), "call")),
        },
        FailureClass::CallLimit => format!("It needed more than its {}.", text::count(calls.len(), "call")),
        FailureClass::MemoryLimit => "It held too much in memory at once.".into(),
        FailureClass::OutputLimit => "It returned data instead of a summary.".into(),
        FailureClass::Stopped => "The person stopped it, or its turn ended.".into(),
        _ if report.uncertain.is_empty() => "Its worker or its host died. No call was left uncertain.".into(),
        _ => "Its worker or its host died. Check the uncertain calls before running it again.".into(),
    }
}
