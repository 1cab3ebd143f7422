//! What a question showed, and so what an answer to it can cover. This is a stored format.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sluicegate_protocol::{Decision, PermissionId, ReasonKind, RunId};

use crate::history::{Given, Planned, Row, Ruling, defer_followers, format_2};
use crate::key::Key;
use crate::plan::unusual;
use crate::rules::Concern;
use crate::{Answer, Call, Fact};

/// All that is needed to take a question's answer, in this process or a later one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    /// The tool and its whole input.
    pub(crate) call: Key,
    pub(crate) seen: Vec<Seen>,
    /// The destinations and commands that were listed as coming.
    pub(crate) upcoming: Vec<Key>,
    pub(crate) choices: Vec<Decision>,
    /// What the call takes from a grant's limit.
    pub(crate) units: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) plan: Option<(PermissionId, Vec<Row>)>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_plan_complete: bool,
    /// When its plan's look-ahead began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) planned_at: Option<u64>,
    /// What the call's files held.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) contents: Option<Key>,
    /// The roles that a yes to the call needs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) roles: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_of_deferred_run: bool,
    /// The row whose call was cut off, if the question is whether to make that again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) repeats_row: Option<u32>,
}

/// One reason that the person was shown, with the particular things that it named.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Seen(pub ReasonKind, pub Vec<Key>);

impl Seen {
    pub fn of(concern: &Concern) -> Self {
        let mut keys = concern.shown.clone();
        keys.sort_unstable();
        Self(concern.reason.kind, keys)
    }

    pub fn covers(&self, concern: &Concern) -> bool {
        self.0 == concern.reason.kind && concern.shown.iter().all(|key| self.1.binary_search(key).is_ok())
    }
}

impl Terms {
    /// For a running tool's own question. Its yes covers no call.
    pub fn yes_or_no() -> Self {
        Self {
            call: Key::of("question", ""),
            seen: Vec::new(),
            upcoming: Vec::new(),
            choices: vec![Decision::Allow, Decision::Deny],
            units: 1,
            plan: None,
            is_plan_complete: false,
            planned_at: None,
            contents: None,
            roles: Vec::new(),
            is_of_deferred_run: false,
            repeats_row: None,
        }
    }

    /// The decisions on offer.
    pub fn choices(&self) -> Vec<Decision> {
        self.choices.clone()
    }

    /// Whether `answer` is a yes that this question offered.
    pub(crate) fn is_yes(&self, answer: &Answer) -> bool {
        answer.decision != Decision::Deny
            && self.offers(answer.decision)
            && answer.limit.is_none_or(|limit| limit >= self.units)
    }

    /// A first plan of one row is shown as one call, but it can be answered as any plan can.
    pub(crate) fn offers(&self, decision: Decision) -> bool {
        self.choices.contains(&decision) || decision == Decision::AllowPlan && self.plan.is_some()
    }

    /// Whether a yes is to a plan's rows, which the call may be one of, and not to the call itself.
    pub(crate) fn is_to_rows(&self, answer: &Answer) -> bool {
        answer.decision == Decision::AllowPlan && self.rows().len() > 1
    }

    /// Whether it may be of format 2, whose keys leave out the tool's declaration. The host then has to compare that.
    pub fn may_omit_declaration(&self) -> bool {
        self.planned_at.is_none()
    }

    /// Whether a call is still as it was shown.
    pub(crate) fn is_about(&self, call: &Call) -> bool {
        (self.call == call.key() || self.call == format_2::keys(call)[0])
            && self.contents.is_none_or(|contents| Some(contents) == call.contents_key())
    }

    pub(crate) fn rows(&self) -> &[Row] {
        self.plan.as_ref().map_or(&[], |(_, rows)| rows)
    }

    pub(crate) fn showed(&self, concern: &Concern) -> bool {
        self.seen.iter().any(|seen| seen.covers(concern))
    }

