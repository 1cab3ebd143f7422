//! What only PostgreSQL has to do: its schema, leases, fences and forwarding.

mod failover;
pub mod pooled;
mod proxy;
mod server;
mod tls;

use std::thread;
use std::time::{Duration, Instant};

use sluicegate_journal::{Delivery, Notice, PostgresOptions};

use self::server::{SHARED, Server, with_port};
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
    let deadline = Instant::now() + Duration::from_secs(90);
    loop {
        let next = tokio::time::timeout_at(deadline.into(), store.hosts().unwrap().next_notice()).await;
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

fn in_format_2() -> String {
    let url = SHARED.database();
    let schema = include_str!("../../../tests/fixtures/journal-v2-postgres-schema.sql");
    SHARED.query(&url, &format!("CREATE SCHEMA sluicegate; CREATE TABLE format (number bigint NOT NULL); {schema}"));
    SHARED.query(&url, "INSERT INTO format VALUES (2)");
    url
}

#[test]
fn every_table_has_a_replica_identity_so_that_it_can_be_published() {
    let lacking = "SELECT string_agg(relname, ', ') FROM pg_class
        WHERE relnamespace = 'sluicegate'::regnamespace AND relkind IN ('r', 'p')
        AND relreplident <> 'f' AND pg_get_replica_identity_index(oid) IS NULL";
    for url in [SHARED.database(), in_format_2()] {
        SHARED.query(&url, "CREATE PUBLICATION everything FOR ALL TABLES");
        connect(&url, 60).unwrap();
        assert_eq!(SHARED.query(&url, lacking), "", "give these a primary key, or REPLICA IDENTITY FULL");
    }
}

#[test]
fn format_2_is_migrated_to_the_present_schema_once_its_hosts_have_gone() {
    let (old, new) = (in_format_2(), SHARED.database());
    SHARED.query(&old, "INSERT INTO hosts VALUES ('older', now(), '1 hour')");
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
