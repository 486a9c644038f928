"""Asks a plugin about itself, from a process that has no LLVM."""

import ctypes
import sys


class Info(ctypes.Structure):
    _fields_ = (("version", ctypes.c_uint32), ("pointers", ctypes.c_void_p * 3))


get_info = ctypes.CDLL(sys.argv[1]).mlirGetDialectPluginInfo
get_info.restype = Info
print("API version", get_info().version)
