//! The unit of a tool's amounts.

use serde_json::Value;
use sluicegate_protocol::{ToolSpec, plain};

use crate::pointer::{self, Found, Pointer};

#[derive(Clone, Debug)]
pub(crate) struct Unit {
    currency: Option<Currency>,
    is_minor: bool,
}

#[derive(Clone, Debug)]
enum Currency {
    Fixed(String),
    At(Pointer),
}

impl Unit {
    pub fn of(spec: &ToolSpec) -> Result<Self, String> {
        let currency = spec.currency.as_deref().map(|given| {
            code(given).map(Currency::Fixed).or_else(|| Pointer::parse(given).map(Currency::At)).ok_or_else(|| {
                format!(
                    "`currency` of {} is {given:?}. Give a code such as \"USD\", or a JSON Pointer to one",
                    spec.name
                )
            })
        });
        Ok(Self { currency: currency.transpose()?, is_minor: spec.minor_units == Some(true) })
    }

    /// The code of a call's currency, in capitals.
    pub fn currency(&self, input: &Value) -> Option<String> {
        let mut codes = self.currency_values(input).into_iter().map(|value| code(value.as_str()?));
        match &self.currency {
            Some(Currency::Fixed(code)) => Some(code.clone()),
            _ => codes.next()?.filter(|first| codes.all(|other| other.as_ref() == Some(first))),
        }
    }

    /// Whether a call names its currency in a way that can't be read, or names several.
    pub fn is_unreadable(&self, input: &Value) -> bool {
        !self.currency_values(input).is_empty() && self.currency(input).is_none()
    }

    /// The values that its currency is read from.
    pub fn currency_values<'a>(&self, input: &'a Value) -> Vec<&'a Value> {
        let Some(Currency::At(at)) = &self.currency else { return Vec::new() };
        let found = pointer::find(std::slice::from_ref(at), input);
        found.into_iter().map(|(Found::Value(it) | Found::Misshapen(it))| it).collect()
    }

    pub fn in_whole_units(&self, amount: f64, input: &Value) -> f64 {
        if self.is_minor {
            amount / 10f64.powi(plain::decimals(self.currency(input).as_deref()).into())
        } else {
            amount
        }
    }
}

fn code(text: &str) -> Option<String> {
    ((3..=5).contains(&text.len()) && text.bytes().all(|it| it.is_ascii_alphabetic()))
        .then(|| text.to_ascii_uppercase())
}
