//! Undo and redo. A plan is made on a model of the disk first, so a file is restored all the way or not at all.

mod model;
mod plan;
mod report;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use sluicegate_journal::Store;
use sluicegate_journal::changes::{Edit, Op, Set, SetFilter, State, Status, Step};
use sluicegate_journal::{Durability, JournalError};
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{CallId, ConversationId, Direction, FileChange, Restored, Skipped, Undo};
use tokio_util::sync::CancellationToken;

use self::model::Model;
use self::plan::{Action, Plan};
use crate::disk::{Disk, LARGEST_HASHED};
use crate::lock;
use crate::recorder::Recorder;
use crate::summary;
use crate::view::why_unopened;

/// Files kept in one transaction, so that other conversations get to write in between.
const KEPT_AT_ONCE: usize = 64;

/// What an undo or a redo did or, in a preview, would do.
#[derive(Debug, Default)]
pub struct Undone {
    /// The files put back.
    pub restored: Vec<Restored>,
    /// The files left alone.
    pub skipped: Vec<Skipped>,
    /// The change sets that this request finished restoring, each with what its call did.
    pub sets: Vec<(CallId, Vec<FileChange>)>,
    /// The calls that have a change set, and whether it holds every before-image.
    pub recorded: HashMap<CallId, bool>,
    /// Each file that was looked at, as it was before anything was done.
    pub seen: BTreeMap<PathBuf, State>,
}

/// Why an undo stopped. It can be run again.
#[derive(Debug, thiserror::Error)]
pub enum UndoError {
    /// The journal failed.
    #[error(transparent)]
    Journal(#[from] JournalError),
    /// The workspace can't be opened.
    #[error("{}", why_unopened(.0, .1))]
    Workspace(PathBuf, std::io::Error),
    /// Another folder took the workspace's place meanwhile.
    #[error("The workspace {} was replaced while Undo was at work in the old folder. The new one is untouched.", .0.display())]
    Replaced(PathBuf),
    /// The thread that did the work was lost.
    #[error("Undo was interrupted. Run it again to finish.")]
    Interrupted,
}

/// Undoes or redoes the change sets that `filters` find.
pub async fn undo(
    store: Arc<Store>,
    conversation: &ConversationId,
    filters: &[SetFilter],
    request: &Undo,
    max_image_bytes: u64,
    redactor: &Arc<Redactor>,
) -> Result<Undone, UndoError> {
    // A request that is dropped stops waiting for the lock.
    let cancel = CancellationToken::new();
    let _dropped = cancel.clone().drop_guard();
    let mut undone = Undone::default();
    let mut roots = BTreeSet::new();
    for filter in filters {
        roots.extend(store.sets(conversation, filter.clone()).await?.into_iter().map(|set| set.root));
    }
    for root in roots {
        let turn = super::turns(&root).write_owned().await;
        let (store, filters, request, cancel) =
            (Recorder::new(&store, conversation), filters.to_vec(), request.clone(), cancel.clone());
        let redactor = redactor.clone();
        let work = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            let locked = lock::wait(&root, &cancel).map_err(|error| UndoError::Workspace(root.clone(), error))?;
            let (disk, _lock) = locked.ok_or(UndoError::Interrupted)?;
            // Loaded again, since another undo may have had its turn first.
            let mut sets = Vec::new();
            for filter in filters {
                sets.extend(store.sets(filter)?.into_iter().filter(|set| set.root == root));
            }
            sets.sort_by_key(|set| set.id.0);
            restore(&store, &disk, &sets, &request, max_image_bytes.min(LARGEST_HASHED), &redactor, &mut undone)?;
            if disk.has_left(&root) { Err(UndoError::Replaced(root)) } else { Ok(undone) }
        });
        undone = work.await.map_err(|_| UndoError::Interrupted)??;
    }
    Ok(undone)
}

fn restore(
    store: &Recorder,
    disk: &Disk,
    sets: &[Set],
    request: &Undo,
    most: u64,
    redactor: &Redactor,
    undone: &mut Undone,
) -> Result<(), UndoError> {
    undone.recorded.extend(sets.iter().map(|set| (set.call.clone(), set.whole && set.scan.is_none())));
    let goal = if request.direction == Direction::Redo { Status::Applied } else { Status::Undone };
    if !request.preview {
        for set in sets {
            set.steps.iter().for_each(|step| disk.sweep(step.op.result().0, &set.call));
        }
    }
    let mut model = Model::new(disk, store, most);
    let Plan { mut actions, mut skipped } = plan::plan(&mut model, sets, goal, request.force);
    undone.seen.extend(model.seen());
    if !request.preview {
        keep_what_is_replaced(store, &model, &actions, goal)?;
        actions = carry_out(store, disk, actions, goal, &mut skipped)?;
        undone.sets.extend(finished(sets, &actions, goal));
    }
    let ops: Vec<_> = actions.iter().filter_map(|action| action.op.as_ref()).collect();
    undone.restored.extend(report::restored(&ops, request.preview.then_some(&model), redactor));
    undone.skipped.extend(report::skipped(&skipped, &ops));
    Ok(())
}

