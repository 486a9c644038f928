// RUN: sluice-opt %s --sluice-outline-tiles --sluice-persist-grid --sluice-pipeline-loads \
// RUN:   --sluice-specialize-warps --sluice-hoist-scales --sluice-offload-stores \
// RUN:   --sluice-distribute --cse | FileCheck %s
// RUN: sluice-opt %s --sluice-outline-tiles --sluice-distribute --cse | FileCheck %s --check-prefix=NAIVE
// RUN: sluice-opt %s --sluice-outline-tiles --sluice-pipeline-loads=slots=2 --sluice-specialize-warps \
// RUN:   --sluice-hoist-scales --sluice-distribute | FileCheck %s --check-prefix=SHALLOW

// CHECK-LABEL: func.func @matmul_host
// CHECK: cf.assert {{.*}} expected no empty matrix
// CHECK: sluice_tile.tensor_map %arg0 box [128, 128]
// CHECK: sluice_tile.tensor_map %arg2 box [128, 128]
// CHECK: sluice_tile.tensor_map %arg4 box [32, 64]
// CHECK: gpu.launch_func {{.*}} threads in (%c384,

// One warp that copies and two that scale fill a slot, and eight warps free it.
// CHECK-LABEL: gpu.func
// CHECK: nvvm.mbarrier.init %{{.*}}, %c3_i32
// CHECK: nvvm.mbarrier.init %{{.*}}, %c8_i32

// CHECK: nvvm.setmaxregister increase 224
// CHECK: nvvm.mbarrier.try_wait.parity
// CHECK: nvvm.wgmma.fence.aligned
// CHECK: nvvm.wgmma.mma_async {{.*}} <m = 64, n = 128, k = 32>, D[<f32>, <zero>]
// CHECK-COUNT-3: nvvm.wgmma.mma_async {{.*}} D[<f32>, <one>]
// The next step's wait and scales fall within the product.
// CHECK: nvvm.mbarrier.try_wait.parity
// CHECK: llvm.load {{.*}} !llvm.ptr<3>
// CHECK: nvvm.wgmma.wait.group.sync.aligned 0
// CHECK-COUNT-64: llvm.inline_asm has_side_effects
// CHECK: nvvm.mbarrier.arrive
// CHECK: math.fma {{.*}} : vector<64xf32>
// CHECK-COUNT-64: llvm.inline_asm has_side_effects
// CHECK-COUNT-4: nvvm.stmatrix
// CHECK: nvvm.fence.proxy
// CHECK: nvvm.mbarrier.arrive

// CHECK: nvvm.setmaxregister decrease 56
// CHECK: nvvm.mbarrier.try_wait.parity
// CHECK: nvvm.mbarrier.arrive.expect_tx %{{.*}}, %c32768_i32
// CHECK-COUNT-2: nvvm.cp.async.bulk.tensor.shared.cluster.global
// CHECK: memref.load
// CHECK: arith.mulf
// CHECK: nvvm.mbarrier.try_wait.parity
// CHECK: llvm.store {{.*}} !llvm.ptr<3>
// CHECK: nvvm.mbarrier.arrive

// A store waits for the one before unless its tile is the last, and a release
// for all.
// CHECK: scf.for {{.*}} step %c32_i32
// CHECK-NEXT: scf.if
// CHECK-NEXT: nvvm.cp.async.bulk.wait_group 0 {read}
// CHECK: nvvm.cp.async.bulk.tensor.global.shared.cta
// CHECK: nvvm.cp.async.bulk.tensor.global.shared.cta
// CHECK: nvvm.cp.async.bulk.wait_group 0 {read}
// CHECK: nvvm.mbarrier.arrive

// Two slots leave none under way while a warp holds both, so it does not wait
// ahead.
// SHALLOW: nvvm.wgmma.mma_async
// SHALLOW-NOT: nvvm.mbarrier.try_wait.parity
// SHALLOW: nvvm.wgmma.wait.group.sync.aligned 0

// NAIVE: gpu.launch_func {{.*}} threads in (%c256,
// NAIVE-NOT: nvvm.setmaxregister
// NAIVE-COUNT-2: nvvm.cp.async.bulk.tensor.shared.cluster.global
// NAIVE: nvvm.mbarrier.try_wait.parity
// NAIVE: memref.load
// NAIVE: nvvm.wgmma.mma_async
func.func @matmul_host(%a: memref<?x512xf8E4M3FN>, %sa: memref<?x4xf32>,
    %b: memref<128x512xf8E4M3FN>, %sb: memref<1x4xf32>, %c: memref<?x128xbf16>) {
  sluice.scaled_matmul %a scale(%sa) block [1, 128], %b scale(%sb) block [128, 128] into(%c)
      {tile = array<i64: 128, 128, 128>}
      : (memref<?x512xf8E4M3FN>, memref<?x4xf32>, memref<128x512xf8E4M3FN>, memref<1x4xf32>,
         memref<?x128xbf16>) -> ()
  return
}
