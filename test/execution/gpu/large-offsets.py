# A plain kernel reaches elements beyond 2^32, with more items than threads.
#
# REQUIRES: gpu
# RUN: %python %s sm_90a

import sys

import numpy as np
from support.harness import assert_identical, run

LARGE, CORNER = "tensor<65538x65536xi8>", "tensor<3x100xi8>"
SOURCE = f"""
func.func @main(%seed: tensor<i8>) -> {CORNER} {{
  %empty = tensor.empty() : {LARGE}
  %large = linalg.generic {{
      indexing_maps = [affine_map<(i, j) -> ()>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}}
      ins(%seed : tensor<i8>) outs(%empty : {LARGE}) {{
  ^bb0(%x: i8, %out: i8):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %sum = arith.addi %i, %j : index
    %prime = arith.constant 101 : index
    %rest = arith.remui %sum, %prime : index
    %byte = arith.index_cast %rest : index to i8
    %y = arith.addi %x, %byte : i8
    linalg.yield %y : i8
  }} -> {LARGE}
  %corner = tensor.extract_slice %large[32769, 0] [3, 100] [16384, 1]
    : {LARGE} to {CORNER}
  return %corner : {CORNER}
}}"""

[result] = run(SOURCE, [np.array(7, np.int8)], sys.argv[1]).results
sums = np.add.outer(32769 + 16384 * np.arange(3), np.arange(100))
assert_identical(result, (sums % 101 + 7).astype(np.int8))
