//! CSV as people save it: its delimiter, where its header is, and what each column holds.

use std::collections::HashMap;
use std::io::BufRead;

use csv::{ByteRecord, Reader, ReaderBuilder};
use serde::{Deserialize, Serialize};
use sluicegate_protocol::decode;

use crate::header::{self, filled, has_number};
use crate::input::Input;
use crate::layout::{Column, Holds, unique_names};
use crate::{Outcome, number};

/// A row added after the file. A quote that is never closed swallows it.
const LAST_ROW: &[u8] = b"\n\x1a\n";
const MOST_LINES_BEFORE_A_FENCE: usize = 8;
const TOTALS: [&str; 8] = ["total", "totals", "grand total", "sum", "summe", "gesamt", "totaal", "totale"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Dialect {
    delimiter: u8,
    /// Rows that are not blank and not data: a title, and the header if there is one.
    skipped: usize,
    /// How many rows are data, when a row of totals follows them.
    rows: Option<u64>,
    /// It is inside a Markdown fence, and what is outside that is not data.
    #[serde(default)]
    is_fenced: bool,
}

pub struct Records {
    reader: Reader<Box<dyn BufRead>>,
    pub record: ByteRecord,
    left: u64,
    is_fenced: bool,
}

/// What a column's cells could all be read as.
#[derive(Clone, Default)]
struct Evidence {
    is_used: bool,
    numbers: u64,
    /// Cells with no digit, such as `TBD`, and the first of them.
    words: (u64, Option<String>),
    /// With a decimal point, and with a decimal comma.
    sums: [f64; 2],
    not_point: bool,
    not_comma: bool,
    /// The first cell that both marks can read, to different numbers.
    differs: Option<String>,
}

/// The dialect and the column names as written, if `head` looks like a table.
pub fn sniff(head: &[u8], is_whole: bool) -> Option<(Dialect, Vec<String>)> {
    let fenced = inside_fence(head);
    let (head, is_fenced) = (fenced.unwrap_or(head), fenced.is_some());
    if is_fenced && matches!(head.trim_ascii_start().first(), Some(b'[' | b'{')) {
        return None;
    }
    let stated = head.strip_prefix(b"sep=").and_then(|rest| rest.first()).copied();
    let candidates = stated.map_or(vec![b',', b'|', b';', b'\t'], |delimiter| vec![delimiter]);
    let attempts = candidates.into_iter().filter_map(|delimiter| {
        let records = reader(head, delimiter).into_byte_records().flatten().filter(|record| !is_blank(record));
        let mut rows: Vec<_> = records.take(200).collect();
        rows.truncate(rows.len().saturating_sub(usize::from(!is_whole)));
        let mut widths = HashMap::new();
        rows.iter().filter(|row| row.len() > 1).for_each(|row| *widths.entry(row.len()).or_insert(0) += 1);
        let (width, _) = widths.into_iter().max_by_key(|(width, count)| (*count, *width))?;
        // A title may be padded to the table's width, but it fills few of the cells.
        let fullest = rows.iter().filter(|row| row.len() == width).map(filled).max()?;
        // Rows may end in a delimiter that the header lacks.
        let last_filled = |row: &ByteRecord| (0..row.len()).rfind(|at| !row[*at].trim_ascii().is_empty());
        let used = rows.iter().filter(|row| row.len() == width).filter_map(last_filled).max()? + 1;
        let count = rows.iter().filter(|row| (used.max(2)..=width).contains(&row.len())).count();
        let from = usize::from(stated.is_some());
        let header =
            (from..rows.len()).find(|at| rows[*at].len() >= used.max(2) && 2 * filled(&rows[*at]) > fullest)?;
        let header = header::find(&rows, header, used);
        (2 * count > rows.len() - header).then(|| (count, delimiter, header, width, rows.swap_remove(header)))
    });
    // On a tie the later candidate wins: commas in a file of semicolons are decimal marks.
    let (_, delimiter, header, width, row) = attempts.max_by_key(|attempt| attempt.0).or_else(|| one_column(head))?;
    let mut names: Vec<_> = row.iter().map(|cell| decode::cell(cell).trim().to_owned()).collect();
    let has_header = !has_number(&row);
    if !has_header {
        names.clear();
    }
    names.resize(width.max(names.len()), String::new());
    Some((Dialect { delimiter, skipped: header + usize::from(has_header), rows: None, is_fenced }, names))
}

/// What a Markdown fence holds, if one opens near the start with no table before it.
fn inside_fence(head: &[u8]) -> Option<&[u8]> {
    let lines = || head.split_inclusive(|byte| *byte == b'\n');
    let opening = lines().take(MOST_LINES_BEFORE_A_FENCE).position(is_fence)?;
    let start: usize = lines().take(opening + 1).map(<[u8]>::len).sum();
    let length: usize = lines().skip(opening + 1).take_while(|line| !is_fence(line)).map(<[u8]>::len).sum();
    // After an odd number of quotes it is inside a cell.
    let is_in_a_cell = head[..start].iter().filter(|byte| **byte == b'"').count() % 2 == 1;
    let inside = &head[start..start + length];
    (!is_in_a_cell && !inside.trim_ascii().is_empty()).then_some(inside)
}

fn is_fence(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    (line.starts_with(b"```") || line.starts_with(b"~~~"))
        && line.iter().skip_while(|byte| b"`~ ".contains(byte)).all(u8::is_ascii_alphanumeric)
}

fn is_fence_row(record: &ByteRecord) -> bool {
    record.len() == 1 && is_fence(&record[0])
}

/// A name with numbers under it.
fn one_column(head: &[u8]) -> Option<(usize, u8, usize, usize, ByteRecord)> {
    let mut rows = reader(head, b';').into_byte_records().flatten().filter(|record| !is_blank(record));
    let (header, first) = (rows.next()?, rows.next()?);
    let is_number = ['.', ','].iter().any(|mark| number::parse(decode::cell(&first[0]).trim(), *mark).is_some());
    (is_number && header.len() == 1).then_some((1, b';', 0, 1, header))
}

/// Reads every row, since one cell can change what a column is. Gives the columns and the number of rows.
pub fn survey(input: &Input, dialect: &mut Dialect, mut names: Vec<String>) -> Outcome<(Vec<Column>, u64)> {
    let (mut records, mut rows) = (Records::open(input, dialect)?, 0);
    let mut columns = vec![Evidence::default(); names.len()];
    // What was known before the latest row, if that is a row of totals.
    let mut before_totals = None;
    while records.advance()? {
        before_totals = adds_up(&records.record, &columns).then(|| columns.clone());
        rows += 1;
        let line = records.record.position().map_or(0, csv::Position::line);
        if records.record.iter().skip(names.len()).any(|cell| !cell.trim_ascii().is_empty()) {
            return Err(format!("line {line} has {} cells, and the header has {}", records.record.len(), names.len()));
        }
        for (seen, cell) in
            columns.iter_mut().zip(&records.record).filter(|(seen, _)| !(seen.not_point && seen.not_comma))
        {
            seen.add(decode::cell(cell).trim(), line);
        }
    }
    if let Some(before) = before_totals {
        (columns, rows) = (before, rows - 1);
        dialect.rows = Some(rows);
    }
    // A delimiter at the end of each row makes no column.
    while names.len() > 1 && names.last().is_some_and(String::is_empty) && !columns[names.len() - 1].is_used {
        names.pop();
    }
    // A column that can be read one way only settles the others. Failing that, commas between cells mean points in them.
    let only = |point: bool| columns.iter().any(|seen| seen.not_point != seen.not_comma && seen.not_comma == point);
    let mark = match (only(true), only(false)) {
        (true, false) => Some('.'),
        (false, true) => Some(','),
        _ => None,
    };
    let holds = |seen: &Evidence| match (&seen.differs, seen.not_point, seen.not_comma) {
        _ if seen.numbers <= seen.words.0 => Holds::Text,
        (_, true, true) => Holds::Text,
        (_, true, false) => Holds::Number(','),
        (_, false, true) | (None, false, false) => Holds::Number('.'),
        (Some(cell), false, false) => {
            let plain = (dialect.delimiter == b',' && cell.contains('.')).then_some('.');
            mark.or(plain).map_or_else(|| Holds::Ambiguous(cell.clone()), Holds::Likely)
        }
    };
    Ok((
        unique_names(names)
            .into_iter()
            .zip(&columns)
            .map(|(name, seen)| Column { name, holds: holds(seen), stray: seen.words.1.clone() })
            .collect(),
        rows,
    ))
}

/// Whether a row is labelled as totals, and holds the sum of a column above it.
fn adds_up(row: &ByteRecord, columns: &[Evidence]) -> bool {
    let label = row.iter().map(<[u8]>::trim_ascii).find(|cell| !cell.is_empty()).unwrap_or_default();
    let is_sum = |(cell, seen): (&[u8], &Evidence)| {
        let read = |mark| number::parse(decode::cell(cell).trim(), mark)?.as_f64();
        seen.numbers > 0
            && ['.', ',']
                .into_iter()
                .zip(seen.sums)
                .any(|(mark, sum)| read(mark).is_some_and(|total| (total - sum).abs() < 0.011 + sum.abs() * 1e-9))
    };
    TOTALS.iter().any(|word| label.strip_suffix(b":").unwrap_or(label).eq_ignore_ascii_case(word.as_bytes()))
        && row.iter().zip(columns).any(is_sum)
}

/// One cell as its column reads it.
pub fn value(column: &Column, cell: Option<&[u8]>, decimal: Option<char>) -> Outcome {
    let cell = decode::cell(cell.unwrap_or_default());
    let mark = match (&column.holds, decimal) {
        (Holds::Number(mark), _) => *mark,
        (Holds::Ambiguous(_) | Holds::Likely(_), Some(mark)) => mark,
        (Holds::Likely(mark), None) => *mark,
        (Holds::Ambiguous(example), None) => {
            return Err(format!(
                "The column {:?} is ambiguous: {example} may have a decimal mark or a thousands separator. \
                 Say which with sql(query, {{ decimal: \",\" }}) or {{ decimal: \".\" }}.",
                column.name
            ));
        }
        _ => return Ok(Some(cell.trim()).filter(|cell| !cell.is_empty()).into()),
    };
    let words = || Some(cell.trim()).filter(|cell| !number::is_missing(cell)).into();
    Ok(number::parse(cell.trim(), mark).map_or_else(words, Into::into))
}

impl Evidence {
    fn add(&mut self, cell: &str, line: u64) {
        self.is_used |= !cell.is_empty();
        if number::is_missing(cell) {
            return;
        }
        if !cell.bytes().any(|byte| byte.is_ascii_digit()) {
            self.words.0 += 1;
            self.words
                .1
                .get_or_insert_with(|| format!("{:?} on line {line}", sluicegate_protocol::text::clip(cell, 40)));
            return;
        }
        let read = |mark, ruled_out: bool| if ruled_out { None } else { number::parse(cell, mark) };
        let (point, comma) = (read('.', self.not_point), read(',', self.not_comma));
        (self.numbers, self.not_point, self.not_comma) = (self.numbers + 1, point.is_none(), comma.is_none());
        for (sum, number) in self.sums.iter_mut().zip([&point, &comma]) {
            *sum += number.as_ref().and_then(serde_json::Number::as_f64).unwrap_or_default();
        }
        if self.differs.is_none() && point.zip(comma).is_some_and(|(point, comma)| point != comma) {
            self.differs = Some(format!("{cell} on line {line}"));
        }
    }
}

impl Records {
    pub fn open(input: &Input, dialect: &Dialect) -> Outcome<Self> {
        let text: Box<dyn BufRead> = Box::new(std::io::Read::chain(input.open(), LAST_ROW));
        let left = dialect.rows.map_or(u64::MAX, |rows| rows + dialect.skipped as u64);
        let mut records = Self {
            reader: reader(text, dialect.delimiter),
            record: ByteRecord::new(),
            left,
            is_fenced: dialect.is_fenced,
        };
        if dialect.is_fenced {
            records.pass_fence()?;
        }
        for _ in 0..dialect.skipped {
            records.advance()?;
        }
        Ok(records)
    }

    /// Moves to the next row that isn't blank.
    pub fn advance(&mut self) -> Outcome<bool> {
        while self.left > 0 && self.reader.read_byte_record(&mut self.record).map_err(|why| why.to_string())? {
            if self.record.as_slice().ends_with(LAST_ROW) {
                return Err(format!(
                    "a quote on line {} is never closed",
                    self.record.position().map_or(0, csv::Position::line)
                ));
            }
            if self.is_fenced && is_fence_row(&self.record) {
                self.left = 0;
                if self.pass_fence()? {
                    let line = self.record.position().map_or(0, csv::Position::line);
                    return Err(format!("a second fenced block starts on line {line}"));
                }
            } else if !is_blank(&self.record) && self.record.as_slice() != LAST_ROW.trim_ascii() {
                self.left -= 1;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Moves past the next fence, if there is one.
    fn pass_fence(&mut self) -> Outcome<bool> {
        while self.reader.read_byte_record(&mut self.record).map_err(|why| why.to_string())? {
            if is_fence_row(&self.record) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn reader<R: std::io::Read>(from: R, delimiter: u8) -> Reader<R> {
    ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(from)
}

fn is_blank(record: &ByteRecord) -> bool {
    record.as_slice().trim_ascii().is_empty() || is_fence_row(record) || is_rule(record)
}

/// The dashes under the header of a Markdown table.
fn is_rule(record: &ByteRecord) -> bool {
    let is_dashes = |cell: &[u8]| cell.len() >= 3 && cell.iter().all(|byte| b"-:".contains(byte));
    record.iter().map(<[u8]>::trim_ascii).filter(|cell| !cell.is_empty()).all(is_dashes)
}
