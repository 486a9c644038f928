# Updates are in place wherever they can be, and right where they cannot.
#
# RUN: %python %s cpu
# RUN: %python %s sim:sm_90a

import sys

import numpy as np
from support.harness import Batch, Value, opt
from support.updates import add_update, expect_bits, random_bits, updated

CACHE, ROWS = "tensor<?x4x2x8xf16>", "tensor<3x2x8xf16>"
random = np.random.default_rng(0)
SLOTS, NEW = np.array([9, 0, 6]), random_bits(random, "f16", 3, 2, 8)


class Program(Batch):
    def __init__(self):
        super().__init__()
        self.slots, self.rows = self.argument(SLOTS), self.argument(NEW)
        self.add_lines(
            "\n".join(f"%c{i} = arith.constant {i} : index" for i in range(3))
        )

    def cache(self):
        array = random_bits(random, "f16", 3, 4, 2, 8)
        return self.argument(array, [0]), array

    def update(self, cache, rows=None):
        return add_update(self, [cache], [rows or self.rows], slots=self.slots)[0]

    def cast(self, op, value, middle, type):
        return self.add(f"{op} {value}{middle} : {value.type} {type}", type.split()[1])[
            0
        ]

    def reshaped_update(self, flat):
        """Updates a `tensor<?x2x8xf16>`."""
        groups = " [[0, 1], [2], [3]]"
        sizes = f"{groups} output_shape [%pages, 4, 2, 8]"
        paged = self.cast("tensor.expand_shape", flat, sizes, f"into {CACHE}")
        new = self.update(paged)
        return self.cast("tensor.collapse_shape", new, groups, f"into {flat.type}")

    def gather_rows(self, cache):
        """`cache[1, :3]`, by a linalg op."""
        body = "\n".join(f"%i{i} = linalg.index {i} : index" for i in range(3))
        text = f"""linalg.generic {{
            indexing_maps = [affine_map<(t, h, d) -> (t, h, d)>],
            iterator_types = ["parallel", "parallel", "parallel"]}}
            outs({self.rows} : {ROWS}) {{
          ^bb0(%out: f16):
            {body}
            %x = tensor.extract {cache}[%c1, %i0, %i1, %i2] : {CACHE}
            linalg.yield %x : f16
          }} -> {ROWS}"""
        return self.add(text, ROWS)[0]

    def region(self, name, type, text, body):
        """An op of one result, whose last region yields what `body` gives."""
        self.add_lines(f"%{name} = {text} {{")
        self.add_lines(f"scf.yield {body()} : {type}\n}}")
        return Value(f"%{name}", type)


def after(array, rows=NEW):
    return updated(array, rows, slots=SLOTS)


def in_place():
    p = Program()

    array = random_bits(random, "f16", 3, 4, 2, 8)
    flat = p.argument(array.reshape(12, 2, 8), [0])
    p.add_lines(f"%slots = tensor.dim {flat}, %c0 : {flat.type}")
    p.add_lines("%c4 = arith.constant 4 : index")
    p.add_lines("%pages = arith.divui %slots, %c4 : index")
    expected = after(array).reshape(12, 2, 8)
    expect_bits(p, "reshaped", p.reshaped_update(flat), expected)

    flat = p.argument(array.reshape(12, 2, 8), [0])
    text = f"scf.for %i = %c0 to %c2 step %c1 iter_args(%it = {flat}) -> {flat.type}"
    loop = p.region(
        "loop", flat.type, text, lambda: p.reshaped_update(Value("%it", flat.type))
    )
    expect_bits(p, "reshaped in a loop", loop, expected)

    for flag in (False, True):
        cache, array = p.cache()
        [test] = p.add(
            f"arith.cmpi {'eq' if flag else 'ne'}, %pages, %c2 : index", "i1"
        )
        text = f"scf.if {test} -> {CACHE} {{ scf.yield {cache} : {CACHE} }} else"
        branch = p.region(f"if{flag}", CACHE, text, lambda c=cache: p.update(c))
        expect_bits(p, f"branch {flag}", branch, after(array) if flag else array)

    cache, array = p.cache()
    new = p.cast(
        "tensor.collapse_shape",
        p.update(cache),
        " [[0, 1, 2, 3]]",
        "into tensor<?xf16>",
    )
    expect_bits(p, "returned in another shape", new, after(array).ravel())

    array = random_bits(random, "f16", 2, 3, 4, 2, 8)
    stack, layer = p.argument(array), "tensor<3x4x2x8xf16>"
    for index in ("%c0", "%c1"):
        where = f"[{index}, 0, 0, 0, 0] [1, 3, 4, 2, 8] [1, 1, 1, 1, 1]"
        new = p.update(p.cast("tensor.extract_slice", stack, where, f"to {layer}"))
        into = f"into {stack.type}"
        stack = p.cast("tensor.insert_slice", new, f" into {stack}{where}", into)
    expect_bits(p, "stacked layers", stack, np.stack([after(a) for a in array]))

    planned = opt(p.source(), "--sluice-bufferize", "--sluice-plan-buffers")
    assert planned.count("sluice.donated_to") == 6, planned
    assert "memref.copy" not in planned and "memref.view" not in planned, planned
    return p, 0


