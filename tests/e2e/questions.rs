//! Modes, questions and their answers.

use std::time::Duration;

use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Tool};
use crate::office::{fate, kinds, office};
use crate::scratch::assert_says;

#[test]
fn a_write_asks_and_waits() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({}));
    let run = chat.start("await tools.look(); return await tools.save({ count: 1 });");

    let question = chat.question(0);
    assert_eq!((&question["toolName"], &question["input"]), (&json!("save"), &json!({"count": 1})));
    assert_eq!(kinds(&question), ["mode"]);
    assert_eq!(question["script"]["step"], 2);
    // A whole run elsewhere gives a call that wasn't waiting the time to show itself.
    office(&host, "other", json!({})).value("await tools.look();");
    assert!(chat.invoked("save").is_empty());

    chat.answer(&question, "allow");
    assert_eq!(run.wait()["value"], json!({"count": 1}));
    assert_eq!(chat.invoked("save"), [json!({"count": 1})]);
}

#[test]
fn a_no_throws_declined_and_a_later_yes_changes_nothing() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({}));
    let run = chat.start("try { await tools.save(); } catch (e) { return [e instanceof Declined, e.tool, e.step]; }");
    let question = chat.question(0);
    chat.answer(&question, "deny");
    chat.answer(&question, "allow");

    assert_eq!(run.wait()["value"], json!([true, "save", 1]));
    assert!(chat.invoked("save").is_empty());
    let all = |kind, field: &str| chat.events(kind).iter().map(|event| event[field].clone()).collect::<Vec<_>>();
    assert_eq!(all("script.call", "status"), ["declined"]);
    assert_eq!(all("permission.resolved", "decision"), ["deny"]);
}

#[test]
fn each_mode_lets_its_own_effects_through() {
    let host = Backend::start();
    for (mode, expected) in [
        ("plan", "ran refused refused refused refused refused"),
        ("default", "ran Declined Declined Declined Declined Declined"),
        ("acceptEdits", "ran ran Declined Declined Declined Declined"),
        ("auto", "ran ran ran ran ran Declined"),
        ("bypassPermissions", "ran ran ran ran ran ran"),
    ] {
        let chat = office(&host, mode, json!({"mode": mode, "attended": false}));
        let input = json!({"to": "ana@office.example", "amount": 5});
        let fates = ["look", "label", "save", "remove", "send", "pay"].map(|tool| fate(&chat, tool, input.clone()));
        assert_eq!(fates.join(" "), expected, "in {mode}");
        assert!(chat.questions().is_empty(), "nobody is there to ask");
    }
}

#[test]
fn a_yes_lasts_for_a_call_a_run_or_the_conversation() {
    let host = Backend::start();
    for (decision, questions) in [("allow", 4), ("allow-run", 2), ("allow-always", 1)] {
        let chat = office(&host, decision, json!({}));
        chat.answer_all(json!({"decision": decision}));
        chat.value("await tools.save({ count: 1 }); await tools.save({ count: 2 });");
        chat.value("await tools.save({ count: 3 }); await tools.save({ count: 4 });");
        assert_eq!(chat.questions().len(), questions, "with {decision}");
        chat.value("await tools.label();");
        assert_eq!(chat.questions().len(), questions + 1, "{decision} covers no other tool");
    }
}

#[test]
fn waiting_for_an_answer_costs_no_work_time() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({}));
    let run = chat.send("run_script", json!({"title": "Wait", "script": "await tools.save();", "seconds": 3}));
    let question = chat.question(0);
    std::thread::sleep(Duration::from_millis(3500));
    chat.answer(&question, "allow");

    let result = run.wait();
    assert_eq!(result["ok"], true, "{result}");
    assert!(result["run"]["durationMs"].as_u64().unwrap() < 3500);
}

#[test]
fn an_unanswered_question_expires_as_a_no() {
    let host = Backend::with_config("[limits]\nquestion_seconds = 1");
    let chat = office(&host, "c", json!({}));
    assert_eq!(chat.value("return await tools.save().catch(e => e.name);"), "Declined");
    assert_eq!(chat.events("permission.resolved")[0]["decision"], "expired");
    assert!(chat.invoked("save").is_empty());
}

#[test]
fn a_yes_does_not_outrank_a_refusal_that_came_meanwhile() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({}));
    let run = chat.start("return await tools.save().catch(e => e.code);");
    let question = chat.question(0);
    chat.ok("conversation.open", json!({"mode": "plan"}));
    chat.answer(&question, "allow");
    assert_eq!(run.wait()["value"], "refused");
    assert!(chat.invoked("save").is_empty());
}

