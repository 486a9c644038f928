// RUN: sluice-opt %s --sluice-raise --cse --canonicalize --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=insert_slice --implicit-check-not=scf.for

// CHECK-LABEL: func @one_token_per_sequence
// CHECK-SAME:    (%[[CACHE:.*]]: tensor<2x4x32x8xbf16>, %[[ROWS:.*]]: tensor<2x4x1x8xbf16>, %[[AT:.*]]: index)
// CHECK:         %[[R:.*]] = tensor.collapse_shape %[[ROWS]] {{.*}} into tensor<2x4x8xbf16>
// CHECK:         %[[SLOTS:.*]] = linalg.generic
// CHECK:           %[[POSITION:.*]] = arith.index_cast %[[AT]]
// CHECK:           %[[INSIDE:.*]] = arith.cmpi ult, %[[POSITION]], %c32_i64
// CHECK:           arith.select %[[INSIDE]], %{{.*}}, %c-1_i64
// CHECK:         %[[NEW:.*]] = sluice.cache_update caches(%[[CACHE]]) rows(%[[R]]) slots(%[[SLOTS]]) {layouts = ["hnd"], unique}
// CHECK:         return %[[NEW]]
func.func @one_token_per_sequence(%cache: tensor<2x4x32x8xbf16>, %rows: tensor<2x4x1x8xbf16>, %at: index)
    -> tensor<2x4x32x8xbf16> {
  %new = tensor.insert_slice %rows into %cache[0, 0, %at, 0] [2, 4, 1, 8] [1, 1, 1, 1]
      : tensor<2x4x1x8xbf16> into tensor<2x4x32x8xbf16>
  return %new : tensor<2x4x32x8xbf16>
}

// Pages have a static size, so each row of each head becomes one.
// CHECK-LABEL: func @dynamic_length
// CHECK:         sluice.cache_update {{.*}} {unique} : (tensor<?x1x1x8xf16>, tensor<?x1x8xf16>, tensor<?xi64>)
func.func @dynamic_length(%cache: tensor<2x4x?x8xf16>, %rows: tensor<2x4x?x8xf16>, %at: index)
    -> tensor<2x4x?x8xf16> {
  %c2 = arith.constant 2 : index
  %n = tensor.dim %rows, %c2 : tensor<2x4x?x8xf16>
  %new = tensor.insert_slice %rows into %cache[0, 0, %at, 0] [2, 4, %n, 8] [1, 1, 1, 1]
      : tensor<2x4x?x8xf16> into tensor<2x4x?x8xf16>
  return %new : tensor<2x4x?x8xf16>
}

// An index of tensor.scatter does not wrap.
// CHECK-LABEL: func @flat_slots
// CHECK:         %[[PAGED:.*]] = tensor.expand_shape %arg0 {{.*}} into tensor<64x1x2x8xf8E4M3FN>
// CHECK-NOT:     arith.select
// CHECK:         %[[NEW:.*]] = sluice.cache_update caches(%[[PAGED]]) rows(%arg1) {{.*}} {unique}
// CHECK:         %[[FLAT:.*]] = tensor.collapse_shape %[[NEW]]
// CHECK:         return %[[FLAT]]
func.func @flat_slots(%cache: tensor<64x2x8xf8E4M3FN>, %rows: tensor<?x2x8xf8E4M3FN>, %slots: tensor<?x1xindex>)
    -> tensor<64x2x8xf8E4M3FN> {
  %new = tensor.scatter %rows into %cache[%slots] scatter_dims([0]) unique
      : (tensor<?x2x8xf8E4M3FN>, tensor<64x2x8xf8E4M3FN>, tensor<?x1xindex>) -> tensor<64x2x8xf8E4M3FN>
  return %new : tensor<64x2x8xf8E4M3FN>
}

// Slots that are read may repeat. A negative count means no steps.
// CHECK-LABEL: func @loop_over_two_caches
// CHECK:         arith.maxsi %arg5, %c0
// CHECK:         %[[K:.*]] = sluice.cache_update caches(%arg0) rows(%{{.*}}) slots(%{{.*}}) :
// CHECK:         %[[V:.*]] = sluice.cache_update caches(%arg1) rows(%{{.*}}) slots(%{{.*}}) :
// CHECK:         return %[[K]], %[[V]]
!cache = tensor<4x16x2x8xf32>
!rows = tensor<?x2x8xf32>
func.func @loop_over_two_caches(%kc: !cache, %vc: !cache, %k: !rows, %v: !rows, %slots: tensor<?xindex>, %n: index)
    -> (!cache, !cache) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %new:2 = scf.for %t = %c0 to %n step %c1 iter_args(%keys = %kc, %values = %vc) -> (!cache, !cache) {
    %slot = tensor.extract %slots[%t] : tensor<?xindex>
    %page = arith.divui %slot, %c16 : index
    %at = arith.remui %slot, %c16 : index
    %key = tensor.extract_slice %k[%t, 0, 0] [1, 2, 8] [1, 1, 1] : !rows to tensor<2x8xf32>
    %value = tensor.extract_slice %v[%t, 0, 0] [1, 2, 8] [1, 1, 1] : !rows to tensor<2x8xf32>
    %0 = tensor.insert_slice %key into %keys[%page, %at, 0, 0] [1, 1, 2, 8] [1, 1, 1, 1] : tensor<2x8xf32> into !cache
    %1 = tensor.insert_slice %value into %values[%page, %at, 0, 0] [1, 1, 2, 8] [1, 1, 1, 1] : tensor<2x8xf32> into !cache
    scf.yield %0, %1 : !cache, !cache
  }
  return %new#0, %new#1 : !cache, !cache
}

// Consecutive positions cannot repeat.
// CHECK-LABEL: func @loop_over_positions
// CHECK:         sluice.cache_update {{.*}} rows(%arg1) {{.*}} {unique}
func.func @loop_over_positions(%cache: tensor<64x2x8xf32>, %rows: tensor<5x2x8xf32>, %first: index)
    -> tensor<64x2x8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %new = scf.for %t = %c0 to %c5 step %c1 iter_args(%old = %cache) -> tensor<64x2x8xf32> {
    %at = arith.addi %first, %t : index
    %row = tensor.extract_slice %rows[%t, 0, 0] [1, 2, 8] [1, 1, 1] : tensor<5x2x8xf32> to tensor<2x8xf32>
    %0 = tensor.insert_slice %row into %old[%at, 0, 0] [1, 2, 8] [1, 1, 1] : tensor<2x8xf32> into tensor<64x2x8xf32>
    scf.yield %0 : tensor<64x2x8xf32>
  }
  return %new : tensor<64x2x8xf32>
}
