# RUN: %python %s cpu
"""Runs attention with many masks and layouts against NumPy.

usage: masks.py TARGET
"""

import sys

import numpy as np
from support.harness import DTYPES, Batch, assert_close, opt

(target,) = sys.argv[1:]
# Sequences, KV heads, heads per group, queries, keys and width.
SIZES = {"b": 2, "h": 2, "g": 3, "i": 4, "j": 12, "d": 64}
random = np.random.default_rng(0)
batch = Batch()
raised = []


def type_of(loops, element="f32"):
    return f"tensor<{''.join(f'{SIZES[loop]}x' for loop in loops)}{element}>"


def generic(inputs, loops, body):
    """A linalg.generic over named loops. Its body sees %a0, %a1, ... and %old."""
    used = [*loops, *sorted({x for _, own in inputs for x in own} - set(loops))]
    maps = [own for _, own in inputs] + [loops]
    maps = [f"affine_map<({', '.join(used)}) -> ({', '.join(m)})>" for m in maps]
    kinds = ['"parallel"' if loop in loops else '"reduction"' for loop in used]
    type = type_of(loops)
    (out,) = batch.add(f"arith.constant dense<0.0> : {type}", type)
    types = [value.type for value, _ in inputs]
    elements = [f"%a{n}: {t[:-1].split('x')[-1]}" for n, t in enumerate(types)]
    return batch.add(
        f"""linalg.generic {{indexing_maps = [{", ".join(maps)}],
            iterator_types = [{", ".join(kinds)}]}}
            ins({", ".join(str(value) for value, _ in inputs)} : {", ".join(types)})
            outs({out} : {type}) {{
          ^bb0({", ".join(elements)}, %old: f32):
            {body}
            linalg.yield %new : f32
          }} -> {type}""",
        type,
    )[0]


def product(lhs, rhs, loops):
    is_wide = "f32" in lhs[0].type
    body = f"""{"" if is_wide else "%x = arith.extf %a0 : bf16 to f32"}
        %y = arith.extf %a1 : bf16 to f32
        %term = arith.mulf {"%a0" if is_wide else "%x"}, %y : f32
        %new = arith.addf %old, %term : f32"""
    return generic([lhs, rhs], loops, body)


def tensor(layout, capacity):
    """Random data and its argument, of which only the first keys are read."""
    sizes = SIZES | {"j": capacity}
    data = random.normal(size=[sizes[x] for x in layout]).astype(DTYPES["bf16"])
    value = batch.argument(data)
    if "j" in layout and capacity != SIZES["j"]:
        shape, rank = [SIZES[x] for x in layout], len(layout)
        (value,) = batch.add(
            f"tensor.extract_slice {value}{[0] * rank} {shape} {[1] * rank}"
            f" : {value.type} to {type_of(layout, 'bf16')}",
            type_of(layout, "bf16"),
        )
        data = data[tuple(map(slice, shape))]
    return data.astype(np.float64), (value, layout)


def case(name, mask, is_seen, numbers, *, keys="bhjd", values="bhjd", capacity=12):
    """`mask` computes %seen from the query %i, the key %j and the number %n."""
    q, q_operand = tensor("bhgid", capacity)
    k, k_operand = tensor(keys, capacity)
    v, v_operand = tensor(values, capacity)
    loops, numbers = "bhgij", np.array(numbers)
    scores = generic(
        [
            (product(q_operand, k_operand, loops), loops),
            (batch.argument(numbers), "bh"[: numbers.ndim]),
        ],
        loops,
        f"""%query = linalg.index 3 : index
        %key = linalg.index 4 : index
        %i = arith.index_cast %query : index to i64
        %j = arith.index_cast %key : index to i64
        %three = arith.constant 3 : i64
        %p = arith.addi %a1, %i : i64
        {mask.replace("%n", "%a1")}
        %scale = arith.constant 0.125 : f32
        %hidden = arith.constant 0xFF800000 : f32
        %score = arith.mulf %a0, %scale : f32
        %new = arith.select %seen, %score, %hidden : f32""",
    )
    (weights,) = batch.add(
        f"linalg.softmax dimension(4) ins({scores} : {scores.type})"
        f" outs({scores} : {scores.type}) -> {scores.type}",
        scores.type,
    )
    result = product((weights, loops), v_operand, "bhgid")

    n = numbers.reshape(numbers.shape + (1,) * (5 - numbers.ndim))
    seen = is_seen(np.arange(SIZES["i"])[:, None], np.arange(SIZES["j"]), n)
    exponentials = np.exp(np.einsum(f"bhgid,{keys}->bhgij", q, k) / 8) * seen
    total = np.maximum(exponentials.sum(-1, keepdims=True), 1e-300)
    expected = np.einsum(f"bhgij,{values}->bhgid", exponentials / total, v)
    batch.expect(name, result, lambda got: assert_close(got, expected, 1e-2))
    raised.append(name)


CAUSAL = "%seen = arith.cmpi sle, %j, %p : i64", lambda i, j, n: j <= n + i

case("queries before the first key and past the last", *CAUSAL, [-2, 10])
case("a position for each KV head", *CAUSAL, [[0, 5], [8, 2]])
case("keys beyond those that the source reads", *CAUSAL, [3, 11], capacity=16)
case("layouts that differ", *CAUSAL, [0, 7], keys="bjhd")
case("transposed keys", *CAUSAL, [0, 7], keys="bhdj")
case("keys that sequences share", *CAUSAL, [0, 7], keys="jhd", values="jhd")
case("no mask", "%seen = arith.constant true", lambda i, j, n: j >= 0, [0, 0])
case(
    "a length for all queries",
    "%seen = arith.cmpi sgt, %n, %j : i64",
    lambda i, j, n: j < n,
    [5, 2**63 - 1],
)
case(
    "an unsigned length",
    "%seen = arith.cmpi ult, %j, %n : i64",
    lambda i, j, n: (j < n) | (n < 0),
    [5, -1],
)
case(
    "causal and padded",
    """%late = arith.cmpi ugt, %j, %i : i64
    %padding = arith.cmpi sge, %j, %n : i64
    %either = arith.ori %late, %padding : i1
    %true = arith.constant true
    %seen = arith.xori %either, %true : i1""",
    lambda i, j, n: (j <= i) & (j < n),
    [2, 9],
)
case(
    "causal in blocks",
    """%end = arith.ori %p, %three : i64
    %seen = arith.cmpi sle, %j, %end : i64""",
    lambda i, j, n: j <= (n + i) | 3,
    [1, 6],
)
case(
    "a window that slides off the keys",
    """%distance = arith.subi %p, %j : i64
    %near = arith.cmpi sle, %distance, %three : i64
    %past = arith.cmpi sge, %p, %j : i64
    %seen = arith.andi %near, %past : i1""",
    lambda i, j, n: (j <= n + i) & (n + i - j <= 3),
    [1, 12],
)

output = opt(batch.source(), "--sluice-raise")
assert output.count("sluice.paged_attention") == len(raised), output
assert "linalg.softmax" not in output
batch.run(target)
