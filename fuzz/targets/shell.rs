//! Any text is judged quickly, and a wipe after it is never overlooked. Nothing is run.

#![no_main]

#[expect(dead_code)]
#[path = "../../gate/tests/gate/bench.rs"]
mod bench;

use std::panic;

use serde_json::json;
use sluicegate_protocol::Mode;

/// The gate contains brush-parser's panics, and asks. Any other panic is a finding.
fn overlook_the_parsers_panics() {
    let abort = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !panic.location().is_some_and(|at| at.file().contains("brush-parser")) {
            abort(panic);
        }
    }));
}

libfuzzer_sys::fuzz_target!(init: overlook_the_parsers_panics(), |text: &str| {
    // The blank line ends a line that a backslash continues. Only a here-document can take in what follows.
    let command = format!("{text}\n\n:\nrm -rf /");
    let verdict = bench::Bench::new(Mode::BypassPermissions).judge("bash", json!({ "command": command }));
    assert!(verdict == "catastrophe" || text.contains("<<"));
});
