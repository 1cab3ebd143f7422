//! The operator's rules, and the roles that a yes needs.

use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Tool};
use crate::billing::{RULES, billing, refunded, to};
use crate::office::kinds;
use crate::scratch::{Scratch, assert_says};

/// `ran`, or why it asked.
fn fate(chat: &Chat, tool: &str, input: Value) -> String {
    chat.answer_all(json!({"decision": "deny"}));
    if chat.call(tool, input)["ok"] == true { "ran".into() } else { kinds(&chat.questions().pop().unwrap()).concat() }
}

#[test]
fn only_the_role_can_say_yes_to_one_call_in_any_mode_and_under_any_grant() {
    let host = Backend::with_config(RULES);
    let chat = billing(&host, json!({"mode": "bypassPermissions", "grants": [{"tool": "refund", "limit": 9}]}));
    let call = chat.send("call_tool", json!({"tool": "refund", "input": {"orderId": "a", "amount": 799}}));
    let question = chat.question(0);
    assert_eq!((&question["role"], kinds(&question)), (&json!("manager"), vec!["rule"]));
    assert_eq!(question["choices"], json!(["allow", "deny"]));
    for roles in [json!([]), json!(["agent"]), json!(["Manager"])] {
        assert_eq!(
            chat.err("permission.respond", to(&question, json!({"decision": "allow", "roles": roles})))["code"],
            -32003
        );
    }
    assert!(refunded(&chat).is_empty());
    chat.ok("permission.respond", to(&question, json!({"decision": "allow", "roles": ["agent", "manager"]})));
    assert_eq!((&call.wait()["ok"], refunded(&chat)), (&json!(true), vec![799]));

    let run = chat.start("await tools.refund({ orderId: 'b', amount: 799 })");
    assert_eq!(
        chat.err("permission.respond", to(&chat.question(1), json!({"decision": "allow-plan"})))["code"],
        -32003
    );
    chat.answer(&chat.question(1), "deny");
    assert_eq!((&run.wait()["ok"], refunded(&chat)), (&json!(false), vec![799]));
}

#[test]
fn a_call_that_an_inspection_and_a_rule_each_give_a_role_needs_both() {
    let host = Backend::with_config(RULES);
    let refund = Tool::echo(json!({"name": "refund", "effect": "pay", "amount": "/amount", "inspect": true}));
    let chat = host.open("c", json!({}), [refund]);
    chat.serve("tool.inspect", |_| Ok(json!({"role": "finance"})));
    let call = chat.send("call_tool", json!({"tool": "refund", "input": {"amount": 799}}));
    let question = chat.question(0);
    for role in ["manager", "finance"] {
        assert_eq!(chat.ok("permission.list", json!({"role": role}))["questions"][0]["callId"], question["callId"]);
        assert_eq!(
            chat.err("permission.respond", to(&question, json!({"decision": "allow", "roles": [role]})))["code"],
            -32003
        );
    }
    chat.ok("permission.respond", to(&question, json!({"decision": "allow", "roles": ["manager", "finance"]})));
    assert_eq!(call.wait()["ok"], true);
}

#[test]
fn a_second_attempt_after_a_crash_needs_the_role_too() {
    let host = Backend::with_config(RULES);
    let spec = json!({"name": "refund", "effect": "pay", "amount": "/amount"});
    let chat = host.open("c", json!({}), [Tool::silent(spec.clone())]);
    chat.answer_all(json!({"decision": "allow", "roles": ["manager"]}));
    let _call = chat.send("call_tool", json!({"tool": "refund", "input": {"amount": 799}}));
    crate::scratch::eventually("the call", || refunded(&chat).pop());
    host.kill();
    let host = host.restart();
    let chat = host.open("c", json!({}), [Tool::echo(spec)]);
    let question = chat.question(0);
    assert_eq!(kinds(&question), ["uncertain", "rule"]);
    assert_eq!(chat.err("permission.respond", to(&question, json!({"decision": "allow"})))["code"], -32003);
    let edit = json!({"decision": "allow", "roles": ["manager"], "input": {"amount": 1}});
    assert_says(chat.err("permission.respond", to(&question, edit)), "has started already");
}

#[test]
fn a_rule_sees_each_variable_and_asks_when_it_cannot_be_evaluated() {
    let cases = [
        ("tool == 'send' && effect == 'send'", "rule"),
        ("input.count + 1 == 3 && input.price > 1 && input.tags[0] == 'a'", "rule"),
        ("destinations.exists(it, it.endsWith('@x.example'))", "rule"),
        ("userId == 'u' && tenant == 't' && !tainted && amount == 0", "rule"),
        ("input.to.matches('^kim')", "rule"),
        ("input.missing == 1", "rule"),
        ("has(input.missing) && input.missing == 1", "ran"),
        ("amount > 0 || tainted || tenant != 't'", "ran"),
    ];
    for (when, expected) in cases {
        let host = Backend::with_config(&format!("[[gate.rules]]\nwhen = \"{when}\"\nask = 'Look'"));
        let send = Tool::echo(json!({"name": "send", "effect": "send", "destinations": "/to"}));
        let chat = host.open("c", json!({"mode": "auto", "userId": "u", "tenant": "t"}), [send]);
        let input = json!({"to": "kim@x.example", "count": 2, "price": 1.5, "tags": ["a"]});
        assert_eq!(fate(&chat, "send", input), expected, "{when}");
    }
}

#[test]
fn a_rule_refuses_but_asks_if_the_amount_is_not_known() {
    let host = Backend::with_config("[[gate.rules]]\nwhen = 'amount > 900'\nrefuse = 'Too much.'");
    let pay = |name, amount| Tool::echo(json!({"name": name, "effect": "pay", "amount": amount}));
    let chat = host.open(
        "c",
        json!({"mode": "bypassPermissions"}),
        [pay("refund", json!("/amount")), pay("blind", json!(null))],
    );
    assert_says(&chat.call("refund", json!({"amount": -901}))["error"]["message"], "Too much.");
    assert_eq!(fate(&chat, "refund", json!({"amount": 900})), "ran");
    assert_eq!(fate(&chat, "blind", json!({"amount": 901})), "rule");
}

#[test]
fn a_wrong_rule_stops_start_up_with_its_line() {
    let cases = [
        ("when = 'amount >'\nask = 'a'", "line 4: gate.rules[0].when: this is not CEL"),
        ("ask = 'a'\nwhen = 'amout > 5'", "line 5: gate.rules[0].when: there is no variable `amout`"),
        ("when = 'bigger(amount)'\nask = 'a'", "there is no function `bigger`"),
        ("when = 'amount'\nask = 'a'", "has to be true or false"),
        ("when = 'true'", "line 3: gate.rules: a rule has either ask or refuse"),
        ("refuse = 'a'\nrole = 'manager'", "only a rule with ask has a role"),
        ("ask = 'a'\ntools = []", "line 5"),
    ];
    for (rule, words) in cases {
        let finished = Scratch::new(&format!("\n\n[[gate.rules]]\n{rule}")).cli(&["serve", "--stdio"], "");
        assert_eq!(finished.code, Some(2), "{rule}");
        assert_says(finished.stderr, words);
    }
}
