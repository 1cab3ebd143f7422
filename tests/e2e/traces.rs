//! Spans over OTLP, and the `traceparent` that joins a tool's spans to its request.

use std::net::TcpListener;
use std::sync::Arc;

use opentelemetry::context::FutureExt;
use opentelemetry::trace::{TraceContextExt, Tracer};
use opentelemetry::{Context, global};
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter};
use parking_lot::Mutex;
use serde_json::{Value, json};
use sluicegate::{Effect, Host, Open, RunScript, ToolSpec};

use crate::backend::{Backend, Chat, Tool};
use crate::collector::Collector;
use crate::office::office;
use crate::scratch::{Finished, Scratch, assert_says, binary, eventually};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const CALLER: &str = "00f067aa0ba902b7";
const PARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-00f067aa0ba902b7-01";
const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const PROTOCOL: &str = "OTEL_EXPORTER_OTLP_PROTOCOL";

fn traced() -> (Backend, Collector) {
    let collector = Collector::start(200);
    let scratch = Scratch::new("").with_variables(&[(ENDPOINT, &collector.url), (PROTOCOL, "http/json")]);
    (Backend::on(Arc::new(scratch), &[]), collector)
}

fn script(script: &str, traceparent: Option<&str>) -> Value {
    json!({"title": "Job", "script": script, "traceparent": traceparent})
}

fn column(spans: &[Value], field: &str) -> Value {
    spans.iter().map(|span| span[field].clone()).collect()
}

fn traceparent(span: &Value) -> String {
    format!("00-{}-{}-01", span["traceId"].as_str().unwrap(), span["spanId"].as_str().unwrap())
}

/// What each `tool.invoke` carried.
fn carried(chat: &Chat) -> Value {
    column(&chat.invocations(), "traceparent")
}

fn run_with(variables: &[(&str, &str)]) -> Finished {
    let scratch = Scratch::new("").with_variables(variables);
    scratch.write("job.js", "return 6 * 7");
    let finished = scratch.cli(&["run", "job.js"], "");
    assert_eq!((finished.code, finished.stdout.contains("42")), (Some(0), true), "{finished:?}");
    finished
}

#[test]
fn a_run_its_calls_and_its_questions_join_the_callers_trace_without_their_content() {
    let (host, collector) = traced();
    let tools = [
        Tool::echo(json!({"name": "look", "effect": "read"})),
        Tool::echo(json!({"name": "send", "effect": "send", "destinations": "/to"})),
        Tool::new(json!({"name": "broken", "effect": "read"}), |_| Err("private failure".into())),
    ];
    let chat = host.open("c", json!({"userId": "private user", "plans": false}), tools);
    let text = "await tools.look({ private: 1 }); await tools.send({ to: 'private@x.example' });
        await tools.send({ to: 'private@y.example' }).catch(() => {}); await tools.broken().catch(() => {});
        await tools['priv' + 'ate']().catch(() => {}); console.log('private log'); throw new Error('private error')";
    let run = chat.send("run_script", json!({"title": "private title", "script": text, "traceparent": PARENT}));
    chat.answer(&chat.question(0), "allow");
    let no = json!({"decision": "deny", "message": "private reason", "by": "private name", "permissionId": chat.question(1)["permissionId"]});
    chat.ok("permission.respond", no);
    let run = run.wait();
    host.close();

    let spans = collector.spans();
    let [look, send, broken, unknown] = ["look", "send", "broken", "(unknown)"].map(|it| format!("execute_tool {it}"));
    assert_eq!(
        column(&spans, "name"),
        json!(["run_script", look, send, "question", send, "question", broken, unknown])
    );
    let id = |index: usize| &spans[index]["spanId"];
    assert_eq!(column(&spans, "parentSpanId"), json!([CALLER, id(0), id(0), id(2), id(0), id(4), id(0), id(0)]));
    assert_eq!(column(&spans, "traceId"), json!(vec![TRACE; 8]));
    assert_eq!(
        column(&spans, "sluicegate.call.verdict"),
        json!([null, "allowed", "approved", null, "declined", null, "allowed", "invalid"])
    );
    assert_eq!(column(&spans, "error.type"), json!(["exception", null, null, null, null, null, "failed", "invalid"]));
    assert_eq!(column(&spans[3..6], "sluicegate.question.decision"), json!(["allow", null, "deny"]));
    assert_eq!(spans[0]["sluicegate.run.id"], run["run"]["runId"]);
    assert_eq!(carried(&chat), json!([1, 2, 6].map(|index| traceparent(&spans[index]))));
    assert!(!collector.text().contains("private"), "{}", collector.text());
}

