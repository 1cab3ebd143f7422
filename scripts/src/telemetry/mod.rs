//! Spans and metrics. They hold ids, declared tools' names, verdicts and counts, and never content.

mod metrics;
mod span;
pub mod traceparent;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use opentelemetry::global::BoxedTracer;
use opentelemetry::trace::{SpanKind, TraceContextExt};
use opentelemetry::{Array, Context, KeyValue, Value};
use parking_lot::Mutex;
use sluicegate_journal::{Call, JobId, Outcome, now};
use sluicegate_protocol::{
    CallDecision, CallId, ConversationId, Decision, FailureClass, PermissionRequested, RunState, ScriptRun,
};

pub use self::metrics::{Histogram, Metrics, ToolMetrics};
use self::span::Span;
use crate::job_state::{decision, tool_name};
use crate::questions::{Reply, kinds};

const RUN_ID: &str = "sluicegate.run.id";
const DECISION: &str = "sluicegate.question.decision";
const CALL_ID: &str = "gen_ai.tool.call.id";

pub type SharedMetrics = Arc<Mutex<Metrics>>;

/// Is told what one job does.
pub struct Observer {
    metrics: SharedMetrics,
    began: Began,
    /// The parent for a tool's spans, unless its call has a span of its own.
    context: Context,
    /// Absent when the job isn't traced.
    spans: Option<Spans>,
}

struct Spans {
    tracer: BoxedTracer,
    conversation: KeyValue,
    /// A run's calls that have been judged, and have yet to settle. A direct call has its job's span.
    calls: Option<Mutex<HashMap<CallId, Span>>>,
    job: Span,
}

/// What an observer needs of a call that has settled.
#[derive(Debug)]
pub struct CallEnd {
    id: CallId,
    tool: String,
    verdict: CallDecision,
    outcome: &'static str,
    bytes: Option<u64>,
}

/// Is told how one question ends.
pub struct QuestionObserver {
    metrics: SharedMetrics,
    began: Began,
    span: Option<Span>,
}

/// The start of something that may have begun under an earlier host.
struct Began {
    here: Instant,
    before: Duration,
}

impl Observer {
    /// For a job that has yet to begin, and may turn out to be a repeat.
    pub fn new(metrics: SharedMetrics) -> Self {
        Self { metrics, began: Began::at(None), context: Context::new(), spans: None }
    }

    /// Starts the job's span under `parent`. If there is none, names the span there, for a later host to go on from.
    pub fn begin(&mut self, conversation: &ConversationId, job: &JobId, parent: &mut Option<String>) {
        let (tracer, is_run) = (span::tracer(), matches!(job, JobId::Run(_)));
        let (name, key) = if is_run { ("run_script", RUN_ID) } else { ("execute_tool", CALL_ID) };
        let span = Span::start(&tracer, name, SpanKind::Server, &traceparent::read(parent.as_deref()));
        self.context = span.context.clone();
        *parent = parent.take().or_else(|| traceparent::write(&self.context));
        if span.is_recording() {
            let conversation = KeyValue::new("gen_ai.conversation.id", conversation.to_string());
            span.set([conversation.clone(), KeyValue::new(key, job.as_str().to_owned())]);
            self.spans = Some(Spans { tracer, conversation, calls: is_run.then(Mutex::default), job: span });
        }
    }

    /// The job has woken, with these answers to its questions. A run began at `started_at`.
    pub fn resumed(&mut self, started_at: Option<u64>, answers: &[Reply]) {
        self.began = Began::at(started_at);
        let resumed = || KeyValue::new("sluicegate.resumed", true);
        let Some(spans) = &self.spans else { return };
        spans.job.set([resumed()]);
        for Reply { asked, answer, .. } in answers {
            let span = spans.start_question(&asked.request, &self.context);
            span.set([resumed(), KeyValue::new(DECISION, answer.decision.to_string())]);
            span.finish(None);
        }
    }

    /// Holds the span of the call, or else of its job, or else of the job's caller.
    pub fn context(&self, call: &CallId) -> Context {
        let own = || Some(self.spans.as_ref()?.calls.as_ref()?.lock().get(call)?.context.clone());
        own().unwrap_or_else(|| self.context.clone())
    }

    /// The call goes to the gate, perhaps not for the first time.
    pub fn call_judged(&self, call: &Call) {
        let Some(spans) = &self.spans else { return };
        if let Some(calls) = &spans.calls {
            calls.lock().entry(call.id.clone()).or_insert_with(|| {
                let span = spans.start_call(&call.id, tool_name(call));
                span.set([KeyValue::new("sluicegate.step", i64::from(call.step()))]);
                span
            });
        }
    }

    /// A tool was invoked, and took this long.
    pub fn tool_took(&self, tool: &str, time: Duration) {
        self.metrics.lock().tool(tool).time.add(time);
    }

    pub fn call_ended(&self, end: CallEnd) {
        *self.metrics.lock().tool(&end.tool).calls.entry((end.verdict, end.outcome)).or_default() += 1;
        let Some(spans) = &self.spans else { return };
        match &spans.calls {
            Some(calls) => {
                let span = calls.lock().remove(&end.id);
                // One that an earlier host started may be closed here without being judged again.
                end.show_in(&span.unwrap_or_else(|| spans.start_call(&end.id, &end.tool)));
            }
            None => {
                spans.job.context.span().update_name(format!("execute_tool {}", end.tool));
                spans.job.set(about_tool(&end.tool));
                end.show_in(&spans.job);
            }
        }
    }

