//! Where a conversation's toolbox comes from. Conversations with the same tools share one, and an idle one holds none.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sluicegate_gate::{Origin, Rules};
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{Builtin, Grant, Limits, Servers, ToolSpec, json};
use tokio::sync::watch;

use super::{ServerValues, Toolbox, infer_tool};
use crate::error::{Error, Result};
use crate::tool::{Catalogue, Declared, ServerChoice, Tool};

const MOST_REPLICAS: usize = 4;
const EVERY_BUILTIN: [Builtin; 3] = [Builtin::Files, Builtin::Shell, Builtin::Web];

/// A backend's tools: each declaration with what runs it.
pub type BackendTools = Vec<(ToolSpec, Arc<dyn Tool>)>;

/// What a backend gives with `conversation.open`. What it leaves out stays as it was.
#[derive(Clone, Default)]
pub struct Backend {
    pub tools: Option<BackendTools>,
    /// What inspects every change, in a conversation that has `inspect`.
    pub inspector: Option<Arc<dyn Tool>>,
    /// What answers `infer`, in a conversation that has `model`.
    pub model: Option<Arc<dyn Tool>>,
}

/// Every toolbox that is in use.
pub struct Toolboxes {
    pub catalogue: Arc<dyn Catalogue>,
    rules: Arc<Rules>,
    /// Of the host's own secrets.
    redactor: Arc<Redactor>,
    /// The host's own.
    model: Option<Arc<dyn Tool>>,
    parallel_inferences: u16,
    built: Mutex<HashMap<Contents, Weak<Toolbox>>>,
    declarations: Mutex<HashSet<Arc<str>>>,
    /// The names in `[gate.tools]` that a conversation was found to lack, so that each is warned of once.
    checked_rules: Mutex<HashSet<String>>,
}

/// A live toolbox holds its catalogue and its functions, so their addresses name them for as long as it can be found.
#[derive(PartialEq, Eq, Hash)]
struct Contents {
    catalogue: usize,
    catalogue_version: u64,
    builtins: Vec<Builtin>,
    declarations: Option<Arc<str>>,
    functions: Vec<usize>,
    model: Option<usize>,
}

/// One conversation's tools. The backend's belong to a connection, so the journal doesn't keep them.
pub struct ToolSource {
    toolboxes: Arc<Toolboxes>,
    choice: watch::Sender<Choice>,
    /// Of the host's secrets, and the values that this conversation has for its servers.
    pub redactor: Arc<Redactor>,
}

#[derive(Clone, Default)]
pub struct Choice {
    generation: u64,
    offer: Offer,
    /// Absent until a backend has declared any in this process.
    backend: Option<Packed>,
    inspector: Option<Arc<dyn Tool>>,
    model: Option<Arc<dyn Tool>>,
    /// Absent until a backend has given `servers` in this process.
    values: Option<ServerValues>,
    /// The host's tools for this offer and these values. It is kept so that its servers' lists are.
    catalogue: Option<Arc<dyn Catalogue>>,
    /// Other connections that declared the same tools earlier. One takes over if this one leaves.
    replicas: Vec<Packed>,
    /// With the catalogue's version when it was built.
    toolbox: Option<(u64, Arc<Toolbox>)>,
    /// Those of runs that have kept other built-ins, held so that they aren't built again for each call.
    kept: HashMap<Vec<Builtin>, Arc<Toolbox>>,
}

/// The settings of a conversation that bear on its tools.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Offer {
    pub builtins: Vec<Builtin>,
    pub without_scripts: bool,
    pub inspects_changes: bool,
    /// Whether its backend answers `infer`, or nobody does. If it hasn't said, the host does if it can.
    pub model: Option<bool>,
    /// Its profile's.
    pub limits: Option<Arc<Limits>>,
    pub tenant: Option<String>,
    pub user_id: Option<String>,
    /// Without their values.
    pub servers: Option<Servers>,
}

/// A backend's tools in little memory.
#[derive(Clone)]
struct Packed {
    /// As JSON.
    declarations: Arc<str>,
    functions: Arc<[Arc<dyn Tool>]>,
}

impl Choice {
    /// Whether the conversation names a server whose values this process hasn't been given.
    fn lacks_values(&self) -> bool {
        let is_given = |name| self.values.as_ref().is_some_and(|values| values.servers.contains_key(name));
        self.offer.servers.iter().flatten().any(|(name, variables)| !variables.0.is_empty() && !is_given(name))
    }

