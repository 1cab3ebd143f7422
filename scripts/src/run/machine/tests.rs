//! The machine against a made-up script, gate and person, whose doings come in any order.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;
use serde_json::value::RawValue;
use sluicegate_gate::Answer;
use sluicegate_journal::replay::Entry;
use sluicegate_journal::{Call, Declaration, JobId, Outcome, Place, Record, Wait, Write};
use sluicegate_protocol::frame::{Alarm, FromWorker, ToWorker};
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{
    Capability, Decision, Effect as ToolEffect, Limits, PermissionRequested, ScriptRun, ScriptStep,
};
use sluicegate_runtime::Death;

use super::{Bounds, Command, Effect, Exit, Input, Machine, Mode, Trial};
use crate::call::queue::{self, Event};
use crate::call::{Delivered, PriorCalls, Request, Settled};
use crate::clock::{Time, millis};
use crate::questions::{Asked, Reply};
use crate::run::ending::Ending;
use crate::run::recording::Recording;
use crate::run::story::Story;

const QUESTION_TIME: Duration = Duration::from_secs(600);
const BOUNDS: Bounds = Bounds { work: Duration::from_secs(120), wall: Duration::from_secs(86_400), calls: 500 };

/// One `await`.
#[derive(Clone, Debug)]
enum Stage {
    /// `read` and `write` are let through, and `send` asks.
    Calls(Vec<&'static str>),
    Sleep,
}

/// A worker's state. What it says depends only on what it has been given.
#[derive(Default)]
struct Script {
    stages: VecDeque<Stage>,
    step: u32,
    timers: u64,
    waits_for: BTreeSet<u32>,
    is_asleep: bool,
    says: VecDeque<FromWorker>,
}

struct World {
    machine: Machine<()>,
    now: Time,
    stages: Vec<Stage>,
    script: Option<Script>,
    /// What the I/O that is under way will report.
    coming: Vec<Input<()>>,
    question: Option<Asked>,
    saved: Vec<Entry>,
    /// How often each step's tool ran, and how often a record says that it settled.
    ran: BTreeMap<u32, u32>,
    settled: BTreeMap<u32, u32>,
    was_cancelled: bool,
    /// It waits for its question without a task.
    is_parked: bool,
    is_shutting_down: bool,
    saved_parts: u32,
    exit: Option<Exit>,
}

impl Script {
    fn go_on(&mut self, now: Time) {
        if !self.waits_for.is_empty() || self.is_asleep {
            return;
        }
        match self.stages.pop_front() {
            Some(Stage::Calls(tools)) => {
                for tool in tools {
                    self.step += 1;
                    self.waits_for.insert(self.step);
                    let input = RawValue::NULL.to_owned();
                    self.says.push_back(FromWorker::Call { step: self.step, tool: tool.into(), input, by_ref: false });
                }
            }
            Some(Stage::Sleep) => {
                (self.timers, self.is_asleep) = (self.timers + 1, true);
                self.says.push_back(FromWorker::Alarm(Some(Alarm { key: self.timers, at: millis(now) + 700 })));
            }
            None => self.says.push_back(FromWorker::Returned { value: None, dropped_timers: 0 }),
        }
    }

    fn take(&mut self, frame: ToWorker, now: Time) {
        match frame {
            ToWorker::Answer { step, .. } | ToWorker::Error { step, .. } => {
                assert!(self.waits_for.remove(&step), "step {step} was answered twice, or before it was made");
            }
            ToWorker::Fire(key) => {
                assert_eq!((key, std::mem::take(&mut self.is_asleep)), (self.timers, true));
                self.says.push_back(FromWorker::Alarm(None));
            }
            ToWorker::Sync => return self.says.push_back(FromWorker::Idle),
            _ => return,
        }
        self.go_on(now);
    }
}

impl World {
    fn new(stages: Vec<Stage>, durable: bool) -> Self {
        let (limits, redactor) = (Arc::new(Limits::default()), Arc::new(Redactor::new(&[]).unwrap()));
        let story = Story::of(
            ScriptRun {
                run_id: "run".into(),
                tool_use_id: None,
                title: "Test".into(),
                started_at: 0,
                ..Default::default()
            },
            &limits,
        );
        let (mode, recording) = (Mode::Real { durable, plans: false }, Recording::new(0, 64));
        Self {
            machine: Machine::new(mode, BOUNDS, story, recording, limits, redactor),
            now: Time::ZERO,
            stages,
            script: None,
            coming: vec![Input::Worker(Vec::new())],
            question: None,
            saved: Vec::new(),
            ran: BTreeMap::new(),
            settled: BTreeMap::new(),
            was_cancelled: false,
            is_parked: false,
            is_shutting_down: false,
            saved_parts: 0,
            exit: None,
        }
    }

