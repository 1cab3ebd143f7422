//! The operator's `[[gate.rules]]`: conditions in CEL, which can only ask or refuse. No mode and no grant answers them.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::{Context, Env, ExecutionError, Program};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use sluicegate_protocol::{Effect, ReasonKind, phrase, text};

use super::Concern;
use crate::Origin;
use crate::call::Case;
use crate::key::Key;
use crate::profile::Amount;

/// CEL's names of types, which its parser takes for variables.
const TYPES: [&str; 10] = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];

static STANDARD_LIBRARY: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));

/// Asks about a call, or refuses it, when a condition holds.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rule {
    /// The tools that it is about. Without this, every tool.
    #[schemars(length(min = 1))]
    pub tools: Option<Vec<String>>,
    /// CEL, over `tool`, `effect`, `input`, `amount`, `destinations`, `tainted`, `userId` and `tenant`. Without this,
    /// every call.
    #[schemars(with = "Option<String>")]
    when: Option<Condition>,
    /// Ask, for this reason.
    #[schemars(length(min = 1))]
    ask: Option<String>,
    /// Refuse, for this reason.
    #[schemars(length(min = 1))]
    refuse: Option<String>,
    /// With `ask`: only someone with this role can say yes.
    #[schemars(length(min = 1, max = 200))]
    pub role: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Condition {
    source: String,
    program: Arc<Program>,
}

pub(crate) fn check(case: &Case) -> Vec<Concern> {
    let concern = |rule: &Rule| {
        let words = rule.ask.as_ref().or(rule.refuse.as_ref())?;
        let why = match rule.holds(case) {
            Ok(holds) => phrase!(Quoted, text = rule.ask.as_ref().filter(|_| holds)?),
            // The error may quote the input, and the model can be told this reason.
            Err(_) => phrase!(RuleUnchecked, rule = words),
        };
        let rule_itself = json!([rule.when.as_ref().map(|when| &when.source), words, rule.role]);
        let shown = vec![Key::of_input("rule", &rule_itself)];
        Some(Concern { shown, ..Concern::new(ReasonKind::Rule, why) }.needing(rule.role.clone()))
    };
    case.policy.rules.rules.iter().filter_map(concern).collect()
}

pub(crate) fn stop(case: &Case) -> Option<String> {
    let refusal = |rule: &Rule| rule.refuse.clone().filter(|_| rule.holds(case) == Ok(true));
    let reason = case.policy.rules.rules.iter().find_map(refusal)?;
    Some(format!("A rule refuses this call of {}: {reason}", case.tool.name))
}

impl Rule {
    /// What is wrong with it that a schema can't say.
    pub fn mistake(&self) -> Option<&'static str> {
        match (&self.ask, &self.refuse, &self.role) {
            (None, None, _) | (Some(_), Some(_), _) => Some("a rule has either ask or refuse"),
            (None, Some(_), Some(_)) => Some("nobody can overrule a refusal, so only a rule with ask has a role"),
            _ => None,
        }
    }

    fn holds(&self, case: &Case) -> Result<bool, ExecutionError> {
        let Case { policy, call, tool, destinations, .. } = case;
        if tool.origin == Origin::Host || self.tools.as_ref().is_some_and(|tools| !tools.contains(&tool.name)) {
            return Ok(false);
        }
        let Some(Condition { program, .. }) = &self.when else { return Ok(true) };
        let amount = match call.amount() {
            Amount::Sum(sum) => Some(sum),
            Amount::Undeclared if tool.effect != Effect::Pay => Some(0.0),
            Amount::Undeclared | Amount::Unreadable => None,
        };
        let variables = Variables {
            tool: &tool.name,
            effect: tool.effect,
            input: &call.input,
            amount,
            destinations: destinations.iter().map(ToString::to_string).collect(),
            tainted: case.is_tainted(),
            user_id: policy.user_id.as_deref(),
            tenant: policy.tenant.as_deref(),
        };
        match program.execute(&variables.context())? {
            cel::Value::Bool(holds) => Ok(holds),
            other => Err(ExecutionError::unsupported_target_type(other)),
        }
    }
}

struct Variables<'a> {
    tool: &'a str,
    effect: Effect,
    input: &'a Value,
    amount: Option<f64>,
    destinations: Vec<String>,
    tainted: bool,
    user_id: Option<&'a str>,
    tenant: Option<&'a str>,
}

impl Variables<'_> {
    fn named(self) -> [(&'static str, cel::Value); 8] {
        [
            ("tool", self.tool.into()),
            ("effect", self.effect.to_string().into()),
            ("input", to_cel(self.input)),
            ("amount", self.amount.into()),
            ("destinations", self.destinations.into()),
            ("tainted", self.tainted.into()),
            ("userId", self.user_id.into()),
            ("tenant", self.tenant.into()),
        ]
    }

    fn context(self) -> Context<'static, 'static> {
        let mut context = Context::with_env(STANDARD_LIBRARY.clone());
        self.named().into_iter().for_each(|(name, value)| context.add_variable_from_value(name, value));
        context
    }

    fn example() -> Variables<'static> {
        static INPUT: LazyLock<Value> = LazyLock::new(|| json!({}));
        Variables {
            tool: "",
            effect: Effect::Pay,
            input: &INPUT,
            amount: Some(1.0),
            destinations: Vec::new(),
            tainted: false,
            user_id: Some(""),
            tenant: Some(""),
        }
    }
}

impl TryFrom<String> for Condition {
    type Error = String;

    #[expect(clippy::disallowed_methods, reason = "a rule is no call's content")]
    fn try_from(source: String) -> Result<Self, String> {
        let program = Program::compile(&source).map_err(|errors| match errors.errors.first() {
            Some(error) => format!("this is not CEL: {}, at column {}", text::clip(&error.msg, 200), error.pos.1),
            None => "this is not CEL".to_owned(),
        })?;
        let names = Variables::example().named().map(|(name, _)| name);
        let is_unknown = |name: &&str| !names.contains(name) && !TYPES.contains(name);
        if let Some(unknown) = program.references().variables().into_iter().filter(is_unknown).min() {
            return Err(format!("there is no variable `{unknown}`. A rule has {}", text::list(names, names.len())));
        }
        match program.execute(&Variables::example().context()) {
            Err(ExecutionError::UndeclaredReference(name)) => Err(format!("there is no function `{name}`")),
            Ok(cel::Value::Bool(_)) | Err(_) => Ok(Self { source, program: Arc::new(program) }),
            Ok(_) => Err("a condition has to be true or false".to_owned()),
        }
    }
}

/// A whole number is an `int`, as it is when a rule spells it, so that the two can be added.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Into::into),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            fields.iter().map(|(name, item)| (name.clone(), to_cel(item))).collect::<HashMap<_, _>>().into()
        }
    }
}
