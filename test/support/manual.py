"""Runs the examples of a page of the manual. docs/building.md has the tags."""

import os
import re
import subprocess
from pathlib import Path

from support.markdown import find_anchors, find_blocks, find_links

TAGS = {"file", "from", "needs", "output", "skip"}
INTERPRETERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": ["python", "-c"]}

# What a fragment of IR may refer to without defining it.
SURROUNDINGS = """
#tile = #sluice_tile.layout<registers = [], lanes = [32 by [0, 1]], warps = [8 by [1, 0]]>
shard.grid @grid(shape = 4)
sluice.table @items : tensor<1000x64xf32> {cache_rows = 256}
"""
# These are valid only among other ops, so their fragments are parsed and no more.
NEEDS_COMPANY = re.compile(r"sluice_tile\.|sluice\.(\w+_start|wait)|\Asluice\.yield")
UNVERIFIED = "--mlir-very-unsafe-disable-verifier-on-parsing", "--verify-each=0"
DEFINED = re.compile(r"(?:redefinition of SSA value|entry argument) '(%\w+)'")
USED = re.compile(r"use of value '(%\w+)' expects .*: '(.*)' vs 'none'")


class Mistake(Exception):
    pass


def squeeze(text):
    return " ".join(text.split())


def check_excerpt(excerpt, whole, name):
    """Its lines must occur in order. `...` stands for anything."""
    rest = squeeze(whole)
    for piece in filter(None, map(squeeze, re.split(r"\n|\.\.\.", excerpt))):
        _, found, rest = rest.partition(piece)
        if not found:
            raise Mistake(f"{name} lacks `{piece}` at that place:\n{whole[-4000:]}")


def check_links(page):
    for path, anchor in find_links(page.read_text()):
        target = page.parent / path if path else page
        if not target.exists():
            raise Mistake(f"{page}: a link leads to {path}, which does not exist")
        if anchor and anchor not in find_anchors(target.read_text()):
            raise Mistake(f"{page}: {target.name} has no heading #{anchor}")


def is_conditional(block):
    return "needs" in block.tags or "skip" in block.tags


class Reader:
    """Follows a page in a folder that looks like a checkout after a build."""

    def __init__(self, folder, source, build, python, environment):
        self.folder, self.printed = Path(folder), ""
        programs = [Path(build, "bin"), Path(python).parent, environment["PATH"]]
        self.environment = {**environment, "PATH": os.pathsep.join(map(str, programs))}
        for entry in Path(source).iterdir():
            if not entry.name.startswith((".", "build")):
                (self.folder / entry.name).symlink_to(entry)
        (self.folder / "build").mkdir()
        for name in "bin", "lib":
            (self.folder / "build" / name).symlink_to(Path(build, name))

    def run(self, *command, text=""):
        return subprocess.run(
            command,
            input=text,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            cwd=self.folder,
            env=self.environment,
            timeout=600,
            check=False,
        )

    def check_fragment(self, text):
        """Puts ops in a function, whose arguments the parser's errors tell."""
        text = text.replace("...", "")
        types = dict.fromkeys(re.findall(r"%\w+", text), "none")
        flags = UNVERIFIED if NEEDS_COMPANY.search(text) else ()
        while True:
            arguments = ", ".join(f"{name}: {kind}" for name, kind in types.items())
            module = f"{SURROUNDINGS}func.func @f({arguments}) {{\n{text}return\n}}"
            done = self.run("sluice-opt", *flags, text=module)
            defined, used = DEFINED.search(done.stdout), USED.search(done.stdout)
            if defined and defined[1] in types:
                del types[defined[1]]
            elif used and types.get(used[1]) == "none":
                types[used[1]] = used[2]
            else:
                return done

    def check_ir(self, text):
        if re.match(r"[#!][\w.]+<", text):
            text = f"module attributes {{test.example = {text}}} {{}}"
        if re.search(r"^(module|func\.func|shard\.grid|sluice\.table) ", text, re.M):
            return self.run("sluice-opt", "--allow-unregistered-dialect", text=text)
        return self.check_fragment(text)

    def follow(self, block):
        tags, language, text = block.tags, block.language, block.text
        if unknown := tags.keys() - TAGS:
            raise Mistake(f"unknown tags: {', '.join(sorted(unknown))}")
        if "output" in (language, *tags):
            return check_excerpt(text, self.printed, "the output")
        if "from" in tags:
            whole = (self.folder / tags["from"]).read_text()
            return check_excerpt(text, whole, tags["from"])
        if "file" in tags:
            (self.folder / tags["file"]).write_text(text)
        if language == "mlir":
            done = self.check_ir(text)
        elif language == "text" or "file" in tags:
            return None
        elif language in INTERPRETERS:
            done = self.run(*INTERPRETERS[language], text)
            self.printed = done.stdout
        else:
            raise Mistake(f"nothing tests a block of '{language}'")
        if done.returncode != 0:
            raise Mistake(f"status {done.returncode}:\n{done.stdout[-4000:]}")
        return None

    def read(self, page, line=None):
        """The blocks that need nothing; or the one at `line`, and its output.

        That one is given the files that the page has saved above it.
        """
        if line is None:
            check_links(page)
        is_followed = True
        for block in find_blocks(page.read_text()):
            # TableGen gives syntax and options no language.
            if not block.language and page.parent.name == "reference":
                continue
            if "output" not in (block.language, *block.tags):
                is_followed = (
                    not is_conditional(block)
                    if line is None
                    else (
                        block.line == line
                        or (block.line < line and "file" in block.tags)
                    )
                )
            try:
                if is_followed:
                    self.follow(block)
            except Mistake as mistake:
                raise Mistake(f"{page}:{block.line}: {mistake}") from None
