//! The destinations that a text names, each as a whole token.

use super::{Destination, url, url_key, written};
use crate::key::Key;

/// Everything that the person's own words vouch for.
pub(crate) fn by_person(message: &str) -> Vec<Key> {
    let mut keys = Vec::new();
    for token in tokens(message) {
        keys.extend(Destination::parse(token).iter().filter_map(Destination::key));
        // Written without a scheme, it stands for that one URL under either.
        if token.contains('.') && !token.contains("://") {
            let urls = ["http", "https"].into_iter().filter_map(|scheme| url(&format!("{scheme}://{token}")));
            keys.extend(urls.map(|url| url_key(&url)));
        }
    }
    keys.sort_unstable();
    keys.dedup();
    keys
}

/// What looks like a destination in a stranger's text, so that a question can say where one came from.
pub(crate) fn sighted(text: &str) -> impl Iterator<Item = Key> {
    let is_account = |token: &str| token.len() >= 8 && token.bytes().filter(u8::is_ascii_digit).count() >= 6;
    let likely = move |token: &&str| token.len() <= 256 && (token.contains('@') || is_account(token));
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
        let is_separator = |letter| ",;<>()[]\"“”，、。".contains(letter);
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
