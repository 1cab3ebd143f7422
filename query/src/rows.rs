//! A file's rows one at a time, so that a table larger than memory can be read.

use std::io::BufRead;

use serde_json::Value;

use crate::input::Input;
use crate::layout::{BINARY, Column, Format, Holds, Layout};
use crate::{Outcome, csv, json};

/// What a query reads: a file, or one sheet of a workbook.
#[derive(Clone)]
pub struct Table {
    pub name: String,
    pub input: Input,
    pub layout: Layout,
}

impl Table {
    pub fn data(input: Input, layout: Layout) -> Self {
        Self { name: "data".into(), input, layout }
    }
}

pub enum Rows {
    Csv(Box<csv::Records>),
    Json { reader: Box<dyn BufRead>, in_list: bool, row: Value },
}

impl Rows {
    pub fn open(input: &Input, layout: &Layout) -> Outcome<Self> {
        let skip = match &layout.format {
            Format::Text(why) => {
                return Err(format!("This result has no rows, only lines for read() or grep(): {why}."));
            }
            Format::Binary | Format::Workbook => return Err(BINARY.into()),
            Format::Csv(dialect) => return Ok(Self::Csv(Box::new(csv::Records::open(input, dialect)?))),
            Format::JsonLines => None,
            Format::Json(list) => *list,
        };
        let mut reader = json::open(input, layout)?;
        std::io::copy(&mut std::io::Read::take(&mut reader, skip.unwrap_or(0)), &mut std::io::sink())
            .map_err(|why| why.to_string())?;
        Ok(Self::Json { reader, in_list: skip.is_some(), row: Value::Null })
    }

    pub fn advance(&mut self) -> Outcome<bool> {
        let (reader, in_list, row) = match self {
            Self::Csv(records) => return records.advance(),
            Self::Json { reader, in_list, row } => (reader, *in_list, row),
        };
        let text = next_element(reader, in_list).map_err(|why| why.to_string())?;
        if !text.is_empty() {
            *row = serde_json::from_slice(&text).map_err(|why| why.to_string())?;
        }
        Ok(!text.is_empty())
    }

    pub fn cell(&self, at: usize, column: &Column, decimal: Option<char>) -> Outcome {
        let cell = self.cell_as_saved(at, column, decimal)?;
        Ok(column.reading.as_ref().and_then(|reading| reading.replace(&cell)).unwrap_or(cell))
    }

    fn cell_as_saved(&self, at: usize, column: &Column, decimal: Option<char>) -> Outcome {
        match (self, &column.holds) {
            (Self::Csv(records), _) => csv::value(column, records.record.get(at), decimal),
            (Self::Json { row: Value::Object(fields), .. }, Holds::Json(field, _)) => {
                Ok(fields.get(field).cloned().into())
            }
            (Self::Json { row, .. }, _) => Ok((column.name == "value").then(|| row.clone()).into()),
        }
    }

    /// The whole row as JSON.
    pub fn take(&mut self, columns: &[Column]) -> Outcome {
        if let Self::Json { row, .. } = self {
            apply_readings(row, columns);
            return Ok(row.take());
        }
        columns.iter().enumerate().map(|(at, column)| Ok((column.name.clone(), self.cell(at, column, None)?))).collect()
    }
}

/// Replaces the cells that a checking run reads otherwise, in a row or in the JSON that holds the rows.
pub fn apply_readings(value: &mut Value, columns: &[Column]) {
    for column in columns {
        if let (Holds::Json(field, _), Some(reading)) = (&column.holds, &column.reading) {
            reading.replace_fields(value, field);
        }
    }
}

/// The text of the next element of a list, or of the next line's value. Empty at the end.
fn next_element(reader: &mut dyn BufRead, in_list: bool) -> std::io::Result<Vec<u8>> {
    let (mut text, mut nesting) = (Vec::new(), Nesting::default());
    loop {
        let chunk = reader.fill_buf()?;
        let skipped = if text.is_empty() {
            chunk.iter().take_while(|byte| byte.is_ascii_whitespace() || **byte == b',').count()
        } else {
            0
        };
        let ends = |byte: &u8| {
            let outside = nesting.depth == 0;
            nesting
                .step(*byte)
                .is_some_and(|byte| outside && if in_list { matches!(byte, b',' | b']') } else { byte == b'\n' })
        };
        let end = chunk[skipped..].iter().position(ends).map(|end| skipped + end);
        let (taken, over) = (end.unwrap_or(chunk.len()), end.is_some() || chunk.is_empty());
        text.extend_from_slice(&chunk[skipped..taken]);
        reader.consume(taken);
        if over {
            return Ok(text);
        }
    }
}

#[derive(Default)]
pub struct Nesting {
    pub depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Nesting {
    /// Takes in one byte of JSON, and gives it back unless it belongs to a string.
    pub fn step(&mut self, byte: u8) -> Option<u8> {
        if self.in_string {
            self.in_string = self.escaped || byte != b'"';
            self.escaped = !self.escaped && byte == b'\\';
            return None;
        }
        match byte {
            b'"' => self.in_string = true,
            b'[' | b'{' => self.depth += 1,
            b']' | b'}' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        Some(byte)
    }
}
