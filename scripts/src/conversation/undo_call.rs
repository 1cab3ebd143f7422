//! Has a backend take back one of its calls, or make it again. Each attempt is on disk before it is made.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use sluicegate_gate::records;
use sluicegate_journal::{Call, Durability, Job, Record, UndoState, Undoable, Write};
use sluicegate_protocol::{CallId, CallRestored, CallUndone, Direction, Undo, UndoCall, UndoneCall};

use super::undo::Undoing;
use crate::call::{MOST_PUT_OFFS, RETRY_WAITS};
use crate::error::Result;
use crate::tool::{Declared, ToolFailure};

/// For a tool that declares no `timeoutMs`.
const USUAL_TIMEOUT: Duration = Duration::from_secs(60);
/// After this many unanswered attempts in a row, the rest are left for another time.
const MOST_SILENCES: u32 = 3;
const ERROR_CHARS: usize = 500;
const CHANGED_SINCE: &str =
    "A later change was made to the same record. Undo that one first, or include what has changed since.";

pub struct BackendUndo<'a> {
    undoing: &'a Undoing,
    job: &'a Job,
    request: &'a Undo,
    silences: u32,
    /// In a preview: the calls that would have been undone by now.
    as_if_undone: HashSet<CallId>,
}

impl<'a> BackendUndo<'a> {
    pub fn new(undoing: &'a Undoing, job: &'a Job, request: &'a Undo) -> Self {
        Self { undoing, job, request, silences: 0, as_if_undone: HashSet::new() }
    }

    pub fn is_due(&self, state: UndoState) -> bool {
        state != self.goal()
    }

    pub async fn restore(&mut self, call: &Call, state: UndoState) -> Result<UndoneCall> {
        let step = call.place.as_ref().map(|place| place.step);
        let mut report = UndoneCall {
            call_id: call.id.clone(),
            tool: call.tool.clone(),
            step,
            summary: summary(call),
            ..Default::default()
        };
        report.uncertain = state == UndoState::Unknown;
        let Some(undoable) = self.undoing.context.store.undoable(&call.id).await? else {
            return Ok(UndoneCall { error: Some("What it did is no longer on record.".into()), ..report });
        };
        report.changed_since = self.is_changed_since(call, &undoable).await?;
        match self.tool(&call.tool) {
            Err(why) => report.error = Some(why),
            Ok(_) if report.changed_since && !self.request.force => report.error = Some(CHANGED_SINCE.into()),
            Ok(_) if self.request.preview => drop(self.as_if_undone.insert(call.id.clone())),
            Ok(tool) => (report.error, report.uncertain) = self.attempt(&tool, call, state, undoable).await?,
        }
        Ok(report)
    }

    async fn is_changed_since(&self, call: &Call, Undoable { input, output }: &Undoable) -> Result<bool> {
        let context = &self.undoing.context;
        let records = records::changed_by(&context.gate.owner(), &call.tool, input, output);
        let later = context.store.changed_since(&call.id, &records).await?;
        Ok(later.iter().any(|call| !self.as_if_undone.contains(call)))
    }

    fn goal(&self) -> UndoState {
        if self.request.direction == Direction::Redo { UndoState::Applied } else { UndoState::Undone }
    }

    /// Or why no attempt can be made now.
    fn tool(&self, name: &str) -> Result<Arc<Declared>, String> {
        let tools = &self.undoing.context.tools;
        match tools.toolbox().ok().and_then(|toolbox| toolbox.get(name).cloned()) {
            _ if self.undoing.host.accepts_work().is_err() => {
                Err("It wasn't tried, since the host is shutting down.".into())
            }
            _ if self.silences >= MOST_SILENCES => {
                Err("It wasn't tried, since the backend has stopped answering.".into())
            }
            Some(tool) if self.request.direction == Direction::Redo && tool.spec().redo == Some(false) => {
                Err("The app can't make this change again.".into())
            }
            Some(tool) if tool.spec().undo == Some(true) && !tool.tool().is_gone() => Ok(tool),
            _ if tools.has_backend() => Err(format!("The backend no longer offers to undo {name}.")),
            _ => Err(format!("The backend that runs {name} isn't connected.")),
        }
    }

