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
    "Qwen2.5-32B down": (1, 5120, 27648),
    "Qwen2.5-0.5B down": (1, 896, 4864),
    "Qwen3-8B down": (1, 4096, 12288),
    "Llama-3.2-3B down": (3, 3072, 8192),
    "Mixtral-8x22B qkv": (3, 8192, 6144),
    "Qwen2.5-72B down": (7, 8192, 29568),
    "Qwen2.5-32B up": (11, 27648, 5120),
    "Qwen2.5-0.5B qkv": (17, 1152, 896),
    "Qwen2.5-1.5B qkv": (53, 2048, 1536),
    "Qwen2.5-3B down": (93, 2048, 11008),
    "Llama-3.2-3B up": (173, 8192, 3072),
    "Llama-2-13B down": (197, 5120, 13824),
    "Llama-3-70B qkv": (319, 10240, 8192),
    "Llama-3-8B up": (747, 14336, 4096),
    "Qwen3-1.7B qkv": (1275, 4096, 2048),
    "Llama-2-7B down": (1345, 4096, 11008),
    "Llama-2-7B qkv": (1591, 12288, 4096),
    "Qwen2.5-7B o": (2979, 3584, 3584),
    "Llama-2-13B up": (4771, 13824, 5120),
    "Llama-3.2-3B qkv": (7521, 5120, 3072),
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
