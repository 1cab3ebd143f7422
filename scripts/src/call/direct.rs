//! `call_tool`: one call of the model's own, on the same path as a script's.

use std::sync::Arc;

use serde_json::value::to_raw_value;
use sluicegate_protocol::{CallId, CallResult, CallTool, build};

use super::{Lane, Request, perform};
use crate::error::Result;
use crate::journal::{Commit, JobKind, Record};
use crate::live::Live;
use crate::tool::BoxFuture;

pub fn direct(live: &Arc<Live>, call: CallTool) -> Result<BoxFuture<'static, Result<CallResult>>> {
    let CallTool { tool, input, tool_use_id, .. } = call;
    live.join_or_start(&live.calls, JobKind::Call, tool_use_id.clone(), |id, cancel| {
        let live = live.clone();
        let input = to_raw_value(&input.unwrap_or_else(|| serde_json::json!({}))).map_err(|error| error.to_string());
        let began = Record::Began { id: id.clone(), kind: JobKind::Call, tool_use_id: tool_use_id.clone() };
        // Both places in line are taken now, so that calls are judged in the order that they came.
        let began = live.commit(vec![began], Commit::INTENDED);
        let (earlier, next) = live.direct_line();
        Ok(async move {
            let call_id = CallId::from(id.as_str());
            let lane = Lane::new(None, cancel, live.direct_order.clone());
            earlier.await.ok();
            began.await?;
            let _slot = live.direct_slots.acquire().await;
            let turn = lane.order.lock().await;
            drop(next);

            let keep = tool_use_id.is_some();
            let outcome = perform(
                &live,
                &lane,
                turn,
                Request { id: call_id.clone(), step: None, tool_use_id, tool, input, by_ref: false },
            )
            .await;
            let (value, error) = outcome.map_or_else(
                |error| (None, Some(error)),
                |answer| (Some(live.services.redactor.json(answer.value)), None),
            );
            let result = build!(CallResult { ok: error.is_none(), call_id, value, error });
            let stored = keep.then(|| serde_json::to_string(&result).ok()).flatten();
            // It has happened, so the caller hears of it even if the journal has to try again.
            live.commit(vec![Record::Ended { id, failure: None, result: stored }], Commit::HAPPENED).await.ok();
            Ok(result)
        })
    })
}
