# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""sluice-run reads what NumPy and safetensors write, and they read its output."""

from pathlib import Path

import ml_dtypes
import numpy as np
import safetensors
from safetensors.numpy import load_file, save_file
from support.commands import succeeds

TYPES = {
    "i1": (np.bool_, "BOOL"),
    "i8": (np.int8, "I8"),
    "i16": (np.int16, "I16"),
    "i32": (np.int32, "I32"),
    "i64": (np.int64, "I64"),
    "f16": (np.float16, "F16"),
    "bf16": (ml_dtypes.bfloat16, "BF16"),
    "f32": (np.float32, "F32"),
    "f64": (np.float64, "F64"),
    "f8E4M3FN": (ml_dtypes.float8_e4m3fn, "F8_E4M3"),
    "f8E5M2": (ml_dtypes.float8_e5m2, "F8_E5M2"),
    "f8E4M3FNUZ": (ml_dtypes.float8_e4m3fnuz, "F8_E4M3FNUZ"),
    "f8E5M2FNUZ": (ml_dtypes.float8_e5m2fnuz, "F8_E5M2FNUZ"),
    "f8E8M0FNU": (ml_dtypes.float8_e8m0fnu, "F8_E8M0"),
}
types = [f"tensor<?x3x4x{name}>" for name in TYPES]
Path("identity.mlir").write_text(
    f"""func.func @identity({", ".join(f"%a{i}: {t}" for i, t in enumerate(types))})
            -> ({", ".join(types)}) {{
      return {", ".join(f"%a{i}" for i in range(len(types)))} : {", ".join(types)}
    }}"""
)
succeeds("sluice-compile", "identity.mlir", "--target=cpu", "-o", "identity.so")


def expect_identity(arrays, *inputs):
    flags = [f"--input={name}" for name in inputs]
    output = succeeds("sluice-run", "identity.so", *flags, "--output=-")
    results = dict(safetensors.deserialize(output))
    assert len(results) == len(arrays)
    for i, (array, (_, dtype)) in enumerate(zip(arrays, TYPES.values(), strict=True)):
        expected = {"dtype": dtype, "shape": [*array.shape], "data": array.tobytes()}
        assert results[f"result{i}"] == expected, (inputs, results[f"result{i}"])


def save_npy(arrays, version=None):
    for i, array in enumerate(arrays):
        with Path(f"{i}.npy").open("wb") as file:
            np.lib.format.write_array(file, array, version)
    return [f"{i}.npy" for i in range(len(arrays))]


def big_endian(array):
    swapped = array.view(f"u{array.itemsize}").byteswap()
    return swapped.view(array.dtype.newbyteorder(">"))


values = np.random.default_rng(0).integers(0, 100, (2, 3, 4))
values[0, 1] = 0
arrays = [values.astype(np.float32).astype(dtype) for dtype, _ in TYPES.values()]
for version in (1, 0), (2, 0), (3, 0):
    expect_identity(arrays, *save_npy(arrays, version))
expect_identity(arrays, *save_npy([np.asfortranarray(a) for a in arrays]))
expect_identity(arrays, *save_npy([big_endian(a) for a in arrays]))
expect_identity(arrays, *save_npy([np.asfortranarray(big_endian(a)) for a in arrays]))

for chosen in arrays, [a[:1] for a in arrays], [a[:0] for a in arrays]:
    named = {f"arg{i}": array for i, array in enumerate(chosen)}
    save_file(named | {"unused": np.ones(3, np.uint16)}, "all.st", {"format": "np"})
    expect_identity(chosen, "all.st")

# Names bind first, whatever the order of the files, and npy takes what is left.
program = ["sluice-run", Path(__file__).parent / "Inputs/signatures.mlir"]
a, b = np.float32([[5, 7, 9]]), np.float32([[1, 2, 3]])
save_file({"a": a}, "a.st")
save_file({"arg1": b}, "b.st")
np.save("b.npy", b)
for inputs in ("a.st", "b.st"), ("b.npy", "a.st"):
    flags = [f"--input={name}" for name in inputs]
    succeeds(*program, "--entry=pair", *flags, "--output=out.safetensors")
    assert load_file("out.safetensors")["result0"].tolist() == [[4, 5, 6]]

# A scalar comes from a tensor of rank 0.
np.save("factor.npy", np.float32(1.5))
np.save("x.npy", np.float32([2, -4]))
summary = succeeds(*program, "--entry=scalar", "--input=factor.npy", "--input=x.npy")
assert summary == b"result0: tensor<2xf32> = [3, -6]\n", summary

# The same seed gives the same values, which are normal.
random = ["sluice-run", "identity.so", "--random", "--dynamic-size=500", "--output=-"]
save_file({f"arg{i}": arrays[i] for i in (2, 3, 4)}, "integers.st")
first, again, other = (
    succeeds(*random, "--input=integers.st", f"--seed={seed}") for seed in (1, 1, 2)
)
assert first == again != other
floats = np.frombuffer(dict(safetensors.deserialize(first))["result7"]["data"], "f4")
assert floats.size == 6000 and abs(floats.mean()) < 0.1 and 0.9 < floats.std() < 1.1
