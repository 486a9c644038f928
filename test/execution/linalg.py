# The kernels of linalg ops, copies and scalar code, against NumPy.
#
# RUN: %python %s cpu

import sys

import numpy as np
from support.harness import DTYPES, Batch, assert_close, tensor_type

random = np.random.default_rng(0)
batch = Batch()


def case(template, inputs, expected, dynamic=(), bound=1e-6):
    """Runs ops that end in `RESULT = op`, in which `$0` and `#0` are the first
    input and its type, `#r` is the result's type and `$r` zeros of that type."""
    start = batch.argument(np.zeros_like(expected), dynamic)
    values = {str(i): batch.argument(x, dynamic) for i, x in enumerate(inputs)}
    text = template.replace("%", f"%{start.name[1:]}_")
    for key, value in {**values, "r": start}.items():
        text = text.replace(f"${key}", value.name).replace(f"#{key}", value.type)
    before, op = text.split("RESULT = ")
    batch.add_lines(before)
    [result] = batch.add(op, tensor_type(expected, dynamic))
    batch.expect(template, result, lambda actual: assert_close(actual, expected, bound))


def generic(loops, maps, operands, body):
    """`loops` is like "i J", where capitals are reductions."""
    names = loops.split()
    kinds = ", ".join('"reduction"' if n.isupper() else '"parallel"' for n in names)
    maps = ", ".join(f"affine_map<({', '.join(names)}) -> ({m})>" for m in maps)
    return f"""RESULT = linalg.generic
      {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
      {operands} outs($r : #r) {{ {body} }} -> #r"""


def noise(*shape):
    return np.asarray(random.normal(size=shape), np.float32)


def counts(*shape):
    return random.integers(-100, 100, shape, np.int32)


# Sizes from none to many tasks, which end in the middle of rows.
for rows, columns in ((0, 5), (5, 0), (1, 1), (3, 7), (333, 301), (2, 70001)):
    x, y = counts(rows, columns), counts(columns, rows)
    body = """^bb0(%x: i32, %y: i32, %out: i32):
      %i = linalg.index 0 : index
      %row = arith.index_cast %i : index to i32
      %product = arith.muli %x, %y : i32
      %sum = arith.addi %product, %row : i32
      linalg.yield %sum : i32"""
    op = generic("i j", ["i, j", "j, i", "i, j"], "ins($0, $1 : #0, #1)", body)
    expected = x * y.T + np.arange(rows, dtype=np.int32)[:, None]
    case(op, [x, y], expected, dynamic=[0, 1], bound=0)

x = noise(130, 700)
for axes in ([0], [1], [0, 1]):
    op = "RESULT = linalg.reduce { arith.addf } ins($0 : #0) outs($r : #r)"
    expected = np.asarray(x.sum(tuple(axes), np.float64), np.float32)
    case(f"{op} dimensions = {axes}", [x], expected, [0, 1], bound=1e-4)

a, b = noise(3, 37, 65), noise(3, 65, 300)
case(
    "RESULT = linalg.batch_matmul ins($0, $1 : #0, #1) outs($r : #r) -> #r",
    [a, b],
    a @ b,
    [0],
)

x = noise(5, 33)
weights = np.exp(x - x.max(1, keepdims=True))
op = "RESULT = linalg.softmax dimension(1) ins($0 : #0) outs($r : #r) -> #r"
case(op, [x], weights / weights.sum(1, keepdims=True), [0])

x, taps = noise(100), noise(5)
op = "RESULT = linalg.conv_1d ins($0, $1 : #0, #1) outs($r : #r) -> #r"
case(op, [x, taps], np.correlate(x, taps), [0])

# Several steps of a "parallel" loop write one element, so they take turns.
x = counts(3, 70000)
body = """^bb0(%x: i32, %out: i32):
  %sum = arith.addi %x, %out : i32
  linalg.yield %sum : i32"""
op = generic("i j", ["i, j", "i, j mod 7"], "ins($0 : #0)", body)
case(op, [x], x.reshape(3, -1, 7).sum(1, np.int32), bound=0)

table, rows = noise(50, 9), random.integers(0, 50, 20)
body = """^bb0(%row: i64, %out: f32):
  %i = arith.index_cast %row : i64 to index
  %j = linalg.index 1 : index
  %x = tensor.extract $0[%i, %j] : #0
  linalg.yield %x : f32"""
case(generic("i j", ["i", "i, j"], "ins($1 : #1)", body), [table, rows], table[rows])

# Copies: strided, of bytes that LLVM has no type for, and of a constant.
x = noise(9, 20).astype(DTYPES["f8E5M2"])
op = "RESULT = tensor.extract_slice $0[1, 2] [4, 6] [2, 3] : #0 to #r"
case(op, [x], x[1::2, 2::3].copy(), bound=0)
x, y = noise(3, 4), noise(5, 4)
op = "RESULT = tensor.concat dim(0) $0, $1 : (#0, #1) -> #r"
case(op, [x, y], np.concatenate([x, y]), [0], bound=0)
case(
    """%constant = arith.constant dense<[1.0, 2.0, 4.0]> : #0
    RESULT = linalg.mul ins($0, %constant : #0, #0) outs($r : #r) -> #r""",
    [np.float32([3, 5, 7])],
    np.float32([3, 10, 28]),
)

x = noise(12, 5)
case(
    """%c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %d0 = tensor.dim $r, %c0 : #r
    %d1 = tensor.dim $r, %c1 : #r
    %d2 = tensor.dim $r, %c2 : #r
    RESULT = tensor.expand_shape $0 [[0, 1], [2]] output_shape [%d0, %d1, %d2]
      : #0 into #r""",
    [x],
    x.reshape(3, 4, 5),
    [0, 1, 2],
    bound=0,
)

# Elements that scalar code reads. On a GPU, the host cannot.
x = noise(6)
case(
    """%c2 = arith.constant 2 : index
    %x = tensor.extract $0[%c2] : #0
    %square = arith.mulf %x, %x : f32
    RESULT = linalg.fill ins(%square : f32) outs($r : #r) -> #r""",
    [x],
    np.full(40, x[2] * x[2]),
)
case(
    """%c2 = arith.constant 2 : index
    %x = tensor.extract $0[%c2] : #0
    %negative = arith.negf %x : f32
    RESULT = tensor.from_elements %x, %negative : #r""",
    [x],
    np.float32([x[2], -x[2]]),
)
case(
    """%c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c6 = arith.constant 6 : index
    %zero = arith.constant 0.0 : f32
    %sums, %total = scf.for %i = %c0 to %c6 step %c1
        iter_args(%partial = $r, %sum = %zero) -> (#r, f32) {
      %x = tensor.extract $0[%i] : #0
      %next = arith.addf %sum, %x : f32
      %longer = tensor.insert %next into %partial[%i] : #r
      scf.yield %longer, %next : #r, f32
    }
    RESULT = tensor.insert %total into %sums[%c0] : #r""",
    [x],
    np.concatenate([[x.sum()], np.cumsum(x)[1:]]),
)

batch.run(sys.argv[1], ["--disable=raise"])
