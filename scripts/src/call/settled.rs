//! How a call ended: its record, and what its caller gets.

use std::sync::Arc;

use serde_json::value::RawValue;
use sluicegate_journal::replay::Entry;
use sluicegate_journal::{Call, JobId, Outcome, Record, Undoable, Write};
use sluicegate_protocol::frame::Unshaped;
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{CallError, ErrorCode, ErrorName, FileChange, FilesChanged, text};

use super::request::CallHistory;
use crate::questions::{Asked, kinds};
use crate::{for_model, shorten};

const MESSAGE_CHARS: usize = 20_000;

#[derive(Debug)]
pub struct Settled {
    pub call: Call,
    pub outcome: Outcome,
    pub result: Result<Delivered, CallError>,
    pub files: Option<FilesChanged>,
    /// For a call that its backend can take back.
    pub undoable: Option<Arc<Undoable>>,
    /// What its tool has to tell the model, redacted.
    pub remark: Option<String>,
    /// It never reached its tool, so it did none of its work.
    pub was_unsent: bool,
}

#[derive(Debug)]
pub enum Delivered {
    Value(Arc<RawValue>),
    /// The fields of a `ResultRef`, and its own entry for the record.
    Ref(Arc<RawValue>, Entry),
    /// For a call that wasn't made: a value of unknown shape.
    StandIn(Box<Unshaped>),
}

impl Delivered {
    /// How a run's record has it.
    pub fn entry(&self, step: u32, at: u64) -> Entry {
        match self {
            Self::Value(value) => Entry::Answer { step, at, value: value.clone(), is_ref: false },
            Self::Ref(value, _) => Entry::Answer { step, at, value: value.clone(), is_ref: true },
            Self::StandIn(value) => Entry::StandIn { step, at, value: value.clone() },
        }
    }
}

impl Settled {
    pub fn answered(call: Call, delivered: Delivered, output: String, bytes: u64) -> Self {
        Self {
            call,
            outcome: Outcome::Answered { output, bytes },
            result: Ok(delivered),
            files: None,
            undoable: None,
            remark: None,
            was_unsent: false,
        }
    }

    /// `outcome` is made from the message as an event shows it. The caller gets more of it.
    pub fn unanswered(call: Call, redactor: &Redactor, message: &str, outcome: impl FnOnce(String) -> Outcome) -> Self {
        let message = redactor.redact(message);
        let outcome = outcome(shorten::output(&message));
        let name = if outcome.code().is_some() { ErrorName::ToolError } else { ErrorName::Declined };
        let error = CallError { name, code: outcome.code(), message: message.clip(MESSAGE_CHARS) };
        Self { call, outcome, result: Err(error), files: None, undoable: None, remark: None, was_unsent: false }
    }

    /// For a call that goes no further. If an earlier attempt was cut off, that leaves it uncertain.
    pub fn failed(call: Call, past: &CallHistory, redactor: &Redactor, code: ErrorCode, message: &str) -> Self {
        match past.started.clone().filter(|_| past.is_in_doubt()) {
            Some(call) => {
                let message = for_model::not_repeated(&call.tool, message);
                Self::unanswered(call, redactor, &message, |message| Outcome::Uncertain { message })
            }
            None => Self::unanswered(call, redactor, message, |message| Outcome::Failed { code, message }),
        }
    }

    /// For a call whose job ended at its question. `uncertain`: that was whether to make it a second time.
    pub fn withdrawn(call: Call, asked: &Asked, uncertain: bool, redactor: &Redactor) -> Self {
        let reasons = kinds(&asked.request.reasons);
        let message = for_model::cancelled(&call.tool);
        Self::unanswered(call, redactor, &message, |message| Outcome::Declined {
            message,
            reasons,
            unasked: None,
            uncertain,
        })
    }

    pub fn writes(&self, job: &JobId, duration_ms: Option<u64>) -> Vec<Write> {
        let settled = Record::CallSettled { call: self.call.clone(), outcome: self.outcome.clone(), duration_ms };
        let records = self.files.clone().map(Record::FilesChanged).into_iter().chain([settled]);
        let undoable = self.undoable.clone().map(|it| Write::Undoable(job.clone(), self.call.id.clone(), it));
        records.map(|record| Write::Record(Some(job.clone()), record)).chain(undoable).collect()
    }
}

pub fn files_changed(redactor: &Redactor, call: &Call, files: Vec<FileChange>) -> Option<FilesChanged> {
    let label = format!("{} {}", call.tool, text::list(files.iter().map(|file| &file.path), 2));
    let (id, run) = (call.id.clone(), call.place.as_ref().map(|place| place.run.clone()));
    (!files.is_empty()).then(|| FilesChanged {
        change_set_id: id.clone(),
        tool_use_id: Some(id),
        run_id: run,
        label: redactor.redact(&label).clip(200),
        files: redactor.files(files),
    })
}
