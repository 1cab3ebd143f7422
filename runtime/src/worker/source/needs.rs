//! The tools that a script can't do without, so that the host can fail it before anything runs.
//!
//! This is advice, and errs towards letting a script run: every call still meets the gate.

use deno_ast::swc::ast::{ArrowExpr, BindingIdent, CallExpr, Callee, Expr, FnDecl, Function, MemberExpr, TryStmt};
use deno_ast::swc::ecma_visit::{Visit, VisitWith};
use deno_ast::{ParsedSource, SourceRangedForSpanned};
use sluicegate_protocol::frame::Need;

use super::names::{Names, dotted};

const MOST: usize = 500;

#[derive(Default)]
struct Calls {
    /// Each call's tool and place, and whether it is inside a function.
    found: Vec<(String, deno_ast::SourcePos, bool)>,
    /// It looks at which tools there are, or has a `tools` of its own.
    looks: bool,
    /// It catches errors somewhere, so any function of its own may be called under that.
    catches: bool,
    /// Where it first calls `infer`.
    infers: Option<deno_ast::SourcePos>,
    has_its_own_infer: bool,
    caught: usize,
    depth: usize,
}

pub fn of(parsed: &ParsedSource, names: &Names) -> Vec<Need> {
    let mut calls = Calls::default();
    parsed.program().visit_with(&mut calls);
    let need = |tool, at| Need { tool, line: parsed.text_info_lazy().line_index(at) as u32 + 1 };
    // No `catch` can make up for a model, and would only hide that there is none.
    let infers = calls.infers.filter(|_| !calls.has_its_own_infer);
    let mut needs = Vec::from_iter(infers.map(|at| need("sluicegate:infer".into(), at)));
    if calls.looks
        || names.uses("describe")
        || names.uses("search")
        || calls.found.iter().any(|(tool, ..)| tool == "hasOwnProperty")
    {
        return needs;
    }
    let tested = |tool: &str| {
        names
            .tested
            .iter()
            .any(|name| tool.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))
    };
    for (tool, at, in_function) in calls.found {
        if !(tested(&tool)
            || (in_function && calls.catches)
            || needs.len() >= MOST
            || needs.iter().any(|need| need.tool == tool))
        {
            needs.push(need(tool, at));
        }
    }
    needs
}

impl Visit for Calls {
    fn visit_call_expr(&mut self, call: &CallExpr) {
        let Callee::Expr(callee) = &call.callee else { return call.visit_children_with(self) };
        let method = callee.as_member().and_then(|member| member.prop.as_ident()).map(|name| name.sym.as_str());
        let catches =
            matches!(method, Some("catch" | "allSettled" | "any")) || (method == Some("then") && call.args.len() > 1);
        if let Some(tool) =
            dotted(callee).and_then(|path| Some(path.strip_prefix("tools.")?.to_owned())).filter(|_| self.caught == 0)
        {
            self.found.push((tool, call.start(), self.depth > 0));
        }
        self.infers = self.infers.or(callee.is_ident_ref_to("infer").then(|| call.start()));
        self.catches |= catches;
        self.caught += usize::from(catches);
        call.visit_children_with(self);
        self.caught -= usize::from(catches);
    }

    fn visit_try_stmt(&mut self, statement: &TryStmt) {
        let catches = statement.handler.is_some();
        self.catches |= catches;
        self.caught += usize::from(catches);
        statement.block.visit_with(self);
        self.caught -= usize::from(catches);
        statement.handler.visit_with(self);
        statement.finalizer.visit_with(self);
    }

    fn visit_member_expr(&mut self, member: &MemberExpr) {
        if !member.obj.is_ident_ref_to("tools") {
            member.obj.visit_with(self);
        }
        member.prop.visit_with(self);
    }

    fn visit_expr(&mut self, expression: &Expr) {
        self.looks |= expression.is_ident_ref_to("tools");
        expression.visit_children_with(self);
    }

    fn visit_binding_ident(&mut self, binding: &BindingIdent) {
        self.looks |= binding.id.sym == "tools";
        self.has_its_own_infer |= binding.id.sym == "infer";
    }

    fn visit_fn_decl(&mut self, function: &FnDecl) {
        self.has_its_own_infer |= function.ident.sym == "infer";
        function.visit_children_with(self);
    }

    fn visit_function(&mut self, function: &Function) {
        self.depth += 1;
        function.visit_children_with(self);
        self.depth -= 1;
    }

    fn visit_arrow_expr(&mut self, arrow: &ArrowExpr) {
        self.depth += 1;
        arrow.visit_children_with(self);
        self.depth -= 1;
    }
}
