//! `sluicegate check`: probable mistakes in a backend's declarations, and what a hijacked model could do with its tools.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use sluicegate_protocol::{Open, ToolCheck, ToolExposure, json, text};
use sluicegate_scripts::{Backend, Engine};
use sluicegate_tools::Upstreams;

use super::{Shared, output, start_briefly};
use crate::{Error, Tool, junit, text_file};

#[derive(clap::Args)]
pub struct Args {
    /// A JSON file of `conversation.open` params, such as {"profile": "standard", "tools": [...]}
    file: PathBuf,
    /// Print the findings and the exposure as JSON
    #[arg(long)]
    json: bool,
    /// Also write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub async fn run(args: Args, shared: &Shared) -> Result<ExitCode, Error> {
    let open = read(&args.file)?;
    let (mut options, upstreams) = shared.options_for_scripts(shared.config()?)?;
    // Its conversation is kept in memory, whatever journal is configured.
    options.data_dir = None;
    options.journal.url = None;
    let engine = start_briefly(options)?;
    let checked = check(&engine, &upstreams, open).await;
    engine.shutdown(Duration::ZERO).await;
    let checked = checked?;
    match args.json {
        true => output::print_json(&checked)?,
        false => output::print(&report(&checked))?,
    }
    if let Some(file) = &args.junit {
        let cases: Vec<_> = checked.exposure.iter().map(|tool| case(&checked, tool)).collect();
        junit::write(file, "sluicegate check", &cases)?;
    }
    Ok(if checked.findings.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn read(file: &Path) -> Result<Open, Error> {
    let wrong = |why: String| Error::invalid(format!("{}: {why}", file.display()));
    let mut params: serde_json::Value =
        json::parse(&text_file::read(file)?, json::MAX_DEPTH).map_err(|error| wrong(format!("{error}.")))?;
    let Some(fields) = params.as_object_mut() else {
        return Err(wrong("give the params of conversation.open, as in {\"tools\": [...]}.".into()));
    };
    fields.shift_remove("conversationId");
    crate::rpc::read(params).map_err(|error| wrong(error.to_string()))
}

async fn check(engine: &Engine, upstreams: &Upstreams, mut open: Open) -> Result<ToolCheck, Error> {
    // A server that is down would otherwise pass, for having no tools.
    if let Some((server, _)) = upstreams.survey().await.iter().find(|(_, tools)| tools.is_empty()) {
        return Err(Error::unavailable(format!("The MCP server {server:?} listed no tools, so it can't be checked.")));
    }
    let idle = |spec| Tool::new(spec, |_| async { Err("a check calls no tool".into()) }).into_parts();
    let tools = open.tools.take().unwrap_or_default().into_iter().map(idle).collect();
    open.inspect = None;
    engine.open("check".into(), open, Some(Backend { tools: Some(tools), ..Backend::default() })).await?.check().await
}

fn report(ToolCheck { findings, exposure, .. }: &ToolCheck) -> String {
    let rows = exposure.iter().map(|it| [it.tool.clone(), it.verdict.to_string(), it.text.clone()]);
    let mut lines = vec![
        "After a stranger's words, aimed at a stranger:\n".to_owned(),
        output::table(["TOOL", "VERDICT", "WHY"], rows) + "\n",
    ];
    lines.extend(findings.iter().map(|finding| format!("{}: {}", finding.tool, finding.text)));
    lines.push(format!("{} in {}.", text::count(findings.len(), "finding"), text::count(exposure.len(), "tool")));
    if !findings.is_empty() {
        lines.push("If one is no mistake, say why in its tool's `checked`.".into());
    }
    lines.join("\n")
}

fn case<'a>(checked: &'a ToolCheck, exposure: &'a ToolExposure) -> junit::Case<'a> {
    let findings = checked.findings.iter().filter(|finding| finding.tool == exposure.tool);
    junit::Case {
        group: "tools",
        name: &exposure.tool,
        seconds: 0.0,
        failures: findings.map(|finding| finding.text.as_str()).collect(),
        note: Some(format!("{}: {}", exposure.verdict, exposure.text)),
    }
}
