//! Runs one script: starts its body, then feeds it answers and timers until it is over.
//!
//! The worker drives this loop itself, so the isolate needs none of `deno_core`'s built-in ops.

use deno_core::{JsRuntime, v8};
use serde::Serialize;
use sluicegate_protocol::frame::{Failure, FromWorker, Returned, Start};
use sluicegate_protocol::{FailureClass, json};

use super::crash;
use super::isolate::{self, drive};
use super::session::{Delivery, Shared, raw_json};
use super::source::{self, Prepared};

type Value<'s> = v8::Local<'s, v8::Value>;

const WARM_UP: &str = "let a = [];\nfor (const b of [1]) a.push(await tools.a({ b }));\nreturn a[0].b ? a : 0;";

/// The argument of `start` in `js/main.js`.
#[derive(Serialize)]
struct Setup<'a> {
    script: &'a str,
    tools: &'a str,
    reached: &'a [String],
    certain: &'a [(String, u32)],
    tested: &'a [String],
    steps: u32,
}

/// Returns the run's last frame.
pub fn run(runtime: &mut JsRuntime, session: &Shared, start: &Start) -> FromWorker {
    deno_core::scope!(scope, runtime);
    let outcome = crash::parsing(|| source::prepare(&start.script, start.language)).and_then(|mut prepared| {
        if !prepared.needs.is_empty() {
            session.borrow_mut().channel.send(&FromWorker::Needs(std::mem::take(&mut prepared.needs)));
        }
        settle_time_zone(scope, start)?;
        let body = begin(scope, &prepared, &start.script, start.tools.get(), start.steps)?;
        loop {
            v8::scope!(scope, scope);
            if let Some(returned) = turn(scope, session, body)? {
                return Ok(returned);
            }
        }
    });
    outcome.unwrap_or_else(FromWorker::Threw)
}

/// Takes a constant script along a run's path, so that its pages are in memory and its functions are compiled before
/// anyone waits. Its one call is answered here, and it leaves nothing that the real script can see.
pub fn warm_up(runtime: &mut JsRuntime) -> Option<()> {
    deno_core::scope!(scope, runtime);
    let prepared = source::prepare(WARM_UP, None).ok()?;
    let body = begin(scope, &prepared, WARM_UP, "[]", 0).ok()?;
    settle(scope, 1, r#"{"b":1}"#, "value").ok()?;
    scope.perform_microtask_checkpoint();
    (body.state() == v8::PromiseState::Fulfilled).then_some(())?;
    let print = body.result(scope).try_cast::<v8::Function>().ok()?;
    print.call(scope, v8::undefined(scope).into(), &[]).map(drop)
}

/// Left to itself, ICU takes `CET`, `europe/paris` and a name that it doesn't know all for UTC.
fn settle_time_zone(scope: &mut v8::PinScope, start: &Start) -> Result<(), Failure> {
    let mut zone = start.time_zone.clone();
    // Looking a zone up loads locale data, which takes longer than most scripts do.
    if zone != "UTC" && (start.script.contains("Date") || start.script.contains("Intl")) {
        let name = catching(scope, |scope| drive(scope, "zoneName", &[v8::String::new(scope, &zone)?.into()]))?;
        zone = name.to_rust_string_lossy(scope);
    }
    isolate::set_time_zone(scope, &zone);
    Ok(())
}

/// Compiles the script and runs it as far as its first `await`.
fn begin<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    prepared: &Prepared,
    script: &str,
    tools: &str,
    steps: u32,
) -> Result<v8::Local<'s, v8::Promise>, Failure> {
    v8::tc_scope!(scope, scope);
    let text = |scope: &v8::PinScope<'s, '_>, text: &str| v8::String::new(scope, text).ok_or_else(unreadable);
    drive(scope, "setLineMap", &[text(scope, &prepared.line_map)?.into()]);
    // The wrapper has a line of its own, numbered zero, so that the script's lines and columns are kept.
    let code = text(scope, &format!("(async function () {{ 'use strict';\n{}\n}})", prepared.code))?;
    let origin =
        v8::ScriptOrigin::new(scope, text(scope, "script")?.into(), -1, 0, false, 0, None, false, false, false, None);
    let Some(body) = v8::Script::compile(scope, code, Some(&origin)).and_then(|script| script.run(scope)) else {
        let message = scope.message().ok_or_else(unreadable)?;
        let place = [message.get_line_number(scope).unwrap_or(1), message.get_start_column() + 1];
        let line = drive(scope, "lineAsSent", &place.map(|number| v8::Number::new(scope, number as f64).into()));
        let words = message.get(scope).to_rust_string_lossy(scope);
        return Err(source::syntax_error(
            words.trim_start_matches("Uncaught SyntaxError: "),
            line.and_then(|line| line.uint32_value(scope)),
        ));
    };
    let Prepared { names, certain, .. } = prepared;
    let setup = Setup { script, tools, reached: &names.reached, certain, tested: &names.tested, steps };
    let setup = serde_v8::to_v8(scope, setup).map_err(|_| unreadable())?;
    drive(scope, "start", &[body, setup]).and_then(|promise| promise.try_cast().ok()).ok_or_else(unreadable)
}

