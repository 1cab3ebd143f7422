//! What survives a restart, a crash and a second process.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use rusqlite::Connection;
use serde_json::json;

use crate::backend::{Backend, Tool};
use crate::office::{STRANGER, fate, kinds, office};
use crate::scratch::{Scratch, assert_says, eventually};

pub fn database(scratch: &Scratch) -> Connection {
    Connection::open(scratch.data.join("journal.sqlite")).unwrap()
}

#[test]
fn events_and_tool_use_ids_survive_a_restart() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({"mode": "auto"}));
    let script = json!({"title": "Once", "script": "return tools.save({ count: 1 });", "toolUseId": "a"});
    let call = json!({"tool": "save", "input": {"count": 2}, "toolUseId": "b"});
    let results = [chat.ok("run_script", script.clone()), chat.ok("call_tool", call.clone())];
    let before = chat.journal();

    let host = host.restart();
    let chat = office(&host, "c", json!({}));
    assert_eq!([chat.ok("run_script", script), chat.ok("call_tool", call)], results);
    assert!(chat.invoked("save").is_empty());
    assert_eq!(chat.journal(), before);
    chat.value("await tools.save();");
    assert_eq!(chat.journal()[before.len()]["seq"], before.len() + 1);
}

#[test]
fn taint_grants_and_counts_survive_a_kill() {
    let host = Backend::start();
    let granted = office(&host, "granted", json!({}));
    granted.answer_all(json!({"decision": "allow-always"}));
    granted.value("await tools.save();");
    office(&host, "counted", json!({"mode": "auto"}))
        .value("for (let id = 0; id < 9; id++) await tools.remove({ id });");
    let tainted = office(&host, "tainted", json!({"mode": "auto"}));
    let _run = tainted.start("await tools.look(await tools.read_mail()); for (;;);");
    eventually("the script to have the mail", || tainted.invoked("look").pop());
    host.kill();

    let host = host.restart();
    let [granted, counted, tainted] = ["granted", "counted", "tainted"].map(|id| office(&host, id, json!({})));
    for chat in [&granted, &counted, &tainted] {
        chat.answer_all(json!({"decision": "deny"}));
    }
    assert_eq!(["save", "label"].map(|tool| fate(&granted, tool, json!({}))), ["ran", "Declined"]);
    counted.call("remove", json!({"id": 9}));
    assert_eq!(kinds(&counted.question(0)), ["pattern"]);
    tainted.call("send", json!({"to": STRANGER}));
    assert_eq!(kinds(&tainted.question(0)), ["taint"]);
}

#[test]
fn after_a_crash_a_run_that_is_not_durable_is_closed_and_its_started_change_is_uncertain() {
    let open = |host: &Backend| {
        let tools = [
            Tool::echo(json!({"name": "label", "effect": "write"})),
            Tool::silent(json!({"name": "send", "effect": "send"})),
            Tool::echo(json!({"name": "pay", "effect": "pay"})),
        ];
        host.open("c", json!({"mode": "auto", "plans": false, "durable": false}), tools)
    };
    let script = "await tools.label(); await Promise.all([tools.send(), tools.pay()]);";
    let params = json!({"title": "Send", "script": script, "toolUseId": "a"});
    let host = Backend::start();
    let chat = open(&host);
    let _run = chat.send("run_script", params.clone());
    chat.question(0);
    eventually("the send", || chat.invoked("send").pop());
    let send = chat.event("script.call", |call| call["tool"] == "send");
    host.kill();

    let host = host.restart();
    let chat = open(&host);
    let result = chat.ok("run_script", params);
    assert_eq!([&result["run"]["state"], &result["run"]["stop"]], ["failed", "crash"]);
    assert_says(&result["text"], "send");
    assert!(chat.invoked("label").is_empty() && chat.invoked("send").is_empty());
    let report = chat.ok("run.explain", json!({"runId": send["runId"]}));
    assert_eq!(report["uncertain"], json!([{"callId": send["callId"], "step": 2, "tool": "send"}]));

    let journal = chat.journal();
    assert!(journal.contains(&send));
    assert!(journal.iter().any(|event| event["type"] == "permission.resolved"), "no question stays open");
    assert_eq!(journal.last().unwrap()["stop"], "crash");
}

