//! Tells a program's options from its operands, as `getopt_long` does.

/// A program's arguments.
#[derive(Default)]
pub(super) struct Arguments<'a> {
    /// Each name without its dashes, and its value if it has one.
    options: Vec<(&'a str, Option<&'a str>)>,
    pub operands: Vec<&'a str>,
}

impl<'a> Arguments<'a> {
    /// `valued` names the options that take a value, short and long, with spaces between.
    pub fn of(mut args: &'a [String], valued: &str) -> Self {
        let mut read = Self::default();
        loop {
            let rest = read.take_options(args, valued);
            let is_over = args[..args.len() - rest.len()].last().is_some_and(|last| last == "--");
            let (operands, rest) = rest.split_at(if is_over { rest.len() } else { rest.len().min(1) });
            read.operands.extend(operands.iter().map(String::as_str));
            if rest.is_empty() {
                return read;
            }
            args = rest;
        }
    }

    /// Reads the options at the start, and returns what follows them.
    pub fn take_options(&mut self, mut args: &'a [String], valued: &str) -> &'a [String] {
        let takes_value = |name: &str| valued.split(' ').any(|it| it == name);
        while let Some((arg, rest)) = args.split_first().filter(|(arg, _)| arg.len() > 1 && arg.starts_with('-')) {
            args = rest;
            let mut next = || args.split_off_first().map(String::as_str);
            match arg.strip_prefix("--") {
                Some("") => break,
                Some(long) => self.options.push(match long.split_once('=') {
                    Some((name, value)) => (name, Some(value)),
                    None => (long, takes_value(long).then(next).flatten()),
                }),
                None => {
                    for (at, letter) in arg.char_indices().skip(1) {
                        let (name, attached) = arg[at..].split_at(letter.len_utf8());
                        if takes_value(name) {
                            self.options.push((name, if attached.is_empty() { next() } else { Some(attached) }));
                            break;
                        }
                        self.options.push((name, None));
                    }
                }
            }
        }
        args
    }

    /// Whether one of these options is given. A long one may be cut short.
    pub fn has(&self, names: &str) -> bool {
        self.options.iter().any(|(given, _)| is_among(given, names))
    }

    pub fn has_starting(&self, start: &str) -> bool {
        self.options.iter().any(|(given, _)| given.starts_with(start))
    }

    pub fn values(&self, names: &str) -> impl Iterator<Item = &'a str> {
        self.options.iter().filter(move |(given, _)| is_among(given, names)).filter_map(|(_, value)| *value)
    }
}

fn is_among(given: &str, names: &str) -> bool {
    names.split(' ').any(|name| name == given || given.len() > 1 && name.starts_with(given))
}
