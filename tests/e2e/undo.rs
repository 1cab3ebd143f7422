//! Undo and redo: everything comes back, and nothing of the person's is lost.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Tool};
use crate::scratch::assert_says;
use crate::tree::{Dice, chmod, tree};

/// Runs a script that must succeed, and gives its run's id.
#[track_caller]
pub fn ran(chat: &Chat, script: &str) -> Value {
    let result = chat.ok("run_script", json!({"title": "Test", "script": script, "calls": 2000, "seconds": 600}));
    assert_eq!(result["ok"], true, "{}", result["text"]);
    result["run"]["runId"].clone()
}

#[track_caller]
pub fn undo(chat: &Chat, run: &Value, mut params: Value) -> Value {
    params["runId"] = run.clone();
    chat.ok("run.undo", params)
}

pub fn paths(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|file| file["path"].as_str().unwrap()).collect()
}

fn start(files: &[&str]) -> (Backend, Chat) {
    let host = Backend::start();
    files.iter().for_each(|path| host.scratch.write(path, "old\n"));
    let chat = host.open_files("c", "auto");
    chat.answer_all(json!({"decision": "allow"}));
    (host, chat)
}

#[test]
fn any_mix_of_changes_goes_back_and_forth_exactly() {
    for seed in 0..6 {
        let (host, chat) = start(&["a", "b", "d/a", "d/e/b"]);
        let (root, mut dice) = (&host.scratch.workspace, Dice(seed));
        chmod(root.join("a"), 0o751);
        chmod(root.join("d/e"), 0o700);
        symlink("nowhere", root.join("d/b")).unwrap();
        let before = tree(root);
        let places = ["a", "b", "c", "d", "d/a", "d/b", "d/e", "d/e/b", "c/a", "c/e/b", "f/g/a"];
        let calls = (0..80).map(|n| {
            let (path, other) = (places[dice.below(places.len())], places[dice.below(places.len())]);
            match dice.below(5) {
                0 => json!(["Write", {"file_path": path, "content": format!("old {}", n % 3)}]),
                1 => json!(["Edit", {"file_path": path, "old_string": "old", "new_string": "older"}]),
                2 => json!(["Delete", {"file_path": path}]),
                _ => json!(["Move", {"from": path, "to": other}]),
            }
        });
        let calls = Value::from_iter(calls);
        let run = ran(&chat, &format!("await Promise.allSettled({calls}.map(([tool, input]) => tools[tool](input)))"));
        let after = tree(root);
        assert_ne!(after, before);
        for (direction, expected) in [("undo", &before), ("undo", &before), ("redo", &after), ("undo", &before)] {
            assert_eq!(undo(&chat, &run, json!({"direction": direction}))["skipped"], json!([]), "seed {seed}");
            assert_eq!(&tree(root), expected, "seed {seed}, {direction}");
        }
    }
}

#[test]
fn a_preview_shows_diffs_and_touches_nothing() {
    let (host, chat) = start(&["edited", "gone", "moved"]);
    let run = ran(
        &chat,
        "tools.Write({ file_path: 'edited', content: 'new\\n' }); tools.Delete({ file_path: 'gone' });
         tools.Move({ from: 'moved', to: 'sub/there' }); tools.Write({ file_path: 'sub/new', content: '\\0' })",
    );
    let after = tree(&host.scratch.workspace);
    let expected = json!([
        {"path": "edited", "action": "restore", "diff": "--- edited\n+++ edited\n@@ -1 +1 @@\n-new\n+old\n"},
        {"path": "gone", "action": "recreate", "diff": "--- /dev/null\n+++ gone\n@@ -0,0 +1 @@\n+old\n"},
        {"path": "moved", "action": "move", "from": "sub/there"},
        {"path": "sub/new", "action": "remove"},
    ]);
    assert_eq!(undo(&chat, &run, json!({"preview": true}))["restored"], expected);
    assert_eq!((tree(&host.scratch.workspace), chat.events("files.restored").len()), (after, 0));
    undo(&chat, &run, json!({}));
    assert_eq!(chat.events("files.restored").len(), 4);
}

