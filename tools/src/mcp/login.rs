//! Signing in to a server: discovery, registration, and the authorisation code flow with PKCE.
//!
//! Only `sluicegate login` comes here. No tool does.

use std::sync::Arc;

use rmcp::transport::auth::{
    AuthError, AuthorizationManager, CredentialStore, InMemoryCredentialStore, OAuthClientConfig,
};
use url::Url;

use super::connection::cause;
use super::http::is_loopback;
use super::sign_in::{Saved, SignIn};

/// How Sluicegate presents itself to the authorisation server.
pub struct LoginRequest {
    /// Where the browser is sent back to.
    pub redirect: String,
    /// Besides those that the server asks for, and those granted before.
    pub scopes: Vec<String>,
    /// For a server that doesn't register clients itself.
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
}

/// A sign-in that waits for the person.
pub struct Login {
    /// The page that they open.
    pub page: Url,
    sign_in: Arc<SignIn>,
    manager: AuthorizationManager,
    store: InMemoryCredentialStore,
    client_secret: Option<String>,
}

impl Login {
    pub(super) async fn begin(sign_in: Arc<SignIn>, request: LoginRequest) -> Result<Self, String> {
        let (mut manager, store) = sign_in.manager().await.map_err(said)?;
        let metadata = sign_in.discover(&manager).await.map_err(said)?;
        for address in [&metadata.authorization_endpoint, &metadata.token_endpoint] {
            let is_safe = |url: Url| url.scheme() == "https" || url.scheme() == "http" && is_loopback(&url);
            if !Url::parse(address).is_ok_and(is_safe) {
                return Err(format!("it signs people in at {address:?}, which is not an https address"));
            }
        }
        manager.set_metadata(metadata);

        let mut scopes = manager.select_scopes(None, &[]);
        let earlier = sign_in.load().into_iter().flat_map(|saved| saved.credentials.granted_scopes);
        for scope in earlier.chain(request.scopes.iter().flat_map(|it| it.split_whitespace().map(str::to_owned))) {
            scopes.extend((!scopes.contains(&scope)).then_some(scope));
        }
        let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
        let client_secret = match request.client_id {
            Some(id) => {
                let mut client = OAuthClientConfig::new(id, request.redirect);
                client.client_secret = request.client_secret.clone();
                manager.configure_client(client).map_err(said)?;
                request.client_secret
            }
            None => {
                let unregistered =
                    |error| format!("{}. If you have registered a client yourself, pass --client-id", said(error));
                let client = manager.register_client("Sluicegate", &request.redirect, &scopes).await;
                client.map_err(unregistered)?.client_secret
            }
        };
        let page = manager.get_authorization_url(&scopes).await.map_err(said)?;
        let page = Url::parse(&page).map_err(|error| error.to_string())?;
        Ok(Self { page, sign_in, manager, store, client_secret })
    }

    /// Whether the browser was sent to `address` by this sign-in, and not by some other page.
    pub fn is_answered_by(&self, address: &Url) -> bool {
        parameter(address, "state").is_some_and(|state| Some(state) == parameter(&self.page, "state"))
    }

    /// Trades the code in `address` for tokens, and saves them.
    pub async fn finish(self, address: &Url) -> Result<(), String> {
        let [code, state, issuer, error, about] =
            ["code", "state", "iss", "error", "error_description"].map(|name| parameter(address, name));
        let Some((code, state)) = code.zip(state) else {
            return Err(format!("it said {:?}", about.or(error).unwrap_or_default()));
        };
        self.manager.exchange_code_for_token_with_issuer(&code, &state, issuer.as_deref()).await.map_err(said)?;
        let credentials = self.store.load().await.map_err(said)?.ok_or("it gave no token")?;
        self.sign_in.save(Saved { client_secret: self.client_secret, credentials }).await.map_err(said)
    }
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

fn said(error: AuthError) -> String {
    match std::error::Error::source(&error) {
        Some(source) => format!("{error}: {}", cause(source)),
        None => error.to_string(),
    }
}
