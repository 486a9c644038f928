// RUN: sluice-opt %s --inline --loop-invariant-code-motion --resolve-ranked-shaped-type-result-dims --canonicalize | FileCheck %s

// CHECK-LABEL: @shapes
// CHECK-NOT: sluice.
// CHECK-DAG: %[[ONE:.*]] = arith.constant 1 :
// CHECK-DAG: %[[BLOCK:.*]] = arith.constant 128 :
// CHECK: %[[K:.*]] = tensor.dim %arg0, %[[ONE]]
// CHECK: %[[BLOCKS:.*]] = arith.ceildivui %[[K]], %[[BLOCK]]
// CHECK: %[[M:.*]] = tensor.dim %arg0, %c0
// CHECK: %[[N:.*]] = tensor.dim %arg1, %c0
// CHECK: return %[[ONE]], %[[BLOCKS]], %[[M]], %[[N]]
func.func @shapes(%x: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> (index, index, index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %q, %s = sluice.quantize %x block [-1, 128] : (tensor<?x?xf32>) -> (tensor<?x?xi8>, tensor<?x?xf32>)
  %c = sluice.scaled_matmul %q, %b : (tensor<?x?xi8>, tensor<?x?xf32>) -> tensor<?x?xf32>
  %0 = tensor.dim %s, %c0 : tensor<?x?xf32>
  %1 = tensor.dim %s, %c1 : tensor<?x?xf32>
  %2 = tensor.dim %c, %c0 : tensor<?x?xf32>
  %3 = tensor.dim %c, %c1 : tensor<?x?xf32>
  return %0, %1, %2, %3 : index, index, index, index
}

func.func private @square(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %q, %s = sluice.quantize %x block [1, 4] : (tensor<4x4xf32>) -> (tensor<4x4xi8>, tensor<4x1xf32>)
  %c = sluice.scaled_matmul %q, %q : (tensor<4x4xi8>, tensor<4x4xi8>) -> tensor<4x4xf32>
  return %c : tensor<4x4xf32>
}

// Ops on tensors are inlined and leave the loop. The one on buffers stays.
// CHECK-LABEL: @inlined_and_hoisted
// CHECK: sluice.quantize %arg0
// CHECK: sluice.scaled_matmul
// CHECK: scf.for
// CHECK: sluice.scaled_matmul %arg1, %arg1 into(%arg2)
func.func @inlined_and_hoisted(%x: tensor<4x4xf32>, %b: memref<4x4xf32>, %c: memref<4x4xf32>, %first: index, %n: index) -> tensor<4x4xf32> {
  %sum = scf.for %i = %first to %n step %first iter_args(%partial = %x) -> tensor<4x4xf32> {
    %square = func.call @square(%x) : (tensor<4x4xf32>) -> tensor<4x4xf32>
    sluice.scaled_matmul %b, %b into(%c) : (memref<4x4xf32>, memref<4x4xf32>, memref<4x4xf32>) -> ()
    %next = arith.addf %partial, %square : tensor<4x4xf32>
    scf.yield %next : tensor<4x4xf32>
  }
  return %sum : tensor<4x4xf32>
}

!rows = tensor<?x2x8xf32>
!cache = tensor<9x4x2x8xf32>

// CHECK-LABEL: @attention_shape
// CHECK-NOT: sluice.
// CHECK: %[[TOKENS:.*]] = tensor.dim %arg0, %c0
// CHECK: return %[[TOKENS]]
func.func @attention_shape(%q: !rows, %c: !cache, %t: tensor<?x?xi32>, %i: tensor<?xi32>) -> index {
  %c0 = arith.constant 0 : index
  %o = sluice.paged_attention %q, %c, %c table(%t) starts(%i) lengths(%i) {scale = 1.0}
    : (!rows, !cache, !cache, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>) -> !rows
  %tokens = tensor.dim %o, %c0 : !rows
  return %tokens : index
}

!row_buffer = memref<?x2x8xf32>
!cache_buffer = memref<9x4x2x8xf32>

// On buffers, neither op is dead.
// CHECK-LABEL: @cache_effects
// CHECK: sluice.cache_update
// CHECK: sluice.paged_attention
func.func @cache_effects(%q: !row_buffer, %c: !cache_buffer, %t: memref<?x?xi32>, %i: memref<?xi32>, %o: !row_buffer) {
  sluice.cache_update caches(%c) rows(%q) slots(%i) : (!cache_buffer, !row_buffer, memref<?xi32>) -> ()
  sluice.paged_attention %q, %c, %c table(%t) starts(%i) lengths(%i) into(%o) {scale = 1.0}
    : (!row_buffer, !cache_buffer, !cache_buffer, memref<?x?xi32>, memref<?xi32>, memref<?xi32>, !row_buffer) -> ()
  return
}
