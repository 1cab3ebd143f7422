"""Writes src/sluicegate/protocol.py from protocol/schema.json. With --check it only says whether that is current.

datamodel-code-generator 0.114 isn't used, because it gives the events' types numbered names such as `Event1`.
"""

import json
import keyword
import re
import sys
import textwrap
from pathlib import Path
from typing import Any

Node = dict[str, Any]

HERE = Path(__file__).resolve().parent
TARGET = HERE / "src/sluicegate/protocol.py"
SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
# The params whose optional fields the client takes as keyword arguments.
OPTIONS = ["Open", "ToolSpec", "ReportTaint", "RunScript", "Respond", "Undo", "CreateToken"]
OPTIONS += ["ListConversations", "ListActivity", "ListQuestions", "ListGrants"]
HEADER = '''"""The wire types. Generated from protocol/schema.json by `python generate.py`. Don't edit it."""

from typing import Any, Literal, NotRequired, TypeAlias, TypedDict
'''


class Module:
    """Declarations, each after those that it names."""

    def __init__(self, definitions: dict[str, Node]) -> None:
        self.definitions = definitions
        self.blocks: dict[str, str] = {}

    def declare(self, name: str) -> str:
        node = self.definitions[name]
        if name in self.blocks:
            return name
        if node.get("type") != "object":
            self.blocks[name] = alias(name, self.union(node), node)
        elif "oneOf" in node:
            self.blocks[name] = alias(name, [self.variant(name, node, each) for each in node["oneOf"]], node)
        else:
            self.blocks[name] = self.record(name, "TypedDict", node)
        return name

    def variant(self, parent: str, shared: Node, node: Node) -> str:
        name: str = node["properties"]["type"]["const"].title().replace(".", "") + parent
        own = {
            "properties": node["properties"] | shared["properties"],
            "required": node["required"] + shared["required"],
        }
        self.blocks[name] = self.record(name, self.union(node)[0], node | own)
        return name

    def options(self, name: str) -> None:
        node = self.definitions[name]
        # The client takes functions in place of these.
        positional = [*node.get("required", []), "tools", "inspect", "undo", "redo", "model"]
        if name == "Open":
            positional.append("after")  # The client gives this itself, when it reconnects.
        fields = {snake(key): field for key, field in node["properties"].items() if key not in positional}
        own = {"properties": fields, "required": [], "description": f"`{name}`'s options, as keyword arguments."}
        self.blocks[f"{name}Options"] = self.record(f"{name}Options", "TypedDict", node | own)

    def record(self, name: str, base: str, node: Node) -> str:
        # Params, which refuse unknown fields, may hold null. The host itself leaves an absent field out.
        takes_null = node.get("additionalProperties") is False
        fields = {}
        for key, field in node.get("properties", {}).items():
            kind = " | ".join(each for each in self.union(field) if takes_null or each != "None")
            fields[key] = kind if key in node.get("required", []) else f"NotRequired[{kind}]"
        if any(map(keyword.iskeyword, fields)):
            pairs = "".join(f'        "{key}": {kind},\n' for key, kind in fields.items())
            return f'{name} = TypedDict(\n    "{name}",\n    {{\n{pairs}    }},\n)\n{doc(node, "")}'
        body = "".join(f"    {key}: {kind}\n{doc(node['properties'][key], '    ')}" for key, kind in fields.items())
        return f"class {name}({base}):\n" + "\n".join(filter(None, [doc(node, "    "), body]))

    def union(self, node: Node) -> list[str]:
        """The alternatives of a type."""
        if "$ref" in node:
            return [self.declare(node["$ref"].rsplit("/", 1)[1])]
        choices = node.get("oneOf") or node.get("anyOf") or ([node] if "const" in node else [])
        if choices and all("const" in each for each in choices):
            return [f"Literal[{', '.join(json.dumps(each['const']) for each in choices)}]"]
        if choices:
            return [kind for each in choices for kind in self.union(each)]
        if "type" not in node:
            return ["Any"]
        kinds = node["type"] if isinstance(node["type"], list) else [node["type"]]
        return [self.kind(each, node) for each in kinds]

    def kind(self, name: str, node: Node) -> str:
        """The Python type for one of a node's JSON types."""
        if name == "array":
            return f"list[{' | '.join(self.union(node['items']))}]"
        if name == "object":
            values = node["additionalProperties"]
            return f"dict[str, {'Any' if values is True else ' | '.join(self.union(values))}]"
        return SCALARS[name]


def alias(name: str, kinds: list[str], node: Node) -> str:
    line = f"{name}: TypeAlias = {' | '.join(kinds)}"
    if len(line) > 120:
        line = f"{name}: TypeAlias = (\n{wrap(' | '.join(kinds), '    ')})"
    return f"{line}\n{doc(node, '')}"


def doc(node: Node, indent: str) -> str:
    return wrap(f'"""{node["description"]}"""', indent) if "description" in node else ""


def wrap(text: str, indent: str) -> str:
    return textwrap.fill(text, 120, initial_indent=indent, subsequent_indent=indent) + "\n"


def snake(name: str) -> str:
    name = re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)
    return f"{name}_" if keyword.iskeyword(name) else name


def main() -> None:
    module = Module(json.loads((HERE / "../../protocol/schema.json").read_text("utf-8"))["$defs"])
    for name in module.definitions:
        module.declare(name)
    for name in OPTIONS:
        module.options(name)
    text = HEADER + "\n" + "\n\n".join(module.blocks.values())
    if "--check" not in sys.argv:
        TARGET.write_text(text, "utf-8")
    elif TARGET.read_text("utf-8") != text:
        sys.exit("src/sluicegate/protocol.py doesn't match protocol/schema.json. Run `python generate.py`.")


if __name__ == "__main__":
    main()
