# REQUIRES: torch-mlir
# RUN: %python %s %source/examples/export
"""PyTorch's exported collectives give what one rank computes from all the parts."""

import sys
from pathlib import Path

import torch
from support.harness import assert_close, assert_identical, run_ranks

sys.path.append(sys.argv[1])
from parallel import PARALLEL, RANKS


def run(name, tokens, flags):
    """Each argument, and each result, as a list by rank."""
    source = (Path(sys.argv[1]) / "fixtures" / f"{name}.mlir").read_text()
    ranks = [PARALLEL[name].make_arguments(tokens) for _ in range(RANKS)]
    inputs = [{key: x.numpy() for key, x in own.items()} for own in ranks]
    results = (done.results for done in run_ranks(source, inputs, "cpu", flags))
    return zip(*(own.values() for own in ranks), strict=True), zip(
        *results, strict=True
    )


torch.manual_seed(0)
for tokens, flags in (1, []), (7, ["--disable=raise"]):
    (x, up, down), (own, whole) = run("parallel_mlp", tokens, flags)
    y = torch.relu(torch.cat(x) @ torch.cat(up).T) @ torch.cat(down, 1).T
    for rank in range(RANKS):
        assert_close(own[rank], y.chunk(RANKS)[rank].numpy(), 1e-5)
        assert_close(whole[rank], y.numpy(), 1e-5)

    (x,), (gathered, means) = run("other_axes", tokens, flags)
    for rank, mean in enumerate(torch.stack(x).mean(0).chunk(RANKS, 1)):
        assert_identical(gathered[rank], torch.cat(x, 3).numpy())
        assert_close(means[rank], mean.numpy(), 1e-6)