/// Saves every file that the plan replaces, and rewrites the steps that were forced, so that the other direction
/// brings back what was really there.
fn keep_what_is_replaced(
    store: &Recorder,
    model: &Model,
    actions: &[Action],
    goal: Status,
) -> Result<(), JournalError> {
    let needed = actions.iter().flat_map(|action| match action.op {
        Some(Op::Put { before, after, .. }) => [before.hash(), after.hash()],
        _ => [None, None],
    });
    let needed: Vec<_> = needed.flatten().collect::<BTreeSet<_>>().into_iter().collect();
    for hashes in needed.chunks(KEPT_AT_ONCE) {
        store.edit(
            hashes.iter().filter_map(|hash| Some(Edit::KeepBlob(*hash, model.on_disk(hash)?))),
            Durability::ProcessDeath,
        )?;
    }
    let forced = actions.iter().filter(|action| action.forced).filter_map(|action| {
        Some(Edit::ReplaceStep(action.set.id, Step { op: forwards(action.op.as_ref()?, goal), ..action.step?.clone() }))
    });
    let touched: HashSet<_> = actions.iter().map(|action| action.set.id).collect();
    store.edit(touched.into_iter().map(Edit::Touch).chain(forced), Durability::PowerCut).map(drop)
}

/// Returns the actions that were taken. Each is marked as it is taken, so a second attempt starts where this ended.
fn carry_out<'a>(
    store: &Recorder,
    disk: &Disk,
    actions: Vec<Action<'a>>,
    goal: Status,
    skipped: &mut BTreeMap<PathBuf, String>,
) -> Result<Vec<Action<'a>>, JournalError> {
    let mut taken = Vec::new();
    for action in actions {
        let planned = action.op.as_ref().or(action.step.map(|step| &step.op));
        if planned.is_some_and(|op| op.paths().any(|path| skipped.contains_key(path))) {
            continue;
        }
        let mut step = action.step.map(|step| step.id);
        if let Some(op) = &action.op {
            if let Some(position) = action.added_at {
                let added = Edit::AddStep { set: action.set.id, position, status: goal, op: forwards(op, goal) };
                step = store.edit([added], Durability::PowerCut)?.pop();
            }
            if let Err(reason) = take(store, disk, op, &action.set.call)? {
                skipped.extend(op.paths().map(|path| (path.to_owned(), reason.clone())));
                continue;
            }
        }
        step.map(|step| store.edit([Edit::SetStatus(step, goal)], Durability::ProcessDeath)).transpose()?;
        taken.push(action);
    }
    // A durable commit carries those before it to the disk.
    taken.last().map(|action| store.edit([Edit::Touch(action.set.id)], Durability::PowerCut)).transpose()?;
    Ok(taken)
}

fn take(store: &Recorder, disk: &Disk, op: &Op, call: &CallId) -> Result<Result<(), String>, JournalError> {
    let back = op.reversed();
    let (path, expected) = back.result();
    let is_kept = match (op, expected.hash()) {
        (Op::Put { .. }, Some(hash)) => store.has_blob(hash)?,
        _ => true,
    };
    if !is_kept || !disk.state(path).is_ok_and(|now| now == expected || now.is_dir() && expected.is_dir()) {
        return Ok(Err("It changed while Undo was at work.".into()));
    }
    let image = match op {
        Op::Put { after: State::File { hash, .. } | State::Link { hash }, .. } => store.blob(*hash)?,
        _ => Some(Vec::new()),
    };
    let Some(image) = image else { return Ok(Err("The copy that was kept of it is damaged.".into())) };
    Ok(disk.apply(op, &image, call).map_err(|error| format!("It can't be changed: {error}.")))
}

/// An action's op as the journal stores it, which is the way that the call went.
fn forwards(op: &Op, goal: Status) -> Op {
    if goal == Status::Undone { op.reversed() } else { op.clone() }
}

fn finished(sets: &[Set], actions: &[Action], goal: Status) -> Vec<(CallId, Vec<FileChange>)> {
    let taken: HashSet<_> = actions.iter().filter_map(|action| action.step.map(|step| step.id)).collect();
    let is_finished = |set: &&Set| {
        // A folder that has to stay, for what else it holds, doesn't keep a set from counting as restored.
        let has_files = set.steps.iter().any(|step| !step.op.is_on_folder());
        let counted = || set.steps.iter().filter(|step| !(has_files && step.op.is_on_folder()));
        counted().any(|step| taken.contains(&step.id))
            && counted().all(|step| step.status == goal || taken.contains(&step.id))
    };
    sets.iter().filter(is_finished).map(|set| (set.call.clone(), summary(&set.ops()))).collect()
}
