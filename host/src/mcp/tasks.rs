//! Runs as tasks, for a client that declares the tasks extension and polls.

use std::sync::Arc;

use rmcp::ErrorData;
use rmcp::model::{
    DetailedTask, ElicitRequest, ElicitationCapability, InputRequest, InputResponses, Task, TaskPayload, TaskStatus,
};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::elicit::Abilities;
use super::kept::KeptRun;
use super::run::Asking;
use super::{Front, progress, wording};

const POLL_MS: u64 = 500;

pub fn task(kept: &KeptRun, status: TaskStatus) -> Task {
    let (started, now) = (kept.started.to_string(), jiff::Timestamp::now().to_string());
    Task::new(&kept.id, status, started, now).with_poll_interval_ms(POLL_MS)
}

pub async fn find(front: &Front, id: &str) -> Result<Arc<KeptRun>, ErrorData> {
    let kept = front.named(id).await.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
    kept.ok_or(ErrorData::invalid_params("There is no such task, or it has expired.", None))
}

pub async fn get(
    front: &Front,
    kept: &Arc<KeptRun>,
    elicitation: Option<ElicitationCapability>,
) -> Result<DetailedTask, ErrorData> {
    let mut task = task(kept, TaskStatus::Working);
    if kept.is_cancelled() {
        return Ok(DetailedTask::new(task, TaskPayload::Cancelled));
    }
    // Giving up on a poll doesn't cancel the task.
    let claim = kept.claim(CancellationToken::new()).passive();
    let mut run = kept.run.lock().await;
    // An app is drawn only for a call's result, which a task has yet to give.
    let asking = run.asking(&Abilities { elicitation, draws_app: false }).await;
    let form = match asking.map_err(|error| ErrorData::internal_error(error.to_string(), None))? {
        Some(Asking::Form(form)) => Some(*form),
        Some(Asking::App(_)) | None => None,
    };
    task.status_message = run.latest.as_ref().and_then(|latest| progress::words(latest, run.waiting()));
    let (finished, key) = (wording::finished(&run), run.question_number().map(key));
    drop((run, claim));
    let payload = match (finished, form.zip(key)) {
        (Some(result), _) => {
            let result = json!(front.deliver(kept, result).await).as_object().cloned().unwrap_or_default();
            TaskPayload::Completed { result }
        }
        (_, Some((form, key))) => TaskPayload::InputRequired {
            input_requests: [(key, InputRequest::Elicitation(ElicitRequest::new(form)))].into(),
        },
        (None, None) => TaskPayload::Working,
    };
    Ok(DetailedTask::new(task, payload))
}

/// An answer to any question but the open one is passed over.
pub async fn update(kept: &Arc<KeptRun>, mut answers: InputResponses) {
    let _claim = kept.claim(CancellationToken::new()).passive();
    let mut run = kept.run.lock().await;
    let answer = run.offered().and_then(|number| answers.remove(&key(number)));
    if let Some(answer) = answer.and_then(|answer| serde_json::from_value(answer).ok()) {
        run.answer(Some(answer)).await;
    }
}

fn key(question: u64) -> String {
    format!("question-{question}")
}
