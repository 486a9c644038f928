// RUN: sluice-opt %s --sluice-decompose | mlir-opt | FileCheck %s --implicit-check-not=sluice.

// CHECK-DAG: #[[ROWS:.*]] = affine_map<(d0, d1) -> (d0, d1 floordiv 128)>
// CHECK-DAG: #[[WHOLE:.*]] = affine_map<(d0, d1) -> (d0 floordiv 64, 0)>

// CHECK-LABEL: @quantize
// CHECK: %[[SCALES:.*]] = linalg.generic
// CHECK: scf.for
// CHECK: arith.maximumf
// CHECK: %[[VALUES:.*]] = linalg.generic {{.*}}#[[ROWS]]{{.*}} ins(%arg0, %[[SCALES]] :
// CHECK: arith.truncf {{.*}} to f8E4M3FN
// CHECK: return %[[VALUES]], %[[SCALES]]
func.func @quantize(%x: tensor<?x200xbf16>) -> (tensor<?x200xf8E4M3FN>, tensor<?x2xf32>) {
  %q, %s = sluice.quantize %x block [1, 128] : (tensor<?x200xbf16>) -> (tensor<?x200xf8E4M3FN>, tensor<?x2xf32>)
  return %q, %s : tensor<?x200xf8E4M3FN>, tensor<?x2xf32>
}

// CHECK-LABEL: @scaled_matmul
// CHECK: %[[A:.*]] = linalg.generic {{.*}} ins(%arg0 :
// CHECK: %[[B:.*]] = linalg.generic {{.*}}#[[WHOLE]]{{.*}} ins(%arg1, %arg2 :
// CHECK: arith.sitofp
// CHECK: linalg.matmul {{.*}} ins(%[[A]], %[[B]] : tensor<?x200xf32>, tensor<70x200xf32>)
// CHECK: arith.truncf {{.*}} : f32 to f16
func.func @scaled_matmul(%a: tensor<?x200xbf16>, %b: tensor<70x200xi8>, %s: tensor<2x1xf8E8M0FNU>) -> tensor<?x70xf16> {
  %c = sluice.scaled_matmul %a, %b scale(%s) block [64, -1]
    : (tensor<?x200xbf16>, tensor<70x200xi8>, tensor<2x1xf8E8M0FNU>) -> tensor<?x70xf16>
  return %c : tensor<?x70xf16>
}

// CHECK-LABEL: @buffers
// CHECK-NOT: alloc
// CHECK: linalg.generic {{.*}} outs(%arg2 :
// CHECK: linalg.generic {{.*}} outs(%arg1 :
// CHECK-NOT: alloc
// CHECK: linalg.generic {{.*}} outs(%arg3 :
func.func @buffers(%x: memref<?x64xf32>, %q: memref<?x64xi8>, %s: memref<?x2xf32>, %c: memref<?x?xbf16>) {
  sluice.quantize %x block [1, 32] into(%q, %s) : (memref<?x64xf32>, memref<?x64xi8>, memref<?x2xf32>) -> ()
  sluice.scaled_matmul %q scale(%s) block [1, 32], %x into(%c)
    : (memref<?x64xi8>, memref<?x2xf32>, memref<?x64xf32>, memref<?x?xbf16>) -> ()
  return
}
