// RUN: sluice-opt %s --sluice-raise --verify-diagnostics | FileCheck %s \
// RUN:   --implicit-check-not='"reduction"' --implicit-check-not=linalg.reduce

// The forms that quantisation takes. test/execution/raise/spellings.py runs each
// function.

// CHECK-LABEL: @bare(
// CHECK: %[[Q:.*]]:2 = sluice.quantize %arg0 block [1, 1, -1] :
// CHECK-NEXT: %[[S:.*]] = tensor.collapse_shape %[[Q]]#1
// CHECK-NEXT: return %[[Q]]#0, %[[S]]
func.func @bare(%x: tensor<4x2x16xf32>) -> (tensor<4x2x16xf8E4M3FN>, tensor<4x2xf32>) {
  %start = arith.constant dense<0.0> : tensor<4x2xf32>
  %amax = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, g, k)>,
                       affine_map<(m, g, k) -> (m, g)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x : tensor<4x2x16xf32>)
      outs(%start : tensor<4x2xf32>) {
  ^bb0(%xe: f32, %acc: f32):
    %abs = math.absf %xe : f32
    %max = arith.maximumf %acc, %abs : f32
    linalg.yield %max : f32
  } -> tensor<4x2xf32>
  %largest = arith.constant dense<448.0> : tensor<4x2xf32>
  %s = arith.divf %amax, %largest : tensor<4x2xf32>
  %init = tensor.empty() : tensor<4x2x16xf8E4M3FN>
  %q = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, g, k)>,
                       affine_map<(m, g, k) -> (m, g)>,
                       affine_map<(m, g, k) -> (m, g, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x, %s : tensor<4x2x16xf32>, tensor<4x2xf32>)
      outs(%init : tensor<4x2x16xf8E4M3FN>) {
  ^bb0(%xe: f32, %se: f32, %acc: f8E4M3FN):
    %0 = arith.divf %xe, %se : f32
    %1 = arith.truncf %0 : f32 to f8E4M3FN
    linalg.yield %1 : f8E4M3FN
  } -> tensor<4x2x16xf8E4M3FN>
  return %q, %s : tensor<4x2x16xf8E4M3FN>, tensor<4x2xf32>
}

// The constant is 1/448, rounded.
// CHECK-LABEL: @floor_as_initial_value(
// CHECK: %[[Q:.*]]:2 = sluice.quantize %arg0 block [1, 1, -1] {min_amax = 2.000000e+00 : f32}
func.func @floor_as_initial_value(
    %x: tensor<4x2x16xf32>)
    -> (tensor<4x2x16xf8E4M3FN>, tensor<4x2xf32>) {
  %start = arith.constant dense<2.0> : tensor<4x2xf32>
  %amax = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, g, k)>,
                       affine_map<(m, g, k) -> (m, g)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x : tensor<4x2x16xf32>)
      outs(%start : tensor<4x2xf32>) {
  ^bb0(%xe: f32, %acc: f32):
    %abs = math.absf %xe : f32
    %max = arith.maxnumf %acc, %abs : f32
    linalg.yield %max : f32
  } -> tensor<4x2xf32>
  %largest = arith.constant dense<0.00223214296> : tensor<4x2xf32>
  %s = arith.mulf %amax, %largest : tensor<4x2xf32>
  %init = tensor.empty() : tensor<4x2x16xf8E4M3FN>
  %q = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, g, k)>,
                       affine_map<(m, g, k) -> (m, g)>,
                       affine_map<(m, g, k) -> (m, g, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x, %s : tensor<4x2x16xf32>, tensor<4x2xf32>)
      outs(%init : tensor<4x2x16xf8E4M3FN>) {
  ^bb0(%xe: f32, %se: f32, %acc: f8E4M3FN):
    %0 = arith.divf %xe, %se : f32
    %1 = arith.truncf %0 : f32 to f8E4M3FN
    linalg.yield %1 : f8E4M3FN
  } -> tensor<4x2x16xf8E4M3FN>
  return %q, %s : tensor<4x2x16xf8E4M3FN>, tensor<4x2xf32>
}

