"""The Python half of runtime/Inputs/mock_driver.cpp."""

import ctypes
import os
import re
import struct
from pathlib import Path

from support.commands import run

HANDLER = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_char_p, ctypes.POINTER(ctypes.c_uint64)
)
WORDS = [ctypes.create_string_buffer(b"MOCK_ERROR"), ctypes.create_string_buffer(b"no")]


def read(address, layout):
    return struct.unpack(layout, ctypes.string_at(address, struct.calcsize(layout)))


def write(address, layout, *values):
    ctypes.memmove(address, struct.pack(layout, *values), struct.calcsize(layout))


def run_on_fake(*arguments, folder=".", tool="sluice-run", **fakes):
    """A tool with the fake_gpu.cpp in `folder`: its text, and the calls."""
    folders = [str(Path(folder).resolve()), os.environ.get("LD_LIBRARY_PATH")]
    env = {f"FAKE_{name.upper()}": str(value) for name, value in fakes.items()}
    env |= {"LD_LIBRARY_PATH": ":".join(filter(None, folders))}
    done = run(tool, *arguments, env=os.environ | env)
    text = (done.stdout + done.stderr).decode()
    assert done.returncode == ("error: " in text), text
    return text, re.findall(r"^call (\w+)", text, re.MULTILINE)


class MockDriver:
    """Hands each call to the method of its name, and records what that returns.

    A call fails if its name, or its name and that value, are in `failing`.
    """

    def __init__(self, path):
        self.calls, self.failing, self.capture_mode = [], set(), 0
        self.handler = HANDLER(self.handle)
        self.stand_behind(path)

    def stand_behind(self, path):
        # Once it is loaded, the runtime's dlopen finds it by its soname.
        slot = ctypes.c_void_p.in_dll(ctypes.CDLL(str(path)), "mockHandler")
        slot.value = ctypes.cast(self.handler, ctypes.c_void_p).value

    def handle(self, name, arguments):
        name = name.decode().removesuffix("_v2")
        seen = getattr(self, name, lambda _: None)(arguments)
        self.calls.append((name, seen))
        return 999 if name in self.failing or (name, seen) in self.failing else 0

    def take(self):
        calls, self.calls = self.calls, []
        return calls

    def error_name(self, a):
        write(a[1], "P", ctypes.addressof(WORDS[0]))

    def error_text(self, a):
        write(a[1], "P", ctypes.addressof(WORDS[1]))

    def exchange_capture_mode(self, a):
        previous, (self.capture_mode,) = self.capture_mode, read(a[0], "i")
        write(a[0], "i", previous)
