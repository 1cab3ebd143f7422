//! Requests to a Streamable HTTP server. Each ends in its reply, or in a [`Fault`] that says whether it may have run.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use reqwest::{Client, Response, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse as Reply,
};
use serde::Serialize;
use serde_json::{Value, json};
use sluicegate_protocol::json;
use sse_stream::{Sse, SseStream};
use url::{Host, Url};

use super::connection::cause;
use super::lines::MAX_MESSAGE_BYTES;
use super::replies::mended;
use super::sign_in::{SignIn, WANTS_A_HEADER};

const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
/// Firewalls turn away a request that has none.
const USER_AGENT: &str = concat!("sluicegate/", env!("CARGO_PKG_VERSION"));
/// How long a server gets to show that a session still stands.
const PING_TIME: Duration = Duration::from_secs(5);
/// How long a request that is no call, such as the handshake, waits out a rate limit.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

type Error = StreamableHttpError<Fault>;
type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, SseError>>;

/// Each text follows the server's name, as in "it answered 403".
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// It was turned away, or never left, so it didn't run.
    #[error("{0}")]
    Refused(String),
    /// It was turned away for now.
    #[error("{said}")]
    RateLimited { said: String, retry_after: Option<Duration> },
    /// It may have run. Its session is gone, and the next request opens another.
    #[error("{0}")]
    SessionLost(String),
    /// It may have run.
    #[error("{0}")]
    Unanswered(String),
    #[error("its answer is too large")]
    TooLarge,
}

#[derive(Clone)]
pub struct Http {
    client: Client,
    sign_in: Option<Arc<SignIn>>,
    lost_session: Arc<Mutex<Option<Arc<str>>>>,
    /// The server has a stream of its own open, on which a reply could come.
    has_stream: Arc<AtomicBool>,
}

/// Where a message goes.
struct Target {
    uri: Arc<str>,
    session: Option<Arc<str>>,
    headers: Headers,
}

/// The pauses between the attempts of a request that meets a rate limit.
pub struct Backoff {
    left: Duration,
    unstated: Duration,
}

impl Backoff {
    pub fn within(left: Duration) -> Self {
        Self { left, unstated: Duration::from_millis(500) }
    }

    /// Nothing if there is no time left for it.
    pub fn pause(&mut self, retry_after: Option<Duration>) -> Option<Duration> {
        let pause = retry_after.filter(|pause| !pause.is_zero()).unwrap_or_else(|| {
            self.unstated *= 2;
            self.unstated
        });
        self.left = self.left.checked_sub(pause)?;
        Some(pause)
    }
}

pub fn client_for(url: &Url) -> Result<Client, String> {
    client_with(url, same_origin)
}

/// A proxy can't reach this machine's loopback, and must not see its tokens.
pub fn client_with(url: &Url, redirects: fn() -> reqwest::redirect::Policy) -> Result<Client, String> {
    crate::tls::client(|| {
        let builder = Client::builder().user_agent(USER_AGENT).redirect(redirects());
        if is_loopback(url) { builder.no_proxy() } else { builder }
    })
}

