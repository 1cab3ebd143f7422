//! The operator's `[[gate.quotas]]`. The journal counts them across conversations, and the host says what is used.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use sluicegate_protocol::{Effect, ReasonKind, phrase};

use super::Concern;
use crate::call::Case;
use crate::key::Key;
use crate::profile::Amount;
use crate::{Call, Origin, Policy};

/// Money is counted in millionths of a whole unit.
const MICROS: f64 = 1e6;
/// Small enough that no sum of uses overflows.
const MOST_UNITS: f64 = 2e15;

/// Asks about a call, or refuses it, when it would take a user or a tenant past a total.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Quota {
    /// The tools that it counts.
    #[schemars(length(min = 1))]
    pub tools: Option<Vec<String>>,
    /// Or else: it counts every tool that has this effect.
    effect: Option<Effect>,
    /// Whose total it is. Conversations that lack that id share one.
    per: Per,
    /// How far back it counts.
    #[schemars(range(min = 1, max = 8784))]
    hours: u64,
    /// The most calls.
    calls: Option<u32>,
    /// Or else: the most money, in whole units.
    #[schemars(range(min = 0, max = 1_000_000_000))]
    amount: Option<f64>,
    /// With `amount`: it counts only this currency, and calls that name none. Without this, all are added up as they are.
    currency: Option<String>,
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

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Per {
    User,
    Tenant,
}

/// What a call takes from one total.
#[derive(Clone, Debug, PartialEq)]
pub struct QuotaUse {
    /// Stands for what is counted, and for whom. It stays when only the limit is changed.
    pub total: Key,
    pub hours: u64,
    pub units: i64,
    pub most: i64,
}

impl Policy {
    /// Every quota that counts this call. A call that is made again was counted the first time.
    pub fn quota_uses(&self, call: &Call) -> Vec<QuotaUse> {
        self.rules.quotas.iter().filter_map(|quota| quota.use_by(self, call)).collect()
    }
}

impl QuotaUse {
    pub fn fits(&self, call: &Call) -> bool {
        call.quotas_used.get(&self.total).unwrap_or(&0) + self.units <= self.most
    }
}

pub(crate) fn check(case: &Case) -> Vec<Concern> {
    let concern = |(quota, used): (&Quota, QuotaUse)| {
        let shown = vec![Key::of_input("quota", &json!([used.total, used.most, quota.role]))];
        let asking = Concern::new(ReasonKind::Rule, phrase!(Quoted, text = quota.ask.as_ref()?));
        Some(Concern { shown, ..asking }.needing(quota.role.clone()))
    };
    passed(case).filter_map(concern).collect()
}

pub(crate) fn stop(case: &Case) -> Option<String> {
    let why = passed(case).find_map(|(quota, _)| quota.refuse.as_ref())?;
    Some(format!("{} would pass a quota, so it is refused: {why} Tell the person what is left undone.", case.tool.name))
}

fn passed<'a>(Case { policy, call, .. }: &'a Case) -> impl Iterator<Item = (&'a Quota, QuotaUse)> {
    let uses = policy.rules.quotas.iter().filter_map(|quota| Some((quota, quota.use_by(policy, call)?)));
    uses.filter(|(_, used)| !used.fits(call))
}

impl Quota {
    /// What is wrong with it that a schema can't say.
    pub fn mistake(&self) -> Option<&'static str> {
        let mistakes = [
            (self.tools.is_some() == self.effect.is_some(), "a quota has either tools or effect"),
            (self.calls.is_some() == self.amount.is_some(), "a quota has either calls or amount"),
            (self.ask.is_some() == self.refuse.is_some(), "a quota has either ask or refuse"),
            (self.currency.is_some() && self.amount.is_none(), "only a quota with amount has a currency"),
            (
                self.role.is_some() && self.ask.is_none(),
                "nobody can overrule a refusal, so only a quota with ask has a role",
            ),
        ];
        mistakes.into_iter().find_map(|(is_made, why)| is_made.then_some(why))
    }

    fn use_by(&self, policy: &Policy, call: &Call) -> Option<QuotaUse> {
        let is_listed = self.tools.as_ref().is_some_and(|tools| tools.contains(&call.tool.name));
        let has_effect = self.effect == Some(call.tool.effect) && call.tool.origin != Origin::Host;
        if !is_listed && !has_effect || call.retry.is_some() {
            return None;
        }
        if self.currency.as_ref().zip(call.currency()).is_some_and(|(own, given)| !own.eq_ignore_ascii_case(&given)) {
            return None;
        }
        let micros = |amount: f64| (amount * MICROS).round().min(MOST_UNITS) as i64;
        let (units, most) = match (self.amount.map(micros), call.amount()) {
            (None, _) => (1, self.calls?.into()),
            (Some(most), Amount::Sum(sum)) => (micros(sum), most),
            (Some(_), Amount::Undeclared) if call.tool.effect != Effect::Pay => return None,
            // A sum that isn't known never fits, and can't be added.
            (Some(_), _) => (0, -1),
        };
        let user = policy.user_id.as_ref().filter(|_| self.per == Per::User);
        let counted = json!([self.tools, self.effect, self.hours, self.amount.is_some(), self.currency]);
        let total = Key::of_input("quota", &json!([counted, self.per == Per::User, policy.tenant, user]));
        Some(QuotaUse { total, hours: self.hours, units, most })
    }
}
