//! A look-ahead rehearses changes to files in memory: the script plans the calls that it then makes.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Tool};
use crate::scratch::assert_says;
use crate::tree::{Dice, tree};

/// With `report`, a change whose input shows a test what the script saw.
fn open(host: &Backend, id: &str, mut params: Value) -> Chat {
    (params["workspace"], params["plans"]) = (json!(host.scratch.workspace), json!(true));
    host.open(id, params, [Tool::echo(json!({"name": "report", "effect": "write"}))])
}

fn dry_run(chat: &Chat, script: &str) -> Value {
    chat.ok("run_script", json!({"title": "Test", "script": script, "dryRun": true}))
}

#[track_caller]
fn rows(chat: &Chat, script: &str) -> Vec<Value> {
    let result = dry_run(chat, script);
    assert_eq!(result["plan"]["complete"], true, "{}", result["text"]);
    result["plan"]["rows"].as_array().unwrap().clone()
}

#[track_caller]
fn reported(chat: &Chat, script: &str) -> Value {
    rows(chat, script).pop().unwrap()["input"].take()
}

const TIDY_UP: &str = r#"
    await tools.Write({ file_path: "data/new.csv", content: "n\n1\n2\n" });
    await tools.Edit({ file_path: "data/old.csv", old_string: "7", new_string: "8" });
    const { to } = await tools.Move({ from: "data", to: "archive/2024" });
    await tools.Delete({ file_path: "stale" });
    for (const path of await tools.Glob({ pattern: `${to}/*.csv` })) {
        await tools.Write({ file_path: `${path}.bak`, content: await tools.Read({ file_path: path }) });
    }
    const table = await tools.Read({ file_path: "archive/2024/new.csv" }, { ref: true });
    await tools.report({
        names: (await tools.LS({})).map(it => it.name),
        eights: (await tools.Grep({ pattern: "8" })).map(it => it.path),
        sum: await table.sql("select sum(n) as n from data"),
    });
"#;

fn untidy() -> Backend {
    let host = Backend::start();
    host.scratch.write("data/old.csv", "n\n7\n");
    host.scratch.write("stale", "gone\n");
    host
}

#[test]
fn a_script_that_reads_its_own_changes_asks_one_question() {
    let host = untidy();
    let (chat, before) = (open(&host, "c", json!({})), tree(&host.scratch.workspace));
    let run = chat.start(TIDY_UP);
    let question = chat.question(0);
    assert_eq!(tree(&host.scratch.workspace), before);
    let rows = chat.ok("permission.plan", json!({"permissionId": question["permissionId"]}))["rows"].take();
    let diffs: Vec<_> = rows.as_array().unwrap().iter().map(|row| row["diff"].as_str()).collect();
    assert_eq!(
        diffs,
        [
            Some("--- /dev/null\n+++ data/new.csv\n@@ -0,0 +1,3 @@\n+n\n+1\n+2\n"),
            Some("--- data/old.csv\n+++ data/old.csv\n@@ -1,2 +1,2 @@\n n\n-7\n+8\n"),
            None,
            Some("--- stale\n+++ /dev/null\n@@ -1 +0,0 @@\n-gone\n"),
            Some("--- /dev/null\n+++ archive/2024/new.csv.bak\n@@ -0,0 +1,3 @@\n+n\n+1\n+2\n"),
            Some("--- /dev/null\n+++ archive/2024/old.csv.bak\n@@ -0,0 +1,2 @@\n+n\n+8\n"),
            None,
        ]
    );
    chat.answer_all(json!({"decision": "deny"}));
    chat.answer(&question, "allow-plan");

    assert_eq!((&run.wait()["ok"], chat.questions().len()), (&json!(true), 1));
    let eights = ["archive/2024/old.csv", "archive/2024/old.csv.bak"];
    assert_eq!(chat.invoked("report"), [json!({"names": ["archive"], "eights": eights, "sum": [{"n": 3}]})]);
}

