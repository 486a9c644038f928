# REQUIRES: mpi, mpi4py
# RUN: %mpiexec -n 2 %python %s cpu mpi
# RUN: rm -f %t && %mpiexec -n 2 %python %s sim:sm_90a %t
# RUN: %if gpu %{ rm -f %t && %mpiexec -n 2 %python %s cuda %t %}
"""Two ranks find each other through mpi4py, or through PyTorch and a file."""

import sys

import numpy as np
from mpi4py import MPI
from support.errors import raises

import sluice

target, meeting = sys.argv[1:]
group = MPI.COMM_WORLD
rank = group.Get_rank()
x = np.float32([1, 2, 3, 4]) * 10**rank
if meeting != "mpi":
    import os

    import torch
    import torch.distributed as dist

    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("gloo", f"file://{meeting}", rank=rank, world_size=2)
    group = dist.group.WORLD
    x = torch.from_numpy(x).to("cuda" if target == "cuda" else "cpu")

total = sluice.compile(
    """shard.grid @grid(shape = 2)
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = shard.all_reduce %x on @grid grid_axes = [0] : tensor<4xf32> -> tensor<4xf32>
  return %y : tensor<4xf32>
}""",
    target,
)["main"]
assert total.ranks == 2

with sluice.Communicator(target, group) as communicator:
    with sluice.Communicator(target, group):
        assert total(x).tolist() == [11, 22, 33, 44]
    assert total(2 * x).tolist() == [22, 44, 66, 88]
    communicator.check()
with raises(ValueError, "communicator"):
    total(x)
with raises(ValueError, "outside its `with` block"):
    communicator.check()
with raises(ValueError, "for the current GPU, not 'cuda:1'"):
    sluice.Communicator("cuda:1", group)

if meeting != "mpi":
    with raises(TypeError, "a str is no group of ranks"):
        sluice.Communicator(target, "world")
    dist.destroy_process_group()
