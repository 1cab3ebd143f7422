//! Runs a permitted call within its time, and tells the gate what it read before anyone sees the answer.

use std::ops::RangeInclusive;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::poll_immediate;
use opentelemetry::context::FutureExt as _;
use serde_json::Value;
use serde_json::value::to_raw_value;
use sluicegate_gate::{self as gate, Origin, Permit};
use sluicegate_journal::{Call, Outcome, Undoable};
use sluicegate_protocol::{ErrorCode, Source, SourceKind};
use sluicegate_workspace::Access;

use super::deliver::{self, Measured};
use super::queue::{CutOff, Event};
use super::request::CallHistory;
use super::start_order::Turn;
use super::{CallEvent, CallScope, Request, Settled, files_changed};
use crate::asker::Asker;
use crate::for_model;
use crate::gatekeeper::Reading;
use crate::telemetry::traceparent;
use crate::tool::{Answer, Declared, Invocation, ToolFailure};
use crate::toolbox::QUERY_TOOL;

/// How long a change has to answer once it is told to cancel.
const GRACE: Duration = Duration::from_secs(2);
const MOST_REDIRECTS: u8 = 5;
/// A call whose connection is lost more often than this is likely to be the cause.
const MOST_CUT_OFFS: u8 = 3;
/// The waits that a tool may ask for, and how often for one call.
pub const RETRY_WAITS: RangeInclusive<Duration> = Duration::from_millis(50)..=Duration::from_secs(3600);
pub const MOST_PUT_OFFS: u8 = 100;
/// How long a read is left with a backend once another has declared its tool.
const REPLACED_PATIENCE: Duration = Duration::from_secs(3);

pub struct Permitted {
    pub permit: Arc<Permit>,
    pub tool: Arc<Declared>,
    pub call: Call,
    pub by_ref: bool,
    pub redirects: u8,
    cut_offs: u8,
    put_offs: u8,
    /// An earlier attempt may have taken effect.
    pub is_in_doubt: bool,
    pub asker: Arc<Asker>,
    /// For a `pure` read: the hash that its answer is kept under.
    pure: Option<[u64; 2]>,
}

impl Permitted {
    pub fn new(permit: Arc<Permit>, tool: Arc<Declared>, call: Call, request: &Request, asker: Arc<Asker>) -> Self {
        let pure = (tool.spec().pure == Some(true)).then(|| request.hash());
        let CallHistory { redirects, cut_offs, put_offs, .. } = request.past;
        Self {
            permit,
            tool,
            call,
            by_ref: request.by_ref,
            redirects,
            cut_offs,
            put_offs,
            is_in_doubt: false,
            asker,
            pure,
        }
    }

    pub fn not_started(&self, scope: &CallScope, why: &str) -> CallEvent {
        let outcome = |message| match self.is_in_doubt {
            true => Outcome::Uncertain { message },
            false => Outcome::Failed { code: ErrorCode::Failed, message },
        };
        let settled = Settled::unanswered(self.call.clone(), &scope.context.redactor, why, outcome);
        Event::Settled { step: self.call.step(), settled: Box::new(Settled { was_unsent: true, ..settled }) }
    }
}

/// How a tool's future ended.
struct Reply {
    /// Absent if it had not answered when its time was up.
    answer: Option<Result<Answer, ToolFailure>>,
    timed_out: Option<Duration>,
}

/// A call that gave no answer.
struct Fault {
    code: ErrorCode,
    message: String,
    kind: FaultKind,
}

#[derive(Clone, Copy, PartialEq)]
enum FaultKind {
    /// The tool said so itself, or was never called.
    Said,
    /// It timed out, and the tool then said that it had given up.
    GaveUp,
    /// Nothing came back, so a change may have happened.
    Silent,
}

