//! Events folded into one story a run. `web/src/fold.js` does the same, and both are held to the same recordings.

use std::collections::{HashMap, HashSet};

use sluicegate_protocol::{
    CallId, CallRestored, CallStatus, ConversationId, Direction, Event, EventBody, FileChange, PermissionId,
    PermissionRequested, PermissionResolved, ReasonKind, RunId, RunState, ScriptRun, Source, Stop, ToolCall, Waiting,
    text,
};

use crate::counts::Counts;

/// The stories of every run seen so far.
#[derive(Debug, Default)]
pub struct Stories {
    stories: HashMap<RunId, Story>,
    seen: HashMap<ConversationId, u64>,
    // Some events name only a call or a question.
    run_of_call: HashMap<CallId, RunId>,
    run_of_question: HashMap<PermissionId, RunId>,
}

/// All that is known of one run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Story {
    /// The run as it stands, with its script.
    pub run: ScriptRun,
    /// Each call as it stands, by step.
    pub calls: Vec<ToolCall>,
    /// Its questions, oldest first.
    pub questions: Vec<Asked>,
    /// What its calls did to files, oldest first.
    pub change_sets: Vec<ChangeSet>,
    /// The last Undo or Redo of each call that its own tool takes back.
    pub restorations: HashMap<CallId, CallRestored>,
    /// The untrusted sources that it was the first to read.
    pub sources: Vec<Source>,
}

/// A question and, once it is over, its answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Asked {
    pub request: PermissionRequested,
    pub resolved: Option<PermissionResolved>,
    /// Its tool asked while it ran, so the answer went to the tool and decided nothing about the call.
    pub is_mid_call: bool,
}

/// The files that one call changed.
#[derive(Clone, Debug, PartialEq)]
pub struct ChangeSet {
    pub id: CallId,
    pub files: Vec<FileChange>,
    pub undone: bool,
}

impl Stories {
    /// Takes in one event. Repeats, direct calls and unknown types change nothing.
    pub fn apply(&mut self, event: &Event) {
        let seen = self.seen.entry(event.conversation_id.clone()).or_default();
        if event.seq > *seen {
            *seen = event.seq;
            self.fold(&event.body);
        }
    }

    pub fn get(&self, run: &RunId) -> Option<&Story> {
        self.stories.get(run)
    }

    /// Gives `None` for an event that belongs to no known run.
    fn fold(&mut self, body: &EventBody) -> Option<()> {
        match body {
            EventBody::ScriptRun(run) => {
                let story = self.stories.entry(run.run_id.clone()).or_default();
                let earlier = std::mem::replace(&mut story.run, run.clone());
                story.run.script = story.run.script.take().or(earlier.script);
                if let (Some(repair), Some(earlier)) = (&mut story.run.repair, earlier.repair) {
                    repair.script = repair.script.take().or(earlier.script);
                }
            }
            EventBody::ScriptCall(call) => {
                let run = call.run_id.as_ref()?;
                let calls = &mut self.stories.get_mut(run)?.calls;
                match calls.binary_search_by_key(&call.step, |known| known.step) {
                    Ok(at) => calls[at] = call.clone(),
                    Err(at) => calls.insert(at, call.clone()),
                }
                self.run_of_call.insert(call.call_id.clone(), run.clone());
            }
            EventBody::PermissionRequested(request) => {
                let run = &request.script.as_ref()?.run_id;
                let story = self.stories.get_mut(run)?;
                let call = story.calls.iter().rfind(|call| call.call_id == request.call_id);
                let is_mid_call = call.is_some_and(|call| call.status == CallStatus::Running)
                    && request.reasons.iter().all(|reason| reason.kind == ReasonKind::Tool);
                story.questions.push(Asked { request: request.clone(), resolved: None, is_mid_call });
                self.run_of_question.insert(request.permission_id.clone(), run.clone());
            }
            EventBody::PermissionResolved(resolved) => {
                let story = self.stories.get_mut(self.run_of_question.get(&resolved.permission_id)?)?;
                let asked =
                    story.questions.iter_mut().rfind(|it| it.request.permission_id == resolved.permission_id)?;
                asked.resolved = Some(resolved.clone());
            }
            EventBody::Taint(taint) => {
                self.stories.get_mut(taint.run_id.as_ref()?)?.sources.push(taint.source.clone());
            }
            EventBody::FilesChanged(changed) => {
                let run = changed.run_id.as_ref()?;
                let set = ChangeSet { id: changed.change_set_id.clone(), files: changed.files.clone(), undone: false };
                self.stories.get_mut(run)?.change_sets.push(set);
                self.run_of_call.insert(changed.change_set_id.clone(), run.clone());
            }
            EventBody::FilesRestored(restored) => {
                let id = &restored.change_set_id;
                for set in self.of_call(id)?.change_sets.iter_mut().filter(|set| set.id == *id) {
                    set.undone = restored.direction == Direction::Undo;
                }
            }
            EventBody::CallRestored(restored) => {
                self.of_call(&restored.call_id)?.restorations.insert(restored.call_id.clone(), restored.clone());
            }
            _ => {}
        }
        Some(())
    }

