# RUN: %python %s
"""Changes one thing at a time in attention that is raised, and expects a remark."""

import subprocess

SOURCE = """
#id = affine_map<(b, i, j) -> (b, i, j)>
#row = affine_map<(b, i, j) -> (b, i)>
!scores = tensor<2x4x6xf32>
!row = tensor<2x4xf32>

func.func @main(%q: tensor<2x4x8xf32>, %k: tensor<2x8x6xf32>, %v: tensor<2x6x8xf32>,
                %given: tensor<2x4x6xi1>, %bias: !scores, %n: i64, %s: f32)
    -> tensor<2x4x8xf32> {
  %zero = arith.constant 0.0 : f32
  %zeros = arith.constant dense<0.0> : !scores
  %qk = linalg.batch_matmul ins(%q, %k : tensor<2x4x8xf32>, tensor<2x8x6xf32>)
      outs(%zeros : !scores) -> !scores
  %exp = linalg.generic {indexing_maps = [#id, #id, #id, #id],
                         iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%qk, %given, %bias : !scores, tensor<2x4x6xi1>, !scores) outs(%zeros : !scores) {
  ^bb0(%product: f32, %input: i1, %b: f32, %out: f32):
    %query = linalg.index 1 : index
    %key = linalg.index 2 : index
    %i = arith.index_cast %query : index to i64
    %j = arith.index_cast %key : index to i64
    %p = arith.addi %n, %i : i64
    %causal = arith.cmpi sle, %j, %p : i64
    %recent = arith.cmpi sge, %j, %n : i64
    %seen = arith.andi %causal, %causal : i1
    %hidden = arith.constant -3.40282347E+38 : f32
    %scale = arith.constant 0.5 : f32
    %score = arith.mulf %product, %scale : f32
    %masked = arith.select %seen, %score, %hidden : f32
    %e = math.exp %masked : f32
    linalg.yield %e : f32
  } -> !scores
  %nothing = arith.constant dense<0.0> : !row
  %sum = linalg.reduce { arith.addf } ins(%exp : !scores) outs(%nothing : !row) dimensions = [2]
  %weights = linalg.generic {indexing_maps = [#id, #row, #id],
                             iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%exp, %sum : !scores, !row) outs(%zeros : !scores) {
  ^bb0(%x: f32, %total: f32, %out: f32):
    %w = arith.divf %x, %total : f32
    linalg.yield %w : f32
  } -> !scores
  %init = arith.constant dense<0.0> : tensor<2x4x8xf32>
  %o = linalg.batch_matmul ins(%weights, %v : !scores, tensor<2x6x8xf32>)
      outs(%init : tensor<2x4x8xf32>) -> tensor<2x4x8xf32>
  return %o : tensor<2x4x8xf32>
}
"""
SEEN, EXP = "arith.andi %causal, %causal", "%e = math.exp %masked"

# The rule, a part of the reason, and what to replace by what.
NEAR_MISSES = [
    ("A1", "accumulator", "outs(%init", "outs(%q"),
    ("A1", "not over just the keys", "dense<0.0> : !row", "dense<1.0> : !row"),
    ("A1", "not over just the keys", "ins(%exp : !scores)", "ins(%bias : !scores)"),
    ("A1", "not over just the keys", "-> (b, i)>", "-> (b, 3 - i)>"),
    ("A1", "set to zero", "linalg.yield %w", """
        %small = arith.cmpf olt, %w, %s : f32
        %kept = arith.select %small, %zero, %w : f32
        linalg.yield %kept"""),
    ("A2", "not a product", "arith.mulf %product, %scale", "arith.mulf %product, %b"),
    ("A2", "not a product", EXP, """
        %t = math.tanh %masked : f32
        %e = math.exp %t"""),
    ("A2", "known to be positive", EXP, """
        %t = arith.mulf %masked, %s : f32
        %e = math.exp %t"""),
    ("A2", "no mask", "outs(%zeros : !scores) ->", "outs(%bias : !scores) ->"),
    ("A2", "not a normal f32", "constant 0.5", "constant 0.0"),
    ("A3", "static width", "tensor<2x6x8xf32>", "tensor<2x6x9xf32>"),
    ("A3", "from 2 to 2048", "x8x", "x2049x"),
    ("A4", "mask or a bias", SEEN, "arith.andi %causal, %input"),
    ("A4", "mask or a bias", SEEN, "arith.ori %causal, %recent"),
    ("A4", "mask or a bias", "-3.40282347E+38", "-1.0E+9"),
    ("A4", "mask or a bias", "cmpi sle, %j, %p", "cmpi ne, %j, %p"),
    ("A4", "mask or a bias", "arith.mulf %product, %scale", "arith.addf %product, %b"),
    ("A5", "does not just bound", "cmpi sle, %j, %p", "cmpi sle, %i, %n"),
    ("A5", "does not just bound", "arith.addi %n, %i", "arith.subi %n, %j"),
    ("A5", "constant distance", SEEN, "arith.andi %causal, %recent"),
    ("A5", "constant distance", "cmpi sle, %j, %p", "cmpi sge, %j, %p"),
]  # fmt: skip


def raise_(source):
    return subprocess.run(
        ["sluice-opt", "--sluice-raise"],
        input=source,
        capture_output=True,
        text=True,
        check=True,
    )


done = raise_(SOURCE)
assert "sluice.paged_attention" in done.stdout and not done.stderr, done.stderr
for rule, reason, old, new in NEAR_MISSES:
    assert old in SOURCE, old
    source = SOURCE.replace(old, new)
    if reason == "static width":
        head, tail = source.split("%init = ")
        head = head.replace("-> tensor<2x4x8xf32>", "-> tensor<2x4x9xf32>")
        source = f"{head}%init = {tail.replace('2x4x8', '2x4x9')}"
    done = raise_(source)
    assert "sluice.paged_attention" not in done.stdout, new
    remark = done.stderr.splitlines()[0]
    assert "not raised to sluice.paged_attention" in remark, (new, remark)
    assert reason in remark and remark.endswith(f"(rule {rule})"), (new, remark)
