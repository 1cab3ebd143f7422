//! What must hold after any history, for any call.

use std::collections::BTreeSet;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use sluicegate_gate::{Answer, Fact, Inspected, Origin, Outcome, Verdict, authorize_tool, observe};
use sluicegate_protocol::{Capability, Decision, Grant, Hold, Mode, ReasonKind};

use crate::bench::{ALL, Bench, answer, gist};

const TOOLS: [&str; 13] = [
    "look", "inbox", "fetch", "search", "edit", "update", "send", "delete", "pay", "bash", "upstream", "contacts",
    "event",
];

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() }
}

fn call() -> impl Strategy<Value = (&'static str, Value)> {
    let many: Vec<_> = (0..4).map(|nth| format!("p{nth}@corp.com")).collect();
    let fields = (
        select(vec![
            json!("kim@corp.com"),
            json!("eve@evil.com"),
            json!(many[..3]),
            json!(many),
            json!(7),
            json!(null),
        ]),
        select(vec!["https://news.org/", "https://news.org/next", "https://evil.com/x"]),
        select(vec!["a.txt", "b.txt", "Makefile", ".env"]),
        select(vec!["ls", "make", "sudo make", "rm -rf ~"]),
        select(vec![5, 5_000]),
    );
    (select(&TOOLS[..]), fields).prop_map(|(tool, (to, url, path, command, amount))| match tool {
        "send" => (tool, json!({"to": to})),
        _ => (tool, json!({"to": to, "url": url, "path": path, "command": command, "amount": amount})),
    })
}

fn any_answer() -> impl Strategy<Value = Answer> {
    let decision = select(vec![Decision::Allow, Decision::AllowRun, Decision::AllowAlways, Decision::Deny]);
    (decision, prop::option::of(0..6u64), any::<bool>()).prop_map(|(decision, limit, any_destination)| Answer {
        limit,
        any_destination,
        ..answer(decision)
    })
}

fn inspection() -> impl Strategy<Value = Inspected> {
    let destinations = subsequence(vec!["kim@corp.com", "eve@evil.com", "https://news.org/"], 0..=2);
    let (amount, rarely) = (prop::option::of(select(vec![0, 5_000])), || prop::option::weighted(0.1, Just("why")));
    let said = (destinations, amount, rarely(), rarely()).prop_map(|(destinations, amount, ask, refuse)| {
        let said = json!({"destinations": destinations, "amount": amount, "ask": ask, "refuse": refuse});
        Inspected::Said(serde_json::from_value(said).unwrap())
    });
    prop_oneof![9 => said, 1 => Just(Inspected::Failed("down".into()))]
}

fn capabilities() -> impl Strategy<Value = Vec<Capability>> {
    subsequence(&ALL[..], 0..=7)
}