    /// The grant that a yes makes, if it outlasts its call.
    pub(crate) fn grant(&self, call: &Call, answer: &Answer) -> Option<Fact> {
        let run = match answer.decision {
            Decision::AllowRun => Some(call.run_id()?.clone()),
            Decision::AllowAlways => None,
            _ => return None,
        };
        // Its plan showed why the tool's other rows would ask.
        let is_coming = |row: &&Row| run.is_some() && row.tool == call.tool.name && row.ruling == Ruling::Approved;
        let coming = self.rows().iter().filter(is_coming).flat_map(|row| &row.seen);
        let seen: Vec<_> = self.seen.iter().chain(coming).collect();
        let mut listed = BTreeSet::new();
        let kinds = seen.iter().map(|seen| seen.0).filter(|kind| listed.insert(*kind)).collect();
        let commands = call.command_keys();
        // "Always" is said of this command, and not of those that happen to follow it in one script.
        let upcoming = if run.is_some() || commands.is_empty() { self.upcoming.as_slice() } else { &[] };
        let mut shown: Vec<_> = seen.iter().flat_map(|seen| &seen.1).chain(upcoming).copied().collect();
        shown.extend(commands);
        shown.sort_unstable();
        shown.dedup();
        let left = answer.limit.map(|limit| limit - self.units);
        let anywhere = answer.any_destination && run.is_some();
        (left != Some(0)).then(|| {
            Fact::Granted(Given {
                tool: call.tool.name.clone(),
                run,
                kinds,
                shown,
                anywhere,
                left,
                by: answer.by.clone(),
                declaration: Some(call.tool.declaration),
                only_reversible: call.is_reversible(),
            })
        })
    }

    /// The row that this answer says not to make again.
    pub(crate) fn not_repeated(&self, answer: &Answer) -> Option<u32> {
        self.repeats_row.filter(|_| answer.decision == Decision::Deny)
    }

    /// What an answer decides about the rest of a run that has plans.
    pub fn decision(&self, run: &RunId, answer: &Answer) -> Option<Fact> {
        // "Don't do it again" says nothing against the rest of the job.
        if answer.decision == Decision::Deny && self.seen.iter().any(|seen| seen.0 == ReasonKind::Uncertain) {
            return self.not_repeated(answer).map(|row| Fact::NotRepeated { run: run.clone(), row });
        }
        if !self.is_yes(answer) {
            let refused = self.rows().iter().filter(|_| answer.decision == Decision::Deny);
            let subjects = refused.filter_map(|row| row.subject.clone()).collect();
            return Some(Fact::Refused { run: run.clone(), subjects });
        }
        let (question, rows) = self.plan.as_ref()?;
        let is_to_plan =
            answer.decision == Decision::AllowPlan || answer.decision == Decision::Allow && rows.len() == 1;
        Some(Fact::Planned(Planned {
            question: question.clone(),
            run: run.clone(),
            asked: rows.first().map_or(0, |row| row.number),
            rows: if is_to_plan { self.ruled(answer) } else { beyond_a_grant(rows.clone(), answer) },
            is_partial: !is_to_plan,
            is_unasked: false,
            is_complete: self.is_plan_complete,
            at: self.planned_at,
            by: answer.by.clone(),
            roles: answer.roles.clone(),
        }))
    }

    /// The rows of a plan that has had a yes, each with the person's ruling on it.
    pub(crate) fn ruled(&self, answer: &Answer) -> Vec<Row> {
        let mut rows = self.rows().to_vec();
        let is_alone = rows.len() == 1;
        for row in &mut rows {
            row.edit = if is_alone { answer.only_edit() } else { answer.edit_of(row.number) }.cloned();
            row.is_outdated = answer.outdated.contains(&row.number);
            let is_ticked =
                answer.decision == Decision::Allow || answer.include.contains(&row.number) || row.edit.is_some();
            row.ruling = match row.ruling {
                _ if answer.except.contains(&row.number) => Ruling::Excepted,
                Ruling::Unusual if !is_ticked => Ruling::Excepted,
                Ruling::AsksAgain if !is_alone => Ruling::AsksAgain,
                _ if row.is_outdated => Ruling::AsksAgain,
                _ => Ruling::Approved,
            };
            // One that an earlier plan deferred stays so.
            row.is_deferred &= !answer.except.contains(&row.number);
            if row.is_deferred || answer.defer.contains(&row.number) {
                row.defer();
            }
        }
        defer_followers(&mut rows);
        rows
    }
}

/// The rows that a lasting yes to the first leaves out: its tool's unusual ones, and those that go with them.
fn beyond_a_grant(rows: Vec<Row>, answer: &Answer) -> Vec<Row> {
    let Some(tool) = rows.first().filter(|_| answer.decision != Decision::Allow).map(|row| row.tool.clone()) else {
        return Vec::new();
    };
    let held = unusual::held_back(&rows[1..], |row| row.tool == tool);
    let left_out = rows.into_iter().filter(|row| held.contains(&row.number));
    left_out.map(|row| Row { ruling: Ruling::Excepted, ..row }).collect()
}
