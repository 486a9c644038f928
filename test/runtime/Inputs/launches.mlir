module attributes {gpu.container_module} {
  gpu.module @kernels {
    llvm.mlir.global external @shared() {addr_space = 3 : i32, alignment = 1024 : i64}
      : !llvm.array<0 x i8>

    gpu.func @"tile.copy"(
        %map: !llvm.ptr {llvm.byval = !llvm.array<128 x i8>, llvm.align = 64},
        %out: memref<?xi32>, %table: memref<2xi32>, %flag: i1, %scale: f32)
        kernel attributes {known_block_size = array<i32: 384, 1, 1>, nvvm.minctasm = 1 : i32,
                           nvvm.cluster_dim = array<i32: 2, 1, 1>} {
      %c0 = arith.constant 0 : index
      %shared = llvm.mlir.addressof @shared : !llvm.ptr<3>
      nvvm.prefetch tensormap, %map : !llvm.ptr
      %value = llvm.load volatile %shared : !llvm.ptr<3> -> i32
      memref.store %value, %out[%c0] : memref<?xi32>
      gpu.return
    }
  }

  memref.global "private" constant @table : memref<2xi32> = dense<[11, 22]>

  func.func @launch(%x: memref<?x64xbf16>, %scale: f32) -> memref<?xi32> {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c384 = arith.constant 384 : index
    %true = arith.constant true
    %bytes = arith.constant 200000 : i32
    %rows = memref.dim %x, %c0 : memref<?x64xbf16>
    %processors = sluice_tile.processor_count
    %blocks = arith.minui %rows, %processors : index
    %out = memref.alloc(%rows) : memref<?xi32>
    %table = memref.get_global @table : memref<2xi32>
    %map = sluice_tile.tensor_map %x box [128, 32] : memref<?x64xbf16> -> !llvm.ptr
    gpu.launch_func @kernels::@"tile.copy" blocks in (%blocks, %c1, %c1)
      threads in (%c384, %c1, %c1) dynamic_shared_memory_size %bytes
      args(%map : !llvm.ptr, %out : memref<?xi32>, %table : memref<2xi32>, %true : i1, %scale : f32)
    return %out : memref<?xi32>
  }
}
