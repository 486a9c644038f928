# RUN: %python %s cpu
"""Runs insertions, scatters and loops of them against NumPy, raised and not.

usage: writes.py TARGET
"""

import re
import sys

import numpy as np
from support.harness import DTYPES, Batch, assert_identical, opt

(target,) = sys.argv[1:]
random = np.random.default_rng(0)
batch = Batch()
batch.add_lines("\n".join(f"%c{n} = arith.constant {n} : index" for n in range(7)))
cases = []


def values(*shape):
    return random.normal(size=shape).astype(DTYPES["f16"])


def case(body, expected, dynamic=(), **arrays):
    """`body` computes %out from %cache and others. $name is the type of %name."""
    names = {
        name: batch.argument(array, [0] if name in dynamic else [])
        for name, array in arrays.items()
    }
    number = len(cases)

    def rename(match):
        name = match[1]
        if re.fullmatch(r"c\d", name):
            return match[0]
        return names[name].name if name in names else f"%{name}_{number}"

    body = re.sub(r"%(\w+)", rename, body)
    batch.add_lines(re.sub(r"\$(\w+)", lambda match: names[match[1]].type, body))
    type = names["cache"].type
    (out,) = batch.add(f"tensor.cast %out_{number} : {type} to {type}", type)
    batch.expect(f"case {number}", out, lambda got: assert_identical(got, expected))
    cases.append(number)


def written(cache, *writes):
    result = cache.copy()
    for where, rows in writes:
        result[where] = rows
    return result


# A chunk of every sequence, at a position that is read from a tensor.
cache, rows = values(2, 3, 10, 8), values(2, 3, 4, 8)
case(
    """%p = tensor.extract %position[] : $position
    %at = arith.index_cast %p : i32 to index
    %out = tensor.insert_slice %rows into %cache[0, 0, %at, 0] [2, 3, 4, 8] [1, 1, 1, 1]
      : $rows into $cache""",
    written(cache, (np.s_[:, :, 6:], rows)),
    cache=cache, rows=rows, position=np.array(6, np.int32),
)  # fmt: skip

# Two of three heads of one layer, at every second slot.
cache, rows = values(2, 3, 10, 8), values(2, 4, 8)
case(
    """%at = tensor.extract %position[] : $position
    %i = arith.index_cast %at : i64 to index
    %out = tensor.insert_slice %rows into %cache[1, 1, %i, 0] [1, 2, 4, 8] [1, 1, 2, 1]
      : $rows into $cache""",
    written(cache, (np.s_[1, 1:, 3::2], rows)),
    cache=cache, rows=rows, position=np.array(3),
)  # fmt: skip

# Pages and offsets, with dynamic numbers of pages and of tokens.
cache, rows = values(5, 2, 4, 8), values(3, 2, 8)
places = np.array([[4, 3], [0, 0], [2, 1]], np.int32)
case(
    """%out = tensor.scatter %rows into %cache[%places] scatter_dims([0, 2]) unique
      : ($rows, $cache, $places) -> $cache""",
    written(cache, (np.s_[places[:, 0], :, places[:, 1]], rows)),
    dynamic=("cache", "rows", "places"),
    cache=cache, rows=rows, places=places,
)  # fmt: skip

