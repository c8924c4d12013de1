"""Reads the manual: README.md and docs/*.md."""

import re
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

FENCE = re.compile(r"( *)(`{3,}|~{3,})\s*(\S*)")
HEADING = re.compile(r"#{1,6} +(.*)")
CODE_SPAN = re.compile(r"`[^`]*`")
LINK = re.compile(r"\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: *(\S+)|\b(?:href|src)=\"([^\"]+)\"")


@dataclass
class Block:
    """A fenced block. `line` is the number of the first line inside it."""

    page: Path
    line: int
    section: str
    language: str
    text: str = ""

    @property
    def place(self) -> str:
        return f"{self.page}:{self.line}"


@dataclass
class Page:
    path: Path
    anchors: list[str] = field(default_factory=list)
    links: list[tuple[int, str]] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)


def anchor_of(heading: str, taken: list[str]) -> str:
    """The anchor that GitHub gives a heading."""
    words = re.sub(r"\]\([^)]*\)", "", heading).strip().lower()
    anchor = first = re.sub(r"[^\w -]", "", words).replace(" ", "-")
    repeats = 0
    while anchor in taken:
        repeats += 1
        anchor = f"{first}-{repeats}"
    return anchor


def read_page(path: Path) -> Page:
    page = Page(path)
    indent = fence = ""
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if fence and line.strip() == fence:
            fence = ""
        elif fence:
            page.blocks[-1].text += line.removeprefix(indent) + "\n"
        elif opening := FENCE.match(line):
            indent, fence, language = opening.groups()
            page.blocks.append(Block(path, number + 1, page.anchors[-1] if page.anchors else "", language))
        else:
            if heading := HEADING.match(line):
                page.anchors.append(anchor_of(heading[1], page.anchors))
            page.links += [(number, "".join(groups)) for groups in LINK.findall(CODE_SPAN.sub("", line))]
    if fence:
        raise ValueError(f"{page.blocks[-1].place}: this block is never closed")
    return page


def read_manual() -> list[Page]:
    return [read_page(path) for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]]
