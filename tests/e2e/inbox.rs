//! Finding the questions that wait, and answering them by a link or on the command line.

use serde_json::{Value, json};

use crate::backend::Backend;
use crate::billing::{RULES, billing, plain_loop, refunded, to, update};
use crate::postgres::SHARED;
use crate::scratch::assert_says;
use crate::server::Server;
use crate::several_hosts::config;

const NEEDS_A_MANAGER: &str = "[[gate.rules]]\nwhen = \"input.content == 'big'\"\nask = 'Look.'\nrole = 'manager'";

/// Leaves a write of `content` waiting, and gives its question.
fn ask(server: &Server, conversation: &str, content: &str) -> Value {
    let call = json!({"tool": "Write", "input": {"file_path": content, "content": content}, "detachAfter": 0});
    server.ok(conversation, "call_tool", call);
    server.ok(conversation, "permission.list", json!({}))["questions"].as_array_mut().unwrap().pop().unwrap()
}

fn serve(more: &str) -> Server {
    Server::start(&format!("[server]\nworkspace_roots = ['workspace']\n{more}\n{NEEDS_A_MANAGER}"))
}

#[test]
fn the_inbox_is_filtered_and_paged_on_both_databases() {
    for journal in [String::new(), config(&SHARED.database(), 30)] {
        let server = serve(&journal);
        for (id, user, tenant, content) in [("a", "u", "t", "big"), ("b", "u", "s", "small"), ("c", "v", "t", "big")] {
            server.ok(id, "conversation.open", json!({"workspace": ".", "userId": user, "tenant": tenant}));
            ask(&server, id, content);
        }
        let page = |params: Value| {
            let request = json!({"jsonrpc": "2.0", "id": 1, "method": "permission.list", "params": params});
            let response: Value =
                serde_json::from_str(&server.http("POST /rpc", &server.token, &[], &request.to_string()).text())
                    .unwrap();
            let ids = response["result"]["questions"].as_array().unwrap_or_else(|| panic!("{response}")).iter();
            (
                ids.map(|it| it["conversationId"].as_str().unwrap()).collect::<String>(),
                response["result"]["next"].clone(),
            )
        };
        for (filter, expected) in [
            (json!({}), "abc"),
            (json!({"role": "manager"}), "ac"),
            (json!({"role": "manage"}), ""),
            (json!({"userId": "u"}), "ab"),
            (json!({"tenant": "t", "userId": "v"}), "c"),
        ] {
            assert_eq!(page(filter), (expected.into(), Value::Null));
        }
        let (first, next) = page(json!({"limit": 2}));
        assert_eq!((&first[..], page(json!({"after": next}))), ("ab", ("c".into(), Value::Null)));
        assert_says(server.post(&server.token, "a", "conversation.open", json!({"tenant": "s"})), "another tenant's");
        let person = server.person("a");
        assert_eq!(server.post(&person, "a", "permission.list", json!({}))["result"]["questions"][0]["userId"], "u");
        assert_eq!(server.post(&person, "b", "permission.list", json!({}))["error"]["code"], -32003);
        let everyone = json!({"jsonrpc": "2.0", "id": 1, "method": "permission.list"}).to_string();
        assert_says(server.http("POST /rpc", &person, &[], &everyone).text(), "-32003");
    }
}

