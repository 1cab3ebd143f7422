//! The globals that a script reads whatever its tools answer. If one is missing, the run fails before any call.
//!
//! This errs towards letting a script run: it passes over what is conditional or caught, and any name that the script
//! declares in any scope.

use std::collections::{BTreeMap, BTreeSet};

use deno_ast::swc::ast::{
    ArrowExpr, BindingIdent, BlockStmtOrExpr, BreakStmt, Callee, ClassDecl, ClassExpr, ContinueStmt, Decl, DefaultDecl,
    Expr, FnDecl, FnExpr, Function, Ident, Lit, ModuleDecl, ModuleItem, Prop, PropOrSpread, ReturnStmt,
    SimpleAssignTarget, Stmt, ThrowStmt, TsEnumDecl, TsModuleName, UnaryOp,
};
use deno_ast::swc::ecma_visit::{Visit, VisitWith};
use deno_ast::{ParsedSource, ProgramRef, SourceRangedForSpanned};

use super::forms::DEFAULT;
use super::names::Names;

#[derive(Clone, Copy)]
enum Body<'a> {
    Block(&'a [Stmt]),
    Value(&'a Expr),
}

/// A function, and whether it is async.
type Callable<'a> = (Body<'a>, bool);

#[derive(Default)]
struct Walk<'a> {
    /// The functions declared at the top that have not been entered yet.
    functions: BTreeMap<&'a str, Callable<'a>>,
    read: Vec<&'a Ident>,
    /// Inside a loop, `break` and `continue` may pass a statement over too.
    is_in_a_loop: bool,
}

/// Each name with its first line. `entry` is the function that the script is run by, if it doesn't call one itself.
pub fn globals(parsed: &ParsedSource, names: &Names, entry: Option<&str>) -> Vec<(String, u32)> {
    let ProgramRef::Module(module) = parsed.program_ref() else { return Vec::new() };
    // Through this it may define any global.
    if names.uses("globalThis") {
        return Vec::new();
    }
    let mut walk = Walk::default();
    module.body.iter().for_each(|item| walk.declare(item));
    let reaches_the_end = module.body.iter().filter_map(ModuleItem::as_stmt).all(|statement| walk.statement(statement));
    if let Some(function) = entry.filter(|_| reaches_the_end).and_then(|name| walk.functions.remove(name)) {
        walk.enter(function.0);
    }
    let mut taken = Declared::default();
    module.visit_with(&mut taken);
    let free = walk.read.into_iter().filter(|name| name.sym != "arguments" && !names.checks(&name.sym));
    free.filter(|name| taken.0.insert(name.sym.to_string()))
        .map(|name| (name.sym.to_string(), line(parsed, name)))
        .collect()
}

fn line(parsed: &ParsedSource, name: &Ident) -> u32 {
    parsed.text_info_lazy().line_index(name.start()) as u32 + 1
}

fn of_function(function: &Function) -> Option<Callable<'_>> {
    Some((Body::Block(&function.body.as_ref().filter(|_| !function.is_generator)?.stmts), function.is_async))
}

fn of_literal(expression: &Expr) -> Option<Callable<'_>> {
    match expression.unwrap_parens() {
        Expr::Fn(literal) => of_function(&literal.function),
        Expr::Arrow(arrow) => match &*arrow.body {
            BlockStmtOrExpr::BlockStmt(block) => Some((Body::Block(&block.stmts), arrow.is_async)),
            BlockStmtOrExpr::Expr(value) => Some((Body::Value(value), arrow.is_async)),
        },
        _ => None,
    }
}

impl<'a> Walk<'a> {
    fn declare(&mut self, item: &'a ModuleItem) {
        let (name, function) = match item {
            ModuleItem::Stmt(Stmt::Decl(declaration)) => return self.declare_named(declaration),
            ModuleItem::ModuleDecl(ModuleDecl::ExportDecl(export)) => return self.declare_named(&export.decl),
            ModuleItem::Stmt(Stmt::Expr(statement)) => (DEFAULT, of_literal(&statement.expr)),
            ModuleItem::ModuleDecl(ModuleDecl::ExportDefaultExpr(export)) => (DEFAULT, of_literal(&export.expr)),
            ModuleItem::ModuleDecl(ModuleDecl::ExportDefaultDecl(export)) => match &export.decl {
                DefaultDecl::Fn(literal) => {
                    (literal.ident.as_ref().map_or(DEFAULT, |name| name.sym.as_str()), of_function(&literal.function))
                }
                _ => return,
            },
            _ => return,
        };
        self.functions.extend(function.map(|function| (name, function)));
    }

