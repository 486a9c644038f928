# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %S/Inputs/version-1.tuning
"""Which kernel a tuning file selects, what that computes, and files that are wrong."""

import os
import sys
from pathlib import Path

import numpy as np
from support import harness, matmuls, oracles
from support.commands import fails, run, succeeds
from support.reports import report, rows

STORED = sys.argv[1]
MATMUL = "sm_90a bf16 bf16 bf16 n=256 k=64"


def write(m, tile="", epilogue=False):
    result = f"tensor<{m}x256xbf16>"
    Path("p.mlir").write_text(f"""
func.func @main(%a: tensor<{m}x64xbf16>, %w: tensor<256x64xbf16>) -> {result} {{
  %0 = sluice.scaled_matmul %a, %w {f"{{tile = array<i64: {tile}>}}" if tile else ""}
    : (tensor<{m}x64xbf16>, tensor<256x64xbf16>) -> {result}
  %1 = arith.negf %0 : {result}
  return %{int(epilogue)} : {result}
}}""")


def lower(*options):
    ptx = "--target=sm_90a", "--emit=ptx", "-o", "-"
    return succeeds("sluice-compile", "p.mlir", *ptx, *options)


# With a static M, an entry is as good as the attribute, which overrides it.
for epilogue in False, True:
    write(200, "64, 112, 64", epilogue)
    pinned = lower()
    write(200, epilogue=epilogue)
    assert lower() != pinned == lower(f"--tuning={STORED}")
for m, tile in (199, ""), (201, ""), (200, "64, 48, 64"):
    write(m, tile)
    assert lower() == lower(f"--tuning={STORED}"), m
write(200, "64, 48, 64, 1, 2, 1")
pinned = lower()
write(200)
Path("pair.tuning").write_text(f"sluice-tuning 1\n{MATMUL} m=200 tile=64x48x64x1x2x1")
assert lower("--tuning=pair.tuning") == pinned and b".multicast::cluster" in pinned


def find_kernel(m, options=""):
    text = report("p.mlir", f"dynamic-size={m} {options}")
    (kernel,) = (cells for cells in rows(text) if cells[-1].startswith("p.mlir"))
    assert kernel[1] == "1", text
    return kernel[0]


# With a dynamic M, each entry has its range, and the nearer of two wins.
write("?")
tuned = {m: find_kernel(m, f"tuning={STORED}") for m in (8, 9, 16, 17, 20, 21)}
assert tuned[9] == tuned[16] != tuned[17] == tuned[20], tuned
assert {tuned[9], tuned[17]}.isdisjoint(find_kernel(m) for m in tuned), tuned
assert (tuned[8], tuned[21]) == (find_kernel(8), find_kernel(21)), tuned
portable = f"target=gfx942 tuning={STORED}"
assert len({find_kernel(m, portable) for m in (1, 16)}) == 1
assert find_kernel(16, portable) != find_kernel(17, portable)

random, batch = np.random.default_rng(0), harness.Batch()
for m in 0, 8, 9, 16, 17, 21, 193:
    sides = [matmuls.make_side(random, (n, 64), "bf16") for n in (m, 256)]
    expected = oracles.scaled_matmul(*sides[0], *sides[1])
    batch.expect(
        f"{m} rows",
        matmuls.multiply(batch, *sides, "bf16", "m"),
        lambda actual, expected=expected: harness.assert_close(actual, expected, 3e-3),
    )
for target in "sim:sm_90a", "sim:gfx942":
    assert "warning" not in batch.run(target, [f"--tuning={STORED}"])

FILE = Path("a.tuning")
COMPILE = "sluice-compile", "p.mlir", "-o", "p.so", f"--tuning={FILE}"
GOOD = f"sluice-tuning 1\n{MATMUL} m=5 tile=64x64x64\n"
write(5)
for text, warning in (
    ("\ufeff" + GOOD.replace("\n", "\r\n\r\n").replace(" ", " \t"), None),
    (GOOD.replace("\n", " # a comment\r"), None),
    (GOOD.replace("64x64x", "64x65x"), "a.tuning:2:1: warning: ignoring this tile"),
    (GOOD.replace("sm_90a", "sm_999"), f"such as this one: {MATMUL} m=5\n"),
    (GOOD.replace("m=5", "m=6"), "warning: a.tuning has no entry for any matmul"),
):
    FILE.write_bytes(text.encode())
    done = run(*COMPILE, "--target=sm_90a", text=True)
    assert done.returncode == 0, done
    assert warning in done.stderr if warning else not done.stderr, done
Path("deep.mlir").write_text(Path("p.mlir").read_text().replace("x64x", "x512x"))
FILE.write_text(GOOD.replace("k=64", "k=512").replace("64x64x64", "128x256x512"))
done = run("sluice-compile", "deep.mlir", *COMPILE[2:], "--target=sm_90a", text=True)
assert done.returncode == 0 and "tile: a step takes 393216 bytes" in done.stderr, done

for text, message in (
    ("", "1:1: error: not a tuning file"),
    ("\0\xff" * 99, "1:1: error: not a tuning file"),
    ("sluice-tuning 2", "of version 1, found 2"),
    (GOOD + GOOD.split("\n")[1], "3:1: error: line 2 is for the same"),
    *(
        (GOOD.replace(*edit), "2:1: error: expected an entry")
        for edit in [
            ("m=5", "m=0"),
            ("m=5", "m=" + "9" * 30),
            ("x64\n", "\n"),
            ("x64\n", "x64\0\n"),
            ("x64\n", "x64x1x2\n"),
            ("k=64", "K=64"),
            ("n=256", "n=256" + "+1" * 99999),
        ]
    ),
):
    FILE.write_text(text)
    fails(message, *COMPILE, "--target=cpu")
FILE.unlink()
fails("a.tuning: cannot read", *COMPILE, "--target=cpu")
os.mkfifo(FILE)
fails("expected a regular file", *COMPILE, "--target=cpu")
fails("would replace the tuning file", *COMPILE, "--target=cpu", "-o", FILE)
fails("--tuning needs the program's IR", "sluice-run", "p.so", f"--tuning={STORED}")
