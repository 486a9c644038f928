# REQUIRES: gpu, rocksdb
# RUN: rm -rf %t && mkdir %t
# RUN: %python %s %t 0
# RUN: %python %s %t 1
"""A host beside PyTorch prefetches from the GPU's memory, and exits without closing."""

import sys
from pathlib import Path

import torch
from support import tables
from support.library import F32, I64, OK, tensor

folder, earlier_runs = Path(sys.argv[1]), int(sys.argv[2])
torch.set_default_device("cuda")
torch.manual_seed(0)
steps = torch.randint(300, (20, 80))
library = tables.compile_table(folder / "x", 300, 4, 32, "sm_90a")
table = tables.Table(library, folder / "table", 4)


def describe(x):
    return tensor(x.data_ptr(), F32 if x.is_floating_point() else I64, *x.shape)


tables.describe = describe
bag = torch.tensor([0, 80]), torch.ones(1, 4)
table.prefetch(steps[0])
for number, step in enumerate(steps):
    for following in steps[number + 1 : number + 2]:
        table.prefetch(following)
    assert library.run("add", list(map(describe, (step, *bag))), []) == OK
assert table.count()["scratch_hits"] > 0

lists, rows = (torch.arange(300), torch.arange(301)), torch.empty(300, 4)
assert library.run("pool", list(map(describe, lists)), [describe(rows)]) == OK
counts = torch.bincount(steps.flatten(), minlength=300)
assert (rows == counts[:, None] * (earlier_runs + 1)).all()
