//! Who may call what. The role comes from the transport or the token, never from a request.

use std::sync::Arc;

use sluicegate_protocol::{ConversationId, Method};
use tokio::time::Instant;

use super::allowance::Allowance;
use crate::{Error, ErrorKind};

#[derive(Clone, Debug)]
pub enum Caller {
    /// The process at the other end of stdio, or the holder of the server's token.
    Backend,
    /// The holder of a token from `token.create`.
    Person { conversation: ConversationId, until: Instant, by: Option<String>, fingerprint: [u8; 32] },
}

/// A caller, and the bounds that it shares with every other use of its token.
#[derive(Clone)]
pub struct Bearer {
    pub caller: Caller,
    pub allowance: Arc<Allowance>,
}

impl Bearer {
    pub fn backend(requests: usize) -> Self {
        Self { caller: Caller::Backend, allowance: Arc::new(Allowance::backend(requests)) }
    }
}

/// Deny by origin. There is no catch-all arm, so a new method doesn't compile until it has a row.
fn open_to_a_person(method: Method) -> bool {
    match method {
        Method::Events | Method::Plan | Method::Respond | Method::Stop | Method::Undo => true,
        Method::ListGrants | Method::WithdrawGrant | Method::Ping => true,
        Method::Open
        | Method::ListConversations
        | Method::ListActivity
        | Method::Release
        | Method::Delete
        | Method::Taint
        | Method::Check
        | Method::TurnStart
        | Method::TurnEnd
        | Method::RunScript
        | Method::CallTool
        | Method::Outcome
        | Method::Explain
        | Method::CreateToken => false,
    }
}

impl Caller {
    pub fn may(&self, method: Method, on: &ConversationId) -> Result<(), Error> {
        let Self::Person { conversation, until, .. } = self else { return Ok(()) };
        let why = if *until <= Instant::now() {
            "This token has expired. Ask the backend for a new one.".to_owned()
        } else if conversation != on && method != Method::Ping {
            "This token is for another conversation.".to_owned()
        } else if !open_to_a_person(method) {
            format!("A person's token can read events, answer, stop and undo. {} is the backend's.", method.name())
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Forbidden, why))
    }

    /// The name to record an answer under. A person has only the one that their token was made with.
    pub fn name(&self, claimed: Option<String>) -> Result<Option<String>, Error> {
        match self {
            Self::Backend => Ok(claimed),
            Self::Person { by, .. } if claimed.is_none() || claimed == *by => Ok(by.clone()),
            Self::Person { .. } => Err(Error::new(
                ErrorKind::Forbidden,
                "by: a person's token answers under its own name. Leave this out.",
            )),
        }
    }

    /// Resolves when its token expires, which ends the streams that the token opened.
    pub async fn expired(self) {
        match self {
            Self::Backend => std::future::pending().await,
            Self::Person { until, .. } => tokio::time::sleep_until(until).await,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_method_has_a_ruling_for_each_caller() {
        let (own, other) = (ConversationId::from("own"), ConversationId::from("other"));
        let person = |seconds| Caller::Person {
            conversation: own.clone(),
            by: None,
            fingerprint: [0; 32],
            until: Instant::now() + std::time::Duration::from_secs(seconds),
        };
        let allowed = |caller: Caller, on| -> Vec<_> {
            Method::ALL.iter().filter(|method| caller.may(**method, on).is_ok()).map(|method| method.name()).collect()
        };
        assert_eq!(
            allowed(person(3600), &own),
            [
                "conversation.events",
                "permission.respond",
                "permission.plan",
                "grant.list",
                "grant.withdraw",
                "run.stop",
                "run.undo",
                "ping"
            ]
        );
        assert_eq!(allowed(person(3600), &other), ["ping"]);
        assert!(allowed(person(0), &own).is_empty());
        assert_eq!(allowed(Caller::Backend, &other).len(), Method::ALL.len());
    }
}
