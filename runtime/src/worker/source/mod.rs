//! Turns what a model wrote into the body of an async function, in JavaScript, with its lines traceable.

mod certain;
mod closing;
mod forms;
mod integers;
mod names;
mod needs;
mod text_calls;
mod wrapping;

use std::ops::Range;

use deno_ast::swc::parser::error::SyntaxError;
use deno_ast::swc::sourcemap::SourceMap;
use deno_ast::{
    EmitOptions, ImportsNotUsedAsValues, MediaType, ModuleSpecifier, ParseDiagnostic, ParseParams, ParsedSource,
    SourceMapOption, SourceRanged, SourceRangedForSpanned, StartSourcePos, TranspileModuleOptions, TranspileOptions,
};
use sluicegate_protocol::frame::{Failure, Need};
use sluicegate_protocol::{FailureClass, Language};

use self::names::Names;

#[derive(Debug)]
pub struct Prepared {
    pub code: String,
    /// A JSON list of triples: a line and column of `code`, and the line as sent. Empty if the lines are the same.
    pub line_map: String,
    pub names: Names,
    pub needs: Vec<Need>,
    /// The globals that it is sure to read, each with its line.
    pub certain: Vec<(String, u32)>,
}

pub fn prepare(script: &str, language: Option<Language>) -> Result<Prepared, Failure> {
    let language = language.or_else(|| lacks_type_arguments(script).then_some(Language::Js));
    let text = wrapping::unwrap(script);
    // `new Set<string>(list)` is also JavaScript, with another meaning, so TypeScript is tried first.
    let parse_either = |text: &str| match language {
        Some(Language::Js) => parse(text, MediaType::JavaScript).or_else(|_| parse(text, MediaType::TypeScript)),
        _ => parse(text, MediaType::TypeScript).or_else(|error| parse(text, MediaType::JavaScript).map_err(|_| error)),
    };
    let first = parse_either(&text);
    let as_it_stands = first.as_ref().map_err(|failure| failure.line.unwrap_or_default());
    let parsed =
        closing::with_object_returned(&text, as_it_stands, |text| parse_either(text).ok()).map_or(first, Ok)?;
    let parsed = text_calls::rewritten(&parsed).and_then(|text| parse_either(&text).ok()).unwrap_or(parsed);
    let names = Names::of(&parsed);
    if let Some(at) = names.stray_await {
        let line = parsed.text()[..at].matches('\n').count() as u32 + 1;
        return Err(syntax_error("await needs a value, and an async function round it", Some(line)));
    }
    let needs = needs::of(&parsed, &names);
    let forms::Body { code, entry } = forms::as_body(&parsed, &names)?;
    let certain = certain::globals(&parsed, &names, entry.as_deref());
    // V8 counts these as line ends, and people don't.
    let odd_lines = code.contains(['\u{2028}', '\u{2029}']);
    let plain = parsed.media_type() == MediaType::JavaScript
        || (!names.has_type_arguments && parse(parsed.text(), MediaType::JavaScript).is_ok());
    if plain && !odd_lines {
        return Ok(Prepared { code, line_map: "[]".into(), names, needs, certain });
    }
    let (code, line_map) = strip_types(parse(&code, parsed.media_type())?)?;
    Ok(Prepared { code, line_map, names, needs, certain })
}

fn bytes(node: &impl SourceRangedForSpanned) -> Range<usize> {
    SourceRanged::range(&node.range()).as_byte_range(StartSourcePos::START_SOURCE_POS)
}

pub fn syntax_error(message: &str, line: Option<u32>) -> Failure {
    Failure {
        class: FailureClass::Syntax,
        message: format!("SyntaxError: {message}"),
        line,
        advice: Some("Nothing ran. A script is the body of an async function, in JavaScript or TypeScript.".into()),
        undefined: None,
    }
}

