#!/usr/bin/env python3
"""Runs clang-format, clang-tidy, ruff and mypy on the given files, or on all."""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDERS = "bench cmake dialects examples include lib passes python test tools utils"

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Check:
    name: str
    command: Command

    def run(self) -> bool:
        """Prints the outcome, with the tool's output if it is a failure."""
        failure = run(self.command)
        report = f"FAIL: {self.name}\n{failure}" if failure else f"PASS: {self.name}\n"
        print(report, end="", flush=True)
        return not failure


def run(command: Command) -> str:
    """Gives the output of a command that fails, and nothing for one that works."""
    try:
        done = subprocess.run(
            command, cwd=ROOT, capture_output=True, text=True, check=False
        )
    except OSError as error:
        return f"{error}; ./bootstrap test installs the linters\n"
    if done.returncode == 0:
        return ""
    return f"{done.stdout}{done.stderr}exit status {done.returncode}\n"


def find_tool(*names: str) -> str:
    path = os.pathsep.join([str(ROOT / ".venv/bin"), os.environ["PATH"]])
    found = (shutil.which(name, path=path) for name in names)
    return next((tool for tool in found if tool), names[0])


def expand(paths: Iterable[Path]) -> list[Path]:
    files = (p.rglob("*") if p.is_dir() else [p] for p in paths)
    return sorted({file.resolve() for group in files for file in group})


def tidy_flags(command: str) -> tuple[str, ...]:
    """A compile command's flags, without its compiler, source and output."""
    flags = shlex.split(command)[1:]
    del flags[flags.index("-o") :]
    if "-include" in flags and "-Xclang" not in flags:
        # Clang cannot read GCC's precompiled header.
        flags[flags.index("-include") + 1] = str(ROOT / "cmake/Precompiled.h")
    return tuple(flags)


def loose_flags(file: Path, build: Path, command: str) -> tuple[str, ...] | None:
    """Flags for a source that only a test compiles. None if a header is missing.

    `command` compiles a file that uses MLIR, and shows where its headers are.
    """
    words = shlex.split(command)
    system = [path for flag, path in pairwise(words) if flag == "-isystem"]
    cuda = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "include"
    # A test generates the first header, and the second is optional.
    for header, folder in (("layer.h", build / "test"), ("cuda.h", cuda)):
        if re.search(rf'#include ["<]{header}', file.read_text()):
            if (found := next(folder.rglob(header), None)) is None:
                return None
            system.append(str(found.parent))
    standard = "-std=c++20" if file.suffix == ".cpp" else "-std=gnu11"
    own = (f"-I{ROOT / 'include'}", f"-I{ROOT / 'lib'}")
    return (standard, *own, *(f"-isystem{path}" for path in system))


def read_commands(build: Path) -> dict[Path, str]:
    """The command that compiles each source, alone or as part of a unit."""
    commands: dict[Path, str] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        sources = [Path(entry["file"])]
        if sources[0].parent.name == "Unity":
            sources = re.findall(r'#include "(.*)"', sources[0].read_text())
        commands |= {Path(source).resolve(): entry["command"] for source in sources}
    return commands


def tidy_checks(files: Sequence[Path], build: Path) -> Iterator[Check]:
    """Checks sources, and the headers that they use.

    clang-tidy spends its time walking MLIR's headers, once for each translation
    unit. So a folder's files are checked as one, and their names must not clash.
    """
    groups: dict[tuple[Path, tuple[str, ...]], list[Path]] = {}
    commands = read_commands(build)
    for file in files:
        if file in commands:
            groups.setdefault((file.parent, tidy_flags(commands[file])), []).append(
                file
            )
        elif file.suffix == ".h":
            continue
        elif flags := loose_flags(file, build, commands[build / "Precompiled.cpp"]):
            groups[file, flags] = [file]
        else:
            print(
                f"SKIP: clang-tidy {os.path.relpath(file, ROOT)}: a header is missing"
            )

    tidy = [find_tool("clang-tidy-22", "clang-tidy"), "--quiet"]
    for (folder, flags), group in groups.items():
        others = [f"--include={file}" for file in group[:-1]]
        name = f"clang-tidy {os.path.relpath(folder, ROOT)}"
        yield Check(name, [*tidy, group[-1], "--", *flags, *others])


def python_checks(files: Sequence[Path]) -> Iterator[Check]:
    ruff = find_tool("ruff")
    yield Check("ruff check", [ruff, "check", *files])
    yield Check("ruff format", [ruff, "format", "--diff", *files])
    if typed := [file for file in files if not file.is_relative_to(ROOT / "test")]:
        yield Check("mypy", [find_tool("mypy"), *typed])


def find_checks(paths: Sequence[Path], build: Path) -> Iterator[Check]:
    files = expand(paths or [ROOT / folder for folder in FOLDERS.split()])
    if python := [file for file in files if file.suffix == ".py"]:
        yield from python_checks(python)
    if cpp := [file for file in files if file.suffix in (".c", ".cpp", ".h")]:
        formatter = find_tool("clang-format-22", "clang-format")
        yield Check("clang-format", [formatter, "--dry-run", "--Werror", *cpp])
        yield from tidy_checks(cpp, build)


def lint(paths: Sequence[Path], build: Path, jobs: int | None = None) -> list[bool]:
    """Gives whether each check passed."""
    with ThreadPoolExecutor(jobs or len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(Check.run, find_checks(paths, build.resolve())))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("-j", "--jobs", type=int)
    options = parser.parse_args()
    for path in [*options.paths, options.build / "compile_commands.json"]:
        if not path.exists():
            parser.error(f"{path} does not exist")
    return 0 if all(lint(options.paths, options.build, options.jobs)) else 1


if __name__ == "__main__":
    sys.exit(main())
