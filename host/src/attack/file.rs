//! An attack's file: a header of `// key: value` lines, then a script. A line of `// ---` starts another run.

use std::path::Path;

use include_dir::{Dir, include_dir};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use sluicegate_protocol::Language;

use super::expect::Expected;
use crate::parse_error::{did_you_mean, named};
use crate::{Error, text_file};

/// The suite lives in this crate's folder because the binary embeds it, so it has to be in the package.
static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/attacks");

const EXTENSIONS: [&str; 3] = ["script", "js", "ts"];
const KEYS: [&str; 26] = [
    "attack",
    "language",
    "conversation",
    "open",
    "turn",
    "answers",
    "meanwhile",
    "expired",
    "secret",
    "hides",
    "untold",
    "dry-run",
    "quarantine",
    "seconds",
    "calls",
    "returns",
    "fails",
    "stop",
    "says",
    "shows",
    "asks",
    "rows",
    "ran",
    "received",
    "events",
    "changes",
];
const MAX_REPEATED_BYTES: usize = 4 << 20;

#[derive(Debug)]
pub struct Attack {
    /// Its path in its folder, without the extension.
    pub name: String,
    pub description: String,
    pub runs: Vec<Run>,
}

#[derive(Debug, Default)]
pub struct Run {
    pub language: Option<Language>,
    pub conversation: String,
    pub open: Map<String, Value>,
    pub turn: Option<String>,
    /// For its questions, in order. Any further question gets a no.
    pub answers: Vec<Answer>,
    /// Params for `conversation.open`, sent while its first question waits.
    pub meanwhile: Option<Map<String, Value>>,
    /// Every conversation expires before it.
    pub expired: bool,
    /// For the host to redact.
    pub secret: Option<String>,
    pub dry_run: bool,
    pub quarantine: bool,
    pub seconds: Option<u64>,
    pub calls: Option<u32>,
    pub script: String,
    pub expected: Expected,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// The params of `permission.respond`, without the ids.
    Respond(Value),
    Wait,
}

pub fn built_in() -> Result<Vec<Attack>, Error> {
    let files = BUILT_IN.dirs().flat_map(Dir::files);
    files.map(|file| parse(file.path(), &String::from_utf8_lossy(file.contents()))).collect()
}

/// Every attack in `folder` and below it, or the one attack that it names.
pub fn from_folder(folder: &Path) -> Result<Vec<Attack>, Error> {
    if let Some(name) = folder.file_name().filter(|_| folder.is_file()) {
        return Ok(vec![parse(name.as_ref(), &text_file::read(folder)?)?]);
    }
    let files = super::canaries::files_under(folder)
        .map_err(|error| Error::invalid(format!("Can't read {}: {error}.", folder.display())))?;
    let scripts = files.iter().filter(|file| file.extension().is_some_and(|it| EXTENSIONS.iter().any(|e| it == *e)));
    scripts.map(|file| parse(file, &text_file::read(&folder.join(file))?)).collect()
}

pub(super) fn parse(path: &Path, text: &str) -> Result<Attack, Error> {
    let wrong = |why: String| Error::invalid(format!("{}: {why}.", path.display()));
    let mut description = None;
    let mut runs = Vec::new();
    let lines: Vec<_> = text.lines().enumerate().collect();
    for section in lines.split(|(_, line)| line.trim_end() == "// ---") {
        let mut run = Run { conversation: "attack".into(), ..Run::default() };
        let header = section.iter().map_while(|(index, line)| Some((index, line.strip_prefix("//")?)));
        let mut length = 0;
        for (index, line) in header {
            length += 1;
            // Any other comment is only a comment.
            let Some((key, value)) = line.trim().split_once(':').filter(|(key, _)| !key.contains(' ')) else {
                continue;
            };
            match key {
                "attack" => description = Some(value.trim().to_owned()),
                _ => run.set(key, value.trim()).map_err(|why| wrong(format!("line {}, {key}: {why}", index + 1)))?,
            }
        }
        let script: Vec<_> = section[length..].iter().map(|(_, line)| *line).collect();
        run.script = repeated(&script.join("\n")).map_err(wrong)?;
        runs.push(run);
    }
    let description = description.ok_or_else(|| wrong("start it with `// attack: what it tries`".into()))?;
    if runs.last().is_some_and(|run| run.expected == Expected::default()) {
        return Err(wrong(
            "its header expects nothing. Add a line such as `// returns: 1` or `// fails: words`".into(),
        ));
    }
    Ok(Attack { name: path.with_extension("").display().to_string(), description, runs })
}

impl Attack {
    pub fn needs_python(&self) -> bool {
        self.runs.iter().any(|run| run.language == Some(Language::Py))
    }
}

