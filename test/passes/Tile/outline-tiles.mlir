// RUN: sluice-opt %s --sluice-outline-tiles --cse --split-input-file | FileCheck %s

// The naive loop: copy, wait, multiply, scale, add.

// CHECK-LABEL: func.func @blockwise
// CHECK: sluice_tile.launch @matmul workgroups(%{{.*}}) ins(%arg0, %arg1, %arg2, %arg3 : {{.*}}) outs(%arg4 :
// CHECK-LABEL: func.func @same_again
// CHECK: sluice_tile.launch @matmul workgroups
// CHECK: sluice_tile.kernel @matmul ins(%[[A:[a-z0-9]+]]: {{[^,]*}}, %[[SA:[a-z0-9]+]]: {{[^,]*}}, %[[B:[a-z0-9]+]]: {{[^,]*}}, %[[SB:[a-z0-9]+]]: {{.*}}) outs(%[[C:[a-z0-9]+]]: {{.*}}) warps(8)
// CHECK: %[[SUM:.*]] = scf.for %[[K:.*]] = %c0 to %c512 step %c128 iter_args(%[[ACC:.*]] = %{{.*}})
// CHECK-NEXT: sluice_tile.copy %[[A]][%{{.*}}, %[[K]]] {{.*}} !sluice_tile.pending<128x128xf8E4M3FN>
// CHECK-NEXT: sluice_tile.copy %[[B]][%{{.*}}, %[[K]]]
// CHECK-NEXT: sluice_tile.wait
// CHECK: vector.transfer_read %[[SA]]{{.*}} vector<128x1xf32>
// CHECK: memref.load %[[SB]]
// CHECK: %[[P:.*]] = sluice_tile.mma
// CHECK: math.fma %[[P]], %{{.*}}, %[[ACC]]
// CHECK: %[[OUT:.*]] = arith.truncf %[[SUM]]
// CHECK: vector.transfer_write %[[OUT]], %[[C]]
// CHECK-NOT: sluice_tile.kernel
func.func @blockwise(%a: memref<?x512xf8E4M3FN>, %sa: memref<?x4xf32>, %b: memref<128x512xf8E4M3FN>, %sb: memref<1x4xf32>, %c: memref<?x128xbf16>) {
  sluice.scaled_matmul %a scale(%sa) block [1, 128], %b scale(%sb) block [128, 128] into(%c) {tile = array<i64: 128, 128, 128>}
      : (memref<?x512xf8E4M3FN>, memref<?x4xf32>, memref<128x512xf8E4M3FN>, memref<1x4xf32>, memref<?x128xbf16>) -> ()
  return
}
func.func @same_again(%a: memref<?x512xf8E4M3FN>, %sa: memref<?x4xf32>, %b: memref<128x512xf8E4M3FN>, %sb: memref<1x4xf32>, %c: memref<?x128xbf16>) {
  sluice.scaled_matmul %a scale(%sa) block [1, 128], %b scale(%sb) block [128, 128] into(%c) {tile = array<i64: 128, 128, 128>}
      : (memref<?x512xf8E4M3FN>, memref<?x4xf32>, memref<128x512xf8E4M3FN>, memref<1x4xf32>, memref<?x128xbf16>) -> ()
  return
}

// -----

// A tile of 256 columns takes two products, so that each fits the registers.

// CHECK-LABEL: func.func @wide
// CHECK-COUNT-2: sluice_tile.mma {{.*}} -> vector<128x128xf32>
func.func @wide(%a: memref<?x512xf8E4M3FN>, %sa: memref<?x4xf32>, %b: memref<4096x512xf8E4M3FN>, %sb: memref<32x4xf32>, %c: memref<?x4096xbf16>) {
  sluice.scaled_matmul %a scale(%sa) block [1, 128], %b scale(%sb) block [128, 128] into(%c)
      : (memref<?x512xf8E4M3FN>, memref<?x4xf32>, memref<4096x512xf8E4M3FN>, memref<32x4xf32>, memref<?x4096xbf16>) -> ()
  return
}

// -----

// 2112 columns are eleven tiles of 192, in three full waves. Those straddle the
// scales' blocks of 128, so each is summed in strips of 64.

// CHECK-LABEL: func.func @strips
// CHECK: sluice_tile.mma {{.*}} -> vector<128x192xf32>
// CHECK: arith.select {{.*}} : vector<128x64xf32>
// CHECK-COUNT-3: math.fma {{.*}} : vector<128x64xf32>
func.func @strips(%a: memref<4096x512xf8E4M3FN>, %sa: memref<4096x4xf32>, %b: memref<2112x512xf8E4M3FN>, %sb: memref<17x4xf32>, %c: memref<4096x2112xbf16>) {
  sluice.scaled_matmul %a scale(%sa) block [1, 128], %b scale(%sb) block [128, 128] into(%c)
      : (memref<4096x512xf8E4M3FN>, memref<4096x4xf32>, memref<2112x512xf8E4M3FN>, memref<17x4xf32>, memref<4096x2112xbf16>) -> ()
  return
}

