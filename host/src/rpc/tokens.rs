//! The bearer tokens of the network server. A person's is kept in the journal too, so it outlasts a restart.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use sluicegate_journal::Token;
use sluicegate_protocol::{ConversationId, CreateToken, PersonToken};
use sluicegate_scripts::Engine;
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
    /// From the operator's token, so that changing that one ends every person's.
    salt: Fingerprint,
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
    /// `is_given`: the operator chose the `backend` token, so it will be the same after a restart.
    pub fn new(backend: &str, is_given: bool, options: &ServerOptions) -> Self {
        let salt = Sha256::digest(if is_given { backend } else { "" }).into();
        let backend = (fingerprint(&salt, backend), Bearer::backend(options.backend_requests));
        Self { salt, backend, person_requests: options.person_requests, people: Mutex::default() }
    }

    pub async fn bearer(&self, engine: &Engine, token: &str) -> Result<Option<Bearer>, Error> {
        let print = fingerprint(&self.salt, token);
        if print == self.backend.0 {
            return Ok(Some(self.backend.1.clone()));
        }
        // Only the journal knows whether its conversation has been deleted.
        Ok(engine.token(print).await?.map(|stored| self.admit(print, stored)))
    }

    pub async fn mint(
        &self,
        engine: &Engine,
        conversation: &ConversationId,
        CreateToken { seconds, by, .. }: CreateToken,
    ) -> Result<PersonToken, Error> {
        let seconds = seconds.unwrap_or(USUAL_SECONDS);
        if !(1..=MAX_SECONDS).contains(&seconds) {
            return Err(Error::invalid(format!("seconds: a token lasts from 1 to {MAX_SECONDS} seconds.")));
        }
        if self.people.lock().live().callers.len() >= MAX_LIVE {
            return Err(Error::new(ErrorKind::Busy, "Too many tokens are live. Reuse them, or make shorter ones."));
        }
        let (token, expires_at) = (new_token(), now() + seconds * 1000);
        let print = fingerprint(&self.salt, &token);
        let stored = Token { conversation: conversation.clone(), expires_at, by };
        engine.add_token(print, stored.clone()).await?;
        self.admit(print, stored);
        Ok(PersonToken { token, expires_at })
    }

    /// Every use of a token shares one allowance, so the first to get here makes it.
    fn admit(&self, print: Fingerprint, Token { conversation, expires_at, by }: Token) -> Bearer {
        let until = Instant::now() + Duration::from_millis(expires_at.saturating_sub(now()));
        let People { callers, expiries } = &mut *self.people.lock();
        let new = || {
            expiries.insert((until, print));
            let allowance = Arc::new(Allowance::person(self.person_requests));
            Bearer { caller: Caller::Person { conversation, until, by, fingerprint: print }, allowance }
        };
        callers.entry(print).or_insert_with(new).clone()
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

fn fingerprint(salt: &Fingerprint, token: &str) -> Fingerprint {
    Sha256::new().chain_update(salt).chain_update(token).finalize().into()
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}
