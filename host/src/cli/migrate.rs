//! `sluicegate migrate`: copies the SQLite journal into PostgreSQL.

use std::process::ExitCode;

use sluicegate_protocol::text;

use super::{Shared, output};
use crate::Error;

pub fn run(shared: &Shared) -> Result<ExitCode, Error> {
    let (journal, folder) = (shared.config()?.sections.journal, shared.data_dir()?);
    if !folder.join("journal.sqlite").exists() {
        return Err(Error::invalid(format!(
            "There is no journal in {}. Name its folder with --data-dir.",
            folder.display()
        )));
    }
    let tables = journal.import(&folder)?;
    let count = |table: &str, noun| {
        text::count(
            tables.iter().filter(|(name, _)| *name == table).map(|(_, rows)| *rows as usize).sum::<usize>(),
            noun,
        )
    };
    output::print(&format!(
        "Copied {}, with {} and {}, to {}. The SQLite journal is still in {}.",
        count("conversations", "conversation"),
        count("events", "event"),
        count("activity", "change"),
        journal.shown_url()?.unwrap_or_default(),
        folder.display()
    ))?;
    Ok(ExitCode::SUCCESS)
}
