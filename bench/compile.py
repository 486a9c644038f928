"""Compiles the benchmarks into a folder that run.py can use anywhere."""

import argparse
import re
import shutil
import subprocess
import sys
from pathlib import Path

import cases
import ceiling
import collective_cases
import probe
import step_cases
import table_cases
import update_cases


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


def grouped_matmul(count: int) -> str:
    n, k = cases.EXPERT_SHAPE
    types = (
        f"tensor<?x{k}xf8E4M3FN>",
        f"tensor<?x{cases.blocks(k)}xf32>",
        f"tensor<{count}x{n}x{k}xf8E4M3FN>",
        f"tensor<{count}x{cases.blocks(n)}x{cases.blocks(k)}xf32>",
        f"tensor<{count}xi32>",
    )
    result = f"tensor<?x{n}xbf16>"
    return f"""
func.func @experts{count}(%a: {types[0]}, %sa: {types[1]}, %b: {types[2]},
    %sb: {types[3]}, %sizes: {types[4]}) -> {result} {{
  %c = sluice.scaled_matmul %a scale(%sa) block [1, {cases.BLOCK}],
      %b scale(%sb) block [{cases.BLOCK}, {cases.BLOCK}] groups(%sizes)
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


def attention(name: str, tile: str | None) -> str:
    """An FP8 cache comes with descales."""
    query, cache = cases.ATTENTIONS[name]
    rows = f"?x{cases.HEADS}x{cases.WIDTH}"
    pages = f"?x{cases.PAGE_SIZE}x{cases.KV_HEADS}x{cases.WIDTH}x{cache}"
    operands = {"q": f"{rows}x{query}", "k": pages, "v": pages, "table": "?x?xi32"}
    operands |= {"starts": "?xi32", "lengths": "?xi32"}
    descales = ""
    if cache != "bf16":
        operands |= dict.fromkeys(("dq", "dk", "dv"), "f32")
        descales = "descales(%dq, %dk, %dv)"
    parameters = ", ".join(f"%{x}: tensor<{type}>" for x, type in operands.items())
    types = ", ".join(f"tensor<{type}>" for type in operands.values())
    attributes = f"scale = {cases.SCALE} : f32"
    if tile:
        attributes += f", tile = array<i64: {tile.replace('x', ', ')}>"
    return f"""
