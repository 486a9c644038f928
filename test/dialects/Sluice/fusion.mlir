// RUN: sluice-opt %s --split-input-file --verify-diagnostics | sluice-opt --split-input-file | FileCheck %s
// RUN: sluice-opt %s --split-input-file --verify-diagnostics --sluice-decompose | FileCheck %s --check-prefix=INLINED

// CHECK-LABEL: func @round_trip
// CHECK: sluice.fusion %arg0, %arg1 : (tensor<?x512xbf16>, tensor<256x512xbf16>) -> tensor<?x256xbf16> {
// CHECK: sluice.scaled_matmul
// CHECK: %[[Y:.*]] = math.tanh
// CHECK: sluice.yield %[[Y]] : tensor<?x256xbf16>

// INLINED-LABEL: func @round_trip
// INLINED-NOT: sluice.
// INLINED: %[[Y:.*]] = math.tanh
// INLINED-NEXT: return %[[Y]]
func.func @round_trip(%x: tensor<?x512xbf16>, %w: tensor<256x512xbf16>) -> tensor<?x256xbf16> {
  %y = sluice.fusion %x, %w
      : (tensor<?x512xbf16>, tensor<256x512xbf16>) -> tensor<?x256xbf16> {
  ^bb0(%a: tensor<?x512xbf16>, %b: tensor<256x512xbf16>):
    %product = sluice.scaled_matmul %a, %b
      : (tensor<?x512xbf16>, tensor<256x512xbf16>) -> tensor<?x256xbf16>
    %activated = math.tanh %product : tensor<?x256xbf16>
    sluice.yield %activated : tensor<?x256xbf16>
  }
  return %y : tensor<?x256xbf16>
}

// -----

func.func @arguments(%x: tensor<4x4xf32>) {
  // expected-error @below {{expected its block's arguments to have the types of its operands}}
  sluice.fusion %x : (tensor<4x4xf32>) -> () {
    sluice.yield
  }
  return
}

// -----

func.func @results(%x: tensor<4x4xf32>) {
  // expected-error @below {{expected its region to end in a 'sluice.yield' of its results' types}}
  %y = sluice.fusion %x : (tensor<4x4xf32>) -> tensor<4x4xf16> {
  ^bb0(%a: tensor<4x4xf32>):
    sluice.yield %a : tensor<4x4xf32>
  }
  return
}

// -----

func.func @buffers() {
  // expected-error @below {{expected its 'sluice.scaled_matmul' to work on tensors}}
  sluice.fusion : () -> () {
    %m = memref.alloc() : memref<4x4xf32>
    sluice.scaled_matmul %m, %m into(%m) : (memref<4x4xf32>, memref<4x4xf32>, memref<4x4xf32>) -> ()
    sluice.yield
  }
  return
}
