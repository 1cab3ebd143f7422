//! The values that each variable may have at one point of a script, whichever way led there.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::{UNKNOWN, unknown_from};

/// These are kept as variables, under names that a script can't assign.
pub(super) const FOLDER: &str = ".";
pub(super) const FOLDER_STACK: &str = "..";
pub(super) const ARGUMENTS: &str = "@";
/// Before a variable's name, or before `*` after `set -a`. It is empty on a way that didn't export the variable.
const EXPORTED: &str = "export ";

/// No path is longer. A longer value is left unknown, so that reading a variable stays cheap.
const MAX_VALUE: usize = 4096;
/// For one variable. Any others are one unknown value.
const MAX_VALUES: usize = 16;

pub(super) type Values = Rc<BTreeSet<Rc<str>>>;

/// The default is the state of a point that no way leads to.
#[derive(Clone, Default)]
pub(super) struct State {
    variables: Rc<BTreeMap<Rc<str>, Values>>,
    /// False after `exit`, `return` or `break`. What follows is still judged, but yields to any way that goes on.
    pub goes_on: bool,
}

impl State {
    pub fn at_start(workspace: &str, home: &str) -> Self {
        let mut state = Self { goes_on: true, ..Self::default() };
        let user = home.rsplit('/').next().unwrap_or_default();
        for (name, value) in
            [("PWD", workspace), ("OLDPWD", workspace), ("HOME", home), ("USER", user), ("SHELL", "/bin/sh")]
        {
            state.set(name, value);
            state.export(name);
        }
        for (name, value) in [(FOLDER, workspace), (ARGUMENTS, UNKNOWN), ("0", UNKNOWN), ("BASH", "/bin/bash")] {
            state.set(name, value);
        }
        state
    }

    pub fn size(&self) -> usize {
        self.variables.len()
    }

    /// One that the script hasn't set is taken to be empty, which is how `rm -rf "$DIR/"` goes wrong.
    pub fn get(&self, name: &str) -> String {
        match self.variables.get(name) {
            Some(values) if values.len() > 1 => unknown_from(values.iter()),
            values => values.and_then(|it| it.first()).map(|value| value.to_string()).unwrap_or_default(),
        }
    }

    pub fn values(&self, name: &str) -> Option<Values> {
        self.variables.get(name).cloned()
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.set_any(name, [value]);
    }

    /// The variable has one of these values.
    pub fn set_any<'a>(&mut self, name: &str, values: impl IntoIterator<Item = &'a str>) {
        let kept = |value: &str| if value.len() > MAX_VALUE { unknown_from([value]).into() } else { value.into() };
        self.restore(name, Some(capped(values.into_iter().map(kept).collect())));
    }

    /// `None` unsets it.
    pub fn restore(&mut self, name: &str, values: Option<Values>) {
        let variables = Rc::make_mut(&mut self.variables);
        match values {
            Some(values) => variables.insert(name.into(), values),
            None => variables.remove(name),
        };
    }

    pub fn export(&mut self, name: &str) {
        self.set(&export_mark(name), "yes");
    }

    pub fn is_exported(&self, name: &str) -> bool {
        self.get(&export_mark(name)) == "yes"
    }

    /// As `sudo` and `env -i` leave it.
    pub fn forget_exports(&mut self) {
        let is_kept = |name: &str| matches!(name, "PWD" | "HOME" | "USER" | "SHELL");
        Rc::make_mut(&mut self.variables).retain(|name, _| name.strip_prefix(EXPORTED).is_none_or(is_kept));
    }

    /// In a new shell, a variable that wasn't exported may be empty.
    pub fn enter_new_shell(&mut self) {
        let parent = self.clone();
        for (name, values) in Rc::make_mut(&mut self.variables) {
            if !name.starts_with(EXPORTED) && &**name != FOLDER && !parent.is_exported(name) {
                Rc::make_mut(values).insert("".into());
            }
        }
    }

    /// Takes in another way to the same point.
    pub fn join(&mut self, other: &Self) {
        if self.variables.is_empty() || other.goes_on && !self.goes_on {
            *self = other.clone();
        } else if !other.variables.is_empty() && other.goes_on == self.goes_on {
            for name in self.differences(other) {
                let either = [&*self, other].map(|it| it.values(&name).unwrap_or_else(|| Rc::new(["".into()].into())));
                self.restore(&name, Some(capped(either[0].union(&either[1]).cloned().collect())));
            }
        }
    }

    pub fn differences(&self, other: &Self) -> Vec<Rc<str>> {
        let changed = self.variables.iter().filter(|(name, values)| other.variables.get(*name) != Some(values));
        let added = other.variables.iter().filter(|(name, _)| !self.variables.contains_key(*name));
        changed.chain(added).map(|(name, _)| name.clone()).collect()
    }

    /// Adds that the variable may hold anything.
    pub fn widen(&mut self, name: &str) {
        let mut values = self.values(name).unwrap_or_default();
        Rc::make_mut(&mut values).insert(UNKNOWN.into());
        self.restore(name, Some(values));
    }
}

pub(super) fn export_mark(name: &str) -> String {
    format!("{EXPORTED}{name}")
}

fn capped(mut values: BTreeSet<Rc<str>>) -> Values {
    if let Some(first_extra) = values.iter().nth(MAX_VALUES).cloned() {
        let extra = values.split_off(&first_extra);
        values.insert(unknown_from(&extra).into());
    }
    Rc::new(values)
}
