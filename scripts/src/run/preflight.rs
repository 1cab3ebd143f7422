//! Fails a run at once when its text calls a tool that it can't have. The gate, not this, is the boundary.

use sluicegate_protocol::frame::{Failure, Need};
use sluicegate_protocol::{FailureClass, text};

use crate::call::CallScope;
use crate::for_model;

pub fn check(scope: &CallScope, needs: &[Need]) -> Option<Failure> {
    let (tools, policy) = (&scope.context.tools, scope.context.gate.policy(scope.kept()));
    // A durable run waits for its backend's tools.
    let toolbox = scope.toolbox().ok().filter(|_| !(scope.durable && scope.has_backend) || tools.has_backend())?;
    let narrowed = scope.run.as_ref()?.capabilities.as_deref();
    needs.iter().find_map(|need| {
        let (class, message) = match toolbox.written_as(&need.tool) {
            Some(tool) if scope.withholds(&toolbox, tool) => {
                (FailureClass::Refused, for_model::kept_from_run(&need.tool))
            }
            Some(tool) => (FailureClass::Refused, policy.out_of_reach(tool.profile(), narrowed)?),
            // As in `tools.echo.call(…)`: a function's own method.
            None if need.tool.rsplit_once('.').is_some_and(|(tool, _)| toolbox.written_as(tool).is_some()) => {
                return None;
            }
            None => (FailureClass::UnknownTool, toolbox.why_unknown(&need.tool, true)),
        };
        Some(Failure {
            class,
            message,
            line: Some(need.line),
            advice: Some(for_model::NOTHING_RAN.into()),
            undefined: None,
        })
    })
}

/// Adds the tools that a function which nothing defines may have been meant as.
pub fn suggest_tools(scope: &CallScope, script: &str, failure: &mut Failure) {
    let Some(name) = failure.undefined.take().filter(|name| script.contains(&format!("{name}("))) else { return };
    let Ok(toolbox) = scope.toolbox() else { return };
    let near = text::nearest(&name, toolbox.scriptable().map(|tool| tool.spec().name.as_str()));
    if !near.is_empty() {
        failure.advice.get_or_insert_default().push_str(&format!(" Did you mean the tool {}?", near.join(" or ")));
    }
}
