// Functions whose difficulty lies in their buffers. buffers.py runs them.

!row = tensor<?xf32>
!square = tensor<4x4xf32>
!matrix = tensor<?x4xf32>

func.func private @product(%a: !matrix, %b: !square) -> !matrix {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %a, %c0 : !matrix
  %empty = tensor.empty(%rows) : !matrix
  %init = linalg.fill ins(%zero : f32) outs(%empty : !matrix) -> !matrix
  %c = linalg.matmul ins(%a, %b : !matrix, !square) outs(%init : !matrix) -> !matrix
  return %c : !matrix
}

func.func @copies(%x: !row) -> (!row, !row, !row, tensor<3xi32>, tensor<2x2xf32>) {
  %twice = arith.addf %x, %x : !row
  %table = arith.constant dense<[1, -2, 3]> : tensor<3xi32>
  %splat = arith.constant dense<1.5> : tensor<2x2xf32>
  return %x, %twice, %twice, %table, %splat
    : !row, !row, !row, tensor<3xi32>, tensor<2x2xf32>
}

func.func @constants() -> (tensor<3xf32>, tensor<9xi1>, tensor<2xf8E4M3FN>, tensor<bf16>) {
  %0 = arith.constant dense_resource<blob> : tensor<3xf32>
  %1 = arith.constant dense<[true, false, true, true, false, false, false, false, true]>
    : tensor<9xi1>
  %2 = arith.constant dense<[2.0, -448.0]> : tensor<2xf8E4M3FN>
  %3 = arith.constant dense<0.5> : tensor<bf16>
  return %0, %1, %2, %3 : tensor<3xf32>, tensor<9xi1>, tensor<2xf8E4M3FN>, tensor<bf16>
}

func.func @accumulate(%a: !matrix, %b: !square) -> (!matrix, !matrix) {
  %c = linalg.matmul ins(%a, %b : !matrix, !square) outs(%a : !matrix) -> !matrix
  return %c, %a : !matrix, !matrix
}

// The first product is needed last, so its slot must not be reused.
func.func @chain(%a: !matrix, %b: !square) -> !matrix {
  %1 = call @product(%a, %b) : (!matrix, !square) -> !matrix
  %2 = call @product(%1, %b) : (!matrix, !square) -> !matrix
  %3 = call @product(%2, %b) : (!matrix, !square) -> !matrix
  %4 = call @product(%3, %b) : (!matrix, !square) -> !matrix
  %sum = arith.addf %1, %4 : !matrix
  return %sum : !matrix
}

func.func @power(%a: !matrix, %b: !square, %n: index) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %bias = call @product(%a, %b) : (!matrix, !square) -> !matrix
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%x = %a) -> !matrix {
    %sum = arith.addf %x, %bias : !matrix
    %y = func.call @product(%sum, %b) : (!matrix, !square) -> !matrix
    %z = func.call @product(%y, %b) : (!matrix, !square) -> !matrix
    scf.yield %z : !matrix
  }
  return %r : !matrix
}

func.func @rotate(%a: !row, %b: !row, %c: !row, %n: index) -> (!row, !row, !row) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r:3 = scf.for %i = %c0 to %n step %c1 iter_args(%x = %a, %y = %b, %z = %c)
      -> (!row, !row, !row) {
    %sum = arith.addf %x, %z : !row
    scf.yield %y, %sum, %x : !row, !row, !row
  }
  return %r#0, %r#1, %r#2 : !row, !row, !row
}

func.func @repeat(%a: !matrix, %b: !square, %n: i32) -> !matrix {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %r:2 = scf.while (%x = %a, %i = %n) : (!matrix, i32) -> (!matrix, i32) {
    %more = arith.cmpi sgt, %i, %c0 : i32
    scf.condition(%more) %x, %i : !matrix, i32
  } do {
  ^bb0(%x: !matrix, %i: i32):
    %y = func.call @product(%x, %b) : (!matrix, !square) -> !matrix
    %next = arith.subi %i, %c1 : i32
    scf.yield %y, %next : !matrix, i32
  }
  return %r#0 : !matrix
}

func.func @branch(%a: !matrix, %b: !square, %flag: i1) -> !matrix {
  %r = scf.if %flag -> !matrix {
    %y = func.call @product(%a, %b) : (!matrix, !square) -> !matrix
    scf.yield %y : !matrix
  } else {
    scf.yield %a : !matrix
  }
  %other = call @product(%a, %b) : (!matrix, !square) -> !matrix
  %more = call @product(%other, %b) : (!matrix, !square) -> !matrix
  %sum = arith.addf %r, %more : !matrix
  return %sum : !matrix
}

// The last tile is partial, so its temporary has only an upper bound.
func.func @tiled(%a: !matrix, %b: !square) -> !matrix {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %rows = tensor.dim %a, %c0 : !matrix
  %empty = tensor.empty(%rows) : !matrix
  %r = scf.for %i = %c0 to %rows step %c3 iter_args(%out = %empty) -> !matrix {
    %size = affine.min affine_map<(i)[n] -> (3, n - i)>(%i)[%rows]
    %tile = tensor.extract_slice %a[%i, 0] [%size, 4] [1, 1] : !matrix to !matrix
    %y = func.call @product(%tile, %b) : (!matrix, !square) -> !matrix
    %z = func.call @product(%y, %b) : (!matrix, !square) -> !matrix
    %next = tensor.insert_slice %z into %out[%i, 0] [%size, 4] [1, 1] : !matrix into !matrix
    scf.yield %next : !matrix
  }
  return %r : !matrix
}

