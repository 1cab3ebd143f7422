//! Finds what a walk can't know, by playing its record again with other made-up answers, another clock and other
//! chance. These replays make no call, so they all have the same reads, and their calls line up by step.

use std::collections::HashMap;

use futures_util::FutureExt;
use serde_json::Value;
use sluicegate_gate::plan::{ComputedFrom, gap, stand_in};
use sluicegate_journal::replay::Entry;
use sluicegate_protocol::frame::Reading;
use sluicegate_protocol::{ScriptRun, json};

use super::walk::{Met, OtherAnswer, Walked, named};
use super::{LookAhead, MOST_PLAN_BYTES};
use crate::run::ending::Ending;
use crate::run::machine::{Bounds, Effect, Exit, Input, Machine, Mode};
use crate::run::pump::{Arrival, Work, pump};
use crate::run::recording::Recording;
use crate::run::story::Story;
use crate::tasks::task;

/// It changes every second and millisecond that a script writes, and little that it decides.
const SMALL_SHIFT_MS: u64 = 1_001;
/// It changes every minute too.
const LARGE_SHIFT_MS: u64 = 61_001;
/// A script that has none of these words reads neither the clock nor chance.
const CLOCK_OR_CHANCE: [&str; 5] = ["date", "time", "random", "uuid", "secrets"];

/// A row's input with its gaps marked, and the answers that those come from.
pub struct Marked {
    pub input: Value,
    pub computed_from: ComputedFrom,
}

/// How a replay is to differ from its walk.
struct Variation<'a> {
    has_other_answer: &'a (dyn Fn(&OtherAnswer) -> bool + Sync),
    shift_ms: u64,
    reseeds: bool,
}

/// How it did differ.
#[derive(Default)]
struct Replayed {
    /// The inputs of the rows that changed, by step.
    changed: HashMap<u32, Value>,
    /// The last step up to which it called the same tools.
    agreed_until: u32,
    /// It did so to the end, and ended in the same way.
    is_whole: bool,
}

