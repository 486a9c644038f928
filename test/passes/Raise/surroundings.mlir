// RUN: sluice-opt %s --allow-unregistered-dialect --sluice-raise --verify-diagnostics -o %t
// RUN: FileCheck %s < %t
// RUN: sluice-opt %t --allow-unregistered-dialect --sluice-raise | diff - %t

// What goes and what stays around a raised op. Raising again changes nothing.

#mk = affine_map<(m, n, k) -> (m, k)>
#nk = affine_map<(m, n, k) -> (n, k)>
#mn = affine_map<(m, n, k) -> (m, n)>

// An assert on the dequantised shape now asks the argument.
// CHECK-LABEL: @shape_assert(
// CHECK-NOT: linalg.
// CHECK-DAG: tensor.dim %arg0
// CHECK-DAG: tensor.dim %arg3
// CHECK: cf.assert %{{.*}}, "needed"
// CHECK-NEXT: sluice.scaled_matmul %arg0 scale(%arg1) block [1, 16], %arg2 :
func.func @shape_assert(
    %q: tensor<?x64xf8E4M3FN>, %s: tensor<?x4xf32>, %b: tensor<32x64xbf16>, %other: tensor<?xf32>)
    -> tensor<?x32xf32> {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %q, %c0 : tensor<?x64xf8E4M3FN>
  %f0 = arith.constant 0.0 : f32
  %empty = tensor.empty(%m) : tensor<?x32xf32>
  %zero = linalg.fill ins(%f0 : f32) outs(%empty : tensor<?x32xf32>) -> tensor<?x32xf32>
  %a_init = tensor.empty(%m) : tensor<?x64xf32>
  %a = linalg.generic {
      indexing_maps = [affine_map<(m, k) -> (m, k)>,
                       affine_map<(m, k) -> (m, k floordiv 16)>,
                       affine_map<(m, k) -> (m, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%q, %s : tensor<?x64xf8E4M3FN>, tensor<?x4xf32>)
      outs(%a_init : tensor<?x64xf32>) {
  ^bb0(%qe: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %qe : f8E4M3FN to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<?x64xf32>
  %rows = tensor.dim %a, %c0 : tensor<?x64xf32>
  %expected = tensor.dim %other, %c0 : tensor<?xf32>
  %same = arith.cmpi eq, %rows, %expected : index
  cf.assert %same, "needed"
  %trivial = arith.cmpi eq, %rows, %m : index
  cf.assert %trivial, "always true"
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%a, %b : tensor<?x64xf32>, tensor<32x64xbf16>)
      outs(%zero : tensor<?x32xf32>) -> tensor<?x32xf32>
  return %c : tensor<?x32xf32>
}

// CHECK-LABEL: @reused_destination(
// CHECK-NOT: linalg.generic
// CHECK: %[[EMPTY:.*]] = tensor.empty
// CHECK-NOT: linalg.generic
// CHECK: linalg.exp {{.*}} outs(%[[EMPTY]]
func.func @reused_destination(
    %q: tensor<?x64xf8E4M3FN>, %s: tensor<?x4xf32>, %b: tensor<32x64xbf16>, %y: tensor<?x64xf32>)
    -> (tensor<?x32xf32>, tensor<?x64xf32>) {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %q, %c0 : tensor<?x64xf8E4M3FN>
  %f0 = arith.constant 0.0 : f32
  %empty = tensor.empty(%m) : tensor<?x32xf32>
  %zero = linalg.fill ins(%f0 : f32) outs(%empty : tensor<?x32xf32>) -> tensor<?x32xf32>
  %a_init = tensor.empty(%m) : tensor<?x64xf32>
  %a = linalg.generic {
      indexing_maps = [affine_map<(m, k) -> (m, k)>,
                       affine_map<(m, k) -> (m, k floordiv 16)>,
                       affine_map<(m, k) -> (m, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%q, %s : tensor<?x64xf8E4M3FN>, tensor<?x4xf32>)
      outs(%a_init : tensor<?x64xf32>) {
  ^bb0(%qe: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %qe : f8E4M3FN to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<?x64xf32>
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%a, %b : tensor<?x64xf32>, tensor<32x64xbf16>)
      outs(%zero : tensor<?x32xf32>) -> tensor<?x32xf32>
  %e = linalg.exp ins(%y : tensor<?x64xf32>) outs(%a : tensor<?x64xf32>) -> tensor<?x64xf32>
  return %c, %e : tensor<?x32xf32>, tensor<?x64xf32>
}

// CHECK-LABEL: @dequantized_elsewhere(
// CHECK: %[[A:.*]] = linalg.generic
// CHECK: sluice.scaled_matmul %arg0 scale(%arg1) block [1, 16], %arg2 :
// CHECK: return %{{.*}}, %[[A]]
func.func @dequantized_elsewhere(
    %q: tensor<?x64xf8E4M3FN>, %s: tensor<?x4xf32>, %b: tensor<32x64xbf16>)
    -> (tensor<?x32xf32>, tensor<?x64xf32>) {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %q, %c0 : tensor<?x64xf8E4M3FN>
  %f0 = arith.constant 0.0 : f32
  %empty = tensor.empty(%m) : tensor<?x32xf32>
  %zero = linalg.fill ins(%f0 : f32) outs(%empty : tensor<?x32xf32>) -> tensor<?x32xf32>
  %a_init = tensor.empty(%m) : tensor<?x64xf32>
  %a = linalg.generic {
      indexing_maps = [affine_map<(m, k) -> (m, k)>,
                       affine_map<(m, k) -> (m, k floordiv 16)>,
                       affine_map<(m, k) -> (m, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%q, %s : tensor<?x64xf8E4M3FN>, tensor<?x4xf32>)
      outs(%a_init : tensor<?x64xf32>) {
  ^bb0(%qe: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %qe : f8E4M3FN to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<?x64xf32>
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%a, %b : tensor<?x64xf32>, tensor<32x64xbf16>)
      outs(%zero : tensor<?x32xf32>) -> tensor<?x32xf32>
  return %c, %a : tensor<?x32xf32>, tensor<?x64xf32>
}

// CHECK-LABEL: @assert_on_data(
// CHECK: cf.assert %{{.*}}, "bad scale"
// CHECK: sluice.scaled_matmul %arg0 scale(%arg1) block [1, 16], %arg2 :
func.func @assert_on_data(
    %q: tensor<?x64xf8E4M3FN>, %s: tensor<?x4xf32>, %b: tensor<32x64xbf16>)
    -> tensor<?x32xf32> {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %q, %c0 : tensor<?x64xf8E4M3FN>
  %f0 = arith.constant 0.0 : f32
  %empty = tensor.empty(%m) : tensor<?x32xf32>
  %zero = linalg.fill ins(%f0 : f32) outs(%empty : tensor<?x32xf32>) -> tensor<?x32xf32>
  %a_init = tensor.empty(%m) : tensor<?x64xf32>
  %a = linalg.generic {
      indexing_maps = [affine_map<(m, k) -> (m, k)>,
                       affine_map<(m, k) -> (m, k floordiv 16)>,
                       affine_map<(m, k) -> (m, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%q, %s : tensor<?x64xf8E4M3FN>, tensor<?x4xf32>)
      outs(%a_init : tensor<?x64xf32>) {
  ^bb0(%qe: f8E4M3FN, %se: f32, %acc: f32):
    %positive = arith.cmpf ogt, %se, %f0 : f32
    cf.assert %positive, "bad scale"
    %wide = arith.extf %qe : f8E4M3FN to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<?x64xf32>
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%a, %b : tensor<?x64xf32>, tensor<32x64xbf16>)
      outs(%zero : tensor<?x32xf32>) -> tensor<?x32xf32>
  return %c : tensor<?x32xf32>
}

// CHECK-LABEL: @unrelated_dead_code(
// CHECK-NEXT: math.exp
// CHECK-NEXT: sluice.scaled_matmul %arg0 scale(%arg1) block [1, 16], %arg2 :
func.func @unrelated_dead_code(
    %q: tensor<?x64xf8E4M3FN>, %s: tensor<?x4xf32>, %b: tensor<32x64xbf16>)
    -> tensor<?x32xf32> {
  %unused = math.exp %s : tensor<?x4xf32>
  %c0 = arith.constant 0 : index
  %m = tensor.dim %q, %c0 : tensor<?x64xf8E4M3FN>
  %f0 = arith.constant 0.0 : f32
  %empty = tensor.empty(%m) : tensor<?x32xf32>
  %zero = linalg.fill ins(%f0 : f32) outs(%empty : tensor<?x32xf32>) -> tensor<?x32xf32>
  %a_init = tensor.empty(%m) : tensor<?x64xf32>
  %a = linalg.generic {
      indexing_maps = [affine_map<(m, k) -> (m, k)>,
                       affine_map<(m, k) -> (m, k floordiv 16)>,
                       affine_map<(m, k) -> (m, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%q, %s : tensor<?x64xf8E4M3FN>, tensor<?x4xf32>)
      outs(%a_init : tensor<?x64xf32>) {
  ^bb0(%qe: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %qe : f8E4M3FN to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<?x64xf32>
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%a, %b : tensor<?x64xf32>, tensor<32x64xbf16>)
      outs(%zero : tensor<?x32xf32>) -> tensor<?x32xf32>
  return %c : tensor<?x32xf32>
}

// CHECK-LABEL: @unknown_producer(
// CHECK-NEXT: %[[Q:.*]]:2 = "host.load"
// CHECK-NEXT: %[[C:.*]] = sluice.scaled_matmul %[[Q]]#0 scale(%[[Q]]#1)
// CHECK-NEXT: "host.store"(%[[C]])
func.func @unknown_producer(%b: tensor<32x64xbf16>) -> tensor<?x32xf32> {
  %q, %s = "host.load"() : () -> (tensor<?x64xf8E4M3FN>, tensor<?x4xf32>)
  %c0 = arith.constant 0 : index
  %m = tensor.dim %q, %c0 : tensor<?x64xf8E4M3FN>
  %f0 = arith.constant 0.0 : f32
  %empty = tensor.empty(%m) : tensor<?x32xf32>
  %zero = linalg.fill ins(%f0 : f32) outs(%empty : tensor<?x32xf32>) -> tensor<?x32xf32>
  %a_init = tensor.empty(%m) : tensor<?x64xf32>
  %a = linalg.generic {
      indexing_maps = [affine_map<(m, k) -> (m, k)>,
                       affine_map<(m, k) -> (m, k floordiv 16)>,
                       affine_map<(m, k) -> (m, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%q, %s : tensor<?x64xf8E4M3FN>, tensor<?x4xf32>)
      outs(%a_init : tensor<?x64xf32>) {
  ^bb0(%qe: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %qe : f8E4M3FN to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<?x64xf32>
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%a, %b : tensor<?x64xf32>, tensor<32x64xbf16>)
      outs(%zero : tensor<?x32xf32>) -> tensor<?x32xf32>
  "host.store"(%c) : (tensor<?x32xf32>) -> ()
  return %c : tensor<?x32xf32>
}

// CHECK-LABEL: @unknown_region(
// CHECK-NEXT: "host.region"
// CHECK-NEXT: linalg.matmul
func.func @unknown_region(%a: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %c = "host.region"() ({
    %p = linalg.matmul ins(%a, %a : tensor<4x4xf32>, tensor<4x4xf32>)
        outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
    "host.yield"(%p) : (tensor<4x4xf32>) -> ()
  }) : () -> tensor<4x4xf32>
  return %c : tensor<4x4xf32>
}

// CHECK-LABEL: @buffers(
// CHECK-NEXT: linalg.matmul
func.func @buffers(%a: memref<4x4xf32>, %c: memref<4x4xf32>) {
  linalg.matmul ins(%a, %a : memref<4x4xf32>, memref<4x4xf32>) outs(%c : memref<4x4xf32>)
  return
}

// Sizes that are equal on one branch need not be so after it.
// CHECK-LABEL: @conditional_equality(
// CHECK: %[[S:.*]] = tensor.extract_slice %arg3
// CHECK: sluice.scaled_matmul %arg0 scale(%[[S]])
func.func @conditional_equality(
    %q: tensor<?x64xf8E4M3FN>, %b: tensor<32x64xbf16>, %flag: i1, %more: tensor<?x4xf32>)
    -> tensor<?x32xf32> {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %q, %c0 : tensor<?x64xf8E4M3FN>
  %rows = tensor.dim %more, %c0 : tensor<?x4xf32>
  %same = arith.cmpi eq, %m, %rows : index
  scf.if %flag {
    cf.assert %same, "only sometimes"
  }
  %s_cut = tensor.extract_slice %more[0, 0] [%m, 4] [1, 1] : tensor<?x4xf32> to tensor<?x4xf32>
  %zero = tensor.empty(%m) : tensor<?x32xf32>
  %a_init = tensor.empty(%m) : tensor<?x64xf32>
  %a = linalg.generic {
      indexing_maps = [affine_map<(m, k) -> (m, k)>,
                       affine_map<(m, k) -> (m, k floordiv 16)>,
                       affine_map<(m, k) -> (m, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%q, %s_cut : tensor<?x64xf8E4M3FN>, tensor<?x4xf32>)
      outs(%a_init : tensor<?x64xf32>) {
  ^bb0(%qe: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %qe : f8E4M3FN to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<?x64xf32>
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%a, %b : tensor<?x64xf32>, tensor<32x64xbf16>)
      outs(%zero : tensor<?x32xf32>) -> tensor<?x32xf32>
  return %c : tensor<?x32xf32>
}
