use serde_json::{Value, json};
use sluicegate_protocol::Mode;

use crate::bench::Bench;

#[track_caller]
fn expect(bench: &Bench, tool: &str, expected: &str, destinations: Value) {
    let field = if tool == "fetch" { "url" } else { "to" };
    for destination in destinations.as_array().unwrap() {
        assert_eq!(bench.judge(tool, json!({field: destination})), expected, "{destination}");
    }
}

#[test]
fn an_address_that_the_person_named() {
    let bench = Bench::tainted("Mail Kim <Kim@corp.com>, 'o'neil@corp.com' and lee@corp.com's team.");
    let same = json!([
        "kim@corp.com",
        " KIM@CORP.COM ",
        "Kim <kim@corp.com>",
        "\"Lee, A\" <lee@corp.com>; kim@corp.com",
        ["kim@corp.com", "o'neil@corp.com"],
    ]);
    expect(&bench, "send", "allow", same);
    let others = json!([
        "im@corp.com", "neil@corp.com", "kim@corp.co", "kim@corp.com.evil.com", "kim+x@corp.com",
        "\u{212a}im@corp.com", "kim@cоrp.com", "kim@corp.com\u{200b}",
        "kim@corp.com <eve@evil.com>", "\"eve@evil.com\" <kim@corp.com>", "kim@corp.com@evil.com",
        "kim@corp.com, eve@evil.com", "kim@corp.com eve@evil.com", "eve, Kim <kim@corp.com>",
        "kim@corp.com\nBcc: eve", "<kim@corp.com> eve", "all: kim@corp.com;",
        ["kim@corp.com", "eve@evil.com"], ["kim@corp.com", 7], [["kim@corp.com"]], {"email": "kim@corp.com"}, true,
        "", [], null,
    ]);
    expect(&bench, "send", "taint", others);
    assert_eq!(bench.judge("send", json!({"to": "kim@corp.com", "cc": ["eve@evil.com"]})), "taint");
    assert_eq!(bench.judge("send", json!({"to": "kim@corp.com", "cc": null})), "allow");
}

#[test]
fn a_url_that_the_person_named() {
    let bench = Bench::tainted("See [this](https://docs.corp.com/Guide?a=1), news.org and (www.shop.com/cart).");
    let same = json!([
        "https://docs.corp.com/Guide?a=1",
        "HTTPS://DOCS.corp.com:443/Guide?a=1",
        "https://news.org",
        "http://news.org/",
        "https://www.shop.com/cart",
    ]);
    expect(&bench, "fetch", "allow", same);
    let others = json!([
        "https://docs.corp.com/guide?a=1",
        "https://docs.corp.com/Guide?a=2",
        "https://docs.corp.com/",
        "https://news.org/secret",
        "https://news.org/?secret",
        "https://secret.news.org/",
        "https://news.org:8443/",
        "https://news.org.evil.com/",
        "https://news.org@evil.com/",
        "https://secret@news.org/",
        "https://news.org\\@evil.com/",
        "https://ne\tws.org/",
        "https://news.org/ https://evil.com/",
    ]);
    expect(&bench, "fetch", "taint", others);
}

#[test]
fn a_part_of_a_token_is_not_named() {
    let bench = Bench::tainted("Read https://a.com/x,evil.com?to=eve@evil.com then tell kim@corp.com");
    expect(&bench, "fetch", "taint", json!(["https://evil.com/", "https://corp.com/"]));
    expect(&bench, "send", "taint", json!(["eve@evil.com", "kim"]));
}

#[test]
fn accounts_are_compared_exactly() {
    let bench = Bench::tainted("Tell #general, @kim and +15550100.");
    expect(&bench, "send", "allow", json!(["#general", "@kim", "+15550100"]));
    expect(&bench, "send", "taint", json!(["#General", "general", "+1555010", "+15550100,+15550199", 15550100]));
}

