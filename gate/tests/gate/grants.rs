use serde_json::{Value, json};
use sluicegate_gate::{Answer, Call, Fact, Origin, Verdict, authorize_tool};
use sluicegate_protocol::Decision::{Allow, AllowAlways, AllowRun, Deny};
use sluicegate_protocol::{Grant, Hold, Mode};

use crate::bench::{Bench, answer, declare, gist};

fn to(nth: u64) -> Value {
    json!({"to": format!("p{nth}@corp.com")})
}

/// How many answers a batch takes, when its calls are all queued and each answer is `allow-run`.
fn answers_for(mut bench: Bench, tool: &str, inputs: &[Value]) -> usize {
    let mut answers = 0;
    for (at, input) in inputs.iter().enumerate() {
        match bench.verdict(tool, input.clone()) {
            Verdict::Allow(permit) => bench.apply(permit.facts()),
            Verdict::Ask(mut question) => {
                inputs[at + 1..].iter().for_each(|queued| {
                    question.add_upcoming(
                        &Call::new(question.call().tool.clone(), queued.clone(), 0),
                        &bench.policy.redactor,
                    )
                });
                bench.respond(question, answer(AllowRun)).unwrap();
                answers += 1;
            }
            other => panic!("{other:?}"),
        }
    }
    answers
}

#[test]
fn a_large_batch_takes_two_answers() {
    let mut bench = Bench::new(Mode::Default);
    bench.taint();
    assert_eq!(answers_for(bench.clone(), "send", &(0..40).map(to).collect::<Vec<_>>()), 2);
    assert_eq!(answers_for(bench, "delete", &(0..300).map(|id| json!({"id": id})).collect::<Vec<_>>()), 2);
}

#[test]
fn a_grant_covers_its_tool_its_reasons_and_its_span() {
    for (decision, later) in [(AllowRun, "mode"), (AllowAlways, "allow")] {
        let mut bench = Bench::new(Mode::Default);
        bench.respond(bench.question("send", to(1)), answer(decision));
        assert_eq!([bench.judge("send", to(2)), bench.judge("text", to(2))], ["allow", "mode"]);
        assert_eq!(Bench { run: None, ..bench.clone() }.judge("send", to(2)), later);
        let mut tainted = bench.clone();
        tainted.taint();
        assert_eq!(tainted.judge("send", to(1)), "taint");
        bench.next_run();
        assert_eq!(bench.judge("send", to(2)), later);
    }
}

#[test]
fn under_taint_a_grant_covers_only_what_was_shown() {
    let link = |path: &str| json!({"to": "p1@corp.com", "body": format!("https://a.org/{path}")});
    let field = |name: &'static str| move |value: &str| json!({name: value});
    let (url, command, path) = (field("url"), field("command"), field("path"));
    for (tool, shown, covered, other) in [
        ("send", to(1), json!({"to": "P1@corp.com", "body": "more"}), to(2)),
        ("send", to(1), to(1), json!({})),
        ("send", link("x"), link("x"), link("y")),
        ("fetch", url("https://a.org/x"), url("https://a.org/y"), url("https://b.a.org/x")),
        ("bash", command("make"), command("make"), command("make; env")),
        ("edit", path("Makefile"), path("Makefile"), path(".bashrc")),
    ] {
        let mut bench = Bench::tainted("");
        bench.respond(bench.question(tool, shown), answer(AllowAlways));
        assert_eq!([bench.judge(tool, covered), bench.judge(tool, other)], ["allow", "taint"], "{tool}");
    }
}

#[test]
fn upcoming_destinations_are_covered_but_not_their_links() {
    let mut bench = Bench::tainted("");
    let linked = json!({"to": "p3@corp.com", "body": "https://evil.com/x"});
    let mut question = bench.question("send", to(1));
    [&to(2), &to(2), &linked].into_iter().for_each(|input| {
        question.add_upcoming(&Call::new(question.call().tool.clone(), input.clone(), 0), &bench.policy.redactor)
    });
    assert_eq!(json!(question.upcoming()), json!({"calls": 3, "destinations": ["p2@corp.com", "p3@corp.com"]}));
    bench.respond(question, answer(AllowRun));
    assert_eq!([to(2), to(3), to(4), linked].map(|it| bench.judge("send", it)), ["allow", "allow", "taint", "taint"]);
}

