// RUN: sluice-opt %s --split-input-file --verify-diagnostics

func.func @f(%slots: tensor<?xi32>) {
  // expected-error@+1 {{expected at least one cache}}
  sluice.cache_update caches() rows() slots(%slots)
    : (tensor<?xi32>) -> ()
  return
}

// -----

func.func @f(%c: tensor<9x4x2x8xf32>, %r: tensor<?x2x8xf32>, %slots: tensor<?xi32>) {
  // expected-error@+1 {{expected as many rows as caches, 1, but got 2}}
  %0 = sluice.cache_update caches(%c) rows(%r, %r) slots(%slots)
    : (tensor<9x4x2x8xf32>, tensor<?x2x8xf32>, tensor<?x2x8xf32>, tensor<?xi32>) -> tensor<9x4x2x8xf32>
  return
}

// -----

func.func @f(%c: tensor<9x4x2x8xf32>, %r: tensor<?x2x8xf32>, %slots: tensor<?xi32>) {
  // expected-error@+1 {{expected the number of tensor results (1) to be equal to the number of output tensors (2)}}
  %0 = sluice.cache_update caches(%c, %c) rows(%r, %r) slots(%slots)
    : (tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x2x8xf32>, tensor<?x2x8xf32>, tensor<?xi32>)
    -> tensor<9x4x2x8xf32>
  return
}

// -----

func.func @f(%c: tensor<9x4x2x8xf32>, %r: tensor<?x2x8xf32>, %slots: tensor<?xi32>) {
  // expected-error@+1 {{expected as many layouts as caches, 1, but got 2}}
  %0 = sluice.cache_update caches(%c) rows(%r) slots(%slots) {layouts = ["nhd", "nhd"]}
    : (tensor<9x4x2x8xf32>, tensor<?x2x8xf32>, tensor<?xi32>) -> tensor<9x4x2x8xf32>
  return
}

// -----

func.func @f(%c: tensor<9x4x2x8xf32>, %r: tensor<?x2x8xf32>, %slots: tensor<?xi32>) {
  // expected-error@+1 {{expected a layout of nhd, hnd, shuffled_k or shuffled_v, but got 'NHD'}}
  %0 = sluice.cache_update caches(%c) rows(%r) slots(%slots) {layouts = ["NHD"]}
    : (tensor<9x4x2x8xf32>, tensor<?x2x8xf32>, tensor<?xi32>) -> tensor<9x4x2x8xf32>
  return
}

// -----

func.func @f(%c: memref<9x4x2x8xf32>, %r: tensor<?x2x8xf32>, %slots: tensor<?xi32>) {
  // expected-error@+1 {{has results, so expected operand #0 to be a tensor}}
  %0 = sluice.cache_update caches(%c) rows(%r) slots(%slots)
    : (memref<9x4x2x8xf32>, tensor<?x2x8xf32>, tensor<?xi32>) -> tensor<9x4x2x8xf32>
  return
}

// -----

func.func @f(%c: memref<9x4x2x8xf32>, %r: tensor<?x2x8xf32>, %slots: tensor<?xi32>) {
  // expected-error@+1 {{has no results, so expected operand #1 to be a memref}}
  sluice.cache_update caches(%c) rows(%r) slots(%slots)
    : (memref<9x4x2x8xf32>, tensor<?x2x8xf32>, tensor<?xi32>) -> ()
  return
}

// -----

func.func @f(%c: tensor<9x4x2x8xf32>, %r: tensor<?x2x8xf32>, %slots: tensor<?xi32>) {
  // expected-error@+1 {{expected either slots alone, or table and positions}}
  %0 = sluice.cache_update caches(%c) rows(%r) slots(%slots) starts(%slots)
    : (tensor<9x4x2x8xf32>, tensor<?x2x8xf32>, tensor<?xi32>, tensor<?xi32>) -> tensor<9x4x2x8xf32>
  return
}

// -----

func.func @f(%c: tensor<9x4x2x8xf32>, %r: tensor<?x2x8xf32>, %table: tensor<?x?xi32>) {
  // expected-error@+1 {{expected either slots alone, or table and positions}}
  %0 = sluice.cache_update caches(%c) rows(%r) table(%table)
    : (tensor<9x4x2x8xf32>, tensor<?x2x8xf32>, tensor<?x?xi32>) -> tensor<9x4x2x8xf32>
  return
}

// -----

func.func @f(%c: tensor<9x4x2x8xf32>, %r: tensor<?x2x8xf32>, %slots: tensor<3x1xi32>) {
  // expected-error@+1 {{expected slots to have rank 1, but got 2}}
  %0 = sluice.cache_update caches(%c) rows(%r) slots(%slots)
    : (tensor<9x4x2x8xf32>, tensor<?x2x8xf32>, tensor<3x1xi32>) -> tensor<9x4x2x8xf32>
  return
}

