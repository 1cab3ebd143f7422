//! The servers that a conversation names, and the values that it gives them. `tests/mcp/tenants.test.js` has MCP's side.

use std::sync::Arc;

use serde_json::{Value, json};
use sluicegate::{Config, Host, Open, RunScript};

use crate::backend::{Backend, Chat, Tool};
use crate::postgres::SHARED;
use crate::rest::{Rest, response};
use crate::scratch::{Scratch, assert_says, binary};
use crate::several_hosts;

const PER_TENANT: &str = "variables = ['TOKEN']\nheaders = { Authorization = 'Bearer ${TOKEN}' }\n";
/// It spells the answer out, so that redaction of the result can't hide what the script saw.
const WHO: &str =
    "const { body } = await tools.tracker.getTicket({ id: 'me' }); return [body.owner, [...body.echo].join(' ')]";
const DELETES: &str = "await tools.tracker.deleteTicket({ id: 'a' }); return 'deleted'";

fn token(tenant: &str) -> String {
    format!("{tenant}-hush-token")
}

fn settings(tenant: &str) -> Value {
    json!({"tenant": tenant, "servers": {"tracker": {"TOKEN": token(tenant)}}})
}

/// It says whose token it got, and repeats that token.
fn api() -> Rest {
    Rest::start(|request| {
        let echo = request.header("authorization");
        let owner = echo.trim_start_matches("Bearer ").split('-').next();
        let status = if request.line.ends_with("missing") { 404 } else { 200 };
        response(status, &[&format!("ETag: {echo}")], json!({"owner": owner, "echo": echo}))
    })
}

fn assert_is(chat: &Chat, tenant: &str) {
    let value = chat.value(WHO);
    assert_eq!(value[0], tenant);
    assert_eq!(value[1].as_str().unwrap().replace(' ', ""), "[redactedbySluicegate]");
}

fn assert_stores_no_token(scratch: &Scratch) {
    let files = std::fs::read_dir(&scratch.data).unwrap().filter_map(|file| std::fs::read(file.ok()?.path()).ok());
    let stored = String::from_utf8_lossy(&files.collect::<Vec<_>>().concat()).into_owned();
    assert!(stored.contains("tracker") && !stored.contains("hush"));
}

#[test]
fn each_tenant_has_its_own_credential_which_nothing_shows_or_stores() {
    let api = api();
    let host = Backend::on(Arc::new(api.scratch(PER_TENANT)), &[]);
    let leaky = Tool::fixed(json!({"name": "leaky", "effect": "read"}), token("acme").into());
    let (acme, zeta) = (host.open("a", settings("acme"), [leaky]), host.open("z", settings("zeta"), []));
    assert_is(&acme, "acme");
    assert_is(&zeta, "zeta");
    assert_is(&acme, "acme");
    let failed = acme.run("console.log(await tools.leaky()); await tools.tracker.getTicket({ id: 'missing' })");
    assert_says(&failed["text"], "404");
    let shown = json!([failed, acme.journal(), zeta.journal(), acme.ok("conversation.open", json!({}))]);
    assert!(!shown.to_string().contains("hush"), "{shown}");

    acme.ok("conversation.open", json!({"servers": {"tracker": {"TOKEN": token("next")}}}));
    assert_is(&acme, "next");
    acme.ok("conversation.open", json!({"servers": {}}));
    assert_says(&acme.run(WHO)["text"], "doesn't have the server tracker");
    host.kill();
    assert_stores_no_token(&host.scratch);
}

#[test]
fn a_tenant_or_a_user_has_only_the_servers_that_are_named_or_shared() {
    let api = api();
    let other = |name, more| format!("[openapi.{name}]\nspec = 'tracker.yaml'\nurl = '{}'\n{more}\n", api.url);
    let config = [PER_TENANT.into(), other("own", ""), other("public", "shared = true")].concat();
    let host = Backend::on(Arc::new(api.scratch(&config)), &[]);
    let cases = [
        (json!({}), vec!["own", "public"]),
        (json!({"tenant": "acme"}), vec!["public"]),
        (json!({"userId": "ana"}), vec!["public"]),
        (json!({"servers": {}}), vec!["public"]),
        (json!({"userId": "ana", "servers": {"own": {}}}), vec!["own", "public"]),
        (settings("acme"), vec!["public", "tracker"]),
    ];
    let check = |host: &Backend, id: usize, wanted: &[&str]| {
        let chat = host.chat(&id.to_string());
        let offered = chat.ok("conversation.open", json!({}))["tools"].to_string();
        for name in ["own", "public", "tracker"] {
            let result = chat.call(&format!("{name}.getTicket"), json!({"id": "me"}));
            let has_it = wanted.contains(&name);
            assert_eq!((result["ok"] == true, offered.contains(&format!("{name}__"))), (has_it, has_it), "{id} {name}");
        }
    };
    for (id, (settings, wanted)) in cases.iter().enumerate() {
        host.open(&id.to_string(), settings.clone(), []);
        check(&host, id, wanted);
    }
    let host = host.restart();
    for (id, (_, wanted)) in cases.iter().enumerate().take(5) {
        check(&host, id, wanted);
    }
    check(&host, 5, &["public"]);
    assert_says(&host.chat("5").run(WHO)["text"], "open the conversation with `servers` again");
}

