"""Finds the calls whose results a script awaits. Those wait their turn; any other call of a tool is synchronous.

It follows each awaited value back through names, containers and the script's own functions. A call that it misses is
made synchronously, and awaiting its answer gives that answer.
"""

from __future__ import annotations

import ast
from collections import defaultdict

AWAITABLE = "__awaitable__"
DEFERRED = "__deferred__"

# asyncio's functions, each with how many containers lie round the awaitables in its arguments.
TAKERS = {"gather": 0, "wait_for": 0, "shield": 0, "run": 0, "ensure_future": 0, "wait": 1, "as_completed": 1}
# These are also methods of a loop or a task group.
METHODS = ("create_task", "run_until_complete")
# Each gives the items of its arguments, inside this many more containers.
REPACKERS = {"list": 0, "tuple": 0, "set": 0, "reversed": 0, "islice": 0, "zip": 1, "enumerate": 1, "batched": 1}
DEEPEST = 4


def defer_awaited_calls(tree: ast.Module) -> None:
    nodes = list(ast.walk(tree))
    flow = _Flow(nodes)
    for node in nodes:
        if isinstance(node, ast.Await):
            flow.follow(node.value, 0)
        elif isinstance(node, ast.Call) and (depth := flow.taken_at(node.func)) is not None:
            for argument in node.args[: None if _last_name(node.func) == "gather" else 1]:
                flow.follow(argument, depth)
    flow.follow_functions()
    for node in nodes:
        if isinstance(node, ast.Await):
            node.value = _wrapped(AWAITABLE, node.value)
        elif isinstance(node, ast.Call) and node in flow.calls:
            node.func = _wrapped(DEFERRED, node.func, ast.Constant(node.lineno))
        elif isinstance(node, ast.Call) and node in flow.maps:
            node.args[0] = _wrapped(DEFERRED, node.args[0], ast.Constant(node.lineno))