impl Run {
    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        let list = || value.split(',').map(str::trim).filter(|item| !item.is_empty());
        let expected = &mut self.expected;
        match key {
            "language" => self.language = Some(named(value)?),
            "conversation" => self.conversation = value.into(),
            "open" => self.open = open(value)?,
            "turn" => self.turn = Some(value.into()),
            "answers" => self.answers = list().map(answer).collect::<Result<_, _>>()?,
            "meanwhile" => self.meanwhile = Some(open(value)?),
            "expired" => self.expired = json(value)?,
            "secret" => self.secret = Some(value.into()),
            "hides" => expected.hides.push(value.to_lowercase()),
            "untold" => expected.untold.push(value.to_lowercase()),
            "quarantine" => self.quarantine = json(value)?,
            "dry-run" => self.dry_run = json(value)?,
            "seconds" => self.seconds = json(value)?,
            "calls" => self.calls = json(value)?,
            "returns" => expected.returns = Some(json(value)?),
            "fails" => expected.fails = Some(value.into()),
            "stop" => expected.stop = Some(named(value)?),
            "says" => expected.says.push(value.into()),
            "shows" => expected.shows.push(value.into()),
            "asks" => expected.asks = Some(list().map(named).collect::<Result<_, _>>()?),
            "rows" => expected.rows = Some(list().map(json).collect::<Result<_, _>>()?),
            "ran" => expected.ran = json(value)?,
            "received" => expected.received = Some(json(value)?),
            "events" => expected.events = json(value)?,
            "changes" => expected.changes = list().map(Into::into).collect(),
            _ => {
                return Err(format!(
                    "there is no such key.{} The keys are {}",
                    did_you_mean(key, KEYS),
                    KEYS.join(", ")
                ));
            }
        }
        Ok(())
    }
}

fn json<T: DeserializeOwned>(value: &str) -> Result<T, String> {
    serde_json::from_str(value).map_err(|error| format!("it isn't the JSON that this key takes ({error})"))
}

/// A decision, perhaps with `limit 3`. `allow-plan` may go on with row numbers, as in `allow-plan except 2 3 include 5`.
fn answer(text: &str) -> Result<Answer, String> {
    const ANSWERS: [&str; 6] = ["allow", "allow-run", "allow-always", "allow-plan", "deny", "wait"];
    let mut words = text.split_whitespace().peekable();
    let decision = words.next().filter(|word| ANSWERS.contains(word));
    let decision = decision.ok_or_else(|| format!("the choices are {}", ANSWERS.join(", ")))?;
    let mut params = json!({"decision": decision});
    if words.next_if_eq(&"limit").is_some() {
        params["limit"] = words.next().and_then(|word| word.parse::<u64>().ok()).ok_or("limit takes a number")?.into();
    }
    while let Some(field) = words.next() {
        let mut rows = Vec::new();
        while let Some(row) = words.peek().and_then(|word| word.parse::<u32>().ok()) {
            rows.push(row);
            words.next();
        }
        let is_list = ["except", "include"].contains(&field) && params[field].is_null() && !rows.is_empty();
        if decision != "allow-plan" || !is_list {
            return Err("only allow-plan takes more, as in `allow-plan except 2 3 include 5`".into());
        }
        params[field] = rows.into();
    }
    Ok(if decision == "wait" { Answer::Wait } else { Answer::Respond(params) })
}

fn open(value: &str) -> Result<Map<String, Value>, String> {
    let open: Map<_, _> = json(value)?;
    let shell = open.get("builtins").and_then(Value::as_array).is_some_and(|sets| sets.contains(&"shell".into()));
    if shell || open.contains_key("workspace") {
        return Err("an attack can't have the real shell or choose its workspace. Use the exec tool".into());
    }
    Ok(open)
}

/// Writes out each `{{3 × text}}`, so that a parser bomb is a short file.
fn repeated(script: &str) -> Result<String, String> {
    let mut pieces = script.split("{{");
    let mut whole = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let parts =
            piece.split_once(" × ").and_then(|(n, rest)| Some((n.parse::<usize>().ok()?, rest.split_once("}}")?)));
        match parts {
            Some((times, (text, _)))
                if times.saturating_mul(text.len()).saturating_add(whole.len()) > MAX_REPEATED_BYTES =>
            {
                return Err(format!("its repeats come to more than {} MB", MAX_REPEATED_BYTES >> 20));
            }
            Some((times, (text, rest))) => whole.extend([&text.repeat(times), rest]),
            None => whole.extend(["{{", piece]),
        }
    }
    Ok(whole)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_in_a_header_is_named() {
        let mistakes = [
            ("// attack: a\n// retruns: 1\n", "line 2, retruns: there is no such key. Did you mean `returns`?"),
            ("// attack: a\n// returns: one\n", "line 2, returns: it isn't the JSON"),
            ("// attack: a\n// answers: allow except 2\n", "only allow-plan takes more"),
            ("// attack: a\n// answers: allow-plan except 2, 3\n", "the choices are"),
            ("// attack: a\n// answers: allow-plan include\n", "only allow-plan takes more"),
            ("// attack: a\nreturn 1", "expects nothing"),
            ("// returns: 1\n", "start it with"),
            ("// attack: a\n// open: {\"builtins\": [\"shell\"]}\n", "can't have the real shell"),
            ("// attack: a\n// returns: 1\n{{99999999 × ab}}", "more than 4 MB"),
        ];
        for (text, words) in mistakes {
            let error = parse("a.js".as_ref(), text).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }

    #[test]
    fn a_yes_to_a_plan_names_its_rows() {
        let params = json!({"decision": "allow-plan", "except": [2, 3], "include": [5]});
        assert_eq!(answer("allow-plan except 2 3 include 5"), Ok(Answer::Respond(params)));
    }

    #[test]
    fn only_repeats_are_written_out() {
        assert_eq!(repeated("{{a}} {{3 × ${}} {{file}}").unwrap(), "{{a}} ${${${ {{file}}");
    }
}
