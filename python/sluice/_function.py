"""Calls a compiled function."""

import copy
import ctypes
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from sluice import _abi
from sluice._memory import Memory, choose_memory, view_scalar

_BYTE = _abi.TYPE_OF_NAME["int8"].code


@dataclass(frozen=True, slots=True)
class Parameter:
    """An argument or a result. A size of `None` is dynamic."""

    name: str
    dtype: str
    shape: tuple[int | None, ...]
    is_scalar: bool
    is_donated: bool


def _read_parameter(native: _abi.Parameter) -> Parameter:
    return Parameter(
        native.name.decode(errors="replace"),
        _abi.TYPE_OF_CODE[native.type].name,
        tuple(None if n == _abi.DYNAMIC else n for n in native.shape[: native.rank]),
        is_scalar=bool(native.flags & _abi.ON_HOST),
        is_donated=bool(native.flags & _abi.DONATED),
    )


class Function:
    """A function of a `Library`. Calling it gives its result, or a tuple of them."""

    name: str
    # Those that a call must give: what is bound is left out.
    arguments: tuple[Parameter, ...]
    results: tuple[Parameter, ...]
    # How many ranks call it together, or 0 if it needs no communicator.
    ranks: int

    def __init__(self, native: _abi.Function, target: str) -> None:
        results = native.results[: native.numResults]
        self.name, self.ranks = native.name.decode(errors="replace"), native.ranks
        self._all = tuple(map(_read_parameter, native.arguments[: native.numArguments]))
        self.arguments, self.results = self._all, tuple(map(_read_parameter, results))
        self._target, self._shapes, self._run = target, native.shapes, native.run
        self._results_type = _abi.Tensor * len(results)
        self._donors = {
            index: result.partner
            for index, result in enumerate(results)
            if result.flags & _abi.DONATED
        }
        self._reshaped = {
            index
            for index, donor in self._donors.items()
            if (shape := self.results[index].shape) != self._all[donor].shape
            or shape.count(None) > 1
        }
        tensors = (i for i, argument in enumerate(self._all) if not argument.is_scalar)
        self._first_tensor = next(tensors, None)
        # What `bind` changes. A call copies the first two, and fills in the rest.
        self._descriptors = bytes(_abi.TENSOR_BYTES * len(self._all))
        self._values: list[Any] = [None] * len(self._all)
        self._free = tuple(range(len(self._all)))
        self._owners: list[object] = []
        self._bound_on: str | None = None

    def __repr__(self) -> str:
        return f"<sluice.Function {self.name!r} for {self._target}>"

    def bind(self, values: Mapping[str, Any]) -> Self:
        """Gives a function without the named arguments, which cost its calls nothing.

        It keeps their addresses, and so sees later writes to their elements.
        """
        if unknown := values.keys() - {argument.name for argument in self.arguments}:
            raise TypeError(f"{self.name} has no argument '{min(unknown)}' to bind")
        indices = [i for i in self._free if self._all[i].name in values]
        bound = copy.copy(self)
        bound._values = self._merge(
            indices, (values[self._all[i].name] for i in indices)
        )
        tensors = [bound._values[i] for i in indices if not self._all[i].is_scalar]
        memory = self._choose_memory(tensors[0] if tensors else None, bool(tensors))
        descriptors, owners = self._describe(indices, bound._values, memory)
        # A tensor of PyTorch's may be given other memory, as by `Module.to`.
        owners += [
            t.untyped_storage() for t in tensors if hasattr(t, "untyped_storage")
        ]
        bound._descriptors, bound._owners = bytes(descriptors), self._owners + owners
        bound._bound_on = memory.name if tensors else self._bound_on
        bound._free = tuple(sorted(set(self._free) - set(indices)))
        bound.arguments = tuple(self._all[i] for i in bound._free)
        return bound

    def __call__(self, *arguments: Any) -> Any:
        if len(arguments) != len(self._free):
            expected, given = len(self._free), len(arguments)
            raise TypeError(f"{self.name} takes {expected} arguments, but got {given}")
        values = self._merge(self._free, arguments)
        first = self._first_tensor
        memory = self._choose_memory(None if first is None else values[first])
        inputs, _owners = self._describe(self._free, values, memory)
        outputs, size = self._results_type(), ctypes.c_size_t()
        _abi.check(self._shapes(inputs, outputs, size))
        results = self._place_results(inputs, outputs, values, memory)
        # On a GPU, PyTorch hands this memory only to later work on the same stream.
        _workspace, address = memory.allocate(_BYTE, (size.value,))
        with memory.activate():
            _abi.check(self._run(memory.stream, inputs, outputs, address, size))
        return results[0] if len(results) == 1 else tuple(results)

    def _merge(self, indices: Sequence[int], given: Iterable[Any]) -> list[Any]:
        values = self._values.copy()
        for index, value in zip(indices, given, strict=True):
            values[index] = value
        return values

    def _choose_memory(self, example: Any, must_agree: bool = True) -> Memory:
        memory = choose_memory(self._target, example)
        if must_agree and self._bound_on not in (None, memory.name):
            raise ValueError(
                f"{self.name} has arguments on {self._bound_on} and on {memory.name}"
            )
        return memory

    def _describe(
        self, indices: Sequence[int], values: Sequence[Any], memory: Memory
    ) -> tuple[ctypes.Array[_abi.Tensor], list[object]]:
        """Gives the descriptors with these arguments', and what must outlive them."""
        descriptors = (_abi.Tensor * len(values)).from_buffer_copy(self._descriptors)
        owners = []
        for index in indices:
            parameter, value = self._all[index], values[index]
            address, code, shape, owner = (
                view_scalar(parameter.name, value, parameter.dtype)
                if parameter.is_scalar
                else memory.view(parameter.name, value, parameter.is_donated)
            )
            if (rank := len(shape)) != len(parameter.shape):
                raise ValueError(
                    f"{self.name}: '{parameter.name}' must have rank "
                    f"{len(parameter.shape)}, but has {rank}"
                )
            offset = index * _abi.TENSOR_BYTES
            _abi.PACK_TENSOR[rank](descriptors, offset, address, code, rank, *shape)
            owners.append(owner)
        return descriptors, owners

    def _place_results(
        self,
        inputs: ctypes.Array[_abi.Tensor],
        outputs: ctypes.Array[_abi.Tensor],
        values: Sequence[Any],
        memory: Memory,
    ) -> list[Any]:
        results = []
        for index, output in enumerate(outputs):
            if (donor := self._donors.get(index)) is None:
                shape = output.shape[: output.rank]
                result, output.data = memory.allocate(output.type, shape)
            else:
                result, output.data = values[donor], inputs[donor].data
                if index in self._reshaped:
                    result = memory.reshape(result, output.shape[: output.rank])
            results.append(result)
        return results
