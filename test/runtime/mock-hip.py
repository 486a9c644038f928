# UNSUPPORTED: sanitize
# RUN: rm -rf %t && mkdir %t
# RUN: %{mock} -DMOCK_HIP -Wl,-soname,libamdhip64.so.6 -o %t/libamdhip64.so.6
# RUN: sluice-compile %S/Inputs/hip-launch.mlir --target=gfx950 -o %t/launch.so
# RUN: %python %s %t no-device
#
# A newer HIP on the library path must not displace the one in the process.
# RUN: echo 'int old;' | %cc -x c -shared - -o %t/libamdhip64.so.7
# RUN: env LD_LIBRARY_PATH=%t %python %s %t launches
"""What a library asks of HIP, seen by a mock that runs nothing."""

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

X, OUT, CONSTANTS, STREAM = 1 << 44, 1 << 45, 0xC000, 0x57
EM_AMDGPU = 224
# The kernel's parameters: two memrefs of rank 1 and an f32.
PARAMETERS = [*"QQqqq", *"QQqqq", "f"]


class Driver(MockDriver):
    device, chip, shared_bytes = 0, b"gfx950:sramecc+:xnack-", 163840
    hipDrvGetErrorName = MockDriver.error_name
    hipDrvGetErrorString = MockDriver.error_text
    hipThreadExchangeStreamCaptureMode = MockDriver.exchange_capture_mode

    def hipGetDevice(self, a):
        write(a[0], "i", self.device)

    def hipDeviceGetName(self, a):
        write(a[0], "5s", b"Mock")

    def hipGetDevicePropertiesR0600(self, a):
        write(a[0], "1160s256s56s", b"\1" * 1160, self.chip, b"\1" * 56)
        return a[1]

    def hipDeviceGetAttribute(self, a):
        write(a[0], "i", {63: 304, 74: self.shared_bytes}[a[1]])

    def hipModuleLoadData(self, a):
        write(a[0], "P", self.device + 1)
        return read(a[1], "4s14xH")

    def hipModuleGetFunction(self, a):
        write(a[0], "P", a[1] + 0xF00)
        return ctypes.string_at(a[2])

    def hipMalloc(self, a):
        write(a[0], "P", CONSTANTS)
        return a[1], self.capture_mode

    def hipStreamCreateWithFlags(self, a):
        write(a[0], "P", STREAM + 1)
        return a[1]

    def hipMemcpyHtoDAsync(self, a):
        return a[0], read(a[1], "2i"), a[2], a[3]

    def hipStreamSynchronize(self, a):
        return a[0], self.capture_mode

    def hipModuleLaunchKernel(self, a):
        addresses = read(a[9], f"{len(PARAMETERS)}P")
        values = [value for (value,) in map(read, addresses, PARAMETERS)]
        return (*a[:9], *values, a[10])


folder, scenario = Path(sys.argv[1]), sys.argv[2]
driver = Driver(folder / "libamdhip64.so.6")
library = Library(folder / "launch.so")
scale = ctypes.c_float(2.5)


def launch(rows):
    arguments = [tensor(X, BF16, rows, 64), tensor(ctypes.addressof(scale), F32)]
    return library.run("launch", arguments, [tensor(OUT, I32, rows)], stream=STREAM)


def refuses(rows, status, message):
    assert launch(rows) == status and message in library.error(), library.error()
    return dict(driver.take())


if scenario == "no-device":
    driver.failing = {"hipInit"}
    for _ in range(2):
        refuses(500, NO_DEVICE, "no usable GPU: hipInit failed with MOCK_ERROR: no")
    sys.exit()

# The first call loads the program, in a way that disturbs no capture.
assert launch(500) == OK, library.error()
first = dict(driver.take())
assert first["hipModuleLoadData"] == (b"\x7fELF", EM_AMDGPU)
assert first["hipModuleGetFunction"] == b"tile_copy"
assert first["hipMalloc"] == (8, 2) and first["hipStreamCreateWithFlags"] == 1
assert first["hipMemcpyHtoDAsync"] == (CONSTANTS, (11, 22), 8, STREAM + 1)
assert first["hipStreamSynchronize"] == (STREAM + 1, 2) and driver.capture_mode == 0
memrefs = (OUT, OUT, 0, 500, 1, CONSTANTS, CONSTANTS, 0, 2, 1)
launched = (0xF01, 500, 1, 304, 256, 1, 1, 100000, STREAM, *memrefs, 2.5, 0)
assert first["hipModuleLaunchKernel"] == launched, first

# Later calls neither load, allocate nor wait.
assert launch(7) == OK
assert [name for name, _ in driver.take()] == ["hipGetDevice", "hipModuleLaunchKernel"]
assert launch(0) == OK and [name for name, _ in driver.take()] == ["hipGetDevice"]

# A dimension has fewer than 2^32 threads.
assert launch(2**24 - 1) == OK and driver.take()
too_many = "cannot run a grid of 16777216x1x304 blocks of 256x1x1 threads"
assert "hipModuleLaunchKernel" not in refuses(2**24, INVALID_ARGUMENT, too_many)
driver.failing = {"hipModuleLaunchKernel"}
refuses(7, DEVICE_ERROR, "launching tile_copy: hipModuleLaunchKernel failed with MOCK")

# Each device gets its own module, once however many ask, and keeps it.
driver.failing, driver.device = set(), 1
with ThreadPoolExecutor(8) as callers:
    assert set(callers.map(launch, [7] * 32)) == {OK}
driver.device = 0
assert launch(7) == OK
calls = driver.take()
assert sum(name == "hipModuleLoadData" for name, _ in calls) == 1
assert dict(calls)["hipGetDevicePropertiesR0600"] == 1
functions = [seen[0] for name, seen in calls if name == "hipModuleLaunchKernel"]
assert functions == [0xF02] * 32 + [0xF01]

# A load that fails leaves nothing behind, and is tried again.
driver.device = 2
for failing, released in (
    ("hipModuleLoadData", set()),
    ("hipModuleGetFunction", {"hipModuleUnload"}),
    ("hipMalloc", {"hipModuleUnload"}),
    ("hipMemcpyHtoDAsync", {"hipModuleUnload", "hipFree", "hipStreamDestroy"}),
):
    driver.failing = {failing}
    calls = refuses(7, DEVICE_ERROR, f"{failing} failed with MOCK_ERROR: no")
    assert calls.keys() & {"hipModuleUnload", "hipFree", "hipStreamDestroy"} == released
    assert driver.capture_mode == 0
driver.failing = set()
assert launch(7) == OK and driver.take()

driver.device, driver.shared_bytes = 3, 65536
short = "it needs 100000 bytes of shared memory, but Mock (gfx950) has 65536"
assert "hipModuleLaunchKernel" not in refuses(7, INCOMPATIBLE_LIBRARY, short)

driver.device = 4
for chip in "gfx942", "gfx95", "gfx9500":
    driver.chip = chip.encode() + b":xnack-"
    message = f"Mock ({chip}) cannot run code for gfx950"
    assert "hipModuleLoadData" not in refuses(7, INCOMPATIBLE_LIBRARY, message)
