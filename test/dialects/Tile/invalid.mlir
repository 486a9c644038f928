// RUN: sluice-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{expected rows and columns from 1 to 65536}}
!t = !sluice_tile.shared<8xf32>

// -----

// expected-error @below {{expected elements of 8, 16 or 32 bits, got 'f64'}}
!t = !sluice_tile.shared<8x8xf64>

// -----

// expected-error @below {{expected a positive size and a step forward along one dimension, got 2 by [1, 1]}}
#l = #sluice_tile.layout<registers = [2 by [1, 1]], lanes = [], warps = []>

// -----

// expected-error @below {{expected at most 256 registers}}
#l = #sluice_tile.layout<registers = [16 by [0, 1], 32 by [1, 0]], lanes = [], warps = []>

// -----

// expected-error @below {{a lane cannot hold an element twice}}
#l = #sluice_tile.layout<registers = [2 by [0, 0]], lanes = [], warps = []>

// -----

// expected-error @below {{digits must reach each column once: expected a step of 2, got 4}}
#l = #sluice_tile.layout<registers = [2 by [0, 1]], lanes = [32 by [0, 4]], warps = []>

// -----

// expected-error @below {{has 2 warps, but a layout for 4}}
sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index) outs() warps(2) layouts [#sluice_tile.layout<registers = [], lanes = [32 by [0, 1]], warps = [4 by [1, 0]]>] {

}

// -----

// expected-error @below {{has more outputs than arguments}}
"sluice_tile.kernel"() <{sym_name = "k", num_outputs = 1, warps = 1, layouts = []}> ({ ^body: }) : () -> ()

// -----

// expected-error @below {{but argument 0 is 'memref<8xf32, strided<[2]>>'}}
sluice_tile.kernel @k ins(%a: memref<8xf32, strided<[2]>>) outs() warps(1) layouts [] {

}

// -----

// expected-error @below {{but argument 0 is 'f32'}}
sluice_tile.kernel @k ins() outs(%x: f32) warps(1) layouts [] {

}

// -----

sluice_tile.kernel @k ins(%a: memref<f32>, %x: f32) outs() warps(1) layouts [] {
  // expected-error @below {{must write straight to one of the kernel's `outs`}}
  memref.store %x, %a[] : memref<f32>
}

// -----

