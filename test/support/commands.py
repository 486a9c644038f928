"""Runs Sluice's tools, and holds them to their rules for failing."""

import subprocess


def run(*command, **options):
    options = {"capture_output": True, "timeout": 120} | options
    return subprocess.run([str(part) for part in command], check=False, **options)


def succeeds(*command, **options):
    """Gives the standard output, as bytes."""
    done = run(*command, **options)
    assert done.returncode == 0, done
    return done.stdout


def fails(message, *command, **options):
    """Expects status 1, no output, and an error that contains `message`."""
    done = run(*command, **options)
    errors = done.stderr.decode(errors="replace")
    assert done.returncode == 1 and not done.stdout, done
    assert "error: " in errors and message in errors, (message, command, errors)
    assert "bug in Sluice" not in errors, (command, errors)
