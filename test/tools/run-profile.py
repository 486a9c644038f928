# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""The table and the trace of --benchmark on the CPU."""

import re
from pathlib import Path

from support.commands import fails, run
from support.reports import read_trace, rows

source = Path(__file__).parent / "Inputs/products.mlir"
command = "sluice-run", source, "--target=cpu", "--random", "--dynamic-size=64"

# With the trace on standard output, the table moves to standard error.
done = run(*command, "--benchmark", "--trace=-")
assert done.returncode == 0, done.stderr
Path("trace.json").write_bytes(done.stdout)
slices, text = read_trace("trace.json"), done.stderr.decode()

assert [s["name"] for s in slices] == ["scaled_matmul"] * 3, slices
for one, columns in zip(slices, (512, 512, 1024), strict=True):
    assert one["args"]["flops"] == 2 * 64 * 512 * columns, one
    assert one["args"]["bytes"] == 2 * (64 * 512 + columns * 512 + 64 * columns), one
assert slices[0]["args"]["location"] == f"{source}:4:8", slices
assert slices[2]["args"]["location"] == 'dir/a "b"\ufffd.py:3:4', slices

kernels = {cells[2]: cells for cells in rows(text) if cells[0] == slices[0]["name"]}
assert kernels["1"][1] == r"a \22b\22\FF.py:3:4", text
assert abs(float(kernels["2"][3]) - slices[0]["dur"] - slices[1]["dur"]) < 0.02, text
shares = [float(share) for share in re.findall(r"([\d.]+)%(?! +[mc])", text)]
assert 98.5 < sum(shares) < 100.5, text
assert re.search(r"memory ceiling: [\d.]+ [MGT]B/s, measured", text), text

fails("--trace needs --benchmark", *command, "--trace=t.json")
fails("need a file each", *command, "--benchmark", "--trace=-", "--output=-")
fails("missing/t.json", *command, "--benchmark", "--trace=missing/t.json")
