# REQUIRES: rocksdb
# RUN: rm -rf %t && %python %s %t cpu
# RUN: %if gpu %{ rm -rf %t && %python %s %t cuda %}
"""A table keeps what was flushed or closed, and forgets the rest."""

import sys

import numpy as np
from support.errors import raises

import sluice

folder, device = sys.argv[1:]
library = sluice.compile(
    """
sluice.table @items : tensor<1000x4xf32> {cache_rows = 64}
func.func @put(%i: tensor<?xi64>, %r: tensor<?x4xf32>) {
  sluice.table_write @items indices(%i) rows(%r) : (tensor<?xi64>, tensor<?x4xf32>) -> ()
  return
}
func.func @sum(%i: tensor<?xi64>, %o: tensor<2xi64>) -> tensor<1x4xf32> {
  %p = sluice.embedding_bag @items indices(%i) offsets(%o)
    : (tensor<?xi64>, tensor<2xi64>) -> tensor<1x4xf32>
  return %p : tensor<1x4xf32>
}""",
    device,
)


def place(array):
    if device == "cpu":
        return array
    import torch

    return torch.from_numpy(array).cuda()


def put(row, value):
    rows = np.full((1, 4), value, np.float32)
    assert library["put"](place(np.int64([row])), place(rows)) == ()


ROWS = place(np.int64([1, 2, 3]))


def total():
    return library["sum"](ROWS, place(np.int64([0, 3])))[0, 0]


with library.open_table("items", folder):
    put(1, 1)
with raises(KeyError), library.open_table("items", folder, cache_rows=32) as table:
    put(2, 10)
    table.flush()
    put(3, 100)
    table.prefetch(ROWS)
    assert total() == 111
    raise KeyError
with library.open_table("items", folder, is_copy=True):
    put(3, 1000)
    assert total() == 1011
with library.open_table("items", folder) as table:
    assert total() == 11
    with raises(ValueError, "1000"):
        put(1000, 1)
table.close()
with raises(ValueError, "the table is closed"):
    table.flush()
with raises(ValueError, "items"):
    total()
with raises(ValueError, "users"):
    library.open_table("users", folder)
