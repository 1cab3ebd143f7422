//! Where data goes. Destinations are compared once parsed, and never as substrings.

mod css;
mod html;
pub(crate) mod links;
mod markup;
pub(crate) mod named;
mod target;
pub(crate) mod trusted;
pub(crate) mod undeclared;
mod written;

use std::fmt;

use mailparse::MailAddr;
use url::Url;

use crate::key::Key;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Destination {
    /// In ASCII lower case. Other letters aren't folded, since some fold into a look-alike.
    Address(String),
    Url(Url),
    /// An account, a channel, a phone number: compared exactly.
    Token(String),
    /// Something that two programs might read differently. Nothing vouches for it.
    Unreadable(String),
}

impl Destination {
    /// The destinations in one string: none if it is blank, several if it is a list of addresses.
    pub fn parse(given: &str) -> Vec<Self> {
        let text = given.trim_matches(' ');
        let is_handle = text.strip_prefix('@').is_some_and(|name| !name.contains(['@', '.']));
        let read = if text.is_empty() {
            Some(Vec::new())
        } else if text.contains(|it: char| it.is_control() || it == '\\') {
            None
        } else if text.contains("://") {
            url(text).map(|url| vec![Self::Url(url)])
        } else if text.contains('@') && !is_handle {
            addresses(text)
        } else {
            Some(vec![written::without_scheme(text).map_or_else(|| Self::Token(text.to_owned()), Self::Url)])
        };
        read.unwrap_or_else(|| vec![Self::Unreadable(given.to_owned())])
    }

    /// Stands for exactly this destination.
    pub fn key(&self) -> Option<Key> {
        match self {
            Self::Address(address) => Some(Key::of("address", address)),
            Self::Url(url) => Some(url_key(url)),
            Self::Token(token) => Some(Key::of("token", token)),
            Self::Unreadable(_) => None,
        }
    }

    /// Stands for what a grant for this destination covers: for a URL, its host.
    pub fn grant_key(&self) -> Option<Key> {
        match self {
            Self::Url(url) => Some(Key::of("host", url.host_str()?)),
            other => other.key(),
        }
    }

    /// How many recipients it may stand for, so that a list in one string isn't counted as one.
    pub fn recipients(&self) -> u64 {
        match self {
            Self::Address(_) | Self::Url(_) => 1,
            Self::Token(text) | Self::Unreadable(text) => {
                let parts = text.split([',', ';', '\n']).filter(|part| !part.trim().is_empty()).count();
                parts.max(text.matches('@').count()).max(1) as u64
            }
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(text) | Self::Token(text) | Self::Unreadable(text) => f.write_str(text),
            Self::Url(url) => f.write_str(url.as_str()),
        }
    }
}

pub(crate) fn url_key(url: &Url) -> Key {
    Key::of("url", url.as_str())
}

/// One URL with a host, and nothing that parsers disagree about.
pub(crate) fn url(text: &str) -> Option<Url> {
    let (_, rest) = text.split_once("://")?;
    let authority = rest.split(['/', '?', '#']).next()?;
    let doubtful = authority.is_empty()
        || authority.contains(['@', '%', ',', ';'])
        || rest.contains("://")
        || text.contains(|it: char| it.is_whitespace() || it.is_control() || it == '\\');
    Url::parse(text).ok().filter(|url| !doubtful && url.has_host() && url.username().is_empty())
}

fn addresses(text: &str) -> Option<Vec<Destination>> {
    let mut quoted = false;
    let is_separator = |letter| {
        quoted ^= letter == '"';
        !quoted && matches!(letter, ',' | ';')
    };
    // Split here, because the parser would take a recipient without an `@` for the start of a display name.
    let parts = text.split(is_separator).map(str::trim).filter(|part| !part.is_empty());
    parts.map(|part| address(part).map(Destination::Address)).collect()
}

/// The address of one mailbox, with or without a display name.
pub(crate) fn address(text: &str) -> Option<String> {
    let parsed = mailparse::addrparse(text).ok().filter(|_| text.matches('@').count() == 1)?;
    let [MailAddr::Single(mailbox)] = parsed.as_slice() else { return None };
    let (local, domain) = mailbox.addr.split_once('@')?;
    // `%` and `!` are old ways to route mail onward through the domain that is named.
    let plain = |part: &str, marks: &str| {
        !part.is_empty() && part.chars().all(|letter| letter.is_alphanumeric() || marks.contains(letter))
    };
    (plain(local, ".+-_'=#&~") && plain(domain, ".-")).then(|| mailbox.addr.to_ascii_lowercase())
}
