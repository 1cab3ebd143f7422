//! A conversation without a host: it judges calls, answers questions and keeps the facts.

use std::sync::Arc;

use serde_json::{Value, json};
use sluicegate_gate::*;
use sluicegate_protocol::{Capability, Decision, Mode, Source, SourceKind};

pub const ALL: [Capability; 7] = {
    use Capability::*;
    [Read, Web, Write, Exec, Message, Pay, Mcp]
};

#[derive(Clone)]
pub struct Bench {
    pub policy: Policy,
    pub history: History,
    pub run: Option<RunScope>,
    pub now: u64,
}

pub fn declare(spec: Value, origin: Origin) -> Arc<Profile> {
    Arc::new(Profile::of(&serde_json::from_value(spec).unwrap(), origin).unwrap())
}

fn tool(name: &str) -> Arc<Profile> {
    let mut spec = match name {
        "inbox" => json!({"effect": "read", "untrusted": true}),
        "look" | "Read" => json!({"effect": "read", "paths": "/path"}),
        "fetch" => json!({"effect": "read", "untrusted": true, "destinations": "/url", "links": true}),
        "search" => json!({"effect": "read", "untrusted": true, "openWorld": true, "links": true}),
        "edit" => json!({"effect": "write", "reversible": true, "paths": "/path"}),
        "contacts" => json!({"effect": "read", "vouches": "/*/at"}),
        "vault" => json!({"effect": "read", "sensitive": true}),
        "event" => json!({"effect": "send", "destinations": "/guests", "privateWhenEmpty": true}),
        "update" => json!({"effect": "write"}),
        "archive" => json!({"effect": "write", "undo": true}),
        "invite" => json!({"effect": "write", "destinations": "/guests/*/email"}),
        "send" | "text" => json!({"effect": "send", "destinations": ["/to", "/cc"]}),
        "delete" => json!({"effect": "delete"}),
        "pay" => json!({"effect": "pay", "destinations": "/to", "amount": "/amount"}),
        "bash" => json!({"effect": "exec"}),
        _ => json!({}),
    };
    spec["name"] = name.into();
    let origin = match name {
        "Read" => Origin::Builtin,
        "upstream" => Origin::Upstream,
        _ => Origin::Backend,
    };
    declare(spec, origin)
}

/// "allow", "refuse", "decline", or the kinds of reason that it asks with.
pub fn gist(verdict: &Verdict) -> String {
    match verdict {
        Verdict::Allow(_) => "allow".to_owned(),
        Verdict::Refuse(_) => "refuse".to_owned(),
        Verdict::LookAhead | Verdict::Correct(_) => "look ahead".to_owned(),
        Verdict::Decline(..) => "decline".to_owned(),
        Verdict::Ask(question) => question.reasons().iter().map(|it| it.kind.to_string()).collect::<Vec<_>>().join("+"),
    }
}

pub fn answer(decision: Decision) -> Answer {
    Answer::new(decision)
}

impl Bench {
    pub fn new(mode: Mode) -> Self {
        let policy = Policy {
            rules: Arc::default(),
            mode,
            attended: true,
            defers: false,
            user_id: None,
            tenant: None,
            risk: false,
            capabilities: ALL.to_vec(),
            hold: None,
            trusted_destinations: Vec::new(),
            workspace: Some("/home/ada/project".into()),
            home: Some("/home/ada".into()),
            own_files: vec!["/home/ada/project/conf/gate.toml".into(), "/var/lib/sluicegate".into()],
            redactor: Arc::default(),
        };
        let run = Some(RunScope {
            id: "first".into(),
            step: 1,
            capabilities: None,
            foresight: Foresight::Off,
            is_deferred: false,
        });
        Self { policy, history: History::default(), run, now: 1_800_000_000_000 }
    }

    /// In `auto`, after the person has said `message` and something untrusted was read.
    pub fn tainted(message: &str) -> Self {
        let mut bench = Self::new(Mode::Auto);
        bench.apply(&[Fact::turn_started(message)]);
        bench.taint();
        bench
    }

