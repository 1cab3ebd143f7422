//! CSV as people save it: its delimiter, where its header is, and what each column holds.

use std::collections::HashMap;
use std::io::BufRead;
use std::ops::Range;

use csv::{Reader, ReaderBuilder, StringRecord};
use serde::{Deserialize, Serialize};

use crate::header::{self, filled, has_number};
use crate::input::{Input, not_utf8};
use crate::layout::{Column, Holds, unique_names};
use crate::tally::Tally;
use crate::{Outcome, number};

/// A row added after the file. A quote that is never closed swallows it.
const LAST_ROW: &str = "\n\x1a\n";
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
    pub record: StringRecord,
    left: u64,
    is_fenced: bool,
}

/// What a column's cells could all be read as.
#[derive(Clone)]
struct Evidence {
    tally: Tally,
    is_used: bool,
    numbers: u64,
    /// Cells with no digit, such as `TBD`.
    words: u64,
    /// With a decimal point, and with a decimal comma.
    sums: [f64; 2],
    not_point: bool,
    not_comma: bool,
    /// The first cell that both marks can read, to different numbers.
    differs: Option<String>,
}

/// The dialect and the column names as written, if `head` looks like a table.
pub fn sniff(head: &str, is_whole: bool, known: Option<u8>) -> Option<(Dialect, Vec<String>)> {
    let fenced = inside_fence(head);
    let is_fenced = fenced.is_some();
    let head = fenced.map_or(head, |inside| &head[inside]);
    let stated = head.strip_prefix("sep=").and_then(|rest| rest.bytes().next());
    let candidates = known.or(stated).map_or(vec![b',', b'|', b';', b'\t'], |delimiter| vec![delimiter]);
    let attempts = candidates.into_iter().filter_map(|delimiter| {
        let records = reader(head.as_bytes(), delimiter).into_records().flatten().filter(|record| !is_blank(record));
        let mut rows: Vec<_> = records.take(200).collect();
        rows.truncate(rows.len().saturating_sub(usize::from(!is_whole)));
        let mut widths = HashMap::new();
        rows.iter().filter(|row| row.len() > 1).for_each(|row| *widths.entry(row.len()).or_insert(0) += 1);
        let (width, _) = widths.into_iter().max_by_key(|(width, count)| (*count, *width))?;
        // A title may be padded to the table's width, but it fills few of the cells.
        let fullest = rows.iter().filter(|row| row.len() == width).map(filled).max()?;
        // Rows may end in a delimiter that the header lacks.
        let last_filled = |row: &StringRecord| (0..row.len()).rfind(|at| !row[*at].trim_ascii().is_empty());
        let used = rows.iter().filter(|row| row.len() == width).filter_map(last_filled).max()? + 1;
        let count = rows.iter().filter(|row| (used.max(2)..=width).contains(&row.len())).count();
        let from = usize::from(stated.is_some());
        let header =
            (from..rows.len()).find(|at| rows[*at].len() >= used.max(2) && 2 * filled(&rows[*at]) > fullest)?;
        let header = header::find(&rows, header, used);
        (2 * count > rows.len() - header).then(|| (count, delimiter, header, width, rows.swap_remove(header)))
    });
    // On a tie the later candidate wins: commas in a file of semicolons are decimal marks.
    let (_, delimiter, header, width, row) =
        attempts.max_by_key(|attempt| attempt.0).or_else(|| one_column(head, known))?;
    let mut names: Vec<_> = row.iter().map(|cell| cell.trim().to_owned()).collect();
    let has_header = !has_number(&row);
    if !has_header {
        names.clear();
    }
    names.resize(width.max(names.len()), String::new());
    Some((Dialect { delimiter, skipped: header + usize::from(has_header), rows: None, is_fenced }, names))
}

/// Where the content of a Markdown fence is, if one opens near the start with no table before it.
pub fn inside_fence(head: &str) -> Option<Range<usize>> {
    let lines = || head.split_inclusive('\n');
    let opening = lines().take(MOST_LINES_BEFORE_A_FENCE).position(is_fence)?;
    let start: usize = lines().take(opening + 1).map(str::len).sum();
    let length: usize = lines().skip(opening + 1).take_while(|line| !is_fence(line)).map(str::len).sum();
    // After an odd number of quotes it is inside a cell.
    let is_in_a_cell = head[..start].matches('"').count() % 2 == 1;
    Some(start..start + length).filter(|inside| !is_in_a_cell && !head[inside.clone()].trim_ascii().is_empty())
}

fn is_fence(line: &str) -> bool {
    let line = line.trim_ascii();
    (line.starts_with("```") || line.starts_with("~~~"))
        && line.trim_start_matches(['`', '~', ' ']).bytes().all(|byte| byte.is_ascii_alphanumeric())
}

fn is_fence_row(record: &StringRecord) -> bool {
    record.len() == 1 && is_fence(&record[0])
}

