# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %source %build
"""The manual's checker finds each kind of mistake, and the README lists all pages."""

import os
import sys
import tempfile
from pathlib import Path

from support.manual import Mistake, Reader
from support.markdown import find_links

source, build = map(Path, sys.argv[1:])


def read(text, line=None):
    """Gives the mistake, if there is one. `~~~` stands for a fence."""
    page = Path("page.md").resolve()
    page.write_text(text.replace("~~~", "```") + "\n")
    with tempfile.TemporaryDirectory() as folder:
        try:
            Reader(folder, source, build, sys.executable, os.environ).read(page, line)
        except Mistake as mistake:
            return str(mistake)
    return None


QUANTIZE = """~~~mlir
%q, %s = sluice.quantize %x block [1, 128]
  : (tensor<?x512xbf16>) -> (tensor<?x512xf8E4M3FN>, tensor<?x{}xf32>)
~~~"""
PRINTS = "~~~sh\necho one two; echo three\n~~~\n~~~output\n{}\n~~~"
GUARDED = "~~~text file=a\nb\n~~~\n~~~sh needs=gpu\ncat a\n~~~\n~~~output\nc\n~~~"

for right in QUANTIZE.format(4), PRINTS.format("one ...\nthree"), GUARDED:
    assert read(right) is None, read(right)
for message, wrong in (
    ("sluice.quantize' op", QUANTIZE.format(5)),
    ("expected", "~~~mlir\n%v = sluice_tile.read %t !sluice_tile.shared<8x8xf16>\n~~~"),
    ("page.md:4: the output lacks `one`", PRINTS.format("three\none")),
    ("status 1", "~~~sh\nfalse | true\ntrue\n~~~"),
    ("ZeroDivisionError", "~~~python\n1 / 0\n~~~"),
    ("LICENSE lacks", "~~~c from=LICENSE\nint main();\n~~~"),
    ("nothing tests", "~~~c\nint x;\n~~~"),
    ("nothing tests", "~~~\nx\n~~~"),
    ("unknown tags: need", "~~~sh need=gpu\ntrue\n~~~"),
    ("does not exist", "[a](b.md)"),
    ("no heading #b", "# A\n[a](#a) [b](#b)"),
):
    assert message in (read(wrong) or ""), (wrong, read(wrong))
assert "the output lacks `c`" in read(GUARDED, line=4)

listed = {path for path, _ in find_links((source / "README.md").read_text())}
pages = {f"docs/{page.name}" for page in source.glob("docs/*.md")}
assert pages <= listed, pages - listed
