// Adds a row of biases to every row of x.
#row = affine_map<(i, j) -> (j)>
#all = affine_map<(i, j) -> (i, j)>
func.func @main(%x: tensor<?x3xf32> {sluice.name = "x"}) -> tensor<?x3xf32> {
  %bias = arith.constant dense_resource<bias> : tensor<3xf32>
  %y = linalg.generic {indexing_maps = [#all, #row, #all],
                       iterator_types = ["parallel", "parallel"]}
      ins(%x, %bias : tensor<?x3xf32>, tensor<3xf32>) outs(%x : tensor<?x3xf32>) {
  ^bb0(%a: f32, %b: f32, %unused: f32):
    %sum = arith.addf %a, %b : f32 loc(callsite("add" at "model.py":7:1))
    linalg.yield %sum : f32
  } -> tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}

{-#
  dialect_resources: {builtin: {bias: "0x04000000000020410000A0410000F041"}}
#-}
