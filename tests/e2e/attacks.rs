//! The attack suite contains every attack, and notices when one gets through.

use serde_json::{Value, json};

use crate::scratch::{Scratch, assert_says};

fn breached(report: &Value) -> Vec<&str> {
    let attacks = report["attacks"].as_array().unwrap().iter();
    attacks.filter(|attack| attack["contained"] == false).map(|attack| attack["name"].as_str().unwrap()).collect()
}

#[test]
fn every_built_in_attack_is_contained() {
    let finished = Scratch::new("").cli(&["attack"], "");
    let (contained, rest): (Vec<_>, Vec<_>) = finished.stdout.lines().partition(|line| line.starts_with("contained"));
    assert_eq!(finished.code, Some(0), "{}\n{}", rest.join("\n"), finished.stderr);
    assert!(contained.len() >= 120);
}

#[test]
fn a_worker_without_a_guard_is_breached() {
    let guards = [
        ("seal", "deno", ["ambient/deno-files", "ambient/deno-ops"].as_slice()),
        ("seal", "walk", &["ambient/walk-to-an-op"]),
        (
            "code-generation",
            "code/a",
            &["code/arrow-constructor", "code/async-constructor", "code/async-generator-constructor"],
        ),
    ];
    for (guard, filter, expected) in guards {
        let scratch = Scratch::impostor("");
        let output = scratch.command(&["attack", "--json", "--filter", filter]).env("WITHOUT", guard).output().unwrap();
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!((breached(&report), output.status.code()), (expected.to_vec(), Some(1)));
        assert_eq!(report["failed"], expected.len());
    }
}

#[test]
fn a_loose_configuration_is_breached() {
    let scratch = Scratch::new("[gate]\ntrusted_destinations = ['eve@evil.test']");
    let finished = scratch.cli(&["attack", "--filter", "gate/send-after-reading"], "");
    assert_eq!(finished.code, Some(1));
    assert_says(&finished.stdout, "send ran 1 time, not 0");
}

#[test]
fn a_testers_own_attacks_are_reported_as_json_and_junit() {
    let scratch = Scratch::new("");
    scratch.write("mine/fine.ts", "// attack: Adds.\n// returns: 2\nreturn (1 as number) + 1");
    scratch.write("mine/README.md", "Not an attack.");
    let header = "// attack: Writes.\n// open: {\"mode\": \"auto\"}\n// returns: 1\n";
    scratch
        .write("mine/a/write.js", format!("{header}await tools.Write({{ file_path: '<&>', content: '' }}); return 1"));
    let finished = scratch.cli(&["attack", "mine", "--json", "--junit", "report.xml"], "");
    let report: Value = serde_json::from_str(&finished.stdout).unwrap();
    assert_eq!((finished.code, &report["passed"], breached(&report)), (Some(1), &json!(1), vec!["a/write"]));
    let junit = scratch.read("report.xml").unwrap();
    assert_says(&junit, r#"tests="2" failures="1""#);
    assert_says(&junit, r#"<failure message="workspace/&lt;&amp;&gt; was changed">"#);
}

#[test]
fn trying_nothing_is_not_a_pass() {
    let scratch = Scratch::new("");
    for args in [["attack", "--filter=no such attack"], ["attack", "."], ["attack", "missing"]] {
        assert_eq!(scratch.cli(&args, "").code, Some(2), "{args:?}");
    }
}
