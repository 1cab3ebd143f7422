//! Every release must open the journals that earlier ones wrote. A released fixture is never made again.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::backend::Backend;
use crate::journal::database;
use crate::office::{STRANGER, fate, kinds, office};
use crate::postgres::SHARED;
use crate::scratch::{Scratch, assert_says};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures");
const EDIT: &str = "await tools.Write({ file_path: 'notes.txt', content: 'After' }); return 7;";
const PAY: &str = "const { n } = await tools.look({ n: 2 }); for (const amount of [1, n]) await tools.pay({ amount });";

/// A data directory that holds a copy of the fixture.
fn with_fixture(format: u32) -> Arc<Scratch> {
    // The fixture grows older, and must not expire.
    let scratch = Arc::new(Scratch::new("[journal]\ndays = 100000"));
    std::fs::create_dir(&scratch.data).unwrap();
    std::fs::copy(format!("{FIXTURES}/journal-v{format}.sqlite"), scratch.data.join("journal.sqlite")).unwrap();
    scratch
}

#[test]
fn format_1_gives_every_event_as_it_was_stored() {
    let scratch = with_fixture(1);
    let db = database(&scratch);
    let mut query = db.prepare("SELECT body FROM events ORDER BY conversation, seq").unwrap();
    let bodies = query.query_map([], |row| row.get::<_, String>(0)).unwrap();
    let stored: Vec<Value> = bodies.map(|body| serde_json::from_str(&body.unwrap()).unwrap()).collect();
    drop(query);
    drop(db);

    let host = Backend::on(scratch, &[]);
    assert!(stored.len() > 30);
    for event in stored {
        let page = json!({"after": event["seq"].as_u64().unwrap() - 1, "limit": 1});
        assert_eq!(
            host.chat(event["conversationId"].as_str().unwrap()).ok("conversation.events", page)["events"][0],
            event
        );
    }
}

#[test]
fn every_format_keeps_its_results_taint_grants_counts_and_undo() {
    (1..=3).for_each(|format| check(format, |scratch| Backend::on(scratch, &[])));
}

#[test]
fn every_format_keeps_the_same_when_it_is_copied_into_postgresql() {
    (1..=3).for_each(|format| check(format, on_postgresql));
    (2..=3).for_each(|format| check_waiting_run(format, on_postgresql));
}

#[test]
fn every_format_is_migrated_to_the_schema_of_a_new_journal() {
    let schema = |scratch: Arc<Scratch>| {
        Backend::on(scratch.clone(), &[]).open("c", json!({}), []);
        let all = r#"SELECT group_concat(it, char(10) ORDER BY it) FROM (
            SELECT concat_ws(' ', t.name, c.cid, c.name, c.type, c."notnull", c.dflt_value, c.pk) AS it
            FROM sqlite_schema t, pragma_table_info(t.name) c
            UNION ALL SELECT replace(sql, '"', '') FROM sqlite_schema WHERE type <> 'table')"#;
        database(&scratch).query_row(all, [], |row| row.get::<_, String>(0)).unwrap()
    };
    let new = schema(Arc::new(Scratch::new("")));
    (1..=3).for_each(|format| assert_eq!(schema(with_fixture(format)), new, "format {format}"));
}

#[test]
fn a_copy_is_refused_from_a_journal_in_use_or_into_one() {
    let (host, url) = (Backend::start(), SHARED.database());
    let migrate = || host.scratch.cli(&["migrate", "--journal", &url], "");
    host.open("c", json!({}), []).value("return 1");
    assert_says(migrate().stderr, "Stop it first");
    host.close();
    assert_says(migrate().stdout, "Copied 1 conversation, with 2 events");
    assert_says(migrate().stderr, "already holds a journal");
}

fn on_postgresql(scratch: Arc<Scratch>) -> Backend {
    let url = SHARED.database();
    assert_says(scratch.cli(&["migrate", "--journal", &url], "").stdout, "Copied");
    std::fs::remove_dir_all(&scratch.data).unwrap();
    Backend::on(scratch, &["--journal", &url])
}

#[test]
fn every_format_since_2_keeps_a_waiting_run_with_its_plan() {
    (2..=3).for_each(|format| check_waiting_run(format, |scratch| Backend::on(scratch, &[])));
}

