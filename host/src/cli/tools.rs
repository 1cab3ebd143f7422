//! `sluicegate tools`: each tool, and what the gate takes it to do.

use std::process::ExitCode;

use serde::Serialize;
use sluicegate_protocol::{Builtin, Capability, Effect, ToolSpec};

use super::{Shared, output};
use crate::Error;
use crate::error::named;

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
    builtin: Builtin,
    effect: Effect,
    capability: Capability,
    untrusted: bool,
    reachable: bool,
    declaration: ToolSpec,
}

pub async fn run(args: Args, shared: &Shared) -> Result<ExitCode, Error> {
    let options = shared.options(shared.config()?)?;
    if args.types {
        let mut tools = options.catalogue.tools(&args.builtins);
        tools.retain(|tool| !options.rules.is_off(&tool.spec().name));
        output::print(&sluicegate_scripts::declaration_file(&tools))?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut tools = Vec::new();
    for builtin in args.builtins {
        tools.extend(options.catalogue.tools(&[builtin]).iter().map(|tool| Listed {
            name: tool.spec().name.clone(),
            builtin,
            effect: tool.profile().effect,
            capability: tool.profile().capability,
            untrusted: tool.profile().untrusted,
            reachable: !options.rules.is_off(&tool.spec().name),
            declaration: tool.spec().clone(),
        }));
    }
    match args.json {
        true => output::print_json(&tools)?,
        false => {
            output::print(&output::table(["TOOL", "BUILTIN", "EFFECT", "CAPABILITY", "NOTES"], tools.iter().map(row)))?
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn row(tool: &Listed) -> [String; 5] {
    let notes = [
        (!tool.reachable, "turned off in the configuration"),
        (tool.declaration.reversible == Some(true), "reversible"),
        (tool.untrusted, "its answers are untrusted"),
        (tool.declaration.destinations.is_some(), "has a destination"),
        (tool.declaration.links == Some(true), "its links may be followed"),
    ];
    let notes: Vec<_> = notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect();
    [
        tool.name.clone(),
        tool.builtin.to_string(),
        tool.effect.to_string(),
        tool.capability.to_string(),
        notes.join("; "),
    ]
}
