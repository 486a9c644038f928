# RUN: %cc -shared -fPIC %S/Inputs/stuck-backtrace.c -o %t.so && %python %s %t.so
# UNSUPPORTED: sanitize
"""A fault ends a tool with a message, even if printing its backtrace hangs."""

import os
import signal
import subprocess
import sys


def crash(**variables):
    tool = subprocess.Popen(
        ["sluice-compile", "-", "--target=cpu", "-o", os.devnull],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | variables,
    )
    # A pipe holds less, so the tool has started to read.
    tool.stdin.write(b" " * 2**21)
    tool.stdin.flush()
    tool.send_signal(signal.SIGSEGV)
    try:
        _, errors = tool.communicate(timeout=25)
    finally:
        tool.kill()
    assert tool.returncode == 1 and b"bug in Sluice" in errors, errors
    return errors.splitlines()


assert len(crash()) == 1
assert len(crash(SLUICE_BACKTRACE="1")) > 1
assert len(crash(SLUICE_BACKTRACE="1", LD_PRELOAD=sys.argv[1])) == 1
