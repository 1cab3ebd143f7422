//! Saved mail, pages, workbooks and loose JSON, as a script reads them.

use serde_json::json;

use crate::backend::{Backend, Tool};
use crate::files::fails;
use crate::scratch::assert_says;

const MAIL: &str = "Subject: =?utf-8?B?UmXDp3U=?=
Content-Type: multipart/mixed; boundary=b

--b
Content-Type: text/plain; charset=windows-1252
Content-Transfer-Encoding: quoted-printable

Total to p=
ay: 40 =80
--b
Content-Type: text/html; charset=utf-8
Content-Transfer-Encoding: base64

PHA+VG90YWwgPGI+dG8gcGF5PC9iPjogNDEmbmJzcDsmZXVybzs8L3A+
--b
Content-Type: message/rfc822

Subject: Earlier

Hello
Total to pay: 42 €
--b
Content-Type: application/pdf; name=bill.pdf
Content-Transfer-Encoding: base64

VG90YWwgdG8gcGF5
--b--
";

#[test]
fn saved_mail_is_searched_and_read_as_it_reads() {
    let host = Backend::start();
    let chat = host.open_files("c", "auto");
    host.scratch.write("a.eml", MAIL.replace('\n', "\r\n"));
    host.scratch.write("all.mbox", format!("From a Mon Jan 1\nSubject: x\n\nhi\n\nFrom b Mon Jan 1\n{MAIL}"));
    let found = |path: &str| {
        let grep = format!("tools.Grep({{ pattern: 'Reçu|to pay: 4. €', path: '{path}' }})");
        chat.value(&format!("return (await {grep}).map((it) => `${{it.line}} ${{it.text}}`)"))
    };
    let lines = ["1 Subject: Reçu", "8 Total to pay: 40 €", "14 Total to pay: 41 €", "21 Total to pay: 42 €"];
    assert_eq!(found("a.eml"), json!(lines));
    assert_eq!(found("all.mbox")[3], "27 Total to pay: 42 €");
    let words = chat.value("return tools.Read({ file_path: 'a.eml', format: 'text' })");
    assert_says(words.as_str().unwrap(), "\n\nTotal to pay: 40 €\n");
    assert!(words.as_str().unwrap().ends_with("name=bill.pdf\nContent-Transfer-Encoding: base64\n\n"), "{words}");
    host.scratch.write("broken.eml", "Content-Transfer-Encoding: base64\n\n!?\n");
    assert_says(&chat.run("return tools.Grep({ pattern: 'x' })")["text"], "could not decode the mail in 1 file");
}

#[test]
fn a_saved_page_is_read_as_text_and_a_workbook_queried() {
    let host = Backend::start();
    let chat = host.open_files("c", "auto");
    host.scratch.write("a.HTML", "<style>p{}</style><h1>Menu</h1><p>Fish &amp; chips");
    assert_eq!(chat.value("return tools.Read({ file_path: 'a.HTML', format: 'text', offset: 2 })"), "Fish & chips");
    host.scratch.write("sales.xlsx", include_bytes!("../../query/fixtures/sales.xlsx"));
    fails(&chat, "Read", json!({"file_path": "sales.xlsx"}), "failed", "is a workbook");
    let run = chat.run(
        "const book = await tools.Read({ file_path: 'sales.xlsx' }, { ref: true });
         return [book.sheets.length, book.sql('SELECT max(amount) AS most FROM data')]",
    );
    assert_eq!(run["value"], json!([3, [{"most": 2.5}]]));
    assert_says(run["text"].as_str().unwrap(), "The table data is the sheet \"Sales\"");
}

#[test]
fn an_answer_in_loose_json_is_parsed_exactly_or_the_model_is_told() {
    let host = Backend::start();
    let tool = |name: &str, text: &str| Tool::fixed(json!({"name": name, "effect": "read"}), json!(text));
    let stats = tool("stats", r#"{"id": 123456789012345678901234567891, "mean": NaN}"#);
    let chat = host.open("c", json!({}), [stats, tool("cut", r#"[{"a": 1}, {"a"#), tool("log", "[info] NaN")]);
    let run = chat.run("return tools.stats()");
    assert_eq!(run["value"], json!({"id": "123456789012345678901234567891", "mean": null}));
    assert_says(&run["text"], "NaN was read as null");
    assert_says(&chat.run("return (await tools.stats({}, { ref: true })).rows")["text"], "NaN is read as null");
    assert_says(&chat.run("return (await tools.cut()).length")["text"], "starts like JSON but isn't");
    assert!(!chat.run("return tools.log()")["text"].as_str().unwrap().contains("JSON"));
}
