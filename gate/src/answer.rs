//! What the person said, once it is known to fit its question.

use std::collections::BTreeSet;

use serde_json::Value;
use sluicegate_protocol::{Decision, Edit, PermissionResolved, PlanRow, ReasonKind, Respond, text};

use crate::Terms;
use crate::history::{Row, Ruling};
use crate::plan::{edit, unusual};
use crate::rules::Concern;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answer {
    pub decision: Decision,
    /// How many recipients, items or else calls a lasting yes covers, this call's included.
    pub limit: Option<u64>,
    /// With `allow-run`: wherever the calls send data.
    pub any_destination: bool,
    /// With `allow-plan`: the rows that are left out.
    pub except: Vec<u32>,
    /// With `allow-plan`: the unusual rows that are taken in.
    pub include: Vec<u32>,
    /// With `allow-plan`: the rows that are put off.
    pub defer: Vec<u32>,
    /// With `allow`: the call's corrected input.
    pub input: Option<Value>,
    /// With `allow-plan`: the corrected rows, and those that may hold their old values.
    pub edits: Vec<Edit>,
    pub outdated: Vec<u32>,
    /// Who said it, and their roles.
    pub by: Option<String>,
    pub roles: Vec<String>,
}

/// Why an answer isn't taken. Its question stays open.
#[derive(Debug, PartialEq)]
pub enum Unfit {
    Invalid(String),
    /// It is a yes that needs this role.
    LacksRole(String),
}

impl Answer {
    pub fn new(decision: Decision) -> Self {
        Self { decision, ..Self::default() }
    }

    /// As its `permission.resolved` has it, but for `any_destination`.
    pub fn resolved(&self) -> PermissionResolved {
        let Self { decision, limit, except, include, defer, input, edits, outdated, by, roles, .. } = self.clone();
        let unsaid = PermissionResolved::default();
        PermissionResolved { decision, limit, except, include, defer, input, edits, outdated, by, roles, ..unsaid }
    }

    pub fn stored(resolved: PermissionResolved, any_destination: bool) -> Self {
        let PermissionResolved { decision, limit, except, include, defer, input, edits, outdated, by, roles, .. } =
            resolved;
        Self { decision, limit, any_destination, except, include, defer, input, edits, outdated, by, roles }
    }

    /// The first of these roles that whoever gave it lacks.
    ///
    /// Roles are checked when an answer comes, and again when its call is judged. A correction may be accepted while
    /// the backend, whose inspection could require a role, is away.
    pub fn lacks<'a>(&self, roles: &'a [String]) -> Option<&'a String> {
        roles.iter().find(|role| !self.roles.contains(role))
    }

    pub(crate) fn may_answer(&self, concern: &Concern) -> bool {
        self.lacks(concern.reason.role.as_slice()).is_none()
    }

    /// For a yes to one call, or to a plan of one row.
    pub(crate) fn only_edit(&self) -> Option<&Value> {
        self.input.as_ref().or(self.edits.first().map(|edit| &edit.input))
    }

    pub(crate) fn edit_of(&self, row: u32) -> Option<&Value> {
        self.edits.iter().find(|edit| edit.row == row).map(|edit| &edit.input)
    }
}

impl Terms {
    /// The answer in a request. An edited call is for the host to judge afresh, roles too. `shown` has the plan's rows,
    /// if any is edited.
    pub fn accept(&self, respond: &Respond, shown: &[PlanRow]) -> Result<Answer, Unfit> {
        let Respond { decision, limit, any_destination, input, edits, by, roles, .. } = respond.clone();
        let [except, include, defer] = [&respond.except, &respond.include, &respond.defer]
            .map(|rows| rows.iter().copied().collect::<BTreeSet<_>>().into_iter().collect());
        let outdated = edit::outdated(self.rows(), shown, &edits);
        let mut answer =
            Answer { decision, limit, any_destination, except, include, defer, input, edits, outdated, by, roles };
        self.check(&answer, respond.message.is_some()).map_err(Unfit::Invalid)?;
        if self.is_to_rows(&answer) {
            self.settle_unnamed_rows(&mut answer)?;
        } else if let Some(role) = answer.lacks(&self.roles)
            && self.is_yes(&answer)
            && answer.only_edit().is_none()
            && answer.except.is_empty()
            && answer.defer.is_empty()
        {
            return Err(Unfit::LacksRole(role.clone()));
        }
        Ok(answer)
    }

