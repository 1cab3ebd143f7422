//! SQL functions that the bundled SQLite lacks, those that read amounts and dates, and the ways to compare text.

use std::f64::consts::PI;

use regex::Regex;
use rusqlite::functions::{Aggregate, Context, FunctionFlags};
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, Error, Result};
use sluicegate_protocol::text;

use crate::date::{self, Order};
use crate::{number, sum};

const FLAGS: FunctionFlags = FunctionFlags::SQLITE_UTF8.union(FunctionFlags::SQLITE_DETERMINISTIC);

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

/// These leave a whole number as it is.
const ROUNDINGS: [(&str, Unary); 4] =
    [("ceil", f64::ceil), ("ceiling", f64::ceil), ("floor", f64::floor), ("trunc", f64::trunc)];
#[rustfmt::skip]
const UNARY: [(&str, Unary); 20] = [
    ("sqrt", f64::sqrt), ("exp", f64::exp), ("ln", f64::ln), ("log", f64::log10), ("log10", f64::log10),
    ("log2", f64::log2), ("degrees", f64::to_degrees), ("radians", f64::to_radians),
    ("sin", f64::sin), ("cos", f64::cos), ("tan", f64::tan), ("asin", f64::asin), ("acos", f64::acos), ("atan", f64::atan),
    ("sinh", f64::sinh), ("cosh", f64::cosh), ("tanh", f64::tanh),
    ("asinh", f64::asinh), ("acosh", f64::acosh), ("atanh", f64::atanh),
];
const BINARY: [(&str, Binary); 5] = [
    ("pow", f64::powf),
    ("power", f64::powf),
    ("atan2", f64::atan2),
    ("mod", |number, divisor| number % divisor),
    ("log", |base, number| number.ln() / base.ln()),
];

/// An aggregate that needs all of its numbers at once.
struct Statistic(fn(&mut [f64]) -> Option<f64>);

pub fn install(db: &Connection, decimal: Option<char>) -> Result<()> {
    for (name, round) in ROUNDINGS {
        db.create_scalar_function(name, 1, FLAGS, move |call| match call.get_raw(0) {
            ValueRef::Integer(whole) => Ok(Value::Integer(whole)),
            other => Ok(sum::real(other)?.map(round).into()),
        })?;
    }
    for (name, function) in UNARY {
        db.create_scalar_function(name, 1, FLAGS, move |call| {
            Ok(sum::real(call.get_raw(0))?.map(function).and_then(finite))
        })?;
    }
    for (name, function) in BINARY {
        db.create_scalar_function(name, 2, FLAGS, move |call| {
            let arguments = sum::real(call.get_raw(0))?.zip(sum::real(call.get_raw(1))?);
            Ok(arguments.and_then(|(first, second)| finite(function(first, second))))
        })?;
    }
    db.create_scalar_function("pi", 0, FLAGS, |_| Ok(PI))?;
    db.create_scalar_function("regexp", 2, FLAGS, regexp)?;
    db.create_scalar_function("number", 1, FLAGS, move |call| amount(call.get_raw(0), decimal))?;
    db.create_scalar_function("iso_date", 1, FLAGS, iso_date)?;
    db.create_scalar_function("iso_date", 2, FLAGS, iso_date)?;
    db.create_aggregate_function("median", 1, FLAGS, Statistic(median))?;
    db.create_aggregate_function("variance", 1, FLAGS, Statistic(variance))?;
    db.create_aggregate_function("stddev", 1, FLAGS, Statistic(|numbers| variance(numbers).map(f64::sqrt)))?;
    db.create_collation("as_typed", |one, other| text::as_typed(one).cmp(&text::as_typed(other)))?;
    db.create_collation("truth", |one, other| truth(one).cmp(truth(other)))
}

fn finite(number: f64) -> Option<f64> {
    number.is_finite().then_some(number)
}

fn failed(why: String) -> Error {
    Error::UserFunctionError(why.into())
}

