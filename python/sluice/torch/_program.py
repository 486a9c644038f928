"""Writes, compiles and calls a function that holds one op of Sluice's."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from sluice._compiler import compile
from sluice._function import Function
from sluice._memory import get_torch_types

_ALIGNMENT = 16


def make_usable(tensor: Tensor) -> Tensor:
    """The tensor itself if compiled code can read it where it lies, else a copy."""
    is_aligned = tensor.data_ptr() % _ALIGNMENT == 0
    if is_aligned and tensor.is_contiguous() and not tensor.is_neg():
        return tensor
    return tensor.clone(memory_format=torch.contiguous_format)


def print_type(shape: Sequence[int], dtype: torch.dtype, dynamic: int = 0) -> str:
    """A tensor's type, with that many leading sizes left open."""
    if not (element := get_torch_types().get(dtype)):
        raise ValueError(f"Sluice has no type for {dtype}")
    sizes = ("?" if axis < dynamic else size for axis, size in enumerate(shape))
    return f"tensor<{''.join(f'{size}x' for size in sizes)}{element.mlir}>"


def _print_attribute(value: object) -> str:
    match value:
        case float():
            return f"{value:.9e} : f32"
        case int():
            return f"{value} : i64"
        case [*names] if all(str(name).isidentifier() for name in names):
            return str(names).replace("'", '"')
    raise ValueError(f"{value!r} is no list of names")


@functools.cache
def _compile(text: str, device: torch.device) -> Function:
    return compile(text, str(device))["main"]


class Program:
    """Collects operands in the order in which the op's syntax names them."""

    def __init__(self) -> None:
        self._tensors: list[Tensor] = []
        self._parameters: list[str] = []
        self._types: list[str] = []

    def add(self, name: str, tensor: Tensor, dynamic: int = 0) -> str:
        """Gives the operand's name in the IR."""
        type_ = print_type(tensor.shape, tensor.dtype, dynamic)
        self._tensors.append(tensor)
        self._types.append(type_)
        self._parameters.append(f'%{name}: {type_} {{sluice.name = "{name}"}}')
        return f"%{name}"

    def add_group(self, keyword: str, *tensors: Tensor | None, dynamic: int = 0) -> str:
        """Gives `keyword(operands)`, or nothing if there are none."""
        given = [tensor for tensor in tensors if tensor is not None]
        names = (
            self.add(f"{keyword}{i if len(given) > 1 else ''}", tensor, dynamic)
            for i, tensor in enumerate(given)
        )
        return f" {keyword}({', '.join(names)})" if given else ""

    def run(self, op: str, results: Sequence[str], **attributes: object) -> Any:
        """An attribute of `None` or `False` is left out, and `True` is a unit."""
        entries = ", ".join(
            name if value is True else f"{name} = {_print_attribute(value)}"
            for name, value in attributes.items()
            if value is not None and value is not False
        )
        names, types = (
            ", ".join(f"%{i}" for i in range(len(results))),
            ", ".join(results),
        )
        text = (
            f"func.func @main({', '.join(self._parameters)}) -> ({types}) {{\n"
            f"  {names} = {op} {{{entries}}} : ({', '.join(self._types)}) -> ({types})\n"
            f"  return {names} : {types}\n}}\n"
        )
        function = _compile(text, self._tensors[0].device)
        pairs = zip(function.arguments, self._tensors, strict=True)
        return function(*(t if p.is_donated else make_usable(t) for p, t in pairs))
