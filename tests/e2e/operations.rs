//! Listing conversations and their changes, releasing one, and erasing one.

use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Tool};
use crate::journal::database;
use crate::office::{STRANGER, kinds, office};
use crate::scratch::{Scratch, assert_says};
use crate::server::Server;

/// One field of each change, oldest first.
fn column(chat: &Chat, field: &str) -> Value {
    let listed = chat.ok("activity.list", json!({}));
    listed["items"].as_array().unwrap().iter().rev().map(|item| item[field].clone()).collect()
}

fn is_stored(scratch: &Scratch, text: &str) -> bool {
    let files = std::fs::read_dir(&scratch.data).unwrap().filter_map(|file| std::fs::read(file.unwrap().path()).ok());
    files.into_iter().any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
}

#[test]
fn each_change_is_listed_with_who_allowed_it() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({"userId": "ada", "workspace": host.scratch.workspace, "mode": "acceptEdits"}));
    let edit = chat.run("await tools.look(); await tools.Write({ file_path: 'a.txt', content: 'A' })");
    chat.answer_all(json!({"decision": "deny"}));
    chat.call("remove", json!({}));
    chat.answer_all(json!({"decision": "allow-run", "by": "Kim"}));
    chat.value("for (const count of [1, 2]) await tools.save({ count })");
    chat.ok("conversation.open", json!({"plans": true}));
    chat.answer_all(json!({"decision": "allow-plan", "by": "Lee"}));
    chat.value("for (const to of ['a@x.example', 'b@x.example']) await tools.send({ to })");

    assert_eq!(column(&chat, "tool"), json!(["Write", "save", "save", "send", "send"]));
    assert_eq!(column(&chat, "allowed"), json!(["settings", "answer", "grant", "plan", "plan"]));
    assert_eq!(column(&chat, "by"), json!([null, "Kim", "Kim", "Lee", "Lee"]));
    assert_eq!(column(&chat, "undoable"), json!([true, false, false, false, false]));
    assert_eq!(chat.events("permission.resolved").last().unwrap()["by"], "Lee");
    chat.ok("run.undo", json!({"runId": edit["run"]["runId"]}));
    assert_eq!(column(&chat, "undone"), json!([true, false, false, false, false]));

    let first = chat.ok("activity.list", json!({"tool": "send", "limit": 1}));
    let second = chat.ok("activity.list", json!({"tool": "send", "limit": 1, "after": first["next"]}));
    assert_eq!(
        (&first["items"][0]["destinations"], &first["items"][0]["outcome"]),
        (&json!(["b@x.example"]), &json!("done"))
    );
    assert_eq!((&second["items"][0]["summary"], &second["next"]), (&json!("Send to a@x.example"), &Value::Null));
    assert_says(chat.err("activity.list", json!({"after": "x"})), "after: give");
    assert_says(chat.err("activity.list", json!({"limit": 0})), "limit: give");

    let table = host.scratch.cli(&["activity", "--user", "ada", "--since", "7d", "--limit", "2"], "");
    assert_says(&table.stdout, "plan, by Lee  -     Send to b@x.example");
    assert_says(&table.stderr, "There are older changes");
    assert_says(host.scratch.cli(&["activity", "--until", "2020-01-01"], "").stdout, "No changes match");
    assert_eq!(host.scratch.cli(&["activity", "--json"], "").stdout.lines().count(), 5);
}

#[test]
fn a_persons_token_answers_under_its_own_name_until_the_conversation_is_deleted() {
    let server = Server::start("");
    let mut backend = server.socket(&server.token).unwrap();
    backend.ask("c", "conversation.open", json!({"userId": "ada", "tools": [{"name": "save", "effect": "write"}]}));
    server.ok("other", "conversation.open", json!({}));
    backend.send(crate::server::request("c", "call_tool", json!({"tool": "save"})));
    let asked = backend.until(|message| message["params"]["type"] == "permission.requested").unwrap();
    let list = |token: &str, params| {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": "conversation.list", "params": params});
        serde_json::from_str::<Value>(&server.http("POST /rpc", token, &[], &request.to_string()).text()).unwrap()
    };
    let first = list(&server.token, json!({"limit": 1}))["result"].clone();
    assert_eq!((&first["conversations"][0]["questions"], &first["next"]), (&json!(1), &json!("c")));
    assert_eq!(list(&server.token, json!({"after": "c"}))["result"]["conversations"][0]["conversationId"], "other");

    let token = server.ok("c", "token.create", json!({"by": "Ada"}))["token"].as_str().unwrap().to_owned();
    assert_eq!(list(&token, json!({}))["error"]["code"], -32003);
    let mut answer = json!({"permissionId": asked["params"]["permissionId"], "decision": "deny"});
    let own = answer.clone();
    answer["by"] = "The boss".into();
    for token in [&token, &server.person("c")] {
        assert_eq!(server.post(token, "c", "permission.respond", answer.clone())["error"]["code"], -32003);
    }
    server.post(&token, "c", "permission.respond", own);
    let resolved = backend.until(|message| message["params"]["type"] == "permission.resolved").unwrap();
    assert_eq!(resolved["params"]["by"], "Ada");

    server.ok("c", "conversation.delete", json!({}));
    server.ok("c", "conversation.open", json!({}));
    assert_eq!(server.events(&token, "c", &[]).status, 401);
}

