# UNSUPPORTED: sanitize
# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: %{mock} %S/Inputs/fake_gpu.cpp -o libcuda.so.1
# RUN: %python %s
"""A kernel that reads early does so only behind another of its call."""

from pathlib import Path

from support.mock import run_on_fake

PLAIN, EARLY = "cuLaunchKernel", "cuLaunchKernelEx"


def find_launches(role, *workgroups):
    launches = "\n".join(
        f"""%n{i} = arith.constant {count} : index
        %y{i + 1} = sluice_tile.launch @k workgroups(%n{i}) outs(%y{i} : !y) -> !y"""
        for i, count in enumerate(workgroups)
    )
    Path("program.mlir").write_text(f"""
    !y = tensor<4xf32>
    sluice_tile.kernel @k early ins() outs(%y: memref<4xf32>) warps(2) layouts [] {{
      sluice_tile.role "first" warps(1) layouts [] {{}}
      sluice_tile.role "second" {role} warps(1) layouts [] {{}}
    }}
    func.func @main() -> !y {{
      %y0 = tensor.empty() : !y
      {launches}
      return %y{len(workgroups)} : !y
    }}""")
    _, calls = run_on_fake("program.mlir", "--target=sm_90a", capability=90)
    return [call for call in calls if call in (PLAIN, EARLY)]


assert find_launches("", 1, 1) == [EARLY, EARLY]
assert find_launches("early", 1, 1) == [PLAIN, EARLY]
# A launch of no workgroups is none.
assert find_launches("early", 0, 1, 1) == [PLAIN, EARLY]
