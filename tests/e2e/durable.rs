//! Runs and questions that outlast their host.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Tool};
use crate::journal::database;
use crate::office::{kinds, office};
use crate::scratch::{Scratch, assert_says, eventually};
use crate::server::{Server, request};

/// Its third call asks.
const JOB: &str =
    "await tools.send({ to: 'ana@office.example' }); const { n } = await tools.look({ n: Math.random() });
    await tools.pay({ amount: 5, n }); return n;";

fn open(host: &Backend) -> Chat {
    office(host, "c", json!({"mode": "auto", "durable": true, "plans": false}))
}

fn job(script: &str) -> Value {
    json!({"title": "Job", "script": script, "toolUseId": "job"})
}

fn respond(chat: &Chat, question: &Value, decision: &str) -> Value {
    chat.ok("permission.respond", json!({"permissionId": question["permissionId"], "decision": decision}))["applied"]
        .clone()
}

/// A host that was killed while `script` waited at its first question.
fn left_at_a_question(config: &str, script: &str) -> (Backend, Value) {
    let host = Backend::with_config(config);
    let chat = open(&host);
    let _run = chat.send("run_script", job(script));
    let question = chat.question(0);
    host.kill();
    (host, question)
}

#[test]
fn a_shutdown_parks_a_run_and_the_next_host_has_its_question() {
    let host = Backend::start();
    let chat = open(&host);
    let run = chat.send("run_script", job(JOB));
    let question = chat.question(0);
    let host = host.restart();
    let error = run.reply().unwrap_err();
    assert_eq!((&error["code"], &error["data"]), (&json!(-32006), &json!({"parked": true})));

    let chat = open(&host);
    let opened = chat.ok("conversation.open", json!({}));
    assert_eq!((&opened["runs"][0]["state"], &opened["runs"][0]["waiting"]), (&json!("running"), &json!("person")));
    assert_eq!(opened["questions"][0]["permissionId"], question["permissionId"]);
    assert_eq!([respond(&chat, &question, "allow"), respond(&chat, &question, "deny")], [true, false]);
    assert_eq!(chat.ok("run_script", job(JOB))["value"], question["input"]["n"]);
    assert_eq!(
        [chat.invoked("send"), chat.invoked("look"), chat.invoked("pay")],
        [vec![], vec![], vec![question["input"].clone()]]
    );
    assert_eq!(database(&host.scratch).query_row("SELECT count(*) FROM replays", [], |row| row.get(0)), Ok(0));
}

#[test]
fn a_yes_given_before_the_backend_is_back_waits_for_it() {
    let (host, question) = left_at_a_question("", JOB);
    let host = host.restart();
    let early = host.chat("c");
    assert_eq!(respond(&early, &question, "allow"), true);
    eventually("it to wait", || early.journal().into_iter().find(|event| event["waiting"] == "backend"));

    let chat = open(&host);
    assert_eq!(chat.ok("run_script", job(JOB))["ok"], true);
    assert_eq!((chat.invoked("pay").len(), chat.questions().len()), (1, 0));
}

#[test]
fn a_yes_does_not_cover_a_tool_that_was_declared_anew_to_do_more() {
    let host = Backend::start();
    let chat = host.open("c", json!({"durable": true}), [Tool::echo(json!({"name": "act", "effect": "write"}))]);
    let _run = chat.send("run_script", job("await tools.act({ amount: 9 })"));
    let question = chat.question(0);
    let host = host.restart();
    let chat = host.open("c", json!({}), [Tool::echo(json!({"name": "act", "effect": "pay", "amount": "/amount"}))]);
    respond(&chat, &question, "allow");
    let again = chat.question(0);
    assert_eq!((&again["summary"], chat.invoked("act").len()), (&json!("Act: 9"), 0));
    respond(&chat, &again, "allow");
    eventually("the call", || chat.invoked("act").pop());
}