/// Lets the script do all that it can, then ends the run or waits for one thing to happen.
fn turn(
    scope: &mut v8::PinScope,
    session: &Shared,
    body: v8::Local<v8::Promise>,
) -> Result<Option<FromWorker>, Failure> {
    scope.perform_microtask_checkpoint();
    let timers = session.borrow().timers.count();
    let state = body.state();
    if state == v8::PromiseState::Rejected {
        let error = body.result(scope);
        return Err(failure(scope, error));
    }
    if session.borrow().has_outstanding_calls() || (state == v8::PromiseState::Pending && timers > 0) {
        return deliver_next(scope, session).map(|()| None);
    }
    // A rejection counts as unhandled only now, because models often start calls first and catch their errors later.
    if let Some(error) = isolate::unhandled_rejection(scope) {
        let mut failure = failure(scope, error);
        failure.advice.get_or_insert_with(|| "Nothing awaited this promise or caught its error.".into());
        return Err(failure);
    }
    if state == v8::PromiseState::Pending {
        let message = "The script waits for a promise that will never settle: no call or timer is left to wake it.";
        return Err(Failure {
            class: FailureClass::Stalled,
            message: message.into(),
            line: None,
            advice: None,
            undefined: None,
        });
    }
    let print = body.result(scope).try_cast::<v8::Function>().map_err(|_| unreadable())?;
    let json = catching(scope, |scope| print.call(scope, v8::undefined(scope).into(), &[]))?;
    // A getter in the result may have made a call just now.
    if session.borrow().has_outstanding_calls() {
        return Ok(None);
    }
    let json =
        json.is_string().then(|| raw_json(json.to_rust_string_lossy(scope))).transpose().map_err(|_| unreadable())?;
    Ok(Some(FromWorker::Returned { value: json.map(|json| Returned { json }), dropped_timers: timers as u32 }))
}

fn deliver_next(scope: &mut v8::PinScope, session: &Shared) -> Result<(), Failure> {
    let delivery = session.borrow_mut().next_delivery();
    match delivery {
        Delivery::Settle { step, json, kind } => settle(scope, step, &json, kind),
        Delivery::Reseed => catching(scope, |scope| drive(scope, "reseed", &[])).map(drop),
        Delivery::Fire { key } => {
            catching(scope, |scope| drive(scope, "fire", &[v8::Number::new(scope, key as f64).into()])).map(drop)
        }
    }
}

fn settle(scope: &mut v8::PinScope, step: u32, json: &str, kind: &str) -> Result<(), Failure> {
    let settled = catching(scope, |scope| {
        let (step, kind) = (v8::Number::new(scope, step.into()), v8::String::new(scope, kind)?);
        drive(scope, "settle", &[step.into(), v8::String::new(scope, json)?.into(), kind.into()])
    });
    settled.map(drop)
}

fn catching<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    call: impl FnOnce(&v8::PinScope<'s, '_>) -> Option<Value<'s>>,
) -> Result<Value<'s>, Failure> {
    let outcome = {
        v8::tc_scope!(scope, scope);
        call(scope).ok_or_else(|| scope.exception())
    };
    outcome.map_err(|thrown| thrown.map_or_else(unreadable, |error| failure(scope, error)))
}

fn failure<'s>(scope: &mut v8::PinScope<'s, '_>, error: Value<'s>) -> Failure {
    v8::tc_scope!(scope, scope);
    let Some(described) = drive(scope, "describe", &[error]) else { return unreadable() };
    let mut described = described.to_rust_string_lossy(scope);
    json::mend_surrogates(&mut described);
    serde_json::from_str(&described).unwrap_or_else(|_| unreadable())
}

fn unreadable() -> Failure {
    Failure {
        class: FailureClass::Exception,
        message: "It ended with a value that can't be read.".into(),
        line: None,
        advice: None,
        undefined: None,
    }
}
