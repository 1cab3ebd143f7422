//! What the store must do with each driver.

mod postgres;

use std::path::Path;
use std::sync::Arc;

use serde_json::json;
use sluicegate_gate::{Fact, History};
use sluicegate_journal::changes::{Edit, Mark, NewSet, Op, SetFilter, State, Status, hash};
use sluicegate_journal::replay::{Entry, Header, Part, Request};
use sluicegate_journal::{
    ActivityFilter, Batch, Call, Declaration, Durability, Expiry, JobId, JobKey, JournalError, Outcome, Page, Place,
    Record, Store, Token, UndoState, Undoable, Verdict, Wait, Write, now,
};
use sluicegate_protocol::{
    Activity, Capability, ChangeOutcome, ConversationId, Decision, Effect, FailureClass, Mode, Open,
    PermissionRequested, PermissionResolved, PlanRow, RunScript, Source, SourceKind, Waiting,
};

const ALL: Page = Page { count: 1000, bytes: 1 << 20 };
const SOON: Durability = Durability::ProcessDeath;

/// One place to keep data. Each store that it opens is as another host's.
trait Backend {
    fn new() -> Self;
    fn open(&self) -> Arc<Store>;
}

struct OnDisk(tempfile::TempDir);

impl Backend for OnDisk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn open(&self) -> Arc<Store> {
        Arc::new(Store::sqlite(Some(self.0.path())).unwrap())
    }
}

async fn claimed(store: &Store, id: &str) -> ConversationId {
    let id = ConversationId::from(id);
    store.create(&id).await.unwrap();
    store.claim(&id).await.unwrap();
    id
}

fn batch(id: &ConversationId, after: u64, writes: Vec<Write>) -> Batch {
    Batch { conversation: id.clone(), after, writes: vec![(now(), writes.into())] }
}

async fn append(store: &Store, id: &ConversationId, writes: Vec<Write>) {
    let after = store.last_seq(id).await.unwrap().unwrap();
    store.append(batch(id, after, writes), SOON).await.unwrap();
}

fn run(id: &str) -> JobId {
    JobId::Run(id.into())
}

fn began(job: &str, durable: bool) -> Write {
    Write::JobBegan { job: run(job), tool_use_id: Some(format!("use-{job}")), fingerprint: None, durable }
}

fn started(job: &str, step: u32) -> Record {
    Record::CallStarted(Call {
        id: format!("{job}-{step}").into(),
        place: Some(Place { run: job.into(), step }),
        tool_use_id: None,
        tool: "send".into(),
        input: "\"é\\u0000\"".into(),
        declared: None,
        subject: None,
        hash: None,
        label: None,
        summary: None,
        basis: None,
        edited: false,
        edited_by: None,
        deferred: false,
        retry_at: None,
        repeated: false,
    })
}

fn record(job: &str, step: u32) -> Write {
    Write::Record(Some(run(job)), started(job, step))
}

fn taint() -> Write {
    let source = Source { kind: SourceKind::Web, label: "a page".into() };
    Write::Fact(Fact::Read {
        source,
        step: None,
        seen: Vec::new(),
        fields: Vec::new(),
        links: Vec::new(),
        quarantined: false,
    })
}

fn everything_is_due() -> Expiry {
    let later = now() + 1000;
    Expiry {
        unused_since: later,
        max_bytes: u64::MAX,
        spare_used_since: later,
        spare_changed_since: later,
        spare_waiting_since: later,
        spare: Default::default(),
    }
}

async fn records_come_back_in_order_and_in_pages(backend: impl Backend) {
    let store = backend.open();
    assert_eq!(store.last_seq(&"c".into()).await.unwrap(), None);
    let id = claimed(&store, "c").await;
    append(&store, &id, [began("r", false)].into_iter().chain((1..=5).map(|step| record("r", step))).collect()).await;

    let page = store.records(&id, 1, Page { count: 3, ..ALL }).await.unwrap();
    let page: Vec<_> = page.into_iter().map(|stored| (stored.seq, stored.record)).collect();
    assert_eq!(page, [2, 3, 4].map(|step| (step.into(), started("r", step))));
    assert_eq!(store.records(&id, 0, Page { bytes: 1, ..ALL }).await.unwrap().len(), 1);
    assert_eq!(store.records(&id, 5, ALL).await.unwrap(), []);
}

