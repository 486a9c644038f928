"""Makes a lit test of each page of the manual.

A block that needs a feature, or is never run, is a test of its own, so that it
shows as skipped.
"""

import tempfile

import lit.formats
import lit.Test

from support.manual import Mistake, Reader, is_conditional
from support.markdown import find_blocks


class ManualFormat(lit.formats.TestFormat):
    def __init__(self, source, build, python):
        self.source, self.build, self.python = source, build, python

    def getTestsInDirectory(self, suite, path, _, config):
        for page in self.source / "README.md", *self.source.glob("docs/**/*.md"):
            name = str(page.relative_to(self.source)).removeprefix("docs/")
            for block in None, *filter(is_conditional, find_blocks(page.read_text())):
                label = f"{name}:{block.line}" if block else name
                test = lit.Test.Test(suite, (*path, label), config)
                test.page, test.block = page, block
                yield test

    def execute(self, test, _):
        if test.config.unsupported:
            return lit.Test.UNSUPPORTED, "not with this build"
        tags = test.block.tags if test.block else {}
        needs = set(filter(None, tags.get("needs", "").split(",")))
        if missing := needs - test.config.available_features:
            return lit.Test.UNSUPPORTED, f"needs {', '.join(sorted(missing))}"
        if "skip" in tags:
            return lit.Test.UNSUPPORTED, tags["skip"]

        environment = test.config.environment
        with tempfile.TemporaryDirectory() as folder:
            reader = Reader(folder, self.source, self.build, self.python, environment)
            try:
                reader.read(test.page, test.block and test.block.line)
            except Mistake as mistake:
                return lit.Test.FAIL, str(mistake)
        return lit.Test.PASS, ""
