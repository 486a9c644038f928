# UNSUPPORTED: sanitize
# RUN: rm -rf %t && mkdir %t
# RUN: %{mock} -Wl,-soname,libcuda.so.1 -o %t/libcuda.so.1
# RUN: sluice-compile %S/Inputs/launches.mlir --target=sm_90a -o %t/launches.so
# RUN: %python %s %t launches
# RUN: %python %s %t no-device
"""What a library asks of NVIDIA's driver, seen by a mock that runs nothing."""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.library import (
    BF16,
    DEVICE_ERROR,
    F32,
    I32,
    INCOMPATIBLE_LIBRARY,
    INVALID_ARGUMENT,
    NO_DEVICE,
    OK,
    Library,
    tensor,
)
from support.mock import MockDriver, read, write

X, OUT, CONSTANTS, STREAM, PRIMARY = 1 << 44, 1 << 45, 0xC000, 0x57, 0x100
MAP = bytes(range(128))
# The kernel's parameters: the map, two memrefs of rank 1, an i1 and an f32.
PARAMETERS = ["128s", *"QQqqq", *"QQqqq", "?", "f"]


class Driver(MockDriver):
    context, context_id, capability, shared_bytes = 0, 1, (9, 0), 232448
    cuGetErrorName = MockDriver.error_name
    cuGetErrorString = MockDriver.error_text
    cuThreadExchangeStreamCaptureMode = MockDriver.exchange_capture_mode

    def cuDeviceGetName(self, a):
        write(a[0], "5s", b"Mock")

    def cuDeviceGetAttribute(self, a):
        major, minor = self.capability
        write(a[0], "i", {16: 132, 75: major, 76: minor, 97: self.shared_bytes}[a[1]])

    def cuDevicePrimaryCtxRetain(self, a):
        write(a[0], "P", PRIMARY)

    def cuCtxGetCurrent(self, a):
        write(a[0], "P", self.context)

    def cuCtxSetCurrent(self, a):
        self.context = a[0]

    def cuCtxGetId(self, a):
        write(a[1], "Q", self.context_id)

    def cuModuleLoadData(self, a):
        write(a[0], "P", self.context_id)
        return "cubin" if ctypes.string_at(a[1], 4) == b"\x7fELF" else "ptx"

    def cuModuleGetFunction(self, a):
        write(a[0], "P", a[1] + 0xF00)
        return ctypes.string_at(a[2])

    def cuMemAlloc(self, a):
        write(a[0], "P", CONSTANTS)
        return a[1], self.capture_mode

    def cuMemcpyHtoDAsync(self, a):
        return a[0], read(a[1], "2i")

    def cuFuncSetAttribute(self, a):
        return a[1], a[2]

    def cuTensorMapEncodeTiled(self, a):
        write(a[0], "128s", MAP)
        arrays = map(read, a[4:8], ["2Q", "Q", "2I", "2I"])
        return (a[0] % 64, *a[1:4], *arrays, *a[8:12])

    def cuLaunchKernel(self, a):
        addresses = read(a[9], f"{len(PARAMETERS)}P")
        values = [value for (value,) in map(read, addresses, PARAMETERS)]
        return (*a[:9], *values)


folder, scenario = Path(sys.argv[1]), sys.argv[2]
driver = Driver(folder / "libcuda.so.1")
library = Library(folder / "launches.so")
scale = ctypes.c_float(2.5)


def arguments(rows):
    return [tensor(X, BF16, rows, 64), tensor(ctypes.addressof(scale), F32)]


def launch(rows):
    return library.run(
        "launch", arguments(rows), [tensor(OUT, I32, rows)], stream=STREAM
    )


def refuses(rows, status, message):
    assert launch(rows) == status and message in library.error(), library.error()
    return dict(driver.take())


library.shapes("launch", arguments(500), 1)
assert driver.take() == [], "computing shapes needs no GPU"

if scenario == "no-device":
    driver.failing = {"cuInit"}
    for _ in range(2):
        refuses(500, NO_DEVICE, "no usable GPU: cuInit failed with MOCK_ERROR: no")
    sys.exit()

# The first call loads the program into device 0's primary context.
assert launch(500) == OK, library.error()
first = dict(driver.take())
assert driver.context == PRIMARY and first["cuModuleGetFunction"] == b"tile_copy"
assert first["cuMemAlloc"] == (8, 2), "loading must use the relaxed capture mode"
assert driver.capture_mode == 0
assert first["cuMemcpyHtoDAsync"] == (CONSTANTS, (11, 22))
assert first["cuFuncSetAttribute"] == (8, 200000)
# Unsigned 16-bit elements, innermost dimension first, 64-byte swizzle.
described = (0, 1, 2, X, (64, 500), (128,), (32, 128), (1, 1), 0, 2, 3, 0)
assert first["cuTensorMapEncodeTiled"] == described, first
memrefs = (OUT, OUT, 0, 500, 1, CONSTANTS, CONSTANTS, 0, 2, 1)
launched = (0xF01, 132, 1, 1, 384, 1, 1, 200000, STREAM, MAP, *memrefs, True, 2.5)
assert first["cuLaunchKernel"] == launched, first

# Later calls neither load, allocate nor wait.
queries = ["cuCtxGetCurrent", "cuCtxGetId"]
assert launch(7) == OK
names = [name for name, _ in driver.take()]
assert names == [*queries, "cuTensorMapEncodeTiled", "cuLaunchKernel"], names
assert launch(0) == OK and [name for name, _ in driver.take()] == queries

assert launch(2**31 - 1) == OK and driver.take()
assert "cuLaunchKernel" not in refuses(2**31, INVALID_ARGUMENT, "2^31 or more")
driver.failing = {"cuLaunchKernel"}
refuses(7, DEVICE_ERROR, "launching tile_copy: cuLaunchKernel failed with MOCK_ERROR")

# A new context at the same address gets its own module, once however many ask.
driver.failing, driver.context_id = set(), 2
with ThreadPoolExecutor(8) as callers:
    assert set(callers.map(launch, [7] * 32)) == {OK}
calls = driver.take()
assert sum(name == "cuModuleLoadData" for name, _ in calls) == 1
assert {seen[0] for name, seen in calls if name == "cuLaunchKernel"} == {0xF02}

# A load that fails leaves nothing behind, and is tried again.
driver.failing, driver.context_id = {"cuMemAlloc"}, 3
assert "cuModuleUnload" in refuses(7, DEVICE_ERROR, "cuMemAlloc_v2 failed")
assert driver.capture_mode == 0
driver.failing = {("cuModuleLoadData", "cubin")}
assert launch(7) == OK and dict(driver.take())["cuModuleLoadData"] == "ptx"

driver.failing, driver.context_id, driver.shared_bytes = set(), 4, 101376
short = "it needs 200000 bytes of shared memory, but Mock (sm_90) has 101376"
assert "cuLaunchKernel" not in refuses(7, INCOMPATIBLE_LIBRARY, short)

for major, minor in (8, 6), (10, 0):
    driver.context_id, driver.capability = 5, (major, minor)
    message = f"Mock (sm_{major}{minor}) cannot run code for sm_90a"
    assert "cuModuleLoadData" not in refuses(7, INCOMPATIBLE_LIBRARY, message)