    /// Whether a backend has said what it does here, and is still there to do it.
    fn is_served(&self) -> bool {
        let tools = self.backend.as_ref().map(|packed| !packed.is_gone());
        match self.hooks().next().is_some() {
            true => tools != Some(false) && self.hooks().all(|hook| hook.is_some_and(|it| !it.is_gone())),
            false => tools.unwrap_or(self.values.is_some()),
        }
    }

    /// What its backend has to give besides tools, each if it has.
    fn hooks(&self) -> impl Iterator<Item = Option<&Arc<dyn Tool>>> + use<'_> {
        let inspector = self.offer.inspects_changes.then_some(self.inspector.as_ref());
        inspector.into_iter().chain((self.offer.model == Some(true)).then_some(self.model.as_ref()))
    }

    fn promote_replica(&mut self) {
        self.replicas.retain(|replica| !replica.is_gone());
        if !self.replicas.is_empty() {
            let replica = self.replicas.remove(0);
            self.inspector = Some(replica.functions[0].clone());
            self.model = Some(replica.functions[0].clone());
            self.backend = Some(replica);
            self.toolbox = None;
        }
    }
}

impl Packed {
    fn is_gone(&self) -> bool {
        self.functions.iter().any(|function| function.is_gone())
    }

    /// A connection runs all of its tools itself, and inspects changes too.
    fn can_replace(&self, other: &Self) -> bool {
        let is_another = |(own, other): (&Arc<dyn Tool>, _)| own.is_connection() && !Arc::ptr_eq(own, other);
        self.declarations == other.declarations
            && self.functions.first().zip(other.functions.first()).is_some_and(is_another)
            && !self.is_gone()
    }
}

impl Toolboxes {
    pub fn new(
        catalogue: Arc<dyn Catalogue>,
        rules: Arc<Rules>,
        redactor: Arc<Redactor>,
        model: Option<Arc<dyn Tool>>,
        limits: &Limits,
    ) -> Self {
        Self {
            catalogue,
            rules,
            redactor,
            model,
            parallel_inferences: limits.parallel_inferences,
            built: Mutex::default(),
            declarations: Mutex::default(),
            checked_rules: Mutex::default(),
        }
    }

    /// Forgets what no conversation uses any more.
    pub fn sweep(&self) {
        self.built.lock().retain(|_, toolbox| toolbox.strong_count() > 0);
        self.declarations.lock().retain(|text| Arc::strong_count(text) > 1);
    }

    fn pack(&self, tools: BackendTools) -> Packed {
        let (specs, functions): (Vec<_>, Vec<_>) = tools.into_iter().unzip();
        let text: Arc<str> = serde_json::to_string(&specs).expect("declarations have only string keys").into();
        let mut known = self.declarations.lock();
        let declarations = known.get(&text).cloned().unwrap_or(text);
        known.insert(declarations.clone());
        Packed { declarations, functions: functions.into() }
    }

    fn select(&self, offer: &Offer, values: Option<&ServerValues>) -> Arc<dyn Catalogue> {
        let choice = ServerChoice {
            tenant: offer.tenant.as_deref(),
            user_id: offer.user_id.as_deref(),
            named: offer.servers.as_ref(),
            values: values.map(|values| &values.servers),
        };
        self.catalogue.select(&choice).unwrap_or_else(|| self.catalogue.clone())
    }

    fn catalogue_of(&self, choice: &mut Choice) -> Arc<dyn Catalogue> {
        choice.catalogue.get_or_insert_with(|| self.select(&choice.offer, choice.values.as_ref())).clone()
    }

    fn get(&self, builtins: &[Builtin], choice: &mut Choice) -> Result<(u64, Arc<Toolbox>)> {
        let catalogue = &self.catalogue_of(choice);
        let backend = choice.backend.as_ref();
        let model = choice.offer.model.map_or(self.model.as_ref(), |is_own| choice.model.as_ref().filter(|_| is_own));
        let functions = backend.into_iter().flat_map(|packed| packed.functions.iter());
        let contents = Contents {
            catalogue: Arc::as_ptr(catalogue).addr(),
            catalogue_version: catalogue.version(),
            builtins: builtins.to_vec(),
            declarations: backend.map(|packed| packed.declarations.clone()),
            functions: functions.clone().map(|function| Arc::as_ptr(function).addr()).collect(),
            model: model.map(|model| Arc::as_ptr(model).addr()),
        };
        let version = contents.catalogue_version;
        if let Some(toolbox) = self.built.lock().get(&contents).and_then(Weak::upgrade) {
            return Ok((version, toolbox));
        }
        let specs: Vec<ToolSpec> = json::parse(contents.declarations.as_deref().unwrap_or("[]"), json::MAX_DEPTH)
            .map_err(|why| Error::invalid(format!("The tools can't be declared: {why}.")))?;
        let own = specs
            .into_iter()
            .zip(functions)
            .map(|(spec, function)| Declared::new(spec, Origin::Backend, function.clone()));
        let tools = catalogue.tools(builtins).into_iter().map(Ok).chain(own).collect::<Result<_>>()?;
        let infer = model.map(|model| infer_tool::declare(model.clone(), self.parallel_inferences));
        let toolbox = Arc::new(Toolbox::new(tools, infer, &self.rules, catalogue.clone())?);
        self.built.lock().insert(contents, Arc::downgrade(&toolbox));
        Ok((version, toolbox))
    }
}

