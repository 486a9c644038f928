# REQUIRES: ptxas
# RUN: %python %s
"""On each chip, the collectives' kernels spill nothing and are ordered across GPUs.

The simulator runs on the host's memory model, so only this sees the scopes.
"""

import re

from support.collectives import Case, spell_grid, spell_program
from support.commands import fails, run

MINIMAL = Case("all_gather", (1, 1, 32, 960), "bf16", 3)
GENERIC = Case("all_gather", (1, 1, 32, 960), "bf16", 3, dynamic=[2])
OTHERS = [
    Case("all_reduce", (32, 2048), "bf16"),
    Case("all_reduce", (3, 8), "f16", reduction="max", dynamic=[0]),
    Case("all_reduce", (32, 64), "i8"),
    Case("reduce_scatter", (2, 16), "f32", 1),
    Case("reduce_scatter", (16, 16), "i8", 0, "average", dynamic=[0]),
]


def assemble(chip, ranks, cases):
    """The kernels by their names. Each case has a function, so none are combined."""
    functions = [spell_program([ranks], [c], f"f{i}") for i, c in enumerate(cases)]
    kind = "ptx" if chip.startswith("sm") else "amdgcn"
    command = ["sluice-compile", "-", f"--target={chip}", f"--emit={kind}", "-o=-"]
    done = run(*command, input=spell_grid([ranks]) + "".join(functions), text=True)
    # A spill is a warning.
    assert done.returncode == 0 and not done.stderr, (chip, done.stderr)
    _, *parts = re.split(r"\.globl\s+(\w+?)_\d+\b", done.stdout)
    return list(zip(parts[::2], parts[1::2], strict=True))


for chip in ("sm_80", "sm_90a", "sm_120", "gfx942", "gfx950", "gfx1201", "gfx1250"):
    kernels = assemble(chip, 8, [MINIMAL, GENERIC, MINIMAL, *OTHERS])
    assert len(kernels) == 7, "equal collectives share a kernel"
    minimal, generic = (
        dict(kernels)[f"{k}_all_gather"] for k in ("minimal", "generic")
    )
    if chip.startswith("sm"):
        # Two words for each of seven peers, and no division or fence.
        assert minimal.count("ld.relaxed.sys.global.b64") == 14
        assert "st.relaxed.sys.global.b64" in minimal
        assert not re.search(r"\b(div|rem|fence|membar)\.", minimal)
        assert "st.release.sys" in generic and "ld.acquire.sys" in generic
        assert re.search(r"st\.global\.(v4\.b32|v2\.b64)", generic)
    else:
        system = "sc0 sc1" if chip.startswith("gfx9") else "scope:SCOPE_SYS"
        for access in ("load", "store"):
            assert re.search(rf"global_{access}_(dwordx2|b64) .*{system}", minimal), (
                chip
            )
        for action in (r"_wb(l2)?", "_inv"):
            assert re.search(rf"(buffer|global){action} {system}", generic), chip
    if chip.startswith("gfx9"):
        waits = r"s_waitcnt vmcnt\(0\).*\s+"
        assert re.search(
            rf"{waits}buffer_wbl2 sc0 sc1\s+{waits}(.*\n){{,3}}\s*s_barrier", generic
        )

for chip in ("sm_90a", "gfx1201"):
    assert len(assemble(chip, 16, [MINIMAL, GENERIC, *OTHERS])) == 7

# NCCL takes a larger group.
larger = spell_grid([17]) + spell_program([17], [MINIMAL])
command = "sluice-compile", "-", "--target=sm_90a", "--emit=ptx", "-o=-"
fails("this program has no kernels", *command, input=larger.encode())
