# RUN: %python %s cpu
# RUN: %python %s sim:sm_80
"""The edges of the ops on tables, each followed by a run that opens the table anew.

usage: edges.py TARGET
"""

import sys
import tempfile

import numpy as np
from support.harness import assert_identical, run

HEADER = """
sluice.table @a : tensor<1000x1xf32> {cache_rows = 32}
sluice.table @b : tensor<9x4xbf16> {cache_rows = 2}
!l = tensor<?xi64>
!r = tensor<?x1xf32>
!b = tensor<?x4xf32>
"""
WRITE = """func.func @main(%i: !l, %r: !r) {
  sluice.table_write @a indices(%i) rows(%r) : (!l, !r) -> ()
  return
}"""
MEAN = """func.func @main(%i: !l, %o: !l) -> !r {
  %p = sluice.embedding_bag @a indices(%i) offsets(%o) {mode = "mean"} : (!l, !l) -> !r
  return %p : !r
}"""
RAISE = """func.func @main(%all: tensor<?x?xi64>, %o: !l, %g: !r) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rate = arith.constant -1.0 : f32
  %steps = tensor.dim %all, %c0 : tensor<?x?xi64>
  %n = tensor.dim %all, %c1 : tensor<?x?xi64>
  scf.for %step = %c0 to %steps step %c1 {
    %i = tensor.extract_slice %all[%step, 0] [1, %n] [1, 1] : tensor<?x?xi64> to !l
    sluice.embedding_update @a indices(%i) offsets(%o) grad(%g) rate(%rate)
      : (!l, !l, !r, f32) -> ()
  }
  return
}"""
BOTH = """func.func @main(%i: !l, %j: !l, %o: !l, %r: !b) -> (!r, !b) {
  sluice.table_write @b indices(%j) rows(%r) : (!l, !b) -> ()
  %p = sluice.embedding_bag @a indices(%i) offsets(%o) : (!l, !l) -> !r
  %q = sluice.embedding_bag @b indices(%j) offsets(%o) : (!l, !l) -> !b
  return %p, %q : !r, !b
}"""
GUARDED = """func.func @main(%steps: index, %all: !l, %o: !l, %g: !r, %rates: tensor<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  scf.for %step = %c0 to %steps step %c1 {
    %left = arith.subi %c2, %step : index
    %ok = arith.cmpi ne, %left, %c0 : index
    cf.assert %ok, "no step is left"
    %first = arith.divui %c1, %left : index
    %i = tensor.extract_slice %all[%first] [%c1] [1] : !l to !l
    %rate = tensor.extract_slice %rates[%step] [1] [1] : tensor<?xf32> to tensor<f32>
    sluice.embedding_update @a indices(%i) offsets(%o) grad(%g) rate(%rate)
      : (!l, !l, !r, tensor<f32>) -> ()
  }
  return
}"""
RELEASED = """func.func @main(%i: !l, %r: !r) {
  %batch = sluice.prefetch @a indices(%i) : (!l) -> !sluice.batch
  sluice.release_batch %batch
  sluice.table_write @a batch(%batch) rows(%r) : (!sluice.batch, !r) -> ()
  return
}"""
folder = tempfile.TemporaryDirectory()


def call(function, *inputs, status=0):
    flags = [f"--table={name}={folder.name}/{name}" for name in "ab"]
    return run(HEADER + function, inputs, sys.argv[1], flags, status)


def ids(*numbers):
    return np.array(numbers, np.int64)


def column(*numbers):
    return np.array(numbers, np.float32).reshape(-1, 1)


def expect_rows(rows, values):
    assert_identical(call(MEAN, rows, np.arange(len(rows) + 1)).results[0], values)


def raise_rows(steps, status=0):
    return call(RAISE, steps, ids(0, steps.shape[1]), column(1), status=status).stderr


# The last of two writes wins, and an empty bag gives zeros.
call(WRITE, ids(3, 0, 1, 2), column(9, 1, 2, 3))
call(WRITE, ids(3, 3), column(7, 4))
assert_identical(
    call(MEAN, ids(0, 1, 2), ids(0, 1, 1, 3, 3)).results[0], column(1, 0, 2.5, 0)
)
assert_identical(call(MEAN, ids(), ids(0, 0)).results[0], column(0))
assert_identical(call(MEAN, ids(0, 3), ids(-5, 9)).results[0], column(2.5))

# The two tables' lookups share a launch.
wide = np.arange(12, dtype=np.float32).reshape(3, 4)
p, q = call(BOTH, ids(3, 1, 999), ids(8, 0, 4), ids(0, 2, 3), wide).results
assert_identical(p, column(6, 0))
assert_identical(q, np.stack([wide[0] + wide[1], wide[2]]))

# One more row than a set has ways.
crowd = np.arange(100, 133)
assert "32 cache hits, 1 scratch-pad hits, 33 disk reads" in raise_rows(
    np.stack([crowd, crowd])
)
expect_rows(crowd, column(*[2] * 33))
raise_rows(np.zeros((0, 3), np.int64))

# The second step's prefetch comes before the first's update, which stays.
errors = raise_rows(np.array([[500, 501], [502, 1000], [503, 504]]), status=1)
assert "on 'a': index 1000, at position 1, is outside a table of 1000 rows" in errors
assert "index -1" in call(WRITE, ids(500, -1), column(8, 8), status=1).stderr
assert "one row for each index" in call(WRITE, ids(500), column(8, 8), status=1).stderr
assert "one offset more" in call(MEAN, ids(1), ids(), status=1).stderr
expect_rows(np.arange(500, 505), column(1, 1, 0, 0, 0))
assert "not in flight" in call(RELEASED, ids(500), column(8), status=1).stderr

# The third step's indices would divide by zero, a step before their assertion.
rates = np.array([-3, -5, -7], np.float32)
inputs = np.array(3), ids(600, 601), ids(0, 1), column(1), rates
errors = call(GUARDED, *inputs, status=1).stderr
assert "no step is left" in errors and "not prefetched" not in errors, errors
# Indices that are in no bag have no gradient.
call(RAISE, np.array([[600, 602, 601]]), ids(1, 2), column(1))
call(RAISE, np.array([[600]]), ids(0), column())
expect_rows(ids(600, 601, 602), column(3, 5, 1))
