//! The calls that didn't succeed, each counted once, by what became of it.

use std::collections::{BTreeMap, HashMap};

use sluicegate_protocol::{CallStatus, Decision, ErrorCode, PermissionResolved, ToolCall, UnaskedBecause};

use crate::Story;

pub(crate) struct Counts(BTreeMap<Mishap, u32>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mishap {
    Failed,
    Declined,
    LeftOut,
    Deferred,
    NotRun,
    Unanswered,
    Refused,
    Stopped,
    Uncertain,
}

impl Counts {
    /// For one tool, or for all. The tally knows only failed and declined calls, and the calls' own events divide those.
    pub fn of(story: &Story, tool: Option<&str>) -> Self {
        let is_wanted = |name: &str| tool.is_none_or(|tool| tool == name);
        let tally = || story.run.tally.iter().filter(|it| is_wanted(&it.tool));
        let (mut failed, mut declined) =
            (tally().map(|it| it.failed).sum::<u32>(), tally().map(|it| it.declined).sum::<u32>());
        let answers: HashMap<_, _> =
            story.gate_questions().map(|asked| (&asked.request.call_id, asked.resolved.as_ref())).collect();
        let mut counts = BTreeMap::new();
        for call in story.calls.iter().filter(|call| is_wanted(&call.tool)) {
            let undivided = match call.status {
                CallStatus::Error => &mut failed,
                CallStatus::Declined => &mut declined,
                _ => continue,
            };
            *undivided = undivided.saturating_sub(1);
            *counts.entry(Mishap::of(call, answers.get(&call.call_id).copied().flatten())).or_default() += 1;
        }
        *counts.entry(Mishap::Failed).or_default() += failed;
        *counts.entry(Mishap::Declined).or_default() += declined;
        Self(counts)
    }

    pub fn total(&self) -> u32 {
        self.0.values().sum()
    }

    /// "2 failed", "1 declined".
    pub fn mishaps(self) -> impl Iterator<Item = String> {
        self.0.into_iter().filter(|(_, count)| *count > 0).map(|(mishap, count)| format!("{count} {}", mishap.words()))
    }
}

impl Mishap {
    fn of(call: &ToolCall, answer: Option<&PermissionResolved>) -> Self {
        match answer {
            _ if call.uncertain => Self::Uncertain,
            Some(answer) if answer.stopped => Self::Stopped,
            Some(answer) if answer.decision == Decision::Expired => Self::Unanswered,
            _ if call.status == CallStatus::Error => Self::Failed,
            _ if call.code == Some(ErrorCode::Refused) => Self::Refused,
            _ if call.deferred => Self::Deferred,
            _ if matches!(call.unasked_because, Some(UnaskedBecause::Excepted | UnaskedBecause::PassedOver)) => {
                Self::LeftOut
            }
            _ if call.unasked => Self::NotRun,
            _ => Self::Declined,
        }
    }

    fn words(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Declined => "declined",
            Self::LeftOut => "left out",
            Self::Deferred => "deferred",
            Self::NotRun => "not run",
            Self::Unanswered => "unanswered",
            Self::Refused => "refused",
            Self::Stopped => "stopped",
            Self::Uncertain => "uncertain",
        }
    }
}
