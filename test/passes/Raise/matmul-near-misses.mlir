// RUN: sluice-opt %s --sluice-raise --verify-diagnostics -o %t.raised
// RUN: sluice-opt %s | diff - %t.raised

// Each function breaks one rule, gets a remark, and stays exactly as it is.

#mk = affine_map<(m, n, k) -> (m, k)>
#nk = affine_map<(m, n, k) -> (n, k)>
#mn = affine_map<(m, n, k) -> (m, n)>

func.func @integer_sum(%a: tensor<4x64xi8>, %b: tensor<32x64xi8>) -> tensor<4x32xi32> {
  %zero = arith.constant dense<0> : tensor<4x32xi32>
  // expected-remark @below {{not raised to sluice.scaled_matmul: it sums in i32, not in bf16, f16 or f32 (rule M1)}}
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%a, %b : tensor<4x64xi8>, tensor<32x64xi8>)
      outs(%zero : tensor<4x32xi32>) -> tensor<4x32xi32>
  return %c : tensor<4x32xi32>
}

func.func @f64_sum(%x: tensor<4x64xbf16>, %w: tensor<32x64xf8E4M3FN>) -> tensor<4x32xf64> {
  %zero = arith.constant dense<0.0> : tensor<4x32xf64>
  // expected-remark @below {{not raised to sluice.scaled_matmul: it sums in f64, not in bf16, f16 or f32 (rule M1)}}
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%x, %w : tensor<4x64xbf16>, tensor<32x64xf8E4M3FN>)
      outs(%zero : tensor<4x32xf64>) -> tensor<4x32xf64>
  return %c : tensor<4x32xf64>
}

