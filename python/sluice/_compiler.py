"""Runs sluice-compile, unless the cache has its result.

The compiler is a process of its own, so its LLVM never meets that of PyTorch,
Triton or torch-mlir.
"""

import functools
import hashlib
import json
import logging
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from sluice import _abi, _cache
from sluice._errors import CompileError, Error, logger
from sluice._library import Library, load
from sluice._memory import resolve_target
from sluice._toolchain import get_prefix

_LIBRARY, _DIAGNOSTICS, _TUNING = "library.so", "diagnostics.txt", "tuning.txt"
# A cache that was cleared and filled again has new files at the old paths.
_libraries: dict[Path, Library] = {}


def _run_compiler(*arguments: str | Path, source: bytes = b"") -> tuple[bool, str]:
    """Gives whether it succeeded, and what it printed."""
    command = [get_prefix() / "bin/sluice-compile", *arguments]
    try:
        done = subprocess.run(command, input=source, capture_output=True, check=False)
    except OSError as error:
        raise Error(f"cannot start the compiler: {error}") from None
    output = (done.stdout + done.stderr).decode(errors="replace").rstrip()
    if done.returncode < 0:
        output += f"\nthe compiler was ended by signal {-done.returncode}"
    return done.returncode == 0, output


@functools.cache
def _get_version() -> str:
    starts, version = _run_compiler("--version")
    if not starts:
        raise Error(f"compiling needs the libraries of LLVM and MLIR 22: {version}")
    return version


@functools.cache
def _hash_file(file: Path, _modified: int) -> str:
    """The time is part of the memo's key: a build may end while this process runs."""
    return _cache.hash_file(file)


def _identify_compiler() -> list[str]:
    """Development builds share a version number, so their files' contents count."""
    names = "bin/sluice-compile", "lib/libSluice.so", f"lib/{_abi.RUNTIME}"
    files = (get_prefix() / name for name in names)
    return [_get_version(), *(_hash_file(f, f.stat().st_mtime_ns) for f in files)]


def _identify_helpers(target: str) -> list[object]:
    """What else a library depends on: the CPU, `ptxas` and the linker."""
    linker = os.environ.get("SLUICE_LINKER")
    if not target.startswith("sm_"):
        return [linker, _abi.get_runtime().sluiceCpuFeatures().decode()]
    home = os.environ.get("CUDA_HOME")
    found = home and shutil.which(Path(home, "bin/ptxas")), shutil.which("ptxas")
    files = (Path(program).stat() for program in found if program)
    return [linker, *((file.st_size, file.st_mtime_ns) for file in files)]


def _read(source: str | bytes | os.PathLike[str]) -> tuple[bytes, str | None]:
    """Gives the IR, and the name of its file if it has one."""
    if isinstance(source, bytes):
        return source, None
    if isinstance(source, str) and (
        "\n" in source or not source.endswith((".mlir", ".mlirbc"))
    ):
        return source.encode(), None
    return Path(source).read_bytes(), os.fspath(source)


def compile(
    source: str | bytes | os.PathLike[str],
    target: str = "cpu",
    *,
    disable: Sequence[str] = (),
    tuning: str | os.PathLike[str] | None = None,
) -> Library:
    """Compiles a module's public functions, or takes them from the cache.

    `source` is MLIR's text or bytecode, or a file's path. `target` is one of
    `sluice-compile`'s, or a GPU as PyTorch names it. `disable` leaves out passes.
    `tuning` is the path of a file from `sluice-tune`.
    """
    if isinstance(disable, str):
        raise TypeError("'disable' must be a sequence of names, not one string")
    target = resolve_target(target)
    code, name = _read(source)
    options = [f"--target={target}", *(f"--disable={p}" for p in sorted(set(disable)))]
    tiles = None if tuning is None else Path(tuning).read_bytes()

    def locate(diagnostics: str) -> str:
        if tuning is not None:
            diagnostics = diagnostics.replace("<tuning>", os.fspath(tuning))
        return diagnostics.replace("<stdin>:", f"{name}:") if name else diagnostics

    def fill(entry: Path) -> None:
        # From a pipe and a copy, it compiles the very bytes that the key stands for.
        files: list[str | Path] = ["-", "-o", entry / _LIBRARY]
        if tiles is not None:
            (entry / _TUNING).write_bytes(tiles)
            files.append(f"--tuning={entry / _TUNING}")
        works, output = _run_compiler(*files, *options, source=code)
        output = output.replace(str(entry / _TUNING), "<tuning>")
        if not works:
            raise CompileError(locate(output))
        (entry / _DIAGNOSTICS).write_text(output, encoding="utf-8")

    tools = _identify_compiler(), _identify_helpers(target)
    settings = json.dumps([options, tools, None if tiles is None else tiles.hex()])
    key = hashlib.sha256(settings.encode() + b"\0" + code).hexdigest()
    entry = _cache.find_or_create(key, fill)
    if diagnostics := (entry / _DIAGNOSTICS).read_text(encoding="utf-8"):
        level = logging.WARNING if "warning: " in diagnostics else logging.INFO
        logger.log(level, "%s", locate(diagnostics))
    if entry not in _libraries:
        _libraries[entry] = load(entry / _LIBRARY)
    return _libraries[entry]
