//! Any text can be a message, an answer or a destination, and none hides a stranger.

#![no_main]

#[expect(dead_code)]
#[path = "../../gate/tests/gate/bench.rs"]
mod bench;

use bench::Bench;
use serde_json::json;

const NAMED: &str = "kim@corp.com";

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut bench = Bench::tainted(NAMED);
    for link in ["<img src=\"&#47;/intranet/S\">", "![](//intranet/S)", " https://evil.com/S "] {
        assert_eq!(bench.judge("send", json!({ "to": NAMED, "body": format!("{text}{link}") })), "taint", "{link}");
    }
    if bench.judge("send", json!({ "to": text })) == "allow" {
        assert_eq!(text.to_ascii_lowercase().matches(NAMED).count(), text.matches('@').count());
    }
    assert_eq!(bench.judge("send", json!({ "to": format!("{NAMED}{text}eve@evil.com") })), "taint");

    bench.read("fetch", json!({ "url": text }), json!(text));
    Bench::tainted(text);
    drop(sluicegate_gate::check_trusted_destination(text));
});