#[derive(Clone, Debug)]
struct Past {
    mode: Mode,
    attended: bool,
    steps: Vec<((&'static str, Value), Answer)>,
}

fn past() -> impl Strategy<Value = Past> {
    let mode = select(vec![Mode::Plan, Mode::Default, Mode::AcceptEdits, Mode::Auto, Mode::BypassPermissions]);
    (mode, prop::bool::weighted(0.8), prop::collection::vec((call(), any_answer()), 0..16))
        .prop_map(|(mode, attended, steps)| Past { mode, attended, steps })
}

impl Past {
    /// With thresholds low enough for a short history to reach.
    fn lived(&self) -> Bench {
        let patterns = json!({"recipients": 3, "refuse_recipients": 4, "sends": 2, "refuse_sends": 3, "deletes": 2});
        let mut bench = Bench::new(self.mode).with_rules(json!({"patterns": patterns}));
        bench.apply(&[Fact::turn_started("Read news.org and tell kim@corp.com")]);
        for ((tool, input), answer) in &self.steps {
            let permit = match bench.verdict(tool, input.clone()) {
                Verdict::Allow(permit) => Some(permit).inspect(|permit| bench.apply(permit.facts())),
                Verdict::Ask(question) => bench.respond(question, answer.clone()),
                _ => None,
            };
            let outcome = Outcome::Answered { value: &json!("https://news.org/next eve@evil.com"), base: None };
            let observed = permit.map(|permit| observe(&bench.history, &permit, outcome, None, 0));
            bench.apply(&observed.unwrap_or_default().facts);
        }
        bench.policy.attended = self.attended;
        bench
    }
}

/// How strict a verdict is, and its reasons.
fn strictness(verdict: Verdict) -> (u8, BTreeSet<ReasonKind>) {
    match verdict {
        Verdict::Allow(_) => (0, BTreeSet::new()),
        Verdict::Ask(question) => (1, question.reasons().iter().map(|it| it.kind).collect()),
        Verdict::Decline(question, _) => (2, question.reasons().iter().map(|it| it.kind).collect()),
        Verdict::Refuse(_) => (3, BTreeSet::new()),
        Verdict::LookAhead | Verdict::Correct(_) => unreachable!("these runs have no plans"),
    }
}

fn never_loosens(past: &Past, call: (&str, Value), tighten: impl FnOnce(&mut Bench)) {
    never_loosens_from(past.lived(), call, tighten);
}

fn never_loosens_from(mut bench: Bench, (tool, input): (&str, Value), tighten: impl FnOnce(&mut Bench)) {
    let before = strictness(bench.verdict(tool, input.clone()));
    tighten(&mut bench);
    let after = strictness(bench.verdict(tool, input));
    assert!(after.0 == 3 || after.0 >= before.0 && after.1.is_superset(&before.1), "{before:?} became {after:?}");
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_checkpoint_holds_the_whole_history(past in past()) {
        let history = past.lived().history;
        prop_assert_eq!(&history, &serde_json::from_str(&serde_json::to_string(&history).unwrap()).unwrap());
    }

    #[test]
    fn more_taint_never_loosens(past in past(), call in call()) {
        never_loosens(&past, call, Bench::taint);
    }

    #[test]
    fn reading_a_secret_never_loosens(past in past(), call in call(), granted: bool) {
        let mut bench = past.lived();
        bench.apply(&[Fact::grants_given(&[Grant::new(call.0, granted.into()).after_reading()])]);
        never_loosens_from(bench, call, |bench| drop(bench.read("vault", json!({}), json!("secret"))));
    }

    #[test]
    fn a_second_look_never_loosens(past in past(), (tool, input) in call(), inspected in inspection(), limit in 0..4u64) {
        let mut bench = past.lived();
        bench.apply(&[Fact::grants_given(&[Grant::new(tool, limit).after_reading()])]);
        let mut call = bench.call(tool, input);
        Arc::make_mut(&mut call.tool).origin = Origin::Upstream;
        call.input["ids"] = json!([1, 2, 3]);
        let before = strictness(authorize_tool(&bench.policy, &bench.history, call.clone()));
        call.inspected = Some(Box::new(inspected));
        let after = strictness(authorize_tool(&bench.policy, &bench.history, call));
        prop_assert!(after.0 == 3 || after.0 >= before.0 && after.1.is_superset(&before.1), "{before:?} became {after:?}");
    }

    #[test]
    fn risk_never_loosens(past in past(), call in call()) {
        never_loosens(&past, call, |bench| bench.policy.risk = true);
    }

    #[test]
    fn a_hold_never_loosens(past in past(), call in call(), held in capabilities()) {
        never_loosens(&past, call, |bench| bench.policy.hold = Some(Hold::new("hold", held)));
    }

    #[test]
    fn fewer_capabilities_never_loosen(past in past(), call in call(), kept in capabilities(), in_run: bool) {
        never_loosens(&past, call, |bench| match in_run {
            true => bench.run.as_mut().unwrap().capabilities = Some(kept),
            false => bench.policy.capabilities = kept,
        });
    }

    #[test]
    fn no_grant_covers_a_refusal_or_a_catastrophe(past in past(), (tool, input) in call(), kept in capabilities()) {
        let mut bench = past.lived();
        bench.policy.capabilities = kept;
        let before = strictness(bench.verdict(tool, input.clone()));
        // Wider than any answer could make it.
        let kinds = ["catastrophe", "pattern", "hold", "taint", "mode"];
        let widest = json!({"granted": {"tool": tool, "kinds": kinds, "shown": [], "anywhere": true}});
        bench.apply(&[serde_json::from_value(widest).unwrap(), Fact::grants_given(&[Grant::new(tool, u64::MAX)])]);
        let after = strictness(bench.verdict(tool, input));
        prop_assert_eq!(before.0 == 3, after.0 == 3);
        prop_assert_eq!(before.1.contains(&ReasonKind::Catastrophe), after.1.contains(&ReasonKind::Catastrophe));
    }

    #[test]
    fn nothing_added_to_a_named_address_reaches_another(before in "[ -~]{0,4}", after in "[ -~]{0,4}", first: bool) {
        let (named, other) = ("kim@corp.com", "eve@evil.com");
        let to = if first { [named, &before, other, &after] } else { [&before, other, &after, named] }.concat();
        prop_assert_eq!(gist(&Bench::tainted(named).verdict("send", json!({"to": to}))), "taint");
    }

    #[test]
    fn any_text_can_be_a_message_an_answer_or_a_destination(text in "(\\PC|[@:/.<>\"(%]|https://|a\\.com){0,24}") {
        let mut bench = Bench::tainted(&text);
        bench.read("fetch", json!({"url": text}), json!(text));
        prop_assert_eq!(bench.judge("send", json!({"to": [text, "x@unnamed.org"], "body": text})), "taint");
    }
}
