// RUN: sluice-opt %s --split-input-file --sluice-raise --verify-diagnostics | FileCheck %s

shard.grid @grid(shape = 2x3)

// CHECK-LABEL: @each
// CHECK-NEXT: %[[F:.*]] = sluice.all_gather_start %arg0 on @grid grid_axes = [1, 0] gather_axis = 1
// CHECK-NEXT: %[[ALL:.*]] = sluice.wait %[[F]] {{.*}} -> tensor<6x24xbf16>
// CHECK-NEXT: %[[WIDE:.*]] = arith.extf %arg0
// CHECK-NEXT: sluice.all_reduce_start %[[WIDE]] on @grid grid_axes = [0] reduction = min
// CHECK-NEXT: sluice.wait
// CHECK-NEXT: sluice.reduce_scatter_start %arg0 on @grid grid_axes = [1] scatter_axis = 0
// CHECK-NEXT: sluice.wait {{.*}} -> tensor<2x4xbf16>
// CHECK-NEXT: tensor.cast
func.func @each(%x: tensor<6x4xbf16>) -> (tensor<6x24xbf16>, tensor<6x4xf32>, tensor<?x4xbf16>) {
  %a = shard.all_gather %x on @grid grid_axes = [1, 0] gather_axis = 1 : tensor<6x4xbf16> -> tensor<6x24xbf16>
  %b = shard.all_reduce %x on @grid grid_axes = [0] reduction = min : tensor<6x4xbf16> -> tensor<6x4xf32>
  %c = shard.reduce_scatter %x on @grid grid_axes = [1] scatter_axis = 0 : tensor<6x4xbf16> -> tensor<?x4xbf16>
  return %a, %b, %c : tensor<6x24xbf16>, tensor<6x4xf32>, tensor<?x4xbf16>
}

// -----

shard.grid @grid(shape = 4)
shard.grid @unknown(shape = ?)

// CHECK-LABEL: @near_misses
// CHECK-NOT: sluice.
func.func @near_misses(%x: tensor<4xf32>, %m: memref<4xf32>, %c: tensor<4xcomplex<f32>>) {
  // expected-remark @below {{its grid does not have a static size from 1 to 1048576 (rule C1)}}
  %0 = shard.all_reduce %x on @unknown grid_axes = [0] : tensor<4xf32> -> tensor<4xf32>
  // expected-remark @below {{it has no reduction 'generic' of f32 to f32 (rule C2)}}
  %1 = shard.all_reduce %x on @grid grid_axes = [0] reduction = generic : tensor<4xf32> -> tensor<4xf32>
  // expected-remark @below {{it has no reduction 'bitwise_and' of f32 to f32 (rule C2)}}
  %2 = shard.all_reduce %x on @grid grid_axes = [0] reduction = bitwise_and : tensor<4xf32> -> tensor<4xf32>
  // expected-remark @below {{is not a dense tensor of rank at most 8 (rule C2)}}
  %3 = shard.all_reduce %m on @grid grid_axes = [0] : memref<4xf32> -> memref<4xf32>
  // expected-remark @below {{it cannot carry complex<f32> (rule C2)}}
  %4 = shard.all_gather %c on @grid grid_axes = [0] gather_axis = 0 : tensor<4xcomplex<f32>> -> tensor<16xcomplex<f32>>
  return
}
