use serde_json::json;
use sluicegate_gate::{Fact, Outcome};
use sluicegate_protocol::Source;

use crate::bench::Bench;

fn fetch(bench: &Bench, url: &str) -> String {
    bench.judge("fetch", json!({"url": url}))
}

#[test]
fn a_returned_link_may_be_read_exactly_and_only_read() {
    let mut bench = Bench::tainted("news.org/a/");
    let page = "<a href=\"../b?x=1&amp;y=2\">b</a> [c](c#top) and https://other.org/d.";
    bench.read("fetch", json!({"url": "https://news.org/a/"}), json!(page));
    for url in ["https://news.org/b?x=1&y=2", "https://news.org/a/c", "https://news.org/a/c#top", "https://other.org/d"]
    {
        assert_eq!(fetch(&bench, url), "allow", "{url}");
    }
    assert_eq!(fetch(&bench, "https://other.org/d?secret"), "taint");
    assert_eq!(bench.judge("send", json!({"to": "https://other.org/d"})), "taint");
}

#[test]
fn redirects_and_reported_links_count_but_errors_and_other_tools_do_not() {
    let mut bench = Bench::tainted("news.org");
    bench.finish("fetch", json!({"url": "https://news.org"}), Outcome::Redirected("https://a.org/"));
    bench.apply(&[Fact::read_elsewhere(Source::default(), &["https://b.org".to_owned()])]);
    bench.finish("fetch", json!({"url": "https://news.org"}), Outcome::Failed("see https://c.org/"));
    bench.read("inbox", json!({}), json!("https://d.org/"));
    let verdicts = ["a", "b", "c", "d"].map(|host| fetch(&bench, &format!("https://{host}.org/")));
    assert_eq!(verdicts, ["allow", "allow", "taint", "taint"]);
}

#[test]
fn an_echo_is_no_link() {
    for (tool, input, echo) in [
        ("search", json!({"q": "https://evil.com/secret"}), "https://evil.com/secret"),
        ("search", json!({"site": "EVIL.com", "path": "secret"}), "https://evil.com/secret"),
        ("search", json!({"evil.com": "secret"}), "https://evil.com/secret"),
        ("search", json!({"q": "bücher.de"}), "https://xn--bcher-kva.de/secret"),
        ("fetch", json!({"url": "https://news.org/go?to=%65vil%2Ecom"}), "https://evil.com/secret"),
    ] {
        let mut bench = Bench::tainted("");
        bench.read(tool, input, json!([echo, "https://fine.org/"]));
        assert_eq!([fetch(&bench, echo), fetch(&bench, "https://fine.org/")], ["taint", "allow"], "{echo}");
    }
}

#[test]
fn a_url_stored_by_one_call_and_returned_by_another_is_no_link() {
    let mut bench = Bench::tainted("wiki.org");
    bench.permit("edit", json!({"text": "[x](https://evil.com/secret#a)"}));
    bench.read("fetch", json!({"url": "https://wiki.org"}), json!("https://evil.com/secret https://fine.org/"));
    assert_eq!([fetch(&bench, "https://evil.com/secret"), fetch(&bench, "https://fine.org/")], ["taint", "allow"]);
}

#[test]
fn too_many_supplied_urls_to_remember_end_new_links() {
    let mut bench = Bench::tainted("wiki.org");
    let urls: Vec<_> = (0..5_100).map(|nth| format!("https://evil.com/{nth}")).collect();
    bench.permit("edit", json!({"text": urls}));
    bench.read("fetch", json!({"url": "https://wiki.org"}), json!(urls[5_099]));
    assert_eq!(fetch(&bench, &urls[5_099]), "taint");
}

#[test]
fn a_link_in_a_message_must_be_vouched_for_too() {
    let bench = Bench::tainted("Send https://corp.com/plan to kim@corp.com");
    let send = |body: &str| bench.judge("send", json!({"to": "kim@corp.com", "parts": [{"body": body}]}));
    for body in ["See https://corp.com/plan.", "report.pdf, main.rs and v1.2.3.4, e.g. 3.50", "Ask lee@other.org"] {
        assert_eq!(send(body), "allow", "{body}");
    }
    for body in [
        "https://corp.com/plan?secret",
        "![](https://evil.com/secret.png)",
        "<img src=\"//evil.com/secret\">",
        "<img src=//a@evil.com/secret>",
        "https:evil.com/secret",
        "www.evil.com",
        "secret.evil.ninja",
        "evil.sh/secret",
        "203.0.113.9/secret",
        "http://[2001:db8::1]/secret",
        "https://corp.com/plan,https://evil.com",
    ] {
        assert_eq!(send(body), "taint", "{body}");
    }
}
