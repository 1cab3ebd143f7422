"""Every command, flag, method, event and configuration key is documented, and every documented one exists."""

import json
import re
import subprocess
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from sluicegate import Conversation, Sluicegate

from home import BINARY
from manual import PAGES, ROOT

PROTOCOL = json.loads((ROOT / "protocol/schema.json").read_text("utf-8"))
CONFIGURATION = json.loads((ROOT / "host/config.schema.json").read_text("utf-8"))
MANUAL = [page for name, page in PAGES.items() if name == "README.md" or name.startswith("docs/")]
SPANS = [span for page in MANUAL for span in page.code()]
LINES = [line for page in MANUAL for example in page.examples() for line in example.text.splitlines()]
FLAG = r"(?<![\w-])--[a-z][a-z-]*"
# Of bubblewrap, Docker, Playwright's MCP server, the package script and the plans' tests, and CSS properties.
OTHER_PROGRAMS_FLAGS = r"--(bind-fd|security-opt|caps|binary|out|for-registry|only-plans|approvals|story-.*)"


def words(texts: Iterable[str], pattern: str = r"\w+") -> set[str]:
    return {word for text in texts for word in re.findall(pattern, text)}


def spans(cell: str) -> list[str]:
    return re.findall(r"`([^`]+)`", cell)


@cache
def flags() -> dict[str, set[str]]:
    """For each command."""

    def usage(*command: str) -> str:
        return subprocess.check_output([BINARY, *command, "--help"], text=True)

    commands = set(re.findall(r"^  ([a-z]+)  ", usage(), re.MULTILINE)) - {"help"}
    return {command: set(re.findall(rf"^ +(?:-\w, )?({FLAG})", usage(command), re.MULTILINE)) for command in commands}


def test_every_command_and_flag_is_documented() -> None:
    assert not set(flags()) - words(row[0] for row in PAGES["docs/cli.md"].rows())
    assert not set().union(*flags().values()) - words(SPANS + LINES, FLAG) - {"--help"}


def test_every_documented_command_and_flag_exists() -> None:
    for text in SPANS + LINES:
        for command, rest in re.findall(r"(?:^|[$|&] )sluicegate ([a-z]+)([^#|]*)", text):
            assert command in flags() and words([rest], FLAG) <= flags()[command], text
    alone = words([span for span in SPANS if span.startswith("--")], FLAG) - set().union(*flags().values())
    assert not [flag for flag in alone if not re.fullmatch(OTHER_PROGRAMS_FLAGS, flag)]


def fields(reference: dict[str, Any]) -> set[str]:
    return set(PROTOCOL["$defs"][reference["$ref"].split("/")[-1]].get("properties", []))


def events() -> set[str]:
    return {event["properties"]["type"]["const"] for event in PROTOCOL["$defs"]["Event"]["oneOf"]}


def messages() -> set[str]:
    sent = {*PROTOCOL["methods"], *PROTOCOL["fromHost"], *PROTOCOL["duringInvoke"]}
    return {name for name in sent if not name.endswith(".result")} | events()


def test_every_method_and_event_is_documented() -> None:
    assert not messages() - words(PAGES["docs/protocol.md"].code(), r"[\w.]+")


def test_each_methods_row_names_just_its_params() -> None:
    page = PAGES["docs/protocol.md"]
    rows = {row[0].strip("`"): row for row in page.rows()}
    for name, method in PROTOCOL["methods"].items():
        params = fields(method["params"])
        # Those of `conversation.open` have a table of their own.
        named = set(rows) if name == "conversation.open" else words(spans(rows[name][1]))
        assert not params - named, name
        assert not words(spans(rows[name][1]), r"(\w+)\?") - params, name


def test_every_field_of_a_tool_is_documented() -> None:
    assert not fields({"$ref": "ToolSpec"}) - words(PAGES["docs/gate.md"].code() + PAGES["docs/protocol.md"].code())


def keys(schema: dict[str, Any] = CONFIGURATION, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each key's dotted path, with `*` for a name that the operator chooses, and its default."""
    if "$ref" in schema:
        yield from keys(CONFIGURATION["$defs"][schema["$ref"].split("/")[-1]], path)
    for choice in schema.get("anyOf", []):
        yield from keys(choice, path)
    inside = dict(schema.get("properties", {}))
    if isinstance(schema.get("additionalProperties"), dict):
        inside["*"] = schema["additionalProperties"]
    for name, value in inside.items():
        yield path + name, value.get("default")
        yield from keys(value, f"{path}{name}.")


def test_every_configuration_key_is_documented() -> None:
    named = words(span for name in ("configuration", "gate", "mcp") for span in PAGES[f"docs/{name}.md"].code())
    assert not [key for key, _ in keys() if key.split(".")[-1] not in {*named, "*"}]


def test_the_tables_of_keys_have_real_keys_and_their_defaults() -> None:
    for row in PAGES["docs/configuration.md"].rows():
        given = row[1].replace("`", "").split(", ")
        for i, name in enumerate(spans(row[0])):
            ending = "." + name.removesuffix(".*").replace("NAME", "*")
            defaults = [json.dumps(default) for key, default in keys() if f".{key}".endswith(ending)]
            assert defaults, f"there is no key named {name}"
            if len(row) == 3 and re.fullmatch(r"\d+|true|false", given[0]):
                assert given[i] in defaults, name


def public(kind: type) -> set[str]:
    """Its members, by their names in TypeScript."""
    return {re.sub("_(.)", lambda it: it[1].upper(), name) for name in vars(kind) if not name.startswith("_")}


def test_every_dotted_name_exists() -> None:
    known = messages() | {key for key, _ in keys()} | {"gate.closed", "journal.sqlite", "journal.sqlite-wal"}
    known |= {f"gate.{name}" for name in public(Sluicegate)} | {f"chat.{name}" for name in public(Conversation)}
    starts = "|".join({name.split(".")[0] for name in known if "." in name})
    unknown = words(SPANS, rf"^\[?((?:{starts})\.[a-z]\w+)(?:$|[ (\]])") - known
    assert not unknown


def test_every_method_of_the_clients_is_documented() -> None:
    named = words(PAGES["docs/clients.md"].code()) | {"waitClosed"}
    assert not (public(Sluicegate) | public(Conversation)) - named
