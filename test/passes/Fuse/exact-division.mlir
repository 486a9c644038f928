// RUN: sluice-opt %s --split-input-file --sluice-fuse --sluice-outline-fusions | FileCheck %s

// With a reciprocal, 41 / 41 would fall below 1.
// CHECK-LABEL: func @threshold
// CHECK: sluice_tile.kernel
// CHECK: arith.divf %{{.*}} : vector<
!w = tensor<64x64xbf16>
!y = tensor<64x64xf32>
func.func @threshold(%w: !w, %s: f32) -> !y {
  %zero = arith.constant dense<0.0> : !y
  %one = arith.constant dense<1.0> : !y
  %p = sluice.scaled_matmul %w, %w : (!w, !w) -> !y
  %divisor = tensor.splat %s : !y
  %ratio = arith.divf %p, %divisor : !y
  %above = arith.cmpf oge, %ratio, %one : !y
  %y = arith.select %above, %one, %zero : tensor<64x64xi1>, !y
  return %y : !y
}

// -----

// A clamp forgives the last bit.
// CHECK-LABEL: func @clamp
// CHECK: sluice_tile.kernel
// CHECK: arith.divf %{{.*}} fastmath<afn> : f32
!w = tensor<64x64xbf16>
!y = tensor<64x64xf32>
func.func @clamp(%w: !w, %s: f32) -> !y {
  %zero = arith.constant dense<0.0> : !y
  %one = arith.constant dense<1.0> : !y
  %p = sluice.scaled_matmul %w, %w : (!w, !w) -> !y
  %divisor = tensor.splat %s : !y
  %ratio = arith.divf %p, %divisor : !y
  %above = arith.cmpf oge, %ratio, %one : !y
  %y = arith.select %above, %one, %ratio : tensor<64x64xi1>, !y
  return %y : !y
}
