//! `sluicegate tools`: each tool, and what the gate takes it to do.

use std::process::ExitCode;

use serde::Serialize;
use sluicegate_protocol::{Builtin, Capability, Effect, ToolSpec};
use sluicegate_scripts::{Catalogue, Declared, Origin};

use super::{Shared, output};
use crate::Error;
use crate::parse_error::named;

#[derive(clap::Args)]
pub struct Args {
    /// Only these built-in tools, out of files, shell and web
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "files,shell,web", value_parser = named::<Builtin>)]
    builtins: Vec<Builtin>,
    /// Print them as JSON, with their whole declarations
    #[arg(long)]
    json: bool,
    /// Print what a script has as TypeScript declarations, for an editor or tsc
    #[arg(long, conflicts_with = "json")]
    types: bool,
}

#[derive(Serialize)]
struct Listed {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    builtin: Option<Builtin>,
    #[serde(skip_serializing_if = "Option::is_none")]
    server: Option<String>,
    #[serde(skip)]
    allowed: bool,
    effect: Effect,
    capability: Capability,
    untrusted: bool,
    reachable: bool,
    declaration: ToolSpec,
}

pub async fn run(args: Args, shared: &Shared) -> Result<ExitCode, Error> {
    let config = shared.config()?;
    let apis: Vec<_> = config.sections.openapi.keys().cloned().collect();
    let (options, upstreams) = shared.options_for_scripts(config)?;
    let servers = upstreams.survey().await;
    upstreams.close().await;
    if args.types {
        let mut tools = options.catalogue.tools(&args.builtins);
        tools.retain(|tool| !options.rules.is_off(&tool.spec().name));
        output::print(&sluicegate_scripts::declaration_file(&tools))?;
        return Ok(ExitCode::SUCCESS);
    }
    let listed = |tool: &Declared, builtin, server, allowed| Listed {
        name: tool.spec().name.clone(),
        builtin,
        server,
        allowed,
        effect: tool.profile().effect,
        capability: tool.profile().capability,
        untrusted: tool.profile().is_untrusted(),
        reachable: allowed && !options.rules.is_off(&tool.spec().name),
        declaration: tool.spec().clone(),
    };
    let mut tools = Vec::new();
    for builtin in args.builtins {
        let set = options.catalogue.tools(&[builtin]).into_iter().filter(|tool| tool.origin() == Origin::Builtin);
        tools.extend(set.map(|tool| listed(&tool, Some(builtin), None, true)));
    }
    for (server, its_tools) in servers {
        for it in its_tools {
            // A table has no schemas, and those of a large API take a while.
            let tool = if args.json { it.tool.whole() } else { &it.tool };
            tools.push(listed(tool, None, Some(server.clone()), it.allowed));
        }
    }
    match args.json {
        true => output::print_json(&tools)?,
        false => output::print(&output::table(
            ["TOOL", "FROM", "EFFECT", "CAPABILITY", "NOTES"],
            tools.iter().map(|it| row(it, &apis)),
        ))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn row(tool: &Listed, apis: &[String]) -> [String; 5] {
    let notes = [
        (!tool.allowed, "not allowed"),
        (tool.allowed && !tool.reachable, "turned off in the configuration"),
        (tool.declaration.reversible == Some(true), "reversible"),
        (tool.untrusted, "its answers are untrusted"),
        (tool.declaration.destinations.is_some(), "has a destination"),
        (tool.declaration.open_world == Some(true), "reaches outsiders"),
        (
            tool.server.is_some() && tool.declaration.input_schema.is_none(),
            "its schema can't be used, so inputs go unchecked",
        ),
        (tool.declaration.links == Some(true), "its links may be followed"),
    ];
    let notes: Vec<_> = notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect();
    let kind = if tool.server.as_ref().is_some_and(|server| apis.contains(server)) { "openapi" } else { "mcp" };
    [
        tool.name.clone(),
        tool.builtin.map_or_else(|| kind.into(), |builtin| builtin.to_string()),
        tool.effect.to_string(),
        tool.capability.to_string(),
        notes.join("; "),
    ]
}
