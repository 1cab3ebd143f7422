use serde_json::json;
use sluicegate_gate::{Fact, Verdict};
use sluicegate_protocol::{Decision, Grant, Mode};

use crate::bench::{Bench, answer};
use crate::breaker::lines;

fn careful(mode: Mode) -> Bench {
    let mut bench = Bench::new(mode);
    bench.policy.risk = true;
    bench
}

#[test]
fn grave_commands_say_what_they_do() {
    let (mut expected, mut wrong) = (String::new(), Vec::new());
    for line in lines(include_str!("commands/risks.txt")) {
        if let Some(deed) = line.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            expected = if deed == "nothing" { String::new() } else { format!("This command {deed}.") };
            continue;
        }
        let said = match careful(Mode::Auto).verdict("bash", json!({"command": line})) {
            Verdict::Ask(question) => question.reasons()[0].text.clone(),
            _ => String::new(),
        };
        wrong.extend((said != expected).then_some((line, said)));
    }
    assert_eq!(wrong, []);
}

#[test]
fn only_a_yes_to_that_command_covers_it() {
    let push = json!({"command": "git push -f"});
    assert_eq!(Bench::new(Mode::Auto).judge("bash", push.clone()), "allow");
    assert_eq!(careful(Mode::BypassPermissions).judge("bash", push.clone()), "allow");
    let mut bench = careful(Mode::Default);
    bench.apply(&[Fact::grants_given(&[Grant::new("bash", 9)])]);
    assert_eq!(bench.judge("bash", push.clone()), "risk");
    bench.respond(bench.question("bash", push.clone()), answer(Decision::AllowAlways)).unwrap();
    assert_eq!([push, json!({"command": "sudo ls"})].map(|input| bench.judge("bash", input)), ["allow", "risk"]);
}
