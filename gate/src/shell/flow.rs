//! Follows chains, branches and loops. Every branch is judged, and where ways meet their states are joined.
//!
//! Each step returns what the commands would print, as far as that can be known, for pipes and substitutions.

use std::collections::HashSet;
use std::mem;

use brush_parser::ast::{
    AndOr, AndOrList, CaseClauseCommand, CaseItemPostAction, Command, CommandPrefixOrSuffixItem as Item,
    CompoundCommand, CompoundList, CompoundListItem, ExtendedTestExpr, ForClauseCommand, IfClauseCommand, Pipeline,
    SeparatorOperator, UnaryPredicate,
};

use super::state::State;
use super::words::name_at;
use super::{Alarm, Shell, UNKNOWN, syntax, unknown_from};

/// After this many rounds of a loop, a variable that still changes is unknown.
const EXACT_ROUNDS: usize = 2;

/// The states in which a command can end.
#[derive(Default)]
struct Ends {
    succeeded: State,
    failed: State,
    /// After a failure that is taken not to happen, such as a `cd`'s, unless the script provides for it.
    unlikely: State,
    output: String,
}

impl Ends {
    fn take_failures(&mut self) -> State {
        let mut failed = mem::take(&mut self.failed);
        failed.join(&mem::take(&mut self.unlikely));
        failed
    }
}

impl Shell {
    /// Judges a script in this shell, as `eval` would run it.
    pub(super) fn script(&mut self, text: &str) -> Result<String, Alarm> {
        self.deeper(|shell| {
            let program = syntax::parse(text, &mut shell.budget)?;
            program.complete_commands.iter().map(|list| shell.list(list)).collect()
        })
    }

