"""Writes the reference pages that come from the two schemas and the command line's help. `./x reference` runs it."""

import json
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
Schema = dict[str, Any]
CODE = re.compile(r"(`[^`]*`)")


def prose(text: str) -> str:
    """One line of Markdown, in which only code spans are markup."""
    parts = CODE.split(" ".join(text.split()))
    return "".join(part if CODE.fullmatch(part) else re.sub(r"([*<$])", r"\\\1", part) for part in parts)


def table(headings: list[str], rows: Iterable[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def page(title: str, source: str, blocks: Iterable[str]) -> str:
    notice = f"<!-- Generated from {source} by `./x reference`. Edit the Rust source, not this page. -->"
    return "\n\n".join([f"# {title}", notice, *filter(None, blocks)]) + "\n"


def choices(schema: Schema) -> list[Schema]:
    """The alternatives of a union, apart from null. Any other schema is its own only choice."""
    alternatives = schema.get("anyOf") or schema.get("oneOf") or [schema]
    return [choice for choice in alternatives if choice.get("type") != "null"]


def referred(schema: Schema) -> str:
    """The name of the definition that it refers to, if any."""
    return str(choices(schema)[0].get("$ref", "")).split("/")[-1]


class Types:
    """Words for the types of one schema. Objects and described enums are linked to, and the rest is spelled out."""

    def __init__(self, path: str, links: bool) -> None:
        self.root: Schema = json.loads((ROOT / path).read_text("utf-8"))
        self.definitions: dict[str, Schema] = self.root["$defs"]
        self.links = links

    def has_section(self, name: str) -> bool:
        definition = self.definitions[name]
        return self.links and bool(definition.get("properties") or definition.get("oneOf"))

    def name(self, schema: Schema) -> str:
        return " or ".join(dict.fromkeys(self._name_one(choice) for choice in choices(schema)))

    def _name_one(self, schema: Schema) -> str:
        if referred(schema) == "Empty":
            return "`{}`"
        if name := referred(schema):
            return f"[{name}](#{name.lower()})" if self.has_section(name) else self.name(self.definitions[name])
        if "const" in schema or "enum" in schema:
            return " or ".join(f"`{value}`" for value in schema.get("enum") or [schema["const"]])
        if isinstance(schema.get("items"), dict):
            return f"list of {self.name(schema['items'])}"
        if isinstance(schema.get("additionalProperties"), dict):
            return f"map of {self.name(schema['additionalProperties'])}"
        kinds = schema.get("type", "any")
        return " or ".join(kind for kind in ([kinds] if isinstance(kinds, str) else kinds) if kind != "null")

    def meaning(self, schema: Schema) -> str:
        return prose(schema.get("description") or self.definitions.get(referred(schema), {}).get("description", ""))


def protocol() -> Iterator[str]:
    types = Types("protocol/schema.json", links=True)
    root = types.root
    yield "Every JSON-RPC message and its fields. [Transports](transports.md) says what each method does."
    yield "A `?` marks a field that may be absent. Times are in milliseconds since the epoch."
    yield prose(root["description"])

    def message(name: str, params: Schema, result: Schema | None) -> list[str]:
        return [f"`{name}`", types.name(params), types.name(result) if result else ""]

    yield "## Methods"
    methods = [message(name, method["params"], method["result"]) for name, method in root["methods"].items()]
    yield table(["Method", "Params", "Result"], methods)
    for title, key in ("From the host", "fromHost"), ("From a backend, about its calls", "duringInvoke"):
        sent = {name: params for name, params in root[key].items() if not name.endswith(".result")}
        yield f"## {title}"
        rows = [message(name, params, root[key].get(f"{name}.result")) for name, params in sent.items()]
        yield table(["Message", "Params", "Reply"], rows)
    yield f"The body of a webhook is a {types.name(root['webhook'])}."

    yield "## Types"
    for name, definition in sorted(types.definitions.items()):
        if not types.has_section(name):
            continue
        yield f"### {name}"
        yield types.meaning(definition)
        if "properties" in definition:
            required = definition.get("required", [])
            rows = [
                [f"`{key}{'' if key in required else '?'}`", types.name(field), types.meaning(field)]
                for key, field in definition["properties"].items()
            ]
            yield table(["Field", "Type", "Meaning"], rows)
        if "oneOf" in definition:
            yield table(["One of", "Meaning"], (variant(types, choice) for choice in definition["oneOf"]))


def variant(types: Types, choice: Schema) -> list[str]:
    tag = choice.get("properties", {}).get("type")
    return [f"`{tag['const']}`: {types.name(choice)}" if tag else types.name(choice), types.meaning(choice)]


def configuration() -> Iterator[str]:
    types = Types("host/config.schema.json", links=False)
    yield "Every key of the TOML file that `--config` names. [The host](host.md#the-configuration-file) has its rules."
    yield from toml_tables(types, types.root, "", "", {})


def toml_tables(types: Types, schema: Schema, path: str, heading: str, shown: dict[str, str]) -> Iterator[str]:
    """A section for this table's plain keys, and then one for each table inside it.

    `shown` has the heading under which each set of keys was first listed, so that none is listed twice.
    """
    first = shown.setdefault(" ".join(schema["properties"]), heading)
    if first != heading:
        yield from (f"## {heading}", f"{types.meaning(schema)} It has the keys of {first}.")
        return
    rows: list[list[str]] = []
    inner: list[str] = []
    for key, field in schema["properties"].items():
        element, inner_path, brackets = field, f"{path}{key}", "`[{}]`"
        if isinstance(field.get("additionalProperties"), dict):
            element, inner_path = field["additionalProperties"], f"{inner_path}.NAME"
        elif isinstance(field.get("items"), dict):
            element, brackets = field["items"], "`[[{}]]`"
        definition = types.definitions.get(referred(element), {})
        if "properties" in definition:
            described = definition | {"description": field.get("description") or definition.get("description")}
            inner += toml_tables(types, described, f"{inner_path}.", brackets.format(inner_path), shown)
            continue
        bounds = f", {field['minimum']} to {field['maximum']}" if "maximum" in field else ""
        default = "" if field.get("default") in (None, [], {}) else f"`{json.dumps(field['default'])}`"
        default = "required" if key in schema.get("required", []) else default
        rows.append([f"`{key}`", types.name(field) + bounds, default, types.meaning(field)])
    if rows:
        yield from (f"## {heading}", types.meaning(schema), table(["Key", "Type", "Default", "Meaning"], rows))
    yield from inner


def read_help(binary: Path, *command: str) -> tuple[str, str, dict[str, list[list[str]]]]:
    """A command's summary, its usage, and the rows under each heading."""
    text = subprocess.check_output(["sluicegate", *command, "--help"], executable=binary, text=True)
    summary, usage, *parts = text.strip().split("\n\n")
    sections = {}
    for heading, *lines in map(str.splitlines, parts):
        entries = [re.split(r" {2,}", line.strip(), maxsplit=1) for line in lines]
        sections[heading.rstrip(":")] = [[f"`{name}`", prose(text)] for name, text in entries if "--help" not in name]
    return prose(summary), usage.removeprefix("Usage: "), sections


def command_line(binary: Path) -> Iterator[str]:
    shared = "Options of every command"
    _, _, top = read_help(binary)
    commands = [name.strip("`") for name, _ in top["Commands"] if name != "`help`"]
    yield "Every command and flag. [The terminal](terminal.md) covers questions, exit statuses and resuming."
    yield f"## {shared}"
    yield table(["Option", "Meaning"], top[shared])
    for command in commands:
        summary, usage, sections = read_help(binary, command)
        yield from (f"## {command}", f"{summary}.", f"`{usage}`")
        yield from (table([title, "Meaning"], rows) for title, rows in sections.items() if rows and title != shared)


def pages(binary: Path) -> dict[str, str]:
    return {
        "docs/reference/protocol.md": page("The protocol", "protocol/schema.json", protocol()),
        "docs/reference/configuration.md": page("Configuration", "host/config.schema.json", configuration()),
        "docs/reference/cli.md": page("The command line", "the help of each command", command_line(binary)),
    }


if __name__ == "__main__":
    for name, text in pages(Path(sys.argv[1])).items():
        (ROOT / name).write_text(text, "utf-8")