    fn declare_named(&mut self, declaration: &'a Decl) {
        match declaration {
            Decl::Fn(it) => self.functions.extend(of_function(&it.function).map(|body| (it.ident.sym.as_str(), body))),
            Decl::Var(variables) => self.functions.extend(
                variables
                    .decls
                    .iter()
                    .filter_map(|it| Some((it.name.as_ident()?.id.sym.as_str(), of_literal(it.init.as_ref()?)?))),
            ),
            _ => {}
        }
    }

    fn enter(&mut self, body: Body<'a>) {
        match body {
            Body::Block(statements) => drop(statements.iter().all(|statement| self.statement(statement))),
            Body::Value(value) => self.expression(value, true),
        }
    }

    /// Says whether the next statement is sure to be reached.
    fn statement(&mut self, statement: &'a Stmt) -> bool {
        match statement {
            Stmt::Expr(it) => self.expression(&it.expr, true),
            Stmt::Return(it) => it.arg.iter().for_each(|value| self.expression(value, true)),
            Stmt::Decl(Decl::Var(variables)) => {
                variables.decls.iter().flat_map(|it| &it.init).for_each(|value| self.expression(value, false))
            }
            Stmt::Block(block) => return block.stmts.iter().all(|statement| self.statement(statement)),
            Stmt::If(it) => self.expression(&it.test, false),
            Stmt::While(it) if matches!(&*it.test, Expr::Lit(Lit::Bool(always)) if always.value) => {
                self.first_round(&it.body)
            }
            Stmt::While(it) => self.expression(&it.test, false),
            Stmt::DoWhile(it) => self.first_round(&it.body),
            Stmt::For(it) if it.test.is_none() => self.first_round(&it.body),
            Stmt::Switch(it) => self.expression(&it.discriminant, false),
            Stmt::Try(it) if it.handler.is_none() && !self.may_leave(&it.finalizer) => {
                self.enter(Body::Block(&it.block.stmts))
            }
            Stmt::ForOf(it) => {
                self.expression(&it.right, false);
                if it.right.as_array().is_some_and(|list| list.elems.iter().flatten().any(|item| item.spread.is_none()))
                {
                    self.first_round(&it.body);
                }
            }
            Stmt::ForIn(it) => self.expression(&it.right, false),
            _ => {}
        }
        !self.may_leave(statement)
    }

    fn first_round(&mut self, body: &'a Stmt) {
        let outer = std::mem::replace(&mut self.is_in_a_loop, true);
        self.statement(body);
        self.is_in_a_loop = outer;
    }

    fn may_leave(&self, node: &impl VisitWith<Exits>) -> bool {
        let mut exits = Exits::default();
        node.visit_with(&mut exits);
        exits.function || (exits.round && self.is_in_a_loop)
    }

