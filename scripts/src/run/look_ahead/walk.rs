//! Replays a run in another worker, and lets it go on without changing anything.
//!
//! A read that the gate allows unasked is really made. Any other call that no earlier decision covers becomes a row.
//! A built-in change to files is rehearsed in memory, and the rest get stand-ins. The gate that judges them is a copy.
//! So what only the look-ahead reads taints nothing, and it still can't read what the run couldn't.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use serde_json::value::to_raw_value;
use sluicegate_gate::plan::stand_in;
use sluicegate_gate::{self as gate, Fact, LeftOutRows, Permit, Refusal, Unasked, Verdict};
use sluicegate_journal::replay::Entry;
use sluicegate_journal::{Call, Outcome, Record};
use sluicegate_protocol::{ErrorCode, FailureClass, PlanRead, ScriptRun, json};
use sluicegate_runtime::Worker;
use sluicegate_workspace::MOST_REHEARSED_BYTES;

use super::circling::Circling;
use super::rehearse::{Rehearsed, may_change_files, rehearse};
use super::{LookAhead, MOST_PLAN_BYTES};
use crate::asker::Asker;
use crate::call::planning::{Planning, made_up_answer};
use crate::call::queue::{Command, Event};
use crate::call::stand_ins::{StandIns, Variant};
use crate::call::{
    CallEvent, CallScope, Checked, Delivered, Permitted, Request, RunInfo, Settled, check_leniently, correction_key,
    execute, prepare,
};
use crate::for_model;
use crate::ids::new_id;
use crate::run::ending::Ending;
use crate::run::machine::{Bounds, Effect, Exit, Input, Machine, Mode};
use crate::run::preflight;
use crate::run::pump::{Arrival, RunEffect, Work, pump};
use crate::run::recording::Recording;
use crate::run::story::Story;
use crate::tasks::{Done, task};
use crate::tool::Declared;
use crate::toolbox::STORE_TOOL;

const MOST_READ_BACK: usize = 64;
/// A shorter text could be in a file and in a row by chance.
const SHORTEST_QUOTE: usize = 8;

/// What one walk through a script found.
pub struct Walked {
    /// With the copy of the gate, which has what it learned.
    pub scope: Arc<CallScope>,
    pub rows: Vec<Met>,
    pub stand_ins: StandIns,
    /// By step: the other answer that each call which wasn't made could have had.
    pub variants: HashMap<u32, OtherAnswer>,
    /// What the script was given after the real run's record ends.
    pub entries: Vec<Entry>,
    pub ending: Ending,
    pub last_step: u32,
    /// The sleeps that were skipped, but for the longest, which may be on a path that only a stand-in leads to.
    pub sleeps: Duration,
    /// The call that waits is a row that the person left out.
    pub is_asked_left_out: bool,
}

/// A call that becomes a row.
pub struct Met {
    pub step: u32,
    pub number: u32,
    pub call: gate::Call,
    pub tool: Arc<Declared>,
    /// Of the call as the script gave it, with its stand-ins named.
    pub hash: [u64; 2],
    pub diff: Option<String>,
    /// The row that created a file whose text it holds.
    pub quotes: Option<u32>,
}

pub struct OtherAnswer {
    pub row: u32,
    pub answer: Delivered,
    /// Its backend said what the first would be, so nothing that is worked out from that is unknown.
    pub is_expected: bool,
}

struct Walk {
    scope: Arc<CallScope>,
    /// The step of the call that waits, or 0 in a dry run.
    asking: u32,
    found: Mutex<Found>,
}

struct Found {
    rows: Vec<Met>,
    last_row: u32,
    bytes: usize,
    /// The files that earlier calls change, each with the row that creates it if that alone does.
    touched: HashMap<PathBuf, Option<u32>>,
    /// The text of the created files that were read back last, each with its row.
    read_back: VecDeque<(u32, String)>,
    /// A call that wasn't rehearsed may change the workspace, so the overlay may lack a file that will be there.
    files_are_in_doubt: bool,
    stand_ins: StandIns,
    variants: HashMap<u32, OtherAnswer>,
    circling: Circling,
    is_asked_left_out: bool,
    /// Why it was cut short.
    stopped: Option<Ending>,
}

/// What a call that isn't made is to the plan.
#[derive(Clone, Copy)]
enum Role {
    /// It is in flight in the real run.
    Running,
    /// It is this row, which is approved already.
    Approved(u32),
    /// It is to be shown, under its number if it has one.
    Row(Option<u32>),
}

