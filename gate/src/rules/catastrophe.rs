//! The circuit breaker's catastrophe half: a command that would wipe the workspace, a home, the root or a disk.

use std::collections::BTreeSet;
use std::path::PathBuf;

use sluicegate_protocol::{Phrase, ReasonKind, phrase};

use super::Concern;
use crate::call::Case;
use crate::shell::{self, Alarm};
use crate::{Call, Policy};

/// What a call's commands could wipe. Parsing them can be slow, so a host does it before it takes any lock.
#[derive(Clone, Debug, Default)]
pub struct CommandCheck(Option<Checked>);

#[derive(Clone, Debug)]
pub(super) struct Checked {
    /// The commands, the workspace and the home that were judged. For any others the check is made again.
    given: (Vec<Option<String>>, Option<PathBuf>, Option<PathBuf>),
    alarm: Option<Phrase>,
    /// For the risk rule, which shares the parse.
    pub risks: BTreeSet<&'static str>,
}

impl Call {
    pub fn has_commands(&self) -> bool {
        !self.tool.commands(&self.input).is_empty()
    }

    pub fn check_commands(&mut self, policy: &Policy) {
        self.commands = CommandCheck(Some(checked(policy, self)));
    }
}

pub(crate) fn check(Case { policy, call, .. }: &Case) -> Vec<Concern> {
    checked(policy, call).alarm.into_iter().map(|alarm| Concern::new(ReasonKind::Catastrophe, alarm)).collect()
}

pub(super) fn checked(policy: &Policy, call: &Call) -> Checked {
    let given = (call.tool.commands(&call.input), policy.workspace.clone(), policy.home.clone());
    if let Some(checked) = call.commands.0.as_ref().filter(|checked| checked.given == given) {
        return checked.clone();
    }
    let mut risks = BTreeSet::new();
    let alarm = given.0.iter().find_map(|command| match command {
        Some(command) => {
            shell::judge(command, policy.workspace.as_deref(), policy.home.as_deref()).map(|it| risks.extend(it)).err()
        }
        None => Some(Alarm::Unchecked("it is not text")),
    });
    let alarm = alarm.map(|alarm| match alarm {
        Alarm::Wipes(what) => phrase!(CouldWipe, what = what.to_string()),
        Alarm::Unchecked(why) => phrase!(CommandUnchecked, why = why),
    });
    Checked { given, alarm, risks }
}