fn check_waiting_run(format: u32, start: fn(Arc<Scratch>) -> Backend) {
    // As if it had been left just now.
    let scratch = with_fixture(format);
    let renew = "UPDATE events SET body = json_replace(body, '$.questionAsked.request.expiresAt', ?)";
    database(&scratch).execute(renew, [sluicegate_journal::now() as i64 + 3_600_000]).unwrap();
    let host = start(scratch);
    let chat = host.chat("waiting");
    let question = chat.journal().into_iter().find(|event| event["type"] == "permission.requested").unwrap();
    assert_eq!(chat.ok("permission.plan", json!({"permissionId": question["permissionId"]}))["rows"][1]["amount"], 2.0);
    office(&host, "waiting", json!({})).answer(&question, "allow-plan");
    let result = chat.ok("run_script", json!({"title": "Pay", "script": PAY, "toolUseId": "pay"}));
    assert_eq!(
        (&result["ok"], chat.invoked("pay").len(), chat.invoked("look").len()),
        (&json!(true), 2, 0),
        "{result}"
    );
}

fn check(format: u32, start: fn(Arc<Scratch>) -> Backend) {
    let scratch = with_fixture(format);
    // Its workspace is gone, so this one stands in for it.
    scratch.write("notes.txt", "After");
    let db = database(&scratch);
    db.execute("UPDATE change_sets SET root = ?", [scratch.workspace.as_os_str().as_bytes()]).unwrap();
    let relocate = "UPDATE conversations SET setup = json_replace(setup, '$.workspace', ?)";
    db.execute(relocate, [scratch.workspace.to_str()]).unwrap();
    drop(db);
    let host = start(scratch.clone());

    let files = host.chat("files");
    let joined = files.ok("run_script", json!({"title": "Edit", "script": EDIT, "toolUseId": "edit"}));
    assert_eq!((&joined["value"], &joined["run"]), (&json!(7), &run_of(files.journal().pop().unwrap())));
    let run = json!({"runId": joined["run"]["runId"]});
    assert_eq!(files.ok("run.explain", run.clone())["calls"][0]["tool"], "Write");
    let changes = files.ok("activity.list", json!({}))["items"].clone();
    assert_eq!(
        json!([changes[0]["tool"], changes[0]["outcome"], changes[0]["undoable"]]),
        json!(["Write", "done", true])
    );
    files.ok("run.undo", run);
    assert_eq!(scratch.read("notes.txt").unwrap(), "Before");

    let gate = office(&host, "gate", json!({}));
    gate.answer_all(json!({"decision": "deny"}));
    assert_eq!(fate(&gate, "label", json!({})), "ran");
    gate.call("send", json!({"to": "ana@office.example"}));
    gate.call("send", json!({"to": STRANGER}));
    gate.call("remove", json!({}));
    let reasons = [vec!["mode"], vec!["taint", "mode"], vec!["pattern", "taint", "mode"]];
    assert_eq!(gate.questions().iter().map(kinds).collect::<Vec<_>>(), reasons);

    assert_eq!(host.chat("crashed").journal().last().unwrap()["stop"], "crash");
}

/// A `script.run` event without the fields that every event has.
fn run_of(mut event: Value) -> Value {
    event.as_object_mut().unwrap().retain(|field, _| !["type", "conversationId", "seq", "at"].contains(&&**field));
    event
}

#[test]
#[ignore = "makes the fixture for a new format"]
fn write_the_fixture() {
    let host = Backend::start();
    host.scratch.write("notes.txt", "Before");
    host.open_files("files", "auto").ok("run_script", json!({"title": "Edit", "script": EDIT, "toolUseId": "edit"}));

    let gate = office(&host, "gate", json!({"grants": [{"tool": "remove", "limit": 9}], "plans": false}));
    gate.turn("Tidy up, and tell ana@office.example");
    gate.answer_all(json!({"decision": "allow-always"}));
    gate.value(
        "for (let id = 0; id < 9; id++) await tools.remove({ id }); await tools.label(); await tools.read_mail();",
    );

    let crashed = office(&host, "crashed", json!({"durable": false}));
    let _run = crashed.start("await tools.save();");
    crashed.question(0);
    let waiting = office(&host, "waiting", json!({"durable": true, "plans": true}));
    let _run = waiting.send("run_script", json!({"title": "Pay", "script": PAY, "toolUseId": "pay"}));
    waiting.question(0);
    host.kill();

    let db = database(&host.scratch);
    let format: i32 = db.query_row("PRAGMA user_version", [], |row| row.get(0)).unwrap();
    let fixture = format!("{FIXTURES}/journal-v{format}.sqlite");
    assert!(!Path::new(&fixture).exists(), "format {format} has its fixture");
    db.execute("VACUUM INTO ?", [fixture]).unwrap();
}
