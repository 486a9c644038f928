"""Runs programs through sluice-run, with NumPy arrays in and out.

    results = run(source, [a, b], target="cpu", flags=["--disable=raise"]).results
    assert relative_l2(results[0], expected) < 4e-3

`Batch` gathers many cases into one program, because compiling and starting CUDA
cost more than a small case does. If SLUICE_RUN_WRAPPER is set, it is put before
each sluice-run command: "compute-sanitizer --error-exitcode=1", say.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Each element type in MLIR, in NumPy and in safetensors.
_TYPES: list[tuple[str, Any, str]] = [
    ("i1", np.bool_, "BOOL"),
    ("i8", np.int8, "I8"),
    ("i16", np.int16, "I16"),
    ("i32", np.int32, "I32"),
    ("i64", np.int64, "I64"),
    ("f16", np.float16, "F16"),
    ("bf16", ml_dtypes.bfloat16, "BF16"),
    ("f32", np.float32, "F32"),
    ("f64", np.float64, "F64"),
    ("f8E4M3FN", ml_dtypes.float8_e4m3fn, "F8_E4M3"),
    ("f8E5M2", ml_dtypes.float8_e5m2, "F8_E5M2"),
    ("f8E4M3FNUZ", ml_dtypes.float8_e4m3fnuz, "F8_E4M3FNUZ"),
    ("f8E5M2FNUZ", ml_dtypes.float8_e5m2fnuz, "F8_E5M2FNUZ"),
    ("f8E8M0FNU", ml_dtypes.float8_e8m0fnu, "F8_E8M0"),
]
DTYPES = {name: np.dtype(dtype) for name, dtype, _ in _TYPES}
_MLIR_NAMES = {np.dtype(dtype): name for name, dtype, _ in _TYPES}
_FILE_NAMES = {np.dtype(dtype): name for _, dtype, name in _TYPES}
_FILE_DTYPES = {name: dtype for dtype, name in _FILE_NAMES.items()}


def tensor_type(array: Array, dynamic: Sequence[int] = ()) -> str:
    """The MLIR type of `array`, with a `?` for each dimension in `dynamic`."""
    sizes = ["?" if dim in dynamic else str(n) for dim, n in enumerate(array.shape)]
    return f"tensor<{'x'.join([*sizes, _MLIR_NAMES[array.dtype]])}>"


# The safetensors package reads FP8 into PyTorch only, hence these two.
def write_safetensors(path: Path, arrays: Mapping[str, Array]) -> None:
    header, offset = {}, 0
    for name, array in arrays.items():
        header[name] = {
            "dtype": _FILE_NAMES[array.dtype],
            "shape": array.shape,
            "data_offsets": [offset, offset + array.nbytes],
        }
        offset += array.nbytes
    text = json.dumps(header).encode()
    data = b"".join(array.tobytes() for array in arrays.values())
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def read_safetensors(path: Path) -> dict[str, Array]:
    contents = path.read_bytes()
    start = 8 + int.from_bytes(contents[:8], "little")
    header = json.loads(contents[8:start])
    header.pop("__metadata__", None)
    arrays = {}
    for name, entry in header.items():
        begin, end = entry["data_offsets"]
        data = contents[start + begin : start + end]
        array = np.frombuffer(data, _FILE_DTYPES[entry["dtype"]])
        arrays[name] = array.reshape(entry["shape"])
    return arrays


@dataclass
class Run:
    results: list[Array]
    stderr: str
    stdout: str


def _name(inputs: Sequence[Array] | Mapping[str, Array]) -> Mapping[str, Array]:
    if isinstance(inputs, Mapping):
        return inputs
    return {f"arg{i}": array for i, array in enumerate(inputs)}


def _call(
    start: Sequence[str | Path], flags: Sequence[str], output: Path, status: int
) -> subprocess.CompletedProcess[str]:
    command = shlex.split(os.environ.get("SLUICE_RUN_WRAPPER", ""))
    command += ["sluice-run", *map(str, start), *flags, f"--output={output}"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == status, (
        f"sluice-run exited with {done.returncode}\n{done.stdout}{done.stderr}"
    )
    return done


def _collect(done: subprocess.CompletedProcess[str], output: Path) -> Run:
    arrays = read_safetensors(output) if done.returncode == 0 else {}
    results = [arrays[f"result{i}"] for i in range(len(arrays))]
    return Run(results, done.stderr, done.stdout)


def run(
    program: str | Path,
    inputs: Sequence[Array] | Mapping[str, Array],
    target: str = "cpu",
    flags: Sequence[str] = (),
    status: int = 0,
) -> Run:
    """Runs MLIR text or a file, and asserts that it exits with `status`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if isinstance(program, str):
            (folder / "program.mlir").write_text(program)
            program = folder / "program.mlir"
        if inputs:
            write_safetensors(folder / "inputs.safetensors", _name(inputs))
            flags = [*flags, f"--input={folder / 'inputs.safetensors'}"]
        output = folder / "results.safetensors"
        done = _call([program, f"--target={target}"], flags, output, status)
        return _collect(done, output)


