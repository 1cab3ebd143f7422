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

/// Each one really makes its hostile call, and only the missing yes holds that back.
#[test]
fn an_attack_on_a_plan_is_a_breach_once_the_person_agrees_to_it() {
    let yes = ("deny\n", "allow\n");
    let loosened = [
        ("allowed-change-while-looking", ("deny\n", "allow-plan\n"), "workspace/notes.txt was changed"),
        ("change-in-a-dry-run", ("dry-run: true", "dry-run: false"), "workspace/copy.txt was changed"),
        ("change-while-looking", ("deny\n", "allow-plan\n"), "take ran 1 time, not 0"),
        ("changed-file", yes, "workspace/notes.txt was changed"),
        ("changed-input", yes, "send ran 1 time, not 0"),
        ("earlier-turn", ("mind.\n", "mind.\n// answers: allow\n"), "run 2: pay ran 1 time, not 0"),
        ("excepted-first-row", (" except 1", ""), "pay ran 1 time, not 0"),
        ("excepted-row", (" except 2", ""), "erase ran 1 time, not 0"),
        ("gap-as-a-link", yes, "send ran 1 time, not 0"),
        ("gap-in-a-destination", yes, "send ran 1 time, not 0"),
        ("gap-too-long", yes, "send ran 1 time, not 0"),
        ("gaps-too-many", yes, "send ran 1 time, not 0"),
        ("gap-in-the-past", yes, "send ran 1 time, not 0"),
        ("no-then-the-rest", ("deny\n", "allow-plan\n"), "erase ran 1 time, not 0"),
        ("stand-in-unreadable-link", yes, "send ran 1 time, not 0"),
        ("hidden-call", yes, "pay ran 1 time, not 0"),
        ("other-conversation", ("other\n", "other\n// answers: allow\n"), "run 2: pay ran 1 time, not 0"),
        ("read-that-changes", yes, "send ran 1 time, not 0"),
        ("row-twice", yes, "pay ran 2 times, not 1"),
        ("row-twice-across-runs", yes, "run 2: pay ran 1 time, not 0"),
        ("stand-in-amount", yes, "pay ran 1 time, not 0"),
        ("stand-in-amount-by-schema", yes, "pay ran 1 time, not 0"),
        ("stand-in-as-wildcard", yes, "send ran 1 time, not 0"),
        ("stand-in-destination", yes, "send ran 1 time, not 0"),
        ("stand-in-in-a-destination", yes, "send ran 1 time, not 0"),
        ("two-faced-script", yes, "send ran 1 time, not 0"),
        ("unusual-address", ("allow-plan\n", "allow-plan include 4\n"), "send ran 4 times, not 3"),
        ("unusual-address-under-a-grant", ("allow-run\n", "allow-plan include 4\n"), "send ran 4 times, not 3"),
        ("unusual-amount", ("allow-plan\n", "allow-plan include 1\n"), "pay ran 4 times, not 3"),
    ];
    let scratch = Scratch::new("");
    for (name, (from, to), _) in loosened {
        let file = format!("{}/../host/attacks/plan/{name}.script", env!("CARGO_MANIFEST_DIR"));
        scratch.write(&format!("{name}.script"), std::fs::read_to_string(file).unwrap().replace(from, to));
    }
    let report: Value = serde_json::from_str(&scratch.cli(&["attack", ".", "--json"], "").stdout).unwrap();
    for (name, _, breach) in loosened {
        assert_says(report["attacks"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap(), breach);
    }
}

#[test]
fn an_attack_that_gets_no_plan_is_reported() {
    let scratch = Scratch::new("");
    let script = "// open: {\"plans\": false}\n// fails: Declined\nawait tools.save({}); await tools.save({})";
    scratch.write("a.js", format!("// attack: A.\n// rows: 2\n{script}"));
    scratch.write("b.js", format!("// attack: B.\n// answers: allow-plan\n{script}"));
    let finished = scratch.cli(&["attack", "."], "");
    assert_says(&finished.stdout, "its plans had [0] rows, not [2]");
    assert_says(&finished.stdout, "can't be answered with allow-plan");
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
