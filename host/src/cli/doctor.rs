//! `sluicegate doctor`: tries each layer of the jail from the inside, and reports what holds.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::process::ExitCode;

use serde::Serialize;
use sluicegate_protocol::frame::Layer;
use sluicegate_runtime::{Pool, PoolOptions, Probe, Program, Settings, time_zone_data};

use super::{Shared, output};
use crate::Error;

#[derive(clap::Args)]
pub struct Args {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Finding {
    name: String,
    in_force: bool,
    detail: String,
}

pub async fn run(args: Args, shared: &Shared) -> Result<ExitCode, Error> {
    let config = shared.config()?.sections;
    let settings = Settings::new(config.limits.memory_mb, config.runtime.jit);
    let layers = try_layers(settings, config.runtime.fork)
        .await
        .map_err(|error| Error::unavailable(format!("Can't try the jail: {error}.")))?;
    let whole = layers.iter().all(|layer| layer.in_force);
    let shell = sluicegate_tools::shell_jail();
    let shell = Finding {
        name: "shell jail".into(),
        in_force: shell.is_ok(),
        detail: shell.err().unwrap_or_else(|| "confines the Bash tool".into()),
    };

    let zones = time_zone_data();

    if args.json {
        output::print_json(
            &serde_json::json!({"jailed": whole, "layers": layers, "shell": shell, "timeZoneData": zones}),
        )?;
    } else {
        let rows = layers
            .iter()
            .chain([&shell])
            .map(|it| [it.name.clone(), if it.in_force { "in force" } else { "MISSING" }.into(), it.detail.clone()]);
        output::print(&output::table(["LAYER", "STATE", "DETAIL"], rows))?;
        output::print(match (whole, config.runtime.require_jail) {
            (true, _) => "\nScripts run inside the whole jail.",
            (false, true) => "\nA part of the jail is missing, and require_jail is set, so no script will run.",
            (false, false) => {
                "\nScripts will run without a part of the jail. To refuse them, set runtime.require_jail."
            }
        })?;
        output::print(&format!("JavaScript's dates follow release {zones} of the time zone database."))?;
    }
    Ok(if whole { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn try_layers(settings: Settings, fork: bool) -> io::Result<Vec<Finding>> {
    let program = Program::current().ok_or_else(|| io::Error::other("this program can't be started as a worker"))?;
    let pool = Pool::new(program.clone(), settings.clone(), PoolOptions { warm: 0, require_jail: false, fork })?;
    let (_, claimed) = pool.take(sluicegate_runtime::Priority::Normal).await.map_err(io::Error::other)?;
    pool.close().await;

    let (file, listener) = (tempfile::NamedTempFile::new()?, TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?);
    let probe = Probe { settings, layers: None, file: file.path().into(), port: listener.local_addr()?.port() };
    let mut findings = Vec::new();
    for Layer { name, missing } in claimed {
        // Alone, so that no layer gets the credit for another's work.
        let attempts = Probe { layers: Some(vec![name.clone()]), ..probe.clone() }.run(&program).await?;
        let (passed, stopped): (Vec<_>, Vec<_>) =
            attempts.into_iter().filter(|attempt| attempt.layer == name).partition(|attempt| attempt.succeeded);
        let in_force = missing.is_none() && passed.is_empty();
        let (verb, attempts) = if in_force { ("failed to", stopped) } else { ("could still", passed) };
        let attempts: Vec<_> = attempts.into_iter().map(|attempt| attempt.what).collect();
        let detail = missing.unwrap_or_else(|| format!("native code {verb} {}", attempts.join(", ")));
        findings.push(Finding { name, in_force, detail });
    }
    Ok(findings)
}