#[test]
fn a_direct_call_is_one_span_and_its_repeat_is_none() {
    let (host, collector) = traced();
    let merge = Tool::new(json!({"name": "merge", "effect": "read"}), |call| Ok(call.ask("Sure?").wait()));
    let chat = host.open("c", json!({}), [merge]);
    chat.answer_all(json!({"decision": "allow"}));
    for _ in 0..2 {
        chat.ok("call_tool", json!({"tool": "merge", "toolUseId": "t", "traceparent": PARENT}));
    }
    host.close();
    let spans = collector.spans();
    assert_eq!(column(&spans, "name"), json!(["execute_tool merge", "question"]));
    assert_eq!(column(&spans, "parentSpanId"), json!([CALLER, spans[0]["spanId"]]));
    assert_eq!(
        (&spans[0]["sluicegate.call.outcome"], carried(&chat)),
        (&json!("done"), json!([traceparent(&spans[0])]))
    );
}

#[test]
fn without_tracing_a_tool_gets_the_callers_own_value_unless_that_is_malformed() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({}));
    for given in [Some(PARENT), Some("00-not-a-trace"), None] {
        assert_eq!(chat.ok("run_script", script("await tools.look()", given))["ok"], true);
        chat.ok("call_tool", json!({"tool": "look", "traceparent": given}));
    }
    assert_eq!(carried(&chat), json!([PARENT, PARENT, null, null, null, null]));
}

#[test]
fn an_unsampled_request_has_no_spans_and_a_malformed_one_starts_a_trace() {
    let (host, collector) = traced();
    let chat = office(&host, "c", json!({}));
    for given in [format!("00-{TRACE}-{CALLER}-00"), PARENT.to_uppercase()] {
        chat.ok("run_script", script("await tools.look()", Some(&given)));
    }
    host.close();
    let (spans, carried) = (collector.spans(), carried(&chat));
    assert_eq!(column(&spans, "parentSpanId"), json!(["", spans[0]["spanId"]]));
    assert_ne!(spans[0]["traceId"], TRACE);
    assert!(carried[0].as_str().is_some_and(|it| it.contains(TRACE) && it.ends_with("-00")), "{carried}");
}

#[test]
fn a_plan_has_a_span_for_each_call_that_is_really_made() {
    let (host, collector) = traced();
    let chat = office(&host, "c", json!({"plans": true}));
    chat.answer_all(json!({"decision": "allow-plan"}));
    chat.value("await tools.look(); for (const count of [1, 2, 3]) await tools.save({ count }); await tools.look()");
    host.close();
    let calls: Vec<_> = collector.spans().into_iter().filter(|span| span["gen_ai.tool.name"].is_string()).collect();
    assert_eq!(column(&calls, "gen_ai.tool.name"), json!(["look", "save", "look", "save", "save", "look"]));
    assert_eq!(column(&calls, "sluicegate.look_ahead"), json!([null, null, true, null, null, null]));
    let carried = carried(&chat);
    assert!(calls.iter().all(|span| carried.as_array().unwrap().contains(&traceparent(span).into())), "{carried}");
}

#[test]
fn a_durable_run_keeps_its_trace_after_a_restart_and_its_replay_has_no_spans() {
    for given in [Some(PARENT), None] {
        let (host, collector) = traced();
        let open = |host| office(host, "c", json!({"durable": true}));
        let mut request = script("await tools.look(); await tools.save()", given);
        request["toolUseId"] = "t".into();
        let chat = open(&host);
        let _run = chat.send("run_script", request.clone());
        let question = chat.question(0);
        let next = host.restart();
        let chat = open(&next);
        chat.answer(&question, "allow");
        assert_eq!(chat.ok("run_script", request)["ok"], true);
        next.close();

        let (spans, [look, save]) = (collector.spans(), ["execute_tool look", "execute_tool save"]);
        assert_eq!(
            column(&spans, "name"),
            json!(["run_script", look, save, "question", "run_script", "question", save])
        );
        assert_eq!(column(&spans, "sluicegate.unfinished"), json!([true, null, true, true, null, null, null]));
        assert_eq!(column(&spans, "sluicegate.resumed"), json!([null, null, null, null, true, true, null]));
        assert_eq!(column(&spans, "traceId"), json!(vec![&spans[0]["traceId"]; 7]));
        assert_eq!(spans[4]["parentSpanId"], given.map_or(spans[0]["spanId"].clone(), |_| CALLER.into()));
        assert_eq!(carried(&chat), json!([traceparent(&spans[6])]));
    }
}

