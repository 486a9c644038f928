// After the decomposition, on tensors or on memrefs, the stock tools suffice.

// REQUIRES: mlir-runner
// DEFINE: %{run} = mlir-opt --one-shot-bufferize=bufferize-function-boundaries \
// DEFINE:     --convert-linalg-to-loops --convert-arith-to-apfloat --lower-affine \
// DEFINE:     --convert-scf-to-cf --arith-expand --convert-to-llvm --reconcile-unrealized-casts \
// DEFINE:   | mlir-runner --entry-point-result=void --shared-libs=%llvm_libs/libmlir_c_runner_utils.so \
// DEFINE:     --shared-libs=%llvm_libs/libmlir_apfloat_wrappers.so \
// DEFINE:   | FileCheck %s
// RUN: sluice-opt %s --sluice-decompose | %{run}
// RUN: sluice-opt %s --one-shot-bufferize=bufferize-function-boundaries --sluice-decompose | %{run}

func.func @square(%x: tensor<1x3xf32>) -> f32 {
  %q, %s = sluice.quantize %x block [1, 2] : (tensor<1x3xf32>) -> (tensor<1x3xf8E4M3FN>, tensor<1x2xf32>)
  %c = sluice.scaled_matmul %q scale(%s) block [1, 2], %x
    : (tensor<1x3xf8E4M3FN>, tensor<1x2xf32>, tensor<1x3xf32>) -> tensor<1x1xf32>
  %c0 = arith.constant 0 : index
  %result = tensor.extract %c[%c0, %c0] : tensor<1x1xf32>
  return %result : f32
}

// The scales are 1/2 and 1/64, and 8.5 rounds to 8: 224 * 224 + 8 * 8.5 + 7 * 7.
// CHECK: 50293
func.func @main() {
  %x = arith.constant dense<[[224.0, 8.5, -7.0]]> : tensor<1x3xf32>
  %result = call @square(%x) : (tensor<1x3xf32>) -> f32
  vector.print %result : f32
  return
}
