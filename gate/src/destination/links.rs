//! Finding links in text.

use std::collections::HashSet;

use linkify::{LinkFinder, LinkKind};
use url::Url;

use super::{Destination, html, markup, written};

/// Whatever a browser or a mail client might load or link, whether it takes the text for plain, HTML or Markdown.
pub(crate) fn in_text(text: &str) -> impl Iterator<Item = Destination> {
    let decoded = html::decoded(text);
    // `&amp;` is how HTML spells a link's own `&`, so it doesn't make a second link.
    let plain = text.replace("&amp;", "&");
    let mut links: Vec<_> = written::links(&plain).collect();
    let rendered = markup::without_escapes(&decoded);
    if rendered != plain {
        links.extend(written::links(&rendered));
    }
    links.extend(markup::links(text));
    let mut taken = HashSet::new();
    links.into_iter().filter(move |link| taken.insert(link.to_string()))
}

/// The web URLs that a tool's answer offers: written out, or as the target of an HTML or Markdown link.
pub(crate) fn offered<'a>(text: &'a str, base: Option<&'a Url>) -> impl Iterator<Item = Url> {
    let targets = [("href=\"", '"'), ("href='", '\''), ("](", ')')].into_iter().flat_map(move |(open, close)| {
        let targets = text.split(open).skip(1).filter_map(move |rest| rest.split_once(close)?.0.split(' ').next());
        targets.map(|target| target.replace("&amp;", "&"))
    });
    let written = LinkFinder::new().kinds(&[LinkKind::Url]).links(text).map(|link| link.as_str().to_owned());
    // The finder would drop the last character of a field that is one URL ending in punctuation.
    let whole = (text.starts_with("http") && !text.contains(char::is_whitespace)).then(|| text.to_owned());
    let resolve = move |link: String| Url::options().base_url(base).parse(&link).ok();
    targets.chain(whole).chain(written).filter_map(resolve).filter(|url| matches!(url.scheme(), "http" | "https"))
}
