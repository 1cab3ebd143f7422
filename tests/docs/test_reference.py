"""The generated pages are current, the others name only what exists, and the manual stays short."""

import json
import re
import subprocess
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from sluicegate import Conversation, Sluicegate

import generate
from home import BINARY
from manual import PAGES, ROOT

PROTOCOL = json.loads((ROOT / "protocol/schema.json").read_text("utf-8"))
CONFIGURATION = json.loads((ROOT / "host/config.schema.json").read_text("utf-8"))
MANUAL = [page for name, page in PAGES.items() if name == "README.md" or name.startswith("docs/")]
SPANS = [span for page in MANUAL for span in page.code()]
LINES = [line for page in MANUAL for example in page.examples() for line in example.text.splitlines()]
FLAG = r"(?<![\w-])--[a-z][a-z-]*"
# Of bubblewrap, Playwright's MCP server, the package script, the benchmark and the plans' tests, and CSS properties.
OTHER_PROGRAMS_FLAGS = r"--(bind-fd|caps|for-registry|most-runs|only-plans|seed|story-.*)"
MOST_WORDS = 20_000


def words(texts: Iterable[str], pattern: str = r"\w+") -> set[str]:
    return {word for text in texts for word in re.findall(pattern, text)}


def test_the_generated_pages_are_current() -> None:
    stale = [name for name, text in generate.pages(BINARY).items() if PAGES[name].text != text]
    assert not stale, "Run ./x reference."


def test_the_pages_outside_the_reference_are_short() -> None:
    counts = {name: len(page.text.split()) for name, page in PAGES.items() if not name.startswith("docs/reference/")}
    assert sum(counts.values()) <= MOST_WORDS, counts


@cache
def flags() -> dict[str, set[str]]:
    """For each command."""

    def usage(*command: str) -> str:
        return subprocess.check_output([BINARY, *command, "--help"], text=True)

    commands = set(re.findall(r"^  ([a-z]+)  ", usage(), re.MULTILINE)) - {"help"}
    return {command: set(re.findall(rf"^ +(?:-\w, )?({FLAG})", usage(command), re.MULTILINE)) for command in commands}


def test_every_documented_command_and_flag_exists() -> None:
    for text in SPANS + LINES:
        for command, rest in re.findall(r"(?:^|[$|&] )sluicegate ([a-z]+)([^#|]*)", text):
            assert command in flags() and words([rest], FLAG) <= flags()[command], text
    alone = words([span for span in SPANS if span.startswith("--")], FLAG) - set().union(*flags().values())
    assert not [flag for flag in alone - {"--version"} if not re.fullmatch(OTHER_PROGRAMS_FLAGS, flag)]


def messages() -> set[str]:
    events = {event["properties"]["type"]["const"] for event in PROTOCOL["$defs"]["Event"]["oneOf"]}
    return {*PROTOCOL["methods"], *PROTOCOL["fromHost"], *PROTOCOL["duringInvoke"], *events}


def keys(schema: dict[str, Any] = CONFIGURATION, path: str = "") -> Iterator[str]:
    """Each key's dotted path."""
    if "$ref" in schema:
        yield from keys(CONFIGURATION["$defs"][schema["$ref"].split("/")[-1]], path)
    for choice in schema.get("anyOf", []):
        yield from keys(choice, path)
    for name, value in schema.get("properties", {}).items():
        yield path + name
        yield from keys(value, f"{path}{name}.")


def public(kind: type) -> set[str]:
    """Its members, by their names in TypeScript."""
    return {re.sub("_(.)", lambda it: it[1].upper(), name) for name in vars(kind) if not name.startswith("_")}


def test_every_dotted_name_exists() -> None:
    known = messages() | set(keys()) | {"gate.closed", "journal.sqlite", "chat.mjs", "backend.mjs"}
    known |= {f"gate.{name}" for name in public(Sluicegate)} | {f"chat.{name}" for name in public(Conversation)}
    starts = "|".join({name.split(".")[0] for name in known if "." in name} - {"plan"})
    unknown = words(SPANS, rf"^\[?((?:{starts})\.[a-z]\w+)(?:$|[ (\]])") - known
    assert not unknown


def test_every_method_of_the_protocol_and_the_clients_is_described() -> None:
    assert not set(PROTOCOL["methods"]) - words(PAGES["docs/reference/transports.md"].code(), r"[\w.]+")
    named = words(PAGES["docs/reference/clients.md"].code()) | {"waitClosed"}
    assert not (public(Sluicegate) | public(Conversation)) - named
