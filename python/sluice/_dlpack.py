"""Reads the capsules of DLPack's Python protocol."""

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint64, c_void_p, py_object
from typing import Any

CPU, CUDA, CUDA_HOST, ROCM, ROCM_HOST, CUDA_MANAGED = 1, 2, 3, 10, 11, 13
_READ_ONLY = 1


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )

    def is_contiguous(self) -> bool:
        shape = self.shape[: self.ndim]
        if not self.strides or 0 in shape:
            return True
        expected = 1
        for axis in reversed(range(self.ndim)):
            if shape[axis] != 1 and self.strides[axis] != expected:
                return False
            expected *= shape[axis]
        return True


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager_ctx", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("dl_tensor", Tensor),
    )


_get_name = ctypes.PYFUNCTYPE(c_char_p, py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_get_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def borrow(value: Any, stream: int | None) -> tuple[Tensor, bool, object]:
    """Gives the tensor, whether it may be written, and the capsule that owns it.

    The capsule is not consumed, so its producer frees the tensor along with it.
    """
    try:
        capsule = value.__dlpack__(stream=stream, max_version=(1, 1), copy=False)
    except TypeError:  # From before version 1.
        capsule = value.__dlpack__(stream=stream)
    name = _get_name(capsule)
    address = _get_pointer(capsule, name)
    if name == b"dltensor":
        return Tensor.from_address(address), True, capsule
    managed = _Versioned.from_address(address)
    if name != b"dltensor_versioned" or managed.major != 1:
        raise BufferError("it gives no tensor of DLPack 0 or 1")
    return managed.dl_tensor, not managed.flags & _READ_ONLY, capsule
