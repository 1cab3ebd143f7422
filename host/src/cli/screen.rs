//! The live story's place on standard error.

use std::io::{self, IsTerminal, Write};

use sluicegate_ui_events::terminal::inert;

use super::output;

pub struct Screen {
    can_redraw: bool,
    /// The lines above the cursor that the next drawing replaces.
    drawn: usize,
}

impl Screen {
    pub fn new() -> Self {
        let can_redraw = io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        Self { can_redraw, drawn: 0 }
    }

    /// One short of the real width, where terminals differ on whether the line wraps.
    pub fn width(&self) -> usize {
        size().map_or(100, |(columns, _)| columns - 1)
    }

    /// Shows lines in place of the last ones. A log file gets none of them.
    pub fn draw(&mut self, lines: &[String]) {
        if !self.can_redraw {
            return;
        }
        // The cursor can't go back up past the top of the window.
        let lines = &lines[..lines.len().min(size().map_or(24, |(_, rows)| rows - 1))];
        // The return comes first because Ctrl-C leaves "^C" on the cursor's line.
        let mut frame = if self.drawn > 0 { format!("\r\x1b[{}A", self.drawn) } else { String::new() };
        frame.extend(lines.iter().map(|line| format!("\x1b[K{}\n", inert(line))));
        if self.drawn > 0 {
            frame += "\x1b[J";
        }
        io::stderr().write_all(frame.as_bytes()).ok();
        self.drawn = lines.len();
    }

    /// Shows lines that stay.
    pub fn keep(&mut self, lines: &[String]) {
        self.draw(&[]);
        lines.iter().for_each(|line| output::tell(line));
    }
}

fn size() -> Option<(usize, usize)> {
    let size = rustix::termios::tcgetwinsize(io::stderr()).ok().filter(|size| size.ws_col > 1 && size.ws_row > 1)?;
    Some((size.ws_col.into(), size.ws_row.into()))
}
