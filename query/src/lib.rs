//! Reading and querying a large result: text, CSV, JSON, JSON Lines or a workbook.
//!
//! A query is the model's code, and nothing here bounds its time or memory. Call it only inside a jailed worker.
//!
//! This crate is a part of `sluicegate`, and has no stable interface of its own.

mod compare;
mod csv;
mod date;
mod filter;
mod found;
mod functions;
mod header;
mod input;
mod json;
mod layout;
mod number;
mod rows;
mod sql;
mod sum;
mod tally;
mod workbook;

use std::fs::File;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use self::found::{Found, too_much};
use self::input::Input;
use self::layout::{Format, Layout};
use self::rows::Table;

/// What to do with the file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "camelCase")]
pub enum Query {
    /// Finds out what it is. The answer's `layout` is what the others need.
    Survey {
        /// Its encoding's name, unless that is UTF-8.
        encoding: Option<String>,
    },
    Read {
        offset: u64,
        limit: u64,
    },
    /// Bytes as they are in the file.
    Base64 {
        offset: u64,
        length: Option<u64>,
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

/// An answer, or a sentence for the script that says why there is none.
pub type Outcome<T = Value> = Result<T, String>;

/// A query, with what it needs besides the file.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub query: Query,
    /// From the file's survey.
    pub layout: Option<Box<RawValue>>,
    /// The file's length.
    pub bytes: u64,
    /// The largest answer.
    pub most_bytes: usize,
}

impl Request {
    /// Runs the query on `file`, and gives its [`Outcome`] as JSON.
    pub fn reply(self, file: File) -> Vec<u8> {
        let most = self.most_bytes;
        let input = Input::file(file, self.bytes);
        let reply = serde_json::to_vec(&self.run(&input)).ok().filter(|reply| reply.len() <= most);
        reply.unwrap_or_else(|| serde_json::json!({ "Err": too_much(most) }).to_string().into())
    }

    fn run(self, input: &Input) -> Outcome {
        let Self { query, layout, most_bytes, .. } = self;
        let found = || Found::new(most_bytes);
        let tables = |sql: &str| {
            let layout: Layout =
                serde_json::from_str(layout.as_deref().map_or("", RawValue::get)).map_err(|why| why.to_string())?;
            match layout.format {
                Format::Workbook => workbook::tables(input, sql),
                _ => Ok(vec![Table::data(input.in_encoding(layout.encoding.as_deref()), layout)]),
            }
        };
        match query {
            Query::Survey { encoding } => layout::survey(&input.in_encoding(encoding.as_deref())),
            Query::Read { offset, limit } => filter::read(&tables("")?[0], offset, limit, most_bytes),
            Query::Base64 { offset, length } => filter::base64(input, offset, length, most_bytes),
            Query::Grep { pattern } => filter::grep(&tables("")?[0].input, &pattern, found()),
            Query::Jq { expr } => {
                compare::checked(tables("")?, &expr, &compare::JQ, |tables| filter::jq(&tables[0], &expr, found()))
            }
            Query::Jsonpath { expr } => compare::checked(tables("")?, &expr, &compare::JSONPATH, |tables| {
                filter::jsonpath(&tables[0], &expr, found())
            }),
            Query::Sql { query, decimal } => compare::checked(tables(&query)?, &query, &compare::SQL, |tables| {
                sql::query(tables, &query, decimal, found())
            }),
        }
    }
}

/// For fuzzing: surveys `content` and reads all its rows, as a script's `SELECT * FROM data` would.
pub fn read_table(content: &[u8]) -> Outcome {
    let query = Query::Sql { query: "SELECT * FROM data".into(), decimal: Some('.') };
    survey_and_run(&Input::bytes(content), query, 8 << 20)
}

fn survey_and_run(input: &Input, query: Query, most_bytes: usize) -> Outcome {
    let layout = to_raw_value(&layout::survey(input)?["layout"]).map_err(|why| why.to_string())?;
    Request { query, layout: Some(layout), bytes: 0, most_bytes }.run(input)
}

#[cfg(test)]
mod tests;
