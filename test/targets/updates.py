# REQUIRES: ptxas
# RUN: %python %s
"""On each kind of chip, an update is one kernel that moves 16 bytes at a time."""

import re

from support.commands import run

K, V = "tensor<?x16x8x128xbf16>", "tensor<?x8x8x16x16xf8E4M3FN>"
A, B = "tensor<?x8x128xbf16>", "tensor<?x8x128xf8E4M3FN>"
SOURCE = f"""
func.func @f(%k: {K}, %v: {V}, %a: {A}, %b: {B}, %slots: tensor<?xi64>) -> ({K}, {V}) {{
  %k1, %v1 = sluice.cache_update caches(%k, %v) rows(%a, %b) slots(%slots)
    {{layouts = ["nhd", "shuffled_k"]}} : ({K}, {V}, {A}, {B}, tensor<?xi64>) -> ({K}, {V})
  return %k1, %v1 : {K}, {V}
}}"""


def assemble(chip, kind):
    command = ["sluice-compile", "-", f"--target={chip}", f"--emit={kind}", "-o=-"]
    done = run(*command, input=SOURCE.encode())
    # A spill is a warning.
    assert done.returncode == 0 and not done.stderr, (chip, done.stderr)
    return done.stdout.decode()


for chip in ("sm_80", "sm_90a", "sm_120"):
    ptx = assemble(chip, "ptx")
    assert ptx.count(".entry ") == 1
    wide = {"v4.b32", "v2.b64"}
    assert set(re.findall(r"st\.global\.(\S+)", ptx)) <= wide, chip
    loads = set(re.findall(r"ld\.global\.(?:nc\.)?(\S+)", ptx))
    # The narrower loads are those of slots.
    assert loads & wide and loads <= wide | {"b32", "b64"}, (chip, loads)

for chip in ("gfx942", "gfx1201", "gfx1250"):
    assembly = assemble(chip, "amdgcn")
    assert assembly.count(".amdhsa_kernel ") == 1
    stores = set(re.findall(r"(?:global|flat)_store_(\w+)", assembly))
    assert stores in ({"dwordx4"}, {"b128"}), (chip, stores)
    assert re.search(r"global_load_(dwordx4|b128)", assembly), chip