impl LookAhead<'_> {
    /// Rows that are left out are given `left_out`, unless that is settled. Nothing if it is cancelled.
    pub(super) async fn walk(&self, worker: Box<Worker>, left_out: LeftOutRows) -> Option<Walked> {
        let Self { real, script, entries, .. } = self;
        let limits = &script.limits;
        let scope = Arc::new(self.scope_of_its_own()?);
        let run = &scope.run.as_ref()?.id;
        scope.context.gate.settle_left_out(run, left_out);
        let found = Found {
            rows: Vec::new(),
            last_row: scope.context.gate.read(|history| history.last_row(run)),
            bytes: 0,
            touched: HashMap::new(),
            read_back: VecDeque::new(),
            files_are_in_doubt: false,
            stand_ins: StandIns::new(&script.attempt.script),
            variants: HashMap::new(),
            circling: Circling::after(entries),
            is_asked_left_out: false,
            stopped: None,
        };
        let walk = Arc::new(Walk { scope: scope.clone(), asking: self.asking, found: Mutex::new(found) });

        let recording = Recording::after(entries, 0, script.attempt.steps, limits.record_mb);
        let bounds = Bounds { work: self.time(), wall: self.time(), calls: limits.most_calls() };
        let story = Story::of(ScriptRun::default(), limits);
        let redactor = real.context.redactor.clone();
        let mut machine = Machine::new(Mode::LookAhead, bounds, story, recording, limits.clone(), redactor);
        let mut work = Work::new();
        let replayed = entries.clone();
        work.others.start(task(async { Arrival::Worker(worker, replayed) }));
        work.give(scope.cancel.clone().cancelled_owned().map(|()| Input::End(Ending::Stopped)));
        let exit = pump(&mut machine, script, work, |effect, work| walk.carry_out(effect, work)).await;
        real.context.gate.keep_side_effects(&scope.context.gate);
        let Exit::Ended(ending) = exit else { return None };
        let mut found = walk.found.lock();
        (!real.cancel.is_cancelled()).then(|| Walked {
            scope,
            rows: std::mem::take(&mut found.rows),
            stand_ins: std::mem::replace(&mut found.stand_ins, StandIns::new("")),
            variants: std::mem::take(&mut found.variants),
            ending: found.stopped.take().unwrap_or(ending),
            last_step: machine.recording.last_step(),
            sleeps: machine.skipped_sleeps(),
            entries: machine.recording.into_unsaved(),
            is_asked_left_out: found.is_asked_left_out,
        })
    }

    fn scope_of_its_own(&self) -> Option<CallScope> {
        let real = self.real;
        let run = real.run.as_ref()?;
        let planning =
            Some(Arc::new(Planning::ahead(self.script.attempt.clone(), real.planning(), self.to_record.clone())));
        Some(CallScope {
            context: Arc::new(real.context.fork()),
            run: Some(RunInfo { refs: Arc::new(run.refs.fork()), planning, ..run.clone() }),
            workspace: real.workspace.as_ref().map(|workspace| workspace.with_overlay()),
            values: Arc::new(real.values.fork()),
            durable: false,
            cancel: real.cancel.child_token(),
            ..real.with_new_cancel()
        })
    }
}

impl Walk {
    fn carry_out(self: &Arc<Self>, effect: RunEffect, work: &mut Work) {
        match effect {
            Effect::Call(Command::Check(request)) => {
                let request = named(&self.found.lock().stand_ins, request);
                work.calls.start(task(check_leniently(self.scope.clone(), request)));
            }
            Effect::Call(Command::Judge(request, checked)) => {
                work.calls.start(self.clone().judge(request, checked).boxed())
            }
            Effect::CancelCalls => self.scope.cancel.cancel(),
            Effect::Preflight(needs) => {
                if let Some(failure) = preflight::check(&self.scope, &needs) {
                    self.stop(Ending::Threw(failure));
                }
            }
            // It asks nothing, waits for nobody and writes nothing.
            Effect::Call(Command::Ask(..) | Command::Close(..) | Command::AwaitBackend)
            | Effect::CallEnded(_)
            | Effect::Write { .. }
            | Effect::SetWorking(_)
            | Effect::Try(_)
            | Effect::Wake { .. }
            | Effect::Heard(_)
            | Effect::LookAhead { .. } => {}
        }
    }

