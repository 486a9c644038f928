# RUN: %python %s
"""Long and heavily shared dataflow costs neither stack nor exponential time."""

import subprocess

VALUES, REALS = "tensor<?x8xf8E4M3FN>", "tensor<?x8xf32>"
LENGTH = 20_000


def raised(steps):
    """Raises a product whose left operand goes through `steps`, as %v0, %v1..."""
    lines = [
        step.format(new=f"%v{i + 1}", old=f"%v{i}") for i, step in enumerate(steps)
    ]
    body = "\n".join(lines)
    source = f"""
        func.func @main(%q: {VALUES}, %w: tensor<8x8xf32>, %init: {REALS}) -> {REALS} {{
          %c0 = arith.constant 0 : index
          %v0 = arith.extf %q : {VALUES} to {REALS}
          {body}
          %c = linalg.matmul ins(%v{len(steps)}, %w : {REALS}, tensor<8x8xf32>)
                             outs(%init : {REALS}) -> {REALS}
          return %c : {REALS}
        }}"""
    done = subprocess.run(
        ["sluice-opt", "--sluice-raise"],
        input=source,
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    )
    return done.stdout.count("sluice.scaled_matmul"), done.stderr


copy = f"""{{new}}_rows = tensor.dim {{old}}, %c0 : {REALS}
    {{new}} = tensor.extract_slice {{old}}[0, 0] [{{new}}_rows, 8] [1, 1] : {REALS} to {REALS}"""
square = f"{{new}} = arith.mulf {{old}}, {{old}} : {REALS}"
layer = f"""{{new}} = linalg.matmul ins({{old}}, %w : {REALS}, tensor<8x8xf32>)
    outs(%init : {REALS}) -> {REALS}"""

assert raised([copy] * 1000) == (1, "")
for steps in ([copy] * LENGTH, [square] * 200, [square] * LENGTH):
    count, remarks = raised(steps)
    assert count == 0 and "takes more than 4096 steps" in remarks, remarks
assert raised([layer] * 1000) == (1001, "")
