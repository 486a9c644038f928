"""What is measured, and where the libraries go."""

import sys
from pathlib import Path

SECTIONS = (
    "matmul",
    "passes",
    "few-rows",
    "other-shapes",
    "clusters",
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
    "Qwen2.5-0.5B down": (1, 896, 4864),
    "Mixtral-8x22B up": (3, 16384, 6144),
    "Mixtral-8x22B qkv": (5, 8192, 6144),
    "Llama-2-13B qkv": (7, 15360, 5120),
    "Qwen2.5-3B qkv": (7, 2560, 2048),
    "Qwen2.5-0.5B up": (13, 4864, 896),
    "Qwen2.5-0.5B o": (53, 896, 896),
    "Llama-3.2-3B o": (65, 3072, 3072),
    "Qwen3-1.7B up": (89, 6144, 2048),
    "Mixtral-8x22B o": (115, 6144, 6144),
    "Llama-2-7B o": (451, 4096, 4096),
    "Llama-3.2-1B qkv": (483, 3072, 2048),
    "Llama-2-7B up": (991, 11008, 4096),
    "Qwen3-8B down": (1181, 4096, 12288),
    "Llama-3-70B o": (2059, 8192, 8192),
    "Qwen2.5-32B down": (2665, 5120, 27648),
    "Qwen2.5-1.5B up": (2669, 8960, 1536),
    "Qwen2.5-7B o": (3619, 3584, 3584),
    "Llama-3.2-1B up": (3759, 8192, 2048),
    "Qwen2.5-72B up": (4607, 29568, 8192),
}
# M, N and K, and a tile that is timed with and without a cluster.
CLUSTERS = (
    ((128, 4096, 7168), "64x64x512"),
    ((101, 8192, 28672), "64x128x256"),
    ((197, 5120, 13824), "64x160x128"),
    ((4096, 4096, 7168), "128x256x128"),
)
CLUSTER_SHAPES = ("1x1", "2x1", "1x2")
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
