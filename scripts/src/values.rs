//! What a conversation's scripts keep for its later runs, with `store`, and the output that was cut from their results.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use sluicegate_gate::quarantine::HANDLE;
use sluicegate_journal::{JournalError, Log, Store, Write};
use sluicegate_protocol::{json, text};
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};

/// Starts the keys of cut output, which counts toward no cap but [`CUT_OUTPUTS`].
pub const CUT: &str = "cut:";
const CUT_OUTPUTS: usize = 8;
const MOST_KEYS: usize = 1_000;

pub struct Values {
    log: Log,
    store: Arc<Store>,
    most_mb: u64,
    /// Read when first needed. Its lock keeps a `load` behind the `store` that was made before it.
    sizes: Mutex<Option<Sizes>>,
    /// In a look-ahead, what is stored goes here instead.
    scratch: Option<parking_lot::Mutex<HashMap<String, Option<String>>>>,
}

/// Each key with its value's bytes, the least recently written first.
type Sizes = Vec<(String, u64)>;

#[derive(Debug, thiserror::Error)]
pub enum ValueError {
    #[error(
        "This conversation's store is full: it holds {MOST_KEYS} keys and {0} MB. The largest are {1}. Remove one by storing no value under its key."
    )]
    Full(u64, String),
    #[error("The stored value can't be read: {0}")]
    Damaged(serde_json::Error),
    #[error(transparent)]
    Journal(#[from] JournalError),
}

impl Values {
    pub(crate) fn new(log: Log, store: Arc<Store>, most_mb: u64) -> Self {
        Self { log, store, most_mb, sizes: Mutex::default(), scratch: None }
    }

    /// For a look-ahead: it sees these values, and what it stores is its own.
    pub(crate) fn fork(&self) -> Self {
        Self { scratch: Some(Default::default()), ..Self::new(self.log.clone(), self.store.clone(), self.most_mb) }
    }

    pub(crate) async fn get(&self, key: &str) -> Result<Option<Value>, ValueError> {
        let _in_order = self.sizes.lock().await;
        let planned = self.scratch.as_ref().and_then(|scratch| scratch.lock().get(key).cloned());
        let json = match planned {
            Some(json) => json,
            None => self.store.value(&self.log.feed.id, key).await?,
        };
        json.map(|json| json::parse(&json, json::MAX_DEPTH)).transpose().map_err(ValueError::Damaged)
    }

    /// Without a value, removes the key.
    pub(crate) async fn set(&self, key: &str, value: Option<&Value>) -> Result<(), ValueError> {
        let (mut sizes, json) = (self.sizes().await?, value.map(Value::to_string));
        let size = json.as_ref().map(|json| json.len() as u64);
        let mut others: Vec<_> = sizes.iter().filter(|(other, _)| other != key && !other.starts_with(CUT)).collect();
        let used: u64 = others.iter().map(|(_, size)| size).sum();
        if size.is_some_and(|size| others.len() >= MOST_KEYS || used + size > self.most_mb << 20) {
            others.sort_by_key(|(_, size)| std::cmp::Reverse(*size));
            let largest = text::list(others.iter().take(3).map(|(key, _)| format!("{key:?}")), 3);
            return Err(ValueError::Full(self.most_mb, largest));
        }
        sizes.retain(|(other, _)| other != key);
        sizes.extend(size.map(|size| (key.to_owned(), size)));
        match &self.scratch {
            Some(scratch) => drop(scratch.lock().insert(key.to_owned(), json)),
            None => self.log.commit(vec![Write::Value(key.to_owned(), json)]).await?,
        }
        Ok(())
    }

    /// Keeps a run's cut output, in the place of the oldest.
    pub(crate) async fn keep_cut(&self, outputs: Vec<(String, Value)>) -> Result<(), JournalError> {
        let (mut sizes, mut writes) = (self.sizes().await?, Vec::new());
        for (key, value) in outputs {
            sizes.push((key.clone(), 0));
            writes.push(Write::Value(key, Some(value.to_string())));
        }
        let surplus = sizes.iter().filter(|(key, _)| key.starts_with(CUT)).count().saturating_sub(CUT_OUTPUTS);
        let oldest = sizes.extract_if(.., |(key, _)| key.starts_with(CUT)).take(surplus);
        writes.extend(oldest.map(|(key, _)| Write::Value(key, None)));
        self.log.commit(writes).await
    }

    async fn sizes(&self) -> Result<MappedMutexGuard<'_, Sizes>, JournalError> {
        let mut sizes = self.sizes.lock().await;
        if sizes.is_none() {
            let all = self.store.value_sizes(&self.log.feed.id).await?;
            // Handles have a bound of their own.
            *sizes = Some(all.into_iter().filter(|(key, _)| !key.starts_with(HANDLE)).collect());
        }
        Ok(MutexGuard::map(sizes, Option::get_or_insert_default))
    }
}
