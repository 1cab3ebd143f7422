//! The one path of every call, a script's or a direct one: look up, check, judge, run, record.

mod deliver;
mod direct;
mod execute;
mod judge;
mod lane;
mod ledger;
mod record;
mod refs;

use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;
use sluicegate_protocol::{CallError, CallId, ErrorCode, json};
use tokio::sync::MutexGuard;
use tracing::Instrument;

use self::deliver::Delivered;
pub use self::direct::direct;
pub use self::judge::{Waiting, respond};
pub use self::lane::{Lane, RunInfo};
pub use self::ledger::Ledger;
use self::record::{CallRecord, Fault};
pub use self::record::{call_event, files_changed};
pub use self::refs::{Refs, query_tool};
use crate::for_model;
use crate::live::Live;
use crate::tool::{Answer, Declared};
use crate::toolbox::{Toolbox, is_scriptable};

const MOST_REDIRECTS: usize = 5;

/// A call as it was asked for. Nothing about it has been checked.
pub struct Request {
    pub id: CallId,
    /// Its place in its run.
    pub step: Option<u32>,
    pub tool_use_id: Option<String>,
    pub tool: String,
    /// As text, so that the queue's size in memory is known. Or why the worker could not send it.
    pub input: Result<Box<RawValue>, String>,
    /// The script asked for a `ResultRef`, whatever the answer's size.
    pub by_ref: bool,
}

/// Takes one call from request to answer. `turn` is the lane's order, which is held until the call has started.
pub async fn perform(
    live: &Live,
    lane: &Lane,
    turn: MutexGuard<'_, ()>,
    request: Request,
) -> Result<Delivered, CallError> {
    let span = tracing::debug_span!("call", id = %request.id, step = request.step);
    let toolbox = live.toolbox().map_err(|error| Fault::new(ErrorCode::Failed, error.to_string()));
    let input = parse(live, &request);
    let mut record = CallRecord::new(live, lane, &request, input.as_ref().ok());
    let outcome = async {
        let tool = look_up(&*toolbox?, lane, &request.tool)?;
        record.describe(tool.profile());
        let invalid = |why| Fault::new(ErrorCode::InvalidInput, for_model::invalid_input(&request.tool, why));
        let mut input = input.and_then(|input| tool.check(&input).map(|()| input)).map_err(invalid)?;
        let mut turn = turn;
        for _ in 0..=MOST_REDIRECTS {
            let permit = judge::admit(live, lane, &tool, input, &mut record).await?;
            drop(turn);
            match execute::run(live, lane, &*current(live, &tool)?, &permit, &mut record).await? {
                Answer::Value(value) => return deliver::value(live, lane, value, &record).await,
                Answer::Page { text, .. } => {
                    let parsed = deliver::parse(&tool, &text).filter(|_| !record.by_ref);
                    return deliver::value(live, lane, parsed.unwrap_or(text.into()), &record).await;
                }
                Answer::File(file) => return deliver::keep(live, lane, file, &record).await,
                Answer::Redirect { url } => {
                    let fields = permit.call().input.as_object().into_iter().flatten();
                    input = fields
                        .map(|(name, value)| (name.clone(), value.clone()))
                        .chain([("url".into(), url.into())])
                        .collect();
                }
            }
            turn = lane.order.lock().await;
        }
        Err(Fault::new(
            ErrorCode::Failed,
            format!("{} was redirected to another host more than {MOST_REDIRECTS} times.", request.tool),
        ))
    };
    let outcome = outcome.instrument(span).await;
    record.end(outcome)
}

/// While a question waits, the backend may declare a tool again, change it or withdraw it. A permit is only good for
/// the declaration that was judged.
fn current(live: &Live, judged: &Declared) -> Result<Arc<Declared>, Fault> {
    let spec = judged.spec();
    let declared = live.toolbox().ok().and_then(|toolbox| toolbox.get(&spec.name).cloned());
    let unchanged = declared.filter(|tool| std::ptr::eq(&**tool, judged) || tool.spec() == spec);
    unchanged.ok_or_else(|| Fault::new(ErrorCode::Refused, for_model::withdrawn(&spec.name)))
}

fn parse(live: &Live, request: &Request) -> Result<Value, String> {
    let limits = &live.services.limits;
    let text = request.input.as_ref().map_err(String::clone)?.get();
    if text.len() > limits.input_bytes {
        return Err(json::too_large(text.len(), limits.input_bytes));
    }
    json::parse(text, limits.input_depth).map_err(|error| error.to_string())
}

fn look_up(toolbox: &Toolbox, lane: &Lane, name: &str) -> Result<Arc<Declared>, Fault> {
    let in_script = lane.run.is_some();
    let found = toolbox.get(name).filter(|tool| !in_script || is_scriptable(tool));
    found.cloned().ok_or_else(|| Fault::new(ErrorCode::UnknownTool, for_model::unknown_tool(name, toolbox, in_script)))
}