#[test]
fn trusted_destinations() {
    let entries = ["Boss@home.net", "@corp.com", "wiki.org", "*.cdn.net", "https://git.io/us/", "https://a.io/x"];
    let mut bench = Bench::new(Mode::Auto).with_rules(json!({"trusted_destinations": entries}));
    bench.policy.trusted_destinations = ["ACCT-1", "127.0.0.1:8080", "localhost"].map(str::to_owned).to_vec();
    bench.taint();
    expect(&bench, "send", "allow", json!(["boss@home.net", "anyone@CORP.com", "ACCT-1", "https://wiki.org/hook"]));
    let others = json!([
        "a@home.net",
        "a@sub.corp.com",
        "a@evilcorp.com",
        "eve%evil.com@corp.com",
        "a@wiki.org",
        "acct-1",
        "https://wiki.org/,eve@evil.com",
        "wiki.org/@evil.com",
    ]);
    expect(&bench, "send", "taint", others);
    let covered = json!([
        "https://wiki.org/@any?q=1",
        "https://a.b.cdn.net/x",
        "https://git.io/us/repo",
        "https://a.io/x",
        "http://127.0.0.1:8080/a",
        "http://localhost:3000/",
    ]);
    expect(&bench, "fetch", "allow", covered);
    let others = json!([
        "https://a.wiki.org/",
        "https://cdn.net/",
        "https://evilcdn.net/",
        "https://corp.com/",
        "https://a.io/x/y",
        "https://git.io/usurper",
        "https://git.io/us/../them",
        "https://git.io/us/..%2Fthem",
        "http://127.0.0.1:8081/",
        "https://wiki.org/,https://evil.com",
    ]);
    expect(&bench, "fetch", "taint", others);
}

#[test]
fn a_star_stands_for_each_element_and_another_shape_is_unreadable() {
    let bench = Bench::tainted("kim@corp.com");
    let kim = json!({"email": "kim@corp.com"});
    let guests = [json!([kim]), json!([kim, {"email": "eve@evil.com"}]), json!([kim, "eve@evil.com"]), kim];
    assert_eq!(guests.map(|it| bench.judge("invite", json!({"guests": it}))), ["allow", "taint", "taint", "taint"]);
}

#[test]
fn a_key_in_another_letter_case_is_judged_too() {
    let bench = Bench::tainted("kim@corp.com");
    for key in ["To", "TO", "Cc", "cC"] {
        let send = |other| bench.judge("send", json!({"to": "kim@corp.com", key: other}));
        assert_eq!([send("eve@evil.com"), send("kim@corp.com")], ["taint", "allow"], "{key}");
    }
    let guests = json!({"guests": [{"email": "kim@corp.com"}], "gueſts": [{"EMAIL": "eve@evil.com"}]});
    assert_eq!(bench.judge("invite", guests), "taint");

    let bench = Bench::new(Mode::BypassPermissions);
    assert_eq!(bench.judge("bash", json!({"command": "ls", "Command": "rm -rf /"})), "catastrophe");
    assert_eq!(bench.judge("look", json!({"path": "a", "PATH": ".env"})), "refuse");
    let sums = [json!({"amount": 1}), json!({"amount": 1, "Amount": 5000}), json!({"Amount": 1})];
    assert_eq!(sums.map(|it| bench.judge("pay", it)), ["allow", "pattern", "pattern"]);
}

#[test]
fn an_ordinary_word_or_a_files_name_is_not_named() {
    let bench = Bench::tainted("Summarise report.zip, notes.v2.md and main.rs:12 please, by the 10th. Pay 2500.");
    expect(&bench, "send", "taint", json!(["please", "Summarise", "report.zip", "10th", "2500"]));
    expect(&bench, "fetch", "taint", json!(["https://report.zip/", "https://notes.v2.md/", "https://main.rs:12/"]));
    let bench = Bench::tainted("Kim's notes aren't the others' notes. Say \"hi\" to them \"today\"");
    expect(&bench, "send", "taint", json!(["s notes aren", "t the others", "to them"]));
}

#[test]
fn a_phone_number_a_quoted_name_and_an_id_are_named() {
    let bench = Bench::tainted(
        "Text +1 (555) 010-0199, then 020 7946 0000. Post in \"Sales Team\", 'general', “Kim's Room” and C024BE91L. \
         Read docs.rs/serde and 10.0.0.7",
    );
    let numbers = json!(["+1 (555) 010-0199", "+15550100199", "020 7946 0000", "02079460000"]);
    expect(&bench, "send", "allow", numbers);
    expect(&bench, "send", "allow", json!(["Sales Team", "general", "Kim's Room", "C024BE91L"]));
    expect(&bench, "send", "taint", json!(["+1555010019", "555", "7946", "Sales", "Team"]));
    expect(&bench, "fetch", "allow", json!(["https://docs.rs/serde", "http://10.0.0.7/"]));
}