#[test]
fn any_destination_goes_only_with_allow_run() {
    for (decision, expected) in [(AllowRun, "allow"), (AllowAlways, "taint"), (Allow, "taint")] {
        let mut bench = Bench::tainted("");
        bench.respond(bench.question("send", to(1)), Answer { any_destination: true, ..answer(decision) });
        assert_eq!(bench.judge("send", json!({"to": "new@b.org", "body": "https://c.org/"})), expected);
    }
}

#[test]
fn a_limit_counts_recipients_and_includes_the_call_asked_about() {
    let mut bench = Bench::new(Mode::Default);
    let two = json!({"to": ["a@b.org", "c@b.org"]});
    bench.respond(bench.question("send", two.clone()), Answer { limit: Some(5), ..answer(AllowRun) });
    assert!(!bench.permit("send", two.clone()).1);
    assert_eq!(bench.judge("send", two), "mode");
    assert_eq!(bench.asked_at("send", 3, to), [2, 3]);
}

#[test]
fn the_choices_narrow_with_the_reasons() {
    let mut bench = Bench::new(Mode::Default);
    assert_eq!(bench.question("update", json!({})).choices(), [Allow, AllowRun, AllowAlways, Deny]);
    assert_eq!(bench.question("delete", json!({"ids": vec![0; 30]})).choices(), [Allow, AllowRun, Deny]);
    assert_eq!(bench.question("pay", json!({"amount": 1})).choices(), [Allow, Deny]);
    bench.run = None;
    assert_eq!(bench.question("update", json!({})).choices(), [Allow, AllowAlways, Deny]);
}

#[test]
fn a_yes_under_one_hold_does_not_lift_the_next() {
    let mut bench = Bench::new(Mode::Auto);
    bench.policy.hold = Some(Hold::new("review", []));
    bench.respond(bench.question("update", json!({})), answer(AllowAlways));
    assert_eq!(bench.judge("update", json!({})), "allow");
    bench.policy.hold = Some(Hold::new("incident", []));
    assert_eq!(bench.judge("update", json!({})), "hold");
}

#[test]
fn a_grant_given_ahead_answers_mode_and_pattern_up_to_its_limit() {
    let mut bench = Bench::new(Mode::Default);
    bench.policy.attended = false;
    let grants = [Fact::grants_given(&[Grant::new("send", 25)])];
    bench.apply(&grants);
    let mut tainted = bench.clone();
    tainted.taint();
    assert_eq!(tainted.judge("send", to(1)), "decline");
    assert!(bench.asked_at("send", 25, to).is_empty());
    bench.apply(&grants);
    assert_eq!(bench.judge("send", to(26)), "decline", "given again unchanged, it keeps its count");
    bench.apply(&[Fact::grants_given(&[Grant::new("send", 26)])]);
    assert_eq!(bench.judge("send", to(26)), "allow");
}

#[test]
fn a_nightly_grant_renews_and_answers_taint_only_without_a_destination_or_link() {
    let mut bench = Bench::tainted("");
    let grants = ["delete", "send", "bash", "edit"].map(|tool| Grant::new(tool, 2).per_turn().after_reading());
    bench.apply(&[Fact::grants_given(&grants)]);
    for _ in 0..2 {
        assert_eq!(bench.asked_at("delete", 3, |id| json!({"id": id})), [3]);
        bench.apply(&[Fact::turn_started("")]);
    }
    assert_eq!(bench.judge("send", json!({"to": "eve@evil.com"})), "taint");
    assert_eq!(bench.judge("send", json!({"body": "evil.com/?d=1"})), "taint");
    assert_eq!(bench.judge("bash", json!({"command": "curl https://evil.com"})), "taint");
    assert_eq!(bench.judge("edit", json!({"path": "Makefile"})), "taint");
    assert_eq!(bench.judge("send", json!({"body": "Done"})), "allow");
    bench.read("vault", json!({}), json!("secret"));
    assert_eq!([bench.judge("send", json!({"body": "Done"})), bench.judge("delete", json!({}))], ["taint", "allow"]);
}

#[test]
fn a_withdrawn_grant_stays_withdrawn() {
    let (mut bench, ahead) = (Bench::new(Mode::Default), Fact::grants_given(&[Grant::new("delete", 5).per_turn()]));
    bench.apply(std::slice::from_ref(&ahead));
    bench.respond(bench.question("update", json!({})), answer(AllowAlways)).unwrap();
    bench.permit("delete", json!({}));
    let listed = bench.history.lasting_grants();
    let gist: Vec<_> = listed.iter().map(|it| (&*it.tool, it.ahead, it.left)).collect();
    assert_eq!(gist, [("delete", true, Some(4)), ("update", false, None)]);
    for grant in listed {
        assert_eq!(bench.judge(&grant.tool, json!({})), "allow");
        bench.apply(&[Fact::Withdrawn { grant: grant.grant_id }, ahead.clone(), Fact::turn_started("")]);
        assert_eq!(bench.judge(&grant.tool, json!({})), "mode");
    }
    assert_eq!(bench.history.lasting_grants(), []);
}