// CHECK-LABEL: @e5m2(
// CHECK: %[[Q:.*]]:2 = sluice.quantize %arg0 block [1, 1, -1] {{.*}} -> (tensor<4x2x16xf8E5M2>
func.func @e5m2(%x: tensor<4x2x16xf32>) -> (tensor<4x2x16xf8E5M2>, tensor<4x2xf32>) {
  %start = arith.constant dense<0.0> : tensor<4x2xf32>
  %amax = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, g, k)>,
                       affine_map<(m, g, k) -> (m, g)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x : tensor<4x2x16xf32>)
      outs(%start : tensor<4x2xf32>) {
  ^bb0(%xe: f32, %acc: f32):
    %abs = math.absf %xe : f32
    %max = arith.maximumf %acc, %abs : f32
    linalg.yield %max : f32
  } -> tensor<4x2xf32>
  %largest = arith.constant dense<57344.0> : tensor<4x2xf32>
  %s = arith.divf %amax, %largest : tensor<4x2xf32>
  %init = tensor.empty() : tensor<4x2x16xf8E5M2>
  %q = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, g, k)>,
                       affine_map<(m, g, k) -> (m, g)>,
                       affine_map<(m, g, k) -> (m, g, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x, %s : tensor<4x2x16xf32>, tensor<4x2xf32>)
      outs(%init : tensor<4x2x16xf8E5M2>) {
  ^bb0(%xe: f32, %se: f32, %acc: f8E5M2):
    %lo = arith.constant -57344.0 : f32
    %hi = arith.constant 57344.0 : f32
    %0 = arith.divf %xe, %se : f32
    %1 = arith.maximumf %0, %lo : f32
    %2 = arith.minimumf %hi, %1 : f32
    %3 = arith.truncf %2 : f32 to f8E5M2
    linalg.yield %3 : f8E5M2
  } -> tensor<4x2x16xf8E5M2>
  return %q, %s : tensor<4x2x16xf8E5M2>, tensor<4x2xf32>
}

// The function returns the reciprocals of the op's scales.
// CHECK-LABEL: @multiplier(
// CHECK: %[[Q:.*]]:2 = sluice.quantize %arg0 block [1, 1, -1]
// CHECK: linalg.generic
// CHECK: arith.divf
func.func @multiplier(%x: tensor<4x2x16xf32>) -> (tensor<4x2x16xf8E4M3FNUZ>, tensor<4x2xf32>) {
  %start = arith.constant dense<0.0> : tensor<4x2xf32>
  %amax = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, g, k)>,
                       affine_map<(m, g, k) -> (m, g)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x : tensor<4x2x16xf32>)
      outs(%start : tensor<4x2xf32>) {
  ^bb0(%xe: f32, %acc: f32):
    %abs = math.absf %xe : f32
    %max = arith.maximumf %acc, %abs : f32
    linalg.yield %max : f32
  } -> tensor<4x2xf32>
  %largest = arith.constant dense<240.0> : tensor<4x2xf32>
  %s = arith.divf %largest, %amax : tensor<4x2xf32>
  %init = tensor.empty() : tensor<4x2x16xf8E4M3FNUZ>
  %q = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, g, k)>,
                       affine_map<(m, g, k) -> (m, g)>,
                       affine_map<(m, g, k) -> (m, g, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x, %s : tensor<4x2x16xf32>, tensor<4x2xf32>)
      outs(%init : tensor<4x2x16xf8E4M3FNUZ>) {
  ^bb0(%xe: f32, %se: f32, %acc: f8E4M3FNUZ):
    %0 = arith.mulf %se, %xe : f32
    %1 = arith.truncf %0 : f32 to f8E4M3FNUZ
    linalg.yield %1 : f8E4M3FNUZ
  } -> tensor<4x2x16xf8E4M3FNUZ>
  return %q, %s : tensor<4x2x16xf8E4M3FNUZ>, tensor<4x2xf32>
}

