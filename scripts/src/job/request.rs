//! What a job is asked to do, and how a retry is told from new work with the same `toolUseId`.

use serde::{Deserialize, Serialize};
use serde_json::json;
use sluicegate_journal::JobId;
use sluicegate_journal::changes::hash;
use sluicegate_journal::replay::Request;
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{CallTool, Language, Limits, RunScript};

use super::JobResult;
use crate::call::CallContext;
use crate::error::{Error, Result};
use crate::ids::new_id;
use crate::telemetry::traceparent;

#[derive(Clone, Serialize, Deserialize)]
pub struct JobRequest {
    /// The job's id, if it is new work.
    pub id: JobId,
    pub tool_use_id: Option<String>,
    /// Stands for the work. Without one, it is taken to be the same as any.
    pub fingerprint: Option<i64>,
    pub work: Request,
}

impl JobRequest {
    /// A client may join a run with the script that its events show, so that is what the fingerprint is of.
    pub fn run(mut run: RunScript, redactor: &Redactor, limits: &Limits) -> Result<Self> {
        run.traceparent = traceparent::of_caller(run.traceparent.as_deref());
        run.language = run.language.or(run.script.trim_start().starts_with("```py").then_some(Language::Py));
        let shown = || fingerprint(json!([redactor.redact(&run.script).clip(limits.script_chars), run.dry_run]));
        Ok(Self {
            id: JobId::Run(new_id("run")),
            tool_use_id: checked(run.tool_use_id.clone())?,
            fingerprint: run.tool_use_id.is_some().then(shown),
            work: Request::Run(run),
        })
    }

    pub fn call(mut call: CallTool) -> Result<Self> {
        call.traceparent = traceparent::of_caller(call.traceparent.as_deref());
        Ok(Self {
            id: JobId::Call(new_id("call")),
            tool_use_id: checked(call.tool_use_id.clone())?,
            fingerprint: call.tool_use_id.is_some().then(|| fingerprint(json!([call.tool, call.input]))),
            work: Request::Call(call),
        })
    }

    pub fn detach_after(&self) -> Option<u64> {
        match &self.work {
            Request::Run(run) => run.detach_after,
            Request::Call(call) => call.detach_after,
        }
    }

    /// Whether it asks for what this job was asked for.
    pub fn repeats(&self, job: &JobId, tool_use_id: Option<&str>, fingerprint: Option<i64>) -> bool {
        tool_use_id.is_some()
            && tool_use_id == self.tool_use_id.as_deref()
            && std::mem::discriminant(job) == std::mem::discriminant(&self.id)
            && fingerprint.zip(self.fingerprint).is_none_or(|(earlier, own)| earlier == own)
    }

    /// The result of the job that it repeats, if that ended in this turn.
    pub async fn earlier_result(&self, context: &CallContext, turn: u64) -> Result<Option<JobResult>> {
        let Some(tool_use_id) = &self.tool_use_id else { return Ok(None) };
        let jobs = context.store.jobs_named(context.conversation(), tool_use_id).await?;
        let mut ended = jobs.iter().filter(|job| job.turn == turn && job.last_seq.is_some());
        match ended.find(|job| self.repeats(&job.id, Some(tool_use_id), job.fingerprint)) {
            Some(job) => JobResult::stored(&context.store, &job.id).await.map(Some),
            None => Ok(None),
        }
    }
}

fn fingerprint(mut request: serde_json::Value) -> i64 {
    // A backend that has stored an input may send its keys in another order.
    request.sort_all_objects();
    i64::from_le_bytes(hash(request.to_string().as_bytes()).as_chunks().0[0])
}

fn checked(tool_use_id: Option<String>) -> Result<Option<String>> {
    match tool_use_id {
        // Some providers put a signature of a thousand characters in it. PostgreSQL can index 2,700 bytes.
        Some(id) if id.is_empty() || id.len() > 2000 => Err(Error::invalid("A toolUseId has 1 to 2000 bytes.")),
        id => Ok(id),
    }
}