async fn a_failed_batch_leaves_nothing_and_spares_the_others(backend: impl Backend) {
    let store = backend.open();
    let (bad, good) = (claimed(&store, "bad").await, claimed(&store, "good").await);
    append(&store, &bad, vec![began("r", false), record("r", 1)]).await;

    let takes_a_used_seq = batch(&bad, 0, vec![taint(), record("r", 2)]);
    let sound = batch(&good, 0, vec![began("s", false), record("s", 1)]);
    let outcomes = tokio::join!(store.append(takes_a_used_seq, SOON), store.append(sound, SOON));
    assert_eq!([outcomes.0.is_ok(), outcomes.1.is_ok()], [false, true]);
    assert_eq!(store.records(&bad, 0, ALL).await.unwrap()[0].record, started("r", 1));
    assert!(!store.claim(&bad).await.unwrap().history.is_tainted());
    assert_eq!(store.last_seq(&good).await.unwrap(), Some(1));
}

async fn a_conversation_has_one_writer_who_gets_all_that_was_stored(backend: impl Backend) {
    let (first, second) = (backend.open(), backend.open());
    assert!(matches!(first.claim(&"c".into()).await, Err(JournalError::NoConversation(_))));
    let id = claimed(&first, "c").await;
    let setup = Write::Setup(Box::new(Open::default().mode(Mode::Auto)));
    append(&first, &id, vec![setup, taint(), began("r", true), record("r", 1)]).await;
    assert!(matches!(second.claim(&id).await, Err(JournalError::InUse { .. })));

    first.release(&id, None).await.unwrap();
    let loaded = second.claim(&id).await.unwrap();
    assert_eq!(
        (loaded.setup.mode, loaded.history.is_tainted(), loaded.ownership.last_seq()),
        (Some(Mode::Auto), true, 1)
    );
    assert_eq!(loaded.unfinished.iter().map(|job| (&job.id, job.durable)).collect::<Vec<_>>(), [(&run("r"), true)]);

    drop(second);
    first.claim(&id).await.expect("a writer that is gone holds nothing");
}

async fn a_job_is_found_by_each_of_its_names(backend: impl Backend) {
    let store = backend.open();
    let (id, other) = (claimed(&store, "c").await, claimed(&store, "other").await);
    append(&store, &id, vec![began("r", false), record("r", 1), began("s", true), record("s", 1), record("r", 2)])
        .await;
    let ended = Write::JobEnded { job: run("r"), failure: Some(FailureClass::Stopped), result: Some("7".into()) };
    append(&store, &id, vec![ended]).await;
    assert_eq!(store.jobs_named(&id, "use-r").await.unwrap()[0].id, run("r"));
    for key in [JobKey::Id(run("r")), JobKey::Made("r-2".into())] {
        let job = store.job(key).await.unwrap().unwrap();
        assert_eq!((&job.id, job.last_seq, job.failure), (&run("r"), Some(3), Some(FailureClass::Stopped)));
        assert_eq!(store.job_records(&job).await.unwrap(), [started("r", 1), started("r", 2)]);
    }
    assert_eq!(store.jobs_named(&other, "use-r").await.unwrap(), []);
    assert_eq!(store.result(&run("r")).await.unwrap().as_deref(), Some("7"));
    assert_eq!(store.recent_runs(1).await.unwrap()[0].id, run("s"));
}

