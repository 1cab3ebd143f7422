//! `Read`.

use std::io::{self, Cursor, Read as _, Seek, SeekFrom};
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use sluicegate_scripts::{Answer, BoxFuture, Invocation, Tool, ToolFailure};
use sluicegate_workspace::View;

use super::lines::{Lines, MOST_HELD, TextEncoding};
use super::{MOST_ANSWERED, Outcome, has_extension, mail, shown};
use crate::builtin::{input, workspace};
use crate::html::{self, Format};

/// The bytes whose base64 fills an answer.
const MOST_BYTES: u64 = MOST_ANSWERED / 4 * 3;

#[derive(Deserialize)]
struct Read {
    file_path: String,
    offset: Option<u64>,
    limit: Option<u64>,
    encoding: Option<String>,
    #[serde(default)]
    format: Format,
}

/// The kinds of file that `format: "text"` reads differently.
#[derive(Clone, Copy)]
enum Markup {
    Html,
    Mail,
}

impl Markup {
    fn of(path: &Path) -> Option<Self> {
        let html = has_extension(path, &["html", "htm", "xhtml"]).then_some(Self::Html);
        html.or(mail::is_mail(path).then_some(Self::Mail))
    }
}

pub(super) struct ReadTool;

impl Tool for ReadTool {
    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Answer, ToolFailure>> {
        Box::pin(async move {
            let (input, in_script, by_ref): (Read, _, _) = (input(&call)?, call.refs.is_some(), call.by_ref);
            let encoding = match input.encoding.as_deref() {
                Some(label) if label.eq_ignore_ascii_case("base64") => None,
                label => Some(TextEncoding::named(label)?),
            };
            let work = move |view: &View| {
                let path = view.locate(&input.file_path)?;
                if let (Format::Text, Some(encoding), Some(markup)) = (input.format, encoding, Markup::of(&path)) {
                    return read_words(view, &path, &input, encoding, markup).map(Answer::Value);
                }
                let may_be_ref = in_script && !input.is_part();
                if may_be_ref {
                    let file = view.open(&path)?;
                    // As a file, so that the host never holds it in memory.
                    let is_handed_over = match encoding {
                        Some(_) => by_ref || file.size() > MOST_ANSWERED,
                        None => by_ref && file.size() > MOST_BYTES,
                    };
                    if is_handed_over {
                        view.reveal(&path, None);
                        return Ok(Answer::File(file, encoding.and_then(|encoding| encoding.0)));
                    }
                }
                // Text can grow as it is decoded. A script then gets it as a `ResultRef`.
                let most = if may_be_ref { MOST_HELD } else { MOST_ANSWERED };
                match encoding {
                    Some(encoding) => read_text(view, &path, &input, encoding, most),
                    None => read_bytes(view, &path, &input),
                }
                .map(Answer::Value)
            };
            workspace(&call)?.reading(call.cancel, work).await
        })
    }
}

impl Read {
    fn is_part(&self) -> bool {
        self.offset.is_some() || self.limit.is_some()
    }
}

fn read_bytes(view: &View, path: &Path, input: &Read) -> Outcome {
    let (mut file, mut content) = (view.open(path)?, Vec::new());
    let offset = input.offset.unwrap_or(0).min(file.size());
    let length = input.limit.unwrap_or(u64::MAX).min(file.size() - offset);
    if length > MOST_BYTES {
        let advice = format!(
            "It has {} bytes. With base64, offset and limit count bytes: read up to {MOST_BYTES} at a time.",
            file.size()
        );
        return Err(too_long(path, MOST_ANSWERED, &advice));
    }
    let read = file.seek(SeekFrom::Start(offset)).and_then(|_| file.take(length).read_to_end(&mut content));
    read.map_err(|error| view.failure(path, &error))?;
    view.reveal(path, (!input.is_part()).then_some(&content[..]));
    Ok(STANDARD.encode(content).into())
}

fn read_text(view: &View, path: &Path, input: &Read, encoding: TextEncoding, most: u64) -> Outcome {
    let (lines, is_checked) = match view.read(path, most)? {
        Some(content) => {
            view.reveal(path, Some(&content));
            let (text, _) = encoding.decode(content).ok_or_else(|| not_text(path, encoding))?;
            (Lines::new(Cursor::new(text)), true)
        }
        None if input.is_part() => {
            let file = view.open(path)?;
            view.reveal(path, None);
            (Lines::new(encoding.stream(file)), false)
        }
        None => return Err(too_long(path, most, "Read it in parts with offset and limit, or search it with Grep.")),
    };
    let text = chosen_lines(view, path, input, lines, most)?;
    let text = String::from_utf8(text).ok().filter(|text| is_checked || encoding.has_decoded(text.as_bytes()));
    text.map(Into::into).ok_or_else(|| not_text(path, encoding))
}

/// Saved mail or a page, as a person would read it.
fn read_words(view: &View, path: &Path, input: &Read, encoding: TextEncoding, markup: Markup) -> Outcome {
    let content = view.read(path, MOST_HELD)?.ok_or_else(|| too_long(path, MOST_ANSWERED, "Leave out format."))?;
    view.reveal(path, Some(&content));
    let (content, _) = encoding.decode(content).ok_or_else(|| not_text(path, encoding))?;
    let words = match markup {
        Markup::Html => html::text(str::from_utf8(&content).map_err(|_| not_text(path, encoding))?, None),
        Markup::Mail => {
            let unreadable = |why| ToolFailure::Failed(format!("{} can't be read as mail: {why}.", shown(path)));
            mail::lines(&content).map_err(unreadable)?.into_iter().map(|(_, line)| line + "\n").collect()
        }
    };
    let text = chosen_lines(view, path, input, Lines::new(Cursor::new(words)), MOST_ANSWERED)?;
    Ok(String::from_utf8_lossy(&text).into())
}

fn chosen_lines(
    view: &View,
    path: &Path,
    input: &Read,
    lines: io::Result<Lines>,
    most: u64,
) -> Result<Vec<u8>, ToolFailure> {
    let failed = |error| view.failure(path, &error);
    let mut lines = lines.map_err(failed)?;
    let mut text = Vec::new();
    let first = input.offset.unwrap_or(1).max(1);
    for number in 1..first.saturating_add(input.limit.unwrap_or(u64::MAX)) {
        if number % 4096 == 0 {
            view.go_on()?;
        }
        let Some(line) = lines.next().map_err(failed)? else { break };
        if number >= first {
            text.extend_from_slice(line);
        }
        if text.len() as u64 > most {
            return Err(too_long(path, most, "Ask for fewer lines with limit."));
        }
    }
    Ok(text)
}

fn not_text(path: &Path, encoding: TextEncoding) -> ToolFailure {
    if has_extension(path, &["xlsx", "xlsm", "xlsb", "xls", "ods"]) {
        return ToolFailure::Failed(format!(
            "{} is a workbook. In a script, query it: (await tools.Read({{ file_path }}, {{ ref: true }})).sql(\"SELECT * \
             FROM data\"). For its bytes, pass encoding \"base64\".",
            shown(path)
        ));
    }
    ToolFailure::Failed(format!(
        "{} is not {} text. Pass its encoding, such as \"windows-1252\" or \"shift_jis\", or \"base64\" for its bytes.",
        shown(path),
        if encoding.is_utf8() { "UTF-8 or UTF-16" } else { encoding.name() }
    ))
}

fn too_long(path: &Path, most: u64, advice: &str) -> ToolFailure {
    ToolFailure::Failed(format!("{} comes to more than the {} MB that Read returns. {advice}", shown(path), most >> 20))
}
