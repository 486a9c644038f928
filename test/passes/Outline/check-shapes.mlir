// RUN: sluice-opt %s --sluice-check-shapes --cse | FileCheck %s --implicit-check-not=cf.assert

// CHECK-LABEL: @usual_matmul
// CHECK-DAG: %[[M:.*]] = tensor.dim %arg0
// CHECK-DAG: %[[ROWS:.*]] = tensor.dim %arg1
// CHECK: %[[SAME:.*]] = arith.cmpi eq, %[[M]], %[[ROWS]]
// CHECK: cf.assert %[[SAME]], "sluice.scaled_matmul: expected one scale per block of lhs in dimension 0"
// CHECK: sluice.scaled_matmul
func.func @usual_matmul(%a: tensor<?x256xi8>, %s: tensor<?x2xf32>, %b: tensor<8x256xi8>) -> tensor<?x8xf32> {
  %c = sluice.scaled_matmul %a scale(%s) block [1, 128], %b
    : (tensor<?x256xi8>, tensor<?x2xf32>, tensor<8x256xi8>) -> tensor<?x8xf32>
  return %c : tensor<?x8xf32>
}

// CHECK-LABEL: @buffers
// CHECK: cf.assert {{.*}} the input and the values to agree in dimension 0
// CHECK: cf.assert {{.*}} one scale per block of the input in dimension 0
// CHECK: sluice.quantize
// CHECK: cf.assert {{.*}} lhs and rhs to agree on K
// CHECK: cf.assert {{.*}} lhs and the result to agree on M
// CHECK: cf.assert {{.*}} rhs and the result to agree on N
// CHECK: sluice.scaled_matmul
func.func @buffers(%x: memref<?xf32>, %q: memref<?xi8>, %s: memref<?xf32>,
                   %a: memref<?x?xf32>, %b: memref<?x?xf32>, %c: memref<?x?xf32>) {
  sluice.quantize %x block [16] into(%q, %s) : (memref<?xf32>, memref<?xi8>, memref<?xf32>) -> ()
  sluice.scaled_matmul %a, %b into(%c) : (memref<?x?xf32>, memref<?x?xf32>, memref<?x?xf32>) -> ()
  return
}

// CHECK-LABEL: @update
// CHECK: cf.assert {{.*}} one row for each token in cache #0
// CHECK: cf.assert {{.*}} one row of the table for each token
// CHECK: sluice.cache_update
// CHECK: cf.assert {{.*}} one row for each token in cache #0
// CHECK: cf.assert {{.*}} one entry more in starts than the table has rows
// CHECK: sluice.cache_update
func.func @update(%c: memref<?x4x1x8xf32>, %rows: memref<?x1x8xf32>, %t: memref<?x?xi32>,
                  %p: memref<?xi32>, %s: memref<?xi32>) {
  sluice.cache_update caches(%c) rows(%rows) table(%t) positions(%p)
    : (memref<?x4x1x8xf32>, memref<?x1x8xf32>, memref<?x?xi32>, memref<?xi32>) -> ()
  sluice.cache_update caches(%c) rows(%rows) table(%t) positions(%p) starts(%s)
    : (memref<?x4x1x8xf32>, memref<?x1x8xf32>, memref<?x?xi32>, memref<?xi32>, memref<?xi32>) -> ()
  return
}

// CHECK-LABEL: @nothing_to_check
func.func @nothing_to_check(%x: tensor<?x256xf32>, %y: tensor<4x4xf32>) -> (tensor<?x2xf32>, tensor<?x2xf32>) {
  %q, %s = sluice.quantize %x block [1, 128] : (tensor<?x256xf32>) -> (tensor<?x256xi8>, tensor<?x2xf32>)
  %z = linalg.matmul ins(%y, %y : tensor<4x4xf32>, tensor<4x4xf32>) outs(%y : tensor<4x4xf32>) -> tensor<4x4xf32>
  %slice = tensor.extract_slice %z[0, 1] [4, 2] [1, 2] : tensor<4x4xf32> to tensor<4x2xf32>
  %cast = tensor.cast %slice : tensor<4x2xf32> to tensor<?x2xf32>
  return %s, %cast : tensor<?x2xf32>, tensor<?x2xf32>
}
