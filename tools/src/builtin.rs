//! The catalogue of built-in tools, and what their declarations share.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use sluicegate_protocol::{Builtin, ToolSpec};
use sluicegate_scripts::{Catalogue, Declared, Invocation, Origin, Tool, ToolFailure};
use sluicegate_workspace::Access;

use crate::{ShellOptions, WebOptions, files, shell, web};

/// The file tools, `Bash` and `web_fetch`.
pub struct Builtins(Vec<(Builtin, Arc<Declared>)>);

impl Builtins {
    /// All of them. A conversation chooses which sets it has.
    pub fn new(web: WebOptions, shell: ShellOptions) -> Self {
        let files = files::tools().into_iter().map(|tool| (Builtin::Files, tool));
        Self(files.chain([(Builtin::Shell, shell::tool(shell)), (Builtin::Web, web::tool(web))]).collect())
    }
}

impl Catalogue for Builtins {
    fn tools(&self, builtins: &[Builtin]) -> Vec<Arc<Declared>> {
        self.0.iter().filter(|(set, _)| builtins.contains(set)).map(|(_, tool)| tool.clone()).collect()
    }
}

pub(crate) fn declare(spec: ToolSpec, tool: impl Tool) -> Arc<Declared> {
    Declared::new(spec, Origin::Builtin, Arc::new(tool)).expect("a built-in tool's declaration is fixed, and valid")
}

/// The schema of an input with these fields and no others, so that a misspelt one is an error.
pub(crate) fn fields(required: &[&str], properties: Value) -> Value {
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

pub(crate) fn input<'a, T: Deserialize<'a>>(call: &Invocation<'a>) -> Result<T, ToolFailure> {
    T::deserialize(call.input()).map_err(|error| ToolFailure::InvalidInput(error.to_string()))
}

pub(crate) fn workspace<'a>(call: &Invocation<'a>) -> Result<&'a Arc<Access>, ToolFailure> {
    call.workspace
        .ok_or_else(|| ToolFailure::Refused("This tool needs a workspace, and the conversation has none.".into()))
}
