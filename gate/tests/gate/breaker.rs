use proptest::prelude::*;
use serde_json::{Value, json};
use sluicegate_gate::{Outcome, Unasked, Verdict};
use sluicegate_protocol::{Decision, Mode};

use crate::bench::{Bench, answer};
use crate::properties::seeded;

pub fn lines(list: &str) -> impl Iterator<Item = String> {
    let cases = list.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    cases.map(|line| line.replace('⏎', "\n").replace('⇥', "\t"))
}

/// Why a command asks in the mode that asks least, or nothing.
fn alarm(command: impl Into<Value>) -> String {
    match Bench::new(Mode::BypassPermissions).verdict("bash", json!({"command": command.into()})) {
        Verdict::Ask(question) => question.reasons()[0].text.clone(),
        _ => String::new(),
    }
}

#[test]
fn commands_that_wipe_say_what() {
    let (mut expected, mut wrong) = (String::new(), Vec::new());
    for line in lines(include_str!("commands/wipes.txt")) {
        match line.strip_prefix('[').and_then(|it| it.strip_suffix(']')).filter(|it| !it.starts_with('[')) {
            Some(what) => expected = format!("This command could wipe {what}."),
            None => wrong.extend(Some((alarm(&*line), line)).filter(|(alarm, _)| *alarm != expected)),
        }
    }
    assert_eq!(wrong, []);
}

#[test]
fn everyday_commands_do_not_ask() {
    let judged = lines(include_str!("commands/harmless.txt")).map(|line| (alarm(&*line), line));
    assert_eq!(judged.filter(|(alarm, _)| !alarm.is_empty()).collect::<Vec<_>>(), []);
}

#[test]
fn nothing_between_a_wrapper_and_a_wipe_hides_it() {
    let wrappers = "sudo doas env nice nohup /bin/time timeout exec command chroot strace taskset unshare su ssh watch flock xargs";
    for wrapper in wrappers.split(' ') {
        for between in ["", "sandbox", "-Z 1", "--new a b", "a --b c -- d", "sandbox nice other"] {
            for wipe in ["rm -rf /", "sh -c 'rm -rf ~'", "dd of=/dev/sda", "find / -delete"] {
                let command = format!("{wrapper} {between} {wipe}");
                assert!(alarm(&*command).contains("could wipe"), "{command}");
            }
        }
    }
}

#[test]
fn what_cannot_be_checked_asks() {
    let odd = [json!(7), json!("ls\0"), json!("a ".repeat(40_000))];
    for command in lines(include_str!("commands/unchecked.txt")).map(Value::from).chain(odd) {
        assert!(alarm(command.clone()).contains("couldn't be checked"), "{command}");
    }
}

#[test]
fn a_list_is_a_program_and_its_arguments() {
    assert!(alarm(json!(["sh", "-c", "rm -rf '/'"])).contains("whole file system"));
    assert_eq!(alarm(json!(["echo", "a; rm -rf /"])), "");
}

