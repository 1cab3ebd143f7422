use std::collections::BTreeMap;
use std::num::NonZeroU32;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::Deserialize;
use serde_json::json;
use sluicegate_protocol::Empty;

use super::*;

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Sample {
    calls: u32,
    limit: Option<NonZeroU32>,
    share: f64,
    on: bool,
    names: Vec<String>,
    rules: BTreeMap<String, Rule>,
    inner: Option<Box<Sample>>,
    input: Value,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Rule {
    Allow,
    Times(i8),
}

#[test]
fn a_mistake_is_told_in_plain_words_with_its_path() {
    let cases = [
        (json!({"calls": "9"}), "calls: invalid type: string \"9\", expected a whole number"),
        (json!({"calls": 1.5}), "calls: invalid type: number `1.5`, expected a whole number"),
        (json!({"calls": null}), "calls: invalid type: null, expected a whole number"),
        (json!({"calls": -1}), "calls: invalid value: integer `-1`, expected a whole number that isn't negative"),
        (
            json!({"calls": 1u64 << 32}),
            "calls: invalid value: integer `4294967296`, expected a whole number of at most 4294967295",
        ),
        (json!({"limit": 0}), "limit: invalid value: integer `0`, expected a whole number above 0"),
        (json!({"share": []}), "share: invalid type: a list, expected a number"),
        (json!({"on": "yes"}), "on: invalid type: string \"yes\", expected true or false"),
        (json!({"names": "a"}), "names: invalid type: string \"a\", expected a list"),
        (json!({"names": ["a", {}]}), "names[1]: invalid type: keys and values, expected a string"),
        (json!({"inner": 1}), "inner: invalid type: integer `1`, expected keys and values"),
        (json!({"inner": {"inner": {"on": 1}}}), "inner.inner.on: invalid type: integer `1`, expected true or false"),
        (json!({"rules": {"a": true}}), "rules.a: invalid type: boolean `true`, expected one of allow, times"),
        (
            json!({"rules": {"a": "alow"}}),
            "rules.a: `alow` is not known. Did you mean `allow`? The choices are allow, times",
        ),
    ];
    for (value, words) in cases {
        assert_eq!(read::<Sample>(value).unwrap_err().to_string(), words);
    }
    assert_eq!(read::<Empty>(json!({"x": 1})).unwrap_err().to_string(), "x: `x` is not known. Leave it out");
}

#[test]
fn what_was_given_is_only_quoted() {
    assert_eq!(
        named::<Rule>("x`, expected `y").unwrap_err(),
        "`x`, expected `y` is not known. The choices are allow, times"
    );
    let long = read::<Sample>(json!({"calls": "x".repeat(9000)})).unwrap_err().to_string();
    assert!(long.len() < 200 && long.ends_with("expected a whole number"), "{long}");
}

fn any_value() -> impl Strategy<Value = Value> {
    let keys = ["calls", "limit", "share", "on", "names", "rules", "inner", "input", "allow", "times"];
    let leaves = json!([null, true, 0, 7, -7, u64::MAX, 1.0, "allow", "times", ""]).as_array().unwrap().clone();
    prop::sample::select(leaves).prop_recursive(4, 12, 2, move |inner| {
        let entry = (prop::sample::select(keys.to_vec()), inner.clone());
        prop_oneof![
            1 => prop::collection::vec(inner, 0..3).prop_map(Value::from),
            3 => prop::collection::vec(entry, 0..3).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn it_takes_what_serde_json_takes(value in any_value()) {
        prop_assert_eq!(read::<Sample>(value.clone()).ok(), Sample::deserialize(&value).ok());
        prop_assert_eq!(read::<Rule>(value.clone()).ok(), Rule::deserialize(&value).ok());
        prop_assert_eq!(read::<Value>(value.clone()).unwrap().to_string(), value.to_string());
    }
}