/// Type arguments need a `<`, and then a `>` that is not an arrow's. Without them, JavaScript needs only one parse.
fn lacks_type_arguments(script: &str) -> bool {
    script.split_once('<').is_none_or(|(_, rest)| rest.matches('>').count() == rest.matches("=>").count())
}

/// As a module, which allows `await` and `export` at the top. A `return` there is the one error let pass.
fn parse(text: &str, media_type: MediaType) -> Result<ParsedSource, Failure> {
    let failure =
        |error: &ParseDiagnostic| syntax_error(&error.kind().msg(), Some(error.display_position().line_number as u32));
    let specifier = ModuleSpecifier::parse("script:main").expect("a valid URL");
    let params = ParseParams {
        specifier,
        text: text.into(),
        media_type,
        capture_tokens: false,
        scope_analysis: false,
        maybe_syntax: None,
    };
    let parsed = deno_ast::parse_module(params).map_err(|error| failure(&error))?;
    match parsed.diagnostics().iter().find(|error| !matches!(error.kind(), SyntaxError::ReturnNotAllowed)) {
        Some(error) => Err(failure(error)),
        None => Ok(parsed),
    }
}

fn strip_types(parsed: ParsedSource) -> Result<(String, String), Failure> {
    let options = TranspileOptions { imports_not_used_as_values: ImportsNotUsedAsValues::Remove, ..Default::default() };
    let emit = EmitOptions {
        source_map: SourceMapOption::Separate,
        inline_sources: false,
        remove_comments: true,
        ..Default::default()
    };
    let emitted = parsed.transpile(&options, &TranspileModuleOptions::default(), &emit);
    let emitted = emitted.map_err(|error| syntax_error(&error.to_string(), None))?.into_source();
    let map = emitted.source_map.and_then(|map| SourceMap::from_slice(map.as_bytes()).ok());
    let tokens = map.iter().flat_map(SourceMap::tokens).filter(|token| token.has_source());
    let triples =
        tokens.flat_map(|token| [token.get_dst_line() + 1, token.get_dst_col() + 1, token.get_src_line() + 1]);
    Ok((emitted.text, serde_json::json!(triples.collect::<Vec<_>>()).to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    const PIECES: &[&str] = &[
        "export default ",
        "export ",
        "async ",
        "function main() {",
        "}",
        "{",
        "(",
        ")",
        "() => ",
        "main()",
        "text(1)",
        "return ",
        "1",
        ";",
        "\n",
        "\r\n",
        "```js\n",
        "\n```",
        "const main = ",
        "import x from 'y'",
        "import type {A} from 'a'",
        ": number",
        "enum E { A }",
        "'é😀'",
        "// c",
        "/* \n */",
        "\u{feff}",
        "#!/bin/node\n",
        "await ",
        "tools.a",
        "<T>",
        "`",
        "{ a: 1, b }",
        "1917043659912705297",
        "Here it is:\n",
        "\u{2028}",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_becomes_javascript_or_an_error_on_one_of_its_lines(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..7)) {
            let script = pieces.concat();
            // As the host sends it.
            match prepare(sluicegate_protocol::decode::unmarked(&script), None) {
                Ok(prepared) => {
                    let wrapped = format!("(async function () {{\n{}\n}})", prepared.code);
                    prop_assert!(parse(&wrapped, MediaType::JavaScript).is_ok(), "{wrapped}");
                }
                Err(failure) => prop_assert!(failure.line.is_some_and(|line| line as usize <= script.split('\n').count()), "{failure:?}"),
            }
        }

        #[test]
        fn plain_javascript_keeps_every_line_in_place(before in 0usize..5, end in prop::sample::select(&["\n", "\r\n"][..]), fenced: bool) {
            let body = format!("{}export default async () => {{{end}marker();{end}}}", end.repeat(before));
            let script = if fenced { format!("```js{end}{body}{end}```") } else { body };
            let line = |text: &str| text.lines().position(|line| line.contains("marker"));
            prop_assert_eq!(line(&prepare(&script, None).unwrap().code), line(&script));
        }
    }
}
