"""One rank's connection to the others."""

import ctypes
from typing import Any, Literal, Self

from sluice import _abi
from sluice._errors import logger
from sluice._memory import choose_memory, resolve_target


def _use_mpi(options: _abi.CommunicatorOptions, group: Any) -> None:
    from mpi4py import MPI

    if not isinstance(group, MPI.Intracomm):
        raise TypeError(f"a {type(group).__name__} is no group of ranks")
    options.mpi = MPI._addressof(group)


def _use_process_group(options: _abi.CommunicatorOptions, group: Any) -> None:
    import torch.distributed as dist

    if not isinstance(group, dist.ProcessGroup):
        raise TypeError(f"a {type(group).__name__} is no group of ranks")

    def exchange(_: int, own: int, gathered: int, size: int) -> int:
        pieces = [b""] * group.size()
        try:
            dist.all_gather_object(pieces, ctypes.string_at(own, size), group)
        except BaseException:  # None can pass through the runtime.
            logger.exception("the ranks cannot reach each other")
            return 1
        if any(len(piece) != size for piece in pieces):
            return 1
        ctypes.memmove(gathered, b"".join(pieces), size * len(pieces))
        return 0

    options.rank, options.ranks = group.rank(), group.size()
    options.exchange = _abi.Exchange(exchange)


class Communicator:
    """Serves the functions that this thread calls within its `with` block.

    All ranks enter the block together, each with its GPU current. `group` is a
    communicator of mpi4py's or, except on the CPU, a process group of PyTorch's.
    """

    def __init__(
        self,
        target: str,
        group: Any,
        *,
        engine: Literal["auto", "kernels", "nccl"] = "auto",
        timeout: float = 60,
    ) -> None:
        if engine not in _abi.ENGINES:
            raise ValueError(f"{engine!r} is none of {', '.join(_abi.ENGINES)}")
        self._runtime, self._handle = _abi.get_runtime(), ctypes.c_void_p()
        if str(target).startswith("cuda:"):
            raise ValueError(f"expected 'cuda' for the current GPU, not '{target}'")
        self._target, self._group = resolve_target(target), group
        self._options = _abi.CommunicatorOptions(
            size=ctypes.sizeof(_abi.CommunicatorOptions),
            target=_abi.encode(self._target),
            engine=_abi.ENGINES.index(engine),
            timeoutSeconds=timeout,
        )
        if hasattr(group, "Get_rank"):
            _use_mpi(self._options, group)
        else:
            _use_process_group(self._options, group)

    def __enter__(self) -> Self:
        if self._handle:
            raise ValueError("the communicator is already in use")
        self._memory = choose_memory(self._target)
        with self._memory.activate():
            status = self._runtime.sluiceCreateCommunicator(
                ctypes.byref(self._options), ctypes.byref(self._handle)
            )
        _abi.check(status)
        self._outer = ctypes.c_void_p(self._runtime.sluiceSetCommunicator(self._handle))
        return self

    def check(self) -> None:
        """Raises the first failure of a collective that has ended.

        On a GPU, call it after synchronising the stream and before using results.
        """
        if not self._handle:
            raise ValueError("the communicator is used outside its `with` block")
        _abi.check(self._runtime.sluiceCheckCommunicator(self._handle))

    def __exit__(self, exception: type[BaseException] | None, *_: object) -> None:
        try:
            self._memory.synchronize()
            if not exception:
                self.check()
        finally:
            self._runtime.sluiceSetCommunicator(self._outer)
            self._runtime.sluiceDestroyCommunicator(self._handle)
            self._handle = ctypes.c_void_p()
