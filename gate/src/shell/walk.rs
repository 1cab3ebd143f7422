//! Visits every command of a script, on every branch, in order.
//!
//! Each step returns what the commands would print, as far as that can be known, for pipes and substitutions.

use brush_parser::ast::{
    AndOr, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList, ExtendedTestExpr,
    IoFileRedirectKind, IoFileRedirectTarget, IoRedirect, Pipeline, RedirectList, SimpleCommand,
};

use super::{Alarm, Shell, UNKNOWN, syntax};

impl Shell {
    /// Judges a script in this shell, as `eval` would run it.
    pub(super) fn script(&mut self, text: &str) -> Result<String, Alarm> {
        self.budget.descend()?;
        let mut output = String::new();
        for list in &syntax::parse(text, &mut self.budget)?.complete_commands {
            output += &self.list(list)?;
        }
        self.budget.ascend();
        Ok(output)
    }

    /// Takes a step in a subshell, whose folder and variables don't outlast it.
    pub(super) fn apart(&mut self, step: impl FnOnce(&mut Self) -> Result<String, Alarm>) -> Result<String, Alarm> {
        self.budget.spend(self.variables.iter().map(|(name, value)| name.len() + value.len()).sum())?;
        let variables = self.variables.clone();
        let output = step(self);
        self.variables = variables;
        output
    }

    fn list(&mut self, list: &CompoundList) -> Result<String, Alarm> {
        let mut output = String::new();
        for item in &list.0 {
            output += &self.pipeline(&item.0.first)?;
            for AndOr::And(pipeline) | AndOr::Or(pipeline) in &item.0.additional {
                output += &self.pipeline(pipeline)?;
            }
        }
        Ok(output)
    }

    fn pipeline(&mut self, pipeline: &Pipeline) -> Result<String, Alarm> {
        if let [command] = pipeline.seq.as_slice() {
            return self.command(command, None);
        }
        let mut piped = None;
        for command in &pipeline.seq {
            piped = Some(self.apart(|shell| shell.command(command, piped.take()))?);
        }
        Ok(piped.unwrap_or_default())
    }

    fn command(&mut self, command: &Command, input: Option<String>) -> Result<String, Alarm> {
        self.budget.spend(0)?;
        match command {
            Command::Simple(simple) => {
                let output = self.simple(simple, input)?;
                self.budget.spend(output.len()).map(|()| output)
            }
            Command::Compound(compound, redirects) => self.redirects(redirects).and_then(|()| self.compound(compound)),
            // Judged as if it were called here.
            Command::Function(function) => {
                self.redirects(&function.body.1)?;
                self.apart(|shell| shell.compound(&function.body.0))
            }
            Command::ExtendedTest(test, redirects) => {
                self.redirects(redirects)?;
                self.test(&test.expr).map(|()| String::new())
            }
        }
    }

