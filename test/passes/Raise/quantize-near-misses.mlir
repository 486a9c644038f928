// RUN: sluice-opt %s --sluice-raise --verify-diagnostics -o %t.raised
// RUN: sluice-opt %s | diff - %t.raised

// Each function breaks one rule, gets a remark, and stays exactly as it is.

func.func @truncating(%x: tensor<4x2x16xf32>) -> tensor<4x2x16xi8> {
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
  %largest = arith.constant dense<127.0> : tensor<4x2xf32>
  %s = arith.divf %amax, %largest : tensor<4x2xf32>
  %init = tensor.empty() : tensor<4x2x16xi8>
  // expected-remark @below {{not raised to sluice.quantize: it does not round to the nearest even value of i8 (rule Q1)}}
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
    %3 = arith.fptosi %2 : f32 to i8
    linalg.yield %3 : i8
  } -> tensor<4x2x16xi8>
  return %q : tensor<4x2x16xi8>
}

func.func @ties_away(%x: tensor<4x2x16xf32>) -> tensor<4x2x16xi8> {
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
  %largest = arith.constant dense<127.0> : tensor<4x2xf32>
  %s = arith.divf %amax, %largest : tensor<4x2xf32>
  %init = tensor.empty() : tensor<4x2x16xi8>
  // expected-remark @below {{not raised to sluice.quantize: it does not round to the nearest even value of i8 (rule Q1)}}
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
    %r = math.round %2 : f32
    %3 = arith.fptosi %r : f32 to i8
    linalg.yield %3 : i8
  } -> tensor<4x2x16xi8>
  return %q : tensor<4x2x16xi8>
}

func.func @toward_zero(%x: tensor<4x2x16xf32>) -> tensor<4x2x16xf8E4M3FN> {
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
  // expected-remark @below {{not raised to sluice.quantize: it does not round to the nearest even value of f8E4M3FN (rule Q1)}}
  %q = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, g, k)>,
                       affine_map<(m, g, k) -> (m, g)>,
                       affine_map<(m, g, k) -> (m, g, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x, %s : tensor<4x2x16xf32>, tensor<4x2xf32>)
      outs(%init : tensor<4x2x16xf8E4M3FN>) {
  ^bb0(%xe: f32, %se: f32, %acc: f8E4M3FN):
    %0 = arith.divf %xe, %se : f32
    %1 = arith.truncf %0 toward_zero : f32 to f8E4M3FN
    linalg.yield %1 : f8E4M3FN
  } -> tensor<4x2x16xf8E4M3FN>
  return %q : tensor<4x2x16xf8E4M3FN>
}

func.func @four_bits(%x: tensor<4x2x16xf32>) -> tensor<4x2x16xf4E2M1FN> {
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
  %largest = arith.constant dense<6.0> : tensor<4x2xf32>
  %s = arith.divf %amax, %largest : tensor<4x2xf32>
  %init = tensor.empty() : tensor<4x2x16xf4E2M1FN>
  // expected-remark @below {{not raised to sluice.quantize: it gives f4E2M1FN (rule Q1)}}
  %q = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, g, k)>,
                       affine_map<(m, g, k) -> (m, g)>,
                       affine_map<(m, g, k) -> (m, g, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x, %s : tensor<4x2x16xf32>, tensor<4x2xf32>)
      outs(%init : tensor<4x2x16xf4E2M1FN>) {
  ^bb0(%xe: f32, %se: f32, %acc: f4E2M1FN):
    %0 = arith.divf %xe, %se : f32
    %1 = arith.truncf %0 : f32 to f4E2M1FN
    linalg.yield %1 : f4E2M1FN
  } -> tensor<4x2x16xf4E2M1FN>
  return %q : tensor<4x2x16xf4E2M1FN>
}

