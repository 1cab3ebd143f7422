//! Judges one command: its assignments, words and redirections, for each value that its variables may have.

use brush_parser::ast::{
    AssignmentValue, Command, CommandPrefixOrSuffixItem as Item, ExtendedTestExpr, IoFileRedirectKind,
    IoFileRedirectTarget, IoRedirect, ProcessSubstitutionKind, RedirectList, SimpleCommand, SubshellCommand,
};

use super::scripts::COMPUTED;
use super::state::{ARGUMENTS, FOLDER, State, export_mark};
use super::syntax::UNPARSEABLE;
use super::words::name_at;
use super::{Alarm, DOWNLOADED, NEXT_ELEMENT, Shell, UNKNOWN, is_unknown, unknown_from};

/// How many combinations of values one command is judged for. Past that, a variable is unknown.
const MAX_WAYS: usize = 64;

/// Where a command's redirections lead.
#[derive(Default)]
struct Streams<'a> {
    input: Option<String>,
    /// The files that get its output.
    files: Vec<String>,
    /// The commands in `>(…)`.
    readers: Vec<&'a SubshellCommand>,
}

impl Shell {
    pub(super) fn command(&mut self, command: &Command) -> Result<String, Alarm> {
        let output = match command {
            Command::Simple(simple) => {
                let text = simple.to_string();
                self.each_way(&[&text], |shell| shell.simple(simple))?
            }
            Command::Compound(compound, redirects) => self.redirected(redirects, |shell| shell.compound(compound))?,
            Command::Function(function) => self.define(function).map(|()| String::new())?,
            Command::ExtendedTest(test, redirects) => {
                self.redirected(redirects, |shell| shell.test(&test.expr).map(|()| String::new()))?
            }
        };
        self.budget.spend(output.len()).map(|()| output)
    }

    /// Takes a step for each combination of values of the folder and of the variables that these texts name.
    pub(super) fn each_way(
        &mut self,
        texts: &[&str],
        mut step: impl FnMut(&mut Self) -> Result<String, Alarm>,
    ) -> Result<String, Alarm> {
        let named = texts.iter().flat_map(|text| text.split('$').skip(1)).map(|it| it.trim_start_matches('{'));
        let named = named.map(|it| Some(name_at(it)).filter(|it| it.starts_with(|first: char| !first.is_numeric())));
        let mut ways = vec![self.state.clone()];
        for name in [FOLDER].into_iter().chain(named.map(|name| name.unwrap_or(ARGUMENTS))) {
            let Some(values) = ways[0].values(name).filter(|it| it.len() > 1) else { continue };
            if ways.len() * values.len() <= MAX_WAYS {
                let with = |way: &State, value: &str| {
                    let mut way = way.clone();
                    way.set(name, value);
                    way
                };
                ways = ways.iter().flat_map(|way| values.iter().map(|value| with(way, value))).collect();
            }
        }
        self.any_of(ways, |shell, way| {
            shell.state = way;
            step(shell)
        })
    }

    /// Takes a step for each choice, from the same state, and joins what comes of them.
    pub(super) fn any_of<T>(
        &mut self,
        choices: Vec<T>,
        mut step: impl FnMut(&mut Self, T) -> Result<String, Alarm>,
    ) -> Result<String, Alarm> {
        let (before, mut after, mut outputs) = (self.state.clone(), State::default(), Vec::new());
        for choice in choices {
            self.budget.spend(before.size())?;
            self.state = before.clone();
            outputs.push(step(self, choice)?);
            after.join(&self.state);
        }
        self.state = after;
        outputs.dedup();
        Ok(if outputs.len() == 1 { outputs.remove(0) } else { unknown_from(outputs) })
    }

    pub(super) fn redirected(
        &mut self,
        redirects: &Option<RedirectList>,
        step: impl FnOnce(&mut Self) -> Result<String, Alarm>,
    ) -> Result<String, Alarm> {
        let mut streams = Streams::default();
        for redirect in redirects.iter().flat_map(|list| &list.0) {
            let text = redirect.to_string();
            self.each_way(&[&text], |shell| shell.redirect(redirect, &mut streams).map(|()| String::new()))?;
        }
        self.with_streams(streams, step)
    }

