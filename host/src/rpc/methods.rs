//! The method table.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sluicegate_protocol::{
    ConversationId, CreateToken, Deleted, Empty, GrantRef, ListQuestions, ListRows, Method, Open, PermissionId,
    QuestionList, Reveal, RunOutcome, RunRef, RunScript, StopJob, TurnStart, text,
};
use sluicegate_scripts::{Backend, CancellationToken, Conversation, Engine, Started, Tool};

use super::event_list::Wanted;
use super::{Caller, Fault, Peer, Tokens};
use crate::parse_error::{self, did_you_mean};
use crate::{Error, ErrorKind};

/// What every connection of one process shares.
pub struct Service {
    pub engine: Engine,
    pub max_message_bytes: usize,
    pub network: Option<Network>,
}

/// What only the network server has.
pub struct Network {
    pub tokens: Tokens,
    /// Canonical.
    pub workspace_roots: Vec<PathBuf>,
}

pub struct Request {
    pub method: Method,
    pub conversation: ConversationId,
    params: Value,
}

pub type Lane = (ConversationId, Option<PermissionId>);

pub enum Served {
    Json(String),
    /// A run or a direct call that has begun. The conversation's later requests needn't wait for its end.
    /// It is given what fires if the caller goes away.
    Job(Box<dyn FnOnce(CancellationToken) -> BoxFuture<'static, Result<String, Fault>> + Send>),
    /// Yet to be read, which the conversation's later requests needn't wait for.
    Events(Wanted),
}

impl Request {
    /// For `conversation.open`: whether its connection wants `script.call` events, if it says.
    pub fn call_events(&self) -> Option<bool> {
        self.params["callEvents"].as_bool().filter(|_| self.method == Method::Open)
    }

    /// For `conversation.open`: the event after which its connection wants them, if it says.
    pub fn after(&self) -> Option<u64> {
        self.params["after"].as_u64().filter(|_| self.method == Method::Open)
    }

    /// The earlier requests that it has to begin after. That is its conversation's, unless it names something that has
    /// begun already and a person is waiting on it. An answer keeps its place among those to the same question.
    pub fn lane(&self) -> Option<Lane> {
        let question = match self.method {
            Method::Ping => return None,
            Method::Stop if self.params["toolUseId"].is_null() => return None,
            Method::Respond => Some(self.params["permissionId"].as_str()?.into()),
            _ => None,
        };
        Some((self.conversation.clone(), question))
    }