async fn a_waiting_job_is_a_row_whose_owner_knows_when_to_wake_it(backend: impl Backend) {
    let (store, other) = (backend.open(), backend.open());
    let id = claimed(&store, "c").await;
    append(&store, &id, vec![began("soon", true), Write::TurnStarted, began("later", true)]).await;
    assert_eq!(other.interrupted().await.unwrap(), []);
    store.release(&id, None).await.unwrap();
    assert_eq!(other.interrupted().await.unwrap(), std::slice::from_ref(&id));

    assert_eq!(store.claim(&id).await.unwrap().turn, 1);
    let later = Some(now() + 60_000);
    let wait = |until| Some(Wait { reason: Waiting::Person, until });
    append(&store, &id, vec![Write::JobWaits(run("soon"), wait(Some(1))), Write::JobWaits(run("later"), wait(later))])
        .await;
    store.release(&id, Some(store.name())).await.unwrap();
    let timers = store.timers().await.unwrap();
    assert_eq!((timers.waiting, timers.due, timers.next), (2, vec![id.clone()], later));
    assert_eq!((other.interrupted().await.unwrap(), other.timers().await.unwrap().waiting), (vec![], 0));
    let jobs = store.claim(&id).await.unwrap().unfinished;
    assert_eq!(jobs.iter().map(|job| (job.turn, job.wait)).collect::<Vec<_>>(), [(0, wait(Some(1))), (1, wait(later))]);
}

async fn a_replay_record_lasts_as_long_as_its_job(backend: impl Backend) {
    let store = backend.open();
    let id = claimed(&store, "c").await;
    let request = Request::Run(RunScript::new("Title", "return 1"));
    let header = Header { request, workspace: None, has_backend: false, attempt: None, groups: Vec::new() };
    let begin = || Write::ReplayBegan(run("r"), Box::new(header.clone()));
    let part = |number: u32| {
        let entries = vec![Entry::Fire { key: number.into(), at: 0 }];
        Write::ReplayPart(run("r"), number, Part { entries, worked_ms: number.into(), ..Part::default() })
    };
    let parts = async || Some(store.replay(&run("r")).await.unwrap()?.parts.iter().map(|it| it.worked_ms).collect());

    append(&store, &id, vec![began("r", true), begin(), part(1), part(2)]).await;
    assert_eq!(parts().await, Some(vec![1, 2]));
    append(&store, &id, vec![begin(), part(1)]).await;
    assert_eq!(parts().await, Some(vec![1]));
    append(&store, &id, vec![part(3)]).await;
    assert!(matches!(store.replay(&run("r")).await, Err(JournalError::DamagedRecord { .. })));
    append(&store, &id, vec![Write::JobEnded { job: run("r"), failure: None, result: None }]).await;
    assert_eq!(parts().await, None);
}

async fn a_plan_is_read_in_pages_and_only_by_its_conversation(backend: impl Backend) {
    let store = backend.open();
    let (id, other) = (claimed(&store, "c").await, claimed(&store, "other").await);
    let rows = [1, 2, 3].map(|row| PlanRow {
        row,
        tool: "send".into(),
        summary: "Send".into(),
        input: row.into(),
        destinations: vec![],
        reasons: vec![],
        ..Default::default()
    });
    append(&store, &id, vec![Write::PlanRows("q".into(), rows.to_vec())]).await;

    let read = async |id, after| store.plan_rows(id, &"q".into(), after, Page { count: 2, ..ALL }).await.unwrap();
    let (first, last) = (read(&id, 0).await, read(&id, 2).await);
    assert_eq!((&first.rows[..], first.more, &last.rows[..], last.more), (&rows[..2], true, &rows[2..], false));
    assert_eq!(read(&other, 0).await.rows, []);
}

