// RUN: sluice-opt %s --sluice-outline-fusions=target=sm_90a --verify-diagnostics | FileCheck %s
// RUN: sluice-opt %s --sluice-outline-fusions=target=cpu | FileCheck %s --check-prefix=INLINED --implicit-check-not=sluice.fusion --implicit-check-not=sluice_tile
// RUN: sluice-opt %s --sluice-bufferize | FileCheck %s --check-prefix=INLINED --implicit-check-not=sluice.fusion

// INLINED-COUNT-4: sluice.scaled_matmul

!x = tensor<?x64xbf16>
!w = tensor<64x64xbf16>

// Equal fusions share a kernel, and a check of sizes stays on the host.
// CHECK-LABEL: func @two_layers
// CHECK: cf.assert
// CHECK: %[[Y:.*]] = sluice_tile.launch @[[KERNEL:fused_matmul]] {{.*}} ins(%arg0, %arg1, %{{.*}} :
// CHECK: sluice_tile.launch @[[KERNEL]] {{.*}} ins(%[[Y]], %arg1, %{{.*}} :
// CHECK-NEXT: return
func.func @two_layers(%x: !x, %w: !w, %ok: i1) -> !x {
  %y = sluice.fusion %x, %w, %ok : (!x, !w, i1) -> !x {
  ^bb0(%a: !x, %b: !w, %c: i1):
    %p = sluice.scaled_matmul %a, %b {tile = array<i64: 128, 64, 64>} : (!x, !w) -> !x
    cf.assert %c, "sizes agree"
    %r = arith.addf %p, %a : !x
    sluice.yield %r : !x
  }
  %z = sluice.fusion %y, %w : (!x, !w) -> !x {
  ^bb0(%a: !x, %b: !w):
    %p = sluice.scaled_matmul %a, %b {tile = array<i64: 128, 64, 64>} : (!x, !w) -> !x
    %r = arith.addf %p, %a : !x
    sluice.yield %r : !x
  }
  return %z : !x
}

// CHECK-LABEL: func @no_tile_kernel
// CHECK-NEXT: sluice.scaled_matmul
// CHECK: sluice_tile.launch @map_rows
func.func @no_tile_kernel(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %y = sluice.fusion %x : (tensor<8x8xf32>) -> tensor<8x8xf32> {
  ^bb0(%a: tensor<8x8xf32>):
    %p = sluice.scaled_matmul %a, %a : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
    %r = math.tanh %p : tensor<8x8xf32>
    sluice.yield %r : tensor<8x8xf32>
  }
  return %y : tensor<8x8xf32>
}

// CHECK-LABEL: func @against_the_rules
// CHECK-NEXT: sluice.scaled_matmul
// CHECK: sluice_tile.launch @map_rows
func.func @against_the_rules(%w: !w) -> !w {
  // expected-remark @below {{this fusion runs as separate kernels: its ops break rule}}
  %y = sluice.fusion %w : (!w) -> !w {
  ^bb0(%a: !w):
    %p = sluice.scaled_matmul %a, %a : (!w, !w) -> !w
    %r = linalg.transpose ins(%p : !w) outs(%a : !w) permutation = [1, 0]
    sluice.yield %r : !w
  }
  return %y : !w
}

// CHECK: sluice_tile.kernel @fused_matmul
// CHECK:   sluice_tile.mma
// CHECK:   %[[PRODUCT:.*]] = arith.truncf
// CHECK:   %[[RESIDUAL:.*]] = vector.gather {{.*}} into vector<128x64xbf16>
// CHECK:   %[[SUM:.*]] = arith.addf %[[PRODUCT]], %[[RESIDUAL]]
// CHECK:   vector.transfer_write %[[SUM]]
// CHECK-NOT: sluice_tile.kernel @fused_matmul
