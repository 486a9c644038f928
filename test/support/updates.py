"""sluice.cache_update in NumPy, and as text for a `Batch`."""

from collections.abc import Mapping, Sequence

import numpy as np

from support.harness import DTYPES, Array, Batch, Value, tensor_type


def random_bits(random: np.random.Generator, element: str, *shape: int) -> Array:
    """Any bit patterns, NaNs with payloads among them."""
    dtype = DTYPES[element]
    size = int(np.prod(shape)) * dtype.itemsize
    bits: Array = random.integers(0, 256, size, np.uint8).view(dtype)
    return bits.reshape(shape)


def lay_out(cache: Array, layout: str) -> Array:
    """A cache of `[pages, page_size, heads, width]`, in another layout."""
    pages, size, heads, width = cache.shape
    x = 16 // cache.itemsize
    if layout == "hnd":
        cache = cache.transpose(0, 2, 1, 3)
    elif layout == "shuffled_k":
        cache = cache.reshape(pages, size, heads, width // x, x)
        cache = cache.transpose(0, 2, 3, 1, 4)
    elif layout == "shuffled_v":
        cache = cache.reshape(pages, size // x, x, heads, width)
        cache = cache.transpose(0, 3, 1, 4, 2)
    return np.ascontiguousarray(cache)


def _find_place(
    places: Mapping[str, Array], token: int, page_size: int
) -> tuple[int, int] | None:
    if "slots" in places:
        return divmod(int(places["slots"][token]), page_size)
    rows = [token]
    if "starts" in places:
        starts = places["starts"]
        rows = list(np.flatnonzero((starts[:-1] <= token) & (token < starts[1:])))
    column, slot = divmod(int(places["positions"][token]), page_size)
    if not rows or not 0 <= column < places["table"].shape[1]:
        return None
    return int(places["table"][rows[0], column]), slot


def updated(cache: Array, rows: Array, **places: Array) -> Array:
    """An `nhd` cache after the update. `places` are named as the op's clauses."""
    cache = cache.copy()
    for token, row in enumerate(rows):
        place = _find_place(places, token, cache.shape[1])
        if place and 0 <= place[0] < len(cache):
            cache[place] = row
    return cache


def add_update(
    batch: Batch,
    caches: Sequence[Value],
    rows: Sequence[Value],
    attributes: str = "",
    **places: Value,
) -> list[Value]:
    clauses = {"caches": caches, "rows": rows}
    for name in ("slots", "table", "positions", "starts"):
        if name in places:
            clauses[name] = [places[name]]
    text = " ".join(f"{k}({', '.join(map(str, v))})" for k, v in clauses.items())
    operands = ", ".join(value.type for part in clauses.values() for value in part)
    types = [cache.type for cache in caches]
    signature = f"({operands}) -> ({', '.join(types)})"
    return batch.add(
        f"sluice.cache_update {text} {{{attributes}}} : {signature}", *types
    )


def expect_bits(batch: Batch, name: str, value: Value, expected: Array) -> None:
    def check(actual: Array) -> None:
        assert tensor_type(actual) == tensor_type(expected), tensor_type(actual)
        bits = f"u{expected.itemsize}"
        wrong = np.argwhere(actual.view(bits) != expected.view(bits))
        assert not len(wrong), f"{len(wrong)} elements differ, first {wrong[0]}"

    batch.expect(name, value, check)
