//! Large results stay with the host, and are queried in a jail.

use serde_json::json;

use crate::backend::{Backend, Chat, Pending, Tool};
use crate::scratch::{assert_says, eventually};

fn rows() -> Tool {
    let rows: Vec<_> = (1..=200).map(|n| json!({"n": n, "kind": if n % 2 == 0 { "even" } else { "odd" }})).collect();
    Tool::fixed(json!({"name": "rows", "effect": "read", "untrusted": true}), rows.into())
}

#[test]
fn an_answer_over_the_limit_becomes_a_ref_that_every_query_reads() {
    let host = Backend::with_config("limits.answer_bytes = 2000");
    let chat = host.open("c", json!({}), [rows()]);
    let value = chat.value(
        "const r = await tools.rows();
         return [r.kind, r.rows, r.schema, r.sql(`SELECT sum(n) AS n FROM data WHERE kind = 'odd'`), r.jq('length'),
                 r.jsonpath('$[1].kind'), r.grep(/EVEN/i).catch((e) => e.message)];",
    );
    let too_much = "The query's answer is over 1 KB. Narrow it, add it up, or take it in parts.";
    assert_eq!(value, json!(["json", 200, {"n": "number", "kind": "text"}, [{"n": 10000}], 200, ["even"], too_much]));
    assert_eq!(chat.events("taint").len(), 1);
    assert_says(&chat.call("rows", json!({}))["error"]["message"], "call it in a script");
}

#[test]
fn a_ref_says_what_it_is_when_used_as_the_value_and_goes_with_its_run() {
    let host = Backend::with_config("limits.run_refs = 1");
    let chat = host.open("c", json!({}), [rows()]);
    for misuse in ["r.map((x) => x)", "r.length", "[...r]", "JSON.parse(r)", "r[0]", "await tools.rows({ r })"] {
        let result = chat.run(&format!("const r = await tools.rows({{}}, {{ ref: true }}); return {misuse};"));
        assert_says(&result["run"]["error"], "ResultRef");
    }
    assert_says(&chat.run("for (;;) await tools.rows({}, { ref: true });")["text"], "may keep 1 results");
    assert_says(
        &chat.run("await tools['sluicegate:ref']({ ref: 'ref_1', op: 'jq', expr: '.' });")["text"],
        "in this run",
    );
}

#[test]
fn a_query_reaches_no_other_file_and_is_bounded() {
    let host = Backend::with_config("limits.memory_mb = 64");
    host.scratch.write("a.csv", "n,m\n1,2\n");
    let chat = host.open_files("c", "default");
    let query = |query: &str, seconds| {
        let script =
            format!("const r = await tools.Read({{ file_path: 'a.csv' }}, {{ ref: true }}); return r.{query};");
        chat.ok("run_script", json!({"title": "t", "script": script, "seconds": seconds}))
    };
    let other = host.scratch.workspace.join("other.db");
    assert_eq!(query(&format!("sql(`ATTACH '{}' AS o`)", other.display()), 60)["ok"], false);
    assert!(!other.exists());
    assert_eq!(query("jq('env')", 60)["value"], json!({}));
    assert_says(&query("jq('\"x\" * 900000000')", 60)["text"], "out of memory");
    assert_eq!(
        query("sql('WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n FROM t) SELECT count(*) FROM t')", 2)["run"]["stop"],
        "time"
    );
}

#[test]
fn a_file_larger_than_the_memory_bound_is_filtered_and_summed_from_either_language() {
    let host = Backend::with_config("limits.memory_mb = 32");
    let row = format!("007;{};1,5\n008;;2,5\n", "x".repeat(4000));
    host.scratch.write("big.csv", format!("id;pad;amount\n{}", row.repeat(20_000)));
    let chat = host.open_files("c", "default");
    let query = r#"sql("SELECT sum(amount) AS sum FROM data WHERE id = '007'")"#;
    for (language, script) in [
        ("js", format!("return (await tools.Read({{ file_path: 'big.csv' }})).{query}")),
        ("py", format!("return tools.Read(file_path='big.csv').{query}")),
    ] {
        let result = chat.ok("run_script", json!({"title": "t", "language": language, "script": script}));
        assert_eq!(result["value"][0]["sum"].as_f64(), Some(30000.0), "{result}");
    }
}

const ENDLESS: &str = "const r = await tools.rows({}, { ref: true });
    const endless = Array.from({ length: 4 }, () => r.jq('last(repeat(1))'));
    await tools.begun();
    await Promise.all(endless);";

/// Starts a run of endless queries, and waits until it has asked for all of them.
fn start_endless(host: &Backend, id: &str) -> (Chat, Pending) {
    let chat = host.open(id, json!({}), [rows(), Tool::echo(json!({"name": "begun", "effect": "read"}))]);
    let run = chat.start(ENDLESS);
    eventually("the queries to be asked for", || chat.invoked("begun").pop());
    (chat, run)
}

fn stop(chat: &Chat, run: Pending) {
    chat.ok("run.stop", json!({"runId": chat.event("script.run", |_| true)["runId"]}));
    assert_eq!(run.wait()["run"]["state"], "stopped");
}

fn query_processes(host: &Backend) -> usize {
    host.children_named("sluice-query").len()
}

#[test]
fn a_run_has_one_query_at_work_and_the_host_its_cap_and_stop_ends_a_wait() {
    let host = Backend::with_config("limits.queries = 2");
    let mut at_work = Vec::new();
    for (id, expected) in [("a", 1), ("b", 2)] {
        at_work.push(start_endless(&host, id));
        eventually("one query for each run", || (query_processes(&host) == expected).then_some(()));
    }

    let [(stopped, first), (patient, second)] = ["c", "d"].map(|id| {
        let chat = host.open(id, json!({}), [rows()]);
        let run = chat.start("return (await tools.rows({}, { ref: true })).jq('length')");
        eventually("the rows to be read", || chat.invoked("rows").pop());
        (chat, run)
    });
    stop(&stopped, first);
    assert_eq!(query_processes(&host), 2);
    assert!(patient.events("script.run").iter().all(|run| run["state"] == "running"));

    let (chat, run) = at_work.remove(0);
    stop(&chat, run);
    assert_eq!(second.wait()["value"], 200);
    eventually("the finished query to be reaped", || (query_processes(&host) == 1).then_some(()));
}
