# Faults planted in the generated matmul, after --sluice-distribute. The IR as
# it was must pass.
#
# RUN: %python %s hopper
# RUN: %python %s hopper-portable
# RUN: %python %s sm_80
# RUN: %python %s gfx942
# RUN: %python %s gfx950
# RUN: %python %s gfx1200
# RUN: %python %s gfx1201
# RUN: %python %s gfx1250

import re
import sys

import numpy as np
from support import commands, harness, oracles

WAIT = "a wait is missing|nothing has written|arrives once too often"
RACE = "a barrier or a wait is missing|" + WAIT

PORTABLE = {"nvvm.cp.async.wait.group": WAIT, "nvvm.barrier0": RACE}
# `s_waitcnt 49279` waits for the LDS alone, and any other for copies.
CDNA = {
    r"rocdl.s.waitcnt (?!49279)\d+": WAIT,
    "rocdl.s.waitcnt 49279": RACE,
    "rocdl.s.barrier": RACE,
}
GFX12 = {"rocdl.s.wait.dscnt": RACE, "rocdl.s.barrier": RACE}

# For each schedule: its chip, what to disable, and what is reported once all ops
# that match a pattern are dropped.
SCHEDULES = {
    "hopper": (
        "sim:sm_90a",
        [],
        {
            "nvvm.mbarrier.try_wait.parity": RACE,
            "nvvm.wgmma.wait.group.sync.aligned": "uses the result .* in flight",
            "nvvm.cp.async.bulk.wait_group": "still in flight",
            "nvvm.barrier0": RACE,
            "nvvm.bar.warp.sync": RACE,
            "nvvm.fence.proxy": "no proxy fence",
        },
    ),
    "hopper-portable": ("sim:sm_90a", ["tma"], PORTABLE),
    "sm_80": ("sim:sm_80", [], PORTABLE),
    "gfx942": ("sim:gfx942", [], CDNA),
    "gfx950": ("sim:gfx950", [], CDNA),
    "gfx1200": ("sim:gfx1200", [], GFX12),
    "gfx1201": ("sim:gfx1201", [], GFX12),
    "gfx1250": ("sim:gfx1250", [], GFX12 | {"rocdl.s.wait.asynccnt": WAIT}),
}
TARGET, DISABLED, REPORTS = SCHEDULES[sys.argv[1]]

# Each workgroup takes more steps than it has slots for tiles.
M, N, K = 140, 136, 1552
random = np.random.default_rng(0)
a, b = (random.normal(size=(n, K)).astype(harness.DTYPES["f8E4M3FN"]) for n in (M, N))
sa, sb = (random.uniform(0.5, 2, (n, 13)).astype(np.float32) for n in (M, 2))
inputs = [a, sa, b, sb]
expected = oracles.scaled_matmul(a, sa, (1, 128), b, sb, (128, 128))


def distribute():
    types = [harness.tensor_type(array) for array in inputs]
    result = f"tensor<{M}x{N}xbf16>"
    tile = "{tile = array<i64: 128, 128, 128>}" if sys.argv[1] == "hopper" else ""
    source = f"""
    func.func @main(%a: {types[0]}, %sa: {types[1]}, %b: {types[2]}, %sb: {types[3]})
        -> {result} {{
      %c = sluice.scaled_matmul %a scale(%sa) block [1, 128],
          %b scale(%sb) block [128, 128] {tile}
          : ({", ".join(types)}) -> {result}
      return %c : {result}
    }}"""
    options = " ".join([f"target={TARGET}", *(f"disable={name}" for name in DISABLED)])
    done = commands.run(
        "sluice-opt",
        f"--sluice-lower={options}",
        "--mlir-print-ir-after=sluice-distribute",
        input=source,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stderr


def measure_error(program):
    (result,) = harness.run(program, inputs, TARGET).results
    return harness.relative_l2(result, expected)


def plant(pattern, replacement):
    changed, count = re.subn(pattern, replacement, original, flags=re.MULTILINE)
    assert count > 0, f"the kernel has no {pattern}"
    return changed


original = distribute()
assert measure_error(original) < 3e-3

for op, report in REPORTS.items():
    program = plant(rf"^ *{op}\b.*$", "")
    errors = harness.run(program, inputs, TARGET, status=1).stderr
    print(op, errors)
    assert re.search(rf"program\.mlir:\d+:\d+: '[\w.]+' .*({report})", errors), errors

# A wait that leaves one copy too many under way is as bad as none.
if "nvvm.cp.async.wait.group" in REPORTS:
    lax = plant(
        r"(cp\.async\.wait\.group) ([1-9])", lambda m: f"{m[1]} {int(m[2]) + 1}"
    )
    assert re.search(WAIT, harness.run(lax, inputs, TARGET, status=1).stderr)

# The kernel takes the lanes for 4 rows of 8, where the chip has 8 rows of 4.
SWAP = "(t) -> (t floordiv 32 * 32 + t mod 4 * 8 + t mod 32 floordiv 4)"
swapped = plant(
    r"(%\w+) = (gpu\.thread_id +x)",
    rf"\1.real = \2\n\1 = affine.apply affine_map<{SWAP}>(\1.real)",
)
assert measure_error(swapped) > 0.5
