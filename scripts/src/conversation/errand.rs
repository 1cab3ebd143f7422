//! What only a conversation's owner can do. It is the same whether this host asks for it, or another in a letter.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluicegate_journal::{Commit, JobId, JobKey, Write};
use sluicegate_protocol::*;

use super::loaded::LoadedConversation;
use super::{Conversation, Update, advice, undo};
use crate::error::{Cause, Error, ErrorKind, Result};
use crate::job_state::JobState;
use crate::questions::Unanswered;
use crate::toolbox::Backend;

/// Hosts of two releases may exchange these during a deploy, so a variant is never changed, only added.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Errand {
    /// Tools stay with the host that their backend is connected to, so its list is absent or empty.
    Open(Box<Open>),
    Opened,
    Unfinished,
    StartTurn(String),
    EndTurn,
    Taint(Source, Vec<String>),
    Run(Box<RunScript>),
    Call(Box<CallTool>),
    Respond(Respond),
    LeaveUnanswered(PermissionId),
    Grants,
    WithdrawGrant(String),
    Stop(RunId),
    Undo(Undo),
    Outcome(RunId, bool),
    Delete,
    /// A host that doesn't insist gets it only if the owner has no backend for it.
    HandOver {
        to: String,
        insists: bool,
    },
}

impl Errand {
    /// Whether it bears on calls in flight, and so can't wait for a conversation to finish moving.
    pub fn is_urgent(&self) -> bool {
        matches!(self, Self::Respond(_) | Self::Stop(_) | Self::EndTurn | Self::Delete)
    }

    /// Whether it does no harm twice.
    pub fn can_repeat(&self) -> bool {
        !matches!(self, Self::Run(_) | Self::Call(_) | Self::Undo(Undo { preview: false, .. }))
    }
}

impl Conversation {
    pub(super) async fn perform(&self, loaded: Arc<LoadedConversation>, errand: Errand) -> Result<Value> {
        let (host, context) = (&self.0.host, &loaded.context);
        match errand {
            Errand::Open(mut open) => {
                let backend = Backend { tools: open.tools.take().map(|_| Vec::new()), inspector: None };
                let update = Update::checked(*open, host.journal.store.clone(), host.image_bytes).await?;
                self.update_here(&loaded, update, backend).await?;
                value(context.tools.offer())
            }
            Errand::Opened => {
                let (runs, questions) = self.unfinished_here(&loaded).await?;
                value(Opened::new(self.definitions()?, runs, questions, loaded.is_durable(), self.last_seq()))
            }
            Errand::Unfinished => value(self.unfinished_here(&loaded).await?),
            Errand::StartTurn(message) => value(context.gate.start_turn(&message).await?),
            Errand::EndTurn => {
                tokio::join!(loaded.runs.stop(None), loaded.calls.stop(None));
                loaded.has_all_its_jobs()?;
                value(context.gate.end_turn().await?)
            }
            Errand::Taint(source, links) => value(context.gate.taint(source, &links).await?),
            Errand::Run(request) => value(loaded.start_run(*request, None)?.await?),
            Errand::Call(request) => value(loaded.start_call(*request)?.await?),
            Errand::Respond(answer) => {
                let applied = context.questions.respond(&answer, &context.redactor)?;
                context.log.commit(Vec::new(), Commit::RETRY).await?;
                if !applied {
                    loaded.has_all_its_jobs()?;
                    self.asker(&answer.permission_id).await?;
                }
                value(Responded::new(applied))
            }
            Errand::LeaveUnanswered(id) => {
                context.questions.close(&id, Unanswered::Expired);
                Ok(Value::Null)
            }
            Errand::Grants => value(GrantList::new(context.gate.grants())),
            Errand::WithdrawGrant(id) => {
                value(context.gate.withdraw_grant(&id).ok_or_else(|| Error::not_found("standing grant", id))?.await?)
            }
            Errand::Stop(id) => {
                if !loaded.runs.stop(Some(&JobId::Run(id.clone()))).await {
                    self.run(&id).await?;
                }
                value(loaded.has_all_its_jobs()?)
            }
            Errand::Undo(request) => value(self.undo_here(loaded, request).await?),
            Errand::Outcome(id, success) => value(self.outcome_here(&loaded, &id, success).await?),
            Errand::Delete => match self.delete_here().await {
                Err(error) if error.kind() == ErrorKind::InUse => Err(Cause::NotHere.error()),
                deleted => value(deleted?),
            },
            Errand::HandOver { to, insists } => value(self.hand_over(loaded, to, insists).await),
        }
    }

    pub(super) async fn update_here(
        &self,
        loaded: &LoadedConversation,
        update: Update,
        backend: Backend,
    ) -> Result<()> {
        loaded.update(update, backend)?.await?;
        self.read_advice(loaded).await
    }

    async fn unfinished_here(&self, loaded: &LoadedConversation) -> Result<(Vec<ScriptRun>, Vec<PermissionRequested>)> {
        let (ids, questions, mut runs) = (loaded.runs.ids(), loaded.context.questions.list(), Vec::new());
        loaded.has_all_its_jobs()?;
        if !ids.is_empty() {
            loaded.context.log.flush().await?;
        }
        for id in ids {
            let Some(job) = self.job(JobKey::Id(id)).await?.filter(|job| job.last_seq.is_none()) else { continue };
            runs.extend(JobState::read(&*self.0.host.journal.store, &job).await?.run.map(|mut run| {
                // Its event may not have caught up with its question yet.
                let asks =
                    questions.iter().any(|it| it.script.as_ref().is_some_and(|place| place.run_id == run.run_id));
                run.waiting =
                    if asks { Some(Waiting::Person) } else { run.waiting.filter(|it| *it != Waiting::Person) };
                run
            }));
        }
        runs.sort_by_key(|run| run.started_at);
        Ok((runs, questions))
    }

    async fn undo_here(&self, loaded: Arc<LoadedConversation>, request: Undo) -> Result<UndoResult> {
        let job = match (&request.run_id, &request.call_id) {
            (Some(run), None) => self.run(run).await?,
            (None, Some(call)) => {
                self.job(JobKey::Made(call.clone())).await?.ok_or_else(|| Error::not_found("call", call))?
            }
            _ => return Err(Error::invalid("Give either runId or callId.")),
        };
        self.0.host.accepts_work()?;
        self.0.host.spawn(async move { undo::undo(&loaded, &job, request).await }).await
    }

    async fn outcome_here(&self, loaded: &LoadedConversation, id: &RunId, success: bool) -> Result<()> {
        let job = self.run(id).await?;
        let nobody = || Error::invalid("Advice is kept for a user. Open the conversation with a userId first.");
        let user = loaded.user().ok_or_else(nobody)?;
        if job.last_seq.is_none() {
            return Err(Error::invalid("It is still running. Give its outcome once it is over."));
        }
        let state = JobState::read(&*loaded.context.store, &job).await?;
        let verdict = advice::verdict(&job, state, success, loaded.context.gate.has_secrets());
        let write = verdict.map(|verdict| Write::Verdict(job.id, user, verdict));
        loaded.context.log.commit(write.into_iter().collect(), Commit::DROP).await?;
        self.read_advice(loaded).await
    }

    async fn read_advice(&self, loaded: &LoadedConversation) -> Result<()> {
        if let Some(user) = loaded.user() {
            let verdicts = loaded.context.store.verdicts(&user, advice::VERDICTS).await?;
            *self.0.proven.lock() = advice::proven(&verdicts);
        }
        Ok(())
    }
}

fn value(result: impl Serialize) -> Result<Value> {
    Ok(serde_json::to_value(result).expect("a result has only string keys"))
}