async fn a_change_set_keeps_its_steps_blobs_and_marks(backend: impl Backend) {
    let store = backend.open();
    let id = claimed(&store, "c").await;
    let (content, place) = (hash(b"text"), Path::new("/root/in/a.txt"));
    let op = Op::put(Path::new("in/a.txt"), State::File { hash: content, mode: 0o644 }, State::Absent);
    let set = NewSet {
        conversation: id.clone(),
        run: Some("r".into()),
        call: "call".into(),
        root: "/root".into(),
        whole: true,
        scan: None,
        ops: vec![op.clone()],
        with: vec![Edit::KeepBlob(content, b"text".into()), Edit::Mark(Mark { place: place.into(), hash: content })],
    };
    let (_, steps) = store.begin_set(set, SOON).await.unwrap();
    assert_eq!(store.sets(&id, SetFilter::Unsettled).await.unwrap().len(), 1);
    store.edit_sets(&id, vec![Edit::SetStatus(steps[0], Status::Applied)], SOON).await.unwrap();

    assert_eq!(store.sets(&id, SetFilter::Unsettled).await.unwrap(), []);
    for filter in [SetFilter::Run("r".into()), SetFilter::Call("call".into())] {
        assert_eq!(store.sets(&id, filter.clone()).await.unwrap()[0].ops(), std::slice::from_ref(&op));
        assert_eq!(store.sets(&"other".into(), filter).await.unwrap(), []);
    }
    assert_eq!(store.blob(content).await.unwrap().as_deref(), Some(&b"text"[..]));
    assert_eq!(store.stored_blobs(&id, vec![content, hash(b"")]).await.unwrap(), [content].into());
    for (folder, below, marks) in [("/root/in", true, 1), ("/root/in", false, 0), ("/root/i", true, 0)] {
        assert_eq!(store.marks(Path::new(folder), below).await.unwrap().len(), marks, "{folder}");
    }
}

async fn an_undoable_call_keeps_its_state_until_its_conversation_expires(backend: impl Backend) {
    let store = backend.open();
    let (id, job, call) = (claimed(&store, "c").await, JobId::Run("r".into()), "call".into());
    let undoable = Arc::new(Undoable { input: 1.into(), output: 2.into() });
    let ended = Write::JobEnded { job: job.clone(), failure: None, result: None };
    append(&store, &id, vec![began("r", false), Write::Undoable(job.clone(), "call".into(), undoable.clone()), ended])
        .await;
    assert_eq!(store.undo_states(&job, &[]).await.unwrap()[&call], UndoState::Applied);
    append(&store, &id, vec![Write::UndoState(call.clone(), UndoState::Unknown)]).await;
    assert_eq!(store.undo_states(&job, &[]).await.unwrap()[&call], UndoState::Unknown);
    assert_eq!(store.undoable(&call).await.unwrap().as_ref(), Some(&*undoable));

    store.release(&id, None).await.unwrap();
    assert_eq!(store.expire(everything_is_due()).await.unwrap(), [id]);
    assert_eq!(store.undoable(&call).await.unwrap(), None);
}

async fn values_checks_and_verdicts_are_kept_for_later_runs(backend: impl Backend) {
    let store = backend.open();
    let id = claimed(&store, "c").await;
    let value = |key: &str, json: Option<&str>| Write::Value(key.into(), json.map(Into::into));
    let writes = [("a", Some("1")), ("b", Some("\"é\"")), ("c", Some("3")), ("a", Some("44")), ("c", None)];
    append(&store, &id, writes.map(|(key, json)| value(key, json)).into()).await;
    assert_eq!(store.value_sizes(&id).await.unwrap(), [("b".into(), 4), ("a".into(), 2)]);
    assert_eq!(store.value(&id, "a").await.unwrap().as_deref(), Some("44"));
    assert_eq!(store.value(&"other".into(), "a").await.unwrap(), None);

    let verdict = |success| Verdict { tools: vec!["t".into()], title: None, success };
    let judged = |job, success| Write::Verdict(run(job), "ada".into(), verdict(success));
    append(&store, &id, vec![began("r", false), taint(), began("s", false), began("t", false)]).await;
    append(&store, &id, vec![Write::Woke(run("r"), true), Write::Woke(run("s"), false)]).await;
    append(&store, &id, vec![judged("r", true), judged("s", true), judged("r", false)]).await;
    assert_eq!(store.checks(&id).await.unwrap(), (2, 1));
    assert_eq!(store.verdicts("ada", 9).await.unwrap(), [false, true].map(verdict));
    assert_eq!(store.verdicts("bob", 9).await.unwrap(), []);
    for (job, tainted) in [("r", false), ("s", true)] {
        assert_eq!(store.job(JobKey::Id(run(job))).await.unwrap().unwrap().tainted, tainted);
    }
}