/// A name with numbers under it, or with anything if the text is known to be a table.
fn one_column(head: &str, known: Option<u8>) -> Option<(usize, u8, usize, usize, StringRecord)> {
    let delimiter = known.unwrap_or(b';');
    let mut rows = reader(head.as_bytes(), delimiter).into_records().flatten().filter(|record| !is_blank(record));
    let header = rows.next()?;
    let first = rows.next()?;
    let is_number = ['.', ','].iter().any(|mark| number::parse(first[0].trim(), *mark).is_some());
    ((is_number || known.is_some()) && header.len() == 1).then_some((1, delimiter, 0, 1, header))
}

/// Reads every row, since one cell can change what a column is. Gives the columns and the number of rows.
pub fn survey(input: &Input, dialect: &mut Dialect, mut names: Vec<String>) -> Outcome<(Vec<Column>, u64)> {
    let (mut records, mut rows) = (Records::open(input, dialect)?, 0);
    let mut columns: Vec<_> = names.iter().map(|name| Evidence::new(name)).collect();
    // What was known before the latest row, if that is a row of totals.
    let mut before_totals = None;
    while records.advance()? {
        before_totals = adds_up(&records.record, &columns).then(|| columns.clone());
        rows += 1;
        let line = records.record.position().map_or(0, csv::Position::line);
        if records.record.iter().skip(names.len()).any(|cell| !cell.trim_ascii().is_empty()) {
            return Err(format!("line {line} has {} cells, and the header has {}", records.record.len(), names.len()));
        }
        for (seen, cell) in columns.iter_mut().zip(&records.record) {
            seen.add(cell.trim(), line);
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
        _ if seen.numbers <= seen.words => Holds::Text,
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
            .map(|(name, seen)| Column::new(name, holds(seen), &seen.tally))
            .collect(),
        rows,
    ))
}

/// Whether a row is labelled as totals, and holds the sum of a column above it.
fn adds_up(row: &StringRecord, columns: &[Evidence]) -> bool {
    let label = row.iter().map(str::trim_ascii).find(|cell| !cell.is_empty()).unwrap_or_default();
    let is_sum = |(cell, seen): (&str, &Evidence)| {
        let read = |mark| number::parse(cell.trim(), mark)?.as_f64();
        seen.numbers > 0
            && ['.', ',']
                .into_iter()
                .zip(seen.sums)
                .any(|(mark, sum)| read(mark).is_some_and(|total| (total - sum).abs() < 0.011 + sum.abs() * 1e-9))
    };
    TOTALS.iter().any(|word| label.strip_suffix(':').unwrap_or(label).eq_ignore_ascii_case(word))
        && row.iter().zip(columns).any(is_sum)
}

/// One cell as its column reads it.
pub fn value(column: &Column, cell: Option<&str>, decimal: Option<char>) -> Outcome {
    let cell = cell.unwrap_or_default();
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
    fn new(name: &str) -> Self {
        let tally = Tally::new(name);
        Self {
            tally,
            is_used: false,
            numbers: 0,
            words: 0,
            sums: [0.0; 2],
            not_point: false,
            not_comma: false,
            differs: None,
        }
    }

    fn add(&mut self, cell: &str, line: u64) {
        let place = || format!("on line {line}");
        self.is_used |= !cell.is_empty();
        if number::is_missing(cell) {
            return;
        }
        if !cell.bytes().any(|byte| byte.is_ascii_digit()) {
            self.words += 1;
            return self.tally.add_text(cell, place);
        }
        let is_identifier = self.tally.would_lose_digits(cell);
        let read = |mark, ruled_out: bool| if ruled_out || is_identifier { None } else { number::parse(cell, mark) };
        let point = read('.', self.not_point);
        let comma = read(',', self.not_comma);
        self.numbers += 1;
        self.not_point = point.is_none();
        self.not_comma = comma.is_none();
        match point.as_ref().or(comma.as_ref()) {
            Some(number) => self.tally.add_number(number, place),
            None => self.tally.add_text(cell, place),
        }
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
        let text: Box<dyn BufRead> = Box::new(std::io::Read::chain(input.open(), LAST_ROW.as_bytes()));
        let left = dialect.rows.map_or(u64::MAX, |rows| rows + dialect.skipped as u64);
        let mut records = Self {
            reader: reader(text, dialect.delimiter),
            record: StringRecord::new(),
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
        while self.left > 0 && self.read()? {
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

    fn read(&mut self) -> Outcome<bool> {
        self.reader.read_record(&mut self.record).map_err(|why| match why.kind() {
            csv::ErrorKind::Utf8 { pos, .. } => not_utf8(pos.as_ref().map_or(0, csv::Position::line)),
            _ => why.to_string(),
        })
    }

    /// Moves past the next fence, if there is one.
    fn pass_fence(&mut self) -> Outcome<bool> {
        while self.read()? {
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

fn is_blank(record: &StringRecord) -> bool {
    record.as_slice().trim_ascii().is_empty() || is_fence_row(record) || is_rule(record)
}

/// The dashes under the header of a Markdown table.
fn is_rule(record: &StringRecord) -> bool {
    let is_dashes = |cell: &str| cell.len() >= 3 && cell.bytes().all(|byte| b"-:".contains(&byte));
    record.iter().map(str::trim_ascii).filter(|cell| !cell.is_empty()).all(is_dashes)
}
