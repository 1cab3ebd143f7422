//! A stranger's words stay marked as they pass through files, into any conversation.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use crate::backend::{Backend, Tool};
use crate::undo::{ran, undo};

const CONFIG: &str = "gate.untrusted_folders = ['inbox']";

/// Whether this script taints a new conversation.
fn taints(host: &Backend, script: &str) -> bool {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let chat = host.open_files(&format!("reader-{}", NEXT.fetch_add(1, Ordering::Relaxed)), "auto");
    chat.value(script);
    !chat.events("taint").is_empty()
}

fn reading_taints(host: &Backend, path: &str) -> bool {
    taints(host, &format!("await tools.Read({{ file_path: {} }})", Value::from(path)))
}

#[test]
fn an_untrusted_folder_taints_by_content_and_by_name() {
    let host = Backend::with_config(CONFIG);
    host.scratch.write("inbox/mail", "theirs");
    host.scratch.write("notes", "mine");
    assert!(reading_taints(&host, "inbox/mail"));
    for script in ["tools.LS({ path: 'inbox' })", "tools.Glob({ pattern: '**' })", "tools.Grep({ pattern: 'theirs' })"]
    {
        assert!(taints(&host, script), "{script}");
    }
    assert!(!taints(&host, "tools.LS({}); tools.Grep({ pattern: 'mine' }); tools.Read({ file_path: 'notes' })"));
}

#[test]
fn a_file_written_under_taint_carries_it_until_something_else_changes_it() {
    let host = Backend::with_config(CONFIG);
    host.scratch.write("inbox/mail", "theirs");
    ran(
        &host.open_files("c", "auto"),
        "tools.Write({ file_path: 'copy', content: await tools.Read({ file_path: 'inbox/mail' }) })",
    );
    let host = host.restart();
    assert!(reading_taints(&host, "copy"));

    let clean = host.open_files("clean", "auto");
    ran(
        &clean,
        "tools.Edit({ file_path: 'copy', old_string: 's', new_string: 's!' }); tools.Move({ from: 'copy', to: 'moved' })",
    );
    assert!(reading_taints(&host, "moved"), "an edit and a move keep the mark");
    let replaced = ran(&clean, "tools.Write({ file_path: 'moved', content: 'fresh' })");
    assert!(!reading_taints(&host, "moved"));
    undo(&clean, &replaced, json!({}));
    assert!(reading_taints(&host, "moved"), "the mark comes back with the content");
    host.scratch.write("moved", "the person's own");
    assert!(!reading_taints(&host, "moved"));
}

#[test]
fn moving_out_of_an_untrusted_folder_does_not_launder() {
    let host = Backend::with_config(CONFIG);
    for path in ["inbox/one", "inbox/deep/two"] {
        host.scratch.write(path, "theirs");
    }
    ran(
        &host.open_files("c", "auto"),
        "tools.Move({ from: 'inbox/one', to: 'one' }); tools.Move({ from: 'inbox/deep', to: 'out' })",
    );
    assert!(reading_taints(&host, "one") && reading_taints(&host, "out/two"));
}

#[test]
fn a_command_is_taken_to_have_read_every_file() {
    let host = Backend::with_config(CONFIG);
    host.scratch.write("inbox/mail", "theirs");
    let chat = host.open("c", json!({"mode": "auto", "workspace": host.scratch.workspace, "builtins": ["shell"]}), []);
    chat.value("await tools.Bash({ command: 'cp inbox/mail copy' })");
    assert_eq!(chat.events("taint").len(), 1);
    assert!(reading_taints(&host, "copy"));
}

#[test]
fn a_name_chosen_under_taint_taints_whoever_is_shown_it() {
    let host = Backend::with_config(CONFIG);
    host.scratch.write("inbox/mail", "theirs");
    host.scratch.write("notes/mine", "mine");
    host.scratch.write("old/plain", "plain");
    ran(
        &host.open_files("c", "auto"),
        "await tools.Read({ file_path: 'inbox/mail' }); await tools.Move({ from: 'old/plain', to: 'old/mail eve/a' })",
    );
    for script in
        ["tools.LS({ path: 'old' })", "tools.Glob({ pattern: 'old/**/a' })", "tools.Grep({ pattern: 'plain' })"]
    {
        assert!(taints(&host, script), "{script}");
    }
    assert!(!taints(
        &host,
        "tools.LS({}); tools.Glob({ pattern: 'notes/*' }); tools.Read({ file_path: 'old/mail eve/a' })"
    ));
    ran(&host.open_files("clean", "auto"), "tools.Move({ from: 'old', to: 'new' })");
    assert!(taints(&host, "tools.LS({ path: 'new' })"), "a folder's move keeps the marks inside it");
}

#[test]
fn what_a_backends_tool_saves_is_marked_too() {
    let host = Backend::start();
    let folder = host.scratch.workspace.clone();
    let spec = json!({"name": "download", "effect": "write", "paths": "/path", "untrusted": true});
    let download = Tool::new(spec, move |call| {
        std::fs::write(folder.join(call.input["path"].as_str().unwrap()), "theirs").unwrap();
        Ok(json!("ok"))
    });
    let chat = host.open("c", json!({"mode": "auto", "workspace": host.scratch.workspace}), [download]);
    chat.call("download", json!({"path": "page"}));
    assert!(reading_taints(&host, "page"));
}

#[test]
fn saved_mail_taints_wherever_it_is_and_whatever_it_is_renamed() {
    let host = Backend::start();
    host.scratch.write("a.eml", "Subject: hello\n\ntheirs");
    assert!(reading_taints(&host, "a.eml") && taints(&host, "tools.Grep({ pattern: 'theirs' })"));
    assert!(!taints(&host, "tools.LS({})"));
    ran(&host.open_files("c", "auto"), "tools.Move({ from: 'a.eml', to: 'a.txt' })");
    assert!(reading_taints(&host, "a.txt"));
}

#[test]
fn a_links_target_reaches_nobody_unmarked() {
    let host = Backend::start();
    let chat = host.open(
        "c",
        json!({"mode": "bypassPermissions", "workspace": host.scratch.workspace, "builtins": ["shell"]}),
        [],
    );
    chat.ok("conversation.taint", json!({"source": "a page"}));
    ran(&chat, "tools.Bash({ command: \"ln -s 'mail all files' inner; ln -s '/mail all files' outer\" })");
    let error = |path| format!("return tools.Read({{ file_path: '{path}' }}).catch((error) => error.message)");
    assert!(taints(&host, &error("inner")) && taints(&host, &error("inner/a")));
    let told = host.open_files("other", "auto").value(&error("outer"));
    assert!(told.as_str().unwrap().contains("A place that outer leads to is outside the workspace"), "{told}");
}
