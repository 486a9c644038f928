// Attention's decomposition, on tensors or on memrefs, needs only the stock tools.

// REQUIRES: mlir-runner
// DEFINE: %{run} = mlir-opt --one-shot-bufferize=bufferize-function-boundaries \
// DEFINE:     --convert-linalg-to-loops --convert-scf-to-cf --convert-to-llvm \
// DEFINE:     --reconcile-unrealized-casts \
// DEFINE:   | mlir-runner --entry-point-result=void --shared-libs=%llvm_libs/libmlir_c_runner_utils.so \
// DEFINE:   | FileCheck %s
// RUN: sluice-opt %s --sluice-decompose | %{run}
// RUN: sluice-opt %s --one-shot-bufferize=bufferize-function-boundaries --sluice-decompose | %{run}

!rows = tensor<3x1x1xf32>
!cache = tensor<2x2x1x1xf32>

// The keys are 0, 0 and 1, the values 1, 3 and 10, and the fourth slot is NaN.
// The second token weighs them 1 : 1 : e^q, with q = ln 2. The third is padding.
// CHECK: {{^}}2{{$}}
// CHECK-NEXT: {{^}}6{{$}}
// CHECK-NEXT: {{^}}0{{$}}
func.func @main() {
  %q = arith.constant dense<[[[5.0]], [[0.693147181]], [[1.0]]]> : !rows
  %k = arith.constant dense<[[[[1.0]], [[0x7FC00000]]], [[[0.0]], [[0.0]]]]> : !cache
  %v = arith.constant dense<[[[[10.0]], [[0x7FC00000]]], [[[1.0]], [[3.0]]]]> : !cache
  %table = arith.constant dense<[[1, 0]]> : tensor<1x2xi32>
  %starts = arith.constant dense<[0, 2]> : tensor<2xi32>
  %lengths = arith.constant dense<3> : tensor<1xi64>
  %o = sluice.paged_attention %q, %k, %v table(%table) starts(%starts) lengths(%lengths) {scale = 1.0}
    : (!rows, !cache, !cache, tensor<1x2xi32>, tensor<2xi32>, tensor<1xi64>) -> !rows
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %0 = tensor.extract %o[%c0, %c0, %c0] : !rows
  %1 = tensor.extract %o[%c1, %c0, %c0] : !rows
  %2 = tensor.extract %o[%c2, %c0, %c0] : !rows
  vector.print %0 : f32
  vector.print %1 : f32
  vector.print %2 : f32
  return
}
