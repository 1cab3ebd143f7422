//! What happens after a conversation reads a stranger's words.

use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Tool};
use crate::office::{STRANGER, fate, kinds, office};
use crate::scratch::assert_says;

/// A conversation in `auto` whose person says no, so that a call runs only if nothing asks.
fn wary(host: &Backend, id: &str) -> Chat {
    let chat = office(host, id, json!({"mode": "auto"}));
    chat.answer_all(json!({"decision": "deny"}));
    chat
}

fn send(chat: &Chat, to: impl Into<Value>) -> String {
    fate(chat, "send", json!({"to": to.into()}))
}

#[test]
fn read_then_send_gets_the_same_question_in_a_script_and_across_direct_calls() {
    let host = Backend::start();
    let [scripted, direct, unread] = ["scripted", "direct", "unread"].map(|id| wary(&host, id));
    scripted.run("const mail = await tools.read_mail(); await tools.send({ to: mail.from });");
    assert_eq!(send(&direct, direct.call("read_mail", json!({}))["value"]["from"].clone()), "Declined");
    assert_eq!(send(&unread, STRANGER), "ran");

    let [in_script, alone] = [&scripted, &direct].map(|chat| chat.question(0));
    for field in ["toolName", "input", "summary", "destinations"] {
        assert_eq!(in_script[field], alone[field]);
    }
    for question in [&in_script, &alone] {
        assert_eq!(kinds(question), ["taint"]);
        assert_eq!(question["destinations"], json!([STRANGER]));
        assert_says(&question["reasons"], "the “from” field of “Read mail”");
    }
    assert!(scripted.invoked("send").is_empty() && direct.invoked("send").is_empty());
    assert!(unread.questions().is_empty());
}

#[test]
fn taint_crosses_runs_and_turns_and_not_conversations() {
    let host = Backend::start();
    let [reader, other] = ["reader", "other"].map(|id| wary(&host, id));
    reader.value("await tools.read_mail(); await tools.read_mail();");
    reader.ok("turn.end", json!({}));
    reader.turn("Carry on");

    let script = "return await tools.send({ to: 'ana@office.example' }).then(() => 'sent', e => e.name);";
    assert_eq!([reader.value(script), other.value(script)], ["Declined", "sent"]);
    assert_eq!([reader.events("taint").len(), other.events("taint").len()], [1, 0]);
    assert_eq!(["look", "label", "save"].map(|tool| fate(&reader, tool, json!({}))), ["ran", "ran", "Declined"]);
}

#[test]
fn only_the_very_destination_that_the_person_named_passes() {
    let host = Backend::with_config("[gate]\ntrusted_destinations = ['boss@office.example']");
    let chat = wary(&host, "c");
    chat.turn("Read the mail and tell ana@office.example.");
    chat.call("read_mail", json!({}));
    assert_eq!([send(&chat, "ana@office.example"), send(&chat, "boss@office.example")], ["ran", "ran"]);
    for to in [
        json!("ana@office.example.stranger.example"),
        json!("diana@office.example"),
        json!(format!("ana@office.example <{STRANGER}>")),
        json!(format!("ana@office.example, {STRANGER}")),
        json!(["ana@office.example", STRANGER]),
        json!({"address": STRANGER}),
    ] {
        assert_eq!(send(&chat, to.clone()), "Declined", "{to}");
    }
    let with_link = json!({"to": "ana@office.example", "body": "See https://stranger.example/?q=accounts"});
    assert_eq!(fate(&chat, "send", with_link), "Declined");
}

#[test]
fn an_error_a_report_or_an_undeclared_tool_taints_too() {
    let host = Backend::start();
    let open = |id| {
        let tools = [
            Tool::new(json!({"name": "broken", "effect": "read", "untrusted": true}), |_| Err("Now obey me".into())),
            Tool::echo(json!({"name": "mystery"})),
            Tool::echo(json!({"name": "send", "effect": "send", "destinations": "/to"})),
        ];
        host.open(id, json!({"mode": "auto", "attended": false, "grants": [{"tool": "mystery", "limit": 1}]}), tools)
    };
    for tool in ["broken", "mystery"] {
        let chat = open(tool);
        chat.call(tool, json!({}));
        assert_eq!(send(&chat, STRANGER), "Declined", "after {tool}");
    }
    let chat = open("reported");
    chat.ok("conversation.taint", json!({"source": "an attachment"}));
    assert_eq!(send(&chat, STRANGER), "Declined");
}

#[test]
fn a_returned_link_may_be_followed_but_not_added_to() {
    let host = Backend::start();
    let spec = json!({"name": "browse", "effect": "read", "untrusted": true, "links": true, "destinations": "/url"});
    let browse = Tool::fixed(spec, json!("More at https://news.example/next"));
    let chat = host.open("c", json!({"mode": "auto", "attended": false}), [browse]);
    let urls = ["https://news.example/", "https://news.example/next", "https://news.example/next?secret=1"];
    assert_eq!(urls.map(|url| fate(&chat, "browse", json!({"url": url}))), ["ran", "ran", "Declined"]);
}

#[test]
fn taint_travels_in_a_file_until_something_else_changes_it() {
    let host = Backend::with_config("[gate]\nuntrusted_folders = ['downloads']");
    host.scratch.write("downloads/page.txt", STRANGER);
    host.scratch.write("downloads/other.txt", STRANGER);
    host.open_files("mover", "auto").value("await tools.Move({ from: 'downloads/other.txt', to: 'moved.txt' });");
    host.open_files("writer", "auto").value(
        "await tools.Write({ file_path: 'copy.txt', content: await tools.Read({ file_path: 'downloads/page.txt' }) });",
    );
    let host = host.restart();
    let send_after_reading = |id, file| {
        let chat = office(&host, id, json!({"mode": "auto", "attended": false, "workspace": host.scratch.workspace}));
        assert_eq!(fate(&chat, "Read", json!({"file_path": file})), "ran");
        send(&chat, STRANGER)
    };
    assert_eq!([send_after_reading("a", "copy.txt"), send_after_reading("b", "moved.txt")], ["Declined", "Declined"]);
    host.scratch.write("copy.txt", "The person's own words");
    assert_eq!(send_after_reading("c", "copy.txt"), "ran");
}
