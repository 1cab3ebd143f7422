use serde_json::json;
use sluicegate_gate::{Answer, Fact, Outcome, Verdict};
use sluicegate_protocol::{Decision, Mode};

use crate::bench::{Bench, answer};

#[test]
fn an_encoded_secret_to_a_named_address_asks_once_both_have_been_read() {
    let message = json!({"to": "kim@corp.com", "body": "NDExMSAxMTExIDExMTEgMTExMQ=="});
    for outcome in [Outcome::Answered { value: &json!("4111 1111 1111 1111"), base: None }, Outcome::Failed("4111")] {
        let mut bench = Bench::new(Mode::Auto);
        bench.apply(&[Fact::turn_started("Tell kim@corp.com")]);
        bench.finish("vault", json!({}), outcome);
        assert_eq!(bench.judge("send", message.clone()), "allow");
        bench.taint();
        let text = bench.question("send", message.clone()).reasons()[0].text.clone();
        assert!(text.contains("secrets from “Vault”") && text.contains("kim@corp.com, which you named"), "{text}");
    }
}

#[test]
fn only_a_trusted_destination_still_excuses_a_sink() {
    let mut bench = Bench::tainted("").with_rules(json!({"trusted_destinations": ["@bank.com"]}));
    bench.read("contacts", json!({}), json!([{"at": "kim@corp.com"}]));
    bench.read("search", json!({}), json!("https://news.org/a"));
    let calls = [
        ("send", json!({"to": "kim@corp.com"})),
        ("fetch", json!({"url": "https://news.org/a"})),
        ("send", json!({"to": "help@bank.com"})),
        ("event", json!({})),
    ];
    assert_eq!(calls.clone().map(|(tool, input)| bench.judge(tool, input)), ["allow"; 4]);
    bench.read("vault", json!({}), json!("secret"));
    assert_eq!(calls.map(|(tool, input)| bench.judge(tool, input)), ["taint", "taint", "allow", "allow"]);
}

#[test]
fn a_yes_counts_only_if_its_question_told_of_the_secret() {
    let (mut bench, message) = (Bench::tainted(""), json!({"to": "kim@corp.com"}));
    let early = bench.question("send", message.clone());
    bench.respond(early.clone(), Answer { any_destination: true, ..answer(Decision::AllowRun) }).unwrap();
    bench.read("vault", json!({}), json!("secret"));
    assert!(matches!(bench.resolve(&early, &answer(Decision::Allow)), Some(Verdict::Ask(_))));
    bench.respond(bench.question("send", message.clone()), answer(Decision::AllowAlways)).unwrap();
    assert_eq!(bench.judge("send", message), "allow");
}
