//! Hosts that share a journal in PostgreSQL: any request at any of them.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Tool};
use crate::office::{STRANGER, kinds, office};
use crate::postgres::{SHARED, Server as Database, with_port};
use crate::scratch::{Scratch, assert_says, eventually};
use crate::server::Server;

const SAVES: &str = "for (const count of [1, 2]) await tools.save({ count }); return 'saved';";

pub fn config(url: &str, lease_seconds: u32) -> String {
    format!("[journal]\nurl = '{url}'\nlease_seconds = {lease_seconds}\nconnections = 2\n[runtime]\nwarm_workers = 0")
}

fn hosts<const N: usize>() -> [Backend; N] {
    let config = config(&SHARED.database(), 30);
    [(); N].map(|()| Backend::with_config(&config))
}

fn saves() -> Value {
    json!({"title": "Save", "script": SAVES, "toolUseId": "t"})
}

fn durable(host: &Backend) -> Chat {
    office(host, "c", json!({"mode": "default", "durable": true}))
}

#[test]
fn answers_stop_and_events_reach_the_owner_from_any_host() {
    answer_stop_and_follow(hosts());
}

#[test]
fn answers_stop_and_events_reach_the_owner_through_a_transaction_pooler() {
    let pooler = SHARED.pooler("transaction", 2);
    let config = config(&with_port(&SHARED.database(), pooler.port), 30);
    answer_stop_and_follow([(); 2].map(|()| Backend::with_config(&config)));
}

fn answer_stop_and_follow([first, second]: [Backend; 2]) {
    let (backend, person) = (office(&first, "c", json!({"mode": "default", "plans": false})), second.chat("c"));
    assert_eq!(person.ok("conversation.open", json!({}))["tools"], backend.ok("conversation.open", json!({}))["tools"]);
    let run = backend.start(SAVES);
    let question = person.question(0);
    assert_eq!(person.ok("conversation.open", json!({}))["questions"][0]["permissionId"], question["permissionId"]);
    let wrong = json!({"permissionId": question["permissionId"], "decision": "allow-plan"});
    assert_eq!(person.err("permission.respond", wrong.clone()), backend.err("permission.respond", wrong));
    person.answer(&question, "allow");
    assert_eq!(person.events("permission.resolved").len(), 1, "a response comes after its events");
    person.ok("run.stop", json!({"runId": person.question(1)["script"]["runId"]}));

    assert_eq!((&run.wait()["run"]["state"], backend.invoked("save").len()), (&json!("stopped"), 1));
    assert_eq!(person.events(""), backend.journal());
    // A request that brings no tools is run by the backend that has them.
    assert_eq!(person.value("return tools.look({ n: 1 })"), json!({"n": 1}));
    assert_eq!(backend.invoked("look").len(), 1);
}

#[test]
fn a_waiting_run_moves_to_its_backends_new_host_and_both_requests_get_its_result() {
    let [first, second] = hosts();
    let old = durable(&first);
    let asked_first = old.send("run_script", saves());
    old.answer(&old.question(0), "allow");
    let question = old.question(1);

    let new = durable(&second);
    let asked_again = new.send("run_script", saves());
    old.answer(&question, "allow");
    let result = asked_again.wait();
    assert_eq!((&result["value"], &asked_first.wait()), (&json!("saved"), &result));
    assert_eq!((old.invoked("save"), new.invoked("save")), (vec![json!({"count": 1})], vec![json!({"count": 2})]));
    assert_eq!(old.value("return tools.look({ back: true })"), json!({"back": true}));
    assert_eq!(old.invoked("look").len(), 1);
}

#[test]
fn a_run_that_is_not_durable_stays_where_it_began_until_it_is_over() {
    let config = config(&SHARED.database(), 5);
    let [first, second] = [(); 2].map(|()| Backend::with_config(&config));
    let old = office(&first, "c", json!({"mode": "default", "durable": false}));
    let run = old.send("run_script", saves());
    let question = old.question(0);

    let new = office(&second, "c", json!({}));
    let joined = new.send("run_script", saves());
    let refused = new.err("call_tool", json!({"tool": "look"}));
    assert_eq!(refused["code"], -32004);
    assert_says(&refused["message"], "durable: true");
    new.answer(&question, "allow");
    new.answer(&old.question(1), "allow");
    assert_eq!((joined.wait(), old.invoked("save").len()), (run.wait(), 2));
    assert_eq!((&new.call("look", json!({}))["ok"], new.invoked("look").len()), (&json!(true), 1));
}

