//! Unified diffs, for the person.

use std::path::Path;
use std::time::Duration;

use sluicegate_protocol::redact::{Redacted, Redactor};

use crate::paths::shown;

/// A larger file has no diff.
pub(crate) const LARGEST_DIFFED: usize = 256 << 10;
/// All the diffs of one preview or plan. Files past this are listed without one.
pub(crate) const MOST_DIFF_BYTES: usize = 4 << 20;

/// One side of a diff. It has no path if the file isn't there.
pub(crate) struct Side<'a> {
    pub path: Option<&'a Path>,
    pub text: String,
}

/// Nothing if it is binary or large.
pub(crate) fn text(content: Vec<u8>) -> Option<String> {
    String::from_utf8(content).ok().filter(|text| text.len() <= LARGEST_DIFFED && !text.contains('\0'))
}

pub(crate) fn unified(before: &Side, after: &Side, redactor: &Redactor) -> Redacted {
    let name = |side: &Side| side.path.map_or_else(|| "/dev/null".to_owned(), shown);
    // Redacted whole, because a diff would split a secret of several lines, and leave some of them out.
    let (old, new) = (redactor.text(&before.text), redactor.text(&after.text));
    // Past the timeout the diff is still right, only longer.
    let diff = similar::TextDiff::configure().timeout(Duration::from_millis(200)).diff_lines(&old, &new);
    redactor.redact(&diff.unified_diff().header(&name(before), &name(after)).to_string())
}
