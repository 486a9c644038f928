import ctypes
import os
import shutil
from pathlib import Path

import lit.formats

config.name = "Sluice"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test", ".py"]
config.excludes = ["Inputs", "support", "lit.cfg.py"]

source = Path(config.sluice_source_dir)
build = Path(config.sluice_build_dir)
config.test_source_root = str(source / "test")
config.test_exec_root = str(build / "test")

config.environment["PATH"] = os.pathsep.join(
    [str(build / "bin"), config.llvm_tools_dir, os.environ["PATH"]]
)
config.environment["PYTHONPATH"] = str(source / "test")
for name, value in os.environ.items():
    if name.startswith(("HF_", "CUDA_", "SSL_", "REQUESTS_")) or name == "HOME":
        config.environment[name] = value

config.substitutions += [
    ("%python", config.python),
    ("%source", str(source)),
    ("%build", str(build)),
]


def has_hopper():
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    major, compute_capability_major = ctypes.c_int(), 75
    if cuda.cuInit(0) != 0:
        return False
    cuda.cuDeviceGetAttribute(ctypes.byref(major), compute_capability_major, 0)
    return major.value == 9


if has_hopper():
    config.available_features.add("gpu")
for tool in ("ptxas", "compute-sanitizer"):
    if shutil.which(tool):
        config.available_features.add(tool)
