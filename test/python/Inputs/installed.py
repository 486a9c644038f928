"""Runs the README's layer through an installed package, which has no PyTorch."""

import sys
from importlib import metadata, resources
from pathlib import Path

import ml_dtypes
import numpy as np

import sluice

assert Path(sluice.__file__).is_relative_to(sys.prefix), sluice.__file__
assert (resources.files("sluice") / "py.typed").is_file()
assert metadata.version("sluice") != "0.0.0"

source = sys.argv[1]
library = sluice.load(source) if source.endswith(".so") else sluice.compile(source)
random = np.random.default_rng(0)
# FP8 holds these exactly, so quantising them loses nothing.
x = random.choice([-2, -1, 0.5, 2], (5, 512)).astype(ml_dtypes.bfloat16)
weight = random.normal(size=(1024, 512)).astype(ml_dtypes.float8_e4m3fn)
scales = random.uniform(1, 2, (8, 4)).astype(np.float32)
y = library["main"](x, weight, scales).astype(float)
expected = (
    x.astype(float) @ (weight.astype(float) * np.kron(scales, np.ones((128, 128)))).T
)
assert np.linalg.norm(y - expected) < 4e-3 * np.linalg.norm(expected)