    fn compound(&mut self, compound: &CompoundCommand) -> Result<String, Alarm> {
        let lists: Vec<&CompoundList> = match compound {
            CompoundCommand::Subshell(subshell) => return self.apart(|shell| shell.list(&subshell.list)),
            CompoundCommand::Coprocess(coprocess) => return self.apart(|shell| shell.command(&coprocess.body, None)),
            CompoundCommand::BraceGroup(group) => return self.list(&group.list),
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                vec![&clause.0, &clause.1.list]
            }
            CompoundCommand::IfClause(clause) => {
                let elses = clause.elses.iter().flatten().flat_map(|it| it.condition.iter().chain([&it.body]));
                [&clause.condition, &clause.then].into_iter().chain(elses).collect()
            }
            CompoundCommand::CaseClause(clause) => {
                for word in clause.cases.iter().flat_map(|case| &case.patterns).chain([&clause.value]) {
                    self.text(&word.value)?;
                }
                clause.cases.iter().filter_map(|case| case.cmd.as_ref()).collect()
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
                vec![&clause.body.list]
            }
            CompoundCommand::ForClause(clause) => {
                let mut values = Vec::new();
                for word in clause.values.iter().flatten() {
                    values.extend(self.fields(&word.value)?);
                }
                for value in if values.is_empty() { vec![UNKNOWN.to_owned()] } else { values } {
                    self.set(&clause.variable_name, &value);
                    self.list(&clause.body.list)?;
                }
                Vec::new()
            }
        };
        for list in lists {
            self.list(list)?;
        }
        Ok(UNKNOWN.to_owned())
    }

    fn test(&mut self, test: &ExtendedTestExpr) -> Result<(), Alarm> {
        match test {
            ExtendedTestExpr::And(left, right) | ExtendedTestExpr::Or(left, right) => {
                self.test(left).and_then(|()| self.test(right))
            }
            ExtendedTestExpr::Not(inner) | ExtendedTestExpr::Parenthesized(inner) => self.test(inner),
            ExtendedTestExpr::UnaryTest(_, word) => self.text(&word.value).map(drop),
            ExtendedTestExpr::BinaryTest(_, left, right) => {
                self.text(&left.value).and_then(|_| self.text(&right.value)).map(drop)
            }
        }
    }

    fn simple(&mut self, command: &SimpleCommand, mut input: Option<String>) -> Result<String, Alarm> {
        let (mut words, mut assignments) = (Vec::new(), Vec::new());
        for item in command.prefix.iter().flat_map(|prefix| &prefix.0) {
            assignments.extend(self.item(item, &mut input)?);
        }
        if let Some(name) = &command.word_or_name {
            words.extend(self.fields(&name.value)?);
        }
        for item in command.suffix.iter().flat_map(|suffix| &suffix.0) {
            words.extend(self.item(item, &mut input)?);
        }
        if words.is_empty() || assignments.is_empty() {
            self.assign(&assignments);
            return self.run(&words, input.as_deref());
        }
        self.apart(|shell| {
            shell.assign(&assignments);
            shell.run(&words, input.as_deref())
        })
    }

    fn item(&mut self, item: &Item, input: &mut Option<String>) -> Result<Vec<String>, Alarm> {
        match item {
            Item::Word(word) => self.fields(&word.value),
            Item::AssignmentWord(_, word) => Ok(vec![self.assignment(&word.value)?]),
            Item::IoRedirect(redirect) => self.redirect(redirect, input).map(|()| Vec::new()),
            Item::ProcessSubstitution(_, subshell) => {
                *input = Some(self.apart(|shell| shell.list(&subshell.list))?);
                Ok(vec!["/dev/stdin".to_owned()])
            }
        }
    }

    fn redirects(&mut self, redirects: &Option<RedirectList>) -> Result<(), Alarm> {
        redirects.iter().flat_map(|list| &list.0).try_for_each(|redirect| self.redirect(redirect, &mut None))
    }

    fn redirect(&mut self, redirect: &IoRedirect, input: &mut Option<String>) -> Result<(), Alarm> {
        use IoFileRedirectTarget::{Duplicate, Fd, Filename, ProcessSubstitution};
        match redirect {
            IoRedirect::File(_, _, Fd(_)) => {}
            IoRedirect::File(_, _, ProcessSubstitution(_, subshell)) => {
                *input = Some(self.apart(|shell| shell.list(&subshell.list))?);
            }
            IoRedirect::File(_, IoFileRedirectKind::Read, Filename(word)) => drop(self.text(&word.value)?),
            IoRedirect::File(_, _, Filename(word) | Duplicate(word)) | IoRedirect::OutputAndError(word, _) => {
                let target = self.text(&word.value)?;
                self.overwrite(&target)?;
            }
            IoRedirect::HereDocument(_, here) if here.requires_expansion => {
                *input = Some(self.document(&here.doc.value)?);
            }
            IoRedirect::HereDocument(_, here) => *input = Some(here.doc.value.clone()),
            IoRedirect::HereString(_, word) => *input = Some(self.text(&word.value)?),
        }
        Ok(())
    }
}
