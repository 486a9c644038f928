!cache = tensor<?x2x1x4xf32>

// Doubles slot 0, so each call changes the cache again.
func.func @step(%slots: tensor<?xi32> {sluice.name = "slots"},
                %cache: !cache {sluice.name = "cache"})
    -> (tensor<1x1x4xf32>, !cache) {
  %old = tensor.extract_slice %cache[0, 0, 0, 0] [1, 1, 1, 4] [1, 1, 1, 1]
    : !cache to tensor<1x1x4xf32>
  %rows = arith.addf %old, %old : tensor<1x1x4xf32>
  %new = sluice.cache_update caches(%cache) rows(%rows) slots(%slots)
    : (!cache, tensor<1x1x4xf32>, tensor<?xi32>) -> !cache
  return %rows, %new : tensor<1x1x4xf32>, !cache
}
