"""What a page points to is there. Links to other sites are not followed."""

import re
from urllib.parse import unquote, urlsplit

import pytest

from manual import PAGES, ROOT, Page


@pytest.mark.parametrize("page", PAGES.values(), ids=str)
def test_links_and_anchors_resolve(page: Page) -> None:
    broken = []
    for link in map(urlsplit, page.links()):
        target = page.path.parent / unquote(link.path) if link.path else page.path
        if link.scheme:
            continue
        if not target.exists() or (link.fragment and unquote(link.fragment) not in Page(target).anchors()):
            broken.append(link.geturl())
    assert not broken


@pytest.mark.parametrize("page", PAGES.values(), ids=str)
def test_named_source_files_exist(page: Page) -> None:
    paths = [span for span in page.code() if re.fullmatch(r"[a-z-]+(/[a-z\d_.-]+)+/?", span)]
    ours = [path for path in paths if path.split("/")[0] != "target" and (ROOT / path.split("/")[0]).is_dir()]
    assert not [path for path in ours if not (ROOT / path).exists()]


def test_the_readme_or_the_references_index_links_to_every_page() -> None:
    indexes = PAGES["README.md"], PAGES["docs/reference/README.md"]
    linked = {page.path.parent / urlsplit(link).path for page in indexes for link in page.links()}
    assert not {page.path for name, page in PAGES.items() if name.startswith("docs/")} - linked
