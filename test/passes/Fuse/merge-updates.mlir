// RUN: sluice-opt %s --sluice-fuse | FileCheck %s

!cache = tensor<4x16x2x8xf16>
!other = tensor<4x1x16x4xi8>
!rows = tensor<3x2x8xf16>
!bytes = tensor<3x1x4xi8>
!list = tensor<3xi32>
!table = tensor<2x4xi32>

// CHECK-LABEL: func @three
// CHECK-NEXT:    %[[ALL:.*]]:3 = sluice.cache_update caches(%arg0, %arg1, %arg2) rows(%arg3, %arg3, %arg4) slots(%arg5) {layouts = ["nhd", "nhd", "hnd"]} :
// CHECK-NEXT:    return %[[ALL]]#0, %[[ALL]]#1, %[[ALL]]#2
func.func @three(%k: !cache, %v: !cache, %s: !other, %rows: !rows, %bytes: !bytes, %slots: !list)
    -> (!cache, !cache, !other) {
  %k1 = sluice.cache_update caches(%k) rows(%rows) slots(%slots) {unique} : (!cache, !rows, !list) -> !cache
  %v1 = sluice.cache_update caches(%v) rows(%rows) slots(%slots) {unique} : (!cache, !rows, !list) -> !cache
  %s1 = sluice.cache_update caches(%s) rows(%bytes) slots(%slots) {layouts = ["hnd"]} : (!other, !bytes, !list) -> !other
  return %k1, %v1, %s1 : !cache, !cache, !other
}

// What reads the new K moves below the merged op.
// CHECK-LABEL: func @by_table
// CHECK-NEXT:    %[[ALL:.*]]:2 = sluice.cache_update caches(%arg0, %arg1) {{.*}} table(%arg3) positions(%arg4) starts(%arg5) {unique} :
// CHECK-NEXT:    tensor.collapse_shape %[[ALL]]#0
// CHECK-NEXT:    return
func.func @by_table(%k: !cache, %v: !cache, %rows: !rows, %t: !table, %p: !list, %s: !list)
    -> (tensor<1024xf16>, !cache) {
  %k1 = sluice.cache_update caches(%k) rows(%rows) table(%t) positions(%p) starts(%s) {unique}
    : (!cache, !rows, !table, !list, !list) -> !cache
  %flat = tensor.collapse_shape %k1 [[0, 1, 2, 3]] : !cache into tensor<1024xf16>
  %v1 = sluice.cache_update caches(%v) rows(%rows) table(%t) positions(%p) starts(%s) {unique}
    : (!cache, !rows, !table, !list, !list) -> !cache
  return %flat, %v1 : tensor<1024xf16>, !cache
}

// M1. The first and the last merge, past one with other slots.
// CHECK-LABEL: func @other_slots
// CHECK-NEXT:    sluice.cache_update caches(%arg1) {{.*}} slots(%arg5)
// CHECK-NEXT:    sluice.cache_update caches(%arg0, %arg2) {{.*}} slots(%arg4)
func.func @other_slots(%a: !cache, %b: !cache, %c: !cache, %rows: !rows, %slots: !list, %others: !list)
    -> (!cache, !cache, !cache) {
  %a1 = sluice.cache_update caches(%a) rows(%rows) slots(%slots) : (!cache, !rows, !list) -> !cache
  %b1 = sluice.cache_update caches(%b) rows(%rows) slots(%others) : (!cache, !rows, !list) -> !cache
  %c1 = sluice.cache_update caches(%c) rows(%rows) slots(%slots) : (!cache, !rows, !list) -> !cache
  return %a1, %b1, %c1 : !cache, !cache, !cache
}

// CHECK-LABEL: func @other_starts
// CHECK-COUNT-2: sluice.cache_update caches(%arg{{.}})
func.func @other_starts(%k: !cache, %v: !cache, %rows: !rows, %t: !table, %p: !list, %s: !list)
    -> (!cache, !cache) {
  %k1 = sluice.cache_update caches(%k) rows(%rows) table(%t) positions(%p) starts(%s)
    : (!cache, !rows, !table, !list, !list) -> !cache
  %v1 = sluice.cache_update caches(%v) rows(%rows) table(%t) positions(%p) starts(%p)
    : (!cache, !rows, !table, !list, !list) -> !cache
  return %k1, %v1 : !cache, !cache
}

// M2.
// CHECK-LABEL: func @one_cache_twice
// CHECK-NEXT:    %[[ONCE:.*]] = sluice.cache_update caches(%arg0)
// CHECK-NEXT:    sluice.cache_update caches(%[[ONCE]])
func.func @one_cache_twice(%k: !cache, %a: !rows, %b: !rows, %slots: !list) -> !cache {
  %k1 = sluice.cache_update caches(%k) rows(%a) slots(%slots) : (!cache, !rows, !list) -> !cache
  %k2 = sluice.cache_update caches(%k1) rows(%b) slots(%slots) : (!cache, !rows, !list) -> !cache
  return %k2 : !cache
}

// M2, through a value that a region captures.
// CHECK-LABEL: func @writes_what_it_read
// CHECK-COUNT-2: sluice.cache_update caches(%arg{{.}})
func.func @writes_what_it_read(%k: !cache, %v: !cache, %rows: !rows, %slots: !list) -> (!cache, !cache) {
  %k1 = sluice.cache_update caches(%k) rows(%rows) slots(%slots) : (!cache, !rows, !list) -> !cache
  %read = tensor.generate {
  ^bb0(%t: index, %h: index, %d: index):
    %x = tensor.extract %k1[%t, %t, %h, %d] : !cache
    tensor.yield %x : f16
  } : !rows
  %v1 = sluice.cache_update caches(%v) rows(%read) slots(%slots) : (!cache, !rows, !list) -> !cache
  return %k1, %v1 : !cache, !cache
}

func.func private @observe(!cache)

// M3.
// CHECK-LABEL: func @effects
// CHECK-NEXT:    sluice.cache_update caches(%arg0)
// CHECK-NEXT:    call @observe
// CHECK-NEXT:    sluice.cache_update caches(%arg1)
func.func @effects(%k: !cache, %v: !cache, %rows: !rows, %slots: !list) -> !cache {
  %k1 = sluice.cache_update caches(%k) rows(%rows) slots(%slots) : (!cache, !rows, !list) -> !cache
  call @observe(%k1) : (!cache) -> ()
  %v1 = sluice.cache_update caches(%v) rows(%rows) slots(%slots) : (!cache, !rows, !list) -> !cache
  return %v1 : !cache
}

// M4.
// CHECK-LABEL: func @new_keys_old_values
// CHECK-NEXT:    sluice.cache_update caches(%arg0)
// CHECK-NEXT:    arith.addf
// CHECK-NEXT:    sluice.cache_update caches(%arg1)
func.func @new_keys_old_values(%k: !cache, %v: !cache, %rows: !rows, %slots: !list) -> (!cache, !cache) {
  %k1 = sluice.cache_update caches(%k) rows(%rows) slots(%slots) : (!cache, !rows, !list) -> !cache
  %sum = arith.addf %k1, %v : !cache
  %v1 = sluice.cache_update caches(%v) rows(%rows) slots(%slots) : (!cache, !rows, !list) -> !cache
  return %sum, %v1 : !cache, !cache
}
