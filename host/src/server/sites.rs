//! Keeps other sites' pages out: checks `Host` and `Origin`, and answers CORS for the origins that are allowed.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sluicegate_protocol::text;
use sluicegate_ui_events::web;
use url::{Host, Url};

use super::{HEALTH_CHECK, Refusal, Server};
use crate::config::ServerOptions;

/// An origin as a browser writes it.
pub fn origin(text: &str) -> Result<String, String> {
    let url = bare(text).ok_or_else(|| format!("`{text}` is not an origin, such as https://chat.example.com"))?;
    Ok(url[..url::Position::AfterPort].to_owned())
}

/// A host's name in the form that is compared. Its port doesn't count.
pub fn host_name(text: &str) -> Result<String, String> {
    let name = bare(&format!("http://{text}")).and_then(|url| Some(url.host_str()?.trim_end_matches('.').to_owned()));
    name.ok_or_else(|| format!("`{text}` is not a host's name, such as gate.example.com"))
}

/// A URL that is only a scheme, a host and a port.
fn bare(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok().filter(|url| url.has_host() && !text.contains(['*', '@']))?;
    matches!(&url[url::Position::AfterPort..], "" | "/").then_some(url)
}

pub(super) async fn check(State(server): State<Arc<Server>>, request: Request, next: Next) -> Response {
    let mut response = match admit(&server.options, request.headers()) {
        Err(_) if request.uri().path() == HEALTH_CHECK => next.run(request).await,
        Err(why) => Refusal::forbidden(why).into_response(),
        Ok(None) => next.run(request).await,
        Ok(Some(origin)) => {
            let response = if request.method() == Method::OPTIONS { preflight() } else { next.run(request).await };
            ([(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin)], response).into_response()
        }
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, web::CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
        (header::VARY, "Origin"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Gives the request's origin if it is one of the other sites that are allowed.
fn admit(options: &ServerOptions, headers: &HeaderMap) -> Result<Option<HeaderValue>, String> {
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    // DNS rebinding needs a name that the attacker controls, so an address is always safe.
    let is_address = |name: &str| matches!(Host::parse(name), Ok(Host::Ipv4(_) | Host::Ipv6(_)));
    if !host_name(host)
        .is_ok_and(|name| name == "localhost" || is_address(&name) || options.allowed_hosts.contains(&name))
    {
        let host = text::clip(host, 100);
        return Err(format!(
            "This server doesn't answer to `{host}`. The operator can add it to server.allowed_hosts."
        ));
    }
    let Some(header) = headers.get(header::ORIGIN) else { return Ok(None) };
    let given = header.to_str().unwrap_or_default();
    match origin(given) {
        Ok(from) if options.allowed_origins.contains(&from) => Ok(Some(header.clone())),
        Ok(from)
            if ["http", "https"].iter().any(|scheme| origin(&format!("{scheme}://{host}")).as_ref() == Ok(&from)) =>
        {
            Ok(None)
        }
        _ => {
            let given = text::clip(given, 100);
            Err(format!(
                "Pages from `{given}` may not call this server. The operator can add it to server.allowed_origins."
            ))
        }
    }
}

fn preflight() -> Response {
    let headers = [
        (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST"),
        (header::ACCESS_CONTROL_ALLOW_HEADERS, "Authorization, Content-Type, Last-Event-ID, Cache-Control"),
        (header::ACCESS_CONTROL_MAX_AGE, "600"),
    ];
    (StatusCode::NO_CONTENT, headers).into_response()
}
