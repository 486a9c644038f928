// RUN: sluice-opt %s --sluice-bufferize --canonicalize --sluice-plan-buffers \
// RUN:   --split-input-file --verify-diagnostics --allow-unregistered-dialect

// expected-error @below {{argument 0 of a compiled function cannot be 'tensor<*xf32>'}}
func.func @unranked(%x: tensor<*xf32>) { return }

// -----

// expected-error @below {{the element types are}}
func.func @nibbles(%x: tensor<4xi4>) { return }

// -----

// expected-error @below {{its rank is above 8}}
func.func @deep(%x: tensor<1x1x1x1x1x1x1x1x1xf32>) { return }

// -----

// expected-error @below {{buffers are contiguous}}
func.func @strided(%x: memref<4xf32, strided<[2]>>) { return }

// -----

func.func @foreign(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{cannot compile 'other.op'}}
  %0 = "other.op"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @branches(%flag: i1, %x: f32, %y: f32) -> f32 {
  // expected-error @below {{unstructured control flow}}
  cf.cond_br %flag, ^one, ^other
^one:
  return %x : f32
^other:
  return %y : f32
}

// -----

func.func @result_size(%n: tensor<index>) -> tensor<?xf32> {
  %size = tensor.extract %n[] : tensor<index>
  // expected-error @below {{dimension 0 of result 0 depends on data}}
  %0 = tensor.empty(%size) : tensor<?xf32>
  return %0 : tensor<?xf32>
}

// -----

// expected-note @below {{this size does not follow from the arguments' shapes}}
func.func @temporary_size(%n: index, %x: f32, %i: index) -> f32 {
  // expected-error @below {{the shape of this tensor depends on data}}
  %0 = memref.alloc(%n) : memref<?xf32>
  linalg.fill ins(%x : f32) outs(%0 : memref<?xf32>)
  %1 = memref.load %0[%i] : memref<?xf32>
  return %1 : f32
}

// -----

func.func @huge(%x: f32, %i: index) -> f32 {
  // expected-error @below {{is larger than 2^47 bytes}}
  %0 = memref.alloc() : memref<4294967296x4294967296xf32>
  memref.store %x, %0[%i, %i] : memref<4294967296x4294967296xf32>
  %1 = memref.load %0[%i, %i] : memref<4294967296x4294967296xf32>
  return %1 : f32
}

// -----

func.func @writes(%out: memref<4xf32> {sluice.name = "out"}, %x: f32) {
  %half = memref.subview %out[0] [2] [1] : memref<4xf32> to memref<2xf32, strided<[1]>>
  // expected-error @below {{cannot write its argument 'out'}}
  linalg.fill ins(%x : f32) outs(%half : memref<2xf32, strided<[1]>>)
  return
}

// -----

func.func @carried(%x: memref<4xf32>, %n: index) -> memref<4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %start = memref.alloc() : memref<4xf32>
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%old = %start) -> memref<4xf32> {
    // expected-error @below {{cannot outlive the iteration that allocates it}}
    %new = memref.alloc() : memref<4xf32>
    memref.copy %old, %new : memref<4xf32> to memref<4xf32>
    scf.yield %new : memref<4xf32>
  }
  return %r : memref<4xf32>
}

// -----

// expected-error @below {{'sluice.signature' implies the type}}
func.func @edited(%x: memref<4xf32>) attributes {sluice.signature = (tensor<8xf32>) -> ()} {
  return
}
