//! `store` and `load`, and the output that was cut from a result.

use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Tool};

fn run_in(chat: &Chat, language: &str, script: &str) -> Value {
    chat.ok("run_script", json!({"title": "T", "language": language, "script": script}))
}

/// The `load(…)` that a result's text names last.
fn named_load(result: &Value) -> String {
    let text = result["text"].as_str().unwrap();
    text[text.rfind("load(").expect(text)..].split_inclusive(')').next().unwrap().into()
}

#[test]
fn a_value_comes_back_as_it_was_in_either_language_after_a_restart() {
    let host = Backend::start();
    let chat = host.open("c", json!({"mode": "plan", "capabilities": []}), []);
    chat.value("store('text', '{\"a\": 1}'); store('null', null); store('big', [2n ** 60n + 1n]); await store('gone', 1); await store('gone')");
    let host = host.restart();
    let chat = host.chat("c");
    let loaded =
        chat.value("return [await load('text'), await load('null') === null, await load('gone') === undefined]");
    assert_eq!(loaded, json!(["{\"a\": 1}", true, true]));
    assert_eq!(
        run_in(&chat, "py", "store('py', {'n': load('big')[0] + 1})\nreturn load('gone') is None")["value"],
        true
    );
    assert_eq!(chat.value("return String((await load('py')).n)"), "1152921504606846978");
    assert_eq!(host.open("other", json!({}), []).value("return await load('text') ?? 'none'"), "none");
}

#[test]
fn a_full_store_says_what_to_remove() {
    let host = Backend::with_config("[limits]\nstore_mb = 1");
    let chat = host.open("c", json!({}), []);
    let full = chat.run("for (const key of ['a', 'a', 'b', 'c']) await store(key, 'x'.repeat(400_000))");
    assert!(full["text"].as_str().unwrap().contains(r#"1 MB. The largest are "a", "b""#), "{full}");
    assert_eq!(
        chat.value("await store('a'); await store('c', 'x'.repeat(400_000)); return (await load('b')).length"),
        400_000
    );
}

#[test]
fn a_look_ahead_sees_what_it_stores_and_keeps_none_of_it() {
    let host = Backend::start();
    let chat = host.open("c", json!({"plans": true}), [Tool::echo(json!({"name": "save", "effect": "write"}))]);
    let job = "for (const _ of [1, 2, 3]) { const n = (await load('n') ?? 0) + 1; await tools.save({n}); await store('n', n) }";
    let dry = chat.ok("run_script", json!({"title": "T", "script": job, "dryRun": true}));
    assert_eq!(
        dry["plan"]["rows"].as_array().unwrap().iter().map(|row| &row["input"]["n"]).collect::<Vec<_>>(),
        [1, 2, 3]
    );
    chat.answer_all(json!({"decision": "allow-plan"}));
    chat.value(job);
    assert_eq!((chat.value("return load('n')"), chat.questions().len()), (json!(3), 1));
}

#[test]
fn a_crash_does_not_have_a_run_load_what_it_went_on_to_store() {
    let (host, settings) = (Backend::start(), json!({"durable": true}));
    let spec = json!({"name": "wait", "effect": "read"});
    let request = json!({"title": "T", "toolUseId": "u", "script": "await store('n', (await load('n') ?? 0) + 1); await tools.wait(); return load('n')"});
    let chat = host.open("c", settings.clone(), [Tool::silent(spec.clone())]);
    let _run = chat.send("run_script", request.clone());
    chat.event("script.call", |call| call["tool"] == "wait");
    host.kill();
    let host = host.restart();
    assert_eq!(host.open("c", settings, [Tool::echo(spec)]).ok("run_script", request)["value"], 1);
}

#[test]
fn cut_output_is_counted_rightly_and_can_be_loaded() {
    let host = Backend::start();
    let chat = host.open("c", json!({}), []);
    for (language, script) in [
        ("js", "console.log(Array.from({length: 9000}, (_, n) => `row ${n} ${'x'.repeat(60)}`).join('\\n'))"),
        ("js", "for (let n = 0; n < 9000; n++) console.log(`row ${n}`)"),
        ("py", "print('\\n'.join(f'row {n} ' + 'é' * 60 for n in range(9000)))"),
    ] {
        let result = run_in(&chat, language, script);
        let text = result["text"].as_str().unwrap();
        let shown = text.lines().filter(|line| line.starts_with("ro")).count();
        assert!(
            text.chars().count() <= 20_000 && text.contains(&format!("({} more lines not shown.", 9000 - shown)),
            "{text}"
        );
        assert_eq!(chat.value(&format!("return (await {}).split('\\n').length", named_load(&result))), 9000);
    }
    let returned = chat.run("return Array.from({length: 9000}, (_, n) => ({n}))");
    assert_eq!(chat.value(&format!("return (await {}).at(-1)", named_load(&returned))), json!({"n": 8999}));
}

#[test]
fn output_past_what_can_be_kept_is_still_counted() {
    let host = Backend::start();
    let chat = host.open("c", json!({}), []);
    for (language, script) in
        [("js", "console.log('row\\n'.repeat(999_999) + 'row')"), ("py", "print('row\\n' * 999_999 + 'row')")]
    {
        let text = run_in(&chat, language, script)["text"].as_str().unwrap().to_owned();
        assert!(text.contains("(999600 more lines not shown.") && text.contains("too much to keep"), "{text}");
    }
}

#[test]
fn only_the_newest_cut_outputs_are_kept() {
    let host = Backend::start();
    let chat = host.open("c", json!({}), []);
    let loads: Vec<_> = (0..9).map(|_| named_load(&chat.run("return 'x'.repeat(30_000)"))).collect();
    assert_eq!(
        chat.value(&format!("return [await {}, await {}].map((it) => it?.length ?? 0)", loads[0], loads[1])),
        json!([0, 30_000])
    );
}
