"""The ways in which people write a quantised linear layer in PyTorch.

Each layer is a function of tensors. `LAYERS` pairs it with a function that
makes random arguments for a given number of tokens.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional

FP8 = torch.float8_e4m3fn
FP8_MAX = 448.0
BLOCK = 128

Arguments = dict[str, Tensor]
Dimensions = dict[str, tuple[int, ...]]


def of_activations(*dimensions: int) -> Dimensions:
    return dict.fromkeys(("x", "x_scale"), dimensions)


@dataclass(frozen=True)
class Layer:
    """A function, and its arguments by name for a number of tokens."""

    forward: Callable[..., Tensor | tuple[Tensor, ...]]
    make_arguments: Callable[[int], Arguments]
    # The dynamic dimensions of each argument that has any.
    dynamic: Dimensions = field(default_factory=lambda: of_activations(0))
    # Whether attention is exported as one op, and not as products and a softmax.
    keeps_attention: bool = False
    # The size of its process group, if it has collectives.
    ranks: int = 0


def quantize_blocks(x: Tensor, rows: int, cols: int) -> tuple[Tensor, Tensor]:
    """Quantises a matrix as checkpoints do, with partial blocks at the edges."""
    height, width = x.shape
    padded = functional.pad(x.float(), (0, -width % cols, 0, -height % rows))
    blocks = padded.view(-1, rows, padded.shape[1] // cols, cols)
    scale = blocks.abs().amax(dim=(1, 3), keepdim=True).clamp(min=1e-4) / FP8_MAX
    values = (blocks / scale).view_as(padded)[:height, :width]
    return values.to(FP8).contiguous(), scale[:, 0, :, 0].contiguous()


def quantize_tokens(x: Tensor) -> tuple[Tensor, Tensor]:
    """One scale for each 128 features of a token; pads a partial last block."""
    width = x.shape[-1]
    padded = functional.pad(x, (0, -width % BLOCK)) if width % BLOCK else x
    blocks = padded.float().unflatten(-1, (-1, BLOCK))
    scale = blocks.abs().amax(dim=-1, keepdim=True).clamp(min=1e-4) / FP8_MAX
    values = (blocks / scale).clamp(-FP8_MAX, FP8_MAX).to(FP8)
    return values.flatten(-2)[..., :width], scale.squeeze(-1)


def dequantize_tokens(x: Tensor, scale: Tensor) -> Tensor:
    """Dequantises whole blocks through a view."""
    blocks: Tensor = x.float().unflatten(-1, (scale.shape[-1], -1))
    return (blocks * scale.float().unsqueeze(-1)).flatten(-2)


def dequantize_weight(weight: Tensor, scale: Tensor) -> Tensor:
    """Dequantises whole blocks through a view."""
    rows, cols = scale.shape
    blocks = weight.float().view(rows, BLOCK, cols, BLOCK)
    return (blocks * scale.view(rows, 1, cols, 1)).view(weight.shape)


def repeat_scale(scale: Tensor, like: Tensor, rows: int) -> Tensor:
    """Gives each element of `like` its scale; blocks may be partial."""
    if rows > 1:
        scale = scale.repeat_interleave(rows, dim=0)[: like.shape[0]]
    return scale.repeat_interleave(BLOCK, dim=1)[:, : like.shape[1]]


def random_matrix(rows: int, cols: int) -> Tensor:
    """Magnitudes differ from block to block, so that a wrong scale shows."""
    by_row = torch.logspace(-1, 0, rows).unsqueeze(1)
    return torch.randn(rows, cols) * by_row * torch.logspace(0, -1, cols)


def arguments(
    n: int,
    k: int,
    *,
    x_block: tuple[int, int] | None = None,
    weight_block: tuple[int, int] = (BLOCK, BLOCK),
    batch: int | None = None,
    bias: bool = False,
) -> Callable[[int], Arguments]:
    """Activations are `bf16`, unless `x_block` says how to quantise them."""

    def make(tokens: int) -> Arguments:
        x = random_matrix(tokens * (batch or 1), k)
        made = {"x": x.bfloat16()}
        if x_block:
            made["x"], made["x_scale"] = quantize_blocks(x, *x_block)
        if batch:
            made = {name: t.unflatten(0, (batch, -1)) for name, t in made.items()}
        weight = quantize_blocks(random_matrix(n, k), *weight_block)
        made["weight"], made["weight_scale_inv"] = weight
        if bias:
            made["bias"] = torch.randn(n)
        return made

    return make


def fp8_linear(x: Tensor, weight: Tensor, weight_scale_inv: Tensor) -> Tensor:
    """The DeepSeek-V3 recipe: 1x128 activation and 128x128 weight blocks."""
    activations = dequantize_tokens(*quantize_tokens(x))
    weights = dequantize_weight(weight, weight_scale_inv)
    return functional.linear(activations, weights).to(x.dtype)


def partial_blocks(x: Tensor, weight: Tensor, weight_scale_inv: Tensor) -> Tensor:
    """The same for any widths: scales are repeated, then sliced."""
    values, scale = quantize_tokens(x)
    activations = values.float() * repeat_scale(scale, values, 1)
    weights = weight.float() * repeat_scale(weight_scale_inv, weight, BLOCK)
    return functional.linear(activations, weights).to(x.dtype)


def batched_bias(x: Tensor, weight: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    """A batch of sequences, and a bias."""
    activations = dequantize_tokens(*quantize_tokens(x))
    weights = dequantize_weight(weight, scale)
    return functional.linear(activations, weights, bias).to(x.dtype)


def flattened(x: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
    """Views with -1, and a multiplication by the scale's reciprocal."""
    width = x.shape[-1]
    blocks = x.reshape(-1, BLOCK)
    amax = blocks.abs().float().max(dim=1, keepdim=True).values.clamp(1e-4)
    values = (blocks * (FP8_MAX / amax)).to(FP8)
    activations = (values.float() * (amax / FP8_MAX)).view(-1, width)
    return (activations @ dequantize_weight(weight, scale).T).to(x.dtype)


