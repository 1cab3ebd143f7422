//! What an operator does across conversations: list them and their changes, release one, and delete some.

use std::sync::Arc;

use sluicegate_journal::ActivityFilter;
use sluicegate_protocol::{
    ActivityList, ConversationId, ConversationList, GrantList, LastingGrant, ListActivity, ListConversations,
    ListGrants, ListQuestions, QuestionList,
};

use super::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::tool::Tool;

const USUAL_ITEMS: u32 = 100;
const MOST_ITEMS: u32 = 1_000;

impl Engine {
    pub async fn conversations(&self, list: ListConversations) -> Result<ConversationList> {
        self.0.ready.cancelled().await;
        let limit = checked(list.limit)?;
        let found = self.store().conversations(&list, limit + 1).await?;
        let (page, next) = page(found, limit, |last| last.conversation_id.to_string());
        Ok(ConversationList { conversations: page, next })
    }

    pub async fn activity(&self, list: ListActivity) -> Result<ActivityList> {
        self.0.ready.cancelled().await;
        let (limit, time) = (checked(list.limit)?, |at: u64| i64::try_from(at).unwrap_or(i64::MAX));
        let end = (list.until.map_or(i64::MAX, time), i64::MIN);
        let filter = ActivityFilter {
            conversation: list.conversation_id,
            user: list.user_id,
            tenant: list.tenant,
            tool: list.tool,
            since: list.since.map_or(0, time),
            before: list.after.as_deref().map_or(Ok(end), position)?.min(end),
            limit: limit + 1,
        };
        let (page, next) = page(self.store().activity(filter).await?, limit, |((at, id), _)| format!("{at}.{id}"));
        Ok(ActivityList { items: page.into_iter().map(|(_, item)| item).collect(), next })
    }

    /// The questions that wait, in any conversation.
    pub async fn questions(&self, list: ListQuestions) -> Result<QuestionList> {
        self.0.ready.cancelled().await;
        let limit = checked(list.limit)?;
        let after: (i64, String) = list.after.as_deref().map_or(Ok((-1, String::new())), position)?;
        let found = self.store().questions(&list, (after.0, &after.1), limit + 1).await?;
        let (page, next) = page(found, limit, |(at, listed)| format!("{at}.{}", listed.question.permission_id));
        Ok(QuestionList { questions: page.into_iter().map(|(_, listed)| listed).collect(), next, viewer: None })
    }

    /// The person's "always" answers that still stand, in any conversation.
    pub async fn grants(&self, list: ListGrants) -> Result<GrantList> {
        self.0.ready.cancelled().await;
        let found = self.store().granting(&list, USUAL_ITEMS as usize + 1).await?;
        let (page, next) = page(found, USUAL_ITEMS as usize, |(id, _)| id.to_string());
        let mut grants = Vec::new();
        for (id, user_id) in page {
            let standing = self.store().read_history(&id).await?.lasting_grants().into_iter();
            let placed = |grant| LastingGrant { conversation_id: Some(id.clone()), user_id: user_id.clone(), ..grant };
            grants.extend(standing.filter(|grant| !grant.ahead && grant.run_id.is_none()).map(placed));
        }
        Ok(GrantList { grants, next })
    }

    /// Unless a job is at work, unloads it and drops the tools that are the caller's own.
    pub async fn release(&self, id: &ConversationId, is_own: impl Fn(&Arc<dyn Tool>) -> bool) -> Result<()> {
        self.conversation(id).await?.release(is_own).await;
        let mut conversations = self.0.conversations.lock();
        if conversations.get(id).is_some_and(|it| !it.is_needed()) {
            conversations.remove(id);
        }
        Ok(())
    }

    /// Stops their work and erases them. Says of each whether it was there.
    pub async fn delete(&self, ids: &[ConversationId]) -> Result<Vec<Result<bool>>> {
        let mut outcomes = Vec::new();
        for id in ids {
            outcomes.push(match self.conversation(id).await {
                Ok(conversation) => conversation.delete().await,
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
                Err(error) => Err(error),
            });
            self.forget(id, |known| known.feed.has_ended());
        }
        // One that was gone already may have expired, or been deleted by a process that died before its scrub.
        self.store().scrub().await?;
        Ok(outcomes)
    }
}

fn checked(limit: Option<u32>) -> Result<usize> {
    match limit.unwrap_or(USUAL_ITEMS) {
        limit @ 1..=MOST_ITEMS => Ok(limit as usize),
        _ => Err(Error::invalid(format!("limit: give from 1 to {MOST_ITEMS}."))),
    }
}

/// `found` has one item more than `limit` if there is a next page.
fn page<T>(mut found: Vec<T>, limit: usize, cursor: impl Fn(&T) -> String) -> (Vec<T>, Option<String>) {
    let next = (found.len() > limit).then(|| cursor(&found[limit - 1]));
    found.truncate(limit);
    (found, next)
}

fn position<Id: std::str::FromStr>(cursor: &str) -> Result<(i64, Id)> {
    let parsed = cursor.split_once('.').and_then(|(at, id)| Some((at.parse().ok()?, id.parse().ok()?)));
    parsed.ok_or_else(|| Error::invalid("after: give the `next` of an earlier page."))
}
