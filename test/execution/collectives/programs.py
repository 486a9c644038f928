# RUN: %python %s cpu 2 3 4 8
"""Whole programs on several ranks give what one rank computes alone.

usage: programs.py TARGET RANKS...
"""

import sys

import numpy as np
from support.collectives import assert_same_bits
from support.harness import DTYPES, assert_close, opt, run, run_ranks

TOKENS, WIDTH, HIDDEN = 24, 128, 384
random = np.random.default_rng(0)


def draw(*shape, element="f32"):
    return random.standard_normal(shape).astype(DTYPES[element])


def spell_mlp(ranks, finish):
    """Each rank has some of the hidden features. `finish` makes %y of %partial."""
    hidden = HIDDEN // ranks
    rows = TOKENS // ranks if "scatter" in finish else TOKENS
    return f"""
    shard.grid @grid(shape = {ranks})
    !x = tensor<{TOKENS}x{WIDTH}xf32>
    !h = tensor<{TOKENS}x{hidden}xf32>
    !own = tensor<{TOKENS // ranks}x{WIDTH}xf32>
    !y = tensor<{rows}x{WIDTH}xf32>
    !up = tensor<{hidden}x{WIDTH}xf32>
    !down = tensor<{WIDTH}x{hidden}xf32>
    func.func @main(%own: !own, %up: !up, %gate: !up, %down: !down) -> !y {{
      %x = shard.all_gather %own on @grid grid_axes = [0] gather_axis = 0 : !own -> !x
      %u = sluice.scaled_matmul %x, %up : (!x, !up) -> !h
      %g = sluice.scaled_matmul %x, %gate : (!x, !up) -> !h
      %t = math.tanh %g : !h
      %h = arith.mulf %u, %t : !h
      %partial = sluice.scaled_matmul %h, %down : (!h, !down) -> !x
      %y = {finish} : !x -> !y
      return %y : !y
    }}"""


def check_mlp(target, ranks):
    x, down = draw(TOKENS, WIDTH), draw(WIDTH, HIDDEN)
    up, gate = draw(HIDDEN, WIDTH), draw(HIDDEN, WIDTH) / 8
    wide = x.astype(np.float64)
    expected = (wide @ up.T * np.tanh(wide @ gate.T)) @ down.T
    reduce = "shard.all_reduce %partial on @grid grid_axes = [0]"
    scatter = "shard.reduce_scatter %partial on @grid grid_axes = [0] scatter_axis = 0"
    (alone,) = run(spell_mlp(1, reduce), [x, up, gate, down], target).results
    assert_close(alone, expected, 1e-5)

    parts = [np.split(each, ranks) for each in (x, up, gate)]
    inputs = list(zip(*parts, np.split(down, ranks, 1), strict=True))
    runs = run_ranks(spell_mlp(ranks, reduce), inputs, target)
    for done in runs:
        assert_same_bits(done.results[0], runs[0].results[0], "all ranks agree")
    assert_close(runs[0].results[0], alone, 1e-5)
    runs = run_ranks(spell_mlp(ranks, scatter), inputs, target)
    assert_close(np.concatenate([done.results[0] for done in runs]), alone, 1e-5)


def spell_rewritten(ranks, rows):
    """A gather before a quantisation and a product, and one of weights."""
    all_rows = rows if rows == "?" else rows * ranks
    return f"""
    !own = tensor<{rows}x256xbf16>
    !x = tensor<{all_rows}x256xbf16>
    !q = tensor<{all_rows}x256xf8E4M3FN>
    !s = tensor<{all_rows}x2xf32>
    !w = tensor<40x256xbf16>
    !y = tensor<{all_rows}x40xf32>
    !all = tensor<{40 * ranks}x256xbf16>
    !z = tensor<{rows}x{40 * ranks}xf32>
    module attributes {{sluice.schedule = {{latency_us = 1000, launch_us = 0,
        memory_gb_per_s = 1.0e9, teraflops = 0.001}}}} {{
      shard.grid @grid(shape = {ranks})
      func.func @main(%own: !own, %w: !w) -> (!y, !z) {{
        %x = shard.all_gather %own on @grid grid_axes = [0] gather_axis = 0
          : !own -> !x
        %q, %s = sluice.quantize %x block [1, 128] : (!x) -> (!q, !s)
        %y = sluice.scaled_matmul %q scale(%s) block [1, 128], %w : (!q, !s, !w) -> !y
        %all = shard.all_gather %w on @grid grid_axes = [0] gather_axis = 0
          : !w -> !all
        %z = sluice.scaled_matmul %own, %all : (!own, !all) -> !z
        return %y, %z : !y, !z
      }}
    }}"""


