//! Delivers the outbox: each webhook at least once, from whichever host takes it first.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::join_all;
use sluicegate_journal::{JobId, News, Outgoing, Record, Store, now};
use sluicegate_protocol::{PermissionRequested, WebhookData, WebhookKind, text};

use super::{Engine, Inner};
use crate::BoxFuture;
use crate::error::Result;
use crate::job::JobResult;

const POLL: Duration = Duration::from_millis(500);
const AT_ONCE: usize = 16;
const TIMEOUT: Duration = Duration::from_secs(10);
/// After this long, another host may take one that this host took.
const LEASE_MS: u64 = 15_000;
const LONGEST_BACKOFF_MS: u64 = 10 * 60 * 1000;

/// Sends one, given its id, and says why if it wasn't received.
pub type Post = Arc<dyn Fn(String, News) -> BoxFuture<'static, Result<(), String>> + Send + Sync>;

/// One of the operator's `[[webhooks]]`.
#[derive(Clone)]
pub struct Receiver {
    /// What the outbox knows it by.
    pub name: String,
    /// Absent in a process that only adds to the outbox.
    pub post: Option<Post>,
}

pub(super) async fn deliver(engine: Weak<Inner>, Receiver { name, post }: Receiver) {
    let Some(post) = post else { return };
    while let Some(engine) = engine.upgrade().map(Engine).filter(|engine| !engine.0.host.is_draining()) {
        let store = engine.0.host.journal.store.clone();
        drop(engine);
        let taken = store.take_outgoing(&name, AT_ONCE, LEASE_MS).await.unwrap_or_default();
        if taken.is_empty() {
            tokio::time::sleep(POLL).await;
        }
        // Where the journal fails, the lease brings the webhook back.
        join_all(taken.into_iter().map(|outgoing| attempt(&store, &name, &post, outgoing))).await;
    }
}

async fn attempt(store: &Store, name: &str, post: &Post, outgoing: Outgoing) -> Result<()> {
    let Outgoing { id, mut news, attempts } = outgoing;
    complete(store, &mut news).await?;
    let late = |_| Err(format!("it didn't answer within {} s", TIMEOUT.as_secs()));
    let failure = tokio::time::timeout(TIMEOUT, post(id.clone(), news)).await.unwrap_or_else(late).err();
    if let Some(why) = failure.as_ref().filter(|_| attempts.is_power_of_two()) {
        tracing::warn!(id, attempts, "a webhook was not received, and is tried again: {why}");
    }
    let retry_at = failure.map(|_| now() + (500 << attempts.min(20)).min(LONGEST_BACKOFF_MS));
    Ok(store.settle_outgoing(name, &id, retry_at).await?)
}

async fn complete(store: &Store, News { kind, data, .. }: &mut News) -> Result<()> {
    let WebhookData { permission_id, run_id, call_id, role, summary, ok, .. } = data;
    if let Some(id) = permission_id
        && let Some(Record::QuestionAsked { request, .. }) = store.question(id).await?
    {
        *summary = Some(calls_of(&request));
        (*run_id, *call_id, *role) = (request.script.map(|step| step.run_id), Some(request.call_id), request.role);
    } else if let (WebhookKind::JobEnded, Some(call)) = (kind, call_id) {
        *ok = JobResult::stored(store, &JobId::Call(call.clone())).await.ok().map(|result| result.into_call().ok);
    }
    Ok(())
}

/// A question's own summary may quote its input.
fn calls_of(question: &PermissionRequested) -> String {
    let calls = |tool: &str, count: u32| format!("{} of {tool}", text::count(count, "call"));
    match &question.plan {
        Some(plan) => text::list(plan.totals.iter().map(|total| calls(&total.tool, total.calls)), 10),
        None => calls(&question.tool_name, 1),
    }
}