    pub fn new(name: &str, mut params: Value) -> Result<Self, Fault> {
        let Some(&method) = Method::ALL.iter().find(|method| method.name() == name) else {
            let guess = did_you_mean(name, Method::ALL.iter().map(|method| method.name()));
            return Err(Fault::no_method(format!("There is no method `{}`.{guess}", text::clip(name, 100))));
        };
        let is_a_list = matches!(method, Method::ListConversations | Method::ListActivity | Method::ListQuestions);
        if is_a_list || method == Method::Ping || method == Method::ListGrants && params["conversationId"].is_null() {
            // No conversation has the empty id, so no person's token is for it.
            let conversation = params["conversationId"].as_str().unwrap_or_default().into();
            let params = if params.is_null() { Value::Object(Default::default()) } else { params };
            return Ok(Self { method, conversation, params });
        }
        match params.as_object_mut().and_then(|fields| fields.shift_remove("conversationId")) {
            Some(Value::String(id)) => Ok(Self { method, conversation: id.into(), params }),
            _ => Err(Error::invalid("params must be an object that holds conversationId, as a string.").into()),
        }
    }
}

impl Service {
    /// `found` is told of the conversation before the method adds to its events.
    pub async fn serve(
        &self,
        request: Request,
        caller: &Caller,
        peer: Option<&Arc<Peer>>,
        mut found: impl FnMut(&Conversation),
    ) -> Result<Served, Fault> {
        // A socket outlasts its token if the conversation is deleted, and that id may then be another person's.
        if let Caller::Person { fingerprint, .. } = caller
            && self.engine.token(*fingerprint).await?.is_none()
        {
            let why = match caller.question() {
                Some(_) => "This token has ended, with its question.",
                None => "This token has ended. Ask the backend for a new one.",
            };
            return Err(Error::new(ErrorKind::Forbidden, why).into());
        }
        let Request { method, conversation: id, params } = request;
        let (chat, params) = match method {
            Method::Ping => return done(Ok(())),
            Method::ListConversations => return write(self.engine.conversations(read(params)?).await?),
            Method::ListActivity => return write(self.engine.activity(read(params)?).await?),
            Method::ListQuestions => {
                let mut list: ListQuestions = read(params)?;
                list.permission_id = list.permission_id.or_else(|| caller.question().cloned());
                list.permission_id.iter().try_for_each(|question| caller.may_see(question))?;
                return write(QuestionList { viewer: caller.viewer(), ..self.engine.questions(list).await? });
            }
            Method::ListGrants if id.as_str().is_empty() => return write(self.engine.grants(read(params)?).await?),
            Method::Release => {
                read::<Empty>(params)?;
                let is_own = |tool: &Arc<dyn Tool>| {
                    peer.is_some_and(|peer| std::ptr::addr_eq(Arc::as_ptr(peer), Arc::as_ptr(tool)))
                };
                return done(self.engine.release(&id, is_own).await);
            }
            Method::Delete => {
                read::<Empty>(params)?;
                return write(Deleted { deleted: self.engine.delete(&[id]).await?.remove(0)? });
            }
            Method::Open => {
                // Opening it may set a parked run going.
                match self.engine.conversation(&id).await {
                    Ok(chat) => found(&chat),
                    // A caller that reconnects gives no settings, and mustn't get a deleted one back without them.
                    Err(error) if !params["after"].is_null() => return Err(error.into()),
                    Err(_) => {}
                }
                (self.open(id, read(params)?, peer).await?, Value::Null)
            }
            _ => (self.engine.conversation(&id).await?, params),
        };
        // A token for one question is sent none of its conversation's events.
        if caller.question().is_none() {
            found(&chat);
        }
        match method {
            Method::Open => {
                let mut opened = chat.opened().await?;
                opened.workspace_roots = self.network.iter().flat_map(Network::roots).collect();
                opened.max_message_bytes = self.max_message_bytes as u64;
                write(opened)
            }
            Method::Taint => done(chat.taint(read(params)?).await),
            Method::Check => write(read::<Empty>(params).map(|_| chat.check())?.await?),
            Method::Events => Ok(Served::Events(Wanted::new(chat, read(params)?)?)),
            Method::Reveal => write(Reveal { text: chat.reveal(&read::<Reveal>(params)?.text).await? }),
            Method::TurnStart => write(chat.start_turn(&read::<TurnStart>(params)?.message).await?),
            Method::TurnEnd => done(read::<Empty>(params).map(|_| chat.end_turn())?.await),
            Method::RunScript => {
                let script: RunScript = read(params)?;
                let one_way = || Error::invalid("repair: the host can't call back over POST. Use the WebSocket.");
                let repairer = script.repair.then(|| peer.map(Peer::repairer).ok_or_else(one_way)).transpose()?;
                Ok(job(chat.start_script(script, repairer).await?))
            }
            Method::CallTool => Ok(job(chat.start_call(read(params)?).await?)),
            Method::Respond => write(chat.respond(caller.signed(read(params)?)?).await?),
            Method::ListConversations | Method::ListActivity | Method::ListQuestions => {
                unreachable!("lists are served above")
            }
            Method::Release | Method::Delete | Method::Ping => unreachable!("these are served above"),
            Method::Plan => {
                let rows: ListRows = read(params)?;
                caller.may_see(&rows.permission_id)?;
                write(chat.plan(rows).await?)
            }
            Method::ListGrants => write(read::<Empty>(params).map(|_| chat.grants())?.await?),
            Method::WithdrawGrant => done(chat.withdraw_grant(&read::<GrantRef>(params)?.grant_id).await),
            Method::Stop => done(match read(params)? {
                StopJob { run_id: Some(run), tool_use_id: None, .. } => chat.stop(&run).await,
                StopJob { run_id: None, tool_use_id: Some(id), .. } => chat.stop_tool_use(id).await,
                _ => Err(Error::invalid("Give either runId or toolUseId.")),
            }),
            Method::Undo => write(chat.undo(read(params)?).await?),
            Method::Outcome => {
                let RunOutcome { run_id, success, .. } = read(params)?;
                done(chat.outcome(&run_id, success).await)
            }
            Method::Explain => write(chat.explain(&read::<RunRef>(params)?.run_id).await?),
            Method::CreateToken => match &self.network {
                Some(network) => {
                    write(network.tokens.mint(&self.engine, chat.id(), read::<CreateToken>(params)?).await?)
                }
                None => Err(Fault::no_method("Only `sluicegate serve --listen` has tokens.".to_owned())),
            },
        }
    }

