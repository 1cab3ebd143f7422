//! The `sluicegate` command. This module is not part of the library's interface.

mod activity;
mod advice;
mod attack;
mod attend;
mod check;
mod doctor;
mod explain;
mod forget;
mod grants;
mod inbox;
mod init;
mod keyboard;
mod login;
mod mcp;
mod migrate;
mod output;
mod prompt;
mod resume;
mod run;
mod screen;
mod serve;
mod tools;
mod undo;
mod watch;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Parser, Subcommand};
use sluicegate_protocol::{RunId, text};
use sluicegate_scripts::{Engine, Options};
use sluicegate_tools::Upstreams;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::webhooks::WebhookOptions;
use crate::{Config, Error, Host};

/// Runs a model's script in a fresh V8 isolate, with every tool call judged by one gate.
#[derive(Parser)]
#[command(name = "sluicegate", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Subcommand)]
enum Command {
    /// Run a script on a folder
    Run(run::Args),
    /// Take up a run that was started with --durable and left
    Resume(resume::Args),
    /// Serve a chat backend, over standard input and output or the network
    Serve(serve::Args),
    /// Offer run_script to an MCP client, over standard input and output
    Mcp(mcp::Args),
    /// Put an MCP client's servers behind the gate
    Init(init::Args),
    /// Sign in to an MCP server
    Login(login::Args),
    /// List the questions that wait, show one, or answer it
    Inbox(Box<inbox::Args>),
    /// Undo or redo a run's changes to files
    Undo(undo::Args),
    /// List a conversation's lasting grants, or withdraw one
    Grants(grants::Args),
    /// Report on a run, or on recent ones, without any of their content
    Explain(explain::Args),
    /// List the changes that were made, and who allowed each
    Activity(activity::Args),
    /// Erase conversations, or all of one user's
    Forget(forget::Args),
    /// Copy the SQLite journal into PostgreSQL
    Migrate,
    /// List the tools, and what the gate takes each to do
    Tools(tools::Args),
    /// Look for mistakes in your tools' declarations, and show what a hijacked model could do with them
    Check(check::Args),
    /// Run hostile scripts, and check that each is contained
    Attack(attack::Args),
    /// Try each layer of the jail on this machine
    Doctor(doctor::Args),
}

#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
struct Shared {
    /// A TOML configuration
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where the journal is kept [default: $SLUICEGATE_DATA_DIR, or ~/.local/share/sluicegate]
    #[arg(long, global = true, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Keep the journal in PostgreSQL, at postgres://USER:PASSWORD@HOST/DATABASE, or in `sqlite` [default: $SLUICEGATE_JOURNAL]
    #[arg(long, global = true, value_name = "URL")]
    journal: Option<String>,
    /// Add the MCP servers of an `mcpServers` JSON file, or of Codex's config.toml; repeatable
    #[arg(long, global = true, value_name = "FILE")]
    mcp_config: Vec<PathBuf>,
    /// Let scripts reach these tools of an MCP server, such as 'files/read_*'; repeatable
    #[arg(long, global = true, value_name = "SERVER/TOOL")]
    allow: Vec<String>,
    /// Believe what this MCP server says its tools do. Without this, even its reads ask; repeatable
    #[arg(long, global = true, value_name = "SERVER")]
    trust: Vec<String>,
    /// Declare an MCP server's tools as filesystem, memory, git, fetch, playwright, notion or github; repeatable
    #[arg(long = "preset", global = true, value_name = "SERVER=PRESET")]
    presets: Vec<String>,
}

/// The whole program. Exits with 2 when a command could not do its work at all.
pub fn main() -> ExitCode {
    crate::worker_entry();
    let Cli { command, shared } = Cli::parse();
    sluicegate_runtime::shed_pages();
    let level = variable("SLUICEGATE_LOG").and_then(|level| level.to_str()?.parse().ok()).unwrap_or(LevelFilter::WARN);
    // The MCP library logs whole messages, which can hold secrets.
    let targets = Targets::new().with_default(level).with_target("rmcp", LevelFilter::OFF);
    // The journal says once that its database is away, and the pool would for each connection.
    let targets = targets.with_target("deadpool", LevelFilter::OFF);
    let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_max_level(level).with_target(false);
    // Reporting a failed write would panic, since that goes to the same stream.
    log.log_internal_errors(false).finish().with(targets).init();

    let runs_scripts = matches!(command, Command::Run(_) | Command::Resume(_) | Command::Serve(_) | Command::Mcp(_));
    let _sends_spans = runs_scripts.then(crate::otlp::start);

    let work = async {
        match command {
            Command::Run(args) => run::run(args, &shared).await,
            Command::Resume(args) => resume::run(args, &shared).await,
            Command::Serve(args) => serve::run(args, &shared).await,
            Command::Mcp(args) => mcp::run(args, &shared).await,
            Command::Init(args) => init::run(&args, &shared),
            Command::Login(args) => login::run(args, &shared).await,
            Command::Inbox(args) => inbox::run(*args, &shared).await,
            Command::Undo(args) => undo::run(args, &shared).await,
            Command::Grants(args) => grants::run(args, &shared).await,
            Command::Explain(args) => explain::run(args, &shared).await,
            Command::Activity(args) => activity::run(args, &shared).await,
            Command::Forget(args) => forget::run(args, &shared).await,
            Command::Migrate => migrate::run(&shared),
            Command::Check(args) => check::run(args, &shared).await,
            Command::Attack(args) => attack::run(args, &shared).await,
            Command::Doctor(args) => doctor::run(args, &shared).await,
            Command::Tools(args) => tools::run(args, &shared).await,
        }
    };
    let outcome = match tokio::runtime::Runtime::new() {
        Ok(runtime) => {
            let outcome = runtime.block_on(work);
            // A read of standard input can't be interrupted, and dropping the runtime would wait for it.
            runtime.shutdown_background();
            outcome
        }
        Err(error) => Err(Error::unavailable(format!("Can't start threads: {error}."))),
    };
    outcome.unwrap_or_else(|error| {
        output::tell(&format!("sluicegate: {error}"));
        ExitCode::from(2)
    })
}

