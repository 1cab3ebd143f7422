//! `Grep`. It follows no link, shows no protected file, and says which files it couldn't read.

use std::path::Path;

use regex::bytes::Regex;
use serde::Deserialize;
use serde_json::json;
use sluicegate_scripts::{Answer, BoxFuture, Invocation, Tool, ToolFailure};
use sluicegate_workspace::{Kind, View};

use super::ignored::Ignored;
use super::lines::{Lines, MOST_HELD, TextEncoding};
use super::search::{GIT, Results, Unread, walk};
use super::{mail, shown};
use crate::builtin::{input, workspace};

#[derive(Deserialize)]
struct Grep {
    pattern: String,
    #[serde(default)]
    path: String,
    encoding: Option<String>,
    #[serde(default)]
    ignored: bool,
}

pub(super) struct GrepTool;

struct Search<'a> {
    view: &'a View,
    pattern: Regex,
    encoding: TextEncoding,
    results: Results,
    /// Files with bytes that aren't valid in the encoding. The rest of their text is searched.
    undecoded: Unread,
    binary: Unread,
    /// Saved mail that was searched as it is on disk, since it could not be decoded.
    raw_mail: Unread,
    ignored: Ignored,
    /// A line that matched has such bytes.
    has_damaged_match: bool,
}

impl Tool for GrepTool {
    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Answer, ToolFailure>> {
        Box::pin(async move {
            let (input, in_script) = (input(&call)?, call.refs.is_some());
            workspace(&call)?.reading(call.cancel, move |view| grep(view, input, in_script)).await
        })
    }
}

fn grep(view: &View, input: Grep, in_script: bool) -> Result<Answer, ToolFailure> {
    let pattern = Regex::new(&input.pattern);
    let pattern =
        pattern.map_err(|error| ToolFailure::InvalidInput(format!("pattern is not a regular expression: {error}")))?;
    let (start, encoding) = (view.locate(&input.path)?, TextEncoding::named(input.encoding.as_deref())?);
    let mut search = Search {
        view,
        pattern,
        encoding,
        results: Results::new("Use a narrower pattern or path."),
        undecoded: Unread::default(),
        binary: Unread::default(),
        raw_mail: Unread::default(),
        ignored: if input.ignored { Ignored::nothing() } else { Ignored::below(view, &start) },
        has_damaged_match: false,
    };
    if view.entry(&start)?.kind == Kind::Dir {
        walk(view, &start, |path, kind| {
            if search.ignored.leaves_out(view, path, kind) {
                return Ok(false);
            }
            if kind == Kind::File {
                search.file(path)?;
            }
            Ok(!path.ends_with(GIT))
        })?;
    } else {
        search.file(&start)?;
        if search.binary.count > 0 {
            let advice = "Read it with encoding: \"base64\", or name its encoding, such as \"utf-16le\"";
            return Err(ToolFailure::Failed(format!("{} is not text. {advice}.", shown(&start))));
        }
    }
    let (remark, mut found) = (search.remark(), search.results.found);
    if let (Some(remark), true) = (&remark, in_script) {
        return Ok(Answer::Remarked { value: found.into(), remark: remark.clone() });
    }
    // A direct call has only its list to say it in, so it does only where the list may be wrong.
    let seeks_other_letters =
        !input.pattern.is_ascii() || ["\\w", "\\p", "\\x", "\\u"].iter().any(|class| input.pattern.contains(class));
    let may_be_wrong = search.undecoded.count > 0 && (seeks_other_letters || search.has_damaged_match)
        || search.raw_mail.count > 0
        || found.is_empty() && search.ignored.remark("Grep").is_some();
    found.extend(remark.filter(|_| may_be_wrong).map(|remark| json!({ "path": "", "line": 0, "text": remark })));
    Ok(Answer::Value(found.into()))
}

impl Search<'_> {
    fn file(&mut self, path: &Path) -> Result<(), ToolFailure> {
        let earlier = self.results.found.len();
        if !(mail::is_mail(path) && self.mail(path)?) {
            self.text(path)?;
        }
        if self.results.found.len() > earlier {
            self.view.reveal(path, None);
            self.view.reveal_name(path);
        }
        Ok(())
    }

    /// Searches saved mail as it reads once decoded. Says whether it could.
    fn mail(&mut self, path: &Path) -> Result<bool, ToolFailure> {
        let content = self.view.read(path, MOST_HELD)?.and_then(|content| self.encoding.decode(content));
        let Some(lines) = content.and_then(|(content, _)| mail::lines(&content).ok()) else {
            self.raw_mail.add(self.view, path);
            return Ok(false);
        };
        if lines.iter().any(|(_, line)| line.contains(char::REPLACEMENT_CHARACTER)) {
            self.undecoded.add(self.view, path);
        }
        let name = shown(path);
        for (number, line) in lines.into_iter().filter(|(_, line)| self.pattern.is_match(line.as_bytes())) {
            self.results.add(name.len() + line.len(), json!({ "path": name, "line": number, "text": line }))?;
        }
        Ok(true)
    }

    fn text(&mut self, path: &Path) -> Result<(), ToolFailure> {
        let view = self.view;
        let name = shown(path);
        let failed = |error| view.failure(path, &error);
        let mut lines = Lines::new(self.encoding.stream(view.open(path)?)).map_err(failed)?;
        if lines.is_binary() {
            self.binary.add(view, path);
            return Ok(());
        }
        let mut is_whole = true;
        for number in 1_u64.. {
            if number % 4096 == 0 {
                view.go_on()?;
            }
            let Some(line) = lines.next().map_err(failed)? else { break };
            let line = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line);
            let is_decoded = self.encoding.has_decoded(line);
            is_whole &= is_decoded;
            // With U+FFFD for each such byte, `.` matches there too.
            if self.pattern.is_match(line)
                || (!is_decoded && self.pattern.is_match(String::from_utf8_lossy(line).as_bytes()))
            {
                self.has_damaged_match |= !is_decoded;
                let found = json!({ "path": name, "line": number, "text": String::from_utf8_lossy(line) });
                self.results.add(name.len() + line.len(), found)?;
            }
        }
        if !is_whole {
            self.undecoded.add(view, path);
        }
        Ok(())
    }

    fn remark(&self) -> Option<String> {
        let undecoded = self.undecoded.told("file").map(|files| {
            let advice = "Matches may be missing; pass encoding, such as \"windows-1252\"";
            format!("Grep found bytes that are not {} in {files}. {advice}.", self.encoding.name())
        });
        let binary = self.binary.told("binary file").map(|files| format!("Grep passed over {files}."));
        let raw_mail = self.raw_mail.told("file").map(|files| format!("Grep could not decode the mail in {files}."));
        [undecoded, binary, raw_mail, self.ignored.remark("Grep")]
            .into_iter()
            .flatten()
            .reduce(|first, second| format!("{first} {second}"))
    }
}