#[test]
fn two_processes_share_a_data_directory_and_a_conversation_has_one_writer() {
    let first = Backend::start();
    let chat = office(&first, "first", json!({}));
    let run = chat.start("return tools.save({ count: 1 });");
    let question = chat.question(0);

    let second = Backend::on(first.scratch.clone(), &[]);
    assert_eq!(office(&second, "second", json!({})).value("return 2;"), 2);
    assert_eq!(second.chat("first").err("conversation.open", json!({}))["code"], -32004);
    chat.answer(&question, "allow");
    assert_eq!(run.wait()["value"], json!({"count": 1}));

    first.kill();
    let chat = office(&second, "first", json!({}));
    assert_eq!(chat.value("return 3;"), 3);
    assert!(chat.journal().iter().all(|event| event["stop"].is_null()));
}

#[test]
fn a_newer_or_damaged_journal_is_refused_and_left_as_it_is() {
    let scratch = Scratch::new("");
    assert_eq!(scratch.cli(&["run", "-"], "return 1;").code, Some(0));
    let path = scratch.data.join("journal.sqlite");
    database(&scratch).execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    let sound = fs::read(&path).unwrap();
    database(&scratch).execute_batch("PRAGMA user_version = 99").unwrap();
    let newer = fs::read(&path).unwrap();
    let scribbled = [&sound[..8192], &vec![0xab; sound.len() - 8192]].concat();

    for (bytes, words) in [
        (&newer[..], "newer"),
        (&scribbled, "damaged"),
        (&sound[..sound.len() / 2], "damaged"),
        (b"Dear diary", "damaged"),
    ] {
        fs::write(&path, bytes).unwrap();
        let refused = scratch.cli(&["run", "-"], "return 1;");
        assert_eq!(refused.code, Some(2), "{refused:?}");
        assert_says(&refused.stderr, words);
        assert!(fs::read(&path).unwrap() == bytes, "the {words} file was changed");
    }
}

#[test]
fn a_change_waits_until_its_start_is_written() {
    let host = Backend::start();
    let db = || database(&host.scratch);
    let chat = office(&host, "c", json!({"mode": "auto"}));
    let full = "CREATE TRIGGER full BEFORE INSERT ON events WHEN NEW.body LIKE '%\"tool\":\"save\"%'
        BEGIN SELECT RAISE(ABORT, 'the disk is full'); END";
    db().execute_batch(full).unwrap();

    let jobs = [chat.start("await tools.save();"), chat.send("call_tool", json!({"tool": "save"}))];
    assert!(jobs.iter().all(|job| job.within(Duration::from_secs(1)).is_none_or(|reply| reply.is_err())));
    assert!(chat.invoked("save").is_empty());

    db().execute_batch("DROP TRIGGER full").unwrap();
    chat.event("script.run", |run| run["state"] == "done");
    assert!(!chat.invoked("save").is_empty());
    assert!(chat.journal().iter().zip(1..).all(|(event, seq)| event["seq"] == seq));
}

#[test]
fn an_untrusted_answer_is_withheld_until_its_mark_is_written() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({"mode": "auto"}));
    let full = "CREATE TRIGGER full BEFORE INSERT ON facts BEGIN SELECT RAISE(ABORT, 'the disk is full'); END";
    database(&host.scratch).execute_batch(full).unwrap();
    let run = chat.start("return await tools.look(await tools.read_mail());");
    eventually("the read", || chat.invoked("read_mail").pop());
    assert!(run.within(Duration::from_secs(1)).is_none() && chat.invoked("look").is_empty());
    database(&host.scratch).execute_batch("DROP TRIGGER full").unwrap();
    assert_eq!(run.wait()["value"]["from"], STRANGER);
}

