//! The bearer tokens of the network server. A person's is kept in the journal too, so it outlasts a restart.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use sluicegate_journal::{Token, now};
use sluicegate_protocol::{ConversationId, CreateToken, ListQuestions, PermissionId, PersonToken};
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
    /// The origin that links start with.
    console: String,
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
    pub fn new(backend: &str, is_given: bool, options: &ServerOptions, console: String) -> Self {
        let salt = Sha256::digest(if is_given { backend } else { "" }).into();
        let backend = (fingerprint(&salt, backend), Bearer::backend(options.backend_requests));
        Self { salt, backend, person_requests: options.person_requests, console, people: Mutex::default() }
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
        CreateToken { seconds, by, roles, permission_id, .. }: CreateToken,
    ) -> Result<PersonToken, Error> {
        let expires_at = match &permission_id {
            Some(_) if seconds == Some(0) => return Err(Error::invalid("seconds: a token lasts at least 1.")),
            Some(question) => {
                let asked = seconds.map(|seconds| now().saturating_add(seconds.saturating_mul(1000)));
                expiry(engine, conversation, question).await?.min(asked.unwrap_or(u64::MAX))
            }
            None => match seconds.unwrap_or(USUAL_SECONDS) {
                seconds @ 1..=MAX_SECONDS => now() + seconds * 1000,
                _ => return Err(Error::invalid(format!("seconds: a token lasts from 1 to {MAX_SECONDS} seconds."))),
            },
        };
        if self.people.lock().live().callers.len() >= MAX_LIVE {
            return Err(Error::new(ErrorKind::Busy, "Too many tokens are live. Reuse them, or make shorter ones."));
        }
        let token = new_token();
        let parts = [("token", &*token), ("conversation", conversation.as_str())];
        let parts = parts.into_iter().chain(permission_id.iter().map(|id| ("question", id.as_str())));
        let fragment = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(parts).finish();
        let print = fingerprint(&self.salt, &token);
        let stored = Token { conversation: conversation.clone(), expires_at, by, roles, question: permission_id };
        engine.add_token(print, stored.clone()).await?;
        self.admit(print, stored);
        Ok(PersonToken { token, expires_at, url: format!("{}/#{fragment}", self.console) })
    }

    /// Every use of a token shares one allowance, so the first to get here makes it.
    fn admit(&self, print: Fingerprint, token: Token) -> Bearer {
        let until = Instant::now() + Duration::from_millis(token.expires_at.saturating_sub(now()));
        let People { callers, expiries } = &mut *self.people.lock();
        let new = || {
            expiries.insert((until, print));
            let allowance = Arc::new(Allowance::person(self.person_requests));
            Bearer { caller: Caller::Person { token: Arc::new(token), until, fingerprint: print }, allowance }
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

/// When a question that waits will expire.
async fn expiry(engine: &Engine, conversation: &ConversationId, question: &PermissionId) -> Result<u64, Error> {
    let mut list = ListQuestions::default();
    (list.conversation_id, list.permission_id) = (Some(conversation.clone()), Some(question.clone()));
    let over = || Error::new(ErrorKind::NotFound, "permissionId: no such question waits in this conversation.");
    let listed = engine.questions(list).await?.questions.pop().ok_or_else(over)?;
    Ok(listed.question.expires_at.unwrap_or(now() + MAX_SECONDS * 1000))
}

fn fingerprint(salt: &Fingerprint, token: &str) -> Fingerprint {
    Sha256::new().chain_update(salt).chain_update(token).finalize().into()
}