// CHECK-LABEL: @block_float(
// CHECK: %[[Q:.*]]:2 = sluice.quantize %arg0 block [1, 1, -1] {{.*}} -> (tensor<4x2x16xi8>, tensor<4x2x1xf8E8M0FNU>)
// CHECK: arith.extf
func.func @block_float(%x: tensor<4x2x16xf32>) -> (tensor<4x2x16xi8>, tensor<4x2xf32>) {
  %start = arith.constant dense<0.0> : tensor<4x2xf32>
  %amax = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, g, k)>,
                       affine_map<(m, g, k) -> (m, g)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x : tensor<4x2x16xf32>)
      outs(%start : tensor<4x2xf32>) {
  ^bb0(%xe: f32, %acc: f32):
    %abs = math.absf %xe : f32
    %max = arith.maximumf %acc, %abs : f32
    linalg.yield %max : f32
  } -> tensor<4x2xf32>
  %e = arith.constant dense<6.0> : tensor<4x2xf32>
  %log = math.log2 %amax : tensor<4x2xf32>
  %whole = math.floor %log : tensor<4x2xf32>
  %exponent = arith.subf %whole, %e : tensor<4x2xf32>
  %s = math.exp2 %exponent : tensor<4x2xf32>
  %init = tensor.empty() : tensor<4x2x16xi8>
  %q = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, g, k)>,
                       affine_map<(m, g, k) -> (m, g)>,
                       affine_map<(m, g, k) -> (m, g, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x, %s : tensor<4x2x16xf32>, tensor<4x2xf32>)
      outs(%init : tensor<4x2x16xi8>) {
  ^bb0(%xe: f32, %se: f32, %acc: i8):
    %lo = arith.constant -127.0 : f32
    %hi = arith.constant 127.0 : f32
    %0 = arith.divf %xe, %se : f32
    %1 = arith.maximumf %0, %lo : f32
    %2 = arith.minimumf %hi, %1 : f32
    %r = math.roundeven %2 : f32
    %3 = arith.fptosi %r : f32 to i8
    linalg.yield %3 : i8
  } -> tensor<4x2x16xi8>
  return %q, %s : tensor<4x2x16xi8>, tensor<4x2xf32>
}

// Where the source overflows to NaN, the op saturates.
// CHECK-LABEL: @scaling_truncf(
// CHECK: %[[Q:.*]]:2 = sluice.quantize %arg0 block [1, 1, -1]
// CHECK-NEXT: tensor.collapse_shape
// CHECK-NEXT: return
func.func @scaling_truncf(
    %x: tensor<4x2x16xf32>)
    -> (tensor<4x2x16xf8E4M3FN>, tensor<4x2xf8E8M0FNU>) {
  %start = arith.constant dense<0.0> : tensor<4x2xf32>
  %amax = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, g, k)>,
                       affine_map<(m, g, k) -> (m, g)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x : tensor<4x2x16xf32>)
      outs(%start : tensor<4x2xf32>) {
  ^bb0(%xe: f32, %acc: f32):
    %abs = math.absf %xe : f32
    %max = arith.maximumf %acc, %abs : f32
    linalg.yield %max : f32
  } -> tensor<4x2xf32>
  %e = arith.constant dense<8.0> : tensor<4x2xf32>
  %log = math.log2 %amax : tensor<4x2xf32>
  %whole = math.floor %log : tensor<4x2xf32>
  %exponent = arith.subf %whole, %e : tensor<4x2xf32>
  %power = math.exp2 %exponent : tensor<4x2xf32>
  %s = arith.truncf %power : tensor<4x2xf32> to tensor<4x2xf8E8M0FNU>
  %init = tensor.empty() : tensor<4x2x16xf8E4M3FN>
  %q = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, g, k)>,
                       affine_map<(m, g, k) -> (m, g)>,
                       affine_map<(m, g, k) -> (m, g, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x, %s : tensor<4x2x16xf32>, tensor<4x2xf8E8M0FNU>)
      outs(%init : tensor<4x2x16xf8E4M3FN>) {
  ^bb0(%xe: f32, %se: f8E8M0FNU, %acc: f8E4M3FN):
    %0 = arith.scaling_truncf %xe, %se : f32, f8E8M0FNU to f8E4M3FN
    linalg.yield %0 : f8E4M3FN
  } -> tensor<4x2x16xf8E4M3FN>
  return %q, %s : tensor<4x2x16xf8E4M3FN>, tensor<4x2xf8E8M0FNU>
}

