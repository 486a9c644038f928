# REQUIRES: install, git
# RUN: %python %s %source --config-settings=cmake.define.SLUICE_PREBUILT=%build
"""Installs the package in clean environments, from a wheel and from a git URL.

usage: install.py SOURCE [OPTION OF PIP]...

With SLUICE_PREBUILT among the options, it packs that build and compiles nothing.
"""

import importlib.util
import os
import shutil
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

from support.commands import fails, succeeds

source, options = Path(sys.argv[1]).resolve(), sys.argv[2:]
LAYER = source / "examples/export/fixtures/fp8_linear.mlir"
CLIENT = Path(__file__).resolve().parent / "Inputs/installed.py"
PIP = sys.executable, "-m", "pip"
BACKEND = """
import torch
double = torch.compile(lambda x: x + x, backend="sluice")
assert double(torch.ones(2)).tolist() == [2, 2]
"""


def make_repository(folder):
    """With what has not been committed yet, and without the builds."""
    ignored = shutil.ignore_patterns(".*", "build*", "__pycache__")
    shutil.copytree(source, folder, ignore=ignored)
    git = "git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@invalid"
    for command in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]:
        succeeds(*git, *command)


def install(folder, *what):
    """Gives its Python, and variables that lead neither to the source nor to a build."""
    venv.create(folder, symlinks=True)
    python = folder / "bin/python"
    succeeds(*PIP, f"--python={python}", "install", "--no-compile", *what, timeout=3600)
    path = f"{folder / 'bin'}{os.pathsep}{os.defpath}"
    return python, {"PATH": path, "XDG_CACHE_HOME": str(folder / "caches")}


def run_main_job(python, variables):
    succeeds(python, CLIENT, LAYER, env=variables)
    flags = "--random", "--check", "--target=cpu"
    assert b"result0 matches" in succeeds("sluice-run", LAYER, *flags, env=variables)
    assert b"scaled_matmul" in succeeds(
        "sluice-opt", LAYER, "--sluice-raise", env=variables
    )


def run_without_compiler(python, variables):
    (library,) = Path(variables["XDG_CACHE_HOME"]).rglob("library.so")
    (compiler,) = python.parents[1].rglob("libSluice.so")
    compiler.unlink()
    succeeds(python, CLIENT, library, env=variables)
    script = "import sluice, sys\ntry: sluice.compile('')\n"
    script += "except sluice.Error as error: sys.exit(f'error: {error}')"
    fails("compiling needs", python, "-c", script, env=variables)


with tempfile.TemporaryDirectory() as name:
    scratch = Path(name)
    os.chdir(scratch)
    del os.environ["PYTHONPATH"]
    make_repository(repository := scratch / "repository")
    succeeds(*PIP, "wheel", "--no-deps", *options, repository, timeout=3600)
    (wheel,) = scratch.glob("sluice-*-py3-none-linux_x86_64.whl")
    assert not any("include/" in name for name in zipfile.ZipFile(wheel).namelist())
    from_git = install(scratch / "from-git", *options, f"git+{repository.as_uri()}")
    shutil.rmtree(repository)
    run_main_job(*from_git)

    python, variables = install(scratch / "from-wheel", wheel)
    run_main_job(python, variables)
    if importlib.util.find_spec("torch_mlir"):
        # This Python has PyTorch, and borrows the package.
        (packages,) = scratch.glob("from-git/lib/*/site-packages")
        borrowing = from_git[1] | {"PYTHONPATH": str(packages)}
        succeeds(sys.executable, "-c", BACKEND, env=borrowing)
    run_without_compiler(python, variables)
