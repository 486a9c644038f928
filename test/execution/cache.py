# sluice.cache_update against NumPy, to the bit and over the whole cache.
#
# RUN: %python %s decomposed --cases=12
# RUN: %python %s cpu --seed=100

import argparse

import numpy as np
from support.harness import DTYPES, Batch
from support.updates import add_update, expect_bits, lay_out, random_bits, updated

parser = argparse.ArgumentParser()
parser.add_argument("target")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--cases", type=int, default=24, help="how many random ones")
parser.add_argument("--brief", action="store_true", help="skip the long cases")
options, flags = parser.parse_known_args()

E4M3, E8M0 = "f8E4M3FN", "f8E8M0FNU"
ELEMENTS = ("bf16", "f16", "f32", "i8", E4M3, "f8E5M2", "f8E4M3FNUZ", E8M0)
LAYOUTS = ("nhd", "hnd", "shuffled_k", "shuffled_v")

random = np.random.default_rng(options.seed)
batch = Batch()


def case(name, caches, unique=False, dynamic=True, **places):
    """Each of `caches` is an element type, a layout, and a shape as in `nhd`."""
    places = {key: np.asarray(array) for key, array in places.items()}
    tokens = len(places.get("slots", places.get("positions")))
    outer = [0] if dynamic else []
    before, rows, after = [], [], []
    for element, layout, shape in caches:
        cache = random_bits(random, element, *shape)
        new = random_bits(random, element, tokens, *shape[2:])
        before.append(batch.argument(lay_out(cache, layout), outer))
        rows.append(batch.argument(new, outer))
        after.append(lay_out(updated(cache, new, **places), layout))
    layouts = ", ".join(f'"{layout}"' for _, layout, _ in caches)
    results = add_update(
        batch,
        before,
        rows,
        f"layouts = [{layouts}]" + ", unique" * unique,
        **{k: batch.argument(v, [0, 1] * dynamic) for k, v in places.items()},
    )
    for cache, result, expected in zip(caches, results, after, strict=True):
        expect_bits(batch, f"{name}: {cache}", result, expected)


def known_answers():
    """These also check the oracle."""
    zeros, ones = np.zeros((2, 4, 1, 1), np.float32), np.ones((2, 1, 1), np.float32)

    def expect(name, value, **slots):
        flat = [slots.get(f"slot{i}", 0) for i in range(8)]
        expected = np.array(flat, np.float32).reshape(zeros.shape)
        expect_bits(batch, name, value, expected)
        return expected

    def update(rows, caches=None, **places):
        caches = caches or [batch.argument(zeros)]
        places = {k: batch.argument(np.array(v)) for k, v in places.items()}
        return add_update(batch, caches, list(map(batch.argument, rows)), **places)

    expected = expect("slots 2 and -1", *update([ones], slots=[2, -1]), slot2=1)
    assert (updated(zeros, ones, slots=np.array([2, -1])) == expected).all()
    expect("position 8", *update([ones[:1]], table=[[0, 1]], positions=[8]))

    slot, type = batch.argument(np.array([3])), "tensor<2x4x1x1xf32>"
    five = batch.argument(5 * ones[:1])
    [keys] = add_update(batch, [batch.argument(zeros)], [five], slots=slot)
    [row] = batch.add(
        f"tensor.extract_slice {keys}[0, 3, 0, 0] [1, 1, 1, 1] [1, 1, 1, 1]"
        f" : {type} to {five.type}",
        five.type,
    )
    [values] = add_update(batch, [batch.argument(zeros)], [row], slots=slot)
    expect("write 5", keys, slot3=5)
    expect("write what was read", values, slot3=5)

    [shared] = batch.add(f"arith.constant dense<0.0> : {type}", type)
    keys, values = update([ones[:1], 2 * ones[:1]], [shared, shared], slots=[6])
    expect("K from the shared zeros", keys, slot6=1)
    expect("V from the shared zeros", values, slot6=2)