pub fn is_loopback(url: &Url) -> bool {
    let is_own = |address: std::net::IpAddr| address.is_loopback() || address.is_unspecified();
    match url.host() {
        Some(Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        Some(Host::Ipv4(address)) => is_own(address.into()),
        Some(Host::Ipv6(address)) => is_own(address.to_canonical()),
        None => false,
    }
}

/// A redirect could carry a request's headers to another site.
fn same_origin() -> reqwest::redirect::Policy {
    reqwest::redirect::Policy::custom(|next| {
        let stays = next.previous().iter().all(|before| before.origin() == next.url().origin());
        let keeps_body = matches!(next.status().as_u16(), 307 | 308);
        if stays && keeps_body && next.previous().len() < 5 { next.follow() } else { next.stop() }
    })
}

impl Http {
    pub fn new(url: &Url, sign_in: Option<Arc<SignIn>>) -> Result<Self, String> {
        Ok(Self { client: client_for(url)?, sign_in, lost_session: Arc::default(), has_stream: Arc::default() })
    }

    async fn token(&self) -> Option<String> {
        self.sign_in.as_ref()?.token().await
    }

    /// Sends it again with a new token if the server turns the old one away.
    async fn send(&self, target: &Target, message: &(impl Serialize + Sync)) -> Result<Response, Fault> {
        let post = async |token: Option<String>| {
            let mut headers: HeaderMap = target.headers.clone().into_iter().collect();
            headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream, application/json"));
            headers.extend(target.session.as_ref().and_then(|session| Some((SESSION, session.parse().ok()?))));
            let request = self.client.post(&*target.uri).headers(headers).json(message);
            let request = token.into_iter().fold(request, reqwest::RequestBuilder::bearer_auth);
            request.send().await.map_err(|error| match error.is_connect() {
                true => Fault::Refused(format!("it can't be reached: {}", cause(&error))),
                false => Fault::Unanswered(cause(&error)),
            })
        };
        let token = self.token().await;
        let response = post(token.clone()).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        let Some(sign_in) = &self.sign_in else { return Err(Fault::Refused(WANTS_A_HEADER.into())) };
        let challenge = header(&response, WWW_AUTHENTICATE);
        if let Some(renewed) = sign_in.renew(token).await.map_err(Fault::Refused)? {
            let response = post(Some(renewed)).await?;
            if response.status() != StatusCode::UNAUTHORIZED {
                return Ok(response);
            }
        }
        Err(Fault::Refused(sign_in.advice(challenge.as_deref()).await))
    }

    /// `id` is that of the request, and null for a message that awaits no reply.
    async fn exchange(&self, target: &Target, message: &ClientJsonRpcMessage, id: &Value) -> Result<Reply, Error> {
        let response = self.send(target, message).await.map_err(Error::Client)?;
        let (status, session) = (response.status(), header(&response, SESSION));
        if status == StatusCode::NOT_FOUND && target.session.is_some() {
            return Err(Error::SessionExpired);
        }
        if status.is_success() && id.is_null() {
            return Ok(Reply::Accepted);
        }
        if status.is_success() && is_stream(&response) {
            return Ok(Reply::Sse(events(response, id.clone()), session));
        }
        let (retry_after, challenge) = (retry_after(response.headers()), header(&response, WWW_AUTHENTICATE));
        let body = read(response).await.map_err(Error::Client)?;
        let reply = parse(&body).filter(|reply| reply.get("result").or(reply.get("error")).is_some());
        let said = || format!("it answered {status}. {}", body.trim()).trim_end_matches(['.', ' ']).to_owned();
        let is_ours = reply.as_ref().is_some_and(|reply| reply["id"] == *id);
        let is_rpc_error = reply.as_ref().is_some_and(|reply| reply["error"]["code"].is_number());
        let doubts_session = matches!(status.as_u16(), 400 | 409 | 410 | 500) || is_rpc_error && !is_ours;
        let fault = match reply {
            _ if status == StatusCode::TOO_MANY_REQUESTS => Fault::RateLimited { said: said(), retry_after },
            _ if status == StatusCode::FORBIDDEN => {
                let advice = self.sign_in.as_ref().zip(challenge).and_then(|(it, asked)| it.scope_advice(&asked));
                Fault::Refused(said() + advice.unwrap_or_default().as_str())
            }
            _ if doubts_session && !id.is_null() && self.has_lost_session(target).await => {
                // Only a 4xx says that nothing was done. Any other failure may have come after the work.
                if status.is_client_error() {
                    return Err(Error::SessionExpired);
                }
                self.lost_session.lock().clone_from(&target.session);
                Fault::SessionLost(said())
            }
            Some(reply)
                if !id.is_null() && (status.is_success() || is_rpc_error && (is_ours || status.is_client_error())) =>
            {
                return Ok(Reply::Json(serde_json::from_value(mended(reply, id))?, session));
            }
            _ if status == StatusCode::ACCEPTED && self.has_stream.load(Ordering::Relaxed) => {
                return Ok(Reply::Accepted);
            }
            _ if status.is_client_error() || status.is_redirection() => Fault::Refused(said()),
            _ => Fault::Unanswered(said()),
        };
        Err(Error::Client(fault))
    }

    /// Servers word a forgotten session in many ways. What they share is that even a ping fails in it.
    async fn has_lost_session(&self, target: &Target) -> bool {
        let ping = json!({ "jsonrpc": "2.0", "id": "session-check", "method": "ping" });
        let fails = async {
            let response = self.send(target, &ping).await.ok().filter(|response| !is_stream(response))?;
            let status = response.status();
            let reply = parse(&read(response).await.ok()?).unwrap_or_default();
            let lacks_ping = reply["error"]["code"] == rmcp::model::ErrorCode::METHOD_NOT_FOUND.0;
            let is_refused = matches!(status.as_u16(), 400 | 404 | 409 | 410 | 500);
            Some(!lacks_ping && (is_refused || status.is_success() && !reply["error"].is_null()))
        };
        target.session.is_some() && tokio::time::timeout(PING_TIME, fails).await == Ok(Some(true))
    }
}

impl StreamableHttpClient for Http {
    type Error = Fault;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Reply, Error> {
        if session.is_none() {
            *self.lost_session.lock() = None;
        } else if *self.lost_session.lock() == session {
            return Err(Error::SessionExpired);
        }
        let (id, is_call) = match &message {
            ClientJsonRpcMessage::Request(request) => (json!(request.id), is_call(&request.request)),
            _ => (Value::Null, false),
        };
        // A call waits for itself, so that it knows that nothing ran if it is cancelled meanwhile.
        let mut backoff = Backoff::within(if is_call { Duration::ZERO } else { LONGEST_PAUSE });
        let target = Target { uri, session, headers };
        loop {
            let pause = match self.exchange(&target, &message, &id).await {
                Err(Error::Client(Fault::RateLimited { said, retry_after })) => {
                    backoff.pause(retry_after).ok_or(Error::Client(Fault::RateLimited { said, retry_after }))?
                }
                outcome => return outcome,
            };
            tokio::time::sleep(pause).await;
        }
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Events, Error> {
        let is_standing = last_event.is_none();
        let stream = self.client.get_stream(uri, session, last_event, self.token().await, headers).await;
        if is_standing {
            self.has_stream.store(stream.is_ok(), Ordering::Relaxed);
        }
        stream.map_err(translated)
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        // The host is about to exit, and a refresh that was cut off could lose the sign-in.
        let token = self.sign_in.as_ref().and_then(|sign_in| sign_in.load()?.access_token());
        self.client.delete_session(uri, session, token, headers).await.map_err(translated)
    }
}

fn is_call(request: &ClientRequest) -> bool {
    use ClientRequest::{CallToolRequest, ListResourceTemplatesRequest, ListResourcesRequest, ReadResourceRequest};
    matches!(
        request,
        CallToolRequest(_) | ReadResourceRequest(_) | ListResourcesRequest(_) | ListResourceTemplatesRequest(_)
    )
}

/// Keeps the errors after which the library doesn't open a stream again.
fn translated(error: StreamableHttpError<reqwest::Error>) -> Error {
    match error {
        StreamableHttpError::ServerDoesNotSupportSse => Error::ServerDoesNotSupportSse,
        StreamableHttpError::SessionExpired => Error::SessionExpired,
        StreamableHttpError::AuthRequired(why) => Error::AuthRequired(why),
        StreamableHttpError::InsufficientScope(why) => Error::InsufficientScope(why),
        StreamableHttpError::Client(error) => Error::Client(Fault::Unanswered(cause(&error))),
        other => Error::Client(Fault::Unanswered(cause(&other))),
    }
}

fn header(response: &Response, name: HeaderName) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.to_owned())
}

