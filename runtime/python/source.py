"""Turns what a model wrote into a module that may `return`, with every line where it was."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Mapping

RETURN = "__return__"
PASS_ON = "__pass_on__"
FENCES = ("```", "~~~")


def parse(script: str) -> ast.Module:
    lines = _unfenced(script.replace("\r\n", "\n").replace("\r", "\n").split("\n"))
    first = next((line for line in lines if line.strip()), "")
    if indent := first[: len(first) - len(first.lstrip(" \t"))]:
        lines = [line.removeprefix(indent) for line in lines]
    return ast.parse("\n".join(lines), "script")


def _unfenced(lines: list[str]) -> list[str]:
    """Blanks a Markdown fence, and the sentences before and after it."""
    opening = next((at for at, line in enumerate(lines) if any(fence in line for fence in FENCES)), None)
    if opening is None:
        return lines
    before, language = re.split("```+|~~~+", lines[opening], maxsplit=1)
    # In code, a fence can only be in a comment or a string.
    if before.strip() and (not re.fullmatch(r"\w*\s*", language) or "#" in before or before.rstrip()[-1] not in ".:"):
        return lines
    if not all(map(_is_prose, [*lines[:opening], before])):
        return lines
    closings = (at for at in range(len(lines) - 1, opening, -1) if re.fullmatch(r"\s*[`~]+\s*", lines[at]))
    closing = next(closings, len(lines))
    if not all(map(_is_prose, lines[closing + 1 :])) or "".join(lines[opening + 1 : closing]).count('"""') % 2:
        closing = len(lines)
    return [""] * (opening + 1) + lines[opening + 1 : closing]


def _is_prose(line: str) -> bool:
    line = re.sub("`[^`]*`", "", line).rstrip(" \t*")
    if any(mark in line for mark in ('"""', "'''")):
        return False
    start = re.split("[(={;]", line, maxsplit=1)[0]
    starts_a_sentence = start[:1].isupper() and " " in start.rstrip()
    return line.endswith(tuple(".:!?…。\uff1a")) or start == line or starts_a_sentence


def uses(tree: ast.AST, *names: str) -> bool:
    return any(isinstance(node, ast.Name) and node.id in names for node in ast.walk(tree))


def needs(tree: ast.Module, bare: Mapping[str, str]) -> list[dict[str, object]]:
    """The tools that it calls, unless it has some way to do without one. `bare` has the full name of each bare one."""
    nodes = list(ast.walk(tree))
    reached = {id(node.value) for node in nodes if isinstance(node, (ast.Attribute, ast.Subscript))}
    looks = any(isinstance(node, ast.Name) and node.id == "tools" and id(node) not in reached for node in nodes)
    own = any(isinstance(node, ast.arg) and node.arg == "tools" for node in nodes)
    catches = any(isinstance(node, ast.ExceptHandler) for node in nodes)
    collects = any(isinstance(node, ast.keyword) and node.arg == "return_exceptions" for node in nodes)
    if looks or own or catches or collects or uses(tree, "describe", "search"):
        return []
    calls = sorted((node.lineno, _tool(node, bare)) for node in nodes if isinstance(node, ast.Call))
    return [{"tool": tool, "line": line} for line, tool in calls if tool][:500]


def needs_a_model(tree: ast.Module) -> list[dict[str, object]]:
    """No `except` can make up for a model, and would only hide that there is none."""
    lines = [node.lineno for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id == "infer"]
    return [{"tool": "sluicegate:infer", "line": min(lines)}] if lines else []


def as_module(tree: ast.Module, bare: Mapping[str, str]) -> ast.Module:
    functions = [node.name for node in tree.body if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))]
    last = tree.body[-1] if tree.body else None
    block = last.body if isinstance(last, ast.If) and uses(last.test, "__name__") else tree.body
    last = block[-1] if block else None
    if isinstance(last, ast.Expr) and _calls_own(last.value, functions):
        block[-1] = ast.copy_location(ast.Return(last.value), last)
    elif last and "main" in functions and not uses(tree, "main"):
        tree.body.append(ast.copy_location(ast.Return(_call("main")), last))
    elif isinstance(last, ast.Expr) and not _is_for_effect(last.value, bare):
        block[-1] = ast.copy_location(ast.Return(last.value), last)
    _Returns().visit(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.ExceptHandler):
            node.body.insert(0, ast.copy_location(ast.Expr(_call(PASS_ON)), node))
    return ast.fix_missing_locations(tree)


def _calls_own(node: ast.expr, functions: Collection[str]) -> bool:
    """Whether it calls one of the script's functions, through any `await` or `asyncio.run`."""
    if isinstance(node, ast.Await):
        return _calls_own(node.value, functions)
    if not isinstance(node, ast.Call):
        return False
    name = _dotted(node.func)
    runs = name in ("run", "asyncio.run") or name.endswith(".run_until_complete")
    return name in functions or (runs and bool(node.args) and _calls_own(node.args[0], functions))


def _is_for_effect(node: ast.expr, bare: Mapping[str, str]) -> bool:
    """A closing call may give every answer that the script read, which the model didn't ask to see."""
    if isinstance(node, ast.BoolOp):
        return _is_for_effect(node.values[-1], bare)
    if isinstance(node, ast.IfExp):
        return _is_for_effect(node.body, bare) or _is_for_effect(node.orelse, bare)
    if isinstance(node, ast.ListComp) and isinstance(node.elt, ast.Call):
        return bool(_tool(node.elt, bare)) or _dotted(node.elt.func) == "print"
    if isinstance(node, ast.ListComp):
        return isinstance(node.elt, ast.Await)
    return isinstance(node, (ast.Call, ast.Await, ast.NamedExpr)) or getattr(node, "value", None) is ...


def _tool(call: ast.Call, bare: Mapping[str, str]) -> str:
    """What would follow `tools.` in the name of the tool that it calls, if it calls one."""
    first, dot, rest = _dotted(call.func).partition(".")
    return rest if first == "tools" else bare[first] + dot + rest if first in bare else ""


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