    /// Gives why it failed, and whether its effect is unknown.
    async fn attempt(
        &mut self,
        tool: &Declared,
        call: &Call,
        before: UndoState,
        Undoable { input, output }: Undoable,
    ) -> Result<(Option<String>, bool)> {
        let (context, id, direction) = (&self.undoing.context, &call.id, self.request.direction);
        context.log.try_commit(vec![Write::UndoState(id.clone(), UndoState::Unknown)], Durability::PowerCut).await?;
        let request = UndoCall {
            conversation_id: context.conversation().clone(),
            call_id: id.clone(),
            tool: call.tool.clone(),
            input: input.clone(),
            output,
            direction,
            force: self.request.force,
        };
        let mut writes = Vec::new();
        let (state, error) = match self.send_until_taken(tool, request).await {
            Ok(undone) => {
                let anew =
                    |output| Write::Undoable(self.job.id.clone(), id.clone(), Arc::new(Undoable { input, output }));
                writes.extend(undone.output.map(anew));
                self.silences = 0;
                (self.goal(), None)
            }
            Err(ToolFailure::Transport(why)) => {
                self.silences += 1;
                (UndoState::Unknown, Some(why))
            }
            Err(failure) => (before, Some(failure.into_message())),
        };
        let run = call.place.as_ref().map(|place| place.run.clone());
        let mut restored =
            CallRestored { call_id: id.clone(), run_id: run, tool: call.tool.clone(), direction, ..Default::default() };
        restored.error = error.map(|why| context.redactor.redact(&why).clip(ERROR_CHARS));
        restored.no_redo = tool.spec().redo == Some(false);
        restored.uncertain = state == UndoState::Unknown;
        let report = (restored.error.clone(), restored.uncertain);
        writes.extend([Write::UndoState(id.clone(), state), Write::Record(None, Record::CallRestored(restored))]);
        context.log.commit(writes).await?;
        Ok(report)
    }

    /// Waits out a rate limit, as a call does.
    async fn send_until_taken(&self, tool: &Declared, request: UndoCall) -> Result<CallUndone, ToolFailure> {
        let Undoing { host, stop, .. } = self.undoing;
        let mut waits = 0;
        loop {
            let reply = self.send(tool, request.clone()).await;
            let Err(ToolFailure::RetryAfter(wait, _)) = reply else { return reply };
            waits += 1;
            let pause = stop.run_until_cancelled(tokio::time::sleep(wait.max(*RETRY_WAITS.start())));
            let may_wait = wait <= *RETRY_WAITS.end() && waits <= MOST_PUT_OFFS;
            if !may_wait || host.suspend.run_until_cancelled(pause).await.flatten().is_none() {
                return reply;
            }
        }
    }

    async fn send(&self, tool: &Declared, request: UndoCall) -> Result<CallUndone, ToolFailure> {
        let Undoing { host, context, .. } = self.undoing;
        let timeout = tool.spec().timeout_ms.map_or(USUAL_TIMEOUT, Duration::from_millis);
        let undo =
            async { if context.log.ownership.holds().await { Some(tool.tool().undo(request).await) } else { None } };
        let reply = tokio::time::timeout(timeout, host.shutdown.run_until_cancelled(undo)).await;
        let silence = || Err(ToolFailure::Transport("The backend didn't answer in time.".into()));
        reply.ok().flatten().flatten().unwrap_or_else(silence)
    }
}

fn summary(call: &Call) -> String {
    let words = call.label.as_ref().map_or(&call.tool, |label| &label.one);
    let plain = || call.subject.as_ref().map_or_else(|| words.clone(), |subject| format!("{words}: {subject}"));
    call.summary.clone().unwrap_or_else(plain)
}
