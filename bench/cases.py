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
# M, N and K of layers of public models, drawn at random: ten with up to 128 rows, and
# ten with up to 8192. Draw others after fitting the cost model to these.
OTHER_SHAPES = {
    "Llama-3.2-3B qkv": (1, 5120, 3072),
    "Qwen2.5-1.5B up": (3, 8960, 1536),
    "Llama-3.2-1B down": (3, 2048, 8192),
    "Llama-3.2-1B qkv": (5, 3072, 2048),
    "Qwen2.5-32B up": (11, 27648, 5120),
    "Llama-3-70B up": (23, 28672, 8192),
    "Qwen2.5-1.5B qkv": (55, 2048, 1536),
    "Qwen3-8B down": (59, 4096, 12288),
    "Llama-3.2-3B up": (71, 8192, 3072),
    "Qwen2.5-72B down": (101, 8192, 29568),
    "Qwen2.5-32B down": (215, 5120, 27648),
    "Llama-3-8B o": (625, 4096, 4096),
    "Qwen2.5-32B qkv": (671, 7168, 5120),
    "Llama-2-13B up": (897, 13824, 5120),
    "Llama-2-13B down": (1643, 5120, 13824),
    "Qwen3-8B up": (3395, 12288, 4096),
    "Qwen2.5-1.5B down": (4461, 1536, 8960),
    "Llama-3.2-1B o": (4715, 2048, 2048),
    "Mixtral-8x22B qkv": (5735, 8192, 6144),
    "Qwen2.5-3B down": (6441, 2048, 11008),
}
# The experts, and the rows of each.
GROUPS, EXPERT_SHAPE = ((4, 8192), (8, 4096)), (4096, 7168)
SCHEDULING_PASSES = (
    "persist-grid",
    "pipeline-loads",
    "specialize-warps",
    "hoist-scales",
    "offload-stores",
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
