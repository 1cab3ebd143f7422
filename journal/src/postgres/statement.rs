//! A statement with its values, ready to be sent.

use std::borrow::Cow;

use serde::Serialize;
use tokio_postgres::types::ToSql;

use crate::changes::Hash;

pub struct Statement {
    pub sql: Cow<'static, str>,
    pub values: Vec<Box<dyn ToSql + Send + Sync>>,
}

/// `sql!("… $1 … $2", first, second)`
macro_rules! sql {
    ($sql:expr $(, $value:expr)* $(,)?) => {
        $crate::postgres::statement::Statement {
            sql: $sql.into(),
            values: vec![$(Box::new($crate::postgres::statement::Value::into_sql($value))),*],
        }
    };
}
pub(super) use sql;

/// What a statement can be given. Every number is a `bigint`.
pub trait Value {
    type Sql: ToSql + Send + Sync + 'static;

    fn into_sql(self) -> Self::Sql;
}

macro_rules! values {
    ($($rust:ty => $sql:ty: $convert:expr;)*) => {$(
        impl Value for $rust {
            type Sql = $sql;

            fn into_sql(self) -> $sql {
                $convert(self)
            }
        }
    )*};
}

values! {
    bool => bool: std::convert::identity;
    i64 => i64: std::convert::identity;
    u32 => i64: i64::from;
    u64 => i64: |number| i64::try_from(number).unwrap_or(i64::MAX);
    usize => i64: |number| i64::try_from(number).unwrap_or(i64::MAX);
    &str => String: |text: &str| text.to_owned().into_sql();
    // The server refuses NUL. No stored id holds it or its stand-in, so a search for one finds nothing.
    String => String: |text: String| if text.contains('\0') { text.replace('\0', "\u{1}") } else { text };
    &[u8] => Vec<u8>: <[u8]>::to_vec;
    Vec<u8> => Vec<u8>: std::convert::identity;
    Hash => Vec<u8>: Vec::from;
}

impl<T: Value> Value for Option<T> {
    type Sql = Option<T::Sql>;

    fn into_sql(self) -> Self::Sql {
        self.map(T::into_sql)
    }
}

impl<T: Value> Value for Vec<T> {
    type Sql = Vec<T::Sql>;

    fn into_sql(self) -> Self::Sql {
        self.into_iter().map(T::into_sql).collect()
    }
}

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("what is stored has only string keys, and paths in UTF-8")
}

/// One column of several rows, for `unnest`.
pub fn column<'a, R, T>(rows: &'a [R], value: impl Fn(&'a R) -> T) -> Vec<T> {
    rows.iter().map(value).collect()
}