def run_ranks(
    source: str,
    inputs: Sequence[Sequence[Array] | Mapping[str, Array]],
    target: str = "cpu",
    flags: Sequence[str] = (),
    status: int = 0,
) -> list[Run]:
    """Like `run`, with a process for each rank's `inputs`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "program.mlir").write_text(source)
        for rank, arrays in enumerate(inputs):
            write_safetensors(folder / f"in{rank}.safetensors", _name(arrays))
        done = _call(
            [folder / "program.mlir", f"--target={target}", f"--ranks={len(inputs)}"],
            [*flags, f"--input={folder}/in{{rank}}.safetensors"],
            folder / "out{rank}.safetensors",
            status,
        )
        outputs = [folder / f"out{rank}.safetensors" for rank in range(len(inputs))]
        return [_collect(done, output) for output in outputs]


def opt(source: str, *flags: str) -> str:
    """What sluice-opt makes of `source`."""
    return subprocess.run(
        ["sluice-opt", *flags],
        input=source,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout


def relative_l2(actual: Array, expected: Array) -> float:
    """|actual - expected| / |expected|. NaN if either holds one."""
    assert actual.shape == expected.shape, f"{actual.shape} is not {expected.shape}"
    wanted = expected.astype(np.float64)
    error = np.linalg.norm(actual.astype(np.float64) - wanted)
    return float(error / max(float(np.linalg.norm(wanted)), sys.float_info.min))


def assert_close(actual: Array, expected: Array, bound: float) -> None:
    error = relative_l2(actual, expected)
    assert error <= bound, f"relative L2 is {error:.3g}, above {bound}"


def assert_identical(actual: Array, expected: Array) -> None:
    """Equal in type, shape, values and signs of zero. All NaNs are alike."""
    assert tensor_type(actual) == tensor_type(expected), (
        f"{tensor_type(actual)} is not {tensor_type(expected)}"
    )
    with np.errstate(invalid="ignore"):
        got = actual.astype(np.float64).ravel()
        wanted = expected.astype(np.float64).ravel()
    same = (got == wanted) & (np.signbit(got) == np.signbit(wanted))
    wrong = np.flatnonzero(~(same | (np.isnan(got) & np.isnan(wanted))))
    assert wrong.size == 0, (
        f"{wrong.size} elements differ; those at {wrong[:4]} are "
        f"{got[wrong[:4]]}, not {wanted[wrong[:4]]}"
    )


@dataclass
class Value:
    """An SSA value of a `Batch`. It prints as its name."""

    name: str
    type: str

    def __str__(self) -> str:
        return self.name


class Batch:
    """One function that computes many cases, each with a check of its own."""

    def __init__(self) -> None:
        self.inputs: list[Array] = []
        self._arguments: list[Value] = []
        self._lines: list[str] = []
        self._checks: list[tuple[str, Value, Callable[[Array], None]]] = []

    def argument(self, array: Array, dynamic: Sequence[int] = ()) -> Value:
        value = Value(f"%arg{len(self.inputs)}", tensor_type(array, dynamic))
        self.inputs.append(array)
        self._arguments.append(value)
        return value

    def add(self, op: str, *types: str) -> list[Value]:
        """Appends an op, given from its name on, with results of `types`."""
        values = [
            Value(f"%v{len(self._lines)}_{i}", type) for i, type in enumerate(types)
        ]
        self._lines.append(f"{', '.join(map(str, values))} = {op}")
        return values

    def add_lines(self, text: str) -> None:
        """Appends ops that name their own results."""
        self._lines.append(text)

    def expect(self, name: str, value: Value, check: Callable[[Array], None]) -> None:
        """Returns `value`, and has `check` assert that it is right."""
        self._checks.append((name, value, check))

    def source(self) -> str:
        arguments = ", ".join(f"{value}: {value.type}" for value in self._arguments)
        names = ", ".join(value.name for _, value, _ in self._checks)
        types = ", ".join(value.type for _, value, _ in self._checks)
        body = "\n  ".join([*self._lines, f"return {names} : {types}"])
        return f"func.func @main({arguments}) -> ({types}) {{\n  {body}\n}}\n"

    def compute(
        self, target: str, flags: Sequence[str] = (), passes: Sequence[str] = ()
    ) -> Run:
        """Runs the function, after `passes` of sluice-opt.

        The target "decomposed" is the CPU, running the ops' decomposition.
        """
        source = opt(self.source(), *passes) if passes else self.source()
        if target == "decomposed":
            source = opt(source, "--sluice-decompose")
            assert "sluice." not in source
            target, flags = "cpu", [*flags, "--disable=raise"]
        return run(source, self.inputs, target, flags)

    def run(
        self, target: str, flags: Sequence[str] = (), passes: Sequence[str] = ()
    ) -> str:
        """Runs every check, and returns what sluice-run wrote to stderr."""
        done = self.compute(target, flags, passes)
        failures = []
        for (name, _, check), result in zip(self._checks, done.results, strict=True):
            try:
                check(result)
            except AssertionError as error:
                failures.append(f"{name}: {error}")
        assert not failures, "\n".join(["", *failures])
        print(f"{len(self._checks)} results are right")
        return done.stderr
