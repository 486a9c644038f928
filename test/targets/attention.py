# RUN: %python %s
"""Attention compiles without spills, to the instructions that it is meant to use."""

import re
import subprocess

import numpy as np
from support.attention import Form, make_problem
from support.harness import Batch

E4M3 = "f8E4M3FN"
SHUFFLED = ("shuffled_k", "shuffled_v")
BF16 = Form(heads=8, kv_heads=2, width=128)
FP8 = Form(width=128, query=E4M3, caches=(E4M3, E4M3))
FP8_SHUFFLED = Form(width=128, query=E4M3, caches=(E4M3, E4M3), layouts=SHUFFLED)


def compile_for(chip, form):
    """The assembly of the long and of the short kernel."""
    batch = Batch()
    problem = make_problem(np.random.default_rng(0), form, [(1, 1)])
    batch.expect("", problem.add_to(batch), None)
    emit = "amdgcn" if chip.startswith("gfx") else "ptx"
    done = subprocess.run(
        ["sluice-compile", "-", f"--target={chip}", f"--emit={emit}", "-o", "-"],
        input=batch.source(),
        capture_output=True,
        text=True,
        check=True,
    )
    assert "warning" not in done.stderr, done.stderr
    _, *parts = re.split(
        r"^(?:.*\.entry )?attention_(\w+)[(:]", done.stdout, flags=re.M
    )
    kernels = dict(zip(parts[::2], parts[1::2], strict=True))
    return kernels["long"], kernels["short"]


def find_products(code):
    return set(re.findall(r"\b(?:v_wmma|v_mfma|wgmma\.mma|mma\.sync)[\w.]+", code))


long, short = compile_for("sm_90a", BF16)
assert all(name.startswith("wgmma") for name in find_products(long))
assert "ldmatrix.sync.aligned.m8n8.x4.trans" in short and "evict_first" in short
assert "ld.shared" not in long + short

long, _ = compile_for("sm_90a", FP8)
assert any(re.match("wgmma.*e4m3.e4m3", name) for name in find_products(long))

# Both products are in FP8, and no element of a shuffled cache is read by itself.
for chip in ("sm_89", "gfx1201", "gfx1250"):
    for code in compile_for(chip, FP8_SHUFFLED):
        products = find_products(code)
        assert products and all(re.search("e4m3|fp8_fp8", x) for x in products), chip
        assert not re.search(r"ld\.shared\.[bu](8|16)|ds_load_[ui](8|16)", code), chip
