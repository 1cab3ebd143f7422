//! What a file is: its format, and its columns if it is a table.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sluicegate_protocol::text;

use crate::compare::Reading;
use crate::input::{Input, not_utf8};
use crate::tally::{Hazard, Tally};
use crate::{Outcome, csv, json, workbook};

const HEAD_BYTES: u64 = 1 << 20;
const PREVIEW_CHARS: usize = 500;
pub const BINARY: &str = "This result is binary, not text. Get its bytes with base64(offset, length).";

#[derive(Clone, Serialize, Deserialize)]
pub struct Layout {
    pub format: Format,
    pub columns: Vec<Column>,
    #[serde(default)]
    pub encoding: Option<String>,
    /// For JSON that has to be rewritten before it is parsed: how many bytes into the text it starts.
    #[serde(default)]
    pub loose_from: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Format {
    /// With why it is not a table.
    Text(String),
    Binary,
    Csv(csv::Dialect),
    JsonLines,
    /// One value. Its rows are the list that opens after this many bytes; without one, it is the only row.
    Json(Option<u64>),
    /// Each query reads the sheets that it needs.
    Workbook,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub holds: Holds,
    #[serde(default)]
    pub hazard: Option<Hazard>,
    /// Two of its labels that are probably one. Only the survey tells of them.
    #[serde(skip)]
    pub near_twins: Option<String>,
    /// Set for a run that checks a query's answer.
    #[serde(skip)]
    pub reading: Option<Reading>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Holds {
    Text,
    /// With this decimal mark.
    Number(char),
    /// With the decimal mark that the rest of the file suggests.
    Likely(char),
    /// Numbers that can be read two ways, as this one can.
    Ambiguous(String),
    /// The JSON field of this name, and the type that it was first seen with.
    Json(String, String),
}

/// What a survey found.
pub struct Survey {
    pub layout: Layout,
    /// Absent unless it is a table.
    pub rows: Option<u64>,
    pub preview: String,
    /// What the model must hear of how it is read.
    pub remark: Option<String>,
}

/// The fields of a `ResultRef`, with the `layout` and any `remark`.
pub fn survey(input: &Input) -> Outcome {
    if let Some(facts) = workbook::survey(input)? {
        return Ok(facts);
    }
    input.check_encoding()?;
    let mut survey = survey_text(input, None)?;
    survey.layout.encoding = input.encoding.map(|encoding| encoding.name().into());
    Ok(survey.facts())
}

/// `delimiter` is given if the text is known to be CSV.
pub fn survey_text(input: &Input, delimiter: Option<u8>) -> Outcome<Survey> {
    let bytes = input.head(HEAD_BYTES)?;
    // The cut at the end of the head may fall inside a character.
    let is_whole = bytes.len() < HEAD_BYTES as usize;
    let invalid = str::from_utf8(&bytes).err().filter(|why| is_whole || why.error_len().is_some());
    // Text in an old encoding has no NUL, and a log with a stray NUL is still UTF-8.
    if invalid.is_some() && bytes.contains(&0) {
        return Ok(Survey::new(Layout::new(Format::Binary), None));
    }
    let head = String::from_utf8_lossy(&bytes);
    let table = || {
        if let Some(invalid) = invalid {
            let earlier_lines = bytes[..invalid.valid_up_to()].iter().filter(|byte| **byte == b'\n').count();
            return Err(not_utf8(earlier_lines as u64 + 1));
        }
        if delimiter.is_none()
            && let Some(start) = json::start(&head)?
        {
            return json::survey(input, start);
        }
        let not_a_table = if head.trim().is_empty() { "it is empty" } else { "it is not CSV, JSON or JSON Lines" };
        let (mut dialect, names) = csv::sniff(&head, is_whole, delimiter).ok_or(not_a_table)?;
        let (columns, rows) = csv::survey(input, &mut dialect, names)?;
        Ok(Survey::new(Layout { columns, ..Layout::new(Format::Csv(dialect)) }, Some(rows)))
    };
    let survey = table().unwrap_or_else(|why| Survey::new(Layout::new(Format::Text(why)), None));
    Ok(Survey { preview: text::clip(&head, PREVIEW_CHARS), ..survey })
}

impl Layout {
    pub fn new(format: Format) -> Self {
        Self { format, columns: Vec::new(), encoding: None, loose_from: None }
    }
}

impl Survey {
    pub fn new(layout: Layout, rows: Option<u64>) -> Self {
        Self { layout, rows, preview: String::new(), remark: None }
    }

    pub fn facts(self) -> Value {
        let kind = match self.layout.format {
            Format::Text(_) => "text",
            Format::Binary => "binary",
            Format::Csv(_) => "csv",
            Format::JsonLines => "jsonl",
            Format::Json(_) => "json",
            Format::Workbook => "workbook",
        };
        let mut facts = json!({ "kind": kind });
        if let Some(rows) = self.rows {
            let schema = self.layout.columns.iter().map(|column| (column.name.clone(), column.describe().into()));
            facts["rows"] = rows.into();
            facts["schema"] = schema.collect::<Map<_, _>>().into();
        }
        facts["preview"] = self.preview.into();
        facts["layout"] = json!(self.layout);
        let twins = self.layout.columns.iter().filter_map(|column| {
            Some(format!(
                "The column {:?} has both {}, which queries tell apart.",
                column.name,
                column.near_twins.as_ref()?
            ))
        });
        facts["remark"] =
            self.remark.into_iter().chain(twins.take(3)).reduce(|all, next| format!("{all} {next}")).into();
        facts
    }
}

impl Column {
    pub fn new(name: String, holds: Holds, tally: &Tally) -> Self {
        Self { name, holds, hazard: tally.hazard(), near_twins: tally.near_twins(), reading: None }
    }

    fn describe(&self) -> String {
        let holds = match &self.holds {
            Holds::Text => "text".into(),
            Holds::Number(_) | Holds::Likely(_) => "number".into(),
            Holds::Ambiguous(example) => format!("ambiguous number, such as {example}"),
            Holds::Json(_, kind) => kind.clone(),
        };
        match &self.hazard {
            Some(Hazard::Amounts(cell)) if holds == "number" => format!("number, with text such as {cell}"),
            Some(Hazard::Amounts(cell)) => format!("{holds}, with amounts such as {cell}; use number()"),
            Some(Hazard::Dates(cell)) => format!("{holds}, with dates such as {cell}; use iso_date()"),
            Some(Hazard::Truths | Hazard::Spellings) | None => holds,
        }
    }
}

/// SQL doesn't tell letter cases apart, and a column needs a name.
pub fn unique_names(names: Vec<String>) -> Vec<String> {
    let mut taken = HashSet::new();
    let each = |(at, name): (usize, String)| {
        let mut name = if name.is_empty() { format!("column{}", at + 1) } else { name.replace('\0', " ") };
        while !taken.insert(name.to_lowercase()) {
            name = format!("{name}_{}", at + 1);
        }
        name
    };
    names.into_iter().enumerate().map(each).collect()
}
