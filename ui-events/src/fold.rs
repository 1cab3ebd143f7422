//! Events folded into one story a run. `web/src/fold.js` does the same, and both are held to the same recordings.

use std::collections::{HashMap, HashSet};

use sluicegate_protocol::{
    CallId, ConversationId, Decision, Direction, Event, EventBody, FileChange, PermissionId, PermissionRequested,
    RunId, RunState, ScriptRun, Source, Stop, ToolCall, text,
};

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
    /// The untrusted sources that it was the first to read.
    pub sources: Vec<Source>,
}

/// A question and, once it is over, its answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Asked {
    pub request: PermissionRequested,
    pub decision: Option<Decision>,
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
                self.stories.get_mut(run)?.questions.push(Asked { request: request.clone(), decision: None });
                self.run_of_question.insert(request.permission_id.clone(), run.clone());
            }
            EventBody::PermissionResolved(resolved) => {
                let story = self.stories.get_mut(self.run_of_question.get(&resolved.permission_id)?)?;
                let asked =
                    story.questions.iter_mut().rfind(|it| it.request.permission_id == resolved.permission_id)?;
                asked.decision = Some(resolved.decision);
            }
            EventBody::Taint(taint) => self.of_call(taint.tool_use_id.as_ref()?)?.sources.push(taint.source.clone()),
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
            _ => {}
        }
        Some(())
    }

    fn of_call(&mut self, call: &CallId) -> Option<&mut Story> {
        self.stories.get_mut(self.run_of_call.get(call)?)
    }
}

impl Story {
    /// How many changes to files stand, and so can be undone.
    pub fn changes(&self) -> usize {
        self.change_sets.iter().filter(|set| !set.undone).map(ChangeSet::changes).sum()
    }

    /// How many changes were undone, and so can be redone.
    pub fn undone(&self) -> usize {
        self.change_sets.iter().filter(|set| set.undone).map(ChangeSet::changes).sum()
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
            (RunState::Stopped, _) => "Stopped",
            _ => "Failed",
        };
        format!("{outcome}: {}", run.title)
    }

    /// What the host itself counted, to stand beside the headline: "12 calls", "1 declined".
    pub fn facts(&self) -> Vec<String> {
        let tally = &self.run.tally;
        let uncertain = self.calls.iter().filter(|call| call.uncertain).count();
        let mishaps = [
            (tally.iter().map(|tool| tool.failed as usize).sum::<usize>().saturating_sub(uncertain), "failed"),
            (tally.iter().map(|tool| tool.declined as usize).sum(), "declined"),
            (uncertain, "uncertain"),
        ];
        let mishaps = mishaps.into_iter().filter(|(count, _)| *count > 0).map(|(count, it)| format!("{count} {it}"));
        let attempts = self.run.repair.as_ref().map(|_| "2 attempts".to_owned());
        [text::count(self.run.calls, "call")].into_iter().chain(mishaps).chain(attempts).collect()
    }
}

impl ChangeSet {
    /// A move lists both of its paths, and counts once.
    fn changes(&self) -> usize {
        let moved: HashSet<_> = self.files.iter().filter_map(|file| file.from.as_ref()).collect();
        self.files.iter().filter(|file| file.from.is_some() || !moved.contains(&file.path)).count()
    }
}
