//! What only PostgreSQL has to do: leases, fences, forwarding, TLS, and coming through a lost connection.

mod server;

use std::io::{Read, Write as _};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use sluicegate_journal::{Delivery, Notice, PostgresOptions};

use self::server::{SHARED, Server};
use super::*;

pub struct Database(String);

impl Backend for Database {
    fn new() -> Self {
        Self(SHARED.database())
    }

    fn open(&self) -> Arc<Store> {
        Arc::new(connect(&self.0, 60).unwrap())
    }
}

fn connect(url: &str, lease_seconds: u64) -> Result<Store, JournalError> {
    Store::postgres(url.parse()?, &PostgresOptions { lease: Duration::from_secs(lease_seconds), connections: 1 })
}

fn refusal(url: &str) -> String {
    connect(url, 60).err().expect("it should have been refused").to_string()
}

async fn notice<T>(store: &Store, wanted: impl Fn(Notice) -> Option<T>) -> T {
    loop {
        let next = tokio::time::timeout(Duration::from_secs(90), store.hosts().unwrap().next_notice()).await;
        if let Some(found) = wanted(next.unwrap().unwrap()) {
            return found;
        }
    }
}

#[test]
fn hosts_that_start_together_migrate_once_and_a_newer_format_is_left_alone() {
    let url = SHARED.database();
    SHARED.query(&url, "CREATE TABLE public.events (theirs int)");
    let hosts = thread::scope(|scope| {
        [(); 6].map(|()| scope.spawn(|| connect(&url, 60))).map(|it| it.join().unwrap().unwrap())
    });
    assert_eq!(SHARED.query(&url, "SELECT number, (SELECT count(*) FROM hosts) FROM format"), "3|6");
    drop(hosts);
    SHARED.query(&url, "UPDATE format SET number = 99");
    assert!(refusal(&url).contains("format 99"));
    assert_eq!(SHARED.query(&url, "SELECT count(*) FROM hosts"), "0");
}

/// Each table's columns and indexes, and each function.
const SCHEMA: &str = "SELECT string_agg(it, '; ' ORDER BY it) FROM (
    SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable, column_default, collation_name, ordinal_position)
    FROM information_schema.columns WHERE table_schema = 'sluicegate'
    UNION ALL SELECT regexp_replace(indexdef, 'INDEX \\w+ ', '') FROM pg_indexes WHERE schemaname = 'sluicegate'
    UNION ALL SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'sluicegate'::regnamespace AND contype = 'f'
    UNION ALL SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'sluicegate'::regnamespace) AS parts (it)";

#[test]
fn format_2_is_migrated_to_the_present_schema_once_its_hosts_have_gone() {
    let (old, new) = (SHARED.database(), SHARED.database());
    let schema = include_str!("../../../tests/fixtures/journal-v2-postgres-schema.sql");
    SHARED.query(&old, &format!("CREATE SCHEMA sluicegate; CREATE TABLE format (number bigint NOT NULL); {schema}"));
    SHARED.query(&old, "INSERT INTO format VALUES (2); INSERT INTO hosts VALUES ('older', now(), '1 hour')");
    assert!(refusal(&old).contains("Stop those hosts first"));
    SHARED.query(&old, "DELETE FROM hosts");
    let _stores = [&old, &new].map(|url| connect(url, 60).unwrap());
    assert_eq!(SHARED.query(&old, SCHEMA), SHARED.query(&new, SCHEMA));
}

#[tokio::test]
async fn a_host_whose_lease_ran_out_writes_nothing_more() {
    let url = SHARED.database();
    let (stale, other) = (connect(&url, 3600).unwrap(), connect(&url, 60).unwrap());
    notice(&stale, |it| (it == Notice::Poll).then_some(())).await;
    let id = claimed(&stale, "c").await;
    let ownership = stale.claim(&id).await.unwrap().ownership;
    SHARED.query(&url, &format!("UPDATE hosts SET lease = '0' WHERE name = '{}'", stale.name()));
    other.claim(&id).await.unwrap();
    assert!(!ownership.has_ended(), "only the fence can stop it");

    let outcome = stale.append(batch(&id, 0, vec![taint(), record("r", 1)]), SOON).await;
    assert!(matches!(outcome, Err(JournalError::Lost(_))) && !ownership.holds().await);
    let edited = stale.edit_sets(&id, vec![Edit::KeepBlob(hash(b"x"), b"x".into())], SOON).await;
    assert!(matches!(edited, Err(JournalError::Lost(_))));
    stale.release(&id, None).await.unwrap();
    let left = "SELECT (SELECT count(*) FROM events), (SELECT count(*) FROM images), tainted, owner FROM conversations";
    assert_eq!(SHARED.query(&url, left), format!("0|0|f|{}", other.name()));
}

