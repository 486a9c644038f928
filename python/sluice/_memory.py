"""Where a call's tensors are: reads arguments, and allocates results beside them."""

import contextlib
import functools
import sys
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np

from sluice import _abi, _dlpack
from sluice._abi import ElementType
from sluice._errors import Error

# An address, an element type's code, a shape, and what keeps the memory alive.
View = tuple[int, int, Sequence[int], object]

# The newest first. All but sm_90a run on any later GPU too.
_NVIDIA_TARGETS = {120: "sm_120", 100: "sm_100", 89: "sm_89", 80: "sm_80"}
_NUMPY_TYPES = {
    t.code: np.dtype(getattr(ml_dtypes, t.name, t.name)) for t in _abi.TYPES
}
_NUMPY_CODES = {dtype: code for code, dtype in _NUMPY_TYPES.items()}
_DLPACK_CODES = {(*t.dlpack, 1): t.code for t in _abi.TYPES}


@functools.cache
def get_torch_types() -> dict[Any, ElementType]:
    import torch

    return {getattr(torch, element.name): element for element in _abi.TYPES}


def _import_torch_for_gpu() -> Any:
    try:
        import torch
    except ImportError:
        raise Error("a GPU needs PyTorch, for its streams and memory") from None
    if not torch.cuda.is_available():
        raise Error("PyTorch finds no GPU")
    return torch


def resolve_target(target: str) -> str:
    """Replaces PyTorch's name of a GPU by the newest target that runs on it."""
    target = str(target)  # It may be a torch.device.
    if target.partition(":")[0] != "cuda":
        return target
    torch = _import_torch_for_gpu()
    gpu = torch.cuda.get_device_properties(target)
    if torch.version.hip:
        return str(gpu.gcnArchName.partition(":")[0])
    capability = 10 * gpu.major + gpu.minor
    if capability == 90:
        return "sm_90a"
    for lowest, name in _NVIDIA_TARGETS.items():
        if capability >= lowest:
            return name
    raise Error(f"no target runs on {gpu.name}")


def is_on_gpu(target: str) -> bool:
    return target != "cpu" and not target.startswith("sim:")


class Memory:
    """The host's memory, with results in NumPy. Subclasses put them in PyTorch."""

    name = "cpu"
    stream = 0

    def __init__(self) -> None:
        # Without PyTorch, no value is one of its tensors.
        self.torch: Any = sys.modules.get("torch")
        self._tensor_class = self.torch.Tensor if self.torch else ()
        self._torch_types = get_torch_types() if self.torch else {}
        self._torch_device = self.torch.device(self.name) if self.torch else None

    def activate(self) -> contextlib.AbstractContextManager[Any]:
        """Makes this memory's device the current one."""
        return contextlib.nullcontext()

    def synchronize(self) -> None:
        """Waits for all work on this memory."""

    def allocate(self, code: int, shape: Sequence[int]) -> tuple[Any, int]:
        """Gives a tensor and its address."""
        array = np.empty(shape, _NUMPY_TYPES[code])
        return array, array.ctypes.data

    def reshape(self, value: Any, shape: Sequence[int]) -> Any:
        """Shares the memory of a tensor that `view` has accepted."""
        if not hasattr(value, "reshape"):
            value = (np if self.name == "cpu" else self.torch).from_dlpack(value)
        return value.reshape(shape)

    def view(self, name: str, value: Any, is_written: bool = False) -> View:
        """PyTorch and NumPy are asked directly: that is faster than DLPack, and
        NumPy cannot export the types of ml_dtypes."""
        if isinstance(value, self._tensor_class):
            element = self._torch_types.get(value.dtype)
            if element and value.device == self._torch_device and value.is_contiguous():
                # A negative view holds the elements of the tensor that it negates.
                if value.is_neg():
                    raise ValueError(f"'{name}' is a lazy negation; resolve it")
                return value.data_ptr(), element.code, value.shape, value
            raise self._refuse(name, element, value.dtype, str(value.device))
        if isinstance(value, np.ndarray):
            code, flags = _NUMPY_CODES.get(value.dtype), value.flags
            if not (code and self.name == "cpu" and flags.c_contiguous):
                raise self._refuse(name, code, value.dtype, "cpu")
            view: View = value.ctypes.data, code, value.shape, value
            is_writable = flags.writeable
        else:
            view, is_writable = self._view_dlpack(name, value)
        if is_written and not is_writable:
            raise ValueError(f"'{name}' is updated in place, but is read-only")
        return view

    def _view_dlpack(self, name: str, value: Any) -> tuple[View, bool]:
        if not hasattr(value, "__dlpack__"):
            kind = type(value).__name__
            raise TypeError(f"'{name}' must be a DLPack tensor, but is a {kind}")
        place = _name_device(*value.__dlpack_device__())
        if place != self.name:
            raise self._refuse(name, True, None, place)
        try:
            tensor, is_writable, owner = _dlpack.borrow(value, self._dlpack_stream())
        except BufferError as error:
            raise ValueError(f"'{name}' cannot be exported: {error}") from error
        dtype = tensor.code, tensor.bits, tensor.lanes
        code = _DLPACK_CODES.get(dtype)
        if not (code and tensor.is_contiguous()):
            raise self._refuse(name, code, f"{dtype} of DLPack", place)
        address = (tensor.data or 0) + tensor.byte_offset
        return (address, code, tensor.shape[: tensor.ndim], owner), is_writable

    def _dlpack_stream(self) -> int | None:
        return None

    def _refuse(self, name: str, known: object, dtype: object, place: str) -> Exception:
        if not known:
            return ValueError(f"'{name}' has the type {dtype}, which Sluice lacks")
        if place != self.name:
            return ValueError(f"'{name}' must be on {self.name}, but is on {place}")
        return ValueError(f"'{name}' must be contiguous")