async fn expiry_spares_what_is_in_use_and_remembers_taint(backend: impl Backend) {
    let store = backend.open();
    for name in ["clean", "tainted", "waiting", "claimed"] {
        let id = claimed(&store, name).await;
        let writes = match name {
            "tainted" => vec![taint()],
            "waiting" => vec![began("r", true), record("r", 1)],
            _ => vec![Write::Setup(Box::default())],
        };
        append(&store, &id, writes).await;
        if name != "claimed" {
            store.release(&id, None).await.unwrap();
        }
    }
    assert_eq!(store.expire(Expiry { spare_used_since: 0, ..everything_is_due() }).await.unwrap(), []);
    let mut expired = store.expire(Expiry { spare_waiting_since: 0, ..everything_is_due() }).await.unwrap();
    expired.sort_by(|a, b| a.as_str().cmp(b.as_str()));
    assert_eq!(expired, ["clean".into(), "tainted".into()]);

    for id in expired {
        assert_eq!(store.last_seq(&id).await.unwrap(), None);
        store.create(&id).await.unwrap();
        assert_eq!(store.claim(&id).await.unwrap().history.is_tainted(), id.as_str() == "tainted");
    }
}

async fn a_token_outlasts_its_store_but_not_its_time_or_its_conversation(backend: impl Backend) {
    let store = backend.open();
    let id = claimed(&store, "c").await;
    let until = |expires_at| Token {
        conversation: id.clone(),
        expires_at,
        by: Some("ada".into()),
        roles: Vec::new(),
        question: None,
    };
    let live = until(now() + 3_600_000);
    store.add_token([1; 32], live.clone()).await.unwrap();
    store.add_token([2; 32], until(now() - 1)).await.unwrap();
    store.release(&id, None).await.unwrap();
    drop(store);

    let store = backend.open();
    assert_eq!(store.token([1; 32]).await.unwrap(), Some(live));
    for unknown in [[2; 32], [3; 32]] {
        assert_eq!(store.token(unknown).await.unwrap(), None);
    }
    assert_eq!(store.expire(everything_is_due()).await.unwrap(), [id]);
    assert_eq!(store.token([1; 32]).await.unwrap(), None);
}

fn for_user(user: &str) -> Write {
    let mut setup = Open::default();
    setup.user_id = Some(user.into());
    Write::Setup(Box::new(setup))
}

fn change(step: u32, tool: &str) -> Write {
    let item = Activity {
        call_id: format!("r-{step}").into(),
        run_id: None,
        tool: tool.into(),
        effect: Effect::Send,
        summary: "é\0".into(),
        destinations: Vec::new(),
        ..Default::default()
    };
    Write::Activity(Box::new(item))
}

fn all_activity() -> ActivityFilter {
    ActivityFilter {
        tenant: None,
        conversation: None,
        user: None,
        tool: None,
        since: 0,
        before: (i64::MAX, 0),
        limit: 99,
    }
}