#[test]
fn the_data_directory_is_private() {
    let host = Backend::start();
    office(&host, "c", json!({})).value("return 1;");
    let inside = fs::read_dir(&host.scratch.data).unwrap().map(|entry| entry.unwrap().path());
    for path in inside.chain([host.scratch.data.clone()]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn nothing_changes_once_the_journal_is_gone() {
    for gone in ["", "journal.sqlite", "journal.sqlite-wal"] {
        let host = Backend::start();
        host.scratch.write("a.txt", "old");
        let (files, backend) = (host.open_files("files", "auto"), office(&host, "backend", json!({"mode": "auto"})));
        match gone {
            "" => fs::remove_dir_all(&host.scratch.data).unwrap(),
            file => fs::remove_file(host.scratch.data.join(file)).unwrap(),
        }
        let replies = [
            files.start("await tools.Write({ file_path: 'a.txt', content: 'new' })"),
            backend.start("await tools.save()"),
        ];
        replies.into_iter().for_each(|it| assert_says(it.reply().unwrap_or_else(|error| error), "removed or replaced"));
        assert_eq!((host.scratch.read("a.txt").unwrap(), backend.invoked("save")), ("old".into(), vec![]));
    }
}

#[test]
fn after_a_clean_exit_the_one_file_is_a_whole_backup() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({}));
    chat.value("await tools.read_mail()");
    let events = chat.journal();
    host.close();

    let copy = Scratch::new("");
    fs::create_dir(&copy.data).unwrap();
    fs::copy(host.scratch.data.join("journal.sqlite"), copy.data.join("journal.sqlite")).unwrap();
    assert_eq!(Backend::on(copy.into(), &[]).chat("c").journal(), events);
}

#[test]
fn a_damaged_record_is_an_error_for_its_reader_and_stops_nobody() {
    let host = Backend::start();
    for id in ["damaged", "whole"] {
        office(&host, id, json!({})).value("await tools.look()");
    }
    host.close();
    let damage = "UPDATE events SET body = '{\"cut' WHERE conversation = 'damaged' AND seq = 2";
    assert_eq!(database(&host.scratch).execute(damage, []), Ok(1));

    let host = host.restart();
    assert_says(host.chat("damaged").err("conversation.events", json!({"after": 1})), "can't be read from the journal");
    for id in ["damaged", "whole"] {
        office(&host, id, json!({})).value("await tools.look()");
    }
}

#[test]
fn a_tool_use_id_joins_only_the_same_request_while_unfinished_or_in_its_turn() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({}));
    let id = "thought".repeat(150);
    let job = |script: &str| json!({"title": "Job", "script": script, "toolUseId": id});
    let run = chat.send("run_script", job("await tools.save({ n: 1 })"));
    let question = chat.question(0);
    assert_eq!(chat.ok("run_script", job("return 2"))["value"], 2);
    chat.turn("A later turn");
    chat.ok("turn.end", json!({}));
    let joined = chat.send("run_script", job("await tools.save({ n: 1 })"));
    chat.answer(&question, "allow");
    let result = run.wait();
    assert_eq!([&joined.wait(), &chat.ok("run_script", job("await tools.save({ n: 1 })"))], [&result; 2]);

    let call = |input| chat.ok("call_tool", json!({"tool": "look", "input": input, "toolUseId": "call_0"}));
    assert_eq!(call(json!({"a": 1, "b": 2})), call(json!({"b": 2, "a": 1})));
    assert_eq!(call(json!({"a": 2}))["value"], json!({"a": 2}));
    chat.turn("The provider starts its ids again");
    call(json!({"a": 2}));
    assert_eq!([chat.invoked("save").len(), chat.invoked("look").len()], [1, 3]);
}

#[test]
fn a_durable_run_is_not_said_to_have_ended_until_that_is_stored() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({"durable": true}));
    let full = "CREATE TRIGGER full BEFORE UPDATE OF last_seq ON jobs BEGIN SELECT RAISE(ABORT, 'full'); END";
    database(&host.scratch).execute_batch(full).unwrap();
    let run = chat.start("return tools.look({ n: 1 })");
    eventually("the call", || chat.invoked("look").pop());
    assert!(run.within(Duration::from_secs(2)).is_none());
    database(&host.scratch).execute_batch("DROP TRIGGER full").unwrap();
    assert_eq!(run.wait()["value"], json!({"n": 1}));
}
