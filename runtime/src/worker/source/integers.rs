//! Whole numbers that a script writes out and a JavaScript number would round, such as a copied 64-bit id.
//!
//! They become BigInts, as they are in an answer. The two don't mix, so where one is multiplied, divided or the like, it
//! is a number in that place only.

use std::collections::BTreeSet;
use std::ops::Range;

use deno_ast::ParsedSource;
use deno_ast::swc::ast::{
    AssignExpr, BinExpr, BinaryOp, CallExpr, Expr, Lit, NewExpr, Number, PropName, UnaryExpr, UnaryOp, VarDeclarator,
};
use deno_ast::swc::ecma_visit::{Visit, VisitWith};

use super::bytes;
use super::names::dotted;

/// As in `mayBeRounded` of `js/integers.js`: a time in nanoseconds or a round amount has no more.
const ROUND_DIGITS: usize = 13;
const FIRST_UNSAFE: f64 = (1_u64 << 53) as f64;

#[derive(Default)]
struct Literals {
    found: Vec<Range<usize>>,
    /// The variables that start as such a number, and where that is.
    variables: Vec<(String, Range<usize>)>,
    /// Each place where a variable is reckoned with.
    reckoned_uses: Vec<(String, Range<usize>)>,
    /// The variables that are changed by arithmetic, as in `hash *= 31`.
    reckoned_into: BTreeSet<String>,
    reckoned_starts: BTreeSet<usize>,
}

/// What to insert, and where.
pub fn insertions(parsed: &ParsedSource) -> Vec<(usize, &'static str)> {
    let mut literals = Literals::default();
    parsed.program().visit_with(&mut literals);
    let Literals { found, variables, reckoned_uses, reckoned_into, mut reckoned_starts } = literals;
    let (numbers, exact): (Vec<_>, Vec<_>) = variables.into_iter().partition(|(name, _)| reckoned_into.contains(name));
    reckoned_starts.extend(numbers.iter().map(|(_, place)| place.start));
    let exact: BTreeSet<_> = exact.into_iter().map(|(name, _)| name).collect();
    let suffixes = found.into_iter().filter(|place| !reckoned_starts.contains(&place.start)).map(|it| (it.end, "n"));
    let uses = reckoned_uses.into_iter().filter(|(name, _)| exact.contains(name));
    suffixes.chain(uses.flat_map(|(_, place)| [(place.start, "Number("), (place.end, ")")])).collect()
}

fn would_round(number: &Number) -> bool {
    let Some(raw) = number.raw.as_ref().filter(|_| number.value >= FIRST_UNSAFE) else { return false };
    let digits = raw.replace('_', "").to_ascii_lowercase();
    let is_decimal = digits.bytes().all(|byte| byte.is_ascii_digit()) && !digits.starts_with('0');
    ["0x", "0o", "0b"].iter().any(|base| digits.starts_with(base))
        || (is_decimal && digits.trim_end_matches('0').len() > ROUND_DIGITS)
}

fn without_sign(expression: &Expr) -> &Expr {
    match expression.unwrap_parens() {
        Expr::Unary(UnaryExpr { op: UnaryOp::Minus, arg, .. }) => arg.unwrap_parens(),
        other => other,
    }
}

/// Whether its result is taken to be approximate. That of `+` may be text, and `id - 1` is meant exactly.
fn is_scaling(operator: BinaryOp) -> bool {
    use BinaryOp::{BitAnd, BitOr, BitXor, Div, Exp, LShift, Mod, Mul, RShift, ZeroFillRShift};
    matches!(operator, Mul | Div | Mod | Exp | BitAnd | BitOr | BitXor | LShift | RShift | ZeroFillRShift)
}

/// Whether its text shows that it is a BigInt, as in `1n << 22n` or `BigInt(n)`.
fn is_bigint(expression: &Expr) -> bool {
    match without_sign(expression) {
        Expr::Bin(it) => is_bigint(&it.right) || is_bigint(&it.left),
        Expr::Call(it) => it.callee.as_expr().is_some_and(|callee| callee.is_ident_ref_to("BigInt")),
        other => matches!(other, Expr::Lit(Lit::BigInt(_))),
    }
}

impl Literals {
    fn reckon(&mut self, operand: &Expr) {
        match without_sign(operand) {
            Expr::Ident(name) => self.reckoned_uses.push((name.sym.to_string(), bytes(name))),
            Expr::Lit(Lit::Num(number)) => drop(self.reckoned_starts.insert(bytes(number).start)),
            _ => {}
        }
    }
}

impl Visit for Literals {
    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::Lit(Lit::Num(number)) if would_round(number) => self.found.push(bytes(number)),
            Expr::Unary(UnaryExpr { op: UnaryOp::Plus | UnaryOp::Tilde, arg, .. }) => self.reckon(arg),
            _ => {}
        }
        expression.visit_children_with(self);
    }

    fn visit_prop_name(&mut self, name: &PropName) {
        self.found.extend(name.as_num().filter(|number| would_round(number)).map(bytes));
        name.visit_children_with(self);
    }

    fn visit_bin_expr(&mut self, operation: &BinExpr) {
        let operands = [&*operation.left, &*operation.right];
        let is_scaled = |operand: &&Expr| operand.unwrap_parens().as_bin().is_some_and(|it| is_scaling(it.op));
        let is_sum = matches!(operation.op, BinaryOp::Add | BinaryOp::Sub);
        if (is_scaling(operation.op) || (is_sum && operands.iter().any(is_scaled)))
            && !operands.into_iter().any(is_bigint)
        {
            operands.into_iter().for_each(|operand| self.reckon(operand));
        }
        operation.visit_children_with(self);
    }

    fn visit_assign_expr(&mut self, assignment: &AssignExpr) {
        if assignment.op.to_update().is_some_and(is_scaling) && !is_bigint(&assignment.right) {
            self.reckon(&assignment.right);
            self.reckoned_into.extend(assignment.left.as_ident().map(|name| name.id.sym.to_string()));
        }
        assignment.visit_children_with(self);
    }

    fn visit_call_expr(&mut self, call: &CallExpr) {
        let callee = call.callee.as_expr().and_then(|callee| dotted(callee)).unwrap_or_default();
        if callee.starts_with("Math.") || callee.starts_with("Number.") || callee == "isFinite" {
            call.args.iter().for_each(|argument| self.reckon(&argument.expr));
        }
        call.visit_children_with(self);
    }

    fn visit_new_expr(&mut self, new: &NewExpr) {
        if new.callee.is_ident_ref_to("Date") {
            new.args.iter().flatten().for_each(|argument| self.reckon(&argument.expr));
        }
        new.visit_children_with(self);
    }

    fn visit_var_declarator(&mut self, variable: &VarDeclarator) {
        if let (Some(name), Some(Expr::Lit(Lit::Num(number)))) =
            (variable.name.as_ident(), variable.init.as_deref().map(without_sign))
            && would_round(number)
        {
            self.variables.push((name.id.sym.to_string(), bytes(number)));
        }
        variable.visit_children_with(self);
    }
}
