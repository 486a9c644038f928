# RUN: %python %s cpu
# RUN: %python %s polynomials
"""The math dialect's functions, against float64.

The target "polynomials" runs on the CPU what a GPU's kernels would compute.
"""

import math
import subprocess
import sys

import numpy as np
from support.harness import DTYPES, Batch, opt, run

target = sys.argv[1]
random = np.random.default_rng(0)
WIDE, UNIT = random.uniform(-8, 8, 200), random.uniform(-0.99, 0.99, 200)
POSITIVE = np.exp(WIDE)
BASES, EXPONENTS = np.meshgrid([-2.5, -1, 0, 0.5, 1, 3], [-3, -0.5, 0, 1, 2, 2.5, 7])

CASES = {
    "absf": (np.abs, WIDE),
    "acos": (np.arccos, UNIT),
    "acosh": (np.arccosh, POSITIVE + 1.01),
    "asin": (np.arcsin, UNIT),
    "asinh": (np.arcsinh, WIDE),
    "atan": (np.arctan, WIDE),
    "atan2": (np.arctan2, WIDE, UNIT),
    "atanh": (np.arctanh, UNIT),
    "cbrt": (np.cbrt, WIDE),
    "ceil": (np.ceil, WIDE),
    "copysign": (np.copysign, WIDE, UNIT),
    "cos": (np.cos, WIDE),
    "cosh": (np.cosh, WIDE),
    "erf": (np.vectorize(math.erf), WIDE),
    "erfc": (np.vectorize(math.erfc), WIDE),
    "exp": (np.exp, np.append(WIDE * 10, [-np.inf, np.inf, np.nan])),
    "exp2": (np.exp2, WIDE),
    "expm1": (np.expm1, WIDE),
    "floor": (np.floor, WIDE),
    "log": (np.log, np.append(POSITIVE, [0, -1, np.inf])),
    "log10": (np.log10, POSITIVE),
    "log1p": (np.log1p, POSITIVE),
    "log2": (np.log2, POSITIVE),
    "powf": (np.power, BASES.ravel(), EXPONENTS.ravel()),
    "roundeven": (np.rint, np.arange(-8, 8) / 2),
    "rsqrt": (lambda x: x**-0.5, POSITIVE),
    "sin": (np.sin, WIDE),
    "sinh": (np.sinh, WIDE),
    "sqrt": (np.sqrt, POSITIVE),
    "tan": (np.tan, UNIT),
    "tanh": (np.tanh, WIDE),
    "trunc": (np.trunc, WIDE),
}
BOUNDS = {"f32": 2e-5, "bf16": 2**-8}

batch, inputs, checks = Batch(), [], []
for element, bound in BOUNDS.items():
    for name, (oracle, *operands) in CASES.items():
        arrays = [operand.astype(DTYPES[element]) for operand in operands]
        values = [batch.argument(array) for array in arrays]
        kind = values[0].type
        (result,) = batch.add(
            f"math.{name} {', '.join(map(str, values))} : {kind}", kind
        )
        with np.errstate(all="ignore"):
            expected = oracle(*(array.astype(np.float64) for array in arrays))
        batch.expect(name, result, None)
        inputs += arrays
        checks.append((f"{name} of {element}", expected, bound))

source = batch.source()
if target == "polynomials":
    command = ["sluice-compile", "-", "--target=sm_90a", "--emit=ptx", "-o", "-"]
    ptx = subprocess.run(
        command, input=source, text=True, stdout=subprocess.PIPE, check=True
    )
    assert ".entry" in ptx.stdout and ".extern .func" not in ptx.stdout
    source = opt(source, "--sluice-bufferize", "--math-extend-to-supported-types")
    source, target = opt(source, "--sluice-expand-ops=target=sm_90a"), "cpu"
    assert "math.exp" not in source

results = run(source, inputs, target).results
for (name, expected, bound), result in zip(checks, results, strict=True):
    actual = result.astype(np.float64)
    np.testing.assert_allclose(actual, expected, rtol=bound, atol=2e-6, err_msg=name)