/// SQL's own `true` reaches a column of text as `1`.
fn truth(word: &str) -> &str {
    match word {
        _ if word.eq_ignore_ascii_case("true") => "1",
        _ if word.eq_ignore_ascii_case("false") => "0",
        other => other,
    }
}

fn regexp(call: &mut Context) -> Result<Option<bool>> {
    let compile =
        |pattern: ValueRef| Regex::new(pattern.as_str().map_err(|why| why.to_string())?).map_err(|why| why.to_string());
    let pattern = call.get_or_create_aux(0, compile)?;
    Ok(match call.get_raw(1) {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(pattern.is_match(&number.to_string())),
        ValueRef::Real(number) => Some(pattern.is_match(&number.to_string())),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(pattern.is_match(&String::from_utf8_lossy(bytes))),
    })
}

fn amount(value: ValueRef, decimal: Option<char>) -> Result<Value> {
    let cell = match value {
        ValueRef::Null => return Ok(Value::Null),
        ValueRef::Integer(number) => return Ok(number.into()),
        ValueRef::Real(number) => return Ok(number.into()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes),
    };
    let [point, comma] = ['.', ','].map(|mark| number::amount(cell.trim(), mark));
    let read = match (point, comma, decimal) {
        (Some(point), Some(comma), None) if point != comma => {
            return Err(failed(format!(
                "{cell:?} may have a decimal mark or a thousands separator. \
                 Say which with sql(query, {{ decimal: \",\" }}) or {{ decimal: \".\" }}."
            )));
        }
        (point, comma, Some(',')) => comma.or(point),
        (point, comma, _) => point.or(comma),
    };
    Ok(read.map_or(Value::Null, |number| number.as_i64().map_or_else(|| number.as_f64().into(), Value::Integer)))
}

fn iso_date(call: &mut Context) -> Result<Option<String>> {
    let cell = match call.get_raw(0) {
        ValueRef::Null => return Ok(None),
        ValueRef::Integer(days) => return Ok(date::from_serial(days as f64)),
        ValueRef::Real(days) => return Ok(date::from_serial(days)),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).trim().to_owned(),
    };
    let [day_first, month_first] = [Order::DayFirst, Order::MonthFirst].map(|order| date::iso(&cell, order));
    let order = (call.len() > 1).then(|| call.get::<String>(1)).transpose()?.map(|order| order.to_lowercase());
    let is_a_date = day_first.is_some() || month_first.is_some();
    let read = match order.as_deref() {
        Some("dmy") => day_first,
        Some("mdy") => month_first,
        None if day_first == month_first => day_first,
        _ => return Err(failed(format!("Say how to read {cell:?}: iso_date(…, 'dmy') or iso_date(…, 'mdy')."))),
    };
    if is_a_date && read.is_none() {
        return Err(failed(format!("{cell:?} is not a date in the order '{}'.", order.unwrap_or_default())));
    }
    Ok(read)
}

fn median(numbers: &mut [f64]) -> Option<f64> {
    numbers.sort_by(f64::total_cmp);
    let last = numbers.len().checked_sub(1)?;
    Some(numbers[last / 2].midpoint(numbers[last.div_ceil(2)]))
}

/// Of a sample, as in PostgreSQL.
fn variance(numbers: &mut [f64]) -> Option<f64> {
    let count = numbers.len() as f64;
    let mean = numbers.iter().sum::<f64>() / count;
    (count > 1.0).then(|| numbers.iter().map(|number| (number - mean).powi(2)).sum::<f64>() / (count - 1.0))
}

impl Aggregate<Vec<f64>, Option<f64>> for Statistic {
    fn init(&self, _: &mut Context) -> Result<Vec<f64>> {
        Ok(Vec::new())
    }

    fn step(&self, row: &mut Context, numbers: &mut Vec<f64>) -> Result<()> {
        numbers.extend(sum::real(row.get_raw(0))?);
        Ok(())
    }

    fn finalize(&self, _: &mut Context, numbers: Option<Vec<f64>>) -> Result<Option<f64>> {
        Ok(self.0(&mut numbers.unwrap_or_default()))
    }
}
