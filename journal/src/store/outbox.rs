//! The webhooks that have yet to be delivered. Each is stored with what it tells of, and deleted once it is received.

use serde::{Deserialize, Serialize};
use sluicegate_protocol::{ConversationId, PermissionId, WebhookData, WebhookKind};

use super::{Durability, Store, Write};
use crate::sql::{Row, Statement, json, sql};
use crate::{JobId, Record, Result, now};

/// What a webhook tells of.
#[derive(Debug, Serialize, Deserialize)]
pub struct News {
    pub kind: WebhookKind,
    pub at: u64,
    /// Without what its question's record and its conversation's row have.
    pub data: WebhookData,
}

/// A webhook that this process is to deliver.
#[derive(Debug)]
pub struct Outgoing {
    /// The same in every attempt.
    pub id: String,
    pub news: News,
    /// This one included.
    pub attempts: u64,
}

/// The statements that put a write's news in the outbox, for each of these webhooks.
pub(super) fn enqueue(webhooks: &[String], conversation: &str, at: u64, write: &Write) -> Vec<Statement> {
    let about = |id: &PermissionId| WebhookData { permission_id: Some(id.clone()), ..Default::default() };
    let (kind, subject, data) = match write {
        _ if webhooks.is_empty() => return Vec::new(),
        Write::Record(_, Record::QuestionAsked { request, .. }) => {
            (WebhookKind::QuestionOpened, request.permission_id.as_str(), about(&request.permission_id))
        }
        Write::Record(_, Record::QuestionClosed { resolved, .. }) => {
            let data = WebhookData { decision: Some(resolved.decision), ..about(&resolved.permission_id) };
            (WebhookKind::QuestionClosed, resolved.permission_id.as_str(), data)
        }
        Write::JobEnded { job, failure, .. } => {
            let mut data = WebhookData { ok: Some(failure.is_none()), ..Default::default() };
            match job {
                JobId::Run(run) => data.run_id = Some(run.clone()),
                JobId::Call(call) => (data.call_id, data.ok) = (Some(call.clone()), None),
            }
            (WebhookKind::JobEnded, job.as_str(), data)
        }
        _ => return Vec::new(),
    };
    // The standard keeps full stops out of an id.
    let id = format!("msg_{}_{subject}", kind.to_string().replace('.', "_"));
    let body = json(&News { kind, at, data });
    let add = "INSERT INTO outbox SELECT $1, $2, $3, $4, 0, $5
        WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE id = $6 AND detached IS NULL) ON CONFLICT DO NOTHING";
    webhooks.iter().map(|webhook| sql!(add, &**webhook, &*id, conversation, &*body, at, subject)).collect()
}

impl Store {
    /// From now on, what these webhooks are to hear is stored for them.
    pub fn with_webhooks(self, webhooks: Vec<String>) -> Self {
        Self { webhooks, ..self }
    }

    /// Takes up to `most` that are due. They are due again in `lease_ms`, should this process die with them.
    pub async fn take_outgoing(&self, webhook: &str, most: usize, lease_ms: u64) -> Result<Vec<Outgoing>> {
        let due = "SELECT id FROM outbox WHERE webhook = $1 AND due_at <= $2 ORDER BY due_at LIMIT $3";
        if self.rows(sql!(due, webhook, now(), 1u32)).await?.is_empty() {
            return Ok(Vec::new());
        }
        let take = format!(
            "UPDATE outbox SET due_at = $4, attempts = attempts + 1 WHERE webhook = $1 AND due_at <= $2 AND id IN ({due})
            RETURNING id, body, attempts, conversation,
                (SELECT user_id FROM conversations WHERE conversations.id = conversation),
                (SELECT tenant FROM conversations WHERE conversations.id = conversation)"
        );
        let take = vec![sql!(take, webhook, now(), most, now() + lease_ms)];
        let outgoing = |row: &Row| {
            let mut news: News = row.parse(1, "a webhook")?;
            news.data.conversation_id = ConversationId::from(row.get::<String>(3)?);
            (news.data.user_id, news.data.tenant) = (row.get(4)?, row.get(5)?);
            Ok(Outgoing { id: row.get(0)?, news, attempts: row.get(2)? })
        };
        self.driver.write(take, Durability::ProcessDeath).await?[0].iter().map(outgoing).collect()
    }

    /// It has been received, or else is to be tried again at this time.
    pub async fn settle_outgoing(&self, webhook: &str, id: &str, retry_at: Option<u64>) -> Result<()> {
        let statement = match retry_at {
            Some(at) => sql!("UPDATE outbox SET due_at = $3 WHERE webhook = $1 AND id = $2", webhook, id, at),
            None => sql!("DELETE FROM outbox WHERE webhook = $1 AND id = $2", webhook, id),
        };
        self.driver.write(vec![statement], Durability::ProcessDeath).await.map(drop)
    }
}
