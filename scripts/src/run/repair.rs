//! One second chance for a script that failed before it changed anything.

use std::sync::Arc;
use std::time::Duration;

use sluicegate_protocol::{FailureClass, RepairRequest};

use super::calls::CallTable;
use super::ending::Ending;
use crate::tool::BoxFuture;

const PATIENCE: Duration = Duration::from_secs(120);

/// Gives a failed script's new text, or nothing to let the failure stand.
pub type Repairer = Arc<dyn Fn(RepairRequest) -> BoxFuture<'static, Option<String>> + Send + Sync>;

/// A bound, a refusal or a person's no is not a slip to be mended, even when the script caught it.
pub fn is_worth_trying(ending: &Ending, calls: &CallTable) -> bool {
    use FailureClass::{Exception, InvalidInput, Stalled, Syntax, ToolFailed, UnknownTool};
    let slip = matches!(ending, Ending::Threw(failure) if matches!(failure.class, Syntax | Exception | Stalled | UnknownTool | InvalidInput | ToolFailed));
    slip && !calls.began_a_change() && !calls.heard_no()
}

pub async fn ask(repairer: &Repairer, request: RepairRequest) -> Option<String> {
    // In a task of its own, so that a callback which panics costs only the repair.
    let repairer = repairer.clone();
    let asking = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(async move { repairer(request).await }));
    tokio::time::timeout(PATIENCE, asking).await.ok()?.ok()?
}
