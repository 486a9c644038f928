// RUN: sluice-opt %s --split-input-file --verify-diagnostics

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>, %into: memref<?x2x8xf32>) {
  // expected-error@+1 {{expected either a result or an `into` buffer, but got both}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) into(%into) {scale = 1.0}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>, memref<?x2x8xf32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>) {
  // expected-error@+1 {{expected either a result or an `into` buffer, but got neither}}
  sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) {scale = 1.0}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>) -> ()
  return
}

// -----

func.func @f(%q: memref<?x2x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>) {
  // expected-error@+1 {{has results, so expected operand #0 to be a tensor}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) {scale = 1.0}
    : (memref<?x2x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>, %scales: tensor<9x4x2x2xf32>) {
  // expected-error@+1 {{expected 2 scales, for keys and values, but got 1}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) scales(%scales) {scale = 1.0}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>, tensor<9x4x2x2xf32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>) {
  // expected-error@+1 {{expected scales, since there is a scale_block}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) {scale = 1.0, scale_block = 4}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>) {
  // expected-error@+1 {{expected 2 layouts, or 4 with scales, but got 4}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) {scale = 1.0, layouts = ["nhd", "nhd", "nhd", "nhd"]}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>) {
  // expected-error@+1 {{expected a layout of nhd, hnd, shuffled_k or shuffled_v, but got ''}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) {scale = 1.0, layouts = ["nhd", ""]}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xf32>, %v: tensor<9xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>) {
  // expected-error@+1 {{expected the values, in layout nhd, to have rank 4, but got 1}}
  %0 = sluice.paged_attention %q, %k, %v table(%table) starts(%starts) lengths(%starts) {scale = 1.0}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xf32>, tensor<9xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xi8>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>, %scales: tensor<f32>, %scales1: tensor<9x4x2x2xf32>) {
  // expected-error@+1 {{expected the scales of the keys, in layout nhd, to have rank 4, but got 0}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) scales(%scales, %scales1) {scale = 1.0}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xi8>, tensor<9x4x2x8xi8>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>, tensor<f32>, tensor<9x4x2x2xf32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>) {
  // expected-error@+1 {{expected the values to have [pages, page size, heads, width] of [9, 4, 2, 8], but got [9, 2, 4, 8]}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) {scale = 1.0, layouts = ["nhd", "hnd"]}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>, %scales: tensor<9x4x2x2xf32>) {
  // expected-error@+1 {{has scales, so expected the keys to be FP8 or i8, but got 'f32'}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) scales(%scales, %scales) {scale = 1.0}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>, tensor<9x4x2x2xf32>, tensor<9x4x2x2xf32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xi8>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>, %scales: tensor<9x4x2x2xf32>, %scales1: tensor<9x4x2x3xf32>) {
  // expected-error@+1 {{expected a scale_block, since the 3 blocks of the values do not divide their width, 8}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) scales(%scales, %scales1) {scale = 1.0}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xi8>, tensor<9x4x2x8xi8>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>, tensor<9x4x2x2xf32>, tensor<9x4x2x3xf32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xi8>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>, %scales: tensor<9x4x2x2xf32>) {
  // expected-error@+1 {{expected the scales of the keys to have [pages, page size, heads, width] of [9, 4, 2, 3], but got [9, 4, 2, 2]}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) scales(%scales, %scales) {scale = 1.0, scale_block = 3}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xi8>, tensor<9x4x2x8xi8>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>, tensor<9x4x2x2xf32>, tensor<9x4x2x2xf32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x16xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>) {
  // expected-error@+1 {{expected the query to have shape [?, ?, 8], but got [?, 2, 16]}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) {scale = 1.0}
    : (tensor<?x2x16xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x?x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>) {
  // expected-error@+1 {{expected the query to have static heads and width, but got [?, ?, 8]}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) {scale = 1.0}
    : (tensor<?x?x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x3x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>) {
  // expected-error@+1 {{expected the query's heads to be a positive multiple of the caches' 2, but got 3}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) {scale = 1.0}
    : (tensor<?x3x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x0x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>) {
  // expected-error@+1 {{expected the query's heads to be a positive multiple of the caches' 2, but got 0}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) {scale = 1.0}
    : (tensor<?x0x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>, %sinks: tensor<1xf32>) {
  // expected-error@+1 {{expected the sinks to have shape [2], but got [1]}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) sinks(%sinks) {scale = 1.0}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>, tensor<1xf32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>, %alibi: tensor<f32>) {
  // expected-error@+1 {{expected the slopes to have shape [2], but got []}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) alibi(%alibi) {scale = 1.0}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>, tensor<f32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>) {
  // expected-error@+1 {{expected the result to have shape [?, 2, 8], but got [?, 16]}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) {scale = 1.0}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>) -> tensor<?x16xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?xi32>) {
  // expected-error@+1 {{expected the table to have rank 2, but got 1}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%table) lengths(%table) {scale = 1.0}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?xi32>, tensor<?xi32>, tensor<?xi32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<3x?xi32>, %starts: tensor<?xi32>, %lengths: tensor<4xi32>) {
  // expected-error@+1 {{expected lengths to have shape [3], but got [4]}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%lengths) {scale = 1.0}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<3x?xi32>, tensor<?xi32>, tensor<4xi32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<4xi32>) {
  // expected-error@+1 {{expected starts to have one entry more than there are sequences, but got [4] for [4]}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) {scale = 1.0}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<4xi32>, tensor<4xi32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>, %descales: tensor<f32>) {
  // expected-error@+1 {{expected 3 descales, for query, keys and values, but got 2}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) descales(%descales, %descales) {scale = 1.0}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>, tensor<f32>, tensor<f32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>, %descales: tensor<1xf32>) {
  // expected-error@+1 {{expected each descale to have rank 0, but got 1}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) descales(%descales, %descales, %descales) {scale = 1.0}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>) {
  // expected-error@+1 {{expected scale to be finite in f32}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) {scale = 1.0e39}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>) {
  // expected-error@+1 {{expected softcap to be positive and normal in f32}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) {scale = 1.0, softcap = 0.0}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>) {
  // expected-error@+1 {{expected softcap to be positive and normal in f32}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) {scale = 1.0, softcap = -30}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>) {
  // expected-error@+1 {{attribute 'window' failed to satisfy constraint: a positive i32, i64 or index}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) {scale = 1.0, window = 0}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>) {
  // expected-error@+1 {{expected tile to be 2 positive sizes [rows, keys], but got [64, 0]}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) {scale = 1.0, tile = array<i64: 64, 0>}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>) -> tensor<?x2x8xf32>
  return
}

// -----

func.func @f(%q: tensor<?x2x8xf32>, %k: tensor<9x4x2x8xf32>, %table: tensor<?x?xi32>, %starts: tensor<?xi32>) {
  // expected-error@+1 {{expected tile to be 2 positive sizes [rows, keys], but got []}}
  %0 = sluice.paged_attention %q, %k, %k table(%table) starts(%starts) lengths(%starts) {scale = 1.0, tile = array<i64>}
    : (tensor<?x2x8xf32>, tensor<9x4x2x8xf32>, tensor<9x4x2x8xf32>, tensor<?x?xi32>, tensor<?xi32>, tensor<?xi32>) -> tensor<?x2x8xf32>
  return
}
