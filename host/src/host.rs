//! Starting the host, from a configuration.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use sluicegate_protocol::{
    ActivityList, ConversationId, ConversationList, GrantList, ListActivity, ListConversations, ListGrants,
    ListQuestions, Open, QuestionList,
};
use sluicegate_runtime::Program;
use sluicegate_scripts::{Backend, Engine, Options};
use sluicegate_tools::{Builtins, Surroundings, Upstreams};

use crate::conversation::without_tools;
use crate::model::ModelOptions;
use crate::webhooks::WebhookOptions;
use crate::{Config, Conversation, Error, Tool};

/// Runs scripts for any number of conversations. Clones share one host.
#[derive(Clone)]
pub struct Host {
    engine: Engine,
}

/// The settings of a [`Host`] that has yet to start.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct HostBuilder {
    config: Config,
    data_dir: Option<PathBuf>,
    worker_program: Option<PathBuf>,
}

impl Host {
    /// A host with the default configuration, and its journal in memory.
    pub fn builder() -> HostBuilder {
        HostBuilder::default()
    }

    /// Opens a conversation with these tools. Opening it again replaces the tools, changes the settings that are
    /// given, and keeps the history.
    pub async fn open(
        &self,
        id: impl Into<ConversationId>,
        settings: Open,
        tools: impl IntoIterator<Item = Tool>,
    ) -> Result<Conversation, Error> {
        let backend = Backend { tools: Some(tools.into_iter().map(Tool::into_parts).collect()), ..Backend::default() };
        let opened = self.engine.open(id.into(), without_tools(settings)?, Some(backend)).await?;
        Ok(Conversation::new(self.engine.clone(), opened))
    }

    /// The conversations in the journal, a page at a time.
    pub async fn conversations(&self, list: ListConversations) -> Result<ConversationList, Error> {
        self.engine.conversations(list).await
    }

    /// The questions that wait, oldest first and a page at a time.
    pub async fn questions(&self, list: ListQuestions) -> Result<QuestionList, Error> {
        self.engine.questions(list).await
    }

    /// The person's "always" answers that still stand, in any conversation, a page at a time.
    pub async fn grants(&self, list: ListGrants) -> Result<GrantList, Error> {
        self.engine.grants(list).await
    }

    /// A conversation that was opened before, with its tools as they are: enough to answer its questions.
    pub async fn conversation(&self, id: impl Into<ConversationId>) -> Result<Conversation, Error> {
        Ok(Conversation::new(self.engine.clone(), self.engine.conversation(&id.into()).await?))
    }

    /// The changes that were let through, newest first and a page at a time.
    pub async fn activity(&self, list: ListActivity) -> Result<ActivityList, Error> {
        self.engine.activity(list).await
    }

    /// Stops a conversation's work, and erases all of its content. Says whether there was such a conversation.
    pub async fn delete(&self, id: impl Into<ConversationId>) -> Result<bool, Error> {
        self.engine.delete(&[id.into()]).await?.remove(0)
    }

    /// Refuses new work, gives what is running up to `grace` to finish, stops the rest, and flushes the journal.
    pub async fn shutdown(&self, grace: Duration) {
        self.engine.shutdown(grace).await;
    }
}

impl HostBuilder {
    /// Sets the limits, the gate's rules and the rest.
    pub fn config(self, config: Config) -> Self {
        Self { config, ..self }
    }

    /// Keeps the journal in this folder, so that events, taint and Undo outlast the process.
    pub fn data_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { data_dir: Some(folder.into()), ..self }
    }

    /// Runs scripts in this program instead of the current one. It must call [`worker_entry`](crate::worker_entry)
    /// and be of this release, as the `sluicegate` binary does.
    pub fn worker_program(self, program: impl Into<PathBuf>) -> Self {
        Self { worker_program: Some(program.into()), ..self }
    }

    /// Starts the host. Call it inside a Tokio runtime.
    pub fn start(self) -> Result<Host, Error> {
        if tokio::runtime::Handle::try_current().is_err() {
            return Err(Error::unavailable("A host must be started inside a Tokio runtime."));
        }
        Ok(Host { engine: Engine::start(self.options()?.0)? })
    }

    /// What the engine starts from, and the MCP servers in it. A command may adjust it first.
    pub(crate) fn options(self) -> Result<(Options, Arc<Upstreams>), Error> {
        let program = match self.worker_program {
            Some(path) if path.is_file() => Program::at(path),
            Some(path) => return Err(Error::invalid(format!("The worker program {} is not a file.", path.display()))),
            None => Program::current().ok_or_else(|| {
                Error::invalid(
                    "There is no program to run scripts in. Call sluicegate::worker_entry() first in main, or give \
                     the path of the sluicegate binary to HostBuilder::worker_program.",
                )
            })?,
        };
        let Config { sections, file, mcp_files } = self.config;
        let builtins = Arc::new(Builtins::new(sections.web, sections.shell));
        let flags = file.iter().map(|file| ("config", file)).chain(mcp_files.iter().map(|file| ("mcp-config", file)));
        let flags = flags.chain(self.data_dir.iter().map(|folder| ("data-dir", folder)));
        let around = Surroundings {
            data_dir: self.data_dir.as_deref(),
            login_flags: flags.map(|(name, path)| crate::cli::path_flag(name, path)).collect(),
        };
        let upstreams = Upstreams::new(builtins, &sections.mcp, &sections.openapi, around);
        let upstreams = Arc::new(upstreams.map_err(Error::invalid)?);
        // A description decides where a credential is sent, and which calls count as reads.
        let descriptions = sections.openapi.into_values().map(|api| api.spec);
        let signing_secrets: Vec<_> = sections.webhooks.iter().filter_map(WebhookOptions::secret).collect();
        let model_key = Vec::from_iter(sections.model.as_ref().and_then(ModelOptions::key));
        let options = Options {
            model: sections.model.as_ref().map(ModelOptions::server).transpose()?,
            webhooks: sections.webhooks.iter().map(WebhookOptions::receiver).collect::<Result<_, _>>()?,
            program,
            data_dir: self.data_dir,
            repairer: sections.repair.repairer(),
            secrets: [&sections.redact.secrets(), upstreams.secrets(), &signing_secrets, &model_key].concat(),
            limits: sections.limits,
            rules: sections.gate,
            profiles: sections.profiles,
            runtime: sections.runtime,
            journal: sections.journal,
            own_files: file.into_iter().chain(mcp_files).chain(descriptions).collect(),
            catalogue: upstreams.clone(),
        };
        Ok((options, upstreams))
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").finish_non_exhaustive()
    }
}
