"""Sluice's communicators, for ranks that find each other through a callback."""

import ctypes
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Gives all ranks' bytes, in their order.
Exchange = Callable[[bytes], list[bytes]]
KERNELS = 1
_EXCHANGE = ctypes.CFUNCTYPE(
    ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t
)


class _Options(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("target", ctypes.c_char_p),
        ("mpi", ctypes.c_void_p),
        ("nccl", ctypes.c_void_p),
        ("exchange", _EXCHANGE),
        ("context", ctypes.c_void_p),
        ("rank", ctypes.c_int32),
        ("ranks", ctypes.c_int32),
        ("engine", ctypes.c_int32),
        ("timeout", ctypes.c_double),
    )


class Communicator:
    def __init__(
        self, runtime: Path, rank: int, ranks: int, exchange: Exchange
    ) -> None:
        def forward(_: int, own: int, gathered: int, size: int) -> int:
            data = b"".join(exchange(ctypes.string_at(own, size)))
            ctypes.memmove(gathered, data, len(data))
            return 0

        self._runtime, self._handle = ctypes.CDLL(str(runtime)), ctypes.c_void_p()
        self._runtime.sluiceLastError.restype = ctypes.c_char_p
        self._options = _Options(
            size=ctypes.sizeof(_Options),
            target=b"sm_90a",
            exchange=_EXCHANGE(forward),
            rank=rank,
            ranks=ranks,
            engine=KERNELS,
            timeout=10,
        )
        self._check(
            self._runtime.sluiceCreateCommunicator(
                ctypes.byref(self._options), ctypes.byref(self._handle)
            )
        )

    def use(self) -> None:
        self._runtime.sluiceSetCommunicator(self._handle)

    def check(self) -> None:
        self._check(self._runtime.sluiceCheckCommunicator(self._handle))

    def _check(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(self._runtime.sluiceLastError().decode())


def create_in_one_process(runtime: Path, ranks: int) -> list[Communicator]:
    barrier, board = threading.Barrier(ranks, timeout=60), [b""] * ranks

    def create(rank: int) -> Communicator:
        def exchange(own: bytes) -> list[bytes]:
            barrier.wait()
            board[rank] = own
            barrier.wait()
            return list(board)

        return Communicator(runtime, rank, ranks, exchange)

    with ThreadPoolExecutor(ranks) as threads:
        return list(threads.map(create, range(ranks)))
