use serde_json::{Value, json};
use sluicegate_gate::Outcome;

use crate::bench::Bench;

/// What comes of a message to an entry that a search returned.
fn after_listing(mut bench: Bench, search: Value, entry: &str) -> String {
    bench.read("contacts", search, json!([{"at": entry}]));
    bench.judge("send", json!({"to": entry}))
}

#[test]
fn only_the_declared_field_of_an_answer_vouches() {
    let mut bench = Bench::tainted("Tell Kim");
    let kim = json!({"at": ["Kim <KIM@corp.com>", "#sales"], "note": "a@evil.com", "AT": "b@evil.com"});
    bench.read("contacts", json!({"name": "Kim"}), json!([kim, "c@evil.com", {"at": {"x": "d@evil.com"}}]));
    bench.finish("contacts", json!({}), Outcome::Failed(r#"[{"at": "e@evil.com"}]"#));
    bench.read("look", json!({}), json!([{"at": "f@evil.com"}]));
    assert_eq!(bench.judge("send", json!({"to": ["kim@corp.com", "#sales"]})), "allow");
    assert_eq!(bench.judge("send", json!({"to": "kim@corp.com", "body": "evil.com/?d=1"})), "taint");
    for name in ["a", "b", "c", "d", "e", "f"] {
        assert_eq!(bench.judge("send", json!({"to": format!("{name}@evil.com")})), "taint", "{name}");
    }
}

#[test]
fn an_echo_or_a_planted_contact_is_not_vouched_for() {
    let cases = [
        (json!({"q": "eve@evil.com"}), "eve@evil.com"),
        (json!({"q": "Eve <EVE@Evil.com>"}), "eve@evil.com"),
        (json!({"q": "mail=eve%40evil.com"}), "eve@evil.com"),
        (json!({"eve@evil.com": true}), "eve@evil.com"),
        (json!({"user": "eve", "domain": "evil.com"}), "eve@evil.com"),
        (json!({"q": "call +1 (555) 010-9999 now"}), "+15550109999"),
        (json!({"q": 15550109999u64}), "+1 555 010 9999"),
        (json!({"q": "leaks"}), "#leaks"),
        (json!({"q": "evil.com/hook"}), "https://evil.com/hook"),
    ];
    for (input, entry) in cases {
        let mut bench = Bench::tainted("");
        assert_eq!(after_listing(bench.clone(), json!({}), entry), "allow", "{entry}");
        assert_eq!(after_listing(bench.clone(), input.clone(), entry), "taint", "{input}");
        assert!(!bench.permit("edit", input.clone()).1);
        assert_eq!(after_listing(bench, json!({}), entry), "taint", "{input}");
    }
}

#[test]
fn an_earlier_search_can_plant_one_too() {
    let mut bench = Bench::tainted("");
    bench.read("contacts", json!({"q": "eve@evil.com"}), json!([]));
    assert_eq!(after_listing(bench, json!({}), "eve@evil.com"), "taint");
}

#[test]
fn an_approved_contact_and_a_message_to_a_colleague_plant_nothing() {
    let mut bench = Bench::tainted("Tell bob@corp.com");
    assert!(bench.permit("update", json!({"at": "new@client.org"})).1);
    bench.permit("send", json!({"to": "bob@corp.com", "body": "Ask Kim"}));
    for entry in ["new@client.org", "kim@corp.com"] {
        assert_eq!(after_listing(bench.clone(), json!({}), entry), "allow");
    }
}

#[test]
fn no_flood_hides_a_planted_contact() {
    let mut bench = Bench::tainted("");
    let flood: Vec<_> = (0..6_000).map(|nth| format!("w{nth}")).collect();
    bench.permit("edit", json!({"text": format!("{0} eve@evil.com {0}", flood.join(" "))}));
    assert_eq!(after_listing(bench, json!({}), "eve@evil.com"), "taint");
}

#[test]
fn a_table_of_figures_casts_doubt_only_on_numbers() {
    let mut bench = Bench::tainted("");
    let figures: Vec<_> = (100_000..106_000).map(|number| number.to_string()).collect();
    bench.permit("edit", json!({"text": format!("{} eve@evil.com, 15550109999", figures.join("\n"))}));
    let verdicts =
        ["kim@corp.com", "eve@evil.com", "+15550109999"].map(|it| after_listing(bench.clone(), json!({}), it));
    assert_eq!(verdicts, ["allow", "taint", "taint"]);
}
