//! A file that is read and saved again stays as it was: its encoding, its name and its secrets.

use std::fs;

use serde_json::json;

use crate::backend::{Backend, Chat};
use crate::files::fails;
use crate::scratch::assert_says;

fn start(config: &str) -> (Backend, Chat) {
    let host = Backend::with_config(config);
    let chat = host.open_files("c", "auto");
    (host, chat)
}

fn saved(host: &Backend, path: &str) -> Vec<u8> {
    fs::read(host.scratch.workspace.join(path)).unwrap()
}

#[test]
fn write_and_edit_keep_the_mark_and_the_encoding() {
    let (host, chat) = start("");
    let cases: [(&str, &[u8], &[u8]); 7] = [
        ("undefined", b"\xc3\xa9\r\n", b"\xc3\xbc\r\n"),
        ("undefined", b"\xef\xbb\xbf\xc3\xa9\r\n", b"\xef\xbb\xbf\xc3\xbc\r\n"),
        ("'utf8'", b"\xef\xbb\xbf\xc3\xa9", b"\xef\xbb\xbf\xc3\xbc"),
        ("undefined", b"\xff\xfe\xe9\0", b"\xff\xfe\xfc\0"),
        ("undefined", b"\xfe\xff\0\xe9", b"\xfe\xff\0\xfc"),
        ("'utf-16le'", b"\xe9\0", b"\xfc\0"),
        ("'windows-1252'", b"\x80 \xe9", b"\x80 \xfc"),
    ];
    for (encoding, before, after) in cases {
        host.scratch.write("f", before);
        let file = format!("const file = {{ file_path: 'f', encoding: {encoding} }};");
        chat.value(&format!(
            "{file} await tools.Write({{ ...file, content: (await tools.Read(file)).replace('é', 'ü') }})"
        ));
        assert_eq!(saved(&host, "f"), after);
        chat.value(&format!("{file} await tools.Edit({{ ...file, old_string: 'ü', new_string: 'é' }})"));
        assert_eq!(saved(&host, "f"), before);
    }
    fails(&chat, "Write", json!({"file_path": "f", "content": "ü"}), "failed", "not UTF-8");
    fails(&chat, "Edit", json!({"file_path": "f", "old_string": " ", "new_string": "ü"}), "failed", "not UTF-8");
    fails(&chat, "Write", json!({"file_path": "f", "content": "aЖ", "encoding": "latin1"}), "failed", "has no 'Ж'");
    assert_eq!(saved(&host, "f"), b"\x80 \xe9");
    for _ in 0..2 {
        chat.value("await tools.Write({ file_path: 'f', content: '\\ufeffü', encoding: 'utf-8' })");
        assert_eq!(saved(&host, "f"), "\u{feff}ü".as_bytes());
    }
}

#[test]
fn a_name_as_typed_finds_the_file_as_a_mac_spells_it() {
    let (host, chat) = start("gate.protected = ['Privé/**']");
    let real = "Cafe\u{301}/Scan 9.41\u{202f}AM.txt";
    for path in [real, "Prive\u{301}/a", "Al’s.txt"] {
        host.scratch.write(path, "old");
    }
    let answers = chat.value(
        "const file_path = 'Café/Scan 9.41 AM.txt';
         return [tools.Read({ file_path }), tools.Write({ file_path, content: 'new' }), tools.Glob({ pattern: 'Café/* AM.*' })]",
    );
    assert_eq!(answers, json!(["old", {"path": real, "bytes": 3, "created": false}, [real]]));
    fails(&chat, "Read", json!({"file_path": "Al's.txt"}), "failed", "\"Al’s.txt\" does");
    for path in ["Privé/a", "Prive\u{301}/a"] {
        fails(&chat, "Read", json!({"file_path": path}), "refused", "protected");
    }
    // Such a move is an error on a Mac, whose disk takes both spellings for one name.
    if cfg!(target_os = "linux") {
        chat.value("await tools.Move({ from: 'Cafe\\u0301', to: 'Café' })");
        assert_eq!(saved(&host, "Café/Scan 9.41\u{202f}AM.txt"), b"new");
    }
}

#[test]
fn brackets_in_a_glob_are_part_of_a_name_that_has_them() {
    let (host, chat) = start("");
    for path in ["app/[id]/a1.txt", "app/i/a2.txt", "{draft} notes/b [1].txt", "odd[/c.txt"] {
        host.scratch.write(path, "");
    }
    for (pattern, found) in [
        ("app/[id]/*.txt", "app/[id]/a1.txt"),
        ("**/[id]/*", "app/[id]/a1.txt"),
        ("app/[id]/a[0-9].{txt,md}", "app/[id]/a1.txt"),
        ("app/[h-j]/*", "app/i/a2.txt"),
        ("{draft} notes/*[1].txt", "{draft} notes/b [1].txt"),
        ("odd[/c.txt", "odd[/c.txt"),
    ] {
        assert_eq!(chat.call("Glob", json!({"pattern": pattern}))["value"], json!([found]), "{pattern}");
    }
}

#[test]
fn searches_leave_out_what_gitignore_names_and_say_so() {
    let (host, chat) = start("");
    host.scratch.write(".gitignore", "\u{feff}node_modules/\r\n*.min.js\r\n/top.js\r\n");
    host.scratch.write("src/.gitignore", "!kept.min.js\n");
    for path in ["top.js", "src/top.js", "src/a.min.js", "src/kept.min.js", "node_modules/b/b.min.js"] {
        host.scratch.write(path, "getUser()");
    }
    for search in ["tools.Glob({ pattern: '**/*.js', ignored })", "tools.Grep({ pattern: 'getUser', ignored })"] {
        let paths = |ignored| {
            chat.run(&format!("const ignored = {ignored}; return (await {search}).map((it) => it.path ?? it)"))
        };
        let usual = paths(false);
        assert_eq!(usual["value"], json!(["src/kept.min.js", "src/top.js"]));
        assert_says(usual["text"].as_str().unwrap(), r#"3 items: "node_modules", "src/a.min.js", "top.js""#);
        assert_eq!(paths(true)["value"].as_array().unwrap().len(), 5);
    }
    let named = chat.value(
        "return [tools.Glob({ pattern: 'node_modules/**' }), tools.Glob({ pattern: '*.js' }),
                 (await tools.Grep({ pattern: 'getUser', path: 'node_modules' })).length]",
    );
    assert_eq!(named, json!([["node_modules/b/b.min.js"], ["top.js"], 1]));
}

#[test]
fn a_redaction_is_never_saved_in_place_of_a_secret() {
    let (host, chat) = start("redact.values = ['hunter2-hunter2']");
    host.scratch.write("app.ini", "key = hunter2-hunter2\nport = 1\n");
    let shown = chat.value("return tools.Read({ file_path: 'app.ini' })");
    fails(&chat, "Write", json!({"file_path": "app.ini", "content": shown}), "failed", "would replace a secret");
    let withheld = json!({"file_path": "page.md", "content": "We run [redacted by Sluicegate]."});
    fails(&chat, "Write", withheld, "refused", "stands for a secret");
    chat.value(
        "const file_path = 'app.ini';
         await tools.Write({ file_path, content: (await tools.Read({ file_path })).replace('1', '[redacted]') })",
    );
    assert_eq!(saved(&host, "app.ini"), b"key = hunter2-hunter2\nport = [redacted]\n");
}
