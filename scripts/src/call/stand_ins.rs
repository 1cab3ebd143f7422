//! The answers that a script is given for calls that aren't made.
//!
//! Each text in one names its own place, so that it can be recognised in a later call's input. A number can't, so it
//! is one that no script would write, and is turned into such a text when it is seen again.

use std::collections::HashMap;

use serde_json::value::to_raw_value;
use serde_json::{Map, Value};
use sluicegate_gate::plan::stand_in;
use sluicegate_protocol::frame::Unshaped;

use super::Delivered;

/// What comes before and after the seven digits of a place's code, in the first variant and in the second.
const ID: [(&str, &str); 2] = [("7314159", ""), ("8425260", "")];
/// The first is small, so that a loop up to it is short.
const FRACTION: [(&str, &str); 2] = [("1.000731", "7"), ("2347.61", "7")];
const SECOND_TEXT: (&str, &str) = ("zq", "qz");
const CODE_DIGITS: usize = 7;
const LAST_CODE: u32 = 9_999_999;
const PLACES_IN_A_ROW: u32 = 100;

/// For what has no code.
const NUMBER: [f64; 2] = [1.25, 2347.61];
const DATE: [&str; 2] = ["2031-03-14T15:09:26", "2037-08-22T04:41:53"];
const EPOCH_SECONDS: [u64; 2] = [1_931_267_366, 2_134_528_913];

/// How Python's `json.dumps` writes a stand-in's marks.
const ESCAPED: [(&str, &str); 2] = [(r"\u27e6row ", "⟦row "), (r"\u27e7", stand_in::CLOSE)];
const DEEPEST: usize = 6;

/// A call that was really made would usually have nothing under these names.
const TROUBLE: &str = "error errors err iserror is_error failed failures rejected warnings";
/// It would have `true` under these, or one of them as its status.
const SUCCESS: &str = "succeeded success successful ok done sent completed complete paid refunded created updated \
    deleted accepted delivered confirmed";
const STATUS: &str = "status statuscode status_code code state outcome result type kind object";
const NUMERIC: &str = "amount total count cents price balance quantity fee";

/// Two look-aheads get different answers, so that whatever is worked out from one differs too.
#[derive(Clone, Copy, PartialEq)]
pub enum Variant {
    First,
    Second,
}

/// What says how a call's answer would look.
pub struct Shape<'a> {
    pub schema: Option<&'a Value>,
    /// An answer of the same tool.
    pub example: Option<&'a Value>,
    pub input: &'a Value,
}

pub struct StandIns {
    /// Without its white space.
    script: String,
    /// By row: the JSON Pointers of the places that have codes.
    pointers: HashMap<u32, Vec<String>>,
}

/// A place in one row's answer.
#[derive(Clone)]
struct Place<'a> {
    row: u32,
    variant: Variant,
    input: &'a Value,
    pointer: String,
    name: &'a str,
    depth: usize,
}

impl StandIns {
    pub fn new(script: &str) -> Self {
        Self { script: script.split_whitespace().collect(), pointers: HashMap::new() }
    }

    /// The answer of a call that succeeded, shaped by the tool's schema, or else by an example.
    pub fn answer(&mut self, row: u32, variant: Variant, Shape { schema, example, input }: &Shape) -> Delivered {
        let place = Place { row, variant, input, pointer: String::new(), name: "", depth: 0 };
        let shaped = schema.and_then(|schema| self.by_schema(schema, schema, *example, &place));
        match shaped.or_else(|| Some(self.by_example((*example)?, &place))) {
            Some(value) => Delivered::Value(to_raw_value(&value).expect("a value is always JSON").into()),
            None => Delivered::StandIn(Box::new(self.unshaped(&place))),
        }
    }

    /// Whether the JSON text of an input may hold something that [`Self::named`] would replace.
    pub fn may_be_in(text: &str) -> bool {
        let starts = ID.iter().chain(&FRACTION).chain([&SECOND_TEXT, &ESCAPED[0]]);
        starts.into_iter().any(|(start, _)| text.contains(start))
    }

