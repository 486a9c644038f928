func.func @scale(%x: tensor<?x4xf32> {sluice.name = "x"},
                 %by: f32 {sluice.name = "by"},
                 %bias: tensor<4xf32> {sluice.name = "layer.bias"}) -> tensor<?x4xf32> {
  %y = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>,
                       affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%x, %bias : tensor<?x4xf32>, tensor<4xf32>) outs(%x : tensor<?x4xf32>) {
  ^bb0(%a: f32, %b: f32, %unused: f32):
    %product = arith.mulf %a, %by : f32
    %sum = arith.addf %product, %b : f32
    linalg.yield %sum : f32
  } -> tensor<?x4xf32>
  return %y : tensor<?x4xf32>
}

func.func @scalars(%n: i8, %flag: i1, %x: bf16) -> (i8, i1, bf16) {
  return %n, %flag, %x : i8, i1, bf16
}

// The cache comes back in another shape, and the rows as they were.
func.func @write(%cache: tensor<2x2x1x4xf32> {sluice.name = "cache"},
                 %rows: tensor<?x1x4xf32>, %slots: tensor<?xi64>)
    -> (tensor<?x1x4xf32>, tensor<4x4xf32>) {
  %new = sluice.cache_update caches(%cache) rows(%rows) slots(%slots)
    : (tensor<2x2x1x4xf32>, tensor<?x1x4xf32>, tensor<?xi64>) -> tensor<2x2x1x4xf32>
  %flat = tensor.collapse_shape %new [[0, 1, 2], [3]] : tensor<2x2x1x4xf32> into tensor<4x4xf32>
  return %rows, %flat : tensor<?x1x4xf32>, tensor<4x4xf32>
}

// Its quantised values need a workspace.
func.func @project(%x: tensor<?x128xbf16>, %w: tensor<8x128xbf16>) -> tensor<?x8xf32> {
  %q, %s = sluice.quantize %x block [1, 128]
    : (tensor<?x128xbf16>) -> (tensor<?x128xf8E4M3FN>, tensor<?x1xf32>)
  %y = sluice.scaled_matmul %q scale(%s) block [1, 128], %w
    : (tensor<?x128xf8E4M3FN>, tensor<?x1xf32>, tensor<8x128xbf16>) -> tensor<?x8xf32>
  return %y : tensor<?x8xf32>
}