#[test]
fn a_change_that_was_cut_off_is_repeated_only_on_a_yes() {
    for (decision, value, repeats) in [("allow", "sent", 1), ("deny", "Declined", 0)] {
        let script = "return tools.send({ to: 'ana@office.example' }).then(() => 'sent', (error) => error.name)";
        let host = Backend::start();
        let settings = json!({"mode": "bypassPermissions", "durable": true});
        let chat =
            host.open("c", settings, [Tool::silent(json!({"name": "send", "effect": "send", "destinations": "/to"}))]);
        let _run = chat.send("run_script", job(script));
        eventually("the send", || chat.invoked("send").pop());
        host.kill();

        let host = host.restart();
        assert_eq!(host.chat("c").journal().pop().unwrap()["waiting"], "host");
        let chat = office(&host, "c", json!({}));
        let (run, question) = (chat.send("run_script", job(script)), chat.question(0));
        assert_eq!((kinds(&question), chat.invoked("send").len()), (vec!["uncertain"], 0));
        respond(&chat, &question, decision);
        assert_eq!((&run.wait()["value"], chat.invoked("send").len()), (&json!(value), repeats));
    }
}

#[test]
fn a_large_result_and_a_repair_outlast_the_host() {
    let mended = "const ref = await tools.look({ rows: [1, 2, 3] }, { ref: true }); await tools.pay({ amount: 1 });
        return ref.jq('.rows | add');";
    let host = Backend::start();
    let repairer = Tool::fixed(json!({"name": "script.repair", "effect": "read"}), json!({"script": mended}));
    host.open("c", json!({}), [repairer]);
    let (chat, mut broken) = (open(&host), job("await tools.look({}); null.x;"));
    broken["repair"] = true.into();
    let _run = chat.send("run_script", broken.clone());
    let question = chat.question(0);
    host.kill();

    let host = host.restart();
    let chat = open(&host);
    respond(&chat, &question, "allow");
    let result = chat.ok("run_script", broken);
    assert_eq!((&result["value"], &result["run"]["repair"]["calls"]), (&json!(6), &json!(1)), "{result}");
    assert!(chat.invoked("look").is_empty());
}

const COMPRESSED: &str = "const { text } = await tools.look({ text: 'é'.repeat(40000) });";

#[test]
fn a_large_part_of_a_record_is_compressed_and_outlasts_the_host() {
    let script = format!("{COMPRESSED} await tools.pay({{ amount: 5 }}); return text === 'é'.repeat(40000)");
    let host = Backend::start();
    let chat = open(&host);
    let _run = chat.send("run_script", job(&script));
    let question = chat.question(0);
    host.kill();
    let stored = "SELECT sum(octet_length(compressed)) BETWEEN 1 AND 8000 FROM replays";
    assert_eq!(database(&host.scratch).query_row(stored, [], |row| row.get(0)), Ok(true));

    let host = host.restart();
    let chat = open(&host);
    respond(&chat, &question, "allow");
    assert_eq!(chat.ok("run_script", job(&script))["value"], true);
    assert!(chat.invoked("look").is_empty());
}

#[test]
fn a_record_that_cannot_be_replayed_ends_its_run_with_the_reason_and_an_account() {
    let large = "for (let n = 0; n < 40; n++) await tools.look({ text: 'x'.repeat(40000) });";
    let cases = [
        ("", "UPDATE replays SET body = replace(body, '\"step\":2', '\"step\":1') WHERE position > 0", "damaged"),
        ("", "DELETE FROM replays WHERE position = (SELECT max(position) FROM replays)", "damaged"),
        ("", "DELETE FROM replays", "damaged"),
        (COMPRESSED, "UPDATE replays SET compressed = substr(compressed, 1, 100)", "fails its checksum"),
        (large, "", "cap of 1 MB"),
        ("", "another version", "of version 99"),
    ];
    for (first, damage, reason) in cases {
        let script = [first, JOB].concat();
        let (host, question) = left_at_a_question("[limits]\nrecord_mb = 1", &script);
        match damage {
            "another version" => rewrite_header(&host.scratch, |header| header["attempt"]["version"] = 99.into()),
            statement => database(&host.scratch).execute_batch(statement).unwrap(),
        }
        let host = host.restart();
        let chat = open(&host);
        let result = chat.ok("run_script", job(&script));
        assert_eq!(result["run"]["stop"], "crash", "{damage}");
        [reason, "ana@office.example"].iter().for_each(|words| assert_says(&result["text"], words));
        assert_eq!(respond(&chat, &question, "allow"), false);
        assert!(chat.invoked("send").is_empty() && chat.invoked("pay").is_empty());
    }
}

