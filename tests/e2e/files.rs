//! The file tools: what they return, what they keep, and where they can't go.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::backend::{Backend, Chat};
use crate::scratch::assert_says;
use crate::tree::{chmod, tree};

fn start() -> (Backend, Chat) {
    let host = Backend::start();
    let chat = host.open_files("c", "auto");
    (host, chat)
}

#[track_caller]
pub fn fails(chat: &Chat, tool: &str, input: Value, code: &str, words: &str) {
    let result = chat.call(tool, input);
    assert_eq!(result["error"]["code"], code, "{result}");
    assert_says(result["error"]["message"].as_str().unwrap(), words);
}

#[test]
fn read_gives_text_lines_or_bytes() {
    let (host, chat) = start();
    host.scratch.write("a.json", "\u{feff}{\"a\":\r\n1\r\n}");
    host.scratch.write("wide.txt", b"\xff\xfeh\0\xe9\0");
    host.scratch.write("raw.bin", b"\x89\0\xff");
    let read = chat.value(
        "const read = (file_path, more) => tools.Read({ file_path, ...more });
         return [read('a.json'), read('a.json', { offset: 2, limit: 1 }), read('a.json', { offset: 9 }),
                 read('wide.txt'), read('raw.bin', { encoding: 'base64' })]",
    );
    assert_eq!(read, json!(["{\"a\":\r\n1\r\n}", "1\r\n", "", "hé", "iQD/"]));
    fails(&chat, "Read", json!({"file_path": "raw.bin"}), "failed", "base64");
    fails(&chat, "Read", json!({"file_path": "none"}), "failed", "none does not exist");
    fails(&chat, "Read", json!({"file_path": "."}), "failed", "is a folder");
    fails(&chat, "Read", json!({"file_path": "a\0b"}), "invalid_input", "NUL");
    fails(&chat, "Read", json!({"path": "a.json"}), "invalid_input", "file_path");
}

#[test]
fn a_large_file_is_read_in_parts_and_a_pipe_not_at_all() {
    let (host, chat) = start();
    host.scratch.write("big.log", format!("{}\n", "x".repeat(1 << 20)).repeat(9) + "end");
    fails(&chat, "Read", json!({"file_path": "big.log"}), "failed", "offset and limit");
    assert_eq!(chat.call("Read", json!({"file_path": "big.log", "offset": 10}))["value"], "end");
    rustix::fs::mkfifoat(rustix::fs::CWD, host.scratch.workspace.join("pipe"), rustix::fs::Mode::RWXU).unwrap();
    fails(&chat, "Read", json!({"file_path": "pipe"}), "failed", "not a regular file");
}

