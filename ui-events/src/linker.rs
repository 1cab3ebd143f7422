//! Joins JavaScript modules into one script, so that building needs no bundler.
//!
//! Each module becomes a function that runs after those that it imports. An import is then a copy, so what needs a
//! live binding is refused: a cycle, and `export let`.

use std::collections::HashSet;

use deno_ast::swc::ast::{Decl, ExportSpecifier, ImportSpecifier, ModuleDecl, ModuleItem, Pat, VarDeclKind};
use deno_ast::{MediaType, ModuleSpecifier, ParseParams, ProgramRef, SourceRange, SourceRangedForSpanned};

use crate::web::Asset;

/// The module at `entry`, after all that it imports.
pub(crate) fn link(entry: &str, files: &[Asset]) -> Result<String, String> {
    let root = ModuleSpecifier::parse("file:///").map_err(|error| error.to_string())?;
    let script = "const $modules = {};\n".to_owned();
    let mut linker = Linker { files, begun: HashSet::new(), linked: HashSet::new(), script };
    linker.import(&root, entry)?;
    Ok(linker.script)
}

struct Linker<'a> {
    files: &'a [Asset],
    begun: HashSet<String>,
    linked: HashSet<String>,
    script: String,
}

impl Linker<'_> {
    /// Links a module unless that is done, and gives the expression for its exports.
    fn import(&mut self, importer: &ModuleSpecifier, name: &str) -> Result<String, String> {
        let url = importer.join(name.trim_matches(['"', '\''])).map_err(|error| format!("{name}: {error}"))?;
        let path = url.path();
        let exports = format!("$modules[{path:?}]");
        if self.linked.contains(path) {
            return Ok(exports);
        }
        if !self.begun.insert(path.to_owned()) {
            return Err(format!("{} imports {path}, which makes a cycle", importer.path()));
        }
        let file = self.files.iter().find(|file| file.path == path);
        let file = file.ok_or_else(|| format!("{} imports {path}, which doesn't exist", importer.path()))?;
        let body = self.function_body(&url, file.body)?;
        self.script += &format!("{exports} = (() => {{\n{body}}})();\n");
        self.linked.insert(path.to_owned());
        Ok(exports)
    }

    fn function_body(&mut self, url: &ModuleSpecifier, source: &str) -> Result<String, String> {
        let params = ParseParams {
            specifier: url.clone(),
            text: source.into(),
            media_type: MediaType::JavaScript,
            capture_tokens: false,
            scope_analysis: false,
            maybe_syntax: None,
        };
        let parsed = deno_ast::parse_module(params).map_err(|error| error.to_string())?;
        let ProgramRef::Module(module) = parsed.program_ref() else { return Err(format!("{url} is not a module")) };
        let text = |range: SourceRange| parsed.text_info_lazy().range_text(&range);
        let unsupported = |item: &ModuleItem| format!("{}: this can't be linked: {}", url.path(), text(item.range()));

        let mut imports = String::new();
        let mut statements = String::new();
        let mut exports = Vec::new();
        for item in &module.body {
            match item {
                ModuleItem::Stmt(statement) => statements += &format!("{};\n", text(statement.range())),
                ModuleItem::ModuleDecl(ModuleDecl::Import(import)) => {
                    let from = self.import(url, text(import.src.range()))?;
                    for specifier in &import.specifiers {
                        imports += &match specifier {
                            ImportSpecifier::Named(it) => {
                                let name = it.imported.as_ref().map_or(it.local.range(), |name| name.range());
                                format!("const {} = {from}.{};\n", it.local.sym, text(name))
                            }
                            ImportSpecifier::Namespace(it) => format!("const {} = {from};\n", it.local.sym),
                            ImportSpecifier::Default(_) => return Err(unsupported(item)),
                        };
                    }
                }
                ModuleItem::ModuleDecl(ModuleDecl::ExportDecl(export)) => {
                    exports.extend(constant_names(&export.decl).ok_or_else(|| unsupported(item))?);
                    statements += &format!("{};\n", text(export.decl.range()));
                }
                ModuleItem::ModuleDecl(ModuleDecl::ExportNamed(export)) => {
                    let from = export.src.as_ref().map(|name| self.import(url, text(name.range()))).transpose()?;
                    let owner = from.map(|from| format!("{from}.")).unwrap_or_default();
                    for specifier in &export.specifiers {
                        let ExportSpecifier::Named(it) = specifier else { return Err(unsupported(item)) };
                        let name = it.exported.as_ref().unwrap_or(&it.orig);
                        exports.push(format!("{}: {owner}{}", text(name.range()), text(it.orig.range())));
                    }
                }
                ModuleItem::ModuleDecl(ModuleDecl::ExportAll(export)) => {
                    // First, so that the module's own names win.
                    exports.insert(0, format!("...{}", self.import(url, text(export.src.range()))?));
                }
                ModuleItem::ModuleDecl(_) => return Err(unsupported(item)),
            }
        }
        Ok(format!("{imports}{statements}return {{ {} }};\n", exports.join(", ")))
    }
}

/// Nothing for a variable, or for a pattern.
fn constant_names(declaration: &Decl) -> Option<Vec<String>> {
    let name = |pattern: &Pat| pattern.as_ident().map(|it| it.id.sym.to_string());
    match declaration {
        Decl::Fn(function) => Some(vec![function.ident.sym.to_string()]),
        Decl::Class(class) => Some(vec![class.ident.sym.to_string()]),
        Decl::Var(all) if all.kind == VarDeclKind::Const => all.decls.iter().map(|it| name(&it.name)).collect(),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn linked(main: &'static str, other: &'static str) -> Result<String, String> {
        let file = |path: &str, body| Asset { path: path.into(), content_type: "", body };
        link("/app/main.js", &[file("/app/main.js", main), file("/src/other.js", other)])
    }

    #[test]
    fn a_module_runs_once_and_before_its_importer() {
        let main = "import { a as b } from '../src/other.js'; export { a as c } from '../src/other.js'; b('é')";
        assert_eq!(
            linked(main, "export async function a() {}").unwrap(),
            r#"const $modules = {};
$modules["/src/other.js"] = (() => {
async function a() {};
return { a };
})();
$modules["/app/main.js"] = (() => {
const b = $modules["/src/other.js"].a;
b('é');
return { c: $modules["/src/other.js"].a };
})();
"#
        );
    }

    #[test]
    fn what_a_copy_would_get_wrong_is_refused() {
        for (other, why) in [
            ("import '../app/main.js'", "cycle"),
            ("export let a = 1", "can't be linked"),
            ("import './absent.js'", "doesn't exist"),
        ] {
            assert!(linked("import '../src/other.js'", other).unwrap_err().contains(why), "{other}");
        }
    }
}
