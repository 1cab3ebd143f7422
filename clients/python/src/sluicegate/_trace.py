"""Passes the caller's trace to the host, and the host's to a tool, if OpenTelemetry's API is installed."""

try:
    from opentelemetry import context, trace
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
except ImportError:
    PROPAGATOR = None
else:
    PROPAGATOR = TraceContextTextMapPropagator()


def traced(traceparent: str | None) -> dict[str, str]:
    """The param that names the span given, or else the active one. Empty if there is neither."""
    traceparent = traceparent or _active().get("traceparent")
    return {"traceparent": traceparent} if traceparent else {}


def join(traceparent: str | None) -> None:
    """Makes that span the parent of those that the present task starts. The rest of the context stays."""
    if not PROPAGATOR or not traceparent:
        return
    active = _active()
    # A host that doesn't trace hands the caller's own span back, and the live one can still take attributes.
    if traceparent == active.get("traceparent"):
        return
    is_same_trace = f"-{trace.get_current_span().get_span_context().trace_id:032x}-" in traceparent
    headers = {**(active if is_same_trace else {}), "traceparent": traceparent}
    context.attach(PROPAGATOR.extract(headers, context.get_current()))


def _active() -> dict[str, str]:
    headers: dict[str, str] = {}
    if PROPAGATOR:
        PROPAGATOR.inject(headers)
    return headers
