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
    "Qwen2.5-7B down": (1, 3584, 18944),
    "Qwen3-1.7B down": (3, 2048, 6144),
    "Llama-2-13B qkv": (5, 15360, 5120),
    "Mixtral-8x22B down": (5, 6144, 16384),
    "Llama-3.2-1B up": (7, 8192, 2048),
    "Llama-3-8B down": (9, 4096, 14336),
    "Mixtral-8x22B up": (11, 16384, 6144),
    "Llama-3-70B o": (17, 8192, 8192),
    "Mixtral-8x22B o": (81, 6144, 6144),
    "Qwen2.5-7B up": (107, 18944, 3584),
    "Qwen3-14B up": (187, 17408, 5120),
    "Llama-2-13B o": (405, 5120, 5120),
    "Llama-3-8B qkv": (525, 6144, 4096),
    "Qwen3-1.7B up": (547, 6144, 2048),
    "Qwen2.5-1.5B o": (601, 1536, 1536),
    "Qwen3-14B down": (709, 5120, 17408),
    "Llama-3.2-3B o": (1289, 3072, 3072),
    "Qwen2.5-0.5B o": (1819, 896, 896),
    "Qwen2.5-7B qkv": (2947, 4608, 3584),
    "Llama-2-7B up": (8095, 11008, 4096),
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
