//! A run's large results. Each is a file without a name, so it goes when the run ends, however that is.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use sluicegate_gate::Origin;
use sluicegate_protocol::{Effect, Limits, Output, ToolSpec};
use sluicegate_runtime::{Querier, Query};
use tokio_util::sync::CancellationToken;

use crate::for_model;
use crate::tool::{Answer, BoxFuture, Declared, HOSTS_OWN, Invocation, Tool, ToolFailure};

pub struct Refs {
    querier: Querier,
    folder: PathBuf,
    limits: Limits,
    kept: Mutex<Vec<Arc<Kept>>>,
    /// Files and bytes, counted before they are written.
    reserved: Mutex<(usize, u64)>,
}

struct Kept {
    file: File,
    layout: Box<RawValue>,
}

/// The tool behind a `ResultRef`'s methods.
struct QueryRef;

#[derive(Deserialize)]
struct Asked {
    #[serde(rename = "ref")]
    id: String,
    #[serde(flatten)]
    query: Query,
}

impl Refs {
    pub fn new(querier: Querier, folder: PathBuf, limits: Limits) -> Self {
        Self { querier: querier.for_run(), folder, limits, kept: Mutex::default(), reserved: Mutex::default() }
    }

    /// Keeps `bytes` of `content`, and gives the fields of its `ResultRef`.
    pub(crate) async fn keep(
        &self,
        content: impl Read + Send + 'static,
        bytes: u64,
        cancel: &CancellationToken,
    ) -> Result<Value, String> {
        self.reserve(bytes)?;
        let folder = self.folder.clone();
        let copy = move || {
            let mut copy = tempfile::NamedTempFile::new_in(folder)?;
            // Opened again, so that a query which has taken over its process still can't write.
            let reading = File::open(copy.path())?;
            std::fs::remove_file(copy.path())?;
            io::copy(&mut content.take(bytes), copy.as_file_mut()).map(|_| reading)
        };
        let file = tokio::task::spawn_blocking(copy)
            .await
            .unwrap_or_else(|why| Err(io::Error::other(why)))
            .map_err(|why| why.to_string())?;
        let Value::Object(mut facts) = self.querier.run(&file, None, Query::Survey, cancel.cancelled()).await? else {
            return Err("it could not be surveyed".into());
        };
        let layout = to_raw_value(&facts.shift_remove("layout")).map_err(|why| why.to_string())?;
        let mut kept = self.kept.lock();
        kept.push(Arc::new(Kept { file, layout }));
        Ok([("ref".into(), json!(format!("ref_{}", kept.len()))), ("bytes".into(), json!(bytes))]
            .into_iter()
            .chain(facts)
            .collect())
    }

    fn reserve(&self, bytes: u64) -> Result<(), String> {
        let Limits { ref_mb, run_refs, run_refs_mb, .. } = self.limits;
        let mut reserved = self.reserved.lock();
        if bytes > ref_mb << 20 || reserved.0 >= run_refs || reserved.1 + bytes > run_refs_mb << 20 {
            return Err(for_model::refs_full(bytes, &self.limits));
        }
        *reserved = (reserved.0 + 1, reserved.1 + bytes);
        Ok(())
    }

    fn get(&self, id: &str) -> Option<Arc<Kept>> {
        let number: usize = id.strip_prefix("ref_")?.parse().ok()?;
        self.kept.lock().get(number.checked_sub(1)?).cloned()
    }
}

pub fn query_tool() -> Arc<Declared> {
    let schema = json!({ "type": "object", "properties": { "decimal": { "enum": [".", ","] } } });
    let mut spec = ToolSpec::new(format!("{HOSTS_OWN}ref"), Effect::Read).input_schema(schema);
    spec.output = Some(Output::Text);
    Declared::new(spec, Origin::Host, Arc::new(QueryRef)).expect("the host's own declarations are valid")
}

impl Tool for QueryRef {
    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Answer, ToolFailure>> {
        Box::pin(async move {
            let Asked { id, query } = Asked::deserialize(call.input())
                .map_err(|why| ToolFailure::InvalidInput(format!("The query is invalid: {why}.")))?;
            let gone = || {
                ToolFailure::InvalidInput(format!(
                    "There is no {id:?} in this run. A ResultRef lasts only as long as the run that made it."
                ))
            };
            let (refs, kept) = call.refs.and_then(|refs| Some((refs, refs.get(&id)?))).ok_or_else(gone)?;
            refs.querier
                .run(&kept.file, Some(&kept.layout), query, call.cancel.cancelled())
                .await
                .map(Answer::Value)
                .map_err(ToolFailure::Failed)
        })
    }
}
