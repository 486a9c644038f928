// RUN: sluice-opt %s | sluice-opt | FileCheck %s
// RUN: sluice-opt %s --mlir-print-op-generic | sluice-opt | FileCheck %s
// RUN: sluice-opt %s --emit-bytecode | sluice-opt | FileCheck %s

// CHECK-LABEL: @quantize
func.func @quantize(%x: tensor<?x500xbf16>, %y: tensor<2x3x40xf16>, %z: tensor<f32>) {
  // CHECK: sluice.quantize %arg0 block [1, 128] : (tensor<?x500xbf16>) -> (tensor<?x500xf8E4M3FN>, tensor<?x4xf32>)
  %0:2 = sluice.quantize %x block [1, 128] : (tensor<?x500xbf16>) -> (tensor<?x500xf8E4M3FN>, tensor<?x4xf32>)
  // CHECK: block [-1, -1] {min_amax = 1.000000e-04 : f64}
  %1:2 = sluice.quantize %x block [-1, -1] {min_amax = 1.0e-4} : (tensor<?x500xbf16>) -> (tensor<?x500xf8E5M2>, tensor<1x1xf32>)
  // CHECK: block [1, 2, 16] {min_amax = 5.000000e-01 : f32}
  %2:2 = sluice.quantize %y block [1, 2, 16] {min_amax = 0.5 : f32} : (tensor<2x3x40xf16>) -> (tensor<2x3x40xi8>, tensor<2x2x3xf8E8M0FNU>)
  // CHECK: block [] {min_amax = 1 : i64}
  %3:2 = sluice.quantize %z block [] {min_amax = 1} : (tensor<f32>) -> (tensor<f8E4M3FNUZ>, tensor<f32>)
  return
}

// CHECK-LABEL: @scaled_matmul
func.func @scaled_matmul(%a: tensor<?x512xf8E4M3FN>, %sa: tensor<?x4xf32>, %x: tensor<?x512xbf16>,
                         %b: tensor<256x512xf8E4M3FN>, %sb: tensor<2x1xf8E8M0FNU>) {
  // CHECK: sluice.scaled_matmul %arg0 scale(%arg1) block [1, 128], %arg3 scale(%arg4) block [128, -1] :
  %0 = sluice.scaled_matmul %a scale(%sa) block [1, 128], %b scale(%sb) block [128, -1]
    : (tensor<?x512xf8E4M3FN>, tensor<?x4xf32>, tensor<256x512xf8E4M3FN>, tensor<2x1xf8E8M0FNU>) -> tensor<?x256xbf16>
  // CHECK: sluice.scaled_matmul %arg2, %arg3 scale(%arg4) block [128, 512] :
  %1 = sluice.scaled_matmul %x, %b scale(%sb) block [128, 512]
    : (tensor<?x512xbf16>, tensor<256x512xf8E4M3FN>, tensor<2x1xf8E8M0FNU>) -> tensor<?x256xf32>
  // CHECK: sluice.scaled_matmul %arg2, %arg2 {tile = array<i64: 64, 128, 64>} :
  %2 = sluice.scaled_matmul %x, %x {tile = array<i64: 64, 128, 64>}
    : (tensor<?x512xbf16>, tensor<?x512xbf16>) -> tensor<?x?xf16>
  return
}

// CHECK-LABEL: @buffers
func.func @buffers(%x: memref<?x64xf32>, %q: memref<?x64xi8>, %s: memref<?x2xf32>, %c: memref<?x?xf32>) {
  // CHECK: sluice.quantize %arg0 block [1, 32] into(%arg1, %arg2) :
  sluice.quantize %x block [1, 32] into(%q, %s) : (memref<?x64xf32>, memref<?x64xi8>, memref<?x2xf32>) -> ()
  // CHECK: sluice.scaled_matmul %arg1 scale(%arg2) block [1, 32], %arg0 into(%arg3) :
  sluice.scaled_matmul %q scale(%s) block [1, 32], %x into(%c)
    : (memref<?x64xi8>, memref<?x2xf32>, memref<?x64xf32>, memref<?x?xf32>) -> ()
  return
}
