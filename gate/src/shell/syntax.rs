//! Parsing within bounds. The parser recurses and backtracks, so text that would make it dig too deep never reaches it.

use brush_parser::ast::Program;
use brush_parser::{ParserOptions, Token, parse_tokens, uncached_tokenize_str};

use super::Alarm;

const MAX_BYTES: usize = 64 * 1024;
/// Of expansions, and of blocks. Counted wherever they stand, which bounds their depth without parsing.
const MAX_OPENINGS: usize = 400;
/// Of parentheses and `case`, where each level can double the parser's work.
const MAX_BACKTRACKING: usize = 6;
/// Of scripts in scripts: substitutions, `sh -c`, `eval`.
const MAX_DEPTH: usize = 12;
/// Roughly the bytes that may be read, or made by expansion, for one command.
const MAX_WORK: usize = 1 << 20;

const TOO_INTRICATE: Alarm = Alarm::Unchecked("it is too deeply nested or too intricate");
pub(super) const UNPARSEABLE: Alarm = Alarm::Unchecked("it isn't shell syntax that the gate can parse");

#[derive(Default)]
pub(super) struct Budget {
    work: usize,
    depth: usize,
}

impl Budget {
    pub fn spend(&mut self, bytes: usize) -> Result<(), Alarm> {
        self.work += bytes + 16;
        if self.work > MAX_WORK { Err(TOO_INTRICATE) } else { Ok(()) }
    }

    pub fn descend(&mut self) -> Result<(), Alarm> {
        self.depth += 1;
        if self.depth > MAX_DEPTH { Err(TOO_INTRICATE) } else { Ok(()) }
    }

    pub fn ascend(&mut self) {
        self.depth -= 1;
    }
}

pub(super) fn parse(text: &str, budget: &mut Budget) -> Result<Program, Alarm> {
    let tokens = tokens(text, budget)?.ok_or(UNPARSEABLE)?;
    let opens_block = |token: &&Token| {
        matches!(token.to_str(), "{" | "if" | "for" | "while" | "until" | "function" | "!" | "[[" | "(")
    };
    let backtracking = backtracking(&tokens);
    if tokens.iter().filter(opens_block).count() > MAX_OPENINGS || backtracking > MAX_BACKTRACKING {
        return Err(TOO_INTRICATE);
    }
    budget.spend(tokens.len() << backtracking)?;
    parse_tokens(&with_subshells_parted(tokens), &ParserOptions::default()).map_err(|_| UNPARSEABLE)
}

/// The length of the `$(…)`, `${…}` or `$[…]` that `text` starts with: the shortest that the tokenizer finds whole.
///
/// The parser's own grammar for words takes exponential time on nested expansions. Its tokenizer doesn't.
pub(super) fn expansion_length(text: &str, close: char, budget: &mut Budget) -> Result<usize, Alarm> {
    for (at, _) in text.match_indices(close) {
        if tokens(&text[..=at], budget)?.is_some() {
            return Ok(at + 1);
        }
    }
    Err(UNPARSEABLE)
}

fn tokens(text: &str, budget: &mut Budget) -> Result<Option<Vec<Token>>, Alarm> {
    if text.len() > MAX_BYTES {
        return Err(Alarm::Unchecked("it is longer than 64 KB"));
    }
    let expansions: usize = ["$(", "${", "$["].iter().map(|opening| text.matches(opening).count()).sum();
    if expansions > MAX_OPENINGS {
        return Err(TOO_INTRICATE);
    }
    budget.spend(text.len())?;
    // The tokenizer allocates for ever if the text ends between words while a here-document with an empty
    // delimiter is pending, as in `cat <<'' `. With a last word added, it can't end there.
    let tokens = uncached_tokenize_str(&format!("{text}\n\n:"), &ParserOptions::default().tokenizer_options());
    Ok(tokens.ok().map(|mut tokens| {
        tokens.pop_if(|last| last.to_str() == ":");
        tokens
    }))
}

/// The parser takes `( (` for the `((` of arithmetic, which would hide a subshell's commands. A line break parts them.
fn with_subshells_parted(tokens: Vec<Token>) -> Vec<Token> {
    let mut parted: Vec<Token> = Vec::new();
    for token in tokens {
        let is_apart = |last: &Token| last.to_str() == "(" && last.location().end.index < token.location().start.index;
        if token.to_str() == "(" && parted.last().is_some_and(is_apart) {
            parted.push(Token::Operator("\n".to_owned(), token.location().clone()));
        }
        parted.push(token);
    }
    parted
}

/// How deep the constructs go that the parser may read twice. Where in doubt, one counts as still open.
fn backtracking(tokens: &[Token]) -> usize {
    let (mut open, mut deepest) = (Vec::new(), 0);
    for (at, token) in tokens.iter().enumerate() {
        let after_separator = at > 0 && matches!(tokens[at - 1].to_str(), ";" | ";;" | "\n");
        let is_pattern = tokens.get(at + 1).is_some_and(|next| matches!(next.to_str(), ")" | "|"));
        match (token.to_str(), open.last()) {
            (opening @ ("(" | "case" | "coproc"), _) => open.push(opening),
            (")", Some(&"(")) => drop(open.pop()),
            ("esac", Some(&"case")) if after_separator && !is_pattern => drop(open.pop()),
            _ => {}
        }
        deepest = deepest.max(open.len());
    }
    deepest
}
