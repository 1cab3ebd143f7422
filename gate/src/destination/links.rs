//! Finding links in text.

use linkify::{LinkFinder, LinkKind};
use url::{Host, Url};

use super::Destination;

/// Top-level domains that are more often the end of a file's name.
const FILE_ENDINGS: [&str; 12] = ["md", "py", "rs", "sh", "pl", "ps", "so", "cc", "tf", "zip", "mov", "java"];

/// Whatever a mail client might turn into a link, with or without a scheme.
pub(crate) fn in_text(text: &str) -> impl Iterator<Item = Destination> {
    text.split_whitespace().filter(|word| word.contains('.') || word.contains("://")).flat_map(in_word)
}

fn in_word(word: &str) -> Vec<Destination> {
    let mut links = Vec::new();
    for span in LinkFinder::new().url_must_have_scheme(false).spans(word) {
        let text = span.as_str();
        match span.kind() {
            Some(LinkKind::Url) if text.contains("://") => links.extend(Destination::parse(text)),
            Some(LinkKind::Url) => links.extend(without_scheme(text).map(Destination::Url)),
            // The finder gave up on it, which doesn't mean that a browser would.
            None if text.contains("://") => links.push(Destination::Unreadable(text.to_owned())),
            // To a browser, `//user@host/path` is a link.
            Some(LinkKind::Email) if text.contains("//") || word[span.end()..].starts_with(['/', '\\']) => {
                links.push(Destination::Unreadable(text.to_owned()));
            }
            // The finder also passes over `//host/path` and `https:host/path`.
            None => {
                let parts = text.split(['"', '\'', '<', '>', '(', ')', ':', '=']);
                let parts = parts.map(|part| part.trim_start_matches(['/', '\\'])).filter(|part| part.contains('.'));
                links.extend(parts.filter_map(without_scheme).map(Destination::Url));
            }
            _ => {}
        }
    }
    links
}

/// `example.com/page` as a URL; nothing for `report.pdf`, `main.rs` or `1.2.3.4`.
pub(crate) fn without_scheme(text: &str) -> Option<Url> {
    let url = super::url(&format!("https://{text}"))?;
    let is_bare = !text.contains(['/', '?', '#', ':']);
    let is_link = match url.host()? {
        Host::Domain(domain) => {
            let (name, ending) = domain.trim_end_matches('.').rsplit_once('.')?;
            let is_file = is_bare && !name.contains('.') && FILE_ENDINGS.contains(&ending);
            name.starts_with("www.") || (tld::exist(ending) || ending.starts_with("xn--")) && !is_file
        }
        _ => !is_bare && text.split('/').next()?.matches('.').count() == 3,
    };
    is_link.then_some(url)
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