#[test]
fn a_released_conversation_is_free_for_another_process() {
    let first = Backend::start();
    let second = Backend::on(first.scratch.clone(), &[]);
    let chat = office(&first, "c", json!({}));
    let waiting = chat.start("await tools.save()");
    let question = chat.question(0);
    chat.ok("conversation.release", json!({}));
    assert_eq!(second.chat("c").err("conversation.open", json!({}))["code"], -32004);
    chat.answer(&question, "allow");
    chat.event("script.run", |run| run["waiting"] == "backend");
    assert!(chat.invoked("save").is_empty());
    office(&first, "c", json!({}));
    assert_eq!(waiting.wait()["ok"], true);

    chat.ok("conversation.release", json!({}));
    assert_eq!(office(&second, "c", json!({})).value("return 1"), 1);
}

#[test]
fn nothing_of_a_deleted_conversation_is_left_in_the_files() {
    let host = Backend::start();
    let marker = |number: usize| format!("private{number}word");
    let script = |word: &str| {
        format!(
            "await tools.Write({{ file_path: '{word}.txt', content: 'new' }}); await store('{word}', '{word}');
            for (let n = 0; n < 12; n++) await tools.label({{ text: '{word} '.repeat(n * 7 % 30) }}); return '{word}'"
        )
    };
    let open = |number| {
        host.scratch.write(&format!("{}.txt", marker(number)), format!("before-{}", marker(number)));
        let label = Tool::echo(json!({"name": "label", "effect": "write", "undo": true}));
        let params =
            json!({"mode": "auto", "durable": true, "userId": marker(number), "workspace": host.scratch.workspace});
        host.open(
            &format!("id-{}", marker(number)),
            params,
            [label, Tool::echo(json!({"name": "pay", "effect": "pay"}))],
        )
    };
    // They run together, so that their rows share pages.
    let chats: Vec<_> = (0..8).map(open).collect();
    let request = |number| json!({"title": marker(number), "script": script(&marker(number)), "toolUseId": "t"});
    let runs: Vec<_> =
        chats.iter().enumerate().map(|(number, chat)| chat.send("run_script", request(number))).collect();
    for (run, chat) in runs.into_iter().zip(&chats) {
        chat.ok("run.outcome", json!({"runId": run.wait()["run"]["runId"], "success": true}));
    }
    let waiting = chats[0].start(&format!("await tools.pay({{ to: '{}' }})", marker(0)));
    chats[0].question(0);

    for (number, chat) in chats.iter().enumerate() {
        assert!(is_stored(&host.scratch, &format!("before-{}", marker(number))));
        assert_eq!(chat.ok("conversation.delete", json!({}))["deleted"], true);
        assert!(!is_stored(&host.scratch, &marker(number)), "{number}");
    }
    assert_eq!(waiting.wait()["run"]["state"], "stopped");
    assert_eq!(chats[0].ok("conversation.delete", json!({}))["deleted"], false);
    assert_eq!(chats[0].err("conversation.events", json!({}))["code"], -32001);
}

#[test]
fn a_deleted_id_reopens_with_its_taint_and_new_events() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({"mode": "auto", "userId": "ada"}));
    chat.call("read_mail", json!({}));
    assert_eq!(host.scratch.cli(&["forget", "--user", "ada"], "").code, Some(1));
    chat.ok("conversation.release", json!({}));
    assert_says(host.scratch.cli(&["forget", "--user", "ada"], "").stdout, "Erased 1 conversation.");
    assert_says(host.scratch.cli(&["forget", "c"], "").stderr, "There is no conversation");
    let again = host.scratch.cli(&["forget", "--user", "ada"], "");
    assert_eq!((again.code, again.stderr.trim()), (Some(1), "No conversation has that userId or tenant."));

    for round in 0..2 {
        let chat = office(&host, "c", json!({"mode": "auto"}));
        let _call = chat.send("call_tool", json!({"tool": "send", "input": {"to": STRANGER}}));
        let question = chat.question(round);
        assert_eq!((kinds(&question), &question["seq"]), (vec!["taint"], &json!(1)));
        chat.ok("conversation.delete", json!({}));
    }
}

#[test]
fn a_checkpoint_spares_reading_the_facts_unless_it_is_damaged() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({}));
    chat.turn("Hello");
    chat.ok("conversation.release", json!({}));
    let db = database(&host.scratch);
    let copies = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
        INSERT INTO facts SELECT NULL, conversation, body FROM facts, n";
    db.execute_batch(copies).unwrap();
    chat.ok("grant.list", json!({}));
    chat.ok("conversation.release", json!({}));
    db.execute_batch("UPDATE facts SET body = 'unreadable'").unwrap();
    chat.ok("grant.list", json!({}));
    chat.ok("conversation.release", json!({}));
    db.execute_batch("UPDATE checkpoints SET fact = fact + 1").unwrap();
    assert_says(chat.err("grant.list", json!({})), "damaged");
}
