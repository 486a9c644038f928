// RUN: sluice-opt %s | sluice-opt | FileCheck %s
// RUN: sluice-opt %s --mlir-print-op-generic | sluice-opt | FileCheck %s
// RUN: sluice-opt %s --emit-bytecode | sluice-opt | FileCheck %s

!nhd = tensor<?x16x2x64xbf16>
!rows = tensor<?x2x64xbf16>
!shuffled_k = tensor<9x2x8x16x8xbf16>
!shuffled_v = tensor<9x2x2x64x8xbf16>
!list = tensor<?xi32>
!table = tensor<?x?xi64>

// CHECK-LABEL: @cache_update
func.func @cache_update(%c: !nhd, %k: !shuffled_k, %v: !shuffled_v, %r: !rows, %i: !list, %t: !table) {
  // CHECK: sluice.cache_update caches(%arg0) rows(%arg3) slots(%arg4) :
  %0 = sluice.cache_update caches(%c) rows(%r) slots(%i) : (!nhd, !rows, !list) -> !nhd
  // CHECK: caches(%arg1, %arg2) rows(%arg3, %arg3) table(%arg5) positions(%arg4) {layouts = ["shuffled_k", "shuffled_v"], unique} :
  %1:2 = sluice.cache_update caches(%k, %v) rows(%r, %r) table(%t) positions(%i)
    {layouts = ["shuffled_k", "shuffled_v"], unique}
    : (!shuffled_k, !shuffled_v, !rows, !rows, !table, !list) -> (!shuffled_k, !shuffled_v)
  // CHECK: rows(%arg3) table(%arg5) positions(%arg4) starts(%arg4) :
  %2 = sluice.cache_update caches(%c) rows(%r) table(%t) positions(%i) starts(%i)
    : (!nhd, !rows, !table, !list, !list) -> !nhd
  return
}

!query = tensor<?x6x64xbf16>
!bytes = tensor<9x2x16x64xi8>
!scales = tensor<9x2x16x3xf8E8M0FNU>

// CHECK-LABEL: @paged_attention
func.func @paged_attention(%q: !query, %c: !nhd, %t: !table, %i: !list, %b: !bytes, %s: !scales,
                           %d: tensor<f32>, %h: tensor<6xf32>) {
  // CHECK: sluice.paged_attention %arg0, %arg1, %arg1 table(%arg2) starts(%arg3) lengths(%arg3) {scale = 1.250000e-01 : f32} :
  %0 = sluice.paged_attention %q, %c, %c table(%t) starts(%i) lengths(%i) {scale = 0.125 : f32}
    : (!query, !nhd, !nhd, !table, !list, !list) -> !query
  // CHECK: descales(%arg6, %arg6, %arg6) scales(%arg5, %arg5) sinks(%arg7) alibi(%arg7)
  // CHECK-SAME: {layouts = ["hnd", "hnd"], scale = 1 : i64, scale_block = 24 : i64, softcap = 3.000000e+01 : f64, tile = array<i64: 64, 32>, window = 5 : i32}
  %1 = sluice.paged_attention %q, %b, %b table(%t) starts(%i) lengths(%i)
    descales(%d, %d, %d) scales(%s, %s) sinks(%h) alibi(%h)
    {layouts = ["hnd", "hnd"], scale = 1, scale_block = 24, softcap = 30.0, tile = array<i64: 64, 32>, window = 5 : i32}
    : (!query, !bytes, !bytes, !table, !list, !list, tensor<f32>, tensor<f32>, tensor<f32>,
       !scales, !scales, tensor<6xf32>, tensor<6xf32>) -> tensor<?x6x64xf32>
  return
}

!cache = memref<9x4x1x8xf32>
!tokens = memref<?x1x8xf32>

// CHECK-LABEL: @buffers
func.func @buffers(%c: !cache, %r: !tokens, %i: memref<?xi32>, %t: memref<?x?xi32>, %o: !tokens) {
  // CHECK: sluice.cache_update caches(%arg0) rows(%arg1) slots(%arg2) : {{.*}} -> ()
  sluice.cache_update caches(%c) rows(%r) slots(%i) : (!cache, !tokens, memref<?xi32>) -> ()
  // CHECK: lengths(%arg2) into(%arg4) {{.*}} -> ()
  sluice.paged_attention %r, %c, %c table(%t) starts(%i) lengths(%i) into(%o) {scale = 1.0}
    : (!tokens, !cache, !cache, memref<?x?xi32>, memref<?xi32>, memref<?xi32>, !tokens) -> ()
  return
}
