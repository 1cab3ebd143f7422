//! Statements and rows, as both drivers take and give them. Placeholders are `$1`, `$2` and so on.

use std::borrow::Cow;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::changes::Hash;
use crate::json::from_bytes;
use crate::{JournalError, Result};

pub enum Statement {
    Query(Cow<'static, str>, Vec<Value>),
    /// Adds rows, of which there is at least one, to `table (columns)`.
    Insert(&'static str, Vec<Vec<Value>>),
}

/// A null has a type too, since PostgreSQL prepares a statement for its values' types.
#[derive(Debug)]
pub enum Value {
    Bool(Option<bool>),
    Integer(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
}

pub struct Row(pub Vec<Value>);

/// `values![first, second]`
macro_rules! values {
    ($($value:expr),* $(,)?) => { vec![$($crate::sql::Value::from($value)),*] };
}

/// `sql!("… $1 … $2", first, second)`
macro_rules! sql {
    ($sql:expr $(, $value:expr)* $(,)?) => { $crate::sql::Statement::Query($sql.into(), $crate::sql::values![$($value),*]) };
}
pub(crate) use {sql, values};

macro_rules! into_value {
    ($($rust:ty => $variant:ident $convert:expr;)*) => {$(
        impl From<Option<$rust>> for Value {
            fn from(value: Option<$rust>) -> Self {
                Self::$variant(value.map($convert))
            }
        }

        impl From<$rust> for Value {
            fn from(value: $rust) -> Self {
                Some(value).into()
            }
        }
    )*};
}

into_value! {
    bool => Bool std::convert::identity;
    i64 => Integer std::convert::identity;
    u32 => Integer i64::from;
    u64 => Integer |number| i64::try_from(number).unwrap_or(i64::MAX);
    usize => Integer |number| i64::try_from(number).unwrap_or(i64::MAX);
    &str => Text str::to_owned;
    String => Text std::convert::identity;
    &[u8] => Bytes <[u8]>::to_vec;
    Vec<u8> => Bytes std::convert::identity;
    Hash => Bytes Vec::from;
}

/// Nothing if there are no rows.
pub fn insert(into: &'static str, rows: impl IntoIterator<Item = Vec<Value>>) -> Option<Statement> {
    let rows = Vec::from_iter(rows);
    (!rows.is_empty()).then_some(Statement::Insert(into, rows))
}

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("what is stored has only string keys, and paths in UTF-8")
}

/// What a column can be read as. Nothing if it holds another type.
pub trait Column<'a>: Sized {
    fn read(value: &'a Value) -> Option<Self>;
}

macro_rules! columns {
    ($($rust:ty: $($pattern:pat => $read:expr),+;)*) => {$(
        impl<'a> Column<'a> for $rust {
            fn read(value: &'a Value) -> Option<Self> {
                match value {
                    $($pattern => Some($read),)+
                    _ => None,
                }
            }
        }
    )*};
}

columns! {
    bool: Value::Bool(Some(value)) => *value, Value::Integer(Some(number)) => *number != 0;
    i64: Value::Integer(Some(number)) => *number;
    u64: Value::Integer(Some(number)) => *number as u64;
    &'a str: Value::Text(Some(text)) => text.as_str();
    String: Value::Text(Some(text)) => text.clone();
    &'a [u8]: Value::Bytes(Some(bytes)) => &bytes[..], Value::Text(Some(text)) => text.as_bytes();
    Hash: Value::Bytes(Some(bytes)) => bytes[..].try_into().ok()?;
}

impl<'a, T: Column<'a>> Column<'a> for Option<T> {
    fn read(value: &'a Value) -> Option<Self> {
        match value {
            Value::Bool(None) | Value::Integer(None) | Value::Text(None) | Value::Bytes(None) => Some(None),
            value => T::read(value).map(Some),
        }
    }
}

impl Row {
    pub fn get<'a, T: Column<'a>>(&'a self, index: usize) -> Result<T> {
        let why = || format!("column {index} holds the wrong type");
        T::read(&self.0[index]).ok_or_else(|| JournalError::DamagedRecord { what: "a row".into(), why: why() })
    }

    /// Reads a column of JSON. `what` names it in the error.
    pub fn parse<T: DeserializeOwned>(&self, index: usize, what: &str) -> Result<T> {
        from_bytes(self.get(index)?, || what.into())
    }
}
