# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %build
"""What makes the cache compile again, and what does not."""

import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from support.errors import raises

# A build whose compiler counts its runs, and whose files may change.
build = Path(sys.argv[1])
for folder in "bin", "lib":
    Path("prefix", folder).mkdir(parents=True)
for file in build.glob("lib/libSluice[RS]*.so.1"):
    Path("prefix/lib", file.name).symlink_to(file)
Path("prefix/lib/libSluice.so").write_text("one build")
RUNS = Path("runs").absolute()
RUNS.touch()
compiler = Path("prefix/bin/sluice-compile").absolute()
compiler.write_text(
    f"""#!{sys.executable}
import os, sys
if "-o" in sys.argv:
    with open({str(RUNS)!r}, "a") as runs:
        runs.write("x")
os.execv({str(build / "bin/sluice-compile")!r}, sys.argv)
"""
)
compiler.chmod(0o755)
os.environ["PATH"] = f"{compiler.parent}{os.pathsep}{os.environ['PATH']}"
os.environ["SLUICE_CACHE_DIR"] = "a cache"

import sluice  # noqa: E402
from sluice import _abi  # noqa: E402

SOURCE = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = arith.addf %x, %x : tensor<2xf32>
  return %y : tensor<2xf32>
}"""
Path("double.mlir").write_text(SOURCE)
CLIENT = """
import numpy, sluice
from concurrent.futures import ThreadPoolExecutor
for library in ThreadPoolExecutor(3).map(sluice.compile, ["double.mlir"] * 3):
    assert library["main"](numpy.float32([1, 2])).tolist() == [2, 4]
"""


def count_runs():
    """Since the last time."""
    count = len(RUNS.read_text())
    RUNS.write_text("")
    return count


def run_clients(count=1):
    clients = [subprocess.Popen([sys.executable, "-c", CLIENT]) for _ in range(count)]
    assert [client.wait(100) for client in clients] == [0] * count
    return count_runs()


assert run_clients(4) == 1
assert run_clients() == 0
(stored,) = Path("a cache/v1").glob("*/library.so")
stored.write_bytes(stored.read_bytes()[:5000])
assert run_clients(2) == 1
Path("prefix/lib/libSluice.so").write_text("two build")
assert run_clients() == 1

x = np.float32([2, 3])
for source in SOURCE, SOURCE.encode(), Path("double.mlir"):
    assert sluice.compile(source)["main"](x).tolist() == [4, 6]
assert count_runs() == 0
assert sluice.compile(SOURCE.replace("addf", "mulf"))["main"](x).tolist() == [4, 9]
assert sluice.compile(SOURCE, "sim:sm_90a")["main"](x).tolist() == [4, 6]
sluice.compile(SOURCE, disable=["fuse", "raise"])
sluice.compile(SOURCE, disable=["raise", "fuse"])
assert count_runs() == 3
runtime = _abi.get_runtime()
features, runtime.sluiceCpuFeatures = runtime.sluiceCpuFeatures, lambda: b"+sse3"
sluice.compile(SOURCE)
runtime.sluiceCpuFeatures = features
assert count_runs() == 1
Path("prefix/lib/libSluice.so").write_text("new build")
sluice.compile(SOURCE)
assert count_runs() == 1
shutil.rmtree("a cache")
assert sluice.compile(SOURCE)["main"](x).tolist() == [4, 6]

# A failure is located, and leaves nothing behind.
Path("bad.mlir").write_text(SOURCE.replace("%x, %x", "%x, %z"))
with raises(sluice.CompileError, "bad.mlir:2:23: error: use of undeclared"):
    sluice.compile("bad.mlir")
with raises(sluice.CompileError, "unknown target 'z80'"):
    sluice.compile(SOURCE, "z80")
with raises(FileNotFoundError):
    sluice.compile("missing.mlir")
assert sum(entry.is_dir() for entry in Path("a cache/v1").iterdir()) == 1

# A tuning file counts by its contents.
count_runs()
for text in "sluice-tuning 1", "sluice-tuning 1", "sluice-tuning 1 # changed":
    Path("a.tuning").write_text(text)
    sluice.compile(SOURCE, tuning="a.tuning")
assert count_runs() == 2
Path("a.tuning").write_text("sluice-tuning 1\nnonsense")
with raises(sluice.CompileError, "a.tuning:2:1: error: expected an entry"):
    sluice.compile(SOURCE, tuning=Path("a.tuning"))

# A warning is repeated when the library comes from the cache.
COPIES = """func.func @main(%c: tensor<1x2x1x4xf32>, %r: tensor<1x1x4xf32>, %s: tensor<1xi64>)
    -> (tensor<1x2x1x4xf32>, tensor<1x2x1x4xf32>) {
  %d = sluice.cache_update caches(%c) rows(%r) slots(%s)
    : (tensor<1x2x1x4xf32>, tensor<1x1x4xf32>, tensor<1xi64>) -> tensor<1x2x1x4xf32>
  return %c, %d : tensor<1x2x1x4xf32>, tensor<1x2x1x4xf32>
}"""
records = []
logging.getLogger("sluice").addFilter(records.append)
count_runs()
shutil.copy(sluice.compile(COPIES).path, "moved.so")
sluice.compile(COPIES)
assert count_runs() == 1 and [r.levelname for r in records] == ["WARNING"] * 2

assert list(sluice.load("moved.so")) == ["main"]
shutil.copy(sluice.compile(SOURCE).path, "new.so")
Path("new.so").replace("moved.so")
with raises(sluice.Error, "has changed since this process loaded it"):
    sluice.load("moved.so")
for other in "double.mlir", build / "lib/libSluiceRuntime.so.1":
    with raises(sluice.Error, "as a library of Sluice's"):
        sluice.load(other)

os.environ["SLUICE_CACHE_DIR"] = "double.mlir"
with raises(sluice.Error, "cannot write to the cache"):
    sluice.compile(SOURCE)