def batched_matmul(x: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
    """Batch and sequence are both dynamic, and the weights are broadcast."""
    activations = dequantize_tokens(*quantize_tokens(x))
    weights = dequantize_weight(weight, scale).T.expand(x.shape[0], -1, -1)
    return torch.bmm(activations, weights).to(x.dtype)


def expand_bf16(x: Tensor, x_scale: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
    """Scales spread by `expand`, and everything in `bf16`."""
    rows, cols = scale.shape
    x_full = x_scale[:, :, None].expand(-1, -1, BLOCK).reshape(x.shape)
    full = scale[:, None, :, None].expand(rows, BLOCK, cols, BLOCK)
    weights = weight.bfloat16() * full.reshape(weight.shape).bfloat16()
    return torch.matmul(x.bfloat16() * x_full.bfloat16(), weights.t())


def einsum(x: Tensor, x_scale: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
    """K stays split into blocks, and the batch is static."""
    blocks = x.float().unflatten(-1, (-1, BLOCK)) * x_scale[..., None]
    weights = dequantize_weight(weight, scale).unflatten(1, (-1, BLOCK))
    return torch.einsum("btgk,ngk->btn", blocks, weights)


def indexed(x: Tensor, x_scale: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
    """Scales gathered by `arange // block`."""
    n, k = (torch.arange(size) // BLOCK for size in weight.shape)
    weights = weight.float() * scale[n][:, k]
    return functional.linear(x.float() * x_scale[:, k], weights)


def weight_only(x: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
    """FP8 weights with `bf16` activations."""
    return functional.linear(x, dequantize_weight(weight, scale).to(x.dtype))


def row_wise(x: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
    """A scale per token and per output feature, with a floor on the scale."""
    x_scale = (x.float().abs().amax(dim=1, keepdim=True) / FP8_MAX).clamp(min=1e-12)
    values = (x.float() * x_scale.reciprocal()).clamp(-FP8_MAX, FP8_MAX).to(FP8)
    return (values.float() * x_scale) @ (weight.float() * scale).T


def per_tensor(x: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
    """One scale for all activations and one for all weights."""
    x_scale = x.abs().max().float() / FP8_MAX
    values = (x.float() / x_scale).to(FP8)
    weights = weight.float() * scale.reshape(())
    return functional.linear(values.float() * x_scale, weights).half()


def microscaled(x: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
    """Power-of-two scales for blocks of 32, as in the OCP MX formats."""
    blocks = x.float().unflatten(-1, (-1, 32))
    amax = blocks.abs().amax(dim=-1, keepdim=True)
    x_scale = torch.exp2(torch.floor(torch.log2(amax)) - 8)
    values = (blocks / x_scale).clamp(-FP8_MAX, FP8_MAX).to(FP8)
    activations = (values.float() * x_scale).flatten(-2)
    return functional.linear(activations, dequantize_tokens(weight, scale))


def int8(x: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
    """Symmetric `i8` activations."""
    x_scale = x.float().abs().amax(dim=1, keepdim=True).clamp(min=1e-5) / 127
    values = (x.float() / x_scale).round().clamp(-128, 127).to(torch.int8)
    return functional.linear(values * x_scale, weight.float() * scale)


def weight_quantizer(x: Tensor) -> tuple[Tensor, Tensor]:
    """Quantisation alone, in two-dimensional partial blocks."""
    return quantize_blocks(x, BLOCK, BLOCK)


def e8m0_arguments(tokens: int) -> Arguments:
    made = arguments(64, 256, weight_block=(1, 32))(tokens)
    made["weight_scale_inv"] = made["weight_scale_inv"].to(torch.float8_e8m0fnu)
    return made


PER_TOKEN = (1, BLOCK)

LAYERS = {
    entry.forward.__name__: entry
    for entry in (
        Layer(fp8_linear, arguments(1024, 512)),
        Layer(partial_blocks, arguments(192, 576)),
        Layer(batched_bias, arguments(256, 384, batch=2, bias=True), of_activations(1)),
        Layer(flattened, arguments(256, 384)),
        Layer(batched_matmul, arguments(256, 384, batch=2), of_activations(0, 1)),
        Layer(expand_bf16, arguments(256, 384, x_block=PER_TOKEN)),
        Layer(einsum, arguments(256, 384, x_block=PER_TOKEN, batch=2), {}),
        Layer(indexed, arguments(192, 320, x_block=PER_TOKEN)),
        Layer(weight_only, arguments(256, 384, batch=2), of_activations(1)),
        Layer(row_wise, arguments(48, 100, weight_block=(1, 100))),
        Layer(per_tensor, arguments(48, 100, weight_block=(48, 100))),
        Layer(microscaled, e8m0_arguments),
        Layer(int8, arguments(48, 100, weight_block=(1, 100))),
        Layer(weight_quantizer, lambda _: {"x": random_matrix(192, 320)}, {}),
    )
}