fn is_stream(response: &Response) -> bool {
    header(response, CONTENT_TYPE).is_some_and(|media| media.to_ascii_lowercase().starts_with("text/event-stream"))
}

/// It is a number of seconds or a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?;
    let seconds = value.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.or_else(|| httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok())
}

pub async fn read(mut response: Response) -> Result<String, Fault> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| Fault::Unanswered(cause(&error)))? {
        if body.len() + chunk.len() > MAX_MESSAGE_BYTES {
            return Err(Fault::TooLarge);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(sluicegate_protocol::decode::text(&body, None).text.into_owned())
}

fn parse(body: &str) -> Option<Value> {
    let mut body = body.to_owned();
    json::mend_surrogates(&mut body);
    sluicegate_protocol::loose_json::quote_long_integers(&mut body);
    serde_json::from_str(&body).ok().filter(Value::is_object)
}

/// The events of one request's stream. Whatever reply comes on it is that request's.
fn events(response: Response, id: Value) -> Events {
    let since_last_event = Arc::new(AtomicUsize::new(0));
    let counted = since_last_event.clone();
    let bytes = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(std::io::Error::other)?;
        match counted.fetch_add(chunk.len(), Ordering::Relaxed) > MAX_MESSAGE_BYTES {
            true => Err(std::io::Error::other(Fault::TooLarge)),
            false => Ok(chunk),
        }
    });
    let mend = move |mut event: Sse| {
        since_last_event.store(0, Ordering::Relaxed);
        let Some(data) = event.data.as_ref().filter(|data| data.trim_start().starts_with('{')) else { return event };
        let message = match parse(data) {
            Some(message) if message.get("result").or(message.get("error")).is_some() => mended(message, &id),
            Some(message) => message,
            None if data.contains("\"method\"") => return event,
            None => mended(data.as_str().into(), &id),
        };
        event.data = Some(message.to_string());
        event
    };
    SseStream::from_bytes_stream(bytes).map(move |event| event.map(&mend)).boxed()
}
