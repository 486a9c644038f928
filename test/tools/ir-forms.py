# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""Every tool reads IR in each form that people have it in."""

from pathlib import Path

from support.commands import succeeds

original = Path(__file__).parent / "Inputs/add.mlir"
text = original.read_text()
windows = "\ufeff" + text.replace("\n", "\r\n")


def printed(*flags, source=text):
    return succeeds("sluice-opt", *flags, input=source.encode())


# A resource that is aligned to 64 bytes asks the same of the file's buffer.
aligned = text.replace('"0x04', '"0x40')
forms = {
    "crlf": text.replace("\n", "\r\n").encode(),
    "cr": text.replace("\n", "\r").encode(),
    "no-final-newline": text.rstrip().encode(),
    "latin-1-comment": b"// caf\xe9\n" + text.encode(),
    "utf-8-mark": windows.encode(),
    "utf-16-le": windows.encode("utf-16-le"),
    "utf-16-be": windows.encode("utf-16-be"),
    "utf-32-le": windows.encode("utf-32-le"),
    "generic": printed("--mlir-print-op-generic"),
    "locations": printed("--mlir-print-debuginfo"),
    "bytecode": printed("--emit-bytecode"),
    "old-bytecode": printed("--emit-bytecode", "--emit-bytecode-version=1"),
}
expected = printed()
run = ["sluice-run", "--target=cpu", "--random", "--dynamic-size=2"]
result = succeeds(*run, original)

for name, data in forms.items():
    path = Path(f"{name} é.mlir")
    path.write_bytes(data)
    assert succeeds("sluice-opt", path) == expected, name
    assert succeeds("sluice-opt", input=data) == expected, name
    assert succeeds(*run, path) == result, name

data = printed("--emit-bytecode", source=aligned)
assert succeeds(*run, "-", input=data) == result
for data in forms["utf-16-le"], forms["bytecode"]:
    succeeds("sluice-compile", "-", "--target=cpu", "-o", "add.so", input=data)
    assert succeeds(*run, "add.so") == result