impl ToolSource {
    pub fn new(toolboxes: Arc<Toolboxes>) -> Self {
        Self { redactor: Arc::new(toolboxes.redactor.fork()), toolboxes, choice: watch::Sender::default() }
    }

    pub fn catalogue(&self) -> Arc<dyn Catalogue> {
        let mut catalogue = self.choice.borrow().catalogue.clone();
        if catalogue.is_none() {
            self.amend(|choice| catalogue = Some(self.toolboxes.catalogue_of(choice)));
        }
        catalogue.expect("amend calls its closure")
    }

    pub fn toolbox(&self) -> Result<Arc<Toolbox>> {
        self.fail_over();
        let version = self.catalogue().version();
        if let Some((_, toolbox)) = self.choice.borrow().toolbox.as_ref().filter(|(built, _)| *built == version) {
            return Ok(toolbox.clone());
        }
        let mut built = None;
        self.amend(|choice| {
            let toolbox = self.toolboxes.get(&choice.offer.builtins.clone(), choice);
            built = Some(toolbox.map(|it| choice.toolbox.insert(it).1.clone()));
        });
        built.expect("amend calls its closure")
    }

    /// The toolbox with these built-ins in the place of the conversation's.
    pub fn toolbox_with(&self, builtins: &[Builtin]) -> Result<Arc<Toolbox>> {
        self.fail_over();
        let mut choice = self.choice.borrow().clone();
        let (_, toolbox) = self.toolboxes.get(builtins, &mut choice)?;
        self.amend(|choice| drop(choice.kept.insert(builtins.to_vec(), toolbox.clone())));
        Ok(toolbox)
    }

    /// Checks a new choice of tools, and changes nothing.
    pub fn prepare(
        &self,
        offer: Offer,
        Backend { tools, inspector, model }: Backend,
        values: Option<ServerValues>,
    ) -> Result<Choice> {
        let backend = tools.map(|tools| self.toolboxes.pack(tools)).or_else(|| self.choice.borrow().backend.clone());
        let inspector = inspector.or_else(|| self.choice.borrow().inspector.clone());
        let model = model.or_else(|| self.choice.borrow().model.clone());
        let known = self.choice.borrow().values.clone();
        let values = values.map(|values| values.replacing(known.as_ref())).or(known);
        let mut choice = Choice { offer, backend, inspector, model, values, ..Choice::default() };
        choice.toolbox = Some(self.toolboxes.get(&choice.offer.builtins.clone(), &mut choice)?);
        let earlier = self.choice.borrow();
        let is_replica = |other: &&Packed| choice.backend.as_ref().is_some_and(|backend| other.can_replace(backend));
        let replicas =
            earlier.backend.iter().chain(&earlier.replicas).filter(is_replica).take(MOST_REPLICAS).cloned().collect();
        Ok(Choice { replicas, ..choice })
    }

    /// Refuses a grant for a tool that `choice` lacks. An operator's rule for one gets a warning, since another
    /// conversation may have that tool.
    pub fn check_names(&self, choice: &Choice, grants: &[Grant]) -> Result<()> {
        let Some((_, toolbox)) = &choice.toolbox else { return Ok(()) };
        if let Some((grant, hint)) = grants.iter().find_map(|it| Some((it, toolbox.hint_if_missing(&it.tool)?))) {
            return Err(Error::invalid(format!("grants: this conversation has no tool {:?}.{hint}", grant.tool)));
        }
        let Toolboxes { rules, catalogue, checked_rules, .. } = &*self.toolboxes;
        for name in rules.named_tools() {
            let Some(hint) = toolbox.hint_if_missing(name) else { continue };
            let is_builtin = || catalogue.tools(&EVERY_BUILTIN).iter().any(|tool| tool.spec().name == name);
            if checked_rules.lock().insert(name.to_owned()) && !is_builtin() {
                tracing::warn!("[gate] has a rule for {name:?}, and a conversation has no such tool.{hint}");
            }
        }
        Ok(())
    }

