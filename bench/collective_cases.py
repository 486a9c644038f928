"""The collectives that are measured, as MLIR."""

from pathlib import Path

RANKS = 4
# A shard of bf16, and the axis along which it is gathered.
Gather = tuple[tuple[int, ...], int]
GATHERS: tuple[Gather, ...] = (
    ((1, 1, 32, 960), 3),
    ((1, 8, 32, 128), 1),
    ((1, 1, 32, 64), 3),
    ((1, 1, 32, 256), 3),
    ((1, 1, 32, 1024), 3),
)
# M, N and K of products, of which the nearest in length overlaps each gather.
PRODUCTS = tuple((64, 256, k) for k in (32, 64, 128, 256, 512, 1024))
VARIANTS = {
    "sluice": [],
    "generic": ["--disable=minimal-collectives"],
    # Alone in a graph, a product that starts early would overlap with itself.
    "serial": ["--disable=schedule-collectives,overlap-launches"],
    "scheduled": ["--disable=overlap-launches"],
}


def library_path(folder: Path, variant: str, ranks: int) -> Path:
    return folder / f"{variant}.collectives-{ranks}.so"


def describe(gather: Gather) -> str:
    return f"{list(gather[0])} on axis {gather[1]}"


def gathered_shape(gather: Gather, ranks: int) -> tuple[int, ...]:
    shape, axis = gather
    return (*shape[:axis], shape[axis] * ranks, *shape[axis + 1 :])


def _type(*shape: int) -> str:
    return f"tensor<{'x'.join(map(str, shape))}xbf16>"


def function_name(gather: Gather | None, product: tuple[int, ...] = ()) -> str:
    parts = [f"gather_{'x'.join(map(str, gather[0]))}"] if gather else []
    parts += [f"product_{'x'.join(map(str, product))}"] if product else []
    return "_".join(parts)


def _function(ranks: int, gather: Gather | None, product: tuple[int, ...] = ()) -> str:
    arguments, lines, results = [], [], {}
    if gather:
        shard, whole = _type(*gather[0]), _type(*gathered_shape(gather, ranks))
        arguments.append(f"%x: {shard}")
        lines.append(
            f"%y = shard.all_gather %x on @grid grid_axes = [0] "
            f"gather_axis = {gather[1]} : {shard} -> {whole}"
        )
        results["%y"] = whole
    if product:
        m, n, k = product
        a, b, c = _type(m, k), _type(n, k), _type(m, n)
        arguments += [f"%a: {a}", f"%b: {b}"]
        lines.append(f"%c = sluice.scaled_matmul %a, %b : ({a}, {b}) -> {c}")
        results["%c"] = c
    types = ", ".join(results.values())
    body = "\n  ".join([*lines, f"return {', '.join(results)} : {types}"])
    name = function_name(gather, product)
    return f"func.func @{name}({', '.join(arguments)}) -> ({types}) {{\n  {body}\n}}\n"


def source(ranks: int, variant: str) -> str:
    functions = [_function(ranks, gather) for gather in GATHERS]
    if ranks == RANKS and variant != "generic":
        functions += [
            _function(ranks, gather, product)
            for gather in (None, *GATHERS[:2])
            for product in PRODUCTS
        ]
    return f"shard.grid @grid(shape = {ranks})\n" + "".join(functions)
