//! Opens a connection to whichever of the URL's servers can be written to.

use std::net::IpAddr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::poll_fn;
use tokio::sync::mpsc;
use tokio_postgres::config::{SslMode, SslNegotiation};
use tokio_postgres::{AsyncMessage, Config};
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::address::{Address, Server};
use super::connection::{Connection, Session};
use super::failure::with_causes;
use super::pooler;
use super::tls::Tls;
use crate::{JournalError, Result};

/// How the driver says that a server has no TLS.
const NO_TLS: &str = "does not support TLS";

/// The payloads of a connection's notifications. When the connection ends, so do they.
pub type Notifications = mpsc::UnboundedReceiver<Result<String>>;

pub struct Connector {
    pub address: Address,
    tls: Tls,
    lease: Duration,
    /// The server that last took a connection. It is tried first, so that a dead one isn't waited for each time.
    last_used: AtomicUsize,
}

/// Why a server gave no connection.
struct Refusal {
    why: String,
    /// It refused the login, so no other server is tried.
    is_final: bool,
}

impl Connector {
    pub fn new(address: Address, lease: Duration) -> Result<Self> {
        Ok(Self { tls: Tls::new(address.tls.clone())?, address, lease, last_used: AtomicUsize::new(0) })
    }

    /// The error says why each server failed.
    pub async fn connect(&self) -> Result<(Connection, Notifications), String> {
        let mut servers: Vec<_> = self.address.servers.iter().enumerate().collect();
        servers.rotate_left(self.last_used.load(Relaxed));
        self.shuffle(&mut servers);
        let mut reasons = Vec::new();
        for &(index, server) in &servers {
            let Refusal { why, is_final } = match self.reach(server).await {
                Ok(connected) => {
                    self.last_used.store(index, Relaxed);
                    return Ok(connected);
                }
                Err(refusal) => refusal,
            };
            reasons.push(if servers.len() == 1 { why } else { format!("{} port {}: {why}", server.host, server.port) });
            if is_final {
                break;
            }
        }
        Err(reasons.join("; "))
    }

    /// Tries each address that its name has.
    async fn reach(&self, server: &Server) -> Result<(Connection, Notifications), Refusal> {
        let mut config = self.address.config.clone();
        config.host(&server.host).port(server.port);
        if server.is_unix_socket() {
            return self.in_time(self.log_in(config, &[SslMode::Disable])).await;
        }
        let mut ips = self.in_time(resolve(server)).await?;
        self.shuffle(&mut ips);
        let mut refusals = Vec::new();
        for ip in ips {
            let mut config = config.clone();
            config.hostaddr(ip);
            match self.in_time(self.log_in(config, self.address.tls.mode.attempts())).await {
                Err(refusal) if !refusal.is_final => refusals.push(refusal),
                outcome => return outcome,
            }
        }
        Err(Refusal::all(refusals))
    }

    async fn log_in(&self, mut config: Config, modes: &[SslMode]) -> Result<(Connection, Notifications), Refusal> {
        let mut refusals = Vec::new();
        for &mode in modes {
            let is_plain = mode == SslMode::Disable;
            let negotiation = if is_plain { SslNegotiation::Postgres } else { self.address.tls.negotiation };
            match self.open(config.ssl_mode(mode).ssl_negotiation(negotiation)).await {
                Err(refusal) if modes.len() > 1 && refusal.why.contains(NO_TLS) => {}
                Err(refusal) => refusals.push(refusal),
                connected => return connected,
            }
        }
        Err(Refusal::all(refusals))
    }

    async fn open(&self, config: &Config) -> Result<(Connection, Notifications), Refusal> {
        let tls = self.tls.client().map_err(|error| Refusal::new(error.to_string().trim_end_matches('.')))?;
        let (client, mut socket) = config.connect(tls).await?;
        let (sender, notifications) = mpsc::unbounded_channel();
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            while let Some(message) = poll_fn(|context| socket.poll_message(context)).await {
                match message {
                    Ok(AsyncMessage::Notification(said)) => drop(sender.send(Ok(said.payload().to_owned()))),
                    Ok(_) => {}
                    Err(error) => return drop(sender.send(Err(JournalError::from(error)))),
                }
            }
        }));
        let probe = "SELECT pg_catalog.pg_backend_pid(), pg_catalog.current_setting('transaction_read_only') = 'on'";
        let found = client.query_typed_one(probe, &[]).await?;
        if found.try_get(1)? {
            return Err(Refusal::new("it is read-only, as a standby is"));
        }
        let is_direct = !self.address.is_pooler && pooler::is_direct(&client, found.try_get(0)?).await;
        let session = if is_direct { Session::Own } else { Session::Shared };
        Ok((Connection::new(client, task, session, self.lease).await?, notifications))
    }

    fn shuffle<T>(&self, items: &mut [T]) {
        if self.address.in_random_order {
            items.sort_by_cached_key(|_| Uuid::new_v4());
        }
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T, Refusal>>) -> Result<T, Refusal> {
        let limit = self.address.connect_timeout;
        let late = |_| Err(Refusal::new(format!("it didn't answer within connect_timeout, {} s", limit.as_secs())));
        tokio::time::timeout(limit, work).await.unwrap_or_else(late)
    }
}

async fn resolve(server: &Server) -> Result<Vec<IpAddr>, Refusal> {
    if let Some(ip) = server.ip {
        return Ok(vec![ip]);
    }
    let found = tokio::net::lookup_host((server.host.as_str(), server.port)).await;
    Ok(found.map_err(|error| Refusal::new(error.to_string()))?.map(|address| address.ip()).collect())
}

/// What to change in the URL after a failure to connect, as a sentence to add. It may be empty.
pub fn advice(why: &str) -> &'static str {
    let has = |words: &[&str]| words.iter().any(|word| why.contains(word));
    if has(&[NO_TLS]) {
        ". On a private network, add ?sslmode=disable to the URL"
    } else if has(&["not valid for name", "NotValidForName"]) {
        ". Use a name that the certificate has, or sslmode=verify-ca with its CA's certificate"
    } else if has(&["UnknownIssuer", "CaUsedAsEndEntity", "UnsupportedCertVersion"]) {
        ". Name the certificate of the CA that signed it with ?sslrootcert=FILE in the URL"
    } else {
        ""
    }
}

impl Refusal {
    fn new(why: impl Into<String>) -> Self {
        Self { why: why.into(), is_final: false }
    }

    fn all(refusals: Vec<Self>) -> Self {
        let mut reasons: Vec<_> = refusals.iter().map(|refusal| refusal.why.as_str()).collect();
        reasons.dedup();
        Self { why: reasons.join("; "), is_final: refusals.last().is_some_and(|refusal| refusal.is_final) }
    }
}

impl From<tokio_postgres::Error> for Refusal {
    fn from(error: tokio_postgres::Error) -> Self {
        Self { why: with_causes(&error), is_final: error.code().is_some_and(|code| code.code().starts_with("28")) }
    }
}
