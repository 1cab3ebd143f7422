//! Runs a test of the jail in a new worker.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::AsyncReadExt;

use super::program::Program;
use crate::job::{Attempt, Job, Probe};

impl Probe {
    /// Starts `program` as this probe and collects its attempts.
    pub async fn run(self, program: &Program) -> io::Result<Vec<Attempt>> {
        let (mut child, mut channel) = program.spawn(&Job::Probe(self), Stdio::null())?;
        let mut report = Vec::new();
        tokio::time::timeout(Duration::from_secs(60), channel.read_to_end(&mut report)).await??;
        child.wait().await?;
        Ok(serde_json::from_slice(&report)?)
    }
}
