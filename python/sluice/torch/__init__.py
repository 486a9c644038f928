"""Sluice from PyTorch. Importing this defines `torch.ops.sluice`."""

from sluice.torch import _ops  # noqa: F401
from sluice.torch._export import export

__all__ = ["export"]