def copies_a_row():
    p = Program()
    cache, array = p.cache()
    where = "[1, 0, 0, 0] [1, 3, 2, 8] [1, 1, 1, 1]"
    rows = p.cast("tensor.extract_slice", cache, where, f"to {ROWS}")
    expect_bits(p, "its own rows", p.update(cache, rows), after(array, array[1, :3]))

    cache, array = p.cache()
    old = p.cast("tensor.extract_slice", cache, where, f"to {ROWS}")
    expect_bits(p, "after old rows were taken", p.update(cache), after(array))
    expect_bits(p, "old rows", old, array[1, :3])

    # Neither kind of fusion may move a read of the cache to its update, or beyond.
    cache, array = p.cache()
    rows = p.gather_rows(cache)
    expect_bits(p, "gathered rows", p.update(cache, rows), after(array, array[1, :3]))

    cache, array = p.cache()
    old = p.gather_rows(cache)
    expect_bits(p, "after a gather", p.update(cache), after(array))
    turned = "tensor<2x3x8xf16>"
    [empty] = p.add(f"tensor.empty() : {turned}", turned)
    operands = f"ins({old} : {ROWS}) outs({empty} : {turned})"
    [late] = p.add(f"linalg.transpose {operands} permutation = [1, 0, 2]", turned)
    expect_bits(p, "used after the update", late, array[1, :3].transpose(1, 0, 2))
    return p, 0


def copies():
    p = Program()
    for order in (1, -1):
        cache, array = p.cache()
        pairs = [(p.update(cache), after(array)), (cache, array)]
        for value, expected in pairs[::order]:
            expect_bits(p, "old and new", value, expected)

    cache, array = p.cache()
    new = p.update(cache)
    for _ in range(2):
        expect_bits(p, "returned twice", new, after(array))

    cache, array = p.cache()
    other = random_bits(random, "f16", 3, 2, 8)
    both = add_update(p, [cache, cache], [p.rows, p.argument(other)], slots=p.slots)
    expect_bits(p, "K of one argument", both[0], after(array))
    expect_bits(p, "V of one argument", both[1], after(array, other))

    cache, array = p.cache()
    where = "[0, 0, 0, 0] [1, 3, 2, 8] [1, 1, 1, 1]"
    part = p.cast("tensor.extract_slice", p.update(cache), where, f"to {ROWS}")
    expect_bits(p, "not returned", part, after(array)[0, :3])

    array = random_bits(random, "f16", 3, 4, 2, 16)
    wide, where = p.argument(array), "[0, 0, 0, 8] [3, 4, 2, 8] [1, 1, 1, 1]"
    half = p.cast("tensor.extract_slice", wide, where, "to tensor<3x4x2x8xf16>")
    into = f"into {wide.type}"
    wide = p.cast("tensor.insert_slice", p.update(half), f" into {wide}{where}", into)
    expected = np.concatenate([array[..., :8], after(array[..., 8:])], axis=-1)
    expect_bits(p, "a slice with gaps", wide, expected)
    return p, 8


for program, warnings in (in_place(), copies_a_row(), copies()):
    # Merged updates would share one warning.
    messages = program.run(sys.argv[1], ["--disable=fuse"] if warnings else [])
    assert messages.count("warning: a whole cache is copied") == warnings, messages
