# sluice.paged_attention in every form, against NumPy in float64.
#
#     attention.py TARGET [CASE...] [FLAG...]
#
# A CASE is a name in FORMS, "faults", or a seed as in "seed-7", and may hold
# wildcards: "wide-*". "seed-10..19" is a range. FLAGs go to sluice-run.
#
# A case is one compiled kernel, which runs on several batches. NaN fills every
# slot that no query sees. A real GPU gets larger batches, a simulated one smaller.
#
# RUN: %python %s decomposed faults static f32 shuffled-crossed partial-blocks seed-0..3
# RUN: %python %s cpu '*' seed-0..5

import dataclasses
import fnmatch
import os
import random
import re
import sys
import zlib

import numpy as np
from support.attention import Form, make_problem
from support.harness import DTYPES, Batch, assert_close

TARGET = sys.argv[1]
FLAGS = [word for word in sys.argv[2:] if word.startswith("--")]
PATTERNS = [word for word in sys.argv[2:] if not word.startswith("--")]
IS_ON_CPU = TARGET in ("cpu", "decomposed")
IS_ON_CARD = not IS_ON_CPU and not TARGET.startswith("sim:")

E4M3, E5M2, FNUZ, E8M0 = "f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f8E8M0FNU"
SHUFFLED = ("shuffled_k", "shuffled_v")
I64 = ("i64", "i64", "i64")


def of(element, **others):
    """A form whose query and caches have the same elements."""
    result = "bf16" if element.startswith("f8") else element
    return Form(query=element, caches=(element, element), result=result, **others)


EVERYTHING = {"window": 40, "softcap": 3.0, "sinks": "f32", "slopes": "f32"}
FORMS = {
    "llama": Form(heads=8, kv_heads=2, width=128),
    "static": Form(is_dynamic=False),
    "f16": of("f16", heads=3, kv_heads=3, width=96, page_size=5, indices=I64),
    "f32": of("f32", heads=6, width=80, page_size=48, **EVERYTHING),
    "to-f32": Form(result="f32", page_size=1, indices=("i64", "i32", "i64")),
    "group-3": Form(heads=9, kv_heads=3, layouts=("hnd", "hnd")),
    "group-8": Form(heads=8, kv_heads=1, width=256, page_size=128),
    "group-20": Form(heads=20, kv_heads=1, width=80, page_size=48),
    "odd-width": Form(heads=22, kv_heads=2, width=37, page_size=5, slopes="bf16"),
    "window": Form(window=21, layouts=("nhd", "hnd")),
    "endless-window": Form(window=2**63 - 1, sinks="bf16"),
    "everything": Form(descales=True, **EVERYTHING),
    "shuffled": Form(width=128, layouts=SHUFFLED),
    "shuffled-f32": of("f32", layouts=SHUFFLED),
    "shuffled-crossed": Form(page_size=48, layouts=SHUFFLED[::-1], window=50),
    "fp8-cache": Form(width=128, caches=(E4M3, E4M3), descales=True),
    "fnuz-cache": Form(caches=(FNUZ, FNUZ), descales=True),
    "mixed-caches": Form(query="f16", caches=(E5M2, "f16"), result="f16"),
    "i8-cache": Form(caches=("i8", "i8"), descales=True),
    "fp8-query": of(E4M3, width=128, descales=True),
    "fp8-query-shuffled": of(E4M3, width=128, descales=True, layouts=SHUFFLED),
    "fnuz-query": of(FNUZ, descales=True, layouts=SHUFFLED, **EVERYTHING),
    "block-float": Form(caches=("i8", "i8"), scales=(E8M0, 16)),
    "block-float-shuffled": Form(
        caches=("i8", "i8"), scales=(E8M0, 32), layouts=SHUFFLED
    ),
    "partial-blocks": Form(
        width=80,
        caches=(E4M3, E4M3),
        scales=("f32", 21),
        layouts=("hnd", "nhd", "shuffled_k", "shuffled_v"),
    ),
}
# A tile of more than 16 rows asks a GPU for the kernel of long queries.
for name, tile in {
    "llama": (128, 64),
    "f16": (64, 32),
    "group-3": (128, 64),
    "group-8": (64, 32),
    "group-20": (64, 32),
    "everything": (64, 32),
    "shuffled": (64, 32),
    "fp8-cache": (128, 64),
    "fp8-query": (64, 64),
    "fp8-query-shuffled": (64, 64),
    "block-float": (64, 32),
}.items():
    if not IS_ON_CPU:
        FORMS[f"wide-{name}"] = dataclasses.replace(FORMS[name], tile=tile)


def find_bound(form):
    """A GPU may round the probabilities to the query's type."""
    if IS_ON_CPU:
        return {"bf16": 3e-3, "f16": 4e-4, "f32": 1e-5}[form.result]
    bounds = {"bf16": 1e-2, "f16": 2e-3, "f32": 1e-5}
    return max(bounds[form.result], bounds.get(form.query, 5e-2))


