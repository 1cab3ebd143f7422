//! Finding the durable runs that aren't over, without loading their conversations.

use std::collections::BTreeSet;

use sluicegate_journal::{Job, JobId, JournalError};
use sluicegate_protocol::{ConversationId, RunId};

use super::Engine;
use crate::error::Result;
use crate::toolbox::upstream_named;

#[derive(Clone, Debug)]
pub struct DurableRun {
    pub conversation: ConversationId,
    pub id: RunId,
    /// The `seq` of the event before its first.
    pub after: u64,
}

/// What a run had when it began, and would lack if it went on without a backend in this process.
#[derive(Clone, Debug)]
pub enum MissingDependency {
    Backend,
    /// The MCP tools that its script names.
    Tools(BTreeSet<String>),
}

impl Engine {
    /// Newest first.
    pub async fn durable_runs(&self) -> Result<Vec<DurableRun>> {
        let run = |Job { id, conversation, first_seq, .. }| match id {
            JobId::Run(id) => Some(DurableRun { conversation, id, after: first_seq.saturating_sub(1) }),
            JobId::Call(_) => None,
        };
        Ok(self.store().durable_runs().await?.into_iter().filter_map(run).collect())
    }

    /// Starts the MCP servers, to see what they offer.
    pub async fn lack(&self, run: &RunId) -> Result<Option<MissingDependency>> {
        let header = match self.store().replay(&JobId::Run(run.clone())).await {
            Ok(Some(replay)) => replay.header,
            // Loading its conversation ends such a run, and says why.
            Ok(None) | Err(JournalError::DamagedRecord { .. }) => return Ok(None),
            Err(error) => return Err(error.into()),
        };
        if header.has_backend {
            return Ok(Some(MissingDependency::Backend));
        }
        let Some(attempt) = header.attempt else { return Ok(None) };
        let mut missing = upstream_named(&attempt.tools, &attempt.script);
        let catalogue = &self.0.host.toolboxes.catalogue;
        // By their full names, since a bare one doesn't say which server to wait for.
        catalogue.prepare(&Vec::from_iter(missing.iter().map(String::as_str)).join(" ")).await;
        let offered = catalogue.tools(&[]);
        missing.retain(|tool| offered.iter().all(|it| it.spec().name != *tool));
        Ok((!missing.is_empty()).then_some(MissingDependency::Tools(missing)))
    }
}
