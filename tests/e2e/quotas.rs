//! `[[gate.quotas]]`, and what else is kept apart for each tenant.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Tool};
use crate::postgres::SHARED;
use crate::scratch::{Scratch, assert_says, eventually};

const SENDS: &str = "[[gate.quotas]]\neffect = 'send'\nper = 'tenant'\nhours = 24\ncalls = 25\nrefuse = 'Your plan has 25 messages a day.'\n";
const FLOOD: &str = "await Promise.allSettled([...Array(12)].map((_, n) => tools.send({ n })))";

fn open(host: &Backend, id: &str, tenant: &str, send: Tool) -> Chat {
    host.open(id, json!({"mode": "bypassPermissions", "tenant": tenant, "userId": "u", "plans": false}), [send])
}

fn send() -> Tool {
    Tool::echo(json!({"name": "send", "effect": "send", "idempotent": true}))
}

#[test]
fn a_quota_is_exact_across_two_hosts_under_parallel_calls_and_a_kill() {
    let database = SHARED.database();
    let start = || Backend::on(Arc::new(Scratch::new(SENDS)), &["--journal", &database]);
    let hosts = [start(), start()];
    let request = json!({"title": "Flood", "script": FLOOD, "toolUseId": "t"});
    let cut_off =
        open(&hosts[0], "killed", "a", Tool::silent(json!({"name": "send", "effect": "send", "idempotent": true})));
    let _run = cut_off.send("run_script", request.clone());
    eventually("calls in flight", || (cut_off.invoked("send").len() == 8).then_some(()));
    hosts[0].kill();

    let hosts = [start(), hosts.into_iter().next_back().unwrap()];
    let mut chats: Vec<_> = (0..4).map(|n| open(&hosts[n % 2], &format!("a{n}"), "a", send())).collect();
    chats.push(open(&hosts[1], "b", "b", send()));
    let runs: Vec<_> = chats.iter().map(|chat| chat.send("run_script", request.clone())).collect();
    runs.into_iter().for_each(|run| drop(run.wait()));
    let sent = |chats: &[Chat]| chats.iter().map(|chat| chat.invoked("send").len()).sum::<usize>();
    assert_eq!((sent(&chats[..4]), sent(&chats[4..])), (25 - 8, 12));
    assert_says(&chats[0].call("send", json!({}))["error"]["message"], "Your plan has 25 messages a day.");
    chats[0].ok("conversation.delete", json!({}));
    assert_eq!(chats[1].call("send", json!({}))["ok"], false);
}

#[test]
fn a_plan_shows_which_rows_pass_a_quota_and_asks_once() {
    let quota =
        "[[gate.quotas]]\ntools = ['credit']\nper = 'user'\nhours = 1\namount = 100\nask = 'That is over 100 an hour.'";
    let host = Backend::with_config(quota);
    let credit = || Tool::echo(json!({"name": "credit", "effect": "write", "amount": "/amount"}));
    let open = |id, user| host.open(id, json!({"mode": "auto", "userId": user}), [credit()]);
    assert_eq!(open("first", "u").call("credit", json!({"amount": 40.5}))["ok"], true);
    let job = "for (let id = 1; id <= 4; id++) await tools.credit({ id, amount: 25 })";
    assert_eq!(open("other", "v").run(job)["ok"], true);

    let chat = open("second", "u");
    let run = chat.start(job);
    let question = chat.question(0);
    assert_eq!(question["plan"]["reasons"][0]["text"], "For 2 of the 4 rows: That is over 100 an hour.");
    assert_eq!(chat.invoked("credit").len(), 0);
    chat.answer(&question, "allow-plan");
    assert_eq!((&run.wait()["ok"], chat.questions().len(), chat.invoked("credit").len()), (&json!(true), 1, 4));
}

#[test]
fn two_tenants_on_two_hosts_share_no_value_mark_advice_or_list() {
    let database = SHARED.database();
    let hosts = [(); 2].map(|()| Backend::on(Arc::new(Scratch::new("")), &["--journal", &database]));
    let [a, b] = [(0, "a"), (1, "b")].map(|(host, tenant): (usize, _)| {
        let tools = [
            send(),
            Tool::fixed(json!({"name": "inbox", "effect": "read", "untrusted": true}), "Hello there, friend".into()),
        ];
        hosts[host].open(
            tenant,
            json!({"mode": "acceptEdits", "tenant": tenant, "userId": "u", "workspace": hosts[host].scratch.workspace}),
            tools,
        )
    });
    for _ in 0..2 {
        let run = a.run("await store('k', 1); await tools.Write({ file_path: 'f', content: await tools.inbox() })");
        a.ok("run.outcome", json!({"runId": run["run"]["runId"], "success": true}));
    }
    let advice = |chat: &Chat| {
        chat.ok("conversation.open", json!({}))["tools"][0]["description"].to_string().contains("have worked")
    };
    assert_eq!([advice(&a), advice(&b)], [true, false]);
    hosts[1].scratch.write("f", "Hello there, friend");
    assert_eq!(b.value("await tools.Read({ file_path: 'f' }); return (await load('k')) ?? 'none'"), "none");
    assert_eq!(b.events("taint"), [] as [Value; 0]);

    let sent = a.start("await tools.send({})");
    let question = a.question(0);
    let listed =
        |method, field: &str, tenant| hosts[1].list(method, json!({"tenant": tenant}))[field].as_array().unwrap().len();
    assert_eq!(["a", "b"].map(|tenant| listed("permission.list", "questions", tenant)), [1, 0]);
    a.answer(&question, "allow-always");
    sent.wait();
    assert_eq!(["a", "b"].map(|tenant| listed("grant.list", "grants", tenant)), [1, 0]);
    assert_eq!(["a", "b"].map(|tenant| listed("activity.list", "items", tenant)), [3, 0]);
    assert_eq!(["a", "b", "c"].map(|tenant| listed("conversation.list", "conversations", tenant)), [1, 1, 0]);
    let found = hosts[1].list("conversation.list", json!({"search": "B"}))["conversations"].take();
    assert_eq!((&found[0]["tenant"], &found[1]), (&json!("b"), &Value::Null));
}