def assert_attends(actual, expected, bound):
    """Rows are judged too, or one wrong token would hide in a large batch."""
    errors = np.linalg.norm(actual.astype(np.float64) - expected, axis=2)
    norms = np.linalg.norm(expected, axis=2)
    # A row that nearly cancels may err as much as a small typical one.
    floor = np.median(norms[norms > 0]) / 4 if norms.any() else 0
    allowed = np.where(norms > 0, 4 * bound * np.maximum(norms, floor), 0)
    wrong = np.argwhere(~(errors <= allowed))
    assert wrong.size == 0, (
        f"{len(wrong)} of {errors.size} rows are wrong, from [token, head] "
        f"{wrong[0]} to {wrong[-1]}; the first starts with "
        f"{actual[tuple(wrong[0])][:3]}, not {expected[tuple(wrong[0])][:3]}"
    )
    assert_close(actual, expected, bound)


def expect(batch, name, problem):
    problem.poison()
    expected, bound = problem.attend(), find_bound(problem.form)
    batch.expect(
        name,
        problem.add_to(batch),
        lambda actual: assert_attends(actual, expected, bound),
    )


def spoil_pages(values, problem):
    """Some pages are out of range, and two sequences share their first."""
    table, pages = problem.table, len(problem.caches[0])
    strays = [-1, pages, np.iinfo(table.dtype).min, np.iinfo(table.dtype).max]
    if table.dtype == np.int64:
        strays.append(2**32)
    is_stray = values.random(table.shape) < 0.25
    table[is_stray] = values.choice(strays, is_stray.sum())
    table[-1:, :1] = table[:1, :1]
    return problem


def spoil_bounds(problem):
    """Starts lie outside the tokens, and lengths far outside the table."""
    limits = np.iinfo(problem.starts.dtype)
    problem.starts[[0, -1]] = limits.min, limits.max
    limits = np.iinfo(problem.lengths.dtype)
    # ALiBi's terms of so distant keys would drown the scores in f32.
    problem.lengths[:2] = limits.min, 99 if problem.form.slopes else limits.max
    return problem


def add_batches(batch, values, form):
    """Each sequence is (tokens, keys)."""

    def make(*sequences, **options):
        return make_problem(values, form, sequences, **options)

    mixed = (1, 70), (0, 9), (37, 37), (2, 0), (1, 1), (5, 3), (18, 67)
    problems = {"mixed": make(*mixed, padding=(2, 3))}
    if form.is_dynamic:
        problems |= {
            "decode": make((1, 33), (1, 600), (1, 16)),
            "stray pages": spoil_pages(values, make((3, 100), (1, 150), (9, 49))),
            "short table": make((1, 300), (20, form.page_size + 9), table_width=1),
            "wild bounds": spoil_bounds(make((2, 5), (3, 20), (4, 9), padding=(1, 1))),
            "no table": make((2, 5), table_width=0),
            "no tokens": make((0, 5)),
            "no sequences": make(padding=(1, 2)),
        }
    if form.is_dynamic and TARGET != "decomposed" and not TARGET.startswith("sim:"):
        problems["many"] = make(*[(n % 3, 7 * n % 50) for n in range(150)])
        problems["prefill"] = make((130, 130), (70, 333))
    if form.is_dynamic and IS_ON_CARD:
        problems["skewed"] = make((1, 20000), *[(1, 200)] * 40)
        problems["long prefill"] = make((1100, 1100), (1, 3000), (700, 1900), (4, 900))
    for name, problem in problems.items():
        expect(batch, name, problem)


