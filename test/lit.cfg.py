import ctypes
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import lit.formats

settings = config.sluice
source = Path(settings["source"]).resolve()
build = Path(settings["build"]).resolve()
llvm = Path(settings["llvm_bin"])
venv = source / ".venv"

config.name = "Sluice"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test", ".py"]
config.excludes = ["Inputs", "support", "lit.cfg.py"]
config.test_source_root = str(source / "test")
config.test_exec_root = str(build / "test")

# The last entries find the ptxas that ./bootstrap installs from PyPI.
folders = [build / "bin", llvm, llvm.parent / "libexec/llvm", os.environ["PATH"]]
folders += venv.glob("lib/*/site-packages/nvidia/cu*/bin")
path = os.pathsep.join(map(str, folders))
config.environment["PATH"] = path
config.environment["PYTHONPATH"] = f"{source / 'test'}{os.pathsep}{source / 'python'}"
for name, value in os.environ.items():
    if name.upper().endswith("_PROXY") or name.startswith(
        (
            "CUDA_",
            "HF_",
            "HIP_",
            "HOME",
            "PIP_",
            "REQUESTS_",
            "ROCR_",
            "SLUICE_",
            "SSL_",
            "XDG_",
        )
    ):
        config.environment[name] = value
config.environment["SLUICE_CACHE_DIR"] = str(build / "test/cache")


def find_program(*names):
    """The first of `names` that this machine has."""
    return next(filter(None, (shutil.which(name, path=path) for name in names)), "")


def has_module(name):
    probe = f"import importlib.util as u; exit(not u.find_spec({name!r}))"
    return subprocess.run([python, "-c", probe], check=False).returncode == 0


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


python = find_program(settings["python"], str(venv / "bin/python"), sys.executable)
cc = find_program(settings["cc"], "cc")
cxx = find_program(settings["cxx"], "c++")
cmake = find_program(settings["cmake"], "cmake")
mpiexec = find_program(settings["mpiexec"], "mpiexec")
# As root, on few cores, and in a container with no network.
OPEN_MPI = (
    "OMPI_ALLOW_RUN_AS_ROOT=1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
    "OMPI_MCA_rmaps_base_oversubscribe=1",
    "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
    "OMPI_MCA_plm=isolated",
    "OMPI_MCA_pml=ob1",
    "OMPI_MCA_btl=self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism=none",
)

config.substitutions += [
    ("%python", shlex.quote(python)),
    ("%source", shlex.quote(str(source))),
    ("%build", shlex.quote(str(build))),
    ("%mpiexec", f"env {' '.join(OPEN_MPI)} {shlex.quote(mpiexec)}"),
    ("%cmake", shlex.quote(cmake)),
    (r"%cc\b", f"{shlex.quote(cc)} {settings['sanitize']}".strip()),
    (r"%cxx\b", f"{shlex.quote(cxx)} {settings['sanitize']}".strip()),
]

features = {
    "gpu": has_hopper(),
    "ptxas": find_program("ptxas"),
    "compute-sanitizer": find_program("compute-sanitizer"),
    "git": find_program("git"),
    "mlir-opt": find_program("mlir-opt"),
    "mpi": (build / "lib/libSluiceMpi.so").exists(),
    "rocksdb": (build / "lib/libSluiceStore.so").exists(),
    "mpi4py": has_module("mpi4py"),
    "torch-mlir": has_module("torch_mlir"),
    # A build folder that was copied elsewhere cannot install itself.
    "install": cmake and build == Path(settings["configured_in"]).resolve(),
    "sanitize": settings["sanitize"],
}
config.available_features.update(name for name, found in features.items() if found)

if settings["sanitize"]:
    # libMLIR is not instrumented, so it would not unpoison what LLVM's inline
    # allocators poison. The CUDA driver maps memory in ASan's shadow gap.
    config.environment["ASAN_OPTIONS"] = (
        "allow_user_poisoning=0:protect_shadow_gap=0:allocator_may_return_null=1"
        ":exitcode=99"
    )
    config.environment["UBSAN_OPTIONS"] = "print_stacktrace=1:exitcode=99"
