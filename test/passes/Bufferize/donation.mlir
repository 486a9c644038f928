// RUN: sluice-opt %s --split-input-file --sluice-bufferize --sluice-plan-buffers --verify-diagnostics | FileCheck %s

!cache = tensor<4x16x2x8xf16>
!rows = tensor<3x2x8xf16>

// CHECK-LABEL: func @donated
// CHECK-SAME:    %[[K:.*]]: memref<4x16x2x8xf16> {sluice.donated_to = 1 : i64},
// CHECK-SAME:    %[[V:.*]]: memref<4x16x2x8xf16> {sluice.donated_to = 0 : i64},
// CHECK-SAME:    memref<3x2x8xf16>,
// CHECK-NEXT:    sluice.cache_update caches(%[[K]], %[[V]])
// CHECK-NEXT:    return
func.func @donated(%k: !cache, %v: !cache, %rows: !rows {sluice.donated_to = 0},
                   %slots: tensor<3xi32>) -> (!cache, !cache) {
  %k1, %v1 = sluice.cache_update caches(%k, %v) rows(%rows, %rows) slots(%slots)
    : (!cache, !cache, !rows, !rows, tensor<3xi32>) -> (!cache, !cache)
  return %v1, %k1 : !cache, !cache
}

// CHECK-LABEL: func @on_memrefs
// CHECK-SAME:    {sluice.donated_to = 0 : i64}
// CHECK-NEXT:    sluice.cache_update
// CHECK-NEXT:    return
func.func @on_memrefs(%k: memref<4x16x2x8xf16>, %rows: memref<3x2x8xf16>,
                      %slots: memref<3xi32>) -> memref<4x16x2x8xf16> {
  sluice.cache_update caches(%k) rows(%rows) slots(%slots)
    : (memref<4x16x2x8xf16>, memref<3x2x8xf16>, memref<3xi32>) -> ()
  return %k : memref<4x16x2x8xf16>
}

// CHECK-LABEL: func @attends
// CHECK-NOT:     memref.copy
// CHECK:         sluice.cache_update caches(%[[K:.*]]) rows
// CHECK-NOT:     memref.copy
// CHECK:         sluice.paged_attention %{{.*}}, %[[K]], %[[K]]
// CHECK-NEXT:    return
func.func @attends(%flat: tensor<64x2x8xf16>, %rows: !rows, %slots: tensor<3xi32>,
                   %table: tensor<2x4xi32>, %lengths: tensor<2xi32>)
    -> (!rows, tensor<64x2x8xf16>) {
  %k = tensor.expand_shape %flat [[0, 1], [2], [3]] output_shape [4, 16, 2, 8]
    : tensor<64x2x8xf16> into !cache
  %k1 = sluice.cache_update caches(%k) rows(%rows) slots(%slots)
    : (!cache, !rows, tensor<3xi32>) -> !cache
  %flat1 = tensor.collapse_shape %k1 [[0, 1], [2], [3]] : !cache into tensor<64x2x8xf16>
  %o = sluice.paged_attention %rows, %k1, %k1 table(%table) starts(%slots) lengths(%lengths) {scale = 1.0}
    : (!rows, !cache, !cache, tensor<2x4xi32>, tensor<3xi32>, tensor<2xi32>) -> !rows
  return %o, %flat1 : !rows, tensor<64x2x8xf16>
}

// CHECK-LABEL: func @only_the_old_one
// CHECK-NOT:     sluice.donated_to
// CHECK:         memref.copy
func.func @only_the_old_one(%k: !cache {sluice.name = "keys"}, %rows: !rows, %slots: tensor<3xi32>)
    -> (!cache, f16) {
  // expected-warning @+1 {{a whole cache is copied here, because 'keys' may be written only if it is returned after its update}}
  %k1 = sluice.cache_update caches(%k) rows(%rows) slots(%slots)
    : (!cache, !rows, tensor<3xi32>) -> !cache
  %c0 = arith.constant 0 : index
  %x = tensor.extract %k1[%c0, %c0, %c0, %c0] : !cache
  // expected-warning @+1 {{a whole cache is copied here, because result 0 needs a buffer of its own}}
  return %k, %x : !cache, f16
}

// CHECK-LABEL: func @read_later
func.func @read_later(%k: !cache, %rows: !rows, %slots: tensor<3xi32>) -> (!cache, f16) {
  // expected-warning @+1 {{a whole cache is copied here, because two versions of it are needed at once}}
  %k1 = sluice.cache_update caches(%k) rows(%rows) slots(%slots)
    : (!cache, !rows, tensor<3xi32>) -> !cache
  %c0 = arith.constant 0 : index
  %x = tensor.extract %k[%c0, %c0, %c0, %c0] : !cache
  return %k1, %x : !cache, f16
}

// -----

!cache = tensor<1x3x1x1xf16>
!rows = tensor<3x1x1xf16>

// The second layer starts at byte 6.
// CHECK-LABEL: func @misaligned
// CHECK-NOT:     sluice.rebase
func.func @misaligned(%all: tensor<2x3x1x1xf16>, %rows: !rows, %slots: tensor<3xi32>)
    -> tensor<2x3x1x1xf16> {
  %k = tensor.extract_slice %all[1, 0, 0, 0] [1, 3, 1, 1] [1, 1, 1, 1] : tensor<2x3x1x1xf16> to !cache
  // expected-warning @+1 {{because it is a slice with gaps, or one that may not be aligned to 16 bytes}}
  %k1 = sluice.cache_update caches(%k) rows(%rows) slots(%slots)
    : (!cache, !rows, tensor<3xi32>) -> !cache
  %all1 = tensor.insert_slice %k1 into %all[1, 0, 0, 0] [1, 3, 1, 1] [1, 1, 1, 1] : !cache into tensor<2x3x1x1xf16>
  return %all1 : tensor<2x3x1x1xf16>
}

// -----

func.func @not_returned(%k: memref<4x16x2x8xf16>, %rows: memref<3x2x8xf16>, %slots: memref<3xi32>) {
  // expected-error @+1 {{a compiled function cannot write its argument 'arg0'}}
  sluice.cache_update caches(%k) rows(%rows) slots(%slots)
    : (memref<4x16x2x8xf16>, memref<3x2x8xf16>, memref<3xi32>) -> ()
  return
}

// -----

// expected-error @+1 {{expected 'sluice.donated_to' of argument 0 to be on a tensor, and to name a result that no other does}}
func.func @no_such_result(%k: memref<4xf16> {sluice.donated_to = 1}) -> memref<4xf16>
    attributes {sluice.signature = (tensor<4xf16>) -> tensor<4xf16>} {
  return %k : memref<4xf16>
}
