//! What `./x demo` does.

use std::process::Command;

use serde_json::{Value, json};

use crate::pty::Terminal;
use crate::scratch::{Scratch, assert_says};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples");

#[test]
fn the_example_files_the_invoices_and_undo_puts_them_back() {
    let scratch = Scratch::new("");
    assert!(Command::new(format!("{EXAMPLES}/make-inbox")).arg(&scratch.workspace).status().unwrap().success());
    let count = |folder| std::fs::read_dir(scratch.workspace.join(folder)).map_or(0, Iterator::count);
    let invoice = scratch.read("inbox/005.eml").unwrap();

    let script = format!("{EXAMPLES}/file-invoices.ts");
    let run = scratch.cli(&["run", &script, "--workspace", ".", "--mode", "acceptEdits", "--json"], "");
    assert_eq!(run.code, Some(0), "{run:?}");
    let value = &serde_json::from_str::<Value>(&run.stdout).unwrap()["value"];
    assert_eq!([&value["read"], &value["filed"]], [&json!(300), &json!(60)]);
    assert_eq!(["inbox", "invoices", "invoices/Brook Hosting"].map(count), [240, 4, 15]);
    assert_eq!(scratch.read("invoices/Brook Hosting/INV-1005.eml").unwrap(), invoice);

    assert_eq!(scratch.cli(&["undo"], "").code, Some(0));
    assert_eq!(["inbox", "."].map(count), [300, 1]);
}

#[test]
fn at_a_terminal_the_example_asks_once() {
    let scratch = Scratch::new("");
    assert!(Command::new(format!("{EXAMPLES}/make-inbox")).arg(&scratch.workspace).status().unwrap().success());
    std::fs::copy(format!("{EXAMPLES}/file-invoices.ts"), scratch.workspace.join("job.ts")).unwrap();
    let mut terminal = Terminal::start(&scratch, "run job.ts");
    terminal.answer(1, "p\n");
    assert_eq!(terminal.finish(), Some(0));
    assert_says(terminal.screen(), "? Move 60 ");
    assert_eq!(std::fs::read_dir(scratch.workspace.join("inbox")).unwrap().count(), 240);
}
