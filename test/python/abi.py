# RUN: %python %s > %t.c && %cc -std=c11 -fsyntax-only -I%source/include %t.c
"""Prints C that compiles only if the package's copy of Abi.h agrees with it."""

import ctypes

from sluice import _abi

print("#include <sluice/Runtime/Abi.h>")
facts = {
    "SLUICE_ABI_VERSION": _abi.VERSION,
    "SLUICE_MAX_RANK": _abi.MAX_RANK,
    "SLUICE_DYNAMIC": _abi.DYNAMIC,
    "SLUICE_INVALID_ARGUMENT": _abi.INVALID_ARGUMENT,
    "SLUICE_PARAMETER_ON_HOST": _abi.ON_HOST,
    "SLUICE_PARAMETER_DONATED": _abi.DONATED,
}
for code, engine in enumerate(_abi.ENGINES):
    facts[f"SLUICE_ENGINE_{engine.upper()}"] = code
for element in _abi.TYPES:
    facts[f"SLUICE_{element.mlir.upper()}" if element.code > 1 else "SLUICE_BOOL"] = (
        element.code
    )
for name, kind in vars(_abi).items():
    if isinstance(kind, type) and issubclass(kind, ctypes.Structure):
        facts[f"sizeof(Sluice{name})"] = ctypes.sizeof(kind)
        for field, _ in kind._fields_:
            facts[f"offsetof(Sluice{name}, {field})"] = getattr(kind, field).offset
            facts[f"sizeof(((Sluice{name} *)0)->{field})"] = getattr(kind, field).size
assert "sizeof(SluiceTensor)" in facts
for expression, value in facts.items():
    print(f'_Static_assert({expression} == {value}, "");')
