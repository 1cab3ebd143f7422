"""Turns what a model wrote into a module that may `return`, with every line where it was."""

from __future__ import annotations

import ast

RETURN = "__return__"
PASS_ON = "__pass_on__"


def parse(script: str) -> ast.Module:
    lines = script.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    spoken = [at for at, line in enumerate(lines) if line.strip()]
    if spoken and lines[spoken[0]].lstrip().startswith(("```", "~~~")):
        lines[spoken.pop(0)] = ""
        if spoken and not lines[spoken[-1]].strip().strip("`~"):
            lines[spoken.pop()] = ""
    if spoken and lines[spoken[0]][0] in " \t":
        indent = lines[spoken[0]][: -len(lines[spoken[0]].lstrip())]
        lines = [line.removeprefix(indent) for line in lines]
    return ast.parse("\n".join(lines), "script")


def uses(tree: ast.AST, *names: str) -> bool:
    return any(isinstance(node, ast.Name) and node.id in names for node in ast.walk(tree))


def needs(tree: ast.Module) -> list[dict[str, object]]:
    """The tools that it calls, unless it has some way to do without one."""
    nodes = list(ast.walk(tree))
    reached = {id(node.value) for node in nodes if isinstance(node, (ast.Attribute, ast.Subscript))}
    looks = any(isinstance(node, ast.Name) and node.id == "tools" and id(node) not in reached for node in nodes)
    own = any(isinstance(node, ast.arg) and node.arg == "tools" for node in nodes)
    if looks or own or uses(tree, "describe", "search") or any(isinstance(node, ast.ExceptHandler) for node in nodes):
        return []
    calls = sorted((node.lineno, _dotted(node.func)) for node in nodes if isinstance(node, ast.Call))
    named = [(line, path) for line, path in calls if path.startswith("tools.")]
    return [{"tool": path.removeprefix("tools."), "line": line} for line, path in named[:500]]


def as_module(tree: ast.Module) -> ast.Module:
    functions = [node.name for node in tree.body if isinstance(node, ast.FunctionDef)]
    last = tree.body[-1] if tree.body else None
    block = last.body if isinstance(last, ast.If) and uses(last.test, "__name__") else tree.body
    last = block[-1] if block else None
    if isinstance(last, ast.Expr) and isinstance(last.value, ast.Call) and _dotted(last.value.func) in functions:
        block[-1] = ast.copy_location(ast.Return(last.value), last)
    elif last and "main" in functions and not uses(tree, "main"):
        tree.body.append(ast.copy_location(ast.Return(_call("main")), last))
    _Returns().visit(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.ExceptHandler):
            node.body.insert(0, ast.copy_location(ast.Expr(_call(PASS_ON)), node))
    return ast.fix_missing_locations(tree)


class _Returns(ast.NodeTransformer):
    """A `return` outside any function becomes a call. Wrapping the script in one would break `global`."""

    def visit_Return(self, node: ast.Return) -> ast.AST:
        return ast.copy_location(ast.Expr(_call(RETURN, node.value or ast.Constant(None))), node)

    def visit_FunctionDef(self, node: ast.AST) -> ast.AST:
        return node

    visit_AsyncFunctionDef = visit_FunctionDef


def _call(name: str, *args: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(args), [])


def _dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        return f"{_dotted(node.value)}.{node.slice.value!s}"
    return node.id if isinstance(node, ast.Name) else "?"
