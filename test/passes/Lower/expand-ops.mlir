// RUN: sluice-opt %s --sluice-expand-ops=target=cpu | FileCheck %s --check-prefixes=CHECK,CPU
// RUN: sluice-opt %s --sluice-expand-ops=target=sm_90a | FileCheck %s --check-prefixes=CHECK,GPU

// CHECK-LABEL: func @square(
// CHECK-NEXT:    arith.mulf %arg0, %arg0
// CHECK-NEXT:    return
func.func @square(%x: f32) -> f32 {
  %two = arith.constant 2 : i32
  %0 = math.fpowi %x, %two : f32, i32
  return %0 : f32
}

// CHECK-LABEL: func @functions(
// CHECK-NOT:     math.exp
// CPU:           math.sin
// GPU-NOT:       math.sin
// CHECK:         math.sqrt
func.func @functions(%x: f32) -> f32 {
  %0 = math.exp %x : f32
  %1 = math.sin %0 : f32
  %2 = math.sqrt %1 : f32
  return %2 : f32
}

// CHECK-LABEL: func @rows(
// CHECK-COUNT-2: vector.load {{.*}} vector<4xf32>
func.func @rows(%x: memref<8x8xf32>, %i: index, %pad: f32) -> vector<2x4xf32> {
  %0 = vector.transfer_read %x[%i, %i], %pad {in_bounds = [true, true]}
    : memref<8x8xf32>, vector<2x4xf32>
  return %0 : vector<2x4xf32>
}
