//! The gate's state for one conversation. Nothing else can reach it.
//!
//! Each method judges, learns the facts and queues them for the journal under one lock. So no call falls between
//! another's verdict and its count, and the journal has the facts in the order in which they were learned.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use sluicegate_gate::quarantine::Screen;
use sluicegate_gate::records::Owner;
use sluicegate_gate::{
    Answer, Call, Correction, Fact, History, LeftOutRows, Observed, Outcome, Permit, Policy, Question, Refusal,
    Resolution, Terms, Unasked, Verdict, authorize_tool, needed_roles, observe, observe_quote, resolve,
};
use sluicegate_journal::{Committed, JobId, JournalError, Log, Record, Write, now};
use sluicegate_protocol::{
    Activity, Allowed, Decision, Grant, LastingGrant, Mode, RunId, ScriptRun, Source, SourceKind, Taint, ToolCheck,
};

use crate::tool::Declared;

const LABEL_CHARS: usize = 200;

pub struct Gatekeeper {
    log: Log,
    state: Mutex<State>,
}

struct State {
    policy: Arc<Policy>,
    history: History,
    /// How many marks of taint or secrets have been made, and how many of them are known to be on disk.
    marks: u64,
    marks_on_disk: u64,
    /// In a look-ahead's copy, which stores nothing: what it would have, each with the step that it came from.
    unstored: Option<Vec<(u32, Write)>>,
}

/// What a job keeps of the policy that it began under.
#[derive(Clone, Copy)]
pub struct Kept<'a> {
    pub folder: Option<&'a Path>,
    pub mode: Option<Mode>,
}

pub enum Ruling {
    /// With the commit to wait for, if its start has to be on disk before it runs.
    Allow(Permit, Option<Committed>),
    Ask(Question),
    Decline(Question, Unasked),
    LookAhead,
    Correct(Correction),
    /// The answer to its question was no.
    No,
    Refuse(Refusal),
}

/// What to store if a call is permitted.
pub struct Start {
    pub record: Option<Write>,
    /// For a change: its item in the list of activity, but for what allowed it.
    pub change: Option<Box<Activity>>,
    /// For the same: the records that it names, if an Undo may need to know.
    pub records: Option<Write>,
    pub must_be_on_disk: bool,
}

/// What a finished call read.
pub struct Reading<'a> {
    pub outcome: Outcome<'a>,
    /// An untrusted file, and whether a mark carried the taint there.
    pub file: Option<(Source, bool)>,
    /// A file that it read which was written by a conversation that had read secrets.
    pub secret_file: Option<String>,
    pub job: &'a JobId,
    pub call: &'a sluicegate_journal::Call,
}

impl Gatekeeper {
    pub fn new(log: Log, policy: Arc<Policy>, history: History) -> Self {
        Self { log, state: Mutex::new(State { policy, history, marks: 0, marks_on_disk: 0, unstored: None }) }
    }

    /// A copy for a look-ahead, so that what only that reads marks nothing.
    pub fn fork(&self) -> Self {
        let state = self.state.lock();
        let copy = Self::new(self.log.clone(), state.policy.clone(), state.history.clone());
        copy.state.lock().unstored = Some(Vec::new());
        copy
    }

    /// The conversation's policy as it is now, but for what the job has `kept`.
    pub fn policy(&self, kept: Kept) -> Arc<Policy> {
        self.state.lock().policy_for(kept)
    }

    pub fn owner(&self) -> Owner {
        let policy = &self.state.lock().policy;
        Owner { tenant: policy.tenant.clone(), user: policy.user_id.clone() }
    }

    pub fn is_attended(&self) -> bool {
        self.state.lock().policy.attended
    }

    /// Quarantines a run, or takes in its next script. It is no use once the conversation is tainted. Says whether it did.
    pub fn quarantine(&self, run: &RunId, script: &str) -> bool {
        let fact = Fact::quarantined(run, script);
        let mut state = self.state.lock();
        let is_of_use = !state.history.is_tainted() || state.history.is_quarantined(run);
        self.log.append(state.learn(is_of_use.then_some(fact)));
        is_of_use
    }