#[test]
fn the_standard_variables_say_where_spans_go() {
    let collector = Collector::start(200);
    let sent = |variables: &[(&str, &str)]| {
        collector.requests.lock().clear();
        let finished = run_with(&[&[(ENDPOINT, collector.url.as_str())], variables].concat());
        (collector.text(), finished.stderr)
    };
    let (usual, _) = sent(&[(PROTOCOL, ""), ("OTEL_EXPORTER_OTLP_HEADERS", "x-key=a%20b")]);
    for words in ["post /v1/traces ", "content-type: application/x-protobuf", "x-key: a b", "run_script"] {
        assert_says(&usual, words);
    }
    assert!(!usual.contains("unknown_service"));

    let (own, _) = sent(&[
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &format!("{}/own", collector.url)),
        (PROTOCOL, "grpc"),
        ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/json"),
        ("OTEL_SERVICE_NAME", "front-desk"),
        ("OTEL_RESOURCE_ATTRIBUTES", "service.name=other,team=mail%2C%20post"),
    ]);
    ["post /own ", "application/json", "front-desk", "mail, post"].iter().for_each(|words| assert_says(&own, words));

    for (variable, warning) in [
        (("OTEL_SDK_DISABLED", "TRUE"), ""),
        (("OTEL_TRACES_EXPORTER", "none"), ""),
        (("OTEL_TRACES_SAMPLER", "always_off"), ""),
        (("OTEL_TRACES_EXPORTER", "zipkin"), "the only exporter is otlp"),
        ((PROTOCOL, "grpc"), "OTEL_EXPORTER_OTLP_PROTOCOL is grpc"),
        ((ENDPOINT, "not a URL"), "OTEL_EXPORTER_OTLP_ENDPOINT is not an http or https URL"),
        (("OTEL_EXPORTER_OTLP_CERTIFICATE", "missing.pem"), "can't read missing.pem"),
        (("OTEL_EXPORTER_OTLP_CERTIFICATE", "job.js"), "not in PEM"),
    ] {
        let (text, stderr) = sent(&[variable]);
        assert_eq!((&*text, stderr.contains("WARN")), ("", !warning.is_empty()), "{variable:?}: {stderr}");
        assert_says(stderr, warning);
    }
}

#[test]
fn a_collector_that_refuses_spans_is_reported() {
    let finished = run_with(&[(ENDPOINT, &Collector::start(401).url)]);
    assert_says(finished.stderr, "until the OTLP collector takes them again: HTTP export failed with status code: 401");
}

#[test]
fn a_collector_that_never_answers_holds_up_neither_a_run_nor_the_exit() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    silent.set_nonblocking(true).unwrap();
    let scratch = Scratch::new("").with_variables(&[
        (ENDPOINT, &format!("http://{}", silent.local_addr().unwrap())),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "0"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "4"),
    ]);
    let host = Backend::on(Arc::new(scratch), &[]);
    let chat = office(&host, "c", json!({}));
    let calls = "for (let n = 0; n < 20; n++) await tools.look({ n }); return 1";
    chat.value(calls);
    let _unanswered = eventually("an export", || silent.accept().ok());
    assert_eq!(chat.value(calls), 1);
    assert!(host.close().success());
}

#[derive(Clone, Debug, Default)]
struct Kept(Arc<Mutex<Vec<SpanData>>>);

impl SpanExporter for Kept {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        self.0.lock().extend(batch);
        Ok(())
    }
}

#[tokio::test]
async fn an_embedders_provider_gets_the_spans_between_its_own() {
    let look = sluicegate::Tool::new(ToolSpec::new("look", Effect::Read), |call| async move {
        global::tracer("test").in_span("inside", |_| Ok(call.traceparent.into()))
    });
    let host = Host::builder().worker_program(binary()).start().unwrap();
    let conversation = host.open("c", Open::default(), [look]).await.unwrap();
    let kept = Kept::default();
    global::set_tracer_provider(SdkTracerProvider::builder().with_simple_exporter(kept.clone()).build());
    let request = Context::new().with_span(global::tracer("test").start("request"));
    let caller = request.span().span_context().clone();
    let run =
        conversation.run_script(RunScript::new("Look", "return tools.look()")).with_context(request.clone()).await;

    // Other tests' hosts share the provider.
    let spans: Vec<_> =
        kept.0.lock().iter().filter(|it| it.span_context.trace_id() == caller.trace_id()).cloned().collect();
    assert_eq!(spans.iter().map(|it| &*it.name).collect::<Vec<_>>(), ["inside", "execute_tool look", "run_script"]);
    let ids = [spans[1].span_context.span_id(), spans[2].span_context.span_id(), caller.span_id()];
    assert_eq!(spans.iter().map(|it| it.parent_span_id).collect::<Vec<_>>(), ids);
    assert_eq!(run.unwrap().value, Some(format!("00-{}-{}-01", caller.trace_id(), ids[0]).into()));
}
