"""The package's exceptions, and its logger."""

import logging

logger = logging.getLogger("sluice")


class Error(RuntimeError):
    """A fault of a device, a library, another rank or a table's disk."""


class CompileError(Error):
    """A program cannot be compiled. The message has the diagnostics."""
