//! Where the target of a link leads.

use percent_encoding::percent_decode_str;
use url::Url;

use super::{Destination, written};

/// The schemes that a browser gives a host, however many slashes follow.
const WEB: [&str; 5] = ["http", "https", "ftp", "ws", "wss"];
/// The schemes that start a message to somebody.
const MESSAGING: [&str; 4] = ["mailto", "sms", "smsto", "xmpp"];
/// Pictures that are a part of the message, and can't hold a link as SVG can.
const PICTURES: [&str; 5] = ["image/png", "image/jpeg", "image/jpg", "image/gif", "image/webp"];

pub(super) fn is_web(scheme: &str) -> bool {
    WEB.iter().any(|it| it.eq_ignore_ascii_case(scheme))
}

pub(super) fn is_messaging(scheme: &str) -> bool {
    MESSAGING.iter().any(|it| it.eq_ignore_ascii_case(scheme))
}

/// For text that is certainly a target, such as an `href`. Nothing for a relative one, which stays where it is read.
pub(super) fn of_any_scheme(text: &str) -> Vec<Destination> {
    of_known_scheme(text).unwrap_or_else(|| match Url::parse(text) {
        // `main.rs:12` and `C:\notes` are files, and `std::fs` is a name.
        Ok(url) if url.scheme().len() == 1 || url.scheme().contains('.') || url.path().starts_with(':') => Vec::new(),
        Ok(url) if url.scheme() == "cid" => Vec::new(),
        Ok(url) if url.scheme() == "tel" => vec![Destination::Token(url.path().to_owned())],
        Ok(url) if url.has_host() => Destination::parse(text),
        Ok(_) => vec![Destination::Unreadable(text.to_owned())],
        Err(_) => Vec::new(),
    })
}

/// For text that may be a target. `None` unless it starts with two slashes or a scheme that is known.
pub(super) fn of_known_scheme(given: &str) -> Option<Vec<Destination>> {
    let text = given.trim_matches(|letter| letter <= ' ');
    // A browser drops tabs and line breaks wherever they stand.
    let start: String = text.chars().filter(|letter| !matches!(letter, '\t' | '\n' | '\r')).take(16).collect();
    let start = start.to_ascii_lowercase();
    let read = match start.split_once(':') {
        _ if start.starts_with(['/', '\\']) && start[1..].starts_with(['/', '\\']) => web(&format!("https:{text}")),
        Some((_, "")) if start.len() == text.len() => return None,
        Some((scheme, _)) if is_web(scheme) || scheme == "file" => web(text),
        Some(("mailto", _)) => mail(text),
        Some(("data", kind)) if PICTURES.iter().any(|it| it.starts_with(kind.split(';').next().unwrap_or(kind))) => {
            kind.starts_with("image/").then(Vec::new)
        }
        Some((scheme, _)) if is_messaging(scheme) || matches!(scheme, "data" | "javascript") => None,
        _ => return None,
    };
    Some(read.unwrap_or_else(|| vec![Destination::Unreadable(text.to_owned())]))
}

fn web(text: &str) -> Option<Vec<Destination>> {
    super::url(text).map(|url| vec![Destination::Url(url)])
}

/// Everybody whom a `mailto:` link would write to. `None` if it holds a link of its own.
fn mail(text: &str) -> Option<Vec<Destination>> {
    let url = Url::parse(text).ok().filter(|url| url.cannot_be_a_base() && url.fragment().is_none())?;
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
    let mut recipients = Destination::parse(&decoded(url.path()));
    for field in url.query().unwrap_or_default().split('&') {
        let (name, value) = field.split_once('=').unwrap_or((field, ""));
        match &*decoded(name).to_ascii_lowercase() {
            "" => {}
            "to" | "cc" | "bcc" => recipients.extend(Destination::parse(&decoded(value))),
            "subject" | "body" if written::spans(&decoded(value)).next().is_none() => {}
            _ => return None,
        }
    }
    Some(recipients)
}
