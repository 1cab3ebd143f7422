//! The Rust library, as a backend embeds it.

use std::time::Duration;

use serde_json::json;
use sluicegate::{
    CallTool, Decision, Effect, EventBody, Host, Inspection, Mode, Open, Respond, RunScript, Tool, ToolSpec, Undo,
};

use crate::scratch::{assert_says, binary};

fn host() -> Host {
    Host::builder().worker_program(binary()).start().unwrap()
}

#[tokio::test]
async fn a_closure_runs_only_after_its_question_is_answered() {
    let save = Tool::new(ToolSpec::new("save", Effect::Write), |call| async move { Ok(call.input["n"].clone()) });
    let host = host();
    let conversation = host.open("c", Open::default(), [save]).await.unwrap();
    let mut events = conversation.subscribe(0);
    let person = async {
        let mut answers = [Decision::Allow, Decision::Deny].into_iter();
        while answers.len() > 0 {
            if let EventBody::PermissionRequested(question) = events.next().await.unwrap().body {
                conversation.respond(Respond::new(question.permission_id, answers.next().unwrap())).await.unwrap();
            }
        }
    };
    let script = "return [await tools.save({ n: 1 }), await tools.save({ n: 2 }).catch((error) => error.name)]";
    let (result, ()) = tokio::join!(conversation.run_script(RunScript::new("Save", script)), person);
    assert_eq!(result.unwrap().value, Some(json!([1, "Declined"])));

    host.shutdown(Duration::ZERO).await;
    while events.next().await.is_some() {}
}

#[tokio::test]
async fn a_tool_that_panics_fails_its_call_and_nothing_else() {
    let tool = Tool::new(ToolSpec::new("save", Effect::Write), |call| async move {
        assert!(call.input["safe"] == true, "this panic is part of the test");
        Ok(json!("saved"))
    });
    let conversation = host().open("c", Open::default(), [tool]).await.unwrap();
    conversation.update(Open::default().mode(Mode::Auto)).await.unwrap();
    let save = |safe| conversation.call_tool(CallTool::new("save", json!({ "safe": safe })));
    assert_says(save(false).await.unwrap().error.unwrap().message, "panicked");
    assert_eq!(save(true).await.unwrap().value, Some(json!("saved")));
}

#[tokio::test]
async fn a_subscriber_never_steps_over_an_event_that_it_cannot_read() {
    let data = tempfile::tempdir().unwrap();
    let host = Host::builder().worker_program(binary()).data_dir(data.path()).start().unwrap();
    let conversation = host.open("c", Open::default(), []).await.unwrap();
    conversation.run_script(RunScript::new("One", "return 1")).await.unwrap();
    let db = rusqlite::Connection::open(data.path().join("journal.sqlite")).unwrap();
    assert_eq!(db.execute("UPDATE events SET body = '{' WHERE seq = 1", []).unwrap(), 1);

    let mut events = conversation.subscribe(0);
    assert!(events.next().await.is_none());
    assert!(events.next().await.is_none());
    assert_eq!(conversation.subscribe(1).next().await.unwrap().seq, 2);
}

#[tokio::test]
async fn a_program_that_provides_no_workers_is_told_how_to() {
    assert_says(Host::builder().start().unwrap_err(), "worker_entry()");
}

#[tokio::test]
async fn a_tool_inspects_asks_and_undoes() {
    let (undone, mut heard) = tokio::sync::mpsc::unbounded_channel();
    let merge =
        Tool::new(ToolSpec::new("merge", Effect::Write), |call| async move { Ok(call.ask("Sure?").await.into()) })
            .inspect(|call| async move { Ok(Inspection::default().summary(format!("Merge {}", call.input["id"]))) })
            .undo(move |call| {
                std::future::ready(undone.send(call.output).map(|()| Default::default()).map_err(Into::into))
            });
    let save = Tool::new(ToolSpec::new("save", Effect::Write), |_| async { Ok(json!("saved")) });
    let conversation = host().open("c", Open::default().profile("standard"), [merge, save]).await.unwrap();
    conversation.inspect_changes(|_| async { Ok(Inspection::default().refuse("Not today.")) }).await.unwrap();
    assert_says(
        conversation.call_tool(CallTool::new("save", json!({}))).await.unwrap().error.unwrap().message,
        "Not today.",
    );

    let mut events = conversation.subscribe(0);
    let person = async {
        loop {
            if let EventBody::PermissionRequested(question) = events.next().await.unwrap().body {
                assert_eq!((&*question.summary, &*question.reasons[0].text), ("Merge 7", "Sure?"));
                let answer = Respond::new(question.permission_id, Decision::Allow);
                return assert!(conversation.respond(answer).await.unwrap().applied);
            }
        }
    };
    let (result, ()) =
        tokio::join!(conversation.run_script(RunScript::new("Merge", "await tools.merge({ id: 7 })")), person);
    let undo = conversation.undo(Undo::run(result.unwrap().run.run_id)).await.unwrap();
    assert_eq!((&*undo.calls[0].summary, heard.try_recv()), ("Merge 7", Ok(json!(true))));
}

