// A product of each kind of element, and some plain kernels. The ragged depth
// takes few enough steps to tempt LLVM to unroll them.

func.func @fp8(%a: tensor<?x576xf8E4M3FN>, %sa: tensor<?x5xf32>,
    %b: tensor<2112x576xf8E4M3FN>, %sb: tensor<17x5xf32>) -> tensor<?x2112xbf16> {
  %c = sluice.scaled_matmul %a scale(%sa) block [1, 128], %b scale(%sb) block [128, 128]
    : (tensor<?x576xf8E4M3FN>, tensor<?x5xf32>, tensor<2112x576xf8E4M3FN>, tensor<17x5xf32>)
      -> tensor<?x2112xbf16>
  return %c : tensor<?x2112xbf16>
}

func.func @i8(%a: tensor<?x7168xi8>, %sa: tensor<?x56xf32>,
    %b: tensor<2112x7168xi8>, %sb: tensor<17x56xf32>) -> tensor<?x2112xbf16> {
  %c = sluice.scaled_matmul %a scale(%sa) block [1, 128], %b scale(%sb) block [128, 128]
    : (tensor<?x7168xi8>, tensor<?x56xf32>, tensor<2112x7168xi8>, tensor<17x56xf32>)
      -> tensor<?x2112xbf16>
  return %c : tensor<?x2112xbf16>
}

func.func @bf16(%a: tensor<?x7168xbf16>, %sa: tensor<?x56xf32>,
    %b: tensor<2112x7168xbf16>, %sb: tensor<17x56xf32>) -> tensor<?x2112xbf16> {
  %c = sluice.scaled_matmul %a scale(%sa) block [1, 128], %b scale(%sb) block [128, 128]
    : (tensor<?x7168xbf16>, tensor<?x56xf32>, tensor<2112x7168xbf16>, tensor<17x56xf32>)
      -> tensor<?x2112xbf16>
  return %c : tensor<?x2112xbf16>
}

func.func @f16(%a: tensor<?x328xf16>, %b: tensor<200x328xf16>) -> tensor<?x200xf16> {
  %c = sluice.scaled_matmul %a, %b : (tensor<?x328xf16>, tensor<200x328xf16>) -> tensor<?x200xf16>
  return %c : tensor<?x200xf16>
}

func.func @plain(%x: tensor<?x512xf8E4M3FNUZ>) -> (tensor<?x512xf8E4M3FN>, tensor<?x4xf8E8M0FNU>) {
  %wide = arith.extf %x : tensor<?x512xf8E4M3FNUZ> to tensor<?x512xbf16>
  %y = math.tanh %wide : tensor<?x512xbf16>
  %q, %s = sluice.quantize %y block [1, 128]
    : (tensor<?x512xbf16>) -> (tensor<?x512xf8E4M3FN>, tensor<?x4xf8E8M0FNU>)
  return %q, %s : tensor<?x512xf8E4M3FN>, tensor<?x4xf8E8M0FNU>
}
