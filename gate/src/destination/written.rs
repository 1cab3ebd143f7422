//! The links that are written out in plain text, with or without a scheme.
//!
//! Clients disagree about where a link ends, so each is taken at its longest. A word is read once, from left to right.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use url::{Host, Url};

use super::{Destination, target};

/// Top-level domains that are more often the end of a file's name.
const FILE_ENDINGS: [&str; 12] = ["md", "py", "rs", "sh", "pl", "ps", "so", "cc", "tf", "zip", "mov", "java"];
/// How far an `@` is looked for. Past that, one is taken to follow.
const MAX_PASSWORD: usize = 256;
/// What a sentence, or emphasis, puts after a link.
const CLOSING_MARKS: &str = ".,;:!?*'’”…。，、；：！？）」";

pub(super) fn links(text: &str) -> impl Iterator<Item = Destination> {
    words(text).flat_map(|word| {
        let read = |word: &str| in_word(word).into_iter().flat_map(destinations).collect::<Vec<_>>();
        let links = read(word);
        match links.is_empty().then(|| percent_decode_str(word).decode_utf8_lossy()) {
            Some(Cow::Owned(decoded)) => words(&decoded).flat_map(read).collect(),
            _ => links,
        }
    })
}

/// Each link as it is written.
pub(super) fn spans(text: &str) -> impl Iterator<Item = &str> {
    words(text).flat_map(in_word)
}

/// `example.com/page` as a URL; nothing for `report.pdf`, `main.rs` or `1.2.3.4`.
pub(super) fn without_scheme(text: &str) -> Option<Url> {
    let (name, rest) = text.split_at(text.find(['/', '?', '#', ':']).unwrap_or(text.len()));
    is_host(name, !rest.is_empty()).then(|| super::url(&format!("https://{text}")))?
}

/// Whether a text that could be a site is more likely a file, as `notes.v2.md` and `main.rs:12` are.
pub(super) fn is_file_name(text: &str) -> bool {
    let name = text.split([':', '#', '?']).next().unwrap_or(text).to_ascii_lowercase();
    let ending = name.rsplit('.').next().unwrap_or_default();
    !text.contains('/') && !name.starts_with("www.") && FILE_ENDINGS.contains(&ending)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| letter.is_whitespace() || matches!(letter, '<' | '>' | '"' | '`' | '|'));
    words.flat_map(|word| word.split("](")).filter(|word| word.contains(['.', ':', '/', '\\', '%']))
}

fn destinations(link: &str) -> Vec<Destination> {
    target::of_known_scheme(link).unwrap_or_else(|| {
        let has_scheme = link.split_once("://").is_some_and(|(scheme, _)| scheme.chars().all(is_in_scheme));
        let url = if has_scheme { super::url(link) } else { super::url(&format!("https://{link}")) };
        vec![url.map_or_else(|| Destination::Unreadable(link.to_owned()), Destination::Url)]
    })
}

fn in_word(word: &str) -> Vec<&str> {
    let (mut links, mut at) = (Vec::new(), 0);
    while let Some(start) = word[at..].find(|letter| is_in_name(letter) || letter == '[').map(|found| at + found) {
        let (before, rest) = word.split_at(start);
        let (length, link) = match rest.strip_prefix('[') {
            Some(inside) => (1, (follows_slashes(before) && starts_with_ipv6(inside)).then_some((0, usize::MAX))),
            None => {
                let name = name_at(rest, follows_slashes(before));
                (name.len(), link_at(before, name, &rest[name.len()..]))
            }
        };
        at = start + length;
        if let Some((skipped, most)) = link {
            let (before, rest) = word.split_at(start + skipped);
            let link = until_closed(before, &rest[..most.min(rest.len())]);
            at = at.max(start + skipped + link.len());
            links.extend(Some(without_closing_marks(before, link)).filter(|link| !link.is_empty()));
        }
    }
    links
}

/// If a link starts in this name: how far in, and the most bytes that it can take.
fn link_at(before: &str, name: &str, after: &str) -> Option<(usize, usize)> {
    let goes_on = |rest: &str| rest.starts_with(|letter| !CLOSING_MARKS.contains(letter) && letter != ')');
    if let Some(rest) = after.strip_prefix(':') {
        let scheme = name.rsplit(|letter: char| !letter.is_ascii_alphanumeric()).next().unwrap_or_default();
        let is_link = match rest.strip_prefix("//") {
            Some(rest) => !rest.trim_start_matches(|letter| CLOSING_MARKS.contains(letter) || letter == ')').is_empty(),
            None => target::is_messaging(scheme) && goes_on(rest.strip_prefix('?').unwrap_or(rest)),
        };
        if is_link {
            return Some((name.len() - scheme.len(), usize::MAX));
        }
    }
    let skipped = name.len() - name.trim_start_matches(['.', '-', '_']).len();
    let host = name[skipped..].trim_end_matches(['.', '-', '_', '。']);
    let port = after.strip_prefix(':').map_or(0, |it| it.bytes().take_while(u8::is_ascii_digit).count());
    let tail = if port > 0 { &after[1 + port..] } else { after };
    let has_path = tail.starts_with(['/', '\\']) || tail.strip_prefix(['?', '#']).is_some_and(goes_on);
    let is_link = if follows_slashes(before) {
        // Whatever stands before an `@` is a user's name, and the host comes after it.
        let mut authority = after.bytes().take_while(|byte| !matches!(byte, b'/' | b'\\')).enumerate();
        let mut has_user = || authority.any(|(at, byte)| byte == b'@' || at > MAX_PASSWORD);
        after.starts_with(['@', ':']) && has_user() || is_host(host, true) || is_announced_host(host, has_path)
    } else {
        let is_in_path = before.strip_suffix(['/', '\\']).is_some_and(|it| it.ends_with(is_in_name));
        let is_in_address = after.starts_with('@') || before.ends_with('@') && !has_path;
        !is_in_path && !is_in_address && is_host(host, has_path || port > 0 && !host.ends_with(char::is_alphabetic))
    };
    let runs_on = has_path || after.starts_with('@') || after.strip_prefix(':').is_some_and(goes_on);
    is_link.then_some((skipped, if runs_on { usize::MAX } else { host.len() }))
}

