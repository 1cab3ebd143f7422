//! A script that names a tool it can't have fails before anything runs.

use serde_json::json;

use crate::backend::{Backend, Chat, Tool};
use crate::scratch::assert_says;

fn open(host: &Backend) -> Chat {
    let tools = [json!({"name": "look", "effect": "read"}), json!({"name": "send-mail", "effect": "send"})];
    host.open("c", json!({"mode": "auto", "capabilities": ["read"]}), tools.map(Tool::echo))
}

#[test]
fn a_missing_or_unheld_tool_fails_the_run_with_its_line_before_any_call() {
    let host = Backend::start();
    let chat = open(&host);
    for (language, first) in [("js", "await tools.look({});"), ("py", "tools.look({})")] {
        for (second, words) in
            [("tools.send_mail({})", "\"message\" capability"), ("tools.lok({})", "Did you mean look?")]
        {
            let result = chat
                .ok("run_script", json!({"title": "t", "language": language, "script": format!("{first}\n{second}")}));
            assert_eq!((&result["ok"], &result["run"]["line"]), (&json!(false), &json!(2)), "{result}");
            assert_says(result["text"].as_str().unwrap(), words);
        }
    }
    assert!(chat.invoked("look").is_empty());
}

#[test]
fn a_script_that_allows_for_absence_runs_and_still_meets_the_gate() {
    let host = Backend::start();
    let chat = open(&host);
    for (script, value) in [
        ("if (tools.fancy) return await tools.fancy(); return 'plain';", "plain"),
        ("return 'fancy' in tools ? await tools.fancy() : 'plain';", "plain"),
        ("return (await tools.fancy?.()) ?? 'plain';", "plain"),
        ("try { await tools.fancy(); } catch (e) { return e.code; }", "unknown_tool"),
        ("const attempt = (f) => f().catch((e) => e.code); return attempt(() => tools.send_mail());", "refused"),
        ("const tools = ['plain']; return tools.join();", "plain"),
    ] {
        assert_eq!(chat.value(script), value, "{script}");
    }
    let computed = chat.run("await tools.look(); await tools['send' + '-mail']();");
    assert_eq!((&computed["ok"], &computed["run"]["calls"]), (&json!(false), &json!(2)));
    assert!(chat.invoked("send-mail").is_empty());
}

#[test]
fn a_withheld_tool_is_refused_however_the_script_names_it() {
    let host = Backend::start();
    let chat = open(&host);
    for script in ["await tools.look()", "await tools['lo' + 'ok']()"] {
        let result = chat.ok("run_script", json!({"title": "t", "script": script, "withheld": ["look"]}));
        assert_says(result["text"].as_str().unwrap(), "look is withheld");
    }
    assert!(chat.invoked("look").is_empty());
}
