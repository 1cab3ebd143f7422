//! Looks ahead in a run: replays it in another worker, and lets it go on without changing anything.
//!
//! A read that the gate allows unasked is really made. Every other call becomes a row of the plan. A built-in change
//! to files is rehearsed in memory, and the rest get stand-ins.

mod circling;
mod rehearse;
mod stand_ins;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use serde_json::Value;
use serde_json::value::to_raw_value;
use sluicegate_gate::Refusal;
use sluicegate_gate::plan::{self, Draft, Material, stand_in};
use sluicegate_journal::replay::Entry;
use sluicegate_journal::{Call, Record};
use sluicegate_protocol::frame::Reading;
use sluicegate_protocol::{ErrorCode, FailureClass, PlanRead, ScriptRun, json};
use sluicegate_runtime::Worker;
use sluicegate_workspace::MOST_REHEARSED_BYTES;

use self::circling::Circling;
use self::rehearse::{Rehearsed, may_change_files, rehearse};
use self::stand_ins::StandIns;
use super::ending::Ending;
use super::machine::{Bounds, Effect, Exit, Input, Machine, Mode};
use super::preflight;
use super::pump::{Arrival, Script, Work, pump};
use super::recording::Recording;
use super::story::Story;
use crate::asker::Asker;
use crate::call::inspect::{Uninspected, inspect_all, is_inspected};
use crate::call::line::{Command, Event};
use crate::call::{
    CallScope, Checked, Delivered, LineEvent, Permitted, Request, RunInfo, Settled, check_leniently, execute, prepare,
};
use crate::for_model;
use crate::ids::new_id;
use crate::tasks::{Done, task};
use crate::toolbox::{QUERY_TOOL, STORE_TOOL};

/// The inputs of one plan's rows. Past this it is incomplete.
const MOST_PLAN_BYTES: usize = 8 << 20;
/// A script that reads the clock more than this while it looks ahead gets the real one for the rest.
const MOST_READINGS: usize = 20_000;

pub struct Outlook {
    pub draft: Draft,
    /// What the script was told the time was.
    pub clock: Vec<Reading>,
    /// How the script ended.
    pub ending: Ending,
}

struct LookAhead {
    scope: Arc<CallScope>,
    /// The step of the call that asks, or 0 in a dry run.
    asking: u32,
    found: Mutex<Found>,
}

#[derive(Default)]
struct Found {
    rows: Vec<sluicegate_gate::Call>,
    /// For each row, what its backend has yet to be shown.
    uninspected: Vec<Option<Uninspected>>,
    bytes: usize,
    /// By row.
    diffs: HashMap<u32, String>,
    /// A call that wasn't rehearsed may change the workspace, so the overlay may lack a file that will be there.
    files_are_in_doubt: bool,
    stand_ins: StandIns,
    circling: Circling,
    /// Why it was cut short.
    stopped: Option<Ending>,
}

/// Nothing if it is cancelled.
pub async fn look(
    real: &CallScope,
    script: &Script,
    bounds: Bounds,
    worker: Box<Worker>,
    entries: Vec<Entry>,
    asking: u32,
) -> Option<Outlook> {
    let (limits, context) = (&script.limits, &real.context);
    let run = real.run.as_ref().map(|run| RunInfo { refs: Arc::new(run.refs.fork()), ..run.clone() });
    let (workspace, cancel) = (real.workspace.as_ref().map(|it| it.with_overlay()), real.cancel.child_token());
    let scope = Arc::new(CallScope {
        run,
        workspace,
        values: Arc::new(real.values.fork()),
        durable: false,
        cancel,
        ..real.with_new_cancel()
    });
    let found = Mutex::new(Found { circling: Circling::after(&entries), ..Found::default() });
    let look = Arc::new(LookAhead { scope: scope.clone(), asking, found });

    let mut recording = Recording::after(&entries, 0, script.attempt.steps, limits.record_mb);
    recording.add(Entry::Following(false));
    let time = Duration::from_secs(limits.look_ahead_seconds);
    let (bounds, story) = (Bounds { work: time, wall: time, ..bounds }, Story::of(ScriptRun::default(), limits));
    let mut machine = Machine::new(Mode::LookAhead, bounds, story, recording, limits.clone(), context.redactor.clone());
    let (mut work, replayed, cancel) = (Work::new(), entries.clone(), scope.cancel.clone());
    work.others.start(task(async { Arrival::Worker(worker, replayed) }));
    work.give(async move { cancel.cancelled().map(|()| Input::End(Ending::Stopped)).await });
    let Exit::Ended(ending) = pump(&mut machine, script, work, |effect, work| look.carry_out(effect, work)).await
    else {
        return None;
    };
    if real.cancel.is_cancelled() {
        return None;
    }

    let Found { mut rows, uninspected, mut diffs, mut stopped, .. } = std::mem::take(&mut *look.found.lock());
    let inspecting = Arc::new(CallScope { cancel: real.cancel.clone(), ..real.with_new_cancel() });
    let inspected: Vec<_> = inspect_all(&inspecting, uninspected, time).collect().await;
    if inspected.len() < rows.len() {
        rows.truncate(inspected.len());
        stopped = Some(Ending::WorkTime(time, Vec::new()));
    }
    for (row, inspected) in rows.iter_mut().zip(inspected) {
        row.inspected = row.inspected.take().or(inspected);
    }
    let (ending, new) = (stopped.unwrap_or(ending), machine.recording.into_unsaved());
    let clock = new.iter().filter_map(|entry| if let Entry::Clock(readings) = entry { Some(readings) } else { None });
    let clock = clock.flatten().copied().take(MOST_READINGS).collect();
    let (policy, history) = (context.gate.policy(real.kept()), context.gate.scratch_history());
    let (attempt, complete) = (script.attempt.clone(), matches!(ending, Ending::Returned { .. }));
    let draft = tokio::task::spawn_blocking(move || {
        let material =
            Material { script: attempt.script.clone(), answers: answers(entries.iter().chain(&new), attempt.steps) };
        plan::draft(&policy, history, rows, complete, &material)
    });
    let mut draft = draft.await.ok()?;
    draft.plan.rows.iter_mut().for_each(|row| row.diff = diffs.remove(&row.row));
    let ending = draft.refusal.clone().map_or(ending, |why| Ending::Refused(FailureClass::Refused, why));
    Some(Outlook { draft, clock, ending })
}

