//! Who can vouch for a destination: the person, the operator, the backend, a directory, and for a read, a returned link.

use crate::History;
use crate::call::Case;
use crate::destination::Destination;
use crate::destination::trusted::Trusted;
use crate::key::Key;

pub(crate) struct Vouchers<'a> {
    history: &'a History,
    trusted: Vec<Trusted>,
}

impl<'a> Vouchers<'a> {
    pub fn of(Case { policy, history, .. }: &Case<'a>) -> Self {
        let entries = policy.rules.trusted_destinations.iter().chain(&policy.trusted_destinations);
        Self { history, trusted: entries.filter_map(|entry| Trusted::parse(entry)).collect() }
    }

    pub fn for_sending(&self, destination: &Destination) -> bool {
        let History { named, directory, .. } = self.history;
        self.key(destination).is_some_and(|key| named.contains(&key) || directory.vouches_for(key))
            || self.is_trusted(destination)
    }

    pub fn is_named(&self, destination: &Destination) -> bool {
        self.key(destination).is_some_and(|key| self.history.named.contains(&key))
    }

    pub fn is_trusted(&self, destination: &Destination) -> bool {
        self.trusted.iter().any(|trusted| trusted.covers(destination))
    }

    /// A URL that was fixed before the script chose it carries nothing but the choice.
    pub fn for_reading(&self, destination: &Destination) -> bool {
        self.for_sending(destination) || self.key(destination).is_some_and(|key| self.history.reading.is_link(key))
    }

    /// Once secrets have been read, only the trusted destinations count.
    fn key(&self, destination: &Destination) -> Option<Key> {
        destination.key().filter(|_| self.history.secret.is_none())
    }
}
