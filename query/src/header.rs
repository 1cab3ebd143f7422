//! Tells a CSV file's header from a title above it that is as wide as the table.

use std::collections::HashSet;

use csv::StringRecord;

use crate::number;

/// How far below a title its header may be.
const MOST_TITLE_ROWS: usize = 8;
const TITLE_WORDS: &str = "report export exported generated printed prepared created summary statement overview \
    confidential draft ltd inc gmbh page bericht rapport informe";
const COLUMN_WORDS: &str = "id name date time amount price total qty quantity count number value score type status \
    category description email phone address city country region product item customer sku code cost revenue units \
    balance age first last town vendor supplier company department user datum betrag preis menge nom montant prix nombre fecha importe precio";
/// What stands in a column of numbers for one that isn't known yet.
const PLACEHOLDERS: [&str; 11] =
    ["tbd", "tba", "tbc", "none", "unknown", "pending", "missing", "absent", "free", "nil", "error"];

type Cells = Vec<String>;

/// Where the header is, given the first row that is wide enough to be it. `used` is how many columns hold anything.
pub fn find(rows: &[StringRecord], first: usize, used: usize) -> usize {
    // A title may hold a number, as in `Account:,12345`, and a header seldom does.
    let names_all =
        |at: &usize| filled(&rows[*at]) >= used && !has_number(&rows[*at]) && rows.get(at + 1).is_some_and(has_number);
    let end = rows.len().min(first + MOST_TITLE_ROWS);
    let mut header = (first + 1..end).find(names_all).filter(|_| has_number(&rows[first])).unwrap_or(first);
    let cells: Vec<Cells> =
        rows.iter().map(|row| row.iter().map(|cell| cell.trim().to_lowercase()).collect()).collect();
    while let Some(next) = (header + 1..end).find(|at| 2 * filled(&rows[*at]) > used) {
        let is_named = !has_number(&rows[next]) && names_columns(&cells[next], &cells[next + 1..]);
        if !is_named || signs_of_a_title(&cells[header], &cells[next], &cells[next + 1..]) < 2 {
            break;
        }
        header = next;
    }
    header
}

pub fn filled(row: &StringRecord) -> usize {
    row.iter().filter(|cell| !cell.trim_ascii().is_empty()).count()
}

/// Years don't count: they often name columns.
pub fn has_number(row: &StringRecord) -> bool {
    row.iter().any(|cell| !is_year(cell.trim()) && is_number(cell.trim()))
}

fn is_year(cell: &str) -> bool {
    cell.parse().is_ok_and(|year: u32| (1900..2200).contains(&year))
}

fn is_number(cell: &str) -> bool {
    ['.', ','].iter().any(|mark| number::parse(cell, *mark).is_some())
}

fn has_digit(cell: &str) -> bool {
    cell.contains(|char: char| char.is_ascii_digit())
}

fn column(rows: &[Cells], at: usize) -> impl Iterator<Item = &str> {
    rows.iter().filter_map(move |row| row.get(at)).map(String::as_str).filter(|cell| !cell.is_empty())
}

fn mostly(rows: &[Cells], at: usize, test: fn(&str) -> bool) -> bool {
    2 * column(rows, at).filter(|cell| test(cell)).count() > column(rows, at).count()
}

/// Whether no cell is like the data below it.
fn names_columns(row: &Cells, below: &[Cells]) -> bool {
    let mut seen = HashSet::new();
    let is_a_name = |(at, cell): (usize, &String)| {
        let is_like_its_column = mostly(below, at, has_digit) && has_digit(cell) && !mostly(below, at, is_number);
        let is_a_gap = number::is_missing(cell) || PLACEHOLDERS.contains(&cell.as_str());
        seen.insert(cell.clone()) && !is_a_gap && !is_like_its_column && column(below, at).all(|other| other != cell)
    };
    !below.is_empty() && row.iter().enumerate().filter(|(_, cell)| !cell.is_empty()).all(is_a_name)
}

/// One sign is not enough: `absent` under `score` is data, and so is a row of units.
fn signs_of_a_title(row: &Cells, next: &Cells, below: &[Cells]) -> isize {
    let among = |words: &str, cell: &str| {
        cell.split(|char: char| !char.is_alphanumeric()).any(|word| words.split(' ').any(|known| known == word))
    };
    let names = |row: &Cells| row.iter().filter(|cell| among(COLUMN_WORDS, cell)).count();
    let words_over_digits = next
        .iter()
        .enumerate()
        .filter(|(at, cell)| !cell.is_empty() && !has_digit(cell) && mostly(below, *at, has_digit))
        .count();
    let heads_only_numbers = next.iter().enumerate().any(|(at, cell)| {
        cell.contains(char::is_alphabetic) && mostly(below, at, is_number) && column(below, at).all(is_number)
    });
    let longest = |row: &Cells| row.iter().map(|cell| cell.split_whitespace().count()).max().unwrap_or(0);
    let distinct = |row: &Cells| row.iter().filter(|cell| !cell.is_empty()).collect::<HashSet<_>>().len();
    let reads_as_a_title = row.iter().any(|cell| among(TITLE_WORDS, cell) || cell.contains(':'))
        || (row.iter().any(|cell| has_digit(cell)) && !next.iter().any(|cell| has_digit(cell)) && names(row) == 0)
        || (names(row) == 0 && heads_only_numbers)
        || (words_over_digits > 0 && (distinct(row) < distinct(next) || longest(row) > longest(next).max(2)));
    words_over_digits.min(2) as isize + isize::from(reads_as_a_title) + names(next).cmp(&names(row)) as isize
}
