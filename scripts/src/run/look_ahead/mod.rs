//! Looks ahead in a run, to find the calls that it will make.
//!
//! `walk` lets the script go on without changing anything, `unknowns` finds which parts of its calls can't be known
//! yet, and the gate drafts a plan of them.

mod circling;
mod rehearse;
mod unknowns;
mod walk;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::Value;
use sluicegate_gate::plan::{self, ComputedFrom, Draft, Foreseen, Material, Outline, stand_in};
use sluicegate_gate::{Foresight, History, Key, LeftOutRows};
use sluicegate_journal::now;
use sluicegate_journal::replay::Entry;
use sluicegate_protocol::{FailureClass, json};
use sluicegate_runtime::Worker;
use tokio::sync::mpsc::UnboundedSender;

use self::unknowns::Marked;
use self::walk::{Met, Walked};
use super::ending::Ending;
use super::machine::Bounds;
use super::pump::Script;
use super::workers::Workers;
use crate::call::CallScope;
use crate::for_model;
use crate::toolbox::QUERY_TOOL;

/// The inputs of one plan's rows. Past this it is incomplete.
const MOST_PLAN_BYTES: usize = 8 << 20;
/// What a yes adds to a run's bounds for each row: a share of a call, for retries and polls, and of a second.
const SPARE_CALLS_IN: u32 = 5;
const ROWS_A_SECOND: u64 = 2;

pub struct LookAhead<'a> {
    pub real: &'a CallScope,
    pub script: &'a Script,
    pub workers: &'a Workers,
    /// The real run's, as they stand.
    pub bounds: Bounds,
    /// The real run's record.
    pub entries: Vec<Entry>,
    /// The step of the call that waits, or 0 in a dry run.
    pub asking: u32,
    /// Takes what `pure` reads answer, as it comes, so that a restart doesn't pay for it again.
    pub to_record: UnboundedSender<Entry>,
}

/// What a real run is to do after a look-ahead.
#[derive(Default)]
pub struct Outlook {
    /// What to show, if anything would ask.
    pub draft: Option<Draft>,
    /// What to add to its record.
    pub entries: Vec<Entry>,
}

