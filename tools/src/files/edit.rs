//! `Edit`. It works on bytes, so whatever it doesn't replace stays exactly as it was.

use memchr::memmem;
use serde::Deserialize;
use serde_json::json;
use sluicegate_scripts::ToolFailure;
use sluicegate_workspace::Editor;

use super::change::keep_secrets;
use super::lines::{MOST_HELD, TextEncoding};
use super::{Outcome, shown};

#[derive(Deserialize)]
pub(super) struct Edit {
    file_path: String,
    old_string: String,
    new_string: String,
    #[serde(default)]
    replace_all: bool,
    encoding: Option<String>,
}

pub(super) fn edit(editor: &Editor, input: Edit) -> Outcome {
    let path = editor.locate(&input.file_path)?;
    let failed = |why: String| ToolFailure::Failed(format!("{} was not changed: {why}", shown(&path)));
    let content = editor.read(&path, MOST_HELD)?;
    let content = content.ok_or_else(|| failed(format!("Edit takes files of up to {} MB.", MOST_HELD >> 20)))?;
    let encoding = TextEncoding::named(input.encoding.as_deref())?;
    // Some old encodings have two spellings of one character, and saving would swap them.
    let original = (!encoding.is_utf8()).then(|| content.clone());
    let decoded = encoding.decode(content).filter(|(text, saved_as)| {
        original.is_none_or(|original| saved_as.encode(text.clone()).is_ok_and(|saved| saved == original))
    });
    let name = if encoding.is_utf8() { "UTF-16" } else { encoding.name() };
    let (text, saved_as) =
        decoded.ok_or_else(|| failed(format!("it can't be saved as the same {name}. Use Write.")))?;
    if !(input.old_string.is_ascii() && input.new_string.is_ascii()) && str::from_utf8(&text).is_err() {
        return Err(failed("it is not UTF-8. Pass its encoding, such as \"windows-1252\".".into()));
    }
    let (edited, replacements) =
        replace(&text, &input.old_string, &input.new_string, input.replace_all).map_err(failed)?;
    keep_secrets(editor, &text, &edited).map_err(failed)?;
    editor.rewrite(&path, &saved_as.encode(edited).map_err(|why| failed(format!("{why}.")))?)?;
    Ok(json!({ "path": shown(&path), "replacements": replacements }))
}

fn replace(text: &[u8], old: &str, new: &str, all: bool) -> Result<(Vec<u8>, usize), String> {
    let with_crlf = |text: &str| text.replace("\r\n", "\n").replace('\n', "\r\n");
    let mut forms = [(old.to_owned(), new.to_owned()), (with_crlf(old), with_crlf(new))];
    // The file's usual line end goes first. A caller who spells out a carriage return means exactly that.
    let is_crlf = 2 * memmem::find_iter(text, "\r\n").count() > memchr::memchr_iter(b'\n', text).count();
    if is_crlf && !old.contains('\r') {
        forms.reverse();
    }
    let Some((old, new, first)) =
        forms.iter().find_map(|(old, new)| Some((old, new, memmem::find(text, old.as_bytes())?)))
    else {
        return Err("old_string was not found. Read the file and copy the text exactly, spaces included.".into());
    };
    let count = memmem::find_iter(text, old).count();
    if !all && memmem::find(&text[first + 1..], old.as_bytes()).is_some() {
        return Err(format!(
            "old_string occurs {} times. Add the text around it to pick one, or pass replace_all: true.",
            count.max(2)
        ));
    }
    if (text.len() - count * old.len()) as u64 + count as u64 * new.len() as u64 > MOST_HELD {
        return Err(format!("it would grow past {} MB.", MOST_HELD >> 20));
    }
    let (mut edited, mut done) = (Vec::with_capacity(text.len()), 0);
    for start in memmem::find_iter(text, old) {
        edited.extend_from_slice(&text[done..start]);
        edited.extend_from_slice(new.as_bytes());
        done = start + old.len();
    }
    edited.extend_from_slice(&text[done..]);
    Ok((edited, count))
}

#[cfg(test)]
mod tests {
    use super::replace;

    fn edited(text: &str, old: &str, new: &str) -> Result<String, String> {
        replace(text.as_bytes(), old, new, false).map(|(text, _)| String::from_utf8(text).unwrap())
    }

    #[test]
    fn line_ends_follow_the_file() {
        assert_eq!(edited("a\r\nb\r\n", "a\nb", "x\ny").unwrap(), "x\r\ny\r\n");
        assert_eq!(edited("a\r\nb\r\n", "b", "b\nc").unwrap(), "a\r\nb\r\nc\r\n");
        assert_eq!(edited("a\r\nb\r\n", "\nb", "").unwrap(), "a\r\n");
        assert_eq!(edited("a\nb\nc\r\nd\n", "c\nd", "x\ny").unwrap(), "a\nb\nx\r\ny\n");
        assert_eq!(edited("a\r\nb\r\n", "a\r\n", "a\n").unwrap(), "a\nb\r\n");
    }

    #[test]
    fn text_is_literal_and_must_be_unambiguous() {
        assert_eq!(edited("a.c abc", "a.c", "$0 $&").unwrap(), "$0 $& abc");
        assert!(edited("aaa", "aa", "b").unwrap_err().contains("occurs 2 times"));
    }
}
