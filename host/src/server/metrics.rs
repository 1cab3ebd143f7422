//! Counts and times for Prometheus. None names a conversation or any content.

use std::fmt::Display;
use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use sluicegate_protocol::RunState;
use sluicegate_scripts::{Histogram, Metrics};

use super::{Refusal, Server};
use crate::rpc::{Bearer, Caller};

type Labels<'a> = &'a [(&'a str, &'a dyn Display)];

/// A page in Prometheus's text format.
#[derive(Default)]
struct Page {
    text: String,
    /// The one that samples are added to.
    family: &'static str,
}

pub(super) async fn report(State(server): State<Arc<Server>>, bearer: Bearer) -> Result<Response, Refusal> {
    let Caller::Backend = bearer.caller else { return Err(Refusal::forbidden("Metrics need the backend's token.")) };
    let (stats, mut page) = (server.service.engine.stats(), Page::default());
    for (name, help, value) in [
        ("runs_running", "Runs at work.", stats.running),
        ("runs_queued", "Runs waiting for their turn.", stats.queued),
        ("runs_parked", "Waiting runs that have given up their worker.", stats.parked),
        ("conversations", "Conversations in memory.", stats.conversations),
        ("websockets", "Open WebSocket connections.", server.sockets.len() as u64),
    ] {
        page.family(name, "gauge", help).sample("", &[], value);
    }
    page.add(stats.metrics);
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], page.text).into_response())
}

impl Page {
    fn add(&mut self, Metrics { calls, questions, mut runs, run_work, question_waits, tools }: Metrics) {
        let runs =
            [RunState::Done, RunState::Failed, RunState::Stopped].map(|it| (it, runs.remove(&it).unwrap_or_default()));
        self.family("runs_total", "counter", "Runs that have ended.");
        runs.iter().for_each(|(state, times)| self.sample("", &[("state", state)], times.count));
        self.family("calls_total", "counter", "Tool calls.").sample("", &[], calls);
        self.family("questions_total", "counter", "Questions put to a person.").sample("", &[], questions);
        self.family("tool_calls_total", "counter", "Calls that have settled, by tool, verdict and outcome.");
        for (tool, metrics) in &tools {
            for ((verdict, outcome), count) in &metrics.calls {
                self.sample("", &[("tool", tool), ("verdict", verdict), ("outcome", outcome)], count);
            }
        }

        self.family("run_duration_seconds", "histogram", "From a run's request to its result.");
        runs.iter().for_each(|(state, times)| self.histogram(&[("state", state)], times));
        self.family("run_work_seconds", "histogram", "A run's work time, without its waits.").histogram(&[], &run_work);
        self.family("call_duration_seconds", "histogram", "The time that a tool took to answer.");
        for (tool, metrics) in tools.iter().filter(|(_, metrics)| metrics.time.count > 0) {
            self.histogram(&[("tool", tool)], &metrics.time);
        }
        self.family("question_wait_seconds", "histogram", "From a question to its answer.");
        question_waits.iter().for_each(|(decision, times)| self.histogram(&[("decision", decision)], times));
    }

    fn family(&mut self, name: &'static str, kind: &str, help: &str) -> &mut Self {
        self.text += &format!("# HELP sluicegate_{name} {help}\n# TYPE sluicegate_{name} {kind}\n");
        self.family = name;
        self
    }

    fn histogram(&mut self, labels: Labels, times: &Histogram) {
        let buckets = times.cumulative().map(|(bound, count)| (bound.to_string(), count));
        for (bound, count) in buckets.chain([("+Inf".to_owned(), times.count)]) {
            self.sample("_bucket", &[labels, &[("le", &bound)]].concat(), count);
        }
        self.sample("_sum", labels, times.seconds);
        self.sample("_count", labels, times.count);
    }

    fn sample(&mut self, suffix: &str, labels: Labels, value: impl Display) {
        let escaped = |text: String| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let labels: Vec<_> =
            labels.iter().map(|(name, value)| format!("{name}=\"{}\"", escaped(value.to_string()))).collect();
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        self.text += &format!("sluicegate_{}{suffix}{labels} {value}\n", self.family);
    }
}
