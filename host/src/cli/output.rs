//! Printing. Whatever a script or a file name holds, no escape code gets out.

use std::io::{self, Write};

use serde::Serialize;
use sluicegate_ui_events::terminal::inert;

use crate::Error;

/// Prints a command's result on standard output.
pub fn print(text: &str) -> Result<(), Error> {
    write(&inert(text))
}

/// Prints one line of JSON that parses to exactly `value`.
pub fn print_json(value: &impl Serialize) -> Result<(), Error> {
    let json = serde_json::to_string(value).map_err(|error| Error::unavailable(error.to_string()))?;
    let mut safe = String::with_capacity(json.len());
    for character in json.chars() {
        // JSON requires escapes only below U+0020, but terminals act on these too.
        match character {
            '\u{7f}'..='\u{9f}'
            | '\u{61c}'
            | '\u{200e}'
            | '\u{200f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2066}'..='\u{2069}' => {
                safe += &format!("\\u{:04x}", u32::from(character));
            }
            _ => safe.push(character),
        }
    }
    write(&safe)
}

/// Tells the person something on standard error. If that is closed there is nobody to tell.
pub fn tell(text: &str) {
    writeln!(io::stderr(), "{}", inert(text)).ok();
}

/// For a cell. A line break could otherwise forge a row.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A time in milliseconds since the epoch, for a cell.
pub fn utc(at: u64) -> String {
    jiff::Timestamp::from_millisecond(at as i64).unwrap_or_default().strftime("%F %T").to_string()
}

/// Rows in columns.
pub fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = std::iter::once(heading.map(str::to_owned)).chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| -> String {
        row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

fn write(text: &str) -> Result<(), Error> {
    match writeln!(io::stdout(), "{text}") {
        // The reader, such as `head`, has had enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.map_err(|error| Error::unavailable(format!("Can't write the result: {error}."))),
    }
}
