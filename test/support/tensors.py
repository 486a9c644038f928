"""Builds upstream ops into a `Batch`, and computes the same in NumPy."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from support.harness import DTYPES, Array, Batch, Value, opt, tensor_type


def _list(items: Sequence[object]) -> str:
    return f"[{', '.join(map(str, items))}]"


@dataclass
class Tensor:
    """A value of a batch, with the elements that it should have."""

    batch: Batch
    value: Value
    array: Array

    @staticmethod
    def argument(batch: Batch, array: Array, dynamic: Sequence[int] = ()) -> "Tensor":
        return Tensor(batch, batch.argument(array, dynamic), array)

    @property
    def element(self) -> str:
        return tensor_type(self.array.ravel()[:0])[len("tensor<0x") : -1]

    @property
    def dynamic(self) -> list[int]:
        sizes = re.findall(r"(\?|\d+)x", self.value.type)
        return [dim for dim, size in enumerate(sizes) if size == "?"]

    def size(self, dim: int) -> Value:
        (index,) = self.batch.add(f"arith.constant {dim} : index", "index")
        op = f"tensor.dim {self.value}, {index} : {self.value.type}"
        return self.batch.add(op, "index")[0]

    def derive(self, op: str, array: Array, dynamic: Sequence[int]) -> "Tensor":
        """Adds an op whose text ends just before its result's type."""
        type = tensor_type(array, dynamic)
        return Tensor(self.batch, self.batch.add(f"{op} {type}", type)[0], array)

    def empty(self, array: Array, sizes: dict[int, Value]) -> Value:
        operands = ", ".join(str(sizes[dim]) for dim in sorted(sizes))
        return self.derive(f"tensor.empty({operands}) :", array, list(sizes)).value

    def slice(self, dim: int, start: int, stop: int, step: int = 1) -> "Tensor":
        array = self.array.take(range(start, stop, step), dim)
        axes = range(array.ndim)
        offsets = [start if i == dim else 0 for i in axes]
        sizes = [self.size(i) if i in self.dynamic else array.shape[i] for i in axes]
        strides = [step if i == dim else 1 for i in axes]
        place = " ".join(map(_list, (offsets, sizes, strides)))
        op = f"tensor.extract_slice {self.value}{place} : {self.value.type} to"
        return self.derive(op, array, self.dynamic)

    def split(self, dim: int, *parts: int) -> "Tensor":
        """Of a dynamic dimension, the part that is given as -1 stays dynamic."""
        shape, rank = self.array.shape, self.array.ndim
        array = self.array.reshape(*shape[:dim], *parts, *shape[dim + 1 :])
        groups = [[i if i < dim else i + len(parts) - 1] for i in range(rank)]
        groups[dim] = list(range(dim, dim + len(parts)))
        sizes: dict[int, Value] = {groups[i][0]: self.size(i) for i in self.dynamic}
        if dim in self.dynamic:
            constant = f"arith.constant {-int(np.prod(parts))} : index"
            (others,) = self.batch.add(constant, "index")
            divide = f"arith.divui {sizes.pop(dim)}, {others} : index"
            (sizes[dim + parts.index(-1)],) = self.batch.add(divide, "index")
        output = _list([sizes.get(i, size) for i, size in enumerate(array.shape)])
        op = f"tensor.expand_shape {self.value} {groups} output_shape {output}"
        return self.derive(f"{op} : {self.value.type} into", array, list(sizes))

    def join(self, dim: int) -> "Tensor":
        """Makes one dimension of `dim` and the next."""
        shape = self.array.shape
        size = shape[dim] * shape[dim + 1]
        array = self.array.reshape(*shape[:dim], size, *shape[dim + 2 :])
        groups = [[i if i < dim else i + 1] for i in range(array.ndim)]
        groups[dim] = [dim, dim + 1]
        op = f"tensor.collapse_shape {self.value} {groups} : {self.value.type} into"
        return self.derive(op, array, [i - (i > dim) for i in self.dynamic])

    def transpose(self, *order: int) -> "Tensor":
        array = self.array.transpose(order)
        sizes = {order.index(dim): self.size(dim) for dim in self.dynamic}
        empty = self.empty(array, sizes)
        op = f"linalg.transpose ins({self.value} : {self.value.type}) "
        op += f"outs({empty} : {empty.type}) permutation = {list(order)}"
        return Tensor(self.batch, self.batch.add(op, empty.type)[0], array)

    def rows(self, indices: "Tensor") -> "Tensor":
        """`self[indices]` of a matrix, as torch-mlir spells it."""
        array = self.array[indices.array]
        body = f"""%row = arith.index_cast %a : {indices.element} to index
            %column = linalg.index 1 : index
            %r = tensor.extract {self.value}[%row, %column] : {self.value.type}"""
        return generic(body, array, indices.split(0, -1, 1))


