# Attention reaches elements beyond 2^32 of a cache, which the program makes itself.
#
# REQUIRES: gpu
# RUN: %python %s sm_90a

import sys

import numpy as np
from support.attention import Form, make_problem
from support.harness import assert_close, run, tensor_type

FORM = Form(width=128)
problem = make_problem(np.random.default_rng(0), FORM, [(1, 500), (300, 300), (1, 9)])
problem.caches[1] = problem.caches[0]
problem.poison()
pages, *page = problem.caches[0].shape
step = 2**32 // (int(np.prod(page)) * (pages * 3 // 4))
table = np.where(problem.table < pages, problem.table, -1) * np.int32(step)

inputs = [problem.query, problem.caches[0], table, problem.starts, problem.lengths]
ROWS, DENSE, TABLE, STARTS, LENGTHS = map(tensor_type, inputs)
SPARSE = f"tensor<{pages * step}x{'x'.join(map(str, page))}xbf16>"
SOURCE = f"""
func.func @main(%q: {ROWS}, %dense: {DENSE}, %table: {TABLE}, %starts: {STARTS},
                %lengths: {LENGTHS}) -> {ROWS} {{
  %nan = arith.constant 0x7FC0 : bf16
  %empty = tensor.splat %nan : {SPARSE}
  %cache = tensor.insert_slice %dense into %empty[0, 0, 0, 0] {[pages, *page]}
    [{step}, 1, 1, 1] : {DENSE} into {SPARSE}
  %o = sluice.paged_attention %q, %cache, %cache table(%table) starts(%starts)
    lengths(%lengths) {{scale = {FORM.scale} : f32}}
    : ({ROWS}, {SPARSE}, {SPARSE}, {TABLE}, {STARTS}, {LENGTHS}) -> {ROWS}
  return %o : {ROWS}
}}"""

assert_close(*run(SOURCE, inputs, sys.argv[1]).results, problem.attend(), 1e-2)
