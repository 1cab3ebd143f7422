//! A question for the person, and the grant that a lasting answer to it makes.

use std::collections::HashSet;

use serde_json::Value;
use sluicegate_protocol::{Decision, Effect, Reason, ReasonKind, Upcoming, text};

use crate::Call;
use crate::history::Given;
use crate::key::Key;
use crate::profile::Amount;
use crate::rules::{Concern, taint};

/// A grant covers only what is listed, so the destinations past this many ask again.
const MAX_UPCOMING: usize = 500;

/// A call that waits for a yes.
#[derive(Clone, Debug)]
pub struct Question {
    pub(crate) call: Call,
    reasons: Vec<Reason>,
    /// Everything that a lasting yes would cover.
    shown: Vec<Key>,
    upcoming: Upcoming,
}

/// What the person said.
#[derive(Clone, Copy, Debug)]
pub struct Answer {
    pub decision: Decision,
    /// How many recipients, items or else calls a lasting yes covers, this call's included.
    pub limit: Option<u64>,
    /// With `allow-run`: wherever the calls send data.
    pub any_destination: bool,
    /// Epoch milliseconds.
    pub at: u64,
}

impl Question {
    pub(crate) fn new(call: Call, concerns: Vec<Concern>) -> Self {
        let shown = concerns.iter().flat_map(|concern| &concern.shown).copied().collect();
        let reasons = concerns.into_iter().map(|concern| concern.reason).collect();
        Self { call, reasons, shown, upcoming: Upcoming::default() }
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
        let has = |kind| self.reasons.iter().any(|reason| reason.kind == kind);
        let may_last = self.call.tool.effect != Effect::Pay && !has(ReasonKind::Catastrophe);
        let choices = [
            (Decision::Allow, true),
            (Decision::AllowRun, may_last && self.call.run.is_some()),
            (Decision::AllowAlways, may_last && !has(ReasonKind::Pattern)),
            (Decision::Deny, true),
        ];
        choices.into_iter().filter_map(|(decision, offered)| offered.then_some(decision)).collect()
    }

    /// The call in one line, made from its input and not from the script's account of itself.
    pub fn summary(&self) -> String {
        let Call { tool, input, .. } = &self.call;
        let (commands, paths) = (tool.commands(input), tool.paths(input));
        let mut summary = tool.name.clone();
        if let Amount::Sum(sum) = tool.amount(input) {
            summary += &format!(" of {sum}");
        }
        let destinations = self.destinations();
        if commands.iter().any(Option::is_some) {
            summary += &format!(": {}", text::list(commands.iter().flatten(), 3));
        } else if !paths.is_empty() {
            summary += &format!(": {}", text::list(paths, 3));
        } else if destinations.is_empty() && tool.items(input) > 1 {
            summary += &format!(": {}", text::count(tool.items(input), "item"));
        }
        if !destinations.is_empty() {
            let joint = if self.call.is_change() { " to" } else { ":" };
            summary += &format!("{joint} {}", text::list(destinations, 3));
        }
        summary
    }

    /// Where the call sends data, as parsed.
    pub fn destinations(&self) -> Vec<String> {
        let mut listed = HashSet::new();
        let destinations = self.call.tool.destinations(&self.call.input);
        destinations.iter().map(ToString::to_string).filter(|text| listed.insert(text.clone())).collect()
    }

    /// The calls of the same tool that are queued behind this one.
    pub fn upcoming(&self) -> Upcoming {
        self.upcoming.clone()
    }

    /// Adds one queued call of the same tool, before the question is shown. A lasting yes covers its destinations.
    pub fn add_upcoming(&mut self, input: &Value) {
        self.upcoming.calls += 1;
        let tool = &self.call.tool;
        let destinations = tool.destinations(input).into_iter().map(|it| (it.grant_key(), it.to_string()));
        let commands = tool.commands(input).into_iter().flatten().map(|it| (Some(taint::command_key(&it)), it));
        for (key, text) in destinations.chain(commands) {
            let listed = &mut self.upcoming.destinations;
            if listed.len() < MAX_UPCOMING && !listed.contains(&text) {
                listed.push(text);
                self.shown.extend(key);
            }
        }
    }

    /// The grant that an answer makes, if it outlasts this call, which takes `units` of its limit.
    pub(crate) fn grant(&self, answer: &Answer, units: u64) -> Option<Given> {
        let run = match answer.decision {
            Decision::AllowRun => Some(self.call.run_id()?.clone()),
            Decision::AllowAlways => None,
            _ => return None,
        };
        let mut kinds: Vec<_> = self.reasons.iter().map(|reason| reason.kind).collect();
        kinds.dedup();
        let mut shown = self.shown.clone();
        shown.sort_unstable();
        shown.dedup();
        let left = answer.limit.map(|limit| limit.saturating_sub(units));
        let anywhere = answer.any_destination && run.is_some();
        (left != Some(0)).then(|| Given { tool: self.call.tool.name.clone(), run, kinds, shown, anywhere, left })
    }
}
