//! A query's matches, which fail as soon as they are too many to return.

use serde_json::Value;

use crate::Outcome;

pub struct Found {
    pub items: Vec<Value>,
    bytes: usize,
    most_bytes: usize,
}

impl Found {
    pub fn new(most_bytes: usize) -> Self {
        Self { items: Vec::new(), bytes: 0, most_bytes }
    }

    pub fn add(&mut self, item: Value) -> Outcome<()> {
        self.bytes += item.to_string().len() + 1;
        self.items.push(item);
        if self.bytes > self.most_bytes { Err(too_much(self.most_bytes)) } else { Ok(()) }
    }
}

pub fn too_much(most_bytes: usize) -> String {
    format!("The query's answer is over {} KB. Narrow it, add it up, or take it in parts.", most_bytes / 1024)
}
