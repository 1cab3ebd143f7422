//! The forms that models write instead of a bare body, found on the syntax tree and edited into one.
//!
//! No edit adds or removes a line, except after the last one.

use std::ops::Range;

use deno_ast::swc::ast::{
    Callee, Decl, DefaultDecl, Expr, Function, ModuleDecl, ModuleItem, Pat, Stmt, UnaryExpr, UnaryOp,
};
use deno_ast::{ParsedSource, ProgramRef};
use sluicegate_protocol::FailureClass;
use sluicegate_protocol::frame::Failure;

use super::names::Names;
use super::{bytes, closing, integers};

/// What a function that has no name is called.
pub const DEFAULT: &str = "__default";

pub struct Body {
    pub code: String,
    /// The function that `code` ends by calling, where the script itself didn't.
    pub entry: Option<String>,
}

/// A function declared at the top, and the arguments that it expects.
struct Declared<'a> {
    name: &'a str,
    arguments: &'static str,
}

pub fn as_body(parsed: &ParsedSource, names: &Names) -> Result<Body, Failure> {
    let ProgramRef::Module(module) = parsed.program_ref() else {
        return Ok(Body { code: parsed.text().to_string(), entry: None });
    };
    let text: &str = parsed.text();
    let mut edits: Vec<(Range<usize>, &str)> = Vec::new();
    let mut functions = Vec::new();
    let mut default_export = None;

    for item in &module.body {
        let whole = bytes(item);
        match item {
            ModuleItem::Stmt(Stmt::Decl(declaration)) => functions.extend(declared(declaration)),
            ModuleItem::Stmt(_) => {}
            ModuleItem::ModuleDecl(ModuleDecl::ExportDecl(export)) => {
                edits.push((whole.start..whole.start + "export".len(), ";"));
                functions.extend(declared(&export.decl));
            }
            ModuleItem::ModuleDecl(ModuleDecl::ExportDefaultExpr(export)) => {
                edits.push((whole.start..bytes(&*export.expr).start, ";const __default ="));
                let named = functions.iter().find(|function| export.expr.is_ident_ref_to(function.name));
                let arguments = named.map(|function| function.arguments).or_else(|| arguments_of(&export.expr));
                let is_called = named.is_some_and(|function| names.calls(function.name));
                default_export = (!is_called).then(|| Declared { name: DEFAULT, arguments: arguments.unwrap_or("") });
            }
            ModuleItem::ModuleDecl(ModuleDecl::ExportDefaultDecl(export)) => {
                let keywords = whole.start..bytes(&export.decl).start;
                let DefaultDecl::Fn(function) = &export.decl else {
                    return Err(refusal(text, whole.start, "The default export is not a function."));
                };
                let name = function.ident.as_ref().map(|name| name.sym.as_str());
                let arguments = arguments_for(first_parameter(&function.function));
                edits.extend([
                    (keywords, if name.is_some() { ";" } else { ";const __default =" }),
                    (whole.end..whole.end, ";"),
                ]);
                functions.extend(name.map(|name| Declared { name, arguments }));
                default_export = Some(Declared { name: name.unwrap_or(DEFAULT), arguments });
            }
            ModuleItem::ModuleDecl(ModuleDecl::Import(import)) if import.type_only => edits.push((whole, ";")),
            ModuleItem::ModuleDecl(ModuleDecl::ExportNamed(export)) if export.src.is_none() => edits.push((whole, ";")),
            ModuleItem::ModuleDecl(_) => return Err(refusal(text, whole.start, "A script can't import.")),
        }
    }

    let (mut tail, mut entry) = (String::new(), None);
    let mut statements = module.body.iter().filter(|item| !matches!(item, ModuleItem::Stmt(Stmt::Empty(_))));
    let last = statements.next_back().and_then(|item| item.as_stmt()?.as_expr()).map(|statement| &*statement.expr);
    let mut call = |function: &Declared| {
        entry = Some(function.name.to_owned());
        format!("\n;return typeof {0} === 'function' ? {0}({1}) : {0};", function.name, function.arguments)
    };

    if let Some((last, arguments)) = last.and_then(|last| Some((bytes(last), arguments_of(last)?))) {
        // A bare function.
        edits.push((last.start..last.start, ";const __default = "));
        tail = call(&Declared { name: DEFAULT, arguments });
    } else if let Some(last) = last.filter(|last| calls_own_function(last, &functions)) {
        // A self-invoking function, or a trailing `main()`. A `void` before it would lose the result.
        let start = bytes(last).start;
        let void = matches!(last, Expr::Unary(UnaryExpr { op: UnaryOp::Void, .. }));
        edits.push((start..start + if void { "void".len() } else { 0 }, ";const __default = "));
        tail = "\n;return __default;".into();
    } else if let Some(function) = default_export.filter(|function| !names.calls(function.name)) {
        tail = call(&function);
    } else if !names.returns {
        // A `main` that nothing calls, or a script that calls nothing and ends in a function that nothing uses.
        let closing = module.body.iter().rfind(|item| !is_type(item)).and_then(|item| item.as_stmt()?.as_decl());
        let closing = closing.and_then(|declaration| declared(declaration).pop()).filter(|_| !names.calls_any());
        let unused = functions.iter().filter(|function| !names.uses(function.name));
        let main = unused.clone().find(|function| function.name == "main");
        let lone = || {
            closing
                .as_ref()
                .filter(|closing| functions.len() == 1 || unused.clone().any(|function| function.name == closing.name))
        };
        tail.extend(main.or_else(lone).map(call));
    }

    if let Some(last) = last.filter(|last| tail.is_empty() && closing::is_result(last)) {
        edits.push((bytes(last).start..bytes(last).start, closing::RETURN));
    }

    edits.extend(integers::insertions(parsed).into_iter().map(|(at, text)| (at..at, text)));
    // What ends an expression goes before whatever else is put there.
    edits.sort_by_key(|(range, replacement)| (range.start, !["n", ")"].contains(replacement)));
    let mut body = text.to_owned();
    for (range, replacement) in edits.into_iter().rev() {
        let line_ends = "\n".repeat(text[range.clone()].matches('\n').count());
        body.replace_range(range, &format!("{replacement}{line_ends}"));
    }
    Ok(Body { code: body + tail.as_str(), entry })
}

