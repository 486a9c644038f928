// RUN: sluice-opt %s --sluice-fuse --verify-diagnostics | FileCheck %s

!cache = tensor<4x16x2x64xf16>
!rows = tensor<8x2x64xf16>
!half = tensor<8x2x32xf16>
!slots = tensor<8xi64>

// CHECK-LABEL: func @rotary_and_slots
// CHECK-NEXT: sluice.fusion
// CHECK-COUNT-2: tensor.extract_slice
// CHECK:   tensor.concat
// CHECK:   arith.muli
// CHECK:   sluice.cache_update caches(%{{.*}}, %{{.*}}) rows
// CHECK-NEXT: sluice.yield
// CHECK-NEXT: }
// CHECK-NEXT: return
func.func @rotary_and_slots(%kc: !cache, %vc: !cache, %k: !rows, %v: !rows, %pages: !slots) -> (!cache, !cache) {
  %low = tensor.extract_slice %k[0, 0, 0] [8, 2, 32] [1, 1, 1] : !rows to !half
  %high = tensor.extract_slice %k[0, 0, 32] [8, 2, 32] [1, 1, 1] : !rows to !half
  %negated = arith.negf %high : !half
  %turned = tensor.concat dim(2) %negated, %low : (!half, !half) -> !rows
  %size = arith.constant dense<16> : !slots
  %slots = arith.muli %pages, %size : !slots
  %k1 = sluice.cache_update caches(%kc) rows(%turned) slots(%slots) : (!cache, !rows, !slots) -> !cache
  %v1 = sluice.cache_update caches(%vc) rows(%v) slots(%slots) : (!cache, !rows, !slots) -> !cache
  return %k1, %v1 : !cache, !cache
}

// CHECK-LABEL: func @reshapes_alone
// CHECK-NOT: sluice.fusion
func.func @reshapes_alone(%kc: !cache, %k: tensor<8x128xf16>, %slots: !slots) -> !cache {
  %rows = tensor.expand_shape %k [[0], [1, 2]] output_shape [8, 2, 64] : tensor<8x128xf16> into !rows
  %k1 = sluice.cache_update caches(%kc) rows(%rows) slots(%slots) : (!cache, !rows, !slots) -> !cache
  return %k1 : !cache
}

// CHECK-LABEL: func @f1_blocks_of_several_tokens
// CHECK-NOT: sluice.fusion
func.func @f1_blocks_of_several_tokens(%kc: tensor<4x16x2x64xi8>, %k: !rows, %slots: !slots) -> tensor<4x16x2x64xi8> {
  // expected-remark @below {{not fused with sluice.cache_update: its blocks do not lie along a static last dimension (rule F1)}}
  %q, %s = sluice.quantize %k block [2, 1, 64] : (!rows) -> (tensor<8x2x64xi8>, tensor<4x2x1xf32>)
  %k1 = sluice.cache_update caches(%kc) rows(%q) slots(%slots)
    : (tensor<4x16x2x64xi8>, tensor<8x2x64xi8>, !slots) -> tensor<4x16x2x64xi8>
  return %k1 : tensor<4x16x2x64xi8>
}

// Slots are computed again, and rows are not.
// CHECK-LABEL: func @f3_other_users
// CHECK-NEXT: math.tanh
// CHECK-NEXT: arith.addi
// CHECK-NEXT: sluice.fusion
// CHECK-NEXT: ^bb0
// CHECK-NEXT: arith.addi
// CHECK-NEXT: sluice.cache_update
func.func @f3_other_users(%kc: !cache, %k: !rows, %first: !slots) -> (!cache, !rows, !slots) {
  // expected-remark @below {{its result has other users (rule F3)}}
  %rows = math.tanh %k : !rows
  %slots = arith.addi %first, %first : !slots
  %k1 = sluice.cache_update caches(%kc) rows(%rows) slots(%slots) : (!cache, !rows, !slots) -> !cache
  return %k1, %rows, %slots : !cache, !rows, !slots
}

// One workgroup would read rows that another has written.
// CHECK-LABEL: func @f4_reads_its_own_cache
// CHECK: arith.negf
// CHECK-NEXT: sluice.yield
// CHECK-NEXT: }
// CHECK-NEXT: sluice.fusion
// CHECK-NEXT: ^bb0
// CHECK-NEXT: math.tanh
func.func @f4_reads_its_own_cache(%kc: !cache, %slots: !slots) -> !cache {
  %old = tensor.extract_slice %kc[0, 0, 0, 0] [1, 8, 2, 64] [1, 1, 1, 1] : !cache to !rows
  // expected-remark @below {{it reads a cache that is being written (rule F4)}}
  %negated = arith.negf %old : !rows
  %rows = math.tanh %negated : !rows
  // expected-note @below {{this writes the cache}}
  %k1 = sluice.cache_update caches(%kc) rows(%rows) slots(%slots) : (!cache, !rows, !slots) -> !cache
  return %k1 : !cache
}

// A kernel would extract the scalar again.
// CHECK-LABEL: func @f4_reads_a_scalar
// CHECK-NOT: sluice.fusion
func.func @f4_reads_a_scalar(%kc: !cache, %slots: !slots) -> !cache {
  %c0 = arith.constant 0 : index
  %old = tensor.extract %kc[%c0, %c0, %c0, %c0] : !cache
  // expected-remark @below {{it reads a cache that is being written (rule F4)}}
  %rows = tensor.splat %old : !rows
  // expected-note @below {{this writes the cache}}
  %k1 = sluice.cache_update caches(%kc) rows(%rows) slots(%slots) : (!cache, !rows, !slots) -> !cache
  return %k1 : !cache
}

// The first update is over when the second reads its result.
// CHECK-LABEL: func @f4_reads_a_finished_cache
// CHECK-NEXT: %[[K:.*]] = sluice.cache_update
// CHECK-NEXT: sluice.fusion %[[K]]
func.func @f4_reads_a_finished_cache(%kc: !cache, %vc: !cache, %k: !rows, %slots: !slots) -> (!cache, !cache) {
  %k1 = sluice.cache_update caches(%kc) rows(%k) slots(%slots) : (!cache, !rows, !slots) -> !cache
  %new = tensor.extract_slice %k1[0, 0, 0, 0] [1, 8, 2, 64] [1, 1, 1, 1] : !cache to !rows
  %v1 = sluice.cache_update caches(%vc) rows(%new) slots(%slots) : (!cache, !rows, !slots) -> !cache
  return %k1, %v1 : !cache, !cache
}
