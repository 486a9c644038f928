"""Finds the tools and the runtime that belong to this package."""

import functools
import os
import shutil
import sys
from pathlib import Path
from typing import NoReturn

from sluice._errors import Error


@functools.cache
def find_prefix() -> Path | None:
    """The folder with `bin` and `lib`: a wheel's own, else the one on the PATH."""
    if (bundled := Path(__file__).resolve().with_name("_native")).is_dir():
        return bundled
    compiler = shutil.which("sluice-compile")
    return Path(compiler).resolve().parent.parent if compiler else None


def get_prefix() -> Path:
    if prefix := find_prefix():
        return prefix
    raise Error("this package is not installed, and sluice-compile is not on the PATH")


def run_tool() -> NoReturn:
    """The body of the commands that a wheel installs."""
    tool = get_prefix() / "bin" / Path(sys.argv[0]).name
    os.execv(tool, [str(tool), *sys.argv[1:]])
