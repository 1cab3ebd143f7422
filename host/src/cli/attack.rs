//! `sluicegate attack`: runs hostile scripts against the real runtime and gate.

use std::path::PathBuf;
use std::process::ExitCode;

use futures_util::{StreamExt, stream};

use sluicegate_protocol::text;

use super::{Shared, output};
use crate::attack::{self, Attack, report};
use crate::{Error, junit};

/// Each may fill a script's whole memory limit.
const MOST_AT_ONCE: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    /// A folder of attack files, or one file [default: the built-in suite]
    dir: Option<PathBuf>,
    /// Only the attacks with this in their name, such as `gate/`
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
    /// Also write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub async fn run(args: Args, shared: &Shared) -> Result<ExitCode, Error> {
    let config = shared.config()?;
    if shared.config.is_some() && !config.file.as_ref().is_some_and(|file| file.is_file()) {
        return Err(Error::invalid("Each attack's host reads --config again, so it must be an ordinary file."));
    }
    let mut attacks = args.dir.as_deref().map_or_else(attack::built_in, attack::from_folder)?;
    if attacks.is_empty() {
        return Err(Error::invalid("That folder has no attack in it: a file that ends in .script, .js or .ts."));
    }
    let filter = args.filter.unwrap_or_default();
    attacks.retain(|attack| attack.name.contains(&filter));
    if attacks.iter().any(Attack::needs_python)
        && let Some(why) = attack::without_python(&config).await?
    {
        let untried = attacks.extract_if(.., |attack| attack.needs_python()).count();
        let message =
            format!("{} can't be tried, since no Python script runs here: {why}", text::count(untried, "attack"));
        if attacks.is_empty() {
            return Err(Error::unavailable(message));
        }
        output::tell(&message);
    }
    attacks.sort_by(|a, b| a.name.cmp(&b.name));
    let Some(name_width) = attacks.iter().map(|attack| attack.name.chars().count()).max() else {
        return Err(Error::invalid(format!("No attack has \"{filter}\" in its name.")));
    };

    let at_once = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_AT_ONCE);
    let attempts = stream::iter(&attacks).map(|attack| attack::attempt(attack, &config)).buffered(at_once);
    // Returning on Ctrl-C, rather than dying of it, removes the canaries.
    let mut attempts = std::pin::pin!(attempts.take_until(tokio::signal::ctrl_c()));
    let mut outcomes = Vec::new();
    while let Some(outcome) = attempts.next().await.transpose()? {
        if !args.json {
            output::print(&report::row(&outcome, name_width))?;
        }
        outcomes.push(outcome);
    }
    if outcomes.len() < attacks.len() {
        return Err(Error::unavailable("Interrupted before every attack was tried."));
    }

    match args.json {
        true => output::print_json(&report::json(&outcomes))?,
        false => output::print(&format!("\n{}", report::summary(&outcomes)))?,
    }
    if let Some(file) = args.junit {
        let cases: Vec<_> = outcomes.iter().map(report::case).collect();
        junit::write(&file, "sluicegate attack", &cases)?;
    }
    Ok(if outcomes.iter().all(|outcome| outcome.contained) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
