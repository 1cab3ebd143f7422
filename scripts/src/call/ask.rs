//! Puts the gate's question to the person.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use crate::clock::millis;
use futures_util::StreamExt;
use serde_json::Value;
use serde_json::value::RawValue;
use sluicegate_gate::plan::{Draft, reasons};
use sluicegate_gate::{Call, LeftOutRows, Origin, Question};
use sluicegate_journal::{Page, Record, Write, now};
use sluicegate_protocol::{Difference, ErrorCode, PermissionId, PermissionRequested, json};
use tokio::sync::oneshot;

use super::check::Valid;
use super::inspect::{Uninspected, inspect_all, is_inspected};
use super::judge::Open;
use super::queue::Event;
use super::{CallEvent, CallScope, Checked, Request, Settled, judge};
use crate::for_model;
use crate::ids::new_id;
use crate::questions::{Asked, Reply};
use crate::tasks::{Done, Task, task};

const MOST_DIFFERENCES: usize = 20;
const LARGEST_SHOWN_SCHEMA: usize = 16 << 10;

pub async fn ask(
    scope: Arc<CallScope>,
    request: Request,
    checked: Arc<Checked>,
    upcoming: Vec<(u32, Arc<RawValue>)>,
    draft: Option<Draft>,
) -> Done<CallEvent> {
    let (context, step) = (&scope.context, request.step);
    if let Some(planning) = scope.planning() {
        planning.note_look_ahead();
    }
    let defers = context.gate.policy(scope.kept()).defers && !scope.is_deferred_run();
    if let Some((draft, run)) = draft.as_ref().zip(scope.run.as_ref()).filter(|_| defers) {
        context.gate.record(draft.defer_what_asks(new_id("ask"), &run.id), row_inputs(&scope, draft));
        return judge::judge(scope.clone(), request, checked).await;
    }
    let mut question = loop {
        match (judge::rule(&scope, &request, &checked, draft.as_ref().and_then(Draft::why_ask)).await, &scope.run) {
            (Ok(done), _) => return done,
            (Err(Open::Question(question)), _) => break question,
            // No look-ahead could tell whether the script would go on from an error, so it is given none.
            (Err(Open::LookAhead), Some(run)) => context.gate.settle_left_out(&run.id, LeftOutRows::PassOver),
            (Err(Open::LookAhead), None) => unreachable!("only a run looks ahead"),
        }
    };
    let (id, mut writes) = (new_id::<PermissionId>("ask"), Vec::new());
    let draft = draft.filter(|draft| draft.starts_with(question.call()));
    match &draft {
        Some(draft) => question.add_plan(id.clone(), draft, &context.redactor),
        None => {
            for call in coming(&scope, &checked, upcoming).await {
                question.add_upcoming(&call, &context.redactor);
            }
        }
    }
    let patience = context.limits.question_time(scope.durable);
    let mut shown = shown(&scope, &id, &question, &checked, step);
    shown.expires_at = Some(now() + millis(patience));
    let mut tools = BTreeSet::from([checked.call.tool.clone()]);
    writes.extend(draft.iter().flat_map(|draft| row_inputs(&scope, draft)));
    if let Some(Draft { plan, differs_from, .. }) = draft {
        tools.extend(plan.totals.iter().map(|total| total.tool.clone()));
        shown.role = shown.role.or_else(|| plan.rows.iter().find_map(|row| row.role.clone()));
        if let Some(earlier) = differs_from {
            shown.differs = difference(&scope, &earlier, plan.rows[0].row, &shown.input).await;
        }
        shown.plan = Some(plan.overview());
        shown.plan.iter_mut().for_each(|overview| overview.reasons = reasons::of(&plan.rows));
        writes.push(Write::PlanRows(id.clone(), plan.rows));
    }

    let declared: Vec<_> = tools.iter().filter_map(|name| scope.toolbox().ok()?.get(name).cloned()).collect();
    let schemas =
        declared.iter().filter_map(|tool| Some((tool.spec().name.clone(), tool.spec().input_schema.clone()?)));
    shown.input_schemas = schemas.filter(|(_, schema)| json::text(schema).len() <= LARGEST_SHOWN_SCHEMA).collect();
    let terms = question.terms().clone();
    let declaration = question.call().tool.declaration.to_string();
    let call = Some(Box::new(checked.call.clone()));
    let asked = Asked { job: scope.job.clone(), request: Box::new(shown), terms, declaration, call: call.clone() };
    let terms = Some(Box::new((asked.terms.clone(), asked.declaration.clone())));
    let tools =
        declared.iter().filter(|tool| tool.origin() == Origin::Backend).map(|tool| tool.spec().clone()).collect();
    writes.push(scope.write(Record::QuestionAsked { request: asked.request.clone(), terms, call, tools }));
    let (committed, replied) = context.questions.ask(asked, writes, &scope.observer);
    if let Err(error) = committed.await {
        context.questions.forget(&id);
        let message = for_model::unrecorded(&checked.call.tool, &error);
        let settled =
            Settled::failed(checked.call.clone(), &request.past, &context.redactor, ErrorCode::Failed, &message);
        return Done(Event::Settled { step, settled: Box::new(settled) }, None);
    }
    Done(Event::Asked { step, question: id, patience }, Some(answer(replied)))
}

