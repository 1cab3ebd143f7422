//! A run: one state machine with no I/O, from [`Input`]s to [`Command`]s. Every bound is kept here.
//!
//! A trial replay and a look-ahead are this same machine in another [`Mode`]. `frames` has what the worker says,
//! `calls` what the queue says, `timers` the script's timers, and `replay` parking and waking.

mod calls;
mod frames;
mod messages;
mod replay;
#[cfg(test)]
mod tests;
mod timers;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use sluicegate_journal::replay::Part;
use sluicegate_journal::{JobId, Record, Wait, Write};
use sluicegate_protocol::frame::{Alarm, ToWorker};
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{Limits, Waiting};
use sluicegate_runtime::Death;

pub use self::messages::{Command, Effect, Exit, Input, Trial};
use self::timers::Sleeps;
use super::ending::Ending;
use super::recording::Recording;
use super::story::Story;
use crate::call::CallQueue;
use crate::clock::{Time, millis};

/// How often a worker that is not frozen has its memory and processor time read.
const SAMPLE_EVERY: Duration = Duration::from_millis(50);
const COUNTING_PATIENCE: Duration = Duration::from_millis(250);
/// What a worker needs beside the script's own memory: the engine, the parser, and frames on their way.
const MEMORY_SLACK: u64 = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Real {
        durable: bool,
        plans: bool,
    },
    /// Replays a record, to see that the script comes to rest where it did. It makes no call.
    Trial,
    /// Replays a record and goes on, skipping the sleeps that pace nothing real. It writes nothing.
    LookAhead,
    /// Gives a script some entries, and reports whatever calls it makes.
    Replay,
}

#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub work: Duration,
    pub wall: Duration,
    pub calls: u32,
}

pub struct Machine<C> {
    mode: Mode,
    bounds: Bounds,
    limits: Arc<Limits>,
    redactor: Arc<Redactor>,
    pub story: Box<Story>,
    pub recording: Recording,
    pub queue: CallQueue<C>,
    worker: WorkerState,
    channel: Channel,
    /// Recorded calls that have no answer, and that the queue lacks until the script makes them again.
    missing: BTreeSet<u32>,
    alarm: Option<Alarm>,
    sleeps: Sleeps,
    before_asking: Option<BeforeAsking>,
    parking: Parking,
    /// It stops as soon as no call is under way, and then waits for this.
    suspension: Option<Wait>,
    journal_fails: bool,
    exit: Option<Exit>,
    now: Time,
    commands: VecDeque<Command<C>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum WorkerState {
    Awaited,
    Replaying { until: Time },
    Live,
    Gone,
}

/// What is known of the present worker.
#[derive(Default)]
struct Channel {
    /// The step of its last call.
    heard: u32,
    /// It has yet to answer a `Sync`.
    is_syncing: bool,
    has_news_since_sync: bool,
    /// It has done all that it can with what it was given.
    is_idle: bool,
    is_backlogged: bool,
    /// Past the call limit: until when the calls that it is still queueing are counted.
    counts_until: Option<Time>,
    /// Absent while it is frozen.
    sample_at: Option<Time>,
    cpu: Option<Duration>,
}

enum BeforeAsking {
    /// The script is given a moment to queue all that it will, or to end.
    Syncing {
        step: u32,
        until: Time,
        looks_ahead: bool,
    },
    LookingAhead,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Parking {
    NotNow,
    At(Time),
    /// With the record's version when the trial began.
    Trying(u64),
    Never,
}

impl<C: Clone> Machine<C> {
    /// A run that waits for its [`Input::Worker`].
    pub fn new(
        mode: Mode,
        bounds: Bounds,
        story: Box<Story>,
        recording: Recording,
        limits: Arc<Limits>,
        redactor: Arc<Redactor>,
    ) -> Self {
        let mut machine = Self {
            queue: CallQueue::new(limits.clone(), redactor.clone()),
            missing: recording.unanswered().clone(),
            mode,
            bounds,
            limits,
            redactor,
            story,
            recording,
            worker: WorkerState::Awaited,
            channel: Channel::default(),
            alarm: None,
            sleeps: Sleeps::default(),
            before_asking: None,
            parking: if matches!(mode, Mode::Real { .. }) { Parking::NotNow } else { Parking::Never },
            suspension: None,
            journal_fails: false,
            exit: None,
            now: Time::ZERO,
            commands: VecDeque::new(),
        };
        machine.raise_bounds();
        machine
    }

