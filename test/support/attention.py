"""Operands for sluice.paged_attention, its oracle, and the op as part of a `Batch`.

Caches are kept as [pages, page size, heads, width] until they are passed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from support import oracles
from support.harness import DTYPES, Array, Batch, Value, tensor_type
from support.updates import lay_out


@dataclass(frozen=True)
class Form:
    """All that the compiler sees of an op."""

    heads: int = 8
    kv_heads: int = 2
    width: int = 64
    page_size: int = 16
    query: str = "bf16"
    #: The elements of the keys and of the values.
    caches: tuple[str, str] = ("bf16", "bf16")
    result: str = "bf16"
    #: The elements of the table, the starts and the lengths.
    indices: tuple[str, str, str] = ("i32", "i32", "i32")
    layouts: tuple[str, ...] = ()
    #: The caches' scales: their elements and their block.
    scales: tuple[str, int] | None = None
    descales: bool = False
    window: int | None = None
    softcap: float | None = None
    #: The elements of each, if the op has them.
    sinks: str | None = None
    slopes: str | None = None
    tile: tuple[int, int] | None = None
    is_dynamic: bool = True

    @property
    def scale(self) -> float:
        return float(np.float32(1.5 / np.sqrt(self.width)))


@dataclass
class Problem:
    form: Form
    query: Array
    caches: list[Array]
    table: Array
    starts: Array
    lengths: Array
    scales: list[Array] = field(default_factory=list)
    descales: list[Array] = field(default_factory=list)
    sinks: Array | None = None
    slopes: Array | None = None

    def view(self, sequence: int) -> tuple[slice, Array, Array, Array, Array]:
        """Its tokens, its seen keys' pages and slots, and for each pair of token
        and key, `j - p` and whether the one sees the other."""
        size, pages = self.form.page_size, len(self.caches[0])
        first, end = np.clip(self.starts[sequence : sequence + 2], 0, len(self.query))
        length = max(int(self.lengths[sequence]), 0)
        positions = length - np.arange(end - first, 0, -1)
        keys = np.arange(min(length, self.table.shape[1] * size))
        page = self.table[sequence, keys // size]
        offsets = keys - positions[:, None]
        sees = (offsets <= 0) & (page >= 0) & (page < pages)
        if self.form.window is not None:
            sees &= -offsets < self.form.window
        seen = sees.any(axis=0)
        return (
            slice(first, end),
            page[seen],
            keys[seen] % size,
            offsets[:, seen],
            sees[:, seen],
        )

    def poison(self) -> None:
        """Puts NaN in each slot that no query sees, and in tokens of no sequence."""
        unseen = np.ones(self.caches[0].shape[:2], bool)
        is_padding = np.ones(len(self.query), bool)
        for sequence in range(len(self.lengths)):
            tokens, pages, slots, _, _ = self.view(sequence)
            unseen[pages, slots] = is_padding[tokens] = False
        self.query[is_padding] = np.nan
        for cache in (*self.caches, *self.scales):
            cache[unseen] = 127 if cache.dtype == np.int8 else np.nan

    def _rows(self, cache: int, pages: Array, slots: Array) -> Array:
        rows = self.caches[cache][pages, slots]
        if self.form.scales is None:
            return rows.astype(np.float64)
        block = (1, 1, self.form.scales[1])
        return oracles.dequantize(rows, self.scales[cache][pages, slots], block)

    def attend(self) -> Array:
        """The result in float64, not rounded."""
        form, result = self.form, np.zeros(self.query.shape)
        dq, dk, dv = map(float, self.descales) if self.descales else (1, 1, 1)
        for sequence in range(len(self.lengths)):
            tokens, pages, slots, offsets, sees = self.view(sequence)
            keys, values = (self._rows(cache, pages, slots) for cache in (0, 1))
            for head in range(form.heads):
                shared = head // (form.heads // form.kv_heads)
                query = self.query[tokens, head].astype(np.float64)
                scores = form.scale * dq * dk * (query @ keys[:, shared].T)
                if form.softcap is not None:
                    scores = form.softcap * np.tanh(scores / form.softcap)
                if self.slopes is not None:
                    scores += float(self.slopes[head]) * offsets
                sink = -np.inf if self.sinks is None else float(self.sinks[head])
                weights = _softmax(np.where(sees, scores, -np.inf), sink)
                result[tokens, head] = dv * (weights @ values[:, shared])
        return result

    def add_to(self, batch: Batch) -> Value:
        form = self.form
        types: list[str] = []

        def pass_(arrays: Sequence[Array], *dynamic: int) -> str:
            values = [batch.argument(a, dynamic * form.is_dynamic) for a in arrays]
            types.extend(value.type for value in values)
            return ", ".join(map(str, values))

        layouts = form.layouts or ("nhd", "nhd")
        if len(layouts) == 2:
            layouts += tuple("nhd" if name == "nhd" else "hnd" for name in layouts)
        caches = list(map(lay_out, [*self.caches, *self.scales], layouts))
        op = f"sluice.paged_attention {pass_([self.query, *caches[:2]], 0)}"
        op += f" table({pass_([self.table], 0, 1)}) starts({pass_([self.starts], 0)})"
        op += f" lengths({pass_([self.lengths], 0)})"
        if self.descales:
            op += f" descales({pass_(self.descales)})"
        if self.scales:
            op += f" scales({pass_(caches[2:], 0)})"
        for name, array in (("sinks", self.sinks), ("alibi", self.slopes)):
            if array is not None:
                op += f" {name}({pass_([array])})"
        output = np.empty(self.query.shape, DTYPES[form.result])
        type = tensor_type(output, [0] * form.is_dynamic)
        op += f" {{{_attributes(form)}}} : ({', '.join(types)}) -> {type}"
        return batch.add(op, type)[0]


def _softmax(scores: Array, sink: float) -> Array:
    """Of each row and the sink. A row of minus infinity gives zeros."""
    greatest = np.max(scores, axis=1, keepdims=True, initial=max(sink, -1e300))
    weights = np.exp(scores - greatest)
    total = weights.sum(axis=1, keepdims=True) + np.exp(sink - greatest)
    return np.asarray(weights / np.maximum(total, 1))


def _attributes(form: Form) -> str:
    attributes = [f"scale = {form.scale:.9e} : f32"]
    if form.layouts:
        attributes.append(f"layouts = {list(form.layouts)}".replace("'", '"'))
    if form.window is not None:
        attributes.append(f"window = {form.window}")
    if form.softcap is not None:
        attributes.append(f"softcap = {form.softcap:.1f}")
    if form.scales and form.width % form.scales[1]:
        attributes.append(f"scale_block = {form.scales[1]}")
    if form.tile:
        attributes.append(f"tile = array<i64: {form.tile[0]}, {form.tile[1]}>")
    return ", ".join(attributes)


def _draw(random: np.random.Generator, shape: Sequence[int], element: str) -> Array:
    values = random.standard_normal(shape, np.float32) * _spread(element)
    return np.clip(values, -127, 127).astype(DTYPES[element])


def _spread(element: str) -> int:
    return 32 if element == "i8" else 1


def make_problem(
    random: np.random.Generator,
    form: Form,
    sequences: Sequence[tuple[int, int]],
    padding: tuple[int, int] = (0, 0),
    table_width: int | None = None,
) -> Problem:
    """Random operands, with pages in random order and none of them poisoned.

    Each sequence is its tokens and its keys. `padding` counts the tokens before
    the first sequence and after the last.
    """
    needed = [max(-(-keys // form.page_size), 0) for _, keys in sequences]
    if table_width is None:
        table_width = max(needed, default=0) + 1
    needed = [min(count, table_width) for count in needed]
    order = random.permutation(sum(needed) + 2)
    # Entries that no key needs name a spare page, or none.
    table = random.choice([order[-1], -1, 2**31 - 1], (len(sequences), table_width))
    for row, count, end in zip(table, needed, np.cumsum(needed), strict=True):
        row[:count] = order[end - count : end]
    starts = np.cumsum([padding[0], *(tokens for tokens, _ in sequences)])
    lengths = np.array([keys for _, keys in sequences], np.int64)
    table, starts, lengths = (
        array.astype(DTYPES[element])
        for array, element in zip((table, starts, lengths), form.indices, strict=True)
    )

    shape = (len(order), form.page_size, form.kv_heads, form.width)
    tokens = int(starts[-1]) + padding[1]
    problem = Problem(
        form,
        _draw(random, (tokens, form.heads, form.width), form.query),
        [_draw(random, shape, element) for element in form.caches],
        table,
        starts,
        lengths,
    )
    _add_options(random, problem)
    return problem


def _add_options(random: np.random.Generator, problem: Problem) -> None:
    """Scales or descales bring the elements of an i8 cache back to about 1."""
    form = problem.form
    shrink = [1 / _spread(element) for element in form.caches]
    if form.scales:
        element, block = form.scales
        shape = oracles.scale_shape(problem.caches[0].shape, (1, 1, 1, block))
        problem.scales = [
            (2 ** random.uniform(-2, 1, shape) * by).astype("f").astype(DTYPES[element])
            for by in shrink
        ]
        shrink = [1, 1]
    if form.descales:
        factors = (0.7, 1.25 * shrink[0], 3 * shrink[1])
        problem.descales = [np.array(factor, np.float32) for factor in factors]
    if form.sinks:
        problem.sinks = random.uniform(-2, 5, form.heads).astype(DTYPES[form.sinks])
    if form.slopes:
        slopes = 2 ** (-8 * np.arange(1, form.heads + 1) / form.heads)
        problem.slopes = slopes.astype(DTYPES[form.slopes])