    async fn judge(self: Arc<Self>, request: Request, checked: Arc<Checked>) -> Done<CallEvent> {
        let step = request.step;
        let shown = &checked.call;
        let gate = &self.scope.context.gate;
        let settled = |settled| Done(Event::Settled { step, settled: Box::new(settled) }, None);
        let valid = match &checked.valid {
            Ok(valid) => valid,
            Err(invalid) => return settled(self.failed(shown, invalid.code, &invalid.message)),
        };
        let Some(call) = prepare(&self.scope, step, valid).await else {
            return settled(self.failed(shown, ErrorCode::Failed, &for_model::cancelled(&shown.tool)));
        };
        let is_asked = step == self.asking;
        // What it stores stays in the look-ahead.
        let is_harmless = shown.tool == STORE_TOOL || !shown.is_unrepeatable() && !stand_in::is_in(&call.input);
        let has_quota = !gate.policy(self.scope.kept()).quota_uses(&call).is_empty();
        let learn = |fact: Option<Fact>| gate.learn_ahead(step, fact);
        let role = match gate.verdict(self.scope.kept(), call.clone()) {
            Verdict::Refuse(refusal) => return settled(self.refused(shown, refusal)),
            Verdict::Allow(permit) if is_harmless && !is_asked && !permit.spends_a_yes() && !has_quota => {
                return self.start_read(permit, &valid.tool, &request, shown);
            }
            _ if step < self.asking => Role::Running,
            Verdict::Allow(permit) => match permit.row().map(|(_, row)| row) {
                Some(row) if !is_asked => {
                    gate.learn_ahead(step, permit.facts().iter().cloned());
                    Role::Approved(row)
                }
                row => Role::Row(row),
            },
            Verdict::Decline(question, why @ (Unasked::Excepted | Unasked::PassedOver { .. } | Unasked::AfterNo)) => {
                learn(question.facts());
                self.found.lock().is_asked_left_out |= is_asked;
                return settled(match why {
                    Unasked::PassedOver { row } => self.made_up(row, &valid.tool, &call, shown),
                    _ => self.declined(shown, &for_model::unasked(&question, &why)),
                });
            }
            Verdict::Ask(question) | Verdict::Decline(question, _) => {
                learn(question.facts());
                Role::Row(question.row())
            }
            Verdict::LookAhead => Role::Row(None),
            Verdict::Correct(correction) => {
                let key = correction_key(&shown.id, shown.hash.unwrap_or_default());
                gate.correct(self.scope.run.as_ref().map(|run| run.id.clone()), key, correction);
                return Done(Event::Corrected { step }, None);
            }
        };
        settled(self.pretend(role, &valid.tool, call, request, shown).await)
    }

    /// Answers a call without making it.
    async fn pretend(
        &self,
        role: Role,
        tool: &Arc<Declared>,
        mut call: gate::Call,
        request: Request,
        shown: &Call,
    ) -> Settled {
        let number = match role {
            Role::Running => return self.made_up(0, tool, &call, shown),
            Role::Approved(number) | Role::Row(Some(number)) => number,
            Role::Row(None) => self.found.lock().next_row(),
        };
        let rehearsed = rehearse(&self.scope, shown, tool, &call).await;
        let is_in_doubt = self.found.lock().files_are_in_doubt;
        let (real_answer, diff) = match rehearsed {
            Rehearsed::Answered { value, diff } => {
                let value = Delivered::Value(to_raw_value(&value).expect("a value is always JSON").into());
                (Some(Settled::answered(shown.clone(), value, String::new(), 0)), diff)
            }
            Rehearsed::Failed(code, why) if !is_in_doubt && !stand_in::is_in(&call.input) => {
                (Some(self.failed(shown, code, &why)), None)
            }
            Rehearsed::Failed(..) | Rehearsed::Skipped => (None, None),
            Rehearsed::Full => {
                return self.stop_at(
                    shown,
                    FailureClass::OutputLimit,
                    for_model::rehearsal_too_large(MOST_REHEARSED_BYTES),
                );
            }
        };
        // A change that was rehearsed did take effect, so the script has its reasons to make it again.
        if real_answer.is_none()
            && self.found.lock().circling.is_closed_by(number, &request, &call.input, !shown.is_change())
        {
            return self.stop_at(shown, FailureClass::Stalled, for_model::CIRCLING.into());
        }
        let made_up = real_answer.is_none();
        let settled = real_answer.unwrap_or_else(|| self.made_up(number, tool, &call, shown));

        let mut found = self.found.lock();
        found.files_are_in_doubt |= made_up && may_change_files(&call);
        // Only the first change to a file can tell whether anyone else has changed it.
        if is_in_doubt || call.places.iter().any(|place| found.touched.contains_key(place)) {
            call.contents.clear();
        }
        let creator = Some(number).filter(|_| call.contents == [None]);
        found.touched.extend(call.places.iter().filter(|_| shown.is_change()).map(|place| (place.clone(), creator)));
        if matches!(role, Role::Row(_)) && found.stopped.is_none() {
            found.bytes += request.bytes();
            if found.bytes > MOST_PLAN_BYTES {
                drop(found);
                return self.stop_at(shown, FailureClass::OutputLimit, for_model::plan_too_large(MOST_PLAN_BYTES));
            }
            let hash = named(&found.stand_ins, request).hash();
            let quotes = found.quoted_in(&call.input);
            found.rows.push(Met { step: shown.step(), number, call, tool: tool.clone(), hash, diff, quotes });
        }
        settled
    }

