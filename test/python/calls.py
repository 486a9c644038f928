# RUN: %python %s %S/Inputs/functions.mlir cpu
# RUN: %if gpu %{ %python %s %S/Inputs/functions.mlir cuda %}
"""Calls on tensors of PyTorch, NumPy and plain DLPack, and what they refuse."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from support.errors import raises

import sluice
from sluice import _abi

source, device = sys.argv[1:]
library = sluice.compile(source, device)
scale, write, project = library["scale"], library["write"], library["project"]
torch.set_default_device(device)


class Foreign:
    """Has the protocol, and nothing else."""

    def __init__(self, tensor):
        self.__dlpack__ = tensor.__dlpack__
        self.__dlpack_device__ = tensor.__dlpack_device__


class Old(Foreign):
    """From before DLPack 1."""

    def __init__(self, tensor):
        super().__init__(tensor)
        self.__dlpack__ = lambda stream: tensor.__dlpack__(stream=stream)


def same(actual, expected):
    assert actual.tolist() == expected.tolist(), (actual, expected)


def check_signatures():
    assert list(library) == ["scale", "scalars", "write", "project"]
    assert scale.arguments[:2] == (
        sluice.Parameter("x", "float32", (None, 4), False, False),
        sluice.Parameter("by", "float32", (), True, False),
    )
    assert [p.is_donated for p in write.arguments + write.results] == [1, 0, 0, 0, 1]


def check_kinds_of_tensor(x, bias):
    kinds = [lambda t: t, Foreign, Old]
    if device == "cpu":
        kinds += [torch.Tensor.numpy, lambda t: Foreign(t.numpy())]
    for kind in kinds:
        for rows in x, x[1:], x[:0]:
            result = scale(kind(rows), 2, kind(bias))
            same(result, 2 * rows + bias)
            is_torch = kind is kinds[0] or device != "cpu"
            assert isinstance(result, torch.Tensor if is_torch else np.ndarray)
        with raises(ValueError, "'x' must be contiguous"):
            scale(kind(x.new_ones(4, 3).T), 2, bias)
        with raises(ValueError, "which Sluice lacks"):
            scale(kind(x.to(torch.uint8)), 2, bias)


def check_element_types():
    types = [f"tensor<3x{element.mlir}>" for element in _abi.TYPES]
    names, listed = [f"%a{i}" for i in range(len(types))], ", ".join(types)
    identity = sluice.compile(
        f"""func.func @main({", ".join(map(": ".join, zip(names, types, strict=True)))})
            -> ({listed}) {{ return {", ".join(names)} : {listed} }}""",
        device,
    )["main"]
    values = torch.tensor([1, 2, 4])
    tensors = [values.to(getattr(torch, p.dtype)) for p in identity.arguments]
    for given in tensors, [Foreign(tensor) for tensor in tensors]:
        results = identity(*given)
        for result, tensor in zip(identity(*results), tensors, strict=True):
            assert str(result.dtype).split(".")[-1] == str(tensor.dtype).split(".")[-1]
            same(result, tensor)


def check_scalars():
    call = library["scalars"]
    assert [t.item() for t in call(-128, True, 1.5)] == [-128, True, 1.5]
    given = np.int8(3), np.array(False), torch.tensor(2, device="cpu").bfloat16()
    assert [t.item() for t in call(*given)] == [3, False, 2]
    with raises(ValueError, "'arg0' is 128, too large for int8"):
        call(128, True, 1)
    with raises(TypeError, "'arg0' must be of type int8, but is 1.5"):
        call(1.5, True, 1)
    with raises(TypeError, "'arg1' must be of type bool, but is 2"):
        call(1, 2, 1)
    with raises(ValueError, "must have elements of type"):
        call(np.int64(1), True, 1)


def check_donation(x):
    cache, rows, slots = torch.zeros(2, 2, 1, 4), x[:2, None], torch.tensor([3, 0])
    returned, flat = write(cache, rows, slots)
    same(returned, rows)
    same(cache.view(4, 4), torch.stack([x[1], 0 * x[0], 0 * x[0], x[0]]))
    assert flat.shape == (4, 4) and flat.data_ptr() == cache.data_ptr()
    with raises(ValueError, "'cache' is written, and overlaps"):
        write(cache, cache[0], slots)
    _, flat = write(Foreign(cache), 2 * rows, slots)
    same(flat, cache.view(4, 4))
    assert flat[3, 1] == 2 * x[0, 1]
    if device == "cpu":
        frozen = cache.numpy()
        frozen.flags.writeable = False
        for given in frozen, Foreign(frozen):
            with raises(ValueError, "'cache' is updated in place, but is read-only"):
                write(given, rows, slots)


def check_binding(x, bias):
    own = bias.clone()
    bound = scale.bind({"layer.bias": own}).bind({"by": 3})
    assert [p.name for p in bound.arguments] == ["x"] and len(scale.arguments) == 3
    own += 1
    same(bound(x), 3 * x + bias + 1)
    # The bound memory outlives the tensor's hold on it.
    own.data = torch.zeros(4)
    litter = [torch.full((4,), 9.0) for _ in range(99)]
    same(bound(x), 3 * x + bias + 1)
    del litter
    with ThreadPoolExecutor(4) as threads:
        for i, result in enumerate(threads.map(bound, [x + i for i in range(50)])):
            same(result, 3 * (x + i) + bias + 1)
    with raises(TypeError, "scale has no argument 'by' to bind"):
        bound.bind({"by": 1})


def check_refusals(x, bias):
    with raises(TypeError, "scale takes 3 arguments, but got 1"):
        scale(x)
    with raises(TypeError, "'x' must be a DLPack tensor, but is a list"):
        scale([1.0], 1, bias)
    for message, wrong in (
        ("'x' must have rank 2, but has 9", x.view(3, 4, *[1] * 7)),
        ("dimension 1 of 'x' must be 4, but is 3", x.view(4, 3)),
        ("'x' must have elements of type", x.double()),
        ("'x' is not aligned to 16 bytes", x.flatten()[1:5].view(1, 4)),
        ("but is on meta", x.to("meta")),
        ("lazy negation", torch._neg_view(x)),
    ):
        with raises(ValueError, message):
            scale(wrong, 1, bias)
    if device == "cpu":
        with raises(ValueError, "which Sluice lacks"):
            scale(x.numpy().astype(">f4"), 1, bias)
    else:
        with raises(ValueError, "must be on cuda:0, but is on cpu"):
            scale(x, 1, bias.cpu())


def check_streams(x, bias):
    """A call waits for its own stream's work, and a graph can capture it."""
    with torch.cuda.stream(torch.cuda.Stream()):
        late = torch.zeros_like(x)
        torch.cuda._sleep(10**8)
        same(scale(late.add_(5), 1, bias), 5 + 0 * x + bias)
    rows, weight = torch.ones(2, 128).bfloat16(), torch.ones(8, 128).bfloat16()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = project(rows, weight)
    rows *= 3
    graph.replay()
    torch.testing.assert_close(result, torch.full((2, 8), 384.0), rtol=1e-2, atol=0)


x, bias = torch.arange(12.0).view(3, 4), torch.tensor([1.0, 2, 4, 8])
check_signatures()
check_kinds_of_tensor(x, bias)
check_element_types()
check_scalars()
check_donation(x)
check_binding(x, bias)
check_refusals(x, bias)
ones = torch.ones(8, 128).bfloat16()
torch.testing.assert_close(
    project(ones[:3], ones), torch.full((3, 8), 128.0), rtol=1e-2, atol=0
)
if device != "cpu":
    check_streams(x, bias)
