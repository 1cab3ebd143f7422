//! `sluicegate run`: one script, as one turn, with the person at the terminal.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use sluicegate_protocol::{Builtin, ConversationId, FailureClass, Grant, Language, Mode, Open, RunScript, text};
use sluicegate_scripts::{Conversation, Engine};

use super::attend::Attendant;
use super::keyboard::Keyboard;
use super::watch::Watch;
use super::{Shared, advice, output};
use crate::parse_error::{did_you_mean, named};
use crate::{Error, text_file};

#[derive(clap::Args)]
pub struct Args {
    /// A JavaScript, TypeScript or Python file, or - for standard input
    file: PathBuf,
    /// The folder that the tools are confined to [default: the current one]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// How much runs without asking: plan, default, acceptEdits, auto or bypassPermissions [default: the profile's, or default]
    #[arg(long, value_parser = named::<Mode>)]
    mode: Option<Mode>,
    /// A bundle of settings: standard, unattended, or one from the configuration
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Say yes ahead to LIMIT calls of a tool, for this run; repeatable
    #[arg(long = "grant", value_name = "TOOL:LIMIT", value_parser = grant)]
    grants: Vec<Grant>,
    /// The built-in tools, out of files, shell and web [default: files]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = named::<Builtin>)]
    builtins: Option<Vec<Builtin>>,
    /// What the script is for [default: the file's name]
    #[arg(long)]
    title: Option<String>,
    /// Its work time, which leaves out waiting for you [default: 120]
    #[arg(long, value_name = "N")]
    seconds: Option<u64>,
    /// How many tool calls it may make [default: 500]
    #[arg(long, value_name = "N")]
    calls: Option<u32>,
    /// Continue this conversation, or start it under this name
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
    /// Let the run be left, at a question or by Ctrl-C, and taken up by `sluicegate resume`
    #[arg(long)]
    durable: bool,
    /// Change nothing: make the script's reads, and print the other calls that it would make
    #[arg(long, conflicts_with = "durable")]
    dry_run: bool,
    /// Run it as a scheduled job's check: exit with 3 if it returns false or {wake: false}
    #[arg(long, conflicts_with = "dry_run")]
    wake: bool,
    /// Print the whole result as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, shared: &Shared) -> Result<ExitCode, Error> {
    let script = args.script()?;
    let engine = shared.script_engine()?;
    let outcome = turn(&engine, script, &args, shared).await;
    engine.shutdown(Duration::ZERO).await;
    outcome
}

async fn turn(engine: &Engine, script: RunScript, args: &Args, shared: &Shared) -> Result<ExitCode, Error> {
    args.check_nothing_waits(engine, shared).await?;
    let keyboard = Keyboard::open(args.is_stdin());
    // A durable run's question waits for a terminal.
    let attended = keyboard.is_some() || args.durable;
    let conversation = args.open(engine, attended).await?;
    // A title may be a model's words, so nothing here vouches for a destination.
    conversation.start_turn("").await?;

    let (watch, durable, json) = (Watch::new(&conversation, conversation.last_seq(), None), args.durable, args.json);
    let mut attendant = Attendant { engine, conversation: &conversation, watch, keyboard, durable, json, shared };
    let signals = attendant.signals()?;
    let run = conversation.start_script(script, None).await?.result();
    let Some(result) = attendant.wait(run, signals).await? else { return attendant.leave().await };
    attendant.print(&result).await?;

    let mut advice = Vec::new();
    if !result.ok && conversation.explain(&result.run.run_id).await?.failure_class == Some(FailureClass::UnknownTool) {
        let (error, builtins) = (result.run.error.as_deref(), args.builtins.as_deref());
        advice.extend(advice::missing_builtins(error.unwrap_or_default(), builtins.unwrap_or_default()));
    }
    if let Some(story) = attendant.watch.story().filter(|_| !attended) {
        advice.extend(advice::unasked(&story.calls, &conversation.tools()?, &args.grants));
    }
    advice.iter().for_each(|line| output::tell(line));
    Ok(attendant.part(&result))
}

impl Args {
    fn is_stdin(&self) -> bool {
        self.file == Path::new("-")
    }

    fn script(&self) -> Result<RunScript, Error> {
        let (script, name) = match self.is_stdin() {
            true => (text_file::read_from(std::io::stdin(), "standard input")?, "Script".into()),
            false => (text_file::read(&self.file)?, self.file.file_name().unwrap_or_default().to_string_lossy()),
        };
        // JavaScript and TypeScript are told apart by their text, since people paste either into a file of either name.
        let language = self.file.extension().is_some_and(|extension| extension == "py").then_some(Language::Py);
        let title = self.title.clone().unwrap_or_else(|| name.into_owned());
        let mut script = RunScript::new(title, script);
        (script.language, script.seconds, script.calls) = (language, self.seconds, self.calls);
        (script.dry_run, script.wake) = (self.dry_run, self.wake);
        Ok(script)
    }

    /// A new turn would wake a run that was left in the conversation, under this command's mode and grants.
    async fn check_nothing_waits(&self, engine: &Engine, shared: &Shared) -> Result<(), Error> {
        let Some(id) = &self.conversation else { return Ok(()) };
        match engine.durable_runs().await?.iter().find(|run| run.conversation.as_str() == id) {
            Some(run) => Err(Error::invalid(format!(
                "The conversation {id:?} has an unfinished run. Take it up first, or end it by adding --stop:\n  {}",
                shared.resume_command(&run.id)
            ))),
            None => Ok(()),
        }
    }

    /// A conversation that is continued keeps its workspace, tools and history. Its mode and grants are this command's.
    async fn open(&self, engine: &Engine, attended: bool) -> Result<Conversation, Error> {
        let fresh = || format!("cli-{}", uuid::Uuid::new_v4().simple());
        let id = ConversationId::from(self.conversation.clone().unwrap_or_else(fresh));
        let is_new = self.conversation.is_none() || engine.conversation(&id).await.is_err();
        let (mut settings, is_plain) = (Open::default().plans(true).durable(self.durable), self.profile.is_none());
        settings.profile = self.profile.clone();
        settings.mode = self.mode.or(is_plain.then_some(Mode::Default));
        settings.attended = (is_plain || !attended).then_some(attended);
        settings.workspace = self.workspace.clone().or_else(|| is_new.then(|| ".".into()));
        settings.builtins = self.builtins.clone();
        // A grant that is given again unchanged would keep its count, so the last run's go first.
        settings.grants = Some(Vec::new());
        let conversation = engine.open(id.clone(), settings, None).await?;
        if self.grants.is_empty() {
            return Ok(conversation);
        }
        let tools = conversation.tools()?;
        let names = || tools.iter().map(|tool| tool.spec().name.as_str());
        if let Some(Grant { tool, .. }) = self.grants.iter().find(|grant| names().all(|name| name != grant.tool)) {
            let (guess, all) = (did_you_mean(tool, names()), text::list(names(), 20));
            return Err(Error::invalid(format!("--grant: this run has no tool `{tool}`.{guess} Its tools are {all}.")));
        }
        let mut granted = Open::default();
        granted.grants = Some(self.grants.clone());
        engine.open(id, granted, None).await
    }
}

pub(super) fn grant(text: &str) -> Result<Grant, &'static str> {
    let grant =
        text.rsplit_once(':').and_then(|(tool, limit)| Some(Grant::new(tool.trim(), limit.trim().parse().ok()?)));
    grant.filter(|grant| grant.limit > 0).ok_or("expected a tool and a number above 0, such as Write:100")
}
