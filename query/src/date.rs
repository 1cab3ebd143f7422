//! Dates as people write them, which don't sort as text.

use std::sync::LazyLock;

use calamine::{ExcelDateTime, ExcelDateTimeType};
use regex::Regex;

const MONTHS: &str = "january february march april may june july august september october november december";

/// Three numbers or month names, and perhaps a time.
static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let part = "([0-9]{1,4}|[A-Za-z]{3,9})";
    let time = r"(?:[ T,]+([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}))? ?([AaPp][Mm])?)?";
    Regex::new(&format!(r"^{part}[-/. ]+{part}[-/., ]+([0-9]{{1,4}}){time}$")).expect("a fixed pattern")
});

/// How to read 03/04/2026.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    DayFirst,
    MonthFirst,
}

/// Whether it starts as 2026-03-04 does.
pub fn is_iso(cell: &str) -> bool {
    matches!(cell.as_bytes(), [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, b'0'..=b'9', ..])
}

/// `cell` in ISO 8601, if it is a date in that order.
pub fn iso(cell: &str, order: Order) -> Option<String> {
    if is_iso(cell) {
        return Some(cell.into());
    }
    let parts = DATE.captures(cell)?;
    let [first, second, third] = [1, 2, 3].map(|at| &parts[at]);
    let (year, month, day) = match (month_named(first), month_named(second)) {
        (Some(month), _) => (third, month, second),
        (_, named) if first.len() == 4 => (first, named.or(second.parse().ok())?, third),
        (_, Some(month)) => (third, month, first),
        // With two digits for its year, 1.2.10 is more likely a version.
        _ if third.len() != 4 && !cell.contains('/') => return None,
        _ if order == Order::DayFirst => (third, second.parse().ok()?, first),
        _ => (third, first.parse().ok()?, second),
    };
    let day = day.parse::<u8>().ok().filter(|day| (1..=31).contains(day) && (1..=12).contains(&month))?;
    let year = match (year.len(), year.parse::<u16>().ok()?) {
        (4, year) => year,
        // As spreadsheets read two digits.
        (2, year @ ..30) => 2000 + year,
        (2, year) => 1900 + year,
        _ => return None,
    };
    let date = format!("{year:04}-{month:02}-{day:02}");
    let Some(hour) = parts.get(4) else { return Some(date) };
    let hour = hour.as_str().parse::<u8>().ok()?;
    let hour = parts.get(7).map_or(hour, |half| hour % 12 + if half.as_str().starts_with(['P', 'p']) { 12 } else { 0 });
    Some(format!("{date} {hour:02}:{}:{}", &parts[5], parts.get(6).map_or("00", |seconds| seconds.as_str())))
}

/// As [`iso`], in the order that is preferred or else in the other.
pub fn iso_preferring(cell: &str, order: Order) -> Option<String> {
    [order, Order::DayFirst, Order::MonthFirst].into_iter().find_map(|order| iso(cell, order))
}

/// The date of a spreadsheet's day number, from 1954 to 2064.
pub fn from_serial(days: f64) -> Option<String> {
    let date = ExcelDateTime::new(days, ExcelDateTimeType::DateTime, false);
    (20_000.0..60_000.0).contains(&days).then(|| from_workbook(&date))
}

/// A date, a date and time, a time of day or a duration.
pub fn from_workbook(moment: &ExcelDateTime) -> String {
    if moment.is_duration() || moment.as_f64() < 1.0 {
        let seconds = (moment.as_f64().abs() * 86_400.0).round() as u64;
        let sign = if moment.as_f64() < 0.0 { "-" } else { "" };
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    match moment.to_ymd_hms_milli() {
        (year, month, day, 0, 0, 0, _) => format!("{year:04}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, _) => {
            format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
    }
}

fn month_named(word: &str) -> Option<u8> {
    let word = word.to_ascii_lowercase();
    MONTHS.split(' ').zip(1..).find(|(month, _)| month.starts_with(&word)).map(|(_, number)| number)
}
