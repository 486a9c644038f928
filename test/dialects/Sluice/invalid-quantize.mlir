// RUN: sluice-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected values and scales as 2 results or as 2 `into` buffers, but got 1 and 0}}
  %q = sluice.quantize %x block [4] : (tensor<4xf32>) -> tensor<4xi8>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %q: memref<4xi8>) {
  // expected-error@+1 {{expected values and scales as 2 results or as 2 `into` buffers, but got 1 and 1}}
  %s = sluice.quantize %x block [4] into(%q) : (tensor<4xf32>, memref<4xi8>) -> tensor<1xf32>
  return
}

// -----

func.func @f(%x: memref<4xf32>) {
  // expected-error@+1 {{has results, so expected operand #0 to be a tensor, but got 'memref<4xf32>'}}
  %q, %s = sluice.quantize %x block [4] : (memref<4xf32>) -> (tensor<4xi8>, tensor<1xf32>)
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %q: memref<4xi8>, %s: memref<1xf32>) {
  // expected-error@+1 {{has no results, so expected operand #0 to be a memref, but got 'tensor<4xf32>'}}
  sluice.quantize %x block [4] into(%q, %s) : (tensor<4xf32>, memref<4xi8>, memref<1xf32>) -> ()
  return
}

// -----

func.func @f(%x: memref<4xf32>, %q: memref<4xi8, strided<[2]>>, %s: memref<1xf32>) {
  // expected-error@+1 {{expected operand #1 to have the identity layout, but got 'memref<4xi8, strided<[2]>>'}}
  sluice.quantize %x block [4] into(%q, %s) : (memref<4xf32>, memref<4xi8, strided<[2]>>, memref<1xf32>) -> ()
  return
}

// -----

func.func @f(%x: tensor<4x4xf32>) {
  // expected-error@+1 {{expected the block to have 2 sizes, one per dimension, but got 1}}
  %q, %s = sluice.quantize %x block [4] : (tensor<4x4xf32>) -> (tensor<4x4xi8>, tensor<1xf32>)
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected the sizes of the block to be positive or -1, but got 0}}
  %q, %s = sluice.quantize %x block [0] : (tensor<4xf32>) -> (tensor<4xi8>, tensor<1xf32>)
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected the sizes of the block to be positive or -1, but got -2}}
  %q, %s = sluice.quantize %x block [-2] : (tensor<4xf32>) -> (tensor<4xi8>, tensor<1xf32>)
  return
}

// -----

func.func @f(%x: tensor<?x4xf32>) {
  // expected-error@+1 {{expected the values to have shape [?, 4], but got [?, 5]}}
  %q, %s = sluice.quantize %x block [1, 4] : (tensor<?x4xf32>) -> (tensor<?x5xi8>, tensor<?x1xf32>)
  return
}

// -----

func.func @f(%x: tensor<?x5xf32>) {
  // expected-error@+1 {{expected the scales to have shape [?, 2], but got [?, 1]}}
  %q, %s = sluice.quantize %x block [1, 4] : (tensor<?x5xf32>) -> (tensor<?x5xi8>, tensor<?x1xf32>)
  return
}

// -----

func.func @f(%x: tensor<?xf32>) {
  // expected-error@+1 {{expected the scales to have shape [1], but got []}}
  %q, %s = sluice.quantize %x block [-1] : (tensor<?xf32>) -> (tensor<?xi8>, tensor<f32>)
  return
}

// -----

func.func @f(%x: tensor<?xf32>) {
  // expected-error@+1 {{expected the scales to have shape [2], but got [3]}}
  %q, %s = sluice.quantize %x block [4] : (tensor<?xf32>) -> (tensor<8xi8>, tensor<3xf32>)
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected values of f8E4M3FN, f8E5M2, f8E4M3FNUZ, f8E5M2FNUZ or i8, but got 'ui8'}}
  %q, %s = sluice.quantize %x block [4] : (tensor<4xf32>) -> (tensor<4xui8>, tensor<1xf32>)
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected scales of f32 or f8E8M0FNU, but got 'bf16'}}
  %q, %s = sluice.quantize %x block [4] : (tensor<4xf32>) -> (tensor<4xi8>, tensor<1xbf16>)
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected min_amax to be finite in f32 and not negative, but got -1}}
  %q, %s = sluice.quantize %x block [4] {min_amax = -1} : (tensor<4xf32>) -> (tensor<4xi8>, tensor<1xf32>)
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected min_amax to be finite in f32 and not negative, but got 1.000000e+300}}
  %q, %s = sluice.quantize %x block [4] {min_amax = 1.0e300} : (tensor<4xf32>) -> (tensor<4xi8>, tensor<1xf32>)
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{attribute 'min_amax' failed to satisfy constraint: a float or an integer}}
  %q, %s = sluice.quantize %x block [4] {min_amax = "small"} : (tensor<4xf32>) -> (tensor<4xi8>, tensor<1xf32>)
  return
}

// -----

func.func @misspelt(%x: tensor<4xf32>) {
  // expected-error @below {{has no attribute "min_max"; did you mean "min_amax"?}}
  %q, %s = sluice.quantize %x block [4] {min_max = 1.0, origin = "host"} : (tensor<4xf32>) -> (tensor<4xi8>, tensor<1xf32>)
  return
}
