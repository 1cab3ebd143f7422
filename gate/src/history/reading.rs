//! What a conversation has read: its sources, the destinations seen in them, and the links on offer.
//!
//! A stranger chooses how many there are, so each set is capped. Past a cap the gate asks more, or explains less.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sluicegate_protocol::{Source, SourceKind};
use url::Url;

use super::Step;
use crate::destination::url_key;
use crate::key::Key;

/// The most links that one answer can offer, or that one input can supply.
pub(crate) const MAX_LINKS_AT_ONCE: usize = 5_000;
const MAX_LINKS: usize = 100_000;
const MAX_SIGHTINGS: usize = 20_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reading {
    /// The first read from each source, in order.
    sources: Vec<Arc<Read>>,
    known: HashSet<(SourceKind, Key)>,
    sightings: HashMap<Key, Arc<Read>>,
    mentions: HashSet<Key>,
    links: HashSet<Key>,
    supplied: HashSet<Key>,
    /// Echoes can't be told from links any more, so no new link counts.
    flooded: bool,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Read {
    pub source: Source,
    pub step: Option<Step>,
    /// For a sighting: the JSON Pointer of the place in the answer.
    pub field: String,
}

impl Reading {
    pub fn sources(&self) -> &[Arc<Read>] {
        &self.sources
    }

    pub fn has_read(&self, source: &Source) -> bool {
        self.known.contains(&identity(source))
    }

    pub fn first_seen(&self, key: Key) -> Option<&Read> {
        self.sightings.get(&key).map(Arc::as_ref)
    }

    pub fn was_only_mentioned(&self, key: Key) -> bool {
        self.mentions.contains(&key)
    }

    pub fn mention(&mut self, keys: &[Key]) {
        self.mentions.extend(keys.iter().filter(|key| self.sightings.contains_key(key)));
    }

    pub fn room_for_sightings(&self) -> usize {
        MAX_SIGHTINGS - self.sightings.len()
    }

    pub fn is_link(&self, key: Key) -> bool {
        self.links.contains(&key)
    }

    pub fn was_supplied(&self, key: Key) -> bool {
        self.flooded || self.supplied.contains(&key)
    }

    /// Whether offering this link would change anything.
    pub fn would_take(&self, key: Key) -> bool {
        self.links.len() < MAX_LINKS && !self.is_link(key) && !self.was_supplied(key)
    }

    pub fn read(&mut self, source: &Source, step: &Option<Step>, seen: &[Key], fields: &[(String, usize)]) {
        let at = |field: &str| Arc::new(Read { source: source.clone(), step: step.clone(), field: field.into() });
        let read = at("");
        let places = fields.iter().flat_map(|(field, count)| std::iter::repeat_n(at(field), *count));
        for (key, place) in
            seen.iter().zip(places.chain(std::iter::repeat(read.clone()))).take(self.room_for_sightings())
        {
            self.sightings.entry(*key).or_insert(place);
        }
        if self.known.insert(identity(source)) {
            self.sources.push(read);
        }
    }

    pub fn offer(&mut self, links: &[Key]) {
        for key in links {
            if self.would_take(*key) {
                self.links.insert(*key);
            }
        }
    }

    pub fn supply(&mut self, urls: Option<&[Key]>) {
        match urls {
            Some(urls) if self.supplied.len() + urls.len() <= MAX_LINKS => self.supplied.extend(urls),
            _ => self.flooded = true,
        }
    }
}

fn identity(source: &Source) -> (SourceKind, Key) {
    (source.kind, Key::of("source", &source.label))
}

/// A link stands for itself and for its page, since a fragment isn't sent to the server.
pub(crate) fn link_keys(mut url: Url) -> impl Iterator<Item = Key> {
    let with_fragment = url.fragment().map(|_| url_key(&url));
    url.set_fragment(None);
    [url_key(&url)].into_iter().chain(with_fragment)
}
