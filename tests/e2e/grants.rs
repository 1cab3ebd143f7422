//! Patterns, and the grants that keep a large job to one or two answers.

use serde_json::json;

use crate::backend::Backend;
use crate::office::{STRANGER, fate, kinds, office};

const REMIND: &str =
    "await Promise.all(Array.from({ length: 40 }, (_, n) => tools.send({ to: `p${n}@office.example` })));";

fn delete(count: usize) -> String {
    format!("for (let id = 0; id < {count}; id++) await tools.remove({{ id }});")
}

#[test]
fn in_bypass_the_fiftieth_delete_asks_with_forty_nine_done() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({"mode": "bypassPermissions", "plans": false}));
    let run = chat.start(&delete(60));
    let question = chat.question(0);
    assert_eq!((kinds(&question), chat.invoked("remove").len()), (vec!["pattern"], 49));
    assert!(!question["choices"].as_array().unwrap().contains(&json!("allow-always")));
    chat.answer(&question, "deny");
    assert_eq!(run.wait()["ok"], false);

    chat.answer_all(json!({"decision": "deny"}));
    assert_eq!(fate(&chat, "remove", json!({"id": 49})), "Declined", "after a no, the next one asks again");
}

#[test]
fn a_pattern_counts_across_scripts_and_direct_calls_until_the_next_turn() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({"mode": "auto", "attended": false}));
    chat.turn("Tidy up");
    chat.value(&delete(8));
    assert_eq!([8, 9].map(|id| fate(&chat, "remove", json!({"id": id}))), ["ran", "Declined"]);
    chat.turn("Go on");
    assert_eq!(fate(&chat, "remove", json!({"id": 9})), "ran");
}

#[test]
fn deleting_three_hundred_takes_one_or_two_answers() {
    let host = Backend::start();
    for mode in ["default", "auto", "bypassPermissions"] {
        let chat = office(&host, mode, json!({"mode": mode}));
        chat.answer_all(json!({"decision": "allow-run", "limit": 300}));
        chat.value(&delete(300));
        assert!((1..=2).contains(&chat.questions().len()), "in {mode}: {:?}", chat.questions());
    }
}

#[test]
fn reminding_forty_people_after_a_read_takes_one_or_two_answers() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({"mode": "auto"}));
    chat.answer_all(json!({"decision": "allow-run"}));
    chat.value(&format!("await tools.read_mail(); {REMIND}"));
    assert_eq!(chat.invoked("send").len(), 40);
    assert!(chat.questions().len() <= 2, "{:#?}", chat.questions());
    assert_eq!(chat.question(0)["upcoming"]["calls"], 39);
}

#[test]
fn under_taint_a_grant_covers_the_destinations_shown_unless_it_says_any() {
    let host = Backend::start();
    let script = format!(
        "await tools.read_mail();
        for (const [n, to] of ['ana@office.example', 'ana@office.example', '{STRANGER}'].entries()) await tools.send({{ to, n }});"
    );
    for (id, any, asked) in
        [("shown", false, vec!["ana@office.example", STRANGER]), ("any", true, vec!["ana@office.example"])]
    {
        let chat = office(&host, id, json!({"mode": "auto", "plans": false}));
        chat.answer_all(json!({"decision": "allow-run", "anyDestination": any}));
        chat.value(&script);
        assert_eq!(chat.questions().iter().map(|it| &it["destinations"][0]).collect::<Vec<_>>(), asked);
    }
}

#[test]
fn a_grant_ends_at_its_limit() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({}));
    chat.answer_all(json!({"decision": "allow-run", "limit": 3}));
    chat.value("for (let count = 1; count <= 7; count++) await tools.save({ count });");
    assert_eq!(chat.questions().iter().map(|it| &it["input"]["count"]).collect::<Vec<_>>(), [1, 4, 7]);
}

#[test]
fn a_grant_given_ahead_answers_mode_and_patterns_but_not_taint() {
    let host = Backend::start();
    let grants = json!([{"tool": "remove", "limit": 30}, {"tool": "send", "limit": 5}]);
    let chat = office(&host, "c", json!({"attended": false, "grants": grants}));
    assert_eq!(chat.run(&delete(40))["ok"], false);
    assert_eq!(chat.invoked("remove").len(), 30);

    assert_eq!(fate(&chat, "send", json!({"to": STRANGER})), "ran");
    chat.call("read_mail", json!({}));
    assert_eq!(fate(&chat, "send", json!({"to": STRANGER})), "Declined");
}

#[test]
fn a_payment_is_allowed_only_once() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({"mode": "auto"}));
    chat.answer_all(json!({"decision": "allow"}));
    chat.value("await tools.pay({ amount: 5 });");
    assert_eq!(chat.question(0)["choices"], json!(["allow", "deny"]));
}

#[test]
fn a_grant_is_listed_and_stays_withdrawn_after_a_crash() {
    let nightly =
        json!({"attended": false, "grants": [{"tool": "remove", "limit": 2, "per": "turn", "afterReading": true}]});
    let host = Backend::start();
    let chat = office(&host, "c", nightly.clone());
    assert_eq!(["read_mail", "remove"].map(|tool| fate(&chat, tool, json!({}))), ["ran", "ran"]);
    let grant = chat.ok("grant.list", json!({}))["grants"][0].clone();
    assert_eq!((&grant["tool"], &grant["left"]), (&json!("remove"), &json!(1)));
    chat.ok("grant.withdraw", json!({"grantId": grant["grantId"]}));
    host.kill();
    let host = host.restart();
    let chat = office(&host, "c", nightly);
    chat.turn("");
    assert_eq!(fate(&chat, "remove", json!({})), "Declined");
    chat.err("grant.withdraw", json!({"grantId": grant["grantId"]}));
}