#[test]
fn tools_can_be_withdrawn_at_another_host() {
    let [first, second] = hosts();
    let backend = office(&first, "c", json!({"mode": "auto"}));
    second.chat("c").ok("conversation.open", json!({"tools": []}));
    assert_eq!((&second.chat("c").call("look", json!({}))["ok"], backend.invoked("look").len()), (&json!(false), 0));
}

#[test]
fn stop_reaches_a_call_in_flight_while_its_conversation_is_moving() {
    let [first, second] = hosts();
    let spec = json!({"name": "slow", "effect": "write"});
    let slow = Tool::new(spec.clone(), |call| {
        call.until_cancelled();
        Err("cancelled".into())
    });
    let old = first.open("c", json!({"mode": "auto", "durable": true}), [slow]);
    let run = old.send("run_script", json!({"title": "Slow", "script": "await tools.slow()", "toolUseId": "t"}));
    let id = old.event("script.call", |_| true)["runId"].clone();
    let opened = second.chat("c").send("conversation.open", json!({"tools": [spec]}));
    assert!(opened.within(std::time::Duration::from_millis(500)).is_none());
    old.ok("run.stop", json!({"runId": id}));
    // Had it been left to the move, the call would be in doubt.
    assert_ne!(old.event("script.call", |call| call["status"] == "error")["uncertain"], true);
    assert_eq!((&run.wait()["run"]["state"], opened.reply().is_ok()), (&json!("stopped"), true));
}

#[test]
fn a_deploy_hands_on_a_waiting_run_with_its_taint() {
    let [first, second] = hosts();
    let old = durable(&first);
    old.value("await tools.read_mail()");
    let run = old.send("run_script", saves());
    let question = old.question(0);
    assert!(first.close().success());
    assert_eq!(run.reply().unwrap_err()["data"]["parked"], true);

    second.chat("c").answer(&question, "allow");
    let new = durable(&second);
    new.answer_all(json!({"decision": "allow"}));
    assert_eq!(new.ok("run_script", saves())["value"], "saved");
    new.call("send", json!({"to": STRANGER}));
    assert!(kinds(new.questions().last().unwrap()).contains(&"taint"));
}

#[test]
fn an_undo_elsewhere_reaches_the_backend_of_a_conversation_that_has_left_memory() {
    let url = SHARED.database();
    let [first, second] = [(); 2]
        .map(|()| Backend::with_config(&config(&url, 30).replace("connections", "idle_seconds = 1\nconnections")));
    let label = Tool::echo(json!({"name": "label", "effect": "write", "undo": true}));
    let backend = first.open("c", json!({"mode": "auto", "workspace": first.scratch.workspace}), [label]);
    backend.serve("tool.undo", |_| Ok(Value::Null));
    let run = backend.run("await tools.label(); await tools.Write({ file_path: 'f', content: 'new' })");
    eventually("it to be unloaded", || {
        (SHARED.query(&url, "SELECT epoch FROM conversations").is_empty()).then_some(())
    });
    second.chat("c").ok("run.undo", json!({"runId": run["run"]["runId"]}));
    assert_eq!((backend.invoked("tool.undo").len(), first.scratch.read("f")), (1, None));
}

#[test]
fn a_delete_at_another_host_leaves_no_row_and_the_id_reopens_tainted() {
    let url = SHARED.database();
    let [first, second] = [(); 2].map(|()| Backend::with_config(&config(&url, 30)));
    first.scratch.write("f", "old");
    let params =
        json!({"mode": "auto", "durable": true, "plans": true, "userId": "ada", "workspace": first.scratch.workspace});
    let chat = office(&first, "c", params);
    chat.value("await tools.Write({ file_path: 'f', content: 'new' }); await store('k', 1); await tools.read_mail()");
    let run = chat.start("for (const amount of [1, 2]) await tools.pay({ amount })");
    chat.question(0);
    assert_eq!(second.scratch.cli(&["forget", "--user", "ada"], "").stdout, "Erased 1 conversation.\n");
    assert_eq!(run.wait()["run"]["state"], "stopped");

    let tables = SHARED.query(&url, "SELECT tablename FROM pg_tables WHERE schemaname = 'sluicegate' ORDER BY 1");
    let used = tables.lines().filter(|table| SHARED.query(&url, &format!("SELECT count(*) FROM {table}")) != "0");
    assert_eq!(used.collect::<Vec<_>>(), ["format", "hosts", "tombstones"]);
    let again = office(&second, "c", json!({"mode": "auto", "attended": false}));
    assert_eq!(again.call("send", json!({"to": STRANGER}))["error"]["name"], "Declined");
    assert_eq!(chat.journal()[0]["seq"], 1);
}