func.func @attention_{name}({parameters}) -> tensor<{rows}xbf16> {{
  %o = sluice.paged_attention %q, %k, %v table(%table) starts(%starts)
      lengths(%lengths) {descales} {{{attributes}}}
      : ({types}) -> tensor<{rows}xbf16>
  return %o : tensor<{rows}xbf16>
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
    # A quantisation with a given scale is rightly no `sluice.quantize`.
    messages = re.findall(r"(?:error|warning|remark): (.*)", run.stderr)
    if run.returncode != 0 or any("(rule Q2)" not in text for text in messages):
        sys.exit(f"{library.name} did not compile cleanly:\n{run.stderr}")


def compile_variant(
    build: Path, library: Path, flags: list[str], tile: str | None = None
) -> None:
    text = "".join(matmul(n, k, tile) for n, k in cases.SHAPES)
    compile_library(build, library, text, flags)


def remove_variants(folder: Path, op: str) -> None:
    for stale in cases.find_variants(folder, op).values():
        stale.unlink()


def compile_matmul(options: argparse.Namespace) -> None:
    library = cases.library_path(options.folder, cases.DEFAULT)
    compile_variant(options.build, library, [])


def compile_schedules(options: argparse.Namespace) -> None:
    folder, build = options.folder, options.build
    remove_variants(folder, "schedule")
    for name in cases.SCHEDULING_PASSES:
        library = cases.library_path(folder, f"no-{name}", "schedule")
        # They race with too many rows for a split of K.
        compile_variant(build, library, [f"--disable={name},split-k"])
    for tile in options.tile:
        compile_variant(build, cases.library_path(folder, tile, "schedule"), [], tile)


def compile_other_shapes(options: argparse.Namespace) -> None:
    text = "".join(matmul(n, k, None) for _, n, k in cases.OTHER_SHAPES.values())
    compile_library(options.build, options.folder / cases.OTHER_MATMULS, text, [])


def compile_clusters(options: argparse.Namespace) -> None:
    for (m, n, k), tile in cases.CLUSTERS:
        for cluster in cases.CLUSTER_SHAPES:
            library = cases.library_path(options.folder, cluster, f"cluster-{m}")
            compile_library(
                options.build, library, matmul(n, k, f"{tile}x1x{cluster}"), []
            )


def compile_grouped(options: argparse.Namespace) -> None:
    text = "".join(grouped_matmul(count) for count, _ in cases.GROUPS)
    compile_library(options.build, options.folder / cases.GROUPED, text, [])


def compile_portable(options: argparse.Namespace) -> None:
    folder, build = options.folder, options.build
    compile_variant(build, folder / cases.PORTABLE["FP8"], ["--disable=tma"])
    text = "".join(bf16_matmul(n, k) for n, k in cases.SHAPES)
    compile_library(build, folder / cases.PORTABLE["bf16"], text, ["--disable=tma"])
    compile_library(build, folder / cases.CEILING, ceiling.source(), [])


def compile_attention(options: argparse.Namespace) -> None:
    def compile_as(variant: str, flags: list[str], tile: str | None = None) -> None:
        names = cases.ATTENTIONS if variant == cases.DEFAULT else ["bf16"]
        text = "".join(attention(name, tile) for name in names)
        library = cases.library_path(options.folder, variant, "attention")
        compile_library(options.build, library, text, flags)

    remove_variants(options.folder, "attention")
    compile_as(cases.DEFAULT, [])
    compile_as("no-pipeline-loads", ["--disable=pipeline-loads"])
    for tile in options.attention_tile:
        compile_as(tile, [], tile)


def compile_probe(options: argparse.Namespace) -> None:
    text = probe.source(cases.PROBE_KEYS)
    compile_library(options.build, options.folder / cases.PROBE, text, [])


def compile_updates(options: argparse.Namespace) -> None:
    library = options.folder / update_cases.LIBRARY
    compile_library(options.build, library, update_cases.source(), [])


def compile_collectives(options: argparse.Namespace) -> None:
    wanted = [
        (variant, collective_cases.RANKS) for variant in collective_cases.VARIANTS
    ]
    for variant, ranks in wanted + [("sluice", ranks) for ranks in options.ranks]:
        library = collective_cases.library_path(options.folder, variant, ranks)
        text = collective_cases.source(ranks, variant)
        compile_library(
            options.build, library, text, collective_cases.VARIANTS[variant]
        )


def compile_tables(options: argparse.Namespace) -> None:
    shutil.copy(options.build / "lib" / cases.STORE, options.folder)
    for variant, flags in table_cases.VARIANTS.items():
        library = table_cases.library_path(options.folder, variant)
        compile_library(options.build, library, table_cases.source(), flags)


def compile_steps(options: argparse.Namespace) -> None:
    for batch in step_cases.BATCHES:
        library = step_cases.library_path(options.folder, batch)
        compile_library(options.build, library, step_cases.source(batch), [])


COMPILERS = {
    "matmul": [compile_matmul],
    "passes": [compile_matmul, compile_schedules],
    "few-rows": [compile_matmul],
    "other-shapes": [compile_other_shapes],
    "clusters": [compile_clusters],
    "grouped": [compile_grouped],
    "portable": [compile_portable],
    "decode": [compile_attention, compile_probe],
    "fp8-cache": [compile_attention],
    "prefill": [compile_attention],
    "skewed": [compile_attention],
    "update": [compile_updates],
    "gather": [compile_collectives],
    "overlap": [compile_collectives],
    "lookup": [compile_tables],
    "prefetch": [compile_tables],
    "step": [compile_steps],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--build", type=Path, default=Path(__file__).parents[1] / "build"
    )
    parser.add_argument(
        "--only", nargs="+", action="extend", choices=cases.SECTIONS, help="sections"
    )
    parser.add_argument(
        "--tile",
        action="append",
        default=[],
        metavar="MxNxK",
        help="also measure this tile of the matmul, such as 128x192x128",
    )
    parser.add_argument(
        "--attention-tile",
        action="append",
        default=[],
        metavar="ROWSxKEYS",
        help="also measure this tile of attention, such as 128x64",
    )
    parser.add_argument(
        "--ranks",
        action="append",
        default=[],
        type=int,
        help="also compile the gathers for multi_gpu.py, on this many GPUs",
    )
    options = parser.parse_args()

    options.folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(options.build / "lib" / cases.RUNTIME, options.folder)
    sections = options.only or cases.SECTIONS
    for step in dict.fromkeys(step for name in sections for step in COMPILERS[name]):
        step(options)


if __name__ == "__main__":
    main()
