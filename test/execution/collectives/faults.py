# RUN: rm -rf %t && mkdir %t && %python %s %t
"""A rank that dies, stops or disagrees ends the run, with an error and no remains."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from support.harness import run_ranks

PROGRAM = """
shard.grid @grid(shape = {ranks})
!t = tensor<{size}xf32>
func.func @main(%x: !t, %rounds: index) -> !t {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = scf.for %i = %c0 to %rounds step %c1 iter_args(%a = %x) -> !t {{
    %b = shard.all_reduce %a on @grid grid_axes = [0] reduction = max : !t -> !t
    scf.yield %b : !t
  }}
  return %y : !t
}}"""
folder = Path(sys.argv[1])


def check_error(target, size, calls, message):
    """`calls` has each rank's size and number of rounds."""
    source = PROGRAM.format(ranks=len(calls), size=size)
    inputs = [[np.ones(n, np.float32), np.array(rounds)] for n, rounds in calls]
    errors = run_ranks(source, inputs, target, ["--timeout=2"], status=1)[0].stderr
    assert message in errors, errors


for target in ("cpu", "sim:sm_90a"):
    check_error(target, "?", [(4, 1), (5, 1)], "another shape, than sluice.all_reduce")
check_error("sim:gfx942", 4, [(4, 2), (4, 1)], "rank 1 did not arrive within 2 s at")


def find_processes():
    """Those that run the endless program, each with its rank or None."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if bytes(folder / "endless.mlir") in (process / "cmdline").read_bytes():
                words = (process / "environ").read_bytes().split(b"\0")
                names = (b"OMPI_COMM_WORLD_RANK=", b"PMI_RANK=")
                ranks = (int(w.split(b"=")[1]) for w in words if w.startswith(names))
                found[int(process.name)] = next(ranks, None)
    return found


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, find_processes()
        time.sleep(0.05)


def check_signal(ranks, victim, number, message):
    """`victim` is a rank, or None for sluice-run itself."""
    (folder / "endless.mlir").write_text(PROGRAM.format(ranks=ranks, size=4))
    np.save(folder / "x.npy", np.ones(4, np.float32))
    np.save(folder / "rounds.npy", np.array(1 << 60))
    command = [
        "sluice-run",
        folder / "endless.mlir",
        f"--ranks={ranks}",
        "--target=cpu",
    ]
    command += [f"--input={folder / name}.npy" for name in ("x", "rounds")]
    command += [f"--output={folder}/y{{rank}}"]
    command += ["--timeout=2"] if number == signal.SIGSTOP else []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as parent:
        try:
            assert "running on cpu" in parent.stderr.readline()
            time.sleep(0.5)
            pids = {rank: pid for pid, rank in find_processes().items()}
            os.kill(parent.pid if victim is None else pids[victim], number)
            errors = parent.communicate(timeout=60)[1]
            assert parent.returncode == (-number if victim is None else 1), errors
            assert message in errors, errors
            wait_for(lambda: not find_processes())
            assert not list(folder.glob("y*"))
        finally:
            for pid in find_processes():
                os.kill(pid, signal.SIGKILL)


for ranks in (2, 3, 4, 8):
    check_signal(
        ranks, ranks - 1, signal.SIGKILL, "a rank was ended by a signal: Killed"
    )
check_signal(2, 1, signal.SIGSTOP, "rank 1 did not arrive within 2 s")
check_signal(2, None, signal.SIGKILL, "")
