//! The run that makes another's deferred rows. The host writes its script, and it is then a run like any other.

use std::fmt::Write as _;

use serde_json::Value;
use sluicegate_gate::DeferredCall;
use sluicegate_gate::plan::stand_in;
use sluicegate_journal::replay::{Header, Request};
use sluicegate_journal::{JobId, Record, Wait, Write, now};
use sluicegate_protocol::{Language, RunId, RunScript, Waiting};

use super::{Run, Story};
use crate::error::Result;
use crate::ids::new_id;

/// A row that is left out costs only those that use its answer, since the others of its group are ticked.
const PRELUDE: &str = "const answers = {}, failures = {}, stopped = new Set();
async function row(number, group, uses, call) {
  if (stopped.has(group) || uses.some((used) => !(used in answers))) return;
  try {
    answers[number] = await call();
  } catch (error) {
    failures[number] = String(error);
    if (error.name !== 'Declined') stopped.add(group);
  }
}
";
pub const RESULT_KEYS: [&str; 2] = ["failures", "answers"];
/// A script has a larger whole number only as a `BigInt`.
const LARGEST_EXACT: u64 = (1 << 53) - 1;

impl Run {
    /// Notes in `story` what the run has put off, and gives the writes that begin the run which makes it.
    pub(super) async fn defer(&self, story: &mut Story) -> Result<Vec<Write>> {
        let (context, from) = (&self.scope.context, story.run.run_id.clone());
        if !context.gate.read(|history| history.has_deferred(&from)) {
            return Ok(Vec::new());
        }
        context.log.flush().await?;
        let inputs = context.store.row_inputs(&self.scope.job).await?;
        story.deferred = context.gate.read(|history| history.deferred(&from, inputs));
        let calls = &story.deferred.calls;
        if calls.is_empty() {
            return Ok(Vec::new());
        }
        let mut request = RunScript::new(&story.run.title, script(calls));
        request.language = Some(Language::Js);
        request.calls = Some((calls.len() as u32).min(self.limits.most_calls()));
        request.seconds = self.request.seconds;
        (request.capabilities, request.withheld) = (self.request.capabilities.clone(), self.request.withheld.clone());
        request.traceparent = self.request.traceparent.clone();

        let id: RunId = new_id("run");
        let (job, settings) = (JobId::Run(id.clone()), story.run.settings.clone());
        let mut run = Story::new(id.clone(), &request, settings, now(), &context.redactor, &context.limits).whole();
        run.quarantined = story.run.quarantined;
        (run.deferred_from, story.run.deferred_to) = (Some(from), Some(id));
        let groups = calls.iter().map(|call| call.group).collect();
        let header = Header { groups, ..*self.scope.header(Request::Run(request), None) };
        Ok(vec![
            Write::JobBegan { job: job.clone(), tool_use_id: None, fingerprint: None, durable: true },
            Write::JobDetached(job.clone()),
            Write::Record(Some(job.clone()), Record::RunUpdated(Box::new(run))),
            Write::ReplayBegan(job.clone(), Box::new(header)),
            Write::JobWaits(job, Some(Wait { reason: Waiting::Host, until: Some(now()) })),
        ])
    }
}

/// Its rows are numbered from 1, as they will be in its plan.
fn script(calls: &[DeferredCall]) -> String {
    let number = |row: u32| calls.partition_point(|call| call.row < row) + 1;
    let mut script = PRELUDE.to_owned();
    for DeferredCall { row, group, tool, input } in calls {
        let uses: Vec<_> = stand_in::places(input).into_iter().map(|(used, _)| number(used)).collect();
        let (tool, input) = (Value::from(tool.as_str()), expression(input, &number));
        writeln!(script, "await row({}, {group}, {uses:?}, () => tools[{tool}]({input}));", number(*row)).ok();
    }
    script + "return { failures, answers };"
}

/// JavaScript for a value, with an earlier answer in the place of each stand-in.
fn expression(value: &Value, number: &impl Fn(u32) -> usize) -> String {
    let part_of_answer = |(row, pointer): (u32, &str)| {
        let key = |segment: &str| format!("[{}]", Value::from(segment.replace("~1", "/").replace("~0", "~")));
        format!("answers[{}]{}", number(row), pointer.split('/').skip(1).map(key).collect::<String>())
    };
    let text = |text: &str| {
        let piece = |(text, place): (&str, Option<_>)| match place {
            Some(place) => format!("String({})", part_of_answer(place)),
            None => Value::from(text).to_string(),
        };
        stand_in::pieces(text).map(piece).reduce(|all, next| format!("{all} + {next}")).unwrap_or_else(|| "\"\"".into())
    };
    let list = |items: Vec<String>| items.join(", ");
    match value {
        Value::String(whole) => stand_in::whole(whole).map_or_else(|| text(whole), part_of_answer),
        Value::Array(items) => format!("[{}]", list(items.iter().map(|item| expression(item, number)).collect())),
        // A name in brackets is never taken for the prototype.
        Value::Object(fields) => {
            let field = |(name, item): (&String, _)| format!("[{}]: {}", text(name), expression(item, number));
            format!("{{ {} }}", list(fields.iter().map(field).collect()))
        }
        Value::Number(whole) if whole.as_i128().is_some_and(|it| it.unsigned_abs() > LARGEST_EXACT.into()) => {
            format!("{whole}n")
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}
