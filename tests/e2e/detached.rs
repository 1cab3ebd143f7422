//! Jobs that outlast their caller and their turn.

use serde_json::json;

use crate::backend::{Backend, Tool};
use crate::billing::{billing, mailed, plain_loop, refunded, update};
use crate::scratch::assert_says;

#[test]
fn a_detached_run_outlasts_its_turn_and_is_told_once() {
    for durable in [true, false] {
        let host = Backend::start();
        let chat = billing(&host, json!({"durable": durable}));
        chat.turn("Refund them");
        let request = json!({"title": "Refunds", "script": plain_loop(), "detachAfter": 1, "toolUseId": "t"});
        let result = chat.ok("run_script", request.clone());
        assert_eq!(
            (&result["detached"], &result["ok"], &result["run"]["waiting"]),
            (&json!(true), &json!(false), &json!("person"))
        );
        assert_says(&result["text"], "Don't run it again");
        assert_eq!(chat.ok("run_script", request)["run"]["runId"], result["run"]["runId"]);
        chat.ok("turn.end", json!({}));
        assert_eq!(chat.ok("turn.start", json!({"message": "Anything else?"})), json!({}));
        chat.ok("turn.end", json!({}));
        chat.answer(&chat.question(0), "allow-plan");
        assert_says(
            update(&chat),
            "Your earlier script \"Refunds\" was waiting, and has ended.\nIt returned:\nall done",
        );
        assert_eq!((refunded(&chat).len(), chat.ok("turn.start", json!({"message": "Thanks"}))), (4, json!({})));
    }
}

#[test]
fn a_job_that_is_answered_in_time_or_that_only_works_is_not_detached() {
    let host = Backend::start();
    let chat = billing(&host, json!({}));
    chat.answer_all(json!({"decision": "allow-plan"}));
    let slow = "await new Promise((go) => setTimeout(go, 400)); return 1";
    for (script, seconds) in [(plain_loop(), 600), (slow.to_owned(), 0)] {
        let result = chat.ok("run_script", json!({"title": "Test", "script": script, "detachAfter": seconds}));
        assert_eq!((&result["ok"], result.get("detached")), (&json!(true), None));
    }
    assert_eq!(chat.ok("turn.start", json!({"message": "Well?"})), json!({}));
}

#[test]
fn a_detached_call_holds_up_no_other_and_waits_for_a_backend_with_its_tool() {
    let host = Backend::with_config("[limits]\nbackend_seconds = 1");
    let chat = billing(&host, json!({}));
    let mail = json!({"tool": "mail", "input": {"to": "kim@x.example", "body": "Hi"}, "detachAfter": 0});
    assert_eq!(chat.ok("call_tool", mail)["detached"], true);
    assert_eq!(chat.call("orders", json!({}))["ok"], true);
    chat.ok("run_script", json!({"title": "Test", "script": plain_loop(), "detachAfter": 0}));
    let questions = chat.questions();

    let host = host.restart();
    let chat = host.open("c", json!({}), [Tool::echo(json!({"name": "other", "effect": "read"}))]);
    chat.answer(&questions[0], "allow");
    chat.answer(&questions[1], "allow-plan");
    chat.event("script.run", |run| run["waiting"] == "backend");
    // Past the time that a job with a caller would wait, and past that at which it gives up its task.
    std::thread::sleep(std::time::Duration::from_secs(3));
    assert_eq!(chat.ok("turn.start", json!({"message": "Well?"})), json!({}));
    let chat = billing(&host, json!({}));
    chat.event("script.run", |run| run["state"] == "done");
    chat.event("tool.call", |call| call["status"] == "success");
    assert_says(update(&chat), "Your earlier call of mail");
    assert_eq!((refunded(&chat).len(), mailed(&chat).len()), (4, 5));
}