    /// If a run is quarantined, these words of the host's or the person's may leave it.
    pub fn clear(&self, run: &RunId, words: &str) {
        let mut state = self.state.lock();
        if state.history.is_quarantined(run) {
            self.log.append(state.learn([Fact::clean_words(run, words)]));
        }
    }

    /// Gives the new handles, if the run is quarantined and has read a stranger's words. If not, `work` isn't done.
    pub fn screen(&self, run: &RunId, work: impl FnOnce(&mut Screen)) -> Option<Vec<(u64, Value)>> {
        let mut state = self.state.lock();
        let mut screen = Screen::of(&state.history, run)?;
        work(&mut screen);
        let handles = screen.finish();
        self.log.append(state.learn(handles.last().map(|(last, _)| Fact::Handles { last: *last })));
        Some(handles)
    }

    pub fn has_secrets(&self) -> bool {
        self.state.lock().history.has_secrets()
    }

    pub fn read<T>(&self, read: impl FnOnce(&History) -> T) -> T {
        read(&self.state.lock().history)
    }

    /// Learns what an answer decides about the rest of a run that has plans.
    pub fn decide(&self, run: &RunId, terms: &Terms, answer: &Answer) {
        let mut state = self.state.lock();
        self.log.append(state.learn(terms.decision(run, answer)));
    }

    /// Says what a run's script is given for the rows that are left out, unless that is settled.
    pub fn settle_left_out(&self, run: &RunId, rows: LeftOutRows) {
        let mut state = self.state.lock();
        let settled = state.history.has_unsettled_rows(run).then(|| Fact::LeftOut { run: run.clone(), rows });
        let writes = state.learn(settled);
        self.log.append(state.unless_ahead(0, writes));
    }

    /// Learns that a permitted call never started.
    pub fn not_made(&self, permit: &Permit) {
        self.log.append(self.state.lock().learn(permit.not_made()));
    }

    /// `answered` is the person's answer to an earlier question about this call.
    pub fn judge(&self, kept: Kept, call: Call, answered: Option<(&Terms, &Answer)>, start: Start) -> Ruling {
        let mut state = self.state.lock();
        let policy = state.policy_for(kept);
        let verdict = match answered {
            None => authorize_tool(&policy, &state.history, call),
            Some((terms, answer)) => match resolve(&policy, &state.history, call, terms, answer) {
                Resolution::Judged(verdict) => *verdict,
                Resolution::No(facts) => {
                    self.log.append(state.learn(facts));
                    return Ruling::No;
                }
            },
        };
        match verdict {
            Verdict::Allow(permit) => {
                let change = start.change.map(|mut change| {
                    let (allowed, by) = match answered {
                        Some((_, yes)) if yes.decision != Decision::AllowPlan => (Allowed::Answer, yes.by.clone()),
                        _ => state.history.what_allowed(&permit),
                    };
                    (change.allowed, change.by) = (Some(allowed), by);
                    Write::Activity(change)
                });
                let mut writes = state.learn(permit.facts().iter().cloned());
                for fact in permit.facts() {
                    if let Fact::Escaped { source } = fact {
                        let run_id = permit.call().run.as_ref().map(|run| run.id.clone());
                        let taint = Taint { source: state.shown(source.clone()), run_id, ..Default::default() };
                        writes.push(Write::Record(None, Record::Tainted(taint)));
                    }
                }
                writes.extend(start.record.into_iter().chain(change).chain(start.records));
                if start.must_be_on_disk {
                    return Ruling::Allow(permit, Some(self.log.commit_to_disk(writes)));
                }
                self.log.append(writes);
                Ruling::Allow(permit, None)
            }
            Verdict::Ask(question) => Ruling::Ask(question),
            Verdict::Decline(question, Unasked::AfterNo) if question.is_deferred() => {
                Ruling::Decline(question, Unasked::AfterNo)
            }
            Verdict::Decline(question, why) => {
                let mut writes = state.learn(question.facts());
                if let Some((row, run)) = question.newly_deferred_row().zip(question.call().run.as_ref()) {
                    writes.push(Write::RowInput(JobId::Run(run.id.clone()), row, question.call().input.clone()));
                }
                self.log.append(writes);
                Ruling::Decline(question, why)
            }
            Verdict::Correct(correction) => Ruling::Correct(correction),
            Verdict::LookAhead => Ruling::LookAhead,
            Verdict::Refuse(refusal) => Ruling::Refuse(refusal),
        }
    }