/// `turn` is held until the call is with its tool.
pub async fn execute(scope: Arc<CallScope>, permitted: Permitted, turn: Option<Turn>) -> CallEvent {
    let Permitted { permit, tool, call, .. } = &permitted;
    let (context, step) = (&scope.context, call.step());
    let settle = |settled| Event::Settled { step, settled: Box::new(settled) };
    let unanswered = |Fault { code, message, kind }| {
        let is_uncertain = permitted.is_in_doubt || call.is_change() && kind == FaultKind::Silent;
        let outcome =
            |message| if is_uncertain { Outcome::Uncertain { message } } else { Outcome::Failed { code, message } };
        Settled::unanswered(call.clone(), &context.redactor, &message, outcome)
    };
    let is_owner = scope.cancel.run_until_cancelled(context.log.ownership.holds()).await == Some(true);
    if !is_owner || scope.cancel.is_cancelled() {
        return permitted.not_started(&scope, &for_model::cancelled(&call.tool));
    }
    let access = access(&scope, &permitted);
    // What a change is about to move or replace can only be looked at now.
    let outside_access =
        access.as_ref().filter(|_| tool.origin() != Origin::Builtin && !permit.call().places.is_empty());
    if let Some(access) = outside_access.filter(|_| call.is_change()) {
        access.note_reads(permit.call().places.clone()).await;
    }
    let began = Instant::now();
    let may_move =
        scope.durable && !call.is_unrepeatable() && permitted.cut_offs == 0 && tool.origin() == Origin::Backend;
    let invoked = std::pin::pin!(invoke_unless_known(&scope, &permitted, access.as_ref()));
    let reply = tokio::select! {
        biased;
        reply = begin_in_turn(turn, invoked) => reply,
        // A backend that has hung may keep its socket open for minutes.
        () = Box::pin(replaced(&scope, tool)), if may_move => {
            permitted.asker.close();
            return Event::CutOff { step, when: CutOff::InFlight };
        }
    };
    scope.observer.tool_took(&call.tool, began.elapsed());
    permitted.asker.close();
    // A rate-limited call goes back to the queue, so that a deploy can save the run with nothing in flight.
    if let Some(Err(ToolFailure::RetryAfter(wait, _))) = reply.answer
        && wait <= *RETRY_WAITS.end()
        && permitted.put_offs < MOST_PUT_OFFS
        && reply.timed_out.is_none()
        && !scope.cancel.is_cancelled()
    {
        return Event::PutOff { step, wait: wait.max(*RETRY_WAITS.start()) };
    }
    if scope.durable && !scope.cancel.is_cancelled() && tool.tool().is_gone() {
        match reply.answer {
            Some(Err(ToolFailure::Unsent(_))) => return Event::CutOff { step, when: CutOff::BeforeItWasSent },
            Some(Err(ToolFailure::Transport(_))) if permitted.cut_offs < MOST_CUT_OFFS => {
                return Event::CutOff { step, when: CutOff::InFlight };
            }
            _ => {}
        }
    }
    let files = access.as_ref().and_then(|access| files_changed(&context.redactor, call, access.changed()));
    if let Some(access) = outside_access.filter(|_| !call.is_change()) {
        access.note_reads(permit.call().places.clone()).await;
    }
    let file = untrusted_read(&permitted, access.as_deref(), &reply).or_else(|| queried(&scope, &permitted));
    let secret_file = access.as_ref().and_then(|access| access.secret_read());
    let undoable = match &reply.answer {
        Some(Ok(Answer::Value(output))) if tool.spec().undo == Some(true) => {
            Some(Arc::new(Undoable { input: permit.call().input.clone(), output: output.clone() }))
        }
        _ => None,
    };
    let was_unsent = matches!(reply.answer, Some(Err(ToolFailure::Unsent(_))));
    let was_cancelled = reply.answer.is_none() && reply.timed_out.is_none();
    let measured = reply.into_answer(call).map(|answer| deliver::measure(&scope, &permitted, answer));
    let outcome = match &measured {
        Ok(measured) => measured.outcome(),
        // Why a call never reached a backend is in the host's own words.
        Err(_) if was_unsent && tool.origin() == Origin::Backend => gate::Outcome::Failed(""),
        Err(fault) if fault.kind == FaultKind::Said => gate::Outcome::Failed(&fault.message),
        Err(_) => gate::Outcome::Unreachable,
    };
    // Being cancelled says nothing of a tool's health.
    let observed = match was_cancelled {
        true => Ok(None),
        false => context.gate.observe(permit, Reading { outcome, file, secret_file, job: &scope.job, call }).await,
    };
    let observed = match outside_access.filter(|_| call.is_change()) {
        Some(access) => access.mark_changes(scope.exposure()).await.and(observed),
        None => observed,
    };
    let settled = match (measured, observed) {
        (Ok(Measured::Answer(answer)), Ok(source)) => deliver::deliver(&scope, call.clone(), answer, source).await,
        (Ok(Measured::Answer(answer)), Err(error)) => {
            answer.undelivered(call.clone(), &context.redactor, &for_model::withheld(&call.tool, &error))
        }
        (Ok(Measured::Redirect(url)), Ok(_)) if permitted.redirects < MOST_REDIRECTS => {
            let mut input = permit.call().input.as_object().cloned().unwrap_or_default();
            input.insert("url".into(), url.into());
            return Event::Redirected {
                step,
                input: to_raw_value(&Value::Object(input)).expect("a value is always JSON").into(),
            };
        }
        (Ok(Measured::Redirect(_)), Ok(_)) => {
            unanswered(Fault::said(ErrorCode::Failed, for_model::redirected_too_often(&call.tool, MOST_REDIRECTS)))
        }
        (Err(fault), Ok(_)) => unanswered(fault),
        (unread, Err(error)) => {
            let kind = unread.map_or_else(|fault| fault.kind, |_| FaultKind::Said);
            unanswered(Fault { code: ErrorCode::Failed, message: for_model::withheld(&call.tool, &error), kind })
        }
    };
    settle(Settled { files, undoable, was_unsent, ..settled })
}

