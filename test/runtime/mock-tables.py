# UNSUPPORTED: sanitize
# REQUIRES: rocksdb
# RUN: rm -rf %t && mkdir %t
# RUN: %{mock} -DMOCK_HIP -Wl,-soname,libamdhip64.so.7 -o %t/libamdhip64.so.7
# RUN: %python %s %t
"""A table's rows move on a stream of its own, on a mock of AMD's second GPU."""

import ctypes
import itertools
import sys
from pathlib import Path
from threading import get_ident

import numpy as np
from support.mock import write
from support.tables import Table, TableError, compile_table

sys.path.append(str(Path(__file__).parent / "Inputs"))
from cluster import HipCluster


class Driver(HipCluster):
    # Python forgets its thread-local values between the calls of a foreign thread.
    def hipSetDevice(self, a):
        devices[get_ident()] = a[0]

    def hipGetDevice(self, a):
        write(a[0], "i", devices[get_ident()])

    def handle(self, name, arguments):
        calls.setdefault(get_ident(), []).append(name.decode())
        return super().handle(name, arguments)

    def cuModuleGetFunction(self, a):
        names.append(ctypes.string_at(a[2]).decode().rsplit("_", 1)[0])
        write(a[0], "P", len(names))

    def cuLaunchKernel(self, a):
        launches.append((names[a[0] - 1], a[8] != 0, devices[get_ident()]))


folder, names, launches = Path(sys.argv[1]), [], []
calls = {}
driver = Driver(folder / "libamdhip64.so.7")
devices = {get_ident(): 1}
table = Table(compile_table(folder / "x", 99, 4, 32, "gfx942"), folder / "t", 4)
table.add_one(np.arange(33))
assert table.count()["disk_writes"] == 1
assert launches == [
    *[("table_move", True, 1), ("table_look_up", True, 1)],
    *[("embedding_find_bags", False, 1), ("embedding_sgd", False, 1)],
    ("table_move", True, 1),
], launches

# The row of the scratch pad is saved only after the caller's kernels.
order = ("cuEventRecord", "cuStreamWaitEvent", "cuLaunchKernel")
assert [name for name in driver.names() if name in order][-3:] == list(order)

# A copy that had to wait for the caller's kernels would stall the prefetch.
pairs = [pair for own in calls.values() for pair in itertools.pairwise(own)]
assert {x for x, y in pairs if y == "hipMemcpyDtoHAsync"} == {"hipStreamSynchronize"}

devices[get_ident()] = 0
try:
    table.add_one(np.arange(3))
    sys.exit("another GPU has used the table")
except TableError as error:
    assert "opened on another GPU" in str(error), error
table.close()
