//! Counts a call against the operator's quotas before the gate permits it, so that hosts can't pass one between them.

use sluicegate_gate::{Answer, Call, QuotaUse, Terms};
use sluicegate_journal::JournalError;
use sluicegate_protocol::CallId;

use super::CallScope;

/// Tells `call` what is used. If the gate would then permit it, counts it and gives what it took.
pub async fn reserve(
    scope: &CallScope,
    id: &CallId,
    call: &mut Call,
    answered: Option<(&Terms, &Answer)>,
) -> Result<Vec<QuotaUse>, JournalError> {
    let (gate, store) = (&scope.context.gate, &scope.context.store);
    let uses = gate.policy(scope.kept()).quota_uses(call);
    while !uses.is_empty() {
        call.quotas_used = store.quotas_used(id, &uses).await?;
        if !gate.would_allow(scope.kept(), call.clone(), answered) {
            return Ok(Vec::new());
        }
        // One that it doesn't fit has had the person's yes.
        let bounds: Vec<_> = uses.iter().filter(|it| it.fits(call)).collect();
        if store.use_quotas(id, &uses, &bounds).await? {
            break;
        }
    }
    Ok(uses)
}