/// The first poll is unconstrained, or Tokio's budget could put it off and let the next call in first.
async fn begin_in_turn(turn: Option<Turn>, mut call: impl Future<Output = Reply> + Unpin) -> Reply {
    let first = poll_immediate(tokio::task::unconstrained(&mut call)).await;
    drop(turn);
    match first {
        Some(reply) => reply,
        None => call.await,
    }
}

/// Resolves some time after another backend has declared this tool.
async fn replaced(scope: &CallScope, tool: &Declared) {
    let mut declarations = scope.context.tools.declarations();
    while declarations.changed().await.is_ok() {
        let present = scope.toolbox().ok().and_then(|toolbox| toolbox.get(&tool.spec().name).cloned());
        if present.is_some_and(|present| !std::ptr::addr_eq(present.tool(), tool.tool())) {
            break;
        }
    }
    tokio::time::sleep(REPLACED_PATIENCE).await;
}

fn access(scope: &CallScope, Permitted { permit, call, .. }: &Permitted) -> Option<Arc<Access>> {
    Some(Access::new(scope.workspace.clone()?, scope.caller(&call.id, permit.call())))
}

/// A `pure` read is made once, in a look-ahead if there is one.
async fn invoke_unless_known(scope: &CallScope, permitted: &Permitted, workspace: Option<&Arc<Access>>) -> Reply {
    let Some((hash, planning)) = permitted.pure.zip(scope.planning()) else {
        return invoke(scope, permitted, workspace).await;
    };
    if let Some(known) = planning.pure_answer(hash) {
        return Reply { answer: Some(Ok(Answer::Value(known))), timed_out: None };
    }
    let mut reply = invoke(scope, permitted, workspace).await;
    if let Some(Ok(Answer::Value(value) | Answer::Remarked { value, .. })) = &mut reply.answer {
        *value = planning.keep_pure_answer(hash, value.take());
    }
    reply
}

