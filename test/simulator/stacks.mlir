// The lanes' stacks outlive static destructors, and no call may overrun one.
//
// RUN: split-file %s %t
// RUN: sluice-compile %t/count.mlir --target=sim:sm_80 -o %t/count.so
// RUN: %cc %S/Inputs/at-exit.c -I%source/include %t/count.so -o %t/at-exit
// RUN: %t/at-exit | FileCheck %s
// CHECK-COUNT-2: status 0, last 31
//
// RUN: not sluice-run %t/recursive.mlir --target=sim:sm_80 2>&1 | FileCheck %s --check-prefix=RECURSIVE
// RECURSIVE: recursive.mlir:4:7: error: the simulator cannot run a recursive call

//--- count.mlir
func.func @main() -> tensor<32xi32> {
  %numbers = tensor.generate {
  ^bb0(%i: index):
    %number = arith.index_cast %i : index to i32
    tensor.yield %number : i32
  } : tensor<32xi32>
  return %numbers : tensor<32xi32>
}

//--- recursive.mlir
module attributes {gpu.container_module} {
  gpu.module @kernels {
    llvm.func @again() {
      llvm.call @again() : () -> ()
      llvm.return
    }
    gpu.func @kernel(%out: memref<1xi32>) kernel {
      llvm.call @again() : () -> ()
      gpu.return
    }
  }
  func.func @main() -> memref<1xi32> {
    %one = arith.constant 1 : index
    %out = memref.alloc() : memref<1xi32>
    gpu.launch_func @kernels::@kernel blocks in (%one, %one, %one)
        threads in (%one, %one, %one) args(%out : memref<1xi32>)
    return %out : memref<1xi32>
  }
}
