"""The ways in which people write to a KV cache and attend to it in PyTorch.

Each step is a function of tensors. It returns the caches that it updates, and
leaves its arguments as they are.
"""

import math
from collections.abc import Callable

import torch
from layers import Arguments, Dimensions, Layer
from torch import Tensor
from torch.nn import functional

BATCH, HEADS, KV_HEADS, WIDTH = 3, 4, 2, 64
PAGES, PAGE_SIZE, LENGTH = 12, 16, 48
WINDOW, SOFTCAP = 7, 2.0


def flat_slots(cache: Tensor, k: Tensor, slots: Tensor) -> Tensor:
    """A flat view of a paged cache, indexed by slot."""
    return cache.flatten(0, 1).index_copy(0, slots, k).view_as(cache)


def page_and_offset(cache: Tensor, k: Tensor, slots: Tensor) -> Tensor:
    """A paged cache, indexed by page and offset."""
    return cache.index_put((slots // PAGE_SIZE, slots % PAGE_SIZE), k)


def heads_first(cache: Tensor, k: Tensor, slots: Tensor) -> Tensor:
    """Pages that hold a block for each head, written through a transposition."""
    indices = (slots // PAGE_SIZE, slots % PAGE_SIZE)
    return cache.transpose(1, 2).index_put(indices, k).transpose(1, 2)


def unpaged(cache: Tensor, k: Tensor, positions: Tensor) -> Tensor:
    """`[batch, heads, length, dim]`, with the same positions in all sequences."""
    return cache.index_copy(2, positions, k)


def scattered(cache: Tensor, k: Tensor, positions: Tensor) -> Tensor:
    """The same with positions for each sequence, which may repeat."""
    return cache.scatter(2, positions[:, None, :, None].expand_as(k), k)


def causal(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """A prefill of any length."""
    return functional.scaled_dot_product_attention(
        q, k, v, is_causal=True, enable_gqa=True
    )


def by_length(q: Tensor, k: Tensor, v: Tensor, lengths: Tensor) -> Tensor:
    """A decode step over caches that are filled to different lengths."""
    is_seen = torch.arange(k.shape[2]) < lengths[:, None]
    return functional.scaled_dot_product_attention(
        q, k, v, attn_mask=is_seen[:, None, None], enable_gqa=True
    )


def fused_op(q: Tensor, k: Tensor, v: Tensor, lengths: Tensor) -> Tensor:
    """The same, exported as `tm_tensor.attention`."""
    return by_length(q, k, v, lengths)


def paged_decode(
    k_cache: Tensor, v_cache: Tensor, qkv: Tensor, table: Tensor, positions: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Writes each sequence's token through its page table, and attends."""
    q, k, v = qkv.split((HEADS, KV_HEADS, KV_HEADS), dim=1)
    pages = table[torch.arange(BATCH), positions // PAGE_SIZE]
    k_cache = k_cache.index_put((pages, positions % PAGE_SIZE), k)
    v_cache = v_cache.index_put((pages, positions % PAGE_SIZE), v)
    keys, values = (c[table].flatten(1, 2).transpose(1, 2) for c in (k_cache, v_cache))
    return by_length(q[:, :, None], keys, values, positions + 1), k_cache, v_cache


def eager(q: Tensor, k: Tensor, v: Tensor, is_seen: Tensor, cap: float = 0) -> Tensor:
    """Attention in separate steps, with the KV heads repeated."""
    k, v = (t.repeat_interleave(HEADS // KV_HEADS, dim=1) for t in (k, v))
    scores = q @ k.transpose(2, 3) / math.sqrt(WIDTH)
    if cap:
        scores = torch.tanh(scores / cap) * cap
    scores = scores.masked_fill(~is_seen, torch.finfo(scores.dtype).min)
    return scores.float().softmax(dim=-1).to(v.dtype) @ v


def window_softcap(q: Tensor, k: Tensor, v: Tensor, start: Tensor) -> Tensor:
    """A chunk of each sequence, with a sliding window and capped scores."""
    positions = start[:, None, None, None] + torch.arange(q.shape[2])[:, None]
    distance = positions - torch.arange(LENGTH)
    return eager(q, k, v, (distance >= 0) & (distance < WINDOW), SOFTCAP)


def fp8_cache(
    q: Tensor, k: Tensor, v: Tensor, scales: Tensor, positions: Tensor
) -> Tensor:
    """An FP8 cache with a scale per tensor, and queries at any positions."""
    keys, values = k.to(q.dtype) * scales[0], v.to(q.dtype) * scales[1]
    return eager(q, keys, values, torch.arange(LENGTH) <= positions[:, None])


def normal(*shape: int) -> Tensor:
    return torch.randn(shape).bfloat16()


def distinct(count: int, below: int) -> Tensor:
    return torch.randperm(below)[:count]


def paged_write(*page: int, lowest: int = 0) -> Callable[[int], Arguments]:
    return lambda tokens: {
        "cache": normal(PAGES, *page, WIDTH),
        "k": normal(tokens, KV_HEADS, WIDTH),
        "slots": distinct(tokens, PAGES * PAGE_SIZE) + lowest,
    }


def unpaged_write(positions: Callable[[int], Tensor]) -> Callable[[int], Arguments]:
    return lambda tokens: {
        "cache": normal(BATCH, KV_HEADS, LENGTH, WIDTH),
        "k": normal(BATCH, KV_HEADS, tokens, WIDTH),
        "positions": positions(tokens),
    }


def attention_arguments(tokens: int, length: int = LENGTH) -> Arguments:
    return {
        "q": normal(BATCH, HEADS, tokens, WIDTH),
        "k": normal(BATCH, KV_HEADS, length, WIDTH),
        "v": normal(BATCH, KV_HEADS, length, WIDTH),
    }


def decode_arguments(_: int) -> Arguments:
    return attention_arguments(1) | {"lengths": torch.tensor([17, 0, LENGTH + 5])}


def paged_decode_arguments(_: int) -> Arguments:
    return {
        "k_cache": normal(PAGES, PAGE_SIZE, KV_HEADS, WIDTH),
        "v_cache": normal(PAGES, PAGE_SIZE, KV_HEADS, WIDTH),
        "qkv": normal(BATCH, HEADS + 2 * KV_HEADS, WIDTH),
        # PyTorch counts a negative index from the end.
        "table": distinct(9, PAGES).view(BATCH, -1) - PAGES // 2,
        "positions": torch.tensor([0, 16, 47]),
    }


def chunk_arguments(tokens: int) -> Arguments:
    return attention_arguments(tokens) | {"start": torch.tensor([0, 3, 11])}


def fp8_arguments(tokens: int) -> Arguments:
    made = attention_arguments(tokens)
    return made | {
        "k": made["k"].to(torch.float8_e4m3fn),
        "v": made["v"].to(torch.float8_e4m3fn),
        "scales": torch.tensor([0.5, 4.0]).bfloat16(),
        "positions": distinct(tokens, LENGTH),
    }


NHD, HND = (PAGE_SIZE, KV_HEADS), (KV_HEADS, PAGE_SIZE)
PER_TOKEN: Dimensions = {"k": (0,), "slots": (0,)}

CACHES = {
    entry.forward.__name__: entry
    for entry in (
        Layer(flat_slots, paged_write(*NHD), PER_TOKEN),
        Layer(page_and_offset, paged_write(*NHD, lowest=-100), PER_TOKEN),
        Layer(heads_first, paged_write(*HND), {}),
        Layer(
            unpaged,
            unpaged_write(lambda tokens: distinct(tokens, LENGTH)),
            {"k": (2,), "positions": (0,)},
        ),
        Layer(scattered, unpaged_write(lambda n: torch.randint(4, (BATCH, n))), {}),
        Layer(causal, lambda n: attention_arguments(n, n), dict.fromkeys("qkv", (2,))),
        Layer(by_length, decode_arguments, {}),
        Layer(fused_op, decode_arguments, {}, keeps_attention=True),
        Layer(paged_decode, paged_decode_arguments, {}),
        Layer(window_softcap, chunk_arguments, {"q": (2,)}),
        Layer(fp8_cache, fp8_arguments, {}),
    )
}
