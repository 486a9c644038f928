# An update reaches bytes 2^31 and 2^32 of a cache, which the program makes itself.
#
# REQUIRES: gpu
# RUN: %python %s sm_90a

import sys

import numpy as np
from support.harness import assert_identical, run

STEP = 2**31 // (16 * 8 * 128)
CACHE, PAGES = f"tensor<{2 * STEP + 1}x16x8x128xi8>", "tensor<3x16x8x128xi8>"
SOURCE = f"""
func.func @main(%rows: tensor<2x8x128xi8>, %slots: tensor<2xi32>) -> {PAGES} {{
  %cache = arith.constant dense<0> : {CACHE}
  %new = sluice.cache_update caches(%cache) rows(%rows) slots(%slots)
    : ({CACHE}, tensor<2x8x128xi8>, tensor<2xi32>) -> {CACHE}
  %pages = tensor.extract_slice %new[0, 0, 0, 0] [3, 16, 8, 128] [{STEP}, 1, 1, 1]
    : {CACHE} to {PAGES}
  return %pages : {PAGES}
}}"""

rows = np.random.default_rng(0).integers(1, 128, (2, 8, 128), np.int8)
slots = np.array([16 * STEP, 32 * STEP], np.int32)
expected = np.zeros((3, 16, 8, 128), np.int8)
expected[1:, 0] = rows
assert_identical(*run(SOURCE, [rows, slots], sys.argv[1]).results, expected)
