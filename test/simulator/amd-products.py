# MFMA and WMMA against NumPy, with each register placed as AMD documents it.
#
# RUN: %python %s

import itertools

import numpy as np
from support.harness import DTYPES
from support.lanes import Kernel

random = np.random.default_rng(0)
FP8_PAIRS = list(itertools.product(("fp8", "bf8"), repeat=2))
OCP = {"fp8": "f8E4M3FN", "bf8": "f8E5M2"}
FNUZ = {"fp8": "f8E4M3FNUZ", "bf8": "f8E5M2FNUZ"}


def make_factor(kind, depth):
    """16 rows, with values whose products sum exactly."""
    if kind in ("i8", "u8"):
        return random.integers(0, 256, (16, depth), np.uint8).view(f"{kind[0]}1")
    return (random.integers(-6, 7, (16, depth)) / 2).astype(DTYPES[kind])


def distribute(matrix, lanes, place):
    """`place` gives the group of lanes and the element that hold each column."""
    held = np.zeros((lanes, matrix.size // lanes), matrix.dtype)
    for column in range(matrix.shape[1]):
        group, element = place(column)
        held[16 * group : 16 * group + 16, element] = matrix[:, column]
    return held


class Products:
    """One kernel with many instructions, each of which has its own operands."""

    def __init__(self, lanes):
        self.lanes, self.body, self.data, self.expected = lanes, "", b"", []

    def load(self, name, held, type):
        address = f"{len(self.data)} + t * {held[0].nbytes}"
        self.body += f"\n{name} = llvm.load <arg0 {address}> : !llvm.ptr<1> -> {type}"
        self.data += held.tobytes()

    def add(self, op, kinds, depth, type, place, constants=(), attributes=""):
        a, b = (make_factor(kind, depth) for kind in kinds)
        number = np.int32 if ".i32." in op else np.float32
        c = random.integers(-99, 99, (16, 16)).astype(number)
        d = c + a.astype(number) @ b.astype(number).T

        i, rows = len(self.expected), 256 // self.lanes
        sums = f"vector<{rows}x{'i32' if number is np.int32 else 'f32'}>"
        c, d = (distribute(m.T, self.lanes, lambda r: divmod(r, rows)) for m in (c, d))
        self.load(f"%a{i}", distribute(a, self.lanes, place), type)
        self.load(f"%b{i}", distribute(b, self.lanes, place), type)
        self.load(f"%c{i}", c, sums)
        operands = [f"%a{i}", f"%b{i}", f"%c{i}"]
        for j, value in enumerate(constants):
            operands.append(f"%k{i}_{j}")
            self.body += f"\n%k{i}_{j} = llvm.mlir.constant({value} : i32) : i32"
        types = ", ".join([type, type, sums, *["i32"] * len(constants)])
        self.body += f"""
        %d{i} = rocdl.{op} {", ".join(operands)} {attributes} : ({types}) -> {sums} // op
        llvm.store %d{i}, <out {1024 * i} + t * {4 * rows}> : {sums}, !llvm.ptr<1>"""
        self.expected.append(d.view(np.int32).ravel())
        return self

    def kernel(self):
        inputs, result = (
            [np.frombuffer(self.data, np.int8)],
            f"{len(self.expected)}x256xi32",
        )
        return Kernel(self.body, inputs, result, self.lanes)

    def check(self, chip):
        self.kernel().gives(f"sim:{chip}", np.array(self.expected))


def cdna3(fp8):
    products = Products(64)

    def add(op, kinds, depth, type):
        products.add(op, kinds, depth, type, lambda k: divmod(k, depth // 4), [0, 0, 0])

    add("mfma.f32.16x16x16f16", ["f16"] * 2, 16, "vector<4xf16>")
    add("mfma.f32.16x16x16bf16.1k", ["bf16"] * 2, 16, "vector<4xi16>")
    add("mfma.i32.16x16x32.i8", ["i8"] * 2, 32, "i64")
    for a, b in FP8_PAIRS:
        add(f"mfma.f32.16x16x32.{a}.{b}", [fp8[a], fp8[b]], 32, "i64")
    return products, add


def scaled(products, kinds, constants):
    op, type = "mfma.scale.f32.16x16x128.f8f6f4", "vector<8xi32>"
    return products.add(
        op, kinds, 128, type, lambda k: (k // 16 % 4, k // 64 * 16 + k % 16), constants
    )


def cdna4():
    products, add = cdna3(OCP)
    for kind in "f16", "bf16":
        add(f"mfma.f32.16x16x32.{kind}", [kind] * 2, 32, f"vector<8x{kind}>")
    add("mfma.i32.16x16x64.i8", ["i8"] * 2, 64, "vector<4xi32>")
    for a, b in FP8_PAIRS:
        scaled(
            products, [OCP[a], OCP[b]], [int(a == "bf8"), int(b == "bf8"), 0, 0, 0, 0]
        )
    return products


def wmma(half_depth, half_place, byte_depth, byte_place, bf16):
    products = Products(32)
    for kind, element in ("f16", "f16"), ("bf16", bf16):
        op, type = (
            f"wmma.f32.16x16x{half_depth}.{kind}",
            f"vector<{half_depth // 2}x{element}>",
        )
        products.add(op, [kind] * 2, half_depth, type, half_place)
    rest = byte_depth, f"vector<{byte_depth // 8}xi32>", byte_place
    for a, b in FP8_PAIRS:
        products.add(f"wmma.f32.16x16x{byte_depth}.{a}_{b}", [OCP[a], OCP[b]], *rest)
    for a, b in itertools.product(("i8", "u8"), repeat=2):
        signs = f"{{signA = {int(a == 'i8')} : i1, signB = {int(b == 'i8')} : i1}}"
        products.add(
            f"wmma.i32.16x16x{byte_depth}.iu8", [a, b], *rest, attributes=signs
        )
    return products


gfx942, gfx950 = cdna3(FNUZ)[0], cdna4()
rdna4 = wmma(
    16, lambda k: (k // 4 % 2, k // 8 * 4 + k % 4), 16, lambda k: divmod(k, 8), "i16"
)
gfx1250 = wmma(
    32,
    lambda k: (k // 8 % 2, k // 16 * 8 + k % 8),
    64,
    lambda k: (k // 16 % 2, k // 32 * 16 + k % 16),
    "bf16",
)
gfx942.check("gfx942")
gfx950.check("gfx950")
rdna4.check("gfx1200")
rdna4.check("gfx1201")
gfx1250.check("gfx1250")

for products, chip, op in (
    (gfx950, "gfx942", "mfma.f32.16x16x32.f16"),
    (gfx942, "gfx1201", "mfma.f32.16x16x16f16"),
    (rdna4, "gfx950", "wmma.f32.16x16x16.f16"),
    (rdna4, "gfx1250", "wmma.f32.16x16x16.f16"),
    (gfx1250, "gfx1201", "wmma.f32.16x16x32.f16"),
):
    message = (
        rf"program.mlir:\d+:\d+: error: {chip} has no instruction for this 'rocdl.{op}'"
    )
    products.kernel().fails(f"sim:{chip}", message)

# Six-bit elements, and a scale.
for constants in [2, 0, 0, 0, 0, 0], [0, 0, 0, 127, 0, 0]:
    kernel = scaled(Products(64), ["f8E4M3FN"] * 2, constants).kernel()
    kernel.fails("sim:gfx950", "@op error: the simulator has no model")

kernel = scaled(Products(64), ["f8E4M3FN"] * 2, [0] * 6).kernel()
kernel.lanes = 32
kernel.fails("sim:gfx950", "@op .* needs a whole warp, but runs without lanes 32-63")
