//! A run's `script.run` events: the first, a few a second while something changes, and the last.

use std::time::{Duration, Instant};

use sluicegate_protocol::{EventBody, Progress, RunId, RunScript, ScriptRun, build};

use crate::call::Ledger;
use crate::journal::{Record, now};
use crate::live::Live;

const PACE: Duration = Duration::from_millis(300);

pub struct Story<'a> {
    live: &'a Live,
    /// Without its script, which only the first and last events carry.
    pub run: ScriptRun,
    script: String,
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
        Self { live, run, script, published: None, spoke: false, counted: 0 }
    }

    pub fn first(&self) -> Record {
        let mut run = self.run.clone();
        run.script = Some(self.script.clone());
        EventBody::ScriptRun(run).into()
    }

    pub fn into_last(mut self) -> ScriptRun {
        self.run.script = Some(self.script);
        self.run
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
