//! Finds tools by words, ranked over their names and descriptions.

use std::collections::HashSet;
use std::sync::Arc;

use crate::tool::Declared;

/// The best matches first. A rare word counts for more than a common one, and a name for more than a description.
pub fn search<'a>(tools: &'a [Arc<Declared>], query: &str, limit: usize) -> Vec<&'a Arc<Declared>> {
    let texts: Vec<_> = tools
        .iter()
        .map(|tool| (words(&tool.spec().name), words(tool.spec().description.as_deref().unwrap_or_default())))
        .collect();
    let mut scores = vec![0.0; tools.len()];
    for word in words(sluicegate_protocol::text::cut(query, 400).0) {
        let weight = |(name, description): &(HashSet<String>, HashSet<String>)| {
            // Sharing the name with fewer other words makes a closer match.
            let in_name = if name.contains(&word) { 2.0 + 1.0 / name.len() as f64 } else { 0.0 };
            in_name + f64::from(description.contains(&word))
        };
        let matches = texts.iter().filter(|text| weight(text) > 0.0).count();
        let rarity = (1.0 + tools.len() as f64 / matches.max(1) as f64).ln();
        scores.iter_mut().zip(&texts).for_each(|(score, text)| *score += weight(text) * rarity);
    }
    let mut ranked: Vec<_> = scores.into_iter().zip(tools).filter(|(score, _)| *score > 0.0).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.into_iter().take(limit).map(|(_, tool)| tool).collect()
}

/// Split at punctuation and at `camelCase`, in lower case, without a plural's `s`.
fn words(text: &str) -> HashSet<String> {
    let mut spaced = String::with_capacity(text.len());
    let mut after_lower = false;
    for char in text.chars() {
        spaced.extend((after_lower && char.is_uppercase()).then_some(' '));
        spaced.extend(char.to_lowercase());
        after_lower = char.is_lowercase();
    }
    let each = spaced.split(|char: char| !char.is_alphanumeric()).filter(|word| !word.is_empty());
    each.map(|word| word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word).to_owned()).collect()
}
