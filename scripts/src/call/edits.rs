//! Checks a person's edits before their answer is taken. An edited call is judged again when its turn comes.

use std::sync::Arc;

use serde_json::Value;
use sluicegate_gate::plan::{edit, stand_in};
use sluicegate_gate::{Answer, Origin};
use sluicegate_journal::{Page, Record};
use sluicegate_protocol::{Edit, PlanRow, ReasonKind, Respond, json, redact};

use super::check::Valid;
use super::inspect::{inspect, inspector_is_away};
use super::{CallScope, prepare};
use crate::BoxFuture;
use crate::error::{Error, Result};
use crate::questions::{Asked, accept, lacks_role};
use crate::tool::{self, Declared, Invocation, Tool, ToolFailure};

/// Stands for a tool whose backend isn't connected.
struct Away;

/// The answer in a request that has edits. One that changes nothing is dropped.
pub async fn checked_answer(scope: &CallScope, asked: &Asked, mut respond: Respond) -> Result<Answer> {
    let (context, question) = (&scope.context, &asked.request);
    let all = Page { count: usize::MAX >> 1, bytes: usize::MAX >> 1 };
    let rows = context.store.plan_rows(context.conversation(), &question.permission_id, 0, all).await?.rows;
    let row = |number: u32| rows.iter().find(|row| row.row == number);
    respond.input.take_if(|input| *input == question.input);
    respond.edits.retain(|edit| row(edit.row).is_none_or(|row| row.input != edit.input));
    let mut answer = accept(asked, &respond, &rows)?;

    let given = context.store.row_inputs(&scope.job).await?;
    let mut roles = Vec::new();
    if let Some(input) = &mut answer.input {
        let mut own = PlanRow { tool: question.tool_name.clone(), input: question.input.clone(), ..Default::default() };
        own.reasons = question.reasons.clone();
        roles.extend(check(scope, asked, "input", &own, None, input).await?);
    }
    for Edit { row: number, input } in &mut answer.edits {
        let shown = row(*number).ok_or_else(|| Error::invalid(format!("edits: this plan has no row {number}.")))?;
        let needed = check(scope, asked, &format!("edits, row {number}"), shown, given.get(number), input).await?;
        roles.extend(needed.into_iter().filter(|_| !answer.defer.contains(number)));
    }
    match answer.lacks(&roles) {
        Some(role) => Err(lacks_role(role)),
        None => Ok(answer),
    }
}

/// Gives the roles that a yes to the edited call needs. `field` is where the request has it, and `given`
/// is its row's input as the look-ahead had it.
async fn check(
    scope: &CallScope,
    asked: &Asked,
    field: &str,
    shown: &PlanRow,
    given: Option<&Value>,
    input: &mut Value,
) -> Result<Vec<String>> {
    let (context, limits) = (&scope.context, &scope.context.limits);
    let wrong = |why: &str| Error::invalid(format!("{field}: {}.", context.redactor.text(why.trim_end_matches('.'))));
    let text = input.to_string();
    if text.len() > limits.input_bytes {
        return Err(wrong(&json::too_large(text.len(), limits.input_bytes)));
    }
    json::parse::<Value>(&text, limits.input_depth).map_err(|why| wrong(&why.to_string()))?;
    if text.contains(redact::WITHHELD) || text.contains(redact::MARK) || context.redactor.finds_in(input) {
        return Err(wrong("it holds a secret, or the mark that stands for one, so it can't be corrected here"));
    }
    edit::check_unknown_parts(&shown.input, input).map_err(wrong)?;
    let tool = declared(scope, asked, &shown.tool).await?.ok_or_else(|| wrong("its tool is no longer offered"))?;
    tool.mend(input, limits.input_depth);
    let given = given.unwrap_or(&shown.input);
    let input = &edit::merged(&shown.input, input, given);
    let is_known = !stand_in::is_in(input);
    // An unknown part can't be expected to fit.
    if is_known || tool.check(given).is_ok() {
        tool.check(input).map_err(|why| wrong(&why))?;
    }
    let inspected = match is_known && !inspector_is_away(scope, &tool) {
        true => inspect(scope, asked.step(), &tool, input).await,
        false => None,
    };
    let valid = Valid { tool, input: input.clone(), inspected, correction: None };
    let call = prepare(scope, asked.step(), &valid).await.expect("nothing cancels this scope");
    let mut roles = context.gate.needed_roles(scope.kept(), &call).map_err(|refusal| wrong(&refusal.text))?;
    // A host that was started without the rule can't tell whether the edit still meets it.
    let policy = context.gate.policy(scope.kept());
    let ruled = shown.reasons.iter().filter(|reason| reason.kind == ReasonKind::Rule).flat_map(|reason| &reason.role);
    roles.extend(ruled.filter(|role| !policy.rules.has_role(role)).cloned());
    Ok(roles)
}

async fn declared(scope: &CallScope, asked: &Asked, name: &str) -> Result<Option<Arc<Declared>>> {
    scope.context.tools.catalogue().prepare(name).await;
    if let Some(tool) = scope.toolbox()?.get(name) {
        return Ok(Some(tool.clone()));
    }
    let Some(Record::QuestionAsked { tools, .. }) = scope.context.store.question(&asked.request.permission_id).await?
    else {
        return Ok(None);
    };
    let spec = tools.into_iter().find(|spec| spec.name == name);
    spec.map(|spec| Declared::new(spec, Origin::Backend, Arc::new(Away))).transpose()
}

impl Tool for Away {
    fn call<'a>(&'a self, _: Invocation<'a>) -> BoxFuture<'a, Result<tool::Answer, ToolFailure>> {
        Box::pin(async { Err(ToolFailure::Unsent(crate::for_model::BACKEND_GONE.into())) })
    }

    fn is_gone(&self) -> bool {
        true
    }
}