    async fn open(&self, id: ConversationId, mut open: Open, peer: Option<&Arc<Peer>>) -> Result<Conversation, Error> {
        if let (Some(network), Some(workspace)) = (&self.network, &mut open.workspace) {
            *workspace = network.confine(workspace)?;
        }
        let declare = |spec| match peer {
            Some(peer) => Ok((spec, peer.clone() as Arc<dyn Tool>)),
            None => Err(Error::invalid("tools: the host can't call back over POST. Declare them over the WebSocket.")),
        };
        let tools = open.tools.take().map(|specs| specs.into_iter().map(declare).collect()).transpose()?;
        if open.inspect == Some(true) && peer.is_none() {
            return Err(Error::invalid("inspect: the host can't call back over POST. Use the WebSocket."));
        }
        if open.model == Some(true) && peer.is_none() {
            return Err(Error::invalid("model: the host can't call back over POST. Use the WebSocket."));
        }
        let [inspector, model] = [open.inspect, open.model].map(|is_offered| {
            peer.filter(|_| is_offered == Some(true) || tools.is_some()).map(|it| it.clone() as Arc<dyn Tool>)
        });
        let connection = peer.map(|it| it.clone() as Arc<dyn Tool>);
        self.engine.open_from(connection, id, open, Some(Backend { tools, inspector, model })).await
    }
}

impl Network {
    fn roots(&self) -> impl Iterator<Item = String> {
        self.workspace_roots.iter().map(|root| root.display().to_string())
    }

    /// The workspace's real path, if that lies under a root. A relative one starts from the first root.
    fn confine(&self, workspace: &Path) -> Result<PathBuf, Error> {
        let real = self.workspace_roots.first().and_then(|first| first.join(workspace).canonicalize().ok());
        // One message for both, so that it doesn't tell which paths exist outside the roots.
        real.filter(|real| self.workspace_roots.iter().any(|root| real.starts_with(root))).ok_or_else(|| {
            let roots = match self.workspace_roots.is_empty() {
                true => "This server has none".to_owned(),
                false => format!("The roots are {}", text::list(self.roots(), 10)),
            };
            let why = format!(
                "workspace: {} is not an existing folder under a workspace root. {roots}. The operator adds one with \
                 --workspace-root, or server.workspace_roots in the configuration.",
                text::clip(&workspace.to_string_lossy(), 200)
            );
            Error::new(ErrorKind::Forbidden, why)
        })
    }
}

pub fn read<T: DeserializeOwned>(params: Value) -> Result<T, Error> {
    parse_error::read(params).map_err(|error| {
        let field = if error.path().iter().next().is_some() { error.path().to_string() } else { "params".to_owned() };
        Error::invalid(format!("{}: {}.", text::clip(&field, 200), error.inner()))
    })
}

fn write(result: impl Serialize) -> Result<Served, Fault> {
    serde_json::to_string(&result).map(Served::Json).map_err(Fault::internal)
}

fn job<T: Serialize + Send + 'static>(job: Started<T>) -> Served {
    let write = |result: Result<T, Error>| serde_json::to_string(&result?).map_err(Fault::internal);
    Served::Job(Box::new(move |caller_gone| job.result_unless(caller_gone).map(write).boxed()))
}

fn done(outcome: Result<(), Error>) -> Result<Served, Fault> {
    write(outcome.map(|()| Empty::default())?)
}
