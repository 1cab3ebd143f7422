//! Hands a tool's answer on: as a value, or as a `ResultRef` when it is large or the script asked for one.

use std::io::{Cursor, Read};
use std::sync::Arc;

use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use sluicegate_gate as gate;
use sluicegate_journal::{Call, Outcome};
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{Output, Source, decode, json, loose_json};
use sluicegate_workspace::OpenFile;

use super::{CallScope, Delivered, Permitted, Settled};
use crate::tool::{Answer, Declared};
use crate::{for_model, shorten};

const LARGEST_SHAPE_BYTES: usize = 4096;
const REMARK_CHARS: usize = 1_000;

pub enum Measured {
    Answer(SizedAnswer),
    Redirect(String),
}

/// An answer, as the gate is to see it and with its size.
pub struct SizedAnswer {
    value: Value,
    /// The URL that a page's relative links start from.
    base: Option<String>,
    remark: Option<String>,
    form: Form,
    bytes: u64,
}

enum Form {
    Json(Box<RawValue>),
    /// `value` is text, to be kept as a `ResultRef`.
    TextRef,
    JsonRef(Box<RawValue>),
    FileRef(OpenFile, Option<&'static decode::Encoding>),
}

/// One that will go as a value is parsed now, so that the gate sees what the script will.
pub fn measure(scope: &CallScope, permitted: &Permitted, answer: Answer) -> Measured {
    let is_ref = |bytes: usize| permitted.by_ref || bytes > scope.context.limits.answer_bytes;
    let raw = |value: &Value| to_raw_value(value).expect("a value is always JSON");
    let (value, base, mut remark) = match answer {
        Answer::Redirect { url } => return Measured::Redirect(url),
        Answer::File(file, encoding) => {
            let bytes = file.size();
            return Measured::Answer(SizedAnswer {
                value: Value::Null,
                base: None,
                remark: None,
                form: Form::FileRef(file, encoding),
                bytes,
            });
        }
        Answer::Page { text, url } => (Value::String(text), Some(url), None),
        Answer::Remarked { value, remark } => (value, None, Some(remark)),
        Answer::Value(value) => (value, None, None),
    };
    let (bytes, form, value) = match &value {
        Value::String(text) if is_ref(text.len()) => (text.len(), Form::TextRef, value),
        Value::String(text) => {
            let bytes = text.len();
            let (parsed, how_read) = parse(&permitted.tool, text);
            remark = remark.or(how_read);
            let value = parsed.unwrap_or(value);
            (bytes, Form::Json(raw(&value)), value)
        }
        _ => {
            let json = raw(&value);
            let bytes = json.get().len();
            (bytes, if is_ref(bytes) { Form::JsonRef(json) } else { Form::Json(json) }, value)
        }
    };
    Measured::Answer(SizedAnswer { value, base, remark, form, bytes: bytes as u64 })
}

/// `source` is where the answer came from, if that is untrusted.
pub async fn deliver(scope: &CallScope, call: Call, mut answer: SizedAnswer, source: Option<Source>) -> Settled {
    let remark = answer.remark.take();
    let settled = hand_on(scope, call, answer, source).await;
    let remark = remark.as_ref().or(settled.remark.as_ref());
    let remark = remark.map(|remark| scope.context.redactor.redact(remark).clip(REMARK_CHARS));
    Settled { remark, ..settled }
}

async fn hand_on(
    scope: &CallScope,
    call: Call,
    SizedAnswer { value, form, bytes, .. }: SizedAnswer,
    source: Option<Source>,
) -> Settled {
    let redactor = &scope.context.redactor;
    let encoding = if let Form::FileRef(_, encoding) = form { encoding } else { None };
    let content: Box<dyn Read + Send> = match (form, value) {
        (Form::Json(json), value) => {
            let output = shorten::output(&redactor.redact(value.as_str().unwrap_or(json.get())));
            let json: Arc<RawValue> = json.into();
            // Other runs' stand-ins are made from it.
            if json.get().len() <= LARGEST_SHAPE_BYTES && !scope.is_quarantined() {
                scope.context.last_answers.lock().insert(call.tool.clone(), json.clone());
            }
            return Settled::answered(call, Delivered::Value(json), output, bytes);
        }
        (Form::TextRef, Value::String(text)) => Box::new(Cursor::new(text)),
        (Form::TextRef, other) => Box::new(Cursor::new(json::text(&other))),
        (Form::JsonRef(json), _) => Box::new(Cursor::new(Box::<str>::from(json).into_string())),
        (Form::FileRef(file, _), _) => Box::new(file),
    };
    let Some(refs) = scope.run.as_ref().map(|run| &run.refs) else {
        let message = for_model::answer_too_large(&call.tool, bytes, scope.context.limits.answer_bytes);
        return undelivered(call, bytes, redactor, &message);
    };
    match refs.keep(content, bytes, encoding, source, &scope.cancel).await {
        Ok((entry, mut fields)) => {
            let remark = fields.as_object_mut().and_then(|fields| fields.shift_remove("remark"));
            let remark = remark.as_ref().and_then(Value::as_str).map(str::to_owned);
            // The query process cut the preview, and has no secrets to look for.
            if let Some(head) = fields["preview"].as_str().and_then(|preview| preview.strip_suffix('…')) {
                fields["preview"] = format!("{}…", *redactor.redact_head(head)).into();
            }
            let json: Arc<RawValue> = to_raw_value(&fields).expect("a value is always JSON").into();
            let output = shorten::output(&redactor.redact(json.get()));
            Settled { remark, ..Settled::answered(call, Delivered::Ref(json, entry), output, bytes) }
        }
        Err(why) => {
            let message = for_model::not_kept(&call.tool, &why);
            undelivered(call, bytes, redactor, &message)
        }
    }
}

impl Measured {
    pub fn outcome(&self) -> gate::Outcome<'_> {
        match self {
            Self::Answer(SizedAnswer { value, base, .. }) => gate::Outcome::Answered { value, base: base.as_deref() },
            Self::Redirect(url) => gate::Outcome::Redirected(url),
        }
    }
}

