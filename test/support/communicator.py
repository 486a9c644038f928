"""Communicators through the C interface, as docs/collectives.md gives it."""

import ctypes
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from support.library import OK, Library

AUTO, KERNELS, NCCL = range(3)
EXCHANGE = ctypes.CFUNCTYPE(
    ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t
)


class Options(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("target", ctypes.c_char_p),
        ("mpi", ctypes.c_void_p),
        ("nccl", ctypes.c_void_p),
        ("exchange", EXCHANGE),
        ("context", ctypes.c_void_p),
        ("rank", ctypes.c_int32),
        ("ranks", ctypes.c_int32),
        ("engine", ctypes.c_int32),
        ("timeout", ctypes.c_double),
    )


class Refusal(Exception):
    """Has a status and a message."""


class Communicator:
    """Becomes its thread's communicator. `fields` are those of `Options`."""

    def __init__(self, library: Library, target: str, **fields: Any) -> None:
        self.library, self.handle = library, ctypes.c_void_p()
        defaults = {"size": ctypes.sizeof(Options), "target": target.encode()}
        self.options = Options(**defaults | fields)
        status = library.native.sluiceCreateCommunicator(
            ctypes.byref(self.options), ctypes.byref(self.handle)
        )
        if status != OK:
            raise Refusal(status, library.error())
        self.use()

    def use(self) -> None:
        self.library.native.sluiceSetCommunicator(self.handle)

    def check(self) -> int:
        return int(self.library.native.sluiceCheckCommunicator(self.handle))

    def destroy(self) -> None:
        self.library.native.sluiceDestroyCommunicator(self.handle)


def over_mpi(communicator: Any) -> dict[str, int]:
    """The fields for one of mpi4py's communicators."""
    from mpi4py import MPI

    return {"mpi": MPI._addressof(communicator)}


def run_as_threads(ranks: int, work: Callable[[int, dict[str, Any]], Any]) -> list[Any]:
    """Gives `work` each rank's number, and the fields by which it finds the others."""
    barrier, board = threading.Barrier(ranks, timeout=60), [b""] * ranks

    def run(rank: int) -> Any:
        def exchange(_: int, own: int, gathered: int, size: int) -> int:
            try:
                barrier.wait()
                board[rank] = ctypes.string_at(own, size)
                barrier.wait()
            except threading.BrokenBarrierError:
                return 1
            ctypes.memmove(gathered, b"".join(board), size * ranks)
            return 0

        return work(
            rank, {"exchange": EXCHANGE(exchange), "rank": rank, "ranks": ranks}
        )

    with ThreadPoolExecutor(ranks) as threads:
        return list(threads.map(run, range(ranks)))