    /// What the gate would make of a call. Nothing is learned.
    pub fn verdict(&self, kept: Kept, call: Call) -> Verdict {
        let state = self.state.lock();
        authorize_tool(&state.policy_for(kept), &state.history, call)
    }

    /// Whether [`Self::judge`] would permit a call. Nothing is learned.
    pub fn would_allow(&self, kept: Kept, call: Call, answered: Option<(&Terms, &Answer)>) -> bool {
        let state = self.state.lock();
        let policy = state.policy_for(kept);
        match answered {
            None => matches!(authorize_tool(&policy, &state.history, call), Verdict::Allow(_)),
            Some((terms, answer)) => matches!(
                resolve(&policy, &state.history, call, terms, answer),
                Resolution::Judged(verdict) if matches!(*verdict, Verdict::Allow(_))
            ),
        }
    }

    /// The roles that a yes to a call would need, unless it would be refused. Nothing is learned.
    pub fn needed_roles(&self, kept: Kept, call: &Call) -> Result<Vec<String>, Refusal> {
        let state = self.state.lock();
        needed_roles(&state.policy_for(kept), &state.history, call)
    }

    /// Learns that a call is made with the person's input.
    pub fn correct(&self, run: Option<RunId>, call: String, correction: Correction) {
        let mut state = self.state.lock();
        let writes = state.learn([Fact::Corrected { run, call, correction }]);
        self.log.append(state.unless_ahead(0, writes));
    }

    /// Learns a fact that no verdict gave, and stores it with these `writes`.
    pub fn record(&self, fact: Fact, writes: Vec<Write>) {
        let mut state = self.state.lock();
        self.log.append(state.learn([fact]).into_iter().chain(writes).collect());
    }

    /// For a look-ahead's copy.
    pub fn learn_ahead(&self, step: u32, facts: impl IntoIterator<Item = Fact>) {
        let mut state = self.state.lock();
        let writes = state.learn(facts);
        state.unless_ahead(step, writes);
    }

    /// For a look-ahead's copy: a rehearsed change has read a file that is untrusted, or that holds secrets.
    pub fn mark_ahead(&self, step: u32, untrusted: Option<Source>, secret: Option<String>) {
        let mut state = self.state.lock();
        let mut writes = untrusted.map(|source| state.taint(source, &[])).unwrap_or_default();
        writes.extend(state.learn(secret.map(|tool| Fact::Secret { tool })));
        state.unless_ahead(step, writes);
    }

    /// What a look-ahead's copy has learned, in the order of its steps.
    pub fn learned_ahead(&self) -> Vec<(u32, Fact)> {
        let state = self.state.lock();
        let fact = |(step, write): &(u32, Write)| {
            if let Write::Fact(fact) = write { Some((*step, fact.clone())) } else { None }
        };
        let mut facts: Vec<_> = state.unstored.iter().flatten().filter_map(fact).collect();
        facts.sort_by_key(|(step, _)| *step);
        facts
    }

    /// Learns what a look-ahead's reads did to their tools.
    pub fn keep_side_effects(&self, copy: &Self) {
        let facts = copy.learned_ahead().into_iter().map(|(_, fact)| fact).filter(Fact::outlasts_a_look_ahead);
        self.log.append(self.state.lock().learn(facts));
    }

    /// Learns the rest of what a look-ahead did, because the model is about to hear of it.
    pub fn keep_marks(&self, copy: &Self) -> Committed {
        let unstored = copy.state.lock().unstored.as_mut().map(std::mem::take).unwrap_or_default();
        let mut state = self.state.lock();
        let writes = unstored.into_iter().flat_map(|(_, write)| match write {
            Write::Fact(fact) => state.learn(Some(fact).filter(|fact| !fact.outlasts_a_look_ahead())),
            other => vec![other],
        });
        self.log.commit_to_disk(writes.collect())
    }

