//! A description in YAML, as JSON.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

pub fn to_json(text: &str) -> Result<String, String> {
    // The usual budgets are for configuration files. Those on what aliases expand to stay.
    let budget =
        serde_saphyr::budget! { max_events: usize::MAX, max_nodes: usize::MAX, max_total_scalar_bytes: usize::MAX };
    let options = serde_saphyr::options! {
        budget: budget,
        // `on` and `no` are words, as in YAML 1.2.
        strict_booleans: true,
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        with_snippet: false,
    };
    let Lenient(value) = serde_saphyr::from_str_with_options(text, options).map_err(|why| why.to_string())?;
    Ok(value.to_string())
}

/// As a `Value`, but it takes an integer past 64 bits. Generators write a rounded `i64::MIN` as a bound.
struct Lenient(Value);

struct AnyValue;

impl<'de> Deserialize<'de> for Lenient {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue).map(Self)
    }
}

macro_rules! scalars {
    ($($method:ident($given:ty) as $kept:ty),*) => {$(
        fn $method<E>(self, value: $given) -> Result<Value, E> {
            Ok((value as $kept).into())
        }
    )*};
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value that JSON has too")
    }

    scalars! {
        visit_bool(bool) as bool, visit_str(&str) as &str, visit_i64(i64) as i64, visit_u64(u64) as u64,
        visit_f64(f64) as f64, visit_i128(i128) as f64, visit_u128(u128) as f64
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut given: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Lenient(item)) = given.next_element()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut given: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some((name, Lenient(value))) = given.next_entry()? {
            fields.insert(name, value);
        }
        Ok(fields.into())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_real_descriptions_hold_is_read() {
        let yaml = "200: &a { least: -9223372036854776000, on: no, none: ~ }\n404: { <<: *a, on: true }";
        let read: serde_json::Value = serde_json::from_str(&super::to_json(yaml).unwrap()).unwrap();
        assert!(read["404"]["least"].as_f64().unwrap() < -9e18);
        assert_eq!(serde_json::json!([read["200"]["on"], read["404"]["on"]]), serde_json::json!(["no", true]));
    }
}
