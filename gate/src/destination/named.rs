//! The destinations that a text names, each as a whole token.

use std::net::Ipv4Addr;

use super::{Destination, url, written};
use crate::key::Key;

/// What opens and what closes a quotation.
const QUOTES: [(char, char); 8] =
    [('"', '"'), ('“', '”'), ('„', '“'), ('\'', '\''), ('‘', '’'), ('`', '`'), ('«', '»'), ('「', '」')];
const MOST_NAME_BYTES: usize = 200;

/// Everything that the person's own words vouch for. An ordinary word or a file's name is no destination.
pub(crate) fn by_person(message: &str) -> Vec<Key> {
    let mut named: Vec<_> = tokens(message).flat_map(in_token).collect();
    named.extend(quoted(message).map(|name| Destination::Token(name.to_owned())));
    for number in message.lines().flat_map(phone_numbers) {
        let as_dialled = number.chars().filter(|it| it.is_ascii_digit() || *it == '+').collect();
        named.extend([number, as_dialled].map(Destination::Token));
    }
    let mut keys: Vec<_> = named.iter().filter_map(Destination::key).collect();
    keys.sort_unstable();
    keys.dedup();
    keys
}

fn in_token(token: &str) -> Vec<Destination> {
    let parsed = Destination::parse(token);
    match parsed.as_slice() {
        [Destination::Url(_)] if token.contains("://") => parsed,
        [Destination::Url(_)] if written::is_file_name(token) => Vec::new(),
        [Destination::Url(_)] => under_either_scheme(token),
        [Destination::Token(_)] if token.parse::<Ipv4Addr>().is_ok() => [under_either_scheme(token), parsed].concat(),
        [Destination::Token(_)] if !is_account(token) => Vec::new(),
        _ => parsed,
    }
}

fn under_either_scheme(site: &str) -> Vec<Destination> {
    ["http", "https"]
        .into_iter()
        .filter_map(|scheme| url(&format!("{scheme}://{site}")))
        .map(Destination::Url)
        .collect()
}

/// `#general`, `@kim`, `sales_team`, `C024BE91L` or `12345678`, but not `please`, `10th` or `2500`.
fn is_account(token: &str) -> bool {
    let is_code = token.len() >= 6 && token.contains(|it: char| it.is_ascii_digit() || it == '_');
    let is_plain = token.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '-' | '_'));
    token.len() > 1 && token.starts_with(['#', '@']) || is_code && is_plain
}

/// The short texts in quotation marks. A mark within a word is an apostrophe.
fn quoted(message: &str) -> impl Iterator<Item = &str> {
    message.char_indices().filter_map(|(at, letter)| {
        let (_, close) = QUOTES.iter().find(|(open, _)| *open == letter)?;
        let rest = &message[at + letter.len_utf8()..];
        let is_in_word = |next: Option<char>| next.is_some_and(|it| it.is_ascii_alphanumeric());
        let mut near = rest.char_indices().take_while(|(at, _)| *at <= MOST_NAME_BYTES);
        let (end, _) = near.find(|(at, it)| it == close && !is_in_word(rest[at + it.len_utf8()..].chars().next()))?;
        let name = &rest[..end];
        (!is_in_word(message[..at].chars().next_back()) && name.trim() == name).then_some(name)
    })
}

/// Each run of words that are digits and a number's punctuation, such as `+1 (555) 010-0199`, with seven digits or more.
fn phone_numbers(line: &str) -> Vec<String> {
    let mut runs = vec![String::new()];
    for word in line.split_whitespace() {
        let part = word.trim_end_matches(|it| ".,;:!?".contains(it));
        let digits = part.trim_start_matches(['(', '+']);
        let is_part = digits.starts_with(|it: char| it.is_ascii_digit())
            && digits.chars().all(|it| it.is_ascii_digit() || "()-.".contains(it));
        if !is_part || part.contains('+') {
            runs.push(String::new());
        }
        if let Some(run) = runs.last_mut().filter(|_| is_part) {
            run.extend([" ", part]);
        }
        if part != word {
            runs.push(String::new());
        }
    }
    let is_long = |run: &&str| run.bytes().filter(u8::is_ascii_digit).count() >= 7;
    runs.iter().map(|run| run.trim_start()).filter(is_long).map(str::to_owned).collect()
}

/// What looks like a destination in a stranger's text, so that a question can say where one came from.
pub(crate) fn sighted(text: &str) -> impl Iterator<Item = Key> {
    marked_words(text).filter(|word| may_be_destination(word)).flat_map(sighted_in_words)
}

/// Whether every destination that is sighted has such a byte.
fn is_mark(byte: u8) -> bool {
    matches!(byte, b'.'..=b':' | b'@' | b'\\' | b'%')
}

/// The words that have a mark, which in prose are few.
fn marked_words(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let bytes = rest.as_bytes();
        let mark = bytes.iter().position(|byte| is_mark(*byte))?;
        let start = bytes[..mark].iter().rposition(u8::is_ascii_whitespace).map_or(0, |at| at + 1);
        let end = bytes[mark..].iter().position(u8::is_ascii_whitespace).map_or(bytes.len(), |at| mark + at);
        let word = &rest[start..end];
        rest = &rest[end..];
        Some(word)
    })
}

/// Not a word that only ends a sentence, nor a small number.
fn may_be_destination(word: &str) -> bool {
    let inner = word.trim_end_matches(['.', ',', ':']);
    is_number(word) || inner.bytes().any(|byte| is_mark(byte) && !byte.is_ascii_digit())
}

fn is_number(token: &str) -> bool {
    token.len() >= 8 && token.bytes().filter(u8::is_ascii_digit).count() >= 6
}

fn sighted_in_words(text: &str) -> impl Iterator<Item = Key> {
    let likely = |token: &&str| token.len() <= 256 && (token.contains('@') || is_number(token));
    let others = tokens(text).flat_map(|token| token.split(['=', ':'])).filter(likely);
    let others = others.flat_map(|token| Destination::parse(token.trim_matches('\'')));
    others.chain(written::links(text)).filter_map(|destination| destination.grant_key())
}

fn tokens(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace().flat_map(|word| -> Vec<&str> {
        // A URL is one token, whatever addresses or hosts its path holds.
        if word.contains("://") {
            return written::spans(word).filter(|link| link.contains("://")).collect();
        }
        let is_separator = |letter| {
            matches!(letter, ',' | ';' | '<' | '>' | '(' | ')' | '[' | ']' | '"' | '“' | '”' | '，' | '、' | '。')
        };
        let parts = if word.contains('/') { vec![word] } else { word.split(is_separator).collect() };
        parts.into_iter().map(unwrapped).filter(|token| !token.is_empty()).collect()
    })
}

/// A token without the punctuation of the sentence around it.
fn unwrapped(token: &str) -> &str {
    let token = token.trim_matches(|letter| ".,;:!?'‘’\"“”`*<>()[]".contains(letter));
    let token = token.strip_prefix("mailto:").unwrap_or(token);
    token.strip_suffix("'s").or(token.strip_suffix("’s")).unwrap_or(token)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(3000) })]

        #[test]
        fn the_words_that_are_skipped_hold_no_destination(
            text in r"(kim|evil|com|www|https|mailto|tel|555|0199|%2e|é|。|\u{a0}|[ \n.,:/@\\<>()=+-]){0,14}",
        ) {
            prop_assert_eq!(sighted(&text).collect::<BTreeSet<_>>(), sighted_in_words(&text).collect());
        }
    }
}