class TorchMemory(Memory):
    def allocate(self, code: int, shape: Sequence[int]) -> tuple[Any, int]:
        dtype = getattr(self.torch, _abi.TYPE_OF_CODE[code].name)
        tensor = self.torch.empty(shape, dtype=dtype, device=self._torch_device)
        return tensor, tensor.data_ptr()


class GpuMemory(TorchMemory):
    """One GPU's memory, as PyTorch's current stream there uses it."""

    def __init__(self, index: int | None = None) -> None:
        cuda = _import_torch_for_gpu().cuda
        self._index = cuda.current_device() if index is None else index
        self.name = f"cuda:{self._index}"
        self.stream = cuda.current_stream(self._index).cuda_stream
        super().__init__()

    def activate(self) -> contextlib.AbstractContextManager[Any]:
        guard: contextlib.AbstractContextManager[Any] = self.torch.cuda.device(
            self._index
        )
        return guard

    def synchronize(self) -> None:
        self.torch.cuda.synchronize(self._index)

    def _dlpack_stream(self) -> int:
        # DLPack numbers CUDA's default stream 1, and HIP's 0.
        return self.stream or (0 if self.torch.version.hip else 1)


def _name_device(kind: int, index: int) -> str:
    if kind in (_dlpack.CPU, _dlpack.CUDA_HOST, _dlpack.ROCM_HOST):
        return "cpu"
    if kind in (_dlpack.CUDA, _dlpack.CUDA_MANAGED, _dlpack.ROCM):
        return f"cuda:{index}"
    return f"DLPack's device {int(kind)}"


def choose_memory(target: str, example: Any = None) -> Memory:
    """The memory for a call whose first tensor is `example`."""
    is_torch = isinstance(example, getattr(sys.modules.get("torch"), "Tensor", ()))
    if not is_on_gpu(target):
        return TorchMemory() if is_torch else Memory()
    if is_torch:
        return GpuMemory(example.device.index if example.is_cuda else None)
    if hasattr(example, "__dlpack_device__"):
        return GpuMemory(example.__dlpack_device__()[1])
    return GpuMemory()


def view_scalar(name: str, value: Any, dtype: str) -> View:
    """A Python number is converted if its kind and range allow. Else it is a tensor."""
    if isinstance(value, np.generic):
        value = np.asarray(value)
    elif isinstance(value, int | float):
        element = _NUMPY_TYPES[_abi.TYPE_OF_NAME[dtype].code]
        is_integer = element.kind == "i" and isinstance(value, int)
        if "float" not in dtype and not is_integer and not isinstance(value, bool):
            raise TypeError(f"'{name}' must be of type {dtype}, but is {value!r}")
        try:
            value = np.array(value, element)
        except OverflowError:
            raise ValueError(f"'{name}' is {value}, too large for {dtype}") from None
    return Memory().view(name, value)
