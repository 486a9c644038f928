"""Calls a compiled function on PyTorch's tensors, of 16 bits an element."""

import torch

from support.library import BF16, I16, OK, tensor


class Call:
    """One call, with its results and workspace. Result i has argument i's type."""

    def __init__(self, library, name, arguments, types):
        self.library, self.name = library, name
        self.arguments = [
            tensor(x.data_ptr(), {"bf16": BF16, "i16": I16}[element], *x.shape)
            for x, element in zip(arguments, types, strict=True)
        ]
        self.outputs, size = library.shapes(name, self.arguments, len(arguments))
        self.workspace = torch.empty(size, dtype=torch.int8)
        self.results = [
            torch.zeros(y.shape[: y.rank], dtype=x.dtype)
            for x, y in zip(arguments, self.outputs, strict=True)
        ]
        for output, result in zip(self.outputs, self.results, strict=True):
            output.data = result.data_ptr()

    def enqueue(self):
        workspace = self.workspace.data_ptr(), len(self.workspace)
        stream = torch.cuda.current_stream().cuda_stream
        return self.library.run(
            self.name, self.arguments, self.outputs, workspace, stream
        )

    def __call__(self):
        assert self.enqueue() == OK, self.library.error()
