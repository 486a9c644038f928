//===- Tile.td - Passes that derive tuned kernels -------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TILE_TD
#define SLUICE_PASSES_TILE_TD

include "mlir/Pass/PassBase.td"

defvar TileTargetOption = Option<"target", "target", "std::string",
    [{"sm_90a"}], "The chip that the kernels will run on">;

defvar PortableOption = Option<"portable", "portable", "bool", "false",
    "Take the portable schedule on Hopper too">;
defvar SplitOption = Option<"splitK", "split-k", "bool", "true",
    "Let the cost model split a matmul's K">;
defvar TuningOption = Option<"tuning", "tuning", "std::string", "",
    "A file from sluice-tune, with tiles for matmuls">;

defvar TileDialects = [
  "::mlir::arith::ArithDialect", "::mlir::gpu::GPUDialect",
  "::mlir::math::MathDialect", "::mlir::memref::MemRefDialect",
  "::mlir::scf::SCFDialect", "::mlir::sluice::tile::TileDialect",
  "::mlir::vector::VectorDialect"
];

def OutlineFusionsPass : Pass<"sluice-outline-fusions", "::mlir::ModuleOp"> {
  let summary = "Turn fusions into naive tile kernels";
  let description = [{
    Replaces each `sluice.fusion` with the launch, on tensors, of its anchor's
    kernel, which computes the other ops in registers. An op outside any fusion
    that works along rows gets a kernel too. Equal fusions share a kernel. A
    fusion is inlined if its anchor has no tile kernel, as none has for the
    target `cpu`.
  }];
  let options = [TileTargetOption, PortableOption, SplitOption, TuningOption];
  let dependentDialects = TileDialects # [
    "::mlir::affine::AffineDialect", "::mlir::tensor::TensorDialect"
  ];
}

def OutlineTilesPass : Pass<"sluice-outline-tiles", "::mlir::ModuleOp"> {
  let summary = "Turn sluice ops into naive tile kernels";
  let description = [{
    Replaces each bufferized `sluice.scaled_matmul` with the launch of a kernel
    that copies, waits, multiplies, scales and adds. The op's `tile` attribute
    overrides the choice of tile. Equal matmuls share a kernel. On Hopper, one
    that TMA or `wgmma` cannot take is marked `portable`, as all are on other
    chips. A matmul that no matrix instruction can compute stays, with a remark.

    A `sluice.cache_update` becomes one launch, in which each cache has its own
    workgroups.

    A `sluice.paged_attention` becomes three launches: for long sequences, for
    the others with their keys split among workgroups, and to merge those parts.
    It allocates room for the parts, so this runs before `--sluice-plan-buffers`.
  }];
  let options = [TileTargetOption, PortableOption, SplitOption, TuningOption];
  let dependentDialects = TileDialects;
}

def PersistGridPass : Pass<"sluice-persist-grid", "::mlir::ModuleOp"> {
  let summary = "Run one workgroup per multiprocessor";
  let description = [{
    Wraps each tile kernel's body in a loop over the workgroups that its launch
    asked for, and launches no more than the device has multiprocessors. Rings
    then live across tiles, so one tile loads while the last is stored. A
    kernel that multicasts gets whole pairs. Leaves a kernel that is `portable`,
    gathers or reads `gpu.grid_dim` as it is.
  }];
  let dependentDialects = TileDialects;
}

def PipelineLoadsPass : Pass<"sluice-pipeline-loads", "::mlir::ModuleOp"> {
  let summary = "Start a loop's copies several steps early";
  let description = [{
    Gives the copies of each `sluice_tile.wait` in an `scf.for` a ring of *n*
    slots. A prologue starts the copies of the first *n* - 1 steps, and step *i*
    starts those of step *i* + *n* - 1. A copy whose position does not follow
    from the step's number stays, with a remark. In a kernel that has roles,
    rings of one slot get *n*. In the portable schedule, the copies go on beyond
    the last step if their positions are sums and products, and are waited for after the
    loop.
  }];
  let options = [
    TileTargetOption,
    Option<"slots", "slots", "unsigned", "0",
           "Slots in each ring; 0 chooses by the size of shared memory">
  ];
  let dependentDialects = TileDialects;
}

