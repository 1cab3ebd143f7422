"""Finds a name that nothing defines, on a line that will surely be reached, so that the run fails before any call."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Collection, Iterator

# With one of these a script may define names that its text doesn't show.
DEFINERS = {"*", "globals", "locals", "vars", "exec", "setattr", "builtins", "__builtins__", "__main__"}
# After one of these the next line may not be reached.
LEAVERS = {"exit", "quit", "_exit", "__return__"}
# Where a node has the name that it binds.
BINDING_FIELDS = ("name", "asname", "arg", "rest")


def bound_names(tree: ast.AST) -> set[str]:
    """Every name that the script binds, in any scope."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif not isinstance(node, ast.keyword):
            fields = (getattr(node, field, None) for field in BINDING_FIELDS)
            names.update(name.partition(".")[0] for name in fields if isinstance(name, str))
    return names


def first_unknown(tree: ast.Module, defined: Collection[str]) -> ast.Name | None:
    bound = bound_names(tree)
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    unknown = {name for name in used - bound - vars(builtins).keys() if name not in defined and name[:2] != "__"}
    if not unknown or DEFINERS & (bound | used):
        return None
    return next((name for name in _Reach(tree).block(tree.body) if name.id in unknown), None)


class _Reach:
    """Yields the names that are read whatever the tools answer, unless an error ends the run first."""

    def __init__(self, tree: ast.Module) -> None:
        functions = (node for node in tree.body if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)))
        self.functions = {node.name: node for node in functions if not node.decorator_list}

    def block(self, statements: list[ast.stmt], is_in_a_loop: bool = False) -> Iterator[ast.Name]:
        for statement in statements:
            if isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'":
                yield from self.block(statement.body, is_in_a_loop)
            elif isinstance(statement, ast.While) and ast.unparse(statement.test) == "True":
                yield from self.block(statement.body, True)
            elif isinstance(statement, (ast.If, ast.While, ast.Assert)):
                yield from self.expression(statement.test)
            elif isinstance(statement, ast.For):
                yield from self.expression(statement.iter)
                yield from self.block(statement.body if _has_items(statement.iter) else [], True)
            elif isinstance(statement, ast.Try) and not statement.handlers:
                if not any(map(_may_leave, statement.finalbody)):
                    yield from self.block(statement.body, is_in_a_loop)
            elif isinstance(statement, (ast.Expr, ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Return)):
                yield from self.expression(statement.value)
            if _may_leave(statement) or (is_in_a_loop and _may_jump(statement)):
                return

    def expression(self, node: ast.AST | None, is_awaited: bool = False) -> Iterator[ast.Name]:
        if isinstance(node, ast.Name):
            yield node
        elif isinstance(node, ast.BoolOp):
            yield from self.expression(node.values[0])
        elif isinstance(node, ast.IfExp):
            yield from self.expression(node.test)
        elif isinstance(node, ast.Compare):
            yield from self.expression(node.left)
            yield from self.expression(node.comparators[0])
        elif isinstance(node, (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)):
            yield from self.expression(node.generators[0].iter)
        elif node is not None and not isinstance(node, ast.Lambda):
            callee = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
            for part in ast.iter_child_nodes(node):
                yield from self.expression(part, isinstance(node, ast.Await) or callee in ("asyncio.run", "__return__"))
            function = self.functions.get(callee)
            if function and (is_awaited or isinstance(function, ast.FunctionDef)):
                yield from self.block(self.functions.pop(callee).body)


def _has_items(node: ast.expr) -> bool:
    if isinstance(node, (ast.List, ast.Tuple)):
        return any(not isinstance(item, ast.Starred) for item in node.elts)
    return re.fullmatch(r"range\([1-9]\d*\)", ast.unparse(node)) is not None


def _may_jump(node: ast.AST) -> bool:
    return any(isinstance(part, (ast.Break, ast.Continue)) for part in ast.walk(node))


def _may_leave(node: ast.AST) -> bool:
    if isinstance(node, (ast.Return, ast.Raise, ast.Yield, ast.YieldFrom)):
        return True
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        return any(_ends_the_run(part) for part in ast.walk(node))
    return _ends_the_run(node) or any(map(_may_leave, ast.iter_child_nodes(node)))


def _ends_the_run(node: ast.AST) -> bool:
    return getattr(node, "id", getattr(node, "attr", "")) in (*LEAVERS, "SystemExit")
