# RUN: %python %s
"""A run of independent updates merges into ops of at most 64 caches."""

import re

import numpy as np
from support.harness import Batch, opt
from support.updates import add_update, expect_bits

batch, cache = Batch(), np.zeros((1, 4, 1, 2), np.float32)
rows, slots = batch.argument(cache[0, :1]), batch.argument(np.array([1]))
for _ in range(70):
    [new] = add_update(batch, [batch.argument(cache)], [rows], slots=slots)
    expect_bits(batch, "cache", new, cache)
merged = opt(batch.source(), "--sluice-optimize")
assert re.findall(r":(\d+) = sluice.cache_update", merged) == ["64", "6"], merged
