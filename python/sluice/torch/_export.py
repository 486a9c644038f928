"""Exports PyTorch code, through torch-mlir, to IR that Sluice reads."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
import torch.distributed as dist

from sluice._errors import Error

_KEEP_ATTENTION = {
    "decomposition_table": {},
    "backend_legal_ops": ["aten.scaled_dot_product_attention"],
}
# torch-mlir has no lowering for collectives, and these passes insist on one.
_STRICT_PASSES = (
    "torch-reduce-op-variants",
    "torch-finalizing-backend-type-conversion",
    "torch-verify-linalg-on-tensors-backend-contract",
)


def import_torch_mlir() -> Any:
    """Imported late: `torch.ops.sluice` works without it."""
    try:
        import torch_mlir.fx
        import torch_mlir.passmanager
    except ImportError as error:
        raise Error("exporting needs torch-mlir: install sluice[torch]") from error
    return torch_mlir


class _Wrapper(torch.nn.Module):
    """torch.export takes modules only. This one has no parameters of its own."""

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__()
        self.call = functools.partial(function)

    def forward(self, *tensors: torch.Tensor) -> object:
        return self.call(*tensors)


def _lift_weights(
    module: torch.nn.Module, arguments: Mapping[str, torch.Tensor]
) -> tuple[Callable[..., object], dict[str, torch.Tensor]]:
    """Makes further arguments of what a checkpoint of the module would hold."""
    saved = module.state_dict().keys()
    tensors = (*module.named_parameters(), *module.named_buffers())
    weights = {name: tensor.detach() for name, tensor in tensors if name in saved}
    if both := weights.keys() & arguments.keys():
        raise ValueError(f"'{min(both)}' names an argument and a weight")

    def function(*tensors: torch.Tensor) -> object:
        given = dict(zip(weights, tensors[len(arguments) :], strict=True))
        return torch.func.functional_call(module, given, tensors[: len(arguments)])

    return function if weights else module, {**arguments, **weights}


@contextlib.contextmanager
def _world_of(ranks: int) -> Iterator[str]:
    """Gives the name of a process group of that size. No other rank need exist."""
    is_fake = not dist.is_initialized()
    if is_fake:
        dist.init_process_group("fake", rank=0, world_size=ranks)
    try:
        if dist.group.WORLD is None or dist.get_world_size() != ranks:
            raise ValueError(
                f"the world has {dist.get_world_size()} ranks, not {ranks}"
            )
        yield dist.group.WORLD.group_name
    finally:
        if is_fake:
            dist.destroy_process_group()


def lower(module: Any, *, keep_collectives: bool = False) -> None:
    """From torch-mlir's "raw" form to `linalg`. Collectives stay between casts."""
    parse = import_torch_mlir().passmanager.PassManager.parse
    with module.context:
        passes = parse(
            "builtin.module(torchdynamo-export-to-torch-backend-pipeline,"
            "torch-backend-to-linalg-on-tensors-backend-pipeline)"
        )
        if keep_collectives:
            strict = f"({'|'.join(_STRICT_PASSES)})({{[^}}]*}})?"
            passes = parse(re.sub(strict, "cse", str(passes)))
        passes.run(module.operation)


def _name_arguments(module: Any, names: Iterable[str]) -> None:
    ir = import_torch_mlir().ir
    with module.context:
        (main,) = module.body.operations
        main.attributes["arg_attrs"] = ir.ArrayAttr.get(
            [ir.DictAttr.get({"sluice.name": ir.StringAttr.get(n)}) for n in names]
        )


def print_portably(module: Any) -> str:
    """Prints torch-mlir's own ops in generic form, which any parser reads."""
    ir = import_torch_mlir().ir
    with ir.Context() as upstream:
        upstream.allow_unregistered_dialects = True
        generic = module.operation.get_asm(print_generic_op_form=True)
        return str(ir.Module.parse(generic))


def _declare_world(text: str, ranks: int, group: str) -> str:
    """A gather or a scatter says how many ranks there are. An all-reduce does not."""
    if re.search(r"c10d_functional\.(all_gather|reduce_scatter)", text):
        return text
    groups = f'sluice.process_groups = {{"{group}" = [0]}}'
    grid = f"  shard.grid @world(shape = {ranks}) {{{groups}}}\n"
    return re.sub(r"(?m)^(?=  func\.func )", grid, text, count=1)


def export(
    function: Callable[..., object],
    arguments: Mapping[str, torch.Tensor],
    *,
    dynamic: Mapping[str, Sequence[int]] | None = None,
    ranks: int = 0,
    keep_attention: bool = False,
) -> str:
    """Gives the IR of a function `main`, whose arguments carry their names.

    `arguments` are examples, in the function's order. A module's weights follow
    them. `dynamic` has the dimensions of each that may vary. With `ranks`, the
    function may use functional collectives on a world of that size.
    `keep_attention` exports attention as one op, not as products and a softmax.
    """
    torch_mlir, dynamic = import_torch_mlir(), dynamic or {}
    if unknown := dynamic.keys() - arguments.keys():
        raise ValueError(f"'dynamic' names '{min(unknown)}', which is no argument")
    if ranks and keep_attention:
        raise ValueError("'keep_attention' cannot be combined with 'ranks'")
    if isinstance(function, torch.nn.Module):
        function, arguments = _lift_weights(function, arguments)
    shapes = tuple(
        dict.fromkeys(dynamic.get(name, ()), torch.export.Dim.DYNAMIC)
        for name in arguments
    )
    with _world_of(ranks) if ranks else contextlib.nullcontext("") as group:
        module = torch_mlir.fx.export_and_import(
            _Wrapper(function),
            # One tensor under two names would be traced as one argument.
            *(tensor.detach() for tensor in arguments.values()),
            dynamic_shapes=(shapes,),
            output_type="raw" if ranks else "linalg-on-tensors",
            **(_KEEP_ATTENTION if keep_attention else {}),
        )
    if ranks:
        lower(module, keep_collectives=True)
    _name_arguments(module, arguments)
    text = print_portably(module)
    return _declare_world(text, ranks, group) if ranks else text