#[tokio::test]
async fn a_tools_declarations_make_its_plan_true() {
    let (quoted, mut quotes) = tokio::sync::mpsc::unbounded_channel();
    let quote = Tool::new(ToolSpec::new("quote", Effect::Read).trusted().pure(), move |call| {
        std::future::ready(quoted.send(call.input).map(|()| json!(79_900)).map_err(Into::into))
    });
    let spec = ToolSpec::new("refund", Effect::Pay).trusted().amount("/cents").currency("USD").minor_units();
    let refund = Tool::new(spec, |_| async { Ok(json!({"fee": 150})) })
        .inspect(|_| async { Ok(Inspection::default().answer(json!({"fee": 150}))) });
    let conversation = host().open("c", Open::default(), [quote, refund]).await.unwrap();
    let script = "const { fee } = await tools.refund({ cents: 100 });
        await tools.refund({ cents: await tools.quote({}) - fee })";

    let mut events = conversation.subscribe(0);
    let person = async {
        loop {
            if let EventBody::PermissionRequested(question) = events.next().await.unwrap().body {
                conversation.respond(Respond::new(question.permission_id, Decision::AllowPlan)).await.unwrap();
                return question.plan.unwrap().totals.remove(0);
            }
        }
    };
    let (result, total) = tokio::join!(conversation.run_script(RunScript::new("Refund", script)), person);
    assert!(result.unwrap().ok);
    assert_eq!((total.amount, total.currency.as_deref()), (Some(798.5), Some("USD")));
    assert!(quotes.try_recv().is_ok() && quotes.try_recv().is_err());
}

#[tokio::test]
async fn a_plan_holds_the_models_drafts_and_not_a_call_that_only_reads() {
    let spec = ToolSpec::new("note", Effect::Write).trusted().label("Saved a note", "Saved {n} notes");
    let note = Tool::new(spec.label_do("Save {n} notes"), |call| async move { Ok(call.input["text"].clone()) })
        .inspect(|call| async move {
            Ok(if call.input["text"].is_null() { Inspection::default().only_reads() } else { Inspection::default() })
        });
    let conversation = host().open("c", Open::default(), [note]).await.unwrap();
    conversation.use_model(|asked| async move { Ok(asked.prompt.to_uppercase().into()) }).await.unwrap();
    let script = "const saved = [await tools.note({})];
        for (const name of ['ana', 'bo']) saved.push(await tools.note({ text: await infer(name) }));
        return saved";

    let mut events = conversation.subscribe(0);
    let person = async {
        loop {
            if let EventBody::PermissionRequested(question) = events.next().await.unwrap().body {
                conversation.respond(Respond::new(question.permission_id, Decision::AllowPlan)).await.unwrap();
                return question.plan.unwrap().summary;
            }
        }
    };
    let (result, summary) = tokio::join!(conversation.run_script(RunScript::new("Note", script)), person);
    assert_eq!((&*summary, result.unwrap().value), ("Save 2 notes", Some(json!([null, "ANA", "BO"]))));
}

#[tokio::test]
async fn an_approver_finds_a_detached_call_in_the_inbox_and_corrects_it() {
    let rule = "[[gate.rules]]\nwhen = 'input.n > 1'\nask = 'Look.'\nrole = 'manager'";
    let host = Host::builder().config(rule.parse().unwrap()).worker_program(binary()).start().unwrap();
    let save = Tool::new(ToolSpec::new("save", Effect::Write), |call| async move { Ok(call.input["n"].clone()) });
    let conversation = host.open("c", Open::default().profile("background"), [save]).await.unwrap();
    let mut events = conversation.subscribe(0);
    assert!(conversation.call_tool(CallTool::new("save", json!({"n": 2}))).await.unwrap().detached);

    let listed = host.questions(Default::default()).await.unwrap().questions.remove(0);
    let inbox = host.conversation(listed.conversation_id).await.unwrap();
    let mut answer = Respond::new(listed.question.permission_id, Decision::Allow);
    answer.input = Some(json!({"n": 3}));
    assert_eq!(inbox.respond(answer.clone()).await.unwrap_err().kind(), sluicegate::ErrorKind::Forbidden);
    answer.roles = vec!["manager".into()];
    assert!(inbox.respond(answer).await.unwrap().applied);
    while !matches!(events.next().await.unwrap().body, EventBody::ToolCall(call) if call.output.is_some()) {}
    assert_says(conversation.start_turn("Well?").await.unwrap().updates.unwrap(), "It answered: 3");
    host.shutdown(Duration::ZERO).await;
}
