"""Random operands of a matmul, and the ways to multiply them."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import cases
import torch
from library import Function
from peers import find_deep_gemm
from timing import Candidate

MAX_ERROR = 4e-3
# Operands rotate over at least this many bytes, well beyond the 50 MB of L2.
ROTATED_BYTES = 1 << 30


class Operands:
    """One set of random inputs, and a buffer for their product."""

    def __init__(self, m: int, n: int, k: int) -> None:
        self.a = torch.randn(m, k).to(torch.float8_e4m3fn)
        self.b = torch.randn(n, k).to(torch.float8_e4m3fn)
        self.sa = torch.rand(m, cases.blocks(k)) + 0.5
        self.sb = torch.rand(cases.blocks(n), cases.blocks(k)) + 0.5
        # The peers need these by column, each padded to 16 bytes. That is not timed.
        self.sa_by_column = torch.empty(self.sa.shape[1], m + -m % 4).T[:m]
        self.sa_by_column.copy_(self.sa)
        self.out = torch.empty(m, n, dtype=torch.bfloat16)

    def arguments(self) -> tuple[torch.Tensor, ...]:
        return self.a, self.sa, self.b, self.sb

    def reference(self) -> torch.Tensor:
        sa = self.sa.double().repeat_interleave(cases.BLOCK, 1)
        sb = self.sb.double().repeat_interleave(cases.BLOCK, 1)
        sb = sb.repeat_interleave(cases.BLOCK, 0)[: len(self.b)]
        return (self.a.double() * sa) @ (self.b.double() * sb).T

    def measure_error(self, product: torch.Tensor) -> float:
        expected = self.reference()
        return float((product.double() - expected).norm() / expected.norm())

    def multiply_with_cublas(self, out: torch.Tensor) -> None:
        torch._scaled_mm(
            self.a, self.b.T, self.sa_by_column, self.sb.T, out_dtype=out.dtype, out=out
        )


class Bf16Operands(Operands):
    """The same without scales."""

    def __init__(self, m: int, n: int, k: int) -> None:
        super().__init__(m, n, k)
        self.a, self.b = torch.randn(m, k).bfloat16(), torch.randn(n, k).bfloat16()

    def arguments(self) -> tuple[torch.Tensor, ...]:
        return self.a, self.b

    def reference(self) -> torch.Tensor:
        return self.a.double() @ self.b.double().T


class Problem:
    """Operands of one shape, and the ways to multiply them."""

    def __init__(self, m: int, n: int, k: int, kind: type[Operands] = Operands) -> None:
        self.m, self.n, self.k = m, n, k
        count = max(2, -(-ROTATED_BYTES // ((m + n) * k)))
        self.sets = [kind(m, n, k) for _ in range(count)]

    def cublas(self, index: int) -> None:
        self.sets[index].multiply_with_cublas(self.sets[index].out)

    def find_peers(self) -> dict[str, Candidate]:
        peers: dict[str, Candidate] = {}
        # It refuses other rows, and is reported to be wrong at other depths.
        if self.m % 4 == 0 and self.k % 512 == 0:
            peers["cuBLASLt"] = self.cublas
        for name, deep_gemm in find_deep_gemm().items():
            peers[name] = partial(self._call_deep_gemm, deep_gemm)
        return peers

    def _call_deep_gemm(self, deep_gemm: Callable[[], Any], index: int) -> None:
        x = self.sets[index]
        deep_gemm().fp8_gemm_nt((x.a, x.sa_by_column), (x.b, x.sb), x.out)

    def sluice(self, library: Path) -> Candidate:
        runtime = library.resolve().parent / cases.RUNTIME
        function = Function(runtime, library, cases.function_name(self.n, self.k))

        def call(index: int) -> None:
            x = self.sets[index]
            function(x.arguments(), [x.out])

        return call

    def check(self, candidates: Mapping[str, Candidate]) -> None:
        """Ends the program unless each candidate's product is right."""
        x = self.sets[0]
        for name, candidate in candidates.items():
            x.out.fill_(float("nan"))
            candidate(0)
            if not (error := x.measure_error(x.out)) <= MAX_ERROR:
                sys.exit(f"{name} is wrong at {self.n} x {self.k}: error {error}")