#[test]
fn a_link_is_good_for_its_question_alone_and_for_as_long_as_that_waits() {
    let server = serve("public_url = 'https://approve.example'");
    server.ok("c&1", "conversation.open", json!({"workspace": "."}));
    let (other, question) = (ask(&server, "c&1", "small"), ask(&server, "c&1", "big"));
    let id = &question["permissionId"];
    let link = server.ok("c&1", "token.create", json!({"permissionId": id, "roles": ["manager"], "by": "Ada"}));
    let token = link["token"].as_str().unwrap();
    assert_eq!(
        link["url"],
        format!("https://approve.example/#token={token}&conversation=c%261&question={}", id.as_str().unwrap())
    );
    assert_eq!(link["expiresAt"], question["expiresAt"]);
    let agent = server.person("c&1");
    let server = server.restart(|_| {});

    let yes = |question| to(question, json!({"decision": "allow"}));
    for (token, method, params) in [
        (token, "permission.respond", yes(&other)),
        (token, "permission.plan", json!({"permissionId": other["permissionId"]})),
        (token, "permission.list", json!({"permissionId": other["permissionId"]})),
        (token, "conversation.events", json!({})),
        (token, "run.undo", json!({"callId": other["callId"]})),
        (&agent, "permission.respond", yes(&question)),
        (&agent, "permission.respond", to(&question, json!({"decision": "allow", "roles": ["manager"]}))),
    ] {
        assert_eq!(server.post(token, "c&1", method, params)["error"]["code"], -32003, "{method}");
    }
    assert_eq!(server.events(token, "c&1", &[]).status, 403);
    let mut socket = server.socket(token).unwrap();
    assert_eq!(socket.ask("c&1", "permission.list", json!({}))["result"]["questions"], json!([question]));
    socket.send(crate::server::request("c&1", "permission.respond", yes(&question)));
    assert_eq!(socket.until(|_| true).unwrap()["result"]["applied"], true, "it is sent no events");
    crate::scratch::eventually("the write", || server.scratch.read("big"));
    assert_eq!(server.ok("c&1", "activity.list", json!({}))["items"][0]["by"], "Ada");
    assert_eq!(socket.ask("c&1", "permission.list", json!({}))["error"]["code"], -32003);
    assert_eq!(server.http("POST /rpc", token, &[], "{}").status, 401);
    assert_eq!(server.post(&server.token, "c&1", "token.create", json!({"permissionId": id}))["error"]["code"], -32001);
}

#[test]
fn the_command_line_lists_shows_and_answers_and_leaves_the_job_to_its_backend() {
    let host = Backend::with_config(RULES);
    let chat = billing(&host, json!({}));
    chat.ok("run_script", json!({"title": "Test", "script": plain_loop(), "detachAfter": 0}));
    let question = chat.question(0);
    let id = question["permissionId"].as_str().unwrap();
    let inbox = |args: &[&str]| host.scratch.cli(&[&["inbox"], args].concat(), "");
    assert_says(inbox(&["--role", "manager"]).stdout, id);
    assert_says(inbox(&["--role", "other"]).stdout, "No question waits");
    let shown = inbox(&[id]).stdout;
    for words in ["A manager approves refunds over $500.", "[x] 1-2 │", "[>] 3-4 │", "Deferred: rows 3-4, 7-8."] {
        assert_says(&shown, words);
    }
    assert_says(inbox(&[id, "--role", "manager"]).stdout, "allows all 8 rows");
    assert_says(inbox(&[id, "--yes"]).stderr, "--server");
    host.close();
    assert_says(
        inbox(&[id, "--yes", "--edit", r#"1={"orderId":"x","amount":950}"#]).stderr,
        "Nobody refunds that much",
    );
    let answered = inbox(&[id, "--yes", "--except", "1,3", "--by", "Kim"]);
    assert_eq!(answered.code, Some(0), "{answered:?}");
    assert_says(answered.stdout, "Left out: rows 1-4. Deferred: rows 7-8.");
    assert_says(inbox(&[id, "--no"]).stderr, "No question");

    let host = host.restart();
    let chat = billing(&host, json!({}));
    assert_says(update(&chat), "Deferred");
    assert_eq!(refunded(&chat), [450]);
}

#[test]
fn the_command_line_answers_through_a_server() {
    let server = serve("");
    server.ok("c", "conversation.open", json!({"workspace": "."}));
    let question = ask(&server, "c", "big");
    let elsewhere = crate::scratch::Scratch::new("").with_variables(&[("SLUICEGATE_TOKEN", &server.token)]);
    let url = format!("http://{}", server.address);
    let yes = ["inbox", question["permissionId"].as_str().unwrap(), "--server", &url, "--yes"];
    assert_says(elsewhere.cli(&yes, "").stderr, "Only someone with the role");
    let corrected = ["--role", "manager", "--input", r#"{"file_path":"other","content":"big"}"#];
    assert_says(elsewhere.cli(&[&yes[..], &corrected].concat(), "").stdout, "Answered");
    crate::scratch::eventually("the write", || server.scratch.read("other"));
    assert_eq!(server.scratch.read("big"), None);
}
