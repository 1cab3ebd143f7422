//! What a file is: its format, and its columns if it is a table.

use std::collections::HashSet;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sluicegate_protocol::{decode, text};

use crate::input::Input;
use crate::rows::{Nesting, Rows};
use crate::{Outcome, csv};

const HEAD_BYTES: u64 = 1 << 20;
const PREVIEW_CHARS: usize = 500;
/// SQLite's own limit.
const MOST_COLUMNS: usize = 2_000;
pub const BINARY: &str = "This result is binary, not text. Get its bytes with base64(offset, length).";

#[derive(Clone, Serialize, Deserialize)]
pub struct Layout {
    pub format: Format,
    pub columns: Vec<Column>,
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
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub holds: Holds,
    /// A cell of words among its numbers, and where. Such cells stay text.
    pub stray: Option<String>,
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

pub fn survey(input: &Input) -> Outcome {
    let head = input.head(HEAD_BYTES)?;
    // Text in an old encoding has no NUL, and a log with a stray NUL is still UTF-8.
    if head.contains(&0) && str::from_utf8(&head).is_err_and(|why| why.error_len().is_some()) {
        let layout = Layout { format: Format::Binary, columns: Vec::new() };
        return Ok(json!({ "kind": "binary", "preview": "", "layout": layout }));
    }
    let as_json = matches!(head.trim_ascii_start().first(), Some(b'[' | b'{')).then(|| survey_json(input));
    let surveyed = as_json.unwrap_or_else(|| {
        let (mut dialect, names) =
            csv::sniff(&head, head.len() < HEAD_BYTES as usize).ok_or("it is not CSV, JSON or JSON Lines")?;
        let (columns, rows) = csv::survey(input, &mut dialect, names)?;
        Ok((Layout { format: Format::Csv(dialect), columns }, rows))
    });
    let start = &head[..head.len().min(4 * PREVIEW_CHARS)];
    let whole_chars = std::str::from_utf8(start)
        .map_or_else(|cut| if cut.error_len().is_none() { cut.valid_up_to() } else { start.len() }, str::len);
    let preview = text::clip(&decode::cell(&start[..whole_chars]), PREVIEW_CHARS);
    let (layout, rows) = match surveyed {
        Ok(table) => table,
        Err(why) => {
            return Ok(
                json!({ "kind": "text", "preview": preview, "layout": Layout { format: Format::Text(why), columns: Vec::new() } }),
            );
        }
    };
    let kind = match layout.format {
        Format::Csv(_) => "csv",
        Format::JsonLines => "jsonl",
        _ => "json",
    };
    let holds = |column: &Column| match &column.holds {
        Holds::Text => "text".into(),
        Holds::Number(_) | Holds::Likely(_) => {
            column.stray.as_ref().map_or("number".into(), |cell| format!("number, with text such as {cell}"))
        }
        Holds::Ambiguous(example) => format!("ambiguous number, such as {example}"),
        Holds::Json(_, kind) => kind.clone(),
    };
    let schema: Map<_, _> = layout.columns.iter().map(|column| (column.name.clone(), holds(column).into())).collect();
    Ok(json!({ "kind": kind, "rows": rows, "schema": schema, "preview": preview, "layout": layout }))
}

fn survey_json(input: &Input) -> Outcome<(Layout, u64)> {
    let mut values = serde_json::Deserializer::from_reader(input.open()).into_iter::<IgnoredAny>();
    values.next().transpose().map_err(|why| format!("it is not valid JSON: {why}"))?;
    let format = match values.next().is_none().then(|| lists(input)).transpose()?.as_deref() {
        None => Format::JsonLines,
        // Any of them could be the one that a query means.
        Some([_, _, ..]) => return Ok((Layout { format: Format::Json(None), columns: Vec::new() }, 1)),
        Some(list) => Format::Json(list.first().copied()),
    };
    let mut layout = Layout { format, columns: Vec::new() };
    let (mut rows, mut count, mut fields) = (Rows::open(input, &layout)?, 0, Map::new());
    while rows.advance().map_err(|why| format!("row {}: {why}", count + 1))? {
        count += 1;
        let Rows::Json { row, .. } = &rows else { break };
        let own = row.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value));
        for (name, value) in own.chain((!row.is_object()).then_some(("value", row))) {
            if fields.get(name).is_none_or(|kind| kind == "null") {
                fields.insert(name.into(), kind_of(value).into());
            }
        }
        if fields.len() > MOST_COLUMNS {
            // Still JSON for jq, but no table.
            fields.clear();
            break;
        }
    }
    let names = unique_names(fields.keys().cloned().collect());
    let column = |(name, (field, kind)): (String, (String, Value))| Column {
        name,
        stray: None,
        holds: Holds::Json(field, kind.as_str().unwrap_or_default().into()),
    };
    layout.columns = names.into_iter().zip(fields).map(column).collect();
    Ok((layout, count))
}

fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "text",
        Value::Array(_) | Value::Object(_) => "json",
    }
}

/// How many bytes in a JSON value each table opens: the value itself if it is a list, or else each list of objects
/// that is in no other list. Two are enough to know that there are several.
fn lists(input: &Input) -> Outcome<Vec<u64>> {
    let (mut nesting, mut in_lists, mut just_opened, mut found) = (Nesting::default(), 0usize, None, Vec::new());
    for (at, byte) in (1..).zip(std::io::Read::bytes(input.open())) {
        match nesting.step(byte.map_err(|why| why.to_string())?) {
            Some(b'[') if nesting.depth == 1 => return Ok(vec![at]),
            Some(b'[') => (just_opened, in_lists) = ((in_lists == 0).then_some(at), in_lists + 1),
            Some(b']') => (just_opened, in_lists) = (None, in_lists.saturating_sub(1)),
            Some(b'{') if found.len() < 2 => found.extend(just_opened.take()),
            Some(byte) if !byte.is_ascii_whitespace() => just_opened = None,
            _ => {}
        }
    }
    Ok(found)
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