// CHECK-LABEL: @of_a_product(
// CHECK-NEXT: %[[X:.*]] = arith.mulf %arg0, %arg1
// CHECK-NEXT: sluice.quantize %[[X]]
func.func @of_a_product(
    %g: tensor<4x2x16xf32>, %u: tensor<4x2x16xf32>)
    -> (tensor<4x2x16xf8E4M3FN>, tensor<4x2xf32>) {
  %x = arith.mulf %g, %u : tensor<4x2x16xf32>
  %start = arith.constant dense<0.0> : tensor<4x2xf32>
  %amax = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, g, k)>,
                       affine_map<(m, g, k) -> (m, g)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x : tensor<4x2x16xf32>)
      outs(%start : tensor<4x2xf32>) {
  ^bb0(%xe: f32, %acc: f32):
    %abs = math.absf %xe : f32
    %max = arith.maximumf %acc, %abs : f32
    linalg.yield %max : f32
  } -> tensor<4x2xf32>
  %largest = arith.constant dense<448.0> : tensor<4x2xf32>
  %s = arith.divf %amax, %largest : tensor<4x2xf32>
  %init = tensor.empty() : tensor<4x2x16xf8E4M3FN>
  %q = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, g, k)>,
                       affine_map<(m, g, k) -> (m, g)>,
                       affine_map<(m, g, k) -> (m, g, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x, %s : tensor<4x2x16xf32>, tensor<4x2xf32>)
      outs(%init : tensor<4x2x16xf8E4M3FN>) {
  ^bb0(%xe: f32, %se: f32, %acc: f8E4M3FN):
    %0 = arith.divf %xe, %se : f32
    %1 = arith.truncf %0 : f32 to f8E4M3FN
    linalg.yield %1 : f8E4M3FN
  } -> tensor<4x2x16xf8E4M3FN>
  return %q, %s : tensor<4x2x16xf8E4M3FN>, tensor<4x2xf32>
}

// CHECK-LABEL: @padded(
// CHECK-NEXT: %[[Q:.*]]:2 = sluice.quantize %arg0 block [1, 16]
// CHECK-NEXT: return %[[Q]]#0, %[[Q]]#1
func.func @padded(%in: tensor<4x24xf32>) -> (tensor<4x24xf8E4M3FN>, tensor<4x2xf32>) {
  %f0 = arith.constant 0.0 : f32
  %padded = tensor.pad %in low[0, 0] high[0, 8] {
  ^bb0(%i: index, %j: index):
    tensor.yield %f0 : f32
  } : tensor<4x24xf32> to tensor<4x32xf32>
  %x = tensor.expand_shape %padded [[0], [1, 2]] output_shape [4, 2, 16]
      : tensor<4x32xf32> into tensor<4x2x16xf32>
  %start = arith.constant dense<0.0> : tensor<4x2xf32>
  %amax = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, g, k)>,
                       affine_map<(m, g, k) -> (m, g)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x : tensor<4x2x16xf32>)
      outs(%start : tensor<4x2xf32>) {
  ^bb0(%xe: f32, %acc: f32):
    %abs = math.absf %xe : f32
    %max = arith.maximumf %acc, %abs : f32
    linalg.yield %max : f32
  } -> tensor<4x2xf32>
  %largest = arith.constant dense<448.0> : tensor<4x2xf32>
  %s = arith.divf %amax, %largest : tensor<4x2xf32>
  %init = tensor.empty() : tensor<4x2x16xf8E4M3FN>
  %q = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, g, k)>,
                       affine_map<(m, g, k) -> (m, g)>,
                       affine_map<(m, g, k) -> (m, g, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x, %s : tensor<4x2x16xf32>, tensor<4x2xf32>)
      outs(%init : tensor<4x2x16xf8E4M3FN>) {
  ^bb0(%xe: f32, %se: f32, %acc: f8E4M3FN):
    %0 = arith.divf %xe, %se : f32
    %1 = arith.truncf %0 : f32 to f8E4M3FN
    linalg.yield %1 : f8E4M3FN
  } -> tensor<4x2x16xf8E4M3FN>
  %flat = tensor.collapse_shape %q [[0], [1, 2]] : tensor<4x2x16xf8E4M3FN> into tensor<4x32xf8E4M3FN>
  %cut = tensor.extract_slice %flat[0, 0] [4, 24] [1, 1]
      : tensor<4x32xf8E4M3FN> to tensor<4x24xf8E4M3FN>
  return %cut, %s : tensor<4x24xf8E4M3FN>, tensor<4x2xf32>
}

