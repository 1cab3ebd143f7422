//! Queries over a large result. They are the model's code, so each runs in a jailed process that holds one file.

mod csv;
mod filter;
mod input;
mod layout;
mod number;
mod rows;
mod sql;
mod sum;

use std::fs::File;
use std::io::{Read, Write};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use sluicegate_protocol::frame::Layer;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use self::input::Input;
use crate::jail;
use crate::launch::{Job, Program, Settings};

/// What to do with the file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "camelCase")]
pub enum Query {
    /// Finds out what it is. The answer's `layout` is what the others need.
    Survey,
    Read {
        offset: u64,
        limit: u64,
    },
    Grep {
        pattern: String,
    },
    Jq {
        expr: String,
    },
    Jsonpath {
        expr: String,
    },
    /// `decimal` settles a column whose numbers can be read two ways.
    Sql {
        query: String,
        decimal: Option<char>,
    },
}

#[derive(Serialize, Deserialize)]
struct Request {
    query: Query,
    layout: Option<Box<RawValue>>,
    most_bytes: usize,
    require_jail: bool,
}

type Outcome<T = Value> = Result<T, String>;

/// Starts the query processes.
#[derive(Clone)]
pub struct Querier {
    pub program: Program,
    pub memory_mb: usize,
    pub require_jail: bool,
    /// The largest answer.
    pub most_bytes: usize,
}

impl Querier {
    /// `file` must be open for reading only. Dropping the future kills the process; `stop` also waits for that.
    pub async fn run(
        &self,
        file: &File,
        layout: Option<&RawValue>,
        query: Query,
        stop: impl Future<Output = ()>,
    ) -> Outcome {
        // The kernel's limit is set at twice what a script's heap may hold, and a query has no heap of that kind.
        let job = Job::Query(Settings::new(self.memory_mb.saturating_sub(64) / 2, false));
        let started = file.try_clone().and_then(|file| self.program.spawn_with(&job, file.into()));
        let (mut child, mut channel) = started.map_err(|why| format!("The query could not be started: {why}."))?;
        let request = Request {
            query,
            layout: layout.map(ToOwned::to_owned),
            most_bytes: self.most_bytes,
            require_jail: self.require_jail,
        };
        let mut reply = Vec::new();
        let exchange = async {
            channel.write_all(&serde_json::to_vec(&request)?).await?;
            channel.shutdown().await?;
            channel.take(self.most_bytes as u64 + 4096).read_to_end(&mut reply).await
        };
        let stopped = tokio::select! { _ = exchange => false, () = stop => true };
        child.kill().await.ok();
        let died = || {
            format!(
                "The query ran out of memory ({} MB) or stack. Filter or add up rows with sql() instead.",
                self.memory_mb
            )
        };
        if stopped {
            Err("The query was cancelled.".into())
        } else {
            serde_json::from_slice(&reply).unwrap_or_else(|_| Err(died()))
        }
    }
}

pub(crate) fn serve(settings: &Settings) -> ! {
    jail::detach();
    let layers = jail::enter(settings, |_| true);
    let mut channel = crate::worker::channel_file();
    let mut request = Vec::new();
    channel.read_to_end(&mut request).ok();
    let Ok(request) = serde_json::from_slice::<Request>(&request) else { crate::worker::exit(1) };
    let most = request.most_bytes;
    let reply = serde_json::to_vec(&answer(request, &layers)).ok().filter(|reply| reply.len() <= most);
    let reply = reply.unwrap_or_else(|| serde_json::json!({ "Err": too_much(most) }).to_string().into());
    crate::worker::exit(channel.write_all(&reply).is_err().into())
}

fn answer(request: Request, layers: &[Layer]) -> Outcome {
    if let Some(layer) = layers.iter().find(|layer| layer.missing.is_some()).filter(|_| request.require_jail) {
        return Err(format!("require_jail is set, and this machine lacks {}.", layer.name));
    }
    run(&Input::handed(), request.layout.as_deref(), request.query, request.most_bytes)
}

fn run(input: &Input, layout: Option<&RawValue>, query: Query, most_bytes: usize) -> Outcome {
    let layout = || serde_json::from_str(layout.map_or("", RawValue::get)).map_err(|why| why.to_string());
    let found = Found { items: Vec::new(), bytes: 0, most_bytes };
    match query {
        Query::Survey => layout::survey(input),
        Query::Read { offset, limit } => filter::read(input, offset, limit, most_bytes),
        Query::Grep { pattern } => filter::grep(input, &pattern, found),
        Query::Jq { expr } => filter::jq(input, &layout()?, &expr, found),
        Query::Jsonpath { expr } => filter::jsonpath(input, &layout()?, &expr, found),
        Query::Sql { query, decimal } => sql::query(input, layout()?, &query, decimal, found),
    }
}

/// A query's matches, which fail as soon as they are too many to return.
struct Found {
    items: Vec<Value>,
    bytes: usize,
    most_bytes: usize,
}

impl Found {
    fn add(&mut self, item: Value) -> Outcome<()> {
        self.bytes += item.to_string().len() + 1;
        self.items.push(item);
        if self.bytes > self.most_bytes { Err(too_much(self.most_bytes)) } else { Ok(()) }
    }
}

fn too_much(most_bytes: usize) -> String {
    format!("The query's answer is over {} KB. Narrow it, add it up, or take it in parts.", most_bytes / 1024)
}

#[cfg(test)]
mod tests;