impl LookAhead {
    fn carry_out(self: &Arc<Self>, effect: super::pump::RunEffect, work: &mut Work) {
        match effect {
            Effect::Call(Command::Check(mut request)) => {
                request.input = request.input.map(|input| self.found.lock().stand_ins.name_numbers(input));
                work.calls.start(task(check_leniently(self.scope.clone(), request)));
            }
            Effect::Call(Command::Judge(request, checked)) => {
                work.calls.start(self.clone().judge(request, checked).boxed())
            }
            Effect::CancelCalls => self.scope.cancel.cancel(),
            Effect::Preflight(needs) => {
                preflight::check(&self.scope, &needs).into_iter().for_each(|it| self.stop(Ending::Threw(it)))
            }
            // It asks nothing, waits for nobody and writes nothing.
            Effect::Call(Command::Ask(..) | Command::Close(..) | Command::AwaitBackend)
            | Effect::CallEnded(_)
            | Effect::Write { .. }
            | Effect::SetWorking(_)
            | Effect::Try(_)
            | Effect::Park
            | Effect::Wake(_)
            | Effect::LookAhead(..) => {}
        }
    }

    async fn judge(self: Arc<Self>, request: Request, checked: Arc<Checked>) -> Done<LineEvent> {
        let (scope, step, shown) = (&self.scope, request.step, &checked.call);
        let settled = |settled| Done(Event::Settled { step, settled: Box::new(settled) }, None);
        let failed = |code, message: &str| {
            settled(Settled::failed(shown.clone(), &request.past, &scope.context.redactor, code, message))
        };
        let refused = |refusal: Refusal| {
            self.stop(Ending::Refused(FailureClass::Refused, refusal.text.clone()));
            failed(ErrorCode::Refused, &refusal.text)
        };
        let valid = match &checked.valid {
            Ok(valid) => valid,
            Err(invalid) => return failed(invalid.code, &invalid.message),
        };
        let Some(call) = prepare(scope, step, valid).await else {
            return failed(ErrorCode::Failed, &for_model::cancelled(&shown.tool));
        };
        // What it stores stays in the look-ahead.
        let is_store = shown.tool == STORE_TOOL;
        if is_store || !shown.is_unrepeatable() && step != self.asking && !stand_in::is_in(&call.input) {
            match scope.context.gate.permit_unasked(scope.kept(), call.clone()) {
                Ok(Some(permit)) => {
                    self.found.lock().circling.note_read(&request);
                    // An id of its own, or a backend might give the real call this one's answer.
                    let (call, tool) = (Call { id: new_id("read"), ..shown.clone() }, valid.tool.clone());
                    let (by_ref, redirects) = (request.by_ref, request.past.redirects);
                    let (permit, asker) = (Arc::new(permit), Asker::new(None));
                    let permitted =
                        Permitted { permit, tool, call: call.clone(), by_ref, redirects, is_in_doubt: false, asker };
                    return Done(Event::Permitted { step, call }, Some(task(self.clone().read(permitted))));
                }
                Ok(None) => {}
                Err(refusal) => return refused(refusal),
            }
        }
        // A call before the one that asks is in flight in the real run, so it is no row.
        let is_row = step >= self.asking;
        let rehearsed =
            if is_row { rehearse(scope, &shown.id, &valid.tool, &call).await } else { Ok(Rehearsed::Skipped) };
        let rehearsed = match rehearsed {
            Ok(rehearsed) => rehearsed,
            Err(refusal) => return refused(refusal),
        };
        let is_guess = stand_in::is_in(&call.input) || self.found.lock().files_are_in_doubt;
        // A change that was rehearsed did take effect, so the script has its reasons to make it again.
        let is_made_up =
            matches!(rehearsed, Rehearsed::Skipped) || is_guess && matches!(rehearsed, Rehearsed::Failed(..));
        if is_row && is_made_up && self.found.lock().circling.is_closed_by(&request, !shown.is_change()) {
            self.stop(Ending::Refused(FailureClass::Stalled, for_model::CIRCLING.into()));
            return failed(ErrorCode::Failed, for_model::CIRCLING);
        }
        let changes_files = may_change_files(&call);
        // A backend could make nothing of a stand-in. The real call asks again if its inspection adds anything.
        let is_wanted = is_inspected(scope, &valid.tool) && call.inspected.is_none() && !stand_in::is_in(&call.input);
        let uninspected = is_wanted.then(|| Uninspected { step, tool: valid.tool.clone(), input: call.input.clone() });
        let row = if is_row { self.add_row(call, uninspected, request.bytes()) } else { 0 };
        match rehearsed {
            Rehearsed::Answered { value, diff } => {
                self.found.lock().diffs.extend(diff.map(|diff| (row, diff)));
                let value = to_raw_value(&value).expect("a value is always JSON");
                return settled(Settled::answered(shown.clone(), Delivered::Value(value.into()), String::new(), 0));
            }
            Rehearsed::Failed(code, why) if !is_guess => return failed(code, &why),
            Rehearsed::Failed(..) | Rehearsed::Skipped => self.found.lock().files_are_in_doubt |= changes_files,
            Rehearsed::Full => {
                let why = for_model::rehearsal_too_large(MOST_REHEARSED_BYTES);
                self.stop(Ending::Refused(FailureClass::OutputLimit, why));
            }
        }
        let last = scope.context.last_answers.lock().get(&shown.tool).cloned();
        let delivered =
            self.found.lock().stand_ins.answer(row, valid.tool.spec().output_schema.as_ref(), last.as_deref());
        settled(Settled::answered(shown.clone(), delivered, String::new(), 0))
    }

