//! Through PgBouncer in transaction mode, with one session that the application shares.

use super::proxy::Proxy;
use super::server::Pooler;
use super::*;

/// All that a client could find left in its session.
const SESSION: &str = "SELECT pg_backend_pid(),
    (SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings),
    ARRAY(SELECT statement FROM pg_prepared_statements), ARRAY(SELECT pg_listening_channels()),
    (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())";

pub struct Pooled(String, #[expect(dead_code, reason = "it runs until it is dropped")] Pooler);

impl Backend for Pooled {
    fn new() -> Self {
        let pooler = SHARED.pooler("transaction", 2);
        Self(with_port(&SHARED.database(), pooler.port), pooler)
    }

    fn open(&self) -> Arc<Store> {
        Arc::new(connect(&self.0, 60).unwrap())
    }
}

#[tokio::test]
async fn a_copy_and_a_host_leave_nothing_in_the_session_and_spare_its_tables() {
    let pooler = SHARED.pooler("transaction", 1);
    let url = with_port(&SHARED.database(), pooler.port);
    let application = |sql| SHARED.run("psql", &["-XqAt", &url, "-c", sql]);
    application(
        "CREATE TABLE events (theirs int); CREATE TEMP TABLE facts (theirs int); SET synchronous_commit = off;
        SET default_transaction_isolation = serializable; LOAD 'plpgsql'",
    );
    let before = application(SESSION);

    let folder = OnDisk::new();
    let sqlite = folder.open();
    let id = claimed(&sqlite, "c").await;
    append(&sqlite, &id, vec![record("r", 1)]).await;
    sqlite.close().await.unwrap();
    drop(sqlite);
    let options = PostgresOptions { lease: Duration::from_secs(60), connections: 1 };
    sluicegate_journal::import(folder.0.path(), url.parse().unwrap(), &options).unwrap();
    assert_eq!(application(SESSION), before);

    let store = connect(&url, 60).unwrap();
    notice(&store, |it| (it == Notice::Poll).then_some(())).await;
    store.claim(&id).await.unwrap();
    append(&store, &id, vec![taint(), record("r", 2)]).await;
    assert_eq!(store.last_seq(&id).await.unwrap(), Some(2));
    assert_eq!(application(SESSION), before);
}

#[tokio::test]
async fn hosts_reach_each_other_without_notifications() {
    let database = Pooled::new();
    // With this lease, no renewal makes them look.
    let [sender, owner] = [(); 2].map(|()| connect(&database.0, 3600).unwrap());
    for host in [&sender, &owner, &sender, &owner] {
        notice(host, |it| (it == Notice::Poll).then_some(())).await;
    }
    let id = claimed(&owner, "c").await;
    let answered = sender.hosts().unwrap().forward(&owner.name(), &id, "ping".into()).await.unwrap();
    let request = notice(&owner, |it| if let Notice::Request { id, .. } = it { Some(id) } else { None }).await;
    owner.hosts().unwrap().reply(request, "pong".into()).await;
    assert_eq!(answered.await, Delivery::Answered("pong".into()));
}

#[tokio::test]
async fn a_host_listens_on_a_direct_connection_unless_the_url_says_that_it_is_pooled() {
    for (query, listens) in [("", true), ("?pgbouncer=true", false)] {
        let proxy = Proxy::start(&SHARED.database(), SHARED.port);
        let store = connect(&format!("{}{query}", proxy.url), 60).unwrap();
        notice(&store, |it| (it == Notice::Poll).then_some(())).await;
        assert_eq!(proxy.has_a_listener(), listens);
    }
}

#[test]
fn a_pooler_that_allows_no_transactions_is_refused_at_the_start() {
    let pooler = SHARED.pooler("statement", 1);
    let said = refusal(&with_port(&SHARED.database(), pooler.port));
    assert!(said.contains("statement pooling"), "{said}");
}