    fn with_streams(
        &mut self,
        streams: Streams,
        step: impl FnOnce(&mut Self) -> Result<String, Alarm>,
    ) -> Result<String, Alarm> {
        let outer = streams.input.map(|input| self.input.replace(input));
        let output = step(self);
        if let Some(outer) = outer {
            self.input = outer;
        }
        let output = output?;
        streams.files.iter().try_for_each(|file| self.write_file(file, &output))?;
        for reader in &streams.readers {
            self.apart(|shell| {
                shell.input = Some(unknown_from([&output]));
                shell.list(&reader.list)
            })?;
        }
        Ok(if streams.files.is_empty() { output } else { String::new() })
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

    fn simple(&mut self, command: &SimpleCommand) -> Result<String, Alarm> {
        let (mut words, mut streams) = (Vec::new(), Streams::default());
        if let Some(name) = &command.word_or_name {
            // An outer shell put it there, so it could be any script.
            if is_unknown(&name.value) {
                return Err(COMPUTED);
            }
            words.extend(self.fields(&name.value)?);
        }
        for item in command.suffix.iter().flat_map(|suffix| &suffix.0) {
            words.extend(self.item(item, &mut streams)?);
        }
        let (outer, mut temporary) = (self.state.clone(), Vec::new());
        for item in command.prefix.iter().flat_map(|prefix| &prefix.0) {
            for assignment in self.item(item, &mut streams)? {
                self.assign(&assignment);
                if !words.is_empty() {
                    let name = name_at(&assignment);
                    self.state.export(name);
                    temporary.extend([name.to_owned(), export_mark(name)]);
                }
            }
        }
        let Some((name, args)) = words.split_first() else { return Ok(String::new()) };
        if name.contains(DOWNLOADED) && name.starts_with(UNKNOWN) {
            return Err(COMPUTED);
        }
        if name == "exec" && args.is_empty() && streams.input.is_some() {
            self.input = streams.input.take();
        }
        let output = self.with_streams(streams, |shell| match shell.call(name, args)? {
            // The definition may have been on another branch, which leaves the program of that name.
            Some(output) => shell.apart(|shell| shell.run(&words)).map(|_| output),
            None => shell.run(&words),
        });
        temporary.iter().for_each(|name| self.state.restore(name, outer.values(name)));
        output
    }

    fn item<'a>(&mut self, item: &'a Item, streams: &mut Streams<'a>) -> Result<Vec<String>, Alarm> {
        match item {
            Item::Word(word) => self.fields(&word.value),
            Item::AssignmentWord(assignment, word) => {
                let (name, value) = word.value.split_once('=').ok_or(UNPARSEABLE)?;
                let value = match &assignment.value {
                    AssignmentValue::Scalar(_) => self.text(value)?,
                    AssignmentValue::Array(elements) => {
                        let mut fields = if assignment.append { vec![String::new()] } else { Vec::new() };
                        for (index, element) in elements {
                            index.iter().try_for_each(|index| self.text(&index.value).map(drop))?;
                            fields.extend(self.fields(&element.value)?);
                        }
                        fields.join(NEXT_ELEMENT)
                    }
                };
                Ok(vec![format!("{}={value}", self.text(name)?)])
            }
            Item::IoRedirect(redirect) => self.redirect(redirect, streams).map(|()| Vec::new()),
            Item::ProcessSubstitution(ProcessSubstitutionKind::Write, subshell) => {
                streams.readers.push(subshell);
                Ok(vec!["/dev/fd/9".to_owned()])
            }
            Item::ProcessSubstitution(ProcessSubstitutionKind::Read, subshell) => {
                let output = self.apart(|shell| shell.list(&subshell.list))?;
                let file = format!("/dev/fd/{}", 10 + self.files.len());
                self.files.insert(file.clone(), output);
                Ok(vec![file])
            }
        }
    }

    fn redirect<'a>(&mut self, redirect: &'a IoRedirect, streams: &mut Streams<'a>) -> Result<(), Alarm> {
        use IoFileRedirectTarget::{Duplicate, Fd, Filename, ProcessSubstitution};
        match redirect {
            IoRedirect::File(_, _, Fd(_)) => {}
            IoRedirect::File(_, _, ProcessSubstitution(ProcessSubstitutionKind::Write, subshell)) => {
                streams.readers.push(subshell);
            }
            IoRedirect::File(_, _, ProcessSubstitution(ProcessSubstitutionKind::Read, subshell)) => {
                streams.input = Some(self.apart(|shell| shell.list(&subshell.list))?);
            }
            IoRedirect::File(_, IoFileRedirectKind::Read, Filename(word)) => {
                let file = self.text(&word.value)?;
                self.note_read(&file);
                streams.input = self.read_file(&file)?.or(streams.input.take());
            }
            IoRedirect::File(_, _, Filename(word) | Duplicate(word)) | IoRedirect::OutputAndError(word, _) => {
                let target = self.text(&word.value)?;
                self.overwrite(&target)?;
                let is_output = !matches!(redirect, IoRedirect::File(Some(0 | 2..), ..));
                // Another descriptor may lead back to the output.
                let is_descriptor = target.parse::<u32>().is_ok()
                    || ["/dev/std", "/dev/fd/", "/proc/"].iter().any(|start| target.starts_with(start));
                streams.files.extend((is_output && !is_descriptor).then_some(target));
            }
            IoRedirect::HereDocument(_, here) if here.requires_expansion => {
                streams.input = Some(self.document(&here.doc.value)?);
            }
            IoRedirect::HereDocument(_, here) => streams.input = Some(here.doc.value.clone()),
            IoRedirect::HereString(_, word) => streams.input = Some(self.text(&word.value)?),
        }
        Ok(())
    }
}
