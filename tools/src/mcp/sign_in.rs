//! One server's OAuth tokens: kept in a private file, refreshed when they run out, and hidden from its answers.
//!
//! The file is the only state, so every process that shares a data folder sees a sign-in or a refresh at once.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use reqwest::header::{ACCEPT, WWW_AUTHENTICATE};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, CredentialStore, InMemoryCredentialStore,
    OAuthClientConfig, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest, StoredCredentials,
    WWWAuthenticateParams, default_oauth_http_client,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::text;
use url::Url;

use super::endpoint::MIN_SECRET_LENGTH;
use super::http::{client_for, is_loopback, read};

pub const WANTS_A_HEADER: &str = "it wants a valid token. Give one in its headers";
/// A token is refreshed this long before it runs out, or halfway through a shorter life.
const EARLY_SECONDS: u64 = 30;
const DISCOVERY_TIME: Duration = Duration::from_secs(10);
const REQUEST_TIME: Duration = Duration::from_secs(30);

pub struct SignIn {
    url: Url,
    /// Named after the address, so that a token can't follow a server's name to another one.
    file: PathBuf,
    /// What the person runs to sign in.
    command: String,
    /// Every token that this process has held.
    hidden: Mutex<(Vec<String>, Arc<Redactor>)>,
    is_wanted: AtomicBool,
}

#[derive(Deserialize, Serialize)]
pub struct Saved {
    pub client_secret: Option<String>,
    pub credentials: StoredCredentials,
    /// The person has allowed an authorisation server at a private address.
    pub private_network: bool,
}

/// Reaches loopback without a proxy, and everything else as usual.
struct ForLocalServer<C> {
    direct: reqwest::Client,
    usual: C,
}

impl SignIn {
    pub fn new(url: Url, data_dir: &Path, command: String) -> Arc<Self> {
        let name: String = Sha256::digest(url.as_str())[..16].iter().map(|byte| format!("{byte:02x}")).collect();
        let file = data_dir.join("sign-ins").join(format!("{name}.json"));
        let sign_in = Self { url, file, command, hidden: Mutex::default(), is_wanted: false.into() };
        sign_in.load();
        Arc::new(sign_in)
    }

    pub fn secrets(&self) -> Vec<String> {
        self.hidden.lock().0.clone()
    }

    pub fn redactor(&self) -> Arc<Redactor> {
        self.hidden.lock().1.clone()
    }

    /// What to tell the person, if the server's last word was that it wants them to sign in.
    pub fn wanted(&self) -> Option<String> {
        self.is_wanted.load(Ordering::Relaxed).then(|| self.invitation())
    }

    fn invitation(&self) -> String {
        format!("it wants the person to sign in. They can do that in a terminal, with `{}`", self.command)
    }

    /// The token to send, if the person has signed in.
    pub async fn token(self: &Arc<Self>) -> Option<String> {
        let this = self.clone();
        let saved = tokio::task::spawn_blocking(move || this.load()).await.ok()??;
        self.is_wanted.store(false, Ordering::Relaxed);
        let token = saved.access_token();
        if saved.is_running_out() { self.renew(token.clone()).await.ok().flatten().or(token) } else { token }
    }

    /// A token in place of `stale`, or nothing if that takes signing in.
    pub async fn renew(self: &Arc<Self>, stale: Option<String>) -> Result<Option<String>, String> {
        // A refresh token may work only once, so its successor is saved even if the caller is cancelled.
        let this = self.clone();
        let renewed = tokio::spawn(async move { this.refresh(stale).await }).await;
        match renewed.unwrap_or_else(|error| Err(AuthError::InternalError(error.to_string()))) {
            Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => Ok(None),
            Err(error) => {
                Err(format!("its token could not be refreshed: {error}. If that lasts, run `{}`", self.command))
            }
            Ok(token) => Ok(token),
        }
    }