    fn of_call(&mut self, call: &CallId) -> Option<&mut Story> {
        self.stories.get_mut(self.run_of_call.get(call)?)
    }
}

impl Story {
    /// How many changes stand that can be undone.
    pub fn changes(&self) -> usize {
        self.file_changes() + self.calls.iter().filter(|call| call.undoable && !self.is_undone(call)).count()
    }

    pub(crate) fn file_changes(&self) -> usize {
        self.change_sets.iter().filter(|set| !set.undone).map(ChangeSet::changes).sum()
    }

    /// How many changes were undone, and so can be redone.
    pub fn undone(&self) -> usize {
        self.change_sets.iter().filter(|set| set.undone).map(ChangeSet::changes).sum::<usize>()
            + self.calls.iter().filter(|call| self.is_undone(call)).count()
    }

    /// An Undo or Redo that failed leaves the call as it was.
    pub(crate) fn is_undone(&self, call: &ToolCall) -> bool {
        let last = self.restorations.get(&call.call_id);
        last.is_some_and(|last| (last.direction == Direction::Undo) == (last.error.is_none() && !last.uncertain))
    }

    /// The run in one line. A script's note leads only when the run succeeded, so it can't pass a failure off.
    pub fn headline(&self) -> String {
        let run = &self.run;
        let outcome = match (run.state, run.stop) {
            (RunState::Running, _) => return run.title.clone(),
            (RunState::Done, _) => {
                return run.note.as_ref().filter(|note| !note.trim().is_empty()).unwrap_or(&run.title).clone();
            }
            (_, Some(Stop::Time)) => "Stopped at its time limit",
            (_, Some(Stop::Calls)) => "Stopped at its limit of tool calls",
            (_, Some(Stop::Memory)) => "Stopped at its memory limit",
            (_, Some(Stop::Output)) => "Stopped at its output limit",
            (_, Some(Stop::Crash)) => "Crashed",
            (_, Some(Stop::Shutdown)) => "Stopped when the host shut down",
            (RunState::Stopped, _) => "Stopped",
            _ => "Failed",
        };
        format!("{outcome}: {}", run.title)
    }

    /// What the host itself counted, to stand beside the headline: "12 calls", "1 declined".
    pub fn facts(&self) -> Vec<String> {
        let run = &self.run;
        let mut facts = vec![text::count(run.calls, "call")];
        facts.extend(Counts::of(self, None).mishaps());
        facts.extend((run.cancelled > 0).then(|| format!("{} more never started", run.cancelled)));
        facts.extend(run.repair.as_ref().map(|_| "2 attempts".to_owned()));
        facts
    }

    /// The gate's questions, without those that tools asked while they ran.
    pub(crate) fn gate_questions(&self) -> impl Iterator<Item = &Asked> {
        self.questions.iter().filter(|asked| !asked.is_mid_call)
    }

    /// How many calls succeeded, if not all did.
    pub(crate) fn done_despite_mishaps(&self) -> Option<u32> {
        let (mishaps, running) =
            (Counts::of(self, None).total(), self.run.tally.iter().map(|it| it.running).sum::<u32>());
        (mishaps > 0).then(|| self.run.calls.saturating_sub(mishaps + running))
    }

    /// The oldest question that waits for an answer. Tools that run side by side may each have one.
    pub fn open_question(&self) -> Option<&PermissionRequested> {
        self.questions.iter().find(|asked| asked.resolved.is_none()).map(|asked| &asked.request)
    }
}

/// What a run is doing when its script isn't at work, and no question shows why.
pub fn activity(run: &ScriptRun) -> Option<&'static str> {
    match run.waiting {
        _ if run.looking_ahead => Some("Looking ahead, to ask once for the whole job"),
        Some(Waiting::Backend) => Some("Waiting for the backend to come back"),
        Some(Waiting::RateLimit) => Some("Waiting for a rate limit"),
        Some(Waiting::Host) => Some("Waiting for a host to take it up"),
        _ => None,
    }
}

impl ChangeSet {
    /// A move lists both of its paths, and counts once.
    fn changes(&self) -> usize {
        let moved: HashSet<_> = self.files.iter().filter_map(|file| file.from.as_ref()).collect();
        self.files.iter().filter(|file| file.from.is_some() || !moved.contains(&file.path)).count()
    }
}
