//! What calls have taken from the operator's quotas. A row holds only hashes and a call's id, so it outlasts erasure.

use std::collections::HashMap;

use sluicegate_gate::{Key, QuotaUse};
use sluicegate_protocol::CallId;

use super::{Durability, Store};
use crate::sql::{Statement, Value, sql, values};
use crate::{Result, now};

const HOUR_MS: u64 = 3_600_000;

impl Store {
    /// What each total stands at, but for this call.
    pub async fn quotas_used(&self, call: &CallId, uses: &[QuotaUse]) -> Result<HashMap<Key, i64>> {
        let query = |it: &QuotaUse| sql!(used("$3"), call.as_str(), now(), it.total.to_string());
        let found = self.driver.read(uses.iter().map(query).collect()).await?;
        uses.iter().zip(found).map(|(it, rows)| Ok((it.total, rows[0].get(0)?))).collect()
    }

    /// Counts a call under all of `uses`, unless it no longer fits one of `bounds`. Says whether it did.
    pub async fn use_quotas(&self, call: &CallId, uses: &[QuotaUse], bounds: &[&QuotaUse]) -> Result<bool> {
        let at = now();
        let until = |it: &QuotaUse| at + it.hours * HOUR_MS;
        let mut in_order: Vec<_> = uses.iter().collect();
        in_order.sort_by_key(|it| it.total);
        // Whoever writes a total's row with no call has that total alone until it commits.
        let lock = "INSERT INTO quota_uses VALUES ($1, '', 0, $2) ON CONFLICT (total, call) DO UPDATE SET until = $2";
        let mut statements: Vec<_> = in_order.iter().map(|it| sql!(lock, it.total.to_string(), until(it))).collect();
        for it in in_order {
            let mut values = values![call.as_str(), at, it.total.to_string(), it.units, until(it)];
            let mut fits = String::new();
            for bound in bounds {
                values.extend([Value::from(bound.total.to_string()), (bound.most - bound.units).into()]);
                fits += &format!(" AND ({}) <= ${}", used(&format!("${}", values.len() - 1)), values.len());
            }
            let add = format!(
                "INSERT INTO quota_uses SELECT $3, $1, $4, $5 WHERE $2 > 0{fits}
                ON CONFLICT (total, call) DO UPDATE SET units = $4, until = $5 RETURNING call"
            );
            statements.push(Statement::Query(add.into(), values));
        }
        let added = self.driver.write(statements, Durability::ProcessDeath).await?;
        Ok(added.last().is_some_and(|rows| !rows.is_empty()))
    }

    /// For a call that was counted, and then not made.
    pub async fn release_quotas(&self, call: &CallId, uses: &[QuotaUse]) -> Result<()> {
        let delete = "DELETE FROM quota_uses WHERE total = $1 AND call = $2";
        let statements = uses.iter().map(|it| sql!(delete, it.total.to_string(), call.as_str()));
        self.driver.write(statements.collect(), Durability::ProcessDeath).await.map(drop)
    }

    pub(super) async fn expire_quota_uses(&self) -> Result<()> {
        if self.rows(sql!("SELECT 1 FROM quota_uses WHERE until < $1 LIMIT 1", now())).await?.is_empty() {
            return Ok(());
        }
        let delete = sql!("DELETE FROM quota_uses WHERE until < $1", now());
        self.driver.write(vec![delete], Durability::ProcessDeath).await.map(drop)
    }
}

/// `$1` is the call to leave out, and `$2` the time.
fn used(total: &str) -> String {
    format!(
        "SELECT CAST(coalesce(sum(units), 0) AS BIGINT) FROM quota_uses WHERE total = {total} AND call <> $1 AND until > $2"
    )
}