async fn changes_are_listed_by_conversation_user_tool_and_time(backend: impl Backend) {
    let store = backend.open();
    let (id, other) = (claimed(&store, "c").await, claimed(&store, "other").await);
    let Record::CallStarted(mut call) = started("r", 1) else { unreachable!() };
    let (effect, capability) = (Effect::Send, Capability::Message);
    call.declared = Some(Declaration {
        effect,
        capability,
        builtin: false,
        consumes: false,
        idempotent: false,
        undo: true,
        concurrency: None,
    });
    let outcome = Outcome::Answered { output: "1".into(), bytes: 1 };
    let settled = Write::Record(None, Record::CallSettled { call, outcome, duration_ms: None });
    let undoable = Write::Undoable(run("r"), "r-1".into(), Arc::new(Undoable { input: 1.into(), output: 2.into() }));
    let writes = vec![
        (10, [change(1, "send")].into()),
        (20, [change(1, "send"), settled, undoable, for_user("ada")].into()),
        (20, [change(2, "pay")].into()),
    ];
    let elsewhere = Batch { conversation: other.clone(), after: 0, writes: vec![(30, [change(3, "send")].into())] };
    store.append(Batch { conversation: id.clone(), after: 0, writes }, SOON).await.unwrap();
    store.append(elsewhere, SOON).await.unwrap();

    let all = store.activity(all_activity()).await.unwrap();
    let outcomes: Vec<_> = all.iter().map(|(_, it)| (it.at, it.outcome, it.user_id.is_some())).collect();
    let (running, done) = (ChangeOutcome::Running, ChangeOutcome::Done);
    assert_eq!(
        outcomes,
        [(30, running, false), (20, running, true), (20, done, true), (10, ChangeOutcome::Uncertain, true)]
    );
    assert_eq!((all[1].1.undoable, all[2].1.undoable, &*all[2].1.summary), (false, true, "é\0"));
    for (filter, wanted) in [
        (ActivityFilter { tenant: None, conversation: Some(other), ..all_activity() }, &all[..1]),
        (ActivityFilter { tenant: None, user: Some("ada".into()), ..all_activity() }, &all[1..]),
        (
            ActivityFilter { tenant: None, user: Some("ada".into()), tool: Some("send".into()), ..all_activity() },
            &all[2..],
        ),
        (ActivityFilter { tenant: None, since: 20, ..all_activity() }, &all[..3]),
        (ActivityFilter { tenant: None, before: all[1].0, limit: 1, ..all_activity() }, &all[2..3]),
        (ActivityFilter { tenant: None, tool: Some("\0".into()), ..all_activity() }, &[]),
    ] {
        assert_eq!(store.activity(filter.clone()).await.unwrap(), wanted, "{filter:?}");
    }
    append(&store, &id, vec![Write::UndoState("r-1".into(), UndoState::Undone)]).await;
    let undone = store.activity(all_activity()).await.unwrap().remove(2).1;
    assert_eq!((undone.undoable, undone.undone), (false, true));
}

async fn conversations_are_listed_with_their_open_questions(backend: impl Backend) {
    let store = backend.open();
    let asked = |id: &str, expires_at| {
        let mut request = Box::<PermissionRequested>::default();
        (request.permission_id, request.expires_at) = (id.into(), expires_at);
        Write::Record(None, Record::QuestionAsked { request, terms: None, call: None, tools: Vec::new() })
    };
    let resolved =
        PermissionResolved { permission_id: "closed".into(), decision: Decision::Allow, ..Default::default() };
    let closed = Write::Record(None, Record::QuestionClosed { resolved, any_destination: false });
    let questions = vec![for_user("ada"), asked("open", None), asked("late", Some(1)), asked("closed", None), closed];
    for (name, writes) in [("b", questions), ("a", vec![for_user("bob")]), ("C", vec![for_user("ada")])] {
        append(&store, &claimed(&store, name).await, writes).await;
    }
    let list = async |user: Option<&str>, after: &str, limit| {
        let mut list = sluicegate_protocol::ListConversations::default();
        (list.user_id, list.after) = (user.map(Into::into), Some(after.into()));
        let listed = store.conversations(&list, limit).await.unwrap();
        listed.iter().map(|it| format!("{}{}", it.conversation_id, it.questions)).collect::<Vec<_>>()
    };
    assert_eq!(list(None, "", 9).await, ["C0", "a0", "b1"]);
    assert_eq!(list(None, "C", 1).await, ["a0"]);
    assert_eq!(list(Some("ada"), "", 9).await, ["C0", "b1"]);
}