#[test]
fn the_persons_edit_is_skipped_even_between_two_writes_and_force_keeps_it() {
    let host = Backend::start();
    let scratch = host.scratch.clone();
    for path in ["between", "since", "plain"] {
        scratch.write(path, "old");
    }
    let person = Tool::new(json!({"name": "wait", "effect": "read"}), move |_| {
        scratch.write("between", "mine");
        Ok(json!(null))
    });
    let chat = host.open("c", json!({"mode": "auto", "workspace": host.scratch.workspace}), [person]);
    let run = ran(
        &chat,
        "for (const file_path of ['between', 'since', 'plain']) await tools.Write({ file_path, content: 'one' });
         await tools.wait({}); await tools.Write({ file_path: 'between', content: 'two' })",
    );
    host.scratch.write("since", "mine");
    let contents = || ["between", "since", "plain"].map(|path| host.scratch.read(path).unwrap());
    let result = undo(&chat, &run, json!({}));
    assert_eq!((paths(&result["restored"]), paths(&result["skipped"])), (vec!["plain"], vec!["between", "since"]));
    assert_eq!(contents(), ["two", "mine", "old"]);
    undo(&chat, &run, json!({"force": true}));
    assert_eq!(contents(), ["old", "old", "old"]);
    undo(&chat, &run, json!({"direction": "redo"}));
    assert_eq!(contents(), ["two", "mine", "one"]);
}

#[test]
fn a_forced_move_keeps_what_was_in_its_way() {
    let (host, chat) = start(&["a"]);
    let run = ran(&chat, "await tools.Move({ from: 'a', to: 'b' })");
    host.scratch.write("a", "newcomer");
    let crowded = tree(&host.scratch.workspace);
    assert_eq!(paths(&undo(&chat, &run, json!({}))["skipped"]), ["a"]);
    for _ in 0..2 {
        undo(&chat, &run, json!({"force": true}));
        assert_eq!((host.scratch.read("a"), host.scratch.read("b")), (Some("old\n".into()), None));
        undo(&chat, &run, json!({"direction": "redo"}));
        assert_eq!(tree(&host.scratch.workspace), crowded);
    }
}

#[test]
fn undo_follows_no_link_and_removes_only_empty_folders() {
    let (host, chat) = start(&["d/a"]);
    let (root, home) = (&host.scratch.workspace, &host.scratch.home);
    let run = ran(&chat, "for (const file_path of ['d/a', 'made/x']) await tools.Write({ file_path, content: 'new' })");
    host.scratch.write("made/mine", "mine");
    fs::rename(root.join("d"), home.join("d")).unwrap();
    symlink(home.join("d"), root.join("d")).unwrap();
    let result = undo(&chat, &run, json!({"force": true}));
    assert_eq!((paths(&result["restored"]), paths(&result["skipped"])), (vec!["made/x"], vec!["d/a"]));
    assert_eq!(["d/a", "made/mine"].map(|path| host.scratch.read(path).unwrap()), ["new", "mine"]);
}

#[test]
fn what_cannot_be_taken_back_is_listed() {
    let host = Backend::with_config("journal.before_image_mb = 1");
    host.scratch.write("large", "x".repeat((1 << 20) + 1));
    let send = Tool::echo(json!({"name": "send", "effect": "send"}));
    let chat = host.open("c", json!({"mode": "acceptEdits", "workspace": host.scratch.workspace}), [send]);
    chat.answer_all(json!({"decision": "allow"}));
    let run = ran(
        &chat,
        "await tools.send({}); for (const file_path of ['large', 'small']) await tools.Write({ file_path, content: '' })",
    );
    assert_eq!(chat.questions().len(), 2, "a write with no before-image asks, as a send does");
    let result = undo(&chat, &run, json!({}));
    let lost: Vec<_> = result["irreversible"].as_array().unwrap().iter().map(|call| call["step"].clone()).collect();
    assert_eq!((lost, paths(&result["restored"])), (vec![json!(1), json!(2)], vec!["small"]));
    assert_says(&result["skipped"], "No copy");
}

#[test]
fn one_call_or_a_run_of_two_thousand_is_undone_after_a_restart() {
    let (host, chat) = start(&[]);
    let run = ran(&chat, "for (let n = 0; n < 2000; n++) tools.Write({ file_path: `${n % 7}/${n}`, content: `${n}` })");
    let last = chat.events("files.changed").pop().unwrap();
    let host = host.restart();
    let chat = host.chat("c");
    assert_eq!(paths(&chat.ok("run.undo", json!({"callId": last["changeSetId"]}))["restored"]), paths(&last["files"]));
    assert_eq!(paths(&undo(&chat, &run, json!({}))["restored"]).len(), 1999);
    assert!(tree(&host.scratch.workspace).is_empty());
}
