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
use tokio::sync::mpsc::UnboundedSender;

use super::stand_ins::{Shape, StandIns, Variant};
use super::{CallScope, Delivered, Request};
use crate::tool::Declared;

type PureAnswers = Mutex<HashMap<[u64; 2], Arc<RawValue>>>;

pub struct Planning {
    attempt: Arc<Attempt>,
    has_looked_ahead: AtomicBool,
    /// What `pure` reads answered in a look-ahead, by their calls' hashes.
    pure_answers: Arc<PureAnswers>,
    /// In a look-ahead: takes each new answer of a `pure` read to the real run's record.
    to_record: Option<UnboundedSender<Entry>>,
}

impl Planning {
    pub fn new(attempt: Arc<Attempt>, has_looked_ahead: bool) -> Self {
        Self { attempt, has_looked_ahead: has_looked_ahead.into(), pure_answers: Arc::default(), to_record: None }
    }

    /// For a look-ahead, which shares its `pure` answers with the `real` run.
    pub fn ahead(attempt: Arc<Attempt>, real: Option<&Self>, to_record: UnboundedSender<Entry>) -> Self {
        let pure_answers = real.map(|real| real.pure_answers.clone()).unwrap_or_default();
        Self { pure_answers, to_record: Some(to_record), ..Self::new(attempt, true) }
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
        if let Some(to_record) = &self.to_record {
            self.pure_answers.lock().entry(call).or_insert_with(|| {
                let value: Arc<RawValue> = to_raw_value(&answer).expect("a value is always JSON").into();
                to_record.send(Entry::Pure { hash: call, value: value.clone() }).ok();
                value
            });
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
