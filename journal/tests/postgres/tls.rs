//! libpq's TLS modes. Each case is also put to `psql`, which has to agree.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use sluicegate_journal::Address;

use super::*;

const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes";
const LEAF: &str = "-addext basicConstraints=CA:FALSE";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Reached {
    Encrypted,
    Plain,
    /// With these words in the error.
    Refused(&'static str),
}
use Reached::{Encrypted, Plain, Refused};

struct Secured {
    server: Server,
    url: String,
}

impl Secured {
    /// It has two CAs, `ca` and `other`, and no TLS yet.
    fn start() -> Self {
        let server = Server::start();
        let this = Self { url: server.database(), server };
        this.make("ca", "ca", "");
        this.make("other", "ca", "");
        this
    }

    fn openssl(&self, words: &str) {
        self.server.run("openssl", &words.split_whitespace().collect::<Vec<_>>());
    }

    fn make(&self, file: &str, name: &str, rest: &str) {
        self.openssl(&format!("req -x509 {NEW_KEY} -subj /CN={name} -keyout {file}.key -out {file}.crt {rest}"));
    }

    /// As PostgreSQL's manual does it. Before OpenSSL 3.2, that gives a certificate of version 1.
    fn make_by_the_manual(&self, file: &str, name: &str, ca: &str) {
        self.openssl(&format!("req -new -nodes -subj /CN={name} -keyout {file}.key -out {file}.csr"));
        self.openssl(&format!("x509 -req -in {file}.csr -CA {ca}.crt -CAkey {ca}.key -CAcreateserial -out {file}.crt"));
    }

    fn serve(&self, file: &str, rule: &str) {
        fs::write(self.server.folder.join("data/pg_hba.conf"), rule).unwrap();
        self.server.stop();
        let files = format!("-c ssl_cert_file=../{file}.crt -c ssl_key_file=../{file}.key -c ssl_ca_file=../ca.crt");
        self.server.resume(&format!("-l {files}"));
    }

    /// In the query, `~` is the server's folder.
    fn url(&self, host: &str, query: &str) -> String {
        let query = query.replace('~', self.server.folder.to_str().unwrap());
        format!("{}?hostaddr=127.0.0.1&{query}", self.url.replace("127.0.0.1", host))
    }

    #[track_caller]
    fn check(&self, cases: &[(&str, &str, Reached)]) {
        for &(host, query, wanted) in cases {
            let url = self.url(host, query);
            let own = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
            let by_psql = self.server.try_run("psql", &["-XAtw", &url, "-c", own]);
            let name = uuid::Uuid::new_v4().simple();
            match (connect(&format!("{url}&application_name={name}"), 60), wanted) {
                (Err(error), Refused(words)) => {
                    assert!(error.to_string().contains(words), "{host} {query}: {error}");
                    assert!(by_psql.is_err(), "psql reached {host} {query}");
                }
                (Ok(_store), Encrypted | Plain) => {
                    let all = "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)";
                    let ours = self.server.query(&url, &format!("{all} WHERE application_name = '{name}'"));
                    assert_eq!(ours, if wanted == Encrypted { "t" } else { "f" }, "{host} {query}");
                    assert_eq!(by_psql, Ok(ours), "{host} {query}");
                }
                (outcome, _) => panic!("{host} {query}: wanted {wanted:?}, and got {:?}", outcome.map(drop)),
            }
        }
    }
}

const ANYONE: &str = "host all all all trust";

#[test]
fn each_mode_checks_what_it_does_in_libpq() {
    let db = Secured::start();
    db.check(&[("db.test", "sslmode=prefer", Plain), ("db.test", "sslmode=require", Refused("sslmode=disable"))]);

    db.make("named", "common.test", &format!("-CA ca.crt -CAkey ca.key {LEAF} -addext subjectAltName=DNS:db.test"));
    db.serve("named", ANYONE);
    db.check(&[
        ("db.test", "sslmode=disable", Plain),
        ("db.test", "sslmode=allow", Plain),
        ("db.test", "sslmode=prefer", Encrypted),
        ("db.test", "sslmode=prefer&sslrootcert=~/other.crt", Plain),
        ("db.test", "sslmode=require", Encrypted),
        ("else.test", "sslmode=require&sslrootcert=~/ca.crt", Encrypted),
        ("db.test", "sslmode=require&sslrootcert=~/other.crt", Refused("invalid peer certificate")),
        ("else.test", "sslmode=verify-ca&sslrootcert=~/ca.crt", Encrypted),
        ("db.test", "sslmode=verify-ca&sslrootcert=~/other.crt", Refused("invalid peer certificate")),
        ("db.test", "sslmode=verify-ca", Refused("needs sslrootcert")),
        ("db.test", "sslmode=verify-full&sslrootcert=~/ca.crt", Encrypted),
        ("db.test", "sslmode=verify-full&sslrootcert=~/ca.crt&ssl_max_protocol_version=TLSv1.2&sslsni=0", Encrypted),
        ("else.test", "sslmode=verify-full&sslrootcert=~/ca.crt", Refused("not valid for name")),
        ("common.test", "sslmode=verify-full&sslrootcert=~/ca.crt", Refused("not valid for name")),
        ("db.test", "sslmode=verify-full&sslrootcert=~/missing.crt", Refused("missing.crt")),
        ("db.test", "sslmode=verify-full", Refused("sslrootcert=FILE")),
    ]);

    // A root from the environment makes `require` check the issuer too.
    fs::create_dir(db.server.folder.join(".postgresql")).unwrap();
    fs::copy(db.server.folder.join("other.crt"), db.server.folder.join(".postgresql/root.crt")).unwrap();
    for (variable, file, connects) in
        [("HOME", "", false), ("PGSSLROOTCERT", "other.crt", false), ("PGSSLROOTCERT", "ca.crt", true)]
    {
        let address: Address = db.url("db.test", "sslmode=require").parse().unwrap();
        let value = db.server.folder.join(file).display().to_string();
        let address = address.or_environment(|name| (name == variable).then(|| value.clone()));
        let options = PostgresOptions { lease: Duration::from_secs(60), connections: 1 };
        assert_eq!(Store::postgres(address, &options).is_ok(), connects, "{variable} {file}");
    }
    fs::remove_dir_all(db.server.folder.join(".postgresql")).unwrap();

    db.serve("named", "hostssl all all all trust");
    db.check(&[("db.test", "sslmode=allow", Encrypted), ("db.test", "sslmode=disable", Refused("pg_hba.conf"))]);
    db.serve("named", "hostnossl all all all trust");
    db.check(&[("db.test", "sslmode=prefer", Plain), ("db.test", "sslmode=require", Refused("pg_hba.conf"))]);
}

#[test]
fn certificates_that_are_made_as_the_manual_says_are_checked() {
    let db = Secured::start();
    db.make("own", "db.test", "");
    db.make("lookalike", "db.test", "");
    db.serve("own", ANYONE);
    db.check(&[
        ("db.test", "sslmode=verify-full&sslrootcert=~/own.crt", Encrypted),
        ("else.test", "sslmode=verify-full&sslrootcert=~/own.crt", Refused("not valid for name")),
        ("db.test", "sslmode=verify-full&sslrootcert=~/lookalike.crt", Refused("invalid peer certificate")),
    ]);

    db.make_by_the_manual("signed", "*.db.test", "ca");
    db.serve("signed", ANYONE);
    db.check(&[
        ("db.test", "sslmode=require", Encrypted),
        ("a.db.test", "sslmode=verify-full&sslrootcert=~/ca.crt", Encrypted),
        ("a.db.test", "sslmode=verify-full&sslrootcert=~/ca.crt&ssl_max_protocol_version=TLSv1.2", Encrypted),
        ("a.b.db.test", "sslmode=verify-full&sslrootcert=~/ca.crt", Refused("a name that the certificate has")),
        // This CA has the same name as the real one.
        ("a.db.test", "sslmode=verify-ca&sslrootcert=~/other.crt", Refused("invalid peer certificate")),
    ]);

    db.make("limited", "limited", "-addext nameConstraints=permitted;DNS:else.test");
    db.make("beyond", "db.test", &format!("-CA limited.crt -CAkey limited.key {LEAF}"));
    db.serve("beyond", ANYONE);
    db.check(&[("db.test", "sslmode=verify-full&sslrootcert=~/limited.crt", Refused("invalid peer certificate"))]);
}

#[test]
fn a_certificate_that_has_expired_is_refused_even_as_its_own_root() {
    let db = Secured::start();
    db.make_by_the_manual("old", "db.test", "ca");
    let config = "[ca]\ndefault_ca = own\n[own]\ndatabase = issued\nserial = ca.srl\nnew_certs_dir = .\n\
        default_md = sha256\npolicy = any\n[any]\ncommonName = supplied";
    db.server.run("sh", &["-c", r#"touch issued; echo "$0" >ca.cnf"#, config]);
    let dates = "-startdate 20200101000000Z -enddate 20200102000000Z";
    db.openssl(&format!(
        "ca -batch -notext -config ca.cnf -cert ca.crt -keyfile ca.key {dates} -in old.csr -out old.crt"
    ));
    db.serve("old", ANYONE);
    db.check(&[
        ("db.test", "sslmode=require", Encrypted),
        ("db.test", "sslmode=verify-ca&sslrootcert=~/ca.crt", Refused("xpired")),
        ("db.test", "sslmode=verify-ca&sslrootcert=~/old.crt", Refused("xpired")),
    ]);
}

#[test]
fn a_client_logs_in_with_a_certificate_or_with_channel_binding() {
    let db = Secured::start();
    db.server.query(&db.url, "ALTER ROLE tester PASSWORD 'secret'");
    db.make("own", "db.test", "");
    db.make_by_the_manual("client", "tester", "ca");
    db.serve("own", "hostssl all all all cert");
    let with_certificate = "sslmode=require&sslcert=~/client.crt&sslkey=~/client.key";
    db.check(&[
        ("db.test", with_certificate, Encrypted),
        ("db.test", "sslmode=require", Refused("requires a valid client certificate")),
        ("db.test", "sslmode=require&sslcert=~/client.crt&sslkey=~/own.key", Refused("isn't the key of sslcert")),
    ]);
    fs::set_permissions(db.server.folder.join("client.key"), Permissions::from_mode(0o644)).unwrap();
    db.check(&[("db.test", with_certificate, Refused("0600"))]);

    db.serve("own", "host all all all scram-sha-256");
    db.check(&[
        ("db.test", "sslmode=require&channel_binding=require&password=secret", Encrypted),
        ("db.test", "sslmode=disable&channel_binding=require&password=secret", Refused("channel binding")),
        ("db.test", "sslmode=prefer&password=wrong", Refused("password authentication failed")),
    ]);
}

#[test]
fn a_unix_socket_has_no_tls_in_any_mode() {
    let server = Server::start();
    let folder = server.folder.display();
    server.stop();
    server.resume(&format!("-k {folder}"));
    connect(&format!("postgres://tester@/postgres?host={folder}&port={}&sslmode=require", server.port), 60).unwrap();
}
