// RUN: sluice-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<4x8xf32>) {
  // expected-error@+1 {{expected either a result or an `into` buffer, but got neither}}
  sluice.scaled_matmul %a, %a : (tensor<4x8xf32>, tensor<4x8xf32>) -> ()
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>, %c: memref<4x4xf32>) {
  // expected-error@+1 {{expected either a result or an `into` buffer, but got both}}
  %r = sluice.scaled_matmul %a, %a into(%c) : (tensor<4x8xf32>, tensor<4x8xf32>, memref<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>, %b: memref<4x8xf32>) {
  // expected-error@+1 {{has results, so expected operand #1 to be a tensor, but got 'memref<4x8xf32>'}}
  %c = sluice.scaled_matmul %a, %b : (tensor<4x8xf32>, memref<4x8xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%a: tensor<2x2x8xf32>, %b: tensor<4x8xf32>) {
  // expected-error@+1 {{expected lhs to have rank 2, but got 3}}
  %c = sluice.scaled_matmul %a, %b : (tensor<2x2x8xf32>, tensor<4x8xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>) {
  // expected-error@+1 {{expected scales for rhs, which has a block}}
  %c = sluice.scaled_matmul %a, %a {rhs_block = array<i64: 1, 1>} : (tensor<4x8xf32>, tensor<4x8xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>) {
  // expected-error@+1 {{expected the block of lhs to have 2 sizes, one per dimension, but got 0}}
  %c = "sluice.scaled_matmul"(%a, %a, %a) <{operandSegmentSizes = array<i32: 1, 1, 1, 0, 0, 0>}> : (tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>) {
  // expected-error@+1 {{expected the sizes of the block of rhs to be positive or -1, but got 0}}
  %c = sluice.scaled_matmul %a, %a scale(%a) block [1, 0] : (tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>, %s: tensor<3x4xf32>) {
  // expected-error@+1 {{expected the scales of lhs to have shape [4, 3], but got [3, 4]}}
  %c = sluice.scaled_matmul %a scale(%s) block [1, 3], %a : (tensor<4x8xf32>, tensor<3x4xf32>, tensor<4x8xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>, %b: tensor<8x4xf32>) {
  // expected-error@+1 {{expected lhs [M, K] and rhs [N, K] to agree on K, but got [4, 8] and [8, 4]}}
  %c = sluice.scaled_matmul %a, %b : (tensor<4x8xf32>, tensor<8x4xf32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>) {
  // expected-error@+1 {{expected the result to have shape [4, 4], but got [4, 8]}}
  %c = sluice.scaled_matmul %a, %a : (tensor<4x8xf32>, tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>) {
  // expected-error@+1 {{but got [64, 64, 64, 1, 2]}}
  %c = sluice.scaled_matmul %a, %a {tile = array<i64: 64, 64, 64, 1, 2>} : (tensor<4x8xf32>, tensor<4x8xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>) {
  // expected-error@+1 {{expected tile to be positive sizes [m, n, k], [m, n, k, splits] or [m, n, k, splits, down, across], but got [64, 64]}}
  %c = sluice.scaled_matmul %a, %a {tile = array<i64: 64, 64>} : (tensor<4x8xf32>, tensor<4x8xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>) {
  // expected-error@+1 {{expected tile to be positive sizes [m, n, k], [m, n, k, splits] or [m, n, k, splits, down, across], but got [64, 0, 64]}}
  %c = sluice.scaled_matmul %a, %a {tile = array<i64: 64, 0, 64>} : (tensor<4x8xf32>, tensor<4x8xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>, %b: tensor<6x8xf32>, %g: tensor<2xi32>) {
  // expected-error@+1 {{expected rhs to have rank 3, but got 2}}
  %c = sluice.scaled_matmul %a, %b groups(%g) : (tensor<4x8xf32>, tensor<6x8xf32>, tensor<2xi32>) -> tensor<4x6xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>, %b: tensor<2x6x8xf32>, %g: tensor<3xi32>) {
  // expected-error@+1 {{the groups}}
  %c = sluice.scaled_matmul %a, %b groups(%g) : (tensor<4x8xf32>, tensor<2x6x8xf32>, tensor<3xi32>) -> tensor<4x6xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>, %b: tensor<2x6x8xf32>, %s: tensor<1x1x1xf32>, %g: tensor<2xi32>) {
  // expected-error@+1 {{the scales of rhs}}
  %c = sluice.scaled_matmul %a, %b scale(%s) block [-1, -1] groups(%g) : (tensor<4x8xf32>, tensor<2x6x8xf32>, tensor<1x1x1xf32>, tensor<2xi32>) -> tensor<4x6xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>, %s: tensor<2x1xf32>, %b: tensor<2x6x8xf32>, %g: tensor<2xi32>) {
  // expected-error@+1 {{expected a block of 1 or -1 rows beside groups, but got 2}}
  %c = sluice.scaled_matmul %a scale(%s) block [2, 8], %b groups(%g) : (tensor<4x8xf32>, tensor<2x1xf32>, tensor<2x6x8xf32>, tensor<2xi32>) -> tensor<4x6xf32>
  return
}