    /// The conversation has been opened with these.
    pub fn declare(&self, choice: Choice) {
        if let Some(values) = &choice.values
            && let Err(error) = self.redactor.set(&self.toolboxes.redactor, &values.secrets)
        {
            tracing::warn!("a conversation's values are redacted only in its servers' answers: {error}");
        }
        self.choice.send_modify(|earlier| *earlier = Choice { generation: earlier.generation + 1, ..choice });
    }

    /// How often it has been opened in this process.
    pub fn generation(&self) -> u64 {
        self.choice.borrow().generation
    }

    /// Changes each time that the conversation is opened.
    pub fn declarations(&self) -> watch::Receiver<Choice> {
        self.choice.subscribe()
    }

    /// The conversation was loaded with these settings.
    pub fn load(&self, offer: Offer) {
        self.amend(|choice| {
            choice.catalogue = Some(self.toolboxes.select(&offer, choice.values.as_ref()));
            choice.offer = offer;
            choice.toolbox = None;
        });
    }

    pub fn offer(&self) -> Offer {
        self.choice.borrow().offer.clone()
    }

    pub fn profile_limits(&self) -> Option<Arc<Limits>> {
        self.choice.borrow().offer.limits.clone()
    }

    pub fn inspects_changes(&self) -> bool {
        self.choice.borrow().offer.inspects_changes
    }

    /// What inspects its changes, unless that has left.
    pub fn inspector(&self) -> Option<Arc<dyn Tool>> {
        self.choice.borrow().inspector.clone().filter(|inspector| !inspector.is_gone())
    }

    /// Whether the model is offered `run_script`.
    pub fn has_scripts(&self) -> bool {
        !self.choice.borrow().offer.without_scripts
    }

    pub fn unload(&self) {
        self.amend(|choice| (choice.toolbox, choice.kept) = (None, HashMap::new()));
    }

    /// Nothing is using the conversation, so its own servers' lists needn't stay in memory.
    pub fn let_go_of_servers(&self) {
        self.amend(|choice| {
            if choice.offer.servers.is_some() {
                choice.catalogue = None;
                choice.toolbox = None;
            }
        });
    }

    /// Forgets a backend's tools, its inspector and its servers' values, if `is_own` says that they are the caller's.
    pub fn withdraw(&self, is_own: impl Fn(&Arc<dyn Tool>) -> bool) {
        self.amend(|choice| {
            choice.replicas.retain(|packed| !packed.functions.iter().all(&is_own));
            choice.inspector.take_if(|inspector| is_own(inspector));
            choice.model.take_if(|model| is_own(model));
            if choice.backend.take_if(|packed| packed.functions.iter().all(&is_own)).is_some() {
                choice.promote_replica();
            }
            if choice.values.take_if(|values| !values.outlast_release(&is_own)).is_some() {
                choice.catalogue = None;
            }
            choice.toolbox = None;
        });
    }

    /// Whether a backend has declared any tool here, has given a server's values, or has a hook to answer.
    pub fn needs_backend(&self) -> bool {
        let choice = self.choice.borrow();
        choice.hooks().next().is_some()
            || choice.backend.as_ref().is_some_and(|packed| !packed.functions.is_empty())
            || choice.values.as_ref().is_some_and(ServerValues::has_any)
    }

    /// Whether all that the conversation gets from a backend is here.
    pub fn has_backend(&self) -> bool {
        self.fail_over();
        let choice = self.choice.borrow();
        choice.is_served() && !choice.lacks_values()
    }

    /// Whether a backend that is connected to this host has anything to do here.
    pub fn has_live_backend(&self) -> bool {
        self.fail_over();
        self.needs_backend() && self.choice.borrow().is_served()
    }

    fn fail_over(&self) {
        let has_left =
            |choice: &Choice| !choice.replicas.is_empty() && choice.backend.as_ref().is_some_and(Packed::is_gone);
        if has_left(&self.choice.borrow()) {
            self.amend(|choice| {
                if has_left(choice) {
                    choice.promote_replica()
                }
            });
        }
    }

    /// A change that is no new declaration.
    fn amend(&self, change: impl FnOnce(&mut Choice)) {
        self.choice.send_if_modified(|choice| {
            change(choice);
            false
        });
    }
}