    /// With `is_uncaught`, a promise that it gives fails the run by rejecting.
    fn expression(&mut self, expression: &'a Expr, is_uncaught: bool) {
        let mut parts: Vec<&'a Expr> = Vec::new();
        let mut called = None;
        match expression.unwrap_parens() {
            Expr::Ident(name) => self.read.push(name),
            Expr::Await(it) => self.expression(&it.arg, true),
            Expr::Call(call) => {
                if let Callee::Expr(callee) = &call.callee {
                    called = Some(&**callee);
                }
                parts.extend(called.into_iter().chain(call.args.iter().map(|it| &*it.expr)));
            }
            Expr::New(it) => {
                parts.extend([&*it.callee].into_iter().chain(it.args.iter().flatten().map(|it| &*it.expr)))
            }
            Expr::Member(it) => parts.extend([&*it.obj].into_iter().chain(it.prop.as_computed().map(|key| &*key.expr))),
            Expr::OptChain(chain) => {
                parts.extend(chain.base.as_member().map(|it| &*it.obj).or(chain.base.as_call().map(|it| &*it.callee)))
            }
            Expr::Array(it) => parts.extend(it.elems.iter().flatten().map(|it| &*it.expr)),
            Expr::Object(object) => {
                for property in &object.props {
                    match property {
                        PropOrSpread::Spread(it) => parts.push(&it.expr),
                        PropOrSpread::Prop(it) => match &**it {
                            Prop::Shorthand(name) => self.read.push(name),
                            Prop::KeyValue(it) => parts.push(&it.value),
                            _ => {}
                        },
                    }
                }
            }
            Expr::Unary(it) if it.op != UnaryOp::TypeOf => parts.push(&it.arg),
            Expr::Update(it) => parts.push(&it.arg),
            Expr::Bin(it) => {
                parts.extend([&*it.left].into_iter().chain((!it.op.may_short_circuit()).then_some(&*it.right)))
            }
            Expr::Assign(it) => {
                self.read.extend(it.left.as_ident().map(|name| &name.id));
                parts.extend(it.left.as_simple().and_then(SimpleAssignTarget::as_member).map(|member| &*member.obj));
                parts.extend((!it.op.may_short_circuit()).then_some(&*it.right));
            }
            Expr::Cond(it) => parts.push(&it.test),
            Expr::Seq(it) => parts.extend(it.exprs.iter().map(|it| &**it)),
            Expr::Tpl(it) => parts.extend(it.exprs.iter().map(|it| &**it)),
            Expr::TaggedTpl(it) => parts.push(&it.tag),
            Expr::TsAs(it) => parts.push(&it.expr),
            Expr::TsNonNull(it) => parts.push(&it.expr),
            _ => {}
        }
        parts.into_iter().for_each(|part| self.expression(part, false));
        let Some(callee) = called else { return };
        let function = of_literal(callee).or_else(|| self.functions.remove(callee.as_ident()?.sym.as_str()));
        if let Some((body, _)) = function.filter(|(_, is_async)| is_uncaught || !is_async) {
            self.enter(body);
        }
    }
}

/// What a statement may leave.
#[derive(Default)]
struct Exits {
    function: bool,
    round: bool,
}

impl Visit for Exits {
    fn visit_return_stmt(&mut self, _: &ReturnStmt) {
        self.function = true;
    }

    fn visit_throw_stmt(&mut self, _: &ThrowStmt) {
        self.function = true;
    }

    fn visit_break_stmt(&mut self, _: &BreakStmt) {
        self.round = true;
    }

    fn visit_continue_stmt(&mut self, _: &ContinueStmt) {
        self.round = true;
    }

    fn visit_function(&mut self, _: &Function) {}

    fn visit_arrow_expr(&mut self, _: &ArrowExpr) {}
}

#[derive(Default)]
struct Declared(BTreeSet<String>);

impl Declared {
    fn add(&mut self, name: Option<&Ident>, node: &impl VisitWith<Self>) {
        self.0.extend(name.map(|name| name.sym.to_string()));
        node.visit_children_with(self);
    }
}

impl Visit for Declared {
    fn visit_binding_ident(&mut self, node: &BindingIdent) {
        self.add(Some(&node.id), node);
    }

    /// An assignment declares nothing.
    fn visit_simple_assign_target(&mut self, node: &SimpleAssignTarget) {
        if !node.is_ident() {
            node.visit_children_with(self);
        }
    }

    fn visit_fn_decl(&mut self, node: &FnDecl) {
        self.add(Some(&node.ident), node);
    }

    fn visit_fn_expr(&mut self, node: &FnExpr) {
        self.add(node.ident.as_ref(), node);
    }

    fn visit_class_decl(&mut self, node: &ClassDecl) {
        self.add(Some(&node.ident), node);
    }

    fn visit_class_expr(&mut self, node: &ClassExpr) {
        self.add(node.ident.as_ref(), node);
    }

    fn visit_ts_enum_decl(&mut self, node: &TsEnumDecl) {
        self.add(Some(&node.id), node);
    }

    fn visit_ts_module_name(&mut self, node: &TsModuleName) {
        self.add(node.as_ident(), node);
    }
}
