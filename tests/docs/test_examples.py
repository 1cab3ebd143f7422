"""Runs every fenced block. README.md says how a block names its fixture."""

import re
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path

import pytest

from home import Home
from manual import PAGES, Example

FIXTURES = {path.stem: path for path in Path(__file__).parent.glob("fixtures/*/*.*") if path.is_file()}
PROGRAMS = {"sh": ".sh", "console": ".sh", "python": ".py", "js": ".js", "ts": ".ts"}
EXAMPLES = [example for page in PAGES.values() for example in page.examples()]
PLACE = re.compile(r"^( *)(?:#|//) EXAMPLE\n", re.MULTILINE)
# An ellipsis, a time or an id.
VARYING = re.compile(r"…|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|(?<=[_:])[0-9a-f]{6,}\b")


@pytest.fixture
def home() -> Iterator[Home]:
    # pytest's own folders have names too long for Chromium's socket.
    with tempfile.TemporaryDirectory() as scratch:
        yield Home(Path(scratch))


def shows(output: str, wanted: str) -> bool:
    parts = [r"\s+".join(map(re.escape, part.split())) for part in VARYING.split(wanted)]
    return re.search(".*?".join(parts), output, re.DOTALL) is not None


def split_session(text: str) -> tuple[str, str]:
    """A `console` block's commands, and its output."""
    return "".join(re.findall(r"^\$ (.*\n)", text, re.MULTILINE)), re.sub(r"^\$ .*", "…", text, flags=re.MULTILINE)


def check(example: Example, home: Home) -> None:
    for earlier in example.page.examples():
        if earlier.file and earlier.line < example.line:
            home.write(earlier.file, earlier.text)
    name = example.fixture or ("configuration" if example.language == "toml" else "")
    code, wanted = split_session(example.text) if example.language == "console" else (example.text, "")
    if not name:
        assert example.language in PROGRAMS, "Nothing tests this block. Name a fixture: see tests/docs/README.md."
        suffix, program = PROGRAMS[example.language], code
    else:
        assert name in FIXTURES, f"There is no fixture named {name}. See tests/docs/README.md."
        suffix, program = FIXTURES[name].suffix, FIXTURES[name].read_text("utf-8")
        match FIXTURES[name].parent.name:
            case "around":
                program, places = PLACE.subn(lambda place: textwrap.indent(code, place[1]), program)
                assert places == 1, f"{name} needs one line for the example"
            case "reading":
                home.write("example", code)
                home.write("language", example.language)
            case _:
                wanted = example.text
    output = home.run(suffix, program, re.findall(r"^# Types: (.*)", program, re.MULTILINE))
    assert shows(output, wanted), f"It really shows:\n{output}"


@pytest.mark.parametrize("example", EXAMPLES, ids=str)
def test_example(example: Example, home: Home) -> None:
    own_test = example.page.own_test()
    if example.fixture in ("diagram", "unchecked"):
        pytest.skip(example.fixture)
    elif example.file:
        later = [other.text for other in example.page.examples() if other.line > example.line]
        assert any(example.file in text for text in later), "No later block uses this file."
    elif own_test and not example.fixture and example.language != "toml":
        assert example.page.path.name in own_test.read_text("utf-8"), f"{own_test} doesn't read this page"
    else:
        check(example, home)


@pytest.mark.parametrize(
    ("language", "fixture", "text"),
    [
        ("yaml", "", "a: 1\n"),
        ("sh", "", "sluicegate tools --no-such-flag\ntrue\n"),
        ("console", "", "$ echo 'return 6 * 7' | sluicegate run -\n43\n"),
        ("toml", "", "[limits]\ncals = 1\n"),
        ("js", "script", "await tools.Reed({})\n"),
        ("text", "messages", "→ run.stop {runIdentifier}\n"),
        ("sh", "checkout", "./x tset\n"),
    ],
)
def test_a_wrong_example_fails(language: str, fixture: str, text: str, home: Home) -> None:
    with pytest.raises(AssertionError):
        check(Example(PAGES["README.md"], 1, language, fixture, text), home)


def test_every_fixture_is_used() -> None:
    assert set(FIXTURES) - {example.fixture for example in EXAMPLES} <= {"configuration"}
