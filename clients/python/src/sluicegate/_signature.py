"""The JSON Schema of a function's arguments."""

import functools
import inspect
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any, Literal, Union

SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def input_schema(function: Callable[..., object]) -> dict[str, Any]:
    # What the backend bound with `partial`, such as the signed-in user, isn't the model's to choose.
    bound = function.keywords if isinstance(function, functools.partial) else {}
    properties, required = {}, []
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        if name in bound:
            continue
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"No schema follows from the parameter {parameter}. Give the tool an input_schema.")
        properties[name] = _schema(parameter.annotation)
        if parameter.default is parameter.empty:
            required.append(name)
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _schema(hint: Any) -> dict[str, Any]:
    origin, args = typing.get_origin(hint) or hint, typing.get_args(hint)
    if hint in (Any, object, inspect.Parameter.empty):
        return {}
    if origin in SCALARS:
        return {"type": SCALARS[origin]}
    if origin is Annotated:
        description = " ".join(text for text in args[1:] if isinstance(text, str))
        return _schema(args[0]) | ({"description": description} if description else {})
    if origin is Literal:
        return {"enum": list(args)}
    if origin in (Union, types.UnionType):
        return {"anyOf": [_schema(each) for each in args]}
    if origin is list:
        return {"type": "array", "items": _schema(args[0] if args else Any)}
    if origin is dict:
        return {"type": "object", "additionalProperties": _schema(args[1] if args else Any)}
    raise TypeError(f"No schema follows from the type {hint!r}. Give the tool an input_schema.")
