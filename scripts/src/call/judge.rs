//! Takes a call through the gate, asks the person if the gate says so, and records the call as started.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use sluicegate_gate::{Answer, Call, Permit, Question, Resolution, RunScope, Verdict, authorize_tool, resolve};
use sluicegate_protocol::{
    Decision, Effect, ErrorCode, EventBody, PermissionId, PermissionRequested, PermissionResolved, Respond, ScriptStep,
    build, json, text,
};
use tokio::sync::oneshot;

use super::Lane;
use super::record::{CallRecord, Fault};
use crate::error::{Error, Result};
use crate::journal::{Commit, Record, now};
use crate::live::{Live, State, new_id};
use crate::tool::{BoxFuture, Declared};
use crate::{for_model, workspace};

/// An open question.
pub struct Waiting {
    choices: Vec<Decision>,
    answer: oneshot::Sender<Answer>,
}

/// A permit whose start is on its way to the journal, with the write to wait for if the call changes anything.
type Admitted = (Permit, Option<BoxFuture<'static, Result<()>>>);

pub async fn admit(
    live: &Live,
    lane: &Lane,
    tool: &Declared,
    input: Value,
    record: &mut CallRecord<'_>,
) -> Result<Permit, Fault> {
    let mut call = prepare(live, lane, tool, input, record.shown.step);
    let mut caught_up = false;
    let (permit, on_disk) = loop {
        if lane.cancel.is_cancelled() {
            return Err(Fault::new(ErrorCode::Failed, for_model::cancelled(&call.tool.name)));
        }
        match authorize(live, call, record)? {
            Ok(admitted) => break admitted,
            Err(question) if caught_up => break ask(live, lane, *question, record).await?,
            Err(question) => {
                // Judged afresh after this: an answer that came in meanwhile may have added a reason.
                call = question.call().clone();
                lane.catch_up().await;
                caught_up = true;
            }
        }
    };
    if let Some(on_disk) = on_disk {
        on_disk
            .await
            .map_err(|error| Fault::new(ErrorCode::Failed, for_model::unrecorded(&tool.spec().name, &error)))?;
    }
    record.start();
    Ok(permit)
}

/// Gives the person's answer to the call that waits for it. A repeated answer changes nothing.
pub async fn respond(live: &Live, respond: Respond) -> Result<()> {
    let Respond { permission_id: id, decision, limit, any_destination, .. } = respond;
    let choices = live.state.lock().questions.get(&id).map(|waiting| waiting.choices.clone());
    match choices {
        None if live.services.journal.was_asked(&live.feed.id, &id)? => return Ok(()),
        None => return Err(Error::not_found("question", id)),
        Some(choices) if !choices.contains(&decision) => {
            let choices = text::list(choices.iter().map(Decision::to_string), 9);
            return Err(Error::invalid(format!(
                "decision: this question can't be answered with {decision}. Its choices are {choices}."
            )));
        }
        Some(_) if limit == Some(0) => {
            return Err(Error::invalid("limit: it counts this call too, so it is at least 1."));
        }
        Some(_) if any_destination && decision != Decision::AllowRun => {
            return Err(Error::invalid("anyDestination: only allow-run can have it."));
        }
        Some(_) => close(live, &id, Answer { decision, limit, any_destination, at: now() }),
    }
    live.commit(Vec::new(), Commit::HAPPENED).await
}

fn prepare(live: &Live, lane: &Lane, tool: &Declared, input: Value, step: Option<u32>) -> Call {
    let setup = live.setup();
    let (base, home) = (setup.policy.workspace.as_deref(), setup.policy.home.as_deref());
    let mut footprint =
        setup.workspace.as_ref().map(|workspace| tool.tool().footprint(&input, workspace)).unwrap_or_default();
    let mut places: Vec<_> =
        tool.profile().paths(&input).iter().flat_map(|path| workspace::resolve(path, base, home)).collect();
    places.append(&mut footprint.places);
    let run = lane.run.as_ref().zip(step).map(|(run, step)| RunScope {
        id: run.id.clone(),
        step,
        capabilities: run.capabilities.clone(),
    });
    Call { tool: Arc::clone(tool.profile()), input, places, irreversible: footprint.irreversible, run, at: now() }
}

/// The verdict and its count are one step under the lock, so no other call of the conversation falls between.
fn authorize(live: &Live, call: Call, record: &CallRecord) -> Result<Result<Admitted, Box<Question>>, Fault> {
    let mut state = live.state.lock();
    match authorize_tool(&state.setup.policy, &state.history, call) {
        Verdict::Allow(permit) => Ok(Ok(begin(live, &mut state, permit, record))),
        Verdict::Ask(question) => Ok(Err(Box::new(question))),
        Verdict::Decline(question, why) => Err(Fault::declined(for_model::unasked(&question, &why), kinds(&question))),
        Verdict::Refuse(refusal) => Err(Fault::new(ErrorCode::Refused, refusal.text)),
    }
}

fn begin(live: &Live, state: &mut State, permit: Permit, record: &CallRecord) -> Admitted {
    let mut records = state.learn(permit.facts().iter().cloned());
    records.extend((!record.started).then(|| record.event()));
    if permit.call().tool.effect == Effect::Read {
        live.append(records);
        return (permit, None);
    }
    (permit, Some(Box::pin(live.commit(records, Commit::INTENDED_DURABLY))))
}

async fn ask(live: &Live, lane: &Lane, mut question: Question, record: &CallRecord<'_>) -> Result<Admitted, Fault> {
    let tool = question.call().tool.name.clone();
    for queued in lane.queue.lock().iter().filter(|queued| queued.tool == tool) {
        if let Some(input) =
            queued.input.as_ref().ok().and_then(|input| json::parse(input.get(), live.services.limits.input_depth).ok())
        {
            question.add_upcoming(&input);
        }
    }
    let id = PermissionId::from(new_id("ask"));
    let (answer, mut answered) = oneshot::channel();
    live.state.lock().questions.insert(id.clone(), Waiting { choices: question.choices(), answer });
    live.services.stats.lock().questions += 1;

    lane.clock.lock().pause();
    let shown = live.commit(vec![requested(live, lane, &id, &question, record)], Commit::INTENDED).await;
    let patience = Duration::from_secs(live.services.limits.question_seconds);
    let answer = match shown {
        Ok(()) => lane.cancel.run_until_cancelled(tokio::time::timeout(patience, &mut answered)).await,
        Err(_) => None,
    };
    lane.clock.lock().start();
    if let Err(error) = shown {
        live.state.lock().questions.remove(&id);
        return Err(Fault::new(ErrorCode::Failed, for_model::unrecorded(&tool, &error)));
    }
    let (stopped, kinds) = (lane.cancel.is_cancelled(), kinds(&question));
    let no = |decision| Answer { decision, limit: None, any_destination: false, at: now() };
    let answer = answer.and_then(|answer| answer.ok()?.ok()).unwrap_or_else(|| {
        close(live, &id, no(if stopped { Decision::Deny } else { Decision::Expired }));
        // The person's answer may have come first after all.
        answered.try_recv().unwrap_or(no(Decision::Deny))
    });
    if stopped {
        return Err(Fault::declined(for_model::cancelled(&tool), kinds));
    }

    let declined = for_model::declined(&question, answer.decision);
    let mut state = live.state.lock();
    match resolve(&state.setup.policy, &state.history, question, answer) {
        Resolution::Allow(permit) => Ok(begin(live, &mut state, permit, record)),
        Resolution::Refuse(refusal) => Err(Fault::new(ErrorCode::Refused, refusal.text)),
        Resolution::Deny(facts) => {
            live.append(state.learn(facts));
            Err(Fault::declined(declined, kinds))
        }
    }
}

/// Ends a question. Whoever is first to do so decides.
fn close(live: &Live, id: &PermissionId, answer: Answer) {
    let mut state = live.state.lock();
    if let Some(waiting) = state.questions.remove(id) {
        let resolved = build!(PermissionResolved { permission_id: id.clone(), decision: answer.decision });
        live.append(vec![EventBody::PermissionResolved(resolved).into()]);
        waiting.answer.send(answer).ok();
    }
}

fn requested(live: &Live, lane: &Lane, id: &PermissionId, question: &Question, record: &CallRecord) -> Record {
    let redactor = &live.services.redactor;
    let script = lane.run.as_ref().zip(record.shown.step);
    let mut requested = build!(PermissionRequested {
        permission_id: id.clone(),
        call_id: record.shown.call_id.clone(),
        tool_name: record.shown.tool.clone(),
        input: redactor.json(question.call().input.clone()),
        summary: redactor.clip(&question.summary(), 300),
        destinations: question.destinations(),
        upcoming: question.upcoming(),
        reasons: question.reasons().to_vec(),
        choices: question.choices(),
        script: script.map(|(run, step)| build!(ScriptStep { run_id: run.id.clone(), step, title: run.title.clone() })),
    });
    let reasons = requested.reasons.iter_mut().map(|reason| &mut reason.text);
    for text in reasons.chain(&mut requested.destinations).chain(&mut requested.upcoming.destinations) {
        *text = redactor.text(text);
    }
    EventBody::PermissionRequested(requested).into()
}

fn kinds(question: &Question) -> Vec<sluicegate_protocol::ReasonKind> {
    let mut kinds: Vec<_> = question.reasons().iter().map(|reason| reason.kind).collect();
    kinds.dedup();
    kinds
}
