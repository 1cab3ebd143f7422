//! `sluicegate run` on a real terminal.

use crate::pty::Terminal;
use crate::scratch::{Scratch, assert_says};

const WRITES: &str = "for (const name of 'abcd') await tools.Write({ file_path: name, content: '' }).catch(() => {})";

fn run(config: &str, script: &str, arguments: &str) -> (Scratch, Terminal) {
    let scratch = Scratch::new(config);
    scratch.write("writes.js", script);
    let terminal = Terminal::start(&scratch, &format!("run {arguments}"));
    (scratch, terminal)
}

/// The exit status, and the files that were written.
fn finish(scratch: &Scratch, terminal: &mut Terminal) -> (Option<i32>, String) {
    (terminal.finish(), "abcd".chars().filter(|name| scratch.read(&name.to_string()).is_some()).collect())
}

#[test]
fn questions_are_answered_at_the_prompt_even_when_the_script_came_from_stdin() {
    for arguments in ["writes.js", "- < writes.js"] {
        let (scratch, mut terminal) = run("", WRITES, arguments);
        terminal.answers(&["y\n", "maybe\n", "r 2\n", "\n"]);
        assert_eq!(finish(&scratch, &mut terminal), (Some(0), "abc".to_owned()));
        terminal.wait_for("Write: allowed for the run, up to 2", 1);
    }
}

#[test]
fn typing_ahead_answers_no_later_question_and_ctrl_c_stops() {
    let (scratch, mut terminal) = run("", WRITES, "writes.js");
    terminal.answers(&["y\ny\ny\n", "\x03"]);
    assert_eq!(finish(&scratch, &mut terminal), (Some(1), "a".to_owned()));
    terminal.wait_for("the run ended before an answer", 1);
    assert_says(terminal.screen(), "2 calls · 1 stopped · 1 done · 1 file change");
    assert!(!terminal.screen().contains("counts as a no"));
}

#[test]
fn one_no_declines_the_rest_of_the_run_and_the_ending_says_so() {
    let (scratch, mut terminal) = run("", WRITES, "writes.js");
    terminal.answers(&["n Too early\n"]);
    assert_eq!(finish(&scratch, &mut terminal), (Some(0), String::new()));
    terminal.wait_for("Not run, after the no: Write (file path: b), Write (file path: c), Write (file path: d)", 1);
    assert_says(terminal.screen(), "Write 4 files: you said no, so none of it ran: “Too early”");
    assert_says(terminal.screen(), "4 calls · 1 declined · 3 not run");
}

#[test]
fn after_a_no_the_person_sees_no_failure_no_source_and_no_words_for_the_model() {
    let script = WRITES.replace(".catch(() => {})", "");
    let (scratch, mut terminal) = run("", &script, "writes.js");
    terminal.answers(&["n\n"]);
    assert_eq!(finish(&scratch, &mut terminal), (Some(1), String::new()));
    terminal.wait_for("so none of it ran", 1);
    let screen = terminal.screen();
    assert_says(&screen, "■ Declined: writes.js");
    for words in ["ailed", "tools.Write", "another way", "tep ", "mode"] {
        assert!(!screen.contains(words), "{words}: {screen}");
    }

    let (scratch, mut terminal) = run("", &script, "writes.js > result");
    terminal.answers(&["n\n"]);
    terminal.finish();
    assert_says(scratch.read("result").unwrap(), "another way");
}

#[test]
fn a_question_that_expires_is_a_no() {
    let (scratch, mut terminal) = run("[limits]\nquestion_seconds = 4", WRITES, "writes.js");
    terminal.wait_for("There was no answer", 1);
    assert_eq!(finish(&scratch, &mut terminal), (Some(0), String::new()));
}

#[test]
fn one_yes_covers_a_plan_but_for_the_rows_that_are_left_out() {
    let (scratch, mut terminal) = run("", WRITES, "writes.js");
    terminal.answers(&["x 9\n", "x 2-3\n", "i 3\n", "r\n", "p\n"]);
    assert_eq!(finish(&scratch, &mut terminal), (Some(0), "acd".to_owned()));
    terminal.wait_for("Left out: Write (file path: b)", 1);
    assert_says(terminal.screen(), "The plan of 4 rows: allowed, without row 2");
    for words in [
        "? Write 4 ",
        "“9” is not a row",
        "Left out: rows 2-3.",
        "keeps row 2 out",
        "! 4 calls · 1 left out · 3 done",
        "Wrote 3 files (and 1 left out)",
        "? Write 2 files",
        "[ ] 3 │ file path: c",
    ] {
        assert_says(terminal.screen(), words);
    }
}

#[test]
fn a_plain_loop_goes_on_past_a_row_that_is_left_out_and_its_note_is_dropped() {
    let script = "for (const n of 'abcd') { await tools.Write({ file_path: n, content: '' }); note('Saved ' + n) }";
    let (scratch, mut terminal) = run("", script, "writes.js --durable");
    terminal.answers(&["x 2\n", "y\n", "l\n", "p 3\n", "p: Not b\n"]);
    assert_eq!(finish(&scratch, &mut terminal), (Some(0), "acd".to_owned()));
    terminal.wait_for("Left out: Write (file path: b)", 1);
    let screen = terminal.screen();
    assert_says(&screen, "keeps row 2 out");
    assert_says(&screen, "aren't kept for later");
    assert_says(&screen, "without row 2: “Not b”");
    assert!(!screen[screen.rfind("! 4 calls").unwrap()..].contains("Saved"), "{screen}");
}

#[test]
fn an_unusual_row_comes_first_and_is_left_out_unless_it_is_taken_in() {
    let script =
        "for (const n of 'abcd') await tools.Write({ file_path: n, content: n == 'c' ? 'x'.repeat(900) : '' })";
    let (scratch, mut terminal) = run("", script, "writes.js");
    terminal.answers(&["p\n"]);
    assert_eq!(finish(&scratch, &mut terminal), (Some(0), "abd".to_owned()));
    terminal.wait_for("Left out: Write (file path: c)", 1);
    let screen = terminal.screen();
    assert!(screen.find("[ ] 3 │").unwrap() < screen.find("[x] 1 │").unwrap(), "{screen}");

    let (scratch, mut terminal) = run("", script, "writes.js");
    terminal.answers(&["i 3\n", "p\n"]);
    assert_eq!(finish(&scratch, &mut terminal), (Some(0), "abcd".to_owned()));
}

#[test]
fn a_row_opens_to_its_diff_and_its_text_stays_text() {
    let script = r"for (const n of 'ab') await tools.Write({ file_path: n, content: n + '\x1b]0;x\x07\u202e\n' })";
    let (scratch, mut terminal) = run("", script, "writes.js");
    terminal.answers(&["o 2\n", "m\n", "\n"]);
    assert_eq!(finish(&scratch, &mut terminal), (Some(1), String::new()));
    assert_says(terminal.screen(), r"┊ +b\u{1b}]0;x\u{7}\u{202e}");
    assert!(!terminal.screen().contains(['\x07', '\u{202e}']));
}
