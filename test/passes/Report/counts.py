# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""The report's launches, bytes and FLOPs, against figures worked out here."""

from pathlib import Path

from support.commands import fails, succeeds
from support.reports import is_about, report, row

M, N, K = 24, 256, 512


def write(text):
    Path("p.mlir").write_text(text)
    return "p.mlir"


def expect(text, name, launches, moved, flops=0, *, is_estimate=False):
    cells = row(text, name)
    assert int(cells[0]) == launches, text
    assert is_about(cells[1], moved) and is_about(cells[2], flops), (moved, flops, text)
    assert cells[1].startswith("~") == is_estimate, text


def layers(count):
    """Each is a product and its activation, on a dynamic number of rows."""
    x, w = f"tensor<?x{K}xbf16>", f"tensor<{K}x{K}xbf16>"
    weights = "".join(f", %w{i}: {w}" for i in range(count))
    body = "".join(
        f"%p{i} = sluice.scaled_matmul %x{i}, %w{i} : ({x}, {w}) -> {x}\n"
        f"%x{i + 1} = math.tanh %p{i} : {x}\n"
        for i in range(count)
    )
    return write(
        f"func.func @main(%x0: {x}{weights}) -> {x} {{\n{body}return %x{count} : {x}}}"
    )


activations, weights, flops = 2 * M * K, 2 * K * K, 2 * M * K * K
lengths = set()
for count in 2, 32:
    text = report(layers(count), f"dynamic-size={M}")
    expect(
        text, "before", 2 * count, count * (4 * activations + weights), count * flops
    )
    expect(text, "after", count, count * (2 * activations + weights), count * flops)
    assert f"{count}x  p.mlir:2:7 +{count - 1}  scaled_matmul of ?x512xbf16" in text, (
        text
    )
    lengths.add(len(text.splitlines()))
assert len(lengths) == 1, "more layers must take no more lines"

# Without fusion, and on the CPU, nothing is saved.
for options in "disable=fuse", "target=cpu":
    text = report(layers(1), f"dynamic-size={M} {options}")
    expect(text, "after", 2, 4 * activations + weights, flops)

# The module stays as it is.
assert succeeds("sluice-opt", "p.mlir", "--sluice-report") == succeeds(
    "sluice-opt", "p.mlir"
)

# A loop counts as often as it runs, a view is free, and a size may be derived.
text = report(
    write("""
func.func @main(%x: tensor<?x4x8xf32>) -> tensor<?x8xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %n = tensor.dim %x, %c0 : tensor<?x4x8xf32>
  %flat = tensor.collapse_shape %x [[0, 1], [2]] : tensor<?x4x8xf32> into tensor<?x8xf32>
  %y = scf.for %i = %c0 to %n step %c2 iter_args(%a = %flat) -> tensor<?x8xf32> {
    %e = math.exp %a : tensor<?x8xf32>
    scf.yield %e : tensor<?x8xf32>
  }
  return %y : tensor<?x8xf32>
}"""),
    "dynamic-size=5",
)
assert row(text, "before")[0] == "3", text
array = 5 * 4 * 8 * 4
# The argument is copied into the buffer that the loop carries.
assert is_about(row(text, "after")[1], int(row(text, "after")[0]) * 2 * array), text
assert int(row(text, "after")[0]) >= 4, text

# A lookup touches its rows, and not its table.
text = report(
    write("""
func.func @main(%table: tensor<100000x64xf32>, %ids: tensor<8xi64>) -> tensor<8x64xf32> {
  %empty = tensor.empty() : tensor<8x64xf32>
  %rows = linalg.generic {iterator_types = ["parallel", "parallel"],
      indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>]}
      ins(%ids : tensor<8xi64>) outs(%empty : tensor<8x64xf32>) {
  ^bb0(%id: i64, %out: f32):
    %row = arith.index_cast %id : i64 to index
    %column = linalg.index 1 : index
    %element = tensor.extract %table[%row, %column] : tensor<100000x64xf32>
    linalg.yield %element : f32
  } -> tensor<8x64xf32>
  return %rows : tensor<8x64xf32>
}"""),
    "target=cpu",
)
for name in "before", "after":
    expect(text, name, 1, 8 * 8 + 2 * 8 * 64 * 4)

# An update touches its rows, fused or not, and attention its table's pages.
CACHE, ROWS = "tensor<1000x16x2x128xbf16>", "tensor<4x2x128xbf16>"
QUERY = "tensor<4x8x128xbf16>"
rows, query = 4 * 2 * 128 * 2, 4 * 8 * 128 * 2
update = write(f"""
func.func @main(%cache: {CACHE}, %rows: {ROWS}, %slots: tensor<4xi64>) -> {CACHE} {{
  %negated = arith.negf %rows : {ROWS}
  %new = sluice.cache_update caches(%cache) rows(%negated) slots(%slots) {{unique}}
    : ({CACHE}, {ROWS}, tensor<4xi64>) -> {CACHE}
  return %new : {CACHE}
}}""")
text = report(update)
expect(text, "before", 2, 4 * rows + 32)
expect(text, "after", 1, 2 * rows + 32, is_estimate=True)

INDICES = "tensor<4x3xi32>, tensor<5xi32>, tensor<4xi32>"
text = report(
    write(f"""
func.func @main(%q: {QUERY}, %k: {CACHE}, %v: {CACHE}, %t: tensor<4x3xi32>,
                %s: tensor<5xi32>, %l: tensor<4xi32>) -> {QUERY} {{
  %o = sluice.paged_attention %q, %k, %v table(%t) starts(%s) lengths(%l) {{scale = 1.0 : f32}}
    : ({QUERY}, {CACHE}, {CACHE}, {INDICES}) -> {QUERY}
  return %o : {QUERY}
}}""")
)
moved = 2 * query + 2 * 12 * 16 * 2 * 128 * 2 + 4 * (12 + 5 + 4)
expect(text, "before", 1, moved, 4 * 4 * 8 * 128 * 48, is_estimate=True)
assert row(text, "after")[1:] == row(text, "before")[1:], text

# The same if its kernels were made early, as those of a fusion are.
flags = "--sluice-bufferize", "--sluice-outline-tiles=target=sm_90a"
early = report(write(succeeds("sluice-opt", "p.mlir", *flags).decode()))
assert row(early, "after") == row(text, "after"), early

for message, options in (
    ("unknown target 'z80'", "target=z80"),
    ("cannot disable 'all'", "disable=all"),
    ("expected a dynamic-size from 0", "dynamic-size=-1"),
):
    fails(message, "sluice-opt", "p.mlir", f"--sluice-report={options}")