fn refusal(text: &str, at: usize, message: &str) -> Failure {
    Failure {
        class: FailureClass::Syntax,
        message: message.into(),
        line: Some(text[..at].matches('\n').count() as u32 + 1),
        advice: Some(
            "Nothing ran. Files, commands and the network are reached only through tools, which is already defined."
                .into(),
        ),
        undefined: None,
    }
}

fn is_type(item: &ModuleItem) -> bool {
    matches!(item, ModuleItem::Stmt(Stmt::Decl(Decl::TsInterface(_) | Decl::TsTypeAlias(_)) | Stmt::Empty(_)))
}

fn declared(declaration: &Decl) -> Vec<Declared<'_>> {
    match declaration {
        Decl::Fn(function) => {
            vec![Declared { name: &function.ident.sym, arguments: arguments_for(first_parameter(&function.function)) }]
        }
        Decl::Var(variables) => {
            let each = variables.decls.iter();
            each.filter_map(|it| {
                Some(Declared { name: &it.name.as_ident()?.id.sym, arguments: arguments_of(it.init.as_ref()?)? })
            })
            .collect()
        }
        _ => Vec::new(),
    }
}

fn first_parameter(function: &Function) -> Option<&Pat> {
    function.params.first().map(|parameter| &parameter.pat)
}

/// The arguments for a function literal; nothing if the expression is not one.
fn arguments_of(expression: &Expr) -> Option<&'static str> {
    match expression.unwrap_parens() {
        Expr::Arrow(arrow) => Some(arguments_for(arrow.params.first())),
        Expr::Fn(function) => Some(arguments_for(first_parameter(&function.function))),
        _ => None,
    }
}

/// Models often expect to be handed the tools, as `(tools)` or `({ tools })`.
fn arguments_for(parameter: Option<&Pat>) -> &'static str {
    match parameter {
        Some(Pat::Ident(name)) if name.id.sym == "tools" => "globalThis.tools",
        Some(Pat::Object(_)) => "globalThis",
        _ => "",
    }
}

/// Whether this calls a function that the script wrote, through any `await`, `void`, `.then` or `.catch`.
fn calls_own_function(expression: &Expr, functions: &[Declared]) -> bool {
    match expression.unwrap_parens() {
        Expr::Await(awaited) => calls_own_function(&awaited.arg, functions),
        Expr::Unary(UnaryExpr { op: UnaryOp::Void, arg, .. }) => calls_own_function(arg, functions),
        Expr::Call(call) => match &call.callee {
            Callee::Expr(callee) => match callee.unwrap_parens() {
                Expr::Ident(name) => functions.iter().any(|function| name.sym == function.name),
                Expr::Member(member) => calls_own_function(&member.obj, functions),
                other => arguments_of(other).is_some(),
            },
            _ => false,
        },
        _ => false,
    }
}
