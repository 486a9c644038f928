// RUN: sluice-opt %s --sluice-lower-kernels=target=sm_90a \
// RUN:   | sluice-opt --sluice-lower-kernels=target=sm_90a | FileCheck %s
// RUN: sluice-compile %s --target=sm_90a --emit=ptx -o - | FileCheck %s --check-prefix=PTX

// CHECK:      gpu.module @first
// CHECK:        llvm.mlir.global external @shared()
// CHECK:        llvm.func @my_kernel({{.*}}nvvm.grid_constant
// CHECK:          llvm.mlir.addressof @shared :
// CHECK-NOT:  gpu.module
// CHECK:        llvm.mlir.global external @shared_2()
// CHECK:        llvm.func @my_kernel_2(
// CHECK:          llvm.mlir.addressof @shared_2 :
// CHECK:      gpu.launch_func @first::@my_kernel {{.*}} {sluice.by_value = array<i32: 1>}
// CHECK:      gpu.launch_func @first::@my_kernel_2 {{.*}} {sluice.by_value = array<i32>}

// PTX:      .target sm_90a
// PTX:      .extern .shared .align 1024 .b8 shared[];
// PTX:      .entry my_kernel(
// PTX-NEXT:   .param .f32
// PTX-NEXT:   .param .align 64 .b8 my_kernel_param_1[128]
// PTX-DAG:  .maxntid 384, 1, 1
// PTX-DAG:  .minnctapersm 1
// PTX-DAG:  .reqnctapercluster 2, 1, 1
// PTX-NOT:    .local
// PTX:        prefetch.{{.*}}tensormap
// PTX:        sqrt.rn.f32
// PTX:        max.f32
// PTX:      .entry my_kernel_2(
// PTX:        __assertfail
module attributes {gpu.container_module} {
  gpu.module @first {
    llvm.mlir.global external @shared() {addr_space = 3 : i32, alignment = 1024 : i64}
      : !llvm.array<0 x i8>
    gpu.func @"my kernel"(%x: f32, %map: !llvm.ptr {llvm.byval = !llvm.array<128 x i8>, llvm.align = 64})
        kernel attributes {known_block_size = array<i32: 384, 1, 1>,
                           nvvm.maxntid = array<i32: 384, 1, 1>, nvvm.minctasm = 1 : i32,
                           nvvm.cluster_dim = array<i32: 2, 1, 1>} {
      nvvm.prefetch tensormap, %map : !llvm.ptr
      %shared = llvm.mlir.addressof @shared : !llvm.ptr<3>
      %root = math.sqrt %x : f32
      %max = arith.maxnumf %root, %x : f32
      llvm.store %max, %shared : f32, !llvm.ptr<3>
      gpu.return
    }
  }

  gpu.module @second {
    llvm.mlir.global external @shared() {addr_space = 3 : i32} : !llvm.array<0 x i8>
    gpu.func @my_kernel(%ok: i1) kernel {
      %shared = llvm.mlir.addressof @shared : !llvm.ptr<3>
      cf.assert %ok, "not ok"
      llvm.store %ok, %shared : i1, !llvm.ptr<3>
      gpu.return
    }
  }

  func.func @main(%x: f32, %ok: i1, %matrix: memref<64x64xf16>) {
    %c1 = arith.constant 1 : index
    %map = sluice_tile.tensor_map %matrix box [64, 64] : memref<64x64xf16> -> !llvm.ptr
    gpu.launch_func @first::@"my kernel" blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
      args(%x : f32, %map : !llvm.ptr)
    gpu.launch_func @second::@my_kernel blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
      args(%ok : i1)
    return
  }
}
