"""What a call answers in a look-ahead, when it isn't run and the shape of its answer is unknown."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from typing import Any

# Keys with a fixed value: the call succeeded.
FAILURES = ("error", "errors", "err", "isError", "is_error", "failed")
FIXED: dict[str, object] = {"ok": True, "success": True, **dict.fromkeys(FAILURES)}
# Methods that search it find nothing, as in an empty text.
SEARCHES = {"startswith": False, "endswith": False, "find": -1, "rfind": -1, "count": 0}

_decode = json.JSONDecoder.decode


def stand_in_answer(marks: dict[str, Any]) -> StandIn:
    """The stand-in for a whole answer. From now on `json.loads` gives any stand-in back as it is."""

    def decode(self: json.JSONDecoder, text: str) -> Any:
        return text if isinstance(text, StandIn) else _decode(self, text)

    json.JSONDecoder.decode = decode  # type: ignore[assignment, method-assign]
    answer = StandIn(marks)
    vars(answer)["items"].update(marks["fields"])
    return answer


def _number(value: object) -> Any:
    """A stand-in is a made-up number in arithmetic."""
    return vars(value)["marks"]["number"] if type(value) is StandIn else value


class StandIn(str):
    """Any key or attribute is another stand-in. Its text is `open`, the JSON Pointer of the path taken, then `close`.

    It is a `str` so that `join`, `json.dumps` and the like take it.
    """

    def __new__(cls, marks: dict[str, Any], pointer: str = "", parent: Any = None, name: str = "") -> StandIn:
        self = super().__new__(cls, marks["open"] + pointer + marks["close"])
        # `items` holds what was read or assigned, so that it is the same the next time.
        vars(self).update(marks=marks, pointer=pointer, parent=parent, name=name, items=dict(FIXED))
        return self

    def __getitem__(self, key: object) -> Any:
        if isinstance(key, slice):
            return self
        own, name = vars(self), str(key)
        if name not in own["items"]:
            token = name.replace("~", "~0").replace("/", "~1")
            own["items"][name] = StandIn(own["marks"], f"{own['pointer']}/{token}", self, name)
        return own["items"][name]

    def __setitem__(self, key: object, value: object) -> None:
        vars(self)["items"][str(key)] = value

    def __delitem__(self, key: object) -> None:
        self[key] = None

    __setattr__ = __setitem__

    def __getattribute__(self, name: str) -> Any:
        # Scripts often check `isinstance(answer, dict)` before they read a key.
        if name == "__class__":
            return dict
        return super().__getattribute__(name) if name.startswith("__") else self[name]

    def __call__(self, *args: object, **_: object) -> Any:
        """The attribute turned out to be a method."""
        parent, name = vars(self)["parent"], vars(self)["name"]
        # It was taken for a callback, as in `re.sub("ID", draft["id"], text)`.
        if args and type(args[0]).__name__ == "Match":
            return self
        if name in ("get", "pop", "setdefault") and args:
            found = parent[args[0]]
            return args[1] if found is None and len(args) > 1 else found
        return SEARCHES.get(name, parent)

    def __iter__(self) -> Iterator[Any]:
        """Empty, except in `a, b = answer`, which gets as many items as it names."""
        import opcode

        caller = sys._getframe(1)
        operation, count = caller.f_code.co_code[caller.f_lasti : caller.f_lasti + 2]
        return (self[at] for at in range(count if opcode.opname[operation].startswith("UNPACK_") else 0))

    def __len__(self) -> int:
        return 0

    def __bool__(self) -> bool:
        return True

    def __contains__(self, key: object) -> bool:
        return str(key).lower() not in map(str.lower, FAILURES)

    def __format__(self, spec: str) -> str:
        return format(_number(self), spec) if spec.endswith(("f", "%", ",")) else str(self)

    def __add__(self, other: object) -> Any:
        if isinstance(other, (int, float)):
            return _number(self) + other
        return str(self) + str(other) if isinstance(other, str) else self

    def __radd__(self, other: object) -> Any:
        if isinstance(other, (int, float)):
            return other + _number(self)
        return str(other) + str(self) if isinstance(other, str) else other if isinstance(other, list) else self

    def __sub__(self, other: object) -> Any:
        return _number(self) - _number(other)

    def __rsub__(self, other: Any) -> Any:
        return other - _number(self)

    def __mul__(self, other: object) -> Any:
        return _number(self) * _number(other)

    def __truediv__(self, other: object) -> Any:
        return _number(self) / _number(other)

    def __floordiv__(self, other: object) -> Any:
        return _number(self) // _number(other)

    def __round__(self, digits: int | None = None) -> Any:
        return round(_number(self), digits)

    def __float__(self) -> float:
        return float(_number(self))

    def __int__(self) -> int:
        return int(_number(self))

    def _unchanged(self, *_: object) -> Any:
        return self

    def _unordered(self, _: object) -> bool:
        return False

    __rmul__ = __mul__
    __copy__ = __deepcopy__ = _unchanged
    __lt__ = __le__ = __gt__ = __ge__ = _unordered