    pub fn handle(&mut self, input: Input<C>, now: Time) {
        self.now = now;
        match input {
            Input::Worker(entries) => self.start(entries),
            Input::Frame(frame) if self.has_worker() => self.hear(frame),
            Input::Died(death) if self.has_worker() => self.end(match death {
                Death::OutOfMemory => Ending::Memory,
                Death::Oversized => Ending::Output,
                Death::Malformed => Ending::WorkerMisbehaved,
                Death::Crashed => Ending::WorkerCrashed,
            }),
            Input::Backlog(is_backlogged) => self.channel.is_backlogged = is_backlogged,
            Input::Usage { cpu, bytes } if self.has_worker() => self.check_usage(cpu, bytes),
            Input::Frame(_) | Input::Died(_) | Input::Usage { .. } => {}
            Input::Call(event) => self.queue.handle(event, now),
            Input::Tick => self.tick(),
            Input::Tried(trial) => self.tried(trial),
            Input::Learned(entries) if self.exit.is_none() && !entries.is_empty() => {
                entries.into_iter().for_each(|entry| self.recording.add(entry));
                self.save(Vec::new(), true);
            }
            Input::Learned(_) => {}
            Input::LookedAhead(outlook) => self.looked_ahead(outlook),
            Input::WakeFailed => self.suspension = Some(Wait::to_retry()),
            Input::JournalFails(fails) => self.journal_fails = fails,
            Input::Shutdown | Input::OutOfTime if !self.is_durable() || !self.recording.is_whole() => {
                self.end(Ending::Shutdown)
            }
            Input::Suspend | Input::Shutdown => self.suspension = self.is_durable().then_some(Wait::FOR_A_HOST),
            Input::OutOfTime => self.suspend(Wait::FOR_A_HOST),
            Input::End(ending) => self.end(ending),
        }
        self.advance();
    }

    pub fn next_command(&mut self) -> Option<Command<C>> {
        self.commands.pop_front()
    }

    /// When it next needs an [`Input::Tick`].
    pub fn deadline(&mut self) -> Option<Time> {
        if self.exit.is_some() {
            return None;
        }
        let deadlines = [
            self.story.work.reaches(self.bounds.work),
            self.story.wall.reaches(self.bounds.wall),
            self.story_due(),
            self.queue.deadline(),
            self.channel.sample_at,
            self.channel.counts_until.filter(|until| *until > self.now),
            self.alarm_due(),
            if let Some(BeforeAsking::Syncing { until, .. }) = self.before_asking { Some(until) } else { None },
            if let WorkerState::Replaying { until } = self.worker { Some(until) } else { None },
            if let Parking::At(at) = self.parking { Some(at) } else { None },
        ];
        deadlines.into_iter().flatten().min()
    }

    /// Whether to read the worker's frames. While the queue is full they are left, which makes the script wait.
    pub fn is_listening(&self) -> bool {
        !self.queue.is_full() || self.worker != WorkerState::Live
    }

    /// Whether the script has every answer, so that its next frame may follow at once.
    pub fn owes_nothing(&self) -> bool {
        self.worker == WorkerState::Live && self.recording.unanswered().is_empty()
    }

    /// How it ended, once every call has settled and every command has been taken.
    pub fn take_exit(&mut self) -> Option<Exit> {
        let is_settled =
            self.queue.is_finished() && self.before_asking.is_none() && !matches!(self.parking, Parking::Trying(_));
        self.exit.take_if(|exit| self.commands.is_empty() && (is_settled || !matches!(exit, Exit::Ended(_))))
    }

