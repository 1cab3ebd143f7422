//! A run's `script.run` events: the first, a few a second while something changes, and the last.

use std::time::{Duration, Instant};

use sluicegate_protocol::{EventBody, Progress, Repair, RunId, RunScript, ScriptRun, build};

use crate::call::Ledger;
use crate::journal::now;
use crate::live::Live;

const PACE: Duration = Duration::from_millis(300);

pub struct Story<'a> {
    live: &'a Live,
    /// Without its script, which only the first and last events carry.
    pub run: ScriptRun,
    script: String,
    /// The first attempt's, after a repair.
    first_script: Option<String>,
    published: Option<Instant>,
    spoke: bool,
    counted: u64,
}

impl<'a> Story<'a> {
    pub fn new(live: &'a Live, id: &RunId, request: &RunScript) -> Self {
        let redactor = &live.services.redactor;
        let title = Some(redactor.clip(request.title.trim(), 160)).filter(|title| !title.is_empty());
        let run = build!(ScriptRun {
            run_id: id.clone(),
            tool_use_id: request.tool_use_id.clone(),
            title: title.unwrap_or_else(|| "Run a script".into()),
            started_at: now(),
        });
        let script = redactor.clip(&request.script, live.services.limits.script_chars);
        Self { live, run, script, first_script: None, published: None, spoke: false, counted: 0 }
    }

    /// The run with its scripts.
    pub fn whole(&self) -> ScriptRun {
        let mut run = self.run.clone();
        run.script = Some(self.script.clone());
        if let Some(repair) = &mut run.repair {
            repair.script = self.first_script.clone();
        }
        run
    }

    /// Puts a new text in the place of the one that failed.
    pub fn repair(&mut self, repair: Repair, script: &str, ledger: &Ledger) {
        let script = self.live.services.redactor.clip(script, self.live.services.limits.script_chars);
        self.first_script = Some(std::mem::replace(&mut self.script, script));
        (self.run.repair, self.run.progress, self.run.note, self.run.duration_ms) = (Some(repair), None, None, None);
        (self.run.calls, self.run.tally) = (ledger.calls(), ledger.tally());
        self.live.append(vec![EventBody::ScriptRun(self.whole()).into()]);
    }

    pub fn progress(&mut self, mut progress: Progress) {
        progress.done = progress.done.max(0.0);
        progress.total = progress.total.filter(|total| *total > 0.0);
        progress.label = progress.label.map(|label| self.live.services.redactor.clip(&label, 80));
        self.run.progress = Some(progress);
        self.spoke = true;
    }

    pub fn note(&mut self, note: &str) {
        self.run.note = Some(self.live.services.redactor.clip(note.trim(), 200)).filter(|note| !note.is_empty());
        self.spoke = true;
    }

    pub fn publish_if_due(&mut self, ledger: &Ledger) {
        if (self.spoke || self.counted != ledger.version)
            && self.published.is_none_or(|published| published.elapsed() >= PACE)
        {
            (self.run.calls, self.run.tally) = (ledger.calls(), ledger.tally());
            self.live.append(vec![EventBody::ScriptRun(self.run.clone()).into()]);
            (self.published, self.spoke, self.counted) = (Some(Instant::now()), false, ledger.version);
        }
    }
}
