//! One call of an operation: its redirects, and how it can fail.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_LENGTH, HeaderName, HeaderValue, LOCATION, RETRY_AFTER};
use reqwest::redirect::Policy;
use reqwest::{Client, Method};
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{Effect, ToolSpec};
use sluicegate_scripts::{Answer, BoxFuture, Invocation, Tool, ToolFailure};
use url::Url;

use super::operation::Operation;
use super::reply::Reply;
use super::request::{self, Request};
use crate::mcp::connection::cause;
use crate::mcp::endpoint::Endpoint;
use crate::mcp::http::{client_with, retry_after};
use crate::mcp::lines::MAX_MESSAGE_BYTES;
use crate::servers::Entry;

/// After a 429 that doesn't say how long to wait.
const USUAL_PAUSE: Duration = Duration::from_secs(2);
const MAX_REDIRECTS: usize = 5;
const MAX_ERROR_CHARS: usize = 2_000;

/// Where an instance's requests go, and with which credential.
pub struct Target {
    server: String,
    address: Result<(Url, HashMap<HeaderName, HeaderValue>), String>,
    redactor: Arc<Redactor>,
    pub client: Arc<OnceLock<Result<Client, String>>>,
}

pub struct ApiTool {
    target: Arc<Target>,
    operation: Arc<Operation>,
    /// A second call does no harm.
    is_repeatable: bool,
}

impl Target {
    pub fn new(
        entry: &Entry,
        endpoint: Result<Endpoint, String>,
        redactor: Arc<Redactor>,
        client: Arc<OnceLock<Result<Client, String>>>,
    ) -> Self {
        let address = endpoint.map(|endpoint| match endpoint {
            Endpoint::Http { url, headers } => (url, headers),
            Endpoint::Program(_) => unreachable!("an API has no command"),
        });
        Self { server: entry.name.clone(), address, redactor, client }
    }

    pub fn url(&self) -> Option<&Url> {
        self.address.as_ref().ok().map(|(url, _)| url)
    }

    /// A sentence about the server. Its answer may repeat a key, which no script may see.
    fn says(&self, what: &str) -> String {
        self.redactor.redact(&format!("The server {} {}", self.server, what.trim_end())).clip(MAX_ERROR_CHARS)
    }
}

impl Tool for ApiTool {
    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Answer, ToolFailure>> {
        Box::pin(self.answer(call))
    }
}

impl ApiTool {
    pub fn new(target: &Arc<Target>, operation: &Arc<Operation>, spec: &ToolSpec) -> Arc<Self> {
        Arc::new(Self {
            target: target.clone(),
            operation: operation.clone(),
            is_repeatable: spec.idempotent == Some(true)
                || spec.effect == Some(Effect::Read) && spec.consumes != Some(true),
        })
    }

    async fn answer(&self, call: Invocation<'_>) -> Result<Answer, ToolFailure> {
        let Self { target, operation, .. } = self;
        let unavailable = |why: &String| ToolFailure::Unsent(target.says(&format!("is not available: {why}.")));
        let (base, fixed) = target.address.as_ref().map_err(unavailable)?;
        let client = target.client.get_or_init(|| client_with(base, Policy::none)).as_ref().map_err(unavailable)?;
        let mut request = request::build(operation, base, call.input())
            .map_err(|why| ToolFailure::InvalidInput(format!("The input of {} is wrong: {why}.", operation.name)))?;
        request.headers.insert(ACCEPT, HeaderValue::from_static("application/json, */*;q=0.5"));
        request
            .headers
            .extend(call.traceparent.and_then(|it| Some((HeaderName::from_static("traceparent"), it.parse().ok()?))));
        request.headers.extend(fixed.clone());

        let only_fetches = matches!(operation.method, Method::GET | Method::HEAD);
        let mut redirects = 0;
        loop {
            let sent = call.cancel.run_until_cancelled(self.send(client, &request)).await;
            let reply = sent.ok_or_else(|| ToolFailure::Transport("it was cancelled".into()))??;
            let said = || target.says(&format!("answered {}. {}", reply.status, reply.text()));
            let has_pause = reply.headers.contains_key(RETRY_AFTER);
            let location = reply.headers.get(LOCATION).and_then(|it| request.url.join(it.to_str().ok()?).ok());
            match (reply.status.as_u16(), location) {
                // A 403 with a pause is how some APIs say 429. A 503 may have come after the work.
                (status, _) if status == 429 || has_pause && (status == 403 || status == 503 && self.is_repeatable) => {
                    return Err(ToolFailure::RetryAfter(retry_after(&reply.headers).unwrap_or(USUAL_PAUSE), said()));
                }
                (status @ (301..=303 | 307 | 308), Some(location)) if only_fetches || status >= 307 => {
                    redirects += 1;
                    request.url = self.redirected(base, location, redirects)?;
                }
                // 303 says that a change is done, and where its result is.
                (200..=299 | 303 | 304, _) => return Ok(reply.answer(operation, call.input(), &target.redactor)),
                (400..=499, _) => return Err(ToolFailure::Failed(said())),
                _ => return Err(ToolFailure::Transport(said())),
            }
        }
    }

    /// The credential goes only to the configured origin, so a redirect to any other isn't followed.
    fn redirected(&self, base: &Url, location: Url, count: usize) -> Result<Url, ToolFailure> {
        if location.origin() != base.origin() {
            let why = format!("redirects to another site, which isn't followed: {location}");
            return Err(ToolFailure::Failed(self.target.says(&why)));
        }
        if count > MAX_REDIRECTS {
            return Err(ToolFailure::Failed(self.target.says(&format!("redirects more than {MAX_REDIRECTS} times."))));
        }
        Ok(location)
    }

    async fn send(&self, client: &Client, Request { url, headers, body }: &Request) -> Result<Reply, ToolFailure> {
        let method = &self.operation.method;
        let request = client.request(method.clone(), url.clone()).headers(headers.clone());
        let request = match body {
            Some(body) => request.body(body.clone()),
            // Some servers answer 411 otherwise.
            None if matches!(*method, Method::POST | Method::PUT | Method::PATCH) => request.header(CONTENT_LENGTH, 0),
            None => request,
        };
        let failure = |error: reqwest::Error| match error.is_connect() || error.is_builder() {
            true => {
                ToolFailure::Unsent(self.target.says(&format!("can't be reached: {}.", cause(&error.without_url()))))
            }
            false => {
                ToolFailure::Transport(self.target.says(&format!("didn't answer: {}", cause(&error.without_url()))))
            }
        };
        let mut response = request.send().await.map_err(failure)?;
        let status = response.status();
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failure)? {
            if body.len() + chunk.len() > MAX_MESSAGE_BYTES {
                let why = self.target.says(&format!("answered {status}, but with too much. Ask for less at a time."));
                return Err(if self.is_repeatable { ToolFailure::Failed(why) } else { ToolFailure::Transport(why) });
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Reply { url: url.clone(), status, headers: std::mem::take(response.headers_mut()), body })
    }
}
