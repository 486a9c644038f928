# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""IR within the limits works, and IR past them is refused before it is parsed."""

from pathlib import Path

from support.commands import fails, succeeds


def attribute(value, aliases=""):
    return f"{aliases}module attributes {{test.a = {value}}} {{}}"


def chain(sigil, first, step, n):
    lines = [f"{sigil}a0 = {first}\n"]
    lines += [f"{sigil}a{i + 1} = {step.format(f'{sigil}a{i}')}\n" for i in range(n)]
    return attribute(f"{sigil}a{n}", "".join(lines))


def affine(expression):
    return attribute(f"affine_map<(d0)[s0] -> ({expression})>")


DEEP = {
    "regions": lambda n: "module {" * n + "}" * n,
    "arrays": lambda n: attribute("[" * n + "]" * n),
    "types": lambda n: attribute("tuple<" * n + ">" * n),
    "attribute aliases": lambda n: chain("#", "0", "[{}]", n),
    "type aliases": lambda n: chain("!", "i1", "tuple<{}>", n),
    "locations": lambda n: chain("#", "loc(unknown)", 'loc("f"({}))', n // 2),
    "affine products": lambda n: affine("d0" + " floordiv s0" * n),
    "affine sums": lambda n: affine("d0" + " + s0 + d0" * (n // 2)),
    "affine negations": lambda n: affine("- " * n + "d0"),
}
TOOLS = [["sluice-opt"], ["sluice-run"], ["sluice-compile", "--target=cpu", "-o=x.so"]]

path = Path("deep.mlir")
for make in DEEP.values():
    path.write_text(make(500))
    succeeds("sluice-opt", path, "--canonicalize", "--mlir-print-debuginfo")
    succeeds("sluice-opt", input=succeeds("sluice-opt", path, "--emit-bytecode"))
    path.write_text(make(100_000))
    for tool in TOOLS:
        fails("nests deeper than the limit of 512", *tool, path)

path.write_text(chain("#", "0", "[{0}, {0}]", 60))
fails("deep.mlir:20:15: alias '#a19' stands for more than", "sluice-opt", path)

with path.open("wb") as file:
    file.truncate(2**31 + 1)
for tool in TOOLS:
    fails("larger than the limit of 2147483648 bytes", *tool, path)
path.unlink()
