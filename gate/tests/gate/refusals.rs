use serde_json::json;
use sluicegate_gate::{Rules, Verdict};
use sluicegate_protocol::{Capability, Decision, Mode};

use crate::bench::{Bench, answer};

#[test]
fn each_tool_needs_its_capability_from_both_the_conversation_and_the_run() {
    use Capability::*;
    let needs = [
        ("look", Read),
        ("fetch", Web),
        ("search", Web),
        ("delete", Write),
        ("bash", Exec),
        ("send", Message),
        ("pay", Pay),
        ("upstream", Mcp),
        ("upstream", Write),
    ];
    for (tool, capability) in needs {
        let whole = Bench::new(Mode::BypassPermissions);
        let (mut conversation, mut run) = (whole.clone(), whole.clone());
        conversation.policy.capabilities.retain(|it| *it != capability);
        run.run.as_mut().unwrap().capabilities = Some(conversation.policy.capabilities.clone());
        let verdicts = [whole, conversation, run].map(|bench| bench.judge(tool, json!({"amount": 1})));
        assert_eq!(verdicts, ["allow", "refuse", "refuse"], "{tool}");
    }
}

#[test]
fn protected_places() {
    let protected = json!({"protected": ["payroll", "docs/*.xlsx", "~/Diary/", "/srv/private"]});
    let bench = Bench::new(Mode::BypassPermissions).with_rules(protected);
    let table = [
        ("allow allow", "src/main.rs .env.example .gitignore environment.md docs/a/b.xlsx id_rsa.pub /tmp/a"),
        ("allow allow", ".env.test.example app/.env.local.sample"),
        ("refuse refuse", ".env.example.local .env.test .env.example.d/a"),
        ("allow refuse", ".git/config sub/.GIT/hooks/pre-commit conf"),
        ("refuse refuse", ".env app/.ENV.local /home/ada/.ssh/config .ssh/.env.example .aws/credentials tls/a.key"),
        ("refuse refuse", "conf/Gate.toml /var/lib/sluicegate/journal.db .ſsh/config"),
        ("refuse refuse", "hr/Payroll/may.csv docs/b.xlsx /home/ada/diary/1.md /srv/private"),
    ];
    for (expected, paths) in table {
        for path in paths.split(' ') {
            assert_eq!(["look", "edit"].map(|it| bench.judge(it, json!({"path": path}))).join(" "), expected, "{path}");
        }
    }
}

#[test]
fn a_built_in_tool_stays_in_the_workspace() {
    let judge = |path| Bench::new(Mode::Auto).judge("Read", json!({"path": path}));
    assert_eq!(["a.txt", "/home/ada/project-2/a.txt", "/etc/hosts"].map(judge), ["allow", "refuse", "refuse"]);
}

#[test]
fn untrusted_folders_are_matched_by_whole_names() {
    let bench = Bench::new(Mode::Auto).with_rules(json!({"untrusted_folders": ["./inbox"]}));
    let is_untrusted = |path| bench.policy.is_untrusted(&bench.policy.workspace.as_ref().unwrap().join(path));
    assert_eq!(["Inbox/a/b.eml", "inbox-old/a", "a/inbox/b"].map(is_untrusted), [true, false, false]);
}

#[test]
fn a_yes_is_refused_if_the_tool_was_turned_off_while_the_question_waited() {
    let bench = Bench::new(Mode::Default);
    let question = bench.question("update", json!({}));
    let mut bench = bench.with_rules(json!({"tools": {"update": "deny"}}));
    assert!(matches!(bench.resolve(&question, &answer(Decision::Allow)), Some(Verdict::Refuse(_))));
}

#[test]
fn bad_rules_name_their_key() {
    for (key, value) in [
        ("trusted_destinations", "*"),
        ("trusted_destinations", "a@x.com, b@x.com"),
        ("trusted_destinations", ""),
        ("untrusted_folders", "../inbox"),
        ("protected", "a["),
    ] {
        let rules: Rules = serde_json::from_value(json!({key: [value]})).unwrap();
        assert!(rules.check().unwrap_err().starts_with(&format!("gate.{key}: {value:?}")));
    }
    assert!(serde_json::from_value::<Rules>(json!({"patterns": {"sends": 0}})).is_err());
}
