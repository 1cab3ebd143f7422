//! A run's content-free report.

use serde_json::json;

use crate::backend::Backend;
use crate::office::office;
use crate::scratch::assert_says;

#[test]
fn each_kind_of_failure_has_its_class() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({"attended": false, "capabilities": ["read", "write"]}));
    for (script, class) in [
        ("return 1;", None),
        ("const = 1;", Some("syntax")),
        ("throw new Error('no');", Some("exception")),
        ("await new Promise(() => {});", Some("stalled")),
        ("await tools.nothing();", Some("unknown_tool")),
        ("await tools.save({ count: 'x' });", Some("invalid_input")),
        ("await tools.send({});", Some("refused")),
        ("await tools.save();", Some("declined")),
        ("for (;;) await tools.look();", Some("call_limit")),
        ("return 'x'.repeat(3e6);", Some("output_limit")),
    ] {
        let run = chat.ok("run_script", json!({"title": "Fail", "script": script, "calls": 3}));
        let report = chat.ok("run.explain", json!({"runId": run["run"]["runId"]}));
        assert_eq!(report["failureClass"].as_str(), class, "{script}");
    }
}

#[test]
fn a_report_counts_calls_and_holds_no_content() {
    let host = Backend::start();
    let chat = office(&host, "private-conversation", json!({}));
    chat.answer_all(json!({"decision": "allow"}));
    let script = "for (let n = 0; n < 3; n++) await tools.look({ private: 'private'.repeat(1000) });
        for (let n = 0; n < 2; n++) await tools.save({ private: n });
        await tools.private_name().catch(() => {});
        console.log('private'); note('private'); throw new Error('private');";
    let result = chat.ok("run_script", json!({"title": "private", "script": script, "toolUseId": "private"}));
    let run = result["run"]["runId"].as_str().unwrap();

    let report = chat.ok("run.explain", json!({"runId": run}));
    let calls = json!([
        {"tool": "look", "capability": "read", "decision": "allowed", "count": 3, "failed": 0},
        {"tool": "save", "capability": "write", "decision": "approved", "count": 2, "failed": 0},
        {"tool": "(unknown)", "decision": "invalid", "count": 1, "failed": 0},
    ]);
    assert_eq!([&report["calls"], &report["questions"], &report["line"]], [&calls, &json!(2), &json!(4)]);
    assert!((5000..5400).contains(&report["tokensSaved"].as_u64().unwrap()), "{report}");

    host.close();
    let [one, recent] = [&["explain", run][..], &["explain"]].map(|args| host.scratch.cli(args, "").stdout);
    for text in [report.to_string(), one, recent] {
        assert_says(&text, run);
        assert!(!text.contains("private"), "{text}");
    }
}
