//! A REST API as a server, from its OpenAPI description.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::backend::{Backend, Chat};
use crate::rest::{Rest, response};
use crate::scratch::{Scratch, assert_says};

const KEY: &str = "the-operators-key";

fn host(api: &Rest) -> Backend {
    Backend::on(Arc::new(api.scratch(&format!("headers = {{ Authorization = 'Bearer {KEY}' }}"))), &[])
}

fn unasked(host: &Backend) -> Chat {
    host.open("c", json!({"mode": "bypassPermissions"}), [])
}

/// A call's answer, or its error's code and message.
fn caught(chat: &Chat, call: &str) -> Value {
    chat.value(&format!("return tools.tracker.{call}.catch((error) => `${{error.code}}: ${{error.message}}`)"))
}

#[test]
fn a_script_finds_an_operation_pages_through_its_list_and_gets_one_plan() {
    let api = Rest::start(|request| {
        let page = |ids: [&str; 2]| ids.map(|id| json!({"id": id, "title": "Old"})).to_vec().into();
        match request.line.as_str() {
            "GET /v1/tickets?state=off" => {
                let link = r#"Link: </v1/tickets?page=9>; rel="last", </v1/t?state=off&page=2&as=root>; rel="next""#;
                response(200, &[link], page(["a", "b"]))
            }
            "GET /v1/tickets?state=off&page=2" => response(200, &[], page(["c", "d"])),
            _ => response(200, &[], json!({})),
        }
    });
    let host = host(&api);
    let chat = host.open("c", json!({"mode": "default"}), []);
    let run = chat.start(
        "const [found] = await search('list tickets');
         const list = tools.tracker[found.name.split('.')[1]];
         const ids = [];
         for (let input = { state: 'off' }; input; ) {
           const { body, next } = await list(input);
           ids.push(...body.map((it) => it.id));
           input = next;
         }
         for (const id of ids) {
           await tools.tracker.comment({ id, body: { text: `Closing ${id} & more` } });
           await tools.tracker.deleteTicket({ id });
         }
         return [ids, found.types];",
    );
    let question = chat.question(0);
    let rows = chat.ok("permission.plan", json!({"permissionId": question["permissionId"]}));
    assert_eq!(rows["rows"].as_array().unwrap().len(), 8, "{rows}");
    assert!(api.lines().iter().all(|line| line.starts_with("GET")), "nothing changes before the yes");
    chat.answer(&question, "allow-plan");

    let value = run.wait()["value"].take();
    assert_eq!((&value[0], chat.questions().len()), (&json!(["a", "b", "c", "d"]), 1));
    for words in ["title: string", r#""on" | "off""#] {
        assert_says(value[1].as_str().unwrap(), words);
    }
    let changes: Vec<_> = api.requests().into_iter().filter(|it| !it.line.starts_with("GET")).collect();
    assert_eq!(changes.len(), 8);
    assert_eq!(
        (&*changes[0].line, &*changes[0].body),
        ("POST /v1/tickets/a/comments", "text=Closing%20a%20%26%20more")
    );
    assert_eq!(changes[7].line, "DELETE /v1/tickets/d");
    assert!(api.requests().iter().all(|it| it.header("authorization") == format!("Bearer {KEY}")));
}

