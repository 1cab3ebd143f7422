//! The entries of `trusted_destinations`.

use url::{Host, Url};

use super::{Destination, address, url};

/// Says what is wrong with an entry, if anything.
pub fn check_trusted_destination(entry: &str) -> Result<(), String> {
    Trusted::parse(entry).map(drop).ok_or_else(|| {
        format!(
            "{entry:?} is not a destination; give one address, \"@example.com\", \"example.com\", \
             \"*.example.com\", a URL or an account"
        )
    })
}

pub(crate) enum Trusted {
    Address(String),
    /// With its `@`.
    MailDomain(String),
    /// With its leading dot.
    Subdomains(String),
    Url(Url),
    UrlPrefix(Url),
    /// An account, and every URL on the host of that name, if it can be one.
    Name {
        token: String,
        host: Option<String>,
        port: Option<u16>,
    },
}

impl Trusted {
    pub fn parse(entry: &str) -> Option<Self> {
        if let Some(parent) = entry.strip_prefix("*.") {
            let Ok(Host::Domain(parent)) = Host::parse(parent) else { return None };
            return (!parent.contains('*')).then(|| Self::Subdomains(format!(".{parent}")));
        }
        if entry.contains('*') {
            return None;
        }
        if entry.starts_with('@') && entry.contains('.') {
            return address(&format!("x{entry}")).map(|address| Self::MailDomain(address[1..].to_owned()));
        }
        let has_path = entry.contains('/');
        match Destination::parse(entry).as_slice() {
            [Destination::Address(address)] => Some(Self::Address(address.clone())),
            [Destination::Url(url)] if entry.ends_with('/') => Some(Self::UrlPrefix(url.clone())),
            [Destination::Url(url)] if has_path || entry.contains('?') => Some(Self::Url(url.clone())),
            [Destination::Url(_) | Destination::Token(_)] => {
                // A scheme without a default port keeps whichever port is written.
                let site = url(&format!("any://{entry}")).filter(|_| !has_path && !entry.contains(['#', '?']));
                let host = site.as_ref().and(url(&format!("https://{entry}")));
                // An account number would otherwise be read as an IP address.
                let host = host.and_then(|url| url.host_str().map(str::to_owned));
                let host = host.filter(|_| !entry.bytes().all(|byte| byte.is_ascii_digit()));
                Some(Self::Name { token: entry.trim().to_owned(), host, port: site.and_then(|site| site.port()) })
            }
            _ => None,
        }
    }

    pub fn covers(&self, destination: &Destination) -> bool {
        match (self, destination) {
            (Self::Address(trusted), Destination::Address(address)) => trusted == address,
            (Self::MailDomain(domain), Destination::Address(address)) => address.ends_with(domain),
            (Self::Subdomains(parent), Destination::Url(url)) => url.domain().is_some_and(|it| it.ends_with(parent)),
            (Self::Url(trusted), Destination::Url(url)) => trusted == url,
            (Self::UrlPrefix(prefix), Destination::Url(url)) => {
                // Some servers climb out of a folder on these, after the URL parser has let them by.
                let climbs = ["%2f", "%5c", "..;"].iter().any(|it| url.path().to_ascii_lowercase().contains(it));
                url.as_str().starts_with(prefix.as_str()) && !climbs
            }
            (Self::Name { token, .. }, Destination::Token(other)) => token == other,
            (Self::Name { host: Some(host), port, .. }, Destination::Url(url)) => {
                url.host_str() == Some(host) && (port.is_none() || *port == url.port_or_known_default())
            }
            _ => false,
        }
    }
}
