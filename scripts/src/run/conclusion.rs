//! A run's result, and the writes that close it.

use std::borrow::Cow;

use serde_json::Value;
use sluicegate_journal::{JobId, Record, Write};
use sluicegate_protocol::{FailureClass, RunResult, RunState};

use super::account::{Account, Parts, Told};
use super::ending::Ending;
use super::quarantine;
use super::story::Story;
use crate::call::CallContext;
use crate::clock::{Time, millis};
use crate::for_model;

pub struct Conclusion {
    pub result: RunResult,
    /// What its text left out, by the keys that it names.
    pub cut: Vec<(String, Value)>,
    pub failure: Option<FailureClass>,
    /// What its text has handles for, by their numbers.
    pub handles: Vec<(u64, Value)>,
}

impl Conclusion {
    pub fn of(story: &Story, mut ending: Ending, context: &CallContext) -> Self {
        let CallContext { redactor, gate, .. } = context;
        let limits = &context.run_limits();
        let unreached = gate.read(|history| history.unreached_rows(&story.run.run_id));
        let (mut run, (failure, stop)) = (story.whole(), ending.classes());
        // The clock is stopped by now. A crash loses it.
        run.duration_ms = (ending != Ending::HostCrashed).then(|| millis(story.work.read(Time::ZERO)));
        match &mut ending {
            Ending::Returned { value, .. } => *value = value.take().map(|value| redactor.json(value)),
            Ending::Threw(failure) => {
                failure.message = redactor.redact(&failure.message).clip(1_500);
                failure.advice = failure.advice.as_deref().map(|advice| redactor.redact(advice).clip(400));
                // After a repair that failed too, the line is the first script's, and stands in `repair`.
                run.line =
                    failure.line.filter(|_| run.repair.as_ref().is_none_or(|repair| repair.second_error.is_none()));
            }
            Ending::Refused(_, why) | Ending::Unreplayable(why) => *why = redactor.text(why),
            _ => {}
        }
        let shapes = story.answers.told(&ending, story.logs.text()).map(|shapes| redactor.text(&shapes));
        let remarks = story.remarks.iter().cloned().chain(shapes).collect();
        let mut parts = Parts { calls: Cow::Borrowed(&story.calls), logs: Cow::Borrowed(&story.logs), remarks };
        let mut told_of = run.clone();
        let screened =
            gate.screen(&run.run_id, |screen| quarantine::screen(screen, &mut ending, &mut told_of, &mut parts));
        let handles = screened.unwrap_or_default();
        parts.remarks.splice(..0, (!handles.is_empty()).then(|| for_model::HANDLES.into()));
        let mut value = None;
        if let Ending::Returned { value: returned, .. } = &mut ending {
            value = returned.clone();
            returned.as_mut().map(crate::images::take_images);
        }
        let account = Account {
            ending: &ending,
            remarks: &parts.remarks,
            run: &told_of,
            calls: &parts.calls,
            logs: &parts.logs,
            unreached: &unreached,
            deferred: &story.deferred,
            limits,
        };
        let (Told { text, cut }, error) = (account.tell(), account.error());
        run.state = match failure {
            Some(FailureClass::Stopped) => RunState::Stopped,
            Some(_) => RunState::Failed,
            None => RunState::Done,
        };
        (run.stop, run.error, run.result, run.waiting, run.looking_ahead) =
            (stop, error, Some(text.clone()), None, false);
        run.retry_at = None;
        run.handles = quarantine::shown(&handles, &text);
        let skips = value.as_ref().is_some_and(|value| *value == false || value["wake"] == false);
        run.wake = run.wake.map(|_| !skips);
        let mut result = RunResult { ok: failure.is_none(), text, value, run, ..Default::default() };
        result.wake = result.run.wake;
        Self { result, cut, failure, handles }
    }

    pub fn writes(&self, keeps_result: bool) -> Vec<Write> {
        let run = &self.result.run;
        let job = JobId::Run(run.run_id.clone());
        let result = keeps_result.then(|| serde_json::to_string(&self.result).ok()).flatten();
        let woke = run.wake.map(|woke| Write::Woke(job.clone(), woke));
        let ended = [
            Write::Record(Some(job.clone()), Record::RunUpdated(Box::new(run.clone()))),
            Write::JobEnded { job, failure: self.failure, result },
        ];
        quarantine::writes(&self.handles).chain(woke).chain(ended).collect()
    }
}