// expected-error @below {{has 4 warps, but its roles have 1}}
sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index) outs() warps(4) layouts [] {
  sluice_tile.role "only" warps(1) layouts [] { ^body: }
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index) outs() warps(1) layouts [] {
  sluice_tile.role "only" warps(1) layouts [] { ^body: }
  // expected-error @below {{must be inside a role}}
  %c = arith.constant 0 : index
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index) outs() warps(1) layouts [] {
  // expected-error @below {{has 1 warps, but a layout for 4}}
  sluice_tile.role "only" warps(1) layouts [#sluice_tile.layout<registers = [], lanes = [32 by [0, 1]], warps = [4 by [1, 0]]>] { ^body: }
}

// -----

func.func @f(%n: index) {
  // expected-error @below {{finds no sluice_tile.kernel @k}}
  sluice_tile.launch @k workgroups(%n)
  return
}

// -----

sluice_tile.kernel @k ins(%a: memref<8xf32>) outs() warps(1) layouts [] {}
func.func @f(%n: index) {
  // expected-error @below {{expected 1 ins and 0 outs, got 0 and 0}}
  sluice_tile.launch @k workgroups(%n)
  return
}

// -----

sluice_tile.kernel @k ins(%a: memref<8xf32>) outs() warps(1) layouts [] {}
func.func @f(%n: index, %a: tensor<9xf32>) {
  // expected-error @below {{expected 'memref<8xf32>' for argument 0, got 'tensor<9xf32>'}}
  sluice_tile.launch @k workgroups(%n) ins(%a : tensor<9xf32>)
  return
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index) outs() warps(1) layouts [] {
  // expected-error @below {{must have one use: a wait in the same block}}
  %p = sluice_tile.copy %a[%i, %i] : memref<?x64xf32> -> !sluice_tile.pending<8x32xf32>
}

// -----

sluice_tile.kernel @k ins(%i: index) outs(%a: memref<?x64xf32>) warps(1) layouts [] {
  // expected-error @below {{must copy straight from one of a kernel's `ins`}}
  %p = sluice_tile.copy %a[%i, %i] : memref<?x64xf32> -> !sluice_tile.pending<8x32xf32>
  %t = sluice_tile.wait %p : !sluice_tile.pending<8x32xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index) outs() warps(1) layouts [] {
  // expected-error @below {{expected a tile of 'f32', got 'f16'}}
  %p = sluice_tile.copy %a[%i, %i] : memref<?x64xf32> -> !sluice_tile.pending<8x32xf16>
  %t = sluice_tile.wait %p : !sluice_tile.pending<8x32xf16>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index, %c: i1) outs() warps(1) layouts [] {
  %p = sluice_tile.copy %a[%i, %i] : memref<?x64xf32> -> !sluice_tile.pending<8x32xf32>
  %t = sluice_tile.wait %p : !sluice_tile.pending<8x32xf32>
  // expected-error @below {{cannot take a tile in shared memory}}
  %u = arith.select %c, %t, %t : !sluice_tile.shared<8x32xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index) outs() warps(1) layouts [] {
  %q, %r = sluice_tile.ring slots(2) : !sluice_tile.queue<8x32xf32>, !sluice_tile.queue<8x32xf32>
  sluice_tile.fill %q from %a[%i, %i] : !sluice_tile.queue<8x32xf32>, memref<?x64xf32>
  // expected-error @below {{must take copies, or all queues of one ring in order}}
  %t = sluice_tile.wait %q : !sluice_tile.queue<8x32xf32>
  sluice_tile.release %t : !sluice_tile.shared<8x32xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index) outs() warps(1) layouts [] {
  %q = sluice_tile.ring slots(2) : !sluice_tile.queue<8x32xf32>
  sluice_tile.fill %q from %a[%i, %i] : !sluice_tile.queue<8x32xf32>, memref<?x64xf32>
  // expected-error @below {{on a ring needs a release in the same block}}
  %t = sluice_tile.wait %q : !sluice_tile.queue<8x32xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index) outs() warps(1) layouts [] {
  %q = sluice_tile.ring slots(2) : !sluice_tile.queue<8x32xf32>
  sluice_tile.fill %q from %a[%i, %i] : !sluice_tile.queue<8x32xf32>, memref<?x64xf32>
  %t = sluice_tile.wait %q : !sluice_tile.queue<8x32xf32>
  sluice_tile.release %t : !sluice_tile.shared<8x32xf32>
  // expected-error @below {{uses a tile after its release}}
  %v = sluice_tile.read %t : !sluice_tile.shared<8x32xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index) outs() warps(1) layouts [] {
  %p = sluice_tile.copy %a[%i, %i] : memref<?x64xf32> -> !sluice_tile.pending<8x32xf32>
  %t = sluice_tile.wait %p : !sluice_tile.pending<8x32xf32>
  // expected-error @below {{must take all results of one wait on a ring}}
  sluice_tile.release %t : !sluice_tile.shared<8x32xf32>
}

// -----

sluice_tile.kernel @k ins(%c: i1) outs() warps(1) layouts [] {
  %q = sluice_tile.ring slots(2) : !sluice_tile.queue<8x32xf32>
  // expected-error @below {{cannot take a queue}}
  %u = arith.select %c, %q, %q : !sluice_tile.queue<8x32xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index) outs() warps(1) layouts [] {
  // expected-error @below {{has a queue with only one end in use}}
  %q = sluice_tile.ring slots(2) : !sluice_tile.queue<8x32xf32>
  %t = sluice_tile.wait %q : !sluice_tile.queue<8x32xf32>
  sluice_tile.release %t : !sluice_tile.shared<8x32xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index) outs() warps(1) layouts [] {
  // expected-error @below {{needs one role and one kind of op at each end}}
  %q = sluice_tile.ring slots(2) : !sluice_tile.queue<8x32xf32>
  sluice_tile.fill %q from %a[%i, %i] : !sluice_tile.queue<8x32xf32>, memref<?x64xf32>
  %v = arith.constant dense<1.0> : vector<8x32xf32>
  sluice_tile.put %v into %q : !sluice_tile.queue<8x32xf32>
  %t = sluice_tile.wait %q : !sluice_tile.queue<8x32xf32>
  sluice_tile.release %t : !sluice_tile.shared<8x32xf32>
}

// -----

func.func @f(%a: !sluice_tile.shared<8x32xf16>, %b: !sluice_tile.shared<8x64xf16>) {
  // expected-error @below {{expected tiles of one depth, got 32 and 64}}
  %c = sluice_tile.mma %a, %b : !sluice_tile.shared<8x32xf16>, !sluice_tile.shared<8x64xf16> -> vector<8x8xf32>
  return
}

// -----

func.func @f(%a: memref<8x9xf32>) {
  // expected-error @below {{needs contiguous rows that are a static multiple of 16 bytes}}
  %m = sluice_tile.tensor_map %a box [8, 8] : memref<8x9xf32> -> !llvm.ptr
  return
}

// -----

func.func @f(%a: memref<8x8xf32>) {
  // expected-error @below {{moves 1 to 256 rows, got 512}}
  %m = sluice_tile.tensor_map %a box [512, 8] : memref<8x8xf32> -> !llvm.ptr
  return
}

// -----

func.func @f(%a: memref<8x8xf32>) {
  // expected-error @below {{moves rows of 32, 64 or 128 bytes, got 256}}
  %m = sluice_tile.tensor_map %a box [8, 64] : memref<8x8xf32> -> !llvm.ptr
  return
}

// -----

sluice_tile.kernel @k early ins(%a: memref<?x64xf32>, %i: index) outs() warps(1) layouts [] {
  // expected-error @below {{needs a matrix, a row, a column and a box to fetch a block}}
  sluice_tile.preload %a[%i, %i] : memref<?x64xf32>
}

// -----

sluice_tile.kernel @k early ins() outs(%a: memref<?x64xf32>) warps(1) layouts [] {
  // expected-error @below {{straight from one of a kernel's `ins`}}
  sluice_tile.preload %a : memref<?x64xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xbf16>, %i: index) outs(%y: memref<?x64xf16>) warps(2) layouts [] {
  %c0 = arith.constant 0 : index
  %q = sluice_tile.ring slots(1) : !sluice_tile.queue<8x64xbf16>
  sluice_tile.role "load" warps(1) layouts [] {
    sluice_tile.fill %q from %a[%i, %c0] : !sluice_tile.queue<8x64xbf16>, memref<?x64xbf16>
  }
  sluice_tile.role "store" warps(1) layouts [] {
    %t = sluice_tile.wait %q : !sluice_tile.queue<8x64xbf16>
    // expected-error @below {{expected a tile of 'f16', got 'bf16'}}
    sluice_tile.store %t into %y[%i, %c0] : !sluice_tile.shared<8x64xbf16>, memref<?x64xf16>
    sluice_tile.release %t : !sluice_tile.shared<8x64xbf16>
  }
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xbf16>, %i: index) outs(%y: memref<?x64xbf16>) warps(2) layouts [] {
  %c0 = arith.constant 0 : index
  %q = sluice_tile.ring slots(1) : !sluice_tile.queue<8x64xbf16>
  sluice_tile.role "load" warps(1) layouts [] {
    sluice_tile.fill %q from %a[%i, %c0] : !sluice_tile.queue<8x64xbf16>, memref<?x64xbf16>
  }
  // expected-error @below {{is early, so it must write no memory}}
  sluice_tile.role "store" early warps(1) layouts [] {
    %t = sluice_tile.wait %q : !sluice_tile.queue<8x64xbf16>
    sluice_tile.store %t into %y[%i, %c0] : !sluice_tile.shared<8x64xbf16>, memref<?x64xbf16>
    sluice_tile.release %t : !sluice_tile.shared<8x64xbf16>
  }
}

// -----

sluice_tile.kernel @k ins() outs() warps(2) layouts [] {
  sluice_tile.role "first" warps(1) layouts [] {}
  // expected-error @below {{is early, so its kernel must be}}
  sluice_tile.role "second" early warps(1) layouts [] {}
}

// -----

sluice_tile.kernel @k early ins() outs() warps(1) layouts [] {
  // expected-error @below {{must not be the first role}}
  sluice_tile.role "only" early warps(1) layouts [] {}
}