    /// Takes a step that counts toward the limit on nesting.
    pub(super) fn deeper<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T, Alarm>) -> Result<T, Alarm> {
        let result = self.budget.descend().and_then(|()| step(self));
        self.budget.ascend();
        result
    }

    /// Takes a step in a subshell, whose folder and variables don't outlast it.
    pub(super) fn apart(&mut self, step: impl FnOnce(&mut Self) -> Result<String, Alarm>) -> Result<String, Alarm> {
        let outside = (self.state.clone(), self.input.clone(), self.jumped.clone(), mem::take(&mut self.traps));
        self.budget.spend(self.state.size() + self.input.as_ref().map_or(0, String::len))?;
        let output = step(self).and_then(|output| self.run_traps().map(|()| output));
        (self.state, self.input, self.jumped, self.traps) = outside;
        output
    }

    pub(super) fn list(&mut self, list: &CompoundList) -> Result<String, Alarm> {
        let ends = self.condition(list)?;
        Ok(self.go_on(ends))
    }

    fn go_on(&mut self, ends: Ends) -> String {
        self.state = ends.succeeded;
        self.state.join(&ends.failed);
        ends.output
    }

    fn either_way(&self, output: String) -> Ends {
        Ends { succeeded: self.state.clone(), failed: self.state.clone(), output, ..Ends::default() }
    }

    fn condition(&mut self, list: &CompoundList) -> Result<Ends, Alarm> {
        let (mut ends, mut output) = (self.either_way(String::new()), String::new());
        for CompoundListItem(chain, separator) in &list.0 {
            output += &self.go_on(ends);
            ends = match separator {
                SeparatorOperator::Sequence => self.chain(chain)?,
                SeparatorOperator::Async => {
                    let output = self.apart(|shell| shell.chain(chain).map(|ends| shell.go_on(ends)))?;
                    self.either_way(output)
                }
            };
        }
        Ok(Ends { output: output + &ends.output, ..ends })
    }

    fn chain(&mut self, chain: &AndOrList) -> Result<Ends, Alarm> {
        let mut ends = self.pipeline(&chain.first)?;
        for link in &chain.additional {
            let (AndOr::And(pipeline) | AndOr::Or(pipeline)) = link;
            let is_and = matches!(link, AndOr::And(_));
            self.state = if is_and { mem::take(&mut ends.succeeded) } else { ends.take_failures() };
            let next = self.pipeline(pipeline)?;
            ends.succeeded.join(&next.succeeded);
            ends.failed.join(&next.failed);
            ends.unlikely.join(&next.unlikely);
            if is_and {
                ends.output += &next.output;
            } else if !next.output.is_empty() {
                ends.output = unknown_from([&ends.output, &next.output]);
            }
        }
        Ok(ends)
    }

    fn pipeline(&mut self, pipeline: &Pipeline) -> Result<Ends, Alarm> {
        self.budget.spend(self.state.size())?;
        let mut ends = match pipeline.seq.as_slice() {
            [command] => self.alone(command)?,
            commands => {
                let mut piped = self.input.clone();
                for command in commands {
                    piped = Some(self.apart(|shell| {
                        shell.input = piped.take();
                        shell.command(command)
                    })?);
                }
                self.either_way(piped.unwrap_or_default())
            }
        };
        if pipeline.bang {
            let failed = ends.take_failures();
            ends.failed = mem::replace(&mut ends.succeeded, failed);
        }
        Ok(ends)
    }

    /// A command outside a pipe, with what its success or failure tells.
    fn alone(&mut self, command: &Command) -> Result<Ends, Alarm> {
        let before = self.state.clone();
        let output = self.command(command)?;
        let mut ends = self.either_way(output);
        if let Command::Simple(simple) = command {
            match simple.word_or_name.as_ref().map(|name| name.value.as_str()) {
                Some("cd" | "pushd" | "popd") => (ends.failed, ends.unlikely) = (State::default(), before),
                None | Some("mkdir" | "export" | "local" | "echo" | "true" | ":") => {
                    ends.unlikely = mem::take(&mut ends.failed);
                }
                _ => {}
            }
        }
        if let Some((name, holds_if_set)) = tested_variable(command) {
            let state = if holds_if_set { &mut ends.succeeded } else { &mut ends.failed };
            // Only the environment could have set it, to something that the script means to use.
            let values = state.values(name).unwrap_or_default();
            let mut set: Vec<_> = values.iter().map(|it| &**it).filter(|it| !it.is_empty()).collect();
            set.extend(set.is_empty().then_some(name));
            state.set_any(name, set);
        }
        Ok(ends)
    }

    pub(super) fn compound(&mut self, compound: &CompoundCommand) -> Result<String, Alarm> {
        let outputs = match compound {
            CompoundCommand::Subshell(subshell) => return self.apart(|shell| shell.list(&subshell.list)),
            CompoundCommand::Coprocess(coprocess) => return self.apart(|shell| shell.command(&coprocess.body)),
            CompoundCommand::BraceGroup(group) => return self.list(&group.list),
            CompoundCommand::IfClause(clause) => self.if_clause(clause)?,
            CompoundCommand::CaseClause(clause) => self.case_clause(clause)?,
            CompoundCommand::ForClause(clause) => self.for_clause(clause)?,
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                let (is_until, mut after) = (matches!(compound, CompoundCommand::UntilClause(_)), State::default());
                let outputs = self.repeat(|shell| {
                    let mut ends = shell.condition(&clause.0)?;
                    let (stays, leaves) =
                        if is_until { (ends.take_failures(), ends.succeeded) } else { (ends.succeeded, ends.failed) };
                    after.join(&leaves);
                    shell.state = stays;
                    let output = shell.list(&clause.1.list)?;
                    after.join(&shell.jumped);
                    Ok(ends.output + &output)
                })?;
                if after.goes_on {
                    self.state = after;
                }
                outputs
            }
            CompoundCommand::Arithmetic(arithmetic) => {
                let text = &arithmetic.expr.value;
                // To a plain POSIX shell, `((…))` is two subshells.
                if syntax::parse(text, &mut self.budget).is_ok() {
                    self.apart(|shell| shell.script(text))?;
                }
                return self.document(text);
            }
            CompoundCommand::ArithmeticForClause(clause) => {
                for expression in [&clause.initializer, &clause.condition, &clause.updater].into_iter().flatten() {
                    self.document(&expression.value)?;
                }
                if let Some(start) = &clause.initializer {
                    self.assign(&format!("{}=1", name_at(start.value.trim_start())));
                }
                self.repeat(|shell| shell.list(&clause.body.list))?
            }
        };
        Ok(unknown_from(outputs))
    }

    fn if_clause(&mut self, clause: &IfClauseCommand) -> Result<Vec<String>, Alarm> {
        let elses = clause.elses.iter().flatten().map(|it| (it.condition.as_ref(), &it.body));
        let (mut after, mut outputs) = (State::default(), Vec::new());
        for (condition, body) in [(Some(&clause.condition), &clause.then)].into_iter().chain(elses) {
            let mut otherwise = State::default();
            if let Some(condition) = condition {
                let mut ends = self.condition(condition)?;
                otherwise = ends.take_failures();
                self.state = ends.succeeded;
                outputs.push(ends.output);
            }
            outputs.push(self.list(body)?);
            after.join(&mem::replace(&mut self.state, otherwise));
        }
        self.state.join(&after);
        Ok(outputs)
    }

    fn case_clause(&mut self, clause: &CaseClauseCommand) -> Result<Vec<String>, Alarm> {
        for word in clause.cases.iter().flat_map(|case| &case.patterns).chain([&clause.value]) {
            self.text(&word.value)?;
        }
        let has_default = clause.cases.iter().flat_map(|case| &case.patterns).any(|pattern| pattern.value == "*");
        let mut before = self.state.clone();
        let (mut after, mut outputs) = (if has_default { State::default() } else { before.clone() }, Vec::new());
        for case in &clause.cases {
            self.budget.spend(before.size())?;
            self.state = before.clone();
            outputs.extend(case.cmd.as_ref().map(|list| self.list(list)).transpose()?);
            if !matches!(case.post_action, CaseItemPostAction::ExitCase) {
                before.join(&self.state);
            }
            after.join(&self.state);
        }
        self.state = after;
        Ok(outputs)
    }

    fn for_clause(&mut self, clause: &ForClauseCommand) -> Result<Vec<String>, Alarm> {
        let words = match &clause.values {
            Some(words) => words.iter().map(|word| word.value.as_str()).collect(),
            None => vec!["\"$@\""],
        };
        let mut lists = Vec::new();
        self.each_way(&words, |shell| {
            lists.push(words.iter().map(|word| shell.fields(word)).collect::<Result<Vec<_>, _>>()?.concat());
            Ok(String::new())
        })?;
        let is_exact = lists.len() == 1 && !lists[0].is_empty();
        let mut values = lists.concat();
        values.extend(values.is_empty().then(|| UNKNOWN.to_owned()));
        let mut outputs = Vec::new();
        for value in &values {
            let round = |shell: &mut Self| {
                shell.state.set(&clause.variable_name, value);
                shell.list(&clause.body.list)
            };
            if is_exact && !value.contains(['*', '?', '[', '\0']) {
                outputs.push(self.round(round)?);
            } else {
                outputs.extend(self.repeat(round)?);
            }
        }
        Ok(outputs)
    }

    /// One round of a loop, however it ends.
    fn round(&mut self, body: impl FnOnce(&mut Self) -> Result<String, Alarm>) -> Result<String, Alarm> {
        let outer = mem::take(&mut self.jumped);
        let output = body(self);
        self.state.join(&mem::replace(&mut self.jumped, outer));
        output
    }

    /// Any number of rounds, or none: as many are judged as bring something new.
    fn repeat(&mut self, mut body: impl FnMut(&mut Self) -> Result<String, Alarm>) -> Result<Vec<String>, Alarm> {
        let (mut outputs, mut widened) = (Vec::new(), HashSet::new());
        loop {
            let before = self.state.clone();
            outputs.push(self.round(&mut body)?);
            self.state.join(&before);
            let mut changed = self.state.differences(&before);
            if outputs.len() > EXACT_ROUNDS {
                changed.retain(|name| widened.insert(name.clone()));
                changed.iter().for_each(|name| self.state.widen(name));
            }
            if changed.is_empty() {
                return Ok(outputs);
            }
        }
    }
}

