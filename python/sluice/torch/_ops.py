"""`torch.ops.sluice`. Token counts are dynamic; other sizes are compiled in."""

from collections.abc import Sequence

import torch
from torch import Tensor

from sluice.torch._program import Program, print_type


def _count_blocks(shape: Sequence[int], block: Sequence[int]) -> list[int]:
    if len(block) != len(shape) or any(size < 1 and size != -1 for size in block):
        raise ValueError(f"{list(block)} is no block for a tensor of rank {len(shape)}")
    pairs = zip(shape, block, strict=True)
    return [1 if size == -1 else (whole + size - 1) // size for whole, size in pairs]


def _has_dynamic_rows(block: Sequence[int] | None) -> bool:
    """Whether the count of scales grows with that of the rows."""
    return bool(block and block[0] != -1)


@torch.library.custom_op("sluice::quantize", mutates_args=())
def quantize(
    x: Tensor,
    block: Sequence[int],
    *,
    dtype: torch.dtype = torch.float8_e4m3fn,
    scale_dtype: torch.dtype = torch.float32,
    min_amax: float | None = None,
) -> tuple[Tensor, Tensor]:
    program, blocks = Program(), _count_blocks(x.shape, block)
    op = f"sluice.quantize {program.add('x', x, 1)} block {list(block)}"
    results = (
        print_type(x.shape, dtype, 1),
        print_type(blocks, scale_dtype, _has_dynamic_rows(block)),
    )
    values, scales = program.run(op, results, min_amax=min_amax)
    return values, scales


@quantize.register_fake
def _(
    x: Tensor,
    block: Sequence[int],
    *,
    dtype: torch.dtype = torch.float8_e4m3fn,
    scale_dtype: torch.dtype = torch.float32,
    **_: object,
) -> tuple[Tensor, Tensor]:
    blocks = _count_blocks(x.shape, block)
    return x.new_empty(x.shape, dtype=dtype), x.new_empty(blocks, dtype=scale_dtype)


def _add_matrix(
    program: Program,
    name: str,
    values: Tensor,
    scale: Tensor | None,
    block: Sequence[int] | None,
    is_dynamic: bool,
) -> str:
    if values.dim() != 2:
        raise ValueError(f"'{name}' must have rank 2, but has {values.dim()}")
    if (scale is None) != (block is None):
        raise ValueError(f"'{name}_scale' and '{name}_block' must be given together")
    text = program.add(name, values, is_dynamic)
    if scale is None or block is None:
        return text
    operand = program.add(
        f"{name}_scale", scale, is_dynamic and _has_dynamic_rows(block)
    )
    return f"{text} scale({operand}) block {list(block)}"


@torch.library.custom_op("sluice::scaled_matmul", mutates_args=())
def scaled_matmul(
    a: Tensor,
    b: Tensor,
    a_scale: Tensor | None = None,
    b_scale: Tensor | None = None,
    *,
    a_block: Sequence[int] | None = None,
    b_block: Sequence[int] | None = None,
    dtype: torch.dtype = torch.bfloat16,
) -> Tensor:
    program = Program()
    lhs = _add_matrix(program, "a", a, a_scale, a_block, is_dynamic=True)
    rhs = _add_matrix(program, "b", b, b_scale, b_block, is_dynamic=False)
    result = print_type((len(a), len(b)), dtype, 1)
    product: Tensor = program.run(f"sluice.scaled_matmul {lhs}, {rhs}", [result])
    return product


@scaled_matmul.register_fake
def _(
    a: Tensor, b: Tensor, *_: object, dtype: torch.dtype = torch.bfloat16, **__: object
) -> Tensor:
    return a.new_empty((a.shape[0], b.shape[0]), dtype=dtype)


def _split(layouts: str | None) -> list[str] | None:
    """PyTorch's schemas have no lists of strings."""
    return None if layouts is None else [name.strip() for name in layouts.split(",")]


@torch.library.custom_op("sluice::cache_update", mutates_args=("caches",))
def cache_update(
    caches: Sequence[Tensor],
    rows: Sequence[Tensor],
    slots: Tensor | None = None,
    table: Tensor | None = None,
    positions: Tensor | None = None,
    starts: Tensor | None = None,
    *,
    layouts: str | None = None,
    unique: bool = False,
) -> None:
    if not caches or len(rows) != len(caches):
        raise ValueError(f"there are {len(caches)} caches, and rows for {len(rows)}")
    program = Program()
    op = (
        "sluice.cache_update"
        + program.add_group("caches", *caches)
        + program.add_group("rows", *rows, dynamic=1)
        + program.add_group("slots", slots, dynamic=1)
        + program.add_group("table", table, dynamic=2)
        + program.add_group("positions", positions, dynamic=1)
        + program.add_group("starts", starts, dynamic=1)
    )
    results = [print_type(cache.shape, cache.dtype) for cache in caches]
    program.run(op, results, layouts=_split(layouts), unique=unique)


@cache_update.register_fake
def _(*_: object, **__: object) -> None:
    pass


@torch.library.custom_op("sluice::paged_attention", mutates_args=())
def paged_attention(
    query: Tensor,
    keys: Tensor,
    values: Tensor,
    table: Tensor,
    starts: Tensor,
    lengths: Tensor,
    query_descale: Tensor | None = None,
    key_descale: Tensor | None = None,
    value_descale: Tensor | None = None,
    key_scales: Tensor | None = None,
    value_scales: Tensor | None = None,
    sinks: Tensor | None = None,
    alibi: Tensor | None = None,
    *,
    scale: float,
    window: int | None = None,
    softcap: float | None = None,
    scale_block: int | None = None,
    layouts: str | None = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    program = Program()
    op = (
        f"sluice.paged_attention {program.add('query', query, 1)}, "
        f"{program.add('keys', keys)}, {program.add('values', values)}"
        + program.add_group("table", table, dynamic=2)
        + program.add_group("starts", starts, dynamic=1)
        + program.add_group("lengths", lengths, dynamic=1)
        + program.add_group("descales", query_descale, key_descale, value_descale)
        + program.add_group("scales", key_scales, value_scales)
        + program.add_group("sinks", sinks)
        + program.add_group("alibi", alibi)
    )
    output: Tensor = program.run(
        op,
        [print_type(query.shape, dtype or query.dtype, 1)],
        scale=scale,
        window=window,
        softcap=softcap,
        scale_block=scale_block,
        layouts=_split(layouts),
    )
    return output


@paged_attention.register_fake
def _(
    query: Tensor, *_: object, dtype: torch.dtype | None = None, **__: object
) -> Tensor:
    return query.new_empty(query.shape, dtype=dtype)
