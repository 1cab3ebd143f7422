//! Signing in to a server: discovery, registration, and the authorisation code flow with PKCE.
//!
//! Only `sluicegate login` comes here. No tool does.

use std::sync::Arc;

use rmcp::transport::auth::{
    AuthError, AuthorizationManager, CredentialStore, InMemoryCredentialStore, OAuthClientConfig,
};
use url::Url;

use super::connection::cause;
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
    /// The server may send the sign-in to a private address.
    pub private_network: bool,
}

/// A sign-in that waits for the person.
pub struct Login {
    /// The page that they open.
    pub page: Url,
    sign_in: Arc<SignIn>,
    manager: AuthorizationManager,
    store: InMemoryCredentialStore,
    client_secret: Option<String>,
    private_network: bool,
}

impl Login {
    pub(crate) async fn begin(sign_in: Arc<SignIn>, request: LoginRequest) -> Result<Self, String> {
        let (mut manager, store) = sign_in.manager(request.private_network).await.map_err(said)?;
        manager.set_metadata(sign_in.discover(&manager).await.map_err(said)?);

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
        Ok(Self { page, sign_in, manager, store, client_secret, private_network: request.private_network })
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
        let saved = Saved { client_secret: self.client_secret, credentials, private_network: self.private_network };
        self.sign_in.save(saved).await.map_err(said)
    }
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

fn said(error: AuthError) -> String {
    match (&error, std::error::Error::source(&error)) {
        (AuthError::MetadataError(why), _) => why.clone(),
        (AuthError::DiscoveryRequestFailed { .. }, Some(source)) => {
            format!("{error}: {}. If it is on your own network, pass --private-network", cause(source))
        }
        (_, Some(source)) => format!("{error}: {}", cause(source)),
        (_, None) => error.to_string(),
    }
}