    async fn refresh(self: Arc<Self>, stale: Option<String>) -> Result<Option<String>, AuthError> {
        let this = self.clone();
        let locked = blocking(move || match this.file.exists() {
            true => this.lock().map(|lock| this.load().map(|saved| (lock, saved))),
            false => Ok(None),
        });
        let Some((_lock, saved)) = locked.await? else { return Ok(None) };
        if saved.access_token() != stale {
            return Ok(saved.access_token());
        }
        let Saved { client_secret, credentials, private_network } = saved;
        let (mut manager, store) = self.manager(private_network).await?;
        manager.set_metadata(self.discover(&manager).await?);
        let mut client = OAuthClientConfig::new(credentials.client_id.clone(), self.url.as_str());
        client.client_secret = client_secret.clone();
        manager.configure_client(client)?;
        store.save(credentials).await?;
        manager.refresh_token().await?;
        let credentials = store.load().await?.ok_or(AuthError::AuthorizationRequired)?;
        let saved = Saved { client_secret, credentials, private_network };
        let token = saved.access_token();
        blocking(move || self.write(&saved)).await?;
        Ok(token)
    }

    /// What to do about a 401 that no token mends.
    pub async fn advice(&self, challenge: Option<&str>) -> String {
        let discover = async { self.manager(false).await?.0.resolve_metadata_from_challenge(challenge).await };
        let found = tokio::time::timeout(DISCOVERY_TIME, discover).await;
        let has_oauth = found.is_ok_and(|found| found.is_ok_and(|found| found.source.is_discovered()))
            || challenge.is_some_and(|it| WWWAuthenticateParams::parse(it, &self.url).resource_metadata_url.is_some());
        self.is_wanted.store(has_oauth, Ordering::Relaxed);
        if has_oauth { self.invitation() } else { WANTS_A_HEADER.into() }
    }

    /// What to do about a 403 that asks for more scopes, as a sentence to follow another.
    pub fn scope_advice(&self, challenge: &str) -> Option<String> {
        let scope = WWWAuthenticateParams::parse(challenge, &self.url).scope?;
        Some(format!(". The person can allow that with `{} --scope {}`", self.command, text::quoted(&scope)))
    }

    /// The library's OAuth client, and where it puts the tokens that it gets.
    pub async fn manager(
        &self,
        private_network: bool,
    ) -> Result<(AuthorizationManager, InMemoryCredentialStore), AuthError> {
        // This also sets up TLS for the library's own clients.
        let direct = client_for(&self.url).map_err(AuthError::InternalError)?;
        let mut manager = if is_loopback(&self.url) {
            let client = Arc::new(ForLocalServer { direct, usual: default_oauth_http_client()? });
            AuthorizationManager::new_with_oauth_http_client(self.url.clone(), client).await?
        } else if private_network {
            AuthorizationManager::new_allowing_private_addresses(self.url.clone()).await?
        } else {
            AuthorizationManager::new(self.url.clone()).await?
        };
        let store = InMemoryCredentialStore::new();
        manager.set_credential_store(store.clone());
        Ok((manager, store))
    }

    /// Finds the authorisation server. The library asks with a GET, and some servers name it only in reply to a POST.
    pub async fn discover(&self, manager: &AuthorizationManager) -> Result<AuthorizationMetadata, AuthError> {
        if !is_confidential(self.url.as_str(), &self.url) {
            return Err(AuthError::MetadataError("its url is not https, so anyone could read a token".into()));
        }
        let request = client_for(&self.url).map_err(AuthError::InternalError)?.post(self.url.clone());
        let request = request.header(ACCEPT, "application/json, text/event-stream").timeout(REQUEST_TIME);
        let response = request.json(&json!({ "jsonrpc": "2.0", "id": 0, "method": "ping" })).send().await;
        let response = response.map_err(reqwest::Error::without_url)?;
        let challenge = response.headers().get(WWW_AUTHENTICATE).and_then(|it| it.to_str().ok());
        let found = manager.resolve_metadata_from_challenge(challenge).await?.metadata;
        let mut addresses = vec![&found.authorization_endpoint, &found.token_endpoint];
        addresses.extend(found.registration_endpoint.iter().chain(&found.issuer));
        let open = addresses.into_iter().find(|address| !is_confidential(address, &self.url)).cloned();
        if let Some(open) = open {
            return Err(AuthError::MetadataError(format!("it signs people in at {open:?}, which is not https")));
        }
        Ok(found)
    }

    pub async fn save(self: Arc<Self>, saved: Saved) -> Result<(), AuthError> {
        blocking(move || self.lock().and_then(|_lock| self.write(&saved))).await
    }

