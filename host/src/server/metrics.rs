//! Counts for Prometheus. None names a conversation, a tool or any content.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};

use super::{Refusal, Server};
use crate::rpc::{Bearer, Caller};

pub(super) async fn report(State(server): State<Arc<Server>>, bearer: Bearer) -> Result<Response, Refusal> {
    let Caller::Backend = bearer.caller else { return Err(Refusal::forbidden("Metrics need the backend's token.")) };
    let stats = server.service.engine.stats();
    let one = |value: &dyn ToString| vec![(String::new(), value.to_string())];
    let finished = stats.runs_finished.iter().map(|(state, runs)| (format!("{{state=\"{state}\"}}"), runs.to_string()));
    let families = [
        ("runs_running", "gauge", "Runs at work.", one(&stats.running)),
        ("runs_queued", "gauge", "Runs waiting for their turn.", one(&stats.queued)),
        ("runs_parked", "gauge", "Waiting runs that have given up their worker.", one(&stats.parked)),
        ("conversations", "gauge", "Conversations in memory.", one(&stats.conversations)),
        ("websockets", "gauge", "Open WebSocket connections.", one(&server.sockets.len())),
        ("runs_total", "counter", "Runs that have ended.", finished.collect()),
        ("calls_total", "counter", "Tool calls.", one(&stats.calls)),
        ("questions_total", "counter", "Questions put to a person.", one(&stats.questions)),
    ];
    let mut body = String::new();
    for (name, kind, help, samples) in families {
        body += &format!("# HELP sluicegate_{name} {help}\n# TYPE sluicegate_{name} {kind}\n");
        body.extend(samples.iter().map(|(labels, value)| format!("sluicegate_{name}{labels} {value}\n")));
    }
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], body).into_response())
}