    /// Learns what a call read, and gives its source if that is untrusted. An untrusted or sensitive answer waits here
    /// until its mark is on disk.
    pub async fn observe(&self, permit: &Permit, reading: Reading<'_>) -> Result<Option<Source>, JournalError> {
        let (file, carried) = reading.file.unzip();
        let tool = &permit.call().tool;
        let redactor = self.state.lock().policy.redactor.clone();
        // A script gets the operator's secrets unredacted, and could encode them.
        let holds_a_secret = match reading.outcome {
            Outcome::Answered { value, .. } => redactor.finds_in(value),
            Outcome::Redirected(text) | Outcome::Failed(text) => redactor.finds_in_text(text),
            Outcome::Unreachable => false,
        };
        let secret = reading.secret_file.or_else(|| holds_a_secret.then(|| tool.name.clone()));
        let is_secret = tool.sensitive || secret.is_some();
        let observing = |history: &History| {
            let mut observed = observe(history, permit, reading.outcome, file, now());
            observed.facts.extend(secret.filter(|_| !history.has_secrets()).map(|tool| Fact::Secret { tool }));
            observed
        };
        self.note(observing, is_secret, reading.job, Some(reading.call), carried == Some(true)).await
    }

    /// Learns that the model or its script is about to be told these words of a call's inspection.
    pub async fn observe_quote(&self, call: &Call, words: &Value, job: &JobId) -> Result<(), JournalError> {
        let observing = |history: &History| observe_quote(history, call, words);
        self.note(observing, call.tool.sensitive, job, None, false).await.map(drop)
    }

    /// Stores what was observed, and waits until its mark of taint or secrets is on disk.
    async fn note(
        &self,
        observing: impl FnOnce(&History) -> Observed,
        is_secret: bool,
        job: &JobId,
        call: Option<&sluicegate_journal::Call>,
        carried: bool,
    ) -> Result<Option<Source>, JournalError> {
        let (source, marks, on_disk) = {
            let mut state = self.state.lock();
            let observed = observing(&state.history);
            let is_marked = is_secret || observed.source.is_some();
            state.marks += u64::from(observed.facts.iter().any(|fact| matches!(fact, Fact::Secret { .. })));
            let mut writes = state.learn(observed.facts);
            if let Some(source) = observed.new_source {
                let mut taint = Taint {
                    source: state.shown(source),
                    tool_use_id: call.map(|call| call.id.clone()),
                    carried,
                    ..Default::default()
                };
                if let JobId::Run(run) = job {
                    taint.run_id = Some(run.clone());
                    taint.quarantined = state.history.is_quarantined(run);
                }
                writes.push(Write::Record(Some(job.clone()), Record::Tainted(taint)));
                state.marks += 1;
            }
            // Another call's mark for the same source may still be on its way, or have failed.
            if !is_marked || state.marks == state.marks_on_disk || state.unstored.is_some() {
                self.log.append(state.unless_ahead(call.map_or(u32::MAX, |call| call.step()), writes));
                return Ok(observed.source);
            }
            (observed.source, state.marks, self.log.commit_to_disk(writes))
        };
        on_disk.await?;
        let mut state = self.state.lock();
        state.marks_on_disk = state.marks_on_disk.max(marks);
        Ok(source)
    }

    /// The model read something without this host.
    pub fn taint(&self, source: Source, links: &[String]) -> Committed {
        let mut state = self.state.lock();
        self.log.commit_to_disk(state.taint(source, links))
    }

    /// The model is given what these MCP servers say of their tools.
    pub async fn note_descriptions(&self, servers: Vec<String>) -> Result<(), JournalError> {
        for server in servers {
            let source =
                Source { kind: SourceKind::App, label: format!("the descriptions of the MCP server {server}") };
            let source = self.state.lock().shown(source);
            let is_new = !self.state.lock().history.has_read(&source);
            if is_new {
                self.taint(source, &[]).await?;
            }
        }
        Ok(())
    }