#[test]
fn a_dry_run_leaves_the_folder_and_undo_as_they_were() {
    let host = untidy();
    let (chat, before) = (open(&host, "c", json!({"mode": "bypassPermissions"})), tree(&host.scratch.workspace));
    let modified = || host.scratch.workspace.metadata().unwrap().modified().unwrap();
    let (was_modified, first) = (modified(), dry_run(&chat, TIDY_UP));

    assert_eq!(first["plan"]["rows"].as_array().unwrap().len(), 7, "{}", first["text"]);
    assert_eq!((tree(&host.scratch.workspace), modified()), (before, was_modified));
    assert_eq!(dry_run(&chat, TIDY_UP)["plan"], first["plan"], "each look-ahead starts from the disk");
    assert!(chat.journal().iter().all(|event| event["type"] != "files.changed"));
    let undone = chat.ok("run.undo", json!({"runId": first["run"]["runId"], "preview": true}));
    assert_eq!((&undone["restored"], &undone["skipped"]), (&json!([]), &json!([])));
}

/// The real tools are the oracle: answers, errors and all.
#[test]
fn random_calls_get_the_answers_that_they_then_get_for_real() {
    let long = "x".repeat(300);
    let names = ["a", "b", "d", "e", "link", "up", "a", "d", "e", &long];
    for seed in 0..6 {
        let (host, mut dice) = (Backend::start(), Dice(seed));
        for path in ["a", "d/a", "d/e/b", "e/d"] {
            host.scratch.write(path, format!("one {path}\n"));
        }
        symlink("d", host.scratch.workspace.join("link")).unwrap();
        symlink("a", host.scratch.workspace.join("d/up")).unwrap();
        let calls: Vec<_> = (0..120)
            .map(|step| {
                let mut path = || {
                    let depth = [1, 1, 1, 2, 2, 3][dice.below(6)];
                    (0..depth).map(|_| names[dice.below(names.len())]).collect::<Vec<_>>().join("/")
                };
                let (path, other) = (path(), path());
                match dice.below(12) {
                    0 | 1 => json!(["Write", {"file_path": path, "content": format!("one {step}\n")}]),
                    2 => json!(["Edit", {"file_path": path, "old_string": "one", "new_string": "one one"}]),
                    3..=5 => json!(["Move", {"from": path, "to": other}]),
                    6 | 7 => json!(["Delete", {"file_path": path}]),
                    8 => json!(["Read", {"file_path": path}]),
                    9 => json!(["LS", {"path": path}]),
                    10 => json!(["Glob", {"pattern": (["**", "**/"][step % 2])}]),
                    _ => json!(["Grep", {"pattern": "one"}]),
                }
            })
            .collect();
        let script = format!(
            "const seen = [];
            for (const [tool, input] of {}) {{
                const answer = await tools[tool](input).catch(error => `${{error.code}}: ${{error.message}}`);
                seen.push(JSON.stringify(answer, (key, value) => key === 'modified' ? 0 : value));
            }}
            await tools.report({{ seen }});",
            json!(calls)
        );
        let (chat, before) = (open(&host, "c", json!({"mode": "bypassPermissions"})), tree(&host.scratch.workspace));
        chat.answer_all(json!({"decision": "allow"}));
        let planned = reported(&chat, &script);
        assert_eq!(tree(&host.scratch.workspace), before);
        chat.value(&script);
        assert_ne!(tree(&host.scratch.workspace), before);
        let real = chat.invoked("report").remove(0);
        for (step, call) in calls.iter().enumerate() {
            assert_eq!(planned["seen"][step], real["seen"][step], "seed {seed}, step {step}: {call}");
        }
    }
}

#[test]
fn calls_that_are_not_awaited_keep_their_order() {
    let host = Backend::start();
    host.scratch.write("a", "0");
    let script = "const reads = [];
        for (let n = 1; n <= 20; n++) {
            reads.push(tools.Read({ file_path: 'a' }));
            tools.Write({ file_path: 'a', content: `${n}` });
        }
        await tools.report({ seen: (await Promise.all(reads)).map(Number) })";
    assert_eq!(reported(&open(&host, "c", json!({})), script), json!({"seen": (0..20).collect::<Vec<_>>()}));
}

