//! Format 1 stored events. Once its tables are migrated, this turns them into the records that they are drawn from.
//!
//! This is the only place that reads meaning out of an id's spelling or a display field, as format 1 has nothing else.

use std::collections::HashMap;

use rusqlite::{Connection, params};
use sluicegate_protocol::{
    Activity, Builtin, CallId, CallStatus, ErrorCode, Event, EventBody, Open, PermissionId, ToolCall,
};

use super::statements;
use crate::json::parse;
use crate::sql::json;
use crate::store::writes::{start_change, update_lists};
use crate::{Call, Declaration, Outcome, Place, Record};

const ROWS_AT_ONCE: i64 = 1000;

pub fn convert(db: &Connection) -> rusqlite::Result<()> {
    for (column, fact) in [("tainted", "read"), ("secret", "secret")] {
        let marked = format!(r#"SELECT conversation FROM facts WHERE body LIKE '{{"{fact}":%'"#);
        db.execute(&format!("UPDATE conversations SET {column} = 1 WHERE id IN ({marked})"), [])?;
    }

    let mut conversations = db.prepare("SELECT id, setup FROM conversations")?;
    let conversations = conversations.query_map([], |row| Ok((row.get::<_, String>(0)?, row.get::<_, String>(1)?)))?;
    for (id, setup) in conversations.collect::<rusqlite::Result<Vec<_>>>()? {
        migrate_conversation(db, &id, &parse(&setup).unwrap_or_default())?;
    }
    Ok(())
}

fn migrate_conversation(db: &Connection, id: &str, setup: &Open) -> rusqlite::Result<()> {
    let mut select =
        db.prepare_cached("SELECT seq, body FROM events WHERE conversation = ? AND seq > ? ORDER BY seq LIMIT ?")?;
    let mut update = db.prepare_cached(
        "UPDATE events SET body = ?, at = ?, job = ?, subject = ? WHERE conversation = ? AND seq = ?",
    )?;
    let (mut after, mut askers) = (0, HashMap::new());
    loop {
        let row = |row: &rusqlite::Row| Ok((row.get::<_, i64>(0)?, row.get::<_, String>(1).unwrap_or_default()));
        let rows = select.query_map(params![id, after, ROWS_AT_ONCE], row)?.collect::<rusqlite::Result<Vec<_>>>()?;
        let Some((last, _)) = rows.last() else { return Ok(()) };
        after = *last;
        for (seq, body) in rows {
            // A damaged row stays as it is, and is reported when it is read.
            let Ok(Event { body, at, .. }) = parse(&body) else { continue };
            if let Some((job, record)) = record(body, setup, &mut askers) {
                update.execute(params![json(&record), at as i64, job, record.subject(), id, seq])?;
                let listed = change(&record).into_iter().flat_map(|change| start_change(id, at, &change));
                statements::run(db, &Vec::from_iter(listed.chain(update_lists(id, at, &record))))?;
            }
        }
    }
}

/// An event's job, and its record. `askers` has the job of each question so far.
fn record(
    body: EventBody,
    setup: &Open,
    askers: &mut HashMap<PermissionId, String>,
) -> Option<(Option<String>, Record)> {
    Some(match body {
        EventBody::ScriptRun(run) => (Some(run.run_id.to_string()), Record::RunUpdated(Box::new(run))),
        EventBody::ScriptCall(call) | EventBody::ToolCall(call) => {
            (Some(job_of(&call.call_id)), call_record(call, setup))
        }
        EventBody::PermissionRequested(request) => {
            let job = askers.entry(request.permission_id.clone()).or_insert(job_of(&request.call_id));
            (
                Some(job.clone()),
                Record::QuestionAsked { request: Box::new(request), terms: None, call: None, tools: Vec::new() },
            )
        }
        EventBody::PermissionResolved(resolved) => {
            (askers.remove(&resolved.permission_id), Record::QuestionClosed { resolved, any_destination: false })
        }
        EventBody::Taint(taint) => (taint.tool_use_id.as_ref().map(job_of), Record::Tainted(taint)),
        EventBody::FilesChanged(changed) => (Some(job_of(&changed.change_set_id)), Record::FilesChanged(changed)),
        EventBody::FilesRestored(restored) => (None, Record::FilesRestored(restored)),
        _ => return None,
    })
}

/// Format 1 kept neither a change's destinations nor what allowed it, so its summary shows its input.
fn change(record: &Record) -> Option<Activity> {
    let Record::CallStarted(call) = record else { return None };
    let effect = call.declared.filter(|_| call.is_change())?.effect;
    let (run, summary) = (call.place.as_ref().map(|place| place.run.clone()), format!("{} {}", call.tool, call.input));
    Some(Activity {
        call_id: call.id.clone(),
        run_id: run,
        tool: call.tool.clone(),
        effect,
        summary,
        destinations: Vec::new(),
        ..Default::default()
    })
}

/// Format 1 named a script's calls `call_RUN_STEP`.
fn job_of(call: &CallId) -> String {
    let of_run = call.as_str().strip_prefix("call_").and_then(|rest| rest.split_once('_'));
    of_run.map_or_else(|| call.to_string(), |(run, _)| format!("run_{run}"))
}

fn call_record(shown: ToolCall, setup: &Open) -> Record {
    let offers = |set| {
        setup.builtins.as_ref().map_or(set == Builtin::Files && setup.workspace.is_some(), |it| it.contains(&set))
    };
    let builtin = match shown.tool.as_str() {
        "Read" | "LS" | "Glob" | "Grep" | "Write" | "Edit" | "Move" | "Delete" => offers(Builtin::Files),
        "Bash" => offers(Builtin::Shell),
        _ => false,
    };
    let declared = shown.effect.zip(shown.capability);
    let call = Call {
        id: shown.call_id,
        place: shown.run_id.zip(shown.step).map(|(run, step)| Place { run, step }),
        tool_use_id: shown.tool_use_id,
        tool: shown.tool,
        input: shown.input,
        declared: declared.map(|(effect, capability)| Declaration {
            effect,
            capability,
            builtin,
            consumes: false,
            idempotent: false,
            undo: false,
            concurrency: None,
        }),
        subject: None,
        hash: None,
        label: None,
        summary: None,
        basis: None,
        edited: false,
        edited_by: None,
        deferred: false,
        retry_at: None,
        repeated: false,
    };
    let message = shown.output.unwrap_or_default();
    let outcome = match (shown.status, shown.code, shown.bytes) {
        (CallStatus::Running, ..) => return Record::CallStarted(call),
        (CallStatus::Success, _, bytes) => Outcome::Answered { output: message, bytes: bytes.unwrap_or(0) },
        (CallStatus::Declined, None, _) => {
            Outcome::Declined { message, reasons: shown.reasons, unasked: None, uncertain: false }
        }
        (_, _, Some(bytes)) => Outcome::Undelivered { message, bytes },
        _ if shown.uncertain => Outcome::Uncertain { message },
        (_, code, None) => Outcome::Failed { code: code.unwrap_or(ErrorCode::Failed), message },
    };
    Record::CallSettled { call, outcome, duration_ms: shown.duration_ms }
}