#[tokio::test]
async fn a_forwarded_request_is_answered_or_says_whether_it_was_read() {
    let database = Database::new();
    let (sender, owner) = (connect(&database.0, 5).unwrap(), connect(&database.0, 60).unwrap());
    let (id, name) = (claimed(&owner, "c").await, owner.name());
    let request = |notice| if let Notice::Request { id, body, .. } = notice { Some((id, body)) } else { None };

    let answered = sender.hosts().unwrap().forward(&name, &id, "ping".into()).await.unwrap();
    let (first, body) = notice(&owner, request).await;
    owner.hosts().unwrap().reply(first, body.replace('i', "o")).await;
    assert_eq!(answered.await, Delivery::Answered("pong".into()));

    let ignored = sender.hosts().unwrap().forward(&name, &id, "ping".into()).await.unwrap();
    notice(&owner, request).await;
    drop(owner);
    assert_eq!(ignored.await, Delivery::Unanswered);
    assert_eq!(sender.hosts().unwrap().forward(&name, &id, "ping".into()).await.unwrap().await, Delivery::Unread);
    assert_eq!(SHARED.query(&database.0, "SELECT count(*) FROM forwarded_requests"), "0");
}

/// Passes connections on. While `cuts` is set, it closes each in the place of the server's next answer.
fn proxy(port: u16, cuts: Arc<AtomicBool>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut client in listener.incoming().map(Result::unwrap) {
            let (mut server, cuts) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), cuts.clone());
            let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            thread::spawn(move || std::io::copy(&mut from, &mut to));
            thread::spawn(move || {
                let mut buffer = [0; 8192];
                while let Ok(count @ 1..) = server.read(&mut buffer) {
                    if cuts.load(SeqCst) || client.write_all(&buffer[..count]).is_err() {
                        break;
                    }
                }
                while cuts.load(SeqCst) {
                    thread::sleep(Duration::from_millis(5));
                }
                client.shutdown(Shutdown::Both).and(server.shutdown(Shutdown::Both))
            });
        }
    });
    own
}

#[tokio::test]
async fn a_commit_whose_answer_was_lost_is_stored_once() {
    let (url, cuts) = (SHARED.database(), Arc::new(AtomicBool::new(false)));
    let through = url.replace(&format!(":{}/", SHARED.port), &format!(":{}/", proxy(SHARED.port, cuts.clone())));
    let store = connect(&through, 3600).unwrap();
    notice(&store, |it| (it == Notice::Poll).then_some(())).await;
    let id = claimed(&store, "c").await;
    // Facts alone have no `seq` that would show a repeat.
    let write = async || store.append(batch(&id, 0, vec![taint()]), SOON).await.unwrap();
    write().await;
    cuts.store(true, SeqCst);
    let mend = async {
        while SHARED.query(&url, "SELECT count(*) FROM facts") != "2" {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        cuts.store(false, SeqCst);
    };
    tokio::join!(write(), mend);
    write().await;
    assert_eq!(SHARED.query(&url, "SELECT count(*) FROM facts"), "3");

    // If sending it again fails too, the host can't tell what is stored, and has to let go.
    cuts.store(true, SeqCst);
    let spoil = async {
        while SHARED.query(&url, "SELECT count(*) FROM facts") != "4" {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        SHARED.query(&url, "DROP FUNCTION fence");
        cuts.store(false, SeqCst);
    };
    let (outcome, ()) = tokio::join!(store.append(batch(&id, 0, vec![taint()]), SOON), spoil);
    assert!(matches!(outcome, Err(JournalError::Lost(_))), "{outcome:?}");
}

#[test]
fn tls_verifies_the_server() {
    let server = Server::start();
    let url = server.database();
    assert!(refusal(&format!("{url}?sslmode=require")).contains("sslmode=disable"));
    let make = |name: &str, rest: &str| {
        let key = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes";
        let args = format!("{key} -subj /CN={name} -keyout data/{name}.key -out data/{name}.crt {rest}");
        server.run("openssl", &args.split_whitespace().collect::<Vec<_>>());
        server.folder.join(format!("data/{name}.crt")).display().to_string()
    };
    let (ours, theirs) = (make("ca", ""), make("other", ""));
    make(
        "server",
        "-CA data/ca.crt -CAkey data/ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1",
    );
    server.stop();
    server.resume("-l");

    let _store = connect(&format!("{url}?sslmode=verify-full&sslrootcert={ours}"), 60).unwrap();
    let secured =
        "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'sluicegate'";
    assert_eq!(server.query(&url, secured), "t");
    assert!(refusal(&format!("{url}?sslmode=require")).contains("sslrootcert"));
    assert!(refusal(&format!("{url}?sslrootcert={theirs}")).contains("UnknownIssuer"));
    let by_another_name = format!("{}?hostaddr=127.0.0.1&sslrootcert={ours}", url.replace("127.0.0.1", "localhost"));
    assert!(refusal(&by_another_name).contains("not valid for name"));
}
