//! A dry run: a look-ahead alone, and what the model is told of it.
#![expect(clippy::disallowed_methods, reason = "a plan is redacted")]

use std::time::Duration;

use sluicegate_protocol::{Plan, text};

use super::look_ahead::LookAhead;
use super::machine::Exit;
use super::{Conclusion, Ending, Launched, Run, Story, quarantine};
use crate::error::Result;
use crate::for_model;
use crate::job::Progress;

impl Run {
    pub(super) async fn dry_run(
        &self,
        mut story: Box<Story>,
        Launched { script, bounds, worker }: Launched,
    ) -> Result<Progress> {
        let (context, began) = (&self.scope.context, std::time::Instant::now());
        let look = LookAhead {
            real: &self.scope,
            script: &script,
            workers: &self.workers,
            bounds,
            entries: Vec::new(),
            asking: 0,
            // A dry run has no record.
            to_record: tokio::sync::mpsc::unbounded_channel().0,
        };
        let mut look = std::pin::pin!(look.dry_run(worker));
        let (draft, ending) = match self.unless_interrupted(&mut look).await {
            Ok(Some(outlook)) => outlook,
            Ok(None) => return self.conclude(story, Exit::Ended(Ending::WorkerCrashed)).await,
            Err(exit) => {
                self.scope.cancel.cancel();
                look.await;
                return self.conclude(story, exit).await;
            }
        };
        story.work.add(began.elapsed());
        let (plan, limits) = (draft.plan, self.limits());
        story.note(&format!("Dry run: {}", plan.summary), &context.redactor);
        let ending = match ending {
            Ending::Returned { .. } => Ending::Returned { value: None, dropped_timers: 0 },
            Ending::WallTime => {
                Ending::WorkTime(Duration::from_secs(limits.look_ahead_seconds).min(bounds.work), Vec::new())
            }
            other => other,
        };
        let mut conclusion = Conclusion::of(&story, ending, context);
        let result = &mut conclusion.result;
        let failure =
            result.run.error.as_ref().map(|error| format!("\n\nThe plan is incomplete. {error}")).unwrap_or_default();
        let room = limits.text_chars.saturating_sub(failure.len() + 500);
        let mut told = describe(&plan, room, str::to_owned);
        if let Some(handles) =
            context.gate.screen(&result.run.run_id, |it| told = describe(&plan, room, |text| it.text(text)))
        {
            conclusion.handles.extend(handles);
            told += &format!("\n\n{}", for_model::HANDLES);
        }
        result.text = told + failure.as_str();
        result.run.handles = quarantine::shown(&conclusion.handles, &result.text);
        (result.run.result, result.plan) = (Some(result.text.clone()), Some(plan));
        self.close(conclusion, Vec::new()).await
    }
}

/// As many rows as fit in about `room` characters.
fn describe(plan: &Plan, room: usize, mut screen: impl FnMut(&str) -> String) -> String {
    let mut said =
        format!("This was a dry run, so nothing was changed. It would make these calls: {}.", screen(&plan.summary));
    if plan.rows.is_empty() {
        said = "This was a dry run. It came to no call that changes anything or needs a yes.".into();
    }
    let mut rows = plan.rows.iter();
    while said.len() < room
        && let Some(row) = rows.next()
    {
        let unusual = row.unusual.as_ref().map(|why| format!(" Unusual: {why}")).unwrap_or_default();
        said +=
            &text::clip(&format!("\n{}. {}: {}", row.row, row.tool, screen(&format!("{}{unusual}", row.summary))), 400);
    }
    if rows.len() > 0 {
        said += &format!("\n({} not shown.)", text::count(rows.len(), "more row"));
    }
    said
}