    fn give(&mut self, input: Input<()>) {
        self.is_shutting_down |= matches!(input, Input::Shutdown);
        if self.is_parked {
            // As its conversation's owner does, for a run that has to end.
            if !matches!(input, Input::End(_) | Input::Shutdown) {
                return;
            }
            self.answer(Decision::Deny);
        }
        self.machine.handle(input, self.now);
        while let Some(command) = self.machine.next_command() {
            match command {
                Command::Start { .. } => {
                    let script = Script { stages: self.stages.clone().into(), ..Script::default() };
                    assert!(self.script.replace(script).is_none(), "it has two workers");
                    self.script.iter_mut().for_each(|script| script.go_on(self.now));
                }
                Command::Send(frame) => self.script.as_mut().expect("there is a worker").take(frame, self.now),
                Command::EndWorker => self.script = None,
                Command::Sample | Command::Freeze => {}
                Command::Effect(effect) => self.carry_out(effect),
            }
        }
        self.exit = self.machine.take_exit();
        self.is_parked = self.exit.take_if(|exit| matches!(exit, Exit::Waiting(_)) && !self.is_shutting_down).is_some();
        if self.is_parked {
            let answer = self
                .coming
                .drain(..)
                .find_map(|it| if let Input::Call(Event::Answered(it)) = it { Some(it) } else { None });
            answer.into_iter().for_each(|reply| self.wake(*reply));
        }
    }

    /// Builds a new machine from what was saved.
    fn wake(&mut self, reply: Reply) {
        let Machine { mode, limits, redactor, story, .. } = &self.machine;
        let recording = Recording::after(&self.saved, self.saved_parts, 0, 64);
        let prior =
            PriorCalls { answers: vec![reply], queued: recording.unanswered().clone(), ..PriorCalls::default() };
        let story = Story::of(story.run.clone(), limits);
        self.machine = Machine::new(*mode, BOUNDS, story, recording, limits.clone(), redactor.clone());
        self.machine.queue.restore(prior);
        self.machine.wake();
        self.is_parked = false;
        self.give(Input::Tick);
    }

    fn carry_out(&mut self, effect: Effect<()>) {
        match effect {
            Effect::Call(command) => self.carry_out_call(command),
            Effect::Write { writes, .. } => {
                for write in writes {
                    match write {
                        Write::ReplayPart(_, number, part) => {
                            self.saved_parts = number;
                            self.saved.extend(part.entries);
                        }
                        Write::Record(_, Record::CallSettled { call, .. }) => {
                            *self.settled.entry(call.step()).or_default() += 1;
                        }
                        _ => {}
                    }
                }
            }
            Effect::CancelCalls => self.was_cancelled = true,
            Effect::Try(_) => self.coming.push(Input::Tried(Trial::Matched)),
            Effect::Wake(snapshot) => self.coming.push(Input::Worker([self.saved.clone(), snapshot.unsaved].concat())),
            Effect::CallEnded(_)
            | Effect::Preflight(_)
            | Effect::SetWorking(_)
            | Effect::LookAhead { .. }
            | Effect::Heard(_) => {}
        }
    }

