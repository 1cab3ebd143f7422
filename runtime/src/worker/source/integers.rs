//! Whole numbers that a script writes out and a JavaScript number would round, such as a copied 64-bit id.
//!
//! They become BigInts, as they are in an answer. One that is reckoned with stays a number, since the two don't mix.

use std::collections::BTreeSet;
use std::ops::Range;

use deno_ast::ParsedSource;
use deno_ast::swc::ast::{
    AssignExpr, AssignOp, BinExpr, BinaryOp, CallExpr, Expr, Lit, NewExpr, Number, PropName, UnaryExpr, UnaryOp,
    VarDeclarator,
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
    /// The variables that start as a number, and where that is.
    variables: Vec<(String, Range<usize>)>,
    reckoned_names: BTreeSet<String>,
    reckoned_starts: BTreeSet<usize>,
}

/// Where each such number ends.
pub fn ends(parsed: &ParsedSource) -> Vec<usize> {
    let mut literals = Literals::default();
    parsed.program().visit_with(&mut literals);
    let Literals { found, variables, reckoned_names, mut reckoned_starts } = literals;
    let reckoned = variables.iter().filter(|(name, _)| reckoned_names.contains(name));
    reckoned_starts.extend(reckoned.map(|(_, place)| place.start));
    found.into_iter().filter(|place| !reckoned_starts.contains(&place.start)).map(|place| place.end).collect()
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

fn is_text(expression: &Expr) -> bool {
    match expression.unwrap_parens() {
        Expr::Bin(BinExpr { op: BinaryOp::Add, left, right, .. }) => is_text(right) || is_text(left),
        other => matches!(other, Expr::Lit(Lit::Str(_)) | Expr::Tpl(_)),
    }
}

impl Literals {
    fn reckon(&mut self, operand: &Expr) {
        match without_sign(operand) {
            Expr::Ident(name) => drop(self.reckoned_names.insert(name.sym.to_string())),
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
        use BinaryOp::{Add, BitAnd, BitOr, BitXor, Div, Exp, LShift, Mod, Mul, RShift, Sub, ZeroFillRShift};
        let operands = [&*operation.left, &*operation.right];
        let is_arithmetic = match operation.op {
            Add => !is_text(operands[1]) && !is_text(operands[0]),
            Sub | Mul | Div | Mod | Exp | BitAnd | BitOr | BitXor | LShift | RShift | ZeroFillRShift => true,
            _ => false,
        };
        if is_arithmetic && !operands.iter().any(|operand| matches!(operand, Expr::Lit(Lit::BigInt(_)))) {
            operands.into_iter().for_each(|operand| self.reckon(operand));
        }
        operation.visit_children_with(self);
    }

    fn visit_assign_expr(&mut self, assignment: &AssignExpr) {
        if assignment.op != AssignOp::Assign && !assignment.op.may_short_circuit() {
            self.reckon(&assignment.right);
            self.reckoned_names.extend(assignment.left.as_ident().map(|name| name.id.sym.to_string()));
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
        {
            self.variables.push((name.id.sym.to_string(), bytes(number)));
        }
        variable.visit_children_with(self);
    }
}
