"""The matmuls that are measured, and where their libraries go."""

from pathlib import Path

BLOCK = 128
# N and K of large linear layers.
SHAPES = (
    (2112, 7168),
    (24576, 1536),
    (32768, 512),
    (7168, 16384),
    (4096, 7168),
    (7168, 2048),
)
SCHEDULING_PASSES = (
    "persist-grid",
    "pipeline-loads",
    "specialize-warps",
    "hoist-scales",
)
DEFAULT = "sluice"
PORTABLE = {"FP8": "portable-fp8.so", "bf16": "portable-bf16.so"}
CEILING = "ceiling.so"
RUNTIME = "libSluiceRuntime.so"


def blocks(size: int) -> int:
    return -(-size // BLOCK)


def function_name(n: int, k: int) -> str:
    return f"matmul_{n}x{k}"


def library_path(folder: Path, variant: str) -> Path:
    return folder / f"{variant}.matmul.so"