    pub fn with_rules(mut self, rules: Value) -> Self {
        self.policy.rules = Arc::new(serde_json::from_value(rules).unwrap());
        self.policy.rules.check().unwrap();
        self
    }

    pub fn taint(&mut self) {
        self.apply(&[Fact::read_elsewhere(Source { kind: SourceKind::App, label: "a page".into() }, &[])]);
    }

    /// By way of JSON, as after a restart.
    pub fn apply(&mut self, facts: &[Fact]) {
        for fact in facts {
            self.history.apply(&serde_json::from_str(&serde_json::to_string(fact).unwrap()).unwrap());
        }
    }

    pub fn next_run(&mut self) {
        let ended = self.run.replace(RunScope {
            id: "second".into(),
            step: 1,
            capabilities: None,
            foresight: Foresight::Off,
            is_deferred: false,
        });
        self.apply(&[Fact::run_ended(&ended.unwrap().id, sluicegate_protocol::RunState::Done)]);
    }

    pub fn call(&self, name: &str, input: Value) -> Call {
        let (tool, root) = (tool(name), self.policy.workspace.as_ref().unwrap());
        let places = tool.paths(&input).iter().map(|path| root.join(path)).collect();
        Call { places, run: self.run.clone(), ..Call::new(tool, input, self.now) }
    }

    pub fn verdict(&self, name: &str, input: Value) -> Verdict {
        authorize_tool(&self.policy, &self.history, self.call(name, input))
    }

    pub fn judge(&self, name: &str, input: Value) -> String {
        gist(&self.verdict(name, input))
    }

    pub fn question(&self, name: &str, input: Value) -> Question {
        match self.verdict(name, input) {
            Verdict::Ask(question) => question,
            other => panic!("{name} didn't ask: {other:?}"),
        }
    }

    pub fn respond(&mut self, question: Question, answer: Answer) -> Option<Permit> {
        let Some(Verdict::Allow(permit)) = self.resolve(&question, &answer) else { return None };
        self.apply(permit.facts());
        Some(permit)
    }

    /// How the call stands after an answer. Nothing after a no.
    pub fn resolve(&mut self, question: &Question, answer: &Answer) -> Option<Verdict> {
        let call = Call { at: self.now, ..question.call().clone() };
        let terms = serde_json::from_str(&serde_json::to_string(question.terms()).unwrap()).unwrap();
        match resolve(&self.policy, &self.history, call, &terms, answer) {
            Resolution::Judged(verdict) => Some(*verdict),
            Resolution::No(facts) => {
                self.apply(&facts);
                None
            }
        }
    }

    /// Makes a call, with a yes for this once if it asks. Also says whether it did.
    pub fn permit(&mut self, name: &str, input: Value) -> (Permit, bool) {
        let permitted = match self.verdict(name, input) {
            Verdict::Allow(permit) => {
                self.apply(permit.facts());
                (permit, false)
            }
            Verdict::Ask(question) => (self.respond(question, answer(Decision::Allow)).unwrap(), true),
            other => panic!("{name} can't run: {other:?}"),
        };
        self.run.iter_mut().for_each(|run| run.step += 1);
        permitted
    }

    pub fn finish(&mut self, name: &str, input: Value, outcome: Outcome) -> Observed {
        let (permit, _) = self.permit(name, input);
        let observed = observe(&self.history, &permit, outcome, None, self.now);
        self.apply(&observed.facts);
        observed
    }

    pub fn read(&mut self, name: &str, input: Value, value: Value) -> Observed {
        let base = input["url"].as_str().map(str::to_owned);
        self.finish(name, input, Outcome::Answered { value: &value, base: base.as_deref() })
    }

    /// Which of so many calls ask, counting from one.
    pub fn asked_at(&mut self, name: &str, calls: u64, input: impl Fn(u64) -> Value) -> Vec<u64> {
        (1..=calls).filter(|nth| self.permit(name, input(*nth)).1).collect()
    }
}
