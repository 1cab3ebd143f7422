//! The operator's `[[webhooks]]`, signed and posted as Standard Webhooks says.

use std::sync::Arc;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use sluicegate_journal::News;
use sluicegate_protocol::Webhook;
use sluicegate_scripts::webhooks::{Post, Receiver};
use standardwebhooks::{HEADER_WEBHOOK_ID, HEADER_WEBHOOK_SIGNATURE, HEADER_WEBHOOK_TIMESTAMP};
use url::Url;

use crate::Error;

/// The standard asks for 24 to 64 bytes, which base64 writes in this many characters or more.
const SHORTEST_SECRET: usize = 32;

/// Who is told when a question opens or closes, and when a detached job ends.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct WebhookOptions {
    /// Where to post, over http or https.
    pub url: String,
    /// The environment variable that holds its signing secret: `whsec_`, and then 24 to 64 random bytes in base64.
    secret_env: String,
}

impl WebhookOptions {
    /// The message doesn't repeat the URL, which may hold a password.
    pub fn parsed_url(&self) -> Result<Url, String> {
        let url = Url::parse(&self.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| "expected an http or https URL, such as https://app.example.com/hooks".to_owned())
    }

    pub fn secret(&self) -> Option<String> {
        std::env::var(&self.secret_env).ok().map(|secret| secret.trim().to_owned()).filter(|it| !it.is_empty())
    }

    /// For a process that leaves the posting to others.
    pub fn unposted(&self) -> Receiver {
        let name = Sha256::digest(&self.url)[..8].iter().map(|byte| format!("{byte:02x}")).collect();
        Receiver { name, post: None }
    }

    pub fn receiver(&self) -> Result<Receiver, Error> {
        let wrong = |why| Error::invalid(format!("webhooks.secret_env: {} {why}.", self.secret_env));
        let secret = self.secret().ok_or_else(|| wrong("is not set"))?;
        let is_long = secret.trim_start_matches("whsec_").len() >= SHORTEST_SECRET;
        let signer = standardwebhooks::Webhook::new(&secret).ok().filter(|_| is_long).map(Arc::new);
        let signer =
            signer.ok_or_else(|| wrong("must hold 24 or more bytes in base64: try `openssl rand -base64 32`"))?;
        let url = self.parsed_url().map_err(Error::invalid)?;
        let client = sluicegate_tools::client_for(&url).map_err(Error::unavailable)?;
        let post: Post = Arc::new(move |id, news| Box::pin(post(client.post(url.clone()), signer.clone(), id, news)));
        Ok(Receiver { post: Some(post), ..self.unposted() })
    }
}

async fn post(
    request: reqwest::RequestBuilder,
    signer: Arc<standardwebhooks::Webhook>,
    id: String,
    News { kind, at, data }: News,
) -> Result<(), String> {
    let timestamp = Timestamp::from_millisecond(at as i64).unwrap_or_default().to_string();
    let body = serde_json::json!(Webhook { kind, timestamp, data }).to_string();
    let now = Timestamp::now().as_second();
    let signature = signer.sign(&id, now, body.as_bytes()).map_err(|error| error.to_string())?;
    let request = request
        .header(reqwest::header::CONTENT_TYPE, "application/json")
        .header(HEADER_WEBHOOK_ID, id)
        .header(HEADER_WEBHOOK_TIMESTAMP, now)
        .header(HEADER_WEBHOOK_SIGNATURE, signature);
    let (client, request) = request.body(body).build_split();
    let request = request.map_err(|error| error.without_url().to_string())?;
    let url = request.url().clone();
    let response = client.execute(request).await.map_err(|error| error.without_url().to_string())?;
    match response.status() {
        // A redirect may have turned it into a GET of some sign-in page.
        _ if *response.url() != url => Err("it answered with a redirect".into()),
        status if status.is_success() => Ok(()),
        status => Err(format!("it answered {status}")),
    }
}
