//! Every release must open the journals that earlier ones wrote. A released fixture is never made again.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use serde_json::json;

use crate::backend::Backend;
use crate::journal::database;
use crate::office::{STRANGER, fate, kinds, office};
use crate::scratch::Scratch;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures");
const EDIT: &str = "await tools.Write({ file_path: 'notes.txt', content: 'After' }); return 7;";

#[test]
fn format_1_keeps_its_events_taint_grants_counts_and_undo() {
    // The fixture grows older, and must not expire.
    let scratch = Arc::new(Scratch::new("[journal]\ndays = 100000"));
    std::fs::create_dir(&scratch.data).unwrap();
    std::fs::copy(format!("{FIXTURES}/journal-v1.sqlite"), scratch.data.join("journal.sqlite")).unwrap();
    // Its workspace is gone, so this one stands in for it.
    scratch.write("notes.txt", "After");
    let db = database(&scratch);
    db.execute("UPDATE change_sets SET root = ?", [scratch.workspace.as_os_str().as_bytes()]).unwrap();
    let relocate = "UPDATE conversations SET setup = json_replace(setup, '$.workspace', ?)";
    db.execute(relocate, [scratch.workspace.to_str()]).unwrap();
    drop(db);
    let host = Backend::on(scratch.clone(), &[]);

    let files = host.chat("files");
    let joined = files.ok("run_script", json!({"title": "Edit", "script": EDIT, "toolUseId": "edit"}));
    assert_eq!((&joined["value"], &joined["run"]), (&json!(7), &run_of(files.journal().pop().unwrap())));
    let run = json!({"runId": joined["run"]["runId"]});
    assert_eq!(files.ok("run.explain", run.clone())["calls"][0]["tool"], "Write");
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
fn run_of(mut event: serde_json::Value) -> serde_json::Value {
    event.as_object_mut().unwrap().retain(|field, _| !["type", "conversationId", "seq", "at"].contains(&&**field));
    event
}

#[test]
#[ignore = "makes the fixture for a new format"]
fn write_the_fixture() {
    let host = Backend::start();
    host.scratch.write("notes.txt", "Before");
    host.open_files("files", "auto").ok("run_script", json!({"title": "Edit", "script": EDIT, "toolUseId": "edit"}));

    let gate = office(&host, "gate", json!({"grants": [{"tool": "remove", "limit": 9}]}));
    gate.turn("Tidy up, and tell ana@office.example");
    gate.answer_all(json!({"decision": "allow-always"}));
    gate.value(
        "for (let id = 0; id < 9; id++) await tools.remove({ id }); await tools.label(); await tools.read_mail();",
    );

    let crashed = office(&host, "crashed", json!({}));
    let _run = crashed.start("await tools.save();");
    crashed.question(0);
    host.kill();

    let db = database(&host.scratch);
    let format: i32 = db.query_row("PRAGMA user_version", [], |row| row.get(0)).unwrap();
    let fixture = format!("{FIXTURES}/journal-v{format}.sqlite");
    assert!(!Path::new(&fixture).exists(), "format {format} has its fixture");
    db.execute("VACUUM INTO ?", [fixture]).unwrap();
}
