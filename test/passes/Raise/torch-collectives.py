# RUN: %python %s %source/examples/export/fixtures
"""PyTorch's collectives as they are exported, and edits of them that are near misses."""

import sys
from pathlib import Path

from support.commands import run

MLP, AXES = (
    (Path(sys.argv[1]) / f"{name}.mlir").read_text()
    for name in ("parallel_mlp", "other_axes")
)


def check(source, edits, present, absent=(), remark=""):
    for old, new in edits:
        assert old in source, old
        source = source.replace(old, new)
    flags = "--allow-unregistered-dialect", "--sluice-raise"
    done = run("sluice-opt", *flags, input=source, text=True)
    assert done.returncode == 0 and remark in done.stderr, done.stderr
    assert remark or not done.stderr, done.stderr
    assert all(text in done.stdout for text in present), done.stdout
    assert not any(text in done.stdout for text in absent), done.stdout


def on_grid(shape, groups):
    grid = f"shard.grid @mesh(shape = {shape}) {{sluice.process_groups = {{{groups}}}}}"
    return [("module {", f"module {{ {grid}")]


starts = ["all_gather_start", "all_reduce_start", "reduce_scatter_start"]
check(MLP, [], ["@world(shape = 4)", *starts], ["torch"])
check(MLP, on_grid("3x4", '"0" = [1]'), ["@mesh grid_axes = [1]"], ["torch", "@world"])
check(MLP, on_grid("2x2", '"0" = [1, 0]'), ["grid_axes = [1, 0]"], ["torch"])
for edits, remark in (
    (on_grid("4", '"1" = [0]'), '(shape = N) {sluice.process_groups = {"0" = [0]}}'),
    (on_grid("4", '"0" = [0, 0]'), "[0, 0] is not a list of different axes"),
    (on_grid("2", '"0" = [0]'), "its group has 4 ranks here, but 2 in the grid"),
    ([("gather_into_tensor", "to_all_single")], "no well-formed all_gather_into"),
    ([('"sum"', '"median"')], "it has no reduction 'generic'"),
):
    check(MLP, edits, ["torch.operator"], remark=remark)

axes = ["gather_axis = 3", "scatter_axis = 1"]
check(AXES, [], axes, ["torch", "tensor.concat", "tensor.extract_slice"])
# A member's slice is taken twice.
check(AXES, [("[3, 0, 0, 0]", "[2, 0, 0, 0]")], ["gather_axis = 0", axes[1]])
check(AXES, [("[0, 6, 0, 0]", "[0, 4, 0, 0]")], [axes[0], "scatter_axis = 0"])

bytes_ = [("xf32", "xi8"), (",f32>", ",ui8>")]
check(
    AXES, bytes_, [axes[0], "torch.operator"], remark="reduction of unsigned integers"
)
check(AXES, [*bytes_, ('"avg"', '"sum"')], axes, ["torch"])
