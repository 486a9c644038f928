"""Runs a few lines of lane-level IR as a kernel.

Besides MLIR, the lines may hold these, where EXPR is an affine expression of the
lane's number in the workgroup, `t`:

    <i32 EXPR>      an i32
    <is EXPR>       an i1: whether EXPR is 0
    <shared EXPR>   a pointer to that byte of shared memory
    <argN EXPR>     a pointer to that byte of input N
    <out EXPR>      a pointer to that byte of the result
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from support import harness
from support.harness import Array

_SHORTHAND = re.compile(r"<(i32|is|shared|arg\d+|out) ([^<>]+)>")


def _define(name: str, kind: str, expression: str, types: dict[str, str]) -> str:
    """Ops, on one line, that define `name`."""
    ops = (
        f"{name}.index = affine.apply affine_map<(t) -> ({expression})>(%t) "
        f"{name}.i32 = arith.index_cast {name}.index : index to i32 "
    )
    if kind == "i32":
        return ops + f"{name} = arith.addi {name}.i32, %zero : i32"
    if kind == "is":
        return ops + f"{name} = arith.cmpi eq, {name}.i32, %zero : i32"
    base, pointer = "%shared", "!llvm.ptr<3>"
    if kind != "shared":
        base, pointer = f"{name}.base", "!llvm.ptr<1>"
        ops += (
            f"{name}.address = memref.extract_aligned_pointer_as_index %{kind}"
            f" : {types[kind]} -> index "
            f"{name}.i64 = arith.index_cast {name}.address : index to i64 "
            f"{base} = llvm.inttoptr {name}.i64 : i64 to {pointer} "
        )
    return ops + (
        f"{name} = llvm.getelementptr {base}[{name}.i32]"
        f" : ({pointer}, i32) -> {pointer}, i8"
    )


@dataclass
class Kernel:
    body: str
    inputs: Sequence[Array] = ()
    #: The type of `%out`.
    result: str = "32xi32"
    lanes: int = 32
    workgroups: int = 1
    #: The workgroups of a cluster.
    cluster: int = 1
    shared_bytes: int = 1024
    #: For each tensor map `%mapN`: "argN" or "out", and the box.
    maps: Sequence[tuple[str, int, int]] = ()

    def source(self) -> str:
        types = {
            f"arg{i}": harness.tensor_type(array).replace("tensor", "memref")
            for i, array in enumerate(self.inputs)
        }
        inputs = ", ".join(f"%{name}: {type}" for name, type in types.items())
        types["out"] = out = f"memref<{self.result}>"
        operands = [f"%{name}: {type}" for name, type in types.items()]
        parameters, maps = list(operands), []
        for i, (matrix, *box) in enumerate(self.maps):
            operands.append(f"%map{i}: !llvm.ptr")
            parameters.append(f"{operands[-1]} {{llvm.byval = !llvm.array<128 x i8>}}")
            maps.append(
                f"%map{i} = sluice_tile.tensor_map %{matrix} box {box}"
                f" : {types[matrix]} -> !llvm.ptr"
            )

        definitions: list[str] = []

        def expand(match: re.Match[str]) -> str:
            name = f"%short{len(definitions)}"
            definitions.append(_define(name, match[1], match[2], types))
            return name

        body = _SHORTHAND.sub(expand, self.body)
        attributes = ""
        if self.cluster > 1:
            attributes = (
                f"attributes {{nvvm.cluster_dim = array<i32: {self.cluster}, 1, 1>}}"
            )
        return f"""module attributes {{gpu.container_module}} {{
  gpu.module @kernels {{
    llvm.mlir.global external @shared() {{addr_space = 3 : i32, alignment = 1024}}
        : !llvm.array<0 x i8>
    gpu.func @kernel({", ".join(parameters)}) kernel {attributes} {{
      %t = gpu.thread_id x
      %zero = arith.constant 0 : i32
      %shared = llvm.mlir.addressof @shared : !llvm.ptr<3>
      {" ".join(definitions)}
      {body}
      gpu.return
    }}
  }}
  func.func @main({inputs}) -> {out} {{
    %one = arith.constant 1 : index
    %lanes = arith.constant {self.lanes} : index
    %workgroups = arith.constant {self.workgroups} : index
    %bytes = arith.constant {self.shared_bytes} : i32
    %out = memref.alloc() : {out}
    {" ".join(maps)}
    gpu.launch_func @kernels::@kernel blocks in (%workgroups, %one, %one)
        threads in (%lanes, %one, %one) dynamic_shared_memory_size %bytes
        args({", ".join(operands)})
    return %out : {out}
  }}
}}
"""

    def run(self, target: str) -> Array:
        return harness.run(self.source(), self.inputs, target).results[0]

    def gives(self, target: str, expected: Array) -> None:
        np.testing.assert_array_equal(self.run(target), expected)

    def fails(self, target: str, *patterns: str) -> None:
        """Expects an error that matches each pattern.

        In one, `@name` stands for the location of the line that ends in `// name`.
        """
        source = self.source()
        errors = harness.run(source, self.inputs, target, status=1).stderr
        assert "bug in Sluice" not in errors, errors

        def locate(match: re.Match[str]) -> str:
            line = source[: source.index(f"// {match[1]}\n")].count("\n") + 1
            return rf"\S*program\.mlir:{line}:\d+:"

        for pattern in patterns:
            assert re.search(re.sub(r"@(\w+)", locate, pattern), errors), (
                f"expected {pattern!r} in:\n{errors}"
            )
