// Two equal products and a larger one.
func.func @main(%a: tensor<?x512xbf16>, %w: tensor<512x512xbf16>, %big: tensor<1024x512xbf16>)
    -> tensor<?x1024xbf16> {
  %0 = sluice.scaled_matmul %a, %w : (tensor<?x512xbf16>, tensor<512x512xbf16>) -> tensor<?x512xbf16>
  %1 = sluice.scaled_matmul %0, %w : (tensor<?x512xbf16>, tensor<512x512xbf16>) -> tensor<?x512xbf16>
  %2 = sluice.scaled_matmul %1, %big : (tensor<?x512xbf16>, tensor<1024x512xbf16>) -> tensor<?x1024xbf16>
    loc("dir/a \22b\22\FF.py":3:4)
  return %2 : tensor<?x1024xbf16>
}
