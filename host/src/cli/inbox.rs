//! `sluicegate inbox`: the questions that wait, and answering one.

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sluicegate_protocol::{
    Decision, Edit, ListQuestions, ListRows, ListedQuestion, Method, PlanRow, QuestionList, Respond, Responded, RowList,
};
use sluicegate_ui_events::terminal::{self, PlanView};
use sluicegate_ui_events::{Selection, named_rows};
use url::Url;

use super::output::{self, one_line};
use super::screen::Screen;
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
    /// Leave these rows out, each with the rest of its line
    #[arg(long, requires = "decision", value_name = "ROWS", value_delimiter = ',')]
    except: Vec<u32>,
    /// Take these unusual rows in, each with the rest of its line
    #[arg(long, requires = "decision", value_name = "ROWS", value_delimiter = ',')]
    include: Vec<u32>,
    /// Have --except and --include take the rows alone, without the rest of their lines
    #[arg(long, requires = "decision")]
    only: bool,
    /// Why rows are left out, which the model is told
    #[arg(long, requires = "yes", value_name = "REASON")]
    because: Option<String>,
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
    let mut found: QuestionList = source.call(Method::ListQuestions, None, &list).await?;
    let over = || Error::new(ErrorKind::NotFound, format!("No question {id} waits. It may have been answered."));
    let listed = found.questions.pop().ok_or_else(over)?;
    let roles = found.viewer.map_or_else(|| args.roles.clone(), |viewer| viewer.roles);
    let mut selection = Selection::new(rows(source, &listed).await?, &roles);
    let AnswerArgs { yes, no, by, except, include, because, defer, input, edits, .. } = &args.answer;
    if !yes && no.is_none() {
        return show(&listed, &selection, args.json);
    }
    let has_rows = listed.question.choices.contains(&Decision::AllowPlan);
    let names_rows = !edits.is_empty() || [except, include, defer].iter().any(|rows| !rows.is_empty());
    let mut answer = match no {
        Some(_) if names_rows => return Err(Error::invalid("A no covers every row. To choose among them, use --yes.")),
        Some(_) => Respond::new(id.into(), Decision::Deny),
        None if input.is_some() && has_rows => return Err(Error::invalid("This is a plan. Use --edit ROW=JSON.")),
        None if has_rows || names_rows => {
            args.answer.choose(&mut selection).map_err(Error::invalid)?;
            selection.answer(id.into())
        }
        None => Respond::new(id.into(), Decision::Allow),
    };
    answer.by = by.clone();
    answer.roles = args.roles.clone();
    answer.message = no.clone().or_else(|| because.clone());
    answer.include.retain(|row| !defer.contains(row));
    answer.defer = defer.clone();
    answer.input = input.clone();
    answer.edits = edits.clone();
    let Responded { applied, defer, outdated } = source.call(Method::Respond, Some(&listed), &answer).await?;
    if !applied {
        return Err(over());
    }
    let left_out = selection.left_out().into_iter().filter(|_| answer.decision == Decision::AllowPlan).collect();
    let mut said = String::from("Answered.");
    for (what, rows) in [("Left out", left_out), ("Deferred", defer), ("To ask again", outdated)] {
        if !rows.is_empty() {
            said += &format!(" {what}: {}.", named_rows(rows));
        }
    }
    output::print(&said)
}

impl AnswerArgs {
    fn choose(&self, selection: &mut Selection) -> Result<(), String> {
        // An unusual row that is corrected or deferred isn't left out, so nor are the usual rows on its line.
        let decided: Vec<_> = self.edits.iter().map(|edit| edit.row).chain(self.defer.iter().copied()).collect();
        let mut kept = rows_named(selection, &decided, false)?;
        for row in selection.rows().iter().filter(|row| row.unusual.is_some() && !decided.contains(&row.row)) {
            kept.remove(&row.row);
        }
        kept.extend(rows_named(selection, &self.include, self.only)?);
        let left_out = rows_named(selection, &self.except, self.only)?;
        selection.take_in(&kept);
        selection.leave_out(&left_out);
        Ok(())
    }
}

fn rows_named(selection: &Selection, numbers: &[u32], is_alone: bool) -> Result<BTreeSet<u32>, String> {
    let list: String = numbers.iter().map(|number| format!(" {number}")).collect();
    selection.read(&if is_alone && !numbers.is_empty() { format!("only{list}") } else { list })
}

fn show(listed: &ListedQuestion, selection: &Selection, as_json: bool) -> Result<(), Error> {
    let question = &listed.question;
    let rows = selection.rows();
    if as_json {
        return output::print_json(listed).and_then(|()| rows.iter().try_for_each(output::print_json));
    }
    let width = Screen::new().width();
    let lines = if question.choices.contains(&Decision::AllowPlan) {
        let meaning = terminal::wrap("", "  ", &format!("--yes allows {}", selection.meaning()), width);
        [PlanView { question, selection, width }.whole(), meaning].concat()
    } else {
        terminal::uncut_question(question, rows, width).unwrap_or_else(|| terminal::question(question, rows, width))
    };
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
