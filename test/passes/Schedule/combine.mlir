// RUN: sluice-opt %s --sluice-raise --sluice-schedule-collectives --verify-diagnostics | FileCheck %s

!t = tensor<8xf32>
!large = tensor<32768xf32>
shard.grid @grid(shape = 2x2)

// CHECK-LABEL: @three
// CHECK-NEXT: %[[SENT:.*]] = math.sin %arg0
// CHECK-NEXT: %[[F:.*]] = sluice.all_reduce_start %arg0, %arg1, %[[SENT]] on
// CHECK-NEXT: %[[SUMS:.*]]:3 = sluice.wait %[[F]]
// CHECK-NEXT: %[[USER:.*]] = math.exp %[[SUMS]]#0
// CHECK-NEXT: return %[[USER]], %[[SUMS]]#1, %[[SUMS]]#2
func.func @three(%x: !t, %y: tensor<?xi8>) -> (!t, tensor<?xi8>, !t) {
  %a = shard.all_reduce %x on @grid grid_axes = [0] : !t -> !t
  %user = math.exp %a : !t
  %b = shard.all_reduce %y on @grid grid_axes = [0] : tensor<?xi8> -> tensor<?xi8>
  %sent = math.sin %x : !t
  %c = shard.all_reduce %sent on @grid grid_axes = [0] : !t -> !t
  return %user, %b, %c : !t, tensor<?xi8>, !t
}

// Each differs from the one before: it depends on it, or has other axes, another
// reduction, too many bytes or another kind.
// CHECK-LABEL: @near_misses
// CHECK-COUNT-6: _start %{{[a-z0-9]+}} on
func.func @near_misses(%x: !t, %large: !large) {
  %0 = shard.all_reduce %x on @grid grid_axes = [0] : !t -> !t
  %1 = shard.all_reduce %0 on @grid grid_axes = [0] : !t -> !t
  %2 = shard.all_reduce %x on @grid grid_axes = [1] : !t -> !t
  %3 = shard.all_reduce %x on @grid grid_axes = [1] reduction = max : !t -> !t
  %4 = shard.all_reduce %large on @grid grid_axes = [1] reduction = max : !large -> !large
  %5 = shard.reduce_scatter %x on @grid grid_axes = [1] reduction = max scatter_axis = 0 : !t -> tensor<4xf32>
  return
}

// CHECK-LABEL: @a_loop_between
// CHECK: sluice.all_reduce_start %arg0 on
// CHECK: scf.for
// CHECK: sluice.all_reduce_start %arg0 on
// CHECK: }
// CHECK: sluice.all_reduce_start %arg0 on
func.func @a_loop_between(%x: !t, %i: index) {
  %0 = shard.all_reduce %x on @grid grid_axes = [0] : !t -> !t
  scf.for %j = %i to %i step %i {
    %1 = shard.all_reduce %x on @grid grid_axes = [0] : !t -> !t
  }
  %2 = shard.all_reduce %x on @grid grid_axes = [0] : !t -> !t
  return
}