impl LookAhead<'_> {
    /// Fails the run if this is its first look-ahead, and its job can't fit its bounds.
    pub async fn before_call(self) -> Result<Outlook, Ending> {
        let mut outlook = Outlook::default();
        if self.settle_left_out_rows().await == Some(true) {
            return Ok(outlook);
        }
        let (at, began) = (now(), Instant::now());
        let Some(walked) = self.start_walk(LeftOutRows::PassOver).await else { return Ok(outlook) };
        let needs = Bounds { work: began.elapsed() + walked.sleeps, calls: walked.last_step, ..self.bounds };
        let asks = self.would_ask(&walked, at).await;
        let excess = self.excess(&walked, asks);
        let mut granted = Bounds { calls: 0, work: Duration::ZERO, ..needs };
        if asks || excess.is_some() {
            let (marked, is_whole) = self.mark_unknowns(&walked).await;
            let is_first = self.real.planning().is_some_and(|planning| planning.foresight() == Foresight::Due);
            if let Some(excess) = excess.filter(|_| is_first && marked.len() == walked.rows.len()) {
                return Err(excess);
            }
            if asks {
                granted = self.raised(needs, marked.len() as u32);
                outlook.draft = self.draft(walked, marked, is_whole, at).await;
            }
        }
        outlook.entries.push(Entry::LookedAhead { calls: granted.calls, seconds: granted.work.as_secs() });
        Ok(outlook)
    }

    /// The plan of a whole script, and how that would end. The model gets it, so what was read marks the conversation.
    pub async fn dry_run(self, worker: Box<Worker>) -> Option<(Draft, Ending)> {
        let at = now();
        let walked = self.walk(worker, LeftOutRows::PassOver).await?;
        let (marked, is_whole) = self.mark_unknowns(&walked).await;
        let ending = match walked.ending.clone() {
            Ending::Returned { .. } if !is_whole => Ending::Refused(FailureClass::Stalled, for_model::CIRCLING.into()),
            ending => ending,
        };
        let scope = walked.scope.clone();
        let draft = self.draft(walked, marked, is_whole, at).await?;
        self.real.context.gate.keep_marks(&scope.context.gate).await.ok()?;
        let ending = draft.refusal.clone().map_or(ending, |why| Ending::Refused(FailureClass::Refused, why));
        Some((draft, ending))
    }

    /// Finds out whether the script can go on from the rows that are left out. Says whether the call that waits is one.
    async fn settle_left_out_rows(&self) -> Option<bool> {
        let run = &self.real.run.as_ref()?.id;
        let gate = &self.real.context.gate;
        gate.read(|history| history.has_unsettled_rows(run)).then_some(())?;
        let walked = self.start_walk(LeftOutRows::Throw).await?;
        let returned = matches!(walked.ending, Ending::Returned { .. });
        let died_of_one = matches!(&walked.ending, Ending::Threw(failure) if failure.class == FailureClass::Declined);
        let went_on = walked.scope.context.gate.read(|history| history.went_on_from_errors(run, returned, died_of_one));
        // A deferred call hasn't failed, so nothing may be done about its failure, such as an apology.
        let is_new = |history: &History, met: &Met| met.number > history.last_row(run);
        let reacts = gate.read(|history| history.has_deferred(run) && walked.rows.iter().any(|it| is_new(history, it)));
        gate.settle_left_out(run, if went_on && !reacts { LeftOutRows::Throw } else { LeftOutRows::PassOver });
        Some(walked.is_asked_left_out)
    }

    async fn start_walk(&self, left_out: LeftOutRows) -> Option<Walked> {
        self.walk(self.worker().await?, left_out).await
    }

    async fn would_ask(&self, walked: &Walked, at: u64) -> bool {
        let as_given = |input| Marked { input, computed_from: ComputedFrom::Nothing };
        let marked = walked.rows.iter().map(|row| as_given(row.call.input.clone())).collect();
        let outline = self.outline(walked, marked, false, at).await;
        let gate = &self.real.context.gate;
        let (policy, history) = (gate.policy(self.real.kept()), gate.read(Clone::clone));
        self.off_thread(move || plan::would_ask(&policy, history, &outline)).await == Some(true)
    }

    async fn draft(&self, walked: Walked, marked: Vec<Marked>, is_whole: bool, at: u64) -> Option<Draft> {
        let outline = self.outline(&walked, marked, is_whole, at).await;
        let gate = &self.real.context.gate;
        let (policy, history) = (gate.policy(self.real.kept()), gate.read(Clone::clone));
        let attempt = self.script.attempt.clone();
        let cancel = self.real.cancel.clone();
        let made_up = walked.variants;
        let entries: Vec<_> = self.entries.iter().cloned().chain(walked.entries).collect();
        self.off_thread(move || {
            let real = |entry: &&Entry| !matches!(entry, Entry::Answer { step, .. } if made_up.get(step).is_some_and(|it| !it.is_expected));
            let mut answers = answers(entries.iter().filter(real), attempt.steps).take_while(|_| !cancel.is_cancelled());
            plan::draft(&policy, history, outline, Material { script: &attempt.script, answers: &mut answers })
        })
        .await
    }

    /// If the journal can't say, the rows are judged as if nothing were used. Each call is still counted in its turn.
    async fn quotas_used(&self, walked: &Walked) -> HashMap<Key, i64> {
        let context = &self.real.context;
        let policy = context.gate.policy(self.real.kept());
        let uses: HashMap<_, _> =
            walked.rows.iter().flat_map(|row| policy.quota_uses(&row.call)).map(|it| (it.total, it)).collect();
        if uses.is_empty() {
            return HashMap::new();
        }
        let uses: Vec<_> = uses.into_values().collect();
        context.store.quotas_used(&self.real.call_id(self.asking), &uses).await.unwrap_or_default()
    }

    async fn outline(&self, walked: &Walked, marked: Vec<Marked>, is_whole: bool, at: u64) -> Outline {
        let quotas_used = self.quotas_used(walked).await;
        let mut learned = walked.scope.context.gate.learned_ahead().into_iter().peekable();
        let mut rows = Vec::new();
        // Once a deferred run has cut a group short, its steps no longer tell its rows.
        let groups = self.real.run.as_ref().map(|run| &run.groups).filter(|_| self.asking == 1);
        for (met, Marked { input, computed_from }) in walked.rows.iter().zip(marked) {
            let mut call = sluicegate_gate::Call { input, ..met.call.clone() };
            // Its backend was shown made-up values.
            if computed_from != ComputedFrom::Nothing && stand_in::has_computed_part(&call.input) {
                call.inspected = None;
            }
            let is_known = call.input == met.call.input;
            let before = std::iter::from_fn(|| learned.next_if(|(step, _)| *step < met.step));
            rows.push(Foreseen {
                number: met.number,
                given: met.call.input.clone(),
                group: groups.and_then(|groups| groups.get(met.step as usize - 1).copied()),
                is_asked: met.step == self.asking,
                computed_from: match (computed_from, met.quotes) {
                    (ComputedFrom::Nothing, Some(row)) => ComputedFrom::Row(row),
                    _ => computed_from,
                },
                learned_before: before.map(|(_, fact)| fact).collect(),
                diff: met.diff.clone().filter(|_| is_known),
                call,
            });
        }
        let is_complete = is_whole && matches!(walked.ending, Ending::Returned { .. });
        Outline { rows, learned_last: learned.map(|(_, fact)| fact).collect(), is_complete, quotas_used, at }
    }

    /// Why the job can't fit its run. A yes would raise the run's bounds as far as the operator allows.
    fn excess(&self, walked: &Walked, asks: bool) -> Option<Ending> {
        let limits = &self.script.limits;
        let most = if asks {
            Bounds { calls: limits.most_calls(), work: limits.most_work(), ..self.bounds }
        } else {
            self.bounds
        };
        if walked.last_step > most.calls || matches!(walked.ending, Ending::Calls(_)) {
            let needed = Some(walked.last_step).filter(|_| !matches!(walked.ending, Ending::Calls(_)));
            return Some(Ending::Refused(
                FailureClass::CallLimit,
                for_model::too_many_calls(needed, most.calls, limits),
            ));
        }
        let too_slow = || for_model::too_much_sleep(walked.sleeps, most.work, limits);
        (walked.sleeps > most.work).then(|| Ending::Refused(FailureClass::TimeLimit, too_slow()))
    }

    fn raised(&self, needs: Bounds, rows: u32) -> Bounds {
        let limits = &self.script.limits;
        let work = self.bounds.work + needs.work + Duration::from_secs(u64::from(rows) / ROWS_A_SECOND);
        let calls = needs.calls + rows / SPARE_CALLS_IN;
        Bounds { calls: calls.min(limits.most_calls()), work: work.min(limits.most_work()), ..needs }
    }

    /// How long one pass through the script may take.
    fn time(&self) -> Duration {
        self.bounds.work.min(Duration::from_secs(self.script.limits.look_ahead_seconds))
    }

    async fn worker(&self) -> Option<Box<Worker>> {
        self.real.cancel.run_until_cancelled(self.workers.take(self.real, self.script)).await?.ok()
    }

    /// Stop doesn't wait for it.
    async fn off_thread<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        self.real.cancel.run_until_cancelled(tokio::task::spawn_blocking(work)).await?.ok()
    }
}

/// Each answer with its tool's name, parsed only when it is wanted. What a query finds is put down to the tool whose
/// answer it searched.
fn answers<'a>(entries: impl Iterator<Item = &'a Entry>, base: u32) -> impl Iterator<Item = (String, Value)> {
    let mut tools = HashMap::new();
    let mut searched = Vec::new();
    entries.filter_map(move |entry| match entry {
        Entry::Call { tool, .. } => {
            tools.insert(base + 1 + tools.len() as u32, tool.as_str());
            None
        }
        Entry::Answer { step, is_ref: true, .. } => {
            searched.extend(tools.get(step).copied().filter(|tool| *tool != QUERY_TOOL && !searched.contains(tool)));
            None
        }
        Entry::Answer { step, value, .. } => {
            let tool = *tools.get(step)?;
            let name = if tool == QUERY_TOOL { searched.join(" or ") } else { tool.to_owned() };
            Some((name, json::parse(value.get(), json::MAX_DEPTH).ok()?))
        }
        _ => None,
    })
}
