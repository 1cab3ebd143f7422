//! `text(value)`, with which OpenAI's models end a script, as their own host has them do.

use deno_ast::ParsedSource;
use deno_ast::swc::ast::{CallExpr, Ident};
use deno_ast::swc::ecma_visit::{Visit, VisitWith};

use super::{bytes, closing};

const NAME: &str = "text";

#[derive(Default)]
struct Uses {
    all: usize,
    /// Where the name is called.
    calls: Vec<usize>,
}

/// The script with a closing `text(…)` as its result, and any other as a log line. Nothing if it has no such call, or
/// uses the name in another way too: a global function would turn a forgotten variable into text to send.
pub fn rewritten(parsed: &ParsedSource) -> Option<String> {
    let mut uses = Uses::default();
    parsed.program().visit_with(&mut uses);
    if uses.calls.is_empty() || uses.calls.len() < uses.all {
        return None;
    }
    let last = closing::last_statement(parsed).and_then(|statement| statement.as_expr()?.expr.as_call());
    let last = last.filter(|call| {
        call.callee.as_expr().is_some_and(|callee| callee.is_ident_ref_to(NAME))
            && matches!(&call.args[..], [only] if only.spread.is_none())
    });
    let mut script = parsed.text().to_string();
    uses.calls.sort_unstable();
    for start in uses.calls.into_iter().rev() {
        let is_last = last.is_some_and(|call| bytes(call).start == start);
        script.replace_range(start..start + NAME.len(), if is_last { closing::RETURN } else { "console.log" });
    }
    Some(script)
}

impl Visit for Uses {
    fn visit_ident(&mut self, name: &Ident) {
        self.all += usize::from(name.sym == NAME);
    }

    fn visit_call_expr(&mut self, call: &CallExpr) {
        let callee = call.callee.as_expr().filter(|callee| callee.is_ident_ref_to(NAME));
        self.calls.extend(callee.map(|callee| bytes(&**callee).start));
        call.visit_children_with(self);
    }
}