impl SizedAnswer {
    pub fn undelivered(self, call: Call, redactor: &Redactor, message: &str) -> Settled {
        undelivered(call, self.bytes, redactor, message)
    }
}

fn undelivered(call: Call, bytes: u64, redactor: &Redactor, message: &str) -> Settled {
    Settled::unanswered(call, redactor, message, |message| Outcome::Undelivered { message, bytes })
}

/// The value that a text answer holds, if it is JSON, and what the model must hear of how it was read.
///
/// Text such as `42` or `true` stays text: it is more likely an id or a word than a value.
fn parse(tool: &Declared, text: &str) -> (Option<Value>, Option<String>) {
    let text = decode::unmarked(text).trim_start();
    if tool.spec().output == Some(Output::Text) || !text.starts_with(['{', '[', '"']) {
        return (None, None);
    }
    let name = &tool.spec().name;
    let (mut strict, changes) =
        loose_json::with_readable_numbers(text).unwrap_or_else(|| (text.to_owned(), Default::default()));
    json::mend_surrogates(&mut strict);
    match json::parse(&strict, json::MAX_DEPTH) {
        Ok(value) => (Some(value), changes.non_finite.then(|| for_model::not_finite(name))),
        // A log line or a quotation may start with a bracket or a quote too, but not with a key.
        Err(error) => {
            let inside = text.trim_start_matches(['[', ' ', '\t', '\r', '\n']).strip_prefix('{');
            let has_key = inside.is_some_and(|rest| rest.trim_start().starts_with(['"', '\'', '/']));
            (None, has_key.then(|| for_model::not_json(name, &error)))
        }
    }
}
