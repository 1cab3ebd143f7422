//! Reads a JSON value as `serde_json` does, but fails with a [`Mismatch`].
//!
//! The method that serde calls says what kind of value is wanted, so each gives the plain words for its kind.

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, Error, IntoDeserializer, Unexpected, Visitor};
use serde_json::{Map, Value};

use super::Mismatch;

const KEYS_AND_VALUES: &str = "keys and values";

pub(super) struct Json(pub Value);

impl Json {
    /// Reads a value that has none inside it, so any mistake is its own.
    fn scalar<'de, V: Visitor<'de>>(self, visitor: V, words: &str) -> Result<V::Value, Mismatch> {
        self.deserialize_any(visitor).map_err(|mismatch| mismatch.expecting(words))
    }

    fn whole_number<'de, V: Visitor<'de>>(self, visitor: V, min: i128, max: i128) -> Result<V::Value, Mismatch> {
        let given = self.0.as_number().and_then(serde_json::Number::as_i128);
        self.deserialize_any(visitor).map_err(|mismatch| match given {
            Some(0) => mismatch.expecting("a whole number above 0"),
            Some(given) if given < min && min == 0 => mismatch.expecting("a whole number that isn't negative"),
            Some(given) if given < min => mismatch.expecting(&format!("a whole number of at least {min}")),
            Some(given) if given > max => mismatch.expecting(&format!("a whole number of at most {max}")),
            Some(_) => mismatch,
            None => mismatch.expecting("a whole number"),
        })
    }

    fn refuse<T>(&self, words: &str) -> Result<T, Mismatch> {
        let found = match &self.0 {
            Value::Null => Unexpected::Unit,
            Value::Bool(truth) => Unexpected::Bool(*truth),
            Value::Number(number) => {
                number.as_i64().map_or(Unexpected::Float(number.as_f64().unwrap_or_default()), Unexpected::Signed)
            }
            Value::String(text) => Unexpected::Str(text),
            Value::Array(_) => Unexpected::Seq,
            Value::Object(_) => Unexpected::Map,
        };
        Err(Mismatch::invalid_type(found, &words))
    }
}

fn entries<'de>(fields: Map<String, Value>) -> MapDeserializer<'de, impl Iterator<Item = (Json, Json)>, Mismatch> {
    MapDeserializer::new(fields.into_iter().map(|(key, value)| (Json(key.into()), Json(value))))
}

macro_rules! scalars {
    ($($method:ident $words:literal),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
            self.scalar(visitor, $words)
        }
    )*};
}

macro_rules! whole_numbers {
    ($($method:ident $type:ty),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
            self.whole_number(visitor, <$type>::MIN.into(), <$type>::MAX.into())
        }
    )*};
}

impl<'de> Deserializer<'de> for Json {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(truth) => visitor.visit_bool(truth),
            Value::Number(number) => match (number.as_u64(), number.as_i64()) {
                (Some(whole), _) => visitor.visit_u64(whole),
                (_, Some(negative)) => visitor.visit_i64(negative),
                _ => visitor.visit_f64(number.as_f64().unwrap_or_default()),
            },
            Value::String(text) => visitor.visit_string(text),
            Value::Array(items) => SeqDeserializer::new(items.into_iter().map(Json)).deserialize_any(visitor),
            Value::Object(fields) => entries(fields).deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.0.is_array() { self.deserialize_any(visitor) } else { self.refuse("a list") }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.0.is_object() { self.deserialize_any(visitor) } else { self.refuse(KEYS_AND_VALUES) }
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Mismatch> {
        if !self.0.is_array() {
            return self.deserialize_map(visitor);
        }
        // Serde also takes a struct's fields as a list, in order. One that doesn't fit was not meant that way.
        self.deserialize_any(visitor).map_err(|_| Mismatch::invalid_type(Unexpected::Seq, &KEYS_AND_VALUES))
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, names: &[&str], visitor: V) -> Result<V::Value, Mismatch> {
        match self.0 {
            Value::String(name) => visitor.visit_enum(name.into_deserializer()),
            Value::Object(fields) if fields.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(entries(fields)))
            }
            _ => self.refuse(&format!("one of {}", names.join(", "))),
        }
    }

    scalars!(deserialize_bool "true or false", deserialize_f32 "a number", deserialize_f64 "a number");
    whole_numbers!(deserialize_u8 u8, deserialize_u16 u16, deserialize_u32 u32, deserialize_u64 u64);
    whole_numbers!(deserialize_i8 i8, deserialize_i16 i16, deserialize_i32 i32, deserialize_i64 i64);

    serde::forward_to_deserialize_any! {
        i128 u128 char str string bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

impl IntoDeserializer<'_, Mismatch> for Json {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