func.func @forall(%a: !square, %b: !square) -> !square {
  %empty = tensor.empty() : !square
  %r = scf.forall (%i) in (4) shared_outs(%out = %empty) -> !square {
    %slice = tensor.extract_slice %a[%i, 0] [1, 4] [1, 1] : !square to tensor<1x4xf32>
    %row = tensor.cast %slice : tensor<1x4xf32> to !matrix
    %y = func.call @product(%row, %b) : (!matrix, !square) -> !matrix
    %z = func.call @product(%y, %b) : (!matrix, !square) -> !matrix
    %done = tensor.cast %z : !matrix to tensor<1x4xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %done into %out[%i, 0] [1, 4] [1, 1]
        : tensor<1x4xf32> into !square
    }
  }
  return %r : !square
}

func.func @shapes(%a: !matrix, %b: !square)
    -> (!row, tensor<?x2xf32>, !matrix, tensor<?x6xf32>, tensor<?x2xf32>) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %seven = arith.constant 7.0 : f32
  %rows = tensor.dim %a, %c0 : !matrix
  %y = call @product(%a, %b) : (!matrix, !square) -> !matrix
  %flat = tensor.collapse_shape %y [[0, 1]] : !matrix into !row
  %twice = arith.muli %rows, %c2 : index
  %shape = tensor.from_elements %twice, %c2 : tensor<2xindex>
  %pairs = tensor.reshape %a(%shape) : (!matrix, tensor<2xindex>) -> tensor<?x2xf32>
  %joined = tensor.concat dim(0) %y, %b : (!matrix, !square) -> !matrix
  %padded = tensor.pad %a low[1, 0] high[0, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %seven : f32
  } : !matrix to tensor<?x6xf32>
  %odd = tensor.extract_slice %y[0, 1] [%rows, 2] [1, 2] : !matrix to tensor<?x2xf32>
  return %flat, %pairs, %joined, %padded, %odd
    : !row, tensor<?x2xf32>, !matrix, tensor<?x6xf32>, tensor<?x2xf32>
}

func.func @strided(%a: !matrix, %b: !square) -> tensor<?x3xf32> {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %a, %c0 : !matrix
  %x = tensor.extract_slice %a[0, 1] [%rows, 2] [1, 2] : !matrix to tensor<?x2xf32>
  %y = tensor.extract_slice %b[1, 0] [3, 2] [1, 1] : !square to tensor<3x2xf32>
  %c = sluice.scaled_matmul %x, %y : (tensor<?x2xf32>, tensor<3x2xf32>) -> tensor<?x3xf32>
  return %c : tensor<?x3xf32>
}

func.func @scalars(%x: !row, %scale: bf16, %at: index) -> (f32, index, i1) {
  %c0 = arith.constant 0 : index
  %element = tensor.extract %x[%at] : !row
  %wide = arith.extf %scale : bf16 to f32
  %product = arith.mulf %element, %wide : f32
  %length = tensor.dim %x, %c0 : !row
  %isFirst = arith.cmpi eq, %at, %c0 : index
  return %product, %length, %isFirst : f32, index, i1
}

// The slice overlaps the place that it is written to.
func.func @shift(%x: !row) -> !row {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.dim %x, %c0 : !row
  %rest = arith.subi %n, %c1 : index
  %twice = arith.addf %x, %x : !row
  %head = tensor.extract_slice %twice[0] [%rest] [1] : !row to !row
  %shifted = tensor.insert_slice %head into %twice[1] [%rest] [1] : !row into !row
  return %shifted : !row
}

func.func @switch(%x: !row, %case: index) -> !row {
  %r = scf.index_switch %case -> !row
  case 1 {
    %twice = arith.addf %x, %x : !row
    scf.yield %twice : !row
  }
  default {
    scf.yield %x : !row
  }
  return %r : !row
}

func.func @grow(%x: !row, %n: index) -> !row {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%t = %x) -> !row {
    %longer = tensor.concat dim(0) %t, %x : (!row, !row) -> !row
    scf.yield %longer : !row
  }
  return %r : !row
}

func.func @element(%x: tensor<1x1xf32>) -> (tensor<i32>, tensor<i1>) {
  %noSizes = tensor.empty() : tensor<0xindex>
  %one = tensor.reshape %x(%noSizes) : (tensor<1x1xf32>, tensor<0xindex>) -> tensor<f32>
  %bits = tensor.bitcast %one : tensor<f32> to tensor<i32>
  %infinite = math.isinf %one : tensor<f32>
  return %bits, %infinite : tensor<i32>, tensor<i1>
}

func.func @on_memrefs(%x: memref<?xf32, strided<[?], offset: ?>>) -> memref<?xf32> {
  %c0 = arith.constant 0 : index
  %n = memref.dim %x, %c0 : memref<?xf32, strided<[?], offset: ?>>
  %copy = memref.alloc(%n) : memref<?xf32>
  %square = memref.alloc(%n) : memref<?xf32>
  memref.copy %x, %copy : memref<?xf32, strided<[?], offset: ?>> to memref<?xf32>
  linalg.mul ins(%copy, %copy : memref<?xf32>, memref<?xf32>) outs(%square : memref<?xf32>)
  memref.dealloc %copy : memref<?xf32>
  return %square : memref<?xf32>
}

{-#
  dialect_resources: { builtin: { blob: "0x040000000000803F0000004000004040" } }
#-}
