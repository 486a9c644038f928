# REQUIRES: ptxas
# RUN: %python %s
"""Fused kernels at a model's sizes keep to their registers, and load widely."""

import math
import re
import tempfile

import numpy as np
from support import matmuls
from support.commands import run
from support.harness import DTYPES, Batch
from support.tensors import Tensor, add, apply, concat, convert, multiply
from support.updates import add_update


def zeros(*shape, element="bf16", dynamic=(0,)):
    return Tensor.argument(batch, np.zeros(shape, DTYPES[element]), dynamic)


def compile_to_ptx(value, kernels=1):
    batch.expect("result", value, print)
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        print(batch.source(), file=file, flush=True)
        done = run("sluice-compile", file.name, "--target=sm_90a", "--emit=ptx", "-o=-")
    # A spill is a warning.
    assert done.returncode == 0 and b"warning:" not in done.stderr, done.stderr
    ptx = done.stdout.decode()
    assert ptx.count(".entry ") == kernels, ptx.count(".entry ")
    return ptx


batch, random = Batch(), np.random.default_rng(0)
a = matmuls.make_side(random, (2, 1024), "f8E4M3FN", (1, 128))
b = matmuls.make_side(random, (512, 1024), "f8E4M3FN", (128, 128))
product = matmuls.multiply(batch, a, b, "f32", "m", tile=(128, 256, 128))
y = Tensor(batch, product, np.zeros((2, 512), "f4"))
y = add(y, zeros(512, element="f32", dynamic=()))
y = convert(multiply(y, apply("math.erf", np.vectorize(math.erf), y)), "bf16")
assert "wgmma" in compile_to_ptx(add(y, zeros(2, 512)).value)

# Each part of a step keeps its own scales, here one for each column.
batch = Batch()
b = matmuls.make_side(random, (8192, 1024), "f8E4M3FN", (1, 128))
product = matmuls.multiply(batch, a, b, "bf16", "m")
y = Tensor(batch, product, np.zeros((2, 8192), DTYPES["bf16"]))
compile_to_ptx(add(y, zeros(2, 8192)).value, kernels=5)

batch = Batch()
k = zeros(2, 8, 128)
halves = concat(2, k.slice(2, 64, 128), k.slice(2, 0, 64))
pairs = concat(3, *(k.slice(2, i, 128, 2).split(2, 64, 1) for i in (1, 0))).join(2)
rows = add(multiply(halves, zeros(2, 1, 128)), pairs)
cache, slots = zeros(4, 16, 8, 128), zeros(2, element="i64")
(new,) = add_update(batch, [cache.value], [rows.value], "unique", slots=slots.value)
loads = set(re.findall(r"ld\.global\S*", compile_to_ptx(new)))
# The slots have 64 bits.
assert loads <= {"ld.global.b64", "ld.global.v4.b32", "ld.global.v2.b64"}, loads
