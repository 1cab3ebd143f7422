//! Runs every file in `tests/cases` on the real isolate.

use std::fs;

use serde_json::{Map, Value, json};

use crate::backend::{Backend, Tool};

fn tools() -> [Tool; 4] {
    let read = |name: &str| json!({"name": name, "effect": "read"});
    [
        Tool::echo(read("echo")),
        Tool::new(read("fail"), |_| Err("boom".into())),
        Tool::fixed(read("Get-Page"), json!("page")),
        Tool::fixed(read("json_text"), json!(r#"{"n":1}"#)),
    ]
}

/// The fields of `expected` that `result` doesn't meet.
fn unmet<'a>(expected: &'a Map<String, Value>, result: &Value) -> Vec<&'a str> {
    let text = result["text"].as_str().unwrap();
    let met = |field: &str, wanted: &Value| match field {
        "ok" | "value" => result.get(field) == Some(wanted),
        "stop" => &result["run"]["stop"] == wanted,
        "says" => wanted.as_array().unwrap().iter().all(|words| text.contains(words.as_str().unwrap())),
        "seconds" | "calls" => true,
        _ => panic!("a case can't expect {field}"),
    };
    expected.iter().filter(|(field, wanted)| !met(field, wanted)).map(|(field, _)| field.as_str()).collect()
}

#[test]
fn every_case_ends_as_it_expects() {
    let filter = std::env::var("CASE").unwrap_or_default();
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/cases")).unwrap();
    let files = files.map(|entry| entry.unwrap()).map(|entry| (entry.file_name().into_string().unwrap(), entry.path()));
    let mut cases: Vec<_> = files.filter(|(name, _)| name.ends_with(".script") && name.contains(&filter)).collect();
    cases.sort();
    assert!(!cases.is_empty(), "no case has {filter:?} in its name");

    let host = Backend::start();
    let mut failures = Vec::new();
    for (name, path) in cases {
        let file = fs::read_to_string(path).unwrap();
        let (script, expected) = file.rsplit_once("\n// expect ").unwrap_or_else(|| panic!("{name} expects nothing"));
        let mut expected: Map<_, _> = serde_json::from_str(expected).unwrap_or_else(|error| panic!("{name}: {error}"));
        expected.entry("ok").or_insert(true.into());
        expected.entry("stop").or_insert(Value::Null);
        let params = json!({"title": name, "script": script, "seconds": expected.get("seconds"), "calls": expected.get("calls")});
        let result = host.open(&name, json!({}), tools()).ok("run_script", params);
        let unmet = unmet(&expected, &result);
        if !unmet.is_empty() {
            let (stop, text) = (&result["run"]["stop"], result["text"].as_str().unwrap());
            failures.push(format!("{name}: wrong {unmet:?}. It ended with stop {stop} and said:\n{text:.1000}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}