def add_faults(batch, values, tile):
    """Faults that other implementations have had. Each query is 0."""

    def check(name, form, sequences, rows, expected):
        form = dataclasses.replace(form, tile=tile)
        problem = make_problem(values, form, sequences)
        problem.query[:] = 0
        if form.sinks:
            problem.sinks[:] = 0
        keys = np.arange(len(rows))
        for pages, (_, length) in zip(problem.table, sequences, strict=True):
            at = pages[keys[:length] // form.page_size], keys[:length] % form.page_size
            problem.caches[1][at] = np.array(rows)[:length, None, None]
        problem.poison()
        wanted = np.broadcast_to(np.array(expected)[:, None, None], problem.query.shape)
        np.testing.assert_allclose(problem.attend(), wanted)
        batch.expect(
            name,
            problem.add_to(batch),
            lambda actual: np.testing.assert_array_equal(np.float64(actual), wanted),
        )

    plain = Form(page_size=48, tile=tile)
    check("NaN in the rest of the page", plain, [(1, 3)], [1, 2, 3], [2])
    check("an empty sequence", plain, [(1, 3), (1, 0), (1, 3)], [1, 2, 3], [2, 0, 2])
    check("a window of 2", Form(window=2), [(1, 5)], range(5), [3.5])
    check("empty splits", Form(window=1, sinks="f32"), [(1, 4096)], [1] * 4096, [0.5])
    check("pages of 48", plain, [(1, 49)], [0] * 48 + [49], [1])

    # Only a row's best key counts, and no rounding error may overflow its weight.
    problem = make_problem(values, plain, [(3, 40)])
    problem.query *= 2.0**40
    expect(batch, "huge scores", problem)

    # More sequences than a warp has lanes or the grid has shares.
    crowd = [(int(n % 5 != 3), 37 * n % 100) for n in range(150)]
    expect(batch, "a crowd", make_problem(values, plain, crowd))
    expect(batch, "many parts", make_problem(values, plain, [(1, 5000)]))

    # The result is undefined, but the simulator sees any access out of bounds.
    problem = make_problem(values, plain, [(4, 20)] * 5)
    problem.starts[:] = 9, 2, 20, 0, 15, 7
    batch.expect(
        "starts that decrease",
        problem.add_to(batch),
        lambda actual: np.testing.assert_equal(actual.shape, problem.query.shape),
    )


def choose_form(choose):
    def sometimes(*options):
        return choose.choice(options) if choose.random() < 0.35 else None

    query = choose.choice(["bf16"] * 4 + ["f16", "f16", "f32", E4M3, FNUZ])
    cache = query
    if not query.startswith("f8"):
        cache = sometimes(E4M3, E5M2, FNUZ, "i8", "i8") or query
    is_narrow = DTYPES[cache].itemsize == 1
    scales = is_narrow and cache != query and sometimes((E8M0, 16), ("f32", 32))
    page_size = choose.choice([1, 5, 16, 16, 48, 128])
    layouts = [("nhd", "nhd"), ("hnd", "hnd"), ("shuffled_k", "hnd")]
    kv_heads = choose.choice([1, 2, 3])
    return Form(
        heads=kv_heads * choose.choice([1, 2, 3, 4, 8, 20]),
        kv_heads=kv_heads,
        width=choose.choice([64, 80, 96, 128, 128, 256]),
        page_size=page_size,
        query=query,
        caches=(cache, cache),
        result=sometimes("f16", "f32") or "bf16",
        indices=tuple(choose.choices(["i32", "i64"], k=3)),
        layouts=choose.choice(layouts + [SHUFFLED] * 2 * (page_size % 16 == 0)),
        scales=scales or None,
        descales=is_narrow,
        window=sometimes(1, 7, 16, 33, 200),
        softcap=sometimes(2.0, 30.0),
        sinks=sometimes("f32", "bf16"),
        slopes=sometimes("f32", "f16"),
        # One chip's FP8 product is 64 keys deep.
        tile=sometimes((64, 64 if query.startswith("f8") else 32), (128, 64)),
    )


def add_random_batches(batch, values, choose):
    form = choose_form(choose)
    print(form, flush=True)
    most_tokens, most_keys = (400, 3000) if IS_ON_CARD else (160 // form.heads, 200)
    for kinds in ("d", "p", "ddcpe"):
        sequences = []
        for kind in choose.choices(kinds, k=choose.randint(1, 4)):
            tokens = {"d": 1, "e": 0}.get(kind, choose.randint(1, most_tokens))
            earlier = 0 if kind == "p" else int(most_keys ** choose.random()) - 2
            sequences.append((tokens, tokens + earlier))
        padding = tuple(choose.choices([0, 0, 1, 5], k=2))
        problem = make_problem(values, form, sequences, padding)
        if choose.random() < 0.3:
            spoil_pages(values, problem)
        expect(batch, f"{sequences} with padding {padding}", problem)


def run_case(name):
    batch, seed = Batch(), zlib.crc32(name.encode())
    values = np.random.default_rng(seed)
    if name in FORMS:
        add_batches(batch, values, FORMS[name])
    elif name.endswith("faults"):
        add_faults(batch, values, (64, 32) if name == "wide-faults" else None)
    else:
        add_random_batches(batch, values, random.Random(seed))
    os.environ["SLUICE_SIM_SEED"] = str(seed)
    remarks = batch.run(TARGET, FLAGS)
    # Only f32 queries have no tile kernels.
    assert "plain kernel" not in remarks or "product of f32" in remarks, remarks
    for warning in set(re.findall("warning: (.*)", remarks)):
        print("  warning:", warning)


def select_cases(pattern):
    if match := re.fullmatch(r"seed-(\d+)(?:\.\.(\d+))?", pattern):
        first, last = int(match[1]), int(match[2] or match[1])
        return [f"seed-{seed}" for seed in range(first, last + 1)]
    faults = ["faults"] if IS_ON_CPU else ["faults", "wide-faults"]
    names = fnmatch.filter([*faults, *FORMS], pattern)
    assert names, f"no case is named {pattern}"
    return names


failures = []
for pattern in PATTERNS or ["*", "seed-0..9"]:
    for name in select_cases(pattern):
        print(name, end=": ", flush=True)
        try:
            run_case(name)
        except AssertionError as error:
            print(f"FAILED {error}", flush=True)
            failures.append(name)
sys.exit(f"failed: {' '.join(failures)}" if failures else 0)
