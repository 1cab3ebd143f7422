//! HTTP clients, with their TLS set up.

use reqwest::{Client, ClientBuilder};

pub fn client(builder: impl Fn() -> ClientBuilder) -> Result<Client, String> {
    // An embedding program may have chosen a provider already, and then that one stays.
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds with no more than a C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // A machine without root certificates can still fetch plain http.
    builder().build().or_else(|_| builder().tls_certs_only([]).build()).map_err(|error| error.to_string())
}