    fn carry_out_call(&mut self, command: queue::Command<()>) {
        let event = match command {
            queue::Command::Check(request) => Event::Checked { step: request.step, call: call(&request), checked: () },
            queue::Command::Judge(request, ()) => {
                assert!(!self.was_cancelled, "step {} was judged after the end", request.step);
                let (step, call) = (request.step, call(&request));
                match request.past.reply.map(|reply| reply.answer.decision) {
                    None if request.tool == "send" => Event::Asks { step, wants_plan: false },
                    None | Some(Decision::Allow) => Event::Permitted { step, call },
                    Some(_) => {
                        let no =
                            |message| Outcome::Declined { message, reasons: vec![], unasked: None, uncertain: false };
                        let settled = Settled::unanswered(call, &self.machine.redactor, "No.", no);
                        Event::Settled { step, settled: Box::new(settled) }
                    }
                }
            }
            queue::Command::Ask(request, (), _) => {
                assert!(!self.was_cancelled && self.question.is_none(), "step {} may not ask", request.step);
                Event::Asked { step: request.step, question: "question".into(), patience: QUESTION_TIME }
            }
            queue::Command::Close(..) => return self.answer(Decision::Deny),
            queue::Command::AwaitBackend => unreachable!("the backend is never away"),
        };
        self.coming.push(Input::Call(event));
    }

    /// Has one piece of I/O finish, and starts what follows from it.
    fn finish(&mut self, index: usize) {
        let input = self.coming.remove(index);
        match &input {
            Input::Call(Event::Permitted { step, call }) => {
                *self.ran.entry(*step).or_default() += 1;
                let value = Delivered::Value(RawValue::NULL.to_owned().into());
                let settled = Box::new(Settled::answered(call.clone(), value, String::new(), 0));
                self.coming.push(Input::Call(Event::Settled { step: *step, settled }));
            }
            Input::Call(Event::Asked { step, .. }) => {
                let script = Some(ScriptStep { step: *step, ..Default::default() });
                let terms = json!({"call": "0".repeat(24), "seen": [], "upcoming": [], "choices": [], "units": 1});
                let (job, terms) = (JobId::Run("run".into()), serde_json::from_value(terms).unwrap());
                self.question = Some(Asked {
                    job,
                    request: Box::new(PermissionRequested { script, ..Default::default() }),
                    call: None,
                    terms,
                    declaration: String::new(),
                });
            }
            _ => {}
        }
        self.give(input);
    }

    fn answer(&mut self, decision: Decision) {
        let reply = self.question.take().map(|asked| Reply { asked, answer: Answer::new(decision), message: None });
        match reply {
            Some(reply) if self.is_parked => self.wake(reply),
            reply => self.coming.extend(reply.map(|reply| Input::Call(Event::Answered(Box::new(reply))))),
        }
    }

    fn hear(&mut self) -> bool {
        let frame = self.script.as_mut().and_then(|script| script.says.pop_front());
        frame.map(|frame| self.give(Input::Frame(frame))).is_some()
    }

    /// Goes to the next deadline, if it comes within `most`.
    fn wait(&mut self, most: Duration) -> bool {
        let deadline = self.machine.deadline().filter(|deadline| *deadline <= self.now + most && !self.is_parked);
        self.now = self.now.max(deadline.unwrap_or_default());
        deadline.map(|_| self.give(Input::Tick)).is_some()
    }

    /// Lets everything happen that can without the person, waiting up to `most` at a time.
    fn settle(&mut self, most: Duration) {
        for _ in 0..100_000 {
            if self.exit.is_some() {
                return;
            } else if !self.coming.is_empty() {
                self.finish(0);
            } else if !self.hear() && !self.wait(most) {
                return;
            }
        }
        panic!("it never comes to rest");
    }

    fn run_to_the_end(&mut self) {
        self.settle(Duration::from_secs(5));
        while self.exit.is_none() {
            assert!(self.question.is_some(), "it is stuck in {:?}", self.machine.worker);
            self.answer(Decision::Allow);
            self.settle(Duration::from_secs(5));
        }
    }