// CHECK-LABEL: @floordiv(
// CHECK-NEXT: %[[Q:.*]]:2 = sluice.quantize %arg0 block [1, 16]
// CHECK-NEXT: return %[[Q]]#0, %[[Q]]#1
func.func @floordiv(%x: tensor<4x32xf32>) -> (tensor<4x32xf8E4M3FN>, tensor<4x2xf32>) {
  %start = arith.constant dense<0.0> : tensor<4x2xf32>
  %amax = linalg.generic {
      indexing_maps = [affine_map<(m, k) -> (m, k)>,
                       affine_map<(m, k) -> (m, k floordiv 16)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<4x32xf32>)
      outs(%start : tensor<4x2xf32>) {
  ^bb0(%xe: f32, %acc: f32):
    %abs = math.absf %xe : f32
    %max = arith.maximumf %acc, %abs : f32
    linalg.yield %max : f32
  } -> tensor<4x2xf32>
  %largest = arith.constant dense<448.0> : tensor<4x2xf32>
  %s = arith.divf %amax, %largest : tensor<4x2xf32>
  %init = tensor.empty() : tensor<4x32xf8E4M3FN>
  %q = linalg.generic {
      indexing_maps = [affine_map<(m, k) -> (m, k)>,
                       affine_map<(m, k) -> (m, k floordiv 16)>,
                       affine_map<(m, k) -> (m, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%x, %s : tensor<4x32xf32>, tensor<4x2xf32>)
      outs(%init : tensor<4x32xf8E4M3FN>) {
  ^bb0(%xe: f32, %se: f32, %acc: f8E4M3FN):
    %0 = arith.divf %xe, %se : f32
    %1 = arith.truncf %0 : f32 to f8E4M3FN
    linalg.yield %1 : f8E4M3FN
  } -> tensor<4x32xf8E4M3FN>
  return %q, %s : tensor<4x32xf8E4M3FN>, tensor<4x2xf32>
}

// CHECK-LABEL: @columns(
// CHECK-NEXT: sluice.quantize %arg0 block [-1, 1]
// CHECK-NEXT: tensor.collapse_shape
// CHECK-NEXT: return
func.func @columns(%x: tensor<?x8xf32>) -> (tensor<?x8xf8E4M3FN>, tensor<8xf32>) {
  %abs = math.absf %x : tensor<?x8xf32>
  %start = arith.constant dense<0.0> : tensor<8xf32>
  %amax = linalg.reduce { arith.maximumf } ins(%abs : tensor<?x8xf32>)
      outs(%start : tensor<8xf32>) dimensions = [0]
  %largest = arith.constant dense<448.0> : tensor<8xf32>
  %s = arith.divf %amax, %largest : tensor<8xf32>
  %full = linalg.broadcast ins(%s : tensor<8xf32>) outs(%x : tensor<?x8xf32>) dimensions = [0]
  %scaled = arith.divf %x, %full : tensor<?x8xf32>
  %q = arith.truncf %scaled : tensor<?x8xf32> to tensor<?x8xf8E4M3FN>
  return %q, %s : tensor<?x8xf8E4M3FN>, tensor<8xf32>
}

// CHECK-LABEL: func.func @negated_exponent
// CHECK: sluice.quantize
// CHECK-NOT: math.log2
func.func @negated_exponent(%x: tensor<4x32xf32>) -> (tensor<4x32xf8E4M3FN>, tensor<4xf32>) {
  %start = arith.constant dense<0.0> : tensor<4xf32>
  %amax = linalg.generic {
      indexing_maps = [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (m)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<4x32xf32>) outs(%start : tensor<4xf32>) {
  ^bb0(%xe: f32, %acc: f32):
    %abs = math.absf %xe : f32
    %max = arith.maximumf %acc, %abs : f32
    linalg.yield %max : f32
  } -> tensor<4xf32>
  %eight = arith.constant dense<8.0> : tensor<4xf32>
  %log = math.log2 %amax : tensor<4xf32>
  %whole = math.floor %log : tensor<4xf32>
  %exponent = arith.subf %whole, %eight : tensor<4xf32>
  %minus = arith.negf %exponent : tensor<4xf32>
  %inverse = math.exp2 %minus : tensor<4xf32>
  %init = tensor.empty() : tensor<4x32xf32>
  %spread = linalg.broadcast ins(%inverse : tensor<4xf32>) outs(%init : tensor<4x32xf32>) dimensions = [1]
  %scaled = arith.mulf %x, %spread : tensor<4x32xf32>
  %q = arith.truncf %scaled : tensor<4x32xf32> to tensor<4x32xf8E4M3FN>
  %s = math.exp2 %exponent : tensor<4xf32>
  return %q, %s : tensor<4x32xf8E4M3FN>, tensor<4xf32>
}
