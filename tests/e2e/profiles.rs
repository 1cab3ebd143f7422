//! Named bundles of settings.

use serde_json::json;

use crate::backend::{Backend, Tool};
use crate::office::{fate, kinds, office};

#[test]
fn standard_is_auto_with_plans_durability_and_risk() {
    let host = Backend::start();
    // The tool only echoes its input.
    let chat = host.open("c", json!({"profile": "standard"}), [Tool::echo(json!({"name": "sh", "effect": "exec"}))]);
    assert_eq!(chat.ok("conversation.open", json!({}))["durable"], true);
    assert_eq!(fate(&chat, "sh", json!({"command": "git push"})), "ran");
    let run = chat.start("for (const to of ['a', 'b']) await tools.sh({ command: `git push -f ${to}` })");
    let question = chat.question(0);
    assert_eq!((kinds(&question), &question["plan"]["rows"]), (vec!["risk"], &json!(2)));
    chat.answer(&question, "allow-plan");
    assert_eq!((&run.wait()["ok"], chat.questions().len()), (&json!(true), 1));
}

#[test]
fn assistant_has_no_scripts_and_cannot_be_widened() {
    let host = Backend::start();
    office(&host, "c", json!({"profile": "assistant"}));
    host.close();
    let host = host.restart();
    let chat = office(&host, "c", json!({"mode": "auto", "capabilities": ["read", "write"]}));
    assert_eq!(chat.ok("conversation.open", json!({}))["tools"][0]["name"], "look");
    assert!(chat.err("run_script", json!({"title": "t", "script": "1"})).to_string().contains("has no run_script"));
    assert_eq!(["look", "save"].map(|tool| fate(&chat, tool, json!({}))), ["ran", "refused"]);
}

#[test]
fn a_setting_beside_a_profile_wins_and_a_new_profile_replaces_it() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({"profile": "unattended", "mode": "default"}));
    assert_eq!(["save", "pay"].map(|tool| fate(&chat, tool, json!({}))), ["Declined", "refused"]);
    chat.ok("conversation.open", json!({"profile": "standard"}));
    assert_eq!(fate(&chat, "save", json!({})), "ran");
    assert!(chat.err("conversation.open", json!({"profile": "standrd"})).to_string().contains("standard"));
}

#[test]
fn the_operator_adds_and_changes_profiles() {
    let host =
        Backend::with_config("[profiles.unattended]\nmode = 'acceptEdits'\n[profiles.reader]\ncapabilities = ['read']");
    let fates = |profile| {
        let chat = office(&host, profile, json!({"profile": profile}));
        ["look", "label", "save"].map(|tool| fate(&chat, tool, json!({})))
    };
    assert_eq!(fates("unattended"), ["ran", "ran", "Declined"]);
    assert_eq!(fates("reader"), ["ran", "refused", "refused"]);
}
