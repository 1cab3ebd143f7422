//! Finds tools by words in any language, ranked over their names and descriptions.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::tool::Declared;

/// Marks that writers often leave out: accents, and the vowels of Hebrew and Arabic.
const OPTIONAL_MARKS: [RangeInclusive<char>; 3] = ['\u{300}'..='\u{36f}', '\u{591}'..='\u{5c7}', '\u{64b}'..='\u{65f}'];
/// Scripts that put no space between words, or join particles to them: Thai, Lao, Myanmar, Khmer, kana and Hangul.
const UNSPACED: [RangeInclusive<char>; 5] = [
    '\u{e00}'..='\u{eff}',
    '\u{1000}'..='\u{109f}',
    '\u{1780}'..='\u{17ff}',
    '\u{3040}'..='\u{30ff}',
    '\u{ac00}'..='\u{d7af}',
];
/// Han, in which one character may be a word.
const HAN: [RangeInclusive<char>; 2] = ['\u{3400}'..='\u{9fff}', '\u{20000}'..='\u{3ffff}'];
/// What another form of a word, or a compound with it, counts for.
const RELATED: f64 = 0.4;

/// The best matches first. A rare word counts for more than a common one, and a name for more than a description.
pub fn search<'a>(tools: &'a [Arc<Declared>], query: &str, limit: usize) -> Vec<&'a Arc<Declared>> {
    let texts =
        tools.iter().map(|tool| (tool.spec().name.as_str(), tool.spec().description.as_deref().unwrap_or_default()));
    ranked(texts, query).into_iter().take(limit).map(|at| &tools[at]).collect()
}

fn ranked<'a>(texts: impl Iterator<Item = (&'a str, &'a str)>, query: &str) -> Vec<usize> {
    let texts: Vec<_> = texts.map(|(name, description)| (words(name), words(description))).collect();
    let vocabulary: BTreeSet<_> = texts.iter().flat_map(|(name, description)| name.iter().chain(description)).collect();
    let mut scores = vec![0.0; texts.len()];
    for word in words(sluicegate_protocol::text::cut(query, 400).0) {
        let related: BTreeSet<_> =
            vocabulary.iter().filter(|other| are_related(&word, other)).map(|it| (*it).clone()).collect();
        let found = |text: &BTreeSet<String>| match text.contains(&word) {
            true => 1.0,
            false => RELATED * f64::from(!text.is_disjoint(&related)),
        };
        // Sharing the name with fewer other words makes a closer match.
        let weight = |(name, description): &(BTreeSet<_>, _)| {
            found(name) * (2.0 + 1.0 / name.len().max(1) as f64) + found(description)
        };
        let weights: Vec<_> = texts.iter().map(weight).collect();
        let matches = weights.iter().filter(|weight| **weight > 0.0).count();
        let rarity = (1.0 + texts.len() as f64 / matches.max(1) as f64).ln();
        scores.iter_mut().zip(weights).for_each(|(score, weight)| *score += weight * rarity);
    }
    let mut ranked: Vec<_> = (0..texts.len()).filter(|at| scores[*at] > 0.0).collect();
    ranked.sort_by(|a, b| scores[*b].total_cmp(&scores[*a]));
    ranked
}

/// Whether one holds the other, as `Rechnungsnummer` does `Rechnung`, or they differ only in their endings.
fn are_related(one: &str, other: &str) -> bool {
    let (short, long) = if one.len() <= other.len() { (one, other) } else { (other, one) };
    let letters = short.chars().count();
    let shared = short.chars().zip(long.chars()).take_while(|(a, b)| a == b).count();
    // Three Latin letters are in too many words. In Arabic or Hebrew they are a root.
    let least = if short.is_ascii() { 4 } else { 3 };
    letters >= least && (long.contains(short) || (shared >= least && 3 * shared >= 2 * letters))
}

/// Split at punctuation and at `camelCase`, in lower case, without accents or a plural's `s`. Text without spaces gives
/// each pair of neighbouring characters.
fn words(text: &str) -> BTreeSet<String> {
    let is_in = |ranges: &[RangeInclusive<char>], char: char| ranges.iter().any(|range| range.contains(&char));
    let is_unspaced = |char| is_in(&UNSPACED, char) || is_in(&HAN, char);
    let (mut spaced, mut before) = (String::with_capacity(text.len()), ' ');
    for char in text.nfkd().filter(|char| !is_in(&OPTIONAL_MARKS, *char)).nfc() {
        let starts_a_word = (before.is_lowercase() && char.is_uppercase()) || is_unspaced(before) != is_unspaced(char);
        spaced.extend(starts_a_word.then_some(' '));
        // By way of capitals, so that ß is ss, ς is σ and ı is i.
        spaced.extend(char.to_uppercase().flat_map(char::to_lowercase));
        before = char;
    }
    let mut words = BTreeSet::new();
    for word in
        spaced.split(|char: char| !char.is_alphanumeric() && !is_combining_mark(char)).filter(|it| !it.is_empty())
    {
        let chars: Vec<_> = word.chars().collect();
        if is_unspaced(chars[0]) && chars.len() > 1 {
            words.extend(chars.windows(2).map(String::from_iter));
            words.extend(chars.iter().filter(|char| is_in(&HAN, **char)).map(char::to_string));
        } else {
            words.insert(word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word).to_owned());
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::ranked;

    #[test]
    fn a_query_finds_its_tool_in_each_language() {
        let pairs = [
            ("Refunds an invoice.", "refunding invoices"),
            ("查询客户的订单状态", "订单"),
            ("给用户发送电子邮件", "怎么发邮件"),
            ("カレンダーに予定を追加します", "ｶﾚﾝﾀﾞｰ"),
            ("고객의 주문을 취소합니다", "주문 취소"),
            ("ค้นหาสินค้าในคลัง", "สินค้า"),
            ("Возвращает список счетов клиента", "счета клиентов"),
            ("Ändert die Lieferadresse einer Bestellung", "Adresse ändern"),
            ("Sucht eine Straße", "STRASSE"),
            ("Crée un événement", "evenement"),
            ("إرسال الفاتورة إلى العميل", "فاتورة"),
            ("ग्राहक का भुगतान खोजें", "भुगतान"),
            ("Tìm kiếm hóa đơn", "tim kiem"),
        ];
        for (at, (_, query)) in pairs.iter().enumerate() {
            let found = ranked(pairs.iter().map(|(description, _)| ("tool", *description)), query);
            assert_eq!(found.first(), Some(&at), "{query}");
        }
        assert!(ranked(pairs.iter().map(|(description, _)| ("tool", *description)), "天气 weather").is_empty());
    }
}