    fn made_up(&self, row: u32, tool: &Declared, call: &gate::Call, shown: &Call) -> Settled {
        let mut found = self.found.lock();
        let [first, answer] = [Variant::First, Variant::Second]
            .map(|variant| made_up_answer(&self.scope, &mut found.stand_ins, (row, variant), tool, call));
        found.variants.insert(shown.step(), OtherAnswer { row, answer, is_expected: call.expected_answer().is_some() });
        Settled::answered(shown.clone(), first, String::new(), 0)
    }

    fn start_read(
        self: &Arc<Self>,
        permit: Permit,
        tool: &Arc<Declared>,
        request: &Request,
        shown: &Call,
    ) -> Done<CallEvent> {
        self.scope.context.gate.learn_ahead(request.step, permit.facts().iter().cloned());
        self.found.lock().circling.note_read(request);
        // An id of its own, or a backend might give the real call this one's answer.
        let call = Call { id: new_id("read"), ..shown.clone() };
        let creator = permit.call().places.first().and_then(|place| *self.found.lock().touched.get(place)?);
        let permitted = Permitted::new(Arc::new(permit), tool.clone(), call.clone(), request, Asker::new(None));
        Done(Event::Permitted { step: request.step, call }, Some(task(self.clone().read(permitted, creator))))
    }

    /// `creator` is the row that made the file which it reads.
    async fn read(self: Arc<Self>, permitted: Permitted, creator: Option<u32>) -> CallEvent {
        let scope = &self.scope;
        let call = permitted.call.clone();
        scope.observer.call_judged(&call);
        let event = execute(scope.clone(), permitted, None).await;
        let outcome = if let Event::Settled { settled, .. } = &event { Some(&settled.outcome) } else { None };
        scope.observer.looked_ahead_at(&call, outcome);
        if let (Some(row), Event::Settled { settled, .. }) = (creator, &event)
            && let Ok(Delivered::Value(answer)) = &settled.result
            && let Ok(text) = serde_json::from_str::<String>(answer.get())
            && text.trim().len() >= SHORTEST_QUOTE
        {
            let read_back = &mut self.found.lock().read_back;
            read_back.push_front((row, text.trim().into()));
            read_back.truncate(MOST_READ_BACK);
        }
        if let (Some(outcome), Some(run)) = (outcome, &scope.run)
            && call.tool != STORE_TOOL
        {
            let read =
                PlanRead { run_id: run.id.clone(), tool: call.tool, input: call.input, status: outcome.status() };
            scope.context.log.append(vec![scope.write(Record::LookedAheadAt(read))]);
        }
        event
    }

    fn failed(&self, shown: &Call, code: ErrorCode, message: &str) -> Settled {
        let failed = |message| Outcome::Failed { code, message };
        Settled::unanswered(shown.clone(), &self.scope.context.redactor, message, failed)
    }

    fn declined(&self, shown: &Call, message: &str) -> Settled {
        let declined = |message| Outcome::Declined { message, reasons: Vec::new(), unasked: None, uncertain: false };
        Settled::unanswered(shown.clone(), &self.scope.context.redactor, message, declined)
    }

    fn refused(&self, shown: &Call, refusal: Refusal) -> Settled {
        self.stop(Ending::Refused(FailureClass::Refused, refusal.text.clone()));
        self.failed(shown, ErrorCode::Refused, &refusal.text)
    }

    fn stop_at(&self, shown: &Call, class: FailureClass, why: String) -> Settled {
        let settled = self.failed(shown, ErrorCode::Failed, &why);
        self.stop(Ending::Refused(class, why));
        settled
    }

    fn stop(&self, why: Ending) {
        self.found.lock().stopped.get_or_insert(why);
        self.scope.cancel.cancel();
    }
}

impl Found {
    fn quoted_in(&self, input: &serde_json::Value) -> Option<u32> {
        let fields = || input.as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
        self.read_back.iter().find(|(_, text)| fields().any(|field| field.contains(text))).map(|(row, _)| *row)
    }

    fn next_row(&mut self) -> u32 {
        self.last_row += 1;
        self.last_row
    }
}

/// The same call, with a stand-in's text in the place of each made-up value.
pub fn named(stand_ins: &StandIns, request: Request) -> Request {
    let input = request.input.map(|input| {
        let parsed = StandIns::may_be_in(input.get()).then(|| json::parse(input.get(), json::MAX_DEPTH).ok()).flatten();
        parsed.and_then(|value| to_raw_value(&stand_ins.named(value)).ok()).map_or(input, Into::into)
    });
    Request { input, ..request }
}
