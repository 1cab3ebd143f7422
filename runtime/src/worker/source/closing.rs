//! A script that ends in its result, with no `return`.

use deno_ast::swc::ast::{Expr, ModuleItem, OptChainBase, Prop, Stmt, UnaryOp};
use deno_ast::{ParsedSource, ProgramRef};

use super::bytes;

/// How many braces before a syntax error are tried as the start of a closing object.
const MOST_TRIED: usize = 4;
pub const RETURN: &str = ";return ";

/// Whether a closing expression is the result. A call may give every answer that the script read, which the model
/// didn't ask to see.
pub fn is_result(expression: &Expr) -> bool {
    match expression.unwrap_parens() {
        Expr::Call(_) | Expr::New(_) | Expr::TaggedTpl(_) | Expr::Await(_) | Expr::Assign(_) | Expr::Update(_) => false,
        Expr::OptChain(chain) => matches!(*chain.base, OptChainBase::Member(_)),
        Expr::Unary(it) => !matches!(it.op, UnaryOp::Void | UnaryOp::Delete),
        Expr::Bin(it) => !it.op.may_short_circuit() || is_result(&it.right),
        Expr::Cond(it) => is_result(&it.cons) && is_result(&it.alt),
        Expr::Seq(it) => it.exprs.last().is_some_and(|last| is_result(last)),
        Expr::TsAs(it) => is_result(&it.expr),
        Expr::TsSatisfies(it) => is_result(&it.expr),
        Expr::TsNonNull(it) => is_result(&it.expr),
        Expr::TsTypeAssertion(it) => is_result(&it.expr),
        _ => true,
    }
}

/// The script with `return` before its closing `{ n: 1 }`, which JavaScript reads as a block or not at all. `first` is
/// the script as it stands, or the line of its syntax error.
pub fn with_object_returned(
    text: &str,
    first: Result<&ParsedSource, u32>,
    parse: impl Fn(&str) -> Option<ParsedSource>,
) -> Option<ParsedSource> {
    let starts: Vec<usize> = match first {
        Ok(parsed) => vec![bytes(last_statement(parsed)?.as_block()?).start],
        Err(line) => {
            let end = text.split_inclusive('\n').take(line as usize).map(str::len).sum();
            let opens_statement = |at: &usize| {
                text[..*at].trim_end_matches([' ', '\t']).chars().next_back().is_none_or(|it| "\n;}".contains(it))
            };
            text[..end].rmatch_indices('{').map(|(at, _)| at).filter(opens_statement).take(MOST_TRIED).collect()
        }
    };
    starts.into_iter().find_map(|start| {
        let parsed = parse(&[&text[..start], RETURN, &text[start..]].concat())?;
        let object = last_statement(&parsed)?.as_return_stmt()?.arg.as_ref()?.as_object()?;
        // `{ if (a) { b } }` and `{ a = 1 }` would pass for objects too.
        let mut properties = object.props.iter().filter_map(|property| property.as_prop());
        let is_data = properties.all(|property| matches!(**property, Prop::Shorthand(_) | Prop::KeyValue(_)));
        let is_meant = bytes(object).start == start + RETURN.len() && is_data && !object.props.is_empty();
        is_meant.then_some(parsed)
    })
}

pub fn last_statement(parsed: &ParsedSource) -> Option<&Stmt> {
    let ProgramRef::Module(module) = parsed.program_ref() else { return None };
    module.body.iter().rfind(|item| !matches!(item, ModuleItem::Stmt(Stmt::Empty(_))))?.as_stmt()
}
