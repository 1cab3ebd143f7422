//! `sum`, `total` and `avg` that refuse text. SQLite's own would read "12,50 €" as 12, and "$5" as nothing.

use rusqlite::functions::{Aggregate, Context, FunctionFlags, WindowAggregate};
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, Error, Result};
use sluicegate_protocol::text;

#[derive(Clone, Copy, PartialEq)]
enum Strict {
    Sum,
    Total,
    Average,
}

#[derive(Default)]
struct Running {
    count: i64,
    whole: i128,
    /// With what rounding has lost so far.
    real: Option<(f64, f64)>,
}

pub fn install(db: &Connection) -> Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    let all = [(c"sum", Strict::Sum), (c"total", Strict::Total), (c"avg", Strict::Average)];
    all.into_iter().try_for_each(|(name, function)| db.create_window_function(name, 1, flags, function))
}

/// A value as a number to reckon with. Text is one only if it can be read no other way.
pub fn real(value: ValueRef) -> Result<Option<f64>> {
    let text = match value {
        ValueRef::Null => return Ok(None),
        ValueRef::Integer(number) => return Ok(Some(number as f64)),
        ValueRef::Real(number) => return Ok(Some(number)),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes),
    };
    // `1.200` may be twelve hundred.
    let is_plain = text
        .trim()
        .split_once('.')
        .is_none_or(|(whole, fraction)| fraction.len() != 3 || whole.len() > 3 || whole == "0");
    let number = text.trim().parse::<f64>().ok().filter(|number| is_plain && number.is_finite());
    number.map(Some).ok_or_else(|| {
        let advice = "Put number() round the column: it reads $1,250.50 as 1250.5, and gives NULL for words";
        Error::UserFunctionError(format!("{:?} is text, not a number. {advice}.", text::clip(&text, 60)).into())
    })
}

impl Running {
    fn add(&mut self, value: ValueRef, sign: i64) -> Result<()> {
        match value {
            ValueRef::Null => return Ok(()),
            ValueRef::Integer(number) => self.whole += i128::from(number) * i128::from(sign),
            other => self.add_real(real(other)?.unwrap_or_default() * sign as f64),
        }
        self.count += sign;
        Ok(())
    }

    /// Neumaier's summation, which SQLite uses too.
    fn add_real(&mut self, number: f64) {
        let (sum, lost) = self.real.get_or_insert_default();
        let next = *sum + number;
        *lost += if sum.abs() >= number.abs() { (*sum - next) + number } else { (number - next) + *sum };
        *sum = next;
    }
}

impl Aggregate<Running, Value> for Strict {
    fn init(&self, _: &mut Context) -> Result<Running> {
        Ok(Running::default())
    }

    fn step(&self, row: &mut Context, running: &mut Running) -> Result<()> {
        running.add(row.get_raw(0), 1)
    }

    fn finalize(&self, _: &mut Context, mut running: Option<Running>) -> Result<Value> {
        self.value(running.as_mut())
    }
}

impl WindowAggregate<Running, Value> for Strict {
    fn value(&self, running: Option<&mut Running>) -> Result<Value> {
        let Some(running) = running.filter(|running| running.count > 0) else {
            return Ok(if *self == Self::Total { Value::Real(0.0) } else { Value::Null });
        };
        let real = running.whole as f64 + running.real.map_or(0.0, |(sum, lost)| sum + lost);
        Ok(match (self, i64::try_from(running.whole)) {
            (Self::Sum, Ok(whole)) if running.real.is_none() => whole.into(),
            (Self::Average, _) => (real / running.count as f64).into(),
            _ => real.into(),
        })
    }

    fn inverse(&self, row: &mut Context, running: &mut Running) -> Result<()> {
        running.add(row.get_raw(0), -1)
    }
}