def check_rewrites(target, ranks, rows):
    source = spell_rewritten(ranks, rows)
    optimized = opt(source, "--sluice-optimize")
    assert optimized.count("sluice.scaled_matmul") == 2 * ranks, optimized
    assert optimized.index("sluice.quantize") < optimized.index("all_gather_start")
    inputs = [[draw(n, 256, element="bf16") for n in (5, 40)] for _ in range(ranks)]
    x, weights = (
        np.concatenate(p).astype(np.float64) for p in zip(*inputs, strict=True)
    )
    plain = run_ranks(source, inputs, target, ["--disable=rewrite-gathers"])
    for rank, done in enumerate(run_ranks(source, inputs, target)):
        (own, w), (y, z) = inputs[rank], done.results
        assert_close(y, plain[rank].results[0], 1e-6)
        assert_close(y, x @ w.astype(np.float64).T, 0.04)
        assert_close(z, own.astype(np.float64) @ weights.T, 1e-5)


def check_control_flow(target, ranks):
    """Overlapped collectives in a loop, whose inputs' memory is soon reused."""
    source = f"""
    shard.grid @grid(shape = {ranks})
    !t = tensor<?x8xi32>
    !all = tensor<?x{8 * ranks}xi32>
    func.func @main(%x: !t) -> (!t, !t) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c5 = arith.constant 5 : index
      %r:2 = scf.for %i = %c0 to %c5 step %c1 iter_args(%a = %x, %b = %x) -> (!t, !t) {{
        %sent = arith.addi %a, %b : !t
        %sum = shard.all_reduce %sent on @grid grid_axes = [0] : !t -> !t
        %most = shard.all_reduce %b on @grid grid_axes = [0] reduction = max : !t -> !t
        %square = arith.muli %sent, %sent : !t
        %all = shard.all_gather %square on @grid grid_axes = [0] gather_axis = 1
          : !t -> !all
        %mixed = arith.xori %square, %a : !t
        %own = shard.all_slice %all on @grid grid_axes = [0] slice_axis = 1 : !all -> !t
        %p = arith.addi %sum, %mixed : !t
        %q = arith.subi %most, %own : !t
        scf.yield %p, %q : !t, !t
      }}
      return %r#0, %r#1 : !t, !t
    }}"""
    a = b = random.integers(-99, 99, (ranks, 3, 8), np.int32)
    runs = run_ranks(source, [[x] for x in a], target)
    for _ in range(5):
        sent = a + b
        a, b = sent.sum(0, np.int32) + (sent * sent ^ a), b.max(0) - sent * sent
    for rank, done in enumerate(runs):
        assert_same_bits(done.results[0], a[rank], "sums")
        assert_same_bits(done.results[1], b[rank], "maxima")


def check_branches(target):
    """Two ranks meet from different branches, of which only one could be rewritten."""
    source = """
    shard.grid @grid(shape = 2)
    !t = tensor<1x8xf32>
    !all = tensor<2x8xf32>
    func.func @main(%x: !t) -> !all {
      %c0 = arith.constant 0 : index
      %rank = shard.process_linear_index on @grid : index
      %first = arith.cmpi eq, %rank, %c0 : index
      %y = scf.if %first -> !all {
        %a = shard.all_reduce %x on @grid grid_axes = [0] : !t -> !t
        %n = arith.negf %x : !t
        %b = shard.all_reduce %n on @grid grid_axes = [0] : !t -> !t
        %s = arith.subf %a, %b : !t
        %all = shard.all_gather %s on @grid grid_axes = [0] gather_axis = 0 : !t -> !all
        %q:2 = sluice.quantize %all block [1, 1] : (!all) -> (tensor<2x8xi8>, !all)
        scf.yield %q#1 : !all
      } else {
        %a = shard.all_reduce %x on @grid grid_axes = [0] : !t -> !t
        %b = shard.all_reduce %a on @grid grid_axes = [0] : !t -> !t
        %all = shard.all_gather %b on @grid grid_axes = [0] gather_axis = 0 : !t -> !all
        scf.yield %all : !all
      }
      return %y : !all
    }"""
    x, y = draw(1, 8), draw(1, 8)
    runs = run_ranks(source, [[x], [y]], target)
    assert_close(runs[1].results[0], np.vstack([x, y]), 1e-6)


target, *counts = sys.argv[1:]
check_branches(target)
for ranks in map(int, counts):
    check_mlp(target, ranks)
    if ranks < 4:
        check_rewrites(target, ranks, 5 if ranks == 2 else "?")
        check_control_flow(target, ranks)
    print(f"{ranks} ranks are right", flush=True)
