// Printing and parsing repairs an integer that has stray bits above its width.
// So the code from the IR in memory must be that from its text.
//
// RUN: sluice-compile %s --target=gfx942 --emit=amdgcn -o %t.direct.s
// RUN: sluice-opt %s --sluice-lower=target=gfx942 \
// RUN:   --mlir-print-ir-after=sluice-distribute -o /dev/null 2> %t.mlir
// RUN: sluice-compile %t.mlir --target=gfx942 --emit=amdgcn -o %t.printed.s
// RUN: diff %t.direct.s %t.printed.s

!lhs = tensor<1x16xf8E4M3FN>
!rhs = tensor<8x16xf8E4M3FN>
func.func @main(%a: !lhs, %b: !rhs) -> tensor<1x8xf32> {
  %c = sluice.scaled_matmul %a, %b : (!lhs, !rhs) -> tensor<1x8xf32>
  return %c : tensor<1x8xf32>
}