    /// An input with a stand-in's text in the place of each code, and of each escaped spelling.
    pub fn named(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.named_text(&text).into(),
            Value::Number(number) => Some(self.named_text(&number.to_string()))
                .filter(|text| stand_in::whole(text).is_some())
                .map_or(number.into(), Value::from),
            Value::Array(items) => items.into_iter().map(|item| self.named(item)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(name, item)| (self.named_text(&name), self.named(item))).collect()
            }
            other => other,
        }
    }

    fn named_text(&self, text: &str) -> String {
        let mut text = ESCAPED.iter().fold(text.to_owned(), |text, (escaped, mark)| text.replace(escaped, mark));
        let first = [ID[0], FRACTION[0]].map(|form| (form, Variant::First));
        let second = [ID[1], FRACTION[1], SECOND_TEXT].map(|form| (form, Variant::Second));
        for ((start, end), variant) in first.into_iter().chain(second) {
            let mut pieces = text.split(start);
            let mut named = pieces.next().unwrap_or_default().to_owned();
            for piece in pieces {
                let found = || {
                    let (digits, rest) = piece.split_at_checked(CODE_DIGITS)?;
                    Some([&self.stand_in_for(variant.spelled(digits.parse().ok()?))?, rest.strip_prefix(end)?].concat())
                };
                named += &found().unwrap_or_else(|| [start, piece].concat());
            }
            text = named;
        }
        text
    }

    /// A code that was given out before a restart, or in another worker, still says its row.
    fn stand_in_for(&self, code: u32) -> Option<String> {
        let row = code / PLACES_IN_A_ROW;
        let pointer = match self.pointers.get(&row) {
            Some(pointers) => pointers.get((code % PLACES_IN_A_ROW) as usize)?,
            None => "",
        };
        Some([&stand_in::open(row), pointer, stand_in::CLOSE].concat())
    }

    /// Nothing where the schema says too little.
    fn by_schema(&mut self, schema: &Value, root: &Value, example: Option<&Value>, place: &Place) -> Option<Value> {
        if place.depth > DEEPEST {
            return None;
        }
        let referred = schema["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?));
        let mut branches = ["anyOf", "oneOf", "allOf"].iter().filter_map(|key| schema[key].as_array()).flatten();
        if let Some(other) = referred.or_else(|| branches.find(|branch| branch["type"] != "null")) {
            return self.by_schema(other, root, example, &Place { depth: place.depth + 1, ..place.clone() });
        }
        if let Some(fixed) = schema.get("const") {
            return Some(fixed.clone());
        }
        if let Some(choices) = schema["enum"].as_array() {
            let tested = self.tested_status(example, place).filter(|status| choices.contains(status));
            return tested.or_else(|| place.pick([choices.first(), choices.last()]).cloned());
        }
        let listed = schema["type"].as_array().and_then(|kinds| kinds.iter().find(|kind| *kind != "null"));
        let kind = listed.unwrap_or(&schema["type"]).as_str().or(schema.get("properties").map(|_| "object"))?;
        Some(match kind {
            "boolean" => place.boolean(example.and_then(Value::as_bool)).into(),
            "array" if place.is(TROUBLE) => Value::Array(Vec::new()),
            "integer" | "number" if place.is(TROUBLE) => 0.into(),
            _ if place.is(TROUBLE) => Value::Null,
            "string" if schema["format"] == "date" => place.date("2000-01-01"),
            "string" if schema["format"] == "date-time" => place.date("2000-01-01T00:00:00Z"),
            "string" => self.text(example, place),
            "integer" | "number" => self.number(example, place),
            "array" => {
                let items = (0..place.pick([1, 2])).map(|index: usize| index.to_string());
                items.map(|index| self.part(&schema["items"], root, None, &place.inside(&index))).collect()
            }
            "object" => {
                let fields = schema["properties"].as_object().filter(|fields| !fields.is_empty())?;
                let mut field = |name: &String, schema| {
                    self.part(schema, root, example.and_then(|example| example.get(name)), &place.inside(name))
                };
                fields.iter().map(|(name, schema)| (name.clone(), field(name, schema))).collect()
            }
            _ => Value::Null,
        })
    }

    fn part(&mut self, schema: &Value, root: &Value, example: Option<&Value>, place: &Place) -> Value {
        let shaped = self.by_schema(schema, root, example, place);
        shaped.unwrap_or_else(|| if place.is(TROUBLE) { Value::Null } else { self.text(example, place) })
    }

    fn by_example(&mut self, example: &Value, place: &Place) -> Value {
        match example {
            Value::Bool(was) => place.boolean(Some(*was)).into(),
            Value::Array(_) if place.is(TROUBLE) => Value::Array(Vec::new()),
            Value::Number(_) if place.is(TROUBLE) => 0.into(),
            _ if place.is(TROUBLE) => Value::Null,
            Value::Null => Value::Null,
            Value::String(_) => self.text(Some(example), place),
            Value::Number(_) => self.number(Some(example), place),
            Value::Array(items) => {
                let item = |(index, item): (usize, _)| self.by_example(item, &place.inside(&index.to_string()));
                items.iter().enumerate().map(item).collect()
            }
            Value::Object(fields) => {
                fields.iter().map(|(name, item)| (name.clone(), self.by_example(item, &place.inside(name)))).collect()
            }
        }
    }

    /// Any field can be read from it. Those that a script would test or add up have plain values.
    fn unshaped(&mut self, place: &Place) -> Unshaped {
        let mut fields = Map::new();
        for name in ["status", "state", "outcome"] {
            fields.extend(self.tested_status(None, &place.inside(name)).map(|status| (name.to_owned(), status)));
        }
        for name in NUMERIC.split(' ') {
            if self.script.contains(name) {
                fields.insert(name.to_owned(), self.number(None, &place.inside(name)));
            }
        }
        Unshaped { open: stand_in::open(place.row), close: stand_in::CLOSE.into(), number: place.pick(NUMBER), fields }
    }

    fn text(&mut self, example: Option<&Value>, place: &Place) -> Value {
        if let Some(status) = self.tested_status(example, place) {
            return status;
        }
        let alike = example.or(place.input.get(place.name)).and_then(Value::as_str);
        match (alike.filter(|text| is_date(text)), place.variant, self.code(place)) {
            (Some(date), ..) => place.date(date),
            (None, Variant::Second, Some(code)) => [SECOND_TEXT.0, &code, SECOND_TEXT.1].concat().into(),
            (None, ..) => [&stand_in::open(place.row), &place.pointer, stand_in::CLOSE].concat().into(),
        }
    }

    fn number(&mut self, example: Option<&Value>, place: &Place) -> Value {
        let usual = example.cloned().unwrap_or(200.into());
        if place.is(STATUS) && self.script.contains(&format!("={usual}")) {
            return usual;
        }
        if place.is("created updated timestamp") || place.name.ends_with("_at") || place.name.ends_with("At") {
            let is_in_millis = example.and_then(Value::as_f64).is_some_and(|time| time > 1e12);
            return (place.pick(EPOCH_SECONDS) * if is_in_millis { 1000 } else { 1 }).into();
        }
        let (start, end) = place.pick(if place.is_id() { ID } else { FRACTION });
        let coded = self.code(place).and_then(|code| [start, &code, end].concat().parse().ok());
        coded.map_or(place.pick(NUMBER).into(), Value::Number)
    }

    /// The status that the script tests for, if it is the one that a call usually ends with.
    fn tested_status(&self, example: Option<&Value>, place: &Place) -> Option<Value> {
        let is_tested = |word: &&str| {
            let mut quoted = ['"', '\''].into_iter().flat_map(|quote| "=[({".chars().map(move |sign| (sign, quote)));
            quoted.any(|(sign, quote)| self.script.contains(&format!("{sign}{quote}{word}{quote}")))
        };
        let is_status = place.is(STATUS) || place.pointer.is_empty();
        let usual = example.and_then(Value::as_str).into_iter().chain(SUCCESS.split_whitespace());
        usual.take_while(|_| is_status).find(is_tested).map(Value::from)
    }

    fn code(&mut self, place: &Place) -> Option<String> {
        let pointers = self.pointers.entry(place.row).or_default();
        let index = pointers.iter().position(|known| *known == place.pointer).unwrap_or(pointers.len()) as u32;
        let code = place.row.checked_mul(PLACES_IN_A_ROW)? + index;
        if index == PLACES_IN_A_ROW || code > LAST_CODE {
            return None;
        }
        pointers.extend((index as usize == pointers.len()).then(|| place.pointer.clone()));
        Some(format!("{:0CODE_DIGITS$}", place.variant.spelled(code)))
    }
}

