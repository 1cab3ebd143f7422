//! What one walk over the syntax tree tells about a script.

use std::collections::BTreeSet;

use deno_ast::ParsedSource;
use deno_ast::swc::ast::{
    ArrowExpr, BinExpr, BinaryOp, Class, CondExpr, Expr, Function, GetterProp, IfStmt, Lit, MemberProp, OptCall,
    Program, ReturnStmt, SetterProp, TsTypeParamInstantiation, UnaryExpr, UnaryOp, VarDeclarator,
};
use deno_ast::swc::ecma_visit::{Visit, VisitWith};

/// Stands among the tested names when the script may test any: by a computed name, or by destructuring.
const ANY: &str = "*";

#[derive(Debug, Default)]
pub struct Names {
    /// Variables that it uses and never checks with `typeof`.
    pub reached: Vec<String>,
    /// Tools whose presence it checks, as in `if (tools.x)`.
    pub tested: Vec<String>,
    /// Whether it has a `return` outside any function.
    pub returns: bool,
    pub has_type_arguments: bool,
    /// Where it has `await` as a variable, which TypeScript's parser lets pass in a generic arrow function.
    pub stray_await: Option<usize>,
    used: BTreeSet<String>,
    checked: BTreeSet<String>,
    /// Functions that it calls outside any function.
    called: BTreeSet<String>,
    depth: usize,
}

impl Names {
    pub fn of(parsed: &ParsedSource) -> Self {
        let mut names = Self::default();
        Program::visit_with(&parsed.program(), &mut names);
        names.reached = names.used.difference(&names.checked).cloned().collect();
        names
    }

    /// Whether any expression names this variable.
    pub fn uses(&self, name: &str) -> bool {
        self.used.contains(name)
    }

    /// Whether it asks for this variable's `typeof`.
    pub fn checks(&self, name: &str) -> bool {
        self.checked.contains(name)
    }

    pub fn calls_any(&self) -> bool {
        !self.called.is_empty()
    }

    pub fn calls(&self, name: &str) -> bool {
        self.called.contains(name)
    }

    fn test(&mut self, expression: &Expr) {
        let computed = expression.unwrap_parens().as_member().filter(|member| member.obj.is_ident_ref_to("tools"));
        self.tested.extend(computed.filter(|_| dotted(expression).is_none()).map(|_| ANY.into()));
        self.tested.extend(dotted(expression).and_then(|path| Some(path.strip_prefix("tools.")?.to_owned())));
    }

    fn inside_function(&mut self, node: &impl VisitWith<Self>) {
        self.depth += 1;
        node.visit_children_with(self);
        self.depth -= 1;
    }
}

pub fn dotted(expression: &Expr) -> Option<String> {
    match expression.unwrap_parens() {
        Expr::Ident(name) => Some(name.sym.to_string()),
        Expr::Member(member) => match &member.prop {
            MemberProp::Ident(name) => Some(format!("{}.{}", dotted(&member.obj)?, name.sym)),
            MemberProp::Computed(key) => match &*key.expr {
                Expr::Lit(Lit::Str(name)) => Some(format!("{}.{}", dotted(&member.obj)?, name.value.to_string_lossy())),
                _ => None,
            },
            MemberProp::PrivateName(_) => None,
        },
        _ => None,
    }
}

impl Visit for Names {
    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::Ident(name) if name.sym == "await" => self.stray_await = Some(super::bytes(name).start),
            Expr::Ident(name) => drop(self.used.insert(name.sym.to_string())),
            Expr::Call(call) if self.depth == 0 => {
                self.called.extend(call.callee.as_expr().and_then(|callee| dotted(callee)))
            }
            Expr::Unary(UnaryExpr { op: UnaryOp::TypeOf, arg, .. }) => {
                self.checked.extend(arg.unwrap_parens().as_ident().map(|name| name.sym.to_string()));
                self.test(arg);
            }
            Expr::Unary(UnaryExpr { op: UnaryOp::Bang, arg: test, .. })
            | Expr::Cond(CondExpr { test, .. })
            | Expr::Bin(BinExpr {
                op:
                    BinaryOp::LogicalAnd
                    | BinaryOp::LogicalOr
                    | BinaryOp::NullishCoalescing
                    | BinaryOp::EqEqEq
                    | BinaryOp::NotEqEq,
                left: test,
                ..
            }) => self.test(test),
            _ => {}
        }
        expression.visit_children_with(self);
    }

    fn visit_var_declarator(&mut self, variable: &VarDeclarator) {
        if variable.name.is_object() && variable.init.as_ref().is_some_and(|value| value.is_ident_ref_to("tools")) {
            self.tested.push(ANY.into());
        }
        variable.visit_children_with(self);
    }

    fn visit_if_stmt(&mut self, statement: &IfStmt) {
        self.test(&statement.test);
        statement.visit_children_with(self);
    }

    fn visit_opt_call(&mut self, call: &OptCall) {
        self.test(&call.callee);
        call.visit_children_with(self);
    }

    fn visit_return_stmt(&mut self, statement: &ReturnStmt) {
        self.returns |= self.depth == 0;
        statement.visit_children_with(self);
    }

    fn visit_ts_type_param_instantiation(&mut self, _: &TsTypeParamInstantiation) {
        self.has_type_arguments = true;
    }

    fn visit_function(&mut self, node: &Function) {
        self.inside_function(node);
    }

    fn visit_arrow_expr(&mut self, node: &ArrowExpr) {
        self.inside_function(node);
    }

    fn visit_class(&mut self, node: &Class) {
        self.inside_function(node);
    }

    fn visit_getter_prop(&mut self, node: &GetterProp) {
        self.inside_function(node);
    }

    fn visit_setter_prop(&mut self, node: &SetterProp) {
        self.inside_function(node);
    }
}