impl Shared {
    fn config(&self) -> Result<Config, Error> {
        let mut config = self.config.as_ref().map_or_else(|| Ok(Config::default()), Config::load)?;
        let url = self.journal.clone().or_else(|| Some(variable("SLUICEGATE_JOURNAL")?.to_string_lossy().into()));
        config.sections.journal.url = url.or(config.sections.journal.url).filter(|url| url != "sqlite");
        self.mcp_config.iter().try_for_each(|file| config.add_mcp_servers(file))?;
        config.sections.mcp.allow.extend_from_slice(&self.allow);
        config.sections.mcp.trust.extend_from_slice(&self.trust);
        for given in &self.presets {
            let wrong =
                || Error::invalid(format!("--preset {given}: write it as SERVER=PRESET, for one of your MCP servers."));
            let (server, preset) = given.rsplit_once('=').ok_or_else(wrong)?;
            config.sections.mcp.servers.get_mut(server).ok_or_else(wrong)?.preset = Some(preset.to_owned());
        }
        Ok(config)
    }

    fn data_dir(&self) -> Result<PathBuf, Error> {
        let xdg = || variable("XDG_DATA_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        let usual = || Some(xdg().or_else(|| Some(std::env::home_dir()?.join(".local/share")))?.join("sluicegate"));
        let folder = self.data_dir.clone().or_else(|| variable("SLUICEGATE_DATA_DIR").map(Into::into)).or_else(usual);
        folder.ok_or_else(|| Error::invalid("There is no home folder to keep the journal in. Pass --data-dir."))
    }

    /// What the engine starts from. A command may adjust it first.
    fn options(&self, config: Config) -> Result<Options, Error> {
        Ok(Host::builder().config(config).data_dir(self.data_dir()?).options()?.0)
    }

    /// As [`Self::options`], with the MCP servers. Tells the operator which of those still need a flag.
    fn options_for_scripts(&self, config: Config) -> Result<(Options, Arc<Upstreams>), Error> {
        let (options, upstreams) = Host::builder().config(config).data_dir(self.data_dir()?).options()?;
        upstreams.advice().iter().for_each(|line| output::tell(line));
        Ok((options, upstreams))
    }

    /// An engine that keeps no worker warm, for a command that runs no script.
    fn brief_engine(&self) -> Result<Engine, Error> {
        let mut config = self.config()?;
        config.sections.model = None;
        let webhooks = std::mem::take(&mut config.sections.webhooks).iter().map(WebhookOptions::unposted).collect();
        start_briefly(Options { webhooks, ..self.options(config)? })
    }

    /// An engine for a command that runs one script.
    fn script_engine(&self) -> Result<Engine, Error> {
        start_briefly(self.options_for_scripts(self.config()?)?.0)
    }

    /// The flags that another command needs to find the same journal, but for its password.
    fn journal_flags(&self) -> String {
        let folder = self.data_dir.iter().map(|folder| path_flag("data-dir", folder));
        let url = self.config().ok().and_then(|config| config.sections.journal.shown_url().ok()?);
        let url = url.filter(|_| variable("SLUICEGATE_JOURNAL").is_none() || self.journal.is_some());
        folder.chain(url.map(|url| format!(" --journal {}", text::quoted(&url)))).collect()
    }

    /// The command that takes up a run, with the same journal, rules and MCP servers.
    fn resume_command(&self, run: &RunId) -> String {
        let mut command = format!("sluicegate resume {run}{}", self.journal_flags());
        command.extend(self.config.iter().map(|file| path_flag("config", file)));
        command.extend(self.mcp_config.iter().map(|file| path_flag("mcp-config", file)));
        command.extend(self.allow.iter().map(|tools| format!(" --allow {}", text::quoted(tools))));
        command.extend(self.trust.iter().map(|server| format!(" --trust {}", text::quoted(server))));
        command.extend(self.presets.iter().map(|preset| format!(" --preset {}", text::quoted(preset))));
        command
    }
}

fn start_briefly(mut options: Options) -> Result<Engine, Error> {
    options.runtime.warm_workers = 0;
    // What expires from a shared journal is for its servers' configuration to say.
    if options.journal.url.is_some() {
        options.journal.days = u64::MAX;
    }
    Engine::start(options)
}

pub(crate) fn path_flag(name: &str, path: &Path) -> String {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    format!(" --{name} {}", text::quoted(&path.to_string_lossy()))
}

fn variable(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}
