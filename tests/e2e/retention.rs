//! What the journal lets go of.

use std::sync::Arc;

use serde_json::json;

use crate::backend::Backend;
use crate::journal::database;
use crate::office::{STRANGER, fate, office};
use crate::scratch::{Scratch, eventually};

const DAY_MS: i64 = 24 * 60 * 60 * 1000;

/// Makes a conversation and its changes older, while no host is running.
fn age(scratch: &Scratch, id: &str, days: i64) {
    let db = database(scratch);
    db.execute("UPDATE conversations SET touched = touched - ? WHERE id = ?", (days * DAY_MS, id)).unwrap();
    db.execute("UPDATE change_sets SET at = at - ? WHERE conversation = ?", (days * DAY_MS, id)).unwrap();
}

fn is_kept(host: &Backend, id: &str) -> bool {
    let reply = host.chat(id).send("conversation.events", json!({})).reply();
    reply.inspect_err(|error| assert_eq!(error["code"], -32001)).is_ok()
}

#[test]
fn old_conversations_expire_whole_but_not_a_change_under_a_week_old() {
    let host = Backend::with_config("[journal]\ndays = 2");
    for id in ["fresh", "old"] {
        office(&host, id, json!({})).value("await tools.read_mail();");
    }
    let runs = ["edited", "edited-long-ago"].map(|id| {
        host.scratch.write(id, format!("Before {id}"));
        host.open_files(id, "auto").run(&format!("await tools.Write({{ file_path: '{id}', content: 'After' }});"))
    });
    host.close();
    for (id, days) in [("fresh", 1), ("old", 3), ("edited", 6), ("edited-long-ago", 8)] {
        age(&host.scratch, id, days);
    }

    let host = host.restart();
    assert_eq!(["fresh", "old", "edited", "edited-long-ago"].map(|id| is_kept(&host, id)), [true, false, true, false]);
    let images = "SELECT count(*) FROM images WHERE content = CAST('Before edited-long-ago' AS BLOB)";
    assert_eq!(database(&host.scratch).query_row(images, [], |row| row.get(0)), Ok(0));
    host.chat("edited").ok("run.undo", json!({"runId": runs[0]["run"]["runId"]}));
    assert_eq!(host.scratch.read("edited").unwrap(), "Before edited");

    let again = office(&host, "old", json!({"mode": "auto", "attended": false}));
    assert!(again.journal().is_empty());
    assert_eq!(fate(&again, "send", json!({"to": STRANGER})), "Declined", "its model has still read the mail");
    assert_eq!(
        fate(&office(&host, "edited-long-ago", json!({"mode": "auto"})), "send", json!({"to": STRANGER})),
        "ran"
    );
}

#[test]
fn a_conversation_in_recent_use_is_spared_however_large_the_journal() {
    let host = Backend::with_config("[journal]\nmax_mb = 1");
    office(&host, "c", json!({})).value("for (let n = 0; n < 400; n++) await tools.look({ text: 'x'.repeat(1900) });");
    assert!(is_kept(&host.restart(), "c"));
}

#[test]
fn past_its_size_the_journal_expires_the_oldest_first() {
    let host = Backend::with_config("[journal]\nmax_mb = 1");
    let fill = "for (let n = 0; n < 150; n++) await tools.look({ n, text: 'x'.repeat(1000) });";
    for id in ["older", "newer"] {
        office(&host, id, json!({})).value(fill);
    }
    host.close();
    age(&host.scratch, "older", 1);
    let host = host.restart();
    assert_eq!(["older", "newer"].map(|id| is_kept(&host, id)), [false, true]);
}

#[test]
fn one_users_data_never_makes_room_for_anothers() {
    let host = Backend::with_config("[journal]\nmax_mb = 1");
    office(&host, "small", json!({"userId": "ada"})).value("await store('seen', 7)");
    for id in ["large", "larger"] {
        office(&host, id, json!({"userId": "bob"}))
            .value("for (const key of 'abc') await store(key, 'x'.repeat(450000))");
    }
    host.close();
    age(&host.scratch, "small", 2);
    age(&host.scratch, "large", 1);
    let host = host.restart();
    assert_eq!(["small", "large", "larger"].map(|id| is_kept(&host, id)), [true, false, true]);
}

#[test]
fn a_clock_that_is_a_year_ahead_erases_nothing() {
    let host = Backend::start();
    office(&host, "c", json!({})).value("return 1");
    host.close();
    age(&host.scratch, "c", 400);
    assert!(is_kept(&host.restart(), "c"));
}

#[test]
fn opening_a_conversation_again_is_no_use_of_it() {
    let host = Backend::start();
    office(&host, "c", json!({"grants": []})).value("return 1");
    host.close();
    age(&host.scratch, "c", 3);
    let host = host.restart();
    let db = database(&host.scratch);
    let used_at = || db.query_row("SELECT touched FROM conversations", [], |row| row.get::<_, i64>(0)).unwrap();
    let before = used_at();
    let chat = office(&host, "c", json!({"grants": []}));
    assert_eq!(used_at(), before);
    chat.turn("Hello");
    assert!(used_at() > before);
}

#[test]
fn an_idle_conversation_leaves_memory_and_comes_back_whole() {
    let scratch = Arc::new(Scratch::new("[journal]\nidle_seconds = 1"));
    let host = Backend::on(scratch.clone(), &[]);
    let chat = office(&host, "c", json!({"mode": "auto", "attended": false}));
    chat.value("await tools.read_mail();");
    let db = database(&scratch);
    let released = "SELECT 1 FROM conversations WHERE owner IS NULL";
    eventually("the host to let it go", || db.query_row(released, [], |_| Ok(())).ok());

    assert_eq!(["look", "send"].map(|tool| fate(&chat, tool, json!({"to": STRANGER}))), ["ran", "Declined"]);
    assert_eq!(chat.events(""), chat.journal());
}

#[test]
fn a_change_that_its_backend_can_undo_is_kept_for_a_week_too() {
    let host = Backend::with_config("[journal]\ndays = 2");
    for (id, undo) in [("undoable", true), ("plain", false)] {
        let label = crate::backend::Tool::echo(json!({"name": "label", "effect": "write", "undo": undo}));
        host.open(id, json!({"mode": "auto"}), [label]).value("await tools.label()");
    }
    host.close();
    ["undoable", "plain"].iter().for_each(|id| age(&host.scratch, id, 6));
    let host = host.restart();
    assert_eq!(["undoable", "plain"].map(|id| is_kept(&host, id)), [true, false]);
}