// -----

func.func @f(%c: tensor<9x4x2x8xf32>, %r: tensor<?x2x8xf32>, %table: tensor<3xi32>) {
  // expected-error@+1 {{expected the table to have rank 2, but got 1}}
  %0 = sluice.cache_update caches(%c) rows(%r) table(%table) positions(%table)
    : (tensor<9x4x2x8xf32>, tensor<?x2x8xf32>, tensor<3xi32>, tensor<3xi32>) -> tensor<9x4x2x8xf32>
  return
}

// -----

func.func @f(%c: tensor<9x4x2x8xf32>, %r: tensor<?x2x8xf32>, %table: tensor<4x?xi32>, %posit: tensor<3xi32>) {
  // expected-error@+1 {{expected the table to have shape [3, ?], but got [4, ?]}}
  %0 = sluice.cache_update caches(%c) rows(%r) table(%table) positions(%posit)
    : (tensor<9x4x2x8xf32>, tensor<?x2x8xf32>, tensor<4x?xi32>, tensor<3xi32>) -> tensor<9x4x2x8xf32>
  return
}

// -----

func.func @f(%c: tensor<9x4x2x8xf32>, %r: tensor<?x2x8xf32>, %table: tensor<?x?xi32>, %posit: tensor<3xi32>, %start: tensor<i32>) {
  // expected-error@+1 {{expected starts to have rank 1, but got 0}}
  %0 = sluice.cache_update caches(%c) rows(%r) table(%table) positions(%posit) starts(%start)
    : (tensor<9x4x2x8xf32>, tensor<?x2x8xf32>, tensor<?x?xi32>, tensor<3xi32>, tensor<i32>) -> tensor<9x4x2x8xf32>
  return
}

// -----

func.func @f(%c: tensor<9x4x2x8xf32>, %r: tensor<?x2x8xf32>, %table: tensor<4x?xi32>, %posit: tensor<3xi32>, %start: tensor<4xi32>) {
  // expected-error@+1 {{expected starts to have one entry more than there are sequences, but got [4] for [4]}}
  %0 = sluice.cache_update caches(%c) rows(%r) table(%table) positions(%posit) starts(%start)
    : (tensor<9x4x2x8xf32>, tensor<?x2x8xf32>, tensor<4x?xi32>, tensor<3xi32>, tensor<4xi32>) -> tensor<9x4x2x8xf32>
  return
}

// -----

func.func @f(%c: tensor<9x4x2x8xf32>, %r: tensor<?x2x8xf32>, %table: tensor<?x?xi32>, %posit: tensor<3xi32>, %start: tensor<0xi32>) {
  // expected-error@+1 {{expected starts to have one entry more than there are sequences, but got [0] for [?]}}
  %0 = sluice.cache_update caches(%c) rows(%r) table(%table) positions(%posit) starts(%start)
    : (tensor<9x4x2x8xf32>, tensor<?x2x8xf32>, tensor<?x?xi32>, tensor<3xi32>, tensor<0xi32>) -> tensor<9x4x2x8xf32>
  return
}

// -----

func.func @f(%c: tensor<9x4x2x8xf32>, %r: tensor<?x2x8xf32>, %slots: tensor<?xi32>) {
  // expected-error@+1 {{expected cache #0, in layout shuffled_k, to have rank 5, but got 4}}
  %0 = sluice.cache_update caches(%c) rows(%r) slots(%slots) {layouts = ["shuffled_k"]}
    : (tensor<9x4x2x8xf32>, tensor<?x2x8xf32>, tensor<?xi32>) -> tensor<9x4x2x8xf32>
  return
}

// -----

func.func @f(%c: tensor<9x?x2x8xf32>, %r: tensor<?x2x8xf32>, %slots: tensor<?xi32>) {
  // expected-error@+1 {{to have static, positive sizes after its pages, but got [9, ?, 2, 8]}}
  %0 = sluice.cache_update caches(%c) rows(%r) slots(%slots)
    : (tensor<9x?x2x8xf32>, tensor<?x2x8xf32>, tensor<?xi32>) -> tensor<9x?x2x8xf32>
  return
}

// -----

func.func @f(%c: tensor<9x0x2x8xf32>, %r: tensor<?x2x8xf32>, %slots: tensor<?xi32>) {
  // expected-error@+1 {{to have static, positive sizes after its pages, but got [9, 0, 2, 8]}}
  %0 = sluice.cache_update caches(%c) rows(%r) slots(%slots)
    : (tensor<9x0x2x8xf32>, tensor<?x2x8xf32>, tensor<?xi32>) -> tensor<9x0x2x8xf32>
  return
}

