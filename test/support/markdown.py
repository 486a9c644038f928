"""The fenced blocks, headings and links of a page of the manual."""

import re
import shlex
import textwrap
from dataclasses import dataclass

FENCE = re.compile(r"^ *```(.*?)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


@dataclass
class Block:
    line: int
    language: str
    # The words after the language: `needs=gpu`, or `output` with no value.
    tags: dict[str, str]
    text: str


def find_blocks(page):
    """Those in HTML comments too, which readers don't see."""
    blocks = []
    for match in FENCE.finditer(page):
        language, *words = shlex.split(match[1]) or [""]
        tags = dict(word.partition("=")[::2] for word in words)
        line = page.count("\n", 0, match.start()) + 1
        blocks.append(Block(line, language, tags, textwrap.dedent(match[2])))
    return blocks


def find_anchors(page):
    """As GitHub makes them of headings."""
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}


def find_links(page):
    """The targets within the repository, as a path and an anchor."""
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page))
    targets = re.findall(r"\]\(([^)\s]+)\)", prose)
    return [t.partition("#")[::2] for t in targets if "://" not in t]
