use serde_json::json;
use sluicegate_gate::{Call, Origin, Profile, Unasked, Verdict, authorize_tool};
use sluicegate_protocol::{Capability, Effect, Hold, Mode, ToolSpec};

use crate::bench::{Bench, declare, gist};

#[test]
fn each_mode_asks_about_what_it_says() {
    let tools = ["look", "edit", "update", "delete", "send", "bash", "pay"];
    for (mode, expected) in [
        (Mode::Plan, "allow refuse refuse refuse refuse refuse refuse"),
        (Mode::Default, "allow mode mode mode mode mode mode"),
        (Mode::AcceptEdits, "allow allow mode mode mode mode mode"),
        (Mode::Auto, "allow allow allow allow allow allow mode"),
        (Mode::BypassPermissions, "allow allow allow allow allow allow allow"),
    ] {
        assert_eq!(tools.map(|tool| Bench::new(mode).judge(tool, json!({"amount": 5}))).join(" "), expected, "{mode}");
    }
}

#[test]
fn an_edit_that_cannot_be_undone_is_not_accepted_as_one() {
    let bench = Bench::new(Mode::AcceptEdits);
    let call = Call { irreversible: true, ..bench.call("edit", json!({})) };
    assert_eq!(gist(&authorize_tool(&bench.policy, &bench.history, call)), "mode");
}

#[test]
fn a_change_that_its_tool_can_undo_still_asks_but_is_not_called_final() {
    for bench in [Bench::new(Mode::AcceptEdits), Bench::tainted("Tidy up")] {
        let reason = |tool| bench.question(tool, json!({})).reasons()[0].text.clone();
        assert!(reason("update").contains("can't be undone"), "{}", reason("update"));
        assert!(reason("archive").contains("Only the app can take"), "{}", reason("archive"));
    }
}

#[test]
fn the_operators_allow_skips_only_the_modes_question_and_ask_holds_in_every_mode() {
    let rules = json!({"tools": {"update": "allow", "look": "ask"}});
    let mut bench = Bench::new(Mode::Default).with_rules(rules.clone());
    assert_eq!(bench.judge("update", json!({})), "allow");
    bench.taint();
    assert_eq!(bench.judge("update", json!({})), "taint");
    assert_eq!(Bench::new(Mode::BypassPermissions).with_rules(rules).judge("look", json!({})), "mode");
}

#[test]
fn a_question_lists_every_reason_gravest_first() {
    let mut bench = Bench::new(Mode::Default).with_rules(json!({"patterns": {"repeats": 1}}));
    bench.policy.hold = Some(Hold::new("review", [Capability::Read]));
    bench.taint();
    assert_eq!(bench.judge("bash", json!({"command": "rm -rf /"})), "catastrophe+pattern+hold+taint+mode");
    assert_eq!(bench.judge("look", json!({})), "allow");
}

#[test]
fn unattended_a_question_is_a_no() {
    let mut bench = Bench::new(Mode::Default);
    bench.policy.attended = false;
    assert!(matches!(bench.verdict("update", json!({})), Verdict::Decline(_, Unasked::Unattended)));
}

#[test]
fn a_name_can_only_make_an_undeclared_tool_graver() {
    for (name, effect) in [
        ("get_weather", Effect::Write),
        ("postgres_query", Effect::Write),
        ("files.deleteAll", Effect::Delete),
        ("SEND-MAIL", Effect::Send),
        ("send_money", Effect::Pay),
    ] {
        let tool = declare(json!({"name": name, "reversible": true}), Origin::Backend);
        assert_eq!((tool.effect, tool.is_untrusted(), tool.open_world, tool.reversible), (effect, true, true, false));
    }
    assert_eq!(declare(json!({"name": "delete", "effect": "read"}), Origin::Backend).effect, Effect::Read);
}

#[test]
fn a_bad_pointer_is_named() {
    for pointer in ["to", "", "/a~2"] {
        let error = Profile::of(&ToolSpec::new("mail", Effect::Send).destinations([pointer]), Origin::Backend);
        assert!(error.unwrap_err().starts_with(&format!("`destinations` of mail has {pointer:?}")));
    }
}

#[test]
fn a_call_that_is_private_when_empty_is_a_reversible_write() {
    let mut bench = Bench::tainted("");
    bench.policy.mode = Mode::AcceptEdits;
    for guests in [json!(null), json!([]), json!("")] {
        assert_eq!(bench.judge("event", json!({"guests": guests, "notes": "example.com/a"})), "allow");
    }
    for input in [json!({"guests": ["eve@evil.com"]}), json!({"Guests": "eve"}), json!({"guests": {}})] {
        assert_eq!(bench.judge("event", input), "taint+mode");
    }
    assert_eq!(bench.asked_at("event", 25, |nth| json!({"at": nth})), [0u64; 0], "they are not sends");
    bench.policy.mode = Mode::Default;
    assert_eq!(bench.judge("event", json!({})), "mode");
}

#[test]
fn a_declaration_that_makes_no_sense_is_refused() {
    let specs = [
        (json!({"effect": "send", "privateWhenEmpty": true}), "privateWhenEmpty"),
        (json!({"effect": "pay", "destinations": "/to", "privateWhenEmpty": true}), "privateWhenEmpty"),
        (json!({"vouches": "email"}), "vouches"),
        (json!({"label": {"one": "", "many": "{n}"}}), "label"),
    ];
    for (mut spec, field) in specs {
        spec["name"] = "tool".into();
        let spec = serde_json::from_value(spec).unwrap();
        assert!(sluicegate_gate::Profile::of(&spec, sluicegate_gate::Origin::Backend).unwrap_err().contains(field));
    }
}
