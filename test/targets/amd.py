# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %S/Inputs/kernels.mlir
"""Reads AMD's code objects as LLVM's disassembler shows them."""

import graphlib
import re
import sys
from pathlib import Path

from support.commands import run, succeeds

SOURCE = sys.argv[1]
RDNA4 = (
    "v_wmma_f32_16x16x16_fp8_fp8",
    "v_wmma_i32_16x16x16_iu8",
    "v_wmma_f32_16x16x16_bf16",
    "v_wmma_f32_16x16x16_f16",
)
PRODUCTS = {
    "gfx942": (
        "v_mfma_f32_16x16x32_fp8_fp8",
        "v_mfma_i32_16x16x32_i8",
        "v_mfma_f32_16x16x16_bf16",
        "v_mfma_f32_16x16x16_f16",
    ),
    "gfx950": (
        "v_mfma_f32_16x16x128_f8f6f4",
        "v_mfma_i32_16x16x64_i8",
        "v_mfma_f32_16x16x32_bf16",
        "v_mfma_f32_16x16x32_f16",
    ),
    "gfx1200": RDNA4,
    "gfx1201": RDNA4,
    "gfx1250": (
        "v_wmma_f32_16x16x64_fp8_fp8",
        "v_wmma_i32_16x16x64_iu8",
        "v_wmma_f32_16x16x32_bf16",
        "v_wmma_f32_16x16x32_f16",
    ),
}
# Lanes of a wave, KiB of shared memory, a tile's load, and the wait for it.
CHIPS = {
    "gfx942": (64, 64, r"buffer_load_dword .* lds", r"s_waitcnt vmcnt"),
    "gfx950": (64, 160, r"buffer_load_dwordx4 .* lds", r"s_waitcnt vmcnt"),
    "gfx1200": (32, 64, r"global_load_b128", r"s_wait_loadcnt"),
    "gfx1201": (32, 64, r"global_load_b128", r"s_wait_loadcnt"),
    "gfx1250": (32, 320, r"global_load_async_to_lds_b128", r"s_wait_asynccnt"),
}
MATRIX = r"v_(mfma|wmma)_\w+"


def compile_for(chip, options=""):
    """Writes code.hsaco, and gives the kernel and shared memory of each launch with any."""
    done = run(
        "sluice-opt",
        SOURCE,
        f"--sluice-lower=target={chip} {options}",
        "--mlir-print-ir-after=sluice-lower-kernels",
        "-o=lowered.mlir",
    )
    log = done.stderr.decode()
    assert done.returncode == 0 and "warning:" not in log, log[-2000:]
    succeeds(
        "sluice-compile",
        "lowered.mlir",
        f"--target={chip}",
        "--emit=hsaco",
        "-o=code.hsaco",
    )
    return re.findall(r"launch_func +@\w+::@(\w+) .*memory_size %c([1-9]\d*)_i32", log)


def read_kernels():
    """Each kernel's fields in the metadata, and its instructions and labels."""
    notes = succeeds("llvm-readelf", "--notes", "code.hsaco").decode()
    entries = re.split(r"^  - ", notes.split("amdhsa.target")[0], flags=re.M)[1:]
    listing = succeeds(
        "llvm-objdump", "-d", "--symbolize-operands", "code.hsaco"
    ).decode()
    assert "<unknown>" not in listing and ".long" not in listing
    # The disassembler names the labels within a kernel L0, L1, ...
    _, *parts = re.split(r"^\w+ <((?!L\d)\w+)>:$", listing, flags=re.M)
    bodies = dict(zip(parts[::2], parts[1::2], strict=True))
    for entry in entries:
        fields = dict(re.findall(r"^    \.(\w+): +(\S+)$", entry, re.M))
        lines = bodies[fields["name"]].splitlines()
        yield fields, [line.split("//")[0].strip() for line in lines]


def get_step(code):
    """The main loop, in an order that it can run in, from barrier to barrier."""
    labels = {
        line.split("<")[1][:-2]: i for i, line in enumerate(code) if line.endswith(">:")
    }
    successors = {}
    for i, line in enumerate(code):
        jumps = [labels[line.split()[1]]] if re.match("s_c?branch", line) else []
        ends = re.match("s_branch|s_endpgm", line) or i + 1 == len(code)
        successors[i] = jumps if ends else [*jumps, i + 1]

    def reach(start, edges):
        seen, pending = set(), [start]
        while pending:
            new = set(edges.get(pending.pop(), ())) - seen
            seen |= new
            pending += new
        return seen

    predecessors = {}
    for i, targets in successors.items():
        for target in targets:
            predecessors.setdefault(target, []).append(i)
    product = next(i for i, line in enumerate(code) if re.match(MATRIX, line))
    loop = reach(product, successors) & reach(product, predecessors)
    (barrier,) = (i for i in loop if re.match(r"s_barrier($|_wait)", code[i]))
    order = {i: set(predecessors[i]) & loop - {barrier} for i in loop}
    return [code[i] for i in graphlib.TopologicalSorter(order).static_order()]


def outline(step, chip):
    """What a step does: loads of (T)iles and (S)cales, (M)ultiplying, (W)aits."""
    _, _, load, wait = CHIPS[chip]
    kinds = {"T": load, "S": r"(global|s)_load_(dword|b32) ", "M": MATRIX, "W": wait}
    return "".join(
        kind for line in step for kind in kinds if re.match(kinds[kind], line)
    )


def find(pattern, code):
    return {found[0] for line in code if (found := re.match(pattern, line))}


for chip, (wave, shared_kib, load, _) in CHIPS.items():
    launches = compile_for(chip)
    assert f"amdhsa--{chip}".encode() in Path("code.hsaco").read_bytes()
    kernels = {fields["name"]: (fields, code) for fields, code in read_kernels()}
    assert len(kernels) > len(launches), "the row kernel is there too"
    for name, (fields, code) in kernels.items():
        assert fields["wavefront_size"] == str(wave), (chip, name)
        assert fields["private_segment_fixed_size"] == "0", (chip, name)
        # Each chip's FP8 converts know one flavour of FP8, and do not say which.
        assert not find(r"scratch_|flat_|v_cvt\w+_(fp|bf)8", code), (chip, name)

    for i, (name, shared) in enumerate(launches):
        fields, code = kernels[name]
        step = get_step(code)
        events = outline(step, chip)
        print(chip, name, fields["vgpr_count"], "registers,", shared, "bytes:", events)
        assert int(fields["group_segment_fixed_size"]) + int(shared) <= shared_kib << 10
        assert find(MATRIX, code) == find(MATRIX, step) == {PRODUCTS[chip][i]}
        assert find(r"ds_(read|load)\w+", step) in ({"ds_read_b128"}, {"ds_load_b128"})
        # The next tiles load behind the product, and the next scales' loads
        # start before the wait for them. The f16 product has no scales.
        # Where tiles pass through registers, LLVM may wait for one to move it.
        tiles = "[TW]*T" if load == "global_load_b128" else "T+"
        assert re.fullmatch(tiles + ("M+S+W+" if i < 3 else "M+W+"), events)
    assert len(launches) == len(PRODUCTS[chip])

    # Without hoisting, scales are loaded between the wait and the product.
    name, _ = compile_for(chip, "disable=hoist-scales")[0]
    code = next(code for fields, code in read_kernels() if fields["name"] == name)
    events = outline(get_step(code), chip)
    assert re.search("S.*M", events), events
