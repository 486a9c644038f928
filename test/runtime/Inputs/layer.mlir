// y = (x @ w) @ w + bias, which needs a workspace.
func.func @layer(%x: tensor<?x4xf32> {sluice.name = "x"},
                 %w: tensor<4x4xf32> {sluice.name = "w"},
                 %bias: f32 {sluice.name = "bias"}) -> tensor<?x4xf32> {
  %c0 = arith.constant 0 : index
  %c13 = arith.constant 13 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %x, %c0 : tensor<?x4xf32>
  %empty = tensor.empty(%rows) : tensor<?x4xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x4xf32>) -> tensor<?x4xf32>
  %hidden = linalg.matmul ins(%x, %w : tensor<?x4xf32>, tensor<4x4xf32>)
    outs(%zeros : tensor<?x4xf32>) -> tensor<?x4xf32>
  %start = linalg.fill ins(%bias : f32) outs(%empty : tensor<?x4xf32>) -> tensor<?x4xf32>
  %y = linalg.matmul ins(%hidden, %w : tensor<?x4xf32>, tensor<4x4xf32>)
    outs(%start : tensor<?x4xf32>) -> tensor<?x4xf32>
  %lucky = arith.cmpi ne, %rows, %c13 : index
  cf.assert %lucky, "13 rows are 100%s unlucky"
  return %y : tensor<?x4xf32>
}

func.func @gather(%table: tensor<4xf32>, %at: tensor<?xi32>) -> (tensor<?xf32>, tensor<?xi32>) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %n = tensor.dim %at, %c0 : tensor<?xi32>
  %empty = tensor.empty(%n) : tensor<?xf32>
  %picked = linalg.map ins(%at : tensor<?xi32>) outs(%empty : tensor<?xf32>)
    (%i: i32, %unused: f32) {
      %index = arith.index_cast %i : i32 to index
      %inside = arith.cmpi ult, %index, %c4 : index
      cf.assert %inside, "the index is outside the table"
      %value = tensor.extract %table[%index] : tensor<4xf32>
      linalg.yield %value : f32
    }
  return %picked, %at : tensor<?xf32>, tensor<?xi32>
}

// The result has n / m - 1 elements.
func.func @quotient(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  %n = tensor.dim %a, %c0 : tensor<?xf32>
  %m = tensor.dim %b, %c0 : tensor<?xf32>
  %ratio = arith.divsi %n, %m : index
  %size = arith.subi %ratio, %c1 : index
  %ones = tensor.splat %one[%size] : tensor<?xf32>
  return %ones : tensor<?xf32>
}
