//! Person tokens, by their hashes.

use sluicegate_protocol::{ConversationId, PermissionId};

use super::{Durability, Store};
use crate::changes::Hash;
use crate::sql::{Row, json, sql};
use crate::{Result, now};

/// What a person's token opens, and until when.
#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub conversation: ConversationId,
    pub expires_at: u64,
    /// Who holds it.
    pub by: Option<String>,
    pub roles: Vec<String>,
    /// The one question that it is good for, while that is open.
    pub question: Option<PermissionId>,
}

impl Store {
    /// Keeps a token until it or its conversation expires.
    pub async fn add_token(&self, hash: Hash, token: Token) -> Result<()> {
        let Token { conversation, expires_at, by, roles, question } = token;
        let add = format!(
            "INSERT INTO tokens SELECT $1, id, $3, $4, $5, $6 FROM conversations WHERE id = $2{} ON CONFLICT DO NOTHING",
            self.driver.dialect().for_update
        );
        let statements = vec![
            sql!("DELETE FROM tokens WHERE expires_at <= $1", now()),
            sql!(add, hash, conversation.as_str(), expires_at, by, json(&roles), question.map(|id| id.to_string())),
        ];
        self.driver.write(statements, Durability::ProcessDeath).await.map(drop)
    }

    /// Nothing for one that has expired.
    pub async fn token(&self, hash: Hash) -> Result<Option<Token>> {
        let query = "SELECT conversation, expires_at, holder, coalesce(roles, '[]'), question FROM tokens
            WHERE hash = $1 AND expires_at > $2 AND (question IS NULL OR EXISTS (SELECT 1 FROM open_questions AS open
                WHERE open.conversation = tokens.conversation AND open.question = tokens.question))";
        let token = |row: &Row| {
            Ok(Token {
                conversation: row.get::<String>(0)?.into(),
                expires_at: row.get(1)?,
                by: row.get(2)?,
                roles: row.parse(3, "a token's roles")?,
                question: row.get::<Option<String>>(4)?.map(Into::into),
            })
        };
        self.first(sql!(query, hash, now()), token).await
    }
}
