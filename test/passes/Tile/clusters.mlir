// RUN: sluice-opt %s --sluice-outline-tiles --split-input-file --verify-diagnostics | FileCheck %s
// RUN: sluice-opt %s --sluice-outline-tiles --sluice-persist-grid --sluice-specialize-warps --sluice-distribute \
// RUN:   --split-input-file --verify-diagnostics | FileCheck %s --check-prefix=LANES

!a = memref<100x8192xbf16>
!b = memref<8192x8192xbf16>
!c = memref<100x8192xbf16>

// Two short tiles would each wait for the same weights.
// CHECK-LABEL: func.func @some_rows
// CHECK: sluice_tile.copy {{.*}}] : memref<100x8192xbf16> -> !sluice_tile.pending<64x64xbf16>
// CHECK: sluice_tile.copy {{.*}} {multicast} : memref<8192x8192xbf16>

// The grid stays even, and a slot needs the 4 warps of both workgroups.
// LANES-LABEL: func.func @some_rows
// LANES: %[[PAIRS:.*]] = arith.divui %{{.*}}, %c2
// LANES: expected an even number of workgroups
// LANES: gpu.func {{.*}} nvvm.cluster_dim = array<i32: 2, 1, 1>
// LANES: nvvm.mbarrier.init %{{.*}}, %c8_i32
// LANES: nvvm.cluster.wait
// LANES: nvvm.mapa
// LANES: multicast_mask
func.func @some_rows(%a: !a, %b: !b, %c: !c) {
  sluice.scaled_matmul %a, %b into(%c) : (!a, !b, !c) -> ()
  return
}

// -----

!a = memref<16x8192xbf16>
!b = memref<8192x8192xbf16>

// One tile has all of a few rows, and large tiles wait for their products.
// CHECK-LABEL: func.func @few_and_many_rows
// CHECK-NOT: multicast
// LANES-LABEL: func.func @few_and_many_rows
// LANES-NOT: cluster_dim
func.func @few_and_many_rows(%a: !a, %b: !b, %c: !a, %d: !b) {
  sluice.scaled_matmul %a, %b into(%c) : (!a, !b, !a) -> ()
  sluice.scaled_matmul %b, %b into(%d) : (!b, !b, !b) -> ()
  return
}

// -----

!x = memref<64x64xbf16>

// The one tile gets a partner.
// CHECK-LABEL: func.func @across
// CHECK: sluice_tile.launch @matmul workgroups(%c2{{[_0-9]*}})
// CHECK: sluice_tile.copy %arg0[{{.*}}] {multicast}
// CHECK: sluice_tile.copy %arg1[{{.*}}] {nontemporal} :
// LANES-LABEL: func.func @across
func.func @across(%a: !x, %c: !x) {
  sluice.scaled_matmul %a, %a into(%c) {tile = array<i64: 64, 64, 64, 1, 1, 2>} : (!x, !x, !x) -> ()
  return
}

// -----

!x = memref<64x64xbf16>

func.func @too_large(%a: !x, %c: !x) {
  // expected-error @below {{cannot use this tile: expected a cluster of 1x1, 2x1 or 1x2 tiles, got 2x2}}
  sluice.scaled_matmul %a, %a into(%c) {tile = array<i64: 64, 64, 64, 1, 2, 2>} : (!x, !x, !x) -> ()
  // expected-error @below {{got 4294967296x4294967296}}
  sluice.scaled_matmul %a, %a into(%c) {tile = array<i64: 64, 64, 64, 1, 4294967296, 4294967296>} : (!x, !x, !x) -> ()
  return
}

// -----

func.func @portable(%a: memref<64x128xi8>, %c: memref<64x64xf32>) {
  // expected-error @below {{cannot use this tile: only Hopper's schedule has clusters}}
  sluice.scaled_matmul %a, %a into(%c) {tile = array<i64: 64, 64, 64, 1, 2, 1>}
      : (memref<64x128xi8>, memref<64x128xi8>, memref<64x64xf32>) -> ()
  return
}