def concat(dim: int, *parts: Tensor) -> Tensor:
    array = np.concatenate([part.array for part in parts], dim)
    values = ", ".join(part.value.name for part in parts)
    types = ", ".join(part.value.type for part in parts)
    op = f"tensor.concat dim({dim}) {values} : ({types}) ->"
    return parts[0].derive(op, array, parts[0].dynamic)


def generic(body: str, array: Array, *inputs: Tensor) -> Tensor:
    """`body` computes `%r` from `%a`, `%b`, ..., which broadcast as in NumPy."""
    loops = [f"d{i}" for i in range(array.ndim)]
    maps, sizes = [], {}
    for tensor in inputs:
        first, indices = array.ndim - tensor.array.ndim, []
        for dim, size in enumerate(tensor.array.shape):
            stretches = size == 1 and dim not in tensor.dynamic
            indices.append("0" if stretches else loops[first + dim])
        maps.append(indices)
        sizes |= {first + dim: tensor.size(dim) for dim in tensor.dynamic}
    output = Tensor(inputs[0].batch, inputs[0].empty(array, sizes), array)
    texts = [f"affine_map<({','.join(loops)}) -> ({','.join(m)})>" for m in maps]
    texts.append(f"affine_map<({','.join(loops)}) -> ({','.join(loops)})>")
    arguments = [
        f"%{name}: {x.element}" for name, x in zip("abcd", inputs, strict=False)
    ]
    op = f"""linalg.generic {{indexing_maps = {_list(texts)},
        iterator_types = {_list(['"parallel"'] * array.ndim)}}}
      ins({", ".join(x.value.name for x in inputs)}
        : {", ".join(x.value.type for x in inputs)})
      outs({output.value} : {output.value.type}) {{
    ^bb0({", ".join(arguments)}, %unused: {output.element}):
      {body}
      linalg.yield %r : {output.element}
    }} ->"""
    return output.derive(op, array, list(sizes))


def apply(op: str, function: Callable[..., Array], *inputs: Tensor) -> Tensor:
    """One float op, rounded to the type of its operands."""
    exact = function(*(x.array.astype(np.float64) for x in inputs))
    operands = ", ".join(f"%{name}" for name in "abcd"[: len(inputs)])
    body = f"%r = {op} {operands} : {inputs[0].element}"
    return generic(body, exact.astype(inputs[0].array.dtype), *inputs)


def add(x: Tensor, y: Tensor) -> Tensor:
    return apply("arith.addf", np.add, x, y)


def multiply(x: Tensor, y: Tensor) -> Tensor:
    return apply("arith.mulf", np.multiply, x, y)


def convert(x: Tensor, element: str) -> Tensor:
    array = x.array.astype(DTYPES[element])
    op = "extf" if array.itemsize > x.array.itemsize else "truncf"
    return generic(f"%r = arith.{op} %a : {x.element} to {element}", array, x)


def count_launches(batch: Batch, target: str) -> int:
    """The kernels of a batch that should need none but tile kernels."""
    bufferized = opt(
        batch.source(),
        "--sluice-optimize",
        "--sluice-check-shapes",
        f"--sluice-outline-fusions=target={target}",
        "--resolve-ranked-shaped-type-result-dims",
        "--canonicalize",
        "--sluice-bufferize",
        "--canonicalize",
    )
    ops = re.findall(
        r"^ *(linalg\.\w+|memref\.copy|sluice[._][\w.]+)", bufferized, re.M
    )
    launches = [
        op for op in ops if op in ("sluice_tile.launch", "sluice.scaled_matmul")
    ]
    assert all(op.startswith("sluice_tile") for op in set(ops) - set(launches)), ops
    # Of a matmul's variants, which write one buffer, only one runs.
    outputs = re.findall(r"sluice_tile.launch @\w*matmul.* outs\((.*)\)", bufferized)
    return len(launches) - len(outputs) + len(set(outputs))