    /// Says whether there was a sign-in to forget.
    pub fn forget(&self) -> std::io::Result<bool> {
        if !self.file.exists() {
            return Ok(false);
        }
        self.lock().and_then(|_lock| std::fs::remove_file(&self.file)).map(|()| true)
    }

    /// A file that can't be read is no sign-in, and the next one replaces it.
    pub fn load(&self) -> Option<Saved> {
        let saved = serde_json::from_slice(&std::fs::read(&self.file).ok()?).ok()?;
        self.hide(&saved);
        Some(saved)
    }

    fn lock(&self) -> std::io::Result<File> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.folder())?;
        let lock = File::create(self.file.with_extension("lock"))?;
        lock.lock()?;
        Ok(lock)
    }

    /// A temporary file is made readable by its owner alone.
    fn write(&self, saved: &Saved) -> std::io::Result<()> {
        self.hide(saved);
        let file = tempfile::NamedTempFile::new_in(self.folder())?;
        serde_json::to_writer(&file, saved)?;
        file.as_file().sync_all()?;
        file.persist(&self.file)?;
        Ok(())
    }

    fn folder(&self) -> &Path {
        self.file.parent().expect("it was joined to a folder")
    }

    fn hide(&self, saved: &Saved) {
        let tokens = [saved.access_token(), saved.token("refresh_token"), saved.client_secret.clone()];
        let (secrets, redactor) = &mut *self.hidden.lock();
        for token in tokens.into_iter().flatten().filter(|token| token.len() >= MIN_SECRET_LENGTH) {
            if !secrets.contains(&token) {
                secrets.push(token);
                *redactor = Arc::new(Redactor::new(secrets).expect("tokens are far below the matcher's limits"));
            }
        }
    }
}

impl Saved {
    pub fn access_token(&self) -> Option<String> {
        self.token("access_token")
    }

    fn token(&self, field: &str) -> Option<String> {
        json!(self.credentials.token_response)[field].as_str().map(str::to_owned)
    }

    fn is_running_out(&self) -> bool {
        let life = json!(self.credentials.token_response)["expires_in"].as_u64();
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let is_late = |(life, since): (u64, u64)| now.saturating_sub(since) >= life - EARLY_SECONDS.min(life / 2);
        self.token("refresh_token").is_some() && life.zip(self.credentials.token_received_at).is_some_and(is_late)
    }
}

impl<C: OAuthHttpClient> OAuthHttpClient for ForLocalServer<C> {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        if !Url::parse(&request.request.uri().to_string()).is_ok_and(|url| is_loopback(&url)) {
            return self.usual.execute(request);
        }
        Box::pin(async move {
            let mut request = reqwest::Request::try_from(request.request)?;
            *request.timeout_mut() = Some(REQUEST_TIME);
            let response = self.direct.execute(request).await?;
            let mut whole = http::Response::new(Vec::new());
            (*whole.status_mut(), *whole.headers_mut()) = (response.status(), response.headers().clone());
            *whole.body_mut() = read(response).await?.into();
            Ok(whole)
        })
    }
}

/// Whether a secret can be sent to `address` unseen. Only a server on loopback may name a plain address there.
fn is_confidential(address: &str, server: &Url) -> bool {
    let is_local = |url: &Url| url.scheme() == "http" && is_loopback(url) && is_loopback(server);
    Url::parse(address).is_ok_and(|url| url.scheme() == "https" || is_local(&url))
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> std::io::Result<T> + Send + 'static,
) -> Result<T, AuthError> {
    let done = tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(error.into()));
    done.map_err(|error| AuthError::CredentialStoreError(error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_only_for_loopback_and_only_if_the_server_is_there() {
        let (local, remote) = ("http://127.0.0.1:8/mcp", "https://mcp.example/mcp");
        for (address, server, expected) in [
            ("https://auth.example/token", remote, true),
            ("https://auth.example/token", local, true),
            ("http://localhost:9/token", local, true),
            ("http://localhost:9/token", remote, false),
            ("http://auth.example/token", local, false),
            ("http://localhost.example/token", local, false),
            ("http://mcp.example/mcp", "http://mcp.example/mcp", false),
            ("javascript:void(0)", local, false),
        ] {
            assert_eq!(is_confidential(address, &server.parse().unwrap()), expected, "{address} for {server}");
        }
    }
}