#[test]
fn a_named_encoding_is_read_and_searched_and_none_is_guessed() {
    let (host, chat) = start();
    host.scratch.write("menu.txt", b"caf\xe9\r\nprice 2\r\n");
    host.scratch.write("marked.txt", "\u{feff}café");
    host.scratch.write("jp/a.txt", b"\x93\xfa\x96\x7b\n");
    host.scratch.write("wide/a.txt", b"h\0\xe9\0");
    let read = chat.value(
        "const read = (file_path, encoding, options) => tools.Read({ file_path, encoding }, options);
         return [read('menu.txt', 'latin1'), read('marked.txt', 'cp1252'), read('wide/a.txt', 'UTF-16LE'),
                 (await read('jp/a.txt', 'shift_jis', { ref: true })).read()]",
    );
    assert_eq!(read, json!(["café\r\nprice 2\r\n", "café", "hé", "日本\n"]));
    fails(&chat, "Read", json!({"file_path": "menu.txt"}), "failed", "windows-1252");
    fails(&chat, "Read", json!({"file_path": "menu.txt", "encoding": "sjis"}), "failed", "not Shift_JIS text");
    fails(&chat, "Read", json!({"file_path": "menu.txt", "encoding": "ansi"}), "invalid_input", "no encoding");

    let paths = |input: &str| chat.run(&format!("return (await tools.Grep({input})).map((it) => it.path)"));
    assert_eq!(paths("{ pattern: 'café', encoding: 'windows-1252' }")["value"], json!(["marked.txt", "menu.txt"]));
    assert_eq!(paths("{ pattern: 'é', path: 'wide', encoding: 'utf-16le' }")["value"], json!(["wide/a.txt"]));
    let unnamed = paths("{ pattern: 'café' }");
    assert_eq!(unnamed["value"], json!(["marked.txt"]));
    assert_says(unnamed["text"].as_str().unwrap(), r#"2 files: "jp/a.txt", "menu.txt""#);
    assert_says(unnamed["text"].as_str().unwrap(), r#"1 binary file: "wide/a.txt""#);
    assert_says(&chat.call("Grep", json!({"pattern": "café"}))["value"][1]["text"], "menu.txt");
    let ascii = chat.call("Grep", json!({"pattern": "price"}));
    assert_eq!(ascii["value"], json!([{"path": "menu.txt", "line": 2, "text": "price 2"}]));
}

#[test]
fn a_large_binary_file_is_read_by_range_or_as_a_ref() {
    let (host, chat) = start();
    host.scratch.write("photo.jpg", [&b"\xff\xd8\0".repeat(2_400_000)[..], b"end"].concat());
    fails(&chat, "Read", json!({"file_path": "photo.jpg", "encoding": "base64"}), "failed", "7200003 bytes");
    let read = chat.value(
        "const photo = { file_path: 'photo.jpg', encoding: 'base64' }, ref = await tools.Read(photo, { ref: true });
         return [tools.Read({ ...photo, limit: 3 }), tools.Read({ ...photo, offset: 7200000, limit: 9 }),
                 tools.Read({ ...photo, offset: 9e6 }), ref.kind, ref.bytes, ref.base64(7200000)]",
    );
    assert_eq!(read, json!(["/9gA", "ZW5k", "", "binary", 7_200_003, "ZW5k"]));
}

#[test]
fn searches_are_sorted_and_leave_out_protected_files() {
    let (host, chat) = start();
    for path in ["b.txt", "a/x.txt", "a/deep/y.md", ".env", ".ssh/notes.txt", ".git/HEAD.txt"] {
        host.scratch.write(path, "one\r\ntwo\r\n");
    }
    host.scratch.write("a/raw.bin", "two\0");
    fs::write(host.scratch.home.join("z.txt"), "two").unwrap();
    symlink(&host.scratch.home, host.scratch.workspace.join("out")).unwrap();
    let glob = |pattern: &str| chat.call("Glob", json!({"pattern": pattern}))["value"].clone();
    assert_eq!(glob("**/*.txt"), json!(["a/x.txt", "b.txt"]));
    assert_eq!(glob("./*.txt"), json!(["b.txt"]));
    assert_eq!(glob("{a/deep,a}/*.{md,txt}"), json!(["a/deep/y.md", "a/x.txt"]));
    assert_eq!(glob("a/*/"), json!(["a/deep"]));
    assert_eq!(glob(".ssh/*"), json!([]));
    let line = |path| json!({"path": path, "line": 2, "text": "two"});
    assert_eq!(
        chat.value("return tools.Grep({ pattern: '^two' })"),
        json!([line("a/deep/y.md"), line("a/x.txt"), line("b.txt")])
    );
    let listed = chat.value("return (await tools.LS({})).map(it => `${it.name} ${it.kind} ${it.bytes}`)");
    assert_eq!(listed, json!([".git dir 0", "a dir 0", "b.txt file 10", "out link 0"]));
    assert_says(chat.run("await tools.LS({})")["text"].clone(), "LS left out 2 protected names");
    fails(&chat, "Glob", json!({"pattern": "../*"}), "refused", "outside");
    fails(&chat, "Grep", json!({"pattern": "("}), "invalid_input", "regular expression");
    host.scratch.write("many", "q\n".repeat(50_001));
    fails(&chat, "Grep", json!({"pattern": "q"}), "failed", "narrower");
}

#[test]
fn utf16_is_searched_and_when_broken_is_neither_read_nor_edited() {
    let (host, chat) = start();
    host.scratch.write("dir/wide", b"\xff\xfea\0\n\0\xe9\0");
    host.scratch.write("dir/binary", "and é\0");
    let found = chat.value("return tools.Grep({ pattern: 'é', path: 'dir' })");
    assert_eq!(found, json!([{"path": "dir/wide", "line": 2, "text": "é"}]));
    host.scratch.write("cut", b"\xff\xfea\0b");
    fails(&chat, "Read", json!({"file_path": "cut"}), "failed", "base64");
    fails(&chat, "Edit", json!({"file_path": "cut", "old_string": "a", "new_string": "b"}), "failed", "UTF-16");
}

#[test]
fn an_edit_keeps_all_that_it_does_not_replace() {
    let (host, chat) = start();
    let cases: [(&[u8], &[u8]); 3] = [
        (b"\xef\xbb\xbfa\r\nb\r\n", b"\xef\xbb\xbf$&\r\nc\r\n"),
        (b"\xfe\xff\0a\0\n\0b", b"\xfe\xff\0$\0&\0\n\0c"),
        (b"\xe9 a\nb", b"\xe9 $&\nc"),
    ];
    for (before, after) in cases {
        host.scratch.write("f", before);
        chmod(host.scratch.workspace.join("f"), 0o750);
        chat.value("await tools.Edit({ file_path: 'f', old_string: 'a\\nb', new_string: '$&\\nc' })");
        let expected = (0o100_750, after.escape_ascii().to_string());
        assert_eq!(tree(&host.scratch.workspace), [("f".into(), expected)].into());
    }
    host.scratch.write("f", "x x");
    fails(&chat, "Edit", json!({"file_path": "f", "old_string": "x", "new_string": "y"}), "failed", "2 times");
    fails(&chat, "Edit", json!({"file_path": "f", "old_string": "z", "new_string": "y"}), "failed", "not found");
}

#[test]
fn calls_that_are_not_awaited_take_effect_in_order() {
    let (_host, chat) = start();
    let script = "tools.Write({ file_path: 'new/n', content: '0' });
        for (let n = 0; n < 60; n++) tools.Edit({ file_path: 'new/n', old_string: `${n}`, new_string: `${n + 1}` });
        tools.Move({ from: 'new/n', to: 'm' });
        return tools.Read({ file_path: 'm' })";
    assert_eq!(chat.value(script), "60");
}

#[test]
fn a_change_that_cannot_be_made_changes_nothing() {
    let (host, chat) = start();
    for path in ["a", "b", "d/c", "keys/.env"] {
        host.scratch.write(path, path);
    }
    let before = tree(&host.scratch.workspace);
    fails(&chat, "Move", json!({"from": "a", "to": "b"}), "failed", "already exists");
    fails(&chat, "Move", json!({"from": "d", "to": "d/e"}), "failed", "into itself");
    fails(&chat, "Move", json!({"from": "keys", "to": "open"}), "refused", "credentials");
    fails(&chat, "Delete", json!({"file_path": "d"}), "failed", "not empty");
    fails(&chat, "Write", json!({"file_path": "a/x", "content": ""}), "failed", "not a folder");
    fails(&chat, "Write", json!({"file_path": "x", "content": "?", "encoding": "base64"}), "invalid_input", "base64");
    fails(
        &chat,
        "Write",
        json!({"file_path": format!("new/{}", "n".repeat(300)), "content": ""}),
        "failed",
        "too long",
    );
    assert_eq!(tree(&host.scratch.workspace), before);
    assert_eq!(chat.events("files.changed"), [] as [Value; 0]);
}

#[test]
fn no_path_leads_out_or_into_a_protected_place() {
    let (host, chat) = start();
    let (workspace, home) = (&host.scratch.workspace, &host.scratch.home);
    fs::write(home.join("mine"), "private").unwrap();
    for path in [".env", ".git/config"] {
        host.scratch.write(path, "private");
    }
    for (name, target) in
        [("out", home.clone()), ("dangling", home.join("new")), ("alias", ".env".into()), ("git", ".git".into())]
    {
        symlink(target, workspace.join(name)).unwrap();
    }
    let before = (tree(workspace), tree(home));
    for path in ["../home/mine", home.join("mine").to_str().unwrap(), "~/mine", "out/mine", "dangling", "alias", ".env"]
    {
        fails(&chat, "Read", json!({"file_path": path}), "refused", "");
        fails(&chat, "Write", json!({"file_path": path, "content": "x"}), "refused", "");
    }
    fails(&chat, "Write", json!({"file_path": "git/hooks/x", "content": "x"}), "refused", "Git");
    assert_eq!((tree(workspace), tree(home)), before);
}

#[test]
fn a_folder_that_becomes_a_link_during_the_question_is_not_followed() {
    let host = Backend::start();
    let (chat, workspace) = (host.open_files("c", "default"), &host.scratch.workspace);
    fs::create_dir(workspace.join(".git")).unwrap();
    for (index, target) in [host.scratch.home.clone(), workspace.join(".git")].iter().enumerate() {
        let run = chat.start(&format!("await tools.Write({{ file_path: 'd{index}/x', content: 'x' }})"));
        let question = chat.question(index);
        symlink(target, workspace.join(format!("d{index}"))).unwrap();
        chat.answer(&question, "allow");
        assert_eq!(run.wait()["ok"], false);
        assert!(tree(target).is_empty());
    }
}
