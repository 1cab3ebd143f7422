//! URL parsing for `js/url.js`.

use serde::{Deserialize, Serialize};
use url::{Url, form_urlencoded, quirks};

/// The properties of a `URL`.
#[derive(Serialize)]
pub struct UrlParts {
    href: String,
    origin: String,
    protocol: String,
    username: String,
    password: String,
    host: String,
    hostname: String,
    port: String,
    pathname: String,
    search: String,
    hash: String,
}

/// The properties that can be set.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum UrlPart {
    Href,
    Protocol,
    Username,
    Password,
    Host,
    Hostname,
    Port,
    Pathname,
    Search,
    Hash,
}

pub fn parse(url: &str, base: Option<&str>) -> Option<UrlParts> {
    let base = base.map(Url::parse).transpose().ok()?;
    Url::options().base_url(base.as_ref()).parse(url).ok().as_ref().map(parts)
}

/// As on the web, only a bad `href` is an error. Any other value that doesn't fit leaves the URL as it was.
pub fn set_part(href: &str, part: UrlPart, value: &str) -> Option<UrlParts> {
    let mut url = Url::parse(href).ok()?;
    match part {
        UrlPart::Href => quirks::set_href(&mut url, value).ok()?,
        UrlPart::Protocol => quirks::set_protocol(&mut url, value).unwrap_or(()),
        UrlPart::Username => quirks::set_username(&mut url, value).unwrap_or(()),
        UrlPart::Password => quirks::set_password(&mut url, value).unwrap_or(()),
        UrlPart::Host => quirks::set_host(&mut url, value).unwrap_or(()),
        UrlPart::Hostname => quirks::set_hostname(&mut url, value).unwrap_or(()),
        UrlPart::Port => quirks::set_port(&mut url, value).unwrap_or(()),
        UrlPart::Pathname => quirks::set_pathname(&mut url, value),
        UrlPart::Search => quirks::set_search(&mut url, value),
        UrlPart::Hash => quirks::set_hash(&mut url, value),
    }
    Some(parts(&url))
}

pub fn parse_query(query: &str) -> Vec<(String, String)> {
    form_urlencoded::parse(query.strip_prefix('?').unwrap_or(query).as_bytes()).into_owned().collect()
}

pub fn encode_pair(name: &str, value: &str) -> String {
    form_urlencoded::Serializer::new(String::new()).append_pair(name, value).finish()
}

fn parts(url: &Url) -> UrlParts {
    UrlParts {
        href: quirks::href(url).into(),
        origin: quirks::origin(url),
        protocol: quirks::protocol(url).into(),
        username: quirks::username(url).into(),
        password: quirks::password(url).into(),
        host: quirks::host(url).into(),
        hostname: quirks::hostname(url).into(),
        port: quirks::port(url).into(),
        pathname: quirks::pathname(url).into(),
        search: quirks::search(url).into(),
        hash: quirks::hash(url).into(),
    }
}