    fn has_returned(&self) -> bool {
        matches!(self.exit, Some(Exit::Ended(Ending::Returned { .. })))
    }
}

fn call(request: &Request) -> Call {
    let effect = if request.tool == "read" { ToolEffect::Read } else { ToolEffect::Write };
    Call {
        id: format!("call{}", request.step).into(),
        place: Some(Place { run: "run".into(), step: request.step }),
        tool_use_id: None,
        tool: request.tool.clone(),
        input: String::new(),
        declared: Some(Declaration {
            effect,
            capability: Capability::Read,
            builtin: false,
            consumes: false,
            idempotent: false,
            undo: false,
            concurrency: None,
        }),
        subject: None,
        hash: None,
        label: None,
        summary: None,
        basis: None,
        edited: false,
        edited_by: None,
        deferred: false,
        retry_at: None,
        repeated: false,
    }
}

#[derive(Clone, Debug)]
enum Move {
    Hear,
    Finish(prop::sample::Index),
    Wait,
    /// Long enough for a question to expire, or the work time to run out.
    WaitLong,
    Answer(Decision),
    Backlog,
    Stop,
    Die,
    Lie(u32),
    Shutdown,
}

fn stages() -> impl Strategy<Value = Vec<Stage>> {
    let calls = prop::collection::vec(prop::sample::select(vec!["read", "write", "send"]), 1..12);
    prop::collection::vec(prop_oneof![4 => calls.prop_map(Stage::Calls), 1 => Just(Stage::Sleep)], 0..5)
}

fn moves(trouble: u32) -> impl Strategy<Value = Vec<Move>> {
    let trouble = (trouble > 0).then(|| {
        let kinds = prop_oneof![
            Just(Move::Stop),
            Just(Move::Die),
            Just(Move::Shutdown),
            Just(Move::WaitLong),
            (0..30u32).prop_map(Move::Lie)
        ];
        (trouble, kinds.boxed())
    });
    let ordinary = [
        (60, Just(Move::Hear).boxed()),
        (90, any::<prop::sample::Index>().prop_map(Move::Finish).boxed()),
        (30, Just(Move::Wait).boxed()),
        (4, Just(Move::Backlog).boxed()),
        (6, prop::sample::select(vec![Decision::Allow, Decision::Deny]).prop_map(Move::Answer).boxed()),
    ];
    prop::collection::vec(prop::strategy::Union::new_weighted(ordinary.into_iter().chain(trouble).collect()), 0..400)
}

fn play(stages: Vec<Stage>, durable: bool, moves: Vec<Move>) -> World {
    let (mut world, mut is_backlogged) = (World::new(stages, durable), false);
    for next in moves {
        match next {
            _ if world.exit.is_some() => return world,
            Move::Hear => _ = world.hear(),
            Move::Finish(_) if world.coming.is_empty() => {}
            Move::Finish(index) => world.finish(index.index(world.coming.len())),
            Move::Wait => _ = world.wait(Duration::from_secs(2)),
            Move::WaitLong => _ = world.wait(QUESTION_TIME),
            Move::Answer(decision) => world.answer(decision),
            Move::Backlog => {
                is_backlogged = !is_backlogged;
                world.give(Input::Backlog(is_backlogged));
            }
            Move::Stop => world.give(Input::End(Ending::Stopped)),
            Move::Die => world.give(Input::Died(Death::Crashed)),
            Move::Shutdown => world.give(Input::Shutdown),
            // Any step but the next, which would be no lie.
            Move::Lie(step) if step == world.machine.channel.heard + 1 => {}
            Move::Lie(step) => {
                world.give(Input::Frame(FromWorker::BadCall { step, tool: "write".into(), why: "".into() }))
            }
        }
    }
    if world.exit.is_none() {
        world.give(Input::Backlog(false));
        world.run_to_the_end();
    }
    world
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn in_any_order_every_call_settles_once_and_the_script_returns(stages in stages(), durable: bool, moves in moves(0)) {
        let calls = stages.iter().map(|stage| if let Stage::Calls(tools) = stage { tools.len() as u32 } else { 0 }).sum();
        let world = play(stages, durable, moves);
        prop_assert!(world.has_returned(), "{:?}", world.exit);
        prop_assert_eq!(&world.settled, &(1..=calls).map(|step| (step, 1)).collect());
        prop_assert!(world.ran.values().all(|times| *times == 1));
    }

    #[test]
    fn however_it_ends_no_call_runs_twice_and_nothing_follows(stages in stages(), durable: bool, moves in moves(3)) {
        let mut world = play(stages, durable, moves);
        prop_assert!(world.ran.values().chain(world.settled.values()).all(|times| *times == 1));
        prop_assert!(world.ran.keys().all(|step| world.settled.contains_key(step)), "a call that ran has no outcome");
        prop_assert!(world.script.is_none() && world.machine.next_command().is_none());
        let is_a_call = |input: &Input<()>| matches!(input, Input::Call(Event::Permitted { .. } | Event::Settled { .. }));
        prop_assert!(!world.coming.iter().any(is_a_call), "a call is still under way");
        if !matches!(world.exit, Some(Exit::Waiting(_))) {
            prop_assert!(world.question.is_none(), "a question is still open");
        }
    }
}

fn at_a_question(durable: bool) -> World {
    let mut world = World::new(vec![Stage::Calls(vec!["write"]), Stage::Sleep, Stage::Calls(vec!["send"])], durable);
    world.settle(Duration::from_secs(5));
    assert!(world.question.is_some());
    world
}

#[test]
fn a_waiting_run_is_parked_and_goes_on_from_its_record() {
    let mut world = at_a_question(false);
    assert!(world.is_parked && world.script.is_none());
    world.run_to_the_end();
    assert!(world.has_returned());
    assert_eq!(world.ran, [(1, 1), (2, 1)].into());
}

#[test]
fn a_trial_that_could_not_be_made_is_made_again_and_one_that_differed_is_not() {
    for (trial, parks) in [(Trial::NotMade, true), (Trial::Differed, false)] {
        let mut world = World::new(vec![Stage::Calls(vec!["send"])], true);
        world.settle(Duration::from_secs(1));
        while world.coming.is_empty() && world.wait(Duration::from_secs(5)) {}
        assert!(matches!(world.coming.pop(), Some(Input::Tried(_))));
        world.give(Input::Tried(trial));
        world.settle(Duration::from_secs(5));
        assert_eq!(world.is_parked, parks);
    }
}

#[test]
fn a_run_whose_calls_are_slow_is_not_polled() {
    let mut world = World::new(vec![Stage::Calls(vec!["read"])], false);
    world.finish(0);
    while world.hear() || world.wait(Duration::from_secs(5)) {}
    assert_eq!(world.machine.deadline(), Some(BOUNDS.work));
}

#[test]
fn a_replay_that_makes_another_call_ends_the_run_before_anything_runs() {
    for changed in [vec![Stage::Calls(vec!["read"])], vec![]] {
        let mut world = at_a_question(true);
        world.stages = changed;
        world.answer(Decision::Allow);
        // It is given nothing, since a script that has changed might not expect it.
        let replay = world.coming.iter().position(|input| matches!(input, Input::Worker(_))).unwrap();
        world.machine.handle(world.coming.remove(replay), world.now);
        while world.machine.next_command().is_some() {}
        let mut script = Script { stages: world.stages.clone().into(), ..Script::default() };
        script.go_on(world.now);
        world.script = Some(script);
        world.settle(Duration::ZERO);
        assert!(matches!(world.exit, Some(Exit::Ended(Ending::Unreplayable(_)))), "{:?}", world.exit);
        assert_eq!(world.ran, [(1, 1)].into());
    }
}

#[test]
fn a_shutdown_saves_a_durable_run_and_ends_any_other() {
    for (durable, exit) in [(true, Exit::Waiting(Wait::FOR_A_HOST)), (false, Exit::Ended(Ending::Shutdown))] {
        let mut world = World::new(vec![Stage::Calls(vec!["send"])], durable);
        world.settle(Duration::from_secs(1));
        assert!(world.question.is_some() && !world.is_parked);
        world.give(Input::Shutdown);
        world.settle(Duration::ZERO);
        assert_eq!((world.exit, world.question.is_some()), (Some(exit), durable));
    }
}