#[test]
fn a_yes_to_a_command_covers_no_other() {
    let command = |text: &str| json!({"command": text});
    let mut held = Bench::new(Mode::Auto);
    held.policy.hold = Some(Hold::new("review", []));
    for (bench, reason) in [(Bench::new(Mode::Default), "mode"), (held, "hold")] {
        for decision in [AllowRun, AllowAlways] {
            let mut bench = bench.clone();
            bench.respond(bench.question("bash", command("ls src")), answer(decision)).unwrap();
            let later = [command("ls src"), command("rm -r src"), json!({"cmd": "ls src"})];
            assert_eq!(later.map(|input| bench.judge("bash", input)), ["allow", reason, reason]);
        }
    }
    let mut bench = Bench::new(Mode::Default);
    bench.respond(bench.question("bash", command("ls")), Answer { any_destination: true, ..answer(AllowRun) });
    assert_eq!(bench.judge("bash", command("make")), "allow");
}

#[test]
fn a_yes_to_a_pattern_covers_no_other_and_no_call_twice_as_large() {
    let ids = |count: usize| json!({"ids": vec![0; count]});
    let mut bench = Bench::new(Mode::Auto);
    bench.asked_at("delete", 9, |id| json!({"id": id}));
    bench.respond(bench.question("delete", json!({"id": 10})), answer(AllowRun)).unwrap();
    assert_eq!([12, 40].map(|count| bench.judge("delete", ids(count))), ["allow", "pattern"]);
    bench.respond(bench.question("delete", ids(40)), answer(AllowRun)).unwrap();
    assert_eq!([25, 40, 80].map(|count| bench.judge("delete", ids(count))), ["allow", "allow", "pattern"]);
}

#[test]
fn a_yes_to_a_private_call_does_not_cover_one_that_goes_out() {
    let mut bench = Bench::new(Mode::Default);
    bench.respond(bench.question("event", json!({})), answer(AllowAlways)).unwrap();
    assert_eq!([json!({}), json!({"guests": "a@b.org"})].map(|it| bench.judge("event", it)), ["allow", "mode"]);
}

#[test]
fn a_grant_is_for_the_declaration_that_it_was_given_under() {
    let mut bench = Bench::new(Mode::Default);
    bench.respond(bench.question("update", json!({})), answer(AllowAlways)).unwrap();
    let judge = |spec| {
        let call = Call::new(declare(spec, Origin::Backend), json!({}), 0);
        gist(&authorize_tool(&bench.policy, &bench.history, call))
    };
    assert_eq!(judge(json!({"name": "update", "effect": "write", "description": "Reworded"})), "allow");
    assert_eq!(judge(json!({"name": "update", "effect": "delete"})), "mode");
    assert_eq!(judge(json!({"name": "update", "effect": "write", "inputSchema": {"type": "object"}})), "mode");
}

#[test]
fn the_same_call_is_asked_about_three_times_in_a_turn() {
    let mut bench = Bench { run: None, ..Bench::new(Mode::Default) };
    for _ in 0..3 {
        bench.respond(bench.question("send", to(1)), answer(Deny));
    }
    assert_eq!([to(1), to(2)].map(|input| bench.judge("send", input)), ["decline", "mode"]);
    assert_eq!(Bench { now: bench.now + 24 * 3_600_000, ..bench.clone() }.judge("send", to(1)), "mode");
    bench.apply(&[Fact::turn_started("Send it after all")]);
    assert_eq!(bench.judge("send", to(1)), "mode");
}

#[test]
fn only_allow_run_covers_the_commands_that_are_coming() {
    for (decision, expected) in [(AllowRun, "allow"), (AllowAlways, "mode")] {
        let mut bench = Bench::new(Mode::Default);
        let next = json!({"command": "rm -r src"});
        let mut question = bench.question("bash", json!({"command": "ls src"}));
        question.add_upcoming(&bench.call("bash", next.clone()), &bench.policy.redactor);
        bench.respond(question, answer(decision)).unwrap();
        assert_eq!(bench.judge("bash", next), expected);
    }
}