# A loop over tokens. Of two with one slot the later wins.
cache, rows, slots = values(3, 4, 2, 8), values(5, 2, 8), np.array([9, 2, 9, 0, 2])
case(
    """%n = tensor.dim %rows, %c0 : $rows
    %out = scf.for %t = %c0 to %n step %c1 iter_args(%old = %cache) -> $cache {
      %wide = tensor.extract %slots[%t] : $slots
      %slot = arith.index_cast %wide : i64 to index
      %page = arith.divui %slot, %c4 : index
      %offset = affine.apply affine_map<()[s] -> (s mod 4)>()[%slot]
      %row = tensor.extract_slice %rows[%t, 0, 0] [1, 2, 8] [1, 1, 1]
        : $rows to tensor<2x8xf16>
      %new = tensor.insert_slice %row into %old[%page, %offset, 0, 0] [1, 1, 2, 8] [1, 1, 1, 1]
        : tensor<2x8xf16> into $cache
      scf.yield %new : $cache
    }""",
    written(cache, *(((s // 4, s % 4), row) for s, row in zip(slots, rows, strict=True))),
    dynamic=("rows", "slots"),
    cache=cache, rows=rows, slots=slots,
)  # fmt: skip

# Loops over sequences and over every second token, through a page table.
cache, rows = values(6, 2, 4, 8), values(2, 6, 2, 8)
table, starts = np.array([[5, 1, 0], [2, 4, 3]]), np.array([0, 5])
case(
    """%out = scf.for %s = %c0 to %c2 step %c1 iter_args(%outer = %cache) -> $cache {
      %start = tensor.extract %starts[%s] : $starts
      %first = arith.index_cast %start : i64 to index
      %done = scf.for %t = %c1 to %c6 step %c2 iter_args(%old = %outer) -> $cache {
        %position = arith.addi %first, %t : index
        %column = arith.divui %position, %c4 : index
        %offset = arith.remui %position, %c4 : index
        %entry = tensor.extract %table[%s, %column] : $table
        %page = arith.index_cast %entry : i64 to index
        %row = tensor.extract_slice %rows[%s, %t, 0, 0] [1, 1, 2, 8] [1, 1, 1, 1]
          : $rows to tensor<2x8xf16>
        %new = tensor.insert_slice %row into %old[%page, 0, %offset, 0] [1, 2, 1, 8] [1, 1, 1, 1]
          : tensor<2x8xf16> into $cache
        scf.yield %new : $cache
      }
      scf.yield %done : $cache
    }""",
    written(cache, *(
        (np.s_[table[s, (starts[s] + t) // 4], :, (starts[s] + t) % 4], rows[s, t])
        for s in range(2) for t in (1, 3, 5)
    )),
    cache=cache, rows=rows, table=table, starts=starts,
)  # fmt: skip

# A loop of scatters, whose steps write to one slot.
cache, rows = values(7, 8), values(2, 3, 8)
slots = np.array([[[1], [6], [3]], [[3], [0], [1]]])
case(
    """%out = scf.for %s = %c0 to %c2 step %c1 iter_args(%old = %cache) -> $cache {
      %part = tensor.extract_slice %rows[%s, 0, 0] [1, 3, 8] [1, 1, 1] : $rows to tensor<3x8xf16>
      %at = tensor.extract_slice %slots[%s, 0, 0] [1, 3, 1] [1, 1, 1] : $slots to tensor<3x1xi64>
      %new = tensor.scatter %part into %old[%at] scatter_dims([0]) unique
        : (tensor<3x8xf16>, $cache, tensor<3x1xi64>) -> $cache
      scf.yield %new : $cache
    }""",
    written(cache, (slots[0, :, 0], rows[0]), (slots[1, :, 0], rows[1])),
    cache=cache, rows=rows, slots=slots,
)  # fmt: skip

# As in PyTorch, -1 is the last. An offset out of range reaches no other page.
cache, rows = values(3, 4, 8), values(5, 1, 1, 8)
places = np.array([[-1, -1], [0, 4], [1, -5], [3, 0], [-3, 2]])
case(
    """%out = "tm_tensor.scatter"(%rows, %places, %cache)
        <{dimension_map = array<i64: 0, 1>, unique_indices = true}> ({
      ^bb0(%new: f16, %old: f16):
        "tm_tensor.yield"(%new) : (f16) -> ()
      }) : ($rows, $places, $cache) -> $cache""",
    written(cache, ((2, 3), rows[0]), ((0, 2), rows[4])),
    cache=cache, rows=rows, places=places,
)  # fmt: skip

raised = opt(batch.source(), "--allow-unregistered-dialect", "--sluice-raise")
assert raised.count("sluice.cache_update") == len(cases), raised
assert not re.search(r"scf\.for|insert_slice|scatter", raised), raised
stderr = batch.run(target)
assert "warning" not in stderr, stderr

# A near miss still compiles.
cache, rows, slots = values(4, 8), values(3, 1, 8), np.array([[2], [-2], [0]])
total = written(cache, (0, cache[0] + rows[2]), (2, cache[2] + rows[0] + rows[1]))
case(
    """%out = "tm_tensor.scatter"(%rows, %slots, %cache)
        <{dimension_map = array<i64: 0>, unique_indices = false}> ({
      ^bb0(%new: f16, %old: f16):
        %sum = arith.addf %new, %old : f16
        "tm_tensor.yield"(%sum) : (f16) -> ()
      }) : ($rows, $slots, $cache) -> $cache""",
    total,
    cache=cache, rows=rows, slots=slots,
)  # fmt: skip
batch.run("cpu", ["--disable=raise"])