class _Flow:
    """A depth says how many lists or dicts lie between an expression and the awaitables in it."""

    def __init__(self, nodes: list[ast.AST]) -> None:
        self.calls: set[ast.Call] = set()
        self.maps: set[ast.Call] = set()
        self.seen: set[tuple[ast.expr, int]] = set()
        # What each name is given, and how much deeper the name's own value lies in that.
        self.sources: defaultdict[str, list[tuple[ast.expr, int]]] = defaultdict(list)
        # What each of the script's synchronous functions returns, and the depths at which its uses are awaited.
        self.returns: dict[str, list[ast.expr]] = {}
        self.awaited_uses: defaultdict[str, dict[ast.expr, int]] = defaultdict(dict)
        self.uses: defaultdict[str, set[ast.expr]] = defaultdict(set)
        self.subscripted: set[str] = set()
        self.modules = {"asyncio"}
        self.imported: dict[str, str] = {}
        self.parameters: dict[str, list[str]] = {}
        for node in nodes:
            self._declare(node)
        for node in nodes:
            self._assign(node)

    def taken_at(self, function: ast.expr) -> int | None:
        """The depth of the awaitables that this function takes, if it is one of asyncio's."""
        name = self.imported.get(function.id, "") if isinstance(function, ast.Name) else ""
        if isinstance(function, ast.Attribute) and _last_name(function.value) != "tools":
            name = function.attr if function.attr in METHODS or _last_name(function.value) in self.modules else ""
        return 0 if name in METHODS else TAKERS.get(name)

    def follow(self, node: ast.expr, depth: int) -> None:
        if not 0 <= depth <= DEEPEST or (node, depth) in self.seen:
            return
        self.seen.add((node, depth))
        parts: list[tuple[ast.expr, int]] = []
        if isinstance(node, ast.Call):
            parts = self._follow_call(node, depth)
        # A name that is subscripted somewhere holds an answer there.
        elif isinstance(node, ast.Name) and not (depth == 0 and node.id in self.subscripted):
            parts = self.sources[node.id]
        elif isinstance(node, ast.Starred):
            parts = [(node.value, 1)]
        elif isinstance(node, ast.Subscript):
            parts = [(node.value, 0 if isinstance(node.slice, ast.Slice) else 1)]
        elif isinstance(node, (ast.List, ast.Tuple, ast.Set)):
            parts = [(item, -1) for item in node.elts]
        elif isinstance(node, ast.Dict):
            parts = [(item, -1) for item in node.values]
        elif isinstance(node, (ast.ListComp, ast.SetComp, ast.GeneratorExp)):
            parts = [(node.elt, -1)]
        elif isinstance(node, ast.DictComp):
            parts = [(node.value, -1)]
        elif isinstance(node, ast.IfExp):
            parts = [(node.body, 0), (node.orelse, 0)]
        elif isinstance(node, ast.BinOp) and depth > 0:
            parts = [(node.left, 0), (node.right, 0)]
        for part, deeper in parts:
            self.follow(part, depth + deeper)

    def follow_functions(self) -> None:
        """Goes on into what a synchronous function returns, if every use of that function is awaited."""
        known = -1
        while known < len(self.seen):
            known = len(self.seen)
            for name, uses in list(self.awaited_uses.items()):
                if name in self.returns and uses.keys() == self.uses[name]:
                    for value in self.returns[name]:
                        self.follow(value, max(uses.values()))

    def _follow_call(self, call: ast.Call, depth: int) -> list[tuple[ast.expr, int]]:
        function, name = call.func, _last_name(call.func)
        if isinstance(function, ast.Name):
            self.awaited_uses[name][function] = depth
        if depth == 0:
            self.calls.add(call)
        elif name in REPACKERS:
            return [(argument, -REPACKERS[name]) for argument in call.args]
        elif name in ("values", "items") and isinstance(function, ast.Attribute):
            return [(function.value, 0 if name == "values" else -1)]
        elif name == "map" and depth == 1 and call.args:
            self.maps.add(call)
            if isinstance(mapped := call.args[0], ast.Lambda):
                return [(mapped.body, -1)]
            self.awaited_uses[_last_name(mapped)][mapped] = 0
        return []

    def _declare(self, node: ast.AST) -> None:
        if isinstance(node, ast.Import):
            self.modules.update(alias.asname or alias.name for alias in node.names if alias.name == "asyncio")
        elif isinstance(node, ast.ImportFrom) and node.module == "asyncio":
            self.imported.update({alias.asname or alias.name: alias.name for alias in node.names})
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            self.parameters[node.name] = [parameter.arg for parameter in node.args.posonlyargs + node.args.args]
            if isinstance(node, ast.FunctionDef):
                self.returns[node.name] = _returned(node)
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Lambda):
            self.returns[_last_name(node.targets[0])] = [node.value.body]
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            self.uses[node.id].add(node)
        elif isinstance(node, ast.Subscript) or (isinstance(node, ast.Attribute) and node.attr == "get"):
            self.subscripted.add(node.value.id if isinstance(node.value, ast.Name) else "")

    def _assign(self, node: ast.AST) -> None:
        if isinstance(node, ast.Assign):
            for target in node.targets:
                self._give(target, node.value, 0)
        elif isinstance(node, (ast.AnnAssign, ast.AugAssign, ast.NamedExpr)) and node.value:
            self._give(node.target, node.value, 0)
        elif isinstance(node, (ast.For, ast.comprehension)):
            self._give(node.target, node.iter, 1)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.args:
            if node.func.attr in ("append", "add", "extend"):
                self._give(node.func.value, node.args[0], 0 if node.func.attr == "extend" else -1)
        elif isinstance(node, ast.Call) and (names := self.parameters.get(_last_name(node.func))):
            for name, argument in [*zip(names, node.args), *((word.arg or "", word.value) for word in node.keywords)]:
                self.sources[name].append((argument, 0))

    def _give(self, target: ast.expr, value: ast.expr, deeper: int) -> None:
        if isinstance(target, ast.Name):
            self.sources[target.id].append((value, deeper))
        elif isinstance(target, ast.Subscript):
            self._give(target.value, value, deeper - 1)
        elif isinstance(target, (ast.Tuple, ast.List)):
            if isinstance(value, ast.Tuple) and deeper == 0 and len(value.elts) == len(target.elts):
                for part, item in zip(target.elts, value.elts):
                    self._give(part, item, 0)
            else:
                for part in target.elts:
                    self._give(part, value, deeper + 1)


def _returned(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.Return):
        return [node.value] if node.value else []
    own = (part for part in ast.iter_child_nodes(node) if not isinstance(part, (ast.FunctionDef, ast.AsyncFunctionDef)))
    return [value for part in own for value in _returned(part)]


def _last_name(node: ast.expr) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _wrapped(name: str, node: ast.expr, *more: ast.expr) -> ast.Call:
    return ast.copy_location(ast.Call(ast.Name(name, ast.Load()), [node, *more], []), node)