def SpecializeWarpsPass : Pass<"sluice-specialize-warps", "::mlir::ModuleOp"> {
  let summary = "Move a kernel's copies to a warp of their own";
  let description = [{
    Splits each tile kernel into two roles. A new warp repeats the control flow
    and index arithmetic that lead to the copies, and starts them. The kernel's
    own warps keep everything else. A kernel in which a copy depends on the
    computation stays as it is, with a remark. A `portable` one stays too.

    A kernel that gathers gets four new warps, if all its copies gather runs of
    a multiple of 4 bytes, and only `wgmma` reads them. Otherwise it stays.
    For a chip without `wgmma`, the pass does nothing.
  }];
  let options = [TileTargetOption];
  let dependentDialects = TileDialects;
}

def HoistScalesPass : Pass<"sluice-hoist-scales"> {
  let summary = "Move scale work ahead of the waits for pipelined loads";
  let description = [{
    In each `scf.for` that waits for an asynchronous load, moves reads and
    floating-point arithmetic that do not depend on such a load ahead of the
    wait. Waits are `sluice_tile.wait`, `nvgpu.device_async_wait`,
    `nvgpu.mbarrier.try_wait.parity` and their `nvvm` counterparts.

    A read moves only if nothing in the function may write its memory.
    Arguments may alias each other unless one is `llvm.noalias`, or they pass
    through `memref.distinct_objects`. A read that has to stay gets a remark.

    In a kernel with roles, the hoisted work then moves to loading warps of its
    own, which hand the results over in the ring's slots. In a kernel that takes
    the portable schedule, only the reads move.
  }];
  let options = [TileTargetOption];
  let dependentDialects = TileDialects;
}

def OffloadStoresPass : Pass<"sluice-offload-stores", "::mlir::ModuleOp"> {
  let summary = "Move a kernel's stores to a warp of their own";
  let description = [{
    In a kernel with roles, the computing warps put their results in a new ring
    and go on. A new warp repeats the control flow and index arithmetic that
    lead to the writes, and stores the tiles from there.

    A `vector.transfer_write` moves if it has 16-bit elements in the product's
    layout, a multiple of 16 columns, and rows that are visibly aligned to 16
    bytes, in an output that the kernel does not read. The ring takes the shared
    memory that is left. Without room, or without a warp to spare in the last
    group of four, the kernel stays as it is.
  }];
  let options = [TileTargetOption];
  let dependentDialects = TileDialects;
}

def OverlapLaunchesPass : Pass<"sluice-overlap-launches", "::mlir::ModuleOp"> {
  let summary = "Start each kernel while the one before it still runs";
  let description = [{
    Marks each tile kernel `early`, which on Hopper is CUDA's programmatic
    dependent launch. An input that no tile kernel writes, such as a weight, is
    not what the kernel has to wait for, so the kernel preloads it meanwhile:
    any array of up to 64 KiB, and as many of a loading role's first tiles as
    its ring holds. Those are its `nontemporal` tiles, or if it has none, its
    tiles of static matrices.

    Nontemporal copies move to a new `early` role instead, if they read only
    arguments that the function never writes, each launch takes an input from
    another, and the last group of four warps has one to spare.
  }];
  let dependentDialects = TileDialects;
}

def DistributePass : Pass<"sluice-distribute", "::mlir::ModuleOp"> {
  let summary = "Turn tile kernels into code for one lane";
  let description = [{
    Replaces each tile kernel with a `gpu.func`, and its launches with
    `gpu.launch_func`. Tiles become each lane's registers by their layouts,
    and rings become shared memory. In Hopper's schedule, copies use the tensor
    memory accelerator and products use `wgmma`. In the portable one, all lanes
    copy, a wait is a barrier, and products use `mma.sync`, MFMA or WMMA.
  }];
  let options = [TileTargetOption];
  let dependentDialects = TileDialects # [
    "::mlir::amdgpu::AMDGPUDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect",
    "::mlir::ROCDL::ROCDLDialect"
  ];
}

#endif // SLUICE_PASSES_TILE_TD
