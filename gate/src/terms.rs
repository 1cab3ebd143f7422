//! What a question showed, and so what an answer to it can cover. This is a stored format.

use serde::{Deserialize, Serialize};
use sluicegate_protocol::{Decision, PermissionId, ReasonKind, Respond, text};

use crate::history::{Given, Planned, Row, Ruling};
use crate::key::Key;
use crate::rules::Concern;
use crate::{Call, Fact};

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
}

/// One reason that the person was shown, with the particular things that it named.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Seen(pub ReasonKind, pub Vec<Key>);

/// What the person said.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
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
    /// Who said it.
    pub by: Option<String>,
}

impl Answer {
    pub fn new(decision: Decision) -> Self {
        Self { decision, limit: None, any_destination: false, except: Vec::new(), include: Vec::new(), by: None }
    }
}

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
        }
    }

    /// The decisions on offer.
    pub fn choices(&self) -> Vec<Decision> {
        self.choices.clone()
    }

    /// The answer in a request, or what is wrong with it.
    pub fn accept(&self, respond: &Respond) -> Result<Answer, String> {
        let Respond { decision, limit, any_destination, except, include, message, .. } = respond;
        let rows = self.plan.as_ref().map_or(0, |(_, rows)| rows.len() as u32);
        let unknown = |list: &[u32]| list.iter().copied().find(|row| !(1..=rows).contains(row));
        if !self.choices.contains(decision) {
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
        if *any_destination && *decision != Decision::AllowRun {
            return Err("anyDestination: only allow-run can have it.".into());
        }
        if message.is_some() && *decision != Decision::Deny {
            return Err("message: only deny can have it.".into());
        }
        if *decision == Decision::AllowPlan && limit.is_some() {
            return Err("limit: allow-plan covers exactly its rows. Leave rows out with except.".into());
        }
        for (field, list) in [("except", except), ("include", include)] {
            if !list.is_empty() && *decision != Decision::AllowPlan {
                return Err(format!("{field}: only allow-plan can have it."));
            }
            if let Some(row) = unknown(list) {
                return Err(format!("{field}: there is no row {row}. The rows are numbered from 1 to {rows}."));
            }
        }
        let [except, include] = [except, include].map(|list| {
            let mut list = list.clone();
            list.sort_unstable();
            list.dedup();
            list
        });
        if let Some(row) = except.iter().find(|row| include.binary_search(row).is_ok()) {
            return Err(format!("Row {row} is in both except and include."));
        }
        Ok(Answer {
            decision: *decision,
            limit: *limit,
            any_destination: *any_destination,
            except,
            include,
            by: respond.by.clone(),
        })
    }

    /// Whether `answer` is a yes that this question offered.
    pub(crate) fn is_yes(&self, answer: &Answer) -> bool {
        answer.decision != Decision::Deny
            && self.choices.contains(&answer.decision)
            && answer.limit.is_none_or(|limit| limit >= self.units)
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
        let mut kinds: Vec<_> = self.seen.iter().map(|seen| seen.0).collect();
        kinds.dedup();
        let mut shown: Vec<_> = self.seen.iter().flat_map(|seen| &seen.1).chain(&self.upcoming).copied().collect();
        shown.extend(call.command_keys());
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

    /// The plan's rows, each with the person's ruling on it.
    pub(crate) fn approval(&self, call: &Call, answer: &Answer) -> Option<Fact> {
        let (question, mut rows) = self.plan.clone()?;
        for row in &mut rows {
            row.ruling = match row.ruling {
                _ if answer.except.contains(&row.number) => Ruling::Excepted,
                Ruling::Unusual if answer.include.contains(&row.number) => Ruling::Approved,
                proposed => proposed,
            };
        }
        Some(Fact::Planned(Planned {
            question,
            run: call.run_id()?.clone(),
            rows,
            is_partial: false,
            is_complete: self.is_plan_complete,
            by: answer.by.clone(),
        }))
    }

    /// A lasting yes to a plan's first row doesn't cover the unusual rows after it.
    pub(crate) fn held_back(&self, call: &Call, answer: &Answer) -> Option<Fact> {
        let lasts = matches!(answer.decision, Decision::AllowRun | Decision::AllowAlways);
        let (question, rows) = self.plan.clone().filter(|_| lasts)?;
        let rows: Vec<_> = rows.into_iter().skip(1).filter(|row| row.ruling == Ruling::Unusual).collect();
        let run = call.run_id().filter(|_| !rows.is_empty())?.clone();
        Some(Fact::Planned(Planned {
            question,
            run,
            rows,
            is_partial: true,
            is_complete: false,
            by: answer.by.clone(),
        }))
    }
}