func.func @static_scale(%x: tensor<4x2x16xf32>, %s: tensor<4x2xf32>) -> tensor<4x2x16xf8E4M3FN> {
  %init = tensor.empty() : tensor<4x2x16xf8E4M3FN>
  // expected-remark @below {{not raised to sluice.quantize: its scale is not computed from a block's largest magnitude as the op's is (rule Q2)}}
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
  return %q : tensor<4x2x16xf8E4M3FN>
}

func.func @signed_maximum(%x: tensor<4x2x16xf32>) -> tensor<4x2x16xf8E4M3FN> {
  %start = arith.constant dense<0.0> : tensor<4x2xf32>
  %amax = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, g, k)>,
                       affine_map<(m, g, k) -> (m, g)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x : tensor<4x2x16xf32>)
      outs(%start : tensor<4x2xf32>) {
  ^bb0(%xe: f32, %acc: f32):
    %max = arith.maximumf %acc, %xe : f32
    linalg.yield %max : f32
  } -> tensor<4x2xf32>
  %largest = arith.constant dense<448.0> : tensor<4x2xf32>
  %s = arith.divf %amax, %largest : tensor<4x2xf32>
  %init = tensor.empty() : tensor<4x2x16xf8E4M3FN>
  // expected-remark @below {{not raised to sluice.quantize: its scale is not computed from a block's largest magnitude as the op's is (rule Q2)}}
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
  return %q : tensor<4x2x16xf8E4M3FN>
}

func.func @epsilon_added(%x: tensor<4x2x16xf32>) -> tensor<4x2x16xf8E4M3FN> {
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
  %eps = arith.constant dense<1.0e-4> : tensor<4x2xf32>
  %safe = arith.addf %amax, %eps : tensor<4x2xf32>
  %largest = arith.constant dense<448.0> : tensor<4x2xf32>
  %s = arith.divf %safe, %largest : tensor<4x2xf32>
  %init = tensor.empty() : tensor<4x2x16xf8E4M3FN>
  // expected-remark @below {{not raised to sluice.quantize: its scale is not computed from a block's largest magnitude as the op's is (rule Q2)}}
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
  return %q : tensor<4x2x16xf8E4M3FN>
}

func.func @exponent_rounded_up(%x: tensor<4x2x16xf32>) -> tensor<4x2x16xf8E4M3FN> {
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
  %whole = math.ceil %log : tensor<4x2xf32>
  %exponent = arith.subf %whole, %e : tensor<4x2xf32>
  %s = math.exp2 %exponent : tensor<4x2xf32>
  %init = tensor.empty() : tensor<4x2x16xf8E4M3FN>
  // expected-remark @below {{not raised to sluice.quantize: its scale is not computed from a block's largest magnitude as the op's is (rule Q2)}}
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
  return %q : tensor<4x2x16xf8E4M3FN>
}

func.func @headroom(%x: tensor<4x2x16xf32>) -> tensor<4x2x16xf8E4M3FN> {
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
  %s = arith.divf %amax, %largest : tensor<4x2xf32>
  %init = tensor.empty() : tensor<4x2x16xf8E4M3FN>
  // expected-remark @below {{not raised to sluice.quantize: it scales the largest magnitude to 240, not 448 (rule Q3)}}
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
  return %q : tensor<4x2x16xf8E4M3FN>
}

func.func @other_binade(%x: tensor<4x2x16xf32>) -> tensor<4x2x16xf8E4M3FN> {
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
  %e = arith.constant dense<7.0> : tensor<4x2xf32>
  %log = math.log2 %amax : tensor<4x2xf32>
  %whole = math.floor %log : tensor<4x2xf32>
  %exponent = arith.subf %whole, %e : tensor<4x2xf32>
  %s = math.exp2 %exponent : tensor<4x2xf32>
  %init = tensor.empty() : tensor<4x2x16xf8E4M3FN>
  // expected-remark @below {{not raised to sluice.quantize: it scales the largest magnitude's binade to 128, not 256 (rule Q3)}}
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
  return %q : tensor<4x2x16xf8E4M3FN>
}

