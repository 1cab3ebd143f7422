//! `read`, `base64`, `grep`, `jq` and `jsonpath`.

use std::borrow::Cow;
use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jaq_core::load::{Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Vars, data};
use jaq_json::Val;
use serde_json::{Value, json};
use sluicegate_protocol::loose_json;

use crate::input::{Input, not_utf8};
use crate::layout::{BINARY, Format};
use crate::rows::{Rows, Table, apply_readings};
use crate::{Found, Outcome, json, too_much};

pub fn base64(input: &Input, offset: u64, length: Option<u64>, most_bytes: usize) -> Outcome {
    // Less the room that the reply takes round it.
    let (most, mut bytes) = (most_bytes.saturating_sub(16) / 4 * 3, Vec::new());
    let length = length.unwrap_or(u64::MAX).min(most as u64 + 1);
    input.bytes_from(offset).take(length).read_to_end(&mut bytes).map_err(|why| why.to_string())?;
    if bytes.len() > most {
        return Err(format!("That is too much for one answer. Ask base64(offset, length) for up to {most} bytes."));
    }
    Ok(BASE64_STANDARD.encode(bytes).into())
}

pub fn read(Table { input, layout, .. }: &Table, offset: u64, limit: u64, most_bytes: usize) -> Outcome {
    if let Format::Binary = layout.format {
        return Err(BINARY.into());
    }
    let mut lines = String::new();
    input.lines(|number, line| {
        let wanted = number <= offset.saturating_add(limit);
        if wanted && number > offset {
            lines += str::from_utf8(line).map_err(|_| unreadable(number))?;
        }
        if lines.len() > most_bytes { Err(too_much(most_bytes)) } else { Ok(wanted) }
    })?;
    Ok(lines.into())
}

pub fn grep(input: &Input, pattern: &str, mut found: Found) -> Outcome {
    let seeks_other_letters = !pattern.is_ascii() || ["\\w", "\\p", "\\x", "\\u"].iter().any(|it| pattern.contains(it));
    let pattern = regex::Regex::new(pattern)
        .map_err(|why| format!("The pattern is not a regular expression that grep can use: {why}"))?;
    input.lines(|number, line| {
        let decoded = String::from_utf8_lossy(line);
        let is_damaged = matches!(decoded, Cow::Owned(_));
        let line = decoded.trim_end_matches(['\r', '\n']);
        let is_match = pattern.is_match(line);
        // A stray byte in a log is no reason to fail, unless it could be what is looked for.
        if is_damaged && (is_match || seeks_other_letters) {
            return Err(unreadable(number));
        }
        if is_match {
            found.add(json!({ "line": number, "text": line }))?;
        }
        Ok(true)
    })?;
    Ok(found.items.into())
}

fn unreadable(line: u64) -> String {
    format!("This result can't be read: {}.", not_utf8(line))
}

pub fn jsonpath(table: &Table, expr: &str, mut found: Found) -> Outcome {
    let path = serde_json_path::JsonPath::parse(expr).map_err(|why| format!("The JSONPath is not valid: {why}"))?;
    path.query(&whole(table)?).into_iter().try_for_each(|node| found.add(node.clone()))?;
    Ok(found.items.into())
}

pub fn jq(table: &Table, expr: &str, mut found: Found) -> Outcome {
    let arena = Arena::default();
    let own = jaq_core::load::parse(include_str!("prelude.jq"), |parser| parser.defs()).expect("a fixed text");
    let loader = Loader::new(jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs()).chain(own));
    let modules = loader
        .load(&arena, File { code: expr, path: () })
        .map_err(|_| format!("The jq expression doesn't parse: {expr}"))?;
    let functions = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
    let filter = Compiler::default().with_funs(functions).compile(modules).map_err(|errors| {
        let names: Vec<_> = errors.iter().flat_map(|(_, undefined)| undefined).map(|(name, _)| *name).collect();
        format!("The jq expression uses what isn't defined: {}", names.join(", "))
    })?;
    let mut apply = |value: Value| {
        let value = jaq_json::read::parse_single(value.to_string().as_bytes()).map_err(|why| why.to_string())?;
        for output in filter.id.run((Ctx::<data::JustLut<Val>>::new(&filter.lut, Vars::new([])), value)) {
            let failed = |error: Option<String>| format!("jq failed: {}", error.unwrap_or_else(|| "it halted".into()));
            let output = output.map_err(|thrown| failed(thrown.get_err().ok().map(|error| error.to_string())))?;
            let mut text = output.to_string();
            loose_json::quote_long_integers(&mut text);
            found.add(serde_json::from_str(&text).map_err(|_| failed(Some(format!("{output} is not JSON"))))?)?;
        }
        Outcome::Ok(())
    };
    // `.[] | f` gives the same outputs one row at a time, and then needs the memory of only one.
    let by_row = expr.trim().strip_prefix(".[]").is_some_and(|rest| {
        rest.is_empty() || (rest.trim_start().starts_with('|') && !rest.trim_start().starts_with("|="))
    });
    if by_row && is_list(table)? {
        let mut rows = Rows::open(&table.input, &table.layout)?;
        while rows.advance()? {
            apply(json!([rows.take(&table.layout.columns)?]))?;
        }
    } else {
        apply(whole(table)?)?;
    }
    Ok(if found.items.len() == 1 && !iterates(expr) { found.items.remove(0) } else { found.items.into() })
}

/// Whether it has a `[]` outside any bracket or string. Its answer is then a list even with one output.
fn iterates(expr: &str) -> bool {
    let (mut depth, mut in_string) = (0usize, false);
    expr.char_indices().any(|(at, char)| {
        let found = depth == 0 && !in_string && at > 0 && (expr[at..].starts_with("[]") && !expr[..at].ends_with(' '));
        match char {
            '"' if !expr[..at].ends_with('\\') => in_string = !in_string,
            '[' | '(' | '{' if !in_string => depth += 1,
            ']' | ')' | '}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        found
    })
}

fn is_list(Table { input, layout, .. }: &Table) -> Outcome<bool> {
    let Format::Json(_) = layout.format else { return Ok(true) };
    let mut bytes = json::open(input, layout)?.bytes().map_while(Result::ok);
    Ok(bytes.find(|byte| !byte.is_ascii_whitespace()) == Some(b'['))
}

/// JSON as it is; CSV and JSON Lines as a list of rows.
fn whole(table: &Table) -> Outcome {
    let Table { input, layout, .. } = table;
    if !is_list(table)? {
        let mut value = serde_json::from_reader(json::open(input, layout)?).map_err(|why| why.to_string())?;
        apply_readings(&mut value, &layout.columns);
        return Ok(value);
    }
    let mut rows = Rows::open(input, layout)?;
    let mut list = Vec::new();
    while rows.advance()? {
        list.push(rows.take(&layout.columns)?);
    }
    Ok(list.into())
}
