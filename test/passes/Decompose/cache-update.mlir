// RUN: sluice-opt %s --sluice-decompose | FileCheck %s --check-prefixes=CHECK,TENSORS --implicit-check-not=sluice.
// RUN: sluice-opt %s --one-shot-bufferize="bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map" \
// RUN:   --sluice-decompose | FileCheck %s --check-prefixes=CHECK,MEMREFS --implicit-check-not=sluice.

// CHECK-LABEL: func @layer
// MEMREFS:       %[[LAYER:.*]] = memref.subview
// CHECK:         scf.for
// CHECK:           arith.cmpi ult
// CHECK-NEXT:      scf.if
// CHECK-COUNT-2:     scf.for
// TENSORS:               tensor.insert
// MEMREFS:               memref.store %{{.*}}, %[[LAYER]]
func.func @layer(%all: tensor<2x4x16x2x8xf16>, %rows: tensor<?x2x8xf16>, %slots: tensor<?xi32>)
    -> tensor<4x16x2x8xf16> {
  %k = tensor.extract_slice %all[1, 0, 0, 0, 0] [1, 4, 16, 2, 8] [1, 1, 1, 1, 1]
    : tensor<2x4x16x2x8xf16> to tensor<4x16x2x8xf16>
  %k1 = sluice.cache_update caches(%k) rows(%rows) slots(%slots)
    : (tensor<4x16x2x8xf16>, tensor<?x2x8xf16>, tensor<?xi32>) -> tensor<4x16x2x8xf16>
  return %k1 : tensor<4x16x2x8xf16>
}
