//! One job's events, folded to where each thing stands. Recovery, Undo and reports all read this.

use std::collections::{BTreeMap, HashMap, HashSet};

use sluicegate_protocol::{CallId, Decision, EventBody, PermissionId, ScriptRun, ToolCall};

use crate::error::Result;
use crate::journal::{JobRow, Journal};
use crate::run::job_id;

#[derive(Default)]
pub struct Trail {
    /// The latest, with the script from the first. A direct call has none.
    pub run: Option<ScriptRun>,
    /// By step.
    pub calls: BTreeMap<u32, ToolCall>,
    /// Each question's call, and its answer if it has one.
    pub questions: HashMap<PermissionId, (CallId, Option<Decision>)>,
    /// The calls that have a `files.changed` event.
    pub changed_files: HashSet<CallId>,
}

impl Trail {
    pub fn of(journal: &Journal, job: &JobRow) -> Result<Self> {
        let mut trail = Self::default();
        let ours = |call: &CallId| job_id(call) == job.id;
        for event in journal.events(&job.conversation, job.first_seq - 1, job.last_seq.unwrap_or(u64::MAX))? {
            match event.body {
                EventBody::ScriptRun(mut run) if run.run_id.as_str() == job.id => {
                    if let Some(earlier) = trail.run.take().filter(|_| run.script.is_none()) {
                        (run.script, run.repair) = (earlier.script, earlier.repair);
                    }
                    trail.run = Some(run);
                }
                EventBody::ScriptCall(call) | EventBody::ToolCall(call) if ours(&call.call_id) => {
                    trail.calls.insert(call.step.unwrap_or_default(), call);
                }
                EventBody::PermissionRequested(asked) if ours(&asked.call_id) => {
                    trail.questions.insert(asked.permission_id, (asked.call_id, None));
                }
                EventBody::PermissionResolved(resolved) => {
                    trail
                        .questions
                        .entry(resolved.permission_id)
                        .and_modify(|(_, answer)| *answer = Some(resolved.decision));
                }
                EventBody::FilesChanged(changed) if ours(&changed.change_set_id) => {
                    trail.changed_files.extend([changed.change_set_id])
                }
                _ => {}
            }
        }
        Ok(trail)
    }
}
