"""Functions as tools."""

import functools
import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Generic, ParamSpec, TypeVar, Unpack, cast

from ._rpc import on_wire
from ._schemas import Parameters, output_schema
from .protocol import Inspection, ToolSpec, ToolSpecOptions

P = ParamSpec("P")
R = TypeVar("R")

Inspected = Inspection | Awaitable[Inspection | None] | None


class Declaration(ToolSpecOptions, total=False):
    """What the gate should know about a tool. Its functions get the input as JSON, and may be `async`."""

    inspect: Callable[[Any], Inspected]
    """Gets the input before the call is judged, and says what it really does. It must change nothing."""
    undo: Callable[[Any, Any], object]
    """Gets a call's input and output, and takes it back."""
    redo: Callable[[Any, Any], object]
    """Gets the same after an Undo, and makes the change again. To change the output, it returns `{"output": new}`."""


@dataclass(frozen=True)
class Tool(Generic[P, R]):
    """A function, and what the gate should know about it. Make one with `tool`."""

    function: Callable[P, R]
    spec: ToolSpec
    _declared: Declaration = field(default_factory=Declaration, repr=False)
    _parameters: Parameters | None = field(default=None, repr=False)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)


def tool(*, name: str | None = None, **declared: Unpack[Declaration]) -> Callable[[Callable[P, R]], Tool[P, R]]:
    """Makes a function a tool. It gets the input as keyword arguments, in a thread unless it is `async`.

    Its name, docstring and type hints give the `name`, `description` and schemas that aren't given here.
    """

    def declare(function: Callable[P, R]) -> Tool[P, R]:
        inner = function.func if isinstance(function, functools.partial) else function
        if inspect.isasyncgenfunction(function):
            raise TypeError(f"{name or inner.__name__} yields, so calling it would run nothing. Have it return a list.")
        spec = {"name": name or inner.__name__, "description": inspect.getdoc(inner), **on_wire(declared)}
        for key in ("inspect", "undo", "redo"):
            if key in spec and not callable(spec.pop(key)):
                raise TypeError(f"The {key} of {spec['name']} must be a function.")
        spec |= {key: True for key in ("inspect", "undo") if key in declared}
        if "undo" in declared and "redo" not in declared:
            spec["redo"] = False
        parameters = None
        if spec.get("inputSchema") is None:
            parameters = Parameters(function)
            spec["inputSchema"] = parameters.schema
        if "outputSchema" not in spec and (schema := output_schema(function)):
            spec["outputSchema"] = schema
        return Tool(function, cast(ToolSpec, spec), declared, parameters)

    return declare


def arguments_for(called: Tool[..., Any], given: dict[str, object]) -> dict[str, object]:
    """An input as the function's keyword arguments."""
    if called._parameters:
        return called._parameters.parse(given)
    # A loose schema lets any key through, which mustn't reach a parameter that the backend kept to itself.
    function = called.function
    bound = function.keywords if isinstance(function, functools.partial) else {}
    parameters = inspect.signature(function).parameters
    listed = called.spec["inputSchema"].get("properties", parameters)
    for name in given:
        if name in bound or (name in parameters and name not in listed):
            raise TypeError(f"{called.spec['name']} has no argument {name!r}.")
    return given