#[test]
fn a_wrong_input_is_named_before_anyone_is_asked() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({}));
    let error = &chat.call("save", json!({"count": "many"}))["error"];
    assert_eq!(error["code"], "invalid_input");
    assert_says(&error["message"], "count");
    assert!(chat.questions().is_empty());
}

#[test]
fn a_loop_that_catches_declined_cannot_flood_the_person() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({"plans": false}));
    chat.answer_all(json!({"decision": "deny"}));
    let script = "let noes = 0;
        for (let count = 0; count < 100; count++) await tools.save({ count }).catch(e => noes += e instanceof Declined);
        return noes;";
    assert_eq!(chat.value(script), 100);
    assert_eq!(chat.questions().len(), 3);

    chat.answer_all(json!({"decision": "allow"}));
    chat.value("await tools.save();");
    assert_eq!(chat.invoked("save").len(), 1, "the next run may ask again");
}

#[test]
fn a_tool_that_was_withdrawn_while_its_question_waited_does_not_run() {
    let host = Backend::start();
    let chat = host.open("c", json!({}), [crate::backend::Tool::echo(json!({"name": "send", "effect": "send"}))]);
    let run = chat.start("return tools.send().catch((e) => e.code);");
    let question = chat.question(0);
    chat.ok("conversation.open", json!({"tools": []}));
    chat.answer(&question, "allow");
    assert_eq!(run.wait()["value"], "refused");
    assert!(chat.invoked("send").is_empty());
}

#[test]
fn an_open_question_holds_up_no_other_conversation() {
    let host = Backend::with_config("limits.runs = 1");
    let asking = host.open_files("asking", "default");
    let _run = asking.start("await tools.Write({ file_path: 'a', content: '' });");
    asking.question(0);
    assert_eq!(host.open_files("other", "default").value("return 1;"), 1);
}

#[test]
fn a_reason_that_arose_while_the_question_waited_is_shown_before_the_call_runs() {
    let hold =
        |chat: &Chat| chat.ok("conversation.open", json!({"hold": {"name": "review", "capabilities": ["read"]}}));
    let read = |chat: &Chat| chat.call("read_mail", json!({}));
    let host = Backend::start();
    for (reason, meanwhile) in [("hold", &hold as &dyn Fn(&Chat) -> Value), ("taint", &read)] {
        let chat = office(&host, reason, json!({"plans": reason == "hold"}));
        let (run, first) = (chat.start("await tools.send({ to: 'kim@else.example' })"), chat.question(0));
        meanwhile(&chat);
        chat.answer(&first, "allow");
        let second = chat.question(1);
        assert!(kinds(&second).contains(&reason) && chat.invoked("send").is_empty(), "{second}");
        chat.answer(&second, "allow");
        assert_eq!(run.wait()["ok"], true);
    }
}

#[test]
fn an_answer_whose_limit_is_below_its_call_is_refused_and_the_question_stays_open() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({}));
    let run = chat.start("await tools.send({ to: [...'abcdefghijkl'].map((name) => name + '@office.example') })");
    let id = &chat.question(0)["permissionId"];
    let answer = |limit| json!({"permissionId": id, "decision": "allow-run", "limit": limit});
    assert_says(chat.err("permission.respond", answer(3)), "12");
    assert!(chat.invoked("send").is_empty());
    assert_eq!(chat.ok("permission.respond", answer(12)), json!({"applied": true}));
    assert_eq!(run.wait()["ok"], true);
}

#[test]
fn a_question_is_small_however_much_waits_behind_it() {
    let host = Backend::start();
    let chat = host.open("c", json!({}), [Tool::echo(json!({"name": "exec", "effect": "exec"}))]);
    let _run = chat.start(
        "await Promise.all(Array.from({ length: 100 }, (_, n) => tools.exec({ command: `echo ${n}${'a'.repeat(30000)}` })))",
    );
    let question = chat.question(0);
    assert!(question.to_string().len() < 1 << 20 && question["upcoming"]["unlisted"].as_u64() > Some(0));
}

#[test]
fn a_no_is_a_no_even_if_the_tool_was_withdrawn_meanwhile() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({}));
    let (run, question) = (chat.start("return tools.save().catch((error) => error.name)"), chat.question(0));
    chat.ok("conversation.open", json!({"tools": []}));
    chat.answer(&question, "deny");
    assert_eq!(run.wait()["value"], "Declined");
}
