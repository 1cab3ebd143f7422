//! Coming through lost connections and a change of server.

use std::net::TcpListener;

use super::proxy::Proxy;
use super::*;

/// Text that only the fact of [`taint`] holds.
const IN_THE_FACT: &str = "a page";

async fn until(server: &Server, url: &str, query: &str, wanted: &str) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while server.query(url, query) != wanted {
        assert!(Instant::now() < deadline, "{query} never gave {wanted}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// A host with several connections in its pool, and a lease so long that it isn't renewed.
async fn busy_host(proxy: &Proxy) -> (Store, ConversationId) {
    let options = PostgresOptions { lease: Duration::from_secs(3600), connections: 4 };
    let store = Store::postgres(proxy.url.parse().unwrap(), &options).unwrap();
    notice(&store, |it| (it == Notice::Poll).then_some(())).await;
    let id = claimed(&store, "c").await;
    futures_util::future::try_join_all((0..40).map(|_| store.last_seq(&id))).await.unwrap();
    (store, id)
}

/// A request fails once it has waited 30 s, so it must not wait that long for even one dead connection.
#[tokio::test]
async fn a_request_that_was_sent_to_a_server_that_has_gone_is_sent_again() {
    let url = SHARED.database();
    let proxy = Proxy::start(&url, SHARED.port);
    let (store, id) = busy_host(&proxy).await;
    proxy.silence_all();
    store.append(batch(&id, 0, vec![taint()]), SOON).await.unwrap();
    assert_eq!(SHARED.query(&url, "SELECT count(*) FROM facts"), "1");
}

#[tokio::test]
async fn a_write_that_cannot_be_repeated_is_not_sent_on_a_connection_that_died_while_idle() {
    let proxy = Proxy::start(&SHARED.database(), SHARED.port);
    let (store, id) = busy_host(&proxy).await;
    proxy.silence_the_pool();
    tokio::time::sleep(Duration::from_secs(3)).await;
    store.edit_sets(&id, vec![Edit::KeepBlob(hash(b"x"), b"x".into())], SOON).await.unwrap();
}

#[tokio::test]
async fn a_commit_whose_answer_was_lost_is_stored_once() {
    let url = SHARED.database();
    let proxy = Proxy::start(&url, SHARED.port);
    let store = connect(&proxy.url, 3600).unwrap();
    let id = claimed(&store, "c").await;
    // Facts alone have no `seq` that would show a repeat.
    let write = async || store.append(batch(&id, 0, vec![taint()]), SOON).await;
    let facts = "SELECT count(*) FROM facts";
    proxy.lose_answer_to(IN_THE_FACT);
    let mend = async {
        until(&SHARED, &url, facts, "1").await;
        proxy.mend();
    };
    tokio::join!(write(), mend).0.unwrap();
    write().await.unwrap();
    assert_eq!(SHARED.query(&url, facts), "2");

    // If sending it again fails too, the host can't tell what is stored, and has to let go.
    proxy.lose_answer_to(IN_THE_FACT);
    let spoil = async {
        until(&SHARED, &url, facts, "3").await;
        SHARED.query(&url, "DROP FUNCTION fence");
        proxy.mend();
    };
    let (outcome, ()) = tokio::join!(write(), spoil);
    assert!(matches!(outcome, Err(JournalError::Lost(_))), "{outcome:?}");
}

#[tokio::test]
async fn a_host_finds_the_primary_among_its_servers_and_follows_a_promotion() {
    let primary = Server::start();
    let url = primary.database();
    let standby = Server::with_data(|standby| {
        standby.run("pg_basebackup", &["-D", "data", "-d", &url, "-R", "--checkpoint=fast", "--no-sync"]);
    });
    let on_standby = with_port(&url, standby.port);
    assert!(refusal(&on_standby).contains("read-only"));

    // It takes connections, and never says a word.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let ports = [silent.local_addr().unwrap().port(), standby.port, primary.port];
    let servers = ports.map(|port| format!("127.0.0.1:{port}")).join(",");
    let all = format!("postgres://tester@{servers}/d0?target_session_attrs=read-write");
    let store = connect(&all, 3600).unwrap();
    let id = claimed(&store, "c").await;
    append(&store, &id, vec![taint()]).await;
    let written = primary.query(&url, "SELECT pg_current_wal_flush_lsn()");
    until(&standby, &on_standby, &format!("SELECT pg_last_wal_replay_lsn() >= '{written}'"), "t").await;

    primary.stop();
    standby.run("pg_ctl", &["promote", "-D", "data"]);
    append(&store, &id, vec![taint()]).await;
    assert_eq!(standby.query(&on_standby, "SELECT count(*) FROM facts"), "2");
}
