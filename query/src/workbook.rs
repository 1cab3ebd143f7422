//! Excel's and OpenDocument's workbooks, which `calamine` reads. Each sheet becomes CSV, and is then read as any other.

use std::io::Read;

use calamine::{Data, Reader, SheetType, SheetVisible, Sheets};
use serde_json::Value;
use sluicegate_protocol::text;

use crate::input::{self, Input};
use crate::layout::{self, Format, Survey};
use crate::rows::Table;
use crate::{Outcome, date};

/// How a zip file starts, and how one of Excel's older files does.
const SIGNATURES: [&[u8]; 2] = [b"PK\x03\x04", b"\xd0\xcf\x11\xe0"];
/// Stands for a formula that was saved without its value, as libraries save them.
const NOT_CALCULATED: &str = "#NOT CALCULATED";

struct Workbook(Sheets<input::Cursor>);

/// Nothing if it is no workbook.
pub fn survey(input: &Input) -> Outcome<Option<Value>> {
    let Some(mut workbook) = Workbook::open(input)? else { return Ok(None) };
    let names = workbook.0.sheet_names();
    let (name, _, mut survey) = workbook.first_table()?;
    survey.layout.format = Format::Workbook;
    survey.remark = (names.len() > 1).then(|| {
        let all = text::list(names.iter().map(|name| format!("{name:?}")), 20);
        format!("The table data is the sheet {name:?} of a workbook that has {all}. SQL can name any of them.")
    });
    let mut facts = survey.facts();
    facts["sheets"] = names.into();
    Ok(Some(facts))
}

/// `data`, and each sheet that `sql` names.
pub fn tables(input: &Input, sql: &str) -> Outcome<Vec<Table>> {
    let mut workbook = Workbook::open(input)?.ok_or("This result is not a workbook.")?;
    let (_, csv, survey) = workbook.first_table()?;
    let mut tables = vec![Table::data(csv, survey.layout)];
    let sql = sql.to_lowercase();
    for name in workbook.0.sheet_names() {
        if sql.contains(&name.to_lowercase()) && !name.eq_ignore_ascii_case("data") {
            let (input, survey) = workbook.sheet(&name)?;
            tables.push(Table { name, input, layout: survey.layout });
        }
    }
    Ok(tables)
}

impl Workbook {
    fn open(input: &Input) -> Outcome<Option<Self>> {
        let mut bytes = Vec::new();
        input.bytes_from(0).take(4).read_to_end(&mut bytes).map_err(|why| why.to_string())?;
        if !SIGNATURES.contains(&&bytes[..]) {
            return Ok(None);
        }
        Ok(calamine::open_workbook_auto_from_rs(input.bytes_from(0)).ok().map(Self))
    }

    /// The sheet that is called data, or else the first that is shown and has rows and several columns.
    fn first_table(&mut self) -> Outcome<(String, Input, Survey)> {
        let mut sheets = self.0.sheets_metadata().to_vec();
        sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
        sheets.sort_by_key(|sheet| (!sheet.name.eq_ignore_ascii_case("data"), sheet.visible != SheetVisible::Visible));
        let mut first = None;
        for sheet in sheets {
            let (csv, survey) = self.sheet(&sheet.name)?;
            let is_table = survey.rows.is_some_and(|rows| rows > 0) && survey.layout.columns.len() > 1;
            if is_table || sheet.name.eq_ignore_ascii_case("data") {
                return Ok((sheet.name, csv, survey));
            }
            first.get_or_insert((sheet.name, csv, survey));
        }
        first.ok_or_else(|| "the workbook has no sheet of cells".into())
    }

    fn sheet(&mut self, name: &str) -> Outcome<(Input, Survey)> {
        let unreadable = |why: calamine::Error| format!("the sheet {name:?} can't be read: {why}");
        let mut cells = self.0.worksheet_range(name).map_err(unreadable)?;
        let formulas = self.0.worksheet_formula(name).unwrap_or_default();
        let (top, left) = formulas.start().unwrap_or_default();
        for (row, column, _) in formulas.used_cells() {
            let place = (top + row as u32, left + column as u32);
            let is_in_range = cells.start().is_some_and(|start| start.0 <= place.0 && start.1 <= place.1);
            if is_in_range && cells.get_value(place).is_none_or(|cell| *cell == Data::Empty) {
                cells.set_value(place, Data::String(NOT_CALCULATED.into()));
            }
        }
        // Blank lines for the rows above the first cell, so that a line's number is its row's.
        let mut csv = csv::Writer::from_writer(vec![b'\n'; cells.start().map_or(0, |(top, _)| top as usize)]);
        for row in cells.rows() {
            csv.write_record(row.iter().map(written)).map_err(|why| why.to_string())?;
        }
        let input = Input::bytes(&csv.into_inner().map_err(|why| why.to_string())?);
        let survey = layout::survey_text(&input, Some(b','))?;
        Ok((input, survey))
    }
}

fn written(cell: &Data) -> String {
    match cell {
        Data::Float(number) => {
            let text = number.to_string();
            // With three places, 1.234 could be taken for a thousand and more.
            if text.split_once('.').is_some_and(|(_, places)| places.len() == 3) { text + "0" } else { text }
        }
        Data::DateTime(moment) => date::from_workbook(moment),
        other => other.to_string(),
    }
}