#[test]
fn a_host_that_lacks_the_workspace_says_so_and_leaves_the_run_for_another() {
    let [first, second] = hosts();
    let chat = first.open("c", json!({"mode": "default", "durable": true, "workspace": first.scratch.workspace}), []);
    let write =
        json!({"title": "Write", "script": "await tools.Write({ file_path: 'f', content: 'new' })", "toolUseId": "t"});
    let _run = chat.send("run_script", write.clone());
    let answer = json!({"permissionId": chat.question(0)["permissionId"], "decision": "allow"});
    first.close();
    let (folder, elsewhere) = (&first.scratch.workspace, first.scratch.home.join("away"));
    std::fs::rename(folder, &elsewhere).unwrap();
    assert_says(&second.chat("c").err("conversation.open", json!({}))["message"], "lacks the workspace");
    second.chat("c").ok("permission.respond", answer);
    assert_says(&second.chat("c").err("run_script", write.clone())["message"], "lacks the workspace");
    std::fs::rename(&elsewhere, folder).unwrap();
    assert_eq!(second.chat("c").ok("run_script", write)["ok"], true);
    assert_eq!(first.scratch.read("f").as_deref(), Some("new"));

    let _run = second.chat("c").start("await tools.Write({ file_path: 'g', content: 'new' })");
    let run = second.chat("c").question(0)["script"]["runId"].clone();
    let third = second.restart();
    std::fs::remove_dir_all(folder).unwrap();
    third.chat("c").ok("run.stop", json!({"runId": run}));
    assert_eq!(third.chat("c").journal().pop().unwrap()["stop"], "you");
}

#[test]
fn a_persons_token_and_stream_work_at_any_host() {
    let config = config(&SHARED.database(), 30);
    let (first, second) = (Server::start(&config), Server::start(&config));
    first.ok("c", "conversation.open", json!({}));
    let mut stream = second.events(&first.person("c"), "c", &[]).stream();
    first.ok("c", "run_script", json!({"title": "One", "script": "return 1"}));
    assert_eq!(stream.find(|event| event["state"] == "done").unwrap()["title"], "One");
}

#[test]
fn while_the_database_is_away_no_change_runs_and_the_health_check_says_so() {
    let database = Database::start();
    let config = config(&database.database(), 5);
    let (server, host) = (Server::start(&config), Backend::with_config(&config));
    let health = |status| {
        eventually("the health check", || {
            Some(server.http("GET /healthz", "", &[], "")).filter(|it| it.status == status)
        })
    };
    let chat = office(&host, "c", json!({"mode": "default"}));
    let run = chat.start("await tools.save({ count: 1 }); return 'saved'");
    let question = chat.question(0);
    health(200);

    database.stop();
    let answered =
        chat.send("permission.respond", json!({"permissionId": question["permissionId"], "decision": "allow"}));
    assert_says(health(503).text(), "journal");
    assert!(run.within(std::time::Duration::from_millis(500)).is_none() && chat.invoked("save").is_empty());
    database.resume("");
    assert_eq!((&answered.wait()["applied"], &run.wait()["value"]), (&json!(true), &json!("saved")));
    health(200);
}

#[test]
fn a_url_that_cannot_be_used_is_named_without_its_password() {
    let scratch = Arc::new(Scratch::new(""));
    let missing = SHARED.database().replace("tester@", "tester:hunter2@") + "_missing";
    for (url, words) in [(&*missing, "does not exist"), ("mysql://tester:hunter2@localhost/d", "postgres://USER")] {
        let said = scratch.cli(&["serve", "--stdio", "--journal", url], "");
        assert_says(&said.stderr, words);
        assert!(said.code == Some(2) && !said.stderr.contains("hunter2"), "{said:?}");
    }
}