#[test]
fn wrong_servers_are_refused_with_the_cause_and_change_nothing() {
    let api = api();
    let host = Backend::on(Arc::new(api.scratch(PER_TENANT)), &[]);
    let chat = host.open("c", settings("acme"), []);
    for (servers, why) in [
        (json!({"traker": {}}), "The servers are tracker"),
        (json!({"tracker": {}}), "servers.tracker: TOKEN is missing"),
        (json!({"tracker": {"TOKEN": token("a"), "OTHER": token("a")}}), "It takes TOKEN"),
        (json!({"tracker": {"TOKEN": "hush-hush\r\nX-Admin: 1"}}), "control character"),
    ] {
        let error = chat.err("conversation.open", json!({"servers": servers}));
        assert_says(&error, why);
        assert!(!error.to_string().contains("hush"));
    }
    assert_is(&chat, "acme");
}

#[test]
fn after_a_crash_an_approved_change_waits_for_its_own_values() {
    let api = api();
    let host = Backend::on(Arc::new(api.scratch(PER_TENANT)), &[]);
    let job = json!({"title": "Delete", "script": DELETES, "toolUseId": "t"});
    let chat = host.open("a", settings("acme"), []);
    let _run = chat.send("run_script", job.clone());
    let question = chat.question(0);
    host.kill();
    assert_stores_no_token(&host.scratch);

    let host = host.restart();
    assert_is(&host.open("z", settings("zeta"), []), "zeta");
    let chat = host.open("a", json!({}), []);
    chat.answer(&question, "allow");
    chat.event("script.run", |run| run["waiting"] == "backend");
    assert_eq!(api.lines(), ["GET /v1/tickets/me"]);
    chat.ok("conversation.open", settings("acme"));
    assert_eq!(chat.ok("run_script", job)["value"], "deleted");
    let sent = api.requests().split_off(1);
    assert_eq!(Vec::from_iter(sent.iter().map(|it| it.header("authorization"))), [format!("Bearer {}", token("acme"))]);
}

#[test]
fn a_release_forgets_the_values() {
    let api = api();
    let host = Backend::on(Arc::new(api.scratch(PER_TENANT)), &[]);
    let chat = host.open("c", settings("acme"), []);
    chat.ok("conversation.release", json!({}));
    assert_says(&chat.run(WHO)["text"], "no longer has the values");
}

#[test]
fn among_hosts_a_request_goes_to_the_values_and_they_never_pass_through_the_database() {
    let (api, database) = (api(), SHARED.database());
    let config = format!("{PER_TENANT}{}", several_hosts::config(&database, 30));
    let [first, second] = [(); 2].map(|()| Backend::on(Arc::new(api.scratch(&config)), &[]));
    let mut not_durable = settings("acme");
    not_durable["durable"] = false.into();
    first.open("a", not_durable, []);
    second.open("z", settings("zeta"), []);
    for host in [&first, &second] {
        assert_is(&host.chat("a"), "acme");
        assert_is(&host.chat("z"), "zeta");
    }
    // This job can't move, so the other host's `conversation.open` is forwarded.
    let run = first.chat("a").start(DELETES);
    let question = first.chat("a").question(0);
    let chat = second.open("a", json!({"servers": {"tracker": {"TOKEN": token("next")}}}), []);
    chat.answer(&question, "allow");
    assert_eq!(run.wait()["value"], "deleted");
    assert_is(&chat, "next");

    // Every row that was ever written is in the write-ahead log, even one that has been deleted.
    let logs = std::fs::read_dir(SHARED.folder.join("data/pg_wal")).unwrap().flatten();
    let logs: Vec<_> = logs.filter_map(|file| std::fs::read(file.path()).ok()).collect();
    let holds = |words: &str| logs.iter().any(|log| String::from_utf8_lossy(log).contains(words));
    assert!(holds(r#""servers":{"tracker":{"TOKEN":""}}"#) && !holds("hush-token"));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_library_takes_servers_and_its_settings_dont_print_them() {
    let api = api();
    let scratch = api.scratch(PER_TENANT);
    let host = Host::builder().worker_program(binary()).config(Config::load(&scratch.config).unwrap()).start().unwrap();
    let settings = Open::default().server("tracker", [("TOKEN", &*token("acme"))]);
    assert!(!format!("{settings:?}").contains("hush"));
    let conversation = host.open("c", settings, []).await.unwrap();
    assert_eq!(conversation.run_script(RunScript::new("Who", WHO)).await.unwrap().value.unwrap()[0], "acme");
}
