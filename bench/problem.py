"""Random operands of a matmul, and the ways to multiply them."""

import sys
from collections.abc import Mapping
from pathlib import Path

import cases
import torch
from library import Function
from timing import Candidate

MAX_ERROR = 4e-3
# Operands rotate over at least this many bytes, well beyond the 50 MB of L2.
ROTATED_BYTES = 128 << 20


class Operands:
    """One set of random inputs, and a buffer for their product."""

    def __init__(self, m: int, n: int, k: int) -> None:
        self.a = torch.randn(m, k).to(torch.float8_e4m3fn)
        self.b = torch.randn(n, k).to(torch.float8_e4m3fn)
        self.sa = torch.rand(m, cases.blocks(k)) + 0.5
        self.sb = torch.rand(cases.blocks(n), cases.blocks(k)) + 0.5
        # cuBLASLt needs these transposed, which is not timed.
        self.sa_by_column = self.sa.T.contiguous().T
        self.out = torch.empty(m, n, dtype=torch.bfloat16)

    def arguments(self) -> tuple[torch.Tensor, ...]:
        return self.a, self.sa, self.b, self.sb

    def reference(self) -> torch.Tensor:
        sa = self.sa.double().repeat_interleave(cases.BLOCK, 1)
        sb = self.sb.double().repeat_interleave(cases.BLOCK, 1)
        sb = sb.repeat_interleave(cases.BLOCK, 0)[: len(self.b)]
        return (self.a.double() * sa) @ (self.b.double() * sb).T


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
        self.n, self.k = n, k
        count = max(2, -(-ROTATED_BYTES // ((m + n) * k)))
        self.sets = [kind(m, n, k) for _ in range(count)]

    def cublas(self, index: int) -> None:
        x = self.sets[index]
        torch._scaled_mm(
            x.a, x.b.T, x.sa_by_column, x.sb.T, out_dtype=x.out.dtype, out=x.out
        )

    def sluice(self, library: Path) -> Candidate:
        runtime = library.resolve().parent / cases.RUNTIME
        function = Function(runtime, library, cases.function_name(self.n, self.k))

        def call(index: int) -> None:
            x = self.sets[index]
            function(x.arguments(), [x.out])

        return call

    def check(self, candidates: Mapping[str, Candidate]) -> None:
        """Ends the program unless each candidate's product is right."""
        out, expected = self.sets[0].out, self.sets[0].reference()
        for name, candidate in candidates.items():
            out.fill_(float("nan"))
            candidate(0)
            error = float((out.double() - expected).norm() / expected.norm())
            if not error <= MAX_ERROR:
                sys.exit(f"{name} is wrong at {self.n} x {self.k}: error {error}")
