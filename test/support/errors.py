"""Expects an exception."""

import contextlib


@contextlib.contextmanager
def raises(kind, message=""):
    try:
        yield
    except kind as error:
        assert message in str(error), (message, str(error))
    else:
        raise AssertionError(f"no {kind.__name__} that says {message!r}")
