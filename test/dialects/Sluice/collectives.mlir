// RUN: sluice-opt %s | sluice-opt | FileCheck %s
// RUN: sluice-opt %s --mlir-print-op-generic | sluice-opt | FileCheck %s
// RUN: sluice-opt %s --emit-bytecode | sluice-opt --cse --canonicalize | FileCheck %s
// RUN: sluice-opt %s --sluice-decompose | FileCheck %s --check-prefix=SHARD

shard.grid @grid(shape = 4x2)

// CHECK-LABEL: @forms
// CHECK: sluice.all_gather_start %arg0 on @grid grid_axes = [0] gather_axis = 1 : (tensor<32x960xbf16>) -> !sluice.future<tensor<32x3840xbf16>>
// CHECK: sluice.all_reduce_start %arg0, %arg1 on @grid grid_axes = [1, 0] reduction = max
// CHECK: sluice.reduce_scatter_start %arg1 on @grid grid_axes = [1] scatter_axis = 0
// CHECK: sluice.wait %{{.*}} : (!sluice.future<tensor<32x960xbf16>, tensor<?xi32>>) -> (tensor<32x960xbf16>, tensor<?xi32>)
// SHARD-LABEL: @forms
// SHARD-NEXT: shard.all_gather %arg0 on @grid grid_axes = [0] gather_axis = 1
// SHARD-NEXT: shard.all_reduce %arg0 on @grid grid_axes = [1, 0] reduction = max
// SHARD-NEXT: shard.all_reduce %arg1 on @grid grid_axes = [1, 0] reduction = max
// SHARD-NEXT: shard.reduce_scatter %arg1 on @grid grid_axes = [1] scatter_axis = 0
// SHARD-NEXT: return
func.func @forms(%x: tensor<32x960xbf16>, %i: tensor<?xi32>)
    -> (tensor<32x3840xbf16>, tensor<32x960xbf16>, tensor<?xi32>, tensor<?xi32>) {
  %f = sluice.all_gather_start %x on @grid grid_axes = [0] gather_axis = 1
    : (tensor<32x960xbf16>) -> !sluice.future<tensor<32x3840xbf16>>
  %g = sluice.all_reduce_start %x, %i on @grid grid_axes = [1, 0] reduction = max
    : (tensor<32x960xbf16>, tensor<?xi32>) -> !sluice.future<tensor<32x960xbf16>, tensor<?xi32>>
  %h = sluice.reduce_scatter_start %i on @grid grid_axes = [1] scatter_axis = 0
    : (tensor<?xi32>) -> !sluice.future<tensor<?xi32>>
  %b:2 = sluice.wait %g
    : (!sluice.future<tensor<32x960xbf16>, tensor<?xi32>>) -> (tensor<32x960xbf16>, tensor<?xi32>)
  %a = sluice.wait %f : (!sluice.future<tensor<32x3840xbf16>>) -> tensor<32x3840xbf16>
  %c = sluice.wait %h : (!sluice.future<tensor<?xi32>>) -> tensor<?xi32>
  return %a, %b#0, %b#1, %c : tensor<32x3840xbf16>, tensor<32x960xbf16>, tensor<?xi32>, tensor<?xi32>
}

// Other ranks may need a result that this one does not use.
// CHECK-LABEL: @neither_merged_nor_dropped
// CHECK-COUNT-2: sluice.all_reduce_start
// CHECK-COUNT-2: sluice.wait
func.func @neither_merged_nor_dropped(%x: tensor<f32>) {
  %f = sluice.all_reduce_start %x on @grid grid_axes = [0] : (tensor<f32>) -> !sluice.future<tensor<f32>>
  %g = sluice.all_reduce_start %x on @grid grid_axes = [0] : (tensor<f32>) -> !sluice.future<tensor<f32>>
  %a = sluice.wait %f : (!sluice.future<tensor<f32>>) -> tensor<f32>
  %b = sluice.wait %g : (!sluice.future<tensor<f32>>) -> tensor<f32>
  return
}

// CHECK-LABEL: @buffers
// CHECK: sluice.all_gather_start %arg0 into(%arg1) on @grid {{.*}} -> !sluice.future<>
// CHECK: sluice.wait %{{.*}} holds(%arg0, %arg1)
func.func @buffers(%x: memref<2xi8>, %y: memref<8xi8>) {
  %f = sluice.all_gather_start %x into(%y) on @grid grid_axes = [0] gather_axis = 0
    : (memref<2xi8>, memref<8xi8>) -> !sluice.future<>
  sluice.wait %f holds(%x, %y) : (!sluice.future<>, memref<2xi8>, memref<8xi8>) -> ()
  return
}
