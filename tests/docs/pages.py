"""The manual's pages, their fenced blocks, and the one rule for which blocks the tests do not run."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]

NOT_RUN = {
    r"^docker ": "needs Docker",
    r"^kubectl ": "needs a cluster",
    r"^systemctl |^OPTIONS=": "needs root and systemd",
    r"^promtool ": "needs Prometheus, so `make test-deploy` runs it",
    r"^make |^pip ": "installs packages",
    r"://(?!127\.0\.0\.1\b)": "names another machine",
    r"^gateway reproduce\b|^python -m benchmarks\b": "takes minutes",
    r"^```iecst": "needs a PLC",
}
"""A block is run unless it matches one of these. Its commands, options and paths are checked either way."""

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n(?:```\n(.*?)^```$)?", re.M | re.S)


class Block(NamedTuple):
    place: str
    language: str
    text: str
    output: str | None
    """A plain block right below it is what it prints, with `...` for whatever varies."""

    @property
    def why_not_run(self):
        fenced = f"```{self.language}\n{self.text}"
        return next((why for pattern, why in NOT_RUN.items() if re.search(pattern, fenced, re.M)), None)


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(page):
    """Those that name a language. The others are diagrams and formulas."""
    text = read(page)
    return [
        Block(f"{page.name}:{len(text[: found.start()].splitlines()) + 1}", *found.groups())
        for found in _BLOCK.finditer(text)
        if found[1]
    ]


def all_blocks(language=None):
    return [block for page in PAGES for block in blocks(page) if language in (None, block.language)]