func.func @tight_clamp(%x: tensor<4x2x16xf32>) -> tensor<4x2x16xf8E4M3FN> {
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
  // expected-remark @below {{not raised to sluice.quantize: it clamps to [-240, 448], which cuts off values of f8E4M3FN (rule Q4)}}
  %q = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, g, k)>,
                       affine_map<(m, g, k) -> (m, g)>,
                       affine_map<(m, g, k) -> (m, g, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x, %s : tensor<4x2x16xf32>, tensor<4x2xf32>)
      outs(%init : tensor<4x2x16xf8E4M3FN>) {
  ^bb0(%xe: f32, %se: f32, %acc: f8E4M3FN):
    %lo = arith.constant -240.0 : f32
    %hi = arith.constant 448.0 : f32
    %0 = arith.divf %xe, %se : f32
    %1 = arith.maximumf %0, %lo : f32
    %2 = arith.minimumf %hi, %1 : f32
    %3 = arith.truncf %2 : f32 to f8E4M3FN
    linalg.yield %3 : f8E4M3FN
  } -> tensor<4x2x16xf8E4M3FN>
  return %q : tensor<4x2x16xf8E4M3FN>
}

func.func @overflow_to_infinity(%x: tensor<4x2x16xf32>) -> tensor<4x2x16xf8E5M2> {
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
  %e = arith.constant dense<15.0> : tensor<4x2xf32>
  %log = math.log2 %amax : tensor<4x2xf32>
  %whole = math.floor %log : tensor<4x2xf32>
  %exponent = arith.subf %whole, %e : tensor<4x2xf32>
  %s = math.exp2 %exponent : tensor<4x2xf32>
  %init = tensor.empty() : tensor<4x2x16xf8E5M2>
  // expected-remark @below {{not raised to sluice.quantize: it does not saturate at 57344 (rule Q4)}}
  %q = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, g, k)>,
                       affine_map<(m, g, k) -> (m, g)>,
                       affine_map<(m, g, k) -> (m, g, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x, %s : tensor<4x2x16xf32>, tensor<4x2xf32>)
      outs(%init : tensor<4x2x16xf8E5M2>) {
  ^bb0(%xe: f32, %se: f32, %acc: f8E5M2):
    %0 = arith.divf %xe, %se : f32
    %1 = arith.truncf %0 : f32 to f8E5M2
    linalg.yield %1 : f8E5M2
  } -> tensor<4x2x16xf8E5M2>
  return %q : tensor<4x2x16xf8E5M2>
}

func.func @minus_128(%x: tensor<4x2x16xf32>) -> tensor<4x2x16xi8> {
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
  // expected-remark @below {{not raised to sluice.quantize: it does not saturate at 127 (rule Q4)}}
  %q = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, g, k)>,
                       affine_map<(m, g, k) -> (m, g)>,
                       affine_map<(m, g, k) -> (m, g, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x, %s : tensor<4x2x16xf32>, tensor<4x2xf32>)
      outs(%init : tensor<4x2x16xi8>) {
  ^bb0(%xe: f32, %se: f32, %acc: i8):
    %lo = arith.constant -128.0 : f32
    %hi = arith.constant 127.0 : f32
    %0 = arith.divf %xe, %se : f32
    %1 = arith.maximumf %0, %lo : f32
    %2 = arith.minimumf %hi, %1 : f32
    %r = math.roundeven %2 : f32
    %3 = arith.fptosi %r : f32 to i8
    linalg.yield %3 : i8
  } -> tensor<4x2x16xi8>
  return %q : tensor<4x2x16xi8>
}