/// For a test such as `[ -n "$DIR" ]`: the variable, and whether it is success that shows it to have a value.
fn tested_variable(command: &Command) -> Option<(&str, bool)> {
    let (word, holds_if_set) = match command {
        Command::ExtendedTest(test, _) => {
            let (test, is_negated) = match &test.expr {
                ExtendedTestExpr::Not(inner) => (&**inner, true),
                other => (other, false),
            };
            let ExtendedTestExpr::UnaryTest(predicate, word) = test else { return None };
            match predicate {
                UnaryPredicate::ShellVariableIsSetAndAssigned => return None,
                UnaryPredicate::StringHasZeroLength => (word.value.as_str(), is_negated),
                _ => (word.value.as_str(), !is_negated),
            }
        }
        Command::Simple(simple) if matches!(simple.word_or_name.as_ref()?.value.as_str(), "[" | "test") => {
            let words = simple.suffix.as_ref()?.0.iter().map(|item| match item {
                Item::Word(word) => word.value.as_str(),
                _ => "",
            });
            let words: Vec<_> = words.filter(|word| *word != "]").collect();
            let (test, is_negated) = words.strip_prefix(&["!"]).map_or((&words[..], false), |test| (test, true));
            match *test {
                ["-z", word] => (word, is_negated),
                // Without quotes an empty value vanishes, and the test holds.
                ["-n" | "-d" | "-e" | "-f", word] | [word] if word.starts_with('"') => (word, !is_negated),
                _ => return None,
            }
        }
        _ => return None,
    };
    let name = word.trim_matches('"').strip_prefix('$')?;
    let name = name.strip_prefix('{').and_then(|it| it.strip_suffix('}')).map_or(name, |it| it.trim_end_matches(":-"));
    (name.starts_with(|first: char| !first.is_ascii_digit()) && name_at(name) == name).then_some((name, holds_if_set))
}
