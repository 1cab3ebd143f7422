//! Where the database is, and how the connection to it is secured.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;
use url::form_urlencoded;

use super::failure::with_causes;
use crate::{JournalError, Result};

const CONNECTING: Duration = Duration::from_secs(5);

/// A `postgres://` URL. Printing it leaves out its password.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub(super) config: Config,
    /// The certificates that vouch for the server, in the place of the system's.
    roots: Option<PathBuf>,
    shown: String,
}

impl FromStr for Address {
    type Err = JournalError;

    fn from_str(url: &str) -> Result<Self> {
        let wrong = |why: &str| JournalError::Address(why.into());
        let rest = ["postgres://", "postgresql://"].iter().find_map(|scheme| url.trim().strip_prefix(scheme));
        let rest = rest.ok_or_else(|| wrong("write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE"))?;
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (login, server) = place.rsplit_once('@').unwrap_or(("", place));
        if login.contains(['@', '/']) || query.contains('@') && login.is_empty() && server.contains(':') {
            return Err(wrong("in a user or password, write @ as %40, / as %2F and ? as %3F"));
        }
        // The driver knows neither `sslrootcert` nor the modes that verify.
        let (mut mode, mut roots, mut others) = (None, None, Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match form_urlencoded::parse(pair.replace('+', "%2B").as_bytes()).next() {
                Some((key, value)) if key == "sslmode" => mode = Some(value.into_owned()),
                Some((key, value)) if key == "sslrootcert" => roots = (value != "system").then(|| (*value).into()),
                _ => others.push(pair),
            }
        }
        let config = format!("postgres://{place}?{}", others.join("&")).parse::<Config>();
        let mut config = config.map_err(|error| wrong(&with_causes(&error)))?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err(wrong("it names no host. For a Unix socket, add ?host=/var/run/postgresql"));
        }
        config.ssl_mode(match mode.as_deref() {
            None if roots.is_none() && is_local(&config) => SslMode::Disable,
            None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some("prefer") => SslMode::Prefer,
            Some("disable") => SslMode::Disable,
            Some(_) => return Err(wrong("sslmode is disable, prefer, require, verify-ca or verify-full")),
        });
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECTING);
        }
        if config.get_application_name().is_none() {
            config.application_name("sluicegate");
        }
        let user = login.split(':').next().filter(|user| !user.is_empty()).map(|user| format!("{user}@"));
        let query: Vec<_> =
            query.split('&').filter(|pair| !pair.is_empty() && !pair.starts_with("password=")).collect();
        let query = if query.is_empty() { String::new() } else { format!("?{}", query.join("&")) };
        Ok(Self { config, roots, shown: format!("postgres://{}{server}{query}", user.unwrap_or_default()) })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

impl Address {
    /// For a URL that has no password of its own.
    pub fn or_password(mut self, password: Option<String>) -> Self {
        if let Some(password) = password.filter(|_| self.config.get_password().is_none()) {
            self.config.password(password);
        }
        self
    }

    /// Whenever TLS is used, the server's certificate and name are verified.
    pub(super) fn tls(&self) -> Result<MakeRustlsConnect> {
        let wrong = |error: rustls::Error| JournalError::Address(format!("TLS can't be set up: {error}"));
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but builds with no more than a C compiler"
        )]
        let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let builder = builder.with_safe_default_protocol_versions().map_err(wrong)?;
        let builder = match &self.roots {
            _ if self.config.get_ssl_mode() == SslMode::Disable => {
                builder.with_root_certificates(RootCertStore::empty())
            }
            None => builder.with_platform_verifier().map_err(wrong)?,
            Some(file) => {
                let unreadable = |why: String| JournalError::Address(format!("sslrootcert {}: {why}", file.display()));
                let certificates = CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(certificates.map_err(|error| unreadable(error.to_string()))?);
                if roots.is_empty() {
                    return Err(unreadable("it holds no certificate in PEM".into()));
                }
                builder.with_root_certificates(roots)
            }
        };
        Ok(MakeRustlsConnect::new(builder.with_no_client_auth()))
    }
}

fn is_local(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback()),
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_required_unless_the_server_is_local_or_the_url_says_otherwise() {
        for (url, mode) in [
            ("postgres://db.example/chat", SslMode::Require),
            ("postgres://localhost,db.example/chat", SslMode::Require),
            ("postgres://localhost/chat?hostaddr=192.0.2.1", SslMode::Require),
            ("postgresql://127.0.0.1/chat?sslmode=verify-full&channel_binding=require", SslMode::Require),
            ("postgres://localhost/chat?sslrootcert=/a%20b.pem", SslMode::Require),
            ("postgres://db.example/chat?sslmode=disable", SslMode::Disable),
            (" postgres://[::1]:5433/chat\n", SslMode::Disable),
            ("postgres:///chat?host=/var/run/postgresql", SslMode::Disable),
        ] {
            assert_eq!(url.parse::<Address>().unwrap().config.get_ssl_mode(), mode, "{url}");
        }
    }

    #[test]
    fn no_password_is_ever_shown() {
        for url in [
            "postgres://ada:hunter2@db/chat",
            "postgres://ada@db/chat?password=hunter2",
            "postgres://ada:x@hunter2@db/chat",
            "postgres://ada:x?hunter2@db/chat",
            "postgres://ada:hunter2@db:port/chat",
            "mysql://ada:hunter2@db/chat",
        ] {
            let said = url.parse::<Address>().map_or_else(|error| error.to_string(), |it| format!("{it} {it:?}"));
            assert!(!said.contains("hunter2"), "{said}");
        }
        assert_eq!("postgres://ada:p%40ss@db/chat".parse::<Address>().unwrap().to_string(), "postgres://ada@db/chat");
    }
}
