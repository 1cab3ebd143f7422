//! Closes the runs and calls that a dead host left open. Nothing is run again.

use std::sync::Arc;

use sluicegate_gate::Fact;
use sluicegate_protocol::{
    CallError, CallResult, CallStatus, Decision, Effect, ErrorCode, EventBody, PermissionResolved, build,
};

use crate::call::{Ledger, call_event, files_changed};
use crate::engine::Services;
use crate::error::Result;
use crate::journal::{Feed, JobKind, Record};
use crate::run::{self, Ending, Logs};
use crate::trail::Trail;
use crate::{for_model, workspace};

/// Call it only as the conversation's new writer.
pub fn close_unfinished(services: &Services, feed: &Arc<Feed>) -> Result<()> {
    let Services { journal, redactor, limits, .. } = services;
    let jobs = journal.unfinished(&feed.id)?;
    if jobs.is_empty() {
        return Ok(());
    }
    workspace::tidy(&journal.store, &feed.id)?;
    let mut records: Vec<Record> = Vec::new();
    for job in jobs {
        let trail = Trail::of(journal, &job)?;
        for (id, _) in trail.questions.into_iter().filter(|(_, (_, answer))| answer.is_none()) {
            records.push(
                EventBody::PermissionResolved(build!(PermissionResolved {
                    permission_id: id,
                    decision: Decision::Expired
                }))
                .into(),
            );
        }
        let (mut ledger, mut started) = (Ledger::default(), false);
        for mut call in trail.calls.into_values() {
            started = true;
            // A change is recorded before its event is, so the event may be what was lost.
            if !trail.changed_files.contains(&call.call_id) {
                let files = journal.store.read(|db| workspace::changes_of(db, &feed.id, &call.call_id))?;
                records.extend((!files.is_empty()).then(|| files_changed(redactor, &call, files).into()));
            }
            if call.status == CallStatus::Running {
                (call.status, call.code, call.uncertain) = (CallStatus::Error, Some(ErrorCode::Failed), true);
                call.output = Some(for_model::interrupted(true));
                records.push(call_event(call.clone()).into());
            }
            // Only each call's last event is at hand, and a change that failed may have started.
            ledger.began_a_change |= call.code == Some(ErrorCode::Failed) && call.effect != Some(Effect::Read);
            ledger.count(&call, false);
        }
        match trail.run.filter(|_| job.kind == JobKind::Run) {
            Some(run) => {
                records.push(Record::Fact(Fact::run_ended(&run.run_id)));
                records.extend(
                    run::conclude(redactor, limits, run, Ending::HostCrashed, &ledger, &Logs::new(limits), 0).1,
                );
            }
            None => {
                let error =
                    build!(CallError { code: Some(ErrorCode::Failed), message: for_model::interrupted(started) });
                let result = build!(CallResult { call_id: job.id.as_str().into(), error: Some(error) });
                let result = job.tool_use_id.and_then(|_| serde_json::to_string(&result).ok());
                records.push(Record::Ended { id: job.id, failure: None, result });
            }
        }
    }
    journal.writer.commit_blocking(feed, records)
}
