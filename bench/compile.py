"""Compiles the benchmark's matmuls into a folder that run.py can use anywhere."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

import cases
import ceiling


def matmul(n: int, k: int, tile: str | None) -> str:
    types = (
        f"tensor<?x{k}xf8E4M3FN>",
        f"tensor<?x{cases.blocks(k)}xf32>",
        f"tensor<{n}x{k}xf8E4M3FN>",
        f"tensor<{cases.blocks(n)}x{cases.blocks(k)}xf32>",
    )
    result = f"tensor<?x{n}xbf16>"
    attributes = f"{{tile = array<i64: {tile.replace('x', ', ')}>}}" if tile else ""
    return f"""
func.func @{cases.function_name(n, k)}(%a: {types[0]}, %sa: {types[1]},
    %b: {types[2]}, %sb: {types[3]}) -> {result} {{
  %c = sluice.scaled_matmul %a scale(%sa) block [1, {cases.BLOCK}],
      %b scale(%sb) block [{cases.BLOCK}, {cases.BLOCK}] {attributes}
      : ({", ".join(types)}) -> {result}
  return %c : {result}
}}
"""


def bf16_matmul(n: int, k: int) -> str:
    a, b, c = (f"tensor<{shape}xbf16>" for shape in (f"?x{k}", f"{n}x{k}", f"?x{n}"))
    return f"""
func.func @{cases.function_name(n, k)}(%a: {a}, %b: {b}) -> {c} {{
  %c = sluice.scaled_matmul %a, %b : ({a}, {b}) -> {c}
  return %c : {c}
}}
"""


def compile_library(build: Path, library: Path, text: str, flags: list[str]) -> None:
    source = library.with_suffix(".mlir")
    source.write_text(text)
    compiler = build / "bin" / "sluice-compile"
    run = subprocess.run(
        [compiler, source, "--target=sm_90a", *flags, "-o", library],
        stderr=subprocess.PIPE,
        text=True,
        check=False,
    )
    # Spills, a plain kernel and a missing ptxas are all reported there.
    if run.returncode != 0 or run.stderr:
        sys.exit(f"{library.name} did not compile cleanly:\n{run.stderr}")


def compile_variant(
    build: Path, library: Path, flags: list[str], tile: str | None = None
) -> None:
    text = "".join(matmul(n, k, tile) for n, k in cases.SHAPES)
    compile_library(build, library, text, flags)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--build", type=Path, default=Path(__file__).parents[1] / "build"
    )
    parser.add_argument(
        "--tile",
        action="append",
        default=[],
        metavar="MxNxK",
        help="also measure this tile, such as 128x192x128",
    )
    options = parser.parse_args()

    folder, build = options.folder, options.build
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.glob(cases.library_path(folder, "*").name):
        stale.unlink()
    shutil.copy(build / "lib" / cases.RUNTIME, folder)
    compile_variant(build, cases.library_path(folder, cases.DEFAULT), [])
    for name in cases.SCHEDULING_PASSES:
        library = cases.library_path(folder, f"no-{name}")
        compile_variant(build, library, [f"--disable={name}"])
    compile_variant(build, folder / cases.PORTABLE["FP8"], ["--disable=tma"])
    text = "".join(bf16_matmul(n, k) for n, k in cases.SHAPES)
    compile_library(build, folder / cases.PORTABLE["bf16"], text, ["--disable=tma"])
    compile_library(build, folder / cases.CEILING, ceiling.source(), [])
    for tile in options.tile:
        compile_variant(build, cases.library_path(folder, tile), [], tile)


if __name__ == "__main__":
    main()