async fn a_deleted_conversation_leaves_only_its_marks(backend: impl Backend) {
    let (store, second) = (backend.open(), backend.open());
    let (id, other) = (claimed(&store, "c").await, claimed(&store, "other").await);
    let secret = Write::Fact(Fact::Secret { tool: "vault".into() });
    append(&store, &id, vec![secret, began("r", true), record("r", 1), change(1, "send")]).await;
    // The other conversation's command is still running, and shares one blob.
    for (conversation, texts, scan) in [(&id, &["own", "shared"][..], None), (&other, &["shared"], Some(false))] {
        let file = |text: &&str| State::File { hash: hash(text.as_bytes()), mode: 0o644 };
        let set = NewSet {
            conversation: conversation.clone(),
            run: None,
            call: "call".into(),
            root: "/root".into(),
            whole: true,
            scan,
            ops: texts.iter().map(|text| Op::put(Path::new(text), file(text), State::Absent)).collect(),
            with: texts.iter().map(|text| Edit::KeepBlob(hash(text.as_bytes()), text.as_bytes().into())).collect(),
        };
        store.begin_set(set, SOON).await.unwrap();
    }
    assert!(matches!(second.delete(&id).await, Err(JournalError::InUse { .. })));
    store.release(&id, None).await.unwrap();
    assert_eq!((second.delete(&id).await.unwrap(), second.delete(&id).await.unwrap()), (true, false));
    second.scrub().await.unwrap();

    assert_eq!(store.last_seq(&id).await.unwrap(), None);
    assert_eq!(store.job(JobKey::Id(run("r"))).await.unwrap(), None);
    assert_eq!(store.activity(all_activity()).await.unwrap(), []);
    assert_eq!(
        store.stored_blobs(&other, vec![hash(b"own"), hash(b"shared")]).await.unwrap(),
        [hash(b"shared")].into()
    );
    let mut marked = History::default();
    marked.apply(&Fact::secret_before_expiry());
    store.create(&id).await.unwrap();
    assert_eq!(store.claim(&id).await.unwrap().history, marked);
}

async fn a_long_history_loads_the_same_from_its_checkpoint(backend: impl Backend) {
    let store = backend.open();
    let (id, mut history) = (claimed(&store, "c").await, History::default());
    let plan = [
        json!({"planned": {"question": "q", "run": "r", "rows": []}}),
        json!({"rowAnswered": {"question": "q", "row": 1, "values": [["/id", 7]], "links": []}}),
    ];
    let failures = |count| (0..count).map(|at| Fact::Unreachable { tool: "send".into(), at });
    let first = plan.map(|fact| serde_json::from_value(fact).unwrap()).into_iter().chain(failures(1_200));
    for facts in [first.collect(), vec![Fact::read_before_expiry()], failures(1_200).collect::<Vec<_>>()] {
        facts.iter().for_each(|fact| history.apply(fact));
        append(&store, &id, facts.into_iter().map(Write::Fact).collect()).await;
        store.release(&id, None).await.unwrap();
        assert_eq!(store.claim(&id).await.unwrap().history, history);
    }
}

macro_rules! suite {
    ($name:ident: $backend:ty) => {
        mod $name {
            suite!($backend;
                records_come_back_in_order_and_in_pages,
                a_failed_batch_leaves_nothing_and_spares_the_others,
                a_conversation_has_one_writer_who_gets_all_that_was_stored,
                a_job_is_found_by_each_of_its_names,
                a_waiting_job_is_a_row_whose_owner_knows_when_to_wake_it,
                a_replay_record_lasts_as_long_as_its_job,
                a_plan_is_read_in_pages_and_only_by_its_conversation,
                a_change_set_keeps_its_steps_blobs_and_marks,
                an_undoable_call_keeps_its_state_until_its_conversation_expires,
                values_checks_and_verdicts_are_kept_for_later_runs,
                a_token_outlasts_its_store_but_not_its_time_or_its_conversation,
                changes_are_listed_by_conversation_user_tool_and_time,
                conversations_are_listed_with_their_open_questions,
                a_deleted_conversation_leaves_only_its_marks,
                a_long_history_loads_the_same_from_its_checkpoint,
                expiry_spares_what_is_in_use_and_remembers_taint
            );
        }
    };
    ($backend:ty; $($test:ident),*) => {
        $(#[tokio::test]
        async fn $test() {
            super::$test(<$backend as super::Backend>::new()).await;
        })*
    };
}

suite!(sqlite: super::OnDisk);
suite!(postgresql: super::postgres::Database);
suite!(postgresql_pooled: super::postgres::pooled::Pooled);