#[test]
fn a_file_that_may_not_be_read_unasked_is_in_no_diff_and_no_answer() {
    let script = "await tools.Write({ file_path: 'a', content: 'new' });
        const guess = await tools.Edit({ file_path: 'b', old_string: 'wrong', new_string: '' }).then(() => 1, () => 0);
        await tools.Delete({ file_path: 'b' });
        await tools.report({ guess });";
    let settings = [
        ("gate.tools.Read = 'ask'", json!({})),
        ("gate.tools.Read = 'deny'", json!({})),
        ("", json!({"capabilities": ["write"]})),
        ("", json!({"hold": {"name": "Blind", "capabilities": ["write"]}})),
    ];
    for (config, params) in settings {
        let host = Backend::with_config(config);
        host.scratch.write("a", "private");
        host.scratch.write("b", "private");
        let rows = rows(&open(&host, "c", params), script);
        assert!(rows.iter().all(|row| row["diff"].is_null()), "{rows:?}");
        assert_eq!(rows[3]["input"], json!({"guess": 1}), "a stand-in says nothing of the file");
    }
    let host = Backend::start();
    host.scratch.write("b", "private");
    assert_eq!(reported(&open(&host, "c", json!({})), script), json!({"guess": 0}));
}

#[test]
fn a_backends_read_is_judged_by_the_link_that_it_would_really_follow() {
    let host = Backend::with_config("gate.protected = ['vault/key']");
    host.scratch.write("vault/key", "private");
    symlink("vault", host.scratch.workspace.join("door")).unwrap();
    let peek = Tool::echo(json!({"name": "peek", "effect": "read", "paths": "/path"}));
    let chat = host.open("c", json!({"workspace": host.scratch.workspace}), [peek]);
    let result = dry_run(&chat, "await tools.Delete({ file_path: 'door' }); await tools.peek({ path: 'door/key' })");
    assert_says(&result["text"], "vault/key is protected");
    assert_eq!((result["plan"]["rows"][0]["tool"].as_str(), chat.invoked("peek").len()), (Some("Delete"), 0));
}

#[test]
fn a_strangers_file_taints_through_the_overlay_and_leaves_no_mark() {
    let host = Backend::with_config("gate.untrusted_folders = ['inbox']");
    host.scratch.write("inbox/mail", "theirs");
    let changes = "await tools.Move({ from: 'inbox/mail', to: 'one' });
        await tools.Edit({ file_path: 'one', old_string: 'theirs', new_string: 'edited' });
        await tools.Move({ from: 'one', to: 'two' });";
    let taints = |id: &str, rest: &str| {
        let chat = open(&host, id, json!({}));
        chat.answer_all(json!({"decision": "deny"}));
        chat.run(&format!("{changes} {rest}; await tools.report({{}})"));
        assert!(chat.journal().iter().all(|event| event["type"] != "taint"), "only the look-ahead read it");
        let plan = chat.ok("permission.plan", json!({"permissionId": chat.question(0)["permissionId"]}));
        crate::office::kinds(&plan["rows"][plan["rows"].as_array().unwrap().len() - 1]).contains(&"taint")
    };
    assert!(taints("read", "await tools.Read({ file_path: 'two' })"));
    assert!(taints("grep", "await tools.Grep({ pattern: 'edited' })"));
    assert!(taints("ref", "await tools.Read({ file_path: 'two' }, { ref: true })"));
    assert!(!taints("unread", ""));
    assert!(!taints(
        "new",
        "await tools.Write({ file_path: 'two', content: 'mine' }); await tools.Read({ file_path: 'two' })"
    ));

    let dry = open(&host, "dry", json!({}));
    rows(&dry, changes);
    assert!(dry.journal().iter().any(|event| event["type"] == "taint"), "a dry run gives the model each diff");

    host.scratch.write("two", "edited");
    let later = open(&host, "later", json!({}));
    later.value("await tools.Read({ file_path: 'two' })");
    assert!(later.journal().iter().all(|event| event["type"] != "taint"));
}

