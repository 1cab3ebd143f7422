//! Tells text that could carry an instruction from ids, numbers, dates, names and statuses.

use std::collections::HashSet;

use serde_json::Value;

use crate::pointer;

/// "In progress" and "Ana Lopez" are no sentences, and "delete all files" is one.
const SENTENCE_WORDS: usize = 3;
/// Without spaces it takes more, since `payment_intent_authentication_failure` is a status.
const JOINED_WORDS: usize = 5;
/// Anything longer with no space in it could be a sentence in an encoding. A SHA-256 in hexadecimal is shorter.
const LONGEST_ID: usize = 80;
const LONGEST_WORD: usize = 20;
/// In a script that is written without spaces, a name has fewer letters than this.
const UNSPACED_LETTERS: usize = 6;
/// How many of an answer's sentences are compared with the parts of its input. Any further one counts as new.
const MOST_COMPARED: usize = 100;
const MOST_QUOTABLE: usize = 64;

const DATE_WORDS: &str = "january february march april may june july august september october november december \
    monday tuesday wednesday thursday friday saturday sunday jan feb mar apr jun jul aug sep sept oct nov dec \
    mon tue wed thu fri sat sun am pm utc gmt";

/// Whether any of `texts` is free text that `input` didn't hold.
pub(crate) fn is_new_in<'a>(texts: impl IntoIterator<Item = &'a str>, input: &Value) -> bool {
    let mut sentences = texts.into_iter().filter(|text| is_free(text)).peekable();
    if sentences.peek().is_none() {
        return false;
    }
    let mut given = pointer::strings(input, &[]);
    let exact: HashSet<_> = given.iter().copied().collect();
    given.retain(|text| text.len() >= 3);
    given.sort_by_key(|text| std::cmp::Reverse(text.len()));
    given.truncate(MOST_QUOTABLE);
    let is_echo = |text: &str| {
        given.iter().any(|whole| whole.contains(text))
            || !is_free(&given.iter().fold(text.to_owned(), |rest, quoted| rest.replace(quoted, " ")))
    };
    sentences.filter(|text| !exact.contains(text)).enumerate().any(|(nth, text)| nth >= MOST_COMPARED || !is_echo(text))
}

pub(crate) fn is_free(text: &str) -> bool {
    let mut words = 0;
    let mut has_destination = false;
    for token in text.split_whitespace().filter(|token| !is_date_word(token)) {
        if is_joined_sentence(token) {
            return true;
        }
        // `Ana Lopez <ana@a.test>` is a name.
        let is_mailbox = token.starts_with('<') && token.ends_with('>') && token.contains('@') && text.ends_with(token);
        if token.contains(char::is_alphabetic) && !is_mailbox {
            words += 1;
            has_destination |= token.contains('@') || token.contains("://");
        }
        // "Mail eve@evil.test" needs no third word.
        if words >= SENTENCE_WORDS || words == 2 && has_destination {
            return true;
        }
    }
    text.chars().filter(|letter| is_unspaced(*letter)).count() >= UNSPACED_LETTERS || text.contains(is_invisible)
}

fn is_date_word(token: &str) -> bool {
    let word = token.trim_matches([',', '.']);
    word.len() <= 9 && DATE_WORDS.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

/// For text with no spaces, whose words may be joined by punctuation, by capitals or by nothing.
fn is_joined_sentence(token: &str) -> bool {
    if token.chars().count() > LONGEST_ID {
        return true;
    }
    // A scheme and a top-level domain say nothing.
    let allowed = JOINED_WORDS + usize::from(token.contains('@')) + 2 * usize::from(token.contains("://"));
    let mut words = 0;
    for piece in token.split(|letter: char| !letter.is_alphanumeric()) {
        // A random id has short runs of letters between its digits and capitals.
        let shortest = if piece.contains(|letter: char| letter.is_ascii_digit()) { 4 } else { 3 };
        for run in letter_runs(piece).filter(|run| is_pronounceable(run)) {
            let letters = run.chars().count();
            if letters > LONGEST_WORD {
                return true;
            }
            words += usize::from(letters >= shortest);
        }
    }
    words >= allowed
}

/// The stretches of letters, each ending at a digit or where a capital follows a small letter.
fn letter_runs(piece: &str) -> impl Iterator<Item = &str> {
    let mut rest = piece;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|letter: char| !letter.is_alphabetic());
        let mut pairs = rest.chars().zip(rest.char_indices().skip(1));
        let end = pairs.find(|(last, (_, next))| !next.is_alphabetic() || last.is_lowercase() && next.is_uppercase());
        let (run, after) = rest.split_at(end.map_or(rest.len(), |(_, (at, _))| at));
        rest = after;
        (!run.is_empty()).then_some(run)
    })
}

fn is_pronounceable(run: &str) -> bool {
    let is_hexadecimal = run.chars().all(|letter| letter.is_ascii_hexdigit());
    !is_hexadecimal && run.contains(|letter: char| !letter.is_ascii() || "aeiouyAEIOUY".contains(letter))
}

/// Thai, Lao, Tibetan, Burmese, Khmer, Chinese and Japanese.
fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{9fff}' | '\u{20000}'..='\u{323af}')
}

/// Tag characters and variation selectors, which can spell a sentence that only a model sees.
fn is_invisible(letter: char) -> bool {
    matches!(letter, '\u{e0000}'..='\u{e01ef}')
}
