//! What the calls of a run with plans share: what its look-aheads found, and the answers for rows that are passed over.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use sluicegate_gate::Foresight;
use sluicegate_gate::plan::stand_in;
use sluicegate_journal::replay::{Attempt, Entry};
use sluicegate_protocol::json;

use super::stand_ins::{Shape, StandIns, Variant};
use super::{CallScope, Delivered, Request};
use crate::tool::Declared;

pub struct Planning {
    attempt: Arc<Attempt>,
    has_looked_ahead: AtomicBool,
    /// What `pure` reads answered in a look-ahead, by their calls' hashes.
    pure_answers: Mutex<HashMap<[u64; 2], Arc<RawValue>>>,
    /// Whether this is a look-ahead's, and so keeps the answers of `pure` reads.
    is_ahead: bool,
}

impl Planning {
    pub fn new(attempt: Arc<Attempt>, has_looked_ahead: bool) -> Self {
        Self { attempt, has_looked_ahead: has_looked_ahead.into(), pure_answers: Mutex::default(), is_ahead: false }
    }

    /// For a look-ahead that goes on from these entries.
    pub fn ahead(attempt: Arc<Attempt>, entries: &[Entry]) -> Self {
        let planning = Self { is_ahead: true, ..Self::new(attempt, true) };
        planning.restore(entries);
        planning
    }

    pub fn foresight(&self) -> Foresight {
        if self.has_looked_ahead.load(Ordering::Relaxed) { Foresight::Done } else { Foresight::Due }
    }

    /// It has looked ahead, or has found that it can't.
    pub fn note_look_ahead(&self) {
        self.has_looked_ahead.store(true, Ordering::Relaxed);
    }

    pub fn pure_answer(&self, call: [u64; 2]) -> Option<Value> {
        json::parse(self.pure_answers.lock().get(&call)?.get(), json::MAX_DEPTH).ok()
    }

    /// Gives the answer that stands for this call from now on, which is an equal call's if that came first.
    pub fn keep_pure_answer(&self, call: [u64; 2], answer: Value) -> Value {
        if self.is_ahead {
            let raw = || to_raw_value(&answer).expect("a value is always JSON").into();
            self.pure_answers.lock().entry(call).or_insert_with(raw);
        }
        self.pure_answer(call).unwrap_or(answer)
    }

    /// Takes in the `pure` answers of a record.
    pub fn restore(&self, entries: &[Entry]) {
        for entry in entries {
            if let Entry::Pure { hash, value } = entry {
                self.pure_answers.lock().insert(*hash, value.clone());
            }
        }
    }

    /// Those of its `pure` answers that a record lacks.
    pub fn entries_after(&self, recorded: &[Entry]) -> Vec<Entry> {
        let mut answers = self.pure_answers.lock().clone();
        for entry in recorded {
            if let Entry::Pure { hash, .. } = entry {
                answers.remove(hash);
            }
        }
        answers.into_iter().map(|(hash, value)| Entry::Pure { hash, value }).collect()
    }
}

/// What a call is given when it isn't made. Its backend may have said what it would answer.
pub fn made_up_answer(
    scope: &CallScope,
    stand_ins: &mut StandIns,
    (row, variant): (u32, Variant),
    tool: &Declared,
    call: &sluicegate_gate::Call,
) -> Delivered {
    let input = &call.input;
    match (call.expected_answer(), variant) {
        (Some(expected), Variant::First) => Delivered::Value(to_raw_value(expected).expect("it is JSON").into()),
        (Some(expected), Variant::Second) => {
            stand_ins.answer(row, variant, &Shape { schema: None, example: Some(expected), input })
        }
        (None, _) => {
            let last = scope.context.last_answers.lock().get(&tool.spec().name).cloned();
            let example: Option<Value> = last.and_then(|last| json::parse(last.get(), json::MAX_DEPTH).ok());
            let shape = Shape { schema: tool.spec().output_schema.as_ref(), example: example.as_ref(), input };
            stand_ins.answer(row, variant, &shape)
        }
    }
}

/// What a real run's script is given for a row that is passed over.
pub fn pass_over(scope: &CallScope, row: u32, tool: &Declared, call: &sluicegate_gate::Call) -> Delivered {
    let mut stand_ins = StandIns::new(scope.planning().map_or("", |planning| &planning.attempt.script));
    made_up_answer(scope, &mut stand_ins, (row, Variant::First), tool, call)
}

/// A real call with its stand-ins named, if it holds the answer of a row that was passed over.
pub fn holding_passed_row(scope: &CallScope, request: &Request) -> Option<Request> {
    let run = &scope.run.as_ref()?.id;
    let gate = &scope.context.gate;
    gate.read(|history| history.has_passed_over(run)).then_some(())?;
    let input = StandIns::new("").named(json::parse(request.input.as_ref().ok()?.get(), json::MAX_DEPTH).ok()?);
    let places = stand_in::places(&input);
    gate.read(|history| places.iter().any(|(row, _)| history.is_left_out(run, *row))).then_some(())?;
    Some(Request { input: Ok(to_raw_value(&input).ok()?.into()), ..request.clone() })
}
