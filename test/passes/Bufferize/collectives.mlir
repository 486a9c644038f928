// RUN: sluice-opt %s --sluice-bufferize --canonicalize --cse --sluice-plan-buffers | FileCheck %s

!t = tensor<64xf32>
!f = !sluice.future<!t>
shard.grid @grid(shape = 2)

// Until the wait, the input is neither updated in place nor given to another
// tensor, although no op reads it after the start.
// CHECK-LABEL: @input_is_kept
// CHECK:     linalg.exp {{.*}} outs(%[[SENT:[a-z_0-9]+]] :
// CHECK:     sluice.all_reduce_start %[[SENT]] into
// CHECK-NOT: outs(%[[SENT]] :
// CHECK-NOT: memref.view %{{.*}}[%c0]
// CHECK:     sluice.wait %{{.*}} holds(%[[SENT]],
func.func @input_is_kept(%x: !t) -> (!t, !t) {
  %empty = tensor.empty() : !t
  %sent = linalg.exp ins(%x : !t) outs(%empty : !t) -> !t
  %f = sluice.all_reduce_start %sent on @grid grid_axes = [0] : (!t) -> !f
  %a = linalg.log ins(%x : !t) outs(%sent : !t) -> !t
  %b = linalg.abs ins(%a : !t) outs(%empty : !t) -> !t
  %c = linalg.add ins(%a, %b : !t, !t) outs(%empty : !t) -> !t
  %sum = sluice.wait %f : (!f) -> !t
  return %sum, %c : !t, !t
}
