//! Decides which steps can be taken, before any is.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use sluicegate_journal::changes::{Op, Set, State, Status, Step};

use super::forwards;
use super::model::Model;
use crate::disk::fresh_mode;
use crate::paths::shown;

const IF_INCLUDED: &str = "Including files changed since replaces it, and keeps a copy.";
pub(super) const NOT_EMPTY: &str = "The folder is not empty.";

pub(super) struct Plan<'a> {
    pub actions: Vec<Action<'a>>,
    /// Each path that is left alone, and why.
    pub skipped: BTreeMap<PathBuf, String>,
}

pub(super) struct Action<'a> {
    pub set: &'a Set,
    /// The recorded step that this settles.
    pub step: Option<&'a Step>,
    /// What to do to the disk, unless it is already as the step would leave it.
    pub op: Option<Op>,
    /// `op` starts from something other than what the step recorded.
    pub forced: bool,
    /// It clears the way for a forced move, and becomes a step of the set at this position.
    pub added_at: Option<i64>,
}

/// Plans to bring every step of `sets` to `goal`.
pub(super) fn plan<'a>(model: &mut Model, sets: &'a [Set], goal: Status, force: bool) -> Plan<'a> {
    let all = sets.iter().flat_map(|set| set.steps.iter().map(move |step| (set, step)));
    let mut steps: Vec<_> = all.filter(|(_, step)| step.status != goal).collect();
    if goal == Status::Undone {
        steps.reverse();
    }
    let mut moves: HashMap<&Path, Vec<&Path>> = HashMap::new();
    for (_, step) in &steps {
        if let Op::Move { from, to, .. } = &step.op {
            moves.entry(from).or_default().push(to);
            moves.entry(to).or_default().push(from);
        }
    }
    let (mut skipped, mut held) = (BTreeMap::new(), HashSet::new());
    // A conflict late in a file's history takes back what was planned for it, which may bring others to light.
    loop {
        let (mut actions, conflicts) = (Vec::new(), skipped.len());
        model.restart();
        for &(set, step) in &steps {
            if held.contains(step.op.result().0) {
                continue;
            }
            match (Planner { model, sets, set, step, goal, force }).actions() {
                Ok(planned) => {
                    planned.iter().filter_map(|action| action.op.as_ref()).for_each(|op| model.apply(op));
                    actions.extend(planned);
                }
                Err((path, reason)) => {
                    skipped.insert(path, reason);
                    let mut ahead: Vec<_> = step.op.paths().collect();
                    while let Some(path) = ahead.pop() {
                        if held.insert(path) {
                            ahead.extend(moves.get(path).into_iter().flatten());
                        }
                    }
                }
            }
        }
        if skipped.len() == conflicts {
            return Plan { actions, skipped };
        }
    }
}

type Conflict = (PathBuf, String);

struct Planner<'a, 'm, 'd> {
    model: &'m mut Model<'d>,
    /// All that are being restored.
    sets: &'a [Set],
    set: &'a Set,
    step: &'a Step,
    goal: Status,
    force: bool,
}

