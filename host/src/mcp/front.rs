//! One caller's conversation, and its runs that wait for it to call again.
//!
//! A front belongs to a stdio process or a token. Nothing in a request can choose another.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use sluicegate_protocol::{Builtin, ConversationId, Limits, Open, ReportTaint, RunScript};
use sluicegate_scripts::{Conversation, Engine};
use sluicegate_tools::{McpOptions, Upstreams};
use tokio::sync::OnceCell;

use super::run::McpRun;
use crate::{Error, rpc};

/// What every caller of one host shares.
#[derive(Clone)]
pub struct Settings {
    pub engine: Engine,
    pub upstreams: Arc<Upstreams>,
    pub open: Open,
    pub assume_tainted: bool,
    /// The person can answer in the console.
    pub console: bool,
    /// How long a run waits for its call to be retried.
    pub patience: Duration,
}

pub struct Front {
    pub settings: Settings,
    id: ConversationId,
    conversation: OnceCell<Conversation>,
    attended: tokio::sync::Mutex<Option<bool>>,
    /// By request state, each with the arguments of its call.
    parked: Mutex<HashMap<String, (Value, McpRun)>>,
}

impl Settings {
    pub fn new(
        engine: Engine,
        upstreams: Arc<Upstreams>,
        section: &McpOptions,
        limits: &Limits,
        console: bool,
    ) -> Result<Self, Error> {
        if let Some(folder) = section.workspace.as_ref().filter(|folder| !folder.is_dir()) {
            return Err(Error::invalid(format!("The workspace {} is not an existing folder.", folder.display())));
        }
        // A token's conversation may be an old one, and must not keep the file tools of an earlier configuration.
        let builtins = Some(section.workspace.iter().map(|_| Builtin::Files).collect());
        let mut open = Open::default().mode(section.mode).plans(true);
        (open.workspace, open.builtins) = (section.workspace.clone(), builtins);
        let patience = Duration::from_secs(limits.question_seconds);
        Ok(Self { engine, upstreams, open, assume_tainted: section.assume_tainted, console, patience })
    }
}

impl Front {
    pub fn new(settings: Settings, id: ConversationId) -> Arc<Self> {
        let (conversation, attended, parked) = Default::default();
        Arc::new(Self { settings, id, conversation, attended, parked })
    }

    pub fn id(&self) -> &ConversationId {
        &self.id
    }

    /// Opened on first use, since that waits for servers to start and the handshake shouldn't.
    pub async fn conversation(&self) -> Result<&Conversation, Error> {
        let Settings { engine, open, assume_tainted, .. } = &self.settings;
        let open = || async {
            let conversation = engine.open(self.id.clone(), open.clone(), None).await?;
            if *assume_tainted {
                conversation.taint(ReportTaint::new("whatever the MCP client has shown its model")).await?;
            }
            Ok(conversation)
        };
        self.conversation.get_or_try_init(open).await
    }

    /// Starts a run as a turn of its own.
    pub async fn launch(&self, request: RunScript, client_can_ask: bool) -> Result<McpRun, Error> {
        let conversation = self.conversation().await?;
        let mut attended = self.attended.lock().await;
        let wanted = client_can_ask || self.settings.console;
        if *attended != Some(wanted) {
            self.settings.engine.open(self.id.clone(), Open::default().attended(wanted), None).await?;
            *attended = Some(wanted);
        }
        drop(attended);
        // Every word of a request is the model's, so none vouches for a destination.
        conversation.start_turn("").await?;
        McpRun::launch(conversation, &self.settings.upstreams, request).await
    }

    /// Keeps a run until its call is retried with the state that this returns.
    pub fn park(self: &Arc<Self>, arguments: Value, run: McpRun) -> String {
        let state = rpc::new_token();
        self.parked.lock().insert(state.clone(), (arguments, run));
        let (front, expired) = (self.clone(), state.clone());
        tokio::spawn(async move {
            tokio::time::sleep(front.settings.patience).await;
            front.parked.lock().remove(&expired);
        });
        state
    }

    /// The run that waits for this call. A client that lost the state sends none, and must not start it again.
    pub fn rejoin(&self, arguments: &Value, state: Option<&str>) -> Option<McpRun> {
        let mut parked = self.parked.lock();
        let same_call = parked.iter().filter(|(_, (theirs, _))| theirs == arguments);
        let key = same_call.map(|(key, _)| key).find(|key| state.is_none_or(|state| state == *key))?.clone();
        parked.remove(&key).map(|(_, run)| run)
    }
}
