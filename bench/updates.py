"""Checks the cache updates that compile.py made, then times them beside Inductor."""

import ctypes
import sys
from collections.abc import Callable
from pathlib import Path

import cases
import torch
import update_cases
from cases import KV_HEADS, PAGE_SIZE, WIDTH
from library import Function
from timing import Candidate, duel
from torch import Tensor
from update_cases import FP8_MAX

PEER = "torch.compile"
# Rounding to E4M3 alone gives 0.027.
MAX_ERROR = {"plain": 0.0, "rotary_fp8": 0.03}
# Enough calls in a graph to hide its own launch, or to push the rows out of L2.
SETS = {32: 64, 8192: 4}


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    low, high = x[..., : WIDTH // 2], x[..., WIDTH // 2 :]
    return x * cos.unsqueeze(1) + torch.cat((-high, low), dim=-1) * sin.unsqueeze(1)


def quantize(x: Tensor, scale: Tensor) -> Tensor:
    return (x.float() / scale).clamp(-FP8_MAX, FP8_MAX).to(torch.float8_e4m3fn)


def plain(kc: Tensor, vc: Tensor, slots: Tensor, k: Tensor, v: Tensor) -> None:
    kc[slots] = k
    vc[slots] = v


def rotary_fp8(
    kc: Tensor, vc: Tensor, slots: Tensor, k: Tensor, v: Tensor, *more: Tensor
) -> None:
    cos, sin, k_scale, v_scale = more
    kc[slots] = quantize(rotate(k, cos, sin), k_scale)
    vc[slots] = quantize(v, v_scale)


PROGRAMS: dict[str, Callable[..., None]] = {"plain": plain, "rotary_fp8": rotary_fp8}


class Operands:
    """Random rows, and caches in which they go to random slots."""

    def __init__(self, kind: str, tokens: int) -> None:
        element = torch.bfloat16 if kind == "plain" else torch.float8_e4m3fn
        shape = (2 * tokens, KV_HEADS, WIDTH)
        # PyTorch gets the caches flat, so that it has no view to write through.
        self.caches = [torch.randn(shape).to(element) for _ in "kv"]
        self.paged = [c.view(-1, PAGE_SIZE, KV_HEADS, WIDTH) for c in self.caches]
        self.slots = torch.randperm(2 * tokens)[:tokens].clone()
        self.inputs = [torch.randn(tokens, KV_HEADS, WIDTH).bfloat16() for _ in "kv"]
        if kind == "rotary_fp8":
            angles = (2 * torch.pi * torch.rand(tokens, WIDTH // 2)).repeat(1, 2)
            self.inputs += [angles.cos().bfloat16(), angles.sin().bfloat16()]
            self.inputs += [torch.tensor(0.03), torch.tensor(0.07)]

    def reference(self) -> list[Tensor]:
        """The rows of K and V, in float64 and not rounded."""
        k, v, *more = (x.double() for x in self.inputs)
        return [rotate(k, *more[:2]) / more[2], v / more[3]] if more else [k, v]


def check(kind: str, x: Operands, name: str, candidate: Candidate) -> None:
    """Ends the program unless the candidate writes its slots, and no others."""
    for cache in x.caches:
        cache.copy_(torch.randn(cache.shape))
    before = [cache.double() for cache in x.caches]
    candidate(0)
    for cache, old, expected in zip(x.caches, before, x.reference(), strict=True):
        new = cache.double()
        error = float((new[x.slots] - expected).norm() / expected.norm())
        new[x.slots] = old[x.slots]
        if not error <= MAX_ERROR[kind] or not torch.equal(new, old):
            sys.exit(f"{name} is wrong for {kind}: error {error} in the written rows")


def count_launches(candidate: Candidate) -> int:
    """The nodes in a graph of one call."""
    graph, count = torch.cuda.CUDAGraph(keep_graph=True), ctypes.c_size_t()
    with torch.cuda.graph(graph):
        candidate(0)
    status = ctypes.CDLL("libcuda.so.1").cuGraphGetNodes(
        ctypes.c_void_p(graph.raw_cuda_graph()), None, ctypes.byref(count)
    )
    if status != 0:
        sys.exit(f"cuGraphGetNodes failed with status {status}")
    return count.value


def make_candidates(
    folder: Path, kind: str, sets: list[Operands]
) -> dict[str, Candidate]:
    compiled = torch.compile(PROGRAMS[kind], dynamic=False, fullgraph=True)

    def sluice(name: str) -> Candidate:
        runtime = folder.resolve() / cases.RUNTIME
        function = Function(runtime, folder / update_cases.LIBRARY, name)
        return lambda i: function(
            [*sets[i].paged, sets[i].slots, *sets[i].inputs], sets[i].paged
        )

    candidates: dict[str, Candidate] = {
        PEER: lambda i: compiled(*sets[i].caches, sets[i].slots, *sets[i].inputs)
    }
    return candidates | {p: sluice(f"{kind}_{p}") for p in update_cases.PROMISES}


def measure_case(folder: Path, kind: str, tokens: int) -> dict[str, object]:
    sets = [Operands(kind, tokens) for _ in range(SETS[tokens])]
    candidates = make_candidates(folder, kind, sets)
    for name, candidate in candidates.items():
        check(kind, sets[0], name, candidate)
    peer = candidates.pop(PEER)
    figures: dict[str, object] = {}
    for name, candidate in candidates.items():
        theirs, ours = duel(candidate, {PEER: peer}, len(sets))[PEER]
        launches = count_launches(peer), count_launches(candidate)
        figures[name] = {"microseconds": (theirs, ours), "launches": launches}
        print(
            f"| {kind} | {tokens} | {name} | {theirs:.2f} / {ours:.2f} "
            f"| {launches[0]} / {launches[1]} | {theirs / ours:.3f} |",
            flush=True,
        )
    return figures


def measure(folder: Path) -> dict[str, object]:
    print(f"Each pair: {PEER} / ours, in a race of the two.")
    print("| update | tokens | slots | microseconds | launches | our speed |")
    print("|---" * 6 + "|")
    return {
        f"{kind}, {tokens} tokens": measure_case(folder, kind, tokens)
        for kind in PROGRAMS
        for tokens in update_cases.TOKENS
    }
