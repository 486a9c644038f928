// RUN: sluice-opt %s --sluice-raise --sluice-rewrite-gathers --cse --canonicalize --verify-diagnostics > %t
// RUN: FileCheck %s < %t
// RUN: sluice-opt %t --sluice-expand-unraised --sluice-bufferize --canonicalize | FileCheck %s --check-prefix=BUFFERS

shard.grid @grid(shape = 2)

// CHECK-LABEL: @quantize
// CHECK-NEXT: %[[Q:.*]]:2 = sluice.quantize %arg0 block [1, 128]
// CHECK-NEXT: %[[F:.*]] = sluice.all_gather_start %[[Q]]#0, %[[Q]]#1 on @grid grid_axes = [0] gather_axis = 1
// CHECK-NEXT: %[[ALL:.*]]:2 = sluice.wait %[[F]]
// CHECK-NEXT: return %[[ALL]]#0, %[[ALL]]#1
func.func @quantize(%x: tensor<?x256xbf16>) -> (tensor<?x512xi8>, tensor<?x4xf32>) {
  %all = shard.all_gather %x on @grid grid_axes = [0] gather_axis = 1 : tensor<?x256xbf16> -> tensor<?x512xbf16>
  %q, %s = sluice.quantize %all block [1, 128] : (tensor<?x512xbf16>) -> (tensor<?x512xi8>, tensor<?x4xf32>)
  return %q, %s : tensor<?x512xi8>, tensor<?x4xf32>
}

// CHECK-LABEL: @quantize_near_misses
// CHECK: sluice.wait
// CHECK-COUNT-3: sluice.quantize
func.func @quantize_near_misses(%x: tensor<4x64xbf16>) -> (tensor<4x1xf32>, tensor<1x1xf32>, tensor<4x4xf32>) {
  %all = shard.all_gather %x on @grid grid_axes = [0] gather_axis = 1 : tensor<4x64xbf16> -> tensor<4x128xbf16>
  // expected-remark @below {{a block may span two shards (rule R1)}}
  %a:2 = sluice.quantize %all block [1, 128] : (tensor<4x128xbf16>) -> (tensor<4x128xi8>, tensor<4x1xf32>)
  // expected-remark @below {{a block may span two shards (rule R1)}}
  %b:2 = sluice.quantize %all block [-1, -1] : (tensor<4x128xbf16>) -> (tensor<4x128xi8>, tensor<1x1xf32>)
  // expected-remark @below {{the wide values have other users (rule R2)}}
  %c:2 = sluice.quantize %all block [1, 32] : (tensor<4x128xbf16>) -> (tensor<4x128xi8>, tensor<4x4xf32>)
  return %a#1, %b#1, %c#1 : tensor<4x1xf32>, tensor<1x1xf32>, tensor<4x4xf32>
}

!own = tensor<2048x4096xbf16>
!all = tensor<4096x4096xbf16>

// CHECK-LABEL: @own_shard_first
// CHECK: sluice.all_gather_start %arg0
// CHECK: sluice.scaled_matmul %arg0, %arg1
// CHECK: %[[ALL:.*]] = sluice.wait
// CHECK: %[[OTHER:.*]] = tensor.extract_slice %[[ALL]]
// CHECK: sluice.scaled_matmul %[[OTHER]], %arg1
// Each product reads and writes its rows where they are.
// BUFFERS-LABEL: @own_shard_first
// BUFFERS-NOT: memref.copy
// BUFFERS: return
func.func @own_shard_first(%x: !own, %w: !all) -> !all {
  %all = shard.all_gather %x on @grid grid_axes = [0] gather_axis = 0 : !own -> !all
  %y = sluice.scaled_matmul %all, %w : (!all, !all) -> !all
  return %y : !all
}

// Only the gathered side's scales are cut.
// CHECK-LABEL: @shared_scales
// CHECK: %[[OWN:.*]] = tensor.extract_slice %arg2
// CHECK: sluice.scaled_matmul %arg0 scale(%[[OWN]]) block [1, -1], %arg1 scale(%arg2)
func.func @shared_scales(%x: !own, %w: !all, %s: tensor<4096x1xf32>) -> !all {
  %all = shard.all_gather %x on @grid grid_axes = [0] gather_axis = 0 : !own -> !all
  %y = sluice.scaled_matmul %all scale(%s) block [1, -1], %w scale(%s) block [1, -1]
    : (!all, tensor<4096x1xf32>, !all, tensor<4096x1xf32>) -> !all
  return %y : !all
}

// CHECK-LABEL: @product_near_misses
// CHECK-NOT: tensor.insert_slice
func.func @product_near_misses(%x: !own, %w: !all, %k: tensor<4096x2048xbf16>, %few: tensor<1x4096xbf16>,
    %q: tensor<2112x4096xi8>, %s: tensor<33x32xf32>) -> (!all, tensor<2x4096xf32>, tensor<4096x4224xf32>, !all) {
  %0 = shard.all_gather %k on @grid grid_axes = [0] gather_axis = 1 : tensor<4096x2048xbf16> -> !all
  // expected-remark @below {{the shards are parts of K (rule R3)}}
  %a = sluice.scaled_matmul %0, %w : (!all, !all) -> !all
  %1 = shard.all_gather %few on @grid grid_axes = [0] gather_axis = 0 : tensor<1x4096xbf16> -> tensor<2x4096xbf16>
  // expected-remark @below {{would cost more time than it hides (rule R4)}}
  %b = sluice.scaled_matmul %1, %w : (tensor<2x4096xbf16>, !all) -> tensor<2x4096xf32>
  %2 = shard.all_gather %q on @grid grid_axes = [0] gather_axis = 0 : tensor<2112x4096xi8> -> tensor<4224x4096xi8>
  // expected-remark @below {{a block of scales may span two shards (rule R1)}}
  %c = sluice.scaled_matmul %w, %2 scale(%s) block [128, 128]
    : (!all, tensor<4224x4096xi8>, tensor<33x32xf32>) -> tensor<4096x4224xf32>
  // Both matrices are gathered.
  %3 = shard.all_gather %x on @grid grid_axes = [0] gather_axis = 0 : !own -> !all
  %d = sluice.scaled_matmul %3, %3 : (!all, !all) -> !all
  return %a, %b, %c, %d : !all, tensor<2x4096xf32>, tensor<4096x4224xf32>, !all
}
