"""The cache updates that are measured, as MLIR."""

from cases import KV_HEADS, PAGE_SIZE, WIDTH

LIBRARY = "updates.so"
TOKENS = (32, 8192)
FP8_MAX = 448.0
# Sluice lets the later of two tokens with one slot win, unless it is promised that
# there are none. PyTorch leaves that case undefined.
PROMISES = {"unique": "{unique}", "ordered": ""}

ROWS, ANGLES = f"tensor<?x{KV_HEADS}x{WIDTH}xbf16>", f"tensor<?x{WIDTH}xbf16>"
HALF = f"tensor<?x{KV_HEADS}x{WIDTH // 2}xbf16>"
BYTES = f"tensor<?x{KV_HEADS}x{WIDTH}xf8E4M3FN>"
SLOTS, SCALE = "tensor<?xi64>", "tensor<f32>"


def _elementwise(name: str, result: str, inputs: dict[str, str], body: str) -> str:
    """A linalg.generic. In `body`, the element of each input `%x` is `%x_`."""
    indices = [{ANGLES: "t, d", SCALE: ""}.get(t, "t, h, d") for t in inputs.values()]
    maps = ", ".join(f"affine_map<(t, h, d) -> ({i})>" for i in [*indices, "t, h, d"])
    elements = ", ".join(
        f"{value}_: {'f32' if type == SCALE else 'bf16'}"
        for value, type in inputs.items()
    )
    element = "f8E4M3FN" if result == BYTES else "bf16"
    return f"""
  {name}_empty = tensor.empty(%tokens) : {result}
  {name} = linalg.generic {{indexing_maps = [{maps}],
      iterator_types = ["parallel", "parallel", "parallel"]}}
      ins({", ".join(inputs)} : {", ".join(inputs.values())})
      outs({name}_empty : {result}) {{
  ^bb0({elements}, %out: {element}):{body}
    linalg.yield %y : {element}
  }} -> {result}"""


def _rotate() -> str:
    """`%rotated = k * cos + rotate_half(k) * sin`."""
    halves = "".join(
        f"""
  {name} = tensor.extract_slice %k[0, 0, {first}] [%tokens, {KV_HEADS}, {WIDTH // 2}]
      [1, 1, 1] : {ROWS} to {HALF}"""
        for name, first in (("%low", 0), ("%high", WIDTH // 2))
    )
    negate = "\n    %y = arith.negf %high_ : bf16"
    combine = """
    %a = arith.mulf %k_, %cos_ : bf16
    %b = arith.mulf %turned_, %sin_ : bf16
    %y = arith.addf %a, %b : bf16"""
    inputs = {"%k": ROWS, "%cos": ANGLES, "%turned": ROWS, "%sin": ANGLES}
    return f"""{halves}{_elementwise("%negated", HALF, {"%high": HALF}, negate)}
  %turned = tensor.concat dim(2) %negated, %low : ({HALF}, {HALF}) -> {ROWS}\
{_elementwise("%rotated", ROWS, inputs, combine)}"""


def _quantize(name: str, rows: str, scale: str) -> str:
    body = f"""
    %most = arith.constant {FP8_MAX} : f32
    %least = arith.constant {-FP8_MAX} : f32
    %wide = arith.extf {rows}_ : bf16 to f32
    %scaled = arith.divf %wide, {scale}_ : f32
    %floored = arith.maximumf %scaled, %least : f32
    %clamped = arith.minimumf %floored, %most : f32
    %y = arith.truncf %clamped : f32 to f8E4M3FN"""
    return _elementwise(name, BYTES, {rows: ROWS, scale: SCALE}, body)


def _function(kind: str, promise: str) -> str:
    """K and V are written apart, as in PyTorch, and left for Sluice to merge."""
    element, rows, names, more, body = "bf16", ROWS, ("%k", "%v"), "", ""
    if kind == "rotary_fp8":
        element, rows, names = "f8E4M3FN", BYTES, ("%k8", "%v8")
        more = f", %cos: {ANGLES}, %sin: {ANGLES}, %ks: {SCALE}, %vs: {SCALE}"
        body = _rotate() + _quantize("%k8", "%rotated", "%ks")
        body += _quantize("%v8", "%v", "%vs")
    cache = f"tensor<?x{PAGE_SIZE}x{KV_HEADS}x{WIDTH}x{element}>"
    for old, new in zip(("%kc", "%vc"), names, strict=True):
        body += f"""
  {old}1 = sluice.cache_update caches({old}) rows({new}) slots(%slots)
      {PROMISES[promise]} : ({cache}, {rows}, {SLOTS}) -> {cache}"""
    return f"""
func.func @{kind}_{promise}(%kc: {cache}, %vc: {cache}, %slots: {SLOTS},
    %k: {ROWS}, %v: {ROWS}{more}) -> ({cache}, {cache}) {{
  %c0 = arith.constant 0 : index
  %tokens = tensor.dim %k, %c0 : {ROWS}{body}
  return %kc1, %vc1 : {cache}, {cache}
}}
"""


def source() -> str:
    kinds = ("plain", "rotary_fp8")
    return "".join(_function(kind, promise) for kind in kinds for promise in PROMISES)
