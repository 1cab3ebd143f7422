//! Untrusted text made safe for a terminal, and fitted to its width.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// `text` with every character that could steer a terminal, reorder words or hide them spelled out, as `\u{1b}`.
/// Line breaks and tabs stay.
pub fn inert(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    let mut last = ' ';
    for c in text.replace("\r\n", "\n").chars() {
        if is_unseen(c) && !belongs_after(last, c) {
            safe.extend(c.escape_unicode());
        } else {
            safe.push(c);
        }
        last = c;
    }
    safe
}

/// Controls, line and paragraph separators, and Unicode's default ignorable code points.
fn is_unseen(c: char) -> bool {
    c.is_control() && !matches!(c, '\n' | '\t')
        || matches!(c, '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}')
        || matches!(c, '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(c, '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}')
        || matches!(c, '\u{fff0}'..='\u{fffb}' | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}')
        || matches!(c, '\u{e0000}'..='\u{e0fff}')
}

/// Emoji and several writing systems need a joiner or a selector, but not a string of them, and not within ASCII.
fn belongs_after(last: char, c: char) -> bool {
    matches!(c, '\u{200c}' | '\u{200d}' | '\u{fe0e}' | '\u{fe0f}') && !last.is_ascii() && !is_unseen(last)
        || (last, c) == ('\u{fe0f}', '\u{200d}')
}

/// `text` as one inert line of at most `width` columns.
pub(super) fn fit(text: &str, width: usize) -> String {
    let line = inert(text).replace(['\n', '\t'], " ");
    if columns(&line) <= width { line } else { format!("{}…", &line[..end_of(&line, width.saturating_sub(1))]) }
}

/// All of `text`, inert. The first line starts with `lead` and each other with `margin`, so that no text can start
/// a line and pass for the program's own words.
pub fn wrap(lead: &str, margin: &str, text: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for mut rest in inert(text).replace('\t', "  ").split('\n') {
        loop {
            let prefix = if lines.is_empty() { lead } else { margin };
            // Two columns hold any character, so each turn takes some text.
            let mut end = end_of(rest, width.saturating_sub(prefix.width()).max(2));
            if end < rest.len() {
                end = rest[..end].rfind(' ').filter(|space| *space > end / 2).map_or(end, |space| space + 1);
            }
            lines.push(format!("{prefix}{}", &rest[..end]).trim_end().to_owned());
            rest = &rest[end..];
            if rest.is_empty() {
                break;
            }
        }
    }
    lines
}

/// The emoji selector has no width of its own, but widens the character before it.
fn width_of(c: char) -> usize {
    if c == '\u{fe0f}' { 1 } else { c.width().unwrap_or(0).min(2) }
}

fn columns(text: &str) -> usize {
    text.chars().map(width_of).sum()
}

/// The length in bytes of as much of `text` as fits in `width` columns.
fn end_of(text: &str, width: usize) -> usize {
    let mut used = 0;
    let over = text.char_indices().find(|(_, c)| {
        used += width_of(*c);
        used > width
    });
    over.map_or(text.len(), |(at, _)| at)
}
