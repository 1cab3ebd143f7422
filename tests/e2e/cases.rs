//! Runs every file in `tests/cases` in a real worker.

use std::fs;

use serde_json::{Map, Value, json};

use crate::backend::{Backend, Tool};

struct Case {
    name: String,
    params: Value,
    expected: Map<String, Value>,
}

fn tools() -> [Tool; 6] {
    let read = |name: &str| json!({"name": name, "effect": "read"});
    let query = json!({"properties": {"query": {"type": "string"}, "limit": {"type": "integer", "nullable": true}}, "required": ["query"]});
    [
        Tool::echo(read("echo")),
        Tool::echo(json!({"name": "find", "effect": "read", "inputSchema": query})),
        Tool::new(read("fail"), |_| Err("boom".into())),
        Tool::fixed(read("Get-Page"), json!("page")),
        Tool::fixed(read("json_text"), json!(r#"{"n":1}"#)),
        Tool::echo(json!({"name": "save", "effect": "write"})),
    ]
}

fn cases() -> Vec<Case> {
    let filter = std::env::var("CASE").unwrap_or_default();
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/cases")).unwrap();
    let files = files.map(|entry| entry.unwrap()).map(|entry| (entry.file_name().into_string().unwrap(), entry.path()));
    let mut files: Vec<_> = files.filter(|(name, _)| name.ends_with(".script") && name.contains(&filter)).collect();
    files.sort();
    assert!(!files.is_empty(), "no case has {filter:?} in its name");
    let read = |(name, path): (String, _)| {
        let file = fs::read_to_string(path).unwrap();
        let (script, expected) = file.rsplit_once("\n// expect ").unwrap_or_else(|| panic!("{name} expects nothing"));
        let mut expected: Map<_, _> = serde_json::from_str(expected).unwrap_or_else(|error| panic!("{name}: {error}"));
        expected.entry("ok").or_insert(true.into());
        expected.entry("stop").or_insert(Value::Null);
        let mut params = json!({"title": name, "script": script, "toolUseId": "case"});
        for field in ["seconds", "calls", "language"] {
            params[field] = expected.remove(field).into();
        }
        Case { name, params, expected }
    };
    // Python runs only in the jail.
    files.into_iter().map(read).filter(|case| cfg!(target_os = "linux") || case.params["language"] != "py").collect()
}

fn cases_that_save() -> Vec<Case> {
    cases().into_iter().filter(|case| case.params["script"].as_str().unwrap().contains("save(")).collect()
}

impl Case {
    /// What is wrong with `result`, if anything is.
    fn fault(&self, result: &Value) -> Option<String> {
        let text = result["text"].as_str().unwrap();
        let met = |field: &str, wanted: &Value| match field {
            "ok" | "value" => result.get(field) == Some(wanted),
            "stop" => &result["run"]["stop"] == wanted,
            "says" => wanted.as_array().unwrap().iter().all(|words| text.contains(words.as_str().unwrap())),
            _ => panic!("a case can't expect {field}"),
        };
        let unmet: Vec<_> = self.expected.iter().filter(|(field, wanted)| !met(field, wanted)).map(|it| it.0).collect();
        let (name, stop) = (&self.name, &result["run"]["stop"]);
        (!unmet.is_empty())
            .then(|| format!("{name}: wrong {unmet:?}. It ended with stop {stop} and said:\n{text:.1000}"))
    }
}

fn assert_all(cases: &[Case], run: impl Fn(&Case) -> Value) {
    let faults: Vec<_> = cases.iter().filter_map(|case| case.fault(&run(case))).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn every_case_ends_as_it_expects() {
    let host = Backend::start();
    assert_all(&cases(), |case| {
        host.open(&case.name, json!({"mode": "auto"}), tools()).ok("run_script", case.params.clone())
    });
}

#[test]
fn a_case_that_saves_asks_once_for_a_whole_plan() {
    let host = Backend::start();
    assert_all(&cases_that_save(), |case| {
        let chat = host.open(&case.name, json!({"plans": true}), tools());
        let (run, question) = (chat.send("run_script", case.params.clone()), chat.question(0));
        chat.answer_all(json!({"decision": "deny"}));
        chat.answer(&question, if question["plan"]["rows"] == 1 { "allow" } else { "allow-plan" });
        let result = run.wait();
        let complete: Vec<_> = chat.questions().iter().map(|question| question["plan"]["complete"].clone()).collect();
        assert_eq!(complete, [true], "{}: {}", case.name, result["text"]);
        result
    });
}

#[test]
fn a_case_that_saves_is_taken_up_by_replay() {
    let (host, cases) = (Backend::start(), cases_that_save());
    for case in &cases {
        let chat = host.open(&case.name, json!({"durable": true}), tools());
        chat.send("run_script", case.params.clone());
        chat.question(0);
    }
    host.kill();
    let host = host.restart();
    assert_all(&cases, |case| {
        let chat = host.open(&case.name, json!({"durable": true}), tools());
        chat.answer_all(json!({"decision": "allow"}));
        chat.answer(&chat.ok("conversation.open", json!({}))["questions"][0], "allow");
        chat.ok("run_script", case.params.clone())
    });
}
