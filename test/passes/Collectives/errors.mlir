// RUN: sluice-opt %s --split-input-file --sluice-lower --verify-diagnostics

shard.grid @two(shape = 2)
shard.grid @three(shape = 3)
func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  %a = shard.all_reduce %x on @two grid_axes = [0] : tensor<4xf32> -> tensor<4xf32>
  // expected-error @below {{has a grid of 3 ranks, but its function also has one of 2}}
  %b = shard.all_reduce %a on @three grid_axes = [0] : tensor<4xf32> -> tensor<4xf32>
  return %b : tensor<4xf32>
}

// -----

shard.grid @grid(shape = 2)
func.func @f(%x: memref<4xf32>) -> memref<4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %y = memref.alloc() : memref<4xf32>
  scf.parallel (%i) = (%c0) to (%c4) step (%c1) {
    // expected-error @below {{must be in a function's own control flow, and not in a kernel or a parallel loop}}
    %f = sluice.all_reduce_start %x into(%y) on @grid grid_axes = [0] : (memref<4xf32>, memref<4xf32>) -> !sluice.future<>
    sluice.wait %f holds(%x, %y) : (!sluice.future<>, memref<4xf32>, memref<4xf32>) -> ()
  }
  return %y : memref<4xf32>
}
