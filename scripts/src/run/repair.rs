//! One second chance for a script that failed before it changed anything.
//!
//! The new text continues the same run, so Stop, Undo, the limits and `toolUseId` need no special case.

use std::sync::Arc;
use std::time::Duration;

use sluicegate_journal::Record;
use sluicegate_protocol::{FailureClass, Repair, RepairRequest, RunResult};

use super::calls::CallTable;
use super::ending::Ending;
use super::logs::Logs;
use super::machine::Exit;
use super::{Conclusion, Run, Story, Tickets};
use crate::tool::BoxFuture;

const PATIENCE: Duration = Duration::from_secs(120);

/// Gives a failed script's new text, or nothing to let the failure stand.
pub type Repairer = Arc<dyn Fn(RepairRequest) -> BoxFuture<'static, Option<String>> + Send + Sync>;

/// A bound, a refusal or a person's no is not a slip to be mended, even when the script caught it.
pub fn is_worth_trying(ending: &Ending, calls: &CallTable) -> bool {
    use FailureClass::{Exception, InvalidInput, Stalled, Syntax, ToolFailed, UnknownTool};
    let slip = matches!(ending, Ending::Threw(failure) if matches!(failure.class, Syntax | Exception | Stalled | UnknownTool | InvalidInput | ToolFailed));
    slip && !calls.began_a_change() && !calls.heard_no()
}

impl Run {
    /// Runs the backend's new text, with the same capabilities and what is left of the bounds.
    pub(super) async fn repair(
        &self,
        repairer: &Repairer,
        mut story: Box<Story>,
        first: Ending,
        tickets: &Tickets,
    ) -> (Box<Story>, Exit) {
        let context = &self.scope.context;
        let told = |story: &Story, ending| Conclusion::of(story, ending, context).result;
        let RunResult { text, run, .. } = told(&story, first.clone());
        let mut request = RepairRequest {
            conversation_id: context.conversation().clone(),
            run_id: run.run_id,
            title: run.title,
            script: run.script.unwrap_or_default(),
            error: text,
            ..Default::default()
        };
        request.tool_use_id = run.tool_use_id;
        let script = match self.unless_interrupted(ask(repairer, request)).await {
            Ok(Some(script)) => script,
            Ok(None) => return (story, Exit::Ended(first)),
            Err(exit) => return (story, exit),
        };
        if story.run.quarantined {
            context.gate.quarantine(&story.run.run_id, &script);
        }
        let launched = match self.launch(script.clone(), story.calls.last_step(), &mut []).await {
            // The record is still the first attempt's.
            Err(exit @ Exit::Waiting(_)) => return (story, exit),
            launched => launched,
        };
        story.repair(
            Repair { error: run.error.unwrap_or_default(), line: run.line, calls: run.calls, ..Default::default() },
            &script,
            &context.redactor,
            &context.limits,
        );
        context.log.append(vec![self.scope.write(Record::RunUpdated(Box::new(story.whole())))]);
        let first_logs = std::mem::replace(&mut story.logs, Logs::new(&context.limits));
        let (mut story, exit) = match launched {
            Ok(launched) => self.attempt(story, launched, tickets).await,
            Err(exit) => (story, exit),
        };
        let is_final = |ending: &Ending| matches!(ending, Ending::Returned { .. } | Ending::Stopped | Ending::Shutdown);
        match exit {
            // The model must hear of a no or a stop, or it would send the script again.
            Exit::Ended(second) if !is_final(&second) && !story.calls.heard_no() => {
                let second_error = told(&story, second).run.error;
                story.run.repair.iter_mut().for_each(|repair| repair.second_error.clone_from(&second_error));
                story.logs = first_logs;
                (story, Exit::Ended(first))
            }
            exit => (story, exit),
        }
    }
}

async fn ask(repairer: &Repairer, request: RepairRequest) -> Option<String> {
    // In a task of its own, so that a callback which panics costs only the repair.
    let repairer = repairer.clone();
    let asking = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(async move { repairer(request).await }));
    tokio::time::timeout(PATIENCE, asking).await.ok()?.ok()?
}
