//! Fails a run at once when its text calls a tool that it can't have. The gate, not this, is the boundary.

use sluicegate_protocol::FailureClass;
use sluicegate_protocol::frame::{Failure, Need};

use crate::call::Lane;
use crate::for_model;
use crate::live::Live;

pub fn check(live: &Live, lane: &Lane, needs: &[Need]) -> Option<Failure> {
    let (toolbox, setup) = (live.toolbox().ok()?, live.setup());
    let narrowed = lane.run.as_ref()?.capabilities.as_deref();
    needs.iter().find_map(|need| {
        let (class, message) = match toolbox.written_as(&need.tool) {
            Some(tool) => (FailureClass::Refused, setup.policy.out_of_reach(tool.profile(), narrowed)?),
            // As in `tools.echo.call(…)`: a function's own method.
            None if need.tool.rsplit_once('.').is_some_and(|(tool, _)| toolbox.written_as(tool).is_some()) => {
                return None;
            }
            None => (FailureClass::UnknownTool, for_model::unknown_tool(&need.tool, &toolbox, true)),
        };
        Some(Failure { class, message, line: Some(need.line), advice: Some(for_model::NOTHING_RAN.into()) })
    })
}