// -----

func.func @f(%c: tensor<9x1152921504606846976x2x8xf32>, %r: tensor<?x2x8xf32>, %slots: tensor<?xi32>) {
  // expected-error@+1 {{to have pages of fewer than 2^63 elements}}
  %0 = sluice.cache_update caches(%c) rows(%r) slots(%slots)
    : (tensor<9x1152921504606846976x2x8xf32>, tensor<?x2x8xf32>, tensor<?xi32>) -> tensor<9x1152921504606846976x2x8xf32>
  return
}

// -----

func.func @f(%c: tensor<9x2x1x8x8xf32>, %r: tensor<?x2x8xf32>, %slots: tensor<?xi32>) {
  // expected-error@+1 {{to have a last size of 4, the elements in 16 bytes, but got 8}}
  %0 = sluice.cache_update caches(%c) rows(%r) slots(%slots) {layouts = ["shuffled_v"]}
    : (tensor<9x2x1x8x8xf32>, tensor<?x2x8xf32>, tensor<?xi32>) -> tensor<9x2x1x8x8xf32>
  return
}

// -----

func.func @f(%c: tensor<9x4x2x8xf32>, %r: tensor<?x2x8xf32>, %slots: tensor<?xi32>) {
  // expected-error@+1 {{expected the rows of cache #0 to have shape [?, 4, 8], but got [?, 2, 8]}}
  %0 = sluice.cache_update caches(%c) rows(%r) slots(%slots) {layouts = ["hnd"]}
    : (tensor<9x4x2x8xf32>, tensor<?x2x8xf32>, tensor<?xi32>) -> tensor<9x4x2x8xf32>
  return
}

// -----

func.func @f(%c: tensor<9x4x2x8xf32>, %r: tensor<3x2x8xf32>, %r1: tensor<5x2x8xf32>, %slots: tensor<?xi32>) {
  // expected-error@+1 {{expected the rows of cache #1 to have shape [3, 2, 8], but got [5, 2, 8]}}
  %0:2 = sluice.cache_update caches(%c, %c) rows(%r, %r1) slots(%slots)
    : (tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<3x2x8xf32>, tensor<5x2x8xf32>, tensor<?xi32>) -> (tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>)
  return
}

// -----

func.func @f(%c: tensor<9x4x2x8xf32>, %r: tensor<?x2x?xf32>, %slots: tensor<?xi32>) {
  // expected-error@+1 {{expected the rows of cache #0 to have static heads and width, but got [?, 2, ?]}}
  %0 = sluice.cache_update caches(%c) rows(%r) slots(%slots)
    : (tensor<9x4x2x8xf32>, tensor<?x2x?xf32>, tensor<?xi32>) -> tensor<9x4x2x8xf32>
  return
}

// -----

func.func @f(%c: tensor<9x4x2x8xf32>, %r: tensor<?x2x8xbf16>, %slots: tensor<?xi32>) {
  // expected-error@+1 {{expected the rows of cache #0 to have its element type, 'f32', but got 'bf16'}}
  %0 = sluice.cache_update caches(%c) rows(%r) slots(%slots)
    : (tensor<9x4x2x8xf32>, tensor<?x2x8xbf16>, tensor<?xi32>) -> tensor<9x4x2x8xf32>
  return
}

// -----

func.func @f(%c: tensor<9x4x2x8xf32>, %r: tensor<?x2x8xf32>, %slots: tensor<?xi32>) {
  // expected-error@+1 {{to match type of corresponding result}}
  %0 = sluice.cache_update caches(%c) rows(%r) slots(%slots)
    : (tensor<9x4x2x8xf32>, tensor<?x2x8xf32>, tensor<?xi32>) -> tensor<?x4x2x8xf32>
  return
}

// -----

func.func @f(%slice: memref<4x8xf32, strided<[16, 1], offset: 8>>) {
  // expected-error@+1 {{expected a contiguous source}}
  %0 = sluice.rebase %slice : memref<4x8xf32, strided<[16, 1], offset: 8>> to memref<4x8xf32>
  return
}

// -----

func.func @f(%slice: memref<4x8xf32, strided<[8, 1], offset: 8>>) {
  // expected-error@+1 {{expected the result to be 'memref<4x8xf32>', but got 'memref<32xf32>'}}
  %0 = sluice.rebase %slice : memref<4x8xf32, strided<[8, 1], offset: 8>> to memref<32xf32>
  return
}
