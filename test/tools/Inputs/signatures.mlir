func.func @pair(%a: tensor<?x3xf32> {sluice.name = "a"}, %b: tensor<?x3xf32>)
    -> tensor<?x3xf32> {
  %difference = linalg.sub ins(%a, %b : tensor<?x3xf32>, tensor<?x3xf32>)
      outs(%a : tensor<?x3xf32>) -> tensor<?x3xf32>
  return %difference : tensor<?x3xf32>
}

func.func @scalar(%factor: f32, %x: tensor<2xf32>) -> tensor<2xf32> {
  %factors = tensor.splat %factor : tensor<2xf32>
  %product = arith.mulf %factors, %x : tensor<2xf32>
  return %product : tensor<2xf32>
}

func.func @indices(%i: tensor<4xi32>) -> tensor<4xi32> {
  return %i : tensor<4xi32>
}