func.func @other_tensor(%x: tensor<4x2x16xf32>, %y: tensor<4x2x16xf32>) -> tensor<4x2x16xf8E4M3FN> {
  %start = arith.constant dense<0.0> : tensor<4x2xf32>
  %amax = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, g, k)>,
                       affine_map<(m, g, k) -> (m, g)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%y : tensor<4x2x16xf32>)
      outs(%start : tensor<4x2xf32>) {
  ^bb0(%ye: f32, %acc: f32):
    %abs = math.absf %ye : f32
    %max = arith.maximumf %acc, %abs : f32
    linalg.yield %max : f32
  } -> tensor<4x2xf32>
  %largest = arith.constant dense<448.0> : tensor<4x2xf32>
  %s = arith.divf %amax, %largest : tensor<4x2xf32>
  %init = tensor.empty() : tensor<4x2x16xf8E4M3FN>
  // expected-remark @below {{not raised to sluice.quantize: the maximum is not that of the tensor it divides (rule Q5)}}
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
  return %q : tensor<4x2x16xf8E4M3FN>
}

func.func @other_block(%x: tensor<4x2x16xf32>) -> tensor<4x2x16xf8E4M3FN> {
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
  // expected-remark @below {{not raised to sluice.quantize: the maximum is not taken over the aligned block of each element (rule Q5)}}
  %q = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, g, k)>,
                       affine_map<(m, g, k) -> (m, 0)>,
                       affine_map<(m, g, k) -> (m, g, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x, %s : tensor<4x2x16xf32>, tensor<4x2xf32>)
      outs(%init : tensor<4x2x16xf8E4M3FN>) {
  ^bb0(%xe: f32, %se: f32, %acc: f8E4M3FN):
    %0 = arith.divf %xe, %se : f32
    %1 = arith.truncf %0 : f32 to f8E4M3FN
    linalg.yield %1 : f8E4M3FN
  } -> tensor<4x2x16xf8E4M3FN>
  return %q : tensor<4x2x16xf8E4M3FN>
}

func.func @strided_block(%x: tensor<4x2x16xf32>) -> tensor<4x2x16xf8E4M3FN> {
  %flat = tensor.collapse_shape %x [[0], [1, 2]] : tensor<4x2x16xf32> into tensor<4x32xf32>
  %pairs = tensor.expand_shape %flat [[0], [1, 2]] output_shape [4, 16, 2]
      : tensor<4x32xf32> into tensor<4x16x2xf32>
  %start = arith.constant dense<0.0> : tensor<4x2xf32>
  %amax = linalg.generic {
      indexing_maps = [affine_map<(m, g, k) -> (m, k, g)>,
                       affine_map<(m, g, k) -> (m, g)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%pairs : tensor<4x16x2xf32>)
      outs(%start : tensor<4x2xf32>) {
  ^bb0(%pairse: f32, %acc: f32):
    %abs = math.absf %pairse : f32
    %max = arith.maximumf %acc, %abs : f32
    linalg.yield %max : f32
  } -> tensor<4x2xf32>
  %largest = arith.constant dense<448.0> : tensor<4x2xf32>
  %s = arith.divf %amax, %largest : tensor<4x2xf32>
  %init = tensor.empty() : tensor<4x2x16xf8E4M3FN>
  // expected-remark @below {{not raised to sluice.quantize: the maximum is not taken over the aligned block of each element (rule Q5)}}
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
  return %q : tensor<4x2x16xf8E4M3FN>
}

// A cast with no scale is no near miss, and gets no remark.
func.func @plain_cast(%x: tensor<4xf32>) -> tensor<4xf8E4M3FN> {
  %c = arith.truncf %x : tensor<4xf32> to tensor<4xf8E4M3FN>
  return %c : tensor<4xf8E4M3FN>
}

func.func @keeps_exponent(%x: tensor<4x32xf32>) -> (tensor<4x32xf8E4M3FN>, tensor<4xi32>) {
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
  // expected-remark @below {{its exponent has a use other than as the scale (rule Q6)}}
  %q = arith.truncf %scaled : tensor<4x32xf32> to tensor<4x32xf8E4M3FN>
  %stored = arith.fptosi %exponent : tensor<4xf32> to tensor<4xi32>
  return %q, %stored : tensor<4x32xf8E4M3FN>, tensor<4xi32>
}
