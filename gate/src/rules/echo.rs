//! A script can't make a link of its own by having a tool say it back, at once or later.

use std::collections::{BTreeSet, HashMap};

use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::vouching::Vouchers;
use crate::call::Case;
use crate::destination::{Destination, links};
use crate::history::{MAX_LINKS_AT_ONCE, link_keys};
use crate::{Call, Fact, pointer};

/// The hosts that one call's free text supplied.
pub(crate) struct Echoes {
    text: String,
    hosts: HashMap<String, bool>,
}

impl Echoes {
    pub fn of(call: &Call) -> Self {
        let mut text = call.tool.free_text(&call.input).join("\n");
        for destination in call.tool.destinations(&call.input) {
            text.push('\n');
            match destination {
                // A page may link to its own host, but not to one that its query named.
                Destination::Url(url) => text += &url[Position::BeforePath..],
                other => text += &other.to_string(),
            }
        }
        let text = decoded(&decoded(&text));
        // Parsing also finds the hosts that are spelled another way, in Unicode or as a number.
        let hosts = urls(&text).filter_map(|url| Some((url.host_str()?.to_owned(), true))).collect();
        Self { text: text.to_lowercase(), hosts }
    }

    pub fn include(&mut self, link: &Url) -> bool {
        let host = link.host_str().unwrap_or_default();
        *self.hosts.entry(host.to_owned()).or_insert_with(|| self.text.contains(host.trim_end_matches('.')))
    }
}

/// The URLs that a permitted call's input brings in under taint, and that nothing vouches for.
pub(crate) fn supplied(case: &Case) -> Option<Fact> {
    if !case.is_tainted() {
        return None;
    }
    let vouchers = Vouchers::of(case);
    let mut keys = BTreeSet::new();
    for text in pointer::strings(&case.call.input, &[]) {
        let plain = decoded(text);
        let encoded = urls(&plain).take_while(|_| plain != text);
        for url in urls(text).chain(encoded).filter(|url| !vouchers.for_reading(&Destination::Url(url.clone()))) {
            keys.extend(link_keys(url).filter(|key| !case.history.reading.was_supplied(*key)));
            if keys.len() > MAX_LINKS_AT_ONCE {
                return Some(Fact::Supplied { urls: None });
            }
        }
    }
    (!keys.is_empty()).then(|| Fact::Supplied { urls: Some(keys.into_iter().collect()) })
}

/// Every URL that would be offered if a tool returned this text, or that it might make of it.
fn urls(text: &str) -> impl Iterator<Item = Url> {
    let without_scheme = links::in_text(text).filter_map(|link| match link {
        Destination::Url(url) => Some(url),
        _ => None,
    });
    links::offered(text, None).chain(without_scheme)
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
