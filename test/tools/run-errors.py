# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""Each bad input to sluice-run names its cause, and leaves the output alone."""

import os
import random
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from support.commands import fails, run, succeeds

source = Path(__file__).parent / "Inputs/signatures.mlir"
succeeds("sluice-compile", source, "--target=cpu", "-o", "pair.so")
output = Path("out.safetensors")
output.write_text("old")
PAIR = ["sluice-run", "pair.so", "--entry=pair"]


def refuses(message, *inputs):
    fails(message, *PAIR, f"--output={output}", *(f"--input={i}" for i in inputs))


good = np.ones((2, 3), np.float32)
np.save("good.npy", good)
np.save("wide.npy", np.ones((2, 4), np.float32))
np.save("flat.npy", np.ones(3, np.float32))
np.save("tall.npy", np.ones((5, 3), np.float32))
np.save("double.npy", np.ones((2, 3)))
np.save("pickle.npy", np.array([{}]))
np.savez("archive.npz", a=good)
save_file({"a": good, "arg1": good}, "good.st")
save_file({"a": good.astype(np.uint32)}, "unsigned.st")
save_file({"typo": good}, "typo.st")
Path("short.npy").write_bytes(Path("good.npy").read_bytes()[:-1])
Path("short.st").write_bytes(Path("good.st").read_bytes()[:-1])
Path("empty.st").touch()
Path("text.npy").write_text("1, 2, 3")
Path("pointer.st").write_text("version https://git-lfs.github.com/spec/v1\n")

refuses(
    "wide.npy: wrong shape for argument 1 ('arg1'): "
    "expected tensor<?x3xf32>, found tensor<2x4xf32>",
    "good.npy",
    "wide.npy",
)
refuses("found tensor<3xf32>", "flat.npy")
refuses("wrong element type for argument 0 ('a')", "double.npy")
refuses("found tensor<2x3x'U32'>", "unsigned.st")
refuses("calling 'pair': ", "good.npy", "tall.npy")
refuses("no input for argument 1 ('arg1')", "good.npy")
refuses("(typo.st has 'typo')", "typo.st")
refuses("good.npy: one input too many", "good.st", "good.npy")
refuses("good.st and good.st both have a tensor 'a'", "good.st", "good.st")
refuses("short.npy: invalid npy: truncated: expected 24 bytes", "short.npy")
refuses("short.st: invalid safetensors: tensor 'arg1': truncated", "short.st")
refuses("empty.st: invalid safetensors: truncated", "empty.st")
refuses("text.npy: invalid npy: expected the magic string", "text.npy")
refuses("found the type '|O'", "pickle.npy")
refuses("found a zip archive", "archive.npz")
refuses("found a Git LFS pointer", "pointer.st")
refuses("missing.npy: cannot read: No such file", "missing.npy")
assert output.read_text() == "old"

fails("no/out: cannot write", *PAIR, "--random", "--output=no/out")
fails("as safetensors, not npy", *PAIR, "--random", "--output=out.npy")
fails("out of memory: 'a' needs", *PAIR, "--random", f"--dynamic-size={2**50}")
fails("overflows", *PAIR, "--random", f"--dynamic-size={2**62}")
fails("0 or more, found -1", *PAIR, "--random", "--dynamic-size=-1")
fails("--check needs the program's IR", *PAIR, "--check")
fails("expected a library for 'sm_90a', found one for 'cpu'", *PAIR, "--target=sm_90a")
fails("may be indices", "sluice-run", "pair.so", "--entry=indices", "--random")
fails("no function 'main'; --entry takes one of 'pair', ", "sluice-run", "pair.so")
fails("no public function", "sluice-run", "-", input=b"")
fails("unknown target 'z80'; the targets are cpu", "sluice-run", source, "--target=z80")
fails("'nothing'", "sluice-run", source, "--disable=nothing")

# With no GPU, the default is the CPU, and asking for one is an error.
no_gpu = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
command = ["sluice-run", source, "--entry=pair", "--random"]
assert b"running on cpu (" in run(*command, env=no_gpu).stderr
fails("cannot run code for 'sm_90a': ", *command, "--target=sm_90a", env=no_gpu)

generator = random.Random(0)
for name in ["good.npy", "good.st"] * 20:
    data = bytearray(Path(name).read_bytes())
    data[generator.randrange(80)] = generator.choice(b"\0\xff-9[{\"',")
    done = run(*PAIR, "--input=-", "--random", "--dynamic-size=2", input=data)
    assert done.returncode in (0, 1) and b"bug in Sluice" not in done.stderr, done
