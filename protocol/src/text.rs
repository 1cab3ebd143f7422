//! Small rules for text that every part words alike.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// `text` as a keyboard types it. A Mac saves accents as characters of their own, and some spaces as no-break ones.
pub fn as_typed(text: &str) -> Cow<'_, str> {
    let is_no_break = |letter: char| matches!(letter, '\u{a0}' | '\u{202f}');
    if text.is_ascii() || unicode_normalization::is_nfc(text) && !text.contains(is_no_break) {
        return text.into();
    }
    text.nfc().map(|letter| if is_no_break(letter) { ' ' } else { letter }).collect()
}

/// The spellings that a typed name may have on disk: accents joined or apart, and a narrow space before AM or PM.
pub fn spellings(name: &str) -> Vec<String> {
    let typed = as_typed(name);
    let narrow = typed.replace(" AM", "\u{202f}AM").replace(" PM", "\u{202f}PM");
    let mut all = vec![typed.nfd().collect(), narrow.nfd().collect(), typed.into_owned(), narrow];
    all.sort();
    all.dedup();
    all
}

/// The first `max` characters of `text`, and how many were left.
pub fn cut(text: &str, max: usize) -> (&str, usize) {
    match end_of(text, max) {
        Some(end) => (&text[..end], text[end..].chars().count()),
        None => (text, 0),
    }
}

/// `text` in at most `max` characters, ending in an ellipsis if it was longer.
pub fn clip(text: &str, max: usize) -> String {
    match end_of(text, max) {
        Some(_) => text.chars().take(max.saturating_sub(1)).chain(['…']).collect(),
        None => text.to_owned(),
    }
}

/// Where the first `max` characters end, if there are more.
fn end_of(text: &str, max: usize) -> Option<usize> {
    (text.len() > max).then(|| text.char_indices().nth(max))?.map(|(end, _)| end)
}

/// "1 call", "2 calls".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// "a, b and 3 more": the first `max` of a list.
pub fn list<T: AsRef<str>>(items: impl IntoIterator<Item = T>, max: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(max).map(|item| item.as_ref().to_owned()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// One word for a shell, in a command that the person is shown.
pub fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|it| it.is_alphanumeric() || "/._-:+".contains(it));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// Up to three of `known` that `name` may have been meant as, nearest first.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let name = cut(name, 100).0.to_lowercase();
    let likeness = |other: &str| {
        let other = other.to_lowercase();
        let part = name.len().min(other.len()) >= 3 && (other.contains(&name) || name.contains(&other));
        strsim::normalized_damerau_levenshtein(&name, &other).max(if part { 0.6 } else { 0.0 })
    };
    let mut near: Vec<_> =
        known.into_iter().map(|other| (likeness(other), other)).filter(|(it, _)| *it >= 0.5).collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    near.into_iter().take(3).map(|(_, other)| other).collect()
}
