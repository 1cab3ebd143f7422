//! libpq's TLS options, and the client that they describe.

use std::fmt::Display;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, SupportedProtocolVersion};
use tokio_postgres::config::{SslMode, SslNegotiation};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::certificates::{Check, Verifier, public_key};
use super::parameters::{Parameters, wrong};
use crate::{JournalError, Result};

/// `sslmode`, from the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, Mode); 6] = [
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

#[derive(Clone, Debug, PartialEq)]
pub struct TlsOptions {
    pub mode: Mode,
    pub negotiation: SslNegotiation,
    roots: Option<Roots>,
    client: Option<ClientFiles>,
    versions: Vec<&'static SupportedProtocolVersion>,
    sends_name: bool,
}

/// The certificates that vouch for the server.
#[derive(Clone, Debug, PartialEq)]
enum Roots {
    System,
    File(PathBuf),
}

#[derive(Clone, Debug, PartialEq)]
struct ClientFiles {
    certificate: PathBuf,
    key: PathBuf,
}

impl Mode {
    /// The ways to connect, in the order in which they are tried.
    pub fn attempts(self) -> &'static [SslMode] {
        match self {
            Self::Disable => &[SslMode::Disable],
            Self::Allow => &[SslMode::Disable, SslMode::Require],
            Self::Prefer => &[SslMode::Require, SslMode::Disable],
            Self::Require | Self::VerifyCa | Self::VerifyFull => &[SslMode::Require],
        }
    }
}

impl From<String> for Roots {
    fn from(name: String) -> Self {
        if name == "system" { Self::System } else { Self::File(name.into()) }
    }
}

impl TlsOptions {
    pub fn take(given: &mut Parameters, is_local: bool) -> Result<Self> {
        given.allow_only("sslcompression", &["0"], "TLS compression isn't supported")?;
        given.allow_only("sslcertmode", &["allow"], "a certificate is sent only if sslcert names one")?;
        let roots = given.text("sslrootcert").map(Roots::from);
        let client = match (given.text("sslcert"), given.text("sslkey")) {
            (Some(certificate), Some(key)) => Some(ClientFiles { certificate: certificate.into(), key: key.into() }),
            (None, None) => None,
            _ => return Err(wrong("give both sslcert and sslkey, or neither")),
        };
        // libpq's default is `prefer`, which lets anyone on the path read the journal.
        let default = if is_local && roots.is_none() && client.is_none() { Mode::Disable } else { Mode::VerifyFull };
        let mode = given.choice("sslmode", &MODES)?.unwrap_or(default);
        if roots == Some(Roots::System) && mode != Mode::VerifyFull {
            return Err(system_roots_need_a_name());
        }
        let negotiations = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
        let negotiation = given.choice("sslnegotiation", &negotiations)?.unwrap_or_default();
        if negotiation == SslNegotiation::Direct && mode < Mode::Require {
            return Err(wrong("sslnegotiation=direct needs sslmode=require, verify-ca or verify-full"));
        }
        let sends_name = given.choice("sslsni", &[("0", false), ("1", true)])?.unwrap_or(true);
        Ok(Self { mode, negotiation, roots, client, versions: versions(given)?, sends_name })
    }

    pub fn or_environment(&mut self, variable: impl Fn(&str) -> Option<String>) {
        let in_home = || Some(Path::new(&variable("HOME")?).join(".postgresql/root.crt")).filter(|file| file.exists());
        if self.roots.is_none() {
            self.roots = variable("PGSSLROOTCERT").map(Roots::from).or_else(|| in_home().map(Roots::File));
        }
    }
}

fn system_roots_need_a_name() -> JournalError {
    wrong("anyone can get a certificate from the system's roots, so sslrootcert=system needs sslmode=verify-full")
}

fn versions(given: &mut Parameters) -> Result<Vec<&'static SupportedProtocolVersion>> {
    let minors = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
    let least = given.choice("ssl_min_protocol_version", &minors)?.unwrap_or(2);
    let most = given.choice("ssl_max_protocol_version", &minors[2..])?.unwrap_or(3);
    if least > most {
        return Err(wrong("ssl_min_protocol_version is above ssl_max_protocol_version"));
    }
    let allowed = [(3, &TLS13), (2, &TLS12)].into_iter().filter(|(minor, _)| (least..=most).contains(minor));
    Ok(allowed.map(|(_, version)| version).collect())
}