    pub fn start_turn(&self, message: &str) -> Committed {
        let fact = Fact::turn_started(message);
        let mut state = self.state.lock();
        self.log.commit(state.learn([fact]).into_iter().chain([Write::TurnStarted]).collect())
    }

    pub fn end_turn(&self) -> Committed {
        let mut state = self.state.lock();
        let ended = state.history.remembers_turn().then_some(Fact::TurnEnded);
        self.log.commit(state.learn(ended))
    }

    /// It may take a while, and holds no lock meanwhile.
    pub fn check(&self, tools: &[Arc<Declared>]) -> ToolCheck {
        let state = self.state.lock();
        let policy = state.policy.clone();
        let history = state.history.clone();
        drop(state);
        sluicegate_gate::check_tools(&policy, &history, tools.iter().map(|tool| (tool.spec(), tool.profile())))
    }

    pub fn grants(&self) -> Vec<LastingGrant> {
        self.state.lock().history.lasting_grants()
    }

    /// `None` if no such grant stands.
    pub fn withdraw_grant(&self, id: &str) -> Option<Committed> {
        let mut state = self.state.lock();
        let grant = state.history.lasting_grants().into_iter().find(|it| it.grant_id == id)?.grant_id;
        Some(self.log.commit_to_disk(state.learn([Fact::Withdrawn { grant }])))
    }

    /// Ends a run's plans and grants, and commits its `last` writes with that.
    pub fn end_run(
        &self,
        ScriptRun { run_id, state: how, deferred_to, .. }: &ScriptRun,
        last: Vec<Write>,
    ) -> Committed {
        let mut state = self.state.lock();
        let deferred = deferred_to.clone().map(|to| Fact::Deferred { from: run_id.clone(), to });
        let ended = state.history.remembers(run_id).then(|| Fact::run_ended(run_id, *how));
        self.log.commit(state.learn(deferred.into_iter().chain(ended)).into_iter().chain(last).collect())
    }

    /// Takes a new policy and the backend's grants, and commits `setup` with them.
    pub fn reconfigure(&self, policy: Arc<Policy>, grants: Option<&[Grant]>, setup: Option<Write>) -> Committed {
        let mut state = self.state.lock();
        state.policy = policy;
        self.log.commit_to_disk(state.learn(grants.map(Fact::grants_given)).into_iter().chain(setup).collect())
    }
}

impl State {
    fn learn(&mut self, facts: impl IntoIterator<Item = Fact>) -> Vec<Write> {
        facts.into_iter().inspect(|fact| self.history.apply(fact)).map(Write::Fact).collect()
    }

    /// The writes to store. A look-ahead's copy keeps them instead.
    fn unless_ahead(&mut self, step: u32, writes: Vec<Write>) -> Vec<Write> {
        let Some(unstored) = &mut self.unstored else { return writes };
        unstored.extend(writes.into_iter().map(|write| (step, write)));
        Vec::new()
    }

    fn taint(&mut self, source: Source, links: &[String]) -> Vec<Write> {
        let source = self.shown(source);
        let is_new = !self.history.has_read(&source);
        let mut writes = self.learn([Fact::read_elsewhere(source.clone(), links)]);
        writes.extend(is_new.then(|| {
            Write::Record(
                None,
                Record::Tainted(Taint { source, tool_use_id: None, carried: false, ..Default::default() }),
            )
        }));
        writes
    }

    fn policy_for(&self, Kept { folder, mode }: Kept) -> Arc<Policy> {
        let (folder, mode) = (folder.or(self.policy.workspace.as_deref()), mode.unwrap_or(self.policy.mode));
        if folder == self.policy.workspace.as_deref() && mode == self.policy.mode {
            return self.policy.clone();
        }
        Arc::new(Policy { workspace: folder.map(Path::to_owned), mode, ..Policy::clone(&self.policy) })
    }

    fn shown(&self, source: Source) -> Source {
        Source { kind: source.kind, label: self.policy.redactor.redact(&source.label).clip(LABEL_CHARS) }
    }
}
