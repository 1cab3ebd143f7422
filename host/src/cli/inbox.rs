//! `sluicegate inbox`: the questions that wait, and answering one.

use std::process::ExitCode;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sluicegate_protocol::{
    Decision, Edit, ListQuestions, ListRows, ListedQuestion, Method, PlanRow, QuestionList, Respond, Responded,
    RowList, text,
};
use url::Url;

use super::output::{self, one_line};
use super::{Shared, variable};
use crate::rpc::{Caller, Request, Served, Service};
use crate::{Error, ErrorKind};

#[derive(clap::Args)]
pub struct Args {
    /// Show this question whole, or answer it
    question: Option<String>,
    /// Go through the server at this URL, with $SLUICEGATE_TOKEN. Without this, the journal is opened directly
    #[arg(long, value_name = "URL")]
    server: Option<Url>,
    /// List only this conversation's questions
    #[arg(long, value_name = "ID", conflicts_with = "question")]
    conversation: Option<String>,
    /// List only this user's
    #[arg(long, value_name = "ID", conflicts_with = "question")]
    user: Option<String>,
    /// List only this tenant's
    #[arg(long, value_name = "ID", conflicts_with = "question")]
    tenant: Option<String>,
    /// List only those that need this role. With an answer: a role that you have; repeatable
    #[arg(long = "role", value_name = "ROLE")]
    roles: Vec<String>,
    /// Print each question, or each row, as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    answer: AnswerArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Answering")]
struct AnswerArgs {
    /// Say yes to its call, or to its whole plan
    #[arg(long, requires = "question", group = "decision")]
    yes: bool,
    /// Say no, and perhaps why
    #[arg(long, requires = "question", group = "decision", value_name = "REASON", num_args = 0..=1, default_missing_value = "")]
    no: Option<String>,
    /// Who answers
    #[arg(long, requires = "decision", value_name = "NAME")]
    by: Option<String>,
    /// Leave these rows out
    #[arg(long, requires = "decision", value_name = "ROWS", value_delimiter = ',')]
    except: Vec<u32>,
    /// Take these unusual rows in
    #[arg(long, requires = "decision", value_name = "ROWS", value_delimiter = ',')]
    include: Vec<u32>,
    /// Put these rows off, to a question of their own
    #[arg(long, requires = "decision", value_name = "ROWS", value_delimiter = ',')]
    defer: Vec<u32>,
    /// Correct the call: its whole input
    #[arg(long, requires = "decision", value_name = "JSON", value_parser = input)]
    input: Option<Value>,
    /// Correct a row: its number, and its whole input; repeatable
    #[arg(long = "edit", requires = "decision", value_name = "ROW=JSON", value_parser = edit)]
    edits: Vec<Edit>,
}

/// What serves the methods.
enum Source {
    Journal(Service),
    Server { url: Url, token: String },
}

pub async fn run(args: Args, shared: &Shared) -> Result<ExitCode, Error> {
    let source = match &args.server {
        Some(url) => {
            let token = variable("SLUICEGATE_TOKEN").map(|token| token.to_string_lossy().trim().to_owned());
            let token =
                token.ok_or_else(|| Error::invalid("--server needs the server's token in SLUICEGATE_TOKEN."))?;
            Source::Server { url: url.clone(), token }
        }
        None => {
            let engine = shared.brief_engine()?;
            // The job goes on where its tools and its rules are.
            engine.leave_jobs_waiting();
            Source::Journal(Service { engine, max_message_bytes: 0, network: None })
        }
    };
    let outcome = match &args.question {
        Some(id) => one(&source, id, &args).await,
        None => list(&source, &args).await,
    };
    if let Source::Journal(service) = source {
        service.engine.shutdown(Duration::from_secs(1)).await;
    }
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn list(source: &Source, args: &Args) -> Result<(), Error> {
    if args.roles.len() > 1 {
        return Err(Error::invalid("A list takes one --role."));
    }
    let mut list = ListQuestions::default();
    (list.conversation_id, list.role) = (args.conversation.clone().map(Into::into), args.roles.first().cloned());
    (list.user_id, list.tenant) = (args.user.clone(), args.tenant.clone());
    let mut questions = Vec::new();
    loop {
        let page: QuestionList = source.call(Method::ListQuestions, None, &list).await?;
        questions.extend(page.questions);
        let Some(next) = page.next else { break };
        list.after = Some(next);
    }
    let row = |ListedQuestion { question, conversation_id, at, .. }: ListedQuestion| {
        let at = output::utc(at);
        let summary = question.plan.filter(|plan| plan.rows > 1).map_or(question.summary, |plan| plan.summary);
        let role = one_line(question.role.as_deref().unwrap_or("-"));
        [question.permission_id.to_string(), at, conversation_id.to_string(), role, one_line(&summary)]
    };
    match questions.is_empty() {
        _ if args.json => questions.iter().try_for_each(output::print_json),
        true => output::print("No question waits."),
        false => {
            let heading = ["QUESTION", "ASKED (UTC)", "CONVERSATION", "ROLE", "ABOUT"];
            output::print(&output::table(heading, questions.into_iter().map(row)))
        }
    }
}

async fn one(source: &Source, id: &str, args: &Args) -> Result<(), Error> {
    let mut list = ListQuestions::default();
    list.permission_id = Some(id.into());
    let found = source.call::<QuestionList>(Method::ListQuestions, None, &list).await?.questions.pop();
    let over = || Error::new(ErrorKind::NotFound, format!("No question {id} waits. It may have been answered."));
    let listed = found.ok_or_else(over)?;
    let AnswerArgs { yes, no, by, except, include, defer, input, edits } = &args.answer;
    if !yes && no.is_none() {
        return show(source, &listed, args.json).await;
    }
    let has_rows = listed.question.choices.contains(&Decision::AllowPlan);
    let names_rows = !edits.is_empty() || [except, include, defer].iter().any(|rows| !rows.is_empty());
    let decision = match no {
        Some(_) => Decision::Deny,
        None if input.is_some() && has_rows => return Err(Error::invalid("This is a plan. Use --edit ROW=JSON.")),
        None if has_rows || names_rows => Decision::AllowPlan,
        None => Decision::Allow,
    };
    let mut answer = Respond::new(id.into(), decision);
    (answer.by, answer.roles, answer.message) = (by.clone(), args.roles.clone(), no.clone());
    (answer.except, answer.include, answer.defer) = (except.clone(), include.clone(), defer.clone());
    (answer.input, answer.edits) = (input.clone(), edits.clone());
    let rows = rows(source, &listed).await?;
    let Responded { applied, defer, outdated } = source.call(Method::Respond, Some(&listed), &answer).await?;
    if !applied {
        return Err(over());
    }
    let is_taken = |row: u32| include.contains(&row) || defer.contains(&row) || edits.iter().any(|it| it.row == row);
    let is_left_out = |row: &&PlanRow| decision == Decision::AllowPlan && row.unusual.is_some() && !is_taken(row.row);
    let unusual = rows.iter().filter(is_left_out).map(|row| row.row).collect();
    let mut said = String::from("Answered.");
    for (what, rows) in [("Deferred", &defer), ("Left out as unusual", &unusual), ("To ask again", &outdated)] {
        said.extend(
            (!rows.is_empty()).then(|| format!(" {what}: {}.", text::list(rows.iter().map(u32::to_string), 30))),
        );
    }
    output::print(&said)
}

async fn show(source: &Source, listed: &ListedQuestion, as_json: bool) -> Result<(), Error> {
    let (question, rows) = (&listed.question, rows(source, listed).await?);
    if as_json {
        return output::print_json(listed).and_then(|()| rows.iter().try_for_each(output::print_json));
    }
    let mut lines = Vec::new();
    let mut describe = |heading: String, input: &Value, notes: Vec<String>| {
        lines.push(one_line(&heading));
        lines.extend(
            [input.to_string()].into_iter().chain(notes.iter().map(|it| one_line(it))).map(|it| format!("    {it}")),
        );
    };
    let reasons = |reasons: &[sluicegate_protocol::Reason]| -> Vec<_> {
        let role = |role: &Option<String>| role.as_ref().map(|role| format!(" [{role}]")).unwrap_or_default();
        reasons.iter().map(|reason| format!("{}{}", reason.text, role(&reason.role))).collect()
    };
    if rows.is_empty() {
        describe(question.summary.clone(), &question.input, reasons(&question.reasons));
    }
    for row in &rows {
        let unusual = row.unusual.iter().map(|why| format!("Unusual, and left out unless it is in --include: {why}"));
        let notes = reasons(&row.reasons).into_iter().chain(unusual).chain(row.asks_again.clone()).collect();
        describe(format!("{}. {}", row.row, row.summary), &row.input, notes);
    }
    lines.extend(question.plan.iter().filter(|plan| !plan.complete).map(|_| "More calls may follow.".into()));
    output::print(&lines.join("\n"))
}

async fn rows(source: &Source, listed: &ListedQuestion) -> Result<Vec<PlanRow>, Error> {
    let (mut rows, mut has_more) = (Vec::<PlanRow>::new(), listed.question.plan.is_some());
    while has_more {
        let list = ListRows::new(listed.question.permission_id.clone(), rows.last().map_or(0, |row| row.row));
        let page: RowList = source.call(Method::Plan, Some(listed), &list).await?;
        rows.extend(page.rows);
        has_more = page.more;
    }
    Ok(rows)
}

impl Source {
    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        about: Option<&ListedQuestion>,
        params: &impl Serialize,
    ) -> Result<T, Error> {
        let mut params = json!(params);
        if let Some(listed) = about {
            params["conversationId"] = listed.conversation_id.as_str().into();
        }
        let result = match self {
            Self::Journal(service) => {
                let served =
                    async { service.serve(Request::new(method.name(), params)?, &Caller::Backend, None, |_| {}).await };
                match served.await {
                    Ok(Served::Json(result)) => serde_json::from_str(&result),
                    Ok(_) => unreachable!("the inbox starts no job, and reads no events"),
                    Err(fault) if fault.is_in_use() => {
                        return Err(Error::invalid(format!(
                            "{} If that is a server, add --server URL.",
                            fault.message
                        )));
                    }
                    Err(fault) => return Err(Error::invalid(fault.message)),
                }
            }
            Self::Server { url, token } => serde_json::from_value(post(url, token, method, params).await?),
        };
        result.map_err(|error| Error::unavailable(format!("The result of {} can't be read: {error}.", method.name())))
    }
}

async fn post(server: &Url, token: &str, method: Method, params: Value) -> Result<Value, Error> {
    let url = format!("{}/rpc", server.as_str().trim_end_matches('/'));
    let request = sluicegate_tools::client_for(server).map_err(Error::unavailable)?.post(url).bearer_auth(token);
    let request = request.json(&json!({ "jsonrpc": "2.0", "id": 1, "method": method.name(), "params": params }));
    let response = async { request.timeout(Duration::from_secs(90)).send().await?.json::<Value>().await };
    let unreached =
        |error: reqwest::Error| Error::unavailable(format!("--server gave no answer: {}.", error.without_url()));
    let mut response = response.await.map_err(unreached)?;
    match response["error"]["message"].as_str() {
        Some(message) => Err(Error::invalid(message)),
        None => Ok(response.get_mut("result").map(Value::take).unwrap_or_default()),
    }
}

fn input(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))
}

fn edit(text: &str) -> Result<Edit, String> {
    let parts = text.split_once('=').and_then(|(row, json)| Some((row.trim().parse().ok()?, json)));
    let (row, json) = parts.ok_or("write it as 2='{\"amount\": 20}'")?;
    Ok(Edit { row, input: input(json)? })
}
