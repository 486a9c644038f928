"""Measures how the compiler's time and memory grow with a model's layers.

An export of hundreds of layers takes too long, so the larger program is several
copies of the smaller, each with weights and caches of its own, which are inlined.
"""

import argparse
import os
import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def export() -> str:
    import step_cases

    return step_cases.source(16, 32)


def repeat(source: str, copies: int) -> str:
    found = re.search(
        r"^  func\.func @main\((.*)\) -> \((.*)\) \{\n(?s:.*?)^  \}\n", source, re.M
    )
    if not found:
        sys.exit("the export has no function main")
    inputs, outputs = (re.findall(r"tensor<.*?>", found[i]) for i in (1, 2))
    functions, arguments, calls, results = [], [], [], []
    for copy in range(copies):
        functions.append(found[0].replace("@main", f"private @copy{copy}", 1))
        own = [f"%a{copy}_{i}" for i in range(len(inputs))]
        arguments += [f"{name}: {kind}" for name, kind in zip(own, inputs, strict=True)]
        calls.append(
            f"%r{copy}:{len(outputs)} = call @copy{copy}({', '.join(own)})"
            f" : ({', '.join(inputs)}) -> ({', '.join(outputs)})"
        )
        results += [f"%r{copy}#{i}" for i in range(len(outputs))]
    types = ", ".join(outputs * copies)
    lines = [f"func.func @main({', '.join(arguments)}) -> ({types}) {{", *calls]
    lines += [f"return {', '.join(results)} : {types}", "}", ""]
    return source.replace(found[0], "".join(functions) + "\n".join(lines))


def measure(compiler: Path, source: str, target: str) -> tuple[float, float]:
    """Seconds, and the peak in MiB."""
    with tempfile.TemporaryDirectory() as name:
        path, start = Path(name) / "model.mlir", time.perf_counter()
        path.write_text(source)
        command = [str(compiler), str(path), f"--target={target}", "-o", f"{path}.so"]
        _, status, usage = os.wait4(os.posix_spawn(compiler, command, os.environ), 0)
    if status != 0:
        sys.exit("the compiler has failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--build", type=Path, default=Path(__file__).parents[1] / "build"
    )
    parser.add_argument("--source", type=Path, help="default: an export of 32 layers")
    parser.add_argument("--target", default="sm_90a")
    options = parser.parse_args()
    if options.source:
        source = options.source.read_text()
    else:
        # A child's peak memory starts at its parent's, so PyTorch stays out of this one.
        with ProcessPoolExecutor(1) as pool:
            source = pool.submit(export).result()
    for copies, text in ((1, source), (10, repeat(source, 10))):
        seconds, peak = measure(
            options.build / "bin/sluice-compile", text, options.target
        )
        print(f"{copies} x the layers: {seconds:.1f} s, {peak:.0f} MiB", flush=True)


if __name__ == "__main__":
    main()