def far_indices():
    """Numbers whose low halves, or whose products, look as if they were in range."""
    cache = [("bf16", "nhd", (4, 3, 1, 8))]
    far = [2**32 + 1, 2**63 - 1, -(2**63), -(2**32) + 1, 12, -1, 2**31]
    case("far slots", cache, slots=[1, 11, *far])
    case("no tokens", cache, slots=np.zeros(0, np.int64))
    case("no pages", [("bf16", "nhd", (0, 3, 1, 8))], slots=[0, 1])
    pages = [0, 2**64 // 3 + 1, 2**32, -1, 4, 2**63 - 1, -(2**63)]
    positions = [*range(0, 21, 3), *far, 21]
    case("far pages", cache, table=[pages], positions=positions, starts=[0, 99])
    table, positions = np.arange(4).reshape(4, 1), np.arange(9) % 3
    case("gaps", cache, table=table, positions=positions, starts=[2, 2, 4, 4, 7])
    case("far starts", cache, table=table[:2], positions=[0], starts=[-5, 0, 2**40])
    case("no sequences", cache, table=table[:0], positions=[0], starts=[0])


def repeats():
    """The later token wins, however far behind it is."""
    cache = [("f16", "hnd", (80, 16, 2, 8))]
    slots = random.permutation(1280)[:1200]
    distances = (1, 7, 8, 25, 31, 32, 33, 57, 63, 64, 65, 512, 544, 545, 1000)
    for first, distance in zip(range(0, 200, 9), distances, strict=False):
        slots[first + distance] = slots[first]
    slots[-1] = slots[150]
    case("repeats", cache, slots=slots)
    case("one slot for all", cache, slots=np.full(70, 5))
    case(
        "two sequences in one page",
        cache,
        table=[list(range(20)), [*range(20, 39), 0]],
        positions=np.arange(640) % 320,
        starts=[0, 320, 640],
    )


def serving():
    """The shapes of real models."""
    shape, slots = (5, 16, 8, 128), random.permutation(80)[:37]
    case("bf16", [("bf16", "nhd", shape)] * 2, unique=True, slots=slots)
    case("FP8", [(E4M3, layout, shape) for layout in LAYOUTS[2:]], slots=slots)
    block_float = [("i8", "hnd", (5, 16, 2, 96)), (E8M0, "hnd", (5, 16, 2, 6))]
    case("block floats", block_float * 2, slots=slots)
    case("one wide head", [("bf16", "nhd", (5, 16, 1, 576))], slots=slots)
    case("unpaged", [("f32", "hnd", (2, 40, 3, 80))], dynamic=False, slots=slots)


def choose(*values):
    return values[random.integers(len(values))]


def random_cache(page_size, pages):
    element, layout = choose(*ELEMENTS), choose(*LAYOUTS)
    x = 16 // DTYPES[element].itemsize
    width = choose(1, 3, 4, 20, 64, 80, 100, 128, 260)
    if layout == "shuffled_k":
        width += -width % x
    if layout == "shuffled_v":
        page_size += -page_size % x
    return element, layout, (pages, page_size, choose(1, 2, 3, 5), width)


def random_case(number):
    size, pages, tokens = choose(1, 3, 16, 48), choose(2, 7), choose(1, 8, 9, 45)
    caches = [random_cache(size, pages) for _ in range(choose(1, 1, 2, 3))]
    unique = number % 6 == 0

    def integers(array):
        return np.asarray(array, choose(np.int32, np.int64))

    def around(limit, *shape):
        return integers(random.integers(-1, limit + 1, shape))

    if unique:
        places = {"slots": integers(random.permutation(size * pages + tokens)[:tokens])}
    elif number % 3 == 0:
        places = {"slots": around(size * pages, tokens)}
    else:
        rows = tokens if number % 3 == 1 else choose(1, 2, 5, 40)
        places = {"table": around(pages, rows, 3)}
        places["positions"] = around(3 * size, tokens)
        if number % 3 == 2:
            places["starts"] = np.sort(around(tokens + 1, rows + 1))
    name = f"case {number} of seed {options.seed}"
    case(name, caches, unique, dynamic=choose(True, False), **places)


known_answers()
if not options.brief:
    far_indices()
    repeats()
    serving()
for number in range(options.cases):
    random_case(number)
messages = batch.run(options.target, flags)

# Only the zeros that K and V share are copied.
if options.target != "decomposed":
    assert messages.count("warning: ") == 1, messages
if "--disable=outline-tiles" not in flags:
    assert "plain" not in messages, messages