impl<'a> Planner<'a, '_, '_> {
    fn actions(mut self) -> Result<Vec<Action<'a>>, Conflict> {
        let wanted = forwards(&self.step.op, self.goal);
        let (path, _) = wanted.result();
        let missing = self.missing_folders(path)?;
        let (clearing, op) = match &wanted {
            Op::Put { path, before, after } => (None, self.put(path, *before, *after)?),
            Op::Move { from, to, state } => self.rename(from, to, *state)?,
        };
        let extra = |op, added_at| Action { set: self.set, step: None, op: Some(op), forced: false, added_at };
        let mut actions: Vec<_> = missing.into_iter().filter(|_| op.is_some()).map(|op| extra(op, None)).collect();
        let beside = self.step.position + if self.goal == Status::Undone { 1 } else { -1 };
        actions.extend(clearing.map(|op| extra(op, Some(beside))));
        let forced = op.as_ref().is_some_and(|op| *op != wanted);
        actions.push(Action { set: self.set, step: Some(self.step), op, forced, added_at: None });
        Ok(actions)
    }

    fn put(&mut self, path: &Path, expected: State, target: State) -> Result<Option<Op>, Conflict> {
        let now = self.state(path)?;
        let skip = |reason: &str| Err((path.to_owned(), reason.to_owned()));
        // A folder's mode matters only to a step that changes nothing else.
        let is = |state: State| now == state || now.is_dir() && state.is_dir() && expected.is_dir() != target.is_dir();
        if is(target) {
            return Ok(None);
        }
        if !is(expected) {
            if [now, expected, target].iter().any(|state| state.is_dir()) || now == State::Special {
                return skip(since(now, expected));
            } else if let Some(reason) = self.other_change(path, expected)? {
                return skip(reason);
            } else if !self.force {
                return skip(&format!("{} {IF_INCLUDED}", since(now, expected)));
            }
        }
        if now.is_dir() && !target.is_dir() && !self.model.is_empty(path) {
            return skip(NOT_EMPTY);
        }
        if target == State::Special || !self.model.can_make(target) {
            return skip("No copy of it was kept.");
        }
        if !self.model.can_make(now) {
            return skip("It is too large to keep a copy of. Raise journal.before_image_mb to let Undo replace it.");
        }
        Ok(Some(Op::put(path, now, target)))
    }

    /// Why not even force may replace a file: another of the conversation's changes would be lost, or brought back,
    /// while the journal said otherwise.
    fn other_change(&self, path: &Path, expected: State) -> Result<Option<&'static str>, Conflict> {
        let others = self.model.sets_changing(path).map_err(|reason| (path.to_owned(), reason))?;
        let is_other =
            |set: &&Set| set.root == self.set.root && set.whole && self.sets.iter().all(|it| it.id != set.id);
        for set in others.iter().filter(is_other) {
            for step in set.steps.iter().filter(|step| step.op.result().0 == path) {
                match (set.id.0 > self.set.id.0, step.status) {
                    (true, Status::Applied) => return Ok(Some("A later change was made to it. Undo that one first.")),
                    (false, Status::Undone) if self.goal == Status::Applied && step.op.result().1 == expected => {
                        return Ok(Some("An earlier change to it was undone. Redo that one first."));
                    }
                    _ => {}
                }
            }
        }
        Ok(None)
    }

    /// The step that clears the way, if force needs one, and the move.
    fn rename(&mut self, from: &Path, to: &Path, expected: State) -> Result<(Option<Op>, Option<Op>), Conflict> {
        self.missing_folders(from)?;
        let (state, in_the_way) = (self.state(from)?, self.state(to)?);
        if state == State::Absent && in_the_way == expected {
            return Ok((None, None));
        }
        if state == State::Absent || state.is_dir() {
            return Err((from.to_owned(), format!("{} It can't be moved to {}.", since(state, expected), shown(to))));
        }
        if state != expected && !self.force {
            return Err((
                from.to_owned(),
                format!("{} Including files changed since moves it to {} as it is.", since(state, expected), shown(to)),
            ));
        }
        let clearing = self.put(to, State::Absent, State::Absent)?;
        Ok((clearing, Some(Op::Move { from: from.to_owned(), to: to.to_owned(), state })))
    }

    fn missing_folders(&mut self, path: &Path) -> Result<Vec<Op>, Conflict> {
        let mut missing = Vec::new();
        for folder in path.ancestors().skip(1) {
            match self.model.state(folder).map_err(|reason| (path.to_owned(), reason))? {
                State::Dir { .. } => break,
                State::Absent => missing.push(Op::put(folder, State::Absent, State::Dir { mode: fresh_mode(0o777) })),
                State::Link { .. } => {
                    return Err((path.to_owned(), format!("{} is now a link, and Undo follows none.", shown(folder))));
                }
                _ => return Err((path.to_owned(), format!("{} is no longer a folder.", shown(folder)))),
            }
        }
        missing.reverse();
        Ok(missing)
    }

    fn state(&mut self, path: &Path) -> Result<State, Conflict> {
        self.model.state(path).map_err(|reason| (path.to_owned(), reason))
    }
}

fn since(now: State, expected: State) -> &'static str {
    match (now, expected) {
        (State::Absent, _) => "It has been removed since.",
        (_, State::Absent) => "Something else has been put there since.",
        _ => "It has been changed since.",
    }
}
