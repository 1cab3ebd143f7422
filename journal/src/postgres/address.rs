//! Where the database is and how to log in to it: what a URL's parameters mean.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::ChannelBinding;

use super::PATIENCE;
use super::parameters::{Parameters, wrong};
use super::tls::TlsOptions;
use crate::{JournalError, Result};

const DEFAULT_PORT: u16 = 5432;
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A `postgres://` URL. Printing it leaves out its password.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub(super) servers: Vec<Server>,
    /// What is the same for each server.
    pub(super) config: Config,
    pub(super) tls: TlsOptions,
    /// For each of a server's addresses, from the first packet until the session is ready.
    pub(super) connect_timeout: Duration,
    pub(super) in_random_order: bool,
    /// The URL says that it leads to a pooler.
    pub(super) is_pooler: bool,
    shown: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Server {
    /// A name, an IP address, or the folder of a Unix socket.
    pub host: String,
    /// Where to connect, without looking up `host`.
    pub ip: Option<IpAddr>,
    pub port: u16,
}

impl FromStr for Address {
    type Err = JournalError;

    fn from_str(url: &str) -> Result<Self> {
        let mut given: Parameters = url.parse()?;
        given.allow_only("target_session_attrs", &["read-write", "primary", "any"], "the journal has to write")?;
        given.allow_only("client_encoding", &["UTF8", "UTF-8"], "the journal is in UTF-8")?;
        given.allow_only("gssencmode", &["disable", "prefer"], "GSSAPI isn't supported")?;
        given.allow_only("replication", &["false", "off", "no", "0"], "the journal needs an ordinary session")?;
        let servers = servers(&mut given)?;
        let orders = [("disable", false), ("random", true)];
        Ok(Self {
            config: config(&mut given)?,
            tls: TlsOptions::take(&mut given, servers.iter().all(Server::is_local))?,
            servers,
            connect_timeout: match given.number("connect_timeout")? {
                None => DEFAULT_CONNECT_TIMEOUT,
                Some(0) => PATIENCE,
                Some(seconds) => Duration::from_secs(seconds.max(2).into()),
            },
            in_random_order: given.choice("load_balance_hosts", &orders)?.unwrap_or(false),
            is_pooler: given.choice("pgbouncer", &[("true", true), ("false", false)])?.unwrap_or(false),
            shown: given.finish()?,
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

impl Address {
    /// Takes a password and a root certificate from where libpq looks for them, if the URL has none.
    pub fn or_environment(mut self, variable: impl Fn(&str) -> Option<String>) -> Self {
        let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
        if let Some(password) = variable("PGPASSWORD").filter(|_| self.config.get_password().is_none()) {
            self.config.password(password);
        }
        self.tls.or_environment(variable);
        self
    }
}

impl Server {
    pub fn is_unix_socket(&self) -> bool {
        self.ip.is_none() && self.host.starts_with('/')
    }

    fn is_local(&self) -> bool {
        match self.ip.or(self.host.parse().ok()) {
            Some(ip) => ip.is_loopback(),
            None => self.host == "localhost" || self.is_unix_socket(),
        }
    }
}

fn servers(given: &mut Parameters) -> Result<Vec<Server>> {
    let hosts = given.list("host");
    let ips = given.list("hostaddr");
    let ports = given.list("port");
    let count = hosts.len().max(ips.len()).max(1);
    if ![0, count].contains(&hosts.len()) || ![0, count].contains(&ips.len()) {
        return Err(wrong("give one hostaddr for each host"));
    }
    if ![0, 1, count].contains(&ports.len()) {
        return Err(wrong("give one port, or one for each host"));
    }
    let item = |list: &[String], index: usize| list.get(index).filter(|item| !item.is_empty()).cloned();
    let server = |index| {
        let ip = item(&ips, index);
        let host = item(&hosts, index).filter(|host| ip.is_none() || !host.starts_with('/')).or(ip.clone());
        let host = host.ok_or_else(|| wrong("it names no host. For a Unix socket, add ?host=/var/run/postgresql"))?;
        if host.starts_with('@') {
            return Err(wrong("an abstract Unix socket isn't supported. Name a socket's folder"));
        }
        let ip = ip.map(|ip| ip.parse()).transpose().map_err(|_| wrong("hostaddr must be an IP address"))?;
        let port = item(&ports, if ports.len() == 1 { 0 } else { index });
        let port = port.map_or(Some(DEFAULT_PORT), |port| port.parse().ok().filter(|port| *port != 0));
        Ok(Server { host, ip, port: port.ok_or_else(|| wrong("a port must be a number from 1 to 65535"))? })
    };
    (0..count).map(server).collect()
}

fn config(given: &mut Parameters) -> Result<Config> {
    let mut config = Config::new();
    if let Some(user) = given.text("user") {
        config.user(user);
    }
    if let Some(password) = given.text("password") {
        config.password(password);
    }
    if let Some(database) = given.text("dbname") {
        config.dbname(database);
    }
    if let Some(options) = given.text("options") {
        config.options(options);
    }
    let name = given.text("application_name").or(given.text("fallback_application_name"));
    config.application_name(name.as_deref().unwrap_or("sluicegate"));
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    config.channel_binding(given.choice("channel_binding", &bindings)?.unwrap_or(ChannelBinding::Prefer));

    config.keepalives(given.number("keepalives")? != Some(0));
    // Zero asks for the default.
    let mut positive = |name| given.number(name).map(|number| number.filter(|number| *number > 0));
    if let Some(seconds) = positive("keepalives_idle")? {
        config.keepalives_idle(Duration::from_secs(seconds.into()));
    }
    if let Some(seconds) = positive("keepalives_interval")? {
        config.keepalives_interval(Duration::from_secs(seconds.into()));
    }
    if let Some(count) = positive("keepalives_count")? {
        config.keepalives_retries(count);
    }
    if let Some(milliseconds) = positive("tcp_user_timeout")? {
        config.tcp_user_timeout(Duration::from_millis(milliseconds.into()));
    }
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::super::tls::Mode;
    use super::*;

    fn parse(url: &str) -> Address {
        url.parse().unwrap_or_else(|error| panic!("{url}: {error}"))
    }

    #[test]
    fn tls_is_verified_unless_the_server_is_local_or_the_url_says_otherwise() {
        for (url, mode) in [
            ("postgres://db.example/chat", Mode::VerifyFull),
            ("postgres://db.example/chat?sslmode=", Mode::VerifyFull),
            ("postgres://localhost,db.example/chat", Mode::VerifyFull),
            ("postgres://localhost/chat?hostaddr=192.0.2.1", Mode::VerifyFull),
            ("postgres://localhost/chat?host=db.example", Mode::VerifyFull),
            ("postgresql://127.0.0.1/chat?sslmode=verify-full&channel_binding=require", Mode::VerifyFull),
            ("postgres://localhost/chat?sslrootcert=/a%20b.pem", Mode::VerifyFull),
            ("postgres://localhost/chat?sslrootcert=system", Mode::VerifyFull),
            ("postgres://localhost/chat?sslcert=a.crt&sslkey=a.key", Mode::VerifyFull),
            ("postgres://db.example/chat?ssl=true", Mode::Require),
            ("postgres://db.example/chat?sslmode=require&sslmode=disable", Mode::Disable),
            (" postgres://[::1]:5433/chat\n", Mode::Disable),
            ("postgres:///chat?host=/var/run/postgresql", Mode::Disable),
        ] {
            assert_eq!(parse(url).tls.mode, mode, "{url}");
        }
    }

    #[test]
    fn servers_are_listed_as_libpq_lists_them() {
        for (url, servers) in [
            ("postgres://a:1,b,[::1]:3/chat", "a 1, b 5432, ::1 3"),
            ("postgres://a,b/chat?port=7", "a 7, b 7"),
            ("postgres:///chat?host=a,b&port=1,2", "a 1, b 2"),
            ("postgres://ignored:1/chat?host=a", "a 1"),
            ("postgres://%2Frun%2Fpg/chat", "/run/pg 5432"),
            ("postgres:///chat?hostaddr=192.0.2.1", "192.0.2.1 5432"),
        ] {
            let found: Vec<_> = parse(url).servers.iter().map(|it| format!("{} {}", it.host, it.port)).collect();
            assert_eq!(found.join(", "), servers);
        }
    }

    #[test]
    fn options_have_the_meaning_that_libpq_gives_them() {
        let address = parse(
            "postgres://ada:x@db/other?dbname=chat&password=a+b%26&options=-c%20geqo=off&connect_timeout=1\
            &fallback_application_name=bot&keepalives_count=3&keepalives_idle=0&tcp_user_timeout=1500\
            &gssencmode=disable&client_encoding=utf8&sslcompression=0&target_session_attrs=primary",
        );
        let mut expected = Config::new();
        expected.user("ada").password("a+b&").dbname("chat").options("-c geqo=off").application_name("bot");
        expected.keepalives_retries(3).tcp_user_timeout(Duration::from_millis(1500));
        assert_eq!(address.config, expected);
        assert_eq!(address.connect_timeout, Duration::from_secs(2));
    }

    #[test]
    fn an_option_that_cannot_be_honoured_is_named() {
        for option in [
            "target_session_attrs=standby",
            "target_session_attrs=read-only",
            "gssencmode=require",
            "client_encoding=LATIN1",
            "replication=database",
            "sslmode=no-verify",
            "sslcrl=revoked.pem",
            "sslcert=alone.crt",
            "sslnegotiation=direct&sslmode=prefer",
            "sslrootcert=system&sslmode=require",
            "ssl_max_protocol_version=TLSv1.1",
            "ssl=false",
            "passfile=secrets",
            "require_auth=scram-sha-256",
            "connect_timeout=soon",
            "port=1,2",
            "hostaddr=db",
            "sslmod=require",
        ] {
            let said = format!("postgres://db/chat?{option}").parse::<Address>().expect_err(option).to_string();
            assert!(said.contains(option.split('=').next().unwrap()), "{said}");
        }
    }

    #[test]
    fn no_password_is_ever_shown() {
        for url in [
            "postgres://ada:hunter2@db/chat",
            "postgres://ada@db/chat?password=hunter2",
            "postgres://ada@db/chat?pass%77ord=hunter2",
            "postgres://ada@db/chat?password=x&hunter2",
            "postgres://ada@db/chat?sslpassword=hunter2",
            "postgres://ada:x@hunter2@db/chat",
            "postgres://ada:x?hunter2@db/chat",
            "postgres://ada:hunter2/chat",
            "postgres://ada:hunter2@db:port/chat",
            "mysql://ada:hunter2@db/chat",
        ] {
            let said = url.parse::<Address>().map_or_else(|error| error.to_string(), |it| format!("{it} {it:?}"));
            assert!(!said.contains("hunter2"), "{said}");
        }
        assert_eq!(parse("postgres://ada:p%40ss@db/chat").to_string(), "postgres://ada@db/chat");
    }
}
