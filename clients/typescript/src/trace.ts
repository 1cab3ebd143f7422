// Passes the caller's trace to the host, and the host's to a tool, if OpenTelemetry's API is installed.
import { createRequire } from "node:module";
import type * as OpenTelemetry from "@opentelemetry/api";

const api = load();

function load(): typeof OpenTelemetry | undefined {
  try {
    return createRequire(import.meta.url)("@opentelemetry/api") as typeof OpenTelemetry;
  } catch {
    return undefined;
  }
}

/** The active span, in W3C's form. */
export function activeTraceparent(): string | undefined {
  const span = api?.trace.getSpanContext(api.context.active());
  if (!span || !api?.trace.isSpanContextValid(span)) return undefined;
  return `00-${span.traceId}-${span.spanId}-${span.traceFlags.toString(16).padStart(2, "0")}`;
}

/** Makes that span the parent of those that `work` starts. The rest of the context stays. */
export function joining<T>(traceparent: string | undefined, work: () => T): T {
  // A host that doesn't trace hands the caller's own span back, and the live one can still take attributes.
  if (!api || !traceparent || traceparent === activeTraceparent()) return work();
  const [, traceId = "", spanId = "", flags = ""] = traceparent.split("-");
  const active = api.trace.getSpanContext(api.context.active());
  const traceState = active?.traceId === traceId ? active.traceState : undefined;
  const parent = { traceId, spanId, traceFlags: parseInt(flags, 16), traceState, isRemote: true };
  return api.context.with(api.trace.setSpanContext(api.context.active(), parent), work);
}