pub fn rewrite_header(scratch: &Scratch, change: impl FnOnce(&mut Value)) {
    let db = database(scratch);
    let body: String = db.query_row("SELECT body FROM replays WHERE position = 0", [], |row| row.get(0)).unwrap();
    let mut header = serde_json::from_str(&body).unwrap();
    change(&mut header);
    let body = header.to_string();
    db.execute(
        "UPDATE replays SET body = ?, checksum = ? WHERE position = 0",
        (&body, sluicegate_journal::changes::hash(body.as_bytes())),
    )
    .unwrap();
}

#[test]
fn without_durable_the_model_is_told_of_the_shutdown_and_what_was_done() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({"mode": "auto", "plans": false, "durable": false}));
    let run = chat.send("run_script", job(JOB));
    let question = chat.question(0);
    let host = host.restart();
    let result = run.wait();
    assert_eq!(result["run"]["stop"], "shutdown");
    ["shut down", "ana@office.example"].iter().for_each(|words| assert_says(&result["text"], words));
    assert_eq!(respond(&office(&host, "c", json!({})), &question, "allow"), false);
}

#[test]
fn a_reason_for_a_no_reaches_the_script_and_the_model() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({}));
    chat.answer_all(json!({"decision": "deny", "message": "Ask Ana first"}));
    assert_says(chat.value("return tools.save().catch((error) => error.message)"), "Ask Ana first");
    assert_says(&chat.run("await tools.save()")["text"], "Ask Ana first");
}

#[test]
fn a_durable_question_expires_while_no_host_runs() {
    let (host, question) = left_at_a_question("[limits]\ndurable_question_seconds = 1", JOB);
    let expires_at = question["expiresAt"].as_u64().unwrap();
    eventually("its time to pass", || (sluicegate_journal::now() > expires_at).then_some(()));
    let host = host.restart();
    assert_eq!(respond(&host.chat("c"), &question, "allow"), false);
    let chat = open(&host);
    assert_eq!((&chat.ok("run_script", job(JOB))["ok"], chat.invoked("pay").len()), (&json!(false), 0));
}

#[test]
fn while_a_server_drains_an_answer_is_kept_for_the_next_host_and_a_stop_is_final() {
    let server = Server::start("[server]\nworkspace_roots = ['workspace']");
    let settings = json!({"durable": true, "workspace": server.scratch.workspace});
    server.ok("c", "conversation.open", settings);
    server.ok("busy", "conversation.open", json!({"durable": false}));
    let mut socket = server.socket(&server.token).unwrap();
    socket.send(request(
        "busy",
        "run_script",
        job("note('on'); await new Promise((resolve) => setTimeout(resolve, 60000))"),
    ));
    socket.until(|message| message["params"]["note"] == "on").unwrap();
    socket.send(request("c", "run_script", job("await tools.Write({ file_path: 'a', content: '' })")));
    let question =
        socket.until(|message| message["params"]["type"] == "permission.requested").unwrap()["params"].take();
    kill_process(Pid::from_child(&server.child), Signal::TERM).unwrap();
    socket.until(|message| message["error"]["data"]["parked"] == true).unwrap();

    let new = socket.ask("c", "run_script", json!({"title": "New", "script": "return 1"}));
    assert_eq!(new["error"]["data"], json!({"parked": true}));
    let yes = json!({"permissionId": question["permissionId"], "decision": "allow"});
    assert_eq!(socket.ask("c", "permission.respond", yes)["result"]["applied"], true);
    assert_eq!(socket.ask("c", "conversation.open", json!({}))["result"]["runs"].as_array().unwrap().len(), 1);
    assert_eq!(socket.ask("c", "run.stop", json!({"runId": question["script"]["runId"]}))["result"], json!({}));
    assert_eq!(socket.ask("c", "conversation.open", json!({}))["result"]["runs"], json!([]));
    assert_eq!(server.scratch.read("a"), None);
}
