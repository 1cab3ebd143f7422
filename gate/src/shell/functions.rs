//! Shell functions. Each call is judged with its own arguments, and a function that is never called with any.

use std::rc::Rc;

use brush_parser::ast::{FunctionBody, FunctionDefinition};

use super::state::{ARGUMENTS, State, Values};
use super::{Alarm, NEXT_ELEMENT, Shell, UNKNOWN, unknown_from};

/// How many calls of one function are followed inside each other.
const MAX_RECURSION: usize = 2;

#[derive(Default)]
pub(super) struct Function {
    /// Each definition with its text, since a branch may choose among them.
    bodies: Vec<(String, Rc<FunctionBody>)>,
    /// What it raises where it is defined, with unknown arguments. That stands unless it is called, and harmlessly.
    doubt: Option<Alarm>,
    is_called: bool,
}

pub(super) struct Frame {
    name: String,
    /// The caller's values of the local variables.
    hidden: Vec<(String, Option<Values>)>,
    returned: State,
}

impl Shell {
    pub(super) fn define(&mut self, definition: &FunctionDefinition) -> Result<(), Alarm> {
        let (name, text) = (&definition.fname.value, definition.body.to_string());
        self.budget.spend(text.len())?;
        if self.functions.get(name).is_some_and(|it| it.bodies.iter().any(|(known, _)| *known == text)) {
            return Ok(());
        }
        let doubt = self.apart(|shell| shell.enter(name, &definition.body, UNKNOWN)).err();
        let function = self.functions.entry(name.clone()).or_default();
        function.bodies.push((text, Rc::new(definition.body.clone())));
        function.doubt = function.doubt.take().or(doubt);
        Ok(())
    }

    /// What the function of this name prints, if there is one.
    pub(super) fn call(&mut self, name: &str, args: &[String]) -> Result<Option<String>, Alarm> {
        let Some(function) = self.functions.get_mut(name) else { return Ok(None) };
        if self.frames.iter().filter(|frame| frame.name == name).count() >= MAX_RECURSION {
            return Ok(Some(unknown_from(args)));
        }
        function.is_called = true;
        let bodies: Vec<_> = function.bodies.iter().map(|(_, body)| body.clone()).collect();
        let doubt = function.doubt.clone();
        let output = self.any_of(bodies, |shell, body| shell.enter(name, &body, &args.join(NEXT_ELEMENT)));
        output.map(Some).map_err(|alarm| doubt.unwrap_or(alarm))
    }

    pub(super) fn uncalled_functions(&self) -> Result<(), Alarm> {
        self.functions.values().filter(|it| !it.is_called).find_map(|it| it.doubt.clone()).map_or(Ok(()), Err)
    }

    pub(super) fn make_local(&mut self, name: &str) {
        if let Some(frame) = self.frames.last_mut() {
            frame.hidden.push((name.to_owned(), self.state.values(name)));
            self.state.restore(name, None);
        }
    }

    pub(super) fn leave_function(&mut self) {
        if let Some(frame) = self.frames.last_mut() {
            frame.returned.join(&self.state);
            self.state.goes_on = false;
        }
    }

    fn enter(&mut self, name: &str, body: &FunctionBody, args: &str) -> Result<String, Alarm> {
        let hidden = vec![(ARGUMENTS.to_owned(), self.state.values(ARGUMENTS))];
        self.frames.push(Frame { name: name.to_owned(), hidden, returned: State::default() });
        self.state.set(ARGUMENTS, args);
        let output = self.deeper(|shell| shell.redirected(&body.1, |shell| shell.compound(&body.0)));
        if let Some(frame) = self.frames.pop() {
            self.state.join(&frame.returned);
            frame.hidden.into_iter().rev().for_each(|(name, values)| self.state.restore(&name, values));
        }
        output
    }
}
