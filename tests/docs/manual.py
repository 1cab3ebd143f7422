"""The repository's Markdown pages, parsed."""

import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Example:
    """A fenced block."""

    page: "Page"
    line: int
    language: str
    fixture: str
    """The word after the language, if there is one."""
    text: str

    def __str__(self) -> str:
        return f"{self.page}:{self.line}"

    @property
    def file(self) -> str | None:
        """The name that the reader saves it under, for the page's later blocks to use."""
        return self.fixture.removeprefix("file=") if self.fixture.startswith("file=") else None


class Page:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = path.read_text("utf-8")
        self._blocks = MarkdownIt().enable("table").parse(self.text)
        self._inline = [child for block in self._blocks for child in block.children or []]

    def __str__(self) -> str:
        return str(self.path.relative_to(ROOT))

    def examples(self) -> list[Example]:
        """Indented blocks are among them, with no language, so that they can't go untested."""
        found = []
        for block in self._blocks:
            if block.type in ("fence", "code_block") and block.map:
                language, _, fixture = block.info.partition(" ")
                found.append(Example(self, block.map[0] + 1, language, fixture, block.content))
        return found

    def own_test(self) -> Path | None:
        named = re.search(r"^<!-- Examples run by (\S+) -->$", self.text, re.MULTILINE)
        return ROOT / named[1] if named else None

    def code(self) -> list[str]:
        """The spans of code in its prose and tables."""
        return [token.content for token in self._inline if token.type == "code_inline"]

    def links(self) -> list[str]:
        targets = [token.attrGet("href") or token.attrGet("src") for token in self._inline]
        return [str(target) for target in targets if target] + re.findall(r'<img src="([^"]+)"', self.text)

    def anchors(self) -> set[str]:
        """As GitHub makes them from the headings."""
        titles = [self._blocks[i + 1] for i, block in enumerate(self._blocks) if block.type == "heading_open"]
        slugs = Counter(re.sub(r"[^\w\- ]", "", _words(title).lower()).replace(" ", "-") for title in titles)
        return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def _words(inline: Token) -> str:
    return "".join(child.content for child in inline.children or [])


def _pages() -> dict[str, Page]:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.md"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    return {name: Page(ROOT / name) for name in sorted(names)}


PAGES = _pages()