fn is_in_scheme(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '+' | '-' | '.')
}

/// A browser drops the invisible letters from a host.
fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric()
        || matches!(letter, '.' | '-' | '_' | '%' | '\u{ad}' | '\u{200b}' | '\u{2060}' | '\u{feff}' | '\u{fe0f}')
}

/// Ideographic full stops are dots in a host, but without slashes before it they end a sentence.
fn name_at(text: &str, is_announced: bool) -> &str {
    let mut letters = text.char_indices();
    let ends = |(at, letter): &(usize, char)| {
        let is_dot = is_announced && matches!(letter, '。' | '．' | '｡');
        !is_in_name(*letter) && !is_dot || *at > 0 && text[*at..].starts_with("..")
    };
    &text[..letters.find(ends).map_or(text.len(), |(at, _)| at)]
}

/// Whether a host is announced, by `//`, `\\` or a web scheme with any number of slashes.
fn follows_slashes(before: &str) -> bool {
    let rest = before.trim_end_matches(['/', '\\']);
    let scheme = rest.strip_suffix(':').and_then(|it| it.rsplit(|letter: char| !letter.is_ascii_alphabetic()).next());
    scheme.is_some_and(target::is_web) || before.len() - rest.len() >= 2 && !rest.ends_with(char::is_alphanumeric)
}

fn starts_with_ipv6(text: &str) -> bool {
    let rest = text.trim_start_matches(|letter: char| letter.is_ascii_hexdigit() || matches!(letter, ':' | '.'));
    rest.starts_with(']') && text[..text.len() - rest.len()].parse::<std::net::Ipv6Addr>().is_ok()
}

/// Whether a name reads as a host with nothing to announce it.
fn is_host(name: &str, has_path: bool) -> bool {
    if name.is_ascii() && !name.contains(['.', '%']) {
        return false;
    }
    match Host::parse(name) {
        Ok(Host::Domain(domain)) => domain.trim_end_matches('.').rsplit_once('.').is_some_and(|(name, ending)| {
            let is_file = !has_path && !name.contains('.') && FILE_ENDINGS.contains(&ending);
            name.starts_with("www.") || (tld::exist(ending) || ending.starts_with("xn--")) && !is_file
        }),
        Ok(_) => has_path && name.matches('.').count() == 3,
        Err(_) => false,
    }
}

/// After slashes, an address can be one number. A small one, as in `n //2`, is nobody's.
fn is_announced_host(name: &str, has_path: bool) -> bool {
    match Host::parse(name) {
        Ok(Host::Domain(domain)) => has_path && domain.contains('.'),
        Ok(Host::Ipv4(address)) => address.octets()[0] > 0 && (has_path || !name.contains('.')),
        _ => false,
    }
}

/// Up to the end of the bracket or quotation that opens just before it.
fn until_closed<'a>(before: &str, link: &'a str) -> &'a str {
    let (open, close) = match before.chars().next_back() {
        Some('\'') => return link.split('\'').next().unwrap_or(link),
        Some('[') => ('[', ']'),
        // A Markdown target is a word of its own here.
        Some('(') | None => ('(', ')'),
        _ => return link,
    };
    let mut depth = 0;
    let closes = |(at, letter): &(usize, char)| {
        depth += i32::from(*letter == open) - i32::from(*letter == close);
        // Text that runs straight on may still be a part of the link.
        let runs_on = || link[at + 1..].starts_with(|next: char| next.is_ascii_alphanumeric() || "@/%".contains(next));
        *letter == close && depth < 0 && !runs_on()
    };
    &link[..link.char_indices().find(closes).map_or(link.len(), |(at, _)| at)]
}

fn without_closing_marks<'a>(before: &str, mut link: &'a str) -> &'a str {
    let unopened = |open, close| link.matches(close).count().saturating_sub(link.matches(open).count());
    let mut brackets = [(')', unopened('(', ')')), (']', unopened('[', ']')), ('}', unopened('{', '}'))];
    while let Some(last) = link.chars().next_back() {
        match brackets.iter_mut().find(|(close, left)| *close == last && *left > 0) {
            Some((_, left)) => *left -= 1,
            None if CLOSING_MARKS.contains(last) || matches!(last, '_' | '~') && before.ends_with(last) => {}
            None => break,
        }
        link = &link[..link.len() - last.len_utf8()];
    }
    link.strip_suffix("'s").or(link.strip_suffix("’s")).unwrap_or(link)
}