    async fn read(self: Arc<Self>, permitted: Permitted) -> LineEvent {
        let (observer, call) = (&self.scope.observer, permitted.call.clone());
        observer.call_judged(&call);
        let event = execute(self.scope.clone(), permitted).await;
        observer.looked_ahead_at(
            &call,
            if let Event::Settled { settled, .. } = &event { Some(&settled.outcome) } else { None },
        );
        if let (Event::Settled { settled, .. }, Some(run)) = (&event, &self.scope.run)
            && settled.call.tool != STORE_TOOL
        {
            let read = PlanRead::new(
                run.id.clone(),
                settled.call.tool.clone(),
                settled.call.input.clone(),
                settled.outcome.status(),
            );
            self.scope.context.log.append(vec![self.scope.write(Record::LookedAheadAt(read))]);
        }
        event
    }

    /// Gives its number, or 0 if the plan is full.
    fn add_row(&self, call: sluicegate_gate::Call, uninspected: Option<Uninspected>, bytes: usize) -> u32 {
        let mut found = self.found.lock();
        found.bytes += bytes;
        if found.bytes > MOST_PLAN_BYTES || found.stopped.is_some() {
            drop(found);
            self.stop(Ending::Refused(FailureClass::OutputLimit, for_model::plan_too_large(MOST_PLAN_BYTES)));
            return 0;
        }
        found.rows.push(call);
        found.uninspected.push(uninspected);
        found.rows.len() as u32
    }

    fn stop(&self, why: Ending) {
        self.found.lock().stopped.get_or_insert(why);
        self.scope.cancel.cancel();
    }
}

/// Each answer with its tool's name. What a query finds is put down to the tool whose answer it searched.
fn answers<'a>(entries: impl Iterator<Item = &'a Entry>, base: u32) -> Vec<(String, Value)> {
    let (mut tools, mut searched, mut answers) = (Vec::new(), Vec::new(), Vec::new());
    for entry in entries {
        match entry {
            Entry::Call { tool, .. } => tools.push(tool.as_str()),
            Entry::Answer { step, value, is_ref, .. } => {
                let tool =
                    step.checked_sub(base + 1).and_then(|index| tools.get(index as usize)).copied().unwrap_or_default();
                if *is_ref && tool != QUERY_TOOL && !searched.contains(&tool) {
                    searched.push(tool);
                }
                let name = if tool == QUERY_TOOL { searched.join(" or ") } else { tool.to_owned() };
                answers.extend(
                    json::parse(value.get(), json::MAX_DEPTH).ok().filter(|_| !is_ref).map(|value| (name, value)),
                );
            }
            _ => {}
        }
    }
    answers
}