#[test]
fn diffs_are_redacted_before_they_are_made_and_cut() {
    let secret: String = (1..=9).map(|line| format!("kq7Zp{line}\n")).collect();
    let host = Backend::with_config(&format!("redact.values = [{}, 'zz9Secret']", json!(secret.trim())));
    host.scratch.write("key", format!("{secret}old\n"));
    let chat = open(&host, "c", json!({"mode": "auto"}));
    host.scratch.write("long", "zz9Secret".repeat(20_000));
    let script = "await tools.Edit({ file_path: 'key', old_string: 'old', new_string: 'new' });
        await tools.Delete({ file_path: 'long' })";
    let planned = rows(&chat, script);
    assert_eq!(planned[0]["diff"], "--- key\n+++ key\n@@ -1,2 +1,2 @@\n [redacted]\n-old\n+new\n");
    assert!(!planned[1]["diff"].as_str().unwrap().contains("zz"));

    let run = chat.run(script)["run"]["runId"].take();
    let preview = chat.ok("run.undo", json!({"runId": run, "preview": true}));
    assert_eq!(preview["restored"][0]["diff"], "--- key\n+++ key\n@@ -1,2 +1,2 @@\n [redacted]\n-new\n+old\n");
}

#[test]
fn diffs_are_bounded() {
    let host = Backend::start();
    host.scratch.write("binary", [0, 1]);
    host.scratch.write("large", "x".repeat(300_000));
    (0..70).for_each(|n| host.scratch.write(&format!("text{n}"), "x".repeat(70_000)));
    let script = "for (const { name } of await tools.LS({})) await tools.Delete({ file_path: name })";
    let rows = rows(&open(&host, "c", json!({})), script);
    let sizes: Vec<_> = rows.iter().map(|row| row["diff"].as_str().map_or(0, str::len)).collect();
    assert_eq!((sizes.len(), sizes[0], sizes[1], sizes[71]), (72, 0, 0, 0));
    assert_says(&rows[2]["diff"], "more characters");
    assert!(sizes.iter().all(|size| *size < 65_000) && sizes.iter().sum::<usize>() < (4 << 20) + 65_000);
}

#[test]
fn past_the_overlays_bound_the_plan_is_incomplete() {
    // Hashing is slow in a debug build.
    let host = Backend::with_config("limits.look_ahead_seconds = 80");
    let script = "for (let n = 0; n < 4; n++) {
        await tools.Write({ file_path: `f${n}`, content: 'a'.repeat(60) });
        await tools.Edit({ file_path: `f${n}`, old_string: 'a', new_string: 'b'.repeat(4e5), replace_all: true });
    }";
    let result = dry_run(&open(&host, "c", json!({})), script);
    assert_says(&result["text"], "its changes to files pass 64 MB");
    assert_eq!((&result["plan"]["complete"], result["plan"]["rows"].as_array().unwrap().len()), (&json!(false), 5));
}

#[test]
fn a_change_that_rests_on_a_call_that_was_not_run_does_not_end_the_plan() {
    let host = Backend::start();
    let tools = [json!({"name": "build", "effect": "exec"}), json!({"name": "draft", "effect": "write"})];
    let chat = host.open("c", json!({"workspace": host.scratch.workspace}), tools.map(Tool::echo));
    let built = "await tools.Move({ from: 'out/app', to: 'app' })";
    assert_says(&dry_run(&chat, built)["text"], "out/app does not exist");
    assert_eq!(rows(&chat, &format!("await tools.build({{ command: 'make' }}); {built}")).len(), 2);

    let script = "const { id } = await tools.draft({});
        await tools.Write({ file_path: `${id}.txt`, content: '' });
        await tools.Write({ file_path: 'last', content: `${id}` });
        await tools.draft({ names: await tools.Glob({ pattern: '**' }), id: await tools.Read({ file_path: 'last' }) })";
    assert_eq!(reported(&chat, script), json!({"names": ["last"], "id": "⟦row 1: /id⟧"}));
}
