//! `run.explain`: a run's report. It is built from counts, classes and declared tools' names, never from content.

use std::collections::{BTreeMap, HashSet};

use sluicegate_journal::{Job, Outcome};
use sluicegate_protocol::{CallGroup, ErrorCode, FailureClass, Report, RunState, Stop, UncertainCall, text};

use crate::job_state::{CallState, JobState, decision, tool_name};
use crate::toolbox::INFER_TOOL;

const BYTES_A_TOKEN: u64 = 4;

pub fn report(job: &Job, JobState { run, calls, asked, .. }: JobState) -> Option<Report> {
    let (run, calls) = (run?, calls.into_values().collect::<Vec<_>>());
    let were_asked: HashSet<_> = asked.iter().map(|(_, call)| call).collect();
    let mut groups = BTreeMap::new();
    for state in &calls {
        let decision = decision(state.outcome.as_ref(), were_asked.contains(&state.call.id));
        let capability = state.call.declared.map(|declared| declared.capability);
        let group = groups.entry((tool_name(&state.call), decision)).or_insert_with(|| CallGroup {
            tool: tool_name(&state.call).into(),
            capability,
            decision,
            ..Default::default()
        });
        group.count += 1;
        group.failed += u32::from(state.outcome.as_ref().and_then(Outcome::code) == Some(ErrorCode::Failed));
    }
    let mut groups: Vec<CallGroup> = groups.into_values().collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.count));

    let uncertain = calls.iter().filter(|state| state.outcome.as_ref().is_some_and(Outcome::is_uncertain));
    let uncertain = uncertain.map(|state| UncertainCall {
        call_id: state.call.id.clone(),
        step: state.call.step(),
        tool: tool_name(&state.call).into(),
    });
    let answers: u64 = calls.iter().filter_map(|state| state.outcome.as_ref()?.answer_bytes()).sum();
    let mut report = Report {
        run_id: run.run_id,
        outcome: run.state,
        started_at: run.started_at,
        calls: groups,
        uncertain: uncertain.collect(),
        ..Default::default()
    };
    (report.stop, report.failure_class, report.line) = (run.stop, job.failure, run.line);
    (report.duration_ms, report.questions) = (run.duration_ms.unwrap_or_default(), asked.len() as u32);
    report.inferences = calls.iter().filter(|state| state.call.tool == INFER_TOOL).count() as u32;
    report.tokens_saved = answers.saturating_sub(run.result.map_or(0, |text| text.len() as u64)) / BYTES_A_TOKEN;
    report.likely_cause = likely_cause(&report, &calls);
    Some(report)
}

fn likely_cause(report: &Report, calls: &[CallState]) -> String {
    let ended = || calls.iter().filter_map(|state| Some((state, state.outcome.as_ref()?)));
    let unanswered = || ended().filter(|(_, outcome)| !matches!(outcome, Outcome::Answered { .. }));
    let first_with = |code| unanswered().find(|(_, outcome)| outcome.code() == code);
    let at = |code| {
        first_with(code).map_or_else(
            || "a call".into(),
            |(state, _)| format!("{} at step {}", tool_name(&state.call), state.call.step()),
        )
    };
    let line = report.line.map(|line| format!(" on line {line}")).unwrap_or_default();
    let slowest =
        calls.iter().max_by_key(|call| call.duration_ms).filter(|call| call.duration_ms > Some(report.duration_ms / 2));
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
            let kinds = match first_with(None) {
                Some((_, Outcome::Declined { reasons, .. })) => text::list(reasons.iter().map(ToString::to_string), 5),
                _ => String::new(),
            };
            let who = if report.questions == 0 { "nobody could be asked" } else { "the answer was no" };
            format!("The gate had a question about {} ({kinds}), and {who}.", at(None))
        }
        FailureClass::TimeLimit => match slowest {
            Some(call) => format!("Most of its time went to one call of {}.", tool_name(&call.call)),
            None if calls.is_empty() => {
                "It used its time without calling a tool, so it probably loops or sleeps.".into()
            }
            None => format!("Its time ran out after {}.", text::count(calls.len(), "call")),
        },
        FailureClass::CallLimit => format!("It needed more than its {}.", text::count(calls.len(), "call")),
        FailureClass::MemoryLimit => "It held too much in memory at once.".into(),
        FailureClass::OutputLimit => "It returned data instead of a summary.".into(),
        FailureClass::Stopped if report.stop == Some(Stop::Shutdown) => "The host shut down while it ran.".into(),
        FailureClass::Stopped => "The person stopped it, or its turn ended.".into(),
        _ if report.uncertain.is_empty() => "Its worker or its host died. No call was left uncertain.".into(),
        _ => "Its worker or its host died. Check the uncertain calls before running it again.".into(),
    }
}
