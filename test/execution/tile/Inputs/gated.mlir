// A kernel that no pass wrote:
//
//   y = relu(x gate^T) * sum_k (x_k up_k^T) * sx[m, k] * su[k]  +  skip
//
// It differs from the matmul in its types, tile, swizzle and warps. It has two
// products in a step, one of them accumulating, and a copy outside its loop.

#tile = #sluice_tile.layout<
    registers = [2 by [0, 1], 2 by [8, 0], 8 by [0, 8]],
    lanes = [4 by [0, 2], 8 by [1, 0]],
    warps = [4 by [16, 0]]>

!step = !sluice_tile.shared<64x32xf16>

sluice_tile.kernel @gated
    ins(%x: memref<?x320xf16>, %gate: memref<192x320xf16>,
        %up: memref<192x320xf16>, %sx: memref<?x10xf32>, %su: memref<10xf32>,
        %skip: memref<?x192xf16>)
    outs(%y: memref<?x192xf32>) warps(4) layouts [#tile] {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c10 = arith.constant 10 : index
  %c32 = arith.constant 32 : index
  %c64 = arith.constant 64 : index
  %pad = arith.constant 0.0 : f32
  %zero = arith.constant dense<0.0> : vector<64x64xf32>

  %id = gpu.block_id x
  %down = arith.divui %id, %c3 : index
  %across = arith.remui %id, %c3 : index
  %m = arith.muli %down, %c64 : index
  %n = arith.muli %across, %c64 : index

  %sums:2 = scf.for %step = %c0 to %c10 step %c1
      iter_args(%g = %zero, %u = %zero) -> (vector<64x64xf32>, vector<64x64xf32>) {
    %k = arith.muli %step, %c32 : index
    %px = sluice_tile.copy %x[%m, %k] : memref<?x320xf16> -> !sluice_tile.pending<64x32xf16>
    %pg = sluice_tile.copy %gate[%n, %k] : memref<192x320xf16> -> !sluice_tile.pending<64x32xf16>
    %pu = sluice_tile.copy %up[%n, %k] : memref<192x320xf16> -> !sluice_tile.pending<64x32xf16>
    %tx, %tg, %tu = sluice_tile.wait %px, %pg, %pu
        : !sluice_tile.pending<64x32xf16>, !sluice_tile.pending<64x32xf16>, !sluice_tile.pending<64x32xf16>
    %g1 = sluice_tile.mma %tx, %tg, %g : !step, !step -> vector<64x64xf32>
    %part = sluice_tile.mma %tx, %tu : !step, !step -> vector<64x64xf32>

    %rows = vector.transfer_read %sx[%m, %step], %pad : memref<?x10xf32>, vector<64x1xf32>
    %all = memref.load %su[%step] : memref<10xf32>
    %rowScale = vector.broadcast %rows : vector<64x1xf32> to vector<64x64xf32>
    %allScale = vector.broadcast %all : f32 to vector<64x64xf32>
    %scaled = arith.mulf %part, %rowScale : vector<64x64xf32>
    %u1 = math.fma %scaled, %allScale, %u : vector<64x64xf32>
    scf.yield %g1, %u1 : vector<64x64xf32>, vector<64x64xf32>
  }

  %ps = sluice_tile.copy %skip[%m, %n] : memref<?x192xf16> -> !sluice_tile.pending<64x64xf16>
  %ts = sluice_tile.wait %ps : !sluice_tile.pending<64x64xf16>
  %narrow = sluice_tile.read %ts : !sluice_tile.shared<64x64xf16>
  %wide = arith.extf %narrow : vector<64x64xf16> to vector<64x64xf32>
  %relu = arith.maximumf %sums#0, %zero : vector<64x64xf32>
  %out = math.fma %relu, %sums#1, %wide : vector<64x64xf32>
  vector.transfer_write %out, %y[%m, %n] : vector<64x64xf32>, memref<?x192xf32>
}

func.func @main(%x: tensor<?x320xf16>, %gate: tensor<192x320xf16>,
                %up: tensor<192x320xf16>, %sx: tensor<?x10xf32>,
                %su: tensor<10xf32>, %skip: tensor<?x192xf16>) -> tensor<?x192xf32> {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<?x320xf16>
  %tiles = affine.apply affine_map<()[rows] -> ((rows ceildiv 64) * 3)>()[%rows]
  %empty = tensor.empty(%rows) : tensor<?x192xf32>
  %y = sluice_tile.launch @gated workgroups(%tiles)
      ins(%x, %gate, %up, %sx, %su, %skip
          : tensor<?x320xf16>, tensor<192x320xf16>, tensor<192x320xf16>,
            tensor<?x10xf32>, tensor<10xf32>, tensor<?x192xf16>)
      outs(%empty : tensor<?x192xf32>) -> tensor<?x192xf32>
  return %y : tensor<?x192xf32>
}
