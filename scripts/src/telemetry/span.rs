//! A span of the process's global OpenTelemetry provider.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use opentelemetry::global::{self, BoxedTracer};
use opentelemetry::trace::{SpanKind, Status, TraceContextExt, Tracer};
use opentelemetry::{Context, InstrumentationScope, KeyValue};

/// It ends when it is dropped. One that was never finished says so.
pub struct Span {
    pub context: Context,
    is_finished: AtomicBool,
}

/// Asked for anew by each job, since an embedder may set its provider after it has started the host.
pub fn tracer() -> BoxedTracer {
    let scope = InstrumentationScope::builder("sluicegate").with_version(env!("CARGO_PKG_VERSION"));
    global::tracer_with_scope(scope.build())
}

impl Span {
    /// With no provider, its context is its parent's.
    pub fn start(tracer: &BoxedTracer, name: impl Into<Cow<'static, str>>, kind: SpanKind, parent: &Context) -> Self {
        let span = tracer.span_builder(name).with_kind(kind).start_with_context(tracer, parent);
        Self { context: parent.with_span(span), is_finished: false.into() }
    }

    pub fn is_recording(&self) -> bool {
        self.context.span().is_recording()
    }

    pub fn set(&self, attributes: impl IntoIterator<Item = KeyValue>) {
        self.context.span().set_attributes(attributes);
    }

    /// `error` is a class of error, never a message.
    pub fn finish(&self, error: Option<String>) {
        self.is_finished.store(true, Relaxed);
        if let Some(error) = error {
            self.context.span().set_status(Status::error(""));
            self.set([KeyValue::new("error.type", error)]);
        }
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        if !*self.is_finished.get_mut() {
            self.set([KeyValue::new("sluicegate.unfinished", true)]);
        }
        self.context.span().end();
    }
}
