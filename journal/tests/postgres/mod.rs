//! What only PostgreSQL has to do: leases, fences, letters, TLS, and coming through a lost connection.

mod server;

use std::io::{Read, Write as _};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use sluicegate_journal::changes::ChangeSets;
use sluicegate_journal::{Delivery, Hosts, Notice, Postgres, PostgresOptions};

use self::server::{SHARED, Server};
use super::*;

pub struct Database(String);

impl Backend for Database {
    fn new() -> Self {
        Self(SHARED.database())
    }

    fn open(&self) -> Arc<dyn Store> {
        Arc::new(connect(&self.0, 60).unwrap())
    }
}

fn connect(url: &str, lease_seconds: u64) -> Result<Postgres, JournalError> {
    Postgres::open(url.parse()?, &PostgresOptions { lease: Duration::from_secs(lease_seconds), connections: 1 })
}

fn refusal(url: &str) -> String {
    connect(url, 60).err().expect("it should have been refused").to_string()
}

async fn notice<T>(store: &Postgres, wanted: impl Fn(Notice) -> Option<T>) -> T {
    loop {
        let next = tokio::time::timeout(Duration::from_secs(90), store.next_notice()).await;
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
    assert_eq!(SHARED.query(&url, "SELECT number, (SELECT count(*) FROM hosts) FROM format"), "2|6");
    drop(hosts);
    SHARED.query(&url, "UPDATE format SET number = 99");
    assert!(refusal(&url).contains("format 99"));
    assert_eq!(SHARED.query(&url, "SELECT count(*) FROM hosts"), "0");
}

#[tokio::test]
async fn a_host_whose_lease_ran_out_writes_nothing_more() {
    let url = SHARED.database();
    let (stale, other) = (connect(&url, 3600).unwrap(), connect(&url, 60).unwrap());
    notice(&stale, |it| (it == Notice::Missed).then_some(())).await;
    let id = claimed(&stale, "c").await;
    let tenure = stale.claim(&id).await.unwrap().tenure;
    SHARED.query(&url, &format!("UPDATE hosts SET lease = '0' WHERE name = '{}'", stale.name()));
    other.claim(&id).await.unwrap();
    assert!(!tenure.has_ended(), "only the fence can stop it");

    let outcome = stale.append(vec![batch(&id, 0, vec![taint(), record("r", 1)])], SOON).await.remove(0);
    assert!(matches!(outcome, Err(JournalError::Lost(_))) && !tenure.holds().await);
    let edited = stale.edit_sets(&id, vec![Edit::KeepBlob(hash(b"x"), b"x".into())], SOON).await;
    assert!(matches!(edited, Err(JournalError::Lost(_))));
    stale.release(&id).await.unwrap();
    let left = "SELECT (SELECT count(*) FROM events), (SELECT count(*) FROM images), tainted, owner FROM conversations";
    assert_eq!(SHARED.query(&url, left), format!("0|0|f|{}", other.name()));
}

#[tokio::test]
async fn a_letter_is_answered_or_says_whether_it_was_read() {
    let database = Database::new();
    let (sender, owner) = (connect(&database.0, 5).unwrap(), connect(&database.0, 60).unwrap());
    let (id, name) = (claimed(&owner, "c").await, owner.name());
    let letter = |notice| if let Notice::Letter { id, body, .. } = notice { Some((id, body)) } else { None };

    let answered = sender.post(&name, &id, "ping".into()).await.unwrap();
    let (first, body) = notice(&owner, letter).await;
    owner.reply(first, body.replace('i', "o")).await;
    assert_eq!(answered.await, Delivery::Answered("pong".into()));

    let ignored = sender.post(&name, &id, "ping".into()).await.unwrap();
    notice(&owner, letter).await;
    drop(owner);
    assert_eq!(ignored.await, Delivery::Unanswered);
    assert_eq!(sender.post(&name, &id, "ping".into()).await.unwrap().await, Delivery::Unread);
    assert_eq!(SHARED.query(&database.0, "SELECT count(*) FROM letters"), "0");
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
    notice(&store, |it| (it == Notice::Missed).then_some(())).await;
    let id = claimed(&store, "c").await;
    // Facts alone have no `seq` that would show a repeat.
    let write = async || store.append(vec![batch(&id, 0, vec![taint()])], SOON).await.remove(0).unwrap();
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
    let (outcome, ()) = tokio::join!(store.append(vec![batch(&id, 0, vec![taint()])], SOON), spoil);
    assert!(matches!(outcome[..], [Err(JournalError::Lost(_))]), "{outcome:?}");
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