async fn invoke(scope: &CallScope, permitted: &Permitted, workspace: Option<&Arc<Access>>) -> Reply {
    let Permitted { permit, tool, call, by_ref, asker, .. } = permitted;
    // A run's clock bounds its calls. A direct call has none, so it gets the longest that a run could have.
    let fallback = scope.run.is_none().then(|| Duration::from_secs(scope.context.limits.max_seconds));
    let timeout = tool.spec().timeout_ms.map(Duration::from_millis).or(fallback);
    let cancel = scope.cancel.child_token();
    let seconds = scope.run.as_ref().and_then(|run| run.seconds).unwrap_or(scope.context.limits.seconds);
    let trace = scope.observer.context(&call.id);
    let traceparent = traceparent::write(&trace);
    let invocation = Invocation {
        permit,
        conversation_id: scope.context.conversation(),
        call_id: &call.id,
        tool_use_id: scope.tool_use_id.as_deref(),
        traceparent: traceparent.as_deref(),
        cancel: &cancel,
        run_time: Duration::from_secs(seconds),
        refs: scope.run.as_ref().map(|run| &*run.refs),
        values: &scope.values,
        by_ref: *by_ref,
        redactor: &scope.context.redactor,
        workspace,
        asker,
    };
    let panicked = |_| Err(ToolFailure::Transport("the tool panicked".into()));
    let answer = AssertUnwindSafe(async { tool.tool().call(invocation).await }.with_context(trace)).catch_unwind();
    let mut answer = std::pin::pin!(answer.map(|answer| answer.unwrap_or_else(panicked)));

    let expiry = async {
        match timeout {
            Some(timeout) => asker.sleep(timeout).await,
            None => std::future::pending().await,
        }
    };
    let timed_out = tokio::select! {
        biased;
        answer = &mut answer => return Reply { answer: Some(answer), timed_out: None },
        () = cancel.cancelled() => None,
        () = expiry => timeout,
    };
    cancel.cancel();
    asker.close();
    // Even a read is polled once more, so that it can pass the word on.
    let grace = if call.is_change() { GRACE } else { Duration::ZERO };
    Reply { answer: tokio::time::timeout(grace, tokio::task::unconstrained(answer)).await.ok(), timed_out }
}

/// An untrusted file that the call read, and whether a mark carried the taint there.
fn untrusted_read(permitted: &Permitted, access: Option<&Access>, reply: &Reply) -> Option<(Source, bool)> {
    let Permitted { tool, call, .. } = permitted;
    // Why an untrusted tool couldn't be reached may be put in a stranger's words too, as by a certificate or a proxy.
    let is_quoted = tool.profile().is_untrusted()
        && reply.timed_out.is_none()
        && matches!(reply.answer, Some(Err(ToolFailure::Transport(_))));
    let quoted = || is_quoted.then(|| (Source { kind: SourceKind::App, label: call.tool.clone() }, false));
    access.and_then(|access| access.untrusted_read()).or_else(quoted)
}

/// What a query finds in a `ResultRef` came from wherever that did.
fn queried(scope: &CallScope, Permitted { permit, call, .. }: &Permitted) -> Option<(Source, bool)> {
    let id = permit.call().input.get("ref").filter(|_| call.tool == QUERY_TOOL)?.as_str()?;
    Some((scope.run.as_ref()?.refs.source(id)?, false))
}

impl Reply {
    fn into_answer(self, call: &Call) -> Result<Answer, Fault> {
        let (name, changes) = (&call.tool, call.is_change());
        let unreached = |message| Fault { code: ErrorCode::Failed, message, kind: FaultKind::Silent };
        Err(match (self.answer, self.timed_out) {
            (Some(Ok(answer)), _) => return Ok(answer),
            (None | Some(Err(ToolFailure::Transport(_))), Some(after)) => {
                unreached(for_model::timed_out(name, after, changes))
            }
            (Some(Err(_)), Some(after)) => {
                Fault { kind: FaultKind::GaveUp, ..unreached(for_model::timed_out(name, after, false)) }
            }
            (None, None) => unreached(for_model::unanswered(name, "it was cancelled", changes)),
            (Some(Err(ToolFailure::Transport(why))), None) => unreached(for_model::unanswered(name, &why, changes)),
            (Some(Err(ToolFailure::Failed(why) | ToolFailure::Unsent(why))), None) => {
                Fault::said(ErrorCode::Failed, why)
            }
            (Some(Err(ToolFailure::RetryAfter(wait, why))), None) => {
                Fault::said(ErrorCode::Failed, for_model::rate_limited(name, wait, &why))
            }
            (Some(Err(ToolFailure::Refused(why))), None) => Fault::said(ErrorCode::Refused, why),
            (Some(Err(ToolFailure::InvalidInput(why))), None) => Fault::said(ErrorCode::InvalidInput, why),
        })
    }
}

impl Fault {
    fn said(code: ErrorCode, message: String) -> Self {
        Self { code, message, kind: FaultKind::Said }
    }
}