#[test]
fn an_input_is_checked_against_its_cyclic_schema_and_stays_data() {
    let api = Rest::start(|_| response(201, &["Location: /v1/tickets/n", "Set-Cookie: a=b"], json!({"id": "n"})));
    let host = host(&api);
    let chat = unasked(&host);
    assert_says(
        caught(&chat, "createTicket({ body: { title: 'a', parts: [{ parts: [] }] } })"),
        "is a required property",
    );
    assert_says(caught(&chat, "deleteTicket({ id: '../users/1' })"), "part of the path");
    assert_says(caught(&chat, r"getTicket({ id: 'a', 'X-Reason': 'a\r\nHost: b' })"), "a header can't hold");
    assert_says(caught(&chat, "getTicket({ id: 'a', Authorization: 'mine' })"), "there is no argument");
    assert_eq!(api.lines(), [""; 0]);

    let made = caught(&chat, "createTicket({ body: { title: 'a', due: null, parts: [{ title: 'b' }] } })");
    assert_eq!(made, json!({"status": 201, "body": {"id": "n"}, "headers": {"location": "/v1/tickets/n"}}));
    caught(&chat, "getTicket({ id: 'a/b?c', 'X-Reason': 'audit' })");
    assert_eq!(caught(&chat, "put_circle({ body: 1 })")["status"], 201);
    let sent = api.requests();
    assert_eq!(sent[0].body, r#"{"title":"a","due":null,"parts":[{"title":"b"}]}"#);
    assert_eq!((&*sent[1].line, sent[1].header("x-reason")), ("GET /v1/tickets/a%2Fb%3Fc", "audit"));
}

#[test]
fn a_redirect_is_followed_only_within_the_configured_origin() {
    let elsewhere = Rest::start(|_| response(200, &[], json!({})));
    let away = format!("Location: {}/landed", elsewhere.url);
    let api = Rest::start(move |request| match request.line.as_str() {
        "GET /v1/tickets/old" => response(301, &["Location: /v1/tickets/new"], json!({})),
        "GET /v1/tickets/new" => response(200, &[], json!({"id": "new"})),
        "GET /v1/tickets/round" => response(302, &["Location: round"], json!({})),
        _ => response(307, &[&away], json!({})),
    });
    let host = host(&api);
    let chat = unasked(&host);
    assert_eq!(caught(&chat, "getTicket({ id: 'old' })")["body"]["id"], "new");
    assert_says(caught(&chat, "getTicket({ id: 'round' })"), "more than 5 times");
    for call in ["getTicket({ id: 'away' })", "deleteTicket({ id: 'away' })"] {
        assert_says(caught(&chat, call), "redirects to another site");
    }
    assert_eq!(elsewhere.lines(), [""; 0]);
}

#[test]
fn a_rate_limit_is_waited_out_and_only_a_change_that_may_have_run_is_uncertain() {
    let tries = AtomicU32::new(0);
    let api = Rest::start(move |request| match request.line.rsplit('/').next().unwrap() {
        "busy" if tries.fetch_add(1, Relaxed) == 0 => response(429, &["Retry-After: 1"], json!({})),
        "busy" => response(200, &[], json!({})),
        "closed" => response(429, &["Retry-After: 86400"], json!({})),
        "missing" => response(404, &[], json!({"error": format!("none for {}", request.header("authorization"))})),
        "broken" => response(503, &["Retry-After: 1"], json!({})),
        _ => String::new(),
    });
    let host = host(&api);
    for (id, requests, is_uncertain, words) in [
        ("busy", 2, false, "200"),
        ("closed", 1, false, "called again in 86400 s"),
        ("missing", 1, false, "none for [redacted]"),
        ("broken", 1, true, "503"),
        ("silent", 1, true, "didn't answer"),
    ] {
        let chat = host.open(id, json!({"mode": "bypassPermissions"}), []);
        let result = chat.run(&format!("return tools.tracker.deleteTicket({{ id: '{id}' }})"));
        assert_says(&result["text"], words);
        let events = Value::from(chat.events("script.call")).to_string();
        assert_eq!(events.contains("uncertain"), is_uncertain, "{events}");
        assert_eq!(api.lines().iter().filter(|line| line.ends_with(id)).count(), requests, "{id}");
    }
}

#[test]
fn effects_are_drafted_from_methods_and_an_unusable_operation_is_named() {
    let api = Rest::start(|_| response(200, &[], json!({})));
    let scratch = api
        .scratch("tools.comment = { effect = 'send', destinations = '/id' }")
        .with_variables(&[("SLUICEGATE_LOG", "warn")]);
    let listed = scratch.cli(&["tools", "--json", "--builtins", "web"], "");
    let tools: Vec<Value> = serde_json::from_str(&listed.stdout).unwrap();
    let effect = |name: &str| tools.iter().find(|it| it["name"] == format!("tracker.{name}")).map(|it| &it["effect"]);
    let effects = ["getTicket", "deleteTicket", "createTicket", "comment"].map(|name| effect(name).unwrap());
    assert_eq!(effects, ["read", "delete", "write", "send"]);
    assert!(tools.iter().all(|it| it["declaration"]["reversible"] != true));

    let host = Backend::on(Arc::new(scratch), &[]);
    for (name, why) in [("attach", "multipart/form-data"), ("export", "another address"), ("circle", "in a circle")] {
        assert_eq!(effect(name), None);
        assert!(listed.stderr.lines().any(|line| line.contains(name) && line.contains(why)), "{}", listed.stderr);
        assert_says(&unasked(&host).run(&format!("await tools.tracker.{name}({{}})"))["text"], why);
    }
}

#[test]
fn a_description_or_a_declaration_that_is_wrong_stops_the_host_with_the_cause() {
    let paths = "paths: { /a: { get: { operationId: getA } } }";
    for (description, more, why) in [
        (None, "", "can't be read"),
        (Some("{ \"openapi\": "), "", "line 1"),
        (Some("a: [b"), "", "neither JSON nor YAML"),
        (Some("swagger: '2.0'"), "", "Swagger 2.0"),
        (Some("openapi: 4.0.0"), "", "3.0 or 3.1"),
        (Some("openapi: 3.1.0"), "", "describes no operation"),
        (Some(&*format!("openapi: 3.1.0\n{paths}")), "tools.getB.effect = 'pay'", "The nearest is `getA`"),
        (None, "[mcp.servers.a]\ncommand = 'true'", "names both"),
        (None, "variables = ['HOST']\nheaders.Host = '${HOST}'", "openapi.a.variables: ${HOST} would let"),
    ] {
        let scratch = Scratch::new(&format!("[openapi.a]\nspec = 'workspace/a'\nurl = 'https://a.test'\n{more}"));
        description.inspect(|text| scratch.write("a", text));
        let ended = scratch.cli(&["tools"], "");
        assert_ne!(ended.code, Some(0), "{why}");
        assert_says(&ended.stderr, why);
    }
}
