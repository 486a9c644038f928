# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""Broken IR is an error with status 1, which leaves an existing output alone."""

import random
from pathlib import Path

from support.commands import fails, run, succeeds

original = Path(__file__).parent / "Inputs/add.mlir"
text = original.read_bytes()
bytecode = succeeds("sluice-opt", "--emit-bytecode", input=text)
broken, output = Path("broken"), Path("output")
TOOLS = [
    ["sluice-opt", "-o", output],
    ["sluice-compile", "--target=cpu", "-o", output],
    ["sluice-run", "--target=cpu", "--random", "--output", output],
]

output.write_text("old")
for message, data in {
    "broken:4:": text[: text.index(b"sluice.name")],
    "use of undeclared SSA value": text.replace(b"%a, %b", b"%a, %c"),
    "broken:6: found a NUL byte": text.replace(b"%y =", b"\0\0\0\0"),
    "broken:1: found a NUL byte": text.decode().encode("utf-16-le"),
    "UTF-16 text, but is truncated": text.decode().encode("utf-16")[:-1],
    "broken: invalid bytecode": bytecode[:-20],
    "is newer than": bytecode[:4] + b"\x7f" + bytecode[5:],
}.items():
    broken.write_bytes(data)
    for tool in TOOLS:
        fails(message, *tool, broken)
for tool in TOOLS:
    fails("missing: cannot read: No such file", *tool, "missing")
    fails(".: cannot read: Is a directory", *tool, ".")
assert output.read_text() == "old"
assert set(Path().iterdir()) == {broken, output}

for size in range(4, len(bytecode), 37):
    fails("invalid bytecode", "sluice-opt", input=bytecode[:size])

generator = random.Random(0)
for data in [bytecode] * 80 + [text] * 20:
    changed = bytearray(data)
    changed[generator.randrange(len(data))] = generator.randrange(256)
    done = run("sluice-opt", input=changed)
    assert done.returncode == 0 or (done.returncode == 1 and not done.stdout), done
    assert b"bug in Sluice" not in done.stderr, (changed, done)
