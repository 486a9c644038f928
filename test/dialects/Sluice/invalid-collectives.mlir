// RUN: sluice-opt %s --split-input-file --verify-diagnostics

shard.grid @grid(shape = 4)
func.func @f(%x: tensor<8xf32>) {
  // expected-error@+1 {{expected its future to have exactly one use, but got 0}}
  %f = sluice.all_reduce_start %x on @grid grid_axes = [0] : (tensor<8xf32>) -> !sluice.future<tensor<8xf32>>
  return
}

// -----

shard.grid @grid(shape = 4)
func.func @f(%x: tensor<8xf32>) {
  // expected-error@+1 {{expected its future to have exactly one use, but got 2}}
  %f = sluice.all_reduce_start %x on @grid grid_axes = [0] : (tensor<8xf32>) -> !sluice.future<tensor<8xf32>>
  %y = sluice.wait %f : (!sluice.future<tensor<8xf32>>) -> tensor<8xf32>
  %z = sluice.wait %f : (!sluice.future<tensor<8xf32>>) -> tensor<8xf32>
  return
}

// -----

shard.grid @grid(shape = 4)
func.func @f(%x: tensor<8xf32>) {
  // expected-error@+1 {{expected its future's use to be a 'sluice.wait' in the same block}}
  %f = sluice.all_reduce_start %x on @grid grid_axes = [0] : (tensor<8xf32>) -> !sluice.future<tensor<8xf32>>
  scf.execute_region {
    %y = sluice.wait %f : (!sluice.future<tensor<8xf32>>) -> tensor<8xf32>
    scf.yield
  }
  return
}

// -----

shard.grid @grid(shape = 4)
func.func @f(%x: tensor<8xf32>) {
  // expected-error@+1 {{expected @other to be a 'shard.grid'}}
  %f = sluice.all_reduce_start %x on @other grid_axes = [0] : (tensor<8xf32>) -> !sluice.future<tensor<8xf32>>
  %y = sluice.wait %f : (!sluice.future<tensor<8xf32>>) -> tensor<8xf32>
  return
}

// -----

shard.grid @grid(shape = ?x2)
func.func @f(%x: tensor<8xf32>) {
  // expected-error@+1 {{expected a static grid}}
  %f = sluice.all_reduce_start %x on @grid grid_axes = [0] : (tensor<8xf32>) -> !sluice.future<tensor<8xf32>>
  %y = sluice.wait %f : (!sluice.future<tensor<8xf32>>) -> tensor<8xf32>
  return
}

// -----

shard.grid @grid(shape = 4)
func.func @f(%x: tensor<8xf32>) {
  // expected-error@+1 {{expected different axes of a grid of rank 1, but got [1]}}
  %f = sluice.all_reduce_start %x on @grid grid_axes = [1] : (tensor<8xf32>) -> !sluice.future<tensor<8xf32>>
  %y = sluice.wait %f : (!sluice.future<tensor<8xf32>>) -> tensor<8xf32>
  return
}

// -----

shard.grid @grid(shape = 2x2)
func.func @f(%x: tensor<8xf32>) {
  // expected-error@+1 {{expected different axes of a grid of rank 2, but got [0, 0]}}
  %f = sluice.all_reduce_start %x on @grid grid_axes = [0, 0] : (tensor<8xf32>) -> !sluice.future<tensor<8xf32>>
  %y = sluice.wait %f : (!sluice.future<tensor<8xf32>>) -> tensor<8xf32>
  return
}

// -----

shard.grid @grid(shape = 4)
func.func @f(%x: tensor<8xf32>) {
  // expected-error@+1 {{expected a known reduction, but got generic}}
  %f = sluice.all_reduce_start %x on @grid grid_axes = [0] reduction = generic : (tensor<8xf32>) -> !sluice.future<tensor<8xf32>>
  %y = sluice.wait %f : (!sluice.future<tensor<8xf32>>) -> tensor<8xf32>
  return
}

// -----

shard.grid @grid(shape = 4)
func.func @f(%x: tensor<8xf32>) {
  // expected-error@+1 {{expected integers for a bitwise reduction, but got 'f32'}}
  %f = sluice.all_reduce_start %x on @grid grid_axes = [0] reduction = bitwise_or : (tensor<8xf32>) -> !sluice.future<tensor<8xf32>>
  %y = sluice.wait %f : (!sluice.future<tensor<8xf32>>) -> tensor<8xf32>
  return
}

// -----

