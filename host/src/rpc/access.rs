//! Who may call what. The role comes from the transport or the token, never from a request.

use std::sync::Arc;

use sluicegate_journal::Token;
use sluicegate_protocol::{ConversationId, Method, PermissionId, Respond, Viewer};
use tokio::time::Instant;

use super::allowance::Allowance;
use crate::{Error, ErrorKind};

#[derive(Clone, Debug)]
pub enum Caller {
    /// The process at the other end of stdio, or the holder of the server's token.
    Backend,
    /// The holder of a token from `token.create`.
    Person { token: Arc<Token>, until: Instant, fingerprint: [u8; 32] },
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
        Method::Events | Method::Reveal | Method::Plan | Method::Respond | Method::Stop | Method::Undo => true,
        Method::ListQuestions | Method::ListGrants | Method::WithdrawGrant | Method::Ping => true,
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

fn open_to_a_link(method: Method) -> bool {
    matches!(method, Method::ListQuestions | Method::Plan | Method::Respond | Method::Ping)
}

impl Caller {
    /// The one question that its token is for, if it is for only one.
    pub fn question(&self) -> Option<&PermissionId> {
        if let Self::Person { token, .. } = self { token.question.as_ref() } else { None }
    }

    pub fn viewer(&self) -> Option<Viewer> {
        let Self::Person { token, .. } = self else { return None };
        Some(Viewer { by: token.by.clone(), roles: token.roles.clone() })
    }

    pub fn may_see(&self, question: &PermissionId) -> Result<(), Error> {
        match self.question().is_none_or(|own| own == question) {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::Forbidden, "This token is for another question.")),
        }
    }

    pub fn may(&self, method: Method, on: &ConversationId) -> Result<(), Error> {
        let Self::Person { token, until, .. } = self else { return Ok(()) };
        let why = if *until <= Instant::now() {
            "This token has expired. Ask the backend for a new one.".to_owned()
        } else if token.conversation != *on && method != Method::Ping {
            "This token is for another conversation.".to_owned()
        } else if token.question.is_some() && !open_to_a_link(method) {
            format!("This token is for seeing and answering one question, and not for {}.", method.name())
        } else if !open_to_a_person(method) {
            format!("A person's token can read events, answer, stop and undo. {} is the backend's.", method.name())
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Forbidden, why))
    }

    /// An answer as it is recorded. A person has only the name and the roles that their token was made with.
    pub fn signed(&self, mut answer: Respond) -> Result<Respond, Error> {
        let Self::Person { token, .. } = self else { return Ok(answer) };
        self.may_see(&answer.permission_id)?;
        let why = if answer.by.is_some() && answer.by != token.by {
            "by: a person's token answers under its own name. Leave this out."
        } else if answer.roles.iter().any(|role| !token.roles.contains(role)) {
            "roles: a person's token answers with its own roles. Leave this out."
        } else {
            (answer.by, answer.roles) = (token.by.clone(), token.roles.clone());
            return Ok(answer);
        };
        Err(Error::new(ErrorKind::Forbidden, why))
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
        let person = |seconds, question| Caller::Person {
            token: Arc::new(Token { conversation: own.clone(), expires_at: 0, by: None, roles: Vec::new(), question }),
            fingerprint: [0; 32],
            until: Instant::now() + std::time::Duration::from_secs(seconds),
        };
        let allowed = |caller: Caller, on| -> Vec<_> {
            Method::ALL.iter().filter(|method| caller.may(**method, on).is_ok()).map(|method| method.name()).collect()
        };
        assert_eq!(
            allowed(person(3600, None), &own),
            [
                "conversation.events",
                "conversation.reveal",
                "permission.respond",
                "permission.plan",
                "permission.list",
                "grant.list",
                "grant.withdraw",
                "run.stop",
                "run.undo",
                "ping"
            ]
        );
        let link = person(3600, Some("ask_1".into()));
        assert_eq!(allowed(link, &own), ["permission.respond", "permission.plan", "permission.list", "ping"]);
        assert_eq!(allowed(person(3600, None), &other), ["ping"]);
        assert!(allowed(person(0, None), &own).is_empty());
        assert_eq!(allowed(Caller::Backend, &other).len(), Method::ALL.len());
    }
}
