//! A server's list, gathered page by page.

use std::collections::HashSet;

use serde_json::Value;

const MAX_PAGES: usize = 1_000;

#[derive(Default)]
pub struct Pages {
    pub items: Vec<Value>,
    /// To send with the next request.
    pub cursor: Option<String>,
    cursors: HashSet<String>,
    known: HashSet<Value>,
    count: usize,
}

impl Pages {
    /// Adds a page, and says whether there is another.
    ///
    /// A cursor is opaque: it may be empty, or the same for every page. So one that comes round again ends the list
    /// only when its page held nothing new.
    pub fn add(&mut self, items: Vec<Value>, next_cursor: &Value) -> Result<bool, String> {
        let before = self.items.len();
        self.items.extend(items.into_iter().filter(|item| self.known.insert(item.clone())));
        self.count += 1;
        self.cursor = next_cursor.as_str().map(str::to_owned);
        let is_new = |cursor: &String| self.cursors.insert(cursor.clone());
        let has_more = self.cursor.as_ref().map(is_new).is_some_and(|is_new| is_new || self.items.len() > before);
        match has_more && self.count >= MAX_PAGES {
            true => Err(format!("goes on past {MAX_PAGES} pages")),
            false => Ok(has_more),
        }
    }

    /// Some servers write an empty cursor for "no more", and then refuse it.
    pub fn may_have_ended(&self) -> bool {
        self.cursor.as_deref() == Some("")
    }
}
