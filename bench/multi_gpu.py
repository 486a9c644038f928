"""Times the all-gathers beside NCCL's, with a process and a GPU for each rank.

usage: torchrun --standalone --nproc-per-node=N multi_gpu.py FOLDER
"""

import argparse
import os
import sys
from pathlib import Path

import cases
import torch
import torch.distributed as dist
from collective_cases import (
    GATHERS,
    Gather,
    describe,
    function_name,
    gathered_shape,
    library_path,
)
from communicator import Communicator
from library import Function
from timing import Candidate, race

CALLS = 100


def exchange(own: bytes) -> list[bytes]:
    gathered = [b""] * dist.get_world_size()
    dist.all_gather_object(gathered, own)
    return gathered


def measure(folder: Path, gather: Gather, communicator: Communicator) -> list[float]:
    """NCCL leaves the shards end to end, whatever the axis."""
    ranks, (shape, axis) = dist.get_world_size(), gather
    shard = torch.randn(shape).bfloat16()
    stacked = torch.empty(ranks, *shape).bfloat16()
    whole = torch.empty(gathered_shape(gather, ranks)).bfloat16()
    library = library_path(folder, "sluice", ranks)
    function = Function(folder / cases.RUNTIME, library, function_name(gather))
    candidates: dict[str, Candidate] = {
        "NCCL": lambda _: dist.all_gather_into_tensor(stacked, shard),
        "ours": lambda _: function([shard], [whole]),
    }
    for candidate in candidates.values():
        candidate(0)
    if not torch.equal(whole, torch.cat(stacked.unbind(), axis)):
        sys.exit(f"{describe(gather)} is gathered wrongly")
    times = torch.tensor(list(race(candidates, CALLS).values()))
    communicator.check()
    dist.all_reduce(times, dist.ReduceOp.MAX)
    return list(times.tolist())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder.resolve()
    if "LOCAL_RANK" not in os.environ:
        sys.exit("start this with torchrun")
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    torch.set_default_device("cuda")
    dist.init_process_group("nccl")
    rank, ranks = dist.get_rank(), dist.get_world_size()
    if not library_path(folder, "sluice", ranks).exists():
        sys.exit(f"no library in {folder}: run compile.py with --ranks={ranks} first")
    torch.manual_seed(rank)
    communicator = Communicator(folder / cases.RUNTIME, rank, ranks, exchange)
    communicator.use()
    rows = {describe(each): measure(folder, each, communicator) for each in GATHERS}
    if rank == 0:
        print(f"{ranks} of {torch.cuda.get_device_name()}; microseconds")
        print("| shard | NCCL | ours | our speed |\n|---|---|---|---|")
        for name, (theirs, ours) in rows.items():
            print(f"| {name} | {theirs:.2f} | {ours:.2f} | {theirs / ours:.2f} |")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
