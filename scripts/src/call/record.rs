//! One call's events: its start, its end, and the files that it changed.

use std::time::Instant;

use serde_json::Value;
use sluicegate_gate::Profile;
use sluicegate_protocol::{
    CallError, CallStatus, ErrorCode, ErrorName, EventBody, FileChange, FilesChanged, ReasonKind, ToolCall, build, text,
};

use super::{Delivered, Lane, Request};
use crate::journal::Record;
use crate::live::Live;
use crate::redact::Redactor;
use crate::shorten;

/// Why a call gave no answer.
#[derive(Clone)]
pub struct Fault {
    /// Absent when a question got a no.
    code: Option<ErrorCode>,
    message: String,
    reasons: Vec<ReasonKind>,
    uncertain: bool,
}

pub struct CallRecord<'a> {
    live: &'a Live,
    lane: &'a Lane,
    /// The call as its next event will show it.
    pub shown: ToolCall,
    pub started: bool,
    /// Whether its answer goes as a `ResultRef`.
    pub by_ref: bool,
    began: Instant,
}

impl Fault {
    pub fn new(code: ErrorCode, message: String) -> Self {
        Self { code: Some(code), message, reasons: Vec::new(), uncertain: false }
    }

    pub fn declined(message: String, reasons: Vec<ReasonKind>) -> Self {
        Self { code: None, message, reasons, uncertain: false }
    }

    pub fn uncertain_if(self, uncertain: bool) -> Self {
        Self { uncertain, ..self }
    }
}

impl<'a> CallRecord<'a> {
    pub fn new(live: &'a Live, lane: &'a Lane, request: &Request, input: Option<&Value>) -> Self {
        let redactor = &live.services.redactor;
        let shown = build!(ToolCall {
            run_id: lane.run.as_ref().map(|run| run.id.clone()),
            call_id: request.id.clone(),
            step: request.step,
            tool_use_id: request.tool_use_id.clone(),
            tool: redactor.clip(&request.tool, 200),
            input: input.map_or_else(|| "null".into(), |input| shorten::input(&redactor.shown(input))),
        });
        live.services.stats.lock().calls += 1;
        Self { live, lane, shown, started: false, by_ref: request.by_ref, began: Instant::now() }
    }

    pub fn describe(&mut self, tool: &Profile) {
        // A direct call may have spelled it another way.
        self.shown.tool.clone_from(&tool.name);
        self.shown.effect = Some(tool.effect);
        self.shown.capability = Some(tool.capability);
    }

    pub fn event(&self) -> Record {
        call_event(self.shown.clone()).into()
    }

    /// Once its start is in the journal.
    pub fn start(&mut self) {
        if !std::mem::replace(&mut self.started, true) {
            self.lane.ledger.lock().count(&self.shown, false);
        }
    }

    pub fn end(mut self, outcome: Result<Delivered, Fault>) -> Result<Delivered, CallError> {
        let redactor = &self.live.services.redactor;
        self.shown.duration_ms = Some(self.began.elapsed().as_millis() as u64);
        let outcome = match outcome {
            Ok(delivered) => {
                self.shown.status = CallStatus::Success;
                self.shown.output = Some(shorten::output(&redactor.shown(&delivered.value)));
                Ok(delivered)
            }
            Err(Fault { code, message, reasons, uncertain }) => {
                let said_no = matches!(code, None | Some(ErrorCode::Refused));
                self.shown.status = if said_no { CallStatus::Declined } else { CallStatus::Error };
                let message = redactor.clip(&message, 20_000);
                self.shown.output = Some(shorten::output(&message.as_str().into()));
                (self.shown.code, self.shown.reasons, self.shown.uncertain) = (code, reasons, uncertain);
                let name = if code.is_some() { ErrorName::ToolError } else { ErrorName::Declined };
                Err(build!(CallError { name, code, message }))
            }
        };
        self.lane.ledger.lock().count(&self.shown, self.started);
        self.live.append(vec![call_event(self.shown).into()]);
        outcome
    }
}

pub fn call_event(call: ToolCall) -> EventBody {
    if call.run_id.is_some() { EventBody::ScriptCall(call) } else { EventBody::ToolCall(call) }
}

pub fn files_changed(redactor: &Redactor, call: &ToolCall, files: Vec<FileChange>) -> EventBody {
    let files = redactor.files(files);
    let label = format!("{} {}", call.tool, text::list(files.iter().map(|file| &file.path), 2));
    let id = call.call_id.clone();
    EventBody::FilesChanged(build!(FilesChanged {
        change_set_id: id.clone(),
        tool_use_id: Some(id),
        run_id: call.run_id.clone(),
        label: text::clip(&label, 200),
        files,
    }))
}
