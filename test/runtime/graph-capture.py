# REQUIRES: gpu
# UNSUPPORTED: sanitize
# RUN: %python %s %t
"""A CUDA graph captures even a function's first call, which loads its kernels."""

import sys
from pathlib import Path

import torch
from support.library import F32, OK, Library, tensor

source = Path(sys.argv[1] + ".mlir")
source.write_text("""
!rows = tensor<?x4xf32>
func.func @twice(%x: !rows) -> !rows {
  %w = arith.constant dense<[[0., 1., 0., 0.], [0., 0., 1., 0.], [0., 0., 0., 1.],
                             [2., 0., 0., 0.]]> : tensor<4x4xf32>
  %h = sluice.scaled_matmul %x, %w : (!rows, tensor<4x4xf32>) -> !rows
  %y = sluice.scaled_matmul %h, %w : (!rows, tensor<4x4xf32>) -> !rows
  return %y : !rows
}
""")
library = Library.compile(source, "sm_90a", sys.argv[1] + ".so")
w = torch.tensor([[0.0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1], [2, 0, 0, 0]])

x, y = torch.zeros(300, 4, device="cuda"), torch.ones(300, 4, device="cuda")
arguments = [tensor(x.data_ptr(), F32, *x.shape)]
results, size = library.shapes("twice", arguments, 1)
results[0].data = y.data_ptr()
workspace = torch.empty(size, dtype=torch.uint8, device="cuda")

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    stream = torch.cuda.current_stream().cuda_stream
    status = library.run(
        "twice", arguments, results, (workspace.data_ptr(), size), stream
    )
    assert status == OK, library.error()
assert (y == 1).all(), "capturing must not run the kernels"

for _ in range(3):
    values = torch.randint(-9, 9, x.shape).float()
    x.copy_(values)
    graph.replay()
    assert torch.equal(y.cpu(), values @ w.T @ w.T)