    /// Does whatever the last input has made possible.
    fn advance(&mut self) {
        loop {
            let is_held = self.worker != WorkerState::Live || self.channel.is_backlogged || self.suspension().is_some();
            self.queue.hold(is_held, self.now);
            if let Some(output) = self.queue.next_output() {
                self.take_queue_output(output);
                continue;
            }
            // Only now does the recording have every answer that the queue has had.
            self.go_on_asking();
            // The calls within the limit are seen through first, so that the model knows where to take up.
            if self.channel.heard > self.bounds.calls && self.owes_nothing() {
                let until = *self.channel.counts_until.get_or_insert(self.now + COUNTING_PATIENCE);
                self.sync();
                if self.channel.is_idle || until <= self.now {
                    self.end(Ending::Calls(self.bounds.calls));
                }
            }
            let Some(output) = self.queue.next_output() else { break };
            self.take_queue_output(output);
        }
        if self.exit.is_none() {
            self.pause_timers_if_waiting();
            self.go_on_with_timers();
            self.go_on_parking();
            if let Some(wait) = self.suspension().filter(|_| self.queue.is_quiet()) {
                self.suspend(wait);
            }
        }
        self.set_clocks();
    }

    fn set_clocks(&mut self) {
        let (is_on, is_looking) = (self.exit.is_none(), matches!(self.before_asking, Some(BeforeAsking::LookingAhead)));
        let waiting = self.queue.waiting().or(self.journal_fails.then_some(Waiting::Host));
        let is_working = is_on && self.worker == WorkerState::Live && waiting.is_none() && !is_looking;
        self.story.work.set_running(is_working, self.now);
        self.story.wall.set_running(is_working || is_on && !self.is_real(), self.now);
        self.story.run.retry_at = self.queue.retry_at().map(millis);
        if is_on && (self.story.run.waiting, self.story.run.looking_ahead) != (waiting, is_looking) {
            if self.story.run.waiting.is_some() != waiting.is_some() {
                self.effect(Effect::SetWorking(waiting.is_none()));
            }
            (self.story.run.waiting, self.story.run.looking_ahead) = (waiting, is_looking);
            self.story.touch();
        }
    }

    fn tick(&mut self) {
        let now = self.now;
        let is_due = |deadline: Option<Time>| deadline.is_some_and(|deadline| deadline <= now);
        self.queue.tick(now);
        if self.exit.is_some() {
            return;
        }
        if is_due(self.story_due()) {
            self.publish();
        }
        if self.channel.sample_at.take_if(|at| *at <= now).is_some() {
            self.sample();
        }
        if matches!(self.worker, WorkerState::Replaying { until } if until <= now) {
            self.end(Ending::Unreplayable("replaying it took too long".into()));
        }
        self.check_time();
    }

    /// A worker that has said that it is idle is frozen, so that it needs no watching even if it lied.
    fn sample(&mut self) {
        if self.channel.is_idle {
            self.commands.push_back(Command::Freeze);
        } else {
            self.channel.sample_at = Some(self.now + SAMPLE_EVERY);
            self.sync();
        }
        self.commands.push_back(Command::Sample);
    }

    fn check_usage(&mut self, cpu: Option<Duration>, bytes: Option<u64>) {
        // The first reading includes the worker's start-up, which is not the script's doing.
        let burned = cpu.zip(self.channel.cpu).map(|(now, before)| now.saturating_sub(before));
        self.channel.cpu = cpu.or(self.channel.cpu);
        if self.worker == WorkerState::Live && !self.story.work.is_running() {
            self.story.work.add(burned.unwrap_or_default());
        }
        // The worker counts its heap and buffers. This catches the rest, such as the parser's and ICU's memory.
        let memory = (self.limits.memory_mb as u64) << 20;
        if bytes.is_some_and(|bytes| bytes > memory + memory / 4 + MEMORY_SLACK) {
            self.end(Ending::Memory);
        }
        self.check_time();
    }

    fn check_time(&mut self) {
        if self.story.work.read(self.now) >= self.bounds.work {
            let running = self.story.calls.tally().into_iter().filter(|tally| tally.running > 0);
            self.end(Ending::WorkTime(self.bounds.work, running.map(|tally| tally.tool).collect()));
        } else if self.story.wall.read(self.now) >= self.bounds.wall {
            self.end(Ending::WallTime);
        }
    }