fn row_inputs(scope: &CallScope, draft: &Draft) -> Vec<Write> {
    draft.inputs.iter().map(|(row, input)| Write::RowInput(scope.job.clone(), *row, input.clone())).collect()
}

/// The queued calls of the same tool. One whose inspection isn't back in time shows only what its input says.
async fn coming(scope: &Arc<CallScope>, checked: &Checked, queued: Vec<(u32, Arc<RawValue>)>) -> Vec<Call> {
    let (Ok(Valid { tool, .. }), limits) = (&checked.valid, &scope.context.limits) else { return Vec::new() };
    let (mut calls, mut uninspected) = (Vec::new(), Vec::new());
    for (step, input) in queued {
        let Ok(mut input) = json::parse(input.get(), limits.input_depth) else { continue };
        tool.mend(&mut input, limits.input_depth);
        let is_wanted = is_inspected(scope, tool) && tool.check(&input).is_ok();
        uninspected.push(is_wanted.then(|| Uninspected { step, tool: tool.clone(), input: input.clone() }));
        calls.push(Call::new(tool.profile().clone(), input, 0));
    }
    let inspected: Vec<_> =
        inspect_all(scope, uninspected, Duration::from_secs(limits.inspect_seconds)).collect().await;
    calls.iter_mut().zip(inspected).for_each(|(call, inspected)| call.inspected = inspected);
    calls
}

fn answer(replied: oneshot::Receiver<Box<Reply>>) -> Task<CallEvent> {
    task(async move {
        match replied.await {
            Ok(reply) => Event::Answered(reply),
            // It is forgotten only when its job has left.
            Err(_) => std::future::pending().await,
        }
    })
}

fn shown(
    scope: &CallScope,
    id: &PermissionId,
    question: &Question,
    checked: &Checked,
    step: u32,
) -> PermissionRequested {
    let (redactor, call) = (&scope.context.redactor, question.call());
    let mut shown = PermissionRequested {
        permission_id: id.clone(),
        call_id: checked.call.id.clone(),
        tool_name: checked.call.tool.clone(),
        input: redactor.json(call.input.clone()),
        summary: call.summary(redactor),
        reasons: question.reasons().to_vec(),
        choices: question.choices(),
        ..Default::default()
    };
    (shown.destinations, shown.upcoming) = (call.destination_texts(redactor), question.upcoming());
    shown.script = scope.script_step(step);
    shown.role = question.reasons().iter().find_map(|reason| reason.role.clone());
    shown
}

/// How an input differs from this row of an earlier question's plan.
async fn difference(scope: &CallScope, earlier: &PermissionId, row: u32, input: &Value) -> Option<Difference> {
    let context = &scope.context;
    let rows = context.store.plan_rows(context.conversation(), earlier, row - 1, Page { count: 1, bytes: 0 }).await;
    let planned = rows.ok()?.rows.pop()?.input;
    let mut fields = Vec::new();
    differences(&planned, input, String::new(), &mut fields);
    Some(Difference { row, planned, fields })
}

fn differences(planned: &Value, now: &Value, pointer: String, found: &mut Vec<String>) {
    match (planned, now) {
        _ if planned == now || found.len() == MOST_DIFFERENCES => {}
        (Value::Object(one), Value::Object(other)) => {
            for name in one.keys().chain(other.keys().filter(|name| !one.contains_key(*name))) {
                let pointer = format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"));
                differences(&planned[name], &now[name], pointer, found);
            }
        }
        _ => found.push(pointer),
    }
}