impl Variant {
    /// No digit of a code is the same in both. Spelling it twice gives it back.
    fn spelled(self, code: u32) -> u32 {
        if self == Self::First { code } else { LAST_CODE - code }
    }
}

impl<'a> Place<'a> {
    fn inside<'b>(&self, name: &'b str) -> Place<'b>
    where
        'a: 'b,
    {
        let pointer = format!("{}/{}", self.pointer, name.replace('~', "~0").replace('/', "~1"));
        Place { pointer, name, depth: self.depth + 1, ..*self }
    }

    fn pick<T>(&self, [first, second]: [T; 2]) -> T {
        if self.variant == Variant::First { first } else { second }
    }

    fn boolean(&self, example: Option<bool>) -> bool {
        match example.unwrap_or(true) {
            _ if self.is(TROUBLE) => false,
            _ if self.is(SUCCESS) || self.pointer.is_empty() => true,
            usual => self.pick([usual, !usual]),
        }
    }

    /// A date that is written as `alike` is, so that a script can parse it.
    fn date(&self, alike: &str) -> Value {
        let mut made_up = self.pick(DATE).chars();
        let letter =
            |given: char| made_up.next().filter(|it| it.is_ascii_digit() && given.is_ascii_digit()).unwrap_or(given);
        alike.chars().map(letter).collect::<String>().into()
    }

    fn is(&self, names: &str) -> bool {
        names.split_whitespace().any(|name| name.eq_ignore_ascii_case(self.name))
    }

    fn is_id(&self) -> bool {
        self.is("id number") || ["_id", "Id", "ID", "_number", "Number"].iter().any(|end| self.name.ends_with(end))
    }
}

/// Whether it is a date, or a date and a time, as ISO 8601 writes them.
fn is_date(text: &str) -> bool {
    let form: String = text.chars().take(40).map(|it| if it.is_ascii_digit() { '0' } else { it }).collect();
    form.strip_prefix("0000-00-00").is_some_and(|time| time.chars().all(|it| "0T :.+-Z".contains(it)))
}
