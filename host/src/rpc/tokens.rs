//! The bearer tokens of the network server.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use sluicegate_protocol::{ConversationId, PersonToken};
use tokio::time::Instant;
use uuid::Uuid;

use super::allowance::Allowance;
use super::{Bearer, Caller};
use crate::config::ServerOptions;
use crate::{Error, ErrorKind};

const USUAL_SECONDS: u64 = 60 * 60;
const MAX_SECONDS: u64 = 24 * 60 * 60;
const MAX_LIVE: usize = 1_000_000;

/// Only digests are kept and compared, so how long a comparison takes says nothing about a token.
type Fingerprint = [u8; 32];

pub struct Tokens {
    backend: (Fingerprint, Bearer),
    person_requests: usize,
    people: Mutex<People>,
}

#[derive(Default)]
struct People {
    callers: HashMap<Fingerprint, Bearer>,
    expiries: BTreeSet<(Instant, Fingerprint)>,
}

/// 244 bits from the system's random source.
pub fn new_token() -> String {
    format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

impl Tokens {
    pub fn new(backend: &str, options: &ServerOptions) -> Self {
        let backend = (fingerprint(backend), Bearer::backend(options.backend_requests));
        Self { backend, person_requests: options.person_requests, people: Mutex::default() }
    }

    pub fn bearer(&self, token: &str) -> Option<Bearer> {
        let print = fingerprint(token);
        if print == self.backend.0 {
            return Some(self.backend.1.clone());
        }
        self.people.lock().live().callers.get(&print).cloned()
    }

    pub fn mint(&self, conversation: ConversationId, seconds: Option<u64>) -> Result<PersonToken, Error> {
        let seconds = seconds.unwrap_or(USUAL_SECONDS);
        if !(1..=MAX_SECONDS).contains(&seconds) {
            return Err(Error::invalid(format!("seconds: a token lasts from 1 to {MAX_SECONDS} seconds.")));
        }
        let (token, life) = (new_token(), Duration::from_secs(seconds));
        let (print, until) = (fingerprint(&token), Instant::now() + life);
        let mut people = self.people.lock();
        if people.live().callers.len() >= MAX_LIVE {
            return Err(Error::new(ErrorKind::Busy, "Too many tokens are live. Reuse them, or make shorter ones."));
        }
        let allowance = Arc::new(Allowance::person(self.person_requests));
        people.callers.insert(print, Bearer { caller: Caller::Person { conversation, until }, allowance });
        people.expiries.insert((until, print));
        let expires_at = (SystemTime::now() + life).duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
        Ok(PersonToken::new(token, expires_at))
    }
}

impl People {
    fn live(&mut self) -> &Self {
        while let Some((_, print)) = self.expiries.first().filter(|(until, _)| *until <= Instant::now()) {
            self.callers.remove(print);
            self.expiries.pop_first();
        }
        self
    }
}

fn fingerprint(token: &str) -> Fingerprint {
    Sha256::digest(token).into()
}
