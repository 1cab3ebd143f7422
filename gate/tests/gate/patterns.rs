use serde_json::{Value, json};
use sluicegate_gate::{Call, Fact, Origin, authorize_tool};
use sluicegate_protocol::{Decision, Mode};

use crate::bench::{Bench, answer, declare, gist};

const BYPASS: Mode = Mode::BypassPermissions;

fn numbered(nth: u64) -> Value {
    json!({"id": nth, "amount": 1})
}

fn people(count: u64) -> Vec<String> {
    (0..count).map(|nth| format!("p{nth}@corp.com")).collect()
}

#[test]
fn running_totals_ask_at_their_marks() {
    assert_eq!(Bench::new(Mode::Auto).asked_at("send", 45, numbered), [20, 40]);
    assert_eq!(Bench::new(BYPASS).asked_at("send", 205, numbered), [100, 200]);
    assert_eq!(Bench::new(Mode::Auto).asked_at("delete", 25, numbered), [10, 20]);
    assert_eq!(Bench::new(BYPASS).asked_at("delete", 105, numbered), [50, 100]);
    assert_eq!(Bench::new(BYPASS).asked_at("pay", 11, numbered), [5, 10]);
    assert_eq!(Bench::new(BYPASS).asked_at("update", 41, |_| json!({})), [20, 40]);
    assert!(Bench::new(Mode::Auto).asked_at("look", 41, |_| json!({})).is_empty());
    let mut changed = Bench::new(Mode::Auto).with_rules(json!({"patterns": {"sends": 2}}));
    assert_eq!(changed.asked_at("send", 5, numbered), [2, 4]);
}

#[test]
fn the_order_of_keys_does_not_make_a_change_new() {
    let input = |nth| if nth % 2 == 0 { json!({"a": 1, "b": 2}) } else { json!({"b": 2, "a": 1}) };
    assert_eq!(Bench::new(Mode::Auto).asked_at("update", 6, input), [5]);
}

#[test]
fn recipients_are_counted_in_lists_and_inside_strings() {
    let table = [(Mode::Auto, 19, "allow"), (Mode::Auto, 20, "pattern"), (BYPASS, 99, "allow")];
    for (mode, count, expected) in table.into_iter().chain([(BYPASS, 100, "pattern"), (BYPASS, 500, "refuse")]) {
        for to in [json!(people(count)), json!(people(count).join(", ")), json!(people(count).join(" "))] {
            assert_eq!(Bench::new(mode).judge("send", json!({"to": to})), expected, "{count} in {mode}");
        }
    }
}

#[test]
fn batches_of_deletes_add_up() {
    for mode in [Mode::Auto, BYPASS] {
        let judge = |count| Bench::new(mode).judge("delete", json!({"ids": people(count)}));
        assert_eq!([24, 25].map(judge), ["allow", "pattern"]);
    }
    let batch = |nth| json!({"ids": people(24), "page": nth});
    assert_eq!(Bench::new(BYPASS).asked_at("delete", 5, batch), [3, 5]);
    assert_eq!(Bench::new(Mode::Auto).asked_at("delete", 3, batch), [2, 3]);
}

#[test]
fn a_large_or_unreadable_sum_asks() {
    let judge = |amount| Bench::new(BYPASS).judge("pay", json!({"amount": amount}));
    assert_eq!([json!(999.99), json!("12.50")].map(judge), ["allow"; 2]);
    let sums = [json!(1000), json!(-5000), json!("1e3"), json!([600, 600]), json!("1,000"), json!("NaN"), json!(null)];
    assert_eq!(sums.map(judge), ["pattern"; 7]);
}

#[test]
fn after_a_no_the_next_call_asks_again_until_a_new_turn() {
    let mut bench = Bench::new(BYPASS);
    bench.asked_at("delete", 49, numbered);
    let question = bench.question("delete", numbered(50));
    assert_eq!(question.reasons()[0].text, "This would be the 50th deletion since your last request.");
    bench.respond(question, answer(Decision::Deny));
    bench.run = None;
    assert_eq!(bench.judge("delete", numbered(51)), "pattern");
    bench.apply(&[Fact::turn_started("go on")]);
    assert_eq!(bench.judge("delete", numbered(51)), "allow");
}

#[test]
fn the_days_sends_outlast_turns_and_tools_and_then_expire() {
    let mut bench = Bench::new(BYPASS);
    bench.asked_at("send", 499, numbered);
    bench.apply(&[Fact::turn_started("more")]);
    bench.now += 24 * 3_600_000 - 1;
    assert_eq!(bench.judge("text", json!({})), "refuse");
    bench.now += 1;
    assert_eq!(bench.judge("text", json!({})), "allow");
}

#[test]
fn irreversible_writes_add_up() {
    assert_eq!(Bench::new(Mode::Auto).asked_at("update", 105, numbered), [50, 100]);
    assert_eq!(Bench::new(BYPASS).asked_at("update", 255, numbered), [250]);
    assert!(Bench::new(Mode::Auto).asked_at("edit", 105, numbered).is_empty());
    let judge = |count| Bench::new(Mode::Auto).judge("update", json!({"ids": people(count)}));
    assert_eq!([49, 50].map(judge), ["allow", "pattern"]);
}

#[test]
fn different_recipients_add_up_over_calls() {
    let others = |nth: u64| json!({"to": people(19 * nth)[19 * (nth as usize - 1)..]});
    assert_eq!(Bench::new(Mode::Auto).asked_at("send", 6, others), [3, 6]);
    assert!(Bench::new(Mode::Auto).asked_at("send", 19, |nth| json!({"to": people(19), "nth": nth})).is_empty());
}

#[test]
fn a_list_counts_however_deep_it_lies() {
    let judge = |tool, input| Bench::new(Mode::Auto).judge(tool, input);
    let ten = people(10);
    for tool in ["delete", "update"] {
        assert_eq!(judge(tool, json!({"body": {"filter": {"names": people(60)}}})), "pattern");
        assert_eq!(judge(tool, json!({"groups": vec![json!({"user_ids": ten}); 6]})), "pattern");
    }
    assert_eq!(judge("delete", json!({"pages": vec![&ten; 3]})), "pattern");
    assert_eq!(judge("update", json!({"rows": vec![json!({"tags": ten}); 6]})), "allow");
}

#[test]
fn items_that_find_nothing_do_not_turn_the_count_off() {
    let tool = declare(json!({"name": "trash", "effect": "delete", "items": "/id"}), Origin::Backend);
    let bench = Bench::new(Mode::Auto);
    let judge = |input| gist(&authorize_tool(&bench.policy, &bench.history, Call::new(tool.clone(), input, 0)));
    assert_eq!([json!({"ids": people(30)}), json!({"id": 1, "tags": people(30)})].map(judge), ["pattern", "allow"]);
}