impl LookAhead<'_> {
    /// The walk's rows, up to the first that may not come at all. Also says whether the script's end is as certain.
    pub(super) async fn mark_unknowns(&self, walked: &Walked) -> (Vec<Marked>, bool) {
        let is_made_up = |other: &OtherAnswer| !other.is_expected;
        let varied = Variation { has_other_answer: &is_made_up, shift_ms: SMALL_SHIFT_MS, reseeds: false };
        let varied = self.replay(walked, varied).await;
        // Real answers come in another order, and so each row gets another of the run's random ids.
        let script = self.script.attempt.script.to_ascii_lowercase();
        let later = match CLOCK_OR_CHANCE.iter().any(|word| script.contains(word)) && walked.rows.len() > 1 {
            true => {
                let later = Variation { has_other_answer: &|_| false, shift_ms: LARGE_SHIFT_MS, reseeds: true };
                Some(self.replay(walked, later).await).filter(|later| later.agreed_until >= varied.agreed_until)
            }
            false => None,
        };
        let marked = |row: &Met| {
            let given = &row.call.input;
            if row.step == self.asking {
                return Some(given.clone());
            }
            let later = later.as_ref().and_then(|later| later.changed.get(&row.step));
            let marked = later.and_then(|later| gap::mark_passing(&row.call, later, LARGE_SHIFT_MS));
            let marked = marked.unwrap_or_else(|| given.clone());
            match varied.changed.get(&row.step) {
                Some(other) => gap::mark(&marked, other, SMALL_SHIFT_MS),
                None => (row.step <= varied.agreed_until).then_some(marked),
            }
        };
        let inputs: Vec<_> = walked.rows.iter().map_while(marked).collect();
        let is_whole = varied.is_whole && inputs.len() == walked.rows.len();

        let is_computed =
            |(row, input): (&Met, &Value)| varied.changed.contains_key(&row.step) && stand_in::has_computed_part(input);
        let needs_tracing = walked.rows.iter().zip(&inputs).any(is_computed)
            || inputs.len() > 1 && walked.variants.values().any(|other| other.is_expected);
        let sources = if needs_tracing { self.trace(walked).await } else { HashMap::new() };
        let marked = walked.rows.iter().zip(inputs).map(|(row, input)| {
            let unknown = if is_computed((row, &input)) { ComputedFrom::Several } else { ComputedFrom::Nothing };
            Marked { computed_from: sources.get(&row.step).copied().unwrap_or(unknown), input }
        });
        (marked.collect(), is_whole)
    }

    /// By step: the answers that each row is worked out from, as far as that can be told.
    ///
    /// Each answer has a code with as many bits set as every other's, and is varied in the replays that those stand for.
    /// A row that changes in just one code's replays comes from that answer alone. Ten replays tell 252 answers apart.
    async fn trace(&self, walked: &Walked) -> HashMap<u32, ComputedFrom> {
        let mut rows: Vec<_> = walked.variants.values().map(|other| other.row).collect();
        rows.sort_unstable();
        rows.dedup();
        let codes_of = |bits: u32| (0..1u32 << bits).filter(move |code| code.count_ones() == bits.div_ceil(2));
        let bits = (1..24).find(|bits| codes_of(*bits).count() >= rows.len()).unwrap_or(0);
        let codes: HashMap<_, _> = rows.into_iter().zip(codes_of(bits)).collect();

        let mut changed_in: HashMap<u32, u32> = HashMap::new();
        let mut agreed_until = u32::MAX;
        for bit in (0..bits).map(|place| 1 << place) {
            let has_other_answer = |other: &OtherAnswer| codes[&other.row] & bit != 0;
            let replayed = self
                .replay(walked, Variation { has_other_answer: &has_other_answer, shift_ms: 0, reseeds: false })
                .await;
            replayed.changed.keys().for_each(|step| *changed_in.entry(*step).or_default() |= bit);
            agreed_until = agreed_until.min(replayed.agreed_until);
        }
        let rows_by_code: HashMap<_, _> = codes.into_iter().map(|(row, code)| (code, row)).collect();
        let source = |step: u32| match changed_in.get(&step) {
            Some(code) => rows_by_code.get(code).map_or(ComputedFrom::Several, |row| ComputedFrom::Row(*row)),
            None => ComputedFrom::Nothing,
        };
        walked.rows.iter().map(|row| row.step).filter(|step| *step <= agreed_until).map(|it| (it, source(it))).collect()
    }

    async fn replay(&self, walked: &Walked, variation: Variation<'_>) -> Replayed {
        let mut replayed = Replayed::default();
        let Some(worker) = self.worker().await else { return replayed };
        let reseed = variation.reseeds.then_some(Entry::Reseed);
        let varied = walked.entries.iter().map(|entry| variation.apply(entry, walked));
        let entries: Vec<_> = self.entries.iter().cloned().chain(reseed).chain(varied).collect();
        let tool = |entry: &Entry| if let Entry::Call { tool, .. } = entry { Some(tool.clone()) } else { None };
        let mut tools = entries.iter().filter_map(tool).collect::<Vec<_>>().into_iter();
        let rows: HashMap<_, _> = walked.rows.iter().map(|row| (row.step, row)).collect();

        let limits = &self.script.limits;
        let recording = Recording::new(self.script.attempt.steps, limits.record_mb);
        let bounds = Bounds { work: self.time(), wall: self.time(), calls: u32::MAX };
        let story = Story::of(ScriptRun::default(), limits);
        let redactor = self.real.context.redactor.clone();
        let mut machine = Machine::new(Mode::Replay, bounds, story, recording, limits.clone(), redactor);
        let mut work = Work::new();
        work.others.start(task(async { Arrival::Worker(worker, entries) }));
        work.give(self.real.cancel.clone().cancelled_owned().map(|()| Input::End(Ending::Stopped)));
        let mut has_strayed = false;
        let mut bytes = 0;
        let exit = pump(&mut machine, self.script, work, |effect, work| {
            let Effect::Heard(request) = effect else { return };
            let step = request.step;
            let planned = rows.get(&step);
            bytes += planned.map_or(0, |_| request.bytes());
            has_strayed |= tools.next().as_ref() != Some(&request.tool) || bytes > 2 * MOST_PLAN_BYTES;
            if has_strayed {
                return work.give(std::future::ready(Input::End(Ending::Stopped)));
            }
            replayed.agreed_until = step;
            let Some(planned) = planned else { return };
            let request = named(&walked.stand_ins, request);
            if request.hash() != planned.hash {
                let given = request.input.ok().and_then(|input| json::parse(input.get(), json::MAX_DEPTH).ok());
                let mut other: Value = given.unwrap_or_default();
                planned.tool.mend(&mut other, limits.input_depth);
                replayed.changed.extend((other != planned.call.input).then_some((step, other)));
            }
        })
        .await;
        replayed.is_whole = !has_strayed && tools.len() == 0 && matches!(exit, Exit::Ended(Ending::Returned { .. }));
        replayed
    }
}

impl Variation<'_> {
    fn apply(&self, entry: &Entry, walked: &Walked) -> Entry {
        let other = |step: &u32| walked.variants.get(step).filter(|other| (self.has_other_answer)(other));
        match entry {
            Entry::Clock(readings) => {
                Entry::Clock(readings.iter().map(|it| Reading { at: it.at + self.shift_ms, ..*it }).collect())
            }
            Entry::Answer { step, at, .. } | Entry::StandIn { step, at, .. } => {
                other(step).map_or_else(|| entry.clone(), |other| other.answer.entry(*step, *at))
            }
            _ => entry.clone(),
        }
    }
}
