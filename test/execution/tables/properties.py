# RUN: %python %s cpu:0:8 sim:sm_90a:8:2 sim:gfx942:10:2 sim:gfx1201:12:1
"""Random training loops give what torch.nn.EmbeddingBag gives, whatever the cache.

usage: properties.py TARGET:FIRST_SEED:SEEDS...
"""

import random
import re
import sys
import tempfile
from collections import Counter

import numpy as np
import torch
from support.harness import DTYPES, assert_close, run

ROWS, STEPS, INDICES, BAGS, RATE, EPS = 300, 5, 60, 7, 0.125, 1e-3
TORCH_TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


def spell(width, element, index, cache_rows, mode, optimizer, is_weighted):
    weights, weight_type = ("weights(%w)", ", !w") if is_weighted else ("", "")

    def take(name, source, length, kind):
        return f"""%{name} = tensor.extract_slice {source}[%step, 0] [1, {length}] [1, 1]
          : tensor<?x{length}x{kind}> to tensor<{length}x{kind}>"""

    return f"""
    sluice.table @t : tensor<{ROWS}x{width}x{element}> {{cache_rows = {cache_rows}}}
    !i = tensor<{INDICES}x{index}>
    !o = tensor<{BAGS + 1}x{index}>
    !w = tensor<{INDICES}xf32>
    !p = tensor<{BAGS}x{width}xf32>
    !all = tensor<?x{width}xf32>
    !ids = tensor<?xi64>
    func.func @main(%ids: !ids, %start: !all, %each: !ids,
        %is: tensor<?x{INDICES}x{index}>, %os: tensor<?x{BAGS + 1}x{index}>,
        %ws: tensor<?x{INDICES}xf32>, %zero: !p) -> (!p, !all) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %rate = arith.constant {RATE} : f32
      %steps = tensor.dim %is, %c0 : tensor<?x{INDICES}x{index}>
      sluice.table_write @t indices(%ids) rows(%start) : (!ids, !all) -> ()
      %total = scf.for %step = %c0 to %steps step %c1 iter_args(%sum = %zero) -> !p {{
        {take("i", "%is", INDICES, index)}
        {take("o", "%os", BAGS + 1, index)}
        {take("w", "%ws", INDICES, "f32")}
        %p = sluice.embedding_bag @t indices(%i) offsets(%o) {weights} {{mode = "{mode}"}}
          : (!i, !o{weight_type}) -> !p
        %g = math.tanh %p : !p
        sluice.embedding_update @t indices(%i) offsets(%o) grad(%g) rate(%rate) {weights}
          {{mode = "{mode}", optimizer = "{optimizer}", eps = {EPS}}}
          : (!i, !o, !p, f32{weight_type}) -> ()
        %next = arith.addf %sum, %p : !p
        scf.yield %next : !p
      }}
      %rows = sluice.embedding_bag @t indices(%ids) offsets(%each) : (!ids, !ids) -> !all
      return %total, %rows : !p, !all
    }}"""


def train(start, batches, element, mode, optimizer, is_weighted):
    def round_rows(rows):
        return rows.to(TORCH_TYPES[element]).float()

    bag = torch.nn.EmbeddingBag.from_pretrained(
        round_rows(torch.tensor(start)), False, mode=mode, include_last_offset=True
    )
    total, squares = 0, 0
    for indices, offsets, weights in zip(*map(torch.tensor, batches), strict=True):
        pooled = bag(indices, offsets, weights if is_weighted else None)
        (g,) = torch.autograd.grad(pooled, bag.weight, pooled.detach().tanh())
        if optimizer == "rowwise_adagrad":
            squares += (g * g).mean(1, keepdim=True)
            g /= squares.sqrt() + EPS
        bag.weight.data = round_rows(bag.weight.data - RATE * g)
        total += pooled.detach()
    return total.numpy(), bag.weight.data.numpy()


def check(target, seed):
    draw, numbers = random.Random(seed), np.random.default_rng(seed)
    width, element = draw.choice([1, 6, 7, 16, 40]), list(TORCH_TYPES)[seed % 3]
    index, mode = draw.choice(["i32", "i64"]), draw.choice(["sum", "sum", "mean"])
    optimizer = ("sgd", "rowwise_adagrad")[seed // 2 % 2]
    choices = mode, optimizer, mode == "sum" and draw.random() < 0.6

    start = numbers.standard_normal((ROWS, width), np.float32)
    indices = numbers.permutation(ROWS)[numbers.zipf(1.2, (STEPS, INDICES)) % ROWS]
    offsets = np.sort(numbers.integers(0, 7, (STEPS, BAGS + 1)) * INDICES // 6)
    offsets[:, 0], offsets[:, -1] = 0, INDICES
    batches = [x.astype(DTYPES[index]) for x in (indices, offsets)]
    batches.append(numbers.standard_normal((STEPS, INDICES), np.float32))
    inputs = [np.arange(ROWS), start, np.arange(ROWS + 1), *batches]
    inputs.append(np.zeros((BAGS, width), np.float32))

    runs, counters = [], Counter()
    small = (1, 32, 5, 70)[seed % 4]
    for cache_rows, flags in (
        (small, []),
        (draw.choice([small, ROWS]), ["--disable=pipeline-prefetch"]),
    ):
        with tempfile.TemporaryDirectory() as folder:
            source = spell(width, element, index, cache_rows, *choices)
            runs.append(run(source, inputs, target, [*flags, f"--table=t={folder}"]))
        assert "not prefetched" not in runs[-1].stderr, runs[-1].stderr
        for count, name in re.findall(r"(\d+) ([a-z-]+ [a-z]+)", runs[-1].stderr):
            counters[name] += int(count)
    expected = train(start, batches, element, *choices)
    # A sum in another order may round the other way.
    bound = {"f32": 2e-5, "f16": 3e-4, "bf16": 2e-3}[element]
    for first, second, wanted in zip(*(r.results for r in runs), expected, strict=True):
        assert first.tobytes() == second.tobytes(), "the cache has changed a result"
        assert_close(first, wanted, bound)
    assert counters["scratch-pad hits"] and counters["disk writes"], counters


for argument in sys.argv[1:]:
    target, first, count = argument.rsplit(":", 2)
    for seed in range(int(first), int(first) + int(count)):
        print(target, seed, flush=True)
        check(target, seed)
