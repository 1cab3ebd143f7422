//! HTTP clients, with their TLS set up.

use std::time::Duration;

use reqwest::{Certificate, Client, ClientBuilder, Identity, blocking};

pub fn client(builder: impl Fn() -> ClientBuilder) -> Result<Client, String> {
    install_provider();
    // A machine without root certificates can still fetch plain http.
    builder().build().or_else(|_| builder().tls_certs_only([]).build()).map_err(|error| error.to_string())
}

/// For a thread outside Tokio. `roots` replace the machine's, and `identity` is a certificate and its key. Both are PEM.
pub fn blocking_client(
    timeout: Duration,
    roots: Option<&[u8]>,
    identity: Option<&[u8]>,
) -> Result<blocking::Client, &'static str> {
    install_provider();
    let roots = roots.map(|pem| Certificate::from_pem_bundle(pem).ok().filter(|roots| !roots.is_empty()));
    let roots = roots.map(|roots| roots.ok_or("the certificate to trust is not in PEM")).transpose()?;
    let identity = identity.map(Identity::from_pem).transpose();
    let identity = identity.map_err(|_| "the client's certificate and key are not both in PEM")?;
    let builder =
        || identity.iter().cloned().fold(blocking::Client::builder().timeout(timeout), |it, own| it.identity(own));
    let built = match roots {
        Some(roots) => builder().tls_certs_only(roots).build(),
        None => builder().build().or_else(|_| builder().tls_certs_only([]).build()),
    };
    built.map_err(|_| "a certificate or key can't be used")
}

/// An embedding program may have chosen a provider already, and then that one stays.
fn install_provider() {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds with no more than a C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
