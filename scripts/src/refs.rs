//! A run's large results. Each is a file without a name, so it goes when the run ends, however that is.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::PathBuf;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::Mutex;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use sluicegate_journal::replay::Entry;
use sluicegate_journal::{JobId, JournalError, Store, Write};
use sluicegate_protocol::decode::Encoding;
use sluicegate_protocol::{Limits, Source};
use sluicegate_runtime::{Querier, Query};
use tokio_util::sync::CancellationToken;

pub struct Refs {
    querier: Querier,
    folder: Arc<PathBuf>,
    limits: Arc<Limits>,
    state: Mutex<State>,
}

#[derive(Clone, Default)]
struct State {
    kept: BTreeMap<usize, Arc<Kept>>,
    /// Those that the journal doesn't have yet.
    unsaved: Vec<usize>,
    /// Files and bytes, counted before they are written.
    reserved: (usize, u64),
}

struct Kept {
    file: Arc<File>,
    layout: Arc<RawValue>,
    /// Where it came from, if that is untrusted.
    source: Option<Source>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum RefError {
    #[error("it is {} MB, and a run may keep {} results of up to {} MB, {} MB in all", .0.div_ceil(1 << 20), .1.run_refs, .1.ref_mb, .1.run_refs_mb)]
    Full(u64, Arc<Limits>),
    #[error("{0}")]
    Disk(#[from] io::Error),
    #[error("{0}")]
    Survey(String),
    #[error("{0}")]
    Journal(#[from] JournalError),
}

impl Refs {
    pub(crate) fn new(querier: Querier, folder: Arc<PathBuf>, limits: Arc<Limits>) -> Self {
        Self { querier, folder, limits, state: Mutex::default() }
    }

    /// For a look-ahead: it has these results, and those that it adds are its own.
    pub(crate) fn fork(&self) -> Self {
        let state = Mutex::new(self.state.lock().clone());
        Self { querier: self.querier.clone(), folder: self.folder.clone(), limits: self.limits.clone(), state }
    }

    /// Keeps `bytes` of `content`. Gives its entry for the run's record, and the fields of its `ResultRef`.
    pub(crate) async fn keep(
        &self,
        content: impl Read + Send + 'static,
        bytes: u64,
        encoding: Option<&'static Encoding>,
        source: Option<Source>,
        cancel: &CancellationToken,
    ) -> Result<(Entry, Value), RefError> {
        let file = self.write(content, bytes).await?;
        let survey = Query::Survey { encoding: encoding.map(|encoding| encoding.name().into()) };
        let surveyed = self.querier.run(&file, None, survey, cancel.cancelled()).await;
        let Value::Object(mut facts) = surveyed.map_err(RefError::Survey)? else {
            return Err(RefError::Survey("it could not be surveyed".into()));
        };
        let layout: Arc<RawValue> = to_raw_value(&facts.shift_remove("layout")).map_err(io::Error::from)?.into();
        let mut state = self.state.lock();
        let number = state.kept.last_key_value().map_or(1, |(last, _)| last + 1);
        state
            .kept
            .insert(number, Arc::new(Kept { file: Arc::new(file), layout: layout.clone(), source: source.clone() }));
        state.unsaved.push(number);
        let own = [("ref".into(), json!(format!("ref_{number}"))), ("bytes".into(), json!(bytes))];
        Ok((Entry::Ref { number, layout, bytes, source, content: None }, own.into_iter().chain(facts).collect()))
    }

    /// The writes that store the results which are new since the last time.
    pub(crate) fn save(&self, job: &JobId) -> Vec<Write> {
        let State { kept, unsaved, .. } = &mut *self.state.lock();
        unsaved.drain(..).map(|number| Write::ReplayFile(job.clone(), number, kept[&number].file.clone())).collect()
    }

    /// Makes again those of a record's results that this process doesn't have.
    pub(crate) async fn restore(&self, entries: &[Entry], store: &Store, job: &JobId) -> Result<(), RefError> {
        for entry in entries {
            let Entry::Ref { number, layout, bytes, source, content } = entry else { continue };
            if self.state.lock().kept.contains_key(number) {
                continue;
            }
            let damaged = |why: &str| JournalError::DamagedRecord { what: "a large result".into(), why: why.into() };
            let content = match content {
                Some(text) => BASE64_STANDARD.decode(&**text).map_err(|_| damaged("it isn't base64"))?,
                None => Some(store.replay_file(job, *number).await?)
                    .filter(|content| content.len() as u64 == *bytes)
                    .ok_or_else(|| damaged("a part of it is missing"))?,
            };
            let bytes = content.len() as u64;
            let file = Arc::new(self.write(Cursor::new(content), bytes).await?);
            self.state
                .lock()
                .kept
                .insert(*number, Arc::new(Kept { file, layout: layout.clone(), source: source.clone() }));
        }
        Ok(())
    }

    pub(crate) fn source(&self, id: &str) -> Option<Source> {
        self.state.lock().kept.get(&number(id)?)?.source.clone()
    }

    /// Nothing if this run has no such result.
    pub(crate) async fn query(
        &self,
        id: &str,
        query: Query,
        cancel: &CancellationToken,
    ) -> Option<Result<Value, String>> {
        let kept = self.state.lock().kept.get(&number(id)?).cloned()?;
        Some(self.querier.run(&kept.file, Some(&kept.layout), query, cancel.cancelled()).await)
    }

    async fn write(&self, content: impl Read + Send + 'static, bytes: u64) -> Result<File, RefError> {
        self.reserve(bytes)?;
        let folder = self.folder.clone();
        let copy = move || {
            let mut copy = tempfile::NamedTempFile::new_in(&*folder)?;
            // Opened again, so that a query which has taken over its process still can't write.
            let reading = File::open(copy.path())?;
            std::fs::remove_file(copy.path())?;
            io::copy(&mut content.take(bytes), copy.as_file_mut()).map(|_| reading)
        };
        Ok(tokio::task::spawn_blocking(copy).await.map_err(io::Error::other)??)
    }

    fn reserve(&self, bytes: u64) -> Result<(), RefError> {
        let Limits { ref_mb, run_refs, run_refs_mb, .. } = *self.limits;
        let reserved = &mut self.state.lock().reserved;
        if bytes > ref_mb << 20 || reserved.0 >= run_refs || reserved.1 + bytes > run_refs_mb << 20 {
            return Err(RefError::Full(bytes, self.limits.clone()));
        }
        *reserved = (reserved.0 + 1, reserved.1 + bytes);
        Ok(())
    }
}

fn number(id: &str) -> Option<usize> {
    id.strip_prefix("ref_")?.parse().ok()
}