shard.grid @grid(shape = 4)
func.func @f(%x: tensor<8xf8E5M2>) {
  // expected-error@+1 {{operand #0 must be}}
  %f = sluice.all_reduce_start %x on @grid grid_axes = [0] : (tensor<8xf8E5M2>) -> !sluice.future<tensor<8xf8E5M2>>
  %y = sluice.wait %f : (!sluice.future<tensor<8xf8E5M2>>) -> tensor<8xf8E5M2>
  return
}

// -----

shard.grid @grid(shape = 4)
func.func @f(%x: tensor<1x1x1x1x1x1x1x1x1xf32>) {
  // expected-error@+1 {{expected an input of rank at most 8}}
  %f = sluice.all_reduce_start %x on @grid grid_axes = [0] : (tensor<1x1x1x1x1x1x1x1x1xf32>) -> !sluice.future<tensor<1x1x1x1x1x1x1x1x1xf32>>
  %y = sluice.wait %f : (!sluice.future<tensor<1x1x1x1x1x1x1x1x1xf32>>) -> tensor<1x1x1x1x1x1x1x1x1xf32>
  return
}

// -----

shard.grid @grid(shape = 4)
func.func @f(%x: tensor<8xf32, "sparse">) {
  // expected-error@+1 {{expected a dense, contiguous input}}
  %f = sluice.all_reduce_start %x on @grid grid_axes = [0] : (tensor<8xf32, "sparse">) -> !sluice.future<tensor<8xf32, "sparse">>
  %y = sluice.wait %f : (!sluice.future<tensor<8xf32, "sparse">>) -> tensor<8xf32, "sparse">
  return
}

// -----

shard.grid @grid(shape = 4)
func.func @f(%x: tensor<8xf32>) {
  // expected-error@+1 {{expected an axis of 'tensor<8xf32>', but got 1}}
  %f = sluice.all_gather_start %x on @grid grid_axes = [0] gather_axis = 1 : (tensor<8xf32>) -> !sluice.future<tensor<8xf32>>
  %y = sluice.wait %f : (!sluice.future<tensor<8xf32>>) -> tensor<8xf32>
  return
}

// -----

shard.grid @grid(shape = 4)
func.func @f(%x: tensor<8xf32>) {
  // expected-error@+1 {{expected a group of 4 to give 'tensor<32xf32>', but got 'tensor<16xf32>'}}
  %f = sluice.all_gather_start %x on @grid grid_axes = [0] gather_axis = 0 : (tensor<8xf32>) -> !sluice.future<tensor<16xf32>>
  %y = sluice.wait %f : (!sluice.future<tensor<16xf32>>) -> tensor<16xf32>
  return
}

// -----

shard.grid @grid(shape = 4)
func.func @f(%x: tensor<4611686018427387904xi8>) {
  // expected-error@+1 {{expected a result of fewer than 2^63 elements}}
  %f = sluice.all_gather_start %x on @grid grid_axes = [0] gather_axis = 0 : (tensor<4611686018427387904xi8>) -> !sluice.future<tensor<4611686018427387904xi8>>
  %y = sluice.wait %f : (!sluice.future<tensor<4611686018427387904xi8>>) -> tensor<4611686018427387904xi8>
  return
}

// -----

shard.grid @grid(shape = 3)
func.func @f(%x: tensor<8xf32>) {
  // expected-error@+1 {{expected a size that 3 ranks can share, but got 8}}
  %f = sluice.reduce_scatter_start %x on @grid grid_axes = [0] scatter_axis = 0 : (tensor<8xf32>) -> !sluice.future<tensor<2xf32>>
  %y = sluice.wait %f : (!sluice.future<tensor<2xf32>>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%f: !sluice.future<tensor<8xf32>>) {
  // expected-error@+1 {{expected its future to come from the start of a collective}}
  %y = sluice.wait %f : (!sluice.future<tensor<8xf32>>) -> tensor<8xf32>
  return
}

// -----

shard.grid @grid(shape = 4)
func.func @f(%x: tensor<8xf32>) {
  %f = sluice.all_reduce_start %x on @grid grid_axes = [0] : (tensor<8xf32>) -> !sluice.future<tensor<8xf32>>
  // expected-error@+1 {{expected its results to be those of}}
  %y = sluice.wait %f : (!sluice.future<tensor<8xf32>>) -> tensor<?xf32>
  return
}

// -----

shard.grid @grid(shape = 4)
func.func @f(%x: memref<8xf32>, %y: memref<8xf32>) {
  %f = sluice.all_reduce_start %x into(%y) on @grid grid_axes = [0] : (memref<8xf32>, memref<8xf32>) -> !sluice.future<>
  // expected-error@+1 {{expected to hold the operands of its start}}
  sluice.wait %f : (!sluice.future<>) -> ()
  return
}
