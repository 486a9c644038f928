# UNSUPPORTED: sanitize
# RUN: rm -rf %t && mkdir -p %t/old && cd %t
# RUN: %{mock} %S/Inputs/fake_gpu.cpp -o libcuda.so.1
# RUN: %{mock} %S/Inputs/fake_gpu.cpp -DMOCK_HIP -o libamdhip64.so.7
# RUN: %{mock} %S/Inputs/fake_gpu.cpp -DMOCK_HIP -DMOCK_OLD -o old/libamdhip64.so.7
# RUN: %python %s
"""The table and the trace of --benchmark, on a GPU whose times are known."""

from pathlib import Path

import numpy as np
from support.commands import succeeds
from support.mock import run_on_fake
from support.reports import is_about, read_trace, report, row, rows

ROOT = Path(__file__).parents[2]
PRODUCTS = ROOT / "test/tools/Inputs/products.mlir"
TIMED = "--random", "--benchmark", "--trace=trace.json"


def check(library, tokens, bandwidth, peak, **fakes):
    """The fake's first kernel takes 12.5 ms, and its second 25."""
    text, _ = run_on_fake(library, *TIMED, f"--dynamic-size={tokens}", **fakes)
    assert "benchmark: 50000.00 us" in text, text
    found = {cells[2]: cells for cells in rows(text)[1:]}
    assert found["2"][1] == "products.mlir:4:8 +1", text
    for launches, columns, seconds in ("2", 512, 0.0125), ("1", 1024, 0.025):
        *_, total, share, each, moved, flops, ceiling = found[launches][:9]
        assert (total, share, float(each)) == ("25000.00", "50.0%", seconds * 1e6), text
        expected_bytes = 2 * (tokens * 512 + columns * 512 + tokens * columns)
        expected_flops = 2 * tokens * columns * 512
        assert is_about(moved, expected_bytes) and is_about(flops, expected_flops), text
        least = max(expected_bytes / bandwidth, expected_flops / peak)
        assert ceiling.startswith(f"{least / seconds:.1%}"), (least, text)
    slices = read_trace("trace.json")
    np.testing.assert_allclose([s["ts"] for s in slices], [0, 12500, 25000], atol=0.01)
    np.testing.assert_allclose([s["dur"] for s in slices], [12500, 12500, 25000])
    assert slices[2]["args"]["bytes"] == expected_bytes, slices
    assert slices[2]["args"]["flops"] == expected_flops, slices
    return text


# 64 bits at twice 2 MHz, and two multiprocessors at 1 MHz.
# In the portable schedule each product has one kernel, whatever its rows.
succeeds(
    "sluice-compile", PRODUCTS, "--target=sm_90a", "--disable=tma", "-o", "nvidia.so"
)
text = check("nvidia.so", 200, 32e6, 2e6 * 4096, capability=90)
assert "memory ceiling: 32.0 MB/s, from the driver's 64 bits x 2 MHz" in text, text
assert "%  memory" in text and "events added 3000.00 us" in text, text

succeeds("sluice-compile", PRODUCTS, "--target=gfx942", "-o", "amd.so")
copying = 2 * (256 << 20) / 1e-3
text = check("amd.so", 3, copying, 2e6 * 2048, gfx="gfx942")
assert "% compute" in text and "537 GB/s, measured by copying" in text, text
# Without events in graphs, the kernels are timed on the stream.
text = check("amd.so", 3, copying, 2e6 * 2048, gfx="gfx942", folder="old")
assert "events added" not in text, text

for call in "cuEventRecordWithFlags", "cuEventCreate":
    text, _ = run_on_fake("nvidia.so", *TIMED, capability=90, failure=call)
    assert f"{call} failed with error 100" in text, text

# The report foretells the launches that the driver sees, and their bytes.
Path("attention.mlir").write_text("""
!q = tensor<?x8x64xbf16>
!cache = tensor<9x16x2x64xbf16>
func.func @main(%q: !q, %k: !cache, %v: !cache) -> !q {
  %t = arith.constant dense<0> : tensor<1x3xi32>
  %s = arith.constant dense<[0, 1]> : tensor<2xi32>
  %l = arith.constant dense<1> : tensor<1xi32>
  %o = sluice.paged_attention %q, %k, %v table(%t) starts(%s) lengths(%l) {scale = 1.0 : f32}
    : (!q, !cache, !cache, tensor<1x3xi32>, tensor<2xi32>, tensor<1xi32>) -> !q
  return %o : !q
}""")
fixture = ROOT / "examples/export/fixtures/batched_bias.mlir"
for source, sizes in (fixture, [5]), ("attention.mlir", [1, 2000]):
    succeeds("sluice-compile", source, "--target=sm_90a", "-o", "p.so")
    for size in sizes:
        launches, moved, _ = row(report(source, f"dynamic-size={size}"), "after")
        options = "p.so", f"--dynamic-size={size}"
        _, calls = run_on_fake(*options, "--random", capability=90)
        count = calls.count("cuLaunchKernel") + calls.count("cuLaunchKernelEx")
        assert count == int(launches), (source, size, launches)
        run_on_fake(*options, *TIMED, capability=90)
        slices = read_trace("trace.json")
        assert len(slices) == int(launches)
        assert is_about(moved, sum(s["args"].get("bytes", 0) for s in slices)), slices
        # Of a task's kernels, the slowest has the cost.
        assert "bytes" in max(slices, key=lambda s: s["dur"])["args"], slices