pub struct Tls {
    options: TlsOptions,
    provider: Arc<CryptoProvider>,
    /// Present if the system's roots are the ones to trust. They are slow to load.
    system: Option<Arc<dyn ServerCertVerifier>>,
}

impl Tls {
    /// Fails if the options or their files can't be used.
    pub fn new(mut options: TlsOptions) -> Result<Self> {
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but builds with no more than a C compiler"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        if options.mode == Mode::Disable {
            options.roots = None;
            options.client = None;
        }
        let system = match (options.mode, &options.roots) {
            (Mode::VerifyFull, None | Some(Roots::System)) => {
                let verifier = rustls_platform_verifier::Verifier::new(provider.clone()).map_err(unusable)?;
                Some(Arc::new(verifier) as Arc<dyn ServerCertVerifier>)
            }
            (_, Some(Roots::System)) => return Err(system_roots_need_a_name()),
            (Mode::VerifyCa, None) => return Err(wrong("sslmode=verify-ca needs sslrootcert=FILE")),
            _ => None,
        };
        let this = Self { options, provider, system };
        this.client()?;
        Ok(this)
    }

    /// Reads the files each time, so that a certificate can be renewed under a running host.
    pub fn client(&self) -> Result<MakeRustlsConnect> {
        let builder = ClientConfig::builder_with_provider(self.provider.clone());
        let builder = builder.with_protocol_versions(&self.options.versions).map_err(unusable)?;
        let builder = builder.dangerous().with_custom_certificate_verifier(self.verifier()?);
        let mut config = match &self.options.client {
            Some(files) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(self.identity(files)?))),
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = self.options.sends_name;
        config.alpn_protocols = vec![b"postgresql".into()];
        Ok(MakeRustlsConnect::new(config))
    }

    fn verifier(&self) -> Result<Arc<dyn ServerCertVerifier>> {
        if let Some(system) = &self.system {
            return Ok(system.clone());
        }
        let (check, roots) = match &self.options.roots {
            Some(Roots::File(file)) => {
                let check = if self.options.mode == Mode::VerifyFull { Check::IssuerAndName } else { Check::Issuer };
                (check, certificates("sslrootcert", file)?)
            }
            _ => (Check::Nothing, Vec::new()),
        };
        Ok(Arc::new(Verifier { check, roots, algorithms: self.provider.signature_verification_algorithms }))
    }

    fn identity(&self, files: &ClientFiles) -> Result<CertifiedKey> {
        let chain = certificates("sslcert", &files.certificate)?;
        let bad_key = |why: &dyn Display| bad_file("sslkey", &files.key, why);
        let metadata = files.key.metadata().map_err(|error| bad_key(&error))?;
        let forbidden = if metadata.uid() == 0 { 0o037 } else { 0o077 };
        if metadata.mode() & forbidden != 0 {
            return Err(bad_key(&"other users can reach it. Give it mode 0600, or 0640 if root owns it"));
        }
        let key = PrivateKeyDer::from_pem_file(&files.key).map_err(|error| match error {
            pem::Error::Io(error) => bad_key(&error),
            _ => bad_key(&"it holds no key in PEM that isn't encrypted"),
        })?;
        let key = self.provider.key_provider.load_private_key(key).map_err(|error| bad_key(&error))?;
        // rustls would compare them too, but can't read a certificate of version 1.
        if key.public_key().zip(public_key(&chain[0])).is_some_and(|(own, certified)| own != certified) {
            return Err(bad_key(&"it isn't the key of sslcert"));
        }
        Ok(CertifiedKey::new(chain, key))
    }
}

/// There is at least one.
fn certificates(option: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(bad_file(option, file, &"it holds no certificate in PEM")),
        Ok(found) => Ok(found),
        Err(error) => Err(bad_file(option, file, &error)),
    }
}

fn bad_file(option: &str, file: &Path, why: &dyn Display) -> JournalError {
    wrong(format!("{option} {}: {why}", file.display()))
}

fn unusable(error: rustls::Error) -> JournalError {
    wrong(format!("TLS can't be set up: {error}"))
}