    /// A look-ahead has really made this read. It has a span, but isn't counted among the run's calls.
    pub fn looked_ahead_at(&self, call: &Call, outcome: Option<&Outcome>) {
        let Some(span) = self.spans.as_ref().and_then(|spans| spans.calls.as_ref()?.lock().remove(&call.id)) else {
            return;
        };
        span.set([KeyValue::new("sluicegate.look_ahead", true)]);
        match outcome {
            Some(outcome) => CallEnd::new(call, outcome, false).show_in(&span),
            None => span.finish(None),
        }
    }

    pub fn question_asked(&self, question: &PermissionRequested) -> QuestionObserver {
        self.metrics.lock().questions += 1;
        let span = self.spans.as_ref().map(|spans| spans.start_question(question, &self.context(&question.call_id)));
        QuestionObserver { span, ..QuestionObserver::untraced(self.metrics.clone(), None) }
    }

    pub fn direct_call_ended(&self) {
        self.metrics.lock().calls += 1;
    }

    pub fn run_ended(&self, run: &ScriptRun, failure: Option<FailureClass>) {
        {
            let mut metrics = self.metrics.lock();
            metrics.calls += u64::from(run.calls);
            metrics.runs.entry(run.state).or_default().add(self.began.elapsed());
            run.duration_ms.into_iter().for_each(|ms| metrics.run_work.add(Duration::from_millis(ms)));
        }
        let Some(Spans { job: span, .. }) = &self.spans else { return };
        span.set([
            KeyValue::new("sluicegate.run.state", run.state.to_string()),
            KeyValue::new("sluicegate.run.calls", i64::from(run.calls)),
        ]);
        span.set(run.duration_ms.map(|ms| KeyValue::new("sluicegate.run.work_ms", ms as i64)));
        span.finish(failure.filter(|_| run.state == RunState::Failed).map(|class| class.to_string()));
    }
}

impl Spans {
    fn start_question(&self, question: &PermissionRequested, parent: &Context) -> Span {
        let span = Span::start(&self.tracer, "question", SpanKind::Internal, parent);
        let reasons = kinds(&question.reasons).into_iter().map(|kind| kind.to_string().into());
        span.set([
            self.conversation.clone(),
            KeyValue::new("sluicegate.question.id", question.permission_id.to_string()),
            KeyValue::new("sluicegate.question.reasons", Value::Array(Array::String(reasons.collect()))),
            KeyValue::new("sluicegate.question.plan", question.plan.is_some()),
        ]);
        span
    }

    fn start_call(&self, id: &CallId, tool: &str) -> Span {
        let span = Span::start(&self.tracer, format!("execute_tool {tool}"), SpanKind::Internal, &self.job.context);
        span.set([self.conversation.clone(), KeyValue::new(CALL_ID, id.to_string())]);
        span.set(about_tool(tool));
        span
    }
}

/// As in OpenTelemetry's conventions for generative AI.
fn about_tool(name: &str) -> [KeyValue; 2] {
    [KeyValue::new("gen_ai.operation.name", "execute_tool"), KeyValue::new("gen_ai.tool.name", name.to_owned())]
}

impl CallEnd {
    pub fn new(call: &Call, outcome: &Outcome, was_asked: bool) -> Self {
        let verdict = decision(Some(outcome), was_asked);
        let name = match outcome {
            Outcome::Answered { .. } => "done",
            _ if outcome.is_uncertain() => "uncertain",
            _ if matches!(verdict, CallDecision::Allowed | CallDecision::Approved) => "failed",
            _ => "skipped",
        };
        Self {
            id: call.id.clone(),
            tool: tool_name(call).into(),
            verdict,
            outcome: name,
            bytes: outcome.answer_bytes(),
        }
    }

    fn show_in(&self, span: &Span) {
        span.set([
            KeyValue::new("sluicegate.call.verdict", self.verdict.to_string()),
            KeyValue::new("sluicegate.call.outcome", self.outcome),
        ]);
        span.set(self.bytes.map(|bytes| KeyValue::new("sluicegate.call.answer_bytes", bytes as i64)));
        // A no from the gate or the person is no error.
        span.finish(match (self.verdict, self.outcome) {
            (CallDecision::Invalid, _) => Some(self.verdict.to_string()),
            (_, "failed" | "uncertain") => Some(self.outcome.into()),
            _ => None,
        });
    }
}

impl QuestionObserver {
    pub fn untraced(metrics: SharedMetrics, asked_at: Option<u64>) -> Self {
        Self { metrics, began: Began::at(asked_at), span: None }
    }

    /// Its job's span has ended. The job gives it another when it wakes.
    pub fn end_span(&mut self) {
        self.span = None;
    }

    pub fn closed(self, decision: Decision) {
        self.metrics.lock().question_waits.entry(decision).or_default().add(self.began.elapsed());
        if let Some(span) = self.span {
            span.set([KeyValue::new(DECISION, decision.to_string())]);
            span.finish(None);
        }
    }
}

impl Began {
    /// `earlier` is in milliseconds since the epoch. Without it, it begins now.
    fn at(earlier: Option<u64>) -> Self {
        Self { here: Instant::now(), before: Duration::from_millis(earlier.map_or(0, |at| now().saturating_sub(at))) }
    }

    fn elapsed(&self) -> Duration {
        self.before + self.here.elapsed()
    }
}
