"""A tensor-parallel layer, written with PyTorch's functional collectives."""

import torch
import torch.distributed as dist
from layers import Arguments, Layer
from torch import Tensor
from torch.distributed import _functional_collectives as collectives
from torch.nn import functional

RANKS, WIDTH, HIDDEN = 4, 64, 192


def get_world() -> dist.ProcessGroup:
    if dist.group.WORLD is None:
        raise RuntimeError("torch.distributed is not initialised")
    return dist.group.WORLD


def parallel_mlp(x: Tensor, up: Tensor, down: Tensor) -> tuple[Tensor, Tensor]:
    """Each rank has some tokens, and some of the hidden features.

    Gives the result for this rank's tokens, and for all.
    """
    group = get_world()
    tokens = collectives.all_gather_tensor(x, 0, group)
    hidden = functional.relu(functional.linear(tokens, up))
    partial = functional.linear(hidden, down)
    return (
        collectives.reduce_scatter_tensor(partial, "sum", 0, group),
        collectives.all_reduce(partial, "sum", group),
    )


def other_axes(x: Tensor) -> tuple[Tensor, Tensor]:
    """PyTorch spells these as slices around a collective on the first axis."""
    group = get_world()
    return (
        collectives.all_gather_tensor(x, 3, group),
        collectives.reduce_scatter_tensor(x, "avg", 1, group),
    )


def make_arguments(tokens: int) -> Arguments:
    return {
        "x": torch.randn(tokens, WIDTH),
        "up": torch.randn(HIDDEN // RANKS, WIDTH),
        "down": torch.randn(WIDTH, HIDDEN // RANKS),
    }


PARALLEL = {
    "parallel_mlp": Layer(parallel_mlp, make_arguments, {"x": (0,)}, ranks=RANKS),
    "other_axes": Layer(
        other_axes,
        lambda tokens: {"x": torch.randn(1, 8, tokens, 6)},
        {"x": (2,)},
        ranks=RANKS,
    ),
}
