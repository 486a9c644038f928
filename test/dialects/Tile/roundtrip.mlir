// RUN: sluice-opt %s | sluice-opt | FileCheck %s
// RUN: sluice-opt %s --mlir-print-op-generic | sluice-opt | FileCheck %s
// RUN: sluice-opt %s --emit-bytecode | sluice-opt | FileCheck %s

// Nothing here has a use, but waits and what they wait for have effects.
// RUN: sluice-opt %s --cse --canonicalize | FileCheck %s --check-prefix=KEPT
// KEPT-COUNT-2: sluice_tile.copy
// KEPT: sluice_tile.wait

#tile = #sluice_tile.layout<registers = [2 by [0, 1], 2 by [8, 0], 8 by [0, 8]],
                            lanes = [4 by [0, 2], 8 by [1, 0]], warps = [4 by [16, 0]]>
!pending = !sluice_tile.pending<64x64xbf16>
!shared = !sluice_tile.shared<64x64xbf16>
!queue = !sluice_tile.queue<64x64xbf16>

// CHECK: sluice_tile.kernel @naive ins(%[[A:.*]]: memref<?x64xbf16>, %[[I:.*]]: index) outs() warps(4)
// CHECK-SAME: layouts [#sluice_tile.layout<registers = [2 by [0, 1], 2 by [8, 0], 8 by [0, 8]], lanes = [4 by [0, 2], 8 by [1, 0]], warps = [4 by [16, 0]]>]
// CHECK-SAME: attributes {note = "kept"}
sluice_tile.kernel @naive ins(%a: memref<?x64xbf16>, %i: index) outs() warps(4)
    layouts [#tile] attributes {note = "kept"} {
  // CHECK: sluice_tile.copy %[[A]][%[[I]], %[[I]]] : memref<?x64xbf16> -> !sluice_tile.pending<64x64xbf16>
  %p = sluice_tile.copy %a[%i, %i] : memref<?x64xbf16> -> !pending
  %q = sluice_tile.copy %a[%i, %i] : memref<?x64xbf16> -> !pending
  // CHECK: %[[T:.*]]:2 = sluice_tile.wait
  %t:2 = sluice_tile.wait %p, %q : !pending, !pending
  // CHECK: %[[C:.*]] = sluice_tile.mma %[[T]]#0, %[[T]]#1 : {{.*}} -> vector<64x64xf32>
  %c = sluice_tile.mma %t#0, %t#1 : !shared, !shared -> vector<64x64xf32>
  // CHECK: sluice_tile.mma %[[T]]#0, %[[T]]#1, %[[C]] :
  %d = sluice_tile.mma %t#0, %t#1, %c : !shared, !shared -> vector<64x64xf32>
}

// CHECK-LABEL: sluice_tile.kernel @scheduled
sluice_tile.kernel @scheduled ins(%a: memref<?x64xbf16>, %i: index)
    outs(%c: memref<?x64xf32>) warps(8) layouts [] {
  // CHECK: %[[R:.*]]:2 = sluice_tile.ring slots(3) : !sluice_tile.queue<64x64xbf16>, !sluice_tile.queue<64x64xbf16>
  %r:2 = sluice_tile.ring slots(3) : !queue, !queue
  // CHECK: sluice_tile.role "compute" warps(4) layouts [#sluice_tile.layout<
  sluice_tile.role "compute" warps(4) layouts [#tile] {
    // CHECK: %[[T:.*]]:2 = sluice_tile.wait %[[R]]#0, %[[R]]#1
    %t:2 = sluice_tile.wait %r#0, %r#1 : !queue, !queue
    // CHECK: sluice_tile.read %[[T]]#1 : !sluice_tile.shared<64x64xbf16>
    %v = sluice_tile.read %t#1 : !shared
    // CHECK: sluice_tile.release %[[T]]#0, %[[T]]#1
    sluice_tile.release %t#0, %t#1 : !shared, !shared
  }
  sluice_tile.role "load" warps(4) layouts [#tile] {
    // CHECK: sluice_tile.fill %[[R]]#0 from %{{.*}}[%{{.*}}, %{{.*}}]
    sluice_tile.fill %r#0 from %a[%i, %i] : !queue, memref<?x64xbf16>
    %ones = arith.constant dense<1.0> : vector<64x64xbf16>
    // CHECK: sluice_tile.put %{{.*}} into %[[R]]#1
    sluice_tile.put %ones into %r#1 : !queue
  }
}

