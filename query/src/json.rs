//! JSON and JSON Lines as people save them: where the value starts, which list is the table, and its columns.

use std::collections::HashMap;
use std::io::{self, BufRead, Read};

use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use sluicegate_protocol::loose_json::{Changes, Rewriter};

use crate::input::Input;
use crate::layout::{Column, Format, Holds, Layout, Survey, unique_names};
use crate::rows::{Nesting, Rows};
use crate::tally::Tally;
use crate::{Outcome, csv};

/// SQLite's own limit.
const MOST_COLUMNS: usize = 2_000;
/// How far into a text that is not JSON to look for some, so as not to take that for CSV.
const MOST_LINES_BEFORE: usize = 8;

/// Loose JSON, made strict as it is read.
struct Rewritten {
    source: Box<dyn BufRead>,
    rewriter: Rewriter,
    ready: io::Cursor<Vec<u8>>,
}

/// How many bytes into `head` its JSON starts, comments included. Nothing if it is not JSON.
pub fn start(head: &str) -> Outcome<Option<u64>> {
    let opens = |text: &str| {
        let mut strict = Vec::new();
        Rewriter::default().write(text.as_bytes(), &mut strict);
        matches!(strict.trim_ascii_start().first(), Some(b'[' | b'{'))
    };
    if opens(head) {
        return Ok(Some(0));
    }
    if let Some(inside) = csv::inside_fence(head) {
        return Ok(opens(&head[inside.clone()]).then_some(inside.start as u64));
    }
    let mut quotes = 0;
    for (at, line) in head.lines().take(MOST_LINES_BEFORE).map(str::trim).enumerate() {
        let is_json = ["[", "{"].contains(&line) || line.starts_with("{\"") || line.starts_with("[{");
        // After an odd number of quotes it is inside a cell.
        if is_json && quotes % 2 == 0 {
            return Err(format!("it is not valid JSON: it has other text before the JSON on line {}", at + 1));
        }
        quotes += line.matches('"').count();
    }
    Ok(None)
}

/// The file's JSON in a form that a strict parser reads.
pub fn open(input: &Input, layout: &Layout) -> Outcome<Box<dyn BufRead>> {
    Ok(match layout.loose_from {
        Some(start) => Box::new(Rewritten::open(input, start)?),
        None => input.open(),
    })
}

pub fn survey(input: &Input, start: u64) -> Outcome<Survey> {
    let changes = changes(input, start)?;
    let mut layout = Layout::new(Format::JsonLines);
    layout.loose_from = (start > 0 || changes != Changes::default()).then_some(start);
    let mut values = serde_json::Deserializer::from_reader(open(input, &layout)?).into_iter::<IgnoredAny>();
    values.next().transpose().map_err(|why| format!("it is not valid JSON: {why}"))?;
    let lists = values.next().is_none().then(|| lists(open(input, &layout)?)).transpose()?;
    let mut rows = 1;
    match lists.as_deref() {
        // Any of them could be the one that a query means.
        Some([_, _, ..]) => layout.format = Format::Json(None),
        list => {
            layout.format = list.map_or(Format::JsonLines, |list| Format::Json(list.first().copied()));
            (layout.columns, rows) = columns(Rows::open(input, &layout)?)?;
        }
    }
    let remark = "A ResultRef has numbers that JSON lacks. NaN is read as null, and Infinity as text.";
    Ok(Survey { remark: changes.non_finite.then(|| remark.into()), ..Survey::new(layout, Some(rows)) })
}

/// What rewriting would change in the whole file.
fn changes(input: &Input, start: u64) -> Outcome<Changes> {
    let mut rewritten = Rewritten::open(input, start)?;
    io::copy(&mut rewritten, &mut io::sink()).map_err(|why| why.to_string())?;
    match rewritten.rewriter.fences {
        0 | 1 => Ok(rewritten.rewriter.changes),
        _ => Err("it has a second fenced block".into()),
    }
}

/// The table's columns, and how many rows it has.
fn columns(mut rows: Rows) -> Outcome<(Vec<Column>, u64)> {
    let mut count = 0;
    let mut kinds = Map::new();
    let mut tallies = HashMap::new();
    while rows.advance().map_err(|why| format!("row {}: {why}", count + 1))? {
        count += 1;
        let Rows::Json { row, .. } = &rows else { break };
        let own = row.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value));
        for (name, value) in own.chain((!row.is_object()).then_some(("value", row))) {
            if kinds.get(name).is_none_or(|kind| kind == "null") {
                kinds.insert(name.into(), kind_of(value).into());
                tallies.insert(name.to_owned(), Tally::new(name));
            }
            match (tallies.get_mut(name), value) {
                (Some(tally), Value::Number(number)) => tally.add_number(number, || format!("in row {count}")),
                (Some(tally), Value::String(text)) => tally.add_text(text, || format!("in row {count}")),
                _ => {}
            }
        }
        if kinds.len() > MOST_COLUMNS {
            // Still JSON for jq, but no table.
            kinds.clear();
            break;
        }
    }
    let names = unique_names(kinds.keys().cloned().collect());
    let column = |(name, (field, kind)): (String, (String, Value))| {
        let tally = &tallies[&field];
        Column::new(name, Holds::Json(field, kind.as_str().unwrap_or_default().into()), tally)
    };
    Ok((names.into_iter().zip(kinds).map(column).collect(), count))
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
fn lists(json: Box<dyn BufRead>) -> Outcome<Vec<u64>> {
    let (mut nesting, mut in_lists, mut just_opened, mut found) = (Nesting::default(), 0usize, None, Vec::new());
    for (at, byte) in (1..).zip(json.bytes()) {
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

impl Rewritten {
    fn open(input: &Input, start: u64) -> Outcome<Self> {
        let mut source = input.open();
        io::copy(&mut source.by_ref().take(start), &mut io::sink()).map_err(|why| why.to_string())?;
        Ok(Self { source, rewriter: Rewriter::default(), ready: io::Cursor::default() })
    }
}

impl BufRead for Rewritten {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.ready.fill_buf()?.is_empty() {
            self.ready.set_position(0);
            let strict = self.ready.get_mut();
            strict.clear();
            let chunk = self.source.fill_buf()?;
            if chunk.is_empty() {
                self.rewriter.finish(strict);
                break;
            }
            self.rewriter.write(chunk, strict);
            let taken = chunk.len();
            self.source.consume(taken);
        }
        self.ready.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.ready.consume(amount);
    }
}

impl Read for Rewritten {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.ready.read(into)
    }
}