    /// The first ending stands.
    fn end(&mut self, ending: Ending) {
        if self.exit.is_some() {
            return;
        }
        let must_be_saved = ending == Ending::Stopped;
        self.leave(Exit::Ended(ending));
        if must_be_saved {
            self.save(Vec::new(), true);
        }
        self.before_asking.take_if(|before| matches!(before, BeforeAsking::Syncing { .. }));
        self.effect(Effect::CancelCalls);
        self.queue.close(self.now);
        self.story.run.cancelled = self.queue.cancelled() + self.channel.heard.saturating_sub(self.bounds.calls);
    }

    fn leave(&mut self, exit: Exit) {
        if self.has_worker() {
            self.commands.push_back(Command::EndWorker);
        }
        (self.exit, self.worker, self.channel.sample_at) = (Some(exit), WorkerState::Gone, None);
    }

    /// A run whose record has passed its cap can't be saved, so it goes on for as long as it may.
    fn suspension(&self) -> Option<Wait> {
        self.suspension.filter(|_| self.recording.is_whole())
    }

    fn suspend(&mut self, wait: Wait) {
        if self.exit.is_none() {
            let waiting = self.queue.waiting().filter(|waiting| *waiting == Waiting::Person).unwrap_or(wait.reason);
            (self.story.run.waiting, self.story.run.looking_ahead) = (Some(waiting), false);
            self.leave(Exit::Waiting(wait));
            self.save(Vec::new(), false);
            self.publish();
        }
    }

    fn story_due(&mut self) -> Option<Time> {
        // A replay says again what was said before.
        self.story.due(self.now).filter(|_| self.is_real() && !matches!(self.worker, WorkerState::Replaying { .. }))
    }

    fn publish(&mut self) {
        if let Some(run) = self.story.publish(self.now) {
            self.write(vec![Write::Record(Some(self.job()), Record::RunUpdated(run))], false);
        }
    }

    /// Saves the record, in one commit with `writes`.
    fn save(&mut self, mut writes: Vec<Write>, urgent: bool) {
        if !self.is_real() {
            return;
        }
        let part = Part {
            worked_ms: millis(self.story.work.read(self.now)),
            wall_ms: millis(self.story.wall.read(self.now)),
            logs: if matches!(self.exit, Some(Exit::Waiting(_))) {
                self.story.logs.text().into()
            } else {
                String::new()
            },
            remarks: self.story.remarks.clone(),
            stopped: self.exit == Some(Exit::Ended(Ending::Stopped)),
            ..Part::default()
        };
        writes.extend(self.recording.save(&self.job(), part));
        self.write(writes, urgent);
    }

    fn write(&mut self, writes: Vec<Write>, urgent: bool) {
        if self.is_real() && !writes.is_empty() {
            self.effect(Effect::Write { writes, urgent });
        }
    }

    fn effect(&mut self, effect: Effect<C>) {
        self.commands.push_back(Command::Effect(effect));
    }

    /// Gives the script something to go on with.
    fn give(&mut self, frame: ToWorker) {
        (self.channel.is_idle, self.channel.has_news_since_sync) = (false, true);
        self.send(frame);
    }

    fn send(&mut self, frame: ToWorker) {
        if self.has_worker() {
            self.channel.sample_at.get_or_insert(self.now + SAMPLE_EVERY);
            self.commands.push_back(Command::Send(frame));
        }
    }

    /// Has the worker say when it is idle, unless that is known or asked.
    fn sync(&mut self) {
        if !self.channel.is_idle && !self.channel.is_syncing {
            (self.channel.is_syncing, self.channel.has_news_since_sync) = (true, false);
            self.send(ToWorker::Sync);
        }
    }

    fn job(&self) -> JobId {
        JobId::Run(self.story.run.run_id.clone())
    }

    fn has_worker(&self) -> bool {
        matches!(self.worker, WorkerState::Live | WorkerState::Replaying { .. })
    }

    fn is_real(&self) -> bool {
        matches!(self.mode, Mode::Real { .. })
    }

    fn is_durable(&self) -> bool {
        matches!(self.mode, Mode::Real { durable: true, .. })
    }
}