// CHECK-LABEL: func.func @host
func.func @host(%a: tensor<?x64xbf16>, %c: tensor<?x64xf32>, %m: memref<?x64xbf16>)
    -> (tensor<?x64xf32>, !llvm.ptr) {
  // CHECK: %[[N:.*]] = sluice_tile.processor_count
  %n = sluice_tile.processor_count
  // CHECK: sluice_tile.launch @scheduled workgroups(%[[N]]) ins({{.*}}) outs({{.*}}) -> tensor<?x64xf32>
  %r = sluice_tile.launch @scheduled workgroups(%n) ins(%a, %n : tensor<?x64xbf16>, index)
      outs(%c : tensor<?x64xf32>) -> tensor<?x64xf32>
  // CHECK: sluice_tile.tensor_map %{{.*}} box [64, 64] : memref<?x64xbf16> -> !llvm.ptr
  %map = sluice_tile.tensor_map %m box [64, 64] : memref<?x64xbf16> -> !llvm.ptr
  return %r, %map : tensor<?x64xf32>, !llvm.ptr
}

// CHECK-LABEL: sluice_tile.kernel @idle
// KEPT: sluice_tile.role "idle"
sluice_tile.kernel @idle ins() outs() warps(1) layouts [] {
  sluice_tile.role "idle" warps(1) layouts [] {}
}

// CHECK-LABEL: sluice_tile.kernel @rows
sluice_tile.kernel @rows ins(%cache: memref<?x2x16x8xf8E4M3FN>, %scales: memref<?x2xf32>, %i: index, %k: i32)
    outs(%y: memref<?x4x64xf32>) warps(4) layouts [#tile] {
  %step = vector.step : vector<64xindex>
  // CHECK: %[[LIST:.*]] = sluice_tile.prefix_sum %{{.*}} : vector<64xindex>
  %list = sluice_tile.prefix_sum %step : vector<64xindex>
  // CHECK: sluice_tile.copy %{{.*}}[%[[LIST]] : vector<64xindex>, :, %{{.*}}, :] {nontemporal}
  %p = sluice_tile.copy %cache[%list : vector<64xindex>, :, %i, :] {nontemporal}
      : memref<?x2x16x8xf8E4M3FN> -> !sluice_tile.pending<64x32xf8E4M3FN>
  %q = sluice_tile.copy %scales[%list : vector<64xindex>, :] : memref<?x2xf32> -> !sluice_tile.pending<64x2xf32>
  %v, %s = sluice_tile.wait %p, %q : !sluice_tile.pending<64x32xf8E4M3FN>, !sluice_tile.pending<64x2xf32>
  %a = arith.constant dense<1.0> : vector<64x64xf16>
  // CHECK: depth_major 1 scale(%{{.*}} : !sluice_tile.shared<64x2xf32>) block 16 depths(%{{.*}}, %{{.*}}) : vector<64x64xf16>,
  %c = sluice_tile.mma %a, %v depth_major 1 scale(%s : !sluice_tile.shared<64x2xf32>) block 16 depths(%k, %k)
      : vector<64x64xf16>, !sluice_tile.shared<64x32xf8E4M3FN> -> vector<64x32xf32>
  // CHECK: sluice_tile.reduce <maxnumf> %{{.*}} : vector<64x32xf32> -> vector<64x1xf32>
  %max = sluice_tile.reduce <maxnumf> %c : vector<64x32xf32> -> vector<64x1xf32>
  // CHECK: sluice_tile.scatter %{{.*}} into %{{.*}}[%[[LIST]] : vector<64xindex>, %{{.*}}, :] from %{{.*}} : vector<64x1xf32>
  sluice_tile.scatter %max into %y[%list : vector<64xindex>, %i, :] from %i : vector<64x1xf32>, memref<?x4x64xf32>
}
