// RUN: sluice-opt %s --one-shot-bufferize="bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map" \
// RUN:   | FileCheck %s

sluice_tile.kernel @k ins(%a: memref<8x8xf32>) outs(%c: memref<8x8xf32>) warps(1) layouts [] {}

// CHECK-LABEL: func.func @contiguous
// CHECK-SAME: %[[A:.*]]: memref<8x8xf32>, %[[C:.*]]: memref<8x8xf32>, %[[N:.*]]: index
// CHECK-NEXT: sluice_tile.launch @k workgroups(%[[N]]) ins(%[[A]] : memref<8x8xf32>) outs(%[[C]] : memref<8x8xf32>)
// CHECK-NEXT: return %[[C]]
func.func @contiguous(%a: tensor<8x8xf32>, %c: tensor<8x8xf32>, %n: index) -> tensor<8x8xf32> {
  %r = sluice_tile.launch @k workgroups(%n) ins(%a : tensor<8x8xf32>) outs(%c : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %r : tensor<8x8xf32>
}

// An output overlaps no other argument.
// CHECK-LABEL: func.func @same_tensor_twice
// CHECK-SAME: %[[A:.*]]: memref<8x8xf32>,
// CHECK: %[[C:.*]] = memref.alloc
// CHECK: memref.copy %[[A]], %[[C]]
// CHECK: sluice_tile.launch {{.*}} ins(%[[A]] : memref<8x8xf32>) outs(%[[C]] : memref<8x8xf32>)
func.func @same_tensor_twice(%a: tensor<8x8xf32>, %n: index) -> tensor<8x8xf32> {
  %r = sluice_tile.launch @k workgroups(%n) ins(%a : tensor<8x8xf32>) outs(%a : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %r : tensor<8x8xf32>
}

// CHECK-LABEL: func.func @slice
// CHECK: %[[VIEW:.*]] = memref.subview
// CHECK: %[[C:.*]] = memref.alloc
// CHECK: memref.copy %[[VIEW]], %[[C]]
// CHECK: sluice_tile.launch {{.*}} outs(%[[C]] : memref<8x8xf32>)
// CHECK: memref.copy %[[C]], %[[VIEW]]
func.func @slice(%a: tensor<8x8xf32>, %wide: tensor<8x16xf32>, %n: index) -> tensor<8x16xf32> {
  %c = tensor.extract_slice %wide[0, 4] [8, 8] [1, 1] : tensor<8x16xf32> to tensor<8x8xf32>
  %r = sluice_tile.launch @k workgroups(%n) ins(%a : tensor<8x8xf32>) outs(%c : tensor<8x8xf32>) -> tensor<8x8xf32>
  %all = tensor.insert_slice %r into %wide[0, 4] [8, 8] [1, 1] : tensor<8x8xf32> into tensor<8x16xf32>
  return %all : tensor<8x16xf32>
}
