//! The circuit breaker's catastrophe half: a command that would wipe the workspace, a home, the root or a disk.

use sluicegate_protocol::ReasonKind;

use super::Concern;
use crate::call::Case;
use crate::shell::{self, Alarm};

pub(crate) fn check(Case { policy, call, tool, .. }: &Case) -> Vec<Concern> {
    let alarm = tool.commands(&call.input).into_iter().find_map(|command| match command {
        Some(command) => shell::judge(&command, policy.workspace.as_deref(), policy.home.as_deref()).err(),
        None => Some(Alarm::Unchecked("it is not text")),
    });
    let text = alarm.map(|alarm| match alarm {
        Alarm::Wipes(what) => format!("This command could wipe {what}."),
        Alarm::Unchecked(why) => format!("This command couldn't be checked for what it might wipe: {why}."),
    });
    text.into_iter().map(|text| Concern::new(ReasonKind::Catastrophe, text)).collect()
}