func.func @maximum(%a: tensor<4x64xf8E4M3FN>, %b: tensor<32x64xf8E4M3FN>) -> tensor<4x32xf32> {
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  // expected-remark @below {{not raised to sluice.scaled_matmul: its body does not add a product to the accumulator (rule M1)}}
  %c = linalg.generic {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
                       affine_map<(m, n, k) -> (n, k)>,
                       affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b : tensor<4x64xf8E4M3FN>, tensor<32x64xf8E4M3FN>)
      outs(%zero : tensor<4x32xf32>) {
  ^bb0(%ae: f8E4M3FN, %be: f8E4M3FN, %acc: f32):
    %0 = arith.extf %ae : f8E4M3FN to f32
    %1 = arith.extf %be : f8E4M3FN to f32
    %p = arith.mulf %0, %1 : f32
    %max = arith.maximumf %acc, %p : f32
    linalg.yield %max : f32
  } -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

func.func @zero_point(
    %x: tensor<4x64xbf16>, %w: tensor<32x64xf8E4M3FN>, %s: tensor<2x4xf32>)
    -> tensor<4x32xf32> {
  %b_init = tensor.empty() : tensor<32x64xf32>
  %b = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (n floordiv 16, k floordiv 16)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %s : tensor<32x64xf8E4M3FN>, tensor<2x4xf32>)
      outs(%b_init : tensor<32x64xf32>) {
  ^bb0(%we: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %we : f8E4M3FN to f32
    %one = arith.constant 1.0 : f32
    %shifted = arith.subf %wide, %one : f32
    %real = arith.mulf %shifted, %se : f32
    linalg.yield %real : f32
  } -> tensor<32x64xf32>
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  // expected-remark @below {{not raised to sluice.scaled_matmul: a factor comes from 'arith.subf', inside a body (rule M2)}}
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%x, %b : tensor<4x64xbf16>, tensor<32x64xf32>)
      outs(%zero : tensor<4x32xf32>) -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

func.func @offset(
    %x: tensor<4x64xbf16>, %w: tensor<32x64xf8E4M3FN>, %s: tensor<2x4xf32>)
    -> tensor<4x32xf32> {
  %b_init = tensor.empty() : tensor<32x64xf32>
  %b = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (n floordiv 16, k floordiv 16)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %s : tensor<32x64xf8E4M3FN>, tensor<2x4xf32>)
      outs(%b_init : tensor<32x64xf32>) {
  ^bb0(%we: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %we : f8E4M3FN to f32
    %real = arith.addf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<32x64xf32>
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  // expected-remark @below {{not raised to sluice.scaled_matmul: quantised values pass through 'arith.addf', which is not a multiplication by a scale (rule M2)}}
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%x, %b : tensor<4x64xbf16>, tensor<32x64xf32>)
      outs(%zero : tensor<4x32xf32>) -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

func.func @unsigned(
    %x: tensor<4x64xbf16>, %w: tensor<32x64xi8>, %s: tensor<2x4xf32>)
    -> tensor<4x32xf32> {
  %b_init = tensor.empty() : tensor<32x64xf32>
  %b = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (n floordiv 16, k floordiv 16)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %s : tensor<32x64xi8>, tensor<2x4xf32>)
      outs(%b_init : tensor<32x64xf32>) {
  ^bb0(%we: i8, %se: f32, %acc: f32):
    %wide = arith.uitofp %we : i8 to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<32x64xf32>
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  // expected-remark @below {{not raised to sluice.scaled_matmul: a factor comes from 'arith.uitofp', inside a body (rule M2)}}
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%x, %b : tensor<4x64xbf16>, tensor<32x64xf32>)
      outs(%zero : tensor<4x32xf32>) -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

func.func @rounded_to_8_bits(
    %x: tensor<4x64xbf16>, %w: tensor<32x64xf8E4M3FN>, %s: tensor<2x4xf32>)
    -> tensor<4x32xf32> {
  %b_init = tensor.empty() : tensor<32x64xf32>
  %b = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (n floordiv 16, k floordiv 16)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %s : tensor<32x64xf8E4M3FN>, tensor<2x4xf32>)
      outs(%b_init : tensor<32x64xf32>) {
  ^bb0(%we: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %we : f8E4M3FN to f32
    %real = arith.mulf %wide, %se : f32
    %again = arith.truncf %real : f32 to f8E5M2
    %r = arith.extf %again : f8E5M2 to f32
    linalg.yield %r : f32
  } -> tensor<32x64xf32>
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  // expected-remark @below {{not raised to sluice.scaled_matmul: quantised values pass through 'arith.truncf', which is not a multiplication by a scale (rule M2)}}
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%x, %b : tensor<4x64xbf16>, tensor<32x64xf32>)
      outs(%zero : tensor<4x32xf32>) -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

// This op rounds an f32 scale to a power of two.
func.func @rounded_scale(
    %x: tensor<4x64xbf16>, %w: tensor<32x64xf8E4M3FN>, %s: tensor<2x4xf32>)
    -> tensor<4x32xf32> {
  %b_init = tensor.empty() : tensor<32x64xf32>
  %b = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (n floordiv 16, k floordiv 16)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %s : tensor<32x64xf8E4M3FN>, tensor<2x4xf32>)
      outs(%b_init : tensor<32x64xf32>) {
  ^bb0(%we: f8E4M3FN, %se: f32, %acc: f32):
    %real = arith.scaling_extf %we, %se : f8E4M3FN, f32 to f32
    linalg.yield %real : f32
  } -> tensor<32x64xf32>
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  // expected-remark @below {{not raised to sluice.scaled_matmul: quantised values pass through 'arith.scaling_extf', which is not a multiplication by a scale (rule M2)}}
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%x, %b : tensor<4x64xbf16>, tensor<32x64xf32>)
      outs(%zero : tensor<4x32xf32>) -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

func.func @function_in_body(
    %a: tensor<4x64xf8E4M3FN>, %b: tensor<32x64xf8E4M3FN>)
    -> tensor<4x32xf32> {
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  // expected-remark @below {{not raised to sluice.scaled_matmul: a factor comes from 'math.exp', inside a body (rule M2)}}
  %c = linalg.generic {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
                       affine_map<(m, n, k) -> (n, k)>,
                       affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b : tensor<4x64xf8E4M3FN>, tensor<32x64xf8E4M3FN>)
      outs(%zero : tensor<4x32xf32>) {
  ^bb0(%ae: f8E4M3FN, %be: f8E4M3FN, %acc: f32):
    %0 = arith.extf %ae : f8E4M3FN to f32
    %1 = arith.extf %be : f8E4M3FN to f32
    %2 = math.exp %1 : f32
    %p = arith.mulf %0, %2 : f32
    %sum = arith.addf %acc, %p : f32
    linalg.yield %sum : f32
  } -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

func.func @four_bits(
    %x: tensor<4x64xbf16>, %w: tensor<32x64xf4E2M1FN>, %s: tensor<2x4xf32>)
    -> tensor<4x32xf32> {
  %b_init = tensor.empty() : tensor<32x64xf32>
  %b = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (n floordiv 16, k floordiv 16)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %s : tensor<32x64xf4E2M1FN>, tensor<2x4xf32>)
      outs(%b_init : tensor<32x64xf32>) {
  ^bb0(%we: f4E2M1FN, %se: f32, %acc: f32):
    %wide = arith.extf %we : f4E2M1FN to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<32x64xf32>
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  // expected-remark @below {{not raised to sluice.scaled_matmul: it has values of type f4E2M1FN (rule M3)}}
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%x, %b : tensor<4x64xbf16>, tensor<32x64xf32>)
      outs(%zero : tensor<4x32xf32>) -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

func.func @empty(%x: tensor<0x64xbf16>, %w: tensor<32x64xf8E4M3FN>) -> tensor<0x32xf32> {
  %zero = arith.constant dense<> : tensor<0x32xf32>
  // expected-remark @below {{not raised to sluice.scaled_matmul: it is empty, or its result is not a dense tensor (rule M3)}}
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%x, %w : tensor<0x64xbf16>, tensor<32x64xf8E4M3FN>)
      outs(%zero : tensor<0x32xf32>) -> tensor<0x32xf32>
  return %c : tensor<0x32xf32>
}

func.func @batch_of_weights(
    %a: tensor<2x4x64xf8E4M3FN>, %b: tensor<2x64x32xf8E4M3FN>)
    -> tensor<2x4x32xf32> {
  %zero = arith.constant dense<0.0> : tensor<2x4x32xf32>
  // expected-remark @below {{not raised to sluice.scaled_matmul: both operands vary along a batch dimension (rule M4)}}
  %c = linalg.batch_matmul ins(%a, %b : tensor<2x4x64xf8E4M3FN>, tensor<2x64x32xf8E4M3FN>)
      outs(%zero : tensor<2x4x32xf32>) -> tensor<2x4x32xf32>
  return %c : tensor<2x4x32xf32>
}

func.func @scale_of_both(
    %a: tensor<4x64xf8E4M3FN>, %b: tensor<32x64xf8E4M3FN>, %s: tensor<4x32x4xf32>)
    -> tensor<4x32xf32> {
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  // expected-remark @below {{not raised to sluice.scaled_matmul: a scale varies with the rows of both operands (rule M5)}}
  %c = linalg.generic {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
                       affine_map<(m, n, k) -> (n, k)>,
                       affine_map<(m, n, k) -> (m, n, k floordiv 16)>,
                       affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b, %s : tensor<4x64xf8E4M3FN>, tensor<32x64xf8E4M3FN>, tensor<4x32x4xf32>)
      outs(%zero : tensor<4x32xf32>) {
  ^bb0(%ae: f8E4M3FN, %be: f8E4M3FN, %se: f32, %acc: f32):
    %0 = arith.extf %ae : f8E4M3FN to f32
    %1 = arith.extf %be : f8E4M3FN to f32
    %2 = arith.mulf %0, %1 : f32
    %p = arith.mulf %2, %se : f32
    %sum = arith.addf %acc, %p : f32
    linalg.yield %sum : f32
  } -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

func.func @cyclic_scales(
    %x: tensor<4x64xbf16>, %w: tensor<32x64xf8E4M3FN>, %s: tensor<2x4xf32>)
    -> tensor<4x32xf32> {
  %b_init = tensor.empty() : tensor<32x64xf32>
  %b = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (n floordiv 16, k mod 4)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %s : tensor<32x64xf8E4M3FN>, tensor<2x4xf32>)
      outs(%b_init : tensor<32x64xf32>) {
  ^bb0(%we: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %we : f8E4M3FN to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<32x64xf32>
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  // expected-remark @below {{not raised to sluice.scaled_matmul: the scales repeat in a cycle, not in blocks (rule M6)}}
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%x, %b : tensor<4x64xbf16>, tensor<32x64xf32>)
      outs(%zero : tensor<4x32xf32>) -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

func.func @scale_per_element(
    %x: tensor<4x64xbf16>, %w: tensor<32x64xf8E4M3FN>, %s: tensor<32x64xf32>)
    -> tensor<4x32xf32> {
  %b_init = tensor.empty() : tensor<32x64xf32>
  %b = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %s : tensor<32x64xf8E4M3FN>, tensor<32x64xf32>)
      outs(%b_init : tensor<32x64xf32>) {
  ^bb0(%we: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %we : f8E4M3FN to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<32x64xf32>
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  // expected-remark @below {{not raised to sluice.scaled_matmul: there is a scale for each element (rule M6)}}
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%x, %b : tensor<4x64xbf16>, tensor<32x64xf32>)
      outs(%zero : tensor<4x32xf32>) -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

func.func @shifted_blocks(
    %x: tensor<4x64xbf16>, %w: tensor<32x64xf8E4M3FN>, %s: tensor<2x5xf32>)
    -> tensor<4x32xf32> {
  %b_init = tensor.empty() : tensor<32x64xf32>
  %b = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (n floordiv 16, (k + 8) floordiv 16)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %s : tensor<32x64xf8E4M3FN>, tensor<2x5xf32>)
      outs(%b_init : tensor<32x64xf32>) {
  ^bb0(%we: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %we : f8E4M3FN to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<32x64xf32>
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  // expected-remark @below {{not raised to sluice.scaled_matmul: a factor is not read at the index of a block in a regular grid (rule M6)}}
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%x, %b : tensor<4x64xbf16>, tensor<32x64xf32>)
      outs(%zero : tensor<4x32xf32>) -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

func.func @looked_up_scales(
    %x: tensor<4x64xbf16>, %w: tensor<32x64xf8E4M3FN>, %s: tensor<4xf32>, %groups: tensor<64xindex>)
    -> tensor<4x32xf32> {
  %init = tensor.empty() : tensor<32x64xf32>
  %b = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (k)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %groups : tensor<32x64xf8E4M3FN>, tensor<64xindex>)
      outs(%init : tensor<32x64xf32>) {
  ^bb0(%we: f8E4M3FN, %groupse: index, %acc: f32):
    %wide = arith.extf %we : f8E4M3FN to f32
    %scale = tensor.extract %s[%groupse] : tensor<4xf32>
    %real = arith.mulf %wide, %scale : f32
    linalg.yield %real : f32
  } -> tensor<32x64xf32>
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  // expected-remark @below {{not raised to sluice.scaled_matmul: a factor is not read at the index of a block in a regular grid (rule M6)}}
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%x, %b : tensor<4x64xbf16>, tensor<32x64xf32>)
      outs(%zero : tensor<4x32xf32>) -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

// A sum of squares and a convolution are no near misses, and get no remark.
func.func @row_sums(%a: tensor<4x64xf32>) -> tensor<4xf32> {
  %zero = arith.constant dense<0.0> : tensor<4xf32>
  %c = linalg.generic {
      indexing_maps = [affine_map<(m, k) -> (m, k)>,
                       affine_map<(m, k) -> (m)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%a : tensor<4x64xf32>)
      outs(%zero : tensor<4xf32>) {
  ^bb0(%ae: f32, %acc: f32):
    %p = arith.mulf %ae, %ae : f32
    %sum = arith.addf %acc, %p : f32
    linalg.yield %sum : f32
  } -> tensor<4xf32>
  return %c : tensor<4xf32>
}

func.func @convolution(%a: tensor<8xf32>, %b: tensor<3xf32>) -> tensor<6xf32> {
  %zero = arith.constant dense<0.0> : tensor<6xf32>
  %c = linalg.conv_1d ins(%a, %b : tensor<8xf32>, tensor<3xf32>)
      outs(%zero : tensor<6xf32>) -> tensor<6xf32>
  return %c : tensor<6xf32>
}
