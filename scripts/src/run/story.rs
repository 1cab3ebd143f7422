//! A run as its `script.run` events show it: the first, a few a second while something changes, and the last.

use std::time::Duration;

use sluicegate_gate::Deferred;
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{Limits, Progress, Repair, RunId, RunScript, RunSettings, ScriptRun};

use super::calls::CallTable;
use super::logs::Logs;
use super::shapes::LastAnswers;
use crate::call::{Delivered, Settled};
use crate::clock::{Stopwatch, Time};

/// A run that is over sooner has no interim event.
const FIRST_AFTER: Duration = Duration::from_millis(50);
const PACE: Duration = Duration::from_millis(300);
const MOST_REMARKS: usize = 5;
const UNTITLED: &str = "Run a script";

/// All that a run has done and said so far. It outlasts each worker.
pub struct Story {
    /// Without its scripts, which only the first and last events carry.
    pub run: ScriptRun,
    pub calls: CallTable,
    pub logs: Logs,
    pub answers: LastAnswers,
    /// What it has put off, once it is over.
    pub deferred: Deferred,
    /// What tools have said of their answers, each once.
    pub remarks: Vec<String>,
    /// Leaves out waiting for the person or the backend, replay and looking ahead.
    pub work: Stopwatch,
    pub wall: Stopwatch,
    script: Option<String>,
    /// The first attempt's, after a repair.
    first_script: Option<String>,
    published: Option<Box<ScriptRun>>,
    next_at: Option<Time>,
    has_news: bool,
}

impl Story {
    pub fn new(
        id: RunId,
        request: &RunScript,
        settings: Option<Box<RunSettings>>,
        at: u64,
        redactor: &Redactor,
        limits: &Limits,
    ) -> Box<Self> {
        let title = Some(redactor.redact(request.title.trim()).clip(160)).filter(|title| !title.is_empty());
        let mut run = ScriptRun {
            run_id: id,
            tool_use_id: request.tool_use_id.clone(),
            title: title.unwrap_or_else(|| UNTITLED.into()),
            started_at: at,
            ..Default::default()
        };
        run.script = Some(redactor.redact(&request.script).clip(limits.script_chars));
        run.wake = request.wake.then_some(true);
        run.settings = settings;
        Self::of(run, limits)
    }

    /// For a run whose records can't be read.
    pub fn unknown(id: RunId, tool_use_id: Option<String>, limits: &Limits) -> Box<Self> {
        Self::of(
            ScriptRun { run_id: id, tool_use_id, title: UNTITLED.into(), started_at: 0, ..Default::default() },
            limits,
        )
    }

    /// Goes on from a run that has its scripts.
    pub fn of(mut run: ScriptRun, limits: &Limits) -> Box<Self> {
        let (script, first_script) = (run.script.take(), run.repair.as_mut().and_then(|repair| repair.script.take()));
        let (calls, work, wall) = Default::default();
        let published = Some(Box::new(run.clone()));
        Box::new(Self {
            run,
            calls,
            logs: Logs::new(limits),
            answers: LastAnswers::default(),
            deferred: Deferred::default(),
            remarks: Vec::new(),
            work,
            wall,
            script,
            first_script,
            published,
            next_at: None,
            has_news: false,
        })
    }

    /// The run with its scripts.
    pub fn whole(&self) -> ScriptRun {
        let mut run = self.counted();
        run.script = self.script.clone();
        if let Some(repair) = &mut run.repair {
            repair.script = self.first_script.clone();
        }
        run
    }

    /// Puts a new text in the place of the one that failed.
    pub fn repair(&mut self, repair: Repair, script: &str, redactor: &Redactor, limits: &Limits) {
        self.first_script = self.script.replace(redactor.redact(script).clip(limits.script_chars));
        (self.run.repair, self.run.progress, self.run.note, self.run.cancelled) = (Some(repair), None, None, 0);
    }

    pub fn progress(&mut self, Progress { done, total, label, .. }: Progress, redactor: &Redactor) {
        let label = label.map(|label| redactor.redact(&label).clip(80));
        self.run.progress = Some(Progress { done: done.max(0.0), total: total.filter(|total| *total > 0.0), label });
        self.touch();
    }

    pub fn note(&mut self, note: &str, redactor: &Redactor) {
        self.run.note = Some(redactor.redact(note.trim()).clip(200)).filter(|note| !note.is_empty());
        self.touch();
    }

    /// Keeps what the model may need to hear of a call's answer.
    pub fn note_answer(&mut self, settled: &Settled) {
        if let (Ok(Delivered::Value(answer)), Some(_)) = (&settled.result, settled.outcome.answer_bytes()) {
            self.answers.note(&settled.call.tool, settled.call.is_change(), answer);
        }
        if settled.was_unsent {
            self.calls.note_unsent(settled.call.step());
        }
        settled.remark.iter().for_each(|remark| self.remark(remark));
    }

    pub fn remark(&mut self, remark: &str) {
        if self.remarks.len() < MOST_REMARKS && self.remarks.iter().all(|known| known != remark) {
            self.remarks.push(remark.into());
        }
    }

    /// Something that an event shows has changed.
    pub fn touch(&mut self) {
        self.has_news = true;
    }

    /// When its next interim event is due.
    pub fn due(&mut self, now: Time) -> Option<Time> {
        let next_at = *self.next_at.get_or_insert(now + FIRST_AFTER);
        self.has_news.then_some(next_at)
    }

    /// An interim event, unless it would say what the last one did.
    pub fn publish(&mut self, now: Time) -> Option<Box<ScriptRun>> {
        (self.next_at, self.has_news) = (Some(now + PACE), false);
        let run = Some(Box::new(self.counted())).filter(|run| self.published.as_ref() != Some(run))?;
        Some(self.published.insert(run).clone())
    }

    fn counted(&self) -> ScriptRun {
        let mut run = self.run.clone();
        (run.calls, run.tally) = (self.calls.count(), self.calls.tally());
        // It may speak of what was left out as done.
        run.note.take_if(|_| self.calls.passed_over());
        run
    }
}
