//! The Rust fold, held to the recording that `web/test/fold.test.js` holds the JavaScript fold to.

use serde_json::{Value, json};
use sluicegate_protocol::{Event, EventBody};
use sluicegate_ui_events::{Asked, Stories, Story};

fn events() -> Vec<Value> {
    include_str!("../web/test/recorded/events.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn expected() -> Vec<Value> {
    serde_json::from_str(include_str!("../web/test/recorded/stories.json")).unwrap()
}

fn digest(events: &[Value]) -> Vec<Value> {
    let mut stories = Stories::default();
    let mut runs = Vec::new();
    for event in events {
        let event: Event = serde_json::from_value(event.clone()).unwrap();
        if let EventBody::ScriptRun(run) = &event.body
            && stories.get(&run.run_id).is_none()
        {
            runs.push(run.run_id.clone());
        }
        stories.apply(&event);
    }
    runs.iter().map(|run| digest_of(stories.get(run).unwrap())).collect()
}

fn digest_of(story: &Story) -> Value {
    let calls = story
        .calls
        .iter()
        .map(|call| format!("{} {} {}", call.step.unwrap(), call.tool, json!(call.status).as_str().unwrap()));
    let questions = story.questions.iter().map(|Asked { request, resolved, .. }| {
        format!("{} {}", request.tool_name, resolved.as_ref().map_or("open".into(), |it| it.decision.to_string()))
    });
    json!({
        "runId": story.run.run_id,
        "headline": story.headline(),
        "facts": story.facts(),
        "script": story.run.script,
        "repair": story.run.repair,
        "calls": Value::from_iter(calls),
        "questions": Value::from_iter(questions),
        "sources": Value::from_iter(story.sources.iter().map(|source| source.label.as_str())),
        "changes": story.changes(),
        "undone": story.undone(),
    })
}

#[test]
fn the_recorded_events_fold_into_the_recorded_stories() {
    assert_eq!(digest(&events()), expected());
}

#[test]
fn repeats_and_unknown_types_change_nothing() {
    let events = events();
    let mut unknown = events[0].clone();
    unknown["type"] = json!("script.paused");
    unknown["seq"] = json!(events.len() + 1);
    assert_eq!(digest(&[&events, &events[..events.len() - 3], &[unknown]].concat()), expected());
}
