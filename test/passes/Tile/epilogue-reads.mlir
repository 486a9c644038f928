// RUN: sluice-opt %s --sluice-fuse --sluice-outline-fusions --split-input-file | FileCheck %s

!x = tensor<8x256xbf16>
!w = tensor<256x256xbf16>

// With few rows, the residual is under way during the products.
// CHECK-LABEL: func.func @few_rows
// CHECK: vector.gather
// CHECK: scf.for
// CHECK: sluice_tile.mma
// CHECK-NOT: vector.gather
// CHECK: vector.transfer_write
func.func @few_rows(%x: !x, %w: !w, %residual: !x) -> !x {
  %p = sluice.scaled_matmul %x, %w {tile = array<i64: 8, 64, 64>} : (!x, !w) -> !x
  %y = arith.addf %p, %residual : !x
  return %y : !x
}

// -----

!x = tensor<32x256xbf16>
!w = tensor<256x256xbf16>

// With more, it would hold too many registers.
// CHECK-LABEL: func.func @more_rows
// CHECK-NOT: vector.gather
// CHECK: sluice_tile.mma
// CHECK: vector.gather
func.func @more_rows(%x: !x, %w: !w, %residual: !x) -> !x {
  %p = sluice.scaled_matmul %x, %w {tile = array<i64: 32, 64, 64>} : (!x, !w) -> !x
  %y = arith.addf %p, %residual : !x
  return %y : !x
}
