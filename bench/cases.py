"""What is measured, and where the libraries go."""

import sys
from pathlib import Path

SECTIONS = (
    "matmul",
    "passes",
    "few-rows",
    "other-shapes",
    "grouped",
    "portable",
    "decode",
    "fp8-cache",
    "prefill",
    "skewed",
    "update",
    "gather",
    "overlap",
    "lookup",
    "prefetch",
    "step",
)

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
FEW_ROWS = (1, 16, 64, 128)
# M, N and K of layers of public models.
OTHER_SHAPES = {
    "Llama-3-8B qkv": (7, 6144, 4096),
    "Llama-3-8B gate and up": (1531, 28672, 4096),
    "Llama-3-8B down": (37, 4096, 14336),
    "Llama-3-70B qkv": (3001, 10240, 8192),
    "Llama-3-70B o": (24, 8192, 8192),
    "Llama-3-70B down": (101, 8192, 28672),
    "Llama-2-7B up": (333, 11008, 4096),
    "Llama-2-7B down": (3, 4096, 11008),
    "Llama-2-13B qkv": (777, 15360, 5120),
    "Llama-3.2-1B up": (5, 8192, 2048),
    "Qwen2.5-7B qkv": (2047, 4608, 3584),
    "Qwen2.5-7B up": (13, 18944, 3584),
    "Qwen2.5-7B down": (6143, 3584, 18944),
    "Qwen3-32B up": (57, 25600, 5120),
    "Qwen3-32B o": (1025, 5120, 8192),
    "Qwen3-4B down": (90, 2560, 9728),
    "Mixtral-8x7B up": (211, 14336, 4096),
    "Mixtral-8x7B k": (4099, 1024, 4096),
    "Mixtral-8x22B up": (2, 16384, 6144),
    "Mixtral-8x22B down": (2500, 6144, 16384),
}
# The experts, and the rows of each.
GROUPS, EXPERT_SHAPE = ((4, 8192), (8, 4096)), (4096, 7168)
SCHEDULING_PASSES = (
    "persist-grid",
    "pipeline-loads",
    "specialize-warps",
    "hoist-scales",
    "overlap-launches",
)
DEFAULT = "sluice"
PORTABLE = {"FP8": "portable-fp8.so", "bf16": "portable-bf16.so"}
OTHER_MATMULS = "other-matmuls.so"
GROUPED = "grouped.so"
CEILING = "ceiling.so"
RUNTIME = "libSluiceRuntime.so"
STORE = "libSluiceStore.so"

HEADS, KV_HEADS, WIDTH, PAGE_SIZE = 32, 8, 128, 16
SCALE = WIDTH**-0.5
# The sequences of a batch, and the keys of each.
DECODE_SHAPES = ((1, 32768), (16, 4096), (64, 4096), (256, 1024), (8, 1024))
FP8_CACHE_SHAPE = (64, 4096)
PREFILL_SHAPE = (4, 4096)
SKEWED_LENGTHS = (32768, *[512] * 63)
# Each function of attention, by the elements of its query and of its caches.
ATTENTIONS = {
    "bf16": ("bf16", "bf16"),
    "fp8_cache": ("bf16", "f8E4M3FN"),
    "fp8": ("f8E4M3FN", "f8E4M3FN"),
}
PROBE = "probe.so"
# The keys that a workgroup of the probe reads. The best of these counts.
PROBE_KEYS = (128, 256, 1024)


def blocks(size: int) -> int:
    return -(-size // BLOCK)


def function_name(n: int, k: int) -> str:
    return f"matmul_{n}x{k}"


def library_path(folder: Path, variant: str, op: str = "matmul") -> Path:
    return folder / f"{variant}.{op}.so"


def find_variants(folder: Path, op: str) -> dict[str, Path]:
    """The libraries of one op, by the names of their variants."""
    paths = sorted(folder.glob(library_path(folder, "*", op).name))
    return {path.name.split(".")[0]: path for path in paths}


def require_variants(folder: Path, op: str) -> dict[str, Path]:
    variants = find_variants(folder, op)
    if DEFAULT not in variants:
        sys.exit(f"no {op} in {folder}: run compile.py first")
    return variants
