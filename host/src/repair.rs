//! The operator's repair command, for fronts that have no backend to ask.

use std::process::Stdio;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use sluicegate_protocol::RepairRequest;
use sluicegate_scripts::Repairer;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

/// Far more than any script may hold, so that a longer one is refused as too long and never run cut short.
const MOST_BYTES: u64 = 16 << 20;

/// One second chance for a script that fails before it has changed anything.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RepairOptions {
    /// A program and its arguments. It reads the failure as JSON, and prints the new script or nothing.
    command: Vec<String>,
}

impl RepairOptions {
    pub fn repairer(&self) -> Option<Repairer> {
        let command: Arc<[String]> = self.command.as_slice().into();
        command.first()?;
        Some(Arc::new(move |request| {
            let command = command.clone();
            Box::pin(async move {
                let printed = ask(&command, &request).await;
                printed
                    .inspect_err(|why| tracing::warn!("repair.command gave no script: {why}"))
                    .ok()
                    .filter(|script| !script.trim().is_empty())
            })
        }))
    }
}

async fn ask(command: &[String], request: &RepairRequest) -> std::io::Result<String> {
    let mut program = tokio::process::Command::new(&command[0]);
    let mut child =
        program.args(&command[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let (Some(mut input), Some(output)) = (child.stdin.take(), child.stdout.take()) else { return Ok(String::new()) };
    let (request, mut script, mut output) = (serde_json::to_vec(request)?, String::new(), output.take(MOST_BYTES));
    // It may answer without reading, so a failed write is no failure.
    let (_, read) = tokio::join!(async move { input.write_all(&request).await }, output.read_to_string(&mut script));
    drop(output);
    let status = child.wait().await?;
    if status.success() { read.map(|_| script) } else { Err(std::io::Error::other(status.to_string())) }
}
