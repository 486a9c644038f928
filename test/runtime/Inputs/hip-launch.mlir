module attributes {gpu.container_module} {
  gpu.module @kernels {
    llvm.mlir.global external @shared() {addr_space = 3 : i32, alignment = 16 : i64}
      : !llvm.array<0 x i8>

    gpu.func @"tile.copy"(%out: memref<?xi32>, %table: memref<2xi32>, %scale: f32)
        kernel attributes {known_block_size = array<i32: 256, 1, 1>} {
      %c0 = arith.constant 0 : index
      %shared = llvm.mlir.addressof @shared : !llvm.ptr<3>
      %value = llvm.load volatile %shared : !llvm.ptr<3> -> i32
      memref.store %value, %out[%c0] : memref<?xi32>
      gpu.return
    }
  }

  memref.global "private" constant @table : memref<2xi32> = dense<[11, 22]>

  // The grid has a block for each row, and a layer for each processor.
  func.func @launch(%x: memref<?x64xbf16>, %scale: f32) -> memref<?xi32> {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c256 = arith.constant 256 : index
    %bytes = arith.constant 100000 : i32
    %rows = memref.dim %x, %c0 : memref<?x64xbf16>
    %processors = sluice_tile.processor_count
    %out = memref.alloc(%rows) : memref<?xi32>
    %table = memref.get_global @table : memref<2xi32>
    gpu.launch_func @kernels::@"tile.copy" blocks in (%rows, %c1, %processors)
      threads in (%c256, %c1, %c1) dynamic_shared_memory_size %bytes
      args(%out : memref<?xi32>, %table : memref<2xi32>, %scale : f32)
    return %out : memref<?xi32>
  }
}