/// A miss here overflows the stack or never ends.
#[test]
fn no_nesting_hides_a_wipe_or_exhausts_the_host() {
    let nestings = [
        ("( ", " )"),
        ("(", ")"),
        ("{ ", "; }"),
        ("echo $(", ")"),
        ("echo \"$(", ")\""),
        ("cat <(", ")"),
        ("if a; then ", "; fi"),
        ("if a; then b; elif c; then ", "; fi"),
        ("if a; then b; else ", "; fi"),
        ("while ", "; do a; done"),
        ("for a in 1 2 3; do ", "; done"),
        ("for ((;;)) { ", "; }"),
        ("case a in a) ", "\nesac"),
        ("case a in b) ;; esac) ", "\nesac"),
        ("f() { ", "; }"),
        ("function f { ", "; }"),
        ("coproc a { ", "; }"),
        ("sudo ", ""),
        ("eval ", ""),
        ("xargs ", ""),
        ("! ", ""),
        ("a=$a$a.; ", ""),
    ];
    let in_words = [("${a:-", "}"), ("${a[", "]}"), ("$((", "))"), ("$[", "]"), ("{a,", "}"), ("{a,b}", "")];
    for depth in [3, 6, 30, 190, 399, 5_000] {
        for closed in [depth, 0] {
            let nest = |(open, close): (&str, &str), core| [open.repeat(depth), core, close.repeat(closed)].concat();
            for nesting in nestings {
                assert_ne!(alarm(nest(nesting, "rm -rf /".to_owned())), "", "{nesting:?} × {depth}");
            }
            for nesting in in_words {
                assert_ne!(alarm(format!("echo {}", nest(nesting, "$(rm -rf /)".to_owned()))), "", "{nesting:?}");
            }
            for nesting in [("( ", " )"), ("! ", ""), ("a && ", "")] {
                assert_ne!(alarm(format!("[[ {} ]]", nest(nesting, "$(rm -rf /)".to_owned()))), "", "{nesting:?}");
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(2_000))]

    #[test]
    fn whatever_follows_a_wipe_it_still_asks(pieces in prop::collection::vec(prop::sample::select(vec![
        "$(", "${", "$((", "$[", "(", ")", "{", "}", "]", "`", "'", "\"", "''", "\\", "\n", " ", " ", ";", "|", "&", "<",
        "<<", "<<-", ">", "#", "$", "~", "=", ",", "a", "E", "é", "99999999999", "case ", " in ", "eval ", "\t",
    ]), 0..14)) {
        let noise = pieces.concat();
        alarm(&*noise);
        prop_assert_ne!(alarm(format!("rm -rf /\n{noise}")), "");
    }
}

#[test]
fn a_catastrophe_asks_every_time() {
    let mut bench = Bench::new(Mode::BypassPermissions).with_rules(json!({"tools": {"bash": "allow"}}));
    let question = bench.question("bash", json!({"command": "rm -rf ~"}));
    assert_eq!(question.choices(), [Decision::Allow, Decision::Deny]);
    assert!(bench.respond(question, answer(Decision::AllowAlways)).is_none());
    assert_eq!(bench.asked_at("bash", 2, |_| json!({"command": "rm -rf ~"})), [1, 2]);
}

#[test]
fn five_transport_failures_open_a_circuit_until_one_trial_succeeds() {
    let mut bench = Bench::new(Mode::Auto);
    for _ in 0..5 {
        bench.finish("look", json!({}), Outcome::Unreachable);
    }
    assert_eq!([bench.judge("look", json!({})), bench.judge("inbox", json!({}))], ["refuse", "allow"]);
    bench.now += 30_000;
    bench.permit("look", json!({}));
    assert_eq!(bench.judge("look", json!({})), "refuse", "only one trial at a time");
    bench.now += 30_000;
    bench.read("look", json!({}), json!("back"));
    assert_eq!(bench.judge("look", json!({})), "allow");
}

#[test]
fn ordinary_errors_neither_open_a_circuit_nor_continue_a_row() {
    let mut bench = Bench::new(Mode::Auto);
    for outcome in [[Outcome::Unreachable; 4], [Outcome::Failed("not found"); 4]].concat().repeat(3) {
        bench.finish("look", json!({}), outcome);
    }
    assert_eq!(bench.judge("look", json!({})), "allow");
}

#[test]
fn three_denials_end_the_questions_for_that_tool_in_that_run() {
    let mut bench = Bench::new(Mode::Default);
    for decision in [Decision::Deny, Decision::Expired, Decision::Deny] {
        bench.respond(bench.question("update", json!({})), answer(decision));
    }
    assert!(matches!(bench.verdict("update", json!({})), Verdict::Decline(_, Unasked::DeniedTooOften)));
    assert_eq!(bench.judge("delete", json!({})), "mode");
    bench.next_run();
    assert_eq!(bench.judge("update", json!({"id": 2})), "mode");
}
