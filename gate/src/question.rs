//! A question for the person. Every text that it gives is redacted.

use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{Decision, Effect, PermissionId, Reason, ReasonKind, Upcoming};

use crate::call::Case;
use crate::history::Ruling;
use crate::key::Key;
use crate::plan::Draft;
use crate::rules::{Concern, plan, retry, taint};
use crate::terms::Seen;
use crate::{Call, Fact, Terms};

/// A grant covers only what is listed, so the destinations past either bound ask again.
const MAX_UPCOMING: usize = 500;
const MAX_UPCOMING_BYTES: usize = 128 << 10;

/// A call that waits for a yes.
#[derive(Clone, Debug)]
pub struct Question {
    call: Call,
    reasons: Vec<Reason>,
    terms: Terms,
    upcoming: Upcoming,
    upcoming_bytes: usize,
    standing: Standing,
}

/// The parts of a question that depend on the history.
pub(crate) struct Grounds {
    reasons: Vec<Reason>,
    terms: Terms,
    standing: Standing,
}

/// Where its call stands with its run's plans.
#[derive(Clone, Debug)]
struct Standing {
    wants_plan: bool,
    /// Says that a call came for its row, if it is one.
    reached: Option<Fact>,
    /// That row is deferred, and whether this is the first call to come for it.
    deferred: Option<bool>,
}

impl Grounds {
    pub fn of(case: &Case, concerns: Vec<Concern>) -> Self {
        let has = |kind| concerns.iter().any(|concern| concern.reason.kind == kind);
        let may_last = case.tool.effect != Effect::Pay
            && ![ReasonKind::Catastrophe, ReasonKind::Uncertain, ReasonKind::Tool, ReasonKind::Rule]
                .into_iter()
                .any(has);
        let choices = [
            (Decision::Allow, true),
            (Decision::AllowRun, may_last && case.call.run.is_some()),
            (Decision::AllowAlways, may_last && !has(ReasonKind::Pattern) && !has(ReasonKind::Plan)),
            (Decision::Deny, true),
        ];
        let terms = Terms {
            call: case.call.key(),
            seen: concerns.iter().map(Seen::of).collect(),
            upcoming: Vec::new(),
            choices: choices.into_iter().filter_map(|(decision, offered)| offered.then_some(decision)).collect(),
            units: case.units,
            plan: None,
            is_plan_complete: false,
            planned_at: None,
            contents: case.call.contents_key(),
            roles: Reason::roles(concerns.iter().map(|concern| &concern.reason)),
            is_of_deferred_run: case.call.is_of_deferred_run(),
            repeats_row: retry::row(case),
        };
        let reasons = concerns.into_iter().map(|concern| concern.redacted(&case.policy.redactor)).collect();
        let deferred = case.row.filter(|found| found.row.is_deferred).map(|found| !found.is_reached);
        let standing = Standing { wants_plan: plan::wants_plan(case), reached: plan::reached(case), deferred };
        Self { reasons, terms, standing }
    }
}

impl Question {
    pub(crate) fn new(Grounds { reasons, terms, standing }: Grounds, call: Call) -> Self {
        Self { call, reasons, terms, upcoming: Upcoming::default(), upcoming_bytes: 0, standing }
    }

    /// The call that it is about.
    pub fn call(&self) -> &Call {
        &self.call
    }

    /// Every reason to ask, gravest first.
    pub fn reasons(&self) -> &[Reason] {
        &self.reasons
    }

    /// The decisions on offer.
    pub fn choices(&self) -> Vec<Decision> {
        self.terms.choices()
    }

    /// What to keep until it is answered.
    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    /// The calls of the same tool that are coming after this one.
    pub fn upcoming(&self) -> Upcoming {
        self.upcoming.clone()
    }

    /// Whether to look ahead before it is asked.
    pub fn wants_plan(&self) -> bool {
        self.standing.wants_plan
    }

    /// The row of an answered plan that its call is.
    pub fn row(&self) -> Option<u32> {
        if let Some(Fact::RowUsed { row, .. }) = self.standing.reached { Some(row) } else { None }
    }

    /// Whether that row is left for another run to make.
    pub fn is_deferred(&self) -> bool {
        self.standing.deferred.is_some()
    }

    /// The deferred row whose exact input its call has.
    pub fn newly_deferred_row(&self) -> Option<u32> {
        self.row().filter(|_| self.standing.deferred == Some(true))
    }

    /// What to store and apply if it is settled without being asked.
    pub fn facts(&self) -> Option<Fact> {
        self.standing.reached.clone()
    }

    /// Adds one coming call of the same tool, before the question is shown. A lasting yes covers its destinations.
    pub fn add_upcoming(&mut self, call: &Call, redactor: &Redactor) {
        self.upcoming.calls += 1;
        let destinations = call.destinations().into_iter().map(|it| (it.grant_key(), it.to_string()));
        let commands =
            call.tool.commands(&call.input).into_iter().flatten().map(|it| (Some(taint::command_key(&it)), it));
        destinations.chain(commands).for_each(|(key, text)| self.list(key, redactor.text(&text)));
    }

    /// Puts a plan before the person with it, and lists its usual rows of the same tool as coming.
    pub fn add_plan(&mut self, id: PermissionId, draft: &Draft, redactor: &Redactor) {
        for (row, call) in draft.rows.iter().zip(&draft.calls).skip(1) {
            if row.ruling == Ruling::Approved && call.tool.name == self.call.tool.name {
                self.add_upcoming(call, redactor);
            }
        }
        if draft.rows.len() > 1 || draft.amends_a_plan {
            self.terms.choices.insert(0, Decision::AllowPlan);
        }
        self.terms.plan = Some((id, draft.rows.clone()));
        self.terms.is_plan_complete = draft.plan.complete;
        self.terms.planned_at = Some(draft.at);
        // Only the plan knows which row its call differs from.
        let in_plan = draft.plan.rows[0].reasons.iter().filter(|reason| reason.kind == ReasonKind::Plan);
        let own = self.reasons.iter_mut().filter(|reason| reason.kind == ReasonKind::Plan);
        own.zip(in_plan).for_each(|(own, in_plan)| own.clone_from(in_plan));
    }

    fn list(&mut self, key: Option<Key>, text: String) {
        let listed = &mut self.upcoming.destinations;
        if listed.contains(&text) {
            return;
        }
        if listed.len() >= MAX_UPCOMING || self.upcoming_bytes + text.len() > MAX_UPCOMING_BYTES {
            self.upcoming.unlisted += 1;
            return;
        }
        self.upcoming_bytes += text.len();
        listed.push(text);
        self.terms.upcoming.extend(key);
    }
}
