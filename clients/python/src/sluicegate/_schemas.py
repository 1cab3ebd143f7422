"""A function's type hints as JSON Schemas, and its input as Python values. Pydantic does the work."""

import functools
import inspect
import json
import sys
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any, Union, cast

import typing_extensions
from pydantic import Field, PydanticUserError, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

# Stands in for a parameter's own default, which may be a secret or a shared object, so it is neither shown nor copied.
OMITTED = object()
NO_SCHEMA = (PydanticUserError, NameError, RecursionError)


class Compact(GenerateJsonSchema):
    """Leaves out what would cost a model tokens and tell it nothing."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def literal_schema(self, schema: core_schema.LiteralSchema) -> JsonSchemaValue:
        return {key: value for key, value in super().literal_schema(schema).items() if key != "type"}


class Parameters:
    """The parameters of a function that a model may set."""

    def __init__(self, function: Callable[..., object]) -> None:
        # What the backend bound with `partial`, such as the signed-in user, isn't the model's to choose.
        bound = function.keywords if isinstance(function, functools.partial) else {}
        every = inspect.signature(function, eval_str=True).parameters

        def collect(**arguments: object) -> dict[str, object]:
            return {name: value for name, value in arguments.items() if value is not OMITTED}

        try:
            settable = [_as_keyword(parameter) for name, parameter in every.items() if name not in bound]
            collect.__signature__ = inspect.Signature(settable)  # type: ignore[attr-defined]
            collect.__annotations__ = {parameter.name: parameter.annotation for parameter in settable}
            self._adapter: TypeAdapter[dict[str, object]] = TypeAdapter(cast(Any, collect))
            self.schema = {"required": [], **self._adapter.json_schema(schema_generator=Compact)}
        except NO_SCHEMA as error:
            why = str(error).partition("\n")[0].partition(". ")[0]
            raise TypeError(f"No schema follows from its types ({why}). Give the tool an input_schema.") from error

    def parse(self, given: object) -> dict[str, object]:
        try:
            return self._adapter.validate_json(json.dumps(given))
        except ValidationError as error:
            raise ValueError(describe(error)) from error


def describe(error: ValidationError) -> str:
    faults = (f"{'.'.join(map(str, fault['loc'])) or 'input'}: {fault['msg']}" for fault in error.errors())
    return f"The input isn't valid. {'; '.join(faults)}"


def output_schema(function: Callable[..., object]) -> dict[str, Any] | None:
    """None when the return type says nothing that holds for a script, which gets JSON text parsed."""
    try:
        hint = inspect.signature(function, eval_str=True).return_annotation
        if hint in (inspect.Signature.empty, str):
            return None
        return TypeAdapter(_for_pydantic(hint)).json_schema(mode="serialization", schema_generator=Compact) or None
    except NO_SCHEMA:
        return None


def _as_keyword(parameter: inspect.Parameter) -> inspect.Parameter:
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise TypeError(f"No schema follows from the parameter {parameter}. Give the tool an input_schema.")
    default = parameter.default
    if default is not parameter.empty and not isinstance(default, FieldInfo):
        default = Field(default_factory=lambda: OMITTED)
    hint = Any if parameter.annotation is parameter.empty else _for_pydantic(parameter.annotation)
    return parameter.replace(kind=parameter.KEYWORD_ONLY, default=default, annotation=hint)


def _for_pydantic(hint: Any) -> Any:
    """Pydantic ignores the text in `Annotated[T, "text"]`, and refuses `typing.TypedDict` on Python 3.11."""
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        text = " ".join(each for each in args[1:] if isinstance(each, str))
        return Annotated[_for_pydantic(args[0]), *args[1:], *([Field(description=text)] if text else [])]
    if origin in (Union, types.UnionType):
        return Union[*map(_for_pydantic, args)]
    if origin in (typing.Required, typing.NotRequired):
        return origin[_for_pydantic(args[0])]
    if isinstance(origin, type) and args:
        return types.GenericAlias(origin, tuple(map(_for_pydantic, args)))
    return _portable_typed_dict(hint) if typing.is_typeddict(hint) and sys.version_info < (3, 12) else hint


@functools.cache
def _portable_typed_dict(hint: Any) -> Any:
    fields = {}
    for name, field in typing.get_type_hints(hint, include_extras=True).items():
        is_marked = typing.get_origin(field) in (typing.Required, typing.NotRequired)
        is_optional = name in hint.__optional_keys__ and not is_marked
        fields[name] = _for_pydantic(typing.NotRequired[field] if is_optional else field)
    return typing_extensions.TypedDict(hint.__name__, fields)  # type: ignore[operator]