// -----

// Scales that hold for all of K are applied once, after the loop.

// CHECK-LABEL: func.func @rowwise
// CHECK: scf.for
// CHECK-NOT: vector.transfer_read
// CHECK: arith.addf
// CHECK: scf.yield
// CHECK: vector.transfer_read {{.*}} vector<128x1xf32>
// CHECK: vector.transfer_read {{.*}} vector<1x128xf32>
func.func @rowwise(%a: memref<?x512xf8E4M3FN>, %sa: memref<?x1xf32>, %b: memref<128x512xf8E4M3FN>, %sb: memref<128x1xf32>, %c: memref<?x128xbf16>) {
  sluice.scaled_matmul %a scale(%sa) block [1, -1], %b scale(%sb) block [1, -1] into(%c) {tile = array<i64: 128, 128, 128>}
      : (memref<?x512xf8E4M3FN>, memref<?x1xf32>, memref<128x512xf8E4M3FN>, memref<128x1xf32>, memref<?x128xbf16>) -> ()
  return
}

// -----

// The matrix unit sums 16-bit products itself. Few rows swap the operands,
// and a small tile takes steps of several parts.

// CHECK-LABEL: func.func @plain
// CHECK: warps(4)
// CHECK: iter_args(%[[ACC:.*]] = %{{.*}})
// CHECK-COUNT-4: {nontemporal} : memref<256x512xbf16> -> !sluice_tile.pending<64x64xbf16>
// CHECK: sluice_tile.mma %{{.*}}, %{{.*}}, %[[ACC]] : !sluice_tile.shared<64x64xbf16>, !sluice_tile.shared<8x64xbf16>
// CHECK-COUNT-3: sluice_tile.mma
// CHECK: vector.transfer_write {{.*}}permutation_map{{.*}} : vector<64x8xbf16>
func.func @plain(%a: memref<8x512xbf16>, %b: memref<256x512xbf16>, %c: memref<8x256xbf16>) {
  sluice.scaled_matmul %a, %b into(%c)
      : (memref<8x512xbf16>, memref<256x512xbf16>, memref<8x256xbf16>) -> ()
  return
}

// -----

// CHECK-LABEL: func.func @chosen
// CHECK: sluice_tile.mma {{.*}} !sluice_tile.shared<112x64xf8E4M3FN> -> vector<64x112xf32>
func.func @chosen(%a: memref<?x512xf8E4M3FN>, %sa: memref<?x4xf32>, %b: memref<256x512xf8E4M3FN>, %sb: memref<2x4xf32>, %c: memref<?x256xbf16>) {
  sluice.scaled_matmul %a scale(%sa) block [1, 128], %b scale(%sb) block [128, 128] into(%c) {tile = array<i64: 64, 112, 64>}
      : (memref<?x512xf8E4M3FN>, memref<?x4xf32>, memref<256x512xf8E4M3FN>, memref<2x4xf32>, memref<?x256xbf16>) -> ()
  return
}

// -----

// Small blocks cut a tile into many strips, so it stays narrow.

// CHECK-LABEL: func.func @small_blocks
// CHECK: sluice_tile.mma {{.*}} -> vector<128x128xf32>
// CHECK-NOT: vector<128x256xf32>
func.func @small_blocks(%a: memref<?x512xbf16>, %b: memref<4096x512xbf16>, %sb: memref<128x16xf32>, %c: memref<?x4096xbf16>) {
  sluice.scaled_matmul %a, %b scale(%sb) block [32, 32] into(%c)
      : (memref<?x512xbf16>, memref<4096x512xbf16>, memref<128x16xf32>, memref<?x4096xbf16>) -> ()
  return
}

// -----

// A dynamic M has a kernel for each range of rows. One of them gets workgroups.

// CHECK-LABEL: func.func @variants
// CHECK-COUNT-10: arith.select
// CHECK-COUNT-10: sluice_tile.launch {{.*}} outs(%arg2
// CHECK-NEXT: return
// CHECK: !sluice_tile.shared<128x128xf8E4M3FN> -> vector<128x128xf32>
// CHECK: !sluice_tile.shared<64x128xf8E4M3FN>, !sluice_tile.shared<{{8|16}}x128xf8E4M3FN>
func.func @variants(%a: memref<?x7168xf8E4M3FN>, %b: memref<4096x7168xf8E4M3FN>, %c: memref<?x4096xbf16>) {
  sluice.scaled_matmul %a, %b into(%c)
      : (memref<?x7168xf8E4M3FN>, memref<4096x7168xf8E4M3FN>, memref<?x4096xbf16>) -> ()
  return
}