    /// Adds to `except` and `defer` what the answer doesn't cover: unusual rows, and those that need another role.
    fn settle_unnamed_rows(&self, answer: &mut Answer) -> Result<(), Unfit> {
        let is_plain_yes = answer.except.is_empty() && answer.defer.is_empty();
        self.hold_back_unusual_rows(answer).map_err(Unfit::Invalid)?;
        let mut lacking = None;
        for row in self.rows().iter().filter(|row| row.ruling != Ruling::AsksAgain) {
            let is_settled = answer.except.contains(&row.number) || answer.edit_of(row.number).is_some();
            if let Some(role) = answer.lacks(&row.roles).filter(|_| !is_settled) {
                lacking.get_or_insert(role);
                answer.defer.push(row.number);
            }
        }
        let ruled = self.ruled(answer);
        answer.defer = ruled.iter().filter(|row| row.is_deferred).map(|row| row.number).collect();
        let runs_nothing = ruled.iter().all(|row| row.ruling == Ruling::Excepted);
        match lacking {
            // It would only put the same question again.
            Some(role) if self.is_of_deferred_run && is_plain_yes && runs_nothing => {
                Err(Unfit::LacksRole(role.clone()))
            }
            _ => Ok(()),
        }
    }

    /// A row in `except` or `include` is done as the answer says, whatever becomes of its group.
    fn hold_back_unusual_rows(&self, answer: &mut Answer) -> Result<(), String> {
        let settled: BTreeSet<_> = answer.except.iter().chain(&answer.include).copied().collect();
        let kept: BTreeSet<_> = answer.edits.iter().map(|edit| edit.row).chain(answer.defer.iter().copied()).collect();
        let named = &settled | &kept;
        let [left_out, deferred] = [false, true].map(|lacks_role| {
            let is_held = |row: &Row| !named.contains(&row.number) && answer.lacks(&row.roles).is_some() == lacks_role;
            &unusual::held_back(self.rows(), is_held) - &settled
        });
        if let Some(row) = left_out.intersection(&kept).next() {
            return Err(format!("Row {row} goes with an unusual row. Put that one in include, defer or except."));
        }
        answer.defer.extend(deferred.difference(&left_out));
        answer.except.extend(left_out);
        answer.except.sort_unstable();
        Ok(())
    }

    fn check(&self, answer: &Answer, has_message: bool) -> Result<(), String> {
        let Answer { decision, limit, any_destination, except, include, defer, input, edits, .. } = answer;
        if !self.offers(*decision) {
            let choices = text::list(self.choices.iter().map(Decision::to_string), 9);
            return Err(format!(
                "decision: this question can't be answered with {decision}. Its choices are {choices}."
            ));
        }
        if *limit == Some(0) {
            return Err("limit: it counts this call too, so it is at least 1.".into());
        }
        if *decision != Decision::Deny && limit.is_some_and(|limit| limit < self.units) {
            let units = self.units;
            return Err(format!(
                "limit: this one call has {units} recipients or items, and a yes covers all of it. Give {units} or more, or say no."
            ));
        }
        if *decision == Decision::AllowPlan && limit.is_some() {
            return Err("limit: allow-plan covers exactly its rows. Leave rows out with except.".into());
        }
        let edited: Vec<_> = edits.iter().map(|edit| edit.row).collect();
        let lists = [("except", except), ("include", include), ("defer", defer), ("edits", &edited)];
        let others = [
            ("anyDestination", *any_destination, Decision::AllowRun),
            ("message", has_message && *decision != Decision::AllowPlan, Decision::Deny),
            ("input", input.is_some(), Decision::Allow),
        ];
        let mut fields = others.into_iter().chain(lists.map(|(name, it)| (name, !it.is_empty(), Decision::AllowPlan)));
        if let Some((field, _, only)) = fields.find(|(_, is_given, only)| *is_given && only != decision) {
            return Err(format!("{field}: only {only} can have it."));
        }
        let rows: BTreeSet<_> = self.rows().iter().map(|row| row.number).collect();
        for (field, list) in lists {
            if let Some(row) = list.iter().find(|row| !rows.contains(row)) {
                return Err(format!("{field}: this plan has no row {row}. permission.plan gives its rows' numbers."));
            }
            if let Some(row) = list.iter().find(|row| field != "except" && except.binary_search(row).is_ok()) {
                return Err(format!("Row {row} is in both except and {field}."));
            }
        }
        if edited.iter().collect::<BTreeSet<_>>().len() < edited.len() {
            return Err("edits: a row is there twice.".into());
        }
        // With no reasons, it is a running tool's own question.
        let has_started = self.seen.is_empty() || self.seen.iter().any(|seen| seen.0 == ReasonKind::Uncertain);
        match has_started && answer.only_edit().is_some() {
            true => Err("input: this call has started already, so it can't be corrected.".into()),
            false => Ok(()),
        }
    }
}
